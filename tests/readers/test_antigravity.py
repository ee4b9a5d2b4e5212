import json
import sqlite3
from contextlib import closing

import pytest

from support.agents import CWD
from support.archive import read_all_text, write_text_file
from support.documents import T0
from support.imported import LOG_DIRECTORY
from support.more_agents import make_antigravity_calls as make_calls
from support.more_agents import make_antigravity_prompt as make_prompt
from support.more_agents import make_antigravity_step as make_step
from support.more_agents import write_antigravity_steps as write_steps

BACKGROUND_NOTICE = "Tool is running as a background task with task id: run/task-2\n"


def encode_varint(value):
    return bytes([value]) if value < 128 else bytes([value & 127 | 128]) + encode_varint(value >> 7)


def encode_message(fields):
    """Return the Protocol Buffers encoding of `fields`, whose values are integers, strings or nested fields."""
    data = b""
    for number, value in fields.items():
        if isinstance(value, int):
            data += encode_varint(number * 8) + encode_varint(value)
        else:
            payload = value.encode() if isinstance(value, str) else encode_message(value)
            data += encode_varint(number * 8 + 2) + encode_varint(len(payload)) + payload
    return data


def make_row(type_number, fields, metadata=None, status=3, conversation="run"):
    return {1: type_number, 4: status, 5: {1: {1: T0 // 1000}, 20: {4: conversation}} | (metadata or {})} | fields


def write_database(rows):
    path = LOG_DIRECTORY / "conversations" / "run.db"
    path.parent.mkdir(parents=True)
    with closing(sqlite3.connect(path)) as database, database:
        for table in ("trajectory_meta(cascade_id)", "trajectory_metadata_blob(data)", "gen_metadata(data)"):
            database.execute(f"CREATE TABLE {table}")
        database.execute("CREATE TABLE steps(idx, step_payload)")
        database.execute("INSERT INTO trajectory_meta VALUES ('run')")
        database.execute("INSERT INTO trajectory_metadata_blob VALUES (?)", [encode_message({7: f"file://{CWD}"})])
        database.execute("INSERT INTO gen_metadata VALUES (?)", [encode_message({1: {3: 9, 19: "model-a"}})])
        database.executemany("INSERT INTO steps VALUES (?, ?)", enumerate(map(encode_message, rows)))
    return path


def make_database_rows():
    request = {2: "view_file", 3: json.dumps({"AbsolutePath": f"{CWD}/a.py"})}
    return [
        make_row(14, {19: {2: "Look"}}),
        make_row(15, {20: {7: request}}, {9: {2: 300, 3: 20, 5: 1000}, 11: 9}),
        make_row(132, {31: {2: "no such file"}}, {4: request}, status=7),
    ]


def make_system_message(index, sender, text):
    return make_step(
        index,
        "SYSTEM_MESSAGE",
        f"[Message] timestamp=0 sender={sender} priority=HIGH content={text}\n</SYSTEM_MESSAGE>",
    )


def read_report(runshelf, path):
    return json.loads(runshelf("report", path).out)


def test_conversation_without_a_transcript_is_read_from_its_database(runshelf, answer):
    runshelf("import", write_database(make_database_rows()))
    (session,) = answer("list")
    assert [session[key] for key in ("title", "project", "tokens", "calls", "failures")] == ["Look", "demo", 1320, 1, 1]


def test_database_adds_usage_and_the_failed_step_to_a_transcript(runshelf, answer):
    write_database(make_database_rows())
    steps = [make_prompt(0, "Look"), make_calls(1, ("view_file", {"AbsolutePath": f"{CWD}/a.py"}))]
    runshelf("import", write_steps(LOG_DIRECTORY, steps))
    (session,) = answer("list")
    assert [session[key] for key in ("models", "tokens", "calls", "failures")] == [["model-a"], 1320, 1, 1]


def test_fork_omits_the_steps_of_its_parent(runshelf):
    rows = [make_row(14, {19: {2: "Copied"}}, conversation="parent"), make_row(14, {19: {2: "Own"}})]
    report = read_report(runshelf, write_database(rows))
    assert ([span["name"] for span in report["spans"]], report["runshelf"]["forked_from"]) == (["Own"], "parent")


def test_result_after_a_missing_step_belongs_to_the_next_call(runshelf):
    calls = make_calls(1, ("run_command", {"CommandLine": "first"}), ("run_command", {"CommandLine": "second"}))
    steps = [
        make_prompt(0, "Go"),
        calls,
        make_step(3, "GENERIC", "Command exited with code 0.\n\nCommand output:\ntwo"),
    ]
    _, first, second = read_report(runshelf, write_steps(LOG_DIRECTORY, steps))["spans"]
    assert (first["end_ms"], second["content"]["lines"]) == (None, ["two"])


def test_repeated_step_index_marks_a_rewind(runshelf):
    steps = [make_prompt(0, "Kept"), make_prompt(1, "Rewound"), make_prompt(1, "Again")]
    extras = read_report(runshelf, write_steps(LOG_DIRECTORY, steps))["runshelf"]["spans"]
    assert [span.get("abandoned", False) for span in extras] == [False, True, False]


def test_end_of_a_background_task_is_the_result_of_its_command(runshelf):
    output = "Command exited with code 2.\n\nCommand output:\nbroken\n"
    ending = f'Task id "run/task-2" finished with result:\n{output}\nLog: file:///task-2.log'
    steps = [
        make_prompt(0, "Go"),
        make_calls(1, ("run_command", {"CommandLine": "make"})),
        make_step(2, "GENERIC", BACKGROUND_NOTICE, status="RUNNING"),
        make_system_message(3, "run/task-2", ending),
    ]
    assert read_report(runshelf, write_steps(LOG_DIRECTORY, steps))["spans"][1]["message"] == "Exit code 2: broken"


def test_poll_of_a_background_task_is_screened_like_its_command(runshelf):
    steps = [
        make_prompt(0, "Go"),
        make_calls(1, ("run_command", {"CommandLine": "sleep 9; cat .env"})),
        make_step(2, "GENERIC", f"{BACKGROUND_NOTICE}Task logs are available at: file:///tasks/task-2.log"),
        make_calls(3, ("manage_task", {"Action": "status", "TaskId": "run/task-2"})),
        make_step(4, "GENERIC", "Log output:\nORCHARD=plum8Vq2kLx9Zt"),
    ]
    runshelf("import", write_steps(LOG_DIRECTORY, steps))
    assert "ORCHARD=[masked" in read_all_text("content")


def test_subagent_is_imported_with_its_named_parent(runshelf):
    write_steps(LOG_DIRECTORY, [make_prompt(0, "Task"), make_calls(1, ("read_file", {"Path": "/a"}))], id="child")
    steps = [
        make_prompt(0, "Go"),
        make_calls(1, ("invoke_subagent", {"Subagents": [{"Prompt": "Task"}]})),
        make_step(2, "GENERIC", 'Created the following subagents:\n{"conversationId":  "child"}'),
        make_system_message(3, "child", "Found it"),
    ]
    report = read_report(runshelf, write_steps(LOG_DIRECTORY, steps))
    assert [(span["agent"], span["parent"]) for span in report["spans"]] == [("run", None), ("run", 0), ("child", 1)]
    assert report["runshelf"]["spans"][1]["answers"] == ["Found it"]


def test_arguments_of_the_short_transcript_are_decoded(runshelf):
    steps = [make_prompt(0, "Go"), make_calls(1, ("run_command", {"CommandLine": '"ls \\"a b\\""', "Wait": "5"}))]
    report = read_report(runshelf, write_steps(LOG_DIRECTORY, steps, name="transcript.jsonl"))
    assert report["runshelf"]["spans"][1]["command"] == 'ls "a b"'


@pytest.mark.parametrize("extra_value", ["not JSON", None, 5])
def test_value_that_is_not_encoded_does_not_stop_the_others_from_being_decoded(runshelf, extra_value):
    arguments = {"CommandLine": '"ls"', "Cwd": '"/srv/kiln"', "toolAction": '"Listing"', "extra": extra_value}
    steps = [make_prompt(0, "Go"), make_calls(1, ("run_command", arguments))]
    report = read_report(runshelf, write_steps(LOG_DIRECTORY, steps, name="transcript.jsonl"))
    assert (report["runshelf"]["spans"][1]["command"], report["project"]["name"]) == ("ls", "kiln")


def test_quoted_command_of_the_full_transcript_keeps_its_quotes(runshelf):
    arguments = {"CommandLine": '"./run it"', "Cwd": "/srv/kiln", "toolAction": "Running"}
    steps = [make_prompt(0, "Go"), make_calls(1, ("run_command", arguments))]
    report = read_report(runshelf, write_steps(LOG_DIRECTORY, steps))
    assert report["runshelf"]["spans"][1]["command"] == '"./run it"'


@pytest.mark.parametrize("copy_name", ["transcript (1).jsonl", "Transcript.JSONL"])
def test_renamed_copy_of_a_lone_transcript_has_the_same_session_id(runshelf, copy_name):
    text = write_steps(LOG_DIRECTORY, [make_prompt(0, "Go")]).read_text()
    original, copy = (read_report(runshelf, write_text_file(name, text)) for name in ("transcript.jsonl", copy_name))
    assert copy["session_id"] == original["session_id"]


def test_saved_output_replaces_a_preview(runshelf):
    preview = "The tool's output was truncated due to being too long.\n\nHere is a preview of it:\nstart"
    path = write_steps(
        LOG_DIRECTORY, [make_prompt(0, "Go"), make_calls(1, ("search_web", {})), make_step(2, "GENERIC", preview)]
    )
    write_text_file(path.parents[1] / "steps/2/output.txt", "start\nend\n")
    assert read_report(runshelf, path)["runshelf"]["spans"][1]["saved"] == ["start", "end"]


def test_session_without_token_counts_has_unknown_tokens(runshelf, answer):
    runshelf("import", write_steps(LOG_DIRECTORY, [make_prompt(0, "Go"), make_step(1, "PLANNER_RESPONSE", "Done")]))
    assert answer("list")[0]["tokens"] is None


def test_database_is_recognized_under_the_name_of_a_transcript(runshelf):
    assert read_report(runshelf, write_database(make_database_rows()).rename("full.jsonl"))["session_id"] == "run"


def test_write_that_may_overwrite_is_not_a_creation(runshelf):
    calls = make_calls(1, *(("write_file", {"Path": "/a", "Content": "", "Overwrite": flag}) for flag in (False, True)))
    steps = [calls, make_step(2, "GENERIC", "Created file."), make_step(3, "GENERIC", "Created file.")]
    extras = read_report(runshelf, write_steps(LOG_DIRECTORY, steps))["runshelf"]["spans"]
    assert [span["changes"][0]["kind"] for span in extras] == ["create", "write"]


def test_result_that_is_logged_before_its_response_belongs_to_its_call(runshelf):
    calls = make_calls(1, ("run_command", {"CommandLine": "first"}), ("run_command", {"CommandLine": "second"}))
    results = [make_step(index, "GENERIC", f"Command exited with code {index}.") for index in (2, 3)]
    report = read_report(runshelf, write_steps(LOG_DIRECTORY, [make_prompt(0, "Go"), results[0], calls, results[1]]))
    assert [span["message"] for span in report["spans"][1:]] == ["Exit code 2", "Exit code 3"]


def test_result_without_a_logged_call_is_a_notice(runshelf, answer):
    steps = [make_prompt(0, "Go"), make_step(2, "GENERIC", "Created At: 2026-05-01T10:00:00Z\norphanword")]
    runshelf("import", write_steps(LOG_DIRECTORY, steps))
    assert [match["kind"] for match in answer("search", "orphanword")] == ["notice"]


@pytest.mark.parametrize(
    ("error", "expected_failures"), [("There was a problem parsing the tool call. \nBad path", 1), ("API error", 0)]
)
def test_error_message_fails_only_an_invalid_call(runshelf, answer, error, expected_failures):
    calls = make_calls(1, ("write_to_file", {"TargetFile": f"{CWD}/a.py", "CodeContent": "x\n"}))
    runshelf("import", write_steps(LOG_DIRECTORY, [calls, make_step(2, "ERROR_MESSAGE", error=error)]))
    assert answer("list")[0]["failures"] == expected_failures


def test_comment_on_an_artifact_is_a_prompt(runshelf, answer):
    text = 'Comments on artifact URI: file:///plan.md\n\nComment: "commentword"\n<USER_REQUEST>\n\n</USER_REQUEST>'
    runshelf("import", write_steps(LOG_DIRECTORY, [make_step(0, "USER_INPUT", text)]))
    assert [match["kind"] for match in answer("search", "commentword")] == ["prompt"]


def test_id_of_a_moved_transcript_does_not_depend_on_the_format_of_its_time(runshelf):
    session_ids = set()
    for timestamp in ("2026-05-01T10:00:00Z", "2026-05-01T12:00:00+02:00"):
        path = write_steps(LOG_DIRECTORY, [make_prompt(0, "Go") | {"created_at": timestamp}])
        session_ids.add(read_report(runshelf, path.rename("transcript.jsonl"))["session_id"])
    assert len(session_ids) == 1
