"""What the filters that a check is piped through, such as `tail` and `grep`, can remove from its output."""

import re

from .check_commands import CheckCommand
from .check_tools import CHECK_TOOLS, TASK_RUNNER
from .shell_script import ShellCommand

#: The filters that keep the end of their input.
_TAIL_PRESERVING_FILTERS = frozenset(("tail", "tee", "cat", "cut", "tr", "uniq", "sort"))
_GREP_PROGRAMS = frozenset(("grep", "egrep", "rg"))
_FAILURE_WORD = re.compile("fail", re.IGNORECASE)
_ERROR_WORDS = frozenset(("error", "errors"))
#: A pattern of `grep -v` that removes progress or warnings. Any other can remove the diagnostics of some file.
_NOISE_PATTERN = re.compile(r"(?i)^\^|warn|npm|notice|download|deprecat")
#: A `sed` script that only removes color codes.
_COLOR_REMOVAL = re.compile(r"s/(?:\\x1[bB]|\\033|\x1b)[^/]*//g")
_LINE_LIMIT = re.compile(r"-?n?(\d{1,9})")
_LITERAL = re.compile(r"[\w :]+")
_MIN_MARKER_LENGTH = 4


def is_tail_preserved(stage: ShellCommand) -> bool:
    """Return whether the filter `stage` passes on the last line of its input."""
    if stage.program == "sed":
        return all(word in ("-E", "-r", "-e") or _COLOR_REMOVAL.fullmatch(word) for word in stage.arguments)
    return stage.program in _TAIL_PRESERVING_FILTERS


def is_failure_preserved(stage: ShellCommand, command: CheckCommand) -> bool:
    """Return whether the filter `stage` passes on a line that reports a failure of `command`, unless `head` cuts it."""
    if stage.program not in _GREP_PROGRAMS:
        return stage.program == "head" or is_tail_preserved(stage)
    if has_grep_option(stage, "v") and (command.tool.is_silent or command.kind == "types"):
        return all(map(_NOISE_PATTERN.search, _list_alternatives(stage)))
    has_failure_word = any(map(_FAILURE_WORD.search, stage.arguments))
    if has_grep_option(stage, "v"):
        return not has_failure_word
    # A test runner can fail without the word, unlike a linter or a compiler.
    has_failure_word |= command.kind != "test" and not _ERROR_WORDS.isdisjoint(_list_alternatives(stage))
    return not has_grep_option(stage, "coql") and (has_failure_word or selects_failures(stage, command))


def selects_failures(stage: ShellCommand, command: CheckCommand) -> bool:
    """Return whether `stage` is a `grep` for one of the `failure_markers` of the tool that `command` runs."""
    texts = [text.lstrip("^") for text in _list_alternatives(stage)] if is_selecting_grep(stage) else []
    # The pattern itself shows which type checker a task runs.
    is_type_task = command.tool is TASK_RUNNER and command.kind == "types"
    tools = [tool for tool in CHECK_TOOLS if tool.kind == "types"] if is_type_task else [command.tool]
    markers = [marker for tool in tools for marker in tool.failure_markers]
    return any(len(text) >= _MIN_MARKER_LENGTH and text in marker for text in texts for marker in markers)


def can_pass_filters(command: CheckCommand, line: str) -> bool:
    """Return whether `line` can be part of the standard output of `command` after its filters."""
    return all(_can_select_line(stage, line) for stage in command.pipeline if is_selecting_grep(stage))


def _can_select_line(stage: ShellCommand, line: str) -> bool:
    """Return whether the selecting `grep` command `stage` may have printed `line`."""
    if has_grep_option(stage, "ABC") or any(re.match(r"-[ABC]?\d", word) for word in stage.arguments):
        return True
    # A pattern with special characters is assumed to match.
    return any(not _LITERAL.fullmatch(text) or text.lower() in line.lower() for text in _list_alternatives(stage))


def is_selecting_grep(stage: ShellCommand) -> bool:
    """Return whether `stage` is a `grep` without `-v`."""
    return stage.program in _GREP_PROGRAMS and not has_grep_option(stage, "v")


def has_grep_option(stage: ShellCommand, letters: str) -> bool:
    """Return whether `stage` is a `grep` with one of the single-letter options `letters`."""
    option = f"-[a-zA-Z]*[{letters}][a-zA-Z]*"
    return stage.program in _GREP_PROGRAMS and any(re.fullmatch(option, word) for word in stage.arguments)


def get_line_limit(stage: ShellCommand) -> int:
    """Return the number of lines that the `head` or `tail` command `stage` keeps; 0 if it counts bytes."""
    if any(word.startswith("-c") for word in stage.arguments):
        return 0
    return min((int(match[1]) for match in map(_LINE_LIMIT.fullmatch, stage.arguments) if match), default=10)


def get_tail_limit(command: CheckCommand) -> int | None:
    """Return the number of lines that `tail` keeps of the output of `command`; None if it is not piped to `tail`."""
    return min((get_line_limit(stage) for stage in command.pipeline if stage.program == "tail"), default=None)


def _list_alternatives(stage: ShellCommand) -> list[str]:
    """Return the alternatives of the patterns of the `grep` command `stage`, without the groups around them."""
    patterns = [word for word in stage.arguments if not word.startswith("-")]
    return [text.strip("\\()").replace("^(", "^") for pattern in patterns for text in pattern.split("|")]
