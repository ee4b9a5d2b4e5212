"""Failures and cancellations that only a status field, a flag or a wrapper records."""

import pytest

from support.agents import (
    add_timestamps,
    make_codex_event,
    make_codex_header,
    make_codex_item,
    make_gemini_chat,
    make_opencode_export,
    make_trajectory,
    write_lines,
)
from support.imported import LOG_DIRECTORY
from support.logs import ClaudeLog
from support.read_logs import list_statuses, read_run

MCP_CALL = make_codex_item("function_call", name="lookup", call_id="c", arguments="{}")
MCP_OUTPUT = make_codex_item("function_call_output", call_id="c", output="No such row")


def read_lines(*lines):
    return read_run(write_lines(LOG_DIRECTORY / "run.jsonl", lines))


def read_gemini_call(name, output):
    header, messages = make_gemini_chat()
    result = [{"functionResponse": {"response": {"output": output}}}]
    messages[2]["toolCalls"] = [{"name": name, "args": {"command": "make"}, "status": "success", "result": result}]
    return read_lines(header, *messages)


def read_opencode_call(tool, **state):
    export = make_opencode_export()
    export["messages"][1]["parts"] = [{"type": "tool", "name": tool, "state": {"input": {"path": "a.py"}} | state}]
    return read_run(write_lines(LOG_DIRECTORY / "export.json", [export]))


def read_copilot_call(tool, *events):
    request = {"toolCallId": "c", "name": tool, "arguments": {"command": "make"}}
    events = [("user.message", {"content": "Go"}), ("assistant.message", {"toolRequests": [request]}), *events]
    return read_lines(*add_timestamps([{"type": type, "data": data} for type, data in events]))


def make_copilot_result(call_id, text):
    return "tool.execution_complete", {"toolCallId": call_id, "success": True, "result": {"content": text}}


@pytest.mark.parametrize(
    ("denial_kind", "expected"),
    [("permission-rule", "denied"), ("user-rejected", "rejected"), ("interrupted", "cancelled"), (None, "failed")],
)
def test_claude_code_denial_flag_gives_the_status(denial_kind, expected):
    log = ClaudeLog().add_user("Go").add_call("Bash", {"command": "ls"}, "No.", error=True, toolDenialKind=denial_kind)
    assert list_statuses(read_run(log.save(LOG_DIRECTORY))) == [expected]


@pytest.mark.parametrize(
    ("event", "expected"),
    [
        (make_codex_event("mcp_tool_call_end", call_id="c", result={"Ok": {"isError": False}}), "ok"),
        (make_codex_event("mcp_tool_call_end", call_id="c", result={"Ok": {"isError": True}}), "failed"),
        (make_codex_event("mcp_tool_call_end", call_id="c", result={"Err": "timed out"}), "failed"),
        (make_codex_event("dynamic_tool_call_response", call_id="c", success=False), "failed"),
        (make_codex_event("item_completed", item={"type": "McpToolCall", "id": "c", "status": "failed"}), "failed"),
        (make_codex_event("exec_command_end", call_id="c", exit_code=-1, status="declined"), "rejected"),
    ],
)
@pytest.mark.parametrize("is_event_first", [True, False])
def test_codex_event_gives_the_status(event, expected, is_event_first):
    records = [event, MCP_OUTPUT] if is_event_first else [MCP_OUTPUT, event]
    assert list_statuses(read_lines(make_codex_header(), MCP_CALL, *records)) == [expected]


def test_codex_aborted_command_is_cancelled():
    output = make_codex_item("function_call_output", call_id="c", output="Wall time: 2.0 seconds\naborted by user")
    assert list_statuses(read_lines(make_codex_header(), MCP_CALL, output)) == ["cancelled"]


@pytest.mark.parametrize("exit_code", [0, 2])
def test_codex_exit_code_goes_to_the_script_that_started_the_command(exit_code):
    records = []
    for call_id, script in (("a", 'tools.exec_command({cmd: "make all"})'), ("b", "tools.write_stdin({})")):
        records.append(make_codex_item("custom_tool_call", name="exec", call_id=call_id, input=script))
        records.append(make_codex_item("custom_tool_call_output", call_id=call_id, output="..."))
    item = {
        "type": "CommandExecution",
        "id": "exec-1",
        "command": ["/bin/sh", "-c", "make all"],
        "exit_code": exit_code,
    }
    run = read_lines(make_codex_header(), *records, make_codex_event("item_completed", item=item))
    assert [run.extras[call.i].exit_code for call in run.calls] == [exit_code, None]


@pytest.mark.parametrize(
    ("output", "expected_status", "expected_line"),
    [
        ("Output: built\nProcess Group PGID: 7", "ok", "built"),
        ("Output: broken\nExit Code: 2\nProcess Group PGID: 7", "failed", "broken"),
        ("Output: partial\nSignal: 9\nProcess Group PGID: 7", "failed", "partial"),
        ("Command was cancelled by user.", "cancelled", "Command was cancelled by user."),
    ],
)
def test_gemini_command_is_read_inside_its_wrapper(output, expected_status, expected_line):
    run = read_gemini_call("run_shell_command", f'<untrusted_context source="shell">\n{output}\n</untrusted_context>')
    assert (list_statuses(run), run.get_output(run.calls[0])) == ([expected_status], [expected_line])


@pytest.mark.parametrize(("reason", "expected"), [("GOAL", "ok"), ("MAX_TURNS", "failed"), ("ABORTED", "cancelled")])
def test_gemini_subagent_preamble_gives_the_status_and_is_not_the_answer(reason, expected):
    run = read_gemini_call("invoke_agent", f"Subagent 'scout' finished.\nTermination Reason: {reason}\nResult:\nTwo.")
    assert (list_statuses(run), run.get_output(run.calls[0])) == ([expected], ["Two."])


@pytest.mark.parametrize(
    ("error_type", "message", "expected"),
    [
        ("permission.rejected", "Permission denied: read", "denied"),
        ("permission.rejected", "Not that file.", "rejected"),
        ("aborted", "The user declined this tool call", "rejected"),
        ("aborted", "Stopped", "cancelled"),
        ("tool.execution", "Permission denied: a.py", "failed"),
    ],
)
def test_opencode_error_type_gives_the_status(error_type, message, expected):
    run = read_opencode_call("read", status="error", error={"type": error_type, "message": message})
    assert list_statuses(run) == [expected]


def test_opencode_2_read_is_an_excerpt():
    run = read_opencode_call("read", status="completed", output="Read file a.py, lines 3-4\n3: keep\n4: old")
    content = run.calls[0].content
    assert (content.type, content.start, content.lines) == ("read", 3, ["keep", "old"])


@pytest.mark.parametrize(
    ("output", "expected"),
    [
        ("task_id: ses_1 (for resuming)\n\n<task_result>\nTwo.\n</task_result>", "ok"),
        ('<task id="ses_1" state="error">\n<task_error>\nTwo.\n</task_error>\n</task>', "failed"),
        ('<subagent sessionID="ses_1" state="completed">\nTwo.\n</subagent>', "ok"),
    ],
)
def test_opencode_subagent_wrapper_gives_the_status_and_is_not_the_answer(output, expected):
    run = read_opencode_call("task", status="completed", output=output)
    assert (list_statuses(run), run.get_output(run.calls[0])) == ([expected], ["Two."])


def test_copilot_failed_subagent_fails_its_call():
    run = read_copilot_call(
        "task", ("subagent.failed", {"toolCallId": "c", "error": "No model"}), make_copilot_result("c", "")
    )
    assert [call.message for call in run.failures] == ["No model"]


def test_copilot_background_command_fails_once():
    poll = {"toolCallId": "p", "toolName": "read_bash", "arguments": {"shellId": "4"}}
    run = read_copilot_call(
        "bash",
        make_copilot_result("c", "<command with shellId: 4 is still running>"),
        ("system.notification", {"kind": {"type": "shell_completed", "shellId": "4", "exitCode": 2}}),
        ("tool.execution_start", poll),
        make_copilot_result("p", "<exited with exit code 2>"),
    )
    assert list_statuses(run) == ["failed", "ok"]


def test_pi_script_is_followed_by_its_nested_calls():
    nested_calls = [
        {"id": "c/1", "name": "write", "arguments": {"path": "a.py", "content": "x\n"}, "status": "ok"},
        {"id": "c/2", "name": "bash", "arguments": {}, "status": "error", "error": "No\n\nCommand exited with code 4"},
        {"id": "c/3", "name": "bash", "status": "unfinished"},
    ]
    messages = [
        {"role": "assistant", "content": [{"type": "toolCall", "id": "c", "name": "codemode"}]},
        {"role": "toolResult", "toolCallId": "c", "nestedCalls": {"calls": nested_calls}},
    ]
    header = {"type": "session", "id": "run", "cwd": "/srv/demo"}
    run = read_lines(header, *({"type": "message", "message": message} for message in messages))
    assert list_statuses(run) == ["ok", "ok", "failed", "open"]
    assert (run.summary.added, run.failures[0].message) == (1, "Exit code 4: No")


@pytest.mark.parametrize(
    "observation",
    [
        {"content": "No match", "extra": {"is_error": True}},
        {"content": "No match", "extra": {"error": "No match"}},
        {"content": "No match\n\n[error] tool reported failure"},
    ],
)
def test_atif_converters_flag_fails_the_call(observation):
    trajectory = make_trajectory()
    trajectory["steps"][3]["observation"]["results"][0] |= observation
    run = read_run(write_lines(LOG_DIRECTORY / "trajectory.json", [trajectory]))
    assert (run.calls[1].message, run.summary.added) == ("No match", 0)


def test_pi_json_mode_counts_each_message_once():
    usage = {"input": 30, "output": 5}
    messages = [
        {"role": "user", "content": "Go"},
        {"role": "assistant", "content": [{"type": "toolCall", "id": "c", "name": "bash"}], "usage": usage},
        {"role": "toolResult", "toolCallId": "c", "isError": True},
    ]
    events = [{"type": type, "message": message} for message in messages for type in ("message_start", "message_end")]
    header = {"type": "session", "id": "run", "cwd": "/srv/demo"}
    run = read_lines(header, *events, {"type": "message_update", "usage": usage})
    assert list_statuses(run) == ["failed"]
    assert (run.summary.prompts, run.summary.tokens.input) == (1, 30)
