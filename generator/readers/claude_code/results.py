"""Interpret Claude Code's tool results: the status, the text that was read, the recorded change, and saved output."""

import re
from pathlib import Path
from typing import Any

from msgspec import Struct

from ...common.json_io import JsonObject
from ...parsers.diffs import parse_hunk_lines, split_lines
from ...parsers.legacy_reports import classify_error_message, extract_rejection_feedback
from ...schema.extras import Hunk
from ..sidecars import MAX_SAVED_OUTPUT_BYTES
from ..transcript import FileExcerpt, FileModification, ResultStatus, ToolCall, ToolResult
from ..values import (
    as_object,
    as_objects,
    extract_images,
    extract_text,
    get_object,
    get_string,
    parse_count,
    parse_numbered_lines,
    parse_replacements,
    try_convert,
)
from .user_input import strip_handback_preamble

#: The start of the result of a call that the user rejected.
_REJECTION_PREFIXES = ("The user doesn't want to", "User rejected tool use", "User chose to stay in plan mode")
#: The other kinds name a rule, a hook or the classifier of auto mode.
_STATUSES_BY_DENIAL_KIND: dict[str, ResultStatus] = {
    "user-rejected": "rejected",
    "interrupted": "cancelled",
    "cancelled": "cancelled",
}
#: The notice that replaces an output which the client saved to a file. The group is the file's name.
_SAVED_OUTPUT_NOTICE = re.compile(
    r"\s*(?:<persisted-output>\n|Error: result \()[^\n]*saved to:? "
    r"(?:[^\n]*[/\\])?([\w-][\w.-]{0,200}\w)\.?\r?(?:\n|\Z)"
)
_MAX_NOTICE_LENGTH = 2000
#: The number of lines that the Read tool returns without a `limit` argument.
_DEFAULT_READ_LIMIT = 2000


class RawToolResult(Struct, gc=False):
    """One result as the log has it. A call can have several."""

    t_ms: int
    content: Any
    is_error: bool
    #: The line's `toolUseResult`.
    details: Any = None
    #: The line's `toolDenialKind`, which says why the call was not run.
    denial_kind: Any = None


class _StructuredHunk(Struct, rename="camel"):
    old_start: int
    new_start: int
    lines: list[str]


def get_rejection_feedback(result_text: str) -> str:
    """Return what the user typed when rejecting the call with `result_text`, or an empty string."""
    return extract_rejection_feedback(result_text) if result_text.startswith(_REJECTION_PREFIXES) else ""


def apply_results(call: ToolCall, raw_results: list[RawToolResult]) -> None:
    """Set `call.result` from `raw_results`. The latest supplies the content, and any error makes the call a failure."""
    latest = max(reversed(raw_results), key=lambda raw_result: raw_result.t_ms)
    result = call.result = ToolResult(latest.t_ms, extract_text(latest.content), images=extract_images(latest.content))
    for raw_result in raw_results:
        if (error := _extract_error(raw_result)) is not None:
            result.status = classify_error(error, raw_result.denial_kind)
            # `String: ` introduces the text to replace, which the call's change already shows.
            is_rejected = result.status == "rejected"
            result.error = get_rejection_feedback(error) if is_rejected else error.partition("\nString: ")[0]
    details = as_object(latest.details)
    if "totalToolUseCount" in details:
        call.child_call_count = parse_count(details["totalToolUseCount"])
    if result.status == "ok" and details.get("interrupted") is True:
        result.status = "cancelled"
    if call.tool == "Skill" and "agentId" in details:
        # The skill runs in a subagent of its own.
        call.action = "delegate"
    if call.action == "delegate":
        result.text = strip_handback_preamble(result.text)
    if result.status != "ok":
        return
    if call.changes:
        _apply_recorded_change(call.changes[0], details, result.text)
    elif call.action == "read":
        result.excerpt = _parse_excerpt(call, details, result.text)


def find_saved_output(result_text: str, directories: list[Path], warnings: list[str]) -> Path | None:
    """Return the file in `directories` with the output that `result_text` previews, or None.

    Only the file's name is taken from the log, and symlinks are ignored, so a log cannot refer to any other file. A
    file that is too large is added to `warnings`.
    """
    notice = _SAVED_OUTPUT_NOTICE.match(result_text, 0, _MAX_NOTICE_LENGTH)
    if not notice:
        return None
    for path in (directory / notice[1] for directory in directories):
        try:
            if not path.is_file() or any(component.is_symlink() for component in (path, *path.parents[:2])):
                continue
            if path.stat().st_size <= MAX_SAVED_OUTPUT_BYTES:
                return path
            warnings.append(_format_saved_output_warning(path, f"larger than {MAX_SAVED_OUTPUT_BYTES // 1_000_000} MB"))
        except OSError as error:
            warnings.append(_format_saved_output_warning(path, error.strerror))
    return None


def read_saved_output(path: Path, warnings: list[str]) -> str | None:
    """Return the text of `path`, a result of `find_saved_output`. On an error, add to `warnings` and return None."""
    try:
        return path.read_bytes().decode(errors="replace")
    except OSError as error:
        warnings.append(_format_saved_output_warning(path, error.strerror))
        return None


def _format_saved_output_warning(path: Path, cause: str | None) -> str:
    return f"{path}: {cause}; only the log's preview of this output is kept"


def _extract_error(raw_result: RawToolResult) -> str | None:
    """Return the error text of `raw_result`, or None if the call succeeded."""
    details = raw_result.details.lstrip() if isinstance(raw_result.details, str) else ""
    has_error_details = details.startswith(("Error", *_REJECTION_PREFIXES)) or "<tool_use_error>" in details
    # The notice for an output that was too long for the model is worded as an error, although the call succeeded.
    if raw_result.is_error or (has_error_details and not _SAVED_OUTPUT_NOTICE.match(details, 0, _MAX_NOTICE_LENGTH)):
        return re.sub(r"</?tool_use_error>", "", extract_text(raw_result.content).strip() or details).strip()
    return None


def classify_error(error: str, denial_kind: object = None) -> ResultStatus:
    """Return the status of a call that ended with `error`. `denial_kind` is the line's `toolDenialKind`."""
    error = error.removeprefix("Error: ")
    if error.startswith(_REJECTION_PREFIXES):
        return "rejected"
    if error.startswith(("Permission for this", "Permission to use")):
        return "denied"
    if status := classify_error_message(error):
        return status
    return _STATUSES_BY_DENIAL_KIND.get(denial_kind, "denied") if isinstance(denial_kind, str) else "failed"


def _apply_recorded_change(change: FileModification, details: JsonObject, result_text: str) -> None:
    """Update the requested `change` with what the tool recorded in `details`."""
    change.hunks = _parse_structured_patch(details.get("structuredPatch"))
    change.before = get_string(details, "originalFile", "originalFileContents")
    change.is_user_modified = details.get("userModified") is True
    if change.kind != "write":
        replacements = parse_replacements([details], ["oldString"], ["newString"], ["replaceAll"])
        if replacements and not as_objects(details.get("edits")):
            change.replacements = replacements
    elif details.get("type") == "create" or result_text.startswith("File created successfully"):
        change.kind = "create"
        change.before = None
        change.hunks = []
    elif change.hunks or change.before is not None:
        change.kind = "update"
    if change.after is not None and (written_text := get_string(details, "content")) is not None:
        change.after = written_text


def _parse_structured_patch(patch: Any) -> list[Hunk]:
    """Return the hunks of `patch`, or none unless all of them are valid."""
    hunks = []
    for hunk in try_convert(patch, list[_StructuredHunk]) or []:
        lines = parse_hunk_lines(hunk.lines)
        if not lines:
            return []
        hunks.append(Hunk(lines, hunk.old_start, hunk.new_start))
    return hunks


def _parse_excerpt(call: ToolCall, details: JsonObject, result_text: str) -> FileExcerpt | None:
    file = get_object(details, "file")
    content = get_string(file, "content")
    excerpt = None
    if content is not None:
        excerpt = FileExcerpt(split_lines(content), max(parse_count(file.get("startLine")), 1))
        if "totalLines" in file:
            excerpt.reaches_end = excerpt.start_line + content.count("\n") >= parse_count(file["totalLines"])
            return excerpt
    elif call.tool.endswith("Read"):
        # A subagent's log often has only the numbered text that the model received.
        excerpt = parse_numbered_lines(result_text.partition("\n\n<system-reminder>")[0])
    if excerpt:
        excerpt.reaches_end = len(excerpt.lines) < (parse_count(call.arguments.get("limit")) or _DEFAULT_READ_LIMIT)
    return excerpt
