"""Runs commands in subprocesses, measures their time and memory, and prints Markdown tables."""

import os
import shutil
import statistics
import subprocess
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

REPOSITORY = Path(__file__).parents[1]
WORK_DIRECTORY = REPOSITORY / "build" / "bench"
BIN_DIRECTORY = WORK_DIRECTORY / "runshelf" / "bin"
RUNSHELF = BIN_DIRECTORY / "runshelf"
ROUND_COUNT = 5
#: The commit of release 0.2.0, which the working tree is compared with.
BASELINE_COMMIT = "aea1569"

type Command = Sequence[str | Path]


class Measurement(NamedTuple):
    """The wall-clock time of some commands, and the largest resident size of any one of their processes."""

    seconds: float
    peak_bytes: int


def install_package(environment_name: str, *pip_arguments: str | Path) -> Path:
    """Run `pip install` with `pip_arguments` in a virtual environment of its own, and return its `bin` directory."""
    bin_directory = WORK_DIRECTORY / environment_name / "bin"
    if not bin_directory.exists():
        subprocess.run([sys.executable, "-m", "venv", bin_directory.parent], check=True)
    subprocess.run([bin_directory / "pip", "install", "-qq", *pip_arguments], check=True)
    return bin_directory


def install_baseline() -> Path:
    """Install `BASELINE_COMMIT`, and return the path of its `runshelf` command."""
    return install_package(BASELINE_COMMIT, f"git+{REPOSITORY.as_uri()}@{BASELINE_COMMIT}") / "runshelf"


def create_run_directory(name: str) -> Path:
    """Return an empty directory called `name`, deleting an earlier one."""
    directory = WORK_DIRECTORY / "runs" / name
    shutil.rmtree(directory, ignore_errors=True)
    directory.mkdir(parents=True)
    return directory


def run_commands(directory: Path, *commands: Command) -> Measurement:
    """Run `commands` in sequence in `directory`, which also contains their cache. Exit if one of them fails."""
    environment = os.environ | {"RUNSHELF_CACHE_DIR": str(directory / "cache")}
    launcher = [sys.executable, "-S", Path(__file__).with_name("launch.py")]
    total_seconds, peak_bytes = 0.0, 0
    for command in commands:
        process = subprocess.run([*launcher, *command], cwd=directory, env=environment, capture_output=True, text=True)
        if process.returncode:
            sys.exit(
                f"{' '.join(map(str, command))} exited with status {process.returncode}:\n{process.stderr[-2000:]}"
            )
        seconds, resident_bytes = process.stdout.split()
        total_seconds += float(seconds)
        peak_bytes = max(peak_bytes, int(resident_bytes))
    return Measurement(total_seconds, peak_bytes)


def compute_median(measure: Callable[[], float], round_count: int = ROUND_COUNT) -> float:
    """Call `measure` `round_count` times, and return the median result."""
    return statistics.median(measure() for _ in range(round_count))


def measure_median_seconds(directory: Path, command: Command) -> float:
    """Return the median time of `ROUND_COUNT` runs of `command` in `directory`."""
    return compute_median(lambda: run_commands(directory, command).seconds)


def expand_command(command_line: str, placeholders: dict[str, str | Path]) -> Command:
    """Return the `runshelf` command with the words of `command_line`, each of `placeholders` replaced by its value."""
    return [RUNSHELF, *(placeholders.get(word, word) for word in command_line.split())]


def get_total_size(path: Path) -> int:
    """Return the size in bytes of the file at `path`, or of all files under it."""
    return sum(file.stat().st_size for file in (path, *path.rglob("*")) if file.is_file())


def format_megabytes(byte_count: float) -> str:
    """Return `byte_count` in decimal megabytes, such as `1.5 MB`."""
    return f"{byte_count / 1e6:,.1f} MB"


def print_table(title: str, headers: Sequence[str], rows: Sequence[Sequence[object]]) -> None:
    """Print `rows` as a Markdown table under the heading `title`."""
    print(f"\n### {title}\n")
    for row in (headers, ["---"] * len(headers), *rows):
        print("| " + " | ".join(map(str, row)) + " |", flush=True)


def print_timing_table(title: str, columns: dict[str, dict[str, float]]) -> None:
    """Print a row for each command. `columns` maps a column's header to the seconds that each command took."""
    command_names = next(iter(columns.values()))
    rows = [(f"`{name}`", *(f"{seconds[name]:.2f} s" for seconds in columns.values())) for name in command_names]
    print_table(title, ("Command", *columns), rows)
