import json
from copy import deepcopy

import pytest

from runshelf.common.json_io import serialize_json
from runshelf.exports.truncation import truncate_report
from runshelf.schema.document import validate_document

from support.documents import (
    T0,
    make_args,
    make_change_content,
    make_output_content,
    make_read_content,
    make_report,
    make_span,
    make_write,
    save_json,
)
from support.logs import ClaudeLog

#: Each truncation step in order, with the markers that it removes.
MARKERS_BY_STEP = {
    "unwritten_file_symbols": ["unwritten_symbol"],
    "read_text": ["read_line", "read_rest", "image_data"],
    "output": ["output_line", "saved_output", "answer", "thinking", "context"],
    "span_reads": ["read_symbol"],
    "arguments": ["argument"],
    "phase_attrs": ["span_attr", "marker_attr"],
    "diffs": ["added_line", "added_rest"],
    "other_spans": ["other_call", "reply"],
}
STEP_NAMES = list(MARKERS_BY_STEP)


def make_text(marker):
    """Return a text with `marker` that is longer than the entry which its removal adds to `truncated`."""
    return f"<{marker}>" + "." * 60


def make_file(path, marker, symbols_written):
    symbol = {"id": f"{path}::f", "name": make_text(marker), "kind": "def", "level": 0, "lines": [1, 2]}
    return {"path": path, "symbols_written": symbols_written, "symbols": [symbol]}


def make_marked_report():
    """Return a report with a marker in every kind of content that truncation removes."""
    other_call = make_span(1, parent=0, name=make_text("other_call"), args=make_args(command=make_text("argument")))
    other_call["content"] = make_output_content(make_text("output_line"))
    read_call = make_span(2, parent=1, kind="read", content=make_read_content(make_text("read_line")), read_count=1)
    read_call["read"] = [[make_text("read_symbol"), "full_body"]]
    write_call = make_span(3, parent=0, kind="write", content=make_change_content("+" + make_text("added_line")))
    phase = {"name": "work", "start_ms": T0, "end_ms": T0 + 9, "attrs": [{"key": "k", "value": make_text("span_attr")}]}
    marker = {"t_ms": T0, "name": "stop", "attrs": [{"key": "k", "value": make_text("marker_attr")}]}
    extras = {
        "version": 1,
        "spans": [
            {"i": 0, "id": "p", "images": [{"media_type": "image/png", "data": make_text("image_data")}]},
            {"i": 1, "id": "t1", "saved": [make_text("saved_output")]},
            {"i": 2, "id": "t2", "rest": make_read_content(make_text("read_rest"))},
            {"i": 3, "id": "t3", "rest": make_change_content("+" + make_text("added_rest"))},
            {"i": 4, "id": "t4", "answers": [make_text("answer")]},
        ],
        "messages": [
            {"id": kind, "kind": kind, "agent": "s1", "t_ms": T0, "text": make_text(kind)}
            for kind in ("thinking", "context", "reply")
        ],
        "responses": [{"id": "m", "agent": "s1", "model": "model-a", "t_ms": T0, "input": 3}],
    }
    return make_report(
        [make_span(0, kind="prompt"), other_call, read_call, write_call, make_span(4, parent=0, kind="delegate")],
        files=[make_file("unwritten.py", "unwritten_symbol", 0), make_file("a.py", "written_symbol", 1)],
        writes=[make_write(3, "a.py")],
        phases={"lanes": [{"name": "Phases", "spans": [phase]}], "markers": [marker], "incomplete": False},
        future={"kept": True},
        runshelf=extras,
    )


@pytest.fixture
def fully_truncated():
    tree = make_marked_report()
    assert not truncate_report(tree, 0)
    return tree


def test_one_byte_over_the_limit_applies_exactly_one_more_step():
    remaining_markers = [marker for markers in MARKERS_BY_STEP.values() for marker in markers]
    previous_size = len(serialize_json(make_marked_report()))
    for step_count, expected_markers in enumerate(MARKERS_BY_STEP.values(), 1):
        tree = make_marked_report()
        assert truncate_report(tree, previous_size - 1)
        data = serialize_json(tree)
        assert len(data) < previous_size
        assert tree["truncated"] == STEP_NAMES[:step_count]
        assert [marker for marker in remaining_markers if f"<{marker}>".encode() not in data] == expected_markers
        validate_document(tree)
        remaining_markers, previous_size = remaining_markers[len(expected_markers) :], len(data)


def test_report_that_fits_exactly_is_unchanged():
    tree = make_marked_report()
    assert truncate_report(tree, len(serialize_json(tree)))
    assert tree == make_marked_report()


@pytest.mark.parametrize("key", ["writes", "totals", "future"])
def test_writes_totals_and_unknown_keys_are_never_truncated(fully_truncated, key):
    assert fully_truncated[key] == make_marked_report()[key]


def test_token_usage_is_never_truncated(fully_truncated):
    assert fully_truncated["runshelf"]["responses"] == make_marked_report()["runshelf"]["responses"]


def test_symbols_of_a_written_file_are_never_truncated(fully_truncated):
    assert fully_truncated["files"][1] == make_marked_report()["files"][1]


def test_phase_times_are_never_truncated(fully_truncated):
    expected = [{"name": "work", "start_ms": T0, "end_ms": T0 + 9, "attrs": []}]
    assert fully_truncated["phases"]["lanes"][0]["spans"] == expected


def test_child_of_a_removed_span_moves_to_the_nearest_ancestor(fully_truncated):
    assert {span["i"]: span["parent"] for span in fully_truncated["spans"]} == {0: None, 2: 0, 3: 0, 4: 0}


def test_read_count_is_never_truncated(fully_truncated):
    assert fully_truncated["spans"][1]["read_count"] == 1


def test_truncation_is_idempotent(fully_truncated):
    tree = deepcopy(fully_truncated)
    truncate_report(tree, 0)
    assert tree == fully_truncated


def test_report_with_only_required_keys_can_be_truncated():
    call = {"i": 0, "agent": "s1", "kind": "read", "tool": "Read", "name": "Read a", "start_ms": T0}
    tree = {"schema_version": 1, "session_id": "s1", "project": {"name": "demo"}, "spans": [dict(call)]}
    assert not truncate_report(tree, 0)
    assert tree["truncated"] == STEP_NAMES
    assert tree["spans"] == [call]


@pytest.mark.parametrize("source_kind", ["log", "report"])
def test_max_bytes_limits_the_written_file(runshelf, tmp_path, source_kind):
    source = ClaudeLog().add_user("Go").add_call("Bash", {"command": "make"}, "line\n" * 500).save(tmp_path)
    complete = runshelf("report", source).out
    if source_kind == "report":
        source = save_json(tmp_path / "r.json", json.loads(complete))
    assert runshelf("report", source, "--max-bytes", len(complete)).out == complete
    outcome = runshelf("report", source, "--max-bytes", len(complete) - 1)
    assert len(outcome.out) < len(complete)
    assert outcome.err == ""
    assert json.loads(outcome.out)["truncated"] == ["unwritten_file_symbols", "read_text", "output"]


def test_report_that_stays_too_large_is_written_with_a_warning(runshelf, tmp_path):
    outcome = runshelf("report", save_json(tmp_path / "r.json", make_marked_report()), "--max-bytes", 10)
    assert json.loads(outcome.out)["truncated"] == STEP_NAMES
    assert f"still {len(outcome.out):,} bytes" in outcome.err


def test_size_is_measured_after_screening(runshelf, tmp_path):
    (tmp_path / "site.toml").write_text('[screen]\nliterals = ["zq1"]')
    path = save_json(tmp_path / "r.json", make_report([make_span(0, content=make_output_content("zq1 " * 200))]))
    unscreened_size = len(runshelf("report", path, "--no-screen").out)
    screened = runshelf("report", path, "--max-bytes", unscreened_size).out
    assert len(screened) <= unscreened_size
    assert "output" in json.loads(screened)["truncated"]
