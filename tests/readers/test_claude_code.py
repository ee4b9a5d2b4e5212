"""The line formats, tools and subagent files of Claude Code."""

import json
from pathlib import Path

import pytest

from support.agents import write_lines
from support.archive import write_text_file
from support.documents import T0
from support.imported import (
    IMAGE_BLOCK,
    LOG_DIRECTORY,
    list_messages,
    list_prompts,
    load_stored_report,
    run_report,
    select_fields,
)
from support.logs import ClaudeLog

SESSION_ID = "0a1b2c3d-0000-4000-8000-000000000001"
EDIT_ARGUMENTS = {"file_path": "/srv/demo/a.py", "old_string": "x", "new_string": "y"}


def make_parent_log(**result_keys):
    """Return a log with one delegation, whose call ID is `d`. `result_keys` go on the line of its result."""
    log = ClaudeLog(SESSION_ID).add_user("Go")
    log.add_tool_use("d", "Task", {"description": "Look", "prompt": "Find it"})
    return log.add_tool_result("d", **result_keys)


def make_subagent_log(agent="a1", **keys):
    log = ClaudeLog(SESSION_ID, agentId=agent, isSidechain=True, start_ms=T0 + 2000, **keys)
    return log.add_user("Find it").add_call("Grep", {"pattern": "x"}).add_reply("Found")


def assert_subagent_is_nested(tree, agent="a1"):
    spans_by_tool = {span["tool"]: span for span in tree["spans"]}
    delegation, call = spans_by_tool["Task"], spans_by_tool["Grep"]
    assert delegation["child_agent"] == agent
    assert call["agent"] == agent
    assert call["parent"] == delegation["i"]
    assert delegation["end_ms"] >= call["end_ms"]
    assert tree["agents"][1] == {"id": agent, "label": "Find it", "parent": SESSION_ID}
    assert list_prompts(tree) == ["Go"]


def add_queue_operation(log, operation, content=None):
    keys = {"content": content} if content else {}
    return log.add_line("queue-operation", operation=operation, uuid=None, version=None, **keys)


def make_stream(session_id, project):
    message = {
        "id": f"{session_id}-m",
        "model": "model-a",
        "content": [{"type": "text", "text": f"Done in {project}."}],
        "usage": {"input_tokens": 1, "output_tokens": 1},
    }
    lines = [
        {"type": "system", "subtype": "init", "cwd": f"/srv/{project}", "model": "model-a"},
        {"type": "assistant", "message": message},
        {"type": "result", "total_cost_usd": 0.5, "usage": {"input_tokens": 30, "output_tokens": 400}},
    ]
    return [line | {"session_id": session_id, "uuid": f"{session_id}-{index}"} for index, line in enumerate(lines)]


def test_title_and_branch_come_from_the_log(runshelf):
    log = ClaudeLog(gitBranch="topic").add_user("Go").add_line("ai-title", aiTitle="Parser fix")
    extras = run_report(runshelf, log)["runshelf"]
    assert extras["title"] == "Parser fix"
    assert extras["branch"] == "topic"


def test_custom_title_overrides_generated_title(runshelf):
    log = ClaudeLog().add_user("Go").add_line("custom-title", customTitle="Custom")
    log.add_line("ai-title", aiTitle="Generated").add_line("summary", summary="Of another session")
    assert run_report(runshelf, log)["runshelf"]["title"] == "Custom"


def test_repeated_usage_counts_once_at_its_maximum(runshelf):
    log = ClaudeLog().add_user("Go").add_reply("a", id="m", usage={"input_tokens": 10, "output_tokens": 3})
    log.add_reply("b", id="m", usage={"input_tokens": 10, "output_tokens": 40, "cache_read_input_tokens": None})
    responses = run_report(runshelf, log)["runshelf"]["responses"]
    assert select_fields(responses, "input", "output", "model") == [{"input": 10, "output": 40, "model": "model-a"}]


def test_synthetic_reply_is_a_notice_without_usage(runshelf):
    tree = run_report(runshelf, ClaudeLog().add_user("Go").add_reply("API Error", model="<synthetic>"))
    assert list_messages(tree) == [("notice", "API Error")]
    assert tree["runshelf"]["responses"] == []


def test_clear_and_compaction_keep_earlier_spans(runshelf):
    log = ClaudeLog().add_user("One").add_call("Bash", {"command": "ls"})
    log.add_user("<command-name>/clear</command-name>").add_user("What came before", isCompactSummary=True)
    tree = run_report(runshelf, log.add_user("Two"))
    assert [span["detail"] for span in tree["spans"]] == ["One", "Bash ls", "Two"]
    assert list_messages(tree) == [("notice", "/clear"), ("summary", "What came before")]


def test_compaction_adds_an_instant(runshelf):
    tree = run_report(runshelf, ClaudeLog().add_user("One").add_user("What came before", isCompactSummary=True))
    assert select_fields(tree["instants"], "kind", "agent") == [{"kind": "compaction", "agent": "s1"}]


def test_summary_that_was_prepared_earlier_takes_effect_at_its_boundary(runshelf):
    log = ClaudeLog().add_user("One").add_line("system", subtype="compact_boundary")
    boundary_ms = log.now
    tree = run_report(runshelf, log.add_user("Summary", isCompactSummary=True, timestamp="2020-01-01T00:00:00Z"))
    assert [instant["t_ms"] for instant in tree["instants"]] == [boundary_ms]


def test_compaction_with_another_time_is_stored_once(runshelf, answer):
    for timestamp in ("2030-01-01T00:00:00Z", "2030-01-01T00:00:01Z"):
        log = ClaudeLog().add_user("One").add_user("Summary", isCompactSummary=True, timestamp=timestamp)
        runshelf("import", log.save(LOG_DIRECTORY))
    assert [waste["count"] for waste in answer("stats")["waste"] if waste["kind"] == "compaction"] == [1]


@pytest.mark.parametrize(
    ("content", "line_keys", "expected_prompts", "expected_messages"),
    [
        ("<table> is drawn wrong", {}, ["<table> is drawn wrong"], []),
        ("[Request interrupted by user]", {}, [], [("notice", "Request interrupted by user")]),
        ("A skill", {"isMeta": True}, [], [("context", "A skill")]),
        ("From a timer", {"origin": {"kind": "cron"}}, [], [("context", "From a timer")]),
        (
            [{"type": "text", "text": "<ide_opened_file>a.py</ide_opened_file>"}, {"type": "text", "text": "Why?"}],
            {},
            ["Why?"],
            [("context", "a.py")],
        ),
        (
            "<command-message>m</command-message>\n<command-name>/review</command-name><command-args>7</command-args>",
            {},
            ["/review 7"],
            [],
        ),
        ("<bash-input>ls</bash-input>", {}, [], [("notice", "! ls")]),
        ("<bash-stdout>a.py</bash-stdout><bash-stderr></bash-stderr>", {}, [], [("notice", "a.py")]),
    ],
)
def test_only_typed_text_becomes_a_prompt(runshelf, content, line_keys, expected_prompts, expected_messages):
    tree = run_report(runshelf, ClaudeLog().add_user("Go").add_user(content, **line_keys))
    assert list_prompts(tree) == ["Go", *expected_prompts]
    assert list_messages(tree) == expected_messages


def test_queued_prompt_starts_a_turn(runshelf):
    log = ClaudeLog().add_user("Go")
    log.add_line("attachment", attachment={"type": "queued_command", "commandMode": "prompt", "prompt": "Mid-turn"})
    _, prompt, call = run_report(runshelf, log.add_call("Bash", {"command": "ls"}))["spans"]
    assert prompt["detail"] == "Mid-turn"
    assert call["parent"] == prompt["i"]


def test_queued_command_of_another_mode_is_context(runshelf):
    attachment = {"type": "queued_command", "commandMode": "task-notification", "prompt": "Over"}
    tree = run_report(runshelf, ClaudeLog().add_user("Go").add_line("attachment", attachment=attachment))
    assert list_prompts(tree) == ["Go"]
    assert list_messages(tree) == [("context", "Over")]


def test_prompt_is_recovered_from_queue_operations(runshelf):
    log = ClaudeLog(version="2.1.29").add_user("Go")
    add_queue_operation(log, "enqueue", "Withdrawn")
    add_queue_operation(log, "popAll", "Withdrawn")
    add_queue_operation(log, "enqueue", "Next")
    add_queue_operation(log, "dequeue").add_user("Next")
    add_queue_operation(log, "enqueue", "Mid-turn")
    add_queue_operation(log, "enqueue", "Never sent")
    add_queue_operation(log, "remove").add_call("Bash", {"command": "ls"})
    tree = run_report(runshelf, log)
    assert list_prompts(tree) == ["Go", "Next", "Mid-turn"]
    assert tree["spans"][-1]["parent"] == 2


@pytest.mark.parametrize("version", ["2.1.80", "2.1.98"])
def test_queued_prompt_with_its_own_line_counts_once(runshelf, version):
    log = ClaudeLog(version=version).add_user("Go")
    add_queue_operation(log, "enqueue", "More")
    add_queue_operation(log, "remove")
    log.add_line("attachment", attachment={"type": "queued_command", "prompt": "More"})
    assert list_prompts(run_report(runshelf, log)) == ["Go", "More"]


@pytest.mark.parametrize(
    ("tool", "arguments", "kind", "depth", "name", "detail"),
    [
        ("Read", {"file_path": "/srv/demo/a/b/c.py"}, "read", "full_body", "Read a/b/c.py", "Read b/c.py"),
        ("Read", {"file_path": "/etc/x/hosts"}, "read", "full_body", "Read x/hosts", "Read x/hosts"),
        ("Read", {}, "other", None, "Read", "Read (untracked)"),
        ("Grep", {"pattern": "f(", "path": "/srv/demo"}, "read", "overview", 'Search "f("', 'Search "f("'),
        ("Bash", {"command": "git log"}, "other", None, "Bash git log", "Bash git log"),
        ("Bash", {"command": "head x"}, "read", "signature", "Bash head x", "Bash head x"),
        ("Bash", {"command": "ambits show x"}, "read", "full_body", "Bash ambits show x", "Bash ambits show x"),
        ("Task", {"description": "Look"}, "delegate", None, "Task · Look", "Task: Look"),
        ("TodoWrite", {"todos": [{"content": "A"}]}, "read", "name_only", "TodoWrite A", "TodoWrite A"),
        ("LS", {"path": "/srv/demo/src"}, "other", None, "LS src", "LS (untracked)"),
        (
            "mcp__serena__find_symbol",
            {"name_path_pattern": "A/b", "include_body": True},
            "read",
            "full_body",
            "mcp__serena__find_symbol A/b",
            "Symbol A/b",
        ),
    ],
)
def test_tool_is_classified_and_named(runshelf, tool, arguments, kind, depth, name, detail):
    spans = run_report(runshelf, ClaudeLog().add_call(tool, arguments))["spans"]
    expected = {"kind": kind, "depth": depth, "name": name, "detail": detail}
    assert select_fields(spans, *expected) == [expected]


@pytest.mark.parametrize(
    ("argv", "expected_command"),
    [(["cat", "my notes.txt"], "cat 'my notes.txt'"), (["/bin/bash", "-lc", "ls | wc"], "ls | wc")],
)
def test_argument_list_becomes_a_command(runshelf, argv, expected_command):
    tree = run_report(runshelf, ClaudeLog().add_call("Bash", {"command": argv}))
    assert tree["runshelf"]["spans"][0]["command"] == expected_command


@pytest.mark.parametrize(
    "result_keys",
    [
        {"toolUseResult": {"file": {"content": "a\r\nb\x0cc\n", "startLine": 7}}},
        {"content": "     7→a\n     8→b\x0cc\n\n<system-reminder>x</system-reminder>"},
    ],
    ids=["structured", "numbered text"],
)
def test_read_result_gives_lines_and_start_line(runshelf, result_keys):
    log = ClaudeLog().add_call("Read", {"file_path": "/srv/demo/a.py"}, **result_keys)
    (span,) = run_report(runshelf, log, "--no-screen")["spans"]
    assert span["content"] == {"type": "read", "start": 7, "lines": ["a", "b\x0cc"], "cut": 0}


def test_rejection_feedback_becomes_a_notice(runshelf):
    result_text = "The user doesn't want to proceed. To tell you, the user said:\nUse z"
    tree = run_report(runshelf, ClaudeLog().add_call("Edit", EDIT_ARGUMENTS, result_text, error=True))
    assert list_messages(tree) == [("notice", "The user rejected the call and said:\nUse z")]


def make_log_with_saved_output(logged_path):
    """Return a log whose only result names `logged_path`, and write `b1.txt` in its `tool-results` directory."""
    write_text_file(LOG_DIRECTORY / "s1/tool-results/b1.txt", "all\nof it\n")
    notice = f"<persisted-output>\nToo large. Full output saved to: {logged_path}\n\nall"
    return ClaudeLog().add_call("Bash", {"command": "x"}, notice)


def test_saved_output_is_read_from_the_session_directory(runshelf):
    tree = run_report(runshelf, make_log_with_saved_output("/elsewhere/tool-results/b1.txt"))
    assert tree["runshelf"]["spans"][0]["saved"] == ["all", "of it"]


@pytest.mark.parametrize(
    "logged_path", ["{cwd}/other.txt", "{cwd}/logs/s1/tool-results/link.txt", "../../../other.txt"]
)
def test_saved_output_outside_the_session_directory_is_not_read(runshelf, logged_path):
    log = make_log_with_saved_output(logged_path.format(cwd=Path.cwd()))
    write_text_file("other.txt", "private")
    (LOG_DIRECTORY / "s1/tool-results/link.txt").symlink_to(Path("other.txt").resolve())
    assert "saved" not in run_report(runshelf, log)["runshelf"]["spans"][0]


def test_result_without_a_call_becomes_a_notice(runshelf):
    tree = run_report(runshelf, ClaudeLog().add_user("Go").add_tool_result("missing", "orphan"))
    assert list_messages(tree) == [("notice", "Result of a call that is not in the log:\norphan")]


def test_result_without_a_call_keeps_its_image_and_position(runshelf):
    log = ClaudeLog().add_user("One").add_tool_result("missing", [IMAGE_BLOCK]).add_user("Two")
    (notice,) = run_report(runshelf, log)["runshelf"]["messages"]
    assert notice["after"] == 0
    assert len(notice["images"]) == 1


@pytest.mark.parametrize("subdirectory", ["", f"{SESSION_ID}/subagents"])
@pytest.mark.parametrize(
    "result_keys", [{"toolUseResult": {"agentId": "a1"}}, {"content": "x\nagentId: a1 (to resume)"}, {}]
)
def test_subagent_log_is_linked_to_its_call(runshelf, subdirectory, result_keys):
    make_subagent_log().save(LOG_DIRECTORY / subdirectory, "agent-a1.jsonl")
    assert_subagent_is_nested(run_report(runshelf, make_parent_log(**result_keys)))


def test_subagent_log_of_another_session_is_ignored(runshelf):
    ClaudeLog("other", agentId="b2").add_user("Unrelated").add_call("Glob", {}).save(LOG_DIRECTORY, "agent-b2.jsonl")
    assert [span["tool"] for span in run_report(runshelf, make_parent_log())["spans"]] == ["prompt", "Task"]


def test_subagent_inside_the_main_log_is_linked_by_its_prompt(runshelf):
    log = make_parent_log().add_user("Find it", isSidechain=True, uuid="c0")
    log.add_tool_use("g", "Grep", {"pattern": "x"}, isSidechain=True, uuid="c1", parentUuid="c0")
    log.add_tool_result("g", isSidechain=True, parentUuid="c1")
    assert_subagent_is_nested(run_report(runshelf, log), "c0")


@pytest.mark.parametrize("has_subagent_log", [False, True])
def test_relayed_progress_is_used_only_without_a_subagent_log(runshelf, has_subagent_log):
    log = make_parent_log()
    for line in make_subagent_log().lines:
        log.add_line("progress", parentToolUseID="d", data={"type": "agent_progress", "agentId": "a1", "message": line})
    if has_subagent_log:
        make_subagent_log().save(LOG_DIRECTORY, "agent-a1.jsonl")
    tree = run_report(runshelf, log)
    assert_subagent_is_nested(tree)
    assert len(tree["spans"]) == 3
    assert len(tree["runshelf"]["responses"]) == 3


def test_workflow_agents_are_nested_under_its_call(runshelf):
    for agent in ("a1", "a2"):
        make_subagent_log(agent).save(LOG_DIRECTORY / SESSION_ID / "subagents/workflows/wf_1", f"agent-{agent}.jsonl")
    log = ClaudeLog(SESSION_ID).add_call("Workflow", {}, toolUseResult={"runId": "wf_1", "taskId": "w"})
    assert [span["parent"] for span in run_report(runshelf, log)["spans"]] == [None, 0, 0]


def test_subagent_worktree_is_a_copy_of_the_project(runshelf):
    worktree = "/srv/demo/.claude/worktrees/a1"
    subagent_log = make_subagent_log(cwd=worktree).add_call("Read", {"file_path": f"{worktree}/a.py"})
    subagent_log.save(LOG_DIRECTORY, "agent-a1.jsonl")
    assert run_report(runshelf, make_parent_log())["spans"][-1]["file"] == "a.py"


@pytest.mark.parametrize(("main_cwd", "expected_file"), [("/srv/other", None), ("/srv/demo", "README.md")])
def test_subagent_directory_is_a_copy_unless_the_main_agent_was_in_it(runshelf, main_cwd, expected_file):
    subagent_log = make_subagent_log(cwd="/srv/other").add_call("Write", {"file_path": "/srv/other/README.md"})
    subagent_log.save(LOG_DIRECTORY, "agent-a1.jsonl")
    assert run_report(runshelf, make_parent_log(cwd=main_cwd))["spans"][-1]["file"] == expected_file


def test_warmup_and_compaction_agents_add_only_usage(runshelf):
    ClaudeLog(SESSION_ID, agentId="w").add_user("Warmup").add_reply("Hello").save(LOG_DIRECTORY, "agent-w.jsonl")
    make_subagent_log("acompact-1").save(LOG_DIRECTORY, "agent-acompact-1.jsonl")
    tree = run_report(runshelf, ClaudeLog(SESSION_ID).add_user("Go"))
    assert [agent["id"] for agent in tree["agents"]] == [SESSION_ID]
    assert list_messages(tree) == []
    assert len(tree["runshelf"]["responses"]) == 3


@pytest.mark.parametrize("call_id_element", ["<tool-use-id>d</tool-use-id>", ""])
def test_notification_ends_a_background_call(runshelf, call_id_element):
    text = f"<task-notification><task-id>a1</task-id>{call_id_element}<status>killed</status><result>Half</result>"
    log = make_parent_log(toolUseResult={"status": "async_launched", "agentId": "a1"})
    notification_ms = add_queue_operation(log, "enqueue", text).now
    tree = run_report(runshelf, log.add_user(text))
    assert tree["spans"][1]["end_ms"] == notification_ms
    assert tree["spans"][1]["message"] == "ended: killed"
    assert tree["runshelf"]["spans"][1]["answers"] == ["Half"]
    assert list_prompts(tree) == ["Go"]


@pytest.mark.parametrize(("tag", "id_tag"), [("agent-notification", "agent-id"), ("bash-notification", "shell-id")])
def test_legacy_notification_ends_a_background_call(runshelf, tag, id_tag):
    log = make_parent_log(toolUseResult={"status": "async_launched", "agentId": "a1"}, version="2.0.76")
    text = f"<{tag}><{id_tag}>a1</{id_tag}><status>failed</status></{tag}>"
    notification_ms = add_queue_operation(log, "enqueue", text).now
    tree = run_report(runshelf, add_queue_operation(log, "remove"))
    assert tree["spans"][1]["end_ms"] == notification_ms
    assert tree["spans"][1]["message"] == "ended: failed"
    assert list_prompts(tree) == ["Go"]


@pytest.mark.parametrize(
    ("directory", "expected_project"), [("-srv-demo", "demo"), ("-srv-de", "src"), ("logs", "src")]
)
def test_log_directory_name_corrects_a_first_cwd_in_a_subdirectory(runshelf, directory, expected_project):
    path = ClaudeLog(cwd="/srv/demo/src").add_user("Go").save(Path(directory).absolute())
    assert json.loads(runshelf("report", path).out)["project"]["name"] == expected_project


def test_each_stream_is_a_session_with_the_totals_of_its_result_line(runshelf, answer):
    write_lines(LOG_DIRECTORY / "a/run.jsonl", make_stream("one", "web"))
    write_lines(LOG_DIRECTORY / "b/run.jsonl", make_stream("two", "api"))
    write_text_file(LOG_DIRECTORY / "claude-execution-output.json", json.dumps(make_stream("three", "ci"), indent=2))
    runshelf("import", LOG_DIRECTORY)
    sessions = answer("list")
    assert {session["id"]: session["project"] for session in sessions} == {"one": "web", "two": "api", "three": "ci"}
    assert select_fields(sessions, "tokens", "cost_usd") == 3 * [{"tokens": 430, "cost_usd": 0.5}]


def test_stream_and_log_of_one_run_are_one_session(runshelf, answer):
    write_lines(LOG_DIRECTORY / "run.jsonl", make_stream("s1", "demo"))
    ClaudeLog().add_user("Go").add_reply("Done in demo.", id="s1-m", uuid="s1-1").save(LOG_DIRECTORY)
    runshelf("import", LOG_DIRECTORY)
    assert select_fields(answer("list"), "id", "prompts") == [{"id": "s1", "prompts": 1}]
    assert list_messages(load_stored_report("s1")) == [("reply", "Done in demo.")]
