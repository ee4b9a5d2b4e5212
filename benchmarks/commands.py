"""The time of each single-session command and Python function, from the start of the process to its exit."""

from pathlib import Path

from .harness import (
    BIN_DIRECTORY,
    RUNSHELF,
    Command,
    create_run_directory,
    expand_command,
    format_megabytes,
    get_total_size,
    measure_median_seconds,
    print_timing_table,
    run_commands,
)
from .synthetic import write_log

_COMMAND_LINES = (
    "--help",
    "import LOG --force",
    "build --force",
    "report LOG",
    "report LOG --format html",
    "report --format html --from-json FILE",
    "report FILE --format md",
    "report FILE --max-bytes 20000",
    "trace LOG",
    "trace FILE --format chrome",
    "share FILE --out share.html",
    "screen --check FILE",
    "check public",
)
_PYTHON_CALLS = ("runshelf.render(FILE)", "runshelf.build(force=True)")


def measure_commands() -> None:
    """Print the time of each command on a session of 60 calls and on one of 5,000."""
    columns = {}
    for call_count in (60, 5000):
        directory = create_run_directory("commands")
        log = write_log(directory / "logs", 0, call_count, seed=1)
        run_commands(directory, [RUNSHELF, "import", log], [RUNSHELF, "build"])
        (document,) = directory.glob("content/*/*.json")
        header = f"{call_count:,} calls, {format_megabytes(get_total_size(document))}"
        commands = _build_commands(log, document)
        columns[header] = {name: measure_median_seconds(directory, command) for name, command in commands.items()}
    print_timing_table("Each command, on one session", columns)


def _build_commands(log: Path, document: Path) -> dict[str, Command]:
    commands = {line: expand_command(line, {"LOG": log, "FILE": document}) for line in _COMMAND_LINES}
    for call in _PYTHON_CALLS:
        commands[call] = [BIN_DIRECTORY / "python", "-c", f"import runshelf; FILE = {str(document)!r}; {call}"]
    return commands
