"""Lookup of the commits that a session's log mentions in the repository's history."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable

from msgspec import Struct

from ..assembler.report import AssembledReport
from ..parsers.diffs import split_lines
from ..parsers.git_commands import parse_created_commits
from ..schema.extras import FoundCommit
from .history import GitCommit, GitHistory

#: The tolerated difference between git's clock and the log's clock.
_MAX_CLOCK_SKEW_SECONDS = 2


class LoggedCommit(Struct):
    """A commit that a call created, according to its command and its output."""

    span_id: int
    sha: str | None
    subject: str | None
    #: The Unix times at which the call started and ended.
    start_seconds: int
    end_seconds: int


def collect_logged_commits(report: AssembledReport) -> list[LoggedCommit]:
    """Return the commits that the shell commands of `report` created."""
    commits = []
    for span_id, call in report.calls.items():
        result = call.result
        if not call.command or result is None or result.status not in ("ok", "failed"):
            continue
        failed = result.status == "failed" or bool(result.exit_code)
        output = split_lines(result.full_output or result.text)
        for commit in parse_created_commits(call.command, output, failed=failed):
            commits.append(LoggedCommit(span_id, commit.sha, commit.subject, call.t_ms // 1000, result.t_ms // 1000))
    return commits


class CommitIndex:
    """The commits of `history`, indexed by SHA prefix and by subject."""

    def __init__(self, history: GitHistory) -> None:
        self._commits = history.commits
        self._sorted_shas = sorted(history.commits)
        self._commits_by_subject: dict[str | None, list[GitCommit]] = defaultdict(list)
        for commit in sorted(history.commits.values(), key=lambda commit: (commit.branch_rank, commit.index)):
            self._commits_by_subject[commit.subject].append(commit)

    def resolve_commits(
        self, logged_commits: list[LoggedCommit], linked_shas: Iterable[str], session_start_seconds: int
    ) -> tuple[list[FoundCommit], list[str]]:
        """Return the commits for `logged_commits` and `linked_shas`, oldest first, and the logged SHAs not found.

        A logged commit that was rebased or amended resolves to its copy, authored since `session_start_seconds`.
        """
        entries: dict[str, FoundCommit] = {}
        absent_shas: list[str] = []
        for logged in logged_commits:
            original = self._find_by_sha_prefix(logged.sha) if logged.sha else None
            copy = self._find_copy(logged, session_start_seconds)
            # After a rebase, the original commit can remain on a branch of lower priority.
            commit = copy if copy and (original is None or copy.branch_rank < original.branch_rank) else original
            if commit is None:
                if logged.sha:
                    absent_shas.append(logged.sha)
                continue
            entry = entries.setdefault(commit.sha, _build_entry(commit))
            entry.span = logged.span_id
            if logged.sha and commit is not original:
                entry.replaces.append(logged.sha)
        for sha in linked_shas:
            if sha in self._commits:
                entries.setdefault(sha, _build_entry(self._commits[sha]))
        return sorted(entries.values(), key=lambda entry: self._commits[entry.sha].index), absent_shas

    def list_commits_during(self, time_range: range) -> list[GitCommit]:
        """Return the commits whose commit date, in seconds, is in `time_range`."""
        return [commit for commit in self._commits.values() if commit.committed_seconds in time_range]

    def _find_by_sha_prefix(self, prefix: str) -> GitCommit | None:
        index = bisect_left(self._sorted_shas, prefix)
        if index < len(self._sorted_shas) and self._sorted_shas[index].startswith(prefix):
            return self._commits[self._sorted_shas[index]]
        return None

    def _find_copy(self, logged: LoggedCommit, session_start_seconds: int) -> GitCommit | None:
        """Return the commit with the subject and the author date of `logged`, which a rebase or an amend preserves.

        The date alone is not sufficient, because someone else may have committed during the call.
        """
        min_seconds = (session_start_seconds if logged.sha else logged.start_seconds) - _MAX_CLOCK_SKEW_SECONDS
        max_seconds = logged.end_seconds + _MAX_CLOCK_SKEW_SECONDS
        same_subject = self._commits_by_subject.get(logged.subject, [])
        candidates = [commit for commit in same_subject if min_seconds <= commit.authored_seconds <= max_seconds]
        # If a subject such as "Fix lint" repeats, the last commit before the end of the call is the right one.
        return max(candidates, key=lambda commit: commit.authored_seconds, default=None)


def _build_entry(commit: GitCommit) -> FoundCommit:
    return FoundCommit(commit.sha, commit.committed_seconds * 1000, commit.subject, unmerged=not commit.is_in_head)
