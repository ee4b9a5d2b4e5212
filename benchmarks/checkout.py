"""Import time of 50 sessions against a checkout of 5,000 files and 1,000 commits, with few writes and with many."""

import json
import shlex
import shutil
import subprocess
import sys
from collections import Counter
from collections.abc import Iterator
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from .harness import RUNSHELF, create_run_directory, print_table, run_commands

FILE_COUNT = 5000
COMMIT_COUNT = 1000
SESSION_COUNT = 50
FUNCTIONS_PER_FILE = 30
START_SECONDS = 1_790_000_000
#: Each edit replaces the constant in the function with this index by `EDITED_VALUE`.
EDITED_FUNCTION_INDEX = 7
EDITED_VALUE = "999_999"
#: By file extension: the header of a file, and the template of one function.
LANGUAGES = {
    "py": ("", "def step_{n}(items):\n    kept = [item for item in items if item]\n    return len(kept) + {value}\n"),
    "ts": ("", "export function step{n}(items: number[]) {{\n  return items.filter(Boolean).length + {value};\n}}\n"),
    "go": ("package p\n\n", "func Step{n}(items []int) int {{\n\tcount := len(items)\n\treturn count + {value}\n}}\n"),
    "rs": (
        "",
        "pub fn step_{n}(items: &[u32]) -> usize {{\n    items.iter().filter(|i| **i > 0).count() + {value}\n}}\n",
    ),
    "md": ("# Steps\n\n", "## Step {n}\n\nCount the items that are kept, and then add {value} to that count.\n"),
}


def measure_checkout() -> None:
    """Print the time, the number of scans and the number of git processes of each import."""
    checkout = create_run_directory("checkout").resolve() / "project"
    subprocess.run(["git", "init", "-q", "-b", "main", checkout], check=True)
    history = "".join(_generate_history()).encode()
    subprocess.run(["git", "-C", checkout, "fast-import", "--quiet"], input=history, check=True)
    subprocess.run(["git", "-C", checkout, "reset", "-q", "--hard"], check=True)
    rows = []
    for write_count in (100, COMMIT_COUNT):
        directory = checkout.with_name(f"writes-{write_count}")
        _write_logs(directory / "logs", checkout, write_count // SESSION_COUNT)
        git_log = _install_git_wrapper(directory / "bin")
        measurement = run_commands(directory, ["env", f"PATH={directory / 'bin'}", RUNSHELF, "import", "logs"])
        _require_verified_writes(directory / "content/project", write_count)
        git_commands = git_log.read_text().splitlines()
        # Each scan starts with one `git ls-files`.
        scan_count = sum("ls-files" in command for command in git_commands)
        rows.append((f"{write_count:,}", f"{measurement.seconds:.2f} s", scan_count, len(git_commands)))
    print_table("A checkout", ("Writes", "`import`", "Scans", "Git processes"), rows)


def _require_verified_writes(project_directory: Path, expected_count: int) -> None:
    reports = [json.loads(path.read_bytes()) for path in project_directory.glob("*.json")]
    state_counts = Counter(write["landed"]["state"] for report in reports for write in report["writes"])
    if state_counts != {"verified": expected_count}:
        sys.exit(f"expected {expected_count} verified writes, got {dict(state_counts)}")


def _generate_file(file_index: int, is_edited: bool) -> tuple[str, str]:
    """Return the path and the text of a file, before or after its one edit."""
    extension = list(LANGUAGES)[file_index % len(LANGUAGES)]
    header, template = LANGUAGES[extension]
    values = [f"{file_index}_{index:03}" for index in range(FUNCTIONS_PER_FILE)]
    if is_edited:
        values[EDITED_FUNCTION_INDEX] = EDITED_VALUE
    functions = (template.format(n=index, value=value) for index, value in enumerate(values))
    return f"part{file_index // 50}/file{file_index}.{extension}", header + "\n".join(functions)


def _generate_history() -> Iterator[str]:
    """Yield `git fast-import` input: a commit of all files, then one commit a minute that edits one file."""
    yield from _generate_commit("Start", -1, [_generate_file(index, is_edited=False) for index in range(FILE_COUNT)])
    for index in range(COMMIT_COUNT):
        yield from _generate_commit(f"Change file {index}", index, [_generate_file(index, is_edited=True)])


def _generate_commit(subject: str, minute: int, files: list[tuple[str, str]]) -> Iterator[str]:
    yield f"commit refs/heads/main\ncommitter Bench <bench@example.com> {START_SECONDS + 60 * minute + 30} +0000\n"
    yield f"data {len(subject)}\n{subject}\n"
    for path, text in files:
        yield f"M 100644 inline {path}\ndata {len(text)}\n{text}\n"


def _write_logs(log_directory: Path, checkout: Path, writes_per_session: int) -> None:
    """Write one log for each session, which reads and edits the files of its range of commits."""
    log_directory.mkdir(parents=True)
    for session_index in range(SESSION_COUNT):
        session_id = f"s{session_index}"
        first_index = session_index * (COMMIT_COUNT // SESSION_COUNT)
        with (log_directory / f"{session_id}.jsonl").open("w") as log:
            for file_index in range(first_index, first_index + writes_per_session):
                log.writelines(json.dumps(line) + "\n" for line in _generate_edit(session_id, checkout, file_index))


def _generate_edit(session_id: str, checkout: Path, file_index: int) -> Iterator[dict[str, Any]]:
    """Yield the log lines of a Read and an Edit of one file."""
    path, original_text = _generate_file(file_index, is_edited=False)
    timestamp = datetime.fromtimestamp(START_SECONDS + 60 * file_index, UTC)
    common_keys = {"sessionId": session_id, "cwd": str(checkout), "timestamp": f"{timestamp:%Y-%m-%dT%H:%M:%S}.000Z"}
    old_value = f"{file_index}_{EDITED_FUNCTION_INDEX:03}"
    results = {
        "Read": {"type": "text", "file": {"content": original_text}},
        "Edit": {"oldString": old_value, "newString": EDITED_VALUE, "originalFile": original_text},
    }
    for tool, result in results.items():
        call_id = f"{tool}-{file_index}"
        tool_use = {"type": "tool_use", "id": call_id, "name": tool, "input": {"file_path": str(checkout / path)}}
        tool_result = {"type": "tool_result", "tool_use_id": call_id, "content": "Done"}
        yield common_keys | {"type": "assistant", "uuid": f"a-{call_id}", "message": {"content": [tool_use]}}
        user_line = {"type": "user", "uuid": call_id, "message": {"content": [tool_result]}, "toolUseResult": result}
        yield common_keys | user_line


def _install_git_wrapper(bin_directory: Path) -> Path:
    """Write a `git` script to `bin_directory` that logs its arguments, and return the path of that log."""
    bin_directory.mkdir()
    log_path, wrapper = bin_directory / "calls.txt", bin_directory / "git"
    real_git = shlex.quote(shutil.which("git") or "git")
    wrapper.write_text(f'#!/bin/sh\necho "$*" >> {shlex.quote(str(log_path))}\nexec {real_git} "$@"\n')
    wrapper.chmod(0o755)
    return log_path
