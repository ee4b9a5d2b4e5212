"""Reader for Claude Code: where it stores logs, how to recognize them, and which files form a session."""

import os
import re
from collections import defaultdict
from itertools import pairwise
from pathlib import Path
from typing import TYPE_CHECKING

from ...common.errors import Refusal
from ...common.filesystem import decode_file_name, walk_files
from ...common.json_io import JsonObject
from ...projects.repositories import WORKTREE_PATTERN, ProjectDirectories
from ..base import LogReader, SessionLogs, get_agent_directory, is_regular_file
from ..file_header import FileHeader
from ..values import LOWERCASE_UUID
from .lines import is_subagent_log, iter_log_lines

if TYPE_CHECKING:
    from ..transcript import Transcript

#: How most logs start, which saves parsing their first lines.
_LOG_PREFIX = re.compile(
    rb'\{"parentUuid":|\{"type":"(?:file-history-snapshot|queue-operation|permission-mode|custom-title|last-prompt)"'
)
_STREAM_ARRAY_PREFIX = re.compile(r'\[\s*\{\s*"type":\s*"(?:system|assistant|user|result)",\s*"(?:subtype|message)"')
_IDENTIFYING_KEYS = {"sessionId", "parentUuid", "leafUuid", "isSnapshotUpdate", "isSidechain"}
#: Claude Code truncates the name of a project's log directory to this length, and appends a hash.
_MAX_SLUG_LENGTH = 200


def get_config_directory() -> Path:
    """Return Claude Code's directory, which contains `settings.json` and the logs under `projects`."""
    return get_agent_directory("CLAUDE_CONFIG_DIR", ".claude")


class ClaudeCodeReader(LogReader):
    """Reads `projects/SLUG/SESSION.jsonl` and its subagents' logs. SLUG derives from the session's start directory."""

    name = "claude-code"
    title = "Claude Code"
    version = 3
    merges_copies = True

    def can_read(self, header: FileHeader) -> bool:
        if _LOG_PREFIX.match(header.prefix) or _STREAM_ARRAY_PREFIX.match(header.text):
            return True
        if not header.text.strip("\0") and not header.read_error and header.path.stat().st_size == len(header.prefix):
            # The client leaves an empty log for a session without messages.
            return header.path.suffix == ".jsonl"
        return _is_claude_record(header.first_record) or any(map(_is_claude_record, header.records))

    def group_logs(self, paths: list[Path], refusals: list[str]) -> list[SessionLogs]:
        paths_by_session: dict[str, list[Path]] = defaultdict(list)
        for path in dict.fromkeys(paths):
            for session_id in _find_session_ids(path):
                paths_by_session[session_id].append(path)
        sessions = []
        for session_id, files in paths_by_session.items():
            # A session has several main logs only if the user copied one, or also saved its stream.
            main_paths = [path for path in files if not is_subagent_log(path)]
            sessions.append(SessionLogs(self.name, session_id, (*main_paths, *sorted(filter(is_subagent_log, files)))))
        return sessions

    def parse_session(self, logs: SessionLogs) -> Transcript:
        from .session import build_transcript

        transcript = build_transcript(logs)
        transcript.cwd = transcript.cwd and _correct_start_directory(logs.files[0], transcript.cwd)
        return transcript

    def read_start_directory(self, logs: SessionLogs) -> str | None:
        for path in logs.files:
            try:
                for line in iter_log_lines(path):
                    if line.cwd and line.stream_session_id in (None, logs.session_id):
                        return _correct_start_directory(logs.files[0], line.cwd)
            except OSError, Refusal:
                continue
        return None

    def list_default_locations(self) -> list[Path]:
        return [get_config_directory() / "projects"]

    def find_related_logs(self, paths: list[Path], refusals: list[str]) -> list[Path]:
        main_paths = [path for path in paths if not is_subagent_log(path)]
        session_ids = {_find_session_ids(path)[0] for path in main_paths}
        candidates: list[Path] = []
        for directory in dict.fromkeys(path.parent for path in main_paths):
            candidates += filter(is_regular_file, directory.glob("agent-*.jsonl"))
        for directory in (path.with_suffix("") / "subagents" for path in main_paths):
            if os.path.isdir(directory):  # noqa: PTH112 (it never raises)
                candidates += walk_files(directory, refusals=refusals)
        return [path for path in candidates if is_subagent_log(path) and _find_session_ids(path)[0] in session_ids]

    def is_attachment(self, parts: tuple[str, ...]) -> bool:
        return "tool-results" in parts[1:] or ("subagents" in parts[1:] and not parts[-1].endswith(".jsonl"))

    def find_project_sessions(self, project: ProjectDirectories, refusals: list[str]) -> list[SessionLogs]:
        slug_prefixes = tuple(_make_slug(prefix)[:_MAX_SLUG_LENGTH] for prefix in project.prefixes)
        project_slug = _make_slug(str(project.directory))
        paths: list[Path] = []
        for directory in sorted((get_config_directory() / "projects").glob("*")):
            directory_slug = _make_slug(directory.name)
            if not directory_slug.startswith(slug_prefixes):
                continue
            for logs in self.find_sessions([directory], refusals):
                start_directory = self.read_start_directory(logs)
                # A log in the project's own directory with another slug was moved there along with the project.
                # An equal slug proves nothing, since `a/b` and `a-b` share one.
                was_moved = directory_slug == project_slug and _make_slug(start_directory or "") != project_slug
                if was_moved or project.contains(start_directory):
                    paths += logs.files
        return self.group_logs(paths, refusals)


def _is_claude_record(record: JsonObject) -> bool:
    if record.get("type") in ("system", "assistant", "user", "result") and "session_id" in record:
        return "uuid" in record or "subtype" in record or "parent_tool_use_id" in record
    return (
        record.get("type", "result") != "result"
        and "projectHash" not in record
        and not _IDENTIFYING_KEYS.isdisjoint(record)
    )


def _make_slug(path: str) -> str:
    """Replace every non-alphanumeric character of `path` with a hyphen. Versions of Claude Code replace fewer."""
    return re.sub("[^A-Za-z0-9]", "-", path)


def _correct_start_directory(log_path: Path, cwd: str) -> str:
    """Return the ancestor of `cwd` that the directory of `log_path` is named after, or else `cwd`.

    A log can begin after a `cd`, as it does after `/clear`, so its first `cwd` may be below the start directory.
    """
    slug = log_path.absolute().parent.name
    ancestor, remainder = cwd[: len(slug)], cwd[len(slug) :]
    is_match = ancestor and _make_slug(ancestor) == _make_slug(slug) and remainder.startswith(("/", "\\"))
    return ancestor if is_match and not WORKTREE_PATTERN.search(remainder) else cwd


def _find_session_ids(path: Path) -> list[str]:
    """Return the IDs of the sessions in the file at `path`. Only a stream can have more than one."""
    name = path.stem
    if is_subagent_log(path):
        session_directories = [parent for parent, child in pairwise(path.parts) if child == "subagents"]
        name = session_directories[-1] if session_directories else ""
    # The name takes priority, because a resumed log can start with lines of an earlier session.
    if LOWERCASE_UUID.fullmatch(name):
        return [name]
    stream_session_ids: dict[str, None] = {}
    try:
        for line in iter_log_lines(path):
            if line.stream_session_id:
                stream_session_ids[line.stream_session_id] = None
            elif line.session_id and not stream_session_ids:
                return [line.session_id]
    except OSError, Refusal:
        pass  # Parsing the session reports the error.
    return list(stream_session_ids) or [decode_file_name(name or path.stem)]


READER = ClaudeCodeReader()
