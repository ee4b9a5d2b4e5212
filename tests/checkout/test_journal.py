"""ambits's journal is folded into a report."""

import json

import pytest
from blake3 import blake3

from support.agents import write_lines
from support.archive import read_files
from support.checkouts import CheckoutSession, get_read_depths

PLAN_SOURCE = "def plan():\n    pass\n"
OTHER_HASH = "b3:" + "0" * 64
LATE_MS = 4_000_000_000_000


def hash_symbol(text):
    return "b3:" + blake3(" ".join(text.split()).encode()).hexdigest()


def make_read(depth, symbol="private.py::plan", hash=None, **keys):
    return {"kind": "read", "sym": symbol, "h": hash or hash_symbol(PLAN_SOURCE), "d": depth} | keys


def make_write(symbol="private.py::plan", hash=None, **keys):
    write = {"kind": "write", "op": "lost", "av": 3, "a": "s1", "t": "2001-01-01T00:00:00.000Z", "tool": "Edit"}
    symbols = [[symbol, hash or hash_symbol(PLAN_SOURCE)]]
    return write | {"file": symbol.partition("::")[0], "level": "symbol", "syms": symbols} | keys


def write_journal(session, *records, name="s1.ndjson"):
    write_lines(session.directory / ".ambits/coverage" / name, records)


def get_plan_depth(runshelf, session, agent="s1"):
    return get_read_depths(session.build_report(runshelf), agent).get("plan")


def test_read_without_an_agent_is_credited_to_the_main_agent(runshelf, session):
    write_journal(session, make_read("signature"), make_read("overview"), make_read("full_body", hash="malformed"))
    assert get_plan_depth(runshelf, session) == "signature"


@pytest.mark.parametrize(("time_ms", "expected"), [(LATE_MS, "overview"), (1, "full_body"), (None, "full_body")])
def test_journaled_depth_replaces_only_an_earlier_logged_read(runshelf, session, time_ms, expected):
    session.read("private.py")
    write_journal(session, make_read("overview", a="s1", t=time_ms))
    assert get_plan_depth(runshelf, session) == expected


@pytest.mark.parametrize(("time_ms", "expected"), [(9, "name_only"), (1, "signature")])
def test_read_of_other_content_replaces_the_entry_unless_it_is_older(runshelf, session, time_ms, expected):
    write_journal(session, make_read("signature", t=5))
    write_journal(session, make_read("name_only", hash=OTHER_HASH, t=time_ms), name="s1.pull.ndjson")
    assert get_plan_depth(runshelf, session) == expected


def test_renamed_symbol_is_found_by_its_hash_and_its_agent_is_listed(runshelf, session):
    write_journal(session, make_read("full_body", "moved.py::plan", a="helper"))
    report = session.build_report(runshelf)
    assert get_read_depths(report, "helper") == {"plan": "full_body"}
    assert report["agents"][1] == {"id": "helper", "label": "helper", "parent": "s1"}


def test_file_of_an_unknown_version_is_discarded(runshelf, session):
    write_journal(session, make_read("full_body"), {"kind": "header", "schema_version": 4})
    assert get_plan_depth(runshelf, session) is None


def test_write_that_the_log_lacks_is_verified_by_its_hash(runshelf, session):
    write_journal(session, make_write(hash=OTHER_HASH, av=2), make_write(), make_write(hash=OTHER_HASH))
    (write,) = session.build_report(runshelf)["writes"]
    assert (write["span"], write["status"]) == (None, "current")
    assert write["landed"] == {"state": "verified", "commits": [session.get_head()]}


@pytest.mark.parametrize(
    ("write", "expected"),
    [
        (make_write("a.py::plan", hash_symbol(f"# Why\n{PLAN_SOURCE}")), "current"),
        (make_write("a.py::plan", OTHER_HASH), "changed"),
        (make_write("gone.py::plan"), "removed"),
        (make_write("a.ts::run", hash_symbol("function run() {}")), "current"),
        (make_write("a.ts::run", OTHER_HASH), "unknown"),
        (make_write("a.txt::x", level="file"), "unknown"),
        (make_write("a.txt::x", level="file", fh="b3:" + blake3(b"a\r\n").hexdigest()), "current"),
        (make_write("a.txt::x", level="file", fh=OTHER_HASH), "changed"),
    ],
)
def test_status_is_unknown_where_no_hash_can_be_compared(runshelf, tmp_path, write, expected):
    files = {"a.py": f"# Why\n{PLAN_SOURCE}", "a.ts": "export function run() {}\n", "a.txt": "a\r\n"}
    session = CheckoutSession(tmp_path / "kiln", files)
    write_journal(session, write)
    assert session.build_report(runshelf)["writes"][0]["status"] == expected


def test_option_takes_precedence_over_the_variable_and_nothing_is_written(runshelf, session, tmp_path, monkeypatch):
    write_journal(session, make_read("name_only"))
    write_lines(tmp_path / "variable/coverage/s1.ndjson", [make_read("overview")])
    write_lines(tmp_path / "option/coverage/s1.ndjson", [make_read("signature")])
    state_files = read_files("option")
    monkeypatch.setenv("AMBITS_STATE_DIR", "variable")
    assert get_plan_depth(runshelf, session) == "overview"
    report = json.loads(runshelf("-p", session.directory, "--state-dir", "option", "report", session.save()).out)
    assert get_read_depths(report) == {"plan": "signature"}
    assert read_files("option") == state_files


def test_import_is_repeated_when_the_journal_grows(runshelf, session, tmp_path):
    arguments = ("import", session.save(), "-p", session.directory, "--state-dir", "state")
    assert "contains no journal" in runshelf(*arguments).err
    for records in ([make_write()], [make_write(), make_write(op="second")]):
        write_lines(tmp_path / "state/coverage/s1.ndjson", records)
        assert "1 updated" in runshelf(*arguments).err
    report = json.loads((tmp_path / "content/shop/s1.json").read_bytes())
    assert [write["op"] for write in report["writes"]] == ["lost", "second"]
    runshelf("build")
