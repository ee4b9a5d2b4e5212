import json
import os
from pathlib import Path

import pytest

from support.agents import write_lines
from support.archive import read_all_text
from support.imported import LOG_DIRECTORY
from support.more_agents import (
    EDITED_PATH,
    make_chat_invocation,
    make_chat_request,
    write_chat_export,
    write_copilot_chat_log,
)


def read_report(runshelf, *requests):
    return json.loads(runshelf("report", write_chat_export(LOG_DIRECTORY, requests)).out)


def test_export_is_named_after_its_first_request(runshelf):
    assert read_report(runshelf, make_chat_request())["session_id"] == "request_1"


def test_unsent_text_is_not_stored(runshelf):
    runshelf("import", write_copilot_chat_log(LOG_DIRECTORY))
    assert "Never sent" not in read_all_text("content")


def test_tokens_of_a_turn_with_several_rounds_are_a_lower_bound(runshelf, answer):
    runshelf("import", write_copilot_chat_log(LOG_DIRECTORY))
    assert "tokens" in answer("list")[0]["lower_bounds"]


def test_button_press_is_not_a_prompt(runshelf):
    retry = {"requestId": "request_2", "message": {"text": "Try Again"}, "confirmation": "Try Again"}
    assert [span["kind"] for span in read_report(runshelf, make_chat_request(), retry)["spans"]].count("prompt") == 1


def test_cancelled_turn_is_read_from_its_display_parts(runshelf):
    report = read_report(runshelf, make_chat_request() | {"result": None, "modelState": {"value": 2}})
    assert report["spans"][1]["message"] == "Exit code 1"
    assert report["runshelf"]["spans"][0]["status"] == "interrupted"


def test_calls_of_a_running_turn_are_not_repeated_once_it_ends(runshelf, answer):
    for request in (make_chat_request() | {"result": None}, make_chat_request()):
        runshelf("import", write_chat_export(LOG_DIRECTORY, [request]))
    assert answer("list")[0]["calls"] == 3


def test_subagent_calls_are_under_their_delegation(runshelf):
    details = {"kind": "subagent", "prompt": "Find it", "result": "Found"}
    parts = [
        make_chat_invocation("runSubagent", toolCallId="helper", toolSpecificData=details),
        make_chat_invocation("copilot_findFiles", subAgentInvocationId="helper"),
    ]
    spans = read_report(runshelf, make_chat_request() | {"result": None, "response": parts})["spans"]
    assert [(span["tool"], span["parent"]) for span in spans[1:]] == [("runSubagent", 0), ("file_search", 1)]


def test_import_without_a_path_finds_only_the_chats_of_the_workspace(runshelf, answer, tmp_path):
    storage = Path(os.environ["VSCODE_APPDATA"], "Code/User/workspaceStorage")
    for name, directory in (("own", tmp_path), ("other", Path("/srv/other"))):
        path = write_copilot_chat_log(storage / name)
        path.rename(path.with_stem(name))
        write_lines(storage / name / "workspace.json", [{"folder": directory.as_uri()}])
    runshelf("import")
    assert [session["id"] for session in answer("list")] == ["own"]


@pytest.mark.parametrize(
    ("kind", "path", "is_lower_bound"),
    [("textEditGroup", EDITED_PATH, False), ("textEditGroup", "/b.py", True), ("notebookEditGroup", "/b.ipynb", True)],
)
def test_displayed_edit_without_a_call_makes_lines_a_lower_bound(runshelf, answer, kind, path, is_lower_bound):
    request = make_chat_request()
    request["response"].append({"kind": kind, "uri": {"path": path}})
    runshelf("import", write_chat_export(LOG_DIRECTORY, [request]))
    assert ("lines" in answer("list")[0]["lower_bounds"]) is is_lower_bound


def test_answer_follows_its_question(runshelf):
    questions = [{"id": "a", "message": "Which parser?"}, {"id": "b", "message": "Which tests?"}]
    answers = {"a": {"freeformValue": "The new one"}, "b": {"selectedValues": ["unit", "smoke"]}}
    parts = [{"kind": "questionCarousel", "questions": questions, "data": answers}]
    (message,) = read_report(runshelf, make_chat_request() | {"result": None, "response": parts})["runshelf"][
        "messages"
    ]
    assert message["text"] == "Which parser?\nThe new one\nWhich tests?\nunit, smoke"


def test_confirmation_of_a_command_is_not_a_second_call(runshelf):
    tool_ids = ("Run Shell Command", "vscode_get_terminal_confirmation")
    parts = [make_chat_invocation(tool_id, toolSpecificData={"command": "make"}) for tool_id in tool_ids]
    extras = read_report(runshelf, make_chat_request() | {"result": None, "response": parts})["runshelf"]["spans"]
    assert [span["action"] for span in extras[1:]] == ["run"]
