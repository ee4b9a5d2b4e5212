"""The results of the checks that a shell script ran, from their summary lines and from the script's exit code."""

import re
from collections import defaultdict
from itertools import pairwise
from typing import Literal

from msgspec import Struct

from .check_commands import CheckCommand
from .check_context import ScriptContext, ScriptOutput, is_infallible
from .check_exit_codes import INCONCLUSIVE_EXIT_CODES, find_error_count, find_exit_code
from .check_filters import (
    can_pass_filters,
    get_tail_limit,
)
from .check_output import CheckCounts, ToolLines, has_count, sum_counts
from .check_passes import QUIET_OPTIONS, find_success_message, is_silent, is_summary_conclusive
from .check_tools import TASK_RUNNER, CheckTool

CheckOutcome = Literal["passed", "failed", "unknown"]

#: A line of an uncaught JavaScript exception, with which a tool ends before it prints a summary.
_CRASH_LINE = re.compile(r"\w*Error(?: \[\w+\])?: \S|at .*\((?:node:|file:|/)\S*:\d+:\d+\)")
#: An error with which a program ends before it checks anything, such as a wrong option.
_USAGE_ERROR = re.compile(r"(?:error|ERROR): \S|go: (?!download|upgraded|added)")
#: An error of the shell or of pnpm that prevents a command from starting.
_LAUNCH_ERROR = re.compile(
    r"(?:\S*sh|\(eval\)):.*(?:no matches found|command not found)|.*ERR_PNPM\S+\s+Command \S+ not found"
    r"|ERROR\s+Unknown option|(?:error: )?No (?:packages|projects) matched the filter"
    r"|(?:error|Caused by|cause): .*(?:Failed to spawn|Operation not permitted|Read-only file system)"
)
_SYNTAX_ERROR = re.compile(r"(?:\S*sh|\(eval\)):.*(?:unexpected EOF|syntax error|parse error)")
#: A check that does not run says so within this many lines.
_MAX_PREAMBLE_LINES = 20
_NO_TESTS_LINE = re.compile(r"no tests? (?:to run|ran|files)|No tests? (?:files )?found|; [1-9]\d* filtered out")
#: Group 1 is the program that `pnpm exec` ran.
_FAILED_EXEC = re.compile(r".*Command failed with exit code [1-9]: (\S+)")


class CheckResult(Struct, frozen=True):
    """The result of the commands of one script that run the same tool. Their output cannot be told apart."""

    commands: list[CheckCommand]
    status: CheckOutcome
    #: None if the tool printed none.
    counts: CheckCounts | None
    #: The output line or the exit code that `status` rests on; empty if it is unknown.
    evidence: str


def parse_check_results(script: str, commands: list[CheckCommand], output: ScriptOutput) -> list[CheckResult]:
    """Return a result for each tool in `commands`, the check commands of `script`, which produced `output`."""
    commands_by_tool = defaultdict(list)
    for command in commands:
        commands_by_tool[command.tool].append(command)
    context = ScriptContext(script, commands, output)
    results = []
    for tool_commands in commands_by_tool.values():
        kinds = dict.fromkeys(command.kind for command in tool_commands)
        groups = [[command for command in tool_commands if command.kind == kind] for kind in kinds]
        if len(groups) > 1 and _has_shared_failure(context, groups):
            # A task runner's failure line does not name the task, so it applies to all that can have failed.
            groups = [group for group in groups if _has_succeeded(context, group)]
            groups.append([command for command in tool_commands if not any(command in group for group in groups)])
        results += [_evaluate(context, group) for group in groups if group]
    return results


def _evaluate(context: ScriptContext, commands: list[CheckCommand]) -> CheckResult:
    """Return the result of `commands`, which all run the same tool. A failure line outweighs a passing one."""
    if all(_is_skipped(context, command) for command in commands):
        return CheckResult(commands, "unknown", None, "")
    matches = context.select_tool_lines(commands)
    counts = sum_counts(matches)
    if evidence := _find_failure(context, commands, matches):
        if _has_not_run(context, matches):
            return CheckResult(commands, "unknown", None, "")
        return CheckResult(commands, "failed", counts if counts and not counts.is_passing else None, evidence)
    # A fallback after `||` runs only if the first attempt fails.
    attempts = [command for command in commands if not command.pipeline[0].is_conditional] or commands
    if evidence := _find_success(context, attempts, matches, counts):
        return CheckResult(commands, "passed", counts if counts and counts.passed else None, evidence)
    return CheckResult(commands, "unknown", None, "")


def _has_shared_failure(context: ScriptContext, groups: list[list[CheckCommand]]) -> bool:
    """Return whether one of `groups`, which run the same tool, failed, and the output does not show which."""
    if _evaluate(context, [command for group in groups for command in group]).status != "failed":
        return False
    return sum(_evaluate(context, group).status == "failed" for group in groups) != 1


def _has_succeeded(context: ScriptContext, commands: list[CheckCommand]) -> bool:
    """Return whether each of `commands` is known to have returned the exit code 0."""
    return all(find_exit_code(context, command) == 0 for command in commands)


def _is_skipped(context: ScriptContext, command: CheckCommand) -> bool:
    """Return whether `command` names a package script that does not exist, or that npm has not announced."""
    first = command.pipeline[0]
    if not context.missing_scripts.isdisjoint(first.arguments):
        return True
    is_visible = len(command.pipeline) == 1 and not first.output and context.output.is_complete
    is_announcing = first.program == "npm" and QUIET_OPTIONS.isdisjoint(first.arguments)
    has_failed_chain = command.preceding and command.next_command is None and context.output.exit_code
    names = context.banner_names
    return bool(is_visible and is_announcing and has_failed_chain and names) and names.isdisjoint(first.arguments)


def _has_not_run(context: ScriptContext, matches: dict[CheckTool, ToolLines]) -> bool:
    """Return whether no tool reported anything, because it did not start or found no tests."""
    if any(tool is not TASK_RUNNER for tool in matches):
        return False
    lines = context.lines[:_MAX_PREAMBLE_LINES]
    if len(context.commands) > 1:
        return any(map(_SYNTAX_ERROR.match, lines))
    # A task fails if a program that it runs is missing.
    has_launch_error = not matches and any(_LAUNCH_ERROR.match(line) or _SYNTAX_ERROR.match(line) for line in lines)
    return has_launch_error or any(map(_NO_TESTS_LINE.search, lines))


def _find_failure(
    context: ScriptContext, commands: list[CheckCommand], matches: dict[CheckTool, ToolLines]
) -> str | None:
    """Return the evidence that one of `commands` failed, if there is any."""
    if failures := [line for lines in matches.values() for line in lines.failures]:
        return max(failures, key=has_count)
    exit_codes = {find_exit_code(context, command) for command in commands}
    if exit_codes == {0}:
        return None
    if diagnostics := [line for lines in matches.values() for line in lines.diagnostics]:
        return diagnostics[0]
    if any(command.text.startswith("cargo ") for command in commands):
        # Clippy's errors have no code, and differ from those of other programs only by the location that follows.
        errors = (line for line, location in pairwise(context.lines) if line[:7] == "error: " and location[:3] == "-->")
        if error := next(errors, None):
            return error
    if error_code := max(filter(None, exit_codes), default=None):
        return None if error_code in INCONCLUSIVE_EXIT_CODES else f"Exit code {error_code}"
    programs = {word for command in commands for word in command.pipeline[0].words}
    for match in map(_FAILED_EXEC.match, context.lines):
        if match and match[1] in programs:
            return match.string
    if error_count := max(find_error_count(context, command) or 0 for command in commands):
        return f"grep counted {error_count} errors"
    is_only_check = len(commands) == len(context.commands) and all(map(context.has_started, commands))
    if is_only_check and not matches and not any(line.startswith("Traceback ") for line in context.lines):
        # In the output of a script with other programs, a usage error can be theirs.
        first_stages = [[other] for other in context.script_commands if other.operator != "|"]
        is_only_program = sum(not is_infallible(stages) for stages in first_stages) == len(commands)
        usage_errors = filter(_USAGE_ERROR.match, context.lines[:1] if is_only_program else ())
        crash_lines = filter(_CRASH_LINE.match, context.lines)
        own_crash_lines = (line for line in crash_lines if any(can_pass_filters(command, line) for command in commands))
        return next(own_crash_lines, None) or next(usage_errors, None)
    return None


def _find_success(
    context: ScriptContext,
    commands: list[CheckCommand],
    matches: dict[CheckTool, ToolLines],
    counts: CheckCounts | None,
) -> str | None:
    """Return the evidence that all `commands`, of which none is known to have failed, passed."""
    passes = [line for lines in matches.values() for line in lines.passes]
    if _has_run_no_tests(context, commands, passes, counts):
        return None
    exit_codes = [find_exit_code(context, command) for command in commands]
    for command, exit_code in zip(commands, exit_codes, strict=True):
        is_conclusive = exit_code is not None or find_error_count(context, command) == 0
        if is_conclusive or is_summary_conclusive(context, command, matches) or is_silent(context, command):
            continue
        if (message := find_success_message(context, command)) is None:
            return None
        passes.append(message)
    if any(exit_codes):
        return None
    default = "No errors were printed" if None in exit_codes else "Exit code 0"
    return max(reversed(passes), key=has_count, default=default)


def _has_run_no_tests(
    context: ScriptContext, commands: list[CheckCommand], passes: list[str], counts: CheckCounts | None
) -> bool:
    if any(command.kind != "test" for command in commands):
        return False
    # `tail` can cut off the line with Bun's count of passed tests.
    if counts and passes != ["0 fail"]:
        # `tail` can keep only the summaries of the packages without tests.
        is_cut = any(command.tool.is_per_package and get_tail_limit(command) for command in commands)
        return counts.passed == 0 and (not is_cut or any(map(_NO_TESTS_LINE.search, passes)))
    return all(line == "PASS" for line in passes) and any(map(_NO_TESTS_LINE.search, context.lines))
