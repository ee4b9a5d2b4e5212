"""Reader for ATIF trajectories, standalone or in the trials of a Harbor job."""

import re
from collections import Counter
from pathlib import Path

from msgspec import Struct

from ...common.errors import Refusal, prefix_errors
from ...common.filesystem import decode_file_name
from ..base import LogReader, SessionLogs, check_total_size
from ..file_header import FileHeader
from ..log_files import read_json_object
from ..transcript import Transcript
from ..values import LOWERCASE_UUID, as_objects, compute_content_id, get_string
from .trials import (
    RESULT_FILE_NAME,
    find_trial_directory,
    list_referenced_files,
    list_root_trajectories,
    list_verifier_files,
    unwrap_trajectory,
)

_SCHEMA_VERSION = re.compile(r'"schema_version"\s*:\s*"atif-', re.IGNORECASE)
#: The number of leading steps that the checksum of a trajectory covers.
_CHECKSUM_STEP_COUNT = 4


class _AtifAttempt(Struct):
    """One run of an agent: a trial, or a standalone trajectory."""

    id: str
    #: Distinguishes attempts with the same `id`.
    checksum: str
    #: The root trajectories, followed by every other file that the attempt is read from.
    files: list[Path]
    trial_directory: Path | None = None


class AtifReader(LogReader):
    """Reads each trial, and each trajectory that is outside a trial and not referenced by another, as one session."""

    name = "atif"
    title = "ATIF"
    version = 4

    def can_read(self, header: FileHeader) -> bool:
        text = header.text
        if not text.startswith("{") or header.path.name in ("config.json", "lock.json"):
            return False
        is_trial_result = '"trial_name"' in text and '"task_name"' in text and '"n_total_trials"' not in text
        has_steps = '"step_id"' in text and '"steps"' in text
        return is_trial_result or has_steps or _SCHEMA_VERSION.search(text) is not None

    def group_logs(self, paths: list[Path], refusals: list[str]) -> list[SessionLogs]:
        attempts = _find_attempts(paths, refusals)
        # Different trajectories can have the same ID.
        id_counts = Counter(attempt.id for attempt in attempts)
        sessions = []
        for attempt in attempts:
            session_id = attempt.id if id_counts[attempt.id] == 1 else f"{attempt.id}-{attempt.checksum}"
            sessions.append(SessionLogs(self.name, session_id, tuple(attempt.files), attempt.trial_directory))
        return sessions

    def read_start_directory(self, logs: SessionLogs) -> str | None:
        return None

    def parse_session(self, logs: SessionLogs) -> Transcript:
        from .steps import build_transcript

        return build_transcript(logs)


def _find_attempts(paths: list[Path], refusals: list[str]) -> list[_AtifAttempt]:
    attempts_by_path: dict[Path, _AtifAttempt] = {}
    for path in paths:
        trial_directory = find_trial_directory(path)
        if (trial_directory or path) in attempts_by_path:
            continue
        try:
            with prefix_errors(path):
                attempt = _load_trial(trial_directory) if trial_directory else _load_trajectory(path, [])
        except Refusal as error:
            refusals.append(str(error))
        else:
            attempts_by_path[trial_directory or path] = attempt
    referenced_paths = {path for attempt in attempts_by_path.values() for path in attempt.files[1:]}
    root_attempts = [attempt for attempt in attempts_by_path.values() if attempt.files[0] not in referenced_paths]
    return list({(attempt.id, attempt.checksum): attempt for attempt in root_attempts}.values())


def _load_trial(directory: Path) -> _AtifAttempt:
    result_path = directory / RESULT_FILE_NAME
    root_paths = list_root_trajectories(directory)
    files = [*root_paths, result_path]
    check_total_size(files)
    trial_id = get_string(read_json_object(result_path), "id", "trial_name")
    trial_id = trial_id or decode_file_name(directory.absolute().name)
    trajectory_ids = []
    for path in root_paths:
        trajectory = _load_trajectory(path, [file for file in files if file != path])
        trajectory_ids.append(trajectory.id)
        files += trajectory.files[1:]
    # With the agent's own session ID, a copy of its native log that is found elsewhere is the same session.
    has_native_id = bool(trajectory_ids and LOWERCASE_UUID.fullmatch(trajectory_ids[0]))
    files += list_verifier_files(directory)
    return _AtifAttempt(
        trajectory_ids[0] if has_native_id else trial_id, compute_content_id(trial_id), files, directory
    )


def _load_trajectory(path: Path, other_files: list[Path]) -> _AtifAttempt:
    """Return the attempt that starts at `path`. The session's `other_files` count toward the size limit."""
    document = read_json_object(path)
    trajectory = unwrap_trajectory(document)
    checksum = compute_content_id(
        as_objects(trajectory.get("steps"))[:_CHECKSUM_STEP_COUNT], document.get("trial_name")
    )
    attempt_id = get_string(trajectory, "trajectory_id", "session_id") or get_string(document, "trial_id") or checksum
    files = [path]
    # `files` grows during the loop, as references are found.
    for file in files:
        if file != path:
            trajectory = unwrap_trajectory(read_json_object(file))
        if new_files := [other for other in list_referenced_files(trajectory, file) if other not in files]:
            files += new_files
            check_total_size([*other_files, *files])
    return _AtifAttempt(attempt_id, checksum, files)


READER = AtifReader()
