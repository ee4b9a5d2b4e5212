"""The spans, writes and messages that the assembler makes of a transcript."""

import json

import pytest

from support.agents import add_timestamps, make_codex_event, make_codex_header, make_codex_item, write_lines
from support.imported import IMAGE_BLOCK, LOG_DIRECTORY, list_messages, run_report, select_fields
from support.logs import ClaudeLog

EDIT_ARGUMENTS = {"file_path": "/srv/demo/a.py", "old_string": "x", "new_string": "y"}
STRUCTURED_PATCH = [{"oldStart": 3, "newStart": 3, "lines": [" k", "-x", "+y", "\\ No newline at end of file"]}]
LONG_TEXT = "\n".join(map(str, range(5003)))


@pytest.fixture
def turn_report(runshelf):
    """The report of one turn: a prompt, thinking, a command and a reply."""
    log = ClaudeLog().add_user("Fix the parser\nIt drops commas")
    log.add_assistant({"type": "thinking", "thinking": "Run the tests first"}, {"type": "thinking", "thinking": ""})
    log.add_call("Bash", {"command": "pytest", "description": "Run  the\ntests"}, "1 passed\n").add_reply("Done")
    return run_report(runshelf, log)


@pytest.fixture
def edit_report(runshelf):
    """The report of four edits: successful, failed, outside the project, and without a result."""
    recorded_edit = {"oldString": "x", "newString": "y", "structuredPatch": STRUCTURED_PATCH}
    log = ClaudeLog().add_call("Edit", EDIT_ARGUMENTS, toolUseResult=recorded_edit)
    log.add_call("Edit", EDIT_ARGUMENTS, "<tool_use_error>Not found</tool_use_error>", error=True)
    recorded_write = {"type": "create", "content": "n\n"}
    log.add_call("Write", {"file_path": "/srv/demo/../b", "content": "n\n"}, toolUseResult=recorded_write)
    return run_report(runshelf, log.add_tool_use("pending", "Edit", EDIT_ARGUMENTS))


def test_prompt_is_named_by_its_first_line(turn_report):
    assert turn_report["spans"][0]["name"] == "Fix the parser…"


def test_prompt_is_the_parent_of_its_calls_and_ends_with_them(turn_report):
    prompt, call = turn_report["spans"]
    assert call["parent"] == prompt["i"]
    assert prompt["end_ms"] == call["end_ms"]


def test_call_is_named_by_its_description(turn_report):
    call = turn_report["spans"][1]
    assert call["name"] == "Bash · Run the tests"
    assert call["detail"] == "Bash pytest"


def test_command_output_is_the_content_of_its_span(turn_report):
    assert turn_report["spans"][1]["content"] == {"type": "output", "lines": ["1 passed"], "cut": 0}


def test_nonblank_messages_follow_the_preceding_span(turn_report):
    assert list_messages(turn_report) == [("thinking", "Run the tests first"), ("reply", "Done")]
    assert [message["after"] for message in turn_report["runshelf"]["messages"]] == [0, 1]


def test_report_without_a_checkout_has_no_head(turn_report):
    assert turn_report["project"] == {"name": "demo", "head": None}
    assert turn_report["runshelf"]["checkout"] is False


def test_generated_at_is_the_latest_time_in_the_log(turn_report):
    assert turn_report["generated_at"] == "2026-09-21T14:13:25Z"


def test_generated_ids_keep_their_stored_format(runshelf):
    records = [
        make_codex_header(),
        make_codex_event("user_message", message="Go"),
        make_codex_item("web_search_call"),
        make_codex_item("message", role="assistant", content="Done"),
    ]
    path = write_lines(LOG_DIRECTORY / "rollout.jsonl", add_timestamps(records))
    extras = json.loads(runshelf("report", path).out)["runshelf"]
    assert [span["id"] for span in extras["spans"]] == ["prompt-1", "call-1"]
    assert [message["id"] for message in extras["messages"]] == ["message-1"]


@pytest.mark.parametrize(("options", "expected_data"), [((), ""), (("--images",), IMAGE_BLOCK["source"]["data"])])
def test_image_data_is_included_only_on_request(runshelf, options, expected_data):
    log = ClaudeLog().add_user([IMAGE_BLOCK]).add_call("Read", {"file_path": "/srv/demo/a.png"}, [IMAGE_BLOCK])
    span_extras = run_report(runshelf, log, *options)["runshelf"]["spans"]
    assert [extras["images"][0].get("data", "") for extras in span_extras] == [expected_data, expected_data]


def test_prompt_with_only_an_image_has_a_placeholder_name(runshelf):
    assert run_report(runshelf, ClaudeLog().add_user([IMAGE_BLOCK]))["spans"][0]["name"] == "(picture)"


def test_bulk_arguments_of_an_edit_are_summarized_and_listed_last(runshelf):
    arguments = {"new_string": "a\nb", "z": [1, "x"], "none": None, "file_path": "/srv/demo/a.py"}
    (span,) = run_report(runshelf, ClaudeLog().add_call("Edit", arguments))["spans"]
    assert span["args"] == [
        {"key": "file_path", "value": "a.py", "bulk": False},
        {"key": "z", "value": "1\nx", "bulk": False},
        {"key": "new_string", "value": "2 lines · in the change below", "bulk": True},
    ]


def test_arguments_of_other_calls_are_not_summarized(runshelf):
    (span,) = run_report(runshelf, ClaudeLog().add_call("mcp__forge__comment", {"body": "Looks right"}))["spans"]
    assert span["args"] == [{"key": "body", "value": "Looks right", "bulk": False}]


def test_recorded_patch_gives_numbered_hunks(edit_report):
    expected_hunk = {"old_start": 3, "new_start": 3, "lines": [[" ", "k"], ["-", "x"], ["+", "y"]]}
    assert edit_report["spans"][0]["content"]["hunks"] == [expected_hunk]


def test_created_file_gives_one_hunk_of_additions(edit_report):
    assert edit_report["spans"][2]["content"]["hunks"] == [{"old_start": 0, "new_start": 1, "lines": [["+", "n"]]}]


@pytest.mark.parametrize("span_index", [1, 3], ids=["failed", "without a result"])
def test_unconfirmed_edit_shows_the_requested_change(edit_report, span_index):
    expected_hunk = {"old_start": None, "new_start": None, "lines": [["-", "x"], ["+", "y"]]}
    expected_content = {"type": "change", "exact": False, "cut": 0, "hunks": [expected_hunk]}
    assert edit_report["spans"][span_index]["content"] == expected_content


def test_only_successful_edits_inside_the_project_are_writes(edit_report):
    expected_write = {"span": 0, "file": "a.py", "level": "file", "status": "unknown"}
    assert select_fields(edit_report["writes"], *expected_write) == [expected_write]


@pytest.mark.parametrize(
    ("result_text", "expected_message"),
    [
        ("Exit code 1\nTraceback error\nValueError: no\nbye", "Exit code 1: ValueError: no"),
        ("Exit code 2\none\ntwo", "Exit code 2: two"),
        ("\n<tool_use_error>Error: gone</tool_use_error>", "gone"),
        ("The user doesn't want to proceed with this", "rejected by the user"),
        ("Permission for this tool use was denied. Try", "permission denied"),
        ("x" * 201, "x" * 199 + "…"),
    ],
)
def test_failed_call_has_a_one_line_message(runshelf, result_text, expected_message):
    (span,) = run_report(runshelf, ClaudeLog().add_call("Bash", {"command": "x"}, result_text, error=True))["spans"]
    assert span["error"] is True
    assert span["message"] == expected_message


@pytest.mark.parametrize(
    ("result_text", "expected_answers"),
    [
        ("The user doesn't want to proceed. To tell you, the user said:\nUse z", ["Use z"]),
        ("A hook refused:\nline 3 is too long", ["A hook refused:\nline 3 is too long"]),
        ("<tool_use_error>Not found.\nString: x</tool_use_error>", None),
    ],
)
def test_failed_edit_keeps_error_text_that_its_message_lacks(runshelf, result_text, expected_answers):
    tree = run_report(runshelf, ClaudeLog().add_call("Edit", EDIT_ARGUMENTS, result_text, error=True))
    assert tree["runshelf"]["spans"][0].get("answers") == expected_answers


def test_output_lines_past_the_limit_move_to_rest(runshelf):
    tree = run_report(runshelf, ClaudeLog().add_call("Bash", {"command": "seq"}, LONG_TEXT))
    assert tree["spans"][0]["content"]["cut"] == 3
    assert tree["runshelf"]["spans"][0]["rest"]["lines"] == ["5000", "5001", "5002"]


def test_diff_lines_past_the_limit_move_to_rest(runshelf):
    recorded_write = {"type": "create", "content": LONG_TEXT}
    log = ClaudeLog().add_call("Write", {"file_path": "n", "content": LONG_TEXT}, toolUseResult=recorded_write)
    tree = run_report(runshelf, log)
    (remaining_hunk,) = tree["runshelf"]["spans"][0]["rest"]["hunks"]
    assert tree["spans"][0]["content"]["cut"] == 3
    assert remaining_hunk["new_start"] == 5001
    assert remaining_hunk["lines"] == [["+", "5000"], ["+", "5001"], ["+", "5002"]]
