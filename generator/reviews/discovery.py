"""Reading changes from a checkout: those that the runs of a project led to, or one that the user names."""

import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path

from ..catalog.run_history import SHARED_BRANCHES
from ..checkout.change_ranges import CommitRange, RangeFinder, is_merged
from ..checkout.git import BlobReader, GitError, GitRepository, GitRunner, find_git
from ..checkout.history import GitCommit
from ..checkout.net_diff import NetDiff, SurvivalChecker
from ..common.errors import Refusal
from ..common.timestamps import MAX_CLOCK_SKEW_MS, is_plausible_timestamp
from ..config.settings import ScreeningSettings
from ..projects.repositories import find_repository_root
from ..schema.change import CHANGE_KIND, ChangeCommit, ChangedFile, StoredChange
from .grouping import ChangeGroup, ChangeGrouping, RunWork, collect_masked_lines, get_change_name
from .store import screen_change

_MERGE_SOURCE = re.compile(r"^(Merge pull request #\d+) from \S+$")
_RANGE_SEPARATOR = re.compile(r"\.{2,3}")


@contextmanager
def open_change_reader(
    checkout: Path, runs: Sequence[RunWork], screening: ScreeningSettings | None
) -> Iterator[ChangeReader | None]:
    """Yield a reader of the repository that contains `checkout`, or None if there is no history to read.

    The other arguments are those of `ChangeReader`. A git error becomes a `Refusal`.
    """
    root, executable = find_repository_root(checkout.resolve()), find_git()
    if root is None or executable is None:
        yield None
        return
    try:
        repository = GitRepository(executable, root)
        if repository.head is None:
            yield None
            return
        with repository.open_isolated() as git, BlobReader(git) as blobs:
            yield ChangeReader(git, blobs, repository, runs, screening)
    except GitError as error:
        raise Refusal(f"{root}: git could not read the changes ({error})") from None


class ChangeReader:
    """Reads the changes of `repository` for `runs`, oldest first, and masks them unless `screening` is None."""

    def __init__(
        self,
        git: GitRunner,
        blobs: BlobReader,
        repository: GitRepository,
        runs: Sequence[RunWork],
        screening: ScreeningSettings | None,
    ) -> None:
        self._git, self._blobs, self._repository = git, blobs, repository
        self._runs, self._screening = runs, screening
        self.url = repository.read_origin_url()
        start_times = (turn.start_ms for run in runs for turn in run.history.turns)
        self.finder = RangeFinder(git, repository, min(filter(is_plausible_timestamp, start_times), default=0) // 1000)

    def find_ranges(self) -> dict[str, CommitRange]:
        """Return, by name, each pull request that a run mentions or has a commit in, and each other such commit."""
        groups = ChangeGrouping(self._runs, {}, self.url).groups
        commits_by_name = {name: self._resolve_commits(group) for name, group in groups.items()}
        run_commits = dict.fromkeys(commit for commits in commits_by_name.values() for commit in commits)
        ranges = {}
        for number, merged_range in self.finder.merged_pull_requests.items():
            name = get_change_name(number, "")
            if name in groups or any(commit in run_commits for commit in merged_range.commits):
                ranges[name] = merged_range
        covered_shas = {commit.sha for commit_range in ranges.values() for commit in commit_range.commits}

        pull_requests = {name: group for name, group in groups.items() if group.is_own_pull_request}
        _reassign_commits_of_reused_branches(pull_requests.values(), commits_by_name)
        claimed_shas = covered_shas | {commit.sha for name in pull_requests for commit in commits_by_name[name]}
        # A pull request that replaces a closed one has the same commits or the same title.
        for name, group in sorted(pull_requests.items(), key=lambda item: -(item[1].number or 0)):
            commits = [commit for commit in commits_by_name[name] if commit.sha not in covered_shas]
            if name not in ranges and (logged_range := self._find_logged_range(group, commits, claimed_shas)):
                ranges[name] = logged_range
                covered_shas.update(commit.sha for commit in logged_range.commits)
                claimed_shas |= covered_shas
        for commit in run_commits:
            if commit.sha not in covered_shas:
                name = get_change_name(None, commit.sha)
                ranges[f"commit-{commit.sha}" if name in ranges else name] = self.finder.build_commit_range(commit)
        # An oldest commit of a shallow clone appears to add every file.
        is_shallow = self._repository.is_shallow
        return {name: commit_range for name, commit_range in ranges.items() if commit_range.parent or not is_shallow}

    def is_obsolete(self, change: StoredChange) -> bool:
        """Return whether the stored `change`, which `find_ranges` no longer returns, can be deleted.

        A change that this checkout lacks is kept while a run refers to it, because another clone may have stored it.
        """
        if self.finder.find_commit(change.head) and not self._repository.is_shallow:
            return True
        histories = [run.history for run in self._runs]
        numbers = {record.link.number for history in histories for record in history.pull_requests} - {None}
        shas = tuple(commit.sha for history in histories for commit in history.commits)
        return change.number not in numbers and not any(commit.sha.startswith(shas) for commit in change.commits)

    def resolve_range(self, revision: str) -> CommitRange | None:
        """Return the commit or the range `A..B` that `revision` names, or None if no branch has it.

        Raises `Refusal` if a range has no commits.
        """
        names = [name or "HEAD" for name in _RANGE_SEPARATOR.split(revision, maxsplit=1)]
        shas = [self._repository.resolve_revision(self._git, name) for name in names]
        head = self.finder.find_commit(shas[-1])
        if head is None or shas[0] is None:
            return None
        if len(shas) == 1:
            return self.finder.build_commit_range(head)
        commit_range = self.finder.build_revision_range(shas[0], head, revision)
        if commit_range is None:
            raise Refusal(f"{revision}: the range has no commits")
        return commit_range

    def read_change(self, commit_range: CommitRange, previous: StoredChange | None = None) -> StoredChange:
        """Return the change of `commit_range`, with the diff of each file that a run wrote before its last commit.

        The files of `previous`, an earlier result for the same pull request or commit, are reused if they still apply.
        """
        head = commit_range.head
        change = StoredChange(
            kind=CHANGE_KIND,
            version=3,
            title=commit_range.title,
            head=head.sha,
            parent=commit_range.parent,
            commits=list(map(self._build_change_commit, commit_range.commits)),
            is_merged=is_merged(head),
            number=commit_range.number,
            repository=self.url,
        )
        if previous and self._has_current_files(previous, commit_range):
            change = self._screen(change)
            change.files = previous.files
        else:
            diff = NetDiff(self._git, change.parent, change.head)
            diff.load_contents(self._select_written_paths(diff.files, head))
            change.files = diff.files
            change = self._screen(change)
        if change.is_merged and self._survival_checker:
            self._survival_checker.update_lost_lines(change.files)
        return change

    def _build_change_commit(self, commit: GitCommit) -> ChangeCommit:
        # The branch in the subject of a merge often contains a user name, which the runs have masked.
        subject = _MERGE_SOURCE.sub(r"\1", commit.subject)
        replaces = [other.sha for other in self.finder.list_unmerged_versions(commit)]
        return ChangeCommit(
            commit.sha, subject, commit.committed_seconds * 1000, commit.authored_seconds * 1000, replaces
        )

    def _has_current_files(self, change: StoredChange, commit_range: CommitRange) -> bool:
        is_same_diff = (change.parent, change.head) == (commit_range.parent, commit_range.head.sha)
        stored_paths = {file.path for file in change.files if file.content or file.is_oversized}
        return is_same_diff and stored_paths == self._select_written_paths(change.files, commit_range.head)

    def _select_written_paths(self, files: list[ChangedFile], head: GitCommit) -> set[str]:
        """Return the paths of the `files` with changed lines that a run wrote before the commit `head`."""
        deadline_ms = head.latest_seconds * 1000 + MAX_CLOCK_SKEW_MS

        def is_written(path: str | None) -> bool:
            return self._first_write_times.get(path, deadline_ms) < deadline_ms

        changed_files = (file for file in files if file.added or file.removed)
        return {file.path for file in changed_files if is_written(file.path) or is_written(file.moved_from)}

    @cached_property
    def _first_write_times(self) -> dict[str | None, int]:
        times: dict[str | None, int] = {}
        for run in self._runs:
            for path, writes in run.writes_by_path.items():
                time_ms = min(write.context.t_ms for write in writes)
                times[path] = min(times.get(path, time_ms), time_ms)
        return times

    @cached_property
    def _masked_lines(self) -> dict[str, list[str]]:
        return collect_masked_lines(self._runs)

    @cached_property
    def _survival_checker(self) -> SurvivalChecker | None:
        tip = self.finder.default_tip
        return SurvivalChecker(self._git, self._blobs, tip.sha, self.finder) if tip else None

    def _screen(self, change: StoredChange) -> StoredChange:
        return screen_change(change, self._screening, self._masked_lines) if self._screening else change

    def _resolve_commits(self, group: ChangeGroup) -> list[GitCommit]:
        """Return the checkout's version of each commit that the logs give for `group`. A merged one is preferred."""
        commits = []
        for record in group.logged_commits.values():
            versions = [commit for commit in map(self.finder.find_commit, (record.sha, record.successor)) if commit]
            commits += sorted(versions, key=lambda commit: not is_merged(commit))[:1]
        if group.is_own_pull_request:
            shas = (sha for record in group.pull_requests for sha in record.link.shas)
            commits += filter(None, map(self.finder.find_commit, shas))
        return list(dict.fromkeys(map(self.finder.find_merged_version, commits)))

    def _find_logged_range(
        self, group: ChangeGroup, commits: list[GitCommit], claimed_shas: set[str]
    ) -> CommitRange | None:
        """Return the range of the pull request `group`, whose number is not in the history, from its `commits`."""
        record = group.pull_requests[0]
        if not any(map(is_merged, commits)):
            commits = commits + [commit for commit in self._infer_commits(group) if commit.sha not in claimed_shas]
        if merged_commits := list(filter(is_merged, commits)):
            commit_range = self.finder.build_rebased_range(merged_commits, claimed_shas)
        elif commits:
            commit_range = self.finder.build_branch_range(commits, record.branch, claimed_shas)
        else:
            return None
        commit_range.number, commit_range.title = group.number, group.logged_title or commit_range.title
        return commit_range

    def _infer_commits(self, group: ChangeGroup) -> Iterator[GitCommit]:
        """Yield the commits that have the title of the pull request `group`, a subject of its head, or its branch."""
        link = group.pull_requests[0].link
        subjects = [group.logged_title, *(subject for record in group.pull_requests for subject in record.subjects)]
        yield from filter(None, (self.finder.find_by_subject(subject, link.t_ms or 0) for subject in subjects))
        if commit := self.finder.find_branch_commit(link.branch, link.t_ms or 0):
            yield self.finder.find_merged_version(commit)


def _reassign_commits_of_reused_branches(
    pull_requests: Iterable[ChangeGroup], commits_by_name: dict[str, list[GitCommit]]
) -> None:
    """Move the commits that were merged before a pull request was opened to the previous one from its branch."""
    groups = sorted((group for group in pull_requests if group.pull_requests), key=lambda group: -(group.number or 0))
    successors: dict[str | None, ChangeGroup] = {}
    for group in groups:
        branch = group.pull_requests[0].branch
        if branch not in SHARED_BRANCHES and (successor := successors.get(branch)):
            opened_ms = successor.pull_requests[0].link.t_ms or 0
            for commit in list(commits_by_name[successor.name]):
                if is_merged(commit) and commit.committed_seconds * 1000 < opened_ms:
                    commits_by_name[successor.name].remove(commit)
                    commits_by_name[group.name].append(commit)
        successors[branch] = group
