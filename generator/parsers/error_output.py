"""Extraction of the exit code and a one-line failure reason from a failed call's output."""

import re
from collections.abc import Sequence
from itertools import pairwise

from ..common.text import collapse_to_line, strip_ansi_escapes

MAX_REASON_LENGTH = 200
#: Only this many lines at the start and at the end of a long output are searched.
_SEARCHED_LINE_COUNT = 400
#: Patterns of error lines, from the most specific to the least.
_ERROR_PATTERNS = [
    re.compile(pattern)
    for pattern in (
        r"^(?:E {2,})?(?:[\w.]+\.)?\w*(?:Error|Exception)(?: \[\w+\])?: \S|^(?:panic|fatal|fatal error): "
        r"|^(?:--- FAIL: |FAILED |CONFLICT )|panicked at ",
        r"(?i)\berror(?:\[\w+\]| [A-Z]+\d+)?: \S|^\S+\.\w+:\d+:\d+: \S|: (?:command )?not found|no such file or dir"
        r"|permission denied|\[rejected\]|no matches found|timed out",
        r"^(?:FAIL|✗|✘|×|❌|not ok)\s+\S|\b[1-9]\d* (?:failed|failing|errors?)\b",
        r"(?i)(?<![\w/.-])(?<!\b0 )(?<!no )(?:error|failed|cannot|can't|could not|couldn't|unable to|invalid|unknown"
        r"|not found|not a|does not exist|denied|refused|unexpected|usage:)(?![\w/(-])",
    )
]
#: These lines only state the consequence of an error. The preceding line names the program that failed.
_CONSEQUENCE = re.compile(r"fatal: (?:failed to write commit object|Could not read from remote repository)")
#: The line below the message of a diagnostic, as Ruff prints it.
_DIAGNOSTIC_LOCATION = re.compile(r"--> \S+:\d+:\d+")
_ERROR_COUNT = re.compile(r"Found \d+ errors?\b")
_EXIT_CODE = re.compile(r"(?:Error: )?Exit code:? (-?\d{1,10})\b", re.I)


def parse_exit_code(message: str, output: Sequence[str]) -> int | None:
    """Return the exit code stated at the start of `message` or of the first `output` line, if any."""
    match = _EXIT_CODE.match(message)
    if match is None and output:
        match = _EXIT_CODE.match(output[0])
    return int(match[1]) if match else None


def extract_failure_reason(message: str, output: Sequence[str], *, is_command: bool) -> str:
    """Return one line that explains a failure, from the call's error `message` and its `output` lines.

    A tool's `message` states the reason. With `is_command`, `message` is only the start of whatever the command
    printed, so `output` is searched for the most specific error line.
    """
    if not (is_command and output):
        return collapse_to_line(message or next(filter(str.strip, output), ""), MAX_REASON_LENGTH)
    searched_lines = output
    if len(output) > 2 * _SEARCHED_LINE_COUNT:
        searched_lines = [*output[:_SEARCHED_LINE_COUNT], *output[-_SEARCHED_LINE_COUNT:]]
    lines = [strip_ansi_escapes(line[: 2 * MAX_REASON_LENGTH]).strip() for line in searched_lines]
    for pattern in _ERROR_PATTERNS:
        if error_line := next(filter(pattern.search, lines), None):
            if _CONSEQUENCE.match(error_line):
                preceding_lines = list(filter(None, lines[: lines.index(error_line)]))
                error_line = "; ".join([*(line.rstrip(".") for line in preceding_lines[-1:]), error_line])
            elif _ERROR_COUNT.match(error_line):
                messages = (line for line, next_line in pairwise(lines) if _DIAGNOSTIC_LOCATION.match(next_line))
                error_line = next(filter(None, messages), error_line)
            # pytest prefixes the lines of an error with `E`.
            return collapse_to_line(error_line.removeprefix("E  "), MAX_REASON_LENGTH)
    exit_code = parse_exit_code(message, output)
    return collapse_to_line(message, MAX_REASON_LENGTH) if exit_code is None else f"Exit code {exit_code}"
