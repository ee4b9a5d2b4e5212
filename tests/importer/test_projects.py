"""Which project a session is stored under."""

import pytest

from support.checkouts import SHOP_SOURCE, CheckoutSession
from support.imports import LOG_DIRECTORY
from support.logs import ClaudeLog


@pytest.mark.parametrize("cwd", ["/srv/shop", "/srv/shop/.worktrees/2", "/srv/shop-worktrees/fix/web"])
def test_worktree_without_a_checkout_is_recognized_by_its_path(import_log, answer, cwd):
    import_log(ClaudeLog(cwd=cwd).add_user("Go"))
    assert [session["project"] for session in answer("list")] == ["shop"]


def test_subdirectory_worktree_and_parent_directory_belong_to_the_repository(runshelf, answer, tmp_path):
    checkout = CheckoutSession(tmp_path / "code/shop", {"web/shop.py": SHOP_SOURCE})
    checkout.run_git("worktree", "add", tmp_path / "elsewhere")
    cwds = {"subdirectory": checkout.directory / "web", "worktree": tmp_path / "elsewhere", "parent": tmp_path / "code"}
    for session_id, cwd in cwds.items():
        root = cwd if session_id == "worktree" else checkout.directory
        edit = {"file_path": str(root / "web/shop.py"), "old_string": "EUR", "new_string": "USD"}
        ClaudeLog(session_id, cwd).add_user("Go").add_call("Edit", edit).save(LOG_DIRECTORY)
    runshelf("import", LOG_DIRECTORY)
    assert {session["id"]: session["project"] for session in answer("list")} == dict.fromkeys(cwds, "shop")
    for session_id in cwds:
        assert b"`web/shop.py` +1" in runshelf("show", session_id, "--detail", "brief").out
