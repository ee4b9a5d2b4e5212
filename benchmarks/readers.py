"""Import throughput for each agent's logs, on one core and without the start-up time of the process."""

import shutil
from pathlib import Path

from .harness import (
    BIN_DIRECTORY,
    ROUND_COUNT,
    create_run_directory,
    format_megabytes,
    get_total_size,
    print_table,
    run_commands,
)
from .synthetic import write_log

#: The first import, of a synthetic log, loads the code. The second import is timed.
_TIMING_SCRIPT = """
import contextlib, sys, time
from pathlib import Path
from runshelf.cli import main

for source, destination in zip(sys.argv[1:], ("warm-up", "timed")):
    start_time = time.perf_counter()
    with contextlib.suppress(SystemExit):
        main(["import", source, "--into", destination, "--jobs", "1"])
Path("seconds").write_text(str(time.perf_counter() - start_time))
"""


def measure_readers(claude_code_logs: Path, other_log_directories: list[Path]) -> None:
    """Print the throughput for each directory of logs.

    Each session has a fixed cost, so each agent is also compared with Claude Code logs of the same size.
    """
    claude_code_speed, _ = _measure_throughput(claude_code_logs)
    claude_code_size = format_megabytes(get_total_size(claude_code_logs))
    rows = [("Claude Code", claude_code_size, f"{claude_code_speed / 1e6:.0f}", "", "")]
    for log_directory in other_log_directories:
        total_bytes = get_total_size(log_directory)
        speed, session_count = _measure_throughput(log_directory)
        similar_logs = _copy_logs_of_similar_size(claude_code_logs, total_bytes // session_count, session_count)
        similar_speed, _ = _measure_throughput(similar_logs)
        ratios = (f"{speed / claude_code_speed:.2f}x", f"{speed / similar_speed:.2f}x")
        rows.append((log_directory.name, format_megabytes(total_bytes), f"{speed / 1e6:.0f}", *ratios))
    headers = ("Logs", "Size", "MB a second", "Against Claude Code", "Against its logs of that size")
    print_table("Each reader", headers, rows)


def _measure_throughput(log_directory: Path) -> tuple[float, int]:
    """Return the best throughput of `ROUND_COUNT` imports in bytes a second, and the number of sessions."""
    durations = []
    for _ in range(ROUND_COUNT):
        directory = create_run_directory("reader")
        warm_up_log = write_log(directory / "logs", 0, call_count=60)
        run_commands(directory, [BIN_DIRECTORY / "python", "-c", _TIMING_SCRIPT, warm_up_log, log_directory])
        durations.append(float((directory / "seconds").read_text()))
    session_count = len(list(directory.glob("timed/[!.]*/*.json")))
    return get_total_size(log_directory) / min(durations), session_count


def _copy_logs_of_similar_size(claude_code_logs: Path, target_bytes: int, log_count: int) -> Path:
    directory = create_run_directory("similar")
    logs = [log for log in claude_code_logs.glob("*/*.jsonl") if not log.name.startswith("agent-")]
    logs.sort(key=lambda log: (abs(get_total_size(log) - target_bytes), log))
    for log in logs[:log_count]:
        shutil.copy(log, directory)
    return directory
