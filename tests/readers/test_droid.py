import json

from support.agents import CWD, write_lines
from support.imported import LOG_DIRECTORY
from support.more_agents import make_droid_call as make_call
from support.more_agents import make_droid_message as make_message
from support.more_agents import write_droid_records


def read_report(runshelf, *records):
    return json.loads(runshelf("report", write_droid_records(LOG_DIRECTORY, [*records])).out)


def write_subagent(id, start, **header):
    records = [make_message("user", "Task"), *make_call("c1", "LS", {"directory_path": CWD}, "a.py")]
    return write_droid_records(LOG_DIRECTORY, records, id=id, start=start, callingSessionId="run", **header)


def test_prompt_excludes_reminders_and_attached_text(runshelf):
    blocks = ("<system-reminder>Rules</system-reminder>\nRead @a.py", f"Contents of {CWD}/a.py (lines 1-1 of 1):\nbody")
    report = read_report(runshelf, make_message("user", *blocks), make_message("user", "<system>Only this</system>"))
    assert [span["detail"] for span in report["spans"]] == ["Read @a.py"]
    assert report["runshelf"]["spans"][0]["paths"] == ["a.py"]


def test_subagents_and_mission_workers_are_under_their_calls(runshelf):
    write_subagent("helper", 2, callingToolUseId="c1")
    write_subagent("worker", 4)
    task = make_call("c1", "Task", {"prompt": "Task"}, "session_id: helper\nAnswer")
    spans = read_report(runshelf, make_message("user", "Go"), *task, *make_call("c2", "StartMissionRun", {}, "{}"))[
        "spans"
    ]
    assert [(span["agent"], span["parent"]) for span in spans[3:]] == [("helper", 1), ("worker", 2)]
    assert spans[1]["content"]["lines"] == ["Answer"]


def test_each_agent_keeps_its_own_total_after_a_second_import(runshelf, answer):
    write_subagent("helper", 2, callingToolUseId="c1")
    path = write_droid_records(LOG_DIRECTORY, [make_message("user", "Go"), *make_call("c1", "Task", {}, "Done")])
    for output_tokens in (10, 30):
        write_lines(LOG_DIRECTORY / "helper.settings.json", [{"tokenUsage": {"outputTokens": 5}}])
        write_lines(LOG_DIRECTORY / "run.settings.json", [{"tokenUsage": {"outputTokens": output_tokens}}])
        runshelf("import", path, "--force")
    assert answer("list")[0]["tokens"] == 35


def test_session_without_settings_has_a_model_but_unknown_tokens(runshelf, answer):
    runshelf(
        "import", write_droid_records(LOG_DIRECTORY, [make_message("user", "Go"), make_message("assistant", "Hi")])
    )
    assert [answer("list")[0][key] for key in ("models", "tokens", "cost_usd")] == [["model-a"], None, None]


def test_partial_read_starts_at_its_line_without_the_reminder(runshelf):
    output = "eight\nnine\n\n<system-reminder>[Showing lines 8-9 of 20 total lines]</system-reminder>"
    content = read_report(runshelf, *make_call("c1", "Read", {"file_path": f"{CWD}/a.py"}, output))["spans"][0][
        "content"
    ]
    assert (content["start"], content["lines"]) == (8, ["eight", "nine"])


def test_recorded_diff_lines_give_hunks_with_line_numbers(runshelf):
    rows = [
        {"type": "removed", "content": "a", "lineNumber": {"old": 3}},
        {"type": "added", "content": "b", "lineNumber": {"new": 3}},
        {"type": "unchanged", "content": "... 5 unchanged lines ..."},
        {"type": "unchanged", "content": "c", "lineNumber": {"old": 9, "new": 9}},
    ]
    records = make_call("c1", "Edit", {"file_path": f"{CWD}/a.py", "old_str": "a"}, json.dumps({"diffLines": rows}))
    hunks = read_report(runshelf, *records)["spans"][0]["content"]["hunks"]
    assert [(hunk["old_start"], hunk["lines"]) for hunk in hunks] == [(3, [["-", "a"], ["+", "b"]]), (9, [[" ", "c"]])]
