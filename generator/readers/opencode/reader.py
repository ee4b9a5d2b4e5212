"""Reader for OpenCode's JSON exports and its SQLite database."""

import os
import re
from collections import defaultdict
from pathlib import Path

from ...common.errors import Refusal, prefix_errors
from ..base import LogReader, SessionLogs, find_root_session, get_agent_directory
from ..file_header import FileHeader
from ..sqlite import SQLITE_MAGIC
from ..transcript import Transcript
from .storage import (
    OpenCodeSessionEntry,
    check_session_tree_size,
    is_opencode_database,
    list_sessions,
    load_session_tree,
)

_EXPORT_PREFIX = re.compile(r'\{\s*"(?:info|messages)"\s*:')
_SESSION_KEY = re.compile(r'"id"\s*:\s*"ses_|"projectID"\s*:')


class OpenCodeReader(LogReader):
    """Reads a session together with its descendants, since OpenCode stores each subagent as a session."""

    name = "opencode"
    title = "OpenCode"
    version = 4

    def can_read(self, header: FileHeader) -> bool:
        if header.prefix.startswith(SQLITE_MAGIC):
            return is_opencode_database(header.path)
        return bool(_EXPORT_PREFIX.match(header.text) and _SESSION_KEY.search(header.metadata_text))

    def group_logs(self, paths: list[Path], refusals: list[str]) -> list[SessionLogs]:
        entries_by_id = _list_latest_entries(paths, refusals)
        parent_ids = {session_id: entry.parent_id for session_id, entry in entries_by_id.items()}
        entries_by_root = defaultdict(list)
        for session_id in sorted(entries_by_id):
            entries_by_root[find_root_session(session_id, parent_ids)].append(entries_by_id[session_id])
        return [self._build_logs(entries_by_id[root_id], entries) for root_id, entries in entries_by_root.items()]

    def read_start_directory(self, logs: SessionLogs) -> str | None:
        return logs.start_directory

    def list_default_locations(self) -> list[Path]:
        directory = get_agent_directory("XDG_DATA_HOME", ".local/share") / "opencode"
        if database_name := os.environ.get("OPENCODE_DB"):
            return [directory / database_name]
        return sorted(directory.glob("opencode*.db")) or [directory / "opencode.db"]

    def check_session_size(self, logs: SessionLogs) -> None:
        check_session_tree_size(logs.session_id, logs.files)

    def parse_session(self, logs: SessionLogs) -> Transcript:
        from .messages import build_transcript

        warnings: list[str] = []
        exports = load_session_tree(logs.session_id, logs.files, warnings)
        return build_transcript(logs.session_id, exports, warnings)

    def _build_logs(self, root: OpenCodeSessionEntry, entries: list[OpenCodeSessionEntry]) -> SessionLogs:
        # The database's mtime changes with every session, so each session has a revision of its own.
        revisions = [entry.revision for entry in entries]
        return SessionLogs(
            self.name,
            root.id,
            files=tuple(dict.fromkeys(entry.path for entry in (root, *entries))),
            revision=" ".join(revisions) if all(revisions) else "",
            modified_ms=max(entry.modified_ms for entry in entries),
            start_directory=root.directory,
        )


def _list_latest_entries(paths: list[Path], refusals: list[str]) -> dict[str, OpenCodeSessionEntry]:
    """Return the most recently modified copy of each session in `paths`, by session ID."""
    entries_by_id: dict[str, OpenCodeSessionEntry] = {}
    for path in paths:
        try:
            with prefix_errors(path):
                entries = list_sessions(path)
        except Refusal as error:
            refusals.append(str(error))
            continue
        for entry in entries:
            if entry.id not in entries_by_id or entry.modified_ms > entries_by_id[entry.id].modified_ms:
                entries_by_id[entry.id] = entry
    return entries_by_id


READER = OpenCodeReader()
