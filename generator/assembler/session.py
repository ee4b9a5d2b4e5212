"""Read one session's logs and assemble its report."""

import posixpath
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from ..common.errors import Refusal, prefix_errors
from ..projects.paths import ProjectPaths, is_home_directory
from ..readers.base import SessionLogs
from ..readers.registry import get_reader
from ..readers.transcript import Transcript, TranscriptMessage
from .placement import ProjectPlacement, find_placement, infer_start_directory
from .report import AssembledReport, assemble_report
from .worktrees import register_worktrees


@dataclass(slots=True)
class AssembledSession:
    """A session's report, with the project that it belongs to and the warnings from reading its logs."""

    logs: SessionLogs
    report: AssembledReport
    placement: ProjectPlacement
    paths: ProjectPaths
    warnings: list[str]


def read_session(
    logs: SessionLogs,
    checkout: Path | None = None,
    get_previous_placement: Callable[[str], ProjectPlacement | None] = lambda session_id: None,
    on_empty: Callable[[Transcript], object] = lambda transcript: None,
) -> AssembledSession | None:
    """Return the session in `logs`, or None if they contain no conversation. Raises `Refusal` if they are unreadable.

    `checkout` is the directory that the user named with `--project`. `get_previous_placement` takes a session ID and
    returns the placement of an earlier import, which is used if no repository on this machine determines one.
    `on_empty` receives the transcript before None is returned.
    """
    reader = get_reader(logs.reader)
    with prefix_errors(logs.files[0]):
        transcript = reader.read_transcript(logs)
    # A trial that crashed immediately still counts as an attempt at its task.
    if not _has_conversation(transcript) and "task" not in transcript.labels:
        if transcript.warnings:
            raise Refusal(f"{transcript.warnings[0]}; no other line contains a conversation")
        on_empty(transcript)
        return None
    transcript.cwd = transcript.cwd or infer_start_directory(transcript)
    placement = find_placement(transcript, checkout)
    if not placement.is_certain:
        previous_placement = get_previous_placement(transcript.session_id)
        is_reliable = previous_placement and (previous_placement.is_certain or not placement.has_worktree_evidence)
        if previous_placement and is_reliable and not _is_named_after_user(previous_placement, transcript.cwd):
            placement = previous_placement
    paths = ProjectPaths(transcript.cwd, placement.project_root)
    for directory in placement.work_trees:
        paths.add_worktree(directory)
    register_worktrees(transcript, paths, placement.name)
    for directory in transcript.project_copies:
        paths.add_copy(directory)
    with prefix_errors(logs.files[0]):
        report = assemble_report(transcript, reader, paths, placement)
    return AssembledSession(logs, report, placement, paths, transcript.warnings)


def _has_conversation(transcript: Transcript) -> bool:
    """Return whether `transcript` has a prompt, a call or a nonempty reply."""
    return any(
        not isinstance(entry, TranscriptMessage) or (entry.kind == "reply" and entry.text)
        for entry in transcript.entries
    )


def _is_named_after_user(placement: ProjectPlacement, start_directory: str | None) -> bool:
    """Return whether `placement` has the name of a home directory, as earlier releases stored it for WSL."""
    project_root = ProjectPaths(start_directory, placement.project_root).project_root or ""
    return is_home_directory(project_root) and posixpath.basename(project_root) == placement.name
