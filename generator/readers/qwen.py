"""Reader for the chats of Qwen Code. Their lines have the keys of Claude Code's, with messages in Gemini's format."""

import os
import re
from collections import Counter, defaultdict
from pathlib import Path

from ..common.filesystem import decode_file_name
from ..common.json_io import JsonObject
from ..parsers.legacy_reports import find_attached_paths
from .base import LogReader, SessionLogs, get_agent_directory, list_matching_files
from .entry_writer import EntryWriter
from .file_header import FileHeader
from .record_types import RecordTypes
from .session_trees import read_agent_log
from .sidecars import read_sidecar
from .tools import apply_recorded_diff, build_tool_call, parse_plain_excerpt
from .transcript import FileExcerpt, ToolCall, ToolResult, Transcript, UserPrompt
from .values import (
    as_objects,
    extract_images,
    extract_text,
    format_client,
    get_object,
    get_string,
    get_timestamp_ms,
    join_text_blocks,
    parse_count,
)

RECORD_TYPES = RecordTypes(
    read="""
    assistant/* tool_result/* user/* system/chat_compression system/custom_title system/rewind system/slash_command
    system/ui_telemetry
    """,
    ignored="""
    system/agent_bootstrap system/agent_launch_prompt system/at_command system/attribution_snapshot
    system/branch_checkpoint system/file_history_snapshot system/session_approval_mode system/session_model
    system/session_source system/user_text_elements
    """,
)
_SUBAGENTS_DIRECTORY = "subagents"
_ATTACHMENT_NAME = re.compile(r"[0-9a-f-]{36}\.(?:ledger\.jsonl|runtime\.json)")
_REFERENCED_FILES_MARKER = "\n--- Content from referenced files ---"
#: The result of a shell command. The groups are its output and its exit code.
_COMMAND_RESULT = re.compile(
    r"Command: (?>.*?\nDirectory: [^\n]*\nOutput: )(?:\(empty\))?(.*?)(?:\nError: \(none\))?\nExit Code: (\S+)"
    r"(?:\n(?:Signal|Background PIDs|Process Group PGID): [^\n]*)*\s*",
    re.DOTALL,
)
_PARTIAL_READ = re.compile(r"Showing lines (\d{1,9})-\d+ of [^\n]*\n\n---\n\n")
#: The keys of the prompt, cached, output, reasoning and total token counts.
_USAGE_KEYS = (
    *("promptTokenCount", "cachedContentTokenCount", "candidatesTokenCount"),
    *("thoughtsTokenCount", "totalTokenCount"),
)
_TELEMETRY_USAGE_KEYS = (
    *("input_token_count", "cached_content_token_count", "output_token_count"),
    *("thoughts_token_count", "total_token_count"),
)


class QwenReader(LogReader):
    """Reads `PROJECT/chats/SESSION.jsonl` and the logs in `PROJECT/subagents/SESSION/`."""

    name = "qwen"
    title = "Qwen Code"

    def can_read(self, header: FileHeader) -> bool:
        record = header.first_record
        return "sessionId" in record and ("systemPayload" in record or "parts" in get_object(record, "message"))

    def is_attachment(self, parts: tuple[str, ...]) -> bool:
        return _ATTACHMENT_NAME.fullmatch(parts[-1]) is not None

    def group_logs(self, paths: list[Path], refusals: list[str]) -> list[SessionLogs]:
        paths_by_session: dict[str, dict[str, Path]] = defaultdict(dict)
        # Of several copies of a log, the largest is used.
        for path in sorted(paths, key=lambda path: path.stat().st_size):
            record = FileHeader(path).first_record
            paths_by_session[get_string(record, "sessionId") or path.stem][_get_agent_id(record, path)] = path
        return [
            SessionLogs(self.name, session_id, tuple(paths_by_agent[agent] for agent in sorted(paths_by_agent)))
            for session_id, paths_by_agent in paths_by_session.items()
        ]

    def find_related_logs(self, paths: list[Path], refusals: list[str]) -> list[Path]:
        related_paths = []
        for path in paths:
            # An archived chat is one level deeper.
            for directory in path.absolute().parents[:2]:
                if directory.name == "chats":
                    related_paths += list_matching_files(directory.parent / _SUBAGENTS_DIRECTORY / path.stem, "*.jsonl")
        return [path for path in related_paths if self.can_read(FileHeader(path))]

    def list_default_locations(self) -> list[Path]:
        variable = "QWEN_RUNTIME_DIR" if os.environ.get("QWEN_RUNTIME_DIR") else "QWEN_HOME"
        return [get_agent_directory(variable, ".qwen") / "projects"]

    def read_start_directory(self, logs: SessionLogs) -> str | None:
        return get_string(FileHeader(logs.files[0]).first_record, "cwd")

    def parse_session(self, logs: SessionLogs) -> Transcript:
        transcript = Transcript(session_id=logs.session_id)
        parsers = []
        agents_by_call_id = {}
        for path in logs.files:
            agent = _get_agent_id(FileHeader(path).first_record, path)
            parser = _QwenRecordParser(EntryWriter(transcript, agent))
            records = read_agent_log(path, agent, transcript.warnings)
            own_records = [record for record in records if "forkedFrom" not in record]
            transcript.unknown_records += RECORD_TYPES.find_unknown(own_records, agent, get_type=_get_record_type)
            for record in records:
                parser.add_record(record)
            parsers.append(parser)
            if agent and (call_id := get_string(read_sidecar(path.with_suffix(".meta.json")), "toolUseId")):
                agents_by_call_id[call_id] = agent
        logged_usages = Counter(usage for parser in parsers for usage in parser.usages)
        for parser in parsers:
            parser.link_subagents(agents_by_call_id)
            parser.add_telemetry_usage(logged_usages)
        return transcript


class _QwenRecordParser:
    """Adds the records of one log through `writer`."""

    def __init__(self, writer: EntryWriter) -> None:
        #: The token counts of each response, in the order of `_USAGE_KEYS`.
        self.usages: list[tuple[int, ...]] = []
        self._writer = writer
        self._transcript = writer.transcript
        #: By record ID, the number of prompts up to and including that record.
        self._prompt_counts: dict[str | None, int] = {}
        self._response_events: list[tuple[int, JsonObject]] = []

    def add_record(self, record: JsonObject) -> None:
        record_id = get_string(record, "uuid")
        # A redaction tool can give different records the same ID.
        if record_id and record_id in self._prompt_counts and "REDACTED" not in record_id:
            return
        self._set_metadata(record)
        if "forkedFrom" in record:
            self._transcript.forked_from = get_string(get_object(record, "forkedFrom"), "sessionId")
            return
        self._writer.start_record(record_id, get_timestamp_ms(record))
        parts = as_objects(get_object(record, "message").get("parts"))
        match record.get("type"):
            case "user":
                self._add_user_message(record, parts)
            case "assistant":
                self._add_response(record, parts)
            case "tool_result":
                self._add_results(parts, get_object(record, "toolCallResult"))
            case "system":
                self._add_system_record(record)
        self._prompt_counts[record_id] = len(self._writer.prompts)

    def link_subagents(self, agents_by_call_id: dict[str, str]) -> None:
        """Set the `child` of each of this log's calls that is in `agents_by_call_id`."""
        for call_id, agent in agents_by_call_id.items():
            if (call := self._writer.calls_by_id.get(call_id)) and call.action == "delegate":
                call.child = agent

    def add_telemetry_usage(self, logged_usages: Counter[tuple[int, ...]]) -> None:
        """Add the requests that only telemetry records, such as compactions. The others consume `logged_usages`."""
        for time_ms, event in self._response_events:
            usage = tuple(parse_count(event.get(key)) for key in _TELEMETRY_USAGE_KEYS)
            if logged_usages[usage] > 0:
                logged_usages[usage] -= 1
            else:
                self._add_usage(get_string(event, "model"), usage, time_ms)

    def _set_metadata(self, record: JsonObject) -> None:
        transcript = self._transcript
        transcript.cwd = transcript.cwd or get_string(record, "cwd")
        transcript.branch = transcript.branch or get_string(record, "gitBranch")
        if version := get_string(record, "version"):
            transcript.client = format_client(QwenReader.title, version)

    def _add_user_message(self, record: JsonObject, parts: list[JsonObject]) -> None:
        text = join_text_blocks(parts)
        if record.get("subtype") not in (None, "mid_turn_user_message"):
            self._writer.add_message("notice", text)
            return
        text = get_string(get_object(record, "systemPayload"), "displayText") or text
        text = text.partition(_REFERENCED_FILES_MARKER)[0].strip()
        prompt = UserPrompt(text=text, images=extract_images(parts), attached_paths=find_attached_paths(text))
        self._writer.add_user_input(prompt)

    def _add_response(self, record: JsonObject, parts: list[JsonObject]) -> None:
        for part in parts:
            self._writer.add_message("thinking" if part.get("thought") else "reply", get_string(part, "text"))
            if request := get_object(part, "functionCall"):
                call = build_tool_call(get_string(request, "name") or "", request.get("args"))
                call.cwd = call.cwd or get_string(call.arguments, "directory")
                self._writer.add_call(call, get_string(request, "id"))
        if metadata := get_object(record, "usageMetadata"):
            self.usages.append(tuple(parse_count(metadata.get(key)) for key in _USAGE_KEYS))
            self._add_usage(get_string(record, "model"), self.usages[-1], self._writer.time_ms)

    def _add_usage(self, model: str | None, usage: tuple[int, ...], time_ms: int) -> None:
        prompt, cached, output, reasoning, total = usage
        # Telemetry precedes its response. An ID from the counts stays the same if an import falls between the two.
        self._writer.start_record(f"{prompt}-{total}", time_ms)
        response = self._writer.add_response(model)
        response.input, response.cache_read = max(prompt - cached, 0), cached
        # Most providers include the reasoning in the output count.
        response.output = output + reasoning if prompt + output + reasoning == total else output
        response.reasoning = reasoning

    def _add_results(self, parts: list[JsonObject], outcome: JsonObject) -> None:
        for part in parts:
            response = get_object(part, "functionResponse")
            call_id = get_string(response, "id") or get_string(outcome, "callId")
            if response and (call := self._writer.calls_by_id.get(call_id)):
                is_own_outcome = outcome.get("callId") in (None, call_id)
                call.result = _parse_result(call, response, outcome if is_own_outcome else {}, self._writer.time_ms)

    def _add_system_record(self, record: JsonObject) -> None:
        payload = get_object(record, "systemPayload")
        match record.get("subtype"):
            case "ui_telemetry" if get_object(payload, "uiEvent").get("event.name") == "qwen-code.api_response":
                self._response_events.append((self._writer.time_ms, payload["uiEvent"]))
            case "custom_title":
                self._transcript.title = get_string(payload, "customTitle")
            case "slash_command" if payload.get("phase") == "invocation":
                self._writer.add_message("notice", get_string(payload, "rawCommand"))
            case "chat_compression":
                summary = next(iter(as_objects(payload.get("compressedHistory"))), {})
                self._writer.add_message("summary", join_text_blocks(summary.get("parts")))
            case "rewind":
                self._writer.abandon_prompts(self._prompt_counts.get(get_string(record, "parentUuid") or "", 0))


def _parse_result(call: ToolCall, response: JsonObject, outcome: JsonObject, t_ms: int) -> ToolResult:
    """Return the result in `response`, a `functionResponse`, and add the change that `outcome` records to `call`."""
    body = get_object(response, "response")
    text = extract_text(body.get("error") or body.get("output"))
    result = ToolResult(t_ms, text, images=extract_images(response.get("parts")))
    if call.action == "run" and (match := _COMMAND_RESULT.fullmatch(text)):
        result.text = match[1]
        result.exit_code = int(match[2]) if re.fullmatch(r"-?\d{1,9}", match[2]) else None
    if outcome.get("status") == "cancelled":
        result.status = "rejected" if "User did not allow" in text else "cancelled"
    elif outcome.get("status") == "error" or body.get("error"):
        result.status = "failed"
    elif call.action == "read" and not result.images:
        result.excerpt = _parse_excerpt(text)
    elif call.changes:
        apply_recorded_diff(call.changes[0], get_string(get_object(outcome, "resultDisplay"), "fileDiff"))
    return result


def _parse_excerpt(text: str) -> FileExcerpt:
    if partial_read := _PARTIAL_READ.match(text):
        return parse_plain_excerpt(text[partial_read.end() :], int(partial_read[1]), has_limit=True)
    return parse_plain_excerpt(text, 1, has_limit=False)


def _get_record_type(record: JsonObject) -> str:
    return "/".join(filter(None, (get_string(record, "type"), get_string(record, "subtype"))))


def _get_agent_id(first_record: JsonObject, path: Path) -> str:
    if not first_record.get("isSidechain"):
        return ""
    return get_string(first_record, "agentId") or decode_file_name(path.stem)


READER = QwenReader()
