import json
import os

import pytest

from runshelf.exports.otlp import export_otlp_trace

from support.checkouts import CheckoutSession
from support.credentials import make_github_token
from support.documents import (
    T0,
    make_args,
    make_bundle,
    make_node,
    make_output_content,
    make_preview,
    make_report,
    make_span,
    make_write,
    save_json,
)
from support.logs import ClaudeLog
from support.runs import make_view
from support.traces import get_attributes, get_interval_seconds, parse_otlp_request, parse_otlp_spans

STATUS_UNSET, STATUS_ERROR = 0, 2
KIND_INTERNAL, KIND_CLIENT = 1, 3


@pytest.fixture
def trace_log(runshelf, tmp_path):
    """Return a function that exports a log and its subagents' logs, and returns the OTLP spans by name."""

    def export(log, *subagent_logs, options=()):
        for subagent_log in subagent_logs:
            subagent_log.save(tmp_path / "logs/s1/subagents", f"agent-{subagent_log.prefix}.jsonl")
        spans = parse_otlp_spans(runshelf("trace", log.save(tmp_path / "logs"), *options).out)
        return {span.name: span for span in spans}

    return export


def export_spans(tree):
    return parse_otlp_spans(export_otlp_trace(make_view(tree)))


def export_spans_by_name(tree):
    return {span.name: span for span in export_spans(tree)}


def make_log_with_background_agent():
    log = ClaudeLog().add_user("Go").add_tool_use("d", "Agent", {"description": "Explore", "prompt": "Look around"})
    return log.add_tool_result("d", "launched", toolUseResult={"status": "async_launched", "agentId": "a1"})


def make_subagent_log():
    log = ClaudeLog(start_ms=T0 + 2000, agentId="a1", isSidechain=True).add_user("Look around")
    return log.add_call("Bash", {"command": "inner"})


def add_notification(log, status, result=""):
    ids = "<task-id>a1</task-id><tool-use-id>d</tool-use-id>"
    text = f"<task-notification>{ids}<status>{status}</status>{result}</task-notification>"
    return log.add_line("queue-operation", operation="enqueue", content=text)


def make_report_with_nested_agents():
    spans = [
        make_span(0, kind="delegate", child_agent="a1b2"),
        make_span(1, parent=0, agent="a1b2", kind="delegate", child_agent="a9"),
        make_span(2, parent=1, agent="a9"),
        make_span(3),
    ]
    instants = [{"t_ms": T0, "kind": "compaction", "agent": agent} for agent in ("s1", "a9")]
    instants.append({"t_ms": T0, "kind": "commit", "agent": None, "sha": "b" * 40, "subject": "x"})
    return make_report(spans, instants=instants)


@pytest.fixture
def two_turn_spans(trace_log):
    log = ClaudeLog().add_call("Bash", {"command": "early"}).add_user("Fix it\nplease")
    return trace_log(log.add_call("Bash", {"command": "one"}).add_call("Bash", {"command": "two"}).add_user("Thanks"))


@pytest.mark.parametrize(
    ("name", "expected"), [("session s1", (1, 8)), ("Fix it…", (3, 7)), ("Bash one", (4, 5)), ("Thanks", (8, 8))]
)
def test_span_lasts_until_its_last_call_ends(two_turn_spans, name, expected):
    assert get_interval_seconds(two_turn_spans[name]) == expected


@pytest.mark.parametrize(
    ("name", "parent_name"),
    [("Bash early", "session s1"), ("Fix it…", "session s1"), ("Bash one", "Fix it…"), ("Bash two", "Fix it…")],
)
def test_parent_is_the_prompt_or_else_the_session(two_turn_spans, name, parent_name):
    assert two_turn_spans[name].parent_span_id == two_turn_spans[parent_name].span_id


def test_slash_commands_are_prompts_and_injected_text_is_not(trace_log):
    log = ClaudeLog().add_user("<command-name>/compact</command-name>").add_user("[Request interrupted by user]")
    log.add_user("<system-reminder>x</system-reminder>").add_user("Caveat", isMeta=True)
    log.add_user("<task-notification>x</task-notification>", origin={"kind": "task-notification"})
    assert list(trace_log(log)) == ["session s1", "/compact"]


def test_delegation_contains_its_subagents_calls(trace_log):
    spans = trace_log(make_log_with_background_agent(), make_subagent_log())
    assert spans["Bash inner"].parent_span_id == spans["Agent · Explore"].span_id
    assert get_interval_seconds(spans["Agent · Explore"]) == (2, 5)
    assert get_interval_seconds(spans["Go"]) == (1, 5)


def test_delegation_and_its_calls_name_the_subagent(trace_log):
    spans = trace_log(make_log_with_background_agent(), make_subagent_log())
    assert get_attributes(spans["Agent · Explore"])["ambits.subagent.id"] == "a1"
    assert get_attributes(spans["Agent · Explore"])["gen_ai.operation.name"] == "invoke_agent"
    assert get_attributes(spans["Bash inner"])["gen_ai.agent.id"] == "a1"


def test_resumed_agents_time_belongs_to_the_call_that_resumed_it(trace_log):
    log = add_notification(make_log_with_background_agent(), "completed").add_call("SendMessage", {"to": "a1"})
    log.now += 60_000
    spans = trace_log(add_notification(log, "completed", "<result>More</result>"))
    assert get_interval_seconds(spans["Agent · Explore"]) == (2, 4)
    assert get_interval_seconds(spans["SendMessage a1"]) == (5, 67)


def test_agent_that_did_not_complete_has_an_error_status(trace_log):
    status = trace_log(add_notification(make_log_with_background_agent(), "killed"))["Agent · Explore"].status
    assert (status.code, status.message) == (STATUS_ERROR, "ended: killed")


def test_call_without_a_result_is_open_and_has_no_duration(trace_log):
    call = trace_log(ClaudeLog().add_user("Go").add_tool_use("t", "Bash", {"command": "sleep"}))["Bash sleep"]
    assert get_interval_seconds(call) == (2, 2)
    assert get_attributes(call)["ambits.open"] is True
    assert call.status.code == STATUS_UNSET


@pytest.mark.parametrize(
    ("text", "is_error", "expected"),
    [
        ("no such file", True, (STATUS_ERROR, "no such file")),
        ("Error: gone", False, (STATUS_ERROR, "gone")),
        ("<tool_use_error>bad input</tool_use_error>", False, (STATUS_ERROR, "bad input")),
        ("The user doesn't want to proceed with this tool use.", False, (STATUS_ERROR, "rejected by the user")),
        ("Structured output provided successfully", False, (STATUS_UNSET, "")),
    ],
)
def test_call_status_follows_its_result(trace_log, text, is_error, expected):
    log = ClaudeLog().add_tool_use("t", "Bash", {"command": "x"})
    status = trace_log(log.add_tool_result("t", text, is_error, toolUseResult=text))["Bash x"].status
    assert (status.code, status.message) == expected


def test_prompt_read_and_write_have_their_attributes(trace_log):
    log = ClaudeLog().add_user("Go").add_tool_use("r", "Read", {"file_path": "/srv/demo/a.py"}).add_tool_result("r")
    arguments = {"name_path": "App/run", "relative_path": "a.py", "body": "pass"}
    spans = trace_log(log.add_tool_use("w", "mcp__serena__replace_symbol_body", arguments).add_tool_result("w"))
    common = {"gen_ai.provider.name": "anthropic", "gen_ai.conversation.id": "s1", "gen_ai.agent.id": "s1"}
    common_to_calls = common | {"gen_ai.operation.name": "execute_tool", "code.file.path": "a.py"}
    assert get_attributes(spans["Go"]) == common | {
        "gen_ai.operation.name": "invoke_agent",
        "gen_ai.tool.name": "prompt",
        "ambits.prompt": True,
    }
    assert get_attributes(spans["Read a.py"]) == common_to_calls | {
        "gen_ai.tool.name": "Read",
        "gen_ai.tool.call.id": "r",
        "ambits.read.depth": "full_body",
    }
    assert get_attributes(spans["mcp__serena__replace_symbol_body App/run"]) == common_to_calls | {
        "gen_ai.tool.name": "mcp__serena__replace_symbol_body",
        "gen_ai.tool.call.id": "w",
        "code.function.name": "App/run",
        "ambits.write": True,
    }


@pytest.fixture
def two_response_spans(trace_log):
    usage = {"input_tokens": 5, "output_tokens": 7, "cache_read_input_tokens": 100, "cache_creation_input_tokens": 20}
    log = ClaudeLog().add_user("Go").add_reply("On it", id="m", usage=usage)
    log.add_assistant({"type": "tool_use", "id": "t", "name": "Bash", "input": {"command": "x"}}, id="m", usage=usage)
    return trace_log(log.add_tool_result("t").add_reply("Done", model="model-b"))


def test_response_is_a_client_span_under_its_prompt(two_response_spans):
    assert two_response_spans["chat model-a"].kind == KIND_CLIENT
    assert two_response_spans["chat model-a"].parent_span_id == two_response_spans["Go"].span_id


def test_response_lasts_from_its_input_to_its_last_output(two_response_spans):
    assert get_interval_seconds(two_response_spans["chat model-a"]) == (1, 3)
    assert get_interval_seconds(two_response_spans["chat model-b"]) == (4, 5)


def test_call_links_to_the_response_that_made_it(two_response_spans):
    linked_ids = [link.span_id for link in two_response_spans["Bash x"].links]
    assert linked_ids == [two_response_spans["chat model-a"].span_id]


def test_input_tokens_include_cached_tokens(two_response_spans):
    attributes = get_attributes(two_response_spans["chat model-a"])
    assert attributes["gen_ai.usage.input_tokens"] == 125
    assert attributes["gen_ai.usage.output_tokens"] == 7


def test_instant_during_a_prompt_is_an_event_of_that_prompt():
    instant = {"t_ms": T0 + 1200, "agent": None, "kind": "commit", "sha": "a" * 40, "subject": "Fix it"}
    (event,) = export_spans_by_name(make_report(instants=[instant]))["Fix the parser"].events
    assert (event.name, event.time_unix_nano) == ("commit", (T0 + 1200) * 10**6)
    assert get_attributes(event) == {"vcs.ref.head.revision": "a" * 40, "ambits.commit.subject": "Fix it"}


def test_instant_outside_all_prompts_is_an_event_of_the_session():
    instant = {"t_ms": T0 + 90_000, "agent": "s1", "kind": "compaction"}
    (event,) = export_spans_by_name(make_report(instants=[instant]))["session s1"].events
    assert event.name == "compaction"
    assert get_attributes(event) == {"gen_ai.agent.id": "s1"}


def test_logged_compaction_and_commits_during_the_session_are_events(trace_log, tmp_path):
    checkout = CheckoutSession(tmp_path / "shop", {"a.py": "x = 1\n"})
    sha = checkout.commit("During")
    checkout.log.add_user("What came before", isCompactSummary=True).add_call("Bash", {"command": "make"})
    checkout.commit("Next day", after=86_400)
    spans = trace_log(checkout.log, options=("-p", checkout.directory))
    commit, compaction = spans["Improve the shop"].events
    assert get_attributes(commit) == {"vcs.ref.head.revision": sha, "ambits.commit.subject": "During"}
    assert compaction.name == "compaction"
    assert not spans["session s1"].events


@pytest.mark.parametrize(("has_checkout", "expected"), [(False, ["1a2b3c4"]), (True, [])])
def test_printed_commit_is_an_event_only_without_a_checkout(has_checkout, expected):
    call = make_span(0, args=make_args(command="git commit -m x"), content=make_output_content("[main 1a2b3c4] Fix it"))
    root = export_spans(make_report([call], runshelf={"version": 1, "checkout": has_checkout}))[0]
    assert [get_attributes(event)["vcs.ref.head.revision"] for event in root.events] == expected


@pytest.mark.parametrize("output_format", ["otlp", "chrome"])
def test_log_and_its_imported_report_export_to_the_same_bytes(runshelf, tmp_path, output_format):
    log_path = make_log_with_background_agent().add_call("Bash", {"command": "x"}).save(tmp_path / "logs")
    runshelf("import", log_path)
    make_subagent_log().save(tmp_path / "logs/s1/subagents", "agent-a1.jsonl")
    runshelf("import", log_path)
    expected = runshelf("trace", log_path, "--format", output_format).out
    assert b"Bash inner" in expected
    for source in (log_path, "content/demo/s1.json"):
        assert runshelf("trace", source, "--format", output_format).out == expected


def test_ids_depend_on_the_session_and_tool_use_id_but_not_on_the_index():
    def get_ids(i, session_id):
        writes = [make_write(i, "a.py", op="toolu_1")]
        _, call = export_spans(make_report([make_span(i, kind="write")], session_id, writes=writes))
        return {call.trace_id, call.span_id}

    assert get_ids(0, "s1") == get_ids(7, "s1")
    assert get_ids(0, "s1").isdisjoint(get_ids(0, "s2"))


@pytest.mark.parametrize(("options", "expected"), [((), "session new"), (("--session", "old"), "session old")])
def test_trace_reads_a_log_directory_and_stores_nothing(runshelf, tmp_path, options, expected):
    os.utime(ClaudeLog("old").add_user("Earlier").save(tmp_path / "logs"), (1, 1))
    ClaudeLog("new", start_ms=T0 + 10**6).add_user("Later").save(tmp_path / "logs")
    original_paths = sorted(tmp_path.rglob("*"))
    assert parse_otlp_spans(runshelf("--log-dir", "logs", *options, "trace").out)[0].name == expected
    assert sorted(tmp_path.rglob("*")) == original_paths


@pytest.mark.parametrize("arguments", ["--agent a1 trace r.json", "trace r.json --agent agent-a1b2"])
def test_agent_filter_keeps_one_subtree_with_its_instants_and_the_commits(runshelf, tmp_path, arguments):
    save_json(tmp_path / "r.json", make_report_with_nested_agents())
    root, outer_call, inner_call = parse_otlp_spans(runshelf(*arguments.split()).out)
    assert [outer_call.name, inner_call.name] == ["call 1", "call 2"]
    assert outer_call.parent_span_id == root.span_id
    assert get_interval_seconds(root) == (1, 2.5)
    assert [get_attributes(event).get("gen_ai.agent.id") for event in root.events] == ["a9", None]


@pytest.mark.parametrize(
    ("tree", "agent", "message"),
    [
        (make_report_with_nested_agents(), "a", "could be a1b2, a9"),
        (make_report_with_nested_agents(), "z", "s1, a1b2, a9"),
        (make_bundle(), "a", "a bundle"),
    ],
)
def test_agent_filter_must_match_exactly_one_agent(runshelf, tmp_path, tree, agent, message):
    outcome = runshelf("trace", save_json(tmp_path / "r.json", tree), "--agent", agent, status=1)
    assert message in outcome.err
    assert outcome.out == b""


def test_failed_bundle_step_is_an_error_span_under_its_parent():
    node = make_node("f", "b1", target="orders.book", status="failed", error_code="timeout", cost_usd=0.5)
    node["error_preview"] = make_preview("available", "timed out\nafter 3 s")
    _, parent, span = export_spans(make_bundle([make_node("b1"), node]))
    assert span.name == "orders.book"
    assert span.parent_span_id == parent.span_id
    assert get_interval_seconds(span) == (0, 0.34)
    assert (span.status.code, span.status.message) == (STATUS_ERROR, "timed out")
    assert get_attributes(span)["error.type"] == "timeout"
    assert get_attributes(span)["atfgraph.cost_usd"] == 0.5


def test_bundle_step_without_times_is_open_at_its_parents_start():
    no_times = dict.fromkeys(("created_at_ms", "started_at_ms", "finished_at_ms", "duration_ms"))
    *_, span = export_spans(make_bundle([make_node("b1"), make_node("q", "b1", status="queued", **no_times)]))
    assert get_interval_seconds(span) == (0, 0)
    assert get_attributes(span)["ambits.open"] is True


def test_report_with_cycles_duplicate_ids_and_invalid_times_is_one_tree():
    spans = [
        make_span(0, parent=1),
        make_span(1, parent=0),
        make_span(1, parent=9, start_ms=-5),
        make_span(2, end_ms=10**30),
    ]
    extras = {"version": 1, "spans": [{"i": 0, "id": "same"}, {"i": 1, "id": "same"}, {"i": 2, "id": "same.2"}]}
    assert len(export_spans(make_report(spans, runshelf=extras))) == 5


def test_bundle_with_cycles_duplicate_ids_and_invalid_numbers_is_one_tree():
    nodes = [make_node("a", "b"), make_node("b", "a", total_tokens=10**30), make_node("a", finished_at_ms=0)]
    assert len(export_spans(make_bundle(nodes))) == 4


def test_empty_report_has_only_the_session_span():
    assert [span.name for span in export_spans(make_report([]))] == ["session s1"]


def test_resource_names_the_service_and_the_session():
    (resource_spans,) = parse_otlp_request(export_otlp_trace(make_view(make_report()))).resource_spans
    assert get_attributes(resource_spans.resource) == {"service.name": "runshelf", "session.id": "s1"}


def test_enums_are_json_numbers_and_times_are_json_strings():
    request = json.loads(export_otlp_trace(make_view(make_report())))
    root = request["resourceSpans"][0]["scopeSpans"][0]["spans"][0]
    assert root["kind"] == KIND_INTERNAL
    assert root["startTimeUnixNano"] == f"{T0}000000"


def test_trace_is_screened_unless_no_screen_is_given(runshelf, tmp_path):
    token = make_github_token()
    path = save_json(tmp_path / "r.json", make_report([make_span(0, name=f"Bash login {token}")]))
    runshelf("trace", path, "-o", "t.json")
    assert "Bash login [masked:" in (tmp_path / "t.json").read_text()
    assert token.encode() in runshelf("trace", path, "--no-screen").out
