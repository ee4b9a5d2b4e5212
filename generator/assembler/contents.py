"""Build a span's `content` and failure `message` from a call's changes and result."""

import re

from ..common.json_io import JsonObject
from ..common.text import strip_ansi_escapes
from ..parsers.diffs import compute_line_diff, split_lines
from ..readers.transcript import FileModification, ToolResult
from ..schema.extras import MAX_CONTENT_LINES, Content, Hunk

#: The length to which a span's `message` is truncated.
MAX_MESSAGE_LENGTH = 200

_KEYS_BY_CONTENT_TYPE = {
    "change": ("type", "exact", "cut", "hunks"),
    "read": ("type", "start", "lines", "cut"),
    "output": ("type", "lines", "cut"),
}
_EXIT_CODE_LINE = re.compile(r"Exit code -?\d+")
_CONTROL_CHARACTER = re.compile(r"[\x00-\x1f\x7f-\x9f]")
_MESSAGES_BY_STATUS = {"rejected": "rejected by the user", "denied": "permission denied"}


def build_result_content(result: ToolResult, *, is_error: bool) -> Content:
    """Return the file excerpt in `result` as content, or its output if it has none or `is_error` is set."""
    if result.excerpt and not is_error:
        return Content("read", lines=result.excerpt.lines, start=result.excerpt.start_line)
    return Content("output", lines=split_lines(result.text))


def build_diff_content(change: FileModification, *, is_confirmed: bool) -> Content:
    """Return the most precise diff that `change` allows. It can be `exact` only if a result `is_confirmed` it."""
    if change.hunks:
        has_line_numbers = all(hunk.old_start is not None for hunk in change.hunks)
        return Content("change", hunks=change.hunks, exact=is_confirmed and has_line_numbers)
    if change.replacements:
        hunks = [Hunk(_compute_text_diff(replacement.old, replacement.new)) for replacement in change.replacements]
        return Content("change", hunks=hunks)
    if change.before is None and change.after is None:
        return Content("change")
    lines = _compute_text_diff(change.before or "", change.after or "")
    if is_confirmed and (change.kind == "create" or change.before is not None):
        old_start = 0 if change.kind == "create" else 1
        new_start = 0 if change.kind == "delete" else 1
        return Content("change", hunks=[Hunk(lines, old_start, new_start)], exact=True)
    return Content("change", hunks=[Hunk(lines)])


def truncate_content(content: Content) -> Content | None:
    """Truncate `content` in place to `MAX_CONTENT_LINES`. Return the removed lines as content, or None if it fits."""
    if content.type != "change":
        removed_lines = content.lines[MAX_CONTENT_LINES:]
        content.lines = content.lines[:MAX_CONTENT_LINES]
        content.cut = len(removed_lines)
        return Content(content.type, lines=removed_lines) if removed_lines else None
    kept_hunks, removed_hunks = [], []
    remaining_count = MAX_CONTENT_LINES
    for hunk in content.hunks:
        head, tail = hunk.lines[:remaining_count], hunk.lines[remaining_count:]
        remaining_count -= len(head)
        if head:
            kept_hunks.append(Hunk(head, hunk.old_start, hunk.new_start))
        if tail:
            old_start = _advance_line_number(hunk.old_start, head, skipped_sign="+")
            new_start = _advance_line_number(hunk.new_start, head, skipped_sign="-")
            removed_hunks.append(Hunk(tail, old_start, new_start))
    content.hunks = kept_hunks
    content.cut = sum(len(hunk.lines) for hunk in removed_hunks)
    return Content("change", hunks=removed_hunks) if removed_hunks else None


def convert_to_wire_format(tree: JsonObject) -> None:
    """In the report `tree`, keep only the keys of each content's type, and convert its tuples to lists as in JSON."""
    for span in tree["spans"]:
        _convert_content(span, "content")
    for span_extras in tree["runshelf"]["spans"]:
        _convert_content(span_extras, "rest")
        for change in span_extras.get("changes", ()):
            _convert_content(change, "content")


def format_failure_message(result: ToolResult) -> str | None:
    """Return the one-line `message` for `result`, worded as ambits does, or None if the call succeeded."""
    if result.status == "ok" and not result.exit_code:
        return None
    if result.status in _MESSAGES_BY_STATUS:
        return _MESSAGES_BY_STATUS[result.status]
    lines = [line.strip() for line in _get_error_text(result).split("\n") if line.strip()]
    if result.exit_code and not (lines and _EXIT_CODE_LINE.fullmatch(lines[0].removeprefix("Error: "))):
        lines.insert(0, f"Exit code {result.exit_code}")
    message, *later_lines = lines or [result.status]
    message = message.removeprefix("Error: ")
    if later_lines and _EXIT_CODE_LINE.fullmatch(message):
        error_lines = (line for line in later_lines if "error" in line.lower() and not line.startswith("Traceback"))
        message += f": {next(error_lines, later_lines[-1])}"
    return _CONTROL_CHARACTER.sub(" ", message)


def get_failure_details(result: ToolResult, message: str) -> str:
    """Return the complete error text of `result`, or an empty string if the span's `message` shows all of it."""
    text = _get_error_text(result).strip()
    return "" if text.removeprefix("Error: ") == message and len(message) <= MAX_MESSAGE_LENGTH else text


def _get_error_text(result: ToolResult) -> str:
    return strip_ansi_escapes(result.text if result.error is None else result.error)


def _compute_text_diff(old_text: str, new_text: str) -> list[tuple[str, str]]:
    return compute_line_diff(split_lines(old_text), split_lines(new_text))


def _advance_line_number(start: int | None, lines: list[tuple[str, str]], *, skipped_sign: str) -> int | None:
    return None if start is None else start + sum(sign != skipped_sign for sign, _ in lines)


def _convert_content(container: JsonObject, key: str) -> None:
    if content := container.get(key):
        for hunk in content["hunks"]:
            # Reinserting `lines` makes it the last key.
            hunk["lines"] = list(map(list, hunk.pop("lines")))
        container[key] = {name: content[name] for name in _KEYS_BY_CONTENT_TYPE[content["type"]]}
