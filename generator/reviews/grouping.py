"""Joining runs to changes: which commits form each pull request, and which turns and writes led to each change."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field

from ..catalog.parts import CommitRecord, Provenance, PullRequestRecord, TurnRecord, WriteRecord
from ..catalog.run_history import SHARED_BRANCHES
from ..common.timestamps import MAX_CLOCK_SKEW_MS
from ..parsers.git_urls import SHORT_SHA_LENGTH, get_repository_name, parse_pull_request_repository
from ..schema.change import ChangeCommit, StoredChange

#: A prompt that only accepts what the turn before it proposed.
_ASSENT = re.compile(
    r"(?i)(?:please )?(?:y|yes|yep|yeah|ok|okay|sure|agreed?|go ahead|go for|do (?:it|that|both|all|\d)|proceed"
    r"|continue|sounds good|let'?s do"
    r"|(?:fix|implement|apply|address) (?:it|that|them|those|these|all|both|the plan|\d)(?!.*:))\b.{0,60}"
)
#: A prompt of any length that asks for what the turn before it proposed. After a colon, it lists the work itself.
_PROPOSAL_REFERENCE = re.compile(
    r"(?i).{0,60}\b(?:implement|apply|address|make|fix) (?:all (?:of )?)?"
    r"(?:these|those|that change|the proposed|your (?:plan|proposal|recommend|suggest))(?![^\n]{0,40}:)"
)


class RunWork:
    """The writes and the history of the session `session_id`, decoded from its `provenance`."""

    def __init__(self, session_id: str, provenance: Provenance) -> None:
        self.session_id = session_id
        self.history = provenance.get_history()
        self.writes_by_path = {path: provenance.get_writes(path) for path in provenance.files}


@dataclass(eq=False)
class WorkTurn:
    """A turn. The sessions of a thread share one for their copies of it."""

    run: RunWork
    record: TurnRecord
    writes: list[WorkWrite] = field(default_factory=list)
    #: The changes that it led to.
    groups: list[ChangeGroup] = field(default_factory=list)
    #: For a turn that only proposed or began something, the turn that carried it out.
    continuation: WorkTurn | None = None

    def compute_share(self, group: ChangeGroup) -> float:
        """Return the fraction of this turn that belongs to `group`. The fractions of all its groups add up to 1.

        A turn is divided by the lines that it wrote for each change, or equally if it wrote none.
        """
        turn = self
        while turn.continuation:
            turn = turn.continuation
        line_counts: dict[ChangeGroup, float] = defaultdict(float)
        for write in turn.writes:
            for write_group in write.groups:
                line_counts[write_group] += max(sum(write.record.lines or ()), 1) / len(write.groups)
        return line_counts[group] / sum(line_counts.values()) if line_counts else 1 / len(turn.groups)


@dataclass(eq=False)
class WorkWrite:
    """A write to the project's file at `path`."""

    turn: WorkTurn
    path: str
    record: WriteRecord
    groups: list[ChangeGroup] = field(default_factory=list)


@dataclass(eq=False)
class ChangeGroup:
    """A pull request, a commit or a range, with everything that the runs did for it."""

    #: `pr-12` or `commit-1a2b3c4`. It is unique in the project.
    name: str
    #: None if the change is known only from the logs.
    stored: StoredChange | None = None
    number: int | None = None
    #: What each run knows about the pull request. The run that opened it is first.
    pull_requests: list[PullRequestRecord] = field(default_factory=list)
    #: By short SHA, its commits according to the logs.
    logged_commits: dict[str, CommitRecord] = field(default_factory=dict)
    #: The SHAs, in full or abbreviated, of its commits and of their earlier versions.
    shas: set[str] = field(default_factory=set)
    runs: list[RunWork] = field(default_factory=list)
    #: Those of `runs` that made one of its commits.
    committing_runs: set[RunWork] = field(default_factory=set)
    turns: list[WorkTurn] = field(default_factory=list)
    writes: list[WorkWrite] = field(default_factory=list)

    @property
    def is_own_pull_request(self) -> bool:
        """Whether this is a pull request of the project's repository."""
        return self.name == f"pr-{self.number}"

    @property
    def is_external(self) -> bool:
        """Whether this is a pull request of another repository."""
        return bool(self.pull_requests) and not self.is_own_pull_request

    @property
    def logged_title(self) -> str | None:
        """The title of the pull request according to the logs."""
        return next((record.link.title for record in self.pull_requests if record.link.title), None)

    @property
    def authored_ms(self) -> int:
        """The earliest author date of its commits, or 0 if that is unknown."""
        return min(commit.authored_ms or 0 for commit in self.stored.commits) if self.stored else 0

    @property
    def merged_ms(self) -> int:
        """The date of the last commit if the change is known to be merged, and otherwise 0."""
        return (self.stored.commits[-1].t_ms or 0) if self.stored and self.stored.is_merged else 0

    def find_sole_author(self) -> RunWork | None:
        """Return the run that authored every commit of the stored change, if there is one."""
        if self.stored is None or len(self.committing_runs) != 1:
            return None
        (run,) = self.committing_runs
        shas = [commit.sha for commit in run.history.commits if commit.is_original]
        for commit in self.stored.commits:
            # An amend or a rebase preserves the author date of someone else's commit.
            is_older = (commit.authored_ms or 0) < run.history.turns[0].start_ms // 1000 * 1000
            if is_older or not any(is_same_commit(commit.sha, sha) for sha in shas):
                return None
        return run

    def add_run(self, run: RunWork) -> None:
        """Record that `run` mentions this change."""
        if run not in self.runs:
            self.runs.append(run)

    def is_submitted_by(self, run: RunWork) -> bool:
        """Return whether `run` made one of the commits, or opened or linked the pull request."""
        return run in self.committing_runs or any(record in self.pull_requests for record in run.history.pull_requests)

    def remove_run(self, run: RunWork) -> None:
        """Remove `run` from this change, with its turns and writes."""
        for write in [write for write in self.writes if write.turn.run is run]:
            self.writes.remove(write)
            write.groups.remove(self)
        for turn in [turn for turn in self.turns if turn.run is run]:
            self.remove_turn(turn)
        self.runs.remove(run)

    def add_turn(self, turn: WorkTurn) -> None:
        """Record that `turn` led to this change."""
        if self not in turn.groups:
            turn.groups.append(self)
            self.turns.append(turn)
            self.add_run(turn.run)

    def remove_turn(self, turn: WorkTurn) -> None:
        """Undo `add_turn` for `turn`, if it was added."""
        if self in turn.groups:
            turn.groups.remove(self)
            self.turns.remove(turn)

    def add_write(self, write: WorkWrite) -> None:
        """Record that `write` was made for this change."""
        if self not in write.groups:
            write.groups.append(self)
            self.writes.append(write)
            self.add_turn(write.turn)

    def move_write(self, write: WorkWrite) -> None:
        """Record that `write` was made for this change, and not for those that it was added to before."""
        for group in write.groups:
            group.writes.remove(write)
        write.groups.clear()
        self.add_write(write)


def get_change_name(number: int | None, sha: str) -> str:
    """Return the name of the pull request `number` or, if that is None, of the commit `sha`."""
    return f"commit-{sha[:SHORT_SHA_LENGTH]}" if number is None else f"pr-{number}"


def is_same_commit(sha: str, other_sha: str) -> bool:
    """Return whether one SHA is a prefix of the other."""
    return sha.startswith(other_sha) or other_sha.startswith(sha)


class ChangeGrouping:
    """The changes of one project, from its `runs`, oldest first, and the `stored` changes by name.

    `repository` is the URL of the project's repository. A pull request of another repository is never joined to a
    stored change. The change `exclusive_name`, such as a range, takes its commits away from every other change.
    """

    def __init__(
        self,
        runs: Sequence[RunWork],
        stored: dict[str, StoredChange],
        repository: str | None,
        exclusive_name: str | None = None,
    ) -> None:
        self.runs = runs
        #: By name, including the stored changes that no run led to.
        self.groups = {name: ChangeGroup(name, change, change.number) for name, change in stored.items()}
        self.exclusive_group = self.groups.get(exclusive_name or "")
        self._repository_name = get_repository_name(repository)
        self._groups_by_short_sha: dict[str, list[tuple[str, ChangeGroup]]] = defaultdict(list)
        self._commits_by_subject: dict[str | None, list[ChangeCommit]] = defaultdict(list)
        self._pull_requests_by_branch: dict[str | None, list[tuple[int, ChangeGroup]]] = defaultdict(list)
        self._pull_requests_by_url: dict[str, ChangeGroup] = {}
        self._turns = _deduplicate_turns(runs)
        #: Every write, once.
        self.writes = [write for turn in dict.fromkeys(self._turns.values()) for write in turn.writes]

        for group in self.groups.values():
            for stored_commit in group.stored.commits if group.stored else ():
                for sha in (stored_commit.sha, *stored_commit.replaces):
                    self._register_sha(sha, group)
                self._commits_by_subject[stored_commit.subject].append(stored_commit)
        self._link_pull_requests()
        # A later run can amend the commit of an earlier one, and only the run that made a commit knows its branch.
        commits = [(run, commit) for run in reversed(runs) for commit in reversed(run.history.commits)]
        for run, commit in sorted(commits, key=lambda item: item[1].turn is None):
            self._link_commit(run, commit)
        for write in self.writes:
            self._link_write(write)

    def find_groups(self, sha: str | None) -> list[ChangeGroup]:
        """Return the changes that contain the commit `sha`, or a later version of it."""
        if sha is None:
            return []
        entries = self._groups_by_short_sha.get(sha[:SHORT_SHA_LENGTH], ())
        groups = list(dict.fromkeys(group for other_sha, group in entries if is_same_commit(sha, other_sha)))
        return [group for group in groups if group is self.exclusive_group] or groups

    def link_preceding_turns(self) -> None:
        """Add to each change the turns without writes that its next turn continued, or accepted as with "yes"."""
        for run in self.runs:
            turns = [self._turns[run, record.number] for record in run.history.turns]
            for index in reversed(range(1, len(turns))):
                turn, previous = turns[index], turns[index - 1]
                if not turn.groups or previous.groups or previous.writes:
                    continue
                if previous.record.is_unfinished or _accepts_proposal(turn.record.prompt):
                    previous.continuation = turn
                    for group in turn.groups:
                        group.add_turn(previous)

    def select_published_groups(self) -> dict[str, ChangeGroup]:
        """Return, by name, the changes that may be published.

        A change that no turn led to can be the work of withheld runs, although a trailer names a session that was open
        at the time. It is left out, except that a pull request keeps what the logs of the published runs say about it.
        """
        groups = {}
        for name, group in self.groups.items():
            if group.turns:
                groups[name] = group
            elif group.pull_requests:
                groups[name] = ChangeGroup(
                    name, number=group.number, pull_requests=group.pull_requests, runs=group.runs
                )
        return groups

    def _register_sha(self, sha: str, group: ChangeGroup) -> None:
        if sha not in group.shas:
            group.shas.add(sha)
            self._groups_by_short_sha[sha[:SHORT_SHA_LENGTH]].append((sha, group))

    def _link_pull_requests(self) -> None:
        records = [(run, record) for run in self.runs for record in run.history.pull_requests if record.link.number]
        names = Counter(_get_pull_request_repository_name(record) for _, record in records)
        own_name = self._repository_name or max(names, key=names.__getitem__, default=None)
        # The record of the call that opened a pull request has the most reliable title and branch.
        for run, record in sorted(records, key=lambda item: item[1].turn is None):
            repository_name, number = _get_pull_request_repository_name(record), record.link.number
            name = get_change_name(number, "")
            if repository_name != own_name and not self._has_former_url(run, record):
                name = f"{repository_name}-{name}"
            group = self.groups.setdefault(name, ChangeGroup(name, number=number))
            self._pull_requests_by_url[record.link.url] = group
            group.add_run(run)
            if record.turn is not None:
                group.add_turn(self._turns[run, record.turn])
            for sha in record.link.shas:
                if not self.find_groups(sha):
                    self._register_sha(sha, group)
            group.pull_requests.append(record)
            if len(group.pull_requests) == 1:
                branch_entries = self._pull_requests_by_branch[record.branch]
                if record.branch not in SHARED_BRANCHES and (record.turn is not None or not branch_entries):
                    branch_entries.append((record.link.t_ms or 0, group))

    def _has_former_url(self, run: RunWork, record: PullRequestRecord) -> bool:
        """Return whether `record` is a stored pull request of this repository, from before that was renamed."""
        same_number = [other for other in run.history.pull_requests if other.link.number == record.link.number]
        groups = (group for commit in run.history.commits for group in self.find_groups(commit.sha))
        return len(same_number) == 1 and any(group.number == record.link.number for group in groups)

    def _link_commit(self, run: RunWork, commit: CommitRecord) -> None:
        pull_request = self._find_pull_request(run, commit)
        groups = self.find_groups(commit.sha) or self._find_rewritten(commit, pull_request)
        if pull_request and self.exclusive_group in groups:
            # Otherwise a turn that commits and opens the pull request would be divided between the two.
            if commit.turn is not None:
                pull_request.remove_turn(self._turns[run, commit.turn])
        # Git's version of a pull request lists its commits, unless they were squashed or replaced.
        elif pull_request and pull_request not in groups and not (groups and _has_known_commits(pull_request)):
            groups.append(pull_request)
        for group in groups or [self._create_commit_group(commit.successor or commit.sha)]:
            for sha in (commit.sha, *commit.replaces):
                self._register_sha(sha, group)
            is_replaced = any(
                is_same_commit(commit.sha, sha) for other in group.logged_commits.values() for sha in other.replaces
            )
            if not is_replaced:
                group.logged_commits.setdefault(commit.sha[:SHORT_SHA_LENGTH], commit)
            if commit.turn is not None:
                group.add_turn(self._turns[run, commit.turn])
                group.committing_runs.add(self._turns[run, commit.turn].run)
            elif not _has_write_in(run, commit.sha):
                # A trailer of the commit names the session.
                group.add_run(run)

    def _find_rewritten(self, commit: CommitRecord, pull_request: ChangeGroup | None) -> list[ChangeGroup]:
        """Return the changes that have a rebased copy of `commit`, or else most of its lines.

        If `commit` was merged with `pull_request`, the same lines in a later change are someone else's.
        """
        for stored_commit in self._commits_by_subject.get(commit.subject, ()) if commit.call_ms else ():
            if abs((stored_commit.authored_ms or 0) - (commit.call_ms or 0)) <= MAX_CLOCK_SKEW_MS:
                return self.find_groups(stored_commit.sha)
        groups = self.find_groups(commit.successor)
        if pull_request and commit.call_ms and commit.call_ms <= pull_request.merged_ms:
            return [group for group in groups if group.authored_ms <= pull_request.merged_ms]
        return groups

    def _find_pull_request(self, run: RunWork, commit: CommitRecord) -> ChangeGroup | None:
        """Return the pull request whose head or branch `commit` is, or else the one of `run` that it belongs to."""
        for record in reversed(run.history.pull_requests):
            if any(sha.startswith((commit.sha, *commit.replaces)) for sha in record.link.shas):
                return self._pull_requests_by_url.get(record.link.url)
        entries = sorted(self._pull_requests_by_branch.get(commit.branch, ()), key=lambda entry: entry[0])
        if entries and commit.call_ms is not None:
            matches = (group for time_ms, group in entries if max(time_ms, group.merged_ms) >= commit.call_ms)
            return next(matches, entries[-1][1])
        opened = [record for record in run.history.pull_requests if record.turn is not None]
        candidates = [record for record in opened if commit.subject and record.link.title == commit.subject]
        if commit.call_ms is not None:
            later = [record for record in opened if (record.link.t_ms or 0) >= commit.call_ms]
            # Without both branches, the next pull request is assumed to contain the commit.
            candidates += [record for record in later[:1] if None in (commit.branch, record.branch)]
        return self._pull_requests_by_url.get(candidates[0].link.url) if candidates else None

    def _create_commit_group(self, sha: str) -> ChangeGroup:
        name = get_change_name(None, sha)
        if name in self.groups:
            name = f"commit-{sha}"
        group = self.groups.setdefault(name, ChangeGroup(name))
        self._register_sha(sha, group)
        return group

    def _link_write(self, write: WorkWrite) -> None:
        next_groups = [group for group in self.find_groups(write.record.next_commit) if _can_contain(group, write.path)]
        groups = [group for sha in write.record.commits for group in self.find_groups(sha)]
        # Once the run's own commit of the file is merged, the same lines in someone else's later work are not its own.
        if merged_ms := max((group.merged_ms for group in next_groups), default=0):
            # A run can commit its added lines in several steps. Removed lines alone are too weak a match.
            run = write.turn.run if write.record.line_hashes else None
            groups = [group for group in groups if group.authored_ms <= merged_ms or run in group.committing_runs]
        for group in groups or next_groups:
            group.add_write(write)


def collect_masked_lines(runs: Iterable[RunWork]) -> dict[str, list[str]]:
    """Return, by path, the lines that are masked in any of `runs`."""
    masked_lines: dict[str, set[str]] = defaultdict(set)
    for run in runs:
        for path, lines in run.history.masked_lines.items():
            masked_lines[path].update(lines)
    return {path: sorted(lines) for path, lines in masked_lines.items()}


def _accepts_proposal(prompt: str) -> bool:
    return bool(_ASSENT.fullmatch(prompt) or _PROPOSAL_REFERENCE.match(prompt))


def _deduplicate_turns(runs: Sequence[RunWork]) -> dict[tuple[RunWork, int], WorkTurn]:
    """Return each turn by run and number. The copies of a turn share the longest one, or else the oldest."""

    def iter_keyed_records() -> Iterator[tuple[object, RunWork, TurnRecord]]:
        for run in runs:
            yield from ((record.key or (run, record.number), run, record) for record in run.history.turns)

    originals: dict[object, WorkTurn] = {}
    for key, run, record in iter_keyed_records():
        if key not in originals or record.call_count > originals[key].record.call_count:
            originals[key] = WorkTurn(run, record)
    turns = {(run, record.number): originals[key] for key, run, record in iter_keyed_records()}
    for run in runs:
        for path, records in run.writes_by_path.items():
            for write in records:
                if write.turn is not None and (turn := turns[run, write.turn]).run is run:
                    turn.writes.append(WorkWrite(turn, path, write))
    return turns


def _get_pull_request_repository_name(record: PullRequestRecord) -> str | None:
    return get_repository_name(parse_pull_request_repository(record.link.url))


def _has_known_commits(pull_request: ChangeGroup) -> bool:
    """Return whether `pull_request` cannot have a commit that another change has."""
    return pull_request.stored is not None or pull_request.is_external


def _has_write_in(run: RunWork, sha: str) -> bool:
    return any(sha in write.commits for writes in run.writes_by_path.values() for write in writes)


def _can_contain(group: ChangeGroup, path: str) -> bool:
    return group.stored is None or any(path in (file.path, file.moved_from) for file in group.stored.files)
