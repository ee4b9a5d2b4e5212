import json

from runshelf.common.errors import Refusal

from support.checkouts import SHOP_SOURCE, CheckoutSession, get_symbol_statuses


def test_session_in_a_subdirectory_can_write_elsewhere_in_the_checkout(runshelf, tmp_path):
    files = {"a.py": SHOP_SOURCE, "../lib/b.py": SHOP_SOURCE, "../lib/untouched.py": SHOP_SOURCE}
    session = CheckoutSession(tmp_path / "shop", files, subdirectory="web")
    session.edit_file("../lib/b.py", "fsum", "prod")
    session.write("../../outside.py", "def secret():\n    pass\n")
    sha = session.commit("Multiply")
    tree = session.import_report(runshelf)
    [write] = tree["writes"]
    assert (write["file"], get_symbol_statuses(write)) == ("lib/b.py", {"total": "current"})
    assert write["landed"] == {"state": "verified", "commits": [sha]}
    assert [file["path"] for file in tree["files"]] == ["lib/b.py"]
    assert session.build_report(runshelf)["writes"] == [write]


def test_write_in_a_nested_worktree_belongs_to_the_project(session, runshelf):
    session.run_git("worktree", "add", ".claude/worktrees/topic")
    session.edit_file(".claude/worktrees/topic/shop.py", "fsum", "prod")
    session.run_git("-C", ".claude/worktrees/topic", "commit", "-am", "Multiply", after=5)
    [write] = session.import_report(runshelf)["writes"]
    assert (write["file"], write["level"], write["landed"]["state"]) == ("shop.py", "symbol", "verified")


def test_session_in_a_removed_worktree_is_compared_with_the_main_checkout(session, runshelf):
    session.run_git("worktree", "add", ".claude/worktrees/topic")
    session.cwd = session.directory / ".claude/worktrees/topic"
    for line in (session.log.common, *session.log.lines):
        line["cwd"] = str(session.cwd)
    session.edit_file("shop.py", "fsum", "prod")
    session.run_git("-C", session.cwd, "commit", "-am", "Multiply", after=5)
    session.run_git("merge", "topic")
    session.run_git("worktree", "remove", session.cwd)
    [write] = session.import_report(runshelf)["writes"]
    assert (write["status"], write["landed"]["state"]) == ("current", "verified")


def test_new_commit_is_found_although_the_log_is_unchanged(session, runshelf, tmp_path):
    session.edit_file("shop.py", "fsum", "prod")
    log = session.save()
    runshelf("import", log)
    sha = session.commit("Multiply", after=60)
    assert "1 updated" in runshelf("import", log).err
    assert json.loads((tmp_path / "content/shop/s1.json").read_bytes())["writes"][0]["landed"]["commits"] == [sha]


def test_session_is_stored_if_the_comparison_fails(session, runshelf, tmp_path, monkeypatch):
    def raise_refusal():
        raise Refusal("the parser did not start")

    session.edit_file("shop.py", "fsum", "prod")
    monkeypatch.setattr("runshelf.checkout.symbols.parser._workers_by_pid", {})
    monkeypatch.setattr("runshelf.checkout.symbols.parser._start_worker", raise_refusal)
    assert "stored without it" in runshelf("import", session.save(), status=1).err
    assert json.loads((tmp_path / "content/shop/s1.json").read_bytes())["runshelf"]["checkout"] is False
