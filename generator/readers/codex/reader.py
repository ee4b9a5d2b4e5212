"""Reader for Codex's rollouts. A rollout is the log of one thread, and each subagent is a thread of its own."""

from collections import defaultdict
from collections.abc import Iterable
from contextlib import closing, suppress
from functools import lru_cache, partial
from pathlib import Path

from ...common.errors import Refusal, prefix_errors
from ...common.filesystem import walk_files
from ...common.json_io import JsonObject
from ...schema.extras import Response
from ..base import LogReader, SessionLogs, find_root_session, get_agent_directory, is_regular_file
from ..file_header import FileHeader
from ..jsonl import iter_records, read_log, read_optional_log
from ..log_files import is_compressed
from ..record_types import merge_unknown_records
from ..transcript import Transcript
from ..values import format_client, get_object, get_string, get_timestamp_ms

_IDENTIFYING_RECORD_TYPES = ("session_meta", "response_item", "turn_context")
_ROLLOUT_DIRECTORIES = ("sessions", "archived_sessions")
#: The file next to those directories that has the titles of threads.
_INDEX_FILE_NAME = "session_index.jsonl"
_MAX_METADATA_LINES = 5
_UUID_LENGTH = 36
_TIMESTAMPED_NAME_LENGTH = len("rollout-2026-01-01T00-00-00")


class CodexReader(LogReader):
    """Reads plain and zstd-compressed rollouts."""

    name = "codex"
    title = "Codex"
    version = 4

    def can_read(self, header: FileHeader) -> bool:
        first_record = header.first_record
        is_legacy_format = first_record.keys() >= {"id", "timestamp", "instructions"}
        if is_legacy_format or first_record.get("type") in _IDENTIFYING_RECORD_TYPES:
            return True
        return any(record.get("type") in _IDENTIFYING_RECORD_TYPES and "payload" in record for record in header.records)

    def group_logs(self, paths: list[Path], refusals: list[str]) -> list[SessionLogs]:
        paths_by_thread: dict[str, list[Path]] = defaultdict(list)
        parent_ids: dict[str, str | None] = {}
        all_paths = set(paths)
        for path in sorted(paths):
            if is_compressed(path) and path.with_suffix("") in all_paths:
                continue
            metadata = _read_metadata(path)
            thread_id = get_string(metadata, "id") or path.name.partition(".")[0][-_UUID_LENGTH:]
            paths_by_thread[thread_id].append(path)
            parent_ids[thread_id] = _get_parent_id(metadata)
        paths_by_session: dict[str, list[Path]] = defaultdict(list)
        for thread_id, thread_paths in paths_by_thread.items():
            root_id = find_root_session(thread_id, parent_ids)
            if thread_id == root_id:
                paths_by_session[root_id] = thread_paths + paths_by_session[root_id]
            else:
                paths_by_session[root_id] += thread_paths
        return [
            SessionLogs(
                self.name, session_id, tuple(files), metadata_key=_read_indexed_title(files[0], session_id) or ""
            )
            for session_id, files in paths_by_session.items()
        ]

    def is_attachment(self, parts: tuple[str, ...]) -> bool:
        return parts[-1] == _INDEX_FILE_NAME

    def read_start_directory(self, logs: SessionLogs) -> str | None:
        return get_string(_read_metadata(logs.files[0]), "cwd") or self.read_transcript(logs).cwd

    def list_default_locations(self) -> list[Path]:
        return [get_agent_directory("CODEX_HOME", ".codex") / name for name in _ROLLOUT_DIRECTORIES]

    def find_related_logs(self, paths: list[Path], refusals: list[str]) -> list[Path]:
        candidates = {candidate for path in paths for candidate in _list_later_rollouts(path)} - set(paths)
        sessions = self.group_logs([*paths, *(path for path in candidates if not path.is_symlink())], [])
        return [path for logs in sessions if logs.files[0] in paths for path in logs.files]

    def parse_session(self, logs: SessionLogs) -> Transcript:
        from .record_types import RECORD_TYPES, get_rollout_record_type
        from .threads import CodexThreadParser

        transcript = Transcript(session_id=logs.session_id)
        read_records = partial(read_log, record_type=JsonObject, warnings=transcript.warnings)
        threads_by_agent: dict[str, CodexThreadParser] = {}
        for path in logs.files:
            is_main_file = path == logs.files[0]
            records = read_records(path) if is_main_file else read_optional_log(path, read_records, transcript.warnings)
            metadata = _find_metadata(records)
            thread_id = get_string(metadata, "id") or logs.session_id
            agent = "" if is_main_file or thread_id == logs.session_id else thread_id
            if agent not in threads_by_agent:
                threads_by_agent[agent] = CodexThreadParser(metadata, agent, logs.session_id)
            threads_by_agent[agent].add_rollout(metadata, records)
            merge_unknown_records(transcript, RECORD_TYPES.find_unknown(records, agent, get_rollout_record_type))
        # The approval reviewer's responses can be both in its own rollout and in its parent's.
        responses_by_id: dict[str, Response] = {}
        for thread in threads_by_agent.values():
            transcript.entries += thread.entries
            responses_by_id |= thread.usage.responses_by_id
            if thread.has_unmarked_failures:
                transcript.gaps.add("script_failures")
        transcript.responses = list(responses_by_id.values())
        main_thread = threads_by_agent[""]
        transcript.title = _read_indexed_title(logs.files[0], logs.session_id) or main_thread.title
        transcript.cwd = get_string(main_thread.metadata, "cwd") or main_thread.cwd
        _apply_metadata(transcript, main_thread.metadata)
        return transcript


def _apply_metadata(transcript: Transcript, metadata: JsonObject) -> None:
    git_info = get_object(metadata, "git")
    transcript.client = format_client(CodexReader.title, get_string(metadata, "cli_version"))
    transcript.branch = get_string(git_info, "branch")
    transcript.repository = get_string(git_info, "repository_url")
    transcript.forked_from = get_string(metadata, "forked_from_id") or _get_parent_id(metadata)
    # In the first rollout format, only the metadata has a timestamp.
    if "instructions" in metadata and "cli_version" not in metadata:
        transcript.gaps.add("times")
        transcript.latest_ms = get_timestamp_ms(metadata)


def _find_metadata(records: Iterable[JsonObject]) -> JsonObject:
    """Return the first thread metadata in `records`. Later ones are duplicates, or belong to the parent thread."""
    for record in records:
        if record.get("type") == "session_meta":
            return get_object(record, "payload")
        if "type" not in record and "instructions" in record:
            return record
    return {}


def _read_metadata(path: Path) -> JsonObject:
    """Return the thread metadata of the rollout at `path`. Empty on an error, which parsing the session reports."""
    try:
        with prefix_errors(path), closing(iter_records(path, JsonObject, {}, _MAX_METADATA_LINES)) as records:
            return _find_metadata(records)
    except Refusal:
        return {}


def _read_indexed_title(rollout_path: Path, thread_id: str) -> str | None:
    """Return the title of `thread_id` in the index of the Codex directory that contains `rollout_path`, or None."""
    # A rollout is at most three date directories below one of `_ROLLOUT_DIRECTORIES`.
    for directory in rollout_path.absolute().parents[:4]:
        if directory.name in _ROLLOUT_DIRECTORIES:
            index_path = directory.with_name(_INDEX_FILE_NAME)
            with suppress(OSError, Refusal):
                if is_regular_file(index_path):
                    stat = index_path.stat()
                    return _load_titles(index_path, (stat.st_size, stat.st_mtime_ns)).get(thread_id)
    return None


@lru_cache(maxsize=1)
def _load_titles(index_path: Path, revision: tuple[int, int]) -> dict[str | None, str | None]:
    """Return the last title of each thread in `index_path`. `revision` only invalidates the cache."""
    records = iter_records(index_path, JsonObject, {})
    return {get_string(record, "id"): get_string(record, "thread_name") for record in records}


def _get_parent_id(metadata: JsonObject) -> str | None:
    """Return the ID of the thread that started the one with `metadata` as a subagent, or None."""
    spawn = get_object(metadata, "source", "subagent", "thread_spawn")
    return get_string(spawn, "parent_thread_id") or get_string(metadata, "parent_thread_id")


def _list_later_rollouts(path: Path) -> list[Path]:
    """Return the rollouts that did not start before the one at `path`, and so may belong to its subagents."""
    # A rollout is in the YEAR/MONTH/DAY directory of its own start, which can be later than its parent's.
    is_in_date_directory = len(path.parts) > 3 and all(name.isdigit() for name in path.parts[-4:-1])
    candidates = walk_files(path.parents[3], refusals=[]) if is_in_date_directory else path.parent.glob("rollout-*")
    min_name = path.name[:_TIMESTAMPED_NAME_LENGTH]
    return [other for other in candidates if other.name.startswith("rollout-") and other.name > min_name]


READER = CodexReader()
