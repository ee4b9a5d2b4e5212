"""The evidence that a check with an unknown exit code passed: a conclusive summary, or the absence of errors."""

import re
from itertools import pairwise

from .check_commands import CheckCommand, find_check_commands
from .check_context import ERROR_LINE, ScriptContext, can_run
from .check_filters import (
    can_pass_filters,
    get_tail_limit,
    has_grep_option,
    is_failure_preserved,
    is_selecting_grep,
    is_tail_preserved,
    selects_failures,
)
from .check_output import ToolLines, normalize_line
from .check_tools import TASK_RUNNER, CheckTool

#: The last line of a script that is not in the table, if it succeeded.
_SUCCESS_MESSAGE = re.compile(r"(?i)^[✓✔✅]|(?<!not )\b(?:passed|valid|succeeded|successfully|completed?|up to date)\b")
_FAILURE_MESSAGE = re.compile(r"(?i)fail|error|invalid|\d/\d|[✗✖×❌]")
#: With fewer lines, `tail` can cut off the recognizable part of a task runner's error.
_MIN_INFORMATIVE_TAIL = 5
#: The last line of a long error message, which may be all that `tail` kept: a sentence, a hint or a stack frame.
_MESSAGE_END = re.compile(r"^\t|^\s+at |[^.][.?]$")
QUIET_OPTIONS = frozenset(("-q", "--quiet", "-s", "--silent"))
_COMPILER_ERROR = re.compile(r"(?i)error|build failed|\btypes? '|is not assignable|exited with")
#: A line with which a package manager starts or ends a script.
_SCRIPT_BANNER = re.compile(r"[>$] \S|npm notice run |Done$")
#: The task runners that end their output with a line of the table whenever they fail. npm does not.
_FAILURE_REPORTING_COMMAND = re.compile(r"(?:pnpm|yarn|bun|mise|make|just) (?!(?:.* )?(?:-s|--silent)\b)")


def is_summary_conclusive(context: ScriptContext, command: CheckCommand, matches: dict[CheckTool, ToolLines]) -> bool:
    """Return whether the passing lines in `matches` cover all of `command`, so that no failure can be hidden."""
    tools = [tool for tool, lines in matches.items() if lines.passes and can_run({command.kind}, tool)]
    can_show_failure = context.output.is_complete and _can_show_failure(context, command)
    if can_show_failure and _FAILURE_REPORTING_COMMAND.match(command.text):
        # A type check often builds the packages first, and that summary can be the last.
        has_build_summary = any(lines.passes for tool, lines in matches.items() if tool.kind == "build")
        return bool(tools) or (command.kind == "types" and has_build_summary and context.has_started(command))
    if not tools:
        return False
    if command.tool is TASK_RUNNER:
        # The task can have failed, or still be running, in a step after the one that printed the summary.
        has_failed_last = command.next_command is None and context.output.exit_code
        is_head_cut = any(map(context.is_cut_by_head, command.pipeline))
        if (
            has_failed_last
            or is_head_cut
            or not context.output.is_complete
            or _has_error_after_summary(context, matches)
        ):
            return False
    # With `-qq`, pytest prints only its progress, and the failures follow that.
    is_progress = all(line.endswith("%]") for tool in tools for line in matches[tool].passes)
    has_total = command.kind != "mixed" and not is_progress and not all(tool.is_per_package for tool in tools)
    return has_total or can_show_failure or _has_all_summaries(context, command, matches)


def is_silent(context: ScriptContext, command: CheckCommand) -> bool:
    """Return whether `command` ran, would have printed an error through its filters, and printed none."""
    (first, *filters), tool = command.pipeline, command.tool
    is_discarded = any(stage.output for stage in command.pipeline) or f"{first.words[-1]} 2>/" in context.script
    is_discarded |= context.has_hidden_operator and not filters
    is_discarded |= any(other.is_group_redirection for other in context.script_commands[first.index :])
    if is_discarded or first.is_conditional or not context.output.is_complete or not context.has_started(command):
        return False
    # Standard error is in order with the other output only if it goes through the same pipe.
    is_in_order = f"{first.words[-1]} 2>&1" in context.script
    raw_lines = context.slice_output(first) if is_in_order else context.output.lines
    lines = context.drop_recognized(map(normalize_line, raw_lines))
    if is_in_order:
        lines = [line for line in lines if can_pass_filters(command, line)]
    if any(map(ERROR_LINE.match, lines)) or not all(is_failure_preserved(stage, command) for stage in filters):
        return False
    if selections := list(filter(is_selecting_grep, filters)):
        # A selecting `grep` also drops the errors that precede a test run, so only a compiler's silence counts.
        is_cut = tool is TASK_RUNNER and any(map(context.is_cut_by_head, filters))
        return tool.kind != "test" and not is_cut and all(selects_failures(stage, command) for stage in selections)
    tail_limit = get_tail_limit(command)
    is_cut = tail_limit is not None and len(lines) >= tail_limit
    if tool.is_silent or (tool.kind == "build" and not QUIET_OPTIONS.isdisjoint(first.arguments)):
        # ESLint ends its report with a blank line.
        is_blank = tail_limit is not None and tail_limit < 2 and tool.kind == "lint"
        unrecognized_lines = (line for line in raw_lines if normalize_line(line) not in context.matched_lines)
        has_message_end = is_cut and (not tail_limit or any(map(_MESSAGE_END.search, unrecognized_lines)))
        has_other_text = any(line and not line.startswith("npm ") for line in lines)
        # A type checker has no warnings, so any other text is an error in an unknown format.
        has_own_text = has_other_text and tool.kind == "types" and context.count_programs() == 1
        return not (is_blank or has_message_end or has_own_text)
    if not _can_show_failure(context, command):
        return False
    if tool is not TASK_RUNNER:
        # A passing summary is absent only if a filter removed it, as in `go test | grep -v ^ok`.
        return tool.is_per_package and any(has_grep_option(stage, "v") for stage in filters)
    return _has_echoed_silent_tools(context, command) or _is_task_silent(context, command, lines, is_cut=is_cut)


def _has_echoed_silent_tools(context: ScriptContext, command: CheckCommand) -> bool:
    """Return whether npm echoed the script of the task `command`, which ends with checks that print only errors.

    A `tail` that kept that line has kept all that they printed.
    """
    if (command.next_command is None and context.output.exit_code) or "--workspaces" in command.text:
        return False
    for banner, echo in pairwise(["", *context.lines]):
        checks = find_check_commands(echo[2:]) if echo.startswith("> ") else []
        if checks and checks[-1].kind == command.kind:
            ends_with_check = not checks[-1].following and checks[-1].next_command is None
            # A scoped package can be the last of several workspaces, of which an earlier one failed.
            return ends_with_check and all(check.tool.is_silent for check in checks) and not banner.startswith("> @")
    return False


def _is_task_silent(context: ScriptContext, command: CheckCommand, lines: list[str], *, is_cut: bool) -> bool:
    """Return whether the task `command` would have left an error in `lines`, which a `tail` may have cut."""
    first, tail_limit = command.pipeline[0], get_tail_limit(command)
    script_lines = [line for line in lines if line and not _SCRIPT_BANNER.match(line)]
    has_banner = any(map(_SCRIPT_BANNER.match, lines))
    if _FAILURE_REPORTING_COMMAND.match(command.text):
        return not is_cut or has_banner or first.program == "mise" or (tail_limit or 0) >= _MIN_INFORMATIVE_TAIL
    # A compiler that a task runs names its errors as such.
    is_compiler = command.kind in ("types", "build") and not any(map(_COMPILER_ERROR.search, script_lines))
    is_quiet_linter = command.kind == "lint" and has_banner and not script_lines and not context.output.exit_code
    return not is_cut and (is_compiler or is_quiet_linter)


def find_success_message(context: ScriptContext, command: CheckCommand) -> str | None:
    """Return the last line of the task `command`, if it reports success in a format that the table lacks."""
    is_end_visible = context.output.is_complete and all(map(is_tail_preserved, command.pipeline[1:]))
    if command.tool is not TASK_RUNNER or command.next_command or command.following or not is_end_visible:
        return None
    lines = context.drop_recognized(context.lines[-3:])
    if context.output.exit_code or not lines or any(map(_FAILURE_MESSAGE.search, lines[-1:])):
        return None
    is_last_line = context.lines[-1] not in context.matched_lines
    return lines[-1] if is_last_line and _SUCCESS_MESSAGE.search(lines[-1]) else None


def _has_all_summaries(context: ScriptContext, command: CheckCommand, matches: dict[CheckTool, ToolLines]) -> bool:
    """Return whether `command` names its packages or targets, and `matches` has a passing summary for each."""
    pattern = command.tool.single_target
    is_wide = "..." in command.text or "--workspace" in command.text or command.text.count(" -p ") > 1
    if pattern is None or is_wide or sum(other.tool is command.tool for other in context.commands) > 1:
        return False
    summary_count = sum(line.startswith(("ok", "test result")) for line in matches[command.tool].passes)
    return 0 < len(re.findall(pattern, command.text)) <= summary_count


def _has_error_after_summary(context: ScriptContext, matches: dict[CheckTool, ToolLines]) -> bool:
    passes = {line for lines in matches.values() for line in lines.passes}
    last_index = max(index for index, line in enumerate(context.lines) if line in passes)
    return any(map(ERROR_LINE.match, context.lines[last_index + 1 :]))


def _can_show_failure(context: ScriptContext, command: CheckCommand) -> bool:
    """Return whether the filters after `command` would have let a failing summary through."""
    if log := command.pipeline[-1].output:
        later_commands = context.script_commands[command.pipeline[-1].index + 1 :]
        readers = [other for other in later_commands if log.path in other.arguments and other.program != "tee"]
        if readers and not any(is_failure_preserved(reader, command) for reader in readers):
            return False
    filters = command.pipeline[1:]
    return all(is_failure_preserved(stage, command) and not context.is_cut_by_head(stage) for stage in filters)
