"""Time and output size of converting logs to HTML, for Runshelf, its previous release and three peers."""

import os
import shutil
import statistics
import subprocess
import time
from collections import defaultdict
from collections.abc import Callable, Collection
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

from .harness import (
    BASELINE_COMMIT,
    ROUND_COUNT,
    RUNSHELF,
    WORK_DIRECTORY,
    Command,
    create_run_directory,
    format_megabytes,
    get_total_size,
    install_baseline,
    install_package,
    print_table,
    run_commands,
)

#: Converts `logs` in the given directory to `out`, and returns the seconds that it took.
type Converter = Callable[[Path], float]

_REPLAY_DIRECTORY = WORK_DIRECTORY / "claude-replay"


def install_converters() -> dict[str, Converter]:
    """Install every tool, and return its converter by its name."""
    log_program = install_package("claude-code-log", "claude-code-log==1.7.0") / "claude-code-log"
    transcripts_program = (
        install_package("claude-code-transcripts", "claude-code-transcripts==0.6") / "claude-code-transcripts"
    )
    npm_options = ["--prefix", _REPLAY_DIRECTORY, "--no-package-lock", "--no-audit", "--no-fund", "--silent"]
    subprocess.run(["npm", "install", *npm_options, "claude-replay@0.9.0"], check=True)
    commands: dict[str, list[Command]] = {}
    for name, program in {"runshelf": RUNSHELF, f"runshelf {BASELINE_COMMIT}": install_baseline()}.items():
        commands[name] = [[program, "import", "logs"], [program, "build", "-o", "out"]]
    commands["claude-code-log"] = [[log_program, "convert", "logs", "--all-projects", "--combined", "no", "-o", "out"]]
    commands["claude-code-transcripts"] = [[transcripts_program, "all", "-s", "logs", "-o", "out", "--include-agents"]]
    converters: dict[str, Converter] = {name: partial(_run_converter, steps) for name, steps in commands.items()}
    return converters | {"claude-replay": _run_claude_replay}


def copy_logs(name: str, log_directory: Path) -> Path:
    """Return a new run directory called `name`, with a copy of `log_directory` as `logs`."""
    directory = create_run_directory(name)
    shutil.copytree(log_directory, directory / "logs")
    return directory


def measure_peers(log_directory: Path, round_count: int = ROUND_COUNT, names: Collection[str] = ()) -> None:
    """Print the cold time, unchanged time and output size of the tools `names`, or of all. They alternate."""
    converters = {name: convert for name, convert in install_converters().items() if not names or name in names}
    cold_samples, unchanged_samples = defaultdict(list), defaultdict(list)
    output_bytes = {}
    for _ in range(round_count):
        for name, convert in converters.items():
            directory = copy_logs(name, log_directory)
            cold_samples[name].append(convert(directory))
            unchanged_samples[name].append(convert(directory))
            output_bytes[name] = get_total_size(directory / "out")
    cold = {name: statistics.median(samples) for name, samples in cold_samples.items()}
    unchanged = {name: statistics.median(samples) for name, samples in unchanged_samples.items()}
    rows = [
        (
            name,
            f"{cold[name]:.2f} s ({cold[name] / cold['runshelf']:.1f}x)",
            f"{unchanged[name]:.3f} s ({unchanged[name] / unchanged['runshelf']:.1f}x)",
            f"{format_megabytes(output_bytes[name])} ({output_bytes[name] / output_bytes['runshelf']:.2f}x)",
        )
        for name in converters
    ]
    title = f"Logs to HTML, {format_megabytes(get_total_size(log_directory))}"
    print_table(title, ("Tool", "Cold", "Nothing changed", "Output"), rows)


def _run_converter(commands: list[Command], directory: Path) -> float:
    return run_commands(directory, *commands).seconds


def _run_claude_replay(directory: Path) -> float:
    """Run one claude-replay process on each core, because it converts one session at a time.

    It exits with an error for a log with no turns, so only the failure of every log is an error here.
    """
    program = _REPLAY_DIRECTORY / "node_modules" / ".bin" / "claude-replay"
    logs = [path for path in directory.glob("logs/*/*.jsonl") if not path.name.startswith("agent-")]
    (directory / "out").mkdir(exist_ok=True)

    def convert_log(log: Path) -> bool:
        page = directory / "out" / f"{log.parent.name}-{log.stem}.html"
        return subprocess.run([program, log, "-o", page], capture_output=True).returncode == 0

    start_time = time.perf_counter()
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        converted_count = sum(pool.map(convert_log, logs))
    if not converted_count:
        raise SystemExit(f"claude-replay converted none of the {len(logs)} logs in {directory / 'logs'}")
    return time.perf_counter() - start_time
