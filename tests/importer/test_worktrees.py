"""The project and the paths of sessions that worked in worktrees which no longer exist."""

import json

import pytest

from runshelf.assembler.worktrees import WorktreeLocation

from support.checkouts import SHOP_SOURCE, CheckoutSession
from support.logs import ClaudeLog, add_command

LISTING = "/srv/shop        1111aaa [main]\n/srv/other place 2222bbb [topic]\n"


def add_edit(log, path):
    return log.add_call("Edit", {"file_path": path, "old_string": "EUR", "new_string": "USD"})


def read_stored_report(tmp_path):
    (path,) = (tmp_path / "content").glob("*/s1.json")
    return json.loads(path.read_bytes())


@pytest.fixture
def import_written_files(runshelf, tmp_path):
    """A function that imports a log, and returns the name of its project and the file of each write."""

    def import_log(log, *options):
        runshelf("import", log.save(tmp_path / "logs"), *options)
        report = read_stored_report(tmp_path)
        return report["project"]["name"], [write["file"] for write in report["writes"]]

    return import_log


@pytest.mark.parametrize(
    ("command", "output", "root"),
    [
        ("git worktree add ../shop-fix -b fix", "", "/srv/shop-fix"),
        ("git worktree add -q -b fix --lock --reason busy ../shop-fix origin/main", "", "/srv/shop-fix"),
        ('W=/tmp/review; cd /tmp && git -C /srv/shop worktree add --detach "$W" HEAD', "", "/tmp/review"),
        ("git worktree add trees/fix", "", "/srv/shop/trees/fix"),
        ("git worktree add .worktrees/pat/tax -b pat/tax", "", "/srv/shop/.worktrees/pat/tax"),
        ("git worktree move ../old ../new", "", "/srv/new"),
        ("git worktree list", LISTING, "/srv/other place"),
        ("git worktree list --porcelain", "worktree /srv/shop\nHEAD 1\n\nworktree /opt/x\nHEAD 2\n", "/opt/x"),
        ("true", "", "/home/pat/.codex/worktrees/6d51/shop"),
    ],
)
def test_worktree_of_the_session_is_part_of_the_project(import_written_files, command, output, root):
    log = ClaudeLog(cwd="/srv/shop").add_user("Go")
    add_command(log, command, output)
    add_edit(log, f"{root}/web/shop.py")
    add_command(log, f"cd '{root}' && echo 1 > web/rate.txt")
    assert import_written_files(log) == ("shop", ["web/shop.py", "web/rate.txt"])


@pytest.mark.parametrize(
    ("command", "output"),
    [
        ("git -C /srv/library worktree add /srv/x", ""),
        ("cd vendor/library && git worktree add /srv/x", ""),
        ("echo 'git worktree add /srv/x now'", ""),
        ("git worktree add /srv/x", "fatal: '/srv/x' already exists"),
        ("git -C ../library worktree list", "/srv/library 1111aaa [main]\n/srv/x       2222bbb [x]\n"),
    ],
)
def test_worktree_of_another_repository_stays_outside(import_written_files, command, output):
    log = ClaudeLog(cwd="/srv/shop").add_user("Go")
    add_command(log, command, output)
    assert import_written_files(add_edit(log, "/srv/x/shop.py")) == ("shop", [])


@pytest.mark.parametrize("subdirectory", ["", "/web"])
@pytest.mark.parametrize(
    ("root", "branch"),
    [
        ("/home/pat/worktrees/shop/tax", "tax"),
        ("/home/pat/worktrees/shop/2026-01-05-pat/tax", "pat/tax"),
        ("/home/pat/worktrees/shop/feat/tax", "pat/next"),
        ("/home/pat/.tool/worktrees/shop/quiet-field", "pat/tax"),
        ("/home/pat/.claude/worktrees/shop/quiet-field", "pat/tax"),
        ("/home/pat/.codex/worktrees/6d51/shop", "HEAD"),
        ("/opt/worktrees/shop/pat-tax", "pat/tax"),
        ("/srv/shop/worktrees/pat/tax", "pat/tax"),
        ("/srv/shop/.worktrees/pat/eu/tax", "pat/eu/tax"),
        ("/srv/shop/.worktrees/fix", "fix"),
    ],
)
def test_start_directory_and_branch_give_the_project(import_written_files, root, branch, subdirectory):
    log = ClaudeLog(cwd=root + subdirectory, gitBranch=branch).add_user("Go")
    assert import_written_files(add_edit(log, f"{root}/web/shop.py")) == ("shop", ["web/shop.py"])


@pytest.mark.parametrize("root", ["/home/pat/worktrees/shop-1234", "/home/pat/worktrees/tax", "/srv/shop-tax"])
def test_pull_request_names_the_repository_of_a_worktree(import_written_files, root):
    log = ClaudeLog(cwd=root, gitBranch="tax").add_user("Go")
    log.add_line("pr-link", prUrl="https://example.org/acme/shop/pull/7", prNumber=7)
    assert import_written_files(add_edit(log, f"{root}/shop.py")) == ("shop", ["shop.py"])


def test_listing_names_the_repository_of_the_start_directory(import_written_files):
    log = ClaudeLog(cwd="/srv/other place/web").add_user("Go")
    add_command(log, "git worktree list", LISTING)
    assert import_written_files(add_edit(log, "/srv/other place/shop.py")) == ("shop", ["shop.py"])


def test_source_directory_named_worktrees_is_no_worktree(import_written_files):
    log = ClaudeLog(cwd="/srv/src/worktrees/plugins/shop", gitBranch="main").add_user("Go")
    assert import_written_files(add_edit(log, "shop.py")) == ("shop", ["shop.py"])


@pytest.mark.parametrize(
    ("cwd", "path", "expected"),
    [
        ("/srv/shop", "/srv/shop/node_modules/tool/package.json", "node_modules/tool/package.json"),
        ("/srv/renamed", "/srv/renamed/node_modules/tool/package.json", "node_modules/tool/package.json"),
        ("/srv/shop", "/srv/shop/removed/package.json", "removed/package.json"),
        ("/srv/renamed", "/srv/renamed/web/removed/package.json", "web/removed/package.json"),
        ("/home/pat/code/shop", "/home/pat/package.json", None),
        ("/home/pat/worktrees/shop/topic", "/home/pat/worktrees/shop/topic/new.py", "new.py"),
        ("/srv/shop/.worktrees/topic", "/srv/shop/.worktrees/topic/new.py", "new.py"),
        ("/srv/tasks", "/srv/tasks/shop/package.json", "package.json"),
        ("/srv/tasks", "/srv/clones/shop/package.json", "package.json"),
        ("/srv/shop/web", "/srv/shop/web/shop.py", "web/shop.py"),
    ],
)
def test_named_checkout_gives_the_root_of_the_repository(import_written_files, tmp_path, cwd, path, expected):
    CheckoutSession(tmp_path / "shop", {"package.json": "{}\n", "web/shop.py": SHOP_SOURCE})
    log = add_edit(ClaudeLog(cwd=cwd).add_user("Go"), path)
    assert import_written_files(log, "-p", "shop") == ("shop", [expected] if expected else [])


@pytest.mark.parametrize(
    ("cwd", "root", "old_worktree"),
    [
        ("/srv/shop", "/srv/shop-fix", None),
        ("/srv/shop", "/srv/shop/trees/fix", None),
        (
            "/s/shop/.worktrees/pat/tax",
            "/s/shop/.worktrees/pat/tax",
            WorktreeLocation("/s/shop/.worktrees/pat", "shop"),
        ),
        ("/home/pat/worktrees/shop/pat/tax", "/home/pat/worktrees/shop/pat/tax", None),
    ],
)
def test_stored_document_keeps_its_file_and_gains_the_paths(
    import_written_files, monkeypatch, tmp_path, cwd, root, old_worktree
):
    log = ClaudeLog(cwd=cwd, gitBranch="pat/tax").add_user("Go")
    add_command(log, f"git worktree add {root}")
    add_edit(log, f"{root}/shop.py")
    with monkeypatch.context() as patch:
        patch.setattr("runshelf.assembler.session.register_worktrees", lambda *_: None)
        patch.setattr("runshelf.assembler.placement.find_start_worktree", lambda *_: old_worktree)
        assert import_written_files(log) != ("shop", ["shop.py"])
    stored_paths = list((tmp_path / "content").glob("*/s1.json"))

    assert import_written_files(log.add_reply("Done.")) == ("shop", ["shop.py"])
    assert list((tmp_path / "content").glob("*/s1.json")) == stored_paths
    report = read_stored_report(tmp_path)
    assert (report["spans"][2]["file"], report["runshelf"]["spans"][2]["paths"]) == ("shop.py", ["shop.py"])


def test_findings_for_a_wrong_root_are_replaced(import_written_files, monkeypatch, tmp_path):
    CheckoutSession(tmp_path / "shop", {"shop.py": SHOP_SOURCE})
    log = ClaudeLog(cwd="/srv/shop").add_user("Go")
    log.add_call("Write", {"file_path": "/srv/shop/old/shop.py", "content": SHOP_SOURCE})
    with monkeypatch.context() as patch:
        patch.setattr("runshelf.assembler.placement._find_best_matching_root", lambda *_: "old")
        assert import_written_files(log, "-p", "shop") == ("shop", ["shop.py"])

    assert import_written_files(log.add_reply("Done."), "-p", "shop") == ("shop", ["old/shop.py"])
    report = read_stored_report(tmp_path)
    assert [(file["path"], file["symbols"]) for file in report["files"]] == [("shop.py", [])]
    assert report["writes"][0]["status"] == "removed"
