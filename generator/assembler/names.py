"""Name and classify the span of a call, list its arguments, and truncate a report's names."""

import re
from typing import Any

from ..common.json_io import JsonObject, serialize_json
from ..common.text import truncate_text
from ..parsers.diffs import split_lines
from ..parsers.git_commands import can_create_commit
from ..parsers.shell import FILE_READER_DEPTHS
from ..projects.paths import ProjectPaths
from ..readers.transcript import ToolCall
from ..schema.report import Argument, Span
from .contents import MAX_MESSAGE_LENGTH

_DEPTHS_BY_ACTION = {"read": "full_body", "search": "overview"}
_SPAN_KINDS_BY_ACTION = {"edit": "write", "delegate": "delegate"}
_MAX_PROMPT_NAME_LENGTH = 80
_MAX_SUBJECT_LENGTH = 200
_MAX_AGENT_LABEL_LENGTH = 50


def build_span(span_id: int, call: ToolCall, paths: ProjectPaths) -> Span:
    """Return the span numbered `span_id` for `call`, with the fields that do not depend on the call's result."""
    call_paths = [change.path for change in call.changes] or call.paths
    file = None
    if call_paths and call.action in ("read", "search", "edit"):
        relative_path = paths.to_relative(call_paths[0], call.cwd)
        file = None if relative_path == "." else relative_path
    subject = call.subject or call.command or (call_paths[0] if call_paths else "")
    if subject in call_paths:
        subject = paths.to_display_path(subject, call.cwd)
    default_name = f"{call.tool} {subject}".strip()
    depth = _get_depth(call)
    return Span(
        i=span_id,
        agent=call.agent,
        kind=_SPAN_KINDS_BY_ACTION.get(call.action) or ("read" if depth else "other"),
        tool=call.tool,
        name=_format_specific_name(call, file) or default_name,
        start_ms=call.t_ms,
        detail=call.detail or default_name,
        depth=depth,
        file=file,
        symbol=call.symbol,
        child_agent=call.child,
        args=_list_arguments(call, paths),
    )


def truncate_names(tree: JsonObject) -> None:
    """Truncate the span names, details and messages and the agent labels of the assembled report `tree` in place."""
    for span in tree["spans"]:
        if span["kind"] == "prompt":
            span["name"] = _truncate_prompt(span["name"])
            continue
        for key in ("name", "detail"):
            span[key] = truncate_text(span[key], len(span["tool"]) + _MAX_SUBJECT_LENGTH + 2)
        span["message"] = span["message"] and truncate_text(span["message"], MAX_MESSAGE_LENGTH)
    for agent in tree["agents"]:
        first_line = re.split(r"[\r\n]", agent["label"], maxsplit=1)[0]
        agent["label"] = truncate_text(first_line, _MAX_AGENT_LABEL_LENGTH)


def _truncate_prompt(text: str) -> str:
    first_line = text.partition("\n")[0].rstrip()
    if first_line == text and len(text) <= _MAX_PROMPT_NAME_LENGTH:
        return text
    return truncate_text(first_line + "…", _MAX_PROMPT_NAME_LENGTH + 1)


def _format_specific_name(call: ToolCall, file: str | None) -> str | None:
    """Return a name from the description, symbol, `file` or detail of `call`, or None to use its subject."""
    if description := " ".join((call.description or "").split()):
        return f"{call.tool} · {description}"
    if call.symbol or (file and not (call.subject and call.detail is None)):
        return f"{call.tool} {call.symbol or file}"
    return call.detail if call.subject is None else None


def _get_depth(call: ToolCall) -> str | None:
    """Return how much of a file `call` shows, as one of the ambits read depths, or None if it is not a read."""
    if call.action in _SPAN_KINDS_BY_ACTION:
        return None
    if call.action != "run":
        return call.depth or _DEPTHS_BY_ACTION.get(call.action)
    command = call.command or ""
    program = next(iter(command.split(maxsplit=1)), "")
    if program == "git" or can_create_commit(command):
        return None
    return call.depth or FILE_READER_DEPTHS.get(program, "name_only")


def _list_arguments(call: ToolCall, paths: ProjectPaths) -> list[Argument]:
    """Return the arguments of `call`. Those that its diff already shows are summarized and come last."""
    call_paths = call.all_paths
    arguments, bulk_arguments = [], []
    for key, value in call.arguments.items():
        if value is None:
            continue
        if key in call.bulk_keys and call.changes and isinstance(value, str | list):
            bulk_arguments.append(Argument(key, f"{_summarize_bulk_value(value)} · in the change below", bulk=True))
        elif value in call_paths:
            arguments.append(Argument(key, paths.to_relative(value, call.cwd) or value))
        else:
            items = value if isinstance(value, list) else [value]
            arguments.append(Argument(key, "\n".join(map(_format_value, items))))
    return arguments + bulk_arguments


def _summarize_bulk_value(value: str | list[Any]) -> str:
    if isinstance(value, list):
        return f"{len(value)} edits"
    line_count = len(split_lines(value))
    return f"{line_count} lines" if line_count > 1 else "1 line"


def _format_value(value: Any) -> str:
    return value if isinstance(value, str) else serialize_json(value).decode()
