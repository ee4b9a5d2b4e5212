"""A script that ran checks: which of its commands started, and which output lines each can have printed."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import NamedTuple

from .check_commands import CheckCommand
from .check_filters import (
    get_line_limit,
)
from .check_output import ToolLines, match_tool_lines, normalize_line
from .check_tools import CHECK_TOOLS, GENERIC_TOOLS, TASK_RUNNER, CheckKind, CheckTool
from .shell_script import ShellCommand, parse_shell_script
from .shell_words import UNKNOWN, extract_here_documents

#: A line that suggests a failure in a format that the table lacks.
ERROR_LINE = re.compile(
    r"(?i:error|fatal|panic)\b(?:\[\w+\])?[:\s]|\w*Error\b|ERR_|Traceback |go: (?!download|upgraded|added)"
    r"|[✖✘] (?!\d+ problem)"
    r"|.*(?:: error:|not found|[Nn]o such file|[Pp]ermission denied|not permitted|timed out"
    r"|[Cc]annot find|no required module|unexpected EOF while|syntax error near)"
)
#: The programs that commonly precede a check, and print an error whenever they fail.
_FILE_UTILITY = re.compile(
    r"(?:cp|mv|rm|mkdir|touch|chmod|sed|perl|python3?|gofmt|goimports|oxfmt|ls|wc|source|pwd|sleep"
    r"|git (?:add|status|log|diff --stat|stash|checkout|switch|restore|fetch|mv|rm|show|branch)"
    r"|cargo (?:\+\S+ )?fmt(?! .*--check)|prettier --write|ruff format(?! .*--check)|go mod)(?: |$)"
)
#: A client trims the blank lines around an output, so what `head` cut can be this fraction short of its limit.
_LINES_PER_TRIMMED_LINE = 12
_MAX_ECHO_COMMANDS = 20
#: A line that an agent's client or npm adds to the output.
_CLIENT_NOTICE = re.compile(r"Shell cwd was reset |\((?:Bash completed with )?no output\)|npm notice run (?:npx$|')")
_ERREXIT_OPTION = re.compile(r"(?:^|\n)set -[a-z]*e")
_PIPEFAIL_OPTION = re.compile(r"(?:^|[\s;(])set -[a-z -]*o pipefail")
#: What changes a command's exit code or output, and `ShellCommand` does not record: a piped group, `&` and `!`.
_HIDDEN_OPERATOR = re.compile(
    r"(?:(?<!\\)[)}]|\bdone|\bfi)(?: 2>&1)? \|(?!\|)|(?<![&>|<])&(?![&>\d])[ )]*(?:\n|$| )|(?:^|[;&|\n] ?)! "
)
_TASK_BANNER = re.compile(r"(?:npm notice run(?: \S+@\S+)?|> \S+@\S+) ([\w:.-]+)(?: /|$)")
#: Group 1 is the name of a package script that does not exist.
_MISSING_SCRIPT = re.compile(r'(?:Missing script:|packages has a|Script not found|PNPM\S* +Command) "?([\w:.-]+)')
_NESTED_TASK = re.compile(r"\b(?:p?npm run|node --run) ([\w:.-]+)")


class ScriptOutput(NamedTuple):
    """What a script printed and returned."""

    lines: Sequence[str]
    #: None if the log does not have it.
    exit_code: int | None
    #: Whether the script finished and `lines` is all that it printed.
    is_complete: bool


class ScriptContext:
    """The shell `script`, its check `commands` and its `output`, indexed for the evaluation of each check."""

    def __init__(self, script: str, commands: list[CheckCommand], output: ScriptOutput) -> None:
        self.script_commands = parse_shell_script(script)
        echo_commands = [command for command in self.script_commands if command.program == "echo"]
        self._echo_commands = [command for command in echo_commands if not command.output][:_MAX_ECHO_COMMANDS]
        self.script = script = extract_here_documents(script, [])
        self.commands = commands
        self.output = output
        self.has_pipefail = _PIPEFAIL_OPTION.search(script) is not None
        self.has_hidden_operator = _HIDDEN_OPERATOR.search(script) is not None
        self.has_errexit = _ERREXIT_OPTION.search(script) is not None and "set +e" not in script
        self.prints_pipe_status = "PIPESTATUS[0]" in script or "pipestatus[1]" in script
        self.prints_exit_code = "$?" in script or self.prints_pipe_status
        self.lines = [line for line in map(normalize_line, self._drop_other_tasks(output.lines)) if line]
        self._distinct_lines = set(self.lines)
        self._direct_tools = tuple(dict.fromkeys(command.tool for command in commands))
        tools = (*CHECK_TOOLS, *GENERIC_TOOLS, TASK_RUNNER) if TASK_RUNNER in self._direct_tools else self._direct_tools
        self._lines_by_tool = match_tool_lines(self.lines, tools)

    def select_tool_lines(self, commands: list[CheckCommand]) -> dict[CheckTool, ToolLines]:
        """Return the lines that `commands` may have printed. A task gets all that no other command accounts for."""
        own_tool, kinds = commands[0].tool, {command.kind for command in commands}
        if own_tool is not TASK_RUNNER:
            return {tool: lines for tool, lines in self._lines_by_tool.items() if tool is own_tool}
        other_kinds = {command.kind for command in self.commands if command.tool is TASK_RUNNER} - kinds
        if kinds <= {"lint", "types"}:
            other_kinds.add("test")
        return {
            tool: lines
            for tool, lines in self._lines_by_tool.items()
            if tool is own_tool
            or (tool.kind not in other_kinds and (tool not in self._direct_tools or tool.kind in kinds))
        }

    def count_programs(self) -> int:
        """Return the number of pipelines that can print errors or arbitrary text."""
        return sum(
            command.operator != "|" and command.program not in ("cd", "export") for command in self.script_commands
        )

    def has_started(self, command: CheckCommand) -> bool:
        """Return whether the pipelines that `&&` puts before `command` are known to have succeeded."""
        return (
            all(map(self._has_succeeded_quietly, command.preceding))
            or any(map(self.has_printed_output, [command.pipeline, *command.following]))
            or (command.next_command is None and self.output.exit_code == 0)
        )

    def has_printed_output(self, pipeline: list[ShellCommand]) -> bool:
        """Return whether the output has a line that only `pipeline` can have printed, which proves that it ran."""
        first = pipeline[0]
        if first.program == "echo":
            return " ".join(first.arguments).strip() in self._distinct_lines
        if first.program in ("npm", "pnpm") and not self._announced_tasks.isdisjoint(first.arguments):
            return True
        if "npx" in first.words and self._is_announced_by_npx(first.program):
            return True
        check = self._find_check(pipeline)
        if check is None or any(_can_print_same_lines(other, check) for other in self.commands):
            return False
        # `go build` and `go test` print the same compiler errors.
        matches = self.select_tool_lines([check]).items()
        return any(
            lines.passes or lines.failures or tool.kind == "types"
            for tool, lines in matches
            if can_run({check.kind}, tool)
        )

    def slice_output(self, stage: ShellCommand) -> Sequence[str]:
        """Return the lines that `stage` can have printed, which lie between those of the `echo` commands around it."""
        lines = self.output.lines
        start, end = 0, len(lines)
        for command in self._echo_commands:
            text, is_partial, _ = " ".join(command.arguments).partition(UNKNOWN)
            indexes = [
                index for index, line in enumerate(lines) if line == text or (is_partial and line.startswith(text))
            ]
            if not text or len(indexes) != 1:
                continue
            if command.index < stage.index:
                start = max(start, indexes[0] + 1)
            else:
                end = min(end, indexes[0])
        return lines[start:end] if start <= end else lines

    def is_cut_by_head(self, stage: ShellCommand) -> bool:
        if stage.program != "head":
            return False
        limit = get_line_limit(stage)
        return len(self.slice_output(stage)) >= limit - limit // _LINES_PER_TRIMMED_LINE

    def drop_recognized(self, lines: Iterable[str]) -> list[str]:
        """Return the normalized `lines` without the client's notices and those that match a pattern of the table."""
        return [line for line in lines if line not in self.matched_lines and not _CLIENT_NOTICE.match(line)]

    @cached_property
    def matched_lines(self) -> set[str]:
        """The output lines that match a pattern of the table."""
        matches = self._lines_by_tool.values()
        return {line for lines in matches for line in (*lines.passes, *lines.failures, *lines.diagnostics)}

    @cached_property
    def banner_names(self) -> set[str]:
        """The package scripts whose start the output announces. `prebuild` also stands for `build`."""
        names = {match[1] for match in map(_TASK_BANNER.match, self.lines) if match}
        return names | {name.removeprefix("pre") for name in names}

    def _has_succeeded_quietly(self, pipeline: list[ShellCommand]) -> bool:
        """Return whether `pipeline` cannot fail, or explains its failures and has printed no error."""
        if is_infallible(pipeline):
            return True
        last = pipeline[-1]
        if check := self._find_check(pipeline):
            reports_errors = check.tool.is_silent and check.tool not in self._lines_by_tool and last is pipeline[0]
        else:
            reports_errors = _FILE_UTILITY.match(" ".join([last.program, *last.arguments[:3]])) is not None
        has_own_error = last.program in self._line_labels
        return reports_errors and not has_own_error and not self._has_error_line

    def _drop_other_tasks(self, lines: Sequence[str]) -> Sequence[str]:
        """Return `lines` without those that mise labels with a task of the script that is no check."""
        tasks = [command for command in self.script_commands if command.program == "mise"]
        other_tasks = [task for task in tasks if not any(task is check.pipeline[0] for check in self.commands)]
        labels = tuple(f"[{word}] " for task in other_tasks for word in task.arguments)
        return [line for line in lines if not line.startswith(labels)] if labels else lines

    def _find_check(self, pipeline: list[ShellCommand]) -> CheckCommand | None:
        return next((command for command in self.commands if command.pipeline is pipeline), None)

    def _is_announced_by_npx(self, program: str) -> bool:
        is_run_once = sum(command.program == program for command in self.script_commands) == 1
        return is_run_once and any(line.startswith(f"npm notice run '{program}'") for line in self.lines)

    @cached_property
    def _announced_tasks(self) -> set[str]:
        """The package scripts whose start the output announces, and that the script runs only once."""
        words = Counter(re.findall(r"[\w:.-]+", self.script))
        # `pnpm check` can itself run `pnpm check:types`, which then says nothing about a later `pnpm check:types`.
        nested_names = {name for line in self.lines for name in _NESTED_TASK.findall(line)}
        return {name for name in self.banner_names - nested_names if words[name] == 1}

    @cached_property
    def missing_scripts(self) -> set[str]:
        """The package scripts that the package manager reported as missing."""
        return set(_MISSING_SCRIPT.findall("\n".join(self.lines))) if TASK_RUNNER in self._direct_tools else set()

    @cached_property
    def _line_labels(self) -> set[str]:
        """The text before each line's first colon, which is where a program puts its name in an error message."""
        return {line.partition(": ")[0] for line in self.lines}

    @cached_property
    def _has_error_line(self) -> bool:
        return any(map(ERROR_LINE.match, self.drop_recognized(self.lines)))


def can_run(kinds: set[CheckKind], tool: CheckTool) -> bool:
    """Return whether a command of one of `kinds` can run `tool`."""
    return tool is TASK_RUNNER or "mixed" in kinds or tool.kind in kinds


def is_infallible(pipeline: list[ShellCommand]) -> bool:
    """Return whether the last program of `pipeline` practically always returns the exit code 0."""
    return pipeline[-1].program in ("cd", "echo", "export", "printf", "true", "head", "tail", "cat")


def _can_print_same_lines(other: CheckCommand, check: CheckCommand) -> bool:
    """Return whether the lines of `check` can be those of `other`, in a script in which `check` did not run."""
    if other is check or any(other.pipeline is pipeline for pipeline in check.following):
        return False
    if other.tool is TASK_RUNNER and check.tool is not TASK_RUNNER:
        return other.kind in ("mixed", "build", check.kind)
    return other.tool is check.tool
