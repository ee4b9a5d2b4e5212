"""Reader for Cursor's agent transcripts, which record no results, timestamps or token usage."""

import re
from collections import defaultdict
from functools import partial
from pathlib import Path, PurePosixPath

from ..common.filesystem import decode_file_name
from ..common.json_io import JsonObject
from ..projects.repositories import ProjectDirectories
from .base import LogReader, SessionLogs, get_agent_directory, list_matching_files
from .file_header import FileHeader
from .jsonl import read_log, read_optional_log
from .record_types import RecordTypes
from .tools import build_tool_call
from .transcript import (
    INTERRUPTION_NOTICE,
    MessageKind,
    ToolCall,
    ToolResult,
    Transcript,
    TranscriptMessage,
    UserPrompt,
)
from .values import as_objects, compute_content_id, extract_text, get_object, get_string, join_text_blocks

RECORD_TYPES = RecordTypes(read="user assistant turn_ended", ignored="")

_TRANSCRIPTS_DIRECTORY = "agent-transcripts"
_USER_QUERY = re.compile(r"<user_query>(.*)</user_query>", re.DOTALL)
#: The slug of a home directory on macOS, Linux, Windows or WSL, which ends with the user name.
_HOME_SLUG_PREFIX = re.compile(r"^(?:(?:mnt-)?[a-z]-|wsl-.*?-)?(?:users|home)-[^-]+-?")


class CursorReader(LogReader):
    """Reads `PROJECT_SLUG/agent-transcripts/SESSION/SESSION.jsonl` and the `subagents` directory next to it."""

    name = "cursor"
    title = "Cursor"

    def can_read(self, header: FileHeader) -> bool:
        return any(map(_is_cursor_message, header.records))

    def group_logs(self, paths: list[Path], refusals: list[str]) -> list[SessionLogs]:
        paths_by_session = defaultdict(list)
        for path in sorted(paths, key=_is_subagent_log):
            session_id = path.absolute().parts[-3] if _is_subagent_log(path) else path.stem
            paths_by_session[decode_file_name(session_id)].append(path)
        return [SessionLogs(self.name, session_id, tuple(files)) for session_id, files in paths_by_session.items()]

    def find_related_logs(self, paths: list[Path], refusals: list[str]) -> list[Path]:
        directories = [path.parent / "subagents" for path in paths if path.absolute().parent.name == path.stem]
        return [path for directory in directories for path in list_matching_files(directory, "*.jsonl")]

    def list_default_locations(self) -> list[Path]:
        projects_directory = get_agent_directory("CURSOR_CONFIG_DIR", ".cursor") / "projects"
        return sorted(projects_directory.glob(f"*/{_TRANSCRIPTS_DIRECTORY}")) or [projects_directory]

    def find_project_sessions(self, project: ProjectDirectories, refusals: list[str]) -> list[SessionLogs]:
        slug_prefixes = tuple(map(_make_slug, project.prefixes))
        locations = self.list_default_locations()
        locations = [path for path in locations if _make_slug(path.parent.name).startswith(slug_prefixes)]
        return [logs for logs in self.find_sessions(locations, refusals) if self._is_in_project(logs, project)]

    def parse_session(self, logs: SessionLogs) -> Transcript:
        transcript = Transcript(session_id=logs.session_id, gaps={"results", "times"})
        warnings = transcript.warnings
        read_records = partial(read_log, record_type=JsonObject, warnings=warnings)
        # Of several copies of a log, the first is used.
        paths_by_agent = {_get_agent_id(path): path for path in reversed(logs.files)}
        for agent, path in sorted(paths_by_agent.items()):
            parser = _CursorRecordParser(transcript, agent)
            records = read_optional_log(path, read_records, warnings) if agent else read_records(path)
            for record in records:
                parser.add_record(record)
            transcript.unknown_records += RECORD_TYPES.find_unknown(records, agent, _get_record_type)
        project_slug = _get_project_slug(logs)
        transcript.cwd = _find_directory_by_slug(transcript, project_slug)
        if not transcript.cwd:
            transcript.project = _HOME_SLUG_PREFIX.sub("", project_slug)
        return transcript

    def _is_in_project(self, logs: SessionLogs, project: ProjectDirectories) -> bool:
        if start_directory := self.try_read_start_directory(logs):
            return project.contains(start_directory)
        return _get_project_slug(logs) == _make_slug(str(project.directory))


class _CursorRecordParser:
    """Adds the records of `agent` to `transcript`. The log has no stable IDs, so they are derived from content."""

    def __init__(self, transcript: Transcript, agent: str) -> None:
        self._entries = transcript.entries
        self._agent = agent
        self._calls_by_id: dict[str | None, ToolCall] = {}

    def add_record(self, record: JsonObject) -> None:
        if record.get("type") == "turn_ended" and record.get("status") == "aborted":
            self._add_message("notice", INTERRUPTION_NOTICE)
        elif record.get("type") == "turn_ended" and record.get("status") == "error":
            self._add_message("notice", extract_text(record.get("error")))
        content = get_object(record, "message").get("content")
        blocks = [{"text": content}] if isinstance(content, str) else as_objects(content)
        if record.get("role") == "user" and (text := join_text_blocks(blocks)):
            self._add_user_input(text)
        for block in blocks:
            if block.get("type") == "tool_use":
                self._add_call(block)
            elif block.get("type") == "tool_result" and (
                call := self._calls_by_id.get(get_string(block, "tool_use_id"))
            ):
                call.result = ToolResult(0, extract_text(block.get("content")))
                call.result.status = "failed" if block.get("is_error") else "ok"
            elif record.get("role") == "assistant":
                # The client writes `[REDACTED]` instead of the model's reasoning.
                self._add_message("reply", (get_string(block, "text") or "").rstrip().removesuffix("[REDACTED]"))

    def _add_message(self, kind: MessageKind, text: str) -> None:
        message_id = compute_content_id(self._agent, text)
        self._entries.append(TranscriptMessage(id=message_id, agent=self._agent, kind=kind, text=text))

    def _add_user_input(self, text: str) -> None:
        query = _USER_QUERY.search(text)
        text = (query[1] if query else text).strip()
        if self._agent:
            self._add_message("instruction", text)
        else:
            self._entries.append(UserPrompt(id=compute_content_id(self._agent, text), text=text))

    def _add_call(self, block: JsonObject) -> None:
        call = build_tool_call(get_string(block, "name") or "", block.get("input"))
        call.id = compute_content_id(self._agent, call.tool, call.arguments)
        call.agent = self._agent
        self._calls_by_id[get_string(block, "id")] = call
        self._entries.append(call)


def _get_record_type(record: JsonObject) -> str:
    return get_string(record, "type", "role") or ""


def _is_cursor_message(record: JsonObject) -> bool:
    has_content = "content" in get_object(record, "message")
    return record.get("role") in ("user", "assistant") and has_content and "type" not in record


def _is_subagent_log(path: Path) -> bool:
    return path.absolute().parent.name == "subagents"


def _get_agent_id(path: Path) -> str:
    return decode_file_name(path.stem) if _is_subagent_log(path) else ""


def _make_slug(path: str) -> str:
    return re.sub("[^a-z0-9]+", "-", path.lower()).strip("-")


def _get_project_slug(logs: SessionLogs) -> str:
    for directory in logs.files[0].absolute().parents:
        if directory.name == _TRANSCRIPTS_DIRECTORY:
            return _make_slug(directory.parent.name)
    return ""


def _find_directory_by_slug(transcript: Transcript, project_slug: str) -> str | None:
    """Return the first ancestor of a call's path whose slug is `project_slug`. A slug cannot be inverted directly."""
    if not project_slug:
        return None
    for call in transcript.list_calls():
        for path in (*call.all_paths, call.cwd or ""):
            for directory in PurePosixPath(path.replace("\\", "/"), "_").parents:
                if _make_slug(str(directory)) == project_slug:
                    return str(directory)
    return None


READER = CursorReader()
