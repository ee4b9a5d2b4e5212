"""The time of the query commands, with a warm cache, and of the hook."""

import subprocess
from pathlib import Path

from .harness import (
    BIN_DIRECTORY,
    RUNSHELF,
    Command,
    create_run_directory,
    expand_command,
    measure_median_seconds,
    print_timing_table,
    run_commands,
)
from .scale import CALLS_PER_SESSION, import_synthetic_sessions
from .synthetic import get_unique_word

_COMMAND_LINES = (
    "list",
    "search RARE",
    "search return self",
    "show ID",
    "stats",
    "stats --failures",
    "why FILE:LINE",
    "compare ID OTHER",
    "export sessions",
    "export calls",
    "export responses",
)
#: Many synthetic sessions edit this file.
_EDITED_FILE = "lib/argparse.py"


def measure_queries() -> None:
    """Print the time of each query on 20 sessions and on 1,000."""
    columns = {}
    for session_count in (20, 1000):
        directory = create_run_directory("queries")
        import_synthetic_sessions(directory, range(session_count))
        _commit_edited_file(directory)
        commands = _build_commands(directory)
        seconds = {"list (the first time)": run_commands(directory, commands["list"]).seconds}
        seconds |= {name: measure_median_seconds(directory, command) for name, command in commands.items()}
        columns[f"{session_count:,} sessions"] = seconds
    print_timing_table(f"Queries, {CALLS_PER_SESSION} calls a session", columns)


def _commit_edited_file(directory: Path) -> None:
    path = directory / _EDITED_FILE
    path.parent.mkdir()
    path.write_text("import os  # checked\n")
    git = ["git", "-C", directory, "-c", "user.name=Bench", "-c", "user.email=bench@example.com"]
    for arguments in (["init", "-q"], ["add", _EDITED_FILE], ["commit", "-qm", "Start"]):
        subprocess.run([*git, *arguments], check=True)


def _build_commands(directory: Path) -> dict[str, Command]:
    first_id, second_id, *_ = sorted(path.stem for path in directory.glob("content/project-*/*.json"))
    placeholders: dict[str, str | Path] = {
        "ID": first_id,
        "OTHER": second_id,
        "RARE": get_unique_word(3, CALLS_PER_SESSION),
        "FILE:LINE": f"{_EDITED_FILE}:1",
    }
    commands = {line: expand_command(line, placeholders) for line in _COMMAND_LINES}
    python_code = "import runshelf; runshelf.open_archive().sessions()"
    commands["open_archive().sessions()"] = [BIN_DIRECTORY / "python", "-c", python_code]
    # The site directory does not exist, so the import that the hook starts exits at once and reads no real log.
    commands["the hook"] = [RUNSHELF, "hook", "run", directory / "missing"]
    return commands
