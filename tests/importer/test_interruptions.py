"""Imports that are interrupted, or that run at the same time."""

import errno
import json
import sys
from pathlib import Path
from textwrap import dedent

import pytest

from runshelf.common.filesystem import write_file_atomically
from runshelf.common.locks import lock_directory
from runshelf.importer import manifest, save

from support.archive import read_files
from support.commands import run_command
from support.documents import save_json
from support.imports import LOG_DIRECTORY, PHASES, STORED_PATH, read_stored
from support.locks import start_until_blocked, wait_for_status
from support.logs import ClaudeLog


def make_log(prompt_count):
    log = ClaudeLog()
    for number in range(prompt_count):
        log.add_user(f"Prompt {number}")
    return log


@pytest.fixture
def import_onto_full_disk(import_log):
    """Import a log onto a disk that is full after `write_limit` writes of documents and manifest entries."""

    def run_import(log, write_limit, *options):
        remaining_writes = iter(range(write_limit))

        def write_until_full(*arguments):
            if next(remaining_writes, None) is None:
                raise OSError(errno.ENOSPC, "No space left on device")
            write_file_atomically(*arguments)

        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(save, "write_file_atomically", write_until_full)
            patch.setattr(manifest, "write_file_atomically", write_until_full)
            assert "No space left" in import_log(log, *options, status=1)

    return run_import


@pytest.mark.parametrize("write_limits", [[0], [1], [2], [1, 1], [1, 2], [2, 0], [2, 1], [2, 1, 1]])
def test_next_import_completes_one_that_met_a_full_disk(import_log, import_onto_full_disk, write_limits):
    for prompt_count, write_limit in enumerate(write_limits, 1):
        import_onto_full_disk(make_log(prompt_count), write_limit)
    import_log(make_log(5))
    import_log(make_log(5), "--into", "clean")
    assert read_stored() == json.loads(Path("clean/demo/s1.json").read_bytes())
    STORED_PATH.unlink()
    assert "left deleted" in import_log(make_log(5))


def test_pending_manifest_entry_is_finalized_by_an_unchanged_import(import_log, import_onto_full_disk):
    import_onto_full_disk(make_log(1), 2)
    assert "1 unchanged" in import_log(make_log(1))
    STORED_PATH.unlink()
    assert "left deleted" in import_log(make_log(1))


def test_edit_is_still_detected_after_a_failed_forced_import(import_log, import_onto_full_disk):
    import_log(make_log(1))
    save_json(STORED_PATH, read_stored() | {"custom": 1})
    import_onto_full_disk(make_log(2), 1, "--force")
    assert "left as edited" in import_log(make_log(2))


def test_import_waits_for_the_lock_and_merges_what_its_holder_stored(import_log):
    import_log(make_log(1), "--phases", save_json(Path("phases.json"), PHASES), "--into", "other")
    make_log(2).save(LOG_DIRECTORY)
    with lock_directory(Path("content")):
        process = start_until_blocked("import", "logs")
        assert not STORED_PATH.exists()
        for path in Path("other").iterdir():
            path.move_into("content")
    assert wait_for_status(process) == 0
    assert len(read_stored()["spans"]) == 2
    assert read_stored()["phases"]["lanes"][0]["name"] == "CI"


def test_git_ignores_the_lock():
    run_command("git", "init")
    with lock_directory(Path("site/content")):
        assert any(Path("site/content").iterdir())
        assert run_command("git", "status", "--porcelain").stdout == ""


def test_lock_removes_the_empty_directories_that_it_created():
    with lock_directory(Path("site/content")):
        assert Path("site/content").is_dir()
    assert not Path("site").exists()


def test_files_left_by_a_killed_import_are_removed(import_log):
    for name in (".runshelf-lock/lock", ".runshelf-lock/.gitignore", "demo/.ab12.runshelf-partial"):
        save_json(Path("content", name), {})
    import_log(make_log(1))
    import_log(make_log(1), "--into", "clean")
    assert read_files("content") == read_files("clean")


@pytest.mark.skipif(sys.platform != "linux", reason="only a forked worker inherits the patch")
def test_killed_worker_costs_only_its_own_source():
    for session_id in ("s1", "s2", "s3"):
        log = ClaudeLog(session_id)
        log.add_user("Go")
        log.save(LOG_DIRECTORY)
    script = """
        import os, signal
        from runshelf.cli import main
        from runshelf.importer import jobs
        read_session = jobs.read_session
        def kill_or_read(logs, *arguments):
            if logs.session_id == "s2":
                os.kill(os.getpid(), signal.SIGKILL)
            return read_session(logs, *arguments)
        jobs.read_session = kill_or_read
        main()
    """
    process = run_command(sys.executable, "-c", dedent(script), "import", LOG_DIRECTORY, "--jobs", "2", status=1)
    assert "s2.jsonl: the process that imported it died" in process.stderr
    assert sorted(path.stem for path in Path("content/demo").glob("*.json")) == ["s1", "s3"]
