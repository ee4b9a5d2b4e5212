"""Usage outside ordinary responses: recorded totals, unfinished counts, compactions, price variants and fees."""

from datetime import UTC, datetime

import pytest
from pytest import approx

from support.agents import (
    add_timestamps,
    make_codex_command,
    make_codex_event,
    make_codex_header,
    make_codex_item,
    make_opencode_export,
    make_trajectory,
    write_lines,
)
from support.imported import LOG_DIRECTORY, select_fields
from support.logs import ClaudeLog
from support.read_logs import read_run

#: At $5 and $25 for a million tokens, a response of this model with this usage costs $0.01.
MODEL, USAGE = "claude-opus-5", {"input_tokens": 1000, "output_tokens": 200}
START_MS = int(datetime(2026, 12, 1, tzinfo=UTC).timestamp() * 1000)
CODEX_USAGE = {"input_tokens": 1000, "output_tokens": 100}


def make_log(**usage):
    return ClaudeLog(start_ms=START_MS).add_user("Go").add_reply("Done.", model=MODEL, usage=USAGE | usage)


def add_running_total(log, cost_usd, input_tokens, model=MODEL, start_ms=START_MS):
    model_usage = {model: {"inputTokens": input_tokens, "outputTokens": 200}}
    log.lines.append({"type": "cost-state", "totalCostUSD": cost_usd, "startTime": start_ms, "modelUsage": model_usage})
    return log


def get_usage(run):
    bounds = [name for name in run.summary.lower_bounds if name in ("tokens", "cost")]
    return run.summary.total_tokens, approx(run.summary.cost_usd), bounds


def read_usage(log):
    return get_usage(read_run(log.save(LOG_DIRECTORY)))


def read_rollout(*records, **metadata):
    header = [make_codex_header(**metadata), {"type": "turn_context", "payload": {"model": "gpt-5.5"}}]
    lines = [*header, make_codex_event("user_message", message="Go"), *records]
    lines = [line | {"timestamp": f"2026-12-01T00:00:{index:02}Z"} for index, line in enumerate(lines)]
    return read_run(write_lines(LOG_DIRECTORY / "rollout-run.jsonl", lines))


def make_token_count(response_count):
    total = {key: count * response_count for key, count in CODEX_USAGE.items()}
    return make_codex_event("token_count", info={"total_token_usage": total, "last_token_usage": CODEX_USAGE})


@pytest.mark.parametrize("model", [MODEL, f"{MODEL}[1m]"])
def test_running_total_is_a_floor_and_later_responses_add_to_it(model):
    log = add_running_total(make_log(), 0.02, 3000, model).add_reply("More.", model=MODEL, usage=USAGE)
    run = read_run(log.save(LOG_DIRECTORY))
    assert get_usage(run) == (4400, 0.03, [])
    assert (run.costs.unexplained.tokens, run.costs.unexplained.cost_usd) == (2000, approx(0.01))


def test_lower_running_total_does_not_replace_the_responses():
    assert read_usage(add_running_total(make_log(), 0.001, 10)) == (1200, 0.01, [])


def test_responses_before_the_start_of_a_running_total_add_to_it():
    log = make_log()
    start_ms = log.now + 1
    log.add_reply("More.", model=MODEL, usage=USAGE)
    assert read_usage(add_running_total(log, 0.02, 3000, start_ms=start_ms)) == (4400, 0.03, [])


def test_running_total_under_another_model_name_adds_no_tokens():
    assert read_usage(add_running_total(make_log(), 0.02, 1000, "gateway-alias")) == (1200, 0.02, ["tokens"])


@pytest.mark.parametrize(("is_covered", "expected_bounds"), [(True, []), (False, ["tokens", "cost"])])
def test_missing_subagent_log_leaves_usage_exact_only_under_a_running_total(is_covered, expected_bounds):
    log = make_log() if is_covered else add_running_total(make_log(), 0.05, 9000)
    log.add_tool_use("t1", "Agent", {"prompt": "Look"}, model=MODEL).add_tool_result("t1")
    assert read_usage(add_running_total(log, 0.05, 9000) if is_covered else log)[2] == expected_bounds


def test_import_of_a_grown_log_counts_a_running_total_once(runshelf, answer):
    log = add_running_total(make_log(), 1.0, 3000)
    runshelf("import", log.save(LOG_DIRECTORY))
    runshelf(
        "import", add_running_total(log.add_reply("More.", model=MODEL, usage=USAGE), 2.0, 5000).save(LOG_DIRECTORY)
    )
    assert select_fields(answer("list"), "tokens", "cost_usd") == [{"tokens": 5400, "cost_usd": 2}]


def test_summary_shows_the_unexplained_part(runshelf):
    path = add_running_total(make_log(), 10, 1000, MODEL).save(LOG_DIRECTORY)
    assert b"no logged response explains" not in runshelf("report", path, "--format", "html").out
    path = add_running_total(make_log(), 10, 3000, MODEL).save(LOG_DIRECTORY)
    assert b"no logged response explains" in runshelf("report", path, "--format", "html").out


@pytest.mark.parametrize(("last_reason", "expected_bounds"), [("end_turn", []), (None, ["tokens", "cost"])])
def test_response_without_a_stop_reason_makes_lower_bounds(last_reason, expected_bounds):
    log = ClaudeLog().add_user("Go")
    for reason in (None, last_reason):
        log.add_reply("Part.", id="m1", model=MODEL, usage=USAGE).lines[-1]["message"]["stop_reason"] = reason
    assert read_usage(log) == (1200, 0.01, expected_bounds)


@pytest.mark.parametrize(
    ("usage", "expected_cost", "expected_bounds"),
    [
        ({"speed": "standard", "service_tier": "standard"}, 0.01, []),
        ({"speed": "fast", "service_tier": "standard"}, 0.02, []),
        ({"service_tier": "batch"}, 0.005, []),
        ({"speed": "warp"}, 0.01, ["cost"]),
        ({"server_tool_use": {"web_search_requests": 3}}, 0.04, []),
    ],
)
def test_price_follows_the_variant_and_the_searches(usage, expected_cost, expected_bounds):
    assert read_usage(make_log(**usage)) == (1200, expected_cost, expected_bounds)


def test_web_search_tool_is_charged_for_each_search():
    log = ClaudeLog().add_user("Go").add_tool_use("t1", "WebSearch", {"query": "q"}, model=MODEL, usage=USAGE)
    assert read_usage(log.add_tool_result("t1", toolUseResult={"searchCount": 2})) == (1200, 0.03, [])


def test_codex_service_tier_and_searches_are_priced():
    search = make_codex_item("web_search_call", status="completed", action={"type": "search", "query": "q"})
    settings = make_codex_event("thread_settings_applied", thread_settings={"service_tier": "priority"})
    run = read_rollout(search, make_token_count(1), settings, make_token_count(2))
    assert list(map(run.costs.get_amount, run.responses)) == approx([0.008 + 0.01, 0.02])


@pytest.mark.parametrize("repeats_parent", [True, False])
def test_codex_fork_does_not_count_its_parents_last_response(repeats_parent):
    reply = make_codex_item("message", role="assistant", content=[{"text": "Done."}])
    records = [make_token_count(1)] * repeats_parent + [reply, make_token_count(2)]
    assert read_rollout(*records, history_base={"thread_id": "parent"}).summary.total_tokens == 1100


def list_linked_calls(run):
    return [([run.extras[i].id for i in linked.calls], linked.duration_ms) for linked in run.linked_responses]


def test_codex_usage_belongs_to_the_calls_before_it():
    call, output = make_codex_command("c2", "ls", "a.py")
    parallel_calls = [*make_codex_command("c3", "pwd", "/srv"), *make_codex_command("c4", "id", "0")]
    records = [*make_codex_command("c1", "make", "done"), make_token_count(1), call, make_token_count(2), output]
    run = read_rollout(*records, *parallel_calls, make_token_count(3))
    assert list_linked_calls(run) == [(["c1"], 1000), (["c2"], 2000), (["c3", "c4"], 3000)]


def test_codex_call_that_was_interrupted_before_its_usage_has_no_cost():
    records = [*make_codex_command("c1", "make", "done"), make_token_count(1), *make_codex_command("c2", "ls", "a.py")]
    records += [make_codex_event("user_message", message="Stop"), *make_codex_command("c3", "pwd", "/srv")]
    run = read_rollout(*records, make_token_count(2))
    assert [run.call_costs[span.i].cost_usd for span in run.calls] == [approx(0.008), None, approx(0.008)]


def test_codex_approval_review_is_counted_under_its_own_model():
    review = make_codex_event(
        "raw_response_completed", response_id="r", guardian={"model": "b"}, token_usage=CODEX_USAGE
    )
    summary = read_rollout(review, make_token_count(1)).summary
    assert (summary.total_tokens, summary.models) == (2200, ("b", "gpt-5.5"))


def test_copilot_usage_records_are_exact_without_a_shutdown():
    usage = {"model": "m", "inputTokens": 500, "cacheReadTokens": 300, "outputTokens": 20}
    events = [
        {"type": "user.message", "data": {"content": "Go"}},
        {"type": "session.usage_record", "data": {"usage": usage}},
        {"type": "assistant.message", "data": {"content": "Done.", "model": "m", "outputTokens": 20}},
    ]
    summary = read_run(write_lines(LOG_DIRECTORY / "run.jsonl", add_timestamps(events))).summary
    assert (summary.tokens.input, summary.total_tokens, summary.lower_bounds) == (200, 520, ())


def test_opencode_counts_compactions_and_the_rest_of_its_total():
    export = make_opencode_export()
    export["messages"][-1]["info"]["cost"] = 0.1
    export["messages"].append({"id": "c", "type": "compaction", "summary": "S", "cost": 0.2, "tokens": {"input": 500}})
    export["info"] |= {"cost": 0.35, "tokens": {"input": 600, "output": 7, "cache": {"read": 60}}}
    run = read_run(write_lines(LOG_DIRECTORY / "export.json", [export]))
    assert get_usage(run) == (667, 0.35, [])
    assert run.costs.unexplained.tokens == 60


@pytest.mark.parametrize(
    ("agent", "key", "expected_input"),
    [
        ("codex", "cache_write_input_tokens", 10),
        ("pi", "cache_write_tokens", 10),
        ("opencode", "cache_write_tokens", 40),
    ],
)
def test_atif_cache_writes_follow_the_converter(agent, key, expected_input):
    trajectory = make_trajectory() | {"final_metrics": {"total_prompt_tokens": 100, "total_cached_tokens": 60}}
    trajectory["agent"]["name"] = agent
    trajectory["steps"][-1]["metrics"]["extra"] = {key: 30}
    tokens = read_run(write_lines(LOG_DIRECTORY / "trajectory.json", [trajectory])).summary.tokens
    assert (tokens.input, tokens.cache_write) == (expected_input, 30)


@pytest.mark.parametrize(("total_prompt_tokens", "expected_tokens"), [(70, 107), (160, 167)])
def test_atif_final_metrics_are_a_floor(total_prompt_tokens, expected_tokens):
    final_metrics = {"total_prompt_tokens": total_prompt_tokens, "total_cached_tokens": 60}
    path = write_lines(LOG_DIRECTORY / "trajectory.json", [make_trajectory() | {"final_metrics": final_metrics}])
    assert read_run(path).summary.total_tokens == expected_tokens
