import pytest

from support.checkouts import SHOP_SOURCE, get_symbol_statuses, make_structured_patch

UNCOMMITTED = {"state": "uncommitted"}


def make_verified(*shas):
    return {"state": "verified", "commits": list(shas)}


def test_write_lists_the_innermost_changed_created_and_removed_symbols(session, runshelf):
    after = (
        SHOP_SOURCE.replace("append(item)", "insert(0, item)")
        .replace("def total", "def amount")
        .replace("math\n", "os\n")
    )
    session.write("shop.py", after)
    report = session.build_report(runshelf)
    [write] = report["writes"]
    assert get_symbol_statuses(write) == {"Cart/add": "current", "amount": "current"}
    assert (write["created"], write["removed"]) == (["shop.py::amount"], ["shop.py::total"])
    assert (write["level"], write["outside_symbols"], write["status"]) == ("symbol", True, "current")
    assert write["landed"] == UNCOMMITTED
    written = {symbol["name"]: symbol["writes"] for symbol in report["files"][2]["symbols"] if symbol["writes"]}
    assert written == {"amount": [write["op"]], "add": [write["op"]]}
    assert report["totals"]["symbols_written"] == 2


def test_write_is_followed_through_renames(session, runshelf):
    session.edit_file("shop.py", "fsum", "prod")
    session.write_external("shop.py", SHOP_SOURCE)
    for old, new in (("shop.py", "store.py"), ("store.py", "märkt place.py")):
        session.run_git("mv", old, new)
        session.commit("Rename")
    session.edit_without_call("märkt place.py", "fsum", "prod")
    sha = session.commit("Multiply")
    [write] = session.build_report(runshelf)["writes"]
    assert (write["landed"], write["status"], get_symbol_statuses(write)) == (
        make_verified(sha),
        "removed",
        {"total": "removed"},
    )


def test_write_overwritten_before_the_commit_is_uncommitted(session, runshelf):
    session.edit_file("shop.py", "fsum", "prod")
    session.edit_file("shop.py", "prod", "hypot")
    sha = session.commit("Measure")
    first, second = session.build_report(runshelf)["writes"]
    assert (first["status"], get_symbol_statuses(first), first["landed"]) == (
        "changed",
        {"total": "changed"},
        UNCOMMITTED,
    )
    assert (second["status"], second["landed"]) == ("current", make_verified(sha))


def test_deleted_file_or_symbol_is_removed_and_keeps_its_commit(session, runshelf):
    session.write("new.py", "def helper():\n    pass\n")
    session.edit_file("shop.py", "fsum", "prod")
    sha = session.commit("Add")
    (session.directory / "new.py").unlink()
    session.edit_without_call("shop.py", "def total", "def amount")
    session.commit("Delete")
    file, symbol = session.build_report(runshelf)["writes"]
    assert (file["status"], get_symbol_statuses(file), file["landed"]) == (
        "removed",
        {"helper": "removed"},
        make_verified(sha),
    )
    assert (symbol["status"], get_symbol_statuses(symbol), symbol["landed"]) == (
        "changed",
        {"total": "removed"},
        make_verified(sha),
    )


def test_write_to_a_class_stays_current_after_a_method_changes(session, runshelf):
    session.edit_file("shop.py", "EUR", "USD")
    session.edit_without_call("shop.py", "append(item)", "insert(0, item)")
    session.edit_without_call("shop.py", "currency = ", "currency=")
    sha = session.commit("Both")
    [write] = session.build_report(runshelf)["writes"]
    assert (get_symbol_statuses(write), write["landed"]) == ({"Cart": "current"}, make_verified(sha))


def test_file_level_write_is_attributed_by_its_lines(session, runshelf):
    session.write("notes.txt", "one\n")
    session.write("lost.txt", "one\n")
    session.edit_file("data.json", "1", "2")
    session.edit_file("shop.py", "fsum", "prod", userModified=True)
    session.write_external("lost.txt", "two\n")
    sha = session.commit("All")
    assert [
        (write["level"], write["status"], write["landed"]) for write in session.build_report(runshelf)["writes"]
    ] == [
        ("file", "current", make_verified(sha)),
        ("file", "changed", UNCOMMITTED),
        ("file", "unknown", make_verified(sha)),
        ("file", "unknown", make_verified(sha)),
    ]


@pytest.mark.parametrize("logged", [{"originalFile": None}, {"structured": False}])
def test_unlogged_text_is_recovered_from_the_disk(session, runshelf, logged):
    session.write_external("a.go", "package a\n\nfunc A() {\n\tone()\n}\n\nfunc B() {\n\ttwo()\n}\n")
    session.edit_file("a.go", "\tone()", "\tfirst()", **logged)
    session.edit_file("a.go", "first", "last", **logged)
    session.edit_file("a.go", "\ttwo()", "\tsecond()", **logged)
    statuses = [get_symbol_statuses(write) for write in session.build_report(runshelf)["writes"]]
    assert statuses == [{"A": "changed"}, {"A": "current"}, {"B": "current"}]


def test_unlogged_text_is_recovered_from_an_earlier_read(session, runshelf):
    session.read("shop.py")
    session.edit_file("shop.py", "fsum", "prod", originalFile=None)
    session.write_external("shop.py", SHOP_SOURCE.replace("fsum", "hypot"))
    assert get_symbol_statuses(session.build_report(runshelf)["writes"][0]) == {"total": "changed"}


def test_multi_edit_lists_all_changed_symbols(session, runshelf):
    edits = [{"old_string": "fsum", "new_string": "prod"}, {"old_string": "EUR", "new_string": "USD"}]
    after = SHOP_SOURCE.replace("fsum", "prod").replace("EUR", "USD")
    session.write_external("shop.py", after)
    result = {
        "edits": edits,
        "originalFileContents": SHOP_SOURCE,
        "structuredPatch": make_structured_patch(SHOP_SOURCE, after),
    }
    session.log.add_call("MultiEdit", {"file_path": "shop.py", "edits": edits}, toolUseResult=result)
    assert get_symbol_statuses(session.build_report(runshelf)["writes"][0]) == {"Cart": "current", "total": "current"}


def test_mismatched_patch_or_syntax_error_leaves_a_write_at_file_level(session, runshelf):
    session.edit_file("shop.py", "fsum", "prod", structuredPatch=make_structured_patch("a\n", "b\n"))
    session.edit_file("shop.py", "class Cart:", "class Cart((:")
    assert [(write["level"], write["removed"]) for write in session.build_report(runshelf)["writes"]] == [
        ("file", [])
    ] * 2


def test_line_endings_and_byte_order_mark_are_ignored(session, runshelf):
    session.read("shop.py", 4, 2)
    session.edit_file("shop.py", "fsum", "prod")
    session.write("notes.txt", "one\ntwo\n")
    for path in ("shop.py", "notes.txt"):
        session.write_external(path, "\ufeff" + session.read_text(path).replace("\n", "\r\n"))
    sha = session.commit("From Windows")
    report = session.build_report(runshelf)
    assert [(write["status"], write["landed"]) for write in report["writes"]] == [("current", make_verified(sha))] * 2
    assert report["totals"]["symbols_read_full"] == 1


@pytest.mark.parametrize("invalid_value", [None, 7, "x", [None], [{"lines": [1]}], {"content": 3, "startLine": "a"}])
def test_malformed_tool_results_give_the_status_unknown(session, runshelf, invalid_value):
    keys = ("file", "structuredPatch", "originalFile", "edits", "content", "oldString", "type")
    for tool in ("Read", "Edit", "Write"):
        arguments = {"file_path": "shop.py", "limit": invalid_value, "command": invalid_value}
        session.log.add_call(tool, arguments, toolUseResult=dict.fromkeys(keys, invalid_value))
    assert [write["status"] for write in session.build_report(runshelf)["writes"]] == ["unknown"] * 2


def test_reverted_deletion_is_neither_current_nor_verified(session, runshelf):
    kept_line = "    reduced = price * (1 - rate)\n"
    session.edit_file("shop.py", kept_line + "    return round(reduced, 2)\n", kept_line, structured=False)
    session.write_external("shop.py", SHOP_SOURCE + "\n# Later\n")
    session.commit("Something else")
    [write] = session.build_report(runshelf)["writes"]
    assert (write["status"], write["landed"]["state"]) == ("unknown", "uncommitted")


def test_reverted_indentation_change_is_not_current(session, runshelf):
    session.write_external("loop.py", before := "def run():\n    for x in y:\n        a()\n    b()\n")
    session.edit_file("loop.py", "    b()", "        b()")
    assert session.build_report(runshelf)["writes"][0]["status"] == "current"
    session.write_external("loop.py", before)
    assert session.build_report(runshelf)["writes"][0]["status"] == "changed"
