"""The build never destroys a user's file, and recovers from any interruption."""

import errno
import json
import shutil
import signal
import subprocess
import sys
from itertools import count
from pathlib import Path

import pytest

from runshelf.common import cache, github_limits
from runshelf.common.locks import lock_directory
from runshelf.site.output import StagingDirectory

from support.archive import make_session, read_all_text, read_files, store_documents, write_note, write_text_file
from support.commands import RUNSHELF
from support.locks import start_until_blocked, wait_for_status

MANIFEST_PATH = Path("public/.runshelf-manifest.json")

KILL_AFTER_RENAMES = """
replace, remaining = os.replace, {rename_count}

def replace_or_die(*arguments):
    global remaining
    if remaining == 0:
        os.kill(os.getpid(), signal.SIGKILL)
    remaining -= 1
    replace(*arguments)

os.replace = replace_or_die
"""
KILL_WORKERS = """
from runshelf.site.output import StagingDirectory

parent_pid, put = os.getpid(), StagingDirectory.put

def put_or_die(*arguments):
    if os.getpid() != parent_pid:
        os.kill(os.getpid(), signal.SIGKILL)
    put(*arguments)

StagingDirectory.put = put_or_die
"""


@pytest.fixture(autouse=True)
def content(sandbox):
    store_documents(make_session("a", "Aardvark"), make_session("b", "Bandicoot", hours=1, project="other"))


@pytest.fixture
def build_clean(build):
    """Return a function that builds into an empty directory without the cache, and returns the files."""

    def build_and_read():
        shutil.rmtree("clean", ignore_errors=True)
        build("-o", "clean", "--force")
        return read_files("clean")

    return build_and_read


def run_patched_build(patch_code, job_count):
    """Run `patch_code` and then a build in a subprocess, and return the completed process."""
    script = f"import os, signal\n{patch_code}\nfrom runshelf.cli import main\nmain()"
    return subprocess.run(
        [sys.executable, "-c", script, "build", f"--jobs={job_count}"], capture_output=True, text=True
    )


def raise_disk_full(*_):
    raise OSError(errno.ENOSPC, "No space left on device")


@pytest.mark.parametrize("output", [".", "content", "content/public", "link/public", "themes/mine/out"])
def test_output_that_overlaps_an_input_is_refused(runshelf, output):
    write_text_file("site.toml", 'theme = "mine"')
    write_text_file("themes/mine/styles/custom.css", "")
    Path("link").symlink_to("content")
    expected = read_files(".")
    assert "overlaps" in runshelf("build", "-o", output, status=1).err
    assert read_files(".") == expected


def test_cache_inside_the_output_is_refused(runshelf, monkeypatch):
    monkeypatch.setenv("RUNSHELF_CACHE_DIR", "public/cache")
    assert "overlaps the cache" in runshelf("build", status=1).err
    assert not Path("public").exists()


@pytest.mark.parametrize("options", [(), ("--force",)])
def test_non_empty_output_without_a_manifest_is_refused(runshelf, options):
    write_text_file("public/index.html", "mine")
    assert "not built by Runshelf" in runshelf("build", *options, status=1).err
    assert read_files() == {"index.html": b"mine"}


def test_unmanaged_files_survive_builds(build):
    write_text_file("public/.git/HEAD", "ref")
    write_text_file("public/CNAME", "example.org")
    build()
    write_text_file("public/sessions/b/mine.txt", "mine")
    Path("content/b.json").unlink()
    build()
    assert {"CNAME", ".git/HEAD", "sessions/b/mine.txt"} <= set(read_files())
    assert "sessions/b/report.html" not in read_files()


def test_new_page_does_not_replace_an_unmanaged_file(runshelf, build):
    build()
    write_text_file("public/notes/about.html", "mine")
    expected = read_files()
    write_note("about.md", "About")
    assert "will not replace it" in runshelf("build", status=1).err
    assert read_files() == expected


@pytest.mark.parametrize(
    ("withdraw_session", "status"),
    [
        pytest.param(lambda: Path("content/b.json").unlink(), 0, id="deleted"),
        pytest.param(lambda: write_text_file("content/b.json", "{"), 1, id="refused"),
        pytest.param(lambda: write_note("b.md", "Bandicoot", session="b", draft=True), 0, id="draft"),
        pytest.param(lambda: write_text_file("site.toml", 'exclude.sessions = ["b"]'), 0, id="session excluded"),
        pytest.param(lambda: write_text_file("site.toml", 'exclude.projects = ["oth*"]'), 0, id="project excluded"),
    ],
)
def test_withdrawn_session_is_removed_with_or_without_the_cache(build, monkeypatch, withdraw_session, status):
    write_text_file("site.toml", 'base_url = "https://example.org/runs"\n')
    build()
    assert "bandicoot" in read_all_text().lower()
    shutil.copytree("public", "clone")
    withdraw_session()
    build(status=status)
    monkeypatch.setenv("RUNSHELF_CACHE_DIR", "empty-cache")
    build("-o", "clone", status=status)
    assert "bandicoot" not in read_all_text().lower()
    assert read_files("clone") == read_files()
    assert [path.name for path in Path("clone/sessions").iterdir()] == ["a"]


def test_paths_added_to_the_manifest_are_not_deleted(build, tmp_path):
    build()
    user_files = [
        write_text_file(path, "keep") for path in ("outside/index.html", "public/.git/config", "public/CNAME")
    ]
    Path("public/sessions/link").symlink_to(tmp_path / "outside")
    absolute_path = str(tmp_path / "outside/index.html")
    added_paths = ["../outside/index.html", absolute_path, "sessions/link/index.html", ".git/config", "CNAME"]
    manifest = json.loads(MANIFEST_PATH.read_text())
    MANIFEST_PATH.write_text(json.dumps(manifest | {"files": manifest["files"] + added_paths}))
    build()
    assert [path.read_text() for path in user_files] == ["keep"] * 3
    assert json.loads(MANIFEST_PATH.read_text()) == manifest


def test_damaged_manifest_stops_the_build(runshelf, build):
    build()
    MANIFEST_PATH.write_text("<<<<<<< HEAD")
    assert "damaged" in runshelf("build", status=1).err


def test_nothing_is_written_through_a_symlink_in_the_output(runshelf, build, tmp_path):
    build()
    Path("outside").mkdir()
    Path("public/sessions/c").symlink_to(tmp_path / "outside")
    store_documents(make_session("c"))
    assert "a symbolic link" in runshelf("build", status=1).err
    assert read_files("outside") == {}


def test_full_disk_leaves_the_output_unchanged(runshelf, build, build_clean, monkeypatch):
    build()
    previous_files = read_files()
    store_documents(make_session("c"))
    put, call_numbers = StagingDirectory.put, count(1)

    def fail_after_three_files(*arguments):
        if next(call_numbers) > 3:
            raise_disk_full()
        put(*arguments)

    with monkeypatch.context() as patch:
        patch.setattr(StagingDirectory, "put", fail_after_three_files)
        assert "No space left" in runshelf("build", status=1).err
    assert read_files() == previous_files
    build()
    assert read_files() == build_clean()


def test_full_disk_error_names_the_cache_directory(runshelf, sandbox, monkeypatch):
    monkeypatch.setattr(cache, "write_file_atomically", raise_disk_full)
    error = runshelf("build", status=1).err
    assert str(sandbox / "cache") in error
    assert "No space left" in error


def test_build_after_a_kill_at_any_step_equals_a_clean_build(build, build_clean):
    build()
    expected = build_clean()
    partial_publication_count = 0
    for rename_count in count(0, 2):
        store_documents(make_session("c", project="new"), make_session("a", "Changed"))
        process = run_patched_build(KILL_AFTER_RENAMES.format(rename_count=rename_count), job_count=1)
        if process.returncode == 0:
            break
        assert process.returncode == -signal.SIGKILL, process.stderr
        partial_publication_count += Path("public/sessions/c").exists()
        Path("content/c.json").unlink()
        store_documents(make_session("a", "Aardvark"))
        build()
        assert read_files() == expected
        assert not Path("public/sessions/c").exists()
    assert partial_publication_count > 0


def test_killed_worker_stops_the_build_and_the_next_build_is_complete(build, build_clean):
    store_documents(make_session("c"))
    process = run_patched_build(KILL_WORKERS, job_count=2)
    assert process.returncode == 1
    assert "worker process died" in process.stderr
    assert not Path("public").exists()
    build()
    assert read_files() == build_clean()


def test_concurrent_builds_run_one_after_the_other(build_clean):
    command = [*RUNSHELF, "build", "--jobs", "1", "--json"]
    processes = [subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) for _ in range(2)]
    built_counts = [json.loads(process.communicate()[0])["built"] for process in processes]
    assert sorted(built_counts) == [0, 2]
    assert read_files() == build_clean()


def test_blocked_build_recreates_the_directory_that_the_lock_holder_removed(build_clean):
    with lock_directory(Path("public")):
        process = start_until_blocked("build", "--jobs", "1")
        assert not Path("public/index.html").exists()
    assert wait_for_status(process) == 0
    assert read_files() == build_clean()


def test_unchanged_build_warns_about_github_size_limits(build, monkeypatch):
    site_size = build()["size"]
    monkeypatch.setattr(github_limits, "MAX_FILE_BYTES", Path("public/search.html").stat().st_size - 1)
    monkeypatch.setattr(github_limits, "MAX_SITE_BYTES", site_size - 1)
    *file_warnings, site_warning = build()["warnings"]
    (search_warning,) = (warning for warning in file_warnings if "search.html" in warning)
    assert "100 MiB" in search_warning
    assert "screen.drop" in search_warning
    assert "1 GB" in site_warning
