"""Reader for the sessions of Factory Droid. A subagent has a log of its own, whose header names its caller."""

import re
from collections.abc import Iterable
from pathlib import Path

from ..common.json_io import JsonObject
from ..parsers.diffs import split_lines
from ..schema.extras import Hunk, Response
from .base import (
    LogReader,
    SessionLogs,
    get_agent_directory,
    is_regular_file,
    list_matching_files,
    select_largest_copies,
)
from .entry_writer import EntryWriter
from .file_header import FileHeader
from .record_types import RecordTypes
from .session_trees import group_by_root, list_descendants, read_agent_log
from .sidecars import read_sidecar
from .tools import apply_recorded_diff, build_tool_call
from .transcript import INTERRUPTION_NOTICE, FileExcerpt, ToolCall, ToolResult, Transcript, UserPrompt
from .values import (
    as_objects,
    extract_images,
    extract_text,
    get_object,
    get_string,
    get_timestamp_ms,
    join_text_blocks,
    parse_arguments,
    parse_count,
    parse_integer,
)

RECORD_TYPES = RecordTypes(
    read="session_start message compaction_state", ignored="agent_turn_outcome session_end todo_state"
)
_SETTINGS_SUFFIX = ".settings.json"
_SETTINGS_NAME = re.compile(r"[0-9a-f-]{36}\.settings\.json")
_INJECTED_PREFIX = re.compile(r"(?:\s*<(system(?:-reminder|-notification)?)>.*?</\1>)+", re.DOTALL)
_ATTACHED_FILE = re.compile(r"Contents of (.+?)(?: \(lines [^\n]*\))?:\n")
_BACKGROUND_REPORT = re.compile(r"Background task \w+\.\ntask_id: (\S+)")
_SUBAGENT_ID = re.compile(r"(?:Task launched.*\ntask_id: .*\n)?session_id: (\S+)\n?")
_FAILURE_PREFIX = re.compile(r"\AError: Command failed \(exit code: -?\d+\)\s*")
_EXIT_CODE = re.compile(r"\[Process exited with code (-?\d{1,9})\]")
_SHOWN_LINES = re.compile(r"\[Showing lines (\d{1,9})-(\d{1,9}) of (\d{1,9}) total lines(\])?")
_REMINDER_SEPARATOR = "\n\n<system-reminder>"
_SIGNS_BY_LINE_TYPE = {"added": "+", "removed": "-"}
_MISSION_TOOL = "StartMissionRun"


class DroidReader(LogReader):
    """Reads `SESSION.jsonl`, and the token totals in the `SESSION.settings.json` next to it."""

    name = "droid"
    title = "Factory Droid"

    def can_read(self, header: FileHeader) -> bool:
        return header.first_record.get("type") == "session_start" and "id" in header.first_record

    def get_parent_id(self, first_record: JsonObject) -> str | None:
        return get_string(first_record, "callingSessionId")

    def is_attachment(self, parts: tuple[str, ...]) -> bool:
        return _SETTINGS_NAME.fullmatch(parts[-1]) is not None

    def group_logs(self, paths: list[Path], refusals: list[str]) -> list[SessionLogs]:
        paths_by_id, parent_ids = self._index_logs(paths)
        sessions = []
        for root_id, session_ids in group_by_root(parent_ids).items():
            log_paths = [paths_by_id[session_id] for session_id in session_ids]
            settings_paths = filter(is_regular_file, map(_get_settings_path, log_paths))
            sessions.append(SessionLogs(self.name, root_id, (*log_paths, *settings_paths)))
        return sessions

    def find_related_logs(self, paths: list[Path], refusals: list[str]) -> list[Path]:
        directories = {path.parent for path in paths}
        siblings = [path for directory in directories for path in list_matching_files(directory, "*.jsonl")]
        paths_by_id, parent_ids = self._index_logs(siblings)
        return [paths_by_id[child_id] for child_id in list_descendants(self._index_logs(paths)[0], parent_ids)]

    def list_default_locations(self) -> list[Path]:
        return [get_agent_directory("FACTORY_HOME_OVERRIDE", "") / ".factory" / "sessions"]

    def read_start_directory(self, logs: SessionLogs) -> str | None:
        return get_string(FileHeader(logs.files[0]).first_record, "cwd")

    def parse_session(self, logs: SessionLogs) -> Transcript:
        transcript = Transcript(session_id=logs.session_id)
        parsers_by_id: dict[str | None, _DroidRecordParser] = {}
        for path in logs.files:
            if path.name.endswith(_SETTINGS_SUFFIX):
                continue
            header = FileHeader(path).first_record
            session_id = get_string(header, "id") or path.stem
            agent = session_id if parsers_by_id else ""
            parser = parsers_by_id[session_id] = _DroidRecordParser(EntryWriter(transcript, agent), header)
            records = read_agent_log(path, agent, transcript.warnings)
            transcript.unknown_records += RECORD_TYPES.find_unknown(records, agent)
            for record in records:
                parser.add_record(record)
            parser.add_usage_total(read_sidecar(_get_settings_path(path), transcript.warnings))
        main_parser, *subagent_parsers = parsers_by_id.values()
        for parser in subagent_parsers:
            if caller := parsers_by_id.get(self.get_parent_id(parser.header)):
                caller.link_subagent(parser)
        transcript.cwd = get_string(main_parser.header, "cwd")
        transcript.title = _get_title(main_parser.header)
        transcript.forked_from = get_string(main_parser.header, "parent")
        return transcript

    def _index_logs(self, paths: Iterable[Path]) -> tuple[dict[str, Path], dict[str, str | None]]:
        """Return the largest log and the caller's ID of each session in `paths`, both by session ID."""
        records = {header.path: header.first_record for header in map(FileHeader, paths) if self.can_read(header)}
        session_ids = {path: get_string(record, "id") or path.stem for path, record in records.items()}
        paths_by_id = {logs.session_id: logs.files[0] for logs in select_largest_copies(self, session_ids)}
        return paths_by_id, {session_id: self.get_parent_id(records[path]) for session_id, path in paths_by_id.items()}


class _DroidRecordParser:
    """Adds the records of the log whose first record is `header` through `writer`."""

    def __init__(self, writer: EntryWriter, header: JsonObject) -> None:
        self.header = header
        self._writer = writer
        self._start_ms = 0
        self._responses: list[Response] = []
        self._seen_records: set[tuple[str | None, int]] = set()

    def add_record(self, record: JsonObject) -> None:
        record_id, time_ms = get_string(record, "id"), get_timestamp_ms(record)
        # A redaction tool can give different records the same ID, so the time is compared too.
        if record_id and (record_id, time_ms) in self._seen_records:
            return
        self._seen_records.add((record_id, time_ms))
        self._writer.start_record(record_id, time_ms)
        self._start_ms = self._start_ms or time_ms
        if record.get("type") == "message":
            self._add_message(get_object(record, "message"))
        elif record.get("type") == "compaction_state" and record.get("summaryKind") != "provider_switch_serialization":
            self._writer.add_message("summary", get_string(record, "summaryText"))

    def add_usage_total(self, settings: JsonObject) -> None:
        """Add the token total in the log's `settings`, which excludes subagents. Call this after the last record."""
        usage = get_object(settings, "tokenUsage")
        if not usage:
            if self._responses:
                self._writer.transcript.gaps.update(("input_tokens", "output_tokens"))
            return
        models = {response.model for response in self._responses if response.model}
        models = models or {get_string(settings, "model") or ""}
        self._writer.start_record("total", 0)
        # The total cannot be split by model, so with several models it has no price.
        total = self._writer.add_response(models.pop() if len(models) == 1 else None)
        total.is_total = True
        total.input = parse_count(usage.get("inputTokens"))
        total.output = parse_count(usage.get("outputTokens"))
        total.cache_read = parse_count(usage.get("cacheReadTokens"))
        total.cache_write = parse_count(usage.get("cacheCreationTokens"))
        total.reasoning = parse_count(usage.get("thinkingTokens"))

    def link_subagent(self, subagent: _DroidRecordParser) -> None:
        """Put `subagent` under the call that started it. A mission's worker names none, so its start time decides."""
        calls_by_id, subagent_id = self._writer.calls_by_id, subagent._writer.agent
        if call := calls_by_id.get(get_string(subagent.header, "callingToolUseId") or ""):
            call.child = subagent_id
            return
        for call in reversed(calls_by_id.values()):
            if call.tool == _MISSION_TOOL and call.t_ms <= subagent._start_ms:
                call.action = "delegate"
                call.additional_children += (subagent_id,)
                return

    def _add_message(self, message: JsonObject) -> None:
        content = message.get("content")
        blocks = [{"text": content}] if isinstance(content, str) else as_objects(content)
        if message.get("role") == "assistant":
            self._add_response(blocks, get_string(message, "modelId"))
            return
        for block in blocks:
            if block.get("type") == "tool_result" and (
                call := self._writer.calls_by_id.get(get_string(block, "tool_use_id"))
            ):
                call.result = _parse_result(call, block, self._writer.time_ms)
        if message.get("visibility") == "user_only":
            self._writer.add_message("notice", join_text_blocks(blocks))
        elif message.get("visibility") == "llm_only":
            self._add_injected_text(join_text_blocks(blocks))
        else:
            self._writer.add_user_input(_parse_prompt(blocks))

    def _add_response(self, blocks: list[JsonObject], model: str | None) -> None:
        self._responses.append(self._writer.add_response(model))
        for block in blocks:
            self._writer.add_message("thinking", get_string(block, "thinking"))
            self._writer.add_message("reply", get_string(block, "text"))
            if block.get("type") == "tool_use":
                call = build_tool_call(get_string(block, "name") or "", block.get("input"))
                call.description = call.description or get_string(call.arguments, "summary")
                self._writer.add_call(call, get_string(block, "id"))

    def _add_injected_text(self, text: str) -> None:
        if text == INTERRUPTION_NOTICE:
            self._writer.add_interruption()
        elif report := _BACKGROUND_REPORT.match(text):
            for call in self._writer.calls_by_id.values():
                if call.child == report[1] and call.result:
                    call.result.notifications.append(text[report.end() :].strip())


def _parse_prompt(blocks: list[JsonObject]) -> UserPrompt:
    """Return the prompt in `blocks`, without the client's reminders and the content of attached files."""
    prompt = UserPrompt(text="", images=extract_images(blocks))
    for block in blocks:
        text = get_string(block, "text") or ""
        if injected := _INJECTED_PREFIX.match(text):
            text = text[injected.end() :]
        if prompt.text and (attachment := _ATTACHED_FILE.match(text)):
            prompt.attached_paths.append(attachment[1])
        else:
            prompt.text = f"{prompt.text}\n{text}".strip()
    return prompt


def _parse_result(call: ToolCall, block: JsonObject, t_ms: int) -> ToolResult:
    """Return the result in the `tool_result` `block`, and add a recorded change or subagent to `call`."""
    text = extract_text(block.get("content"))
    result = ToolResult(t_ms, text, images=extract_images(block.get("content")))
    output, _, last_line = text.rpartition("\n")
    if call.action == "run" and (exit_code := _EXIT_CODE.fullmatch(last_line)):
        result.text = _FAILURE_PREFIX.sub("", output).rstrip("\n")
        result.exit_code = int(exit_code[1])
    elif block.get("is_error"):
        result.status = "cancelled" if text.startswith("Error: Tool execution cancelled") else "failed"
    elif call.action == "read" and not result.images:
        result.excerpt = _parse_excerpt(text)
    elif call.action == "delegate" and (subagent := _SUBAGENT_ID.match(text)):
        call.child = subagent[1]
        result.text = text[subagent.end() :]
    elif call.changes:
        _apply_recorded_changes(call, parse_arguments(text))
    return result


def _parse_excerpt(text: str) -> FileExcerpt:
    """Return the lines in `text`, the output of `Read`. Reminders follow them, and one gives a partial range."""
    reminders = ""
    while text.endswith("</system-reminder>") and _REMINDER_SEPARATOR in text:
        text, _, reminder = text.rpartition(_REMINDER_SEPARATOR)
        reminders += reminder
    shown = _SHOWN_LINES.search(reminders)
    if shown is None:
        return FileExcerpt(split_lines(text), reaches_end=True)
    # Without the fourth group, the reminder goes on to say that the text was truncated.
    return FileExcerpt(split_lines(f"{text}\n"), int(shown[1]), reaches_end=bool(shown[4]) and shown[2] == shown[3])


def _apply_recorded_changes(call: ToolCall, outcome: JsonObject) -> None:
    diffs_by_path = {
        get_string(file, "file_path"): get_string(file, "diff") for file in as_objects(outcome.get("files"))
    }
    for change in call.changes:
        apply_recorded_diff(change, diffs_by_path.get(change.path))
    if hunks := _parse_diff_lines(as_objects(outcome.get("diffLines"))):
        call.changes[0].hunks = hunks
    # `Create` also overwrites files, and its result does not tell which it did.
    if call.tool == "Create":
        call.changes[0].kind = "write"


def _parse_diff_lines(rows: list[JsonObject]) -> list[Hunk]:
    """Return the hunks in `rows`, the `diffLines` of an edit. A row without line numbers separates two hunks."""
    hunks = [Hunk([])]
    for row in rows:
        numbers, hunk = get_object(row, "lineNumber"), hunks[-1]
        if not numbers:
            hunks.append(Hunk([]))
            continue
        hunk.old_start = hunk.old_start or parse_integer(numbers.get("old"))
        hunk.new_start = hunk.new_start or parse_integer(numbers.get("new"))
        sign = _SIGNS_BY_LINE_TYPE.get(get_string(row, "type") or "", " ")
        hunk.lines.append((sign, get_string(row, "content") or ""))
    return [hunk for hunk in hunks if hunk.lines]


def _get_title(header: JsonObject) -> str | None:
    """Return the title that the user or a model wrote. Until then, `title` is a truncated copy of the first prompt."""
    if "sessionTitle" in header:
        title = get_string(header, "sessionTitle")
    else:
        is_written = header.get("isSessionTitleManuallySet") or header.get("sessionTitleAutoStage")
        title = get_string(header, "title") if is_written else None
    return None if title == "New Session" else title


def _get_settings_path(log_path: Path) -> Path:
    return log_path.with_name(log_path.stem + _SETTINGS_SUFFIX)


READER = DroidReader()
