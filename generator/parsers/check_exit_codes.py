"""The exit code of one check, as far as the exit code and the output of its script imply it."""

import re

from .check_commands import CheckCommand
from .check_context import ScriptContext, is_infallible
from .check_filters import (
    has_grep_option,
    is_tail_preserved,
    selects_failures,
)
from .shell_script import ShellCommand
from .shell_words import UNKNOWN

#: The exit codes of a command that timed out, could not start, or was killed.
INCONCLUSIVE_EXIT_CODES = frozenset((124, 126, 127, 130, 137, 143))
#: An argument of `echo` that is printed as it is.
_PLAIN_TEXT = re.compile(r"\w[\w :.+-]*")
_EXIT_CODE_LABEL = re.compile(r"(?i)(?:exit|rc)\w*\W*$")


def find_exit_code(context: ScriptContext, command: CheckCommand) -> int | None:
    """Return the exit code of `command`, if the script's exit code or its output implies it."""
    if command.pipeline[0].is_conditional:
        return None
    is_masked = len(command.pipeline) > 1 and not context.has_pipefail
    if not is_masked and any(map(context.has_printed_output, command.following)):
        return 0
    if not is_masked and _has_skipped_echo(context, command):
        return 1
    if is_masked and (command.following or not context.prints_pipe_status):
        return None
    if not is_masked and context.output.exit_code == 0 and _is_failure_fatal(context, command):
        return 0
    chain_code = _find_chain_exit_code(context, command.next_command, is_masked=is_masked)
    if not chain_code:
        return chain_code
    # Any command of the chain can have failed. With `pipefail`, so can a filter such as `grep`.
    can_filter_fail = not is_masked and not all(map(is_tail_preserved, command.pipeline[1:]))
    can_other_fail = not all(map(is_infallible, command.following)) or not context.has_started(command)
    return None if can_filter_fail or can_other_fail else chain_code


def find_error_count(context: ScriptContext, command: CheckCommand) -> int | None:
    """Return the number that `command` printed if it is piped to a `grep -c` for its errors."""
    first, *filters = command.pipeline
    if len(filters) != 1 or not has_grep_option(filters[0], "c") or not selects_failures(filters[0], command):
        return None
    numbers = {line for line in context.slice_output(first) if re.fullmatch(r"[0-9]{1,9}", line)}
    if len(numbers) != 1 or not context.has_started(command):
        return None
    # Tests that do not compile print no failure marker, so only a positive count is conclusive for them.
    count = int(numbers.pop())
    return count if command.kind != "test" or (count and command.tool.name == "go test") else None


def _has_skipped_echo(context: ScriptContext, command: CheckCommand) -> bool:
    """Return whether `command` ran, and the script lacks the output of the `&& echo` that directly follows it."""
    if len(command.pipeline) > 1 or not command.following or context.output.exit_code in INCONCLUSIVE_EXIT_CODES:
        return False
    echo, *filters = command.following[0]
    text = " ".join(echo.arguments).strip()
    is_literal = echo.program == "echo" and not (filters or echo.output) and _PLAIN_TEXT.fullmatch(text)
    if not is_literal or not context.output.is_complete or context.has_hidden_operator:
        return False
    return not any(text in line for line in context.output.lines) and context.has_started(command)


def _is_failure_fatal(context: ScriptContext, command: CheckCommand) -> bool:
    """Return whether a failure of `command` ends the script, through `set -e`, `|| exit` or `s=$?; exit $s`."""
    next_command = command.next_command
    if next_command is None or context.has_hidden_operator:
        return False
    if next_command.operator == "||":
        return next_command.program == "exit" and next_command.arguments != ["0"]
    if context.has_errexit:
        return not command.following
    next_commands = context.script_commands[next_command.index :]
    last = next((other for other in next_commands if other.program not in ("test", "cat", "tail", "echo")), None)
    return last is not None and last.program == "exit" and UNKNOWN in last.words[-1] and "=$?" in context.script


def _find_chain_exit_code(context: ScriptContext, next_command: ShellCommand | None, *, is_masked: bool) -> int | None:
    """Return the exit code of the chain before `next_command`: the script's own, or one that is echoed."""
    if next_command is None:
        return None if is_masked or context.has_hidden_operator else context.output.exit_code
    if next_command.operator == "||":
        return 1 if context.has_printed_output([next_command]) else None
    label, *suffixes = re.split(f"{UNKNOWN}+", " ".join(next_command.arguments).strip())
    if next_command.program != "echo" or not context.prints_exit_code or not suffixes:
        return None
    if (label and f"{label}$(" in context.script) or (len(suffixes) > 1 and not _EXIT_CODE_LABEL.search(label)):
        return None
    suffix = re.escape(suffixes[0]) + (".*" if len(suffixes) > 1 else "")
    pattern = re.compile(rf"{re.escape(label)}(\d{{1,3}}){suffix}")
    codes = {int(match[1]) for match in map(pattern.fullmatch, context.lines) if match}
    return codes.pop() if len(codes) == 1 else None
