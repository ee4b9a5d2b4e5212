"""Find the sessions of every agent: in given files, in the agents' default locations, or for one project."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path

from ..common.errors import Refusal, SessionNotFoundError
from ..projects.repositories import ProjectDirectories, find_repository_root
from ..schema.identifiers import find_by_id_prefix
from .base import LogReader, SessionLogs
from .file_header import FileHeader
from .registry import READER_MODULES, get_reader, iter_readers


class LogCollector:
    """Collects log files by reader and groups them into sessions. Errors are appended to `refusals`."""

    def __init__(self, refusals: list[str]) -> None:
        self._refusals = refusals
        self._scanned_paths: dict[LogReader, list[Path]] = defaultdict(list)
        self._named_paths: dict[LogReader, list[Path]] = defaultdict(list)

    def add_file(self, header: FileHeader, parts: tuple[str, ...] | None = None, *, is_document: bool = False) -> bool:
        """Add the file with `header` if it is a log, and return whether it is a log or the attachment of one.

        `parts` is the file's path below the scanned directory, or None for a file that the user named. A file with
        `is_document` set can only be an attachment.
        """
        paths_by_reader = self._scanned_paths if parts else self._named_paths
        for reader in iter_readers():
            if parts and reader.is_attachment(parts):
                return True
            if not is_document and reader.can_read(header):
                paths_by_reader[reader].append(header.path)
                return True
        return False

    def group_sessions(self) -> list[SessionLogs]:
        """Return the sessions in the added files. A named file brings its related logs, such as its subagents'."""
        sessions = []
        for reader in {*self._named_paths, *self._scanned_paths}:
            named_paths = self._named_paths[reader]
            related_paths = reader.find_related_logs(named_paths, self._refusals) if named_paths else []
            paths = list(dict.fromkeys([*named_paths, *related_paths, *self._scanned_paths[reader]]))
            sessions += reader.group_logs(paths, self._refusals)
        return _deduplicate_sessions(sessions)


def find_sessions_of_log(path: Path, refusals: list[str]) -> list[SessionLogs]:
    """Return the sessions in the log at `path`, with their related logs. Errors are appended to `refusals`."""
    collector = LogCollector(refusals)
    collector.add_file(FileHeader(path))
    return collector.group_sessions()


def find_all_sessions(client: str | None, refusals: list[str]) -> list[SessionLogs]:
    """Return all sessions in the default locations of the agent `client`, or of every agent if it is None.

    Errors are appended to `refusals`. Raises `Refusal` if there is no log at all.
    """
    sessions = []
    for reader in _select_readers(client):
        sessions += reader.find_sessions(reader.list_default_locations(), refusals)
    if not sessions and not refusals:
        raise Refusal(f"there are no logs under {_format_default_locations(client)}; name a directory of logs")
    return _deduplicate_sessions(sessions)


def find_project_sessions(project: Path, client: str | None, refusals: list[str]) -> list[SessionLogs]:
    """Return the sessions of the directory `project`, or else of its nearest ancestor in the same repository.

    In a repository, sessions that started in subdirectories and worktrees are included. `client` restricts the search
    to one agent. Errors are appended to `refusals`. Raises `SessionNotFoundError` if there is no session.
    """
    project = project.resolve()
    repository_root = find_repository_root(project)
    for directory in (project, *project.parents):
        directories = ProjectDirectories(directory)
        sessions = []
        for reader in _select_readers(client):
            sessions += reader.find_project_sessions(directories, refusals)
        if sessions:
            return _deduplicate_sessions(sessions)
        if repository_root in (None, directory):
            break
    locations = _format_default_locations(client)
    raise SessionNotFoundError(f"there are no logs for {project} under {locations}; name a log, or use --log-dir")


def select_session(sessions: list[SessionLogs], prefix: str) -> SessionLogs:
    """Return the one of `sessions` whose ID starts with `prefix`. Raises `Refusal` unless there is exactly one."""
    return find_by_id_prefix(sessions, prefix, lambda logs: logs.session_id)


def get_modified_time_ns(logs: SessionLogs) -> int:
    """Return the time of the last change to `logs`, in epoch nanoseconds."""
    return logs.modified_ms * 1_000_000 or max(path.stat().st_mtime_ns for path in logs.files)


def get_start_directory(logs: SessionLogs) -> str | None:
    """Return the directory that the session in `logs` started in, or None if it is unknown or unreadable."""
    return get_reader(logs.reader).try_read_start_directory(logs)


def get_client_title(name: str) -> str:
    """Return the display name of the agent whose `--client` value is `name`."""
    return get_reader(name).title


def collect_owned_directories(sessions: Iterable[SessionLogs]) -> set[Path]:
    """Return the `owned_directory` of each of `sessions` that has one."""
    return {logs.owned_directory for logs in sessions if logs.owned_directory}


def _select_readers(client: str | None) -> Iterator[LogReader]:
    return iter([get_reader(client)]) if client else iter_readers()


def _format_default_locations(client: str | None) -> str:
    locations = [str(path) for reader in _select_readers(client) for path in reader.list_default_locations()[:1]]
    return ", ".join(locations) or "any default directory"


def _deduplicate_sessions(sessions: list[SessionLogs]) -> list[SessionLogs]:
    """Drop sessions inside another's `owned_directory`. If two readers have one session ID, the first reader wins."""
    owned_directories = collect_owned_directories(sessions)
    reader_names = list(READER_MODULES)
    sessions_by_id: dict[str, SessionLogs] = {}
    for logs in sorted(sessions, key=lambda logs: reader_names.index(logs.reader)):
        if logs.owned_directory or not owned_directories or owned_directories.isdisjoint(logs.files[0].parents):
            sessions_by_id.setdefault(logs.session_id, logs)
    return list(sessions_by_id.values())
