"""The results of the processes that one JavaScript call of Codex started or polled."""

import json
import re
from contextlib import suppress

from msgspec import Struct

#: A call that starts a process, or one that polls the process whose ID is group 1.
_PROCESS_CALL = re.compile(r"""tools\.(?:exec_command\(|write_stdin\([^)]{0,200}?session_id["']?: ?(\d{1,9}))""")
#: A result as the script printed it. Documents of an earlier release store it in this form.
_JSON_RESULT = re.compile(
    r'(?:"(?:exit_code":(-?\d{1,9})|session_id":(\d{1,9})),[^{}]{0,80}?)?"output":("(?:[^"\\]++|\\.)*+")'
)
#: The line that the reader puts after the output of each result.
_STATUS_LINE = re.compile(r"Process (?:exited with code (-?\d{1,9})|running with session ID (\d{1,9}))")


class ProcessResult(Struct):
    """What one start or poll of a process returned."""

    lines: list[str]
    exit_code: int | None = None
    #: The ID of the process, if it was still running.
    running_id: str | None = None
    #: The ID of the polled process; None if the script started the process, or that is unknown.
    polled_id: str | None = None


def split_process_results(script: str, lines: list[str]) -> list[ProcessResult]:
    """Return the results in `lines`, the output of `script`. Output without any status is one result."""
    results = _parse_results(lines)
    polled_ids = _PROCESS_CALL.findall(script)
    # With a loop, or a result that was not printed, the calls and the results do not correspond.
    if len(polled_ids) == len(results):
        for result, polled_id in zip(results, polled_ids, strict=True):
            result.polled_id = polled_id or None
    return results


def _parse_results(lines: list[str]) -> list[ProcessResult]:
    """Return each result in `lines`. Other lines that the script printed join the next result, or else the last."""
    pending_lines: list[str] = []
    results = []
    for line in lines:
        statuses = _JSON_RESULT.findall(line) if line.startswith(("{", "[")) else []
        if status_line := _STATUS_LINE.fullmatch(line):
            statuses = [(*status_line.groups(), '""')]
        if not statuses:
            pending_lines.append(line)
        for exit_code, running_id, literal in statuses:
            with suppress(ValueError):
                pending_lines += json.loads(literal).splitlines()
            results.append(ProcessResult(pending_lines, int(exit_code) if exit_code else None, running_id or None))
            pending_lines = []
    results = results or [ProcessResult([])]
    results[-1].lines += pending_lines
    return results
