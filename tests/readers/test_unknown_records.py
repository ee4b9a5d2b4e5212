"""Records of a type that a reader does not declare are counted, stored and never published."""

import json
from pathlib import Path

import pytest

from runshelf.assembler.unknown_records import MAX_BYTES_PER_SESSION, MAX_BYTES_PER_TYPE, group_unknown_records
from runshelf.readers.claude_code.record_types import RECORD_TYPES
from runshelf.readers.registry import get_reader
from runshelf.readers.transcript import UnknownRecord

from support import agents
from support.archive import read_all_text
from support.credentials import make_github_token
from support.imported import LOG_DIRECTORY, load_stored_report
from support.logs import ClaudeLog

NEW_RECORD = {"type": "novelty", "payload": {"note": "quokka", "weight": 1.0}}


def load_groups(session_id="s1"):
    return load_stored_report(session_id)["runshelf"].get("unknown_records", [])


def make_log():
    return ClaudeLog().add_user("Go").add_line("novelty", note="quokka", weight=1.0).add_reply("Done.")


@pytest.mark.parametrize(
    "write_log",
    [
        agents.write_claude_code_log,
        agents.write_codex_log,
        agents.write_gemini_log,
        agents.write_copilot_log,
        agents.write_pi_log,
    ],
)
def test_only_the_undeclared_record_is_stored(runshelf, write_log):
    path = write_log(LOG_DIRECTORY)
    path.write_text(path.read_text() + json.dumps(NEW_RECORD) + "\n")
    runshelf("import", LOG_DIRECTORY)
    assert load_groups("run") == [{"type": "novelty", "agent": "run", "count": 1, "records": [NEW_RECORD]}]


def test_opencode_reports_unknown_messages_and_parts(runshelf):
    export = agents.make_opencode_export()
    export["messages"][1]["parts"].append(NEW_RECORD)
    export["messages"].append(NEW_RECORD)
    runshelf("import", agents.write_lines(LOG_DIRECTORY / "export.json", [export]))
    assert [group["type"] for group in load_groups("run")] == ["part/novelty", "novelty"]


def test_import_counts_them_in_one_line_with_the_client_version(runshelf):
    log = (
        make_log().add_line("novelty").add_line("system", subtype="oddity").add_line("system", subtype="turn_duration")
    )
    (line,) = [line for line in runshelf("import", log.save(LOG_DIRECTORY)).err.splitlines() if "unknown" in line]
    assert "3 records of unknown type" in line
    assert "2 novelty (Claude Code 2.1.235), 1 system/oddity (Claude Code 2.1.235)" in line


def test_record_that_reuses_a_known_key_with_another_type_is_stored(runshelf):
    runshelf("import", ClaudeLog().add_user("Go").add_line("novelty", data=[1]).save(LOG_DIRECTORY))
    assert [group["records"][0]["data"] for group in load_groups()] == [[1]]


def test_log_with_only_unknown_records_is_reported(runshelf):
    make_log().save(LOG_DIRECTORY)
    ClaudeLog("s2").add_line("utterance", text="Hello").save(LOG_DIRECTORY)
    assert "1 utterance (Claude Code 2.1.235)" in runshelf("import", LOG_DIRECTORY).err


def test_stored_record_is_screened(runshelf):
    token = make_github_token()
    log = make_log().add_line("novelty", settings={"password": "tr0ub4dor-x9", "log": [f"using {token}"]})
    runshelf("import", log.save(LOG_DIRECTORY))
    stored_text = json.dumps(load_groups())
    assert "quokka" in stored_text
    assert token not in stored_text
    assert "tr0ub4dor-x9" not in stored_text


def test_stored_record_is_not_published(runshelf):
    runshelf("import", make_log().save(LOG_DIRECTORY))
    runshelf("build")
    (stored_path,) = Path("content").glob("demo/*.json")
    assert "quokka" not in read_all_text(Path("public"))
    assert b"quokka" not in runshelf("report", stored_path).out


def test_grown_log_updates_the_records_and_a_shortened_one_loses_none(runshelf):
    log = make_log()
    runshelf("import", log.save(LOG_DIRECTORY))
    runshelf("import", log.add_line("novelty").save(LOG_DIRECTORY))
    runshelf("import", ClaudeLog().add_user("Go").save(LOG_DIRECTORY))
    assert [len(group["records"]) for group in load_groups()] == [2]


def test_copies_of_a_log_count_each_record_once(runshelf):
    make_log().save(LOG_DIRECTORY / "a")
    make_log().add_reply("More.").save(LOG_DIRECTORY / "b")
    runshelf("import", LOG_DIRECTORY)
    assert [group["count"] for group in load_groups()] == [1]


def test_newer_reader_that_knows_the_type_removes_the_records(runshelf, monkeypatch):
    runshelf("import", make_log().save(LOG_DIRECTORY))
    reader_class = type(get_reader("claude-code"))
    monkeypatch.setattr(reader_class, "version", reader_class.version + 1)
    monkeypatch.setattr(RECORD_TYPES, "_declared", RECORD_TYPES.read | {"novelty"})
    runshelf("import", "--jobs", "1", make_log().add_reply("More.").save(LOG_DIRECTORY))
    assert load_groups() == []


def test_records_beyond_the_size_limits_are_only_counted():
    record = {"text": "x" * (MAX_BYTES_PER_TYPE // 2 - 100)}
    groups = group_unknown_records([UnknownRecord(f"type-{n // 3}", "", record) for n in range(30)], "main")
    assert [group.count for group in groups] == [3] * 10
    assert len(groups[0].records) == 2
    assert sum(len(json.dumps(record)) for group in groups for record in group.records) <= MAX_BYTES_PER_SESSION


def test_deeply_nested_record_is_only_counted():
    record = json.loads('{"a":' * 100 + "1" + "}" * 100)
    (group,) = group_unknown_records([UnknownRecord("deep", "", record)], "main")
    assert (group.count, group.records) == (1, [])


def test_reminders_and_settings_of_claude_code_are_declared(runshelf):
    log = ClaudeLog().add_user("Go").add_line("agent-setting", agentSetting="claude").add_line("continued-in")
    log.add_line("attachment", attachment={"type": "async_hook_response"})
    log.add_line("attachment", attachment={"type": "batching_reminder_sent"}).add_reply("Done.")
    runshelf("import", log.save(LOG_DIRECTORY))
    assert load_groups() == []
