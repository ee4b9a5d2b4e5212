"""Derivation of the version 2 fields of the `runshelf` key for reports that lack them.

A legacy report is an ambits report, or one stored with version 1 of the key. Both record Claude Code sessions only.
The fields are derived each time the report is opened, and the file is not modified.

Outside `readers`, this is the only module that names an agent's tools and arguments. The Claude Code reader shares its
tables, so that both classify a call in the same way.
"""

import re
from collections.abc import Mapping
from typing import Literal

from msgspec import structs

from ..schema.extras import FileChange, SpanExtras
from ..schema.report import Report, Span

DEFAULT_READER = "claude-code"
DEFAULT_PROVIDER = "anthropic"

#: The start of a user message that the client injected: a task record, an event, or another agent's message.
INJECTED_PROMPT_PATTERN = re.compile(
    r'\s*(?:\{\s*"task_id"\s*:.*"task_type"\s*:|\[Cross-session idle notice\]'
    r"|(?:Another Claude session sent a message[^\n]{0,80}:\s*)?"
    r"<(?:(?:task|agent|bash)-notification|(?:teammate|agent|cross-session)-message|monitor[\w-]*)[ >])"
)
#: The text that the client adds beside the result of a tool search.
TOOL_LOADED_TEXT = "Tool loaded."
_FILE_MENTION = re.compile(r"(?<!\S)@([\w./~-]*\w)")
_REJECTION_NOTICE_PREFIX = "The user rejected the call and said:\n"
_TOOL_USE_COUNT = re.compile(r"\s*tool_uses: (\d{1,9})")
#: Up to this version, Claude Code often did not log a response's final output token count.
_LAST_VERSION_WITH_INCOMPLETE_TOKENS = [2, 1, 96]

_SHELL_SYNTAX_BY_TOOL = {"Bash": "bash", "PowerShell": "powershell"}
_SEARCH_TOOLS = ("Glob", "Grep", "find_file", "list_dir", "search_for_pattern", "find_referencing_symbols")
_OVERWRITING_TOOLS = ("Write", "create_text_file")
_PATH_ARGUMENTS = ("file_path", "notebook_path", "relative_path", "path")
_MARKDOWN_ARGUMENTS = ("prompt", "plan", "message")
#: By tool, the syntax of each argument. The empty key stands for the output.
_ARGUMENT_SYNTAX_BY_TOOL = {
    "Workflow": {"script": "js"},
    "AskUserQuestion": {"questions": "json"},
    "TodoWrite": {"todos": "todos"},
    "WebFetch": {"": "markdown"},
    "WebSearch": {"": "markdown"},
}

type _NotRunStatus = Literal["rejected", "denied", "cancelled"]

_STATUS_BY_MESSAGE_PREFIX: dict[str, _NotRunStatus] = {
    "rejected by the user": "rejected",
    "The user doesn't want to take this action": "rejected",
    "permission denied": "denied",
    "This command requires approval": "denied",
    "This Bash command contains multiple operations": "denied",
    "Claude requested permissions to": "denied",
    "ended: killed": "cancelled",
    "Sibling tool call errored": "cancelled",
    "Cancelled: parallel tool call": "cancelled",
    "[Request interrupted by user": "cancelled",
}


def has_current_extras(report: Report) -> bool:
    """Return whether `report` has version 2 or later of the `runshelf` key, and so needs no correction."""
    return report.runshelf is not None and report.runshelf.version >= 2


def get_corrected_spans(report: Report) -> list[Span]:
    """Return the spans of `report`. Prompts that the client injected, and an older reader stored, become notices."""
    extras = report.runshelf
    if extras and (extras.reader not in (None, DEFAULT_READER) or extras.reader_version >= 2):
        return report.spans
    is_legacy = not has_current_extras(report)
    spans = []
    for span in report.spans:
        is_injected = span.kind == "prompt" and (
            span.detail == TOOL_LOADED_TEXT or (is_legacy and INJECTED_PROMPT_PATTERN.match(span.detail))
        )
        spans.append(structs.replace(span, kind="notice") if is_injected else span)
    return spans


def get_corrected_extras(report: Report, spans: dict[int, Span]) -> dict[int, SpanExtras]:
    """Return the extras of each of `spans` by span ID, deriving the fields that `report` does not store."""
    stored_extras = {extras.i: extras for extras in report.runshelf.spans} if report.runshelf else {}
    extras_by_id = {span_id: fill_action(span, stored_extras.get(span_id)) for span_id, span in spans.items()}
    if has_current_extras(report):
        return extras_by_id
    logged_agents = _collect_logged_agents(report)
    for span_id, span in spans.items():
        extras = extras_by_id[span_id]
        has_started_agent = extras.action == "delegate" and (span.child_agent or not span.error)
        if span.kind == "prompt" and "@" in span.detail:
            extras_by_id[span_id] = structs.replace(extras, paths=find_attached_paths(span.detail))
        elif has_started_agent and span.child_agent not in logged_agents:
            extras_by_id[span_id] = structs.replace(extras, log_missing=True, missing_calls=_parse_tool_use_count(span))
    for message in report.runshelf.messages if report.runshelf else ():
        is_rejection = message.kind == "notice" and message.text.startswith(_REJECTION_NOTICE_PREFIX)
        if is_rejection and message.after in extras_by_id:
            feedback = message.text.removeprefix(_REJECTION_NOTICE_PREFIX)
            extras_by_id[message.after] = structs.replace(extras_by_id[message.after], answers=[feedback])
    return extras_by_id


def get_corrected_gaps(report: Report) -> list[str]:
    """Return `runshelf.gaps` of `report`. For version 1, it is derived from the client's version number."""
    if report.runshelf is None:
        return []
    if has_current_extras(report):
        return report.runshelf.gaps
    return ["output_tokens"] if has_incomplete_output_tokens(report.runshelf.client or "") else []


def fill_action(span: Span, extras: SpanExtras | None) -> SpanExtras:
    """Return the `extras` of `span`. If a call has no `action`, derive it with its paths, command and status."""
    extras = extras or SpanExtras(span.i, "")
    if extras.action is not None or not span.is_call:
        return extras
    arguments = {argument.key: argument.value for argument in span.args}
    path = span.file or next((arguments[key] for key in _PATH_ARGUMENTS if arguments.get(key)), None)
    action = infer_action(span.kind, span.tool, span.depth)
    return structs.replace(
        extras,
        action=action,
        paths=[path] if path else [],
        command=arguments.get("command", span.detail.removeprefix(f"{span.tool} ")) if action == "run" else None,
        changes=[FileChange(path, _infer_change_kind(span))] if path and action == "edit" else [],
        syntax=get_argument_syntax(span.tool, arguments),
        status=classify_error_message(span.message or "") if span.error else None,
    )


def infer_action(kind: str, tool: str, depth: object) -> str:
    """Return the `SpanExtras.action` of a span that has this `kind`, `tool` and read `depth`."""
    if kind == "write":
        return "edit"
    if kind == "delegate" or tool == "Task":
        return "delegate"
    if tool in _SHELL_SYNTAX_BY_TOOL:
        return "run"
    if kind != "read":
        return "other"
    if tool.endswith(_SEARCH_TOOLS):
        return "search"
    return "other" if depth == "name_only" else "read"


def get_argument_syntax(tool: str, arguments: Mapping[str, object]) -> dict[str, str]:
    """Return the `SpanExtras.syntax` of a call of `tool` with `arguments`."""
    syntax = {key: "markdown" for key in _MARKDOWN_ARGUMENTS if key in arguments}
    syntax |= _ARGUMENT_SYNTAX_BY_TOOL.get(tool, {})
    if tool in _SHELL_SYNTAX_BY_TOOL:
        syntax["command"] = _SHELL_SYNTAX_BY_TOOL[tool]
    return syntax


def classify_error_message(message: str) -> _NotRunStatus | None:
    """Return the status that the error `message` indicates, or None for an ordinary failure."""
    return next((status for prefix, status in _STATUS_BY_MESSAGE_PREFIX.items() if message.startswith(prefix)), None)


def extract_rejection_feedback(result: str) -> str:
    """Return the text that the user typed when rejecting a call, from the call's `result`; empty if there is none."""
    return result.partition("the user said:\n")[2]


def parse_version(client: str) -> list[int]:
    """Return the numbers in `client`: `[2, 1, 96]` for `Claude Code 2.1.96`."""
    return [int(number) for number in re.findall(r"[0-9]{1,9}", client)]


def has_incomplete_output_tokens(client: str) -> bool:
    """Return whether the Claude Code version in `client` is known to log too few output tokens."""
    version = parse_version(client)
    return bool(version) and version <= _LAST_VERSION_WITH_INCOMPLETE_TOKENS


def find_attached_paths(prompt: str) -> list[str]:
    """Return the paths that `prompt` mentions as `@path`."""
    return [path for path in _FILE_MENTION.findall(prompt) if "." in path or "/" in path]


def is_interruption(notice: str) -> bool:
    """Return whether the text `notice` says that the user interrupted the turn."""
    return notice.startswith("Request interrupted by user")


def _infer_change_kind(span: Span) -> str:
    content = span.content
    if content and content.exact:
        return "create" if content.hunks and content.hunks[0].old_start == 0 else "update"
    return "write" if span.tool.endswith(_OVERWRITING_TOOLS) else "update"


def _collect_logged_agents(report: Report) -> set[str]:
    agents = {span.agent for span in report.spans}
    if report.runshelf is None or report.truncated:
        # An agent that made no call, or whose calls were truncated, appears only in `report.agents`.
        return agents | {agent.id for agent in report.agents}
    return agents | {response.agent for response in report.runshelf.responses}


def _parse_tool_use_count(delegation: Span) -> int | None:
    """Return the subagent's call count, which the client prints in the last lines of the `delegation` result."""
    for line in delegation.content.lines[-5:] if delegation.content else ():
        if match := _TOOL_USE_COUNT.match(line):
            return int(match[1])
    return None
