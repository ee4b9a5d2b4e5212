"""Which files `import` reads, and that one bad source does not stop the others."""

import json
import os
import re
import sys
from pathlib import Path

import pytest

from runshelf.cli import main
from runshelf.importer import jobs, pipeline, sources

from support.archive import write_text_file
from support.checkouts import SHOP_SOURCE, CheckoutSession
from support.imports import LOG_DIRECTORY, list_documents, make_short_log
from support.logs import ClaudeLog

linux_only = pytest.mark.skipif(sys.platform != "linux", reason="needs named pipes and file names of any bytes")


def list_session_ids():
    return sorted(Path(path).stem for path in list_documents())


@pytest.fixture
def save_claude_log(sandbox):
    """Save a log where Claude Code would for a session in `cwd`, and return its path."""

    def save_log(session_id, cwd):
        name = re.sub("[^A-Za-z0-9]", "-", str(cwd))
        name = name if len(name) <= 200 else f"{name[:200]}-{session_id}"
        return ClaudeLog(session_id, cwd).add_user("Go").save(sandbox / ".claude" / "projects" / name)

    return save_log


def test_current_project_is_the_default(runshelf, save_claude_log, tmp_path):
    save_claude_log("s1", tmp_path)
    save_claude_log("s2", "/srv/other")
    runshelf("import")
    assert list_session_ids() == ["s1"]
    runshelf("import", "--all")
    assert list_session_ids() == ["s1", "s2"]


@pytest.mark.parametrize(("arguments", "expected"), [(["."], "found no"), ([], "no logs for")])
def test_finding_no_source_is_an_error(runshelf, arguments, expected):
    assert expected in runshelf("import", *arguments, status=1).err


def test_project_includes_only_its_subdirectories_and_worktrees(runshelf, save_claude_log, tmp_path):
    for repository in ("app", "app/vendor/lib"):
        (tmp_path / repository / ".git").mkdir(parents=True)
    included = {"root": "app", "sub": "app/web", "worktree": "app/.claude/worktrees/x", "long": "app/" + "d" * 200}
    for session_id, cwd in (included | {"sibling": "app-two", "nested": "app/vendor/lib"}).items():
        save_claude_log(session_id, tmp_path / cwd)
    runshelf("import", "-p", "app")
    assert list_session_ids() == sorted(included)


def test_projects_that_share_a_log_directory_are_distinguished(runshelf, save_claude_log, tmp_path, monkeypatch):
    (tmp_path / "公開").mkdir()
    monkeypatch.chdir(tmp_path / "公開")
    assert save_claude_log("public", tmp_path / "公開").parent == save_claude_log("secret", tmp_path / "秘密").parent
    runshelf("import")
    assert list_session_ids() == ["public"]
    assert json.loads(runshelf("report").out)["session_id"] == "public"


def test_content_directory_inside_a_path_is_skipped(runshelf, import_log):
    import_log(make_short_log())
    runshelf("import", ".")
    assert list_documents() == ["demo/s1.json"]


def test_naming_the_content_directory_imports_its_logs_and_copies_no_document(runshelf):
    ClaudeLog().add_user("Go").save(Path("content"))
    runshelf("import", "content")
    runshelf("import", "content")
    assert list_session_ids() == ["s1"]


def test_invalid_file_does_not_stop_the_others(import_log):
    for name, text in {"bad.json": "{", "package.json": "{}", "s1/tool-results/cut.json": "{", "e.jsonl": ""}.items():
        write_text_file(LOG_DIRECTORY / name, text)
    summary = import_log(make_short_log(), status=1)
    assert "bad.json: not valid JSON" in summary
    assert "1 new, 1 with no conversation, 1 unrelated and skipped, 1 refused" in summary


def test_unreadable_file_does_not_stop_the_others(runshelf, monkeypatch):
    def deny_locked_paths(function):
        def call_function(path, *arguments, **options):
            if "locked" in str(path):
                raise PermissionError(13, "Permission denied")
            return function(path, *arguments, **options)

        return call_function

    for name in ("s1.jsonl", "locked.jsonl", "locked.txt", "locked/s2.jsonl", "s1/subagents/agent-locked.jsonl"):
        ClaudeLog().add_user("Go").save(LOG_DIRECTORY, name)
    monkeypatch.setattr(Path, "open", deny_locked_paths(Path.open))
    monkeypatch.setattr(os, "scandir", deny_locked_paths(os.scandir))
    assert runshelf("import", LOG_DIRECTORY, "--jobs", 1, status=1).err.count("Permission denied") == 4
    assert list_session_ids() == ["s1"]


@pytest.mark.parametrize("config", ["", 'exclude.sessions = ["other"]'], ids=["default", "exclude"])
@pytest.mark.parametrize("has_checkout", [False, True])
@pytest.mark.parametrize(
    ("module", "function_name"),
    [
        (sources, "classify_file"),
        (pipeline, "get_start_directory"),
        (jobs, "read_session"),
        (jobs, "plan_save"),
        (jobs, "apply_save"),
    ],
)
def test_internal_error_refuses_only_its_source(
    capsys, monkeypatch, tmp_path, module, function_name, has_checkout, config
):
    function = getattr(module, function_name)

    def fail_for_one_session(*arguments):
        if "s1-broken" in repr(arguments):
            raise TypeError("unscreened text")
        return function(*arguments)

    cwd = CheckoutSession(tmp_path / "shop", {"shop.py": SHOP_SOURCE}).directory if has_checkout else "/srv/demo"
    for session_id in ("s1-broken", "s2"):
        ClaudeLog(session_id, cwd).add_user("Go").save(LOG_DIRECTORY)
    write_text_file("site.toml", config)
    monkeypatch.setattr(module, function_name, fail_for_one_session)
    # The `runshelf` fixture fails on any internal error.
    with pytest.raises(SystemExit, match="1"):
        main(["import", str(LOG_DIRECTORY), "--jobs", "1"])
    messages = capsys.readouterr().err
    assert "s1-broken.jsonl: internal error (TypeError)" in messages
    assert "unscreened text" not in messages
    assert list_session_ids() == ["s2"]


@linux_only
def test_named_pipe_is_never_opened(runshelf, tmp_path):
    log_path = ClaudeLog().add_user("Go").save(tmp_path)
    ClaudeLog(agentId="a").add_call("Glob", {}).save(tmp_path, "agent-a.jsonl")
    for name in ("agent-a.meta.json", "agent-b.jsonl", "pipe"):
        os.mkfifo(name)
    assert "pipe: not a regular file" in runshelf("import", log_path, "pipe", status=1).err
    assert list_session_ids() == ["s1"]


@linux_only
def test_file_name_may_be_invalid_utf8(runshelf):
    ClaudeLog().add_user("Go", sessionId=None).save(LOG_DIRECTORY, os.fsdecode(b"caf\xe9.jsonl"))
    ClaudeLog().add_call("Glob", {}).save(LOG_DIRECTORY, os.fsdecode(b"agent-\xe9.jsonl"))
    assert "2 new" in runshelf("import", LOG_DIRECTORY).err
