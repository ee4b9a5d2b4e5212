"""What counts toward the size limits, which are lowered here. integration/test_limits.py tests their real values."""

from compression import zstd
from pathlib import Path

import pytest

from runshelf.readers import log_files
from runshelf.readers.log_files import LogLimitError, iter_lines

from support.agents import LOG_WRITERS, make_trajectory, write_codex_log, write_lines, write_pi_log
from support.archive import write_text_file
from support.imported import LOG_DIRECTORY
from support.logs import ClaudeLog
from support.more_agents import MORE_LOG_WRITERS

MAX_BYTES = 2_000_000
LIMIT_MESSAGE = "more than 2 MB of uncompressed log data, which is the limit for one session"
OVERSIZED_TEXT = "x" * MAX_BYTES
#: One copy of this text is within the limit, and two are not.
LARGE_TEXT = "x" * 1_200_000


@pytest.fixture(autouse=True)
def low_limit(monkeypatch):
    monkeypatch.setattr(log_files, "MAX_LOG_BYTES", MAX_BYTES)


def compress_file(path):
    """Replace `path` with a zstd-compressed copy, and return the copy's path."""
    compressed_path = Path(f"{path}.zst")
    compressed_path.write_bytes(zstd.compress(path.read_bytes()))
    path.unlink()
    return compressed_path


def import_with_error(runshelf):
    return runshelf("import", LOG_DIRECTORY, "--jobs", "1", status=1).err


@pytest.mark.parametrize("is_compressed", [False, True])
@pytest.mark.parametrize("write_log", LOG_WRITERS + MORE_LOG_WRITERS)
def test_oversized_log_is_refused(runshelf, write_log, is_compressed):
    path = write_log(LOG_DIRECTORY, failure=OVERSIZED_TEXT)
    path = compress_file(path) if is_compressed else path
    assert f"{path}: {LIMIT_MESSAGE}" in import_with_error(runshelf)


def test_oversized_log_does_not_stop_other_sessions(runshelf, answer):
    write_codex_log(LOG_DIRECTORY, failure=OVERSIZED_TEXT)
    ClaudeLog("small").add_user("Go").save(LOG_DIRECTORY)
    import_with_error(runshelf)
    assert [session["id"] for session in answer("list")] == ["small"]


@pytest.mark.parametrize("is_compressed", [False, True])
def test_log_whose_first_line_is_oversized_is_refused(runshelf, is_compressed):
    path = write_lines(LOG_DIRECTORY / "run.jsonl", [{"text": OVERSIZED_TEXT}])
    path = compress_file(path) if is_compressed else path
    assert f"{path}: {LIMIT_MESSAGE}" in import_with_error(runshelf)


def test_oversized_utf16_log_is_refused(runshelf):
    path = write_pi_log(LOG_DIRECTORY, failure=LARGE_TEXT)
    path.write_bytes(path.read_text().encode("utf-16"))
    assert LIMIT_MESSAGE in import_with_error(runshelf)


def test_all_frames_of_a_compressed_log_count(runshelf):
    path = compress_file(write_codex_log(LOG_DIRECTORY, failure=LARGE_TEXT))
    path.write_bytes(2 * path.read_bytes())
    assert LIMIT_MESSAGE in import_with_error(runshelf)


def test_subagent_logs_count_toward_the_limit(runshelf):
    ClaudeLog().add_user(LARGE_TEXT).save(LOG_DIRECTORY)
    ClaudeLog(agentId="a1").add_user(LARGE_TEXT).save(LOG_DIRECTORY, "agent-a1.jsonl")
    assert LIMIT_MESSAGE in import_with_error(runshelf)


def test_saved_output_counts_once_for_each_call_that_names_it(runshelf):
    write_text_file(LOG_DIRECTORY / "s1/tool-results/b1.txt", LARGE_TEXT)
    notice = "<persisted-output>\nFull output saved to: b1.txt\n"
    ClaudeLog().add_call("Bash", {}, notice).add_call("Bash", {}, notice).save(LOG_DIRECTORY)
    assert LIMIT_MESSAGE in import_with_error(runshelf)


def test_referenced_trajectories_count_toward_the_limit(runshelf):
    write_lines(LOG_DIRECTORY / "next.json", [make_trajectory(failure=LARGE_TEXT)])
    trajectory = make_trajectory(failure=LARGE_TEXT) | {"continued_trajectory_ref": "next.json"}
    path = write_lines(LOG_DIRECTORY / "trajectory.json", [trajectory])
    assert LIMIT_MESSAGE in runshelf("report", path, status=1).err


def test_corrupt_compressed_log_in_a_directory_is_refused(runshelf):
    write_text_file(LOG_DIRECTORY / "run.jsonl.zst", "not compressed")
    assert "run.jsonl.zst: cannot be decompressed" in import_with_error(runshelf)


@pytest.mark.parametrize("first_line_length", [2**20 - 2, 2**20 - 1, 2**20, 1_500_000])
def test_line_at_the_point_of_the_size_check_is_read_whole(first_line_length):
    lines = [b"x" * first_line_length + b"\n", b"second\n"]
    Path("log").write_bytes(b"".join(lines))
    assert list(iter_lines(Path("log"))) == lines


def test_log_of_exactly_the_limit_is_read():
    Path("log").write_bytes(b"x" * MAX_BYTES)
    assert [len(line) for line in iter_lines(Path("log"))] == [MAX_BYTES]


@pytest.mark.parametrize("terminator", [b"\n", b"\r", b"\r\n"])
def test_log_with_too_many_lines_is_refused(monkeypatch, terminator):
    monkeypatch.setattr(log_files, "MAX_LOG_RECORDS", 1000)
    Path("log").write_bytes((b"x" * 1100 + terminator) * 1001)
    with pytest.raises(LogLimitError, match="more than 1,000 lines"):
        list(iter_lines(Path("log")))
