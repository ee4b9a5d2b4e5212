"""Reader for the chats of Gemini CLI. A chat is one JSON object, or a JSON Lines log of updates to that object."""

import hashlib
import re
from collections import defaultdict
from contextlib import suppress
from itertools import islice
from pathlib import Path, PurePath

from ..common.json_io import JsonObject
from ..parsers.legacy_reports import find_attached_paths
from ..schema.extras import Response
from .base import LogReader, SessionLogs, get_agent_directory, is_regular_file, list_matching_files
from .file_header import FileHeader
from .jsonl import read_log
from .log_files import read_json_object
from .record_types import RecordTypes, get_record_type, merge_unknown_records
from .tools import apply_recorded_diff, build_tool_call, parse_plain_excerpt
from .transcript import (
    FileModification,
    MessageKind,
    ResultStatus,
    ToolCall,
    ToolResult,
    Transcript,
    TranscriptMessage,
    UserPrompt,
)
from .values import (
    as_object,
    as_objects,
    extract_images,
    extract_text,
    get_object,
    get_string,
    get_timestamp_ms,
    join_text_blocks,
    parse_count,
    parse_integer,
)

#: `$patch` changes only the model's history, in which the client shortens and removes earlier messages.
RECORD_TYPES = RecordTypes(read="user gemini info warning error $set $rewindTo", ignored="$patch")

_SESSION_ID = re.compile(r'"sessionId"\s*:\s*"([^"\\]+)"')
_TEMPORARY_FILE_NAME = re.compile(r"\.(?:tmp|unreadable)-")
#: The prefixes of user messages that the client wrote.
_INJECTED_PREFIXES = ("<session_context>", "<hook_context>", "System: Please continue.")
_WORKSPACE_DIRECTORY = re.compile(r"\*\*Workspace Directories:\*\*\n\s*- (.+)|working in the directory: (.+)")
#: The result of a shell command. The group is its output.
_COMMAND_RESULT = re.compile(
    r"(?:Command: .*?\nDirectory: [^\n]*\n)?Output: (?:\(empty\))?(.*?)(?:\nError: \(none\))?(?:\nExit Code: \S+)?"
    r"(?:\n(?:Signal|Background PIDs|Process Group PGID): [^\n]*)*\s*",
    re.DOTALL,
)
#: The wrapper around the output of commands and remote tools. The groups are a notice of truncation and the output.
_UNTRUSTED_OUTPUT = re.compile(
    r'(Output too large[^<]{0,1000})?<untrusted_context(?: source="[\w-]*")?>\n(.*)\n</untrusted_context>\s*', re.DOTALL
)
#: The last lines of a command's result. The groups are its exit code, or else the signal that ended it.
_COMMAND_TRAILER = re.compile(
    r"\n(?:Exit Code: (-?\d{1,9})|Signal: (\w+))(?:\n(?:Signal|Background PIDs|Process Group PGID): .*)*\s*\Z"
)
_MAX_COMMAND_TRAILER_LENGTH = 500
#: A command that was stopped still has the status `success`.
_STATUSES_BY_OUTPUT_PREFIX: dict[str, ResultStatus] = {
    "Command was cancelled by user": "cancelled",
    "Command was automatically cancelled": "failed",
}
#: Precedes a subagent's answer. The group says why it stopped.
_SUBAGENT_PREAMBLE = re.compile(r"Subagent '[^\n]*' finished\.\nTermination Reason: (\w+)\nResult:\n")
_STATUSES_BY_TERMINATION_REASON: dict[str, ResultStatus] = {"GOAL": "ok", "ABORTED": "cancelled"}
#: The reply that the client writes for the model after the summary of a compaction.
_COMPACTION_ACKNOWLEDGEMENT = [{"text": "Got it. Thanks for the additional context!"}]


class GeminiReader(LogReader):
    """Reads a session's chat and those of its subagents, which are in a directory named after the session's ID."""

    name = "gemini"
    title = "Gemini CLI"
    version = 2
    merges_copies = True

    def can_read(self, header: FileHeader) -> bool:
        if _TEMPORARY_FILE_NAME.search(header.path.name):
            return False
        text = header.metadata_text
        return text.startswith("{") and '"projectHash"' in text and '"sessionId"' in text

    def group_logs(self, paths: list[Path], refusals: list[str]) -> list[SessionLogs]:
        ids_by_path = {path: _read_session_id(path) for path in sorted(paths)}
        all_ids = set(ids_by_path.values())
        paths_by_session = defaultdict(list)
        subagent_paths = []
        for path, chat_id in ids_by_path.items():
            if path.parent.name in all_ids and path.parent.name != chat_id:
                subagent_paths.append(path)
            else:
                paths_by_session[chat_id].append(path)
        for path in subagent_paths:
            paths_by_session[path.parent.name].append(path)
        return [SessionLogs(self.name, session_id, tuple(files)) for session_id, files in paths_by_session.items()]

    def find_related_logs(self, paths: list[Path], refusals: list[str]) -> list[Path]:
        related_paths = []
        for path in paths:
            session_id = _read_session_id(path)
            if re.fullmatch(r"[\w-]+", session_id):
                related_paths += list_matching_files(path.parent / session_id, "*.json*")
        return related_paths

    def list_default_locations(self) -> list[Path]:
        roots = [get_agent_directory("GEMINI_CLI_HOME", "") / ".gemini", Path.home() / ".cache" / ".gemini"]
        return [directory for root in roots for directory in sorted(root.glob("tmp/*/chats"))] or [roots[0] / "tmp"]

    def read_start_directory(self, logs: SessionLogs) -> str | None:
        return _read_project_root(logs.files[0]) or self.read_transcript(logs).cwd

    def parse_session(self, logs: SessionLogs) -> Transcript:
        transcript = Transcript(session_id=logs.session_id)
        chats_by_agent: dict[str, _GeminiChat] = defaultdict(_GeminiChat)
        main_id = _read_session_id(logs.files[0])
        for path in logs.files:
            chat_id = _read_session_id(path)
            agent = "" if chat_id == main_id else chat_id
            records = _read_records(path, transcript.warnings)
            chats_by_agent[agent].add_records(records)
            merge_unknown_records(transcript, RECORD_TYPES.find_unknown(records, agent, _get_chat_record_type))
        for agent, chat in chats_by_agent.items():
            for message in chat.messages.values() or chat.snapshot:
                is_rewound = get_string(message, "id") in chat.rewound_ids
                _GeminiMessageParser(transcript, agent, message).add_entries(is_rewound=is_rewound)
        main_chat = chats_by_agent[""]
        transcript.title = get_string(main_chat.metadata, "summary")
        transcript.cwd = (
            _read_project_root(logs.files[0])
            or main_chat.find_workspace_directory()
            or _find_directory_by_hash(transcript, get_string(main_chat.metadata, "projectHash"))
        )
        return transcript


class _GeminiChat:
    """The state of one chat after all of its updates."""

    def __init__(self) -> None:
        self.metadata: JsonObject = {}
        #: By ID. A later record with the same ID replaces the message and keeps its position.
        self.messages: dict[object, JsonObject] = {}
        self.rewound_ids: set[object] = set()
        #: The model's history. After a compaction it repeats turns under new IDs, so it is only a fallback.
        self.snapshot: list[JsonObject] = []

    def add_records(self, records: list[JsonObject]) -> None:
        for record in _resolve_compactions(records):
            if "projectHash" in record:
                self.metadata |= record
            elif update := get_object(record, "$set"):
                self.metadata |= update
                self._update_snapshot(as_objects(update.get("messages")))
            elif (rewind_id := get_string(record, "$rewindTo")) in self.messages:
                message_ids = list(self.messages)
                self.rewound_ids.update(message_ids[message_ids.index(rewind_id) :])
            elif message_id := get_string(record, "id"):
                self._store_message(message_id, record)

    def find_workspace_directory(self) -> str | None:
        """Return the working directory that the client named in the first message, or None."""
        for message in (*self.snapshot[:1], *islice(self.messages.values(), 1)):
            if match := _WORKSPACE_DIRECTORY.search(extract_text(message.get("content"))):
                return (match[1] or match[2]).strip()
        return None

    def _store_message(self, message_id: str, message: JsonObject) -> None:
        # A redaction tool can give different messages the same ID.
        previous = self.messages.get(message_id, message)
        is_collision = "REDACTED" in message_id and previous.get("timestamp") != message.get("timestamp")
        self.messages[(message_id, len(self.messages)) if is_collision else message_id] = message

    def _update_snapshot(self, messages: list[JsonObject]) -> None:
        if not self.snapshot:
            self.snapshot = messages
        elif messages:
            self.snapshot = self.snapshot[:1] + messages[1:]
        for message in messages:
            if message.get("type") == "user" and "<state_snapshot>" in (text := extract_text(message.get("content"))):
                self.messages.setdefault(text, {"type": "summary", "content": text})


class _GeminiMessageParser:
    """Adds one `message` of `agent` to `transcript`."""

    def __init__(self, transcript: Transcript, agent: str, message: JsonObject) -> None:
        self._transcript = transcript
        self._agent = agent
        self._message = message
        self._id = get_string(message, "id") or ""
        self._time_ms = get_timestamp_ms(message)

    def add_entries(self, *, is_rewound: bool) -> None:
        content, message_type = self._message.get("content"), self._message.get("type")
        text = join_text_blocks(content) if isinstance(content, list) else extract_text(content)
        is_tool_result = any("functionResponse" in block for block in as_objects(content))
        if message_type == "gemini":
            self._add_response(text)
        elif message_type != "user":
            self._add_message("summary" if message_type == "summary" else "notice", text)
            if text == "Request cancelled." and not self._agent:
                self._mark_last_prompt_interrupted()
        elif text.startswith("I ran the following shell command"):
            self._add_message("notice", text)
        elif not text.startswith(_INJECTED_PREFIXES) and not is_tool_result:
            self._add_user_input(text, is_rewound=is_rewound)

    def _add_message(self, kind: MessageKind, text: str, id_suffix: str = "") -> None:
        message_id = self._id and self._id + id_suffix
        message = TranscriptMessage(id=message_id, agent=self._agent, t_ms=self._time_ms, kind=kind, text=text)
        self._transcript.entries.append(message)

    def _add_user_input(self, text: str, *, is_rewound: bool) -> None:
        typed_text = extract_text(self._message.get("displayContent"))
        typed_text = typed_text or text.partition("\n--- Content from referenced files ---")[0]
        if self._agent:
            self._add_message("instruction", typed_text)
            return
        prompt = UserPrompt(id=self._id, t_ms=self._time_ms, text=typed_text.strip(), abandoned=is_rewound)
        prompt.images = extract_images(self._message.get("content"))
        prompt.attached_paths = find_attached_paths(typed_text)
        self._transcript.entries.append(prompt)

    def _add_response(self, text: str) -> None:
        thoughts = [
            f"**{extract_text(thought.get('subject'))}** {extract_text(thought.get('description'))}"
            for thought in as_objects(self._message.get("thoughts"))
        ]
        self._add_message("thinking", "\n\n".join(thoughts), "/thoughts")
        self._add_message("reply", text)
        for record in as_objects(self._message.get("toolCalls")):
            self._transcript.entries.append(_parse_call(record, self._agent, self._time_ms))
        if tokens := get_object(self._message, "tokens"):
            response = Response(self._id, self._agent, get_string(self._message, "model") or "", self._time_ms)
            all_input = parse_count(tokens.get("input")) + parse_count(tokens.get("tool"))
            response.cache_read = parse_count(tokens.get("cached"))
            response.input = max(all_input - response.cache_read, 0)
            response.reasoning = parse_count(tokens.get("thoughts"))
            response.output = parse_count(tokens.get("output")) + response.reasoning
            response.provider = "gcp.gemini"
            self._transcript.responses.append(response)

    def _mark_last_prompt_interrupted(self) -> None:
        for entry in reversed(self._transcript.entries):
            if isinstance(entry, UserPrompt):
                entry.interrupted = True
                return


def _get_chat_record_type(record: JsonObject) -> str:
    return get_record_type(record) or next((key for key in record if key.startswith("$")), "")


def _resolve_compactions(records: list[JsonObject]) -> list[JsonObject]:
    """Return `records` with the summary of each compaction marked, and without the history that it repeats.

    A compaction appends its summary, an acknowledgement and the retained turns under new IDs, and then an update.
    """
    resolved: list[JsonObject] = []
    is_repeated_history = False
    for record in records:
        if resolved and record.get("type") == "gemini" and record.get("content") == _COMPACTION_ACKNOWLEDGEMENT:
            resolved[-1] = resolved[-1] | {"type": "summary"}
            is_repeated_history = True
        # An update ends the repeated history. So does a response, since the copies have no token counts.
        is_repeated_history &= "id" in record and not record.get("tokens")
        if not is_repeated_history:
            resolved.append(record)
    return resolved


def _parse_call(record: JsonObject, agent: str, t_ms: int) -> ToolCall:
    call = build_tool_call(get_string(record, "name") or "", record.get("args"))
    call.id = get_string(record, "id") or ""
    call.agent = agent
    call.t_ms = t_ms
    call.child = get_string(record, "agentId")
    if record.get("status") in ("success", "error", "cancelled"):
        call.result = _parse_result(call, record)
    return call


def _parse_result(call: ToolCall, record: JsonObject) -> ToolResult:
    """Return the result in the `record` of a finished call, and add a recorded change to `call`."""
    blocks = as_objects(record.get("result"))
    response_block = next((block for block in blocks if "functionResponse" in block), {})
    response = get_object(response_block, "functionResponse", "response")
    text = extract_text(response.get("error") or response.get("output"))
    if wrapper := _UNTRUSTED_OUTPUT.fullmatch(text):
        text = (wrapper[1] or "") + wrapper[2].replace("&lt;/untrusted_context&gt;", "</untrusted_context>")
    result = ToolResult(get_timestamp_ms(record) or call.t_ms, text, images=extract_images(blocks))
    if record["status"] == "cancelled":
        result.status = "rejected" if "User did not allow" in text or "User denied" in text else "cancelled"
    elif record["status"] == "error" or "error" in response:
        result.status = "denied" if text.startswith("Tool execution") and "denied by policy" in text else "failed"
    elif call.action == "run":
        _apply_command_output(result)
    elif preamble := _SUBAGENT_PREAMBLE.match(text):
        result.text = text[preamble.end() :]
        result.status = _STATUSES_BY_TERMINATION_REASON.get(preamble[1], "failed")
        result.error = None if result.status == "ok" else f"ended: {preamble[1]}\n{result.text}"
    elif call.action == "read" and not result.images and not text.lstrip().startswith("IMPORTANT: The file"):
        has_limit = "end_line" in call.arguments or "limit" in call.arguments
        result.excerpt = parse_plain_excerpt(text, parse_count(call.arguments.get("start_line")), has_limit=has_limit)
    elif call.changes:
        _apply_recorded_change(call.changes[0], as_object(record.get("resultDisplay")), text)
    return result


def _apply_command_output(result: ToolResult) -> None:
    """Set the status and exit code of a command's `result` from its text, and reduce that text to the output."""
    text = result.text
    statuses = (status for prefix, status in _STATUSES_BY_OUTPUT_PREFIX.items() if text.startswith(prefix))
    result.status = next(statuses, "ok")
    if trailer := _COMMAND_TRAILER.search(text, max(len(text) - _MAX_COMMAND_TRAILER_LENGTH, 0)):
        result.exit_code = parse_integer(trailer[1])
        if trailer[2] not in (None, "0"):
            result.status = "failed"
    if match := _COMMAND_RESULT.fullmatch(text):
        result.text = match[1]


def _apply_recorded_change(change: FileModification, display: JsonObject, result_text: str) -> None:
    change.path = get_string(display, "filePath") or change.path
    if result_text.startswith("Successfully created"):
        change.kind = "create"
    change.before = None if change.kind == "create" else get_string(display, "originalContent")
    apply_recorded_diff(change, get_string(display, "fileDiff"))


def _read_records(path: Path, warnings: list[str]) -> list[JsonObject]:
    """Return the metadata, messages and updates in `path`, in either file format."""
    first_record = FileHeader(path).first_record
    if "projectHash" in first_record and "messages" not in first_record:
        return read_log(path, JsonObject, warnings)
    chat = read_json_object(path)
    return [chat, *as_objects(chat.get("messages"))]


def _read_session_id(path: Path) -> str:
    match = _SESSION_ID.search(FileHeader(path).metadata_text)
    return match[1] if match else path.stem


def _read_project_root(chat_path: Path) -> str | None:
    """Return the directory in the `.project_root` file next to the `chats` directory of `chat_path`, or None."""
    chats_directory = chat_path.absolute().parent
    marker_path = chats_directory.parent / ".project_root"
    with suppress(OSError, ValueError):
        if chats_directory.name == "chats" and is_regular_file(marker_path):
            return FileHeader(marker_path).prefix.decode().strip()
    return None


def _find_directory_by_hash(transcript: Transcript, project_hash: str | None) -> str | None:
    """Return the directory whose SHA-256 is `project_hash`, among the ancestors of the calls' paths and of the cwd."""
    paths = [path for call in transcript.list_calls() for path in call.all_paths]
    paths.append(str(Path.cwd() / "_"))
    for directory in {str(ancestor) for path in paths for ancestor in PurePath(path).parents}:
        if hashlib.sha256(directory.encode(errors="replace")).hexdigest() == project_hash:
            return directory
    return None


READER = GeminiReader()
