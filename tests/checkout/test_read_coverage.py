import pytest

from support.checkouts import SHOP_SOURCE, CheckoutSession, get_read_depths
from support.logs import ClaudeLog

ALL_SYMBOLS_READ = dict.fromkeys(("total", "discount", "Cart", "Cart/add", "Cart/clear"), "full_body")


@pytest.mark.parametrize("structured", [True, False])
def test_full_read_covers_every_symbol(session, runshelf, structured):
    session.read("shop.py", structured=structured)
    assert get_read_depths(session.build_report(runshelf)) == ALL_SYMBOLS_READ


@pytest.mark.parametrize("structured", [True, False])
def test_span_of_a_full_read_lists_the_top_level_symbols(session, runshelf, structured):
    session.read("shop.py", structured=structured)
    report = session.build_report(runshelf)
    assert report["spans"][1]["read"] == [[f"shop.py::{name}", "full_body"] for name in ("total", "discount", "Cart")]
    assert report["spans"][1]["read_count"] == 3


@pytest.mark.parametrize("structured", [True, False])
def test_report_has_the_head_files_and_totals_of_the_checkout(session, runshelf, structured):
    session.read("shop.py", structured=structured)
    report = session.build_report(runshelf)
    assert report["project"]["head"] == session.base
    assert report["runshelf"]["checkout"]
    assert [(file["path"], file["total_lines"], len(file["symbols"])) for file in report["files"]] == [
        ("data.json", 1, 0),
        ("private.py", 2, 0),
        ("shop.py", 20, 5),
    ]
    expected = {"files": 3, "symbols": 6, "symbols_read": 5, "symbols_read_full": 5, "symbols_written": 0}
    assert report["totals"].items() >= expected.items()


def test_symbol_added_after_a_read_is_unread(session, runshelf):
    session.read("shop.py")
    session.write_external("shop.py", SHOP_SOURCE.replace("fsum", "prod") + "\n\ndef later():\n    pass\n")
    assert get_read_depths(session.build_report(runshelf)) == ALL_SYMBOLS_READ


@pytest.mark.parametrize("structured", [True, False])
def test_range_is_located_by_its_text_after_the_lines_moved(session, runshelf, structured):
    session.read("shop.py", 8, 3, structured)
    session.edit_without_call("shop.py", "import math\n", "import math\n\n\ndef first():\n    pass\n")
    assert get_read_depths(session.build_report(runshelf)) == {"discount": "full_body"}


def test_range_is_located_in_a_logged_version_that_was_later_rewritten(session, runshelf):
    session.read("shop.py", 9, 2)
    session.edit_file(
        "shop.py", "    reduced = price * (1 - rate)\n    return round(reduced, 2)\n", "    return price\n"
    )
    assert get_read_depths(session.build_report(runshelf)) == {"discount": "overview"}


def test_file_with_invalid_utf8_matches_the_logged_text(session, runshelf):
    session.write_external("old.py", "def f():\n    return 'caf\ufffd'\n\nf()\n")
    session.read("old.py", 1, 2)
    (session.directory / "old.py").write_bytes(b"def f():\n    return 'caf\xe9'\n\nf()\n")
    assert get_read_depths(session.build_report(runshelf)) == {"f": "full_body"}


def test_read_of_deleted_lines_does_not_cover_their_replacement(session, runshelf):
    session.write_external("a.go", "package a\nfunc old() {\n\treturn 1\n}\n")
    session.read("a.go", 2, 3)
    session.write_external("a.go", "package a\nfunc other() {\n\treturn 1\n}\n")
    assert get_read_depths(session.build_report(runshelf)) == {}


def test_partial_reads_accumulate_until_a_symbol_is_fully_read(session, runshelf):
    session.read("shop.py", 10, 8)
    assert get_read_depths(session.build_report(runshelf)) == {
        "discount": "overview",
        "Cart": "signature",
        "Cart/add": "full_body",
    }
    session.read("shop.py", 18, 3)
    assert get_read_depths(session.build_report(runshelf))["Cart"] == "full_body"


def test_overload_added_after_a_read_is_unread(session, runshelf):
    session.write_external("A.java", "class A {\n  void f(int x) {}\n  void f(String text) {}\n}\n")
    session.read("A.java")
    session.edit_without_call("A.java", "class A {\n", "class A {\n  void f() {}\n")
    symbols = session.build_report(runshelf)["files"][0]["symbols"]
    assert [bool(symbol["reads"]) for symbol in symbols] == [True, False, True, True]


@pytest.mark.parametrize(
    ("command", "expected"),
    [
        ("cat shop.py", ALL_SYMBOLS_READ),
        ("cat -n shop.py", ALL_SYMBOLS_READ),
        ("nl shop.py", ALL_SYMBOLS_READ),
        ("cat shop.py private.py; false", ALL_SYMBOLS_READ | {"plan": "full_body"}),
        ("cd .. && cat 'shop/private.py' 2>/dev/null", {"plan": "full_body"}),
        ("head -n 5 shop.py", {"total": "signature"}),
        ("cat shop.py | head -5", {"total": "signature"}),
        ("tail -2 shop.py", {"Cart": "overview", "Cart/clear": "signature"}),
        ("sed -n '8,10p' shop.py", {"discount": "overview"}),
        ("grep -n fsum shop.py", {"total": "overview"}),
        ("grep -rn --include='*.py' -A1 'def plan' .", {"plan": "overview"}),
        ("grep -l fsum shop.py", {}),
        ("cat shop.py | wc -l", {}),
        ("cat shop.py > /dev/null", {}),
        ("false && cat shop.py", {}),
        ("echo cat shop.py", {}),
        ("cat <<EOF\ncat shop.py\nEOF", {}),
        ("cat 'shop.py", {}),
    ],
)
def test_shell_command_covers_the_printed_lines_at_its_depth(session, runshelf, command, expected):
    session.run_shell(command)
    assert get_read_depths(session.build_report(runshelf)) == expected


def test_truncated_output_covers_only_the_remaining_lines(session, runshelf):
    lines = SHOP_SOURCE.split("\n")
    session.log.add_call(
        "Bash", {"command": "cat shop.py"}, "\n".join([*lines[:8], "... [10 lines truncated] ...", *lines[18:]])
    )
    expected = {"total": "full_body", "discount": "signature", "Cart": "overview", "Cart/clear": "full_body"}
    assert get_read_depths(session.build_report(runshelf)) == expected


def test_search_covers_the_symbols_that_contain_its_matches(session, runshelf):
    match_line = f"{session.directory}/shop.py:17:        self.items.append(item)"
    session.log.add_call("Grep", {"pattern": "append", "output_mode": "content"}, match_line)
    session.log.add_call("Grep", {"pattern": "fsum", "path": "shop.py"}, "5:    return math.fsum(prices)")
    assert get_read_depths(session.build_report(runshelf)) == dict.fromkeys(("total", "Cart", "Cart/add"), "overview")


def test_file_name_listing_and_failed_read_cover_nothing(session, runshelf):
    session.log.add_call("Grep", {"pattern": "plan"}, "Found 1 file\nprivate.py")
    session.log.add_call("Glob", {"pattern": "*.py"}, "shop.py\nprivate.py")
    session.log.add_call("Read", {"file_path": "private.py"}, "Permission denied", error=True)
    assert get_read_depths(session.build_report(runshelf)) == {}


def test_symbol_tool_covers_the_symbol_that_it_returned(session, runshelf):
    arguments = {"name_path_pattern": "Cart/add", "relative_path": "shop.py", "include_body": True}
    session.log.add_call("mcp__serena__find_symbol", arguments, '[{"name_path": "Cart/add"}]')
    session.log.add_call("mcp__serena__find_symbol", arguments | {"name_path_pattern": "total"}, "[]")
    assert get_read_depths(session.build_report(runshelf)) == {"Cart/add": "full_body"}


def test_maximum_read_depth_is_recorded_for_each_agent(session, runshelf):
    session.read("shop.py", 4, 2)
    session.run_shell("grep -n fsum shop.py")
    main_log, session.log = session.log, ClaudeLog("s1", session.cwd, session.log.now, agentId="a1", isSidechain=True)
    session.run_shell("head -5 shop.py")
    session.log.save(session.directory.parent / "logs/s1/subagents", "agent-a1.jsonl")
    session.log = main_log
    assert session.build_report(runshelf)["files"][2]["symbols"][0]["reads"] == {"a1": "signature", "s1": "full_body"}


def test_paths_of_a_session_in_a_subdirectory_are_relative_to_the_repository_root(tmp_path, runshelf):
    session = CheckoutSession(
        tmp_path / "mono",
        {"shop.py": SHOP_SOURCE, "../shop.py": "def other(): pass\n", "a.md": "# A"},
        subdirectory="app",
    )
    session.read("a.md")
    session.edit_file("shop.py", "fsum", "prod")
    sha = session.commit("Multiply")
    session.run_git("clone", ".", tmp_path / "clone")
    for report in (
        session.import_report(runshelf),
        *(session.build_report(runshelf, tmp_path / directory) for directory in ("mono", "mono/app", "clone")),
    ):
        assert [file["path"] for file in report["files"]][:2] == ["app/a.md", "app/shop.py"]
        assert report["project"]["name"] in ("mono", "clone")
        assert get_read_depths(report) == {"A": "full_body"}
        assert report["writes"][0]["landed"] == {"state": "verified", "commits": [sha]}


def test_project_subdirectory_lists_its_own_files_and_the_touched_files(session, runshelf):
    session.write("app/a.py", "def a(): pass\n")
    session.edit_file("shop.py", "fsum", "prod")
    report = session.build_report(runshelf, session.directory / "app")
    assert [file["path"] for file in report["files"]] == ["app/a.py", "shop.py"]
    assert [write["status"] for write in report["writes"]] == ["current", "current"]
