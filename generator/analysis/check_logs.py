"""The output of a call that ran checks: its own result, and what later calls read from its log files."""

import posixpath
import re
from bisect import bisect_right
from collections.abc import Iterator

from ..parsers.check_commands import CheckCommand, find_check_commands
from ..parsers.check_context import ScriptOutput
from ..parsers.check_filters import is_tail_preserved
from ..parsers.check_output import normalize_line
from ..parsers.error_output import parse_exit_code
from ..parsers.process_results import ProcessResult, split_process_results
from ..parsers.shell_script import ShellCommand, parse_shell_script
from ..parsers.shell_words import UNKNOWN
from ..schema.report import Span
from .spans import SpanIndex

#: In the logs of these readers, a call can return without an error while its command is still running.
_ASYNCHRONOUS_READERS = ("codex",)
_BACKGROUND_NOTICE = re.compile(r"(?:Command|Process) .{0,80}\bbackground")
#: A client says this of a command that it stopped or could not start, and can still report success.
_TERMINATION_NOTICE = re.compile(
    r"User aborted the command|\w+ tool terminated command after exceeding timeout|Exited with code -|\[spawn error:"
)
#: A terminal that an editor provides reports success, and starts the output with the exit code.
_LEADING_EXIT_CODE = re.compile(r"Exited with code (\d{1,9})\b")
_BACKGROUND_EXIT_CODE = re.compile(r"exit code (-?\d{1,9})\)?$")
_BACKGROUND_TASK_ID = re.compile(r"\bID: ([\w-]+)")
#: The line with which a tool that polls a background command gives its exit code.
_POLLED_EXIT_CODE = re.compile(r"<exit_code>(-?\d{1,9})</exit_code>")
#: The number of calls after a check that are searched for reads of its output.
_MAX_LATER_CALLS = 60


def get_script_output(run: SpanIndex, span: Span) -> ScriptOutput:
    """Return the output of the call `span`, with its exit code where the log has a reliable one."""
    extras, content, status = run.extras[span.i], run.get_content(span), run.get_status(span)
    lines = run.get_output(span)
    has_finished = status == "ok" and run.reader not in _ASYNCHRONOUS_READERS
    exit_code = extras.exit_code
    if status == "failed":
        exit_code = exit_code or parse_exit_code(span.message or "", lines)
    elif exit_code is None and has_finished and "failures" not in run.gaps:
        exit_code = 0

    if extras.syntax.get("input") == "js":
        # The call is a program that starts the commands. It succeeds even if they fail or are still running.
        output = _collect_process_output(run, span)
        if output.exit_code is None and "\n" not in (extras.command or ""):
            return output._replace(exit_code=exit_code)
        return output
    if lines and _BACKGROUND_NOTICE.match(lines[0]):
        match = _BACKGROUND_EXIT_CODE.search(extras.answers[-1]) if extras.answers else None
        return ScriptOutput([], int(match[1]) if match else None, False)
    if any(map(_TERMINATION_NOTICE.match, lines[-3:])):
        return ScriptOutput(lines, None, False)
    if lines and (match := _LEADING_EXIT_CODE.match(lines[0])):
        exit_code = int(match[1])
    is_cut = bool(content and content.cut) or "output" in run.report.truncated
    return ScriptOutput(lines, exit_code, (has_finished or exit_code is not None) and not is_cut)


def read_later_output(
    run: SpanIndex, call_index: int, commands: list[CheckCommand], output: ScriptOutput
) -> ScriptOutput | None:
    """Return `output` extended by what later calls read of it, or None if none did.

    `commands` are the checks of `run.calls[call_index]`. They left their output in a file or in a background task.
    """
    span = run.calls[call_index]
    notice = next(iter(run.get_output(span)), "")
    task_ids = set(_BACKGROUND_TASK_ID.findall(notice) if _BACKGROUND_NOTICE.match(notice) else ())
    paths = [path for command in commands for stage in command.pipeline for path in _list_output_paths(stage)]
    # The part of a name before an unknown expansion still identifies the file.
    names = {posixpath.basename(path).partition(UNKNOWN)[0] for path in paths if not path.startswith("/dev/")} - {""}
    lines, exit_code, is_complete = list(output.lines), output.exit_code, output.is_complete
    readers = list(_iter_readers(run, call_index, names | task_ids)) if names or task_ids else []
    for reader in readers:
        read_lines = run.get_output(reader)
        seen_lines = set(map(normalize_line, lines))
        lines += [line for line in read_lines if normalize_line(line) not in seen_lines]
        polled_exit_code = next(filter(None, map(_POLLED_EXIT_CODE.match, read_lines)), None)
        if polled_exit_code and exit_code is None:
            exit_code = int(polled_exit_code[1])
        has_finished = polled_exit_code or (exit_code is not None and reader.start_ms >= (span.end_ms or 0))
        is_complete |= bool(has_finished) and _is_unfiltered(run, reader, names | task_ids)
    # An inference from the absence of errors needs the complete output, which a filtered read does not give.
    if any(command.pipeline[-1].output for command in commands):
        is_complete &= any(_is_unfiltered(run, reader, names | task_ids) for reader in readers)
    return ScriptOutput(lines, exit_code, is_complete) if readers else None


def _list_output_paths(command: ShellCommand) -> list[str]:
    paths = [word for word in command.arguments if not word.startswith("-")] if command.program == "tee" else []
    return [*paths, command.output.path] if command.output else paths


def _iter_readers(run: SpanIndex, call_index: int, names: set[str]) -> Iterator[Span]:
    """Yield the calls after `call_index` that read a file or a task in `names`, until a call writes to one."""
    has_name = re.compile(rf"(?<![\w.-])(?:{'|'.join(map(re.escape, sorted(names)))})").search
    for span in run.calls[call_index + 1 : call_index + 1 + _MAX_LATER_CALLS]:
        extras = run.extras[span.i]
        if extras.command is None:
            is_reader = extras.action not in ("edit", "delegate")
            if is_reader and any(has_name(argument.value) for argument in span.args):
                yield span
        elif has_name(extras.command):
            commands = parse_shell_script(extras.command)
            if any(has_name(path) for command in commands for path in _list_output_paths(command)):
                return
            # The output of another check would be taken for this one's.
            if not find_check_commands(extras.command):
                yield span


def _is_unfiltered(run: SpanIndex, reader: Span, names: set[str]) -> bool:
    """Return whether the call `reader` shows the end of the file or task in `names`, with no line removed."""
    extras = run.extras[reader.i]
    if run.get_status(reader) != "ok":
        return False
    if extras.command is None:
        return extras.action != "search" and all(argument.key not in ("offset", "limit") for argument in reader.args)
    is_reading = False
    for command in parse_shell_script(extras.command):
        has_name = any(name in word for name in names for word in command.arguments)
        is_reading = has_name or (is_reading and command.operator == "|")
        if is_reading and command.program != "echo" and not is_tail_preserved(command):
            return False
    return True


def _collect_process_output(run: SpanIndex, span: Span) -> ScriptOutput:
    """Return the output of the processes that the JavaScript call `span` started, including what later calls polled."""
    results = [result for result in _list_process_results(run, span) if result.polled_id is None]
    start = bisect_right(run.calls, (span.start_ms, span.i), key=lambda call: (call.start_ms, call.i))
    running = {result.running_id: result for result in results if result.running_id}
    for call in run.calls[start : start + _MAX_LATER_CALLS] if running else ():
        if any(process_id in argument.value for process_id in running for argument in call.args):
            for poll in _list_process_results(run, call):
                if result := running.get(poll.polled_id or ""):
                    result.lines += poll.lines
                    result.exit_code = result.exit_code if poll.exit_code is None else poll.exit_code
    exit_codes = {result.exit_code for result in results}
    exit_code = next(iter(exit_codes)) if len(results) == 1 or exit_codes == {0} else None
    return ScriptOutput([line for result in results for line in result.lines], exit_code, None not in exit_codes)


def _list_process_results(run: SpanIndex, span: Span) -> list[ProcessResult]:
    lines = [line for answer in run.extras[span.i].answers for line in answer.splitlines()] or run.get_output(span)
    return split_process_results("\n".join(argument.value for argument in span.args), lines)
