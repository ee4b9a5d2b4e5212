"""Extracting the `RunHistory` of a run: its turns, and its commits and pull requests with their branches."""

from bisect import bisect_right
from collections import Counter, defaultdict
from typing import TYPE_CHECKING

from ..analysis.threads import compute_step_key
from ..analysis.titles import make_excerpt
from ..common.text import collapse_to_line
from ..parsers.git_commands import imports_changes, parse_commit_listing, parse_created_commits, parse_pushed_branch
from ..parsers.git_urls import SHORT_SHA_LENGTH
from .parts import (
    CheckRecord,
    CheckSummary,
    CommitRecord,
    FailureRecord,
    PullRequestRecord,
    RunHistory,
    TurnRecord,
    WriteRecord,
)

if TYPE_CHECKING:
    from ..analysis.checks import Check, CheckState
    from ..analysis.commits import RunCommit
    from ..analysis.records import RunPullRequest
    from ..analysis.run import Run
    from ..analysis.turns import Turn

#: A commit that was made on one of these belongs to the branch that it was then pushed to.
SHARED_BRANCHES = (None, "main", "master", "trunk", "develop", "HEAD", "detached HEAD")

_MASK_PREFIX = "[masked:"
_MAX_PROMPT_LENGTH = 600
_MAX_REPLY_LENGTH = 600
_MAX_CHECK_COUNT = 12
#: A pull request that no call opened belongs to a branch that was pushed at most this long before it was linked.
_MAX_LINK_DELAY_MS = 300_000

#: The start time of a call that pushed, and the branch.
type _Push = tuple[int, str]


def build_run_history(run: Run, writes: list[WriteRecord]) -> RunHistory:
    """Return the history of `run`. `writes` are the records of its writes."""
    from ..analysis.commits import list_trailer_commits

    pushes = _list_pushes(run) if run.commits or run.pull_requests else []
    successors = _find_successors(run, writes)
    commits = [
        _build_commit_record(run, commit, pushes, successors.get(commit.sha))
        for commit in (*run.commits, *list_trailer_commits(run, run.commits))
    ]
    _inherit_successors(commits)
    subjects = _collect_listed_subjects(run)
    return RunHistory(
        turns=[_build_turn_record(run, turn) for turn in run.turns],
        commits=commits,
        pull_requests=[
            PullRequestRecord(
                link,
                turn=None if link.span is None else run.get_turn(run.spans[link.span]).number,
                branch=link.branch or _infer_branch(run, link, pushes, commits),
                subjects=list(filter(None, (subjects.get(sha[:SHORT_SHA_LENGTH]) for sha in link.shas))),
            )
            for link in run.pull_requests
        ],
        masked_lines=_collect_masked_lines(run),
    )


def add_failures(run: Run, history: RunHistory) -> None:
    """Add the failed calls and the failed checks of each turn of `run` to its record in `history`."""
    for turn, record in zip(run.turns, history.turns, strict=True):
        for span in turn.calls:
            failed_checks = [check for check in run.checks.by_span.get(span.i, ()) if check.status == "failed"]
            for check in map(_build_check_record, failed_checks[:1]):
                record.failures.append(FailureRecord(span.i, check.command, check.evidence))
            if not failed_checks and run.get_status(span) == "failed":
                name = collapse_to_line(span.name, 90)
                record.failures.append(FailureRecord(span.i, name, run.get_failure_reason(span)))


def summarize_checks(state: CheckState) -> CheckSummary:
    """Return the cached form of `state`."""
    outdated = _build_check_record(state.check) if state.check and state.status == "stale" else None
    # Failures come first, so that the limit does not hide them.
    checks = sorted(state.current, key=lambda check: check.status != "failed")[:_MAX_CHECK_COUNT]
    return CheckSummary(state.status, list(map(_build_check_record, checks)), outdated)


def _build_check_record(check: Check) -> CheckRecord:
    return CheckRecord(check.span.i, collapse_to_line(check.command), check.status, collapse_to_line(check.evidence))


def _build_turn_record(run: Run, turn: Turn) -> TurnRecord:
    first_span = turn.prompt or next(iter(turn.calls), None)
    step_id = run.extras[first_span.i].id if first_span else None
    cost = run.costs.sum_responses(turn.responses)
    return TurnRecord(
        number=turn.number,
        key=compute_step_key(step_id, first_span.start_ms) if first_span and step_id else None,
        span=first_span.i if first_span else None,
        start_ms=first_span.start_ms if first_span else 0,
        prompt=make_excerpt(turn.prompt.detail or turn.prompt.name, _MAX_PROMPT_LENGTH) if turn.prompt else "",
        reply_text=make_excerpt(turn.reply.text, _MAX_REPLY_LENGTH) if turn.reply else None,
        call_count=len(turn.calls),
        cost_usd=cost.usd if cost else None,
        is_cost_lower_bound=turn.has_missing_logs or bool(cost and cost.is_lower_bound),
        active_ms=turn.active_ms,
        is_unfinished=turn.status in ("continued", "interrupted") and not turn.abandoned,
    )


def _list_pushes(run: Run) -> list[_Push]:
    pushes = []
    for span in run.calls:
        command = run.extras[span.i].command or ""
        if " push" in command and (branch := parse_pushed_branch(command, run.get_output(span))):
            pushes.append((span.start_ms, branch))
    return pushes


def _find_successors(run: Run, writes: list[WriteRecord]) -> dict[str, str]:
    """Return, by the SHA of a commit that `run` made, the commit in which the `writes` before it landed.

    That is the one with the same subject, as a squash has it, or else the one with most of their added lines.
    """
    subjects = {commit.sha: commit.subject or "" for commit in run.commits}
    total_counts: Counter[str] = Counter()
    landed_counts: dict[str, Counter[str]] = defaultdict(Counter)
    for write in writes:
        if write.next_commit:
            # Removed lines are not counted, because any later commit that deletes the file matches them all.
            line_count = max(write.lines[0] if write.lines else 0, 1)
            total_counts[write.next_commit] += line_count
            landed_counts[write.next_commit].update(dict.fromkeys(write.commits[:1], line_count))
    successors = {}
    for sha, counts in landed_counts.items():
        candidates = [other for other in counts if subjects.get(other, "").startswith(f"{subjects[sha]} (#")]
        candidates += [other for other, line_count in counts.items() if 2 * line_count > total_counts[sha]]
        if candidates and candidates[0] != sha:
            successors[sha] = candidates[0]
    return successors


def _inherit_successors(commits: list[CommitRecord]) -> None:
    """Give each absent one of `commits` that has no successor that of the next commit on its branch."""
    successors_by_branch: dict[str | None, str | None] = {}
    for commit in reversed(commits):
        if commit.branch not in SHARED_BRANCHES:
            if commit.is_absent and commit.successor is None:
                commit.successor = successors_by_branch.get(commit.branch)
            successors_by_branch[commit.branch] = commit.successor


def _build_commit_record(run: Run, commit: RunCommit, pushes: list[_Push], successor: str | None) -> CommitRecord:
    record = CommitRecord(commit.sha, commit.subject, commit.t_ms, [replaced.sha for replaced in commit.replaces])
    record.is_absent = commit.is_absent
    if commit.span is None:
        return record
    span = run.spans[commit.span]
    record.turn, record.call_ms, record.successor = run.get_turn(span).number, span.start_ms, successor
    record.is_original = not _has_imported_changes(run, commit)
    parsed_commits = parse_created_commits(run.extras[span.i].command or "", run.get_output(span))
    same_subject = (parsed for parsed in parsed_commits if parsed.subject == commit.subject)
    record.branch = next((parsed.branch for parsed in (*same_subject, *parsed_commits)), None)
    if record.branch in SHARED_BRANCHES:
        record.branch = next((branch for time_ms, branch in pushes if time_ms >= span.start_ms), record.branch)
    return record


def _has_imported_changes(run: Run, commit: RunCommit) -> bool:
    """Return whether a call that led to `commit`, or to a commit that it replaced, took changes from other commits."""
    times = [run.spans[version.span].start_ms for version in (*commit.replaces, commit) if version.span is not None]
    other_times = (run.spans[other.span].start_ms for other in run.commits if other.span is not None)
    start_ms = max((time_ms for time_ms in other_times if time_ms < min(times)), default=0)
    start, end = (
        bisect_right(run.calls, time_ms, key=lambda call: call.start_ms) for time_ms in (start_ms, max(times))
    )
    return any(imports_changes(run.extras[span.i].command or "") for span in run.calls[start:end])


def _infer_branch(run: Run, link: RunPullRequest, pushes: list[_Push], commits: list[CommitRecord]) -> str | None:
    """Return the branch that `run` last committed to or pushed before it opened or linked the pull request `link`."""
    if link.span is None:
        link_ms = link.t_ms or 0
        recent_branches = (name for time_ms, name in reversed(pushes) if 0 <= link_ms - time_ms <= _MAX_LINK_DELAY_MS)
        return next(recent_branches, None)
    if sum(other.span == link.span for other in run.pull_requests) > 1:
        return None
    events = [(commit.call_ms, commit.branch) for commit in commits if commit.call_ms is not None and commit.branch]
    start_ms = run.spans[link.span].start_ms
    return next((branch for time_ms, branch in sorted(events + pushes, reverse=True) if time_ms <= start_ms), None)


def _collect_listed_subjects(run: Run) -> dict[str, str]:
    """Return, by short SHA, the subjects that git listed for the heads of the pull requests of `run`."""
    prefixes = tuple(sha[:SHORT_SHA_LENGTH] for link in run.pull_requests for sha in link.shas)
    git_calls = (span for span in run.calls if prefixes and "git" in (run.extras[span.i].command or ""))
    lines = [line for span in git_calls for line in run.get_output(span) if line.startswith(prefixes)]
    return {sha[:SHORT_SHA_LENGTH]: subject for sha, subject in parse_commit_listing(lines) if subject}


def _collect_masked_lines(run: Run) -> dict[str, list[str]]:
    """Return the lines with a mask in the calls that name a written file, by its path."""
    written_paths = {change.write.file for change in run.changes if not change.is_outside}
    masked_lines: dict[str, set[str]] = defaultdict(set)
    masked_lines[""].update(
        commit.subject for commit in run.commits if commit.subject and _MASK_PREFIX in commit.subject
    )
    for span in run.calls if written_paths else ():
        extras = run.extras[span.i]
        command = extras.command or ""
        contents = filter(None, (run.get_content(span), *(change.content for change in extras.changes)))
        lines = command.split("\n")
        for content in contents:
            lines += content.lines + [text for hunk in content.hunks for _, text in hunk.lines]
        # Few calls have a mask, and one search of the whole text is faster than one for each line or path.
        if _MASK_PREFIX not in "".join(lines):
            continue
        for path in written_paths:
            if path in extras.paths or path in command:
                masked_lines[path].update(line for line in lines if _MASK_PREFIX in line)
    return {path: sorted(lines) for path, lines in masked_lines.items() if lines}
