"""A run's commits: those that the report stores, merged with those that its commands printed."""

from collections.abc import Iterable
from typing import Literal

from msgspec import Struct, structs

from ..common.timestamps import MAX_CLOCK_SKEW_MS, MAX_TIMESTAMP_MS, is_plausible_timestamp
from ..parsers.git_commands import (
    ParsedCommit,
    count_undone_commits,
    parse_commit_listing,
    parse_created_commits,
)
from ..parsers.git_urls import SHORT_SHA_LENGTH
from ..schema.extras import FoundCommit
from ..schema.report import Span
from .spans import SpanIndex

#: `made`: a call of the session created the commit. `landed`: the commit contains its writes.
CommitRole = Literal["made", "landed"]


class RunCommit(Struct, frozen=True):
    """A commit that belongs to a run."""

    #: Abbreviated if the commit is known only from git's output.
    sha: str
    subject: str | None = None
    t_ms: int | None = None
    #: The ID of the call that created it.
    span: int | None = None
    role: CommitRole = "landed"
    #: The commits that it replaced by an amend, a reset or a rebase, oldest first.
    replaces: tuple[RunCommit, ...] = ()
    #: Whether no branch of the checkout contains it.
    is_absent: bool = False
    #: Whether a branch of the checkout contains it, but `HEAD` does not.
    is_unmerged: bool = False


class RunCommits(Struct, frozen=True):
    """The result of `collect_commits`."""

    #: Oldest first, without the replaced commits.
    identified: tuple[RunCommit, ...]
    #: The number of additional commits that were created with an unknown SHA.
    unidentified_count: int


class _CommitEvent(Struct):
    """A commit that the call `span` created, with the earlier events that it replaced."""

    commit: ParsedCommit
    span: Span
    replaces: list[_CommitEvent]


def collect_commits(run: SpanIndex) -> RunCommits:
    """Return the commits that the calls of `run` created, and those that contain its writes."""
    extras = run.report.runshelf
    checkout_commits = extras.commits if extras else []
    resolver = _CommitResolver(run)
    events = _replay_commit_events(run)
    old_heads = {event.commit.sha: sha for event in events if (sha := resolver.find_old_head(event))}
    created_commits = [resolver.resolve(event) for event in events if event.commit.sha not in old_heads]

    commits_by_sha = {commit.sha: commit for commit in created_commits if commit}
    linked_shas = {sha for write in run.report.writes for sha in write.landed.verified_commits}
    linked_shas.update(commit.sha for commit in checkout_commits if commit.span is not None or commit.replaces)
    # The other stored commits were created during the session or name it in a trailer. They can be anyone's work.
    commits_by_sha |= {sha: commit for sha, commit in resolver.unmatched_commits.items() if sha in linked_shas}
    commits_by_sha = {sha: commit for sha, commit in commits_by_sha.items() if sha not in old_heads.values()}
    _fold_replaced_commits(commits_by_sha, checkout_commits)

    commits = sorted(commits_by_sha.values(), key=lambda commit: commit.t_ms or MAX_TIMESTAMP_MS)
    return RunCommits(tuple(commits), created_commits.count(None))


def collect_commit_shas(commits: Iterable[RunCommit]) -> set[str]:
    """Return the SHAs of `commits` and of the commits that they replaced."""
    return {version.sha for commit in commits for version in (commit, *commit.replaces)}


def list_trailer_commits(run: SpanIndex, own_commits: Iterable[RunCommit]) -> list[RunCommit]:
    """Return the commits whose Entire trailer names `run`, other than `own_commits`, the result of `collect_commits`.

    Entire can name a session that was merely open at the time, so these are never shown as the run's commits.
    """
    own_shas = collect_commit_shas(own_commits)
    return [
        RunCommit(commit.sha, commit.subject, _validate_timestamp(commit.t_ms))
        for commit in (run.report.runshelf.commits if run.report.runshelf else ())
        if commit.sha not in own_shas
    ]


class _CommitResolver:
    """Matches commit events to the commits that the report stores."""

    def __init__(self, run: SpanIndex) -> None:
        self._run = run
        #: By SHA, the stored commits that no event has matched yet.
        self.unmatched_commits = _collect_stored_commits(run)
        self._stored_by_prefix = {sha[:SHORT_SHA_LENGTH]: commit for sha, commit in self.unmatched_commits.items()}
        self._absent_shas = set(run.report.runshelf.absent_commits if run.report.runshelf else ())

    def resolve(self, event: _CommitEvent) -> RunCommit | None:
        """Return the commit that `event` created, or None if its SHA is unknown."""
        end_ms = self._run.subtree_end_ms[event.span.i]
        if sha := event.commit.sha:
            commit: RunCommit | None = self._find_by_sha(sha) or RunCommit(sha)
        else:
            commit = self._find_by_time(event, end_ms)
        if commit is None:
            return None
        self.unmatched_commits.pop(commit.sha, None)
        return RunCommit(
            sha=commit.sha,
            subject=commit.subject or event.commit.subject,
            t_ms=commit.t_ms or (_validate_timestamp(end_ms) if self._run.has_times else None),
            span=event.span.i,
            role="made",
            replaces=tuple(filter(None, map(self.resolve, event.replaces))),
            is_absent=sha in self._absent_shas,
            is_unmerged=commit.is_unmerged,
        )

    def find_old_head(self, event: _CommitEvent) -> str | None:
        """Return the full SHA of `event` if it predates its call, which then listed `HEAD` after its commit failed."""
        is_listed = event.commit.branch is None and self._run.has_times
        commit = self._find_by_sha(event.commit.sha) if event.commit.sha and is_listed else None
        return commit.sha if commit and commit.t_ms and commit.t_ms < event.span.start_ms - MAX_CLOCK_SKEW_MS else None

    def _find_by_sha(self, sha: str) -> RunCommit | None:
        commit = self._stored_by_prefix.get(sha[:SHORT_SHA_LENGTH])
        return commit if commit and (commit.sha.startswith(sha) or sha.startswith(commit.sha)) else None

    def _find_by_time(self, event: _CommitEvent, end_ms: int) -> RunCommit | None:
        for commit in self.unmatched_commits.values():
            # Git truncates its timestamps to seconds.
            is_during_call = commit.t_ms is not None and event.span.start_ms - 1000 < commit.t_ms <= end_ms
            if is_during_call and event.commit.subject in (None, commit.subject):
                return commit
        return None


def _collect_stored_commits(run: SpanIndex) -> dict[str, RunCommit]:
    """Return, by SHA, the commits that the report recorded from its repository."""
    report, extras = run.report, run.report.runshelf
    subjects = extras.subjects if extras else {}
    commits = {
        sha: RunCommit(sha, subjects.get(sha)) for write in report.writes for sha in write.landed.verified_commits
    }
    for instant in report.instants:
        if instant.kind == "commit" and instant.sha:
            commits[instant.sha] = RunCommit(instant.sha, instant.subject, _validate_timestamp(instant.t_ms))
    for commit in extras.commits if extras else ():
        span_id = commit.span if commit.span in run.spans else None
        role: CommitRole = "landed" if span_id is None else "made"
        time_ms = _validate_timestamp(commit.t_ms)
        commits[commit.sha] = RunCommit(commit.sha, commit.subject, time_ms, span_id, role, is_unmerged=commit.unmerged)
    return commits


def _validate_timestamp(time_ms: int) -> int | None:
    return time_ms if is_plausible_timestamp(time_ms) else None


def _fold_replaced_commits(commits_by_sha: dict[str, RunCommit], checkout_commits: list[FoundCommit]) -> None:
    """Move each commit of `commits_by_sha` that has a later copy in the checkout into that copy's `replaces`."""
    for copy in checkout_commits:
        if copy.sha not in commits_by_sha or not copy.replaces:
            continue
        prefixes = tuple(sha[:SHORT_SHA_LENGTH] for sha in copy.replaces)
        replaced_commits = []
        for sha in list(commits_by_sha):
            if sha != copy.sha and sha.startswith(prefixes):
                original = commits_by_sha.pop(sha)
                replaced_commits += [structs.replace(commit, replaces=()) for commit in (*original.replaces, original)]
        commit = commits_by_sha[copy.sha]
        commits_by_sha[copy.sha] = structs.replace(commit, replaces=(*replaced_commits, *commit.replaces))


def _replay_commit_events(run: SpanIndex) -> list[_CommitEvent]:
    """Replay the git commands of `run`, and return an event for each commit that no later one replaced."""
    events: list[_CommitEvent] = []
    # The commits that a reset removed from the branch. The next commit replaces them.
    undone_events: list[_CommitEvent] = []
    for span in run.calls:
        command, status = run.extras[span.i].command, run.get_status(span)
        if not command or "git" not in command or status not in ("ok", "failed", "unrecorded"):
            continue
        output = run.get_output(span)
        if events and " log" in command:
            _fill_sha_from_log(events[-1].commit, output)
        if status == "ok" and (undone_count := count_undone_commits(command)):
            undone_events = events[-undone_count - len(undone_events) :]
        for commit in parse_created_commits(command, output, failed=status == "failed"):
            if commit.sha and commit.branch is None and any(event.commit.sha == commit.sha for event in events):
                # The commit failed, and the call listed the previous one.
                continue
            replaced_events = [event for event in undone_events if _is_same_branch(event.commit, commit)]
            replaced_events = replaced_events or _find_rewritten_events(commit, events)
            flattened_events = []
            for event in replaced_events:
                events.remove(event)
                flattened_events += [_CommitEvent(old.commit, old.span, []) for old in (*event.replaces, event)]
            if commit.is_amend and replaced_events:
                commit.subject = commit.subject or replaced_events[-1].commit.subject
            events.append(_CommitEvent(commit, span, flattened_events))
            undone_events = []
    return events


def _fill_sha_from_log(commit: ParsedCommit, log_output: list[str]) -> None:
    if not commit.sha and commit.subject:
        commit.sha = next((sha for sha, subject in parse_commit_listing(log_output) if subject == commit.subject), None)


def _find_rewritten_events(commit: ParsedCommit, events: list[_CommitEvent]) -> list[_CommitEvent]:
    """Return a list with the event that `commit` amends or rebases, or an empty list."""
    if not commit.is_amend:
        if commit.branch != "detached HEAD":
            return []
        # Continuing a stopped rebase creates the commit again.
        return [event for event in events if event.commit.subject == commit.subject][-1:]
    previous = next((event for event in reversed(events) if _is_same_branch(event.commit, commit)), None)
    if previous is None:
        return []
    # An amend preserves the author date. A later date means that it amends a commit that someone else added since.
    end_ms = previous.span.end_ms
    is_authored_later = commit.authored_ms and end_ms and commit.authored_ms > end_ms + MAX_CLOCK_SKEW_MS
    return [] if is_authored_later and commit.subject != previous.commit.subject else [previous]


def _is_same_branch(first: ParsedCommit, second: ParsedCommit) -> bool:
    return first.branch == second.branch or None in (first.branch, second.branch)
