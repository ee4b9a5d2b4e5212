import shutil
import subprocess
from pathlib import Path
from unittest.mock import Mock

import pytest

from runshelf.checkout import history
from runshelf.checkout.symbols import scan
from runshelf.projects.repositories import find_checkout

from support.checkouts import SHOP_SOURCE, CheckoutSession, get_commit_subjects, get_read_depths
from support.logs import ClaudeLog


def assert_single_note(report, expected_note):
    [note] = report["runshelf"]["notes"]
    assert expected_note in note
    assert "/" not in note, "a stored note must contain no path"


def test_linked_worktree_has_its_own_head(session, runshelf, tmp_path):
    session.run_git("worktree", "add", "--detach", tmp_path / "other")
    session.directory = session.cwd = tmp_path / "other"
    session.log.common["cwd"] = session.log.lines[0]["cwd"] = str(session.cwd)
    session.edit_file("shop.py", "fsum", "prod")
    sha = session.commit("Multiply")
    report = session.import_report(runshelf)
    assert (report["project"]["head"], report["writes"][0]["landed"]["commits"]) == (sha, [sha])


def test_write_before_the_boundary_of_a_shallow_clone_is_unverified(session, runshelf, tmp_path):
    session.edit_file("shop.py", "fsum", "prod")
    session.commit("Multiply")
    tip = session.commit("Later")
    session.run_git("clone", "--depth=1", session.directory.as_uri(), tmp_path / "clone")
    report = session.build_report(runshelf, tmp_path / "clone")
    assert report["writes"][0]["landed"] == {"state": "unverified", "commits": [tip]}
    assert_single_note(report, "shallow clone")


def test_missing_blobs_of_a_partial_clone_are_not_fetched(session, runshelf, tmp_path):
    session.edit_file("shop.py", "fsum", "prod")
    session.run_git("mv", "private.py", "plans.py")
    session.write_external("plans.py", "def plan():\n    pass\n#\n")
    sha = session.commit("Multiply")
    session.edit_without_call("shop.py", "prod", "hypot")
    session.commit("Measure")
    session.run_git("config", "uploadpack.allowFilter", "true")
    session.run_git("clone", "--filter=blob:none", session.directory.as_uri(), tmp_path / "clone")
    before = read_file_states(tmp_path / "clone")
    report = session.build_report(runshelf, tmp_path / "clone")
    assert report["writes"][0]["landed"] == {"state": "unverified", "commits": [sha]}
    assert_single_note(report, "lacks the contents")
    assert read_file_states(tmp_path / "clone") == before


@pytest.mark.parametrize(
    ("missing_part", "expected_note"),
    [
        ("commit", "no commit yet"),
        ("git", "not installed"),
        ("repository", "not a git"),
        ("valid config", "could not read"),
    ],
)
def test_files_are_compared_without_history(tmp_path, runshelf, monkeypatch, missing_part, expected_note):
    session = CheckoutSession(tmp_path / "shop")
    for path, text in {".gitignore": "build/\n*.md\n!\n", "docs/.gitignore": "!a.md\n", "docs/a.md": "# A"}.items():
        session.write_external(path, text)
    session.write_external("build/out.py", SHOP_SOURCE)
    session.write_external("b.md", "# B")
    session.write("shop.py", SHOP_SOURCE)
    if missing_part == "git":
        monkeypatch.setenv("PATH", str(tmp_path / "nothing"))
    elif missing_part == "repository":
        shutil.rmtree(session.directory / ".git")
    elif missing_part == "valid config":
        session.write_external(".git/config", "[broken")
    report = session.build_report(runshelf)
    assert [file["path"] for file in report["files"]] == [".gitignore", "docs/.gitignore", "docs/a.md", "shop.py"]
    assert (report["writes"][0]["status"], report["writes"][0]["landed"]) == ("current", {"state": "no_repository"})
    assert report["project"]["head"] is None
    assert_single_note(report, expected_note)


def test_write_in_a_nested_repository_has_the_state_no_repository(session, runshelf):
    session.run_git("init", "vendor")
    session.write("vendor/a.py", "def a(): pass\n")
    report = session.build_report(runshelf)
    assert (report["writes"][0]["status"], report["writes"][0]["landed"]) == ("current", {"state": "no_repository"})
    assert_single_note(report, "nested repository")


def test_file_over_the_parse_limit_has_no_symbols(session, runshelf):
    session.write_external("big.js", "function f() {}\n" * 70_000)
    session.read("big.js", 1, 5)
    report = session.build_report(runshelf)
    assert (report["files"][0]["total_lines"], report["files"][0]["total_symbols"]) == (70_000, 0)
    assert_single_note(report, "too large")


def read_file_states(directory):
    return {path: (path.lstat().st_mtime_ns, path.is_file() and path.read_bytes()) for path in directory.rglob("*")}


def test_configured_programs_are_not_run_and_the_repository_is_not_modified(session, runshelf, tmp_path, monkeypatch):
    session.write_external(".gitattributes", "* filter=x diff=x merge=x\n")
    session.edit_file("shop.py", "fsum", "prod")
    session.run_git("mv", "shop.py", "store.py")
    session.commit("Multiply")
    signature = "\ngpgsig -----BEGIN PGP SIGNATURE-----\n \n -----END PGP SIGNATURE-----\n\n"
    (tmp_path / "commit").write_text(session.run_git("cat-file", "commit", "HEAD").replace("\n\n", signature, 1))
    sha = session.run_git("hash-object", "-w", "-t", "commit", tmp_path / "commit").strip()
    session.run_git("update-ref", "HEAD", sha)
    session.edit_without_call("store.py", "EUR", "USD")

    marker_file, program = tmp_path / "marker", tmp_path / "program"
    program.write_text(f"#!/bin/sh\necho $0 >> '{marker_file}'\nexit 1\n")
    program.chmod(0o755)
    for hook in ("post-index-change", "reference-transaction", "pre-auto-gc"):
        shutil.copy(program, session.directory / ".git/hooks" / hook)
    settings = "core.fsmonitor core.pager pager.rev-list pager.ls-files core.alternateRefsCommand gpg.program"
    settings += " diff.external diff.x.command diff.x.textconv filter.x.clean filter.x.smudge filter.x.process"
    session.run_git("config", "log.showSignature", "true")
    session.run_git("config", "core.worktree", tmp_path)
    for setting in settings.split():
        session.run_git("config", setting, program)
    monkeypatch.setenv("GIT_DIR", str(tmp_path / "another"))

    before = read_file_states(session.directory)
    report = session.build_report(runshelf)
    assert report["writes"][0]["landed"] == {"state": "verified", "commits": [sha]}
    assert report["totals"]["files"] == 4
    assert not marker_file.exists()
    assert read_file_states(session.directory) == before
    session.run_git("ls-files", "--others")
    assert marker_file.exists(), "git without the safety options must run the programs"


def test_paths_and_symlinks_cannot_escape_the_checkout(session, runshelf, tmp_path):
    secret = "def outside_name():\n    pass\n"
    session.write_external("lib/secret.py", "")
    session.commit("Add")
    shutil.rmtree(session.directory / "lib")
    session.write_external("../outside/secret.py", secret)
    session.write_external(".git/secret.py", secret)
    (session.directory / "lib").symlink_to(tmp_path / "outside")
    (session.directory / "link.py").symlink_to(tmp_path / "outside/secret.py")
    (session.directory / "loop.py").symlink_to("loop.py")
    subprocess.run(["mkfifo", session.directory / "pipe.py"], check=True)
    for path in ("lib/secret.py", "link.py", "../outside/secret.py", ".git/secret.py", "loop.py", "pipe.py", "a\0.py"):
        session.log.add_call("Write", {"file_path": path, "content": "def guess(): pass\n"})
        session.log.add_call("Read", {"file_path": path})
        session.log.add_call("Bash", {"command": f"cat {path}"})
    report = session.build_report(runshelf)
    assert "outside_name" not in str(report)
    assert {write["status"] for write in report["writes"]} == {"unknown"}
    assert [file["path"] for file in report["files"]] == ["data.json", "private.py", "shop.py"]


def test_symlink_within_the_checkout_is_resolved(session, runshelf):
    (session.directory / "alias.py").symlink_to("private.py")
    session.read("alias.py")
    assert get_read_depths(session.build_report(runshelf)) == {"plan": "full_body"}


def test_ignored_file_is_not_scanned(session, runshelf):
    session.write_external(".git/info/exclude", "local.py\n")
    session.write("local.py", SHOP_SOURCE)
    session.read("local.py")
    report = session.build_report(runshelf)
    assert (report["totals"]["files"], report["totals"]["symbols"], get_read_depths(report)) == (3, 6, {})
    assert (report["writes"][0]["level"], report["writes"][0]["status"]) == ("file", "current")


def test_untouched_files_and_commits_are_listed_only_with_the_project_option(session, runshelf):
    session.edit_file("shop.py", "fsum", "prod")
    session.commit("Holds the write")
    session.log.add_tool_use("t", "Bash", {"command": "git commit -qm 'Made quietly'"})
    session.commit("Made quietly")
    session.commit("Unrelated plans")
    session.log.add_tool_result("t", "")
    sha = session.commit("Announced")
    session.log.add_call("Bash", {"command": "./release"}, f"[main {sha[:7]}] Announced")
    session.commit("After the session", after=60)
    report = session.import_report(runshelf)
    assert [file["path"] for file in report["files"]] == ["shop.py"]
    assert (report["totals"]["files"], report["totals"]["symbols"]) == (3, 6)
    assert get_commit_subjects(report) == ["Holds the write", "Made quietly", "Announced"]
    assert "private" not in str(report)
    assert get_commit_subjects(session.build_report(runshelf)) == [
        "Holds the write",
        "Made quietly",
        "Unrelated plans",
        "Announced",
    ]


def test_file_named_head_or_with_an_undecodable_name_is_listed(session, runshelf):
    session.write_external("HEAD", "")
    session.write_external("caf\udce9.py", "def a(): pass\n")
    report = session.build_report(runshelf)
    assert report["project"]["head"] == session.base
    assert [file["path"] for file in report["files"]][:2] == ["HEAD", "caf\ufffd.py"]


def test_sessions_share_one_scan_and_a_fixed_number_of_git_processes(session, runshelf, monkeypatch):
    for number in range(4):
        session.log = ClaudeLog(f"s{number}", session.cwd, session.log.now)
        session.write(f"new{number}.py", f"def f{number}(): pass\n")
        session.commit("Add")
        session.save()
    monkeypatch.setattr(subprocess, "Popen", popen_mock := Mock(wraps=subprocess.Popen))
    monkeypatch.setattr(scan, "parse_symbol_rows", parse_mock := Mock(wraps=scan.parse_symbol_rows))
    runshelf("import", "logs", "--jobs", 1)
    git_calls = [call for call in popen_mock.call_args_list if "--no-pager" in call.args[0]]
    assert len(git_calls) == 5
    assert parse_mock.call_count == 6


def test_import_with_a_named_checkout_walks_the_commits_once(session, runshelf, monkeypatch):
    session.write("new.py", "def create_new_item(): pass\n")
    session.commit("Add")
    session.save()
    monkeypatch.setattr(history, "_walk_commits", walk_mock := Mock(wraps=history._walk_commits))
    runshelf("import", "logs", "-p", session.directory, "--jobs", 1)
    assert len(list(Path("content").glob("*/.changes/*.json"))) == 1
    assert walk_mock.call_count == 1


def test_later_import_parses_only_modified_files(session, runshelf, monkeypatch):
    session.import_report(runshelf)
    session.write_external("private.py", "")
    session.log.add_user("More")
    monkeypatch.setattr(scan, "parse_symbol_rows", parse_mock := Mock(wraps=scan.parse_symbol_rows))
    assert session.import_report(runshelf)["totals"]["symbols"] == 5
    assert parse_mock.call_count == 1


def test_subdirectory_resolves_to_its_checkout(session):
    session.write_external("app/a.py", "")
    assert find_checkout(f"{session.directory}/app") == session.directory


def test_missing_directory_has_no_checkout(session):
    assert find_checkout(f"{session.directory}/missing") is None


def test_home_directory_is_not_a_checkout(session, monkeypatch):
    session.write_external("app/a.py", "")
    monkeypatch.setenv("HOME", str(session.directory))
    assert find_checkout(f"{session.directory}/app") is None


@pytest.mark.parametrize(
    "body",
    [
        "\tvar local = 1\n\n\tprintln(local)\n",
        "\ttext := `\n}\nfunc quoted() {\n\treturn\n}\n`\n",
        "\t/*\n}\nfunc commented() {\n\t*/\n",
        '\tprintln("`", \'"\', "/*") // `\n',
        "loop:\n\tfor {\n\t\tbreak loop\n\t}\n",
    ],
)
def test_go_function_body_adds_no_symbol_to_the_total(session, runshelf, body):
    session.write_external("main.go", f"package main\n\nfunc first() {{\n{body}}}\n\ntype Second int\n")
    (entry,) = [file for file in session.build_report(runshelf)["files"] if file["path"] == "main.go"]
    assert entry["total_symbols"] == 2


def test_go_functions_count_in_every_layout_but_not_inside_a_literal(session, runshelf):
    functions = "func a() {}\nfunc b(\n\tx int,\n) {\n}\n\n// It's c.\nfunc c() {\n}\nfunc (t T) d() {\n\treturn\n}\n"
    literals = "var text = `\nfunc quoted() {\n}\n`\n\n/*\nfunc commented() {\n}\n*/\n"
    session.write_external("main.go", f"package main\n\n{functions}{literals}")
    (entry,) = [file for file in session.build_report(runshelf)["files"] if file["path"] == "main.go"]
    assert entry["total_symbols"] == 5


def test_history_search_in_several_processes_attributes_each_write(session, runshelf, monkeypatch):
    monkeypatch.setattr("runshelf.checkout.history._COMMITS_PER_DIFF", 1)
    monkeypatch.setattr("runshelf.checkout.attribution._VERSIONS_PER_BATCH", 1)
    monkeypatch.setattr("runshelf.common.process_pool.get_cpu_count", lambda: 2)
    expected_commits = []
    for number in range(3):
        session.write(f"new{number}.py", f"def compute_number_{number}(): return {number}\n")
        expected_commits.append([session.commit("Add")])
    assert [write["landed"]["commits"] for write in session.build_report(runshelf)["writes"]] == expected_commits
