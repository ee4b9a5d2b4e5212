import json

import pytest

from support.agents import write_lines
from support.documents import T0
from support.imported import LOG_DIRECTORY
from support.more_agents import make_kimi_call, make_kimi_prompt, write_kimi_records


def read_report(runshelf, *records):
    return json.loads(runshelf("report", write_kimi_records(LOG_DIRECTORY, records)).out)


def test_subagent_is_under_its_call_and_its_answer_has_no_preamble(runshelf):
    task = make_kimi_prompt("<git-context>main</git-context>Count", kind="system_trigger", name="subagent")
    write_kimi_records(LOG_DIRECTORY, [task, *make_kimi_call("c", "Glob", {}, "a")], agent="agent-0", start=1)
    report = read_report(
        runshelf, *make_kimi_call("c", "Agent", {}, "agent_id: agent-0\nstatus: done\n\n[summary]\nOne")
    )
    assert (report["spans"][0]["content"]["lines"], report["spans"][1]["parent"]) == (["One"], 0)
    assert report["agents"][1]["label"] == "Count"


def test_fork_omits_the_copied_history(runshelf):
    write_lines(LOG_DIRECTORY / "wd_demo/run/state.json", [{"forkedFrom": "parent", "cwd": "/srv/kiln"}])
    report = read_report(runshelf, make_kimi_prompt("Copied"), {"type": "forked"}, make_kimi_prompt("Own"))
    assert [span["name"] for span in report["spans"]] == ["Own"]
    assert (report["runshelf"]["forked_from"], report["project"]["name"]) == ("parent", "kiln")


def test_undo_abandons_the_last_prompts(runshelf):
    undo = {"type": "context.undo", "count": 1}
    report = read_report(runshelf, *map(make_kimi_prompt, "abc"), undo, undo)
    assert [span.get("abandoned", False) for span in report["runshelf"]["spans"]] == [False, True, True]


def test_rejected_call_is_not_a_failure(runshelf):
    decision = {"type": "permission.record_approval_result", "toolCallId": "c", "result": {"decision": "rejected"}}
    report = read_report(runshelf, decision, *make_kimi_call("c", "Bash", {"command": "rm a"}, "No", isError=True))
    assert report["runshelf"]["spans"][0]["status"] == "rejected"


@pytest.mark.parametrize(
    ("name", "created_at"), [("wire (1).jsonl", T0), ("wire.JSONL", T0), ("wire.jsonl", T0 / 1000)]
)
def test_lone_log_is_named_after_its_creation_time(runshelf, name, created_at):
    metadata = {"type": "metadata", "protocol_version": "1.5", "created_at": created_at}
    path = write_lines(LOG_DIRECTORY / name, [metadata, make_kimi_prompt("Go") | {"time": T0}])
    assert json.loads(runshelf("report", path).out)["session_id"] == f"kimi-{T0}"
