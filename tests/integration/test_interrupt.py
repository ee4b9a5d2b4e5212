"""Ctrl-C, which a terminal sends to the command and to its worker processes."""

import os
import signal
import subprocess
import time
from pathlib import Path

import pytest

from support.archive import read_files
from support.commands import RUNSHELF
from support.logs import ClaudeLog


def run_and_interrupt(*arguments, list_started_files):
    """Run the command, interrupt it once `list_started_files()` yields a file, and return its standard error."""
    with subprocess.Popen([*RUNSHELF, *arguments], stderr=subprocess.PIPE, text=True, process_group=0) as process:
        while not any(list_started_files()):
            assert process.poll() is None, process.stderr.read()
            time.sleep(0.002)
        os.killpg(process.pid, signal.SIGINT)
        # The pipe closes only when every worker has exited.
        _, stderr = process.communicate(timeout=60)
    assert process.returncode == 130, stderr
    return stderr


@pytest.fixture
def logs():
    for session_index in range(60):
        log = ClaudeLog(f"s{session_index}").add_user("Count")
        for call_index in range(30):
            log.add_call("Bash", {"command": f"seq {call_index}"}, "\n".join(map(str, range(call_index))))
        log.save(Path("logs"))


def test_an_interrupted_import_prints_one_line_and_the_next_import_completes_it(runshelf, logs):
    stderr = run_and_interrupt(
        "import", "logs", "--jobs", "2", list_started_files=lambda: Path("content").glob("*/s*.json")
    )
    assert stderr.strip() == "error: interrupted"
    runshelf("import", "logs")
    runshelf("import", "logs", "--into", "clean-content")
    assert read_files("content") == read_files("clean-content")


def test_an_interrupted_build_prints_one_line_and_the_next_build_completes_it(runshelf, logs):
    runshelf("import", "logs")
    stderr = run_and_interrupt(
        "build", "--jobs", "2", list_started_files=lambda: Path("public").glob(".runshelf-partial/*")
    )
    assert stderr.strip() == "error: interrupted"
    runshelf("build")
    runshelf("build", "-o", "clean")
    assert read_files("public") == read_files("clean")
