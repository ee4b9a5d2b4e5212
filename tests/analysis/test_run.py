"""The metrics of a `Run`, from a log to the pages, exports and commands that show them."""

import json
import re
from pathlib import Path

import pytest

from support.archive import read_page, read_page_metrics, write_text_file
from support.logs import ClaudeLog, add_command

LOG_DIRECTORY = Path("logs")
STORED_REPORT = "content/demo/s1.json"
HOUR_MS = 3_600_000


def add_edit(log, path, old, new):
    return log.add_call("Edit", {"file_path": path, "old_string": old, "new_string": new})


def test_only_text_typed_by_the_user_is_a_prompt(load_run, log):
    log.add_line("queue-operation", operation="enqueue", content='{"task_id": "b1", "task_type": "local_bash"}')
    log.add_line("queue-operation", operation="remove")
    log.add_user('<teammate-message teammate_id="tester">\nAll pass.\n</teammate-message>')
    log.add_line("queue-operation", operation="enqueue", content="Keep the name")
    log.add_line("queue-operation", operation="remove", content="Keep the name", reason="absorbed_mid_turn")
    log.add_line("attachment", attachment={"type": "queued_command", "prompt": "Keep the name"})
    run = load_run(log.add_reply("Kept."))
    assert [prompt.name for prompt in run.prompts] == ["Go", "Keep the name"]
    assert [message.sender for message in run.messages if "All pass" in message.text] == ["tester"]


def test_line_counts_exclude_unchanged_lines(load_run, log):
    summary = load_run(add_edit(log, "/srv/demo/a.py", "one\ntwo\nthree", "one\ntwo\nand\nthree")).summary
    assert (summary.added, summary.removed) == (1, 0)


def test_files_outside_the_project_are_listed_separately_and_add_no_lines(load_run, log):
    add_edit(log, "/srv/demo/a.py", "a", "b")
    summary = load_run(add_edit(log, "/etc/hosts", "a", "b")).summary
    assert (summary.added, summary.removed) == (1, 1)
    assert summary.files_written == ("a.py",)
    assert summary.files_outside == ("/etc/hosts",)


class TestCommits:
    @pytest.fixture
    def run(self, load_run, log):
        add_command(log, "git commit -m One", "[main 1111aaa] One")
        add_command(log, "git commit --amend -m Two", "[main 2222bbb] Two")
        add_command(log, "git commit -qm Three && git log --oneline -1", "3333ccc Three")
        add_command(log, "git revert HEAD --no-edit", '[main 4444ddd] Revert "Three"')
        return load_run(log)

    def test_quiet_commits_and_reverts_are_listed(self, run):
        assert [commit.sha for commit in run.commits] == ["2222bbb", "3333ccc", "4444ddd"]

    def test_failed_commit_is_not_credited_with_the_previous_one(self, run, load_run, log):
        add_command(log, "git commit -qF notes; git rev-parse --short HEAD", "Policy says no\n4444ddd")
        assert [commit.span for commit in load_run(log).commits] == [commit.span for commit in run.commits]

    def test_amend_replaces_the_previous_commit(self, run):
        assert [[old.sha for old in commit.replaces] for commit in run.commits] == [["1111aaa"], [], []]

    def test_command_that_commits_is_not_a_read(self, run):
        assert "read" not in map(run.get_kind, run.calls)


@pytest.mark.parametrize(
    ("command", "expected"),
    [
        ("cd src && grep -n door *.py | sort | head", "read"),
        ("ls; echo; cat door.py", "read"),
        ("cat > door.py <<EOF\nx\nEOF", "write"),
        ("sed -i s/a/b/ door.py", "write"),
        ("pytest | tail", "other"),
        ("cat door.py; npm install", "other"),
    ],
)
def test_kind_of_a_shell_call_is_what_its_commands_do(load_run, command, expected):
    run = load_run(add_command(ClaudeLog().add_user("Go"), command))
    assert run.get_kind(run.calls[0]) == expected


@pytest.mark.parametrize(
    ("prompt", "command", "expected"),
    [
        ("Go", "ls", True),
        ("Go", "cat /srv/demo/src/a.py", False),
        ("Go", "cd src && cat a.py", False),
        ("Fix @src/a.py", "ls", False),
    ],
)
def test_file_is_read_by_absolute_path_relative_path_or_attachment(load_run, prompt, command, expected):
    log = add_command(ClaudeLog().add_user(prompt), command, "old")
    add_edit(log, "/srv/demo/src/a.py", "old", "new")
    assert load_run(log).files["src/a.py"].is_written_unread is expected


def test_active_time_excludes_idle_time(load_run, log):
    log.add_reply("Done.")
    log.now += 5 * HOUR_MS
    summary = load_run(log.add_user("Two").add_reply("Done.")).summary
    assert summary.duration_ms == 2000
    assert summary.elapsed_ms == 5 * HOUR_MS + 3000


def test_rejected_and_cancelled_calls_are_not_failures(load_run, log):
    add_command(log, "make", "Exit code 2", error=True)
    add_command(log, "rm -r a", "The user doesn't want to proceed with this tool use.", error=True)
    add_command(log, "ls", "<tool_use_error>Sibling tool call errored</tool_use_error>", error=True)
    summary = load_run(log).summary
    assert (summary.failures, summary.rejections, summary.cancellations) == (1, 1, 1)


def test_failure_reason_is_the_error_line_of_the_output(load_run, log):
    run = load_run(add_command(log, "make", "Exit code 2\n---\nmain.c:3:1: error: no type\n---", error=True))
    assert run.get_failure_reason(run.failures[0]) == "main.c:3:1: error: no type"


def test_missing_subagent_log_makes_the_totals_lower_bounds(load_run, log):
    result = {"status": "completed", "agentId": "missing", "totalToolUseCount": 9}
    summary = load_run(log.add_call("Agent", {"description": "Look"}, toolUseResult=result)).summary
    assert summary.agents == 2
    assert summary.missing_calls == 9
    assert {"calls", "tokens", "lines"} <= set(summary.lower_bounds)


def test_calls_with_a_duplicate_id_keep_their_own_results(load_run, log):
    for word in ("one", "two", "three"):
        log.add_tool_use("same", "Bash", {"command": f"echo {word}"}).add_tool_result("same", word)
    run = load_run(log)
    assert [run.get_output(call) for call in run.calls] == [["one"], ["two"], ["three"]]


def test_advisor_is_a_call_with_tokens_under_its_own_model(load_run, log):
    advisor_usage = {"type": "advisor_message", "model": "model-b", "input_tokens": 500, "output_tokens": 30}
    usage = {"input_tokens": 2, "output_tokens": 10, "iterations": [advisor_usage]}
    request = {"type": "server_tool_use", "id": "a", "name": "advisor", "input": {}}
    result = {"type": "advisor_tool_result", "tool_use_id": "a", "content": {"type": "advisor_result", "text": "Wait."}}
    run = load_run(log.add_assistant(request, id="m", usage=usage).add_assistant(result, id="m", usage=usage))
    token_counts = sorted((response.model, response.input, response.output) for response in run.responses)
    assert token_counts == [("model-a", 2, 10), ("model-b", 500, 30)]
    assert run.get_output(run.calls[0]) == ["Wait."]


def test_rewound_turn_is_abandoned(load_run):
    log = ClaudeLog().add_user("One", parentUuid=None).add_reply("Done.", parentUuid="s1-u0")
    log.add_user("Wrong", parentUuid="s1-u1").add_reply("Done.", parentUuid="s1-u2")
    log.add_user("Right", parentUuid="s1-u1").add_reply("Done.", parentUuid="s1-u4")
    assert [turn.abandoned for turn in load_run(log).turns] == [False, True, False]


@pytest.mark.parametrize(
    ("prompt", "expected"),
    [
        ("1", "Cache the index"),
        ("https://example.org/issues/3", "Cache the index"),
        ("/review", "Cache the index"),
        ("Implement the following plan:\n\n# Plan: `reset` for carts\n\nFirst…", "reset for carts"),
        ("Fix the parser", "Fix the parser"),
    ],
)
def test_title_is_the_first_descriptive_candidate(load_run, prompt, expected):
    log = add_command(ClaudeLog().add_user(prompt), "git commit", "[main 1111aaa] Cache the index")
    assert load_run(log).summary.title == expected


def test_formatter_makes_the_file_count_a_lower_bound(load_run, log):
    assert "files" in load_run(add_command(log, "ruff format")).summary.lower_bounds


def test_redirection_to_dev_null_is_not_a_shell_write(load_run, log):
    assert load_run(add_command(log, "cat a.py > /dev/null")).summary.lower_bounds == ()


class TestOutputsAgree:
    """Every output shows the same metrics: $2.50, 4 calls, 1 failure, +2 −1 lines and 15 tokens."""

    @pytest.fixture(autouse=True)
    def import_session(self, runshelf, log):
        add_edit(log, "/srv/demo/a.py", "old", "new\nnewer")
        add_edit(log, "/tmp/plan.md", "a", "b")
        add_command(log, "make", "Exit code 2", error=True)
        add_command(log, "git commit", "[main 1111aaa] Fix").add_reply("Done.")
        write_text_file("site.toml", "prices.model-a = { input = 100_000, output = 200_000 }")
        runshelf("import", log.save(LOG_DIRECTORY))

    def test_pages(self, runshelf):
        runshelf("build")
        expected = {"Cost": "$2.50", "Calls": "4", "Failures": "1", "Lines": "+2 −1", "Tokens": "15"}
        for page in ("index.html", "projects/demo/index.html", "sessions/s1/index.html", "sessions/s1/report.html"):
            assert expected.items() <= read_page_metrics(page).items(), page

    def test_session_index_and_report(self, runshelf):
        runshelf("build")
        index_metrics = read_page_metrics("sessions/s1/index.html")
        assert index_metrics.items() <= read_page_metrics("sessions/s1/report.html").items()
        assert re.search(r"Files written</dt><dd><a[^>]*>1<", read_page("sessions/s1/index.html"))

    def test_list(self, answer):
        (session,) = answer("list")
        expected = {"cost_usd": 2.5, "calls": 4, "failures": 1, "added": 2, "removed": 1, "tokens": 15}
        assert expected.items() <= session.items()

    def test_stats(self, answer):
        assert {"cost_usd": 2.5, "calls": 4, "tokens": 15}.items() <= answer("stats")["total"].items()

    def test_show(self, runshelf):
        markdown = runshelf("show", "s1", "--detail", "brief").out.decode()
        assert "4 calls, 1 failed, +2 −1 lines" in markdown
        assert "$2.50" in markdown

    def test_share(self, runshelf):
        totals = json.loads(runshelf("share", STORED_REPORT, "--format", "json", "--out", "-").out)["totals"]
        assert totals["cost_usd"] == 2.5
        assert totals["total_tokens"] == 15
        assert totals["status_counts"]["failed"] == 1

    def test_trace(self, runshelf):
        (resource,) = json.loads(runshelf("trace", STORED_REPORT).out)["resourceSpans"]
        attributes = [attribute for span in resource["scopeSpans"][0]["spans"] for attribute in span["attributes"]]
        token_keys = ("gen_ai.usage.input_tokens", "gen_ai.usage.output_tokens")
        token_counts = [int(item["value"]["intValue"]) for item in attributes if item["key"] in token_keys]
        assert [item["value"] for item in attributes].count({"stringValue": "execute_tool"}) == 4
        assert sum(token_counts) == 15
