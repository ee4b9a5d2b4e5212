"""How build time and memory grow with the number of sessions and with the size of one document."""

import shutil
import statistics
from itertools import batched
from pathlib import Path

from .harness import (
    ROUND_COUNT,
    RUNSHELF,
    Command,
    create_run_directory,
    format_megabytes,
    get_total_size,
    measure_median_seconds,
    print_table,
    run_commands,
)
from .synthetic import write_log

CALLS_PER_SESSION = 60
_BUILD: Command = [RUNSHELF, "build"]


def import_synthetic_sessions(directory: Path, session_indexes: range, call_count: int = CALLS_PER_SESSION) -> None:
    """Import a synthetic session of `call_count` calls for each of `session_indexes` into `directory / "content"`."""
    for batch in batched(session_indexes, 1000, strict=False):
        for session_index in batch:
            write_log(directory / "logs", session_index, call_count)
        run_commands(directory, [RUNSHELF, "import", "logs"])
        shutil.rmtree(directory / "logs")


def measure_scale() -> None:
    """Print the time, memory and output size of builds of 1,000 sessions and of 10,000."""
    rows = []
    baseline = None
    for session_count in (1000, 10_000):
        directory = create_run_directory("scale")
        import_synthetic_sessions(directory, range(session_count))
        shutil.rmtree(directory / "cache")
        cold = run_commands(directory, _BUILD)
        baseline = baseline or cold
        unchanged_seconds = measure_median_seconds(directory, _BUILD)
        added_seconds = _measure_added_session(directory, session_count)
        rows.append(
            (
                f"{session_count:,}",
                f"{cold.seconds:.1f} s ({cold.seconds / baseline.seconds:.1f}x)",
                f"{format_megabytes(cold.peak_bytes)} ({cold.peak_bytes / baseline.peak_bytes:.1f}x)",
                f"{unchanged_seconds:.2f} s",
                f"{added_seconds:.2f} s ({added_seconds / cold.seconds:.1%})",
                format_megabytes(get_total_size(directory / "public")),
            )
        )
        shutil.rmtree(directory)
    headers = ("Sessions", "Cold", "Peak memory", "Nothing changed", "One added", "Output")
    print_table(f"`build`, {CALLS_PER_SESSION} calls a session", headers, rows)


def measure_memory() -> None:
    """Print the time and the peak memory of rendering one document of 50,000 calls."""
    directory = create_run_directory("memory")
    import_synthetic_sessions(directory, range(1), call_count=50_000)
    (document,) = directory.glob("content/*/*.json")
    document_bytes = get_total_size(document)
    commands: dict[str, Command] = {
        "build": _BUILD,
        "report --from-json": [RUNSHELF, "report", "--format", "html", "--from-json", document],
    }
    rows = []
    for name, command in commands.items():
        seconds, peak_bytes = run_commands(directory, command)
        memory = f"{format_megabytes(peak_bytes)} ({peak_bytes / document_bytes:.1f}x)"
        rows.append((f"`{name}`", f"{seconds:.1f} s", memory))
    print_table(f"One document of {format_megabytes(document_bytes)}", ("Command", "Time", "Peak memory"), rows)


def _measure_added_session(directory: Path, first_index: int) -> float:
    """Return the median time of a build after one new session was imported."""
    durations = []
    for session_index in range(first_index, first_index + ROUND_COUNT):
        import_synthetic_sessions(directory, range(session_index, session_index + 1))
        durations.append(run_commands(directory, _BUILD).seconds)
    return statistics.median(durations)
