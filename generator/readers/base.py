"""The reader interface: recognize an agent's logs, find them, group them into sessions, and parse each session."""

import os
from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, ClassVar

from msgspec import Struct

from ..common.errors import Refusal
from ..common.filesystem import walk_files
from ..common.json_io import JsonObject
from .file_header import FileHeader
from .log_files import check_log_size, measure_log

if TYPE_CHECKING:
    from ..projects.repositories import ProjectDirectories
    from .transcript import Transcript


class SessionLogs(Struct, frozen=True):
    """The files that record one session."""

    #: The `name` of the session's reader.
    reader: str
    session_id: str
    #: The session is imported again when one of these changes. Messages identify the session by the first.
    files: tuple[Path, ...]
    #: A directory that belongs entirely to the session. No other file in it is a session or a document.
    owned_directory: Path | None = None
    #: If one file has many sessions, a string that changes whenever this session does. It replaces the files' mtimes.
    revision: str = ""
    #: The time of the last change in epoch milliseconds, if the files' mtimes do not give it.
    modified_ms: int = 0
    #: The directory that the session started in, if listing the session revealed it.
    start_directory: str | None = None
    #: The SHAs of the commits that the repository itself links to the session.
    commits: tuple[str, ...] = ()
    #: The session's data in a file that all sessions share, such as its title. A change imports the session again.
    metadata_key: str = ""


class LogReader(ABC):
    """Reads one agent's logs. Methods that take `refusals` append a message to it for each file that they skip."""

    #: The value of `--client`.
    name: ClassVar[str]
    #: The agent's display name.
    title: ClassVar[str]
    #: Increment it when the same log yields a better transcript. `import` then upgrades the stored documents.
    version: ClassVar[int] = 1
    #: Whether `parse_session` accepts several copies of one log and returns their union.
    merges_copies: ClassVar[bool] = False

    @abstractmethod
    def can_read(self, header: FileHeader) -> bool:
        """Return whether the file with `header` is a log of this agent. This runs for every file and must be fast."""

    @abstractmethod
    def group_logs(self, paths: list[Path], refusals: list[str]) -> list[SessionLogs]:
        """Return the sessions in `paths`, which `can_read` accepted, reading as little of the files as possible."""

    @abstractmethod
    def parse_session(self, logs: SessionLogs) -> Transcript:
        """Return the transcript of `logs`. Callers use `read_transcript`, which checks the size limit first."""

    def read_transcript(self, logs: SessionLogs) -> Transcript:
        """Return the transcript of `logs`. Raises `Refusal` or `OSError` if they are too large or unreadable."""
        self.check_session_size(logs)
        return self.parse_session(logs)

    def check_session_size(self, logs: SessionLogs) -> None:
        """Raise `LogLimitError` if `logs` exceed the size limit. Override it if one file has many sessions."""
        check_total_size(logs.files)

    def read_start_directory(self, logs: SessionLogs) -> str | None:
        """Return the `cwd` of the transcript of `logs`. Override it to avoid parsing the whole session."""
        return self.read_transcript(logs).cwd

    def try_read_start_directory(self, logs: SessionLogs) -> str | None:
        """Return `read_start_directory(logs)`, or None on an error, which `read_transcript` reports later."""
        try:
            return self.read_start_directory(logs)
        except OSError, Refusal:
            return None

    def list_default_locations(self) -> list[Path]:
        """Return the directories or files in which the agent stores logs on this machine. They may not exist."""
        return []

    def find_related_logs(self, paths: list[Path], refusals: list[str]) -> list[Path]:
        """Return other logs, such as those of subagents, that belong to the sessions in `paths`."""
        return []

    def get_parent_id(self, first_record: JsonObject) -> str | None:
        """Return the ID of the parent session if `first_record` starts a subagent's log and names one, or else None."""
        return None

    def is_attachment(self, parts: tuple[str, ...]) -> bool:
        """Return whether `parts`, a path below the imported directory, is a file that `parse_session` finds itself."""
        return False

    def find_sessions(self, locations: list[Path], refusals: list[str]) -> list[SessionLogs]:
        """Return this agent's sessions in `locations`, which are directories or files."""
        paths = [path for location in locations if location.is_dir() for path in walk_files(location, None, refusals)]
        paths += filter(Path.is_file, locations)
        log_paths = []
        for path in paths:
            if self.is_attachment(path.parts[-3:]):
                continue
            header = FileHeader(path)
            if not header.read_error and self.can_read(header):
                log_paths.append(path)
            elif error := header.read_error or header.limit_error:
                refusals.append(f"{path}: {error}")
        return self.group_logs(log_paths, refusals)

    def find_project_sessions(self, project: ProjectDirectories, refusals: list[str]) -> list[SessionLogs]:
        """Return the sessions of `project` in the default locations. Override it if their names identify projects."""
        sessions = self.find_sessions(self.list_default_locations(), refusals)
        return [logs for logs in sessions if project.contains(self.try_read_start_directory(logs))]


def check_total_size(paths: Iterable[Path]) -> int:
    """Return the total decompressed size of `paths`. Raises `LogLimitError` as soon as it exceeds the limit."""
    byte_count = 0
    for path in paths:
        # An unreadable file is reported when it is parsed.
        with suppress(OSError):
            byte_count += measure_log(path)
        check_log_size(byte_count)
    return byte_count


def find_root_session(session_id: str, parent_ids: Mapping[str, str | None]) -> str:
    """Return the topmost ancestor of `session_id` among the keys of `parent_ids`. In a cycle, the least ID is used."""
    chain = [session_id]
    while (parent_id := parent_ids[chain[-1]]) is not None and parent_id in parent_ids:
        if parent_id in chain:
            return min(chain)
        chain.append(parent_id)
    return chain[-1]


def select_largest_copies(reader: LogReader, session_ids: Mapping[Path, str]) -> list[SessionLogs]:
    """Return one session for each ID in `session_ids`, using its largest file. Meant for append-only logs."""
    paths_by_size = sorted(session_ids, key=lambda path: path.stat().st_size)
    largest_paths = {session_ids[path]: path for path in paths_by_size}
    return [SessionLogs(reader.name, session_id, (path,)) for session_id, path in largest_paths.items()]


def list_matching_files(directory: Path, pattern: str) -> list[Path]:
    """Return the entries of `directory` that match `pattern`. Symlinks are omitted, since they can point anywhere."""
    if directory.is_symlink():
        return []
    return [path for path in directory.glob(pattern) if not path.is_symlink()]


def is_regular_file(path: Path) -> bool:
    """Return whether `path` is a file and not a symlink to one."""
    return path.is_file() and not path.is_symlink()


def get_agent_directory(variable: str, default: str) -> Path:
    """Return the directory in the environment variable `variable`, or else `default` under the home directory."""
    return Path(os.environ.get(variable) or Path.home() / default)
