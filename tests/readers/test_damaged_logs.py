"""Logs that were re-encoded, truncated or corrupted."""

import copy
import json
from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from runshelf.assembler.session import read_session
from runshelf.common.errors import Refusal
from runshelf.common.json_io import serialize_json
from runshelf.readers.discovery import find_sessions_of_log
from runshelf.schema.document import parse_document

from support.agents import write_lines
from support.archive import write_text_file
from support.imported import LOG_DIRECTORY, list_prompts, run_report
from support.logs import ClaudeLog
from support.more_agents import MORE_LOG_WRITERS

ENCODERS = {
    "UTF-8 with BOM": lambda text: text.encode("utf-8-sig"),
    "UTF-16": lambda text: text.encode("utf-16"),
    "CRLF": lambda text: text.replace("\n", "\r\n").encode(),
    "CR": lambda text: text.replace("\n", "\r").encode(),
    "NUL padding": lambda text: text.replace("\n", "\0\0\0\n\n").encode(),
    "leading NULs": lambda text: b"\0" * 9 + text.encode(),
    "float counts": lambda text: text.replace('_tokens": 1', '_tokens": 1.0').encode(),
    "no final newline": lambda text: text.rstrip().encode(),
    "duplicated": lambda text: (text + text).encode(),
}
STRINGS = st.sampled_from(
    ["", "a", "s1", "s1-t1", "Edit", "tool_use", "{0}", "\ud800", "0001-01-01T00:00:00+23:00", "/"]
)
JSON_VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | STRINGS,
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(["text", "type"]), inner, max_size=2),
    max_leaves=3,
)


def make_sample_log():
    """Return a log that has most line types."""
    log = ClaudeLog().add_user("Café?").add_call("Bash", {"command": "ls"}, "a\u2028b").add_reply("Fine")
    patch = [{"oldStart": 1, "newStart": 1, "lines": ["-a", "+b"]}]
    log.add_call("Edit", {"file_path": "a", "edits": [{"old_string": "a"}]}, toolUseResult={"structuredPatch": patch})
    log.add_call("Read", {"file_path": "a"}, toolUseResult={"file": {"content": "x", "startLine": 2}})
    log.add_call("Task", {"prompt": "p"}, [{"type": "text", "text": "x"}], toolUseResult={"agentId": "a", "runId": "r"})
    log.add_call("TodoWrite", {"todos": [{"content": "x"}]}).add_user("p", isSidechain=True, parentUuid=None)
    log.add_line("progress", parentToolUseID="x", data={"agentId": "b", "message": log.lines[1]})
    log.add_line("attachment", attachment={"type": "queued_command", "prompt": "More"})
    return log.add_line("system", subtype="api_error", error={"status": 500})


def iter_slots(value):
    """Yield `(container, key)` for every value nested in `value`."""
    if isinstance(value, dict | list):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield value, key
            yield from iter_slots(item)


@pytest.mark.parametrize("encode", ENCODERS.values(), ids=ENCODERS)
def test_encoding_does_not_change_the_report(runshelf, encode):
    log = make_sample_log()
    path = log.save(LOG_DIRECTORY)
    expected = runshelf("report", path)
    path.write_bytes(encode("".join(json.dumps(line, ensure_ascii=False) + "\n" for line in log.lines)))
    assert runshelf("report", path) == expected


def test_truncated_line_is_skipped_with_a_warning(runshelf):
    path = make_sample_log().save(LOG_DIRECTORY)
    expected_report = runshelf("report", path).out
    lines = path.read_text().split("\n")
    path.write_text("\n".join([*lines[:2], '{"type": "assist', *lines[2:]]))
    result = runshelf("report", path)
    assert result.out == expected_report
    assert result.err == f"warning: {path}: skipped line 3: not one whole JSON object\n"


def test_lone_surrogate_and_invalid_byte_are_replaced(runshelf):
    path = ClaudeLog().add_user("a \ud83d b XX c").save(LOG_DIRECTORY)
    path.write_bytes(path.read_bytes().replace(b"XX", b"\xff"))
    assert list_prompts(json.loads(runshelf("report", path).out)) == ["a \ufffd b \ufffd c"]


def test_line_without_a_valid_timestamp_gets_that_of_its_neighbor(runshelf):
    log = ClaudeLog().add_user("Go", timestamp=None).add_reply("Yes")
    reply_ms = log.now
    prompt, call = run_report(runshelf, log.add_tool_use("t", "Bash", {}, timestamp="soon"))["spans"]
    assert prompt["start_ms"] == reply_ms
    assert call["start_ms"] == reply_ms


def test_file_without_a_complete_record_is_refused(runshelf):
    write_text_file("s1.jsonl", json.dumps(make_sample_log().lines[0], indent=1))
    assert "not one whole JSON object" in runshelf("report", "s1.jsonl", status=1).err


@pytest.mark.parametrize(
    ("line_prefix", "warning_count"), [('{"type": "ai-title"}', 0), ('{"type": "user", "message": "to', 1)]
)
def test_record_that_starts_in_mid_line_is_read(runshelf, line_prefix, warning_count):
    record = {"parentUuid": None} | ClaudeLog().add_user("Still here").lines[0]
    write_text_file("s1.jsonl", line_prefix + json.dumps(record))
    result = runshelf("report", "s1.jsonl")
    assert list_prompts(json.loads(result.out)) == ["Still here"]
    assert result.err.count("line 1") == warning_count


@given(st.lists(st.tuples(st.integers(0, 10_000), JSON_VALUES), min_size=10, max_size=40))
def test_arbitrary_field_values_give_a_valid_report_or_a_refusal(mutations):
    log = make_sample_log()
    log.lines = [copy.deepcopy(line) for line in log.lines]
    for slot_number, value in mutations:
        slots = list(iter_slots(log.lines))
        container, key = slots[slot_number % len(slots)]
        container[key] = value
    try:
        session = read_session(find_sessions_of_log(log.save(LOG_DIRECTORY), [])[0])
    except Refusal as error:
        assert "skipped line" in str(error)
        return
    if session:
        report = parse_document(serialize_json(session.report.tree)).model
        assert [span.i for span in report.spans] == list(range(report.totals.spans))
        assert all(span.end_ms is None or span.end_ms >= span.start_ms for span in report.spans)


@pytest.mark.parametrize("write_log", MORE_LOG_WRITERS)
@pytest.mark.parametrize("value", [None, "x", [[]], {"a": 1}, 10**15])
def test_value_of_another_type_gives_a_valid_report_or_a_refusal(write_log, value):
    path = write_log(LOG_DIRECTORY)
    records = [json.loads(line) for line in path.read_text().splitlines()]
    report_count = 0
    for container, key in [slot for record in records for slot in iter_slots(record)]:
        original, container[key] = container[key], value
        write_lines(path, records)
        container[key] = original
        sessions = []
        with suppress(Refusal):
            sessions = [read_session(logs) for logs in find_sessions_of_log(path, [])]
        for session in filter(None, sessions):
            parse_document(serialize_json(session.report.tree))
            report_count += 1
    assert report_count > len(records)
