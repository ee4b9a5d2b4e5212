"""Reader for the session logs of pi, and of OpenClaw and oh-my-pi, which use the same format."""

import re
from pathlib import Path

from ..common.json_io import JsonObject
from ..schema.extras import Response
from .base import LogReader, SessionLogs, get_agent_directory, select_largest_copies
from .file_header import FileHeader
from .jsonl import read_log
from .record_types import RecordTypes, get_record_type
from .tools import build_tool_call, parse_plain_excerpt
from .transcript import (
    INTERRUPTION_NOTICE,
    MessageKind,
    ToolCall,
    ToolResult,
    Transcript,
    TranscriptMessage,
    UserPrompt,
)
from .values import (
    as_objects,
    extract_images,
    extract_text,
    get_object,
    get_string,
    get_timestamp_ms,
    normalize_provider,
    parse_cost,
    parse_count,
    parse_epoch_ms,
)

RECORD_TYPES = RecordTypes(
    read="""
        session title session_info usage compaction branch_summary custom_message
        message/user message/assistant message/toolResult message/bashExecution
    """,
    ignored="""
        context_edit custom label model_change thinking_level_change message/custom message/system
        agent_start agent_end agent_settled turn_start turn_end message_start message_update
        tool_execution_start tool_execution_update tool_execution_end
    """,
)

_EXIT_CODE_SUFFIX = re.compile(r"\s*Command exited with code (-?\d{1,9})\s*\Z")
_MAX_EXIT_CODE_SUFFIX_LENGTH = 60
#: The events of `--mode json` repeat the usage of a message, so that of other records is not counted.
_USAGE_RECORD_TYPES = ("message", "usage", "compaction", "branch_summary")
_USAGE_KEYS = ("input", "output", "cacheRead", "cacheWrite")
_MESSAGE_KINDS_BY_RECORD_TYPE: dict[str | None, MessageKind] = {
    "compaction": "summary",
    "branch_summary": "context",
    "custom_message": "context",
}


class PiReader(LogReader):
    """Reads one JSON Lines file per session, a log or the output of `--mode json`. It starts with a header."""

    name = "pi"
    title = "pi"
    version = 3

    def can_read(self, header: FileHeader) -> bool:
        return bool(_find_session_header(header))

    def group_logs(self, paths: list[Path], refusals: list[str]) -> list[SessionLogs]:
        session_ids = {path: get_string(_find_session_header(FileHeader(path)), "id") or path.stem for path in paths}
        return select_largest_copies(self, session_ids)

    def read_start_directory(self, logs: SessionLogs) -> str | None:
        return get_string(_find_session_header(FileHeader(logs.files[0])), "cwd")

    def list_default_locations(self) -> list[Path]:
        default_directory = get_agent_directory("PI_CODING_AGENT_DIR", ".pi/agent") / "sessions"
        return [get_agent_directory("PI_CODING_AGENT_SESSION_DIR", str(default_directory.absolute()))]

    def parse_session(self, logs: SessionLogs) -> Transcript:
        transcript = Transcript(session_id=logs.session_id)
        header, *records = read_log(logs.files[0], JsonObject, transcript.warnings)
        if header.get("type") == "title" and records:
            transcript.title = get_string(header, "title") or None
            header, *records = records
        records = list(map(_convert_stream_event, records))
        transcript.unknown_records = RECORD_TYPES.find_unknown(records, get_type=_get_entry_type)
        transcript.cwd = get_string(header, "cwd")
        fork_time_ms = 0
        if parent_path := get_string(header, "parentSession", "branchedFrom"):
            transcript.forked_from = parent_path.removesuffix(".jsonl").rpartition("_")[2]
            fork_time_ms = get_timestamp_ms(header)
        parser = _PiRecordParser(transcript, _find_active_branch(records))
        for record in records:
            time_ms = get_timestamp_ms(record) or parse_epoch_ms(get_object(record, "message").get("timestamp"))
            # A fork starts with copies of its parent's records, which keep their timestamps.
            if not 0 < time_ms < fork_time_ms:
                parser.add_record(record, time_ms)
        return transcript


class _PiRecordParser:
    """Adds records to `transcript`. A prompt outside `active_ids` is marked as abandoned, unless that set is empty."""

    def __init__(self, transcript: Transcript, active_ids: set[str]) -> None:
        self._transcript = transcript
        self._active_ids = active_ids
        self._calls_by_id: dict[str | None, ToolCall] = {}
        self._time_ms = 0

    def add_record(self, record: JsonObject, time_ms: int) -> None:
        self._time_ms = time_ms
        record_type = get_string(record, "type")
        message = get_object(record, "message") if record_type == "message" else record
        role, content = get_string(message, "role"), message.get("content")
        if role == "user":
            prompt = UserPrompt(t_ms=time_ms, text=extract_text(content).strip(), images=extract_images(content))
            prompt.abandoned = bool(self._active_ids) and get_string(record, "id") not in self._active_ids
            self._transcript.entries.append(prompt)
        elif role == "assistant":
            self._add_assistant_message(message)
        elif role == "toolResult" and (call := self._calls_by_id.get(get_string(message, "toolCallId"))):
            call.result = _parse_result(call, message, time_ms)
            for nested_call in as_objects(get_object(message, "nestedCalls").get("calls")):
                self._add_nested_call(nested_call)
        elif role == "bashExecution":
            self._add_message("notice", f"! {extract_text(message.get('command'))}")
            self._add_message("notice", extract_text(message.get("output")))
        elif kind := _MESSAGE_KINDS_BY_RECORD_TYPE.get(record_type):
            self._add_message(kind, extract_text(record.get("summary") or content))
        elif record_type == "session_info":
            self._transcript.title = get_string(record, "name")
        if record_type in _USAGE_RECORD_TYPES:
            self._add_usage(message)

    def _add_message(self, kind: MessageKind, text: str) -> None:
        self._transcript.entries.append(TranscriptMessage(t_ms=self._time_ms, kind=kind, text=text))

    def _add_assistant_message(self, message: JsonObject) -> None:
        for block in as_objects(message.get("content")):
            if block.get("type") == "toolCall":
                self._add_call(block)
            else:
                text = get_string(block, "thinking", "text") or ""
                self._add_message("thinking" if "thinking" in block else "reply", text)
        if message.get("stopReason") == "aborted":
            self._add_message("notice", INTERRUPTION_NOTICE)
        elif message.get("stopReason") == "error":
            self._add_message("notice", extract_text(message.get("errorMessage")))

    def _add_nested_call(self, record: JsonObject) -> None:
        """Add a call that a script made. Its `record` has the arguments and any error, but no output."""
        call = self._add_call(record)
        # The ID extends the script's, whose part after a `|` is not stored.
        call.id = re.sub(r"\|.*(?=/)", "", get_string(record, "id") or "")
        if record.get("status") == "error":
            call.result = _parse_result(call, {"content": record.get("error"), "isError": True}, self._time_ms)
        elif record.get("status") == "ok":
            call.result = ToolResult(self._time_ms)

    def _add_call(self, block: JsonObject) -> ToolCall:
        logged_id = get_string(block, "id")
        call = build_tool_call(get_string(block, "name") or "", block.get("arguments"))
        call.id = (logged_id or "").partition("|")[0]
        call.t_ms = self._time_ms
        self._calls_by_id[logged_id] = call
        self._transcript.entries.append(call)
        return call

    def _add_usage(self, message: JsonObject) -> None:
        usage = get_object(message, "usage")
        uncached_input, output, cache_read, cache_write = (parse_count(usage.get(key)) for key in _USAGE_KEYS)
        if not (uncached_input or output or cache_read or cache_write):
            return
        responses = self._transcript.responses
        model = get_string(message, "model") or (responses[-1].model if responses else "")
        response = Response("", "", model, self._time_ms, uncached_input, output, cache_read, cache_write)
        response.cache_write_1h = parse_count(usage.get("cacheWrite1h"))
        response.reasoning = parse_count(usage.get("reasoning"))
        response.provider = normalize_provider(get_string(message, "provider"))
        response.cost_usd = parse_cost(get_object(usage, "cost").get("total"))
        responses.append(response)


def _find_session_header(file_header: FileHeader) -> JsonObject:
    """Return the session's header, or an empty object. oh-my-pi puts a line with the title before it."""
    record = file_header.first_record
    if record.get("type") == "title":
        record = next(iter(file_header.records[1:]), {})
    return record if record.get("type") == "session" and record.keys() >= {"id", "cwd"} else {}


def _convert_stream_event(record: JsonObject) -> JsonObject:
    """Return `record` as a log has it. In the output of `--mode json`, only `message_end` has a complete message."""
    return record | {"type": "message"} if record.get("type") == "message_end" else record


def _get_entry_type(record: JsonObject) -> str:
    record_type = get_record_type(record)
    return f"message/{get_object(record, 'message').get('role')}" if record_type == "message" else record_type


def _find_active_branch(records: list[JsonObject]) -> set[str]:
    """Return the IDs on the path from the last of `records` to the root of their tree, or none if it is broken."""
    parent_ids = {
        record_id: get_string(record, "parentId") for record in records if (record_id := get_string(record, "id"))
    }
    active_ids: set[str] = set()
    current_id = next(reversed(parent_ids), None)
    while current_id is not None:
        if current_id not in parent_ids or current_id in active_ids:
            return set()
        active_ids.add(current_id)
        current_id = parent_ids[current_id]
    return active_ids


def _parse_result(call: ToolCall, message: JsonObject, t_ms: int) -> ToolResult:
    text = extract_text(message.get("content"))
    result = ToolResult(t_ms, text, images=extract_images(message.get("content")))
    if message.get("isError") is True:
        is_cancelled = text.rstrip().endswith(("Command aborted", "Operation aborted"))
        result.status = "cancelled" if is_cancelled else "failed"
        if suffix := _EXIT_CODE_SUFFIX.search(text, max(len(text) - _MAX_EXIT_CODE_SUFFIX_LENGTH, 0)):
            result.exit_code = int(suffix[1])
            result.error = text[: suffix.start()]
    elif call.action == "read" and not result.images:
        start_line = parse_count(call.arguments.get("offset"))
        result.excerpt = parse_plain_excerpt(text, start_line, has_limit="limit" in call.arguments)
    return result


READER = PiReader()
