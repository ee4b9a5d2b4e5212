"""The typed lines of a log or a stream. A field whose type varies between versions of Claude Code is `Any`."""

import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from msgspec import Struct, field

from ...common.json_io import JsonObject
from ..file_header import FileHeader
from ..jsonl import iter_records, read_log
from ..log_files import read_json
from ..values import as_objects, try_convert

#: The number of leading lines that are inspected to tell a stream from a log.
STREAM_DETECTION_LINES = 20


class TokenUsageRecord(Struct, gc=False):
    """The `usage` of an API response."""

    input_tokens: int | None = None
    output_tokens: int | None = None
    cache_read_input_tokens: int | None = None
    cache_creation_input_tokens: int | None = None
    cache_creation: Any = None
    server_tool_use: Any = None
    speed: Any = None
    service_tier: Any = None
    #: The requests that produced the response. Those to an advisor are not included in the counts above.
    iterations: Any = None


class ContentBlock(Struct, gc=False):
    """One block of a message: text, thinking, an image, a tool call or a tool result."""

    type: str = ""
    text: str | None = None
    thinking: str | None = None
    id: str | None = None
    name: str | None = None
    input: Any = None
    tool_use_id: str | None = None
    content: Any = None
    is_error: bool | None = None
    source: Any = None


class MessageBody(Struct, gc=False):
    """The API message on a `user` or `assistant` line."""

    id: str | None = None
    model: str | None = None
    content: str | list[ContentBlock | str] | None = None
    usage: TokenUsageRecord | None = None
    #: Null on the lines that are written before the response has ended.
    stop_reason: Any = ""

    @property
    def is_synthetic(self) -> bool:
        """Whether the client wrote this assistant message, as it does for an API error."""
        return self.model == "<synthetic>"


class LineAttachment(Struct, gc=False, rename="camel"):
    """The payload of an `attachment` line, such as an attached file or a prompt that was typed in mid-turn."""

    type: str = ""
    command_mode: str | None = None
    filename: Any = None
    prompt: str | list[ContentBlock | str] | None = None


class ProgressData(Struct, gc=False, rename="camel"):
    """The payload of a `progress` line."""

    type: str = ""
    agent_id: str | None = None
    #: For a subagent's progress, a complete line of its own log.
    message: LogLine | str | None = None


class LogLine(Struct, gc=False, rename="camel"):
    """One line of a log or a stream, with the fields of every line type."""

    type: str = ""
    subtype: str | None = None
    uuid: str | None = None
    parent_uuid: str | None = None
    session_id: str | None = None
    agent_id: str | None = None
    timestamp: str | None = None
    cwd: str | None = None
    git_branch: str | None = None
    version: str | None = None
    is_sidechain: bool | None = None
    is_meta: bool | None = None
    is_compact_summary: bool | None = None
    origin: Any = None
    message: MessageBody | str | None = None
    tool_use_result: Any = None
    attachment: LineAttachment | None = None
    data: ProgressData | None = None
    parent_call_id: str | None = field(name="parentToolUseID", default=None)
    operation: str | None = None
    reason: Any = None
    content: Any = None
    error: Any = None
    custom_title: str | None = None
    ai_title: str | None = None
    pr_url: Any = None
    forked_from: Any = None
    tool_denial_kind: Any = None
    running_cost_usd: Any = field(name="totalCostUSD", default=None)
    start_time: Any = None
    total_duration: Any = None
    # The remaining fields belong to streams, most of whose keys are in snake case.
    stream_session_id: str | None = field(name="session_id", default=None)
    stream_parent_call_id: str | None = field(name="parent_tool_use_id", default=None)
    stream_tool_use_result: Any = field(name="tool_use_result", default=None)
    stream_version: str | None = field(name="claude_code_version", default=None)
    stream_task_id: Any = field(name="task_id", default=None)
    stream_call_id: Any = field(name="tool_use_id", default=None)
    status: Any = None
    is_synthetic: bool | None = None
    is_error: bool | None = field(name="is_error", default=None)
    model: Any = None
    usage: Any = None
    model_usage: Any = None
    total_cost_usd: Any = field(name="total_cost_usd", default=None)


def is_subagent_log(path: Path) -> bool:
    """Return whether `path` is named like the log of a subagent."""
    return path.name.startswith("agent-") and path.suffix == ".jsonl"


def iter_log_lines(path: Path) -> Iterator[LogLine]:
    """Iterate over the valid lines of `path`, lazily unless the file is a JSON array."""
    return iter(_read_json_array(path, [])) if _is_json_array(path) else iter_records(path, LogLine, {})


def read_log_lines(path: Path, warnings: list[str]) -> list[LogLine]:
    """Return all valid lines of `path`, and add the skipped ones to `warnings`."""
    if _is_json_array(path):
        return _read_json_array(path, warnings)
    line_warnings: list[str] = []
    lines = read_log(path, LogLine, line_warnings)
    # A captured stream can contain other output of the program, which is not damage.
    is_stream = any(line.stream_session_id for line in lines[:STREAM_DETECTION_LINES])
    if path.suffix == ".jsonl" or not is_stream:
        warnings += line_warnings
    return lines


def read_raw_records(path: Path) -> Iterable[JsonObject]:
    """Return the records of `path` with all of their fields."""
    return as_objects(read_json(path)) if _is_json_array(path) else iter_records(path, JsonObject, {})


def list_blocks(content: str | list[ContentBlock | str] | None) -> list[ContentBlock]:
    """Return a message's `content` as blocks. A plain string becomes a text block."""
    items = content if isinstance(content, list) else [content or ""]
    return [ContentBlock("text", item) if isinstance(item, str) else item for item in items]


def _is_json_array(path: Path) -> bool:
    return path.suffix != ".jsonl" and re.match(r"\[\s*\{", FileHeader(path).text) is not None


def _read_json_array(path: Path, warnings: list[str]) -> list[LogLine]:
    lines = []
    for entry_number, item in enumerate(read_json(path), 1):
        if line := try_convert(item, LogLine):
            lines.append(line)
        else:
            warnings.append(f"{path}: skipped entry {entry_number}")
    return lines
