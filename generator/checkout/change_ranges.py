"""Finding the range of commits that a pull request, a commit or `A..B` stands for."""

import re
from collections import defaultdict
from collections.abc import Collection, Container, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from itertools import takewhile

from ..common.timestamps import MAX_CLOCK_SKEW_MS
from ..parsers.git_urls import SHORT_SHA_LENGTH
from .git import GitError, GitRepository, GitRunner
from .history import GitCommit, GitHistory
from .refs import rank_branch_tips

#: The subject of a merge commit on GitHub, Bitbucket, Gitea and Azure DevOps. The group that matches is the number.
_MERGE_SUBJECT = re.compile(
    r"Merge pull request #(\d{1,9}) |Merged in \S+ \(pull request #(\d{1,9})\)"
    r"|Merge pull request '.*' \(#(\d{1,9})\) from |Merged PR (\d{1,9}): "
)
_SQUASH_SUFFIX = re.compile(r" \([#!](\d{1,9})\)$")
_GITLAB_TRAILER = re.compile(r"^See merge request \S*!(\d{1,9})$", re.M)
#: The ranks of `rank_branch_tips` that are the default branch.
_DEFAULT_BRANCH_RANKS = 2
#: A host that rebases a pull request gives all its commits the same commit date, within this tolerance.
_MAX_REBASE_SECONDS = 1


@dataclass
class CommitRange:
    """The `commits`, oldest first, that lead from the commit `parent` to the last of them."""

    commits: list[GitCommit]
    parent: str | None
    title: str
    #: The number of the pull request.
    number: int | None = None

    @property
    def head(self) -> GitCommit:
        """The last commit."""
        return self.commits[-1]


def is_merged(commit: GitCommit) -> bool:
    """Return whether the default branch contains `commit`."""
    return commit.branch_rank < _DEFAULT_BRANCH_RANKS


class RangeFinder:
    """Finds ranges in the history of `repository` since `since_seconds`. `git` runs in the isolated repository."""

    def __init__(self, git: GitRunner, repository: GitRepository, since_seconds: int) -> None:
        self._git, self._repository = git, repository
        self._history, self._since_seconds = GitHistory(git, repository, since_seconds), since_seconds
        self._commits = self._history.commits
        self._commits_by_short_sha = {sha[:SHORT_SHA_LENGTH]: commit for sha, commit in self._commits.items()}
        default_tips = set().union(*rank_branch_tips(repository.branches, repository.head)[:_DEFAULT_BRANCH_RANKS])
        tips = [self._commits[sha] for sha in default_tips if sha in self._commits]
        #: The newer of origin's default branch and the local one.
        self.default_tip = max(tips, key=lambda commit: commit.index, default=None)

    def find_commit(self, sha: str | None) -> GitCommit | None:
        """Return the commit whose SHA starts with `sha`, or None if no branch contains it."""
        if sha is None:
            return None
        commit = self._commits.get(sha) or self._commits_by_short_sha.get(sha[:SHORT_SHA_LENGTH])
        return commit if commit and commit.sha.startswith(sha) else None

    def find_by_subject(self, subject: str | None, opened_ms: int) -> GitCommit | None:
        """Return the merged commit with `subject` of a pull request that was opened at `opened_ms`.

        If the subject repeats after that time, only a commit that was authored before it qualifies.
        """
        same_subject = filter(is_merged, self._commits_by_subject.get(subject or "", ()))
        matches = [commit for commit in same_subject if commit.committed_seconds * 1000 >= opened_ms]
        if len(matches) > 1:
            matches = [commit for commit in matches if _is_authored_before(commit, opened_ms)]
        return matches[0] if len(matches) == 1 else None

    def find_branch_commit(self, branch: str | None, opened_ms: int) -> GitCommit | None:
        """Return the last commit that `branch` had when a pull request was opened from it at `opened_ms`.

        The result is None if the branch was deleted, or if its name was used again for later work.
        """
        for tip in self._list_branch_tips(branch):
            commits = takewhile(lambda commit: not is_merged(commit), self._iter_first_parents(tip))
            if match := next((commit for commit in commits if _is_authored_before(commit, opened_ms)), None):
                return match
        return None

    def find_merged_version(self, commit: GitCommit) -> GitCommit:
        """Return the copy of `commit` that a rebase put on the default branch, or else `commit` itself."""
        return next(
            (copy for copy in self._commits_by_subject[commit.subject] if _is_merged_copy(copy, commit)), commit
        )

    def list_unmerged_versions(self, commit: GitCommit) -> list[GitCommit]:
        """Return the commits of other branches that `commit` is the merged copy of."""
        return [other for other in self._commits_by_subject[commit.subject] if _is_merged_copy(commit, other)]

    @cached_property
    def merged_pull_requests(self) -> dict[int, CommitRange]:
        """By number, the pull requests that a merge commit or the subject of a squash commit names."""
        ranges: dict[int, CommitRange] = {}
        bodies = self._read_merge_bodies()
        for commit, merged_commits in self._iter_merges():
            if numbered := _parse_pull_request(commit, bodies.get(commit.sha, "")):
                number, title = numbered
                parent = next(iter(commit.parents), None)
                ranges.setdefault(number, CommitRange([*merged_commits, commit], parent, title, number))
        return ranges

    def find_current_path(self, path: str, current_paths: Container[str]) -> str:
        """Follow the default branch's renames of `path` until it is among `current_paths`, or there are no more."""
        visited = set()
        while path not in current_paths and path not in visited:
            visited.add(path)
            path = self._merged_renames.get(path, path)
        return path

    def build_commit_range(self, commit: GitCommit) -> CommitRange:
        """Return the range of `commit` alone. A merge is compared with its first parent."""
        return CommitRange([commit], next(iter(commit.parents), None), commit.subject)

    def build_rebased_range(self, commits: Collection[GitCommit], claimed_shas: Collection[str]) -> CommitRange:
        """Return the range of a pull request that was merged with no trace of its number, given some of its `commits`.

        It is the run of adjacent commits that ends with the newest of `commits`, with the neighbors that were rebased
        together with them and are not among `claimed_shas`.
        """

        def is_included(commit: GitCommit) -> bool:
            is_rebased_together = commit.sha not in claimed_shas and any(
                abs(commit.committed_seconds - other.committed_seconds) <= _MAX_REBASE_SECONDS
                and other.committed_seconds - other.authored_seconds > _MAX_REBASE_SECONDS
                for other in commits
            )
            return commit in commits or is_rebased_together

        head = max(commits, key=lambda commit: commit.index)
        while (child := self._mainline_children.get(head.sha)) and is_included(child):
            head = child
        chain = list(takewhile(is_included, self._iter_first_parents(head)))[::-1]
        return CommitRange(chain, next(iter(chain[0].parents), None), chain[0].subject)

    def build_branch_range(
        self, commits: Collection[GitCommit], branch: str | None, claimed_shas: Collection[str]
    ) -> CommitRange:
        """Return the range of an unmerged pull request from `branch`, which includes the unmerged `commits`.

        It starts at the default branch or, in a stack of pull requests, after the last of `claimed_shas`.
        """
        candidates = [*commits, *(tip for tip in self._list_branch_tips(branch) if not is_merged(tip))]
        head = max(candidates, key=lambda commit: commit.index)

        def is_included(commit: GitCommit) -> bool:
            return commit in candidates or not (is_merged(commit) or commit.sha in claimed_shas)

        chain = list(takewhile(is_included, self._iter_first_parents(head)))
        parent = next(iter(chain[-1].parents), None)
        if self.default_tip and any(len(commit.parents) > 1 for commit in chain):
            # The default branch was merged into this one, and its changes are not part of the pull request.
            parent = self._find_merge_base(self.default_tip.sha, head.sha) or parent
        return CommitRange(chain[::-1], parent, chain[-1].subject)

    def build_revision_range(self, base_sha: str, head: GitCommit, title: str) -> CommitRange | None:
        """Return the commits that `head` has and `base_sha` lacks, from their merge base; None if there are none."""
        shas = self._git.run("rev-list", "--reverse", "--topo-order", head.sha, f"^{base_sha}").decode().split()
        commits = [self._commits[sha] for sha in shas if sha in self._commits]
        return CommitRange(commits, self._find_merge_base(base_sha, head.sha), title) if commits else None

    @cached_property
    def _commits_by_subject(self) -> dict[str, list[GitCommit]]:
        commits_by_subject = defaultdict(list)
        for commit in self._commits.values():
            commits_by_subject[commit.subject].append(commit)
        return dict(commits_by_subject)

    @cached_property
    def _merged_renames(self) -> dict[str, str]:
        commits = [commit for commit in self._commits.values() if commit.latest_seconds >= self._since_seconds]
        return self._history.read_renames(list(filter(is_merged, commits)))

    @cached_property
    def _mainline(self) -> list[GitCommit]:
        """The first-parent history of the default branch, oldest first."""
        return list(self._iter_first_parents(self.default_tip))[::-1]

    @cached_property
    def _mainline_children(self) -> dict[str, GitCommit]:
        return {commit.parents[0]: commit for commit in self._mainline if commit.parents}

    def _list_branch_tips(self, branch: str | None) -> list[GitCommit]:
        shas = (self._repository.branches.get(f"refs/{prefix}/{branch}") for prefix in ("heads", "remotes/origin"))
        return list(filter(None, map(self.find_commit, shas)))

    def _iter_first_parents(self, commit: GitCommit | None) -> Iterator[GitCommit]:
        while commit:
            yield commit
            commit = self._commits.get(commit.parents[0]) if commit.parents else None

    def _iter_merges(self) -> Iterator[tuple[GitCommit, list[GitCommit]]]:
        """Yield each commit of the mainline, and each merge below one, with the commits that it merged."""
        collect_ancestors, unvisited = self._history.graph.collect_ancestors, set(self._commits)
        for commit in self._mainline:
            merged_shas = collect_ancestors(commit.parents[1:], unvisited)
            unvisited -= merged_shas
            unvisited.discard(commit.sha)
            merged_commits = self._sort_commits(merged_shas)
            # In a stack, a pull request is merged into the branch of another.
            for inner in merged_commits:
                if len(inner.parents) > 1 or _SQUASH_SUFFIX.search(inner.subject):
                    outside_base = merged_shas - collect_ancestors(inner.parents[:1], merged_shas)
                    if len(inner.parents) > 1 or not _parse_pull_request(commit, ""):
                        yield inner, self._sort_commits(collect_ancestors(inner.parents[1:], outside_base))
            yield commit, merged_commits

    def _sort_commits(self, shas: set[str]) -> list[GitCommit]:
        return sorted((self._commits[sha] for sha in shas), key=lambda commit: commit.index)

    def _read_merge_bodies(self) -> dict[str, str]:
        shas = [sha for sha, commit in self._commits.items() if len(commit.parents) > 1 and is_merged(commit)]
        if not shas:
            return {}
        options = ("--no-walk", "--stdin", "--encoding=UTF-8", "--format=%x00%H%x00%b%x00")
        fields = self._git.run("rev-list", *options, stdin="\n".join(shas)).decode(errors="replace").split("\0")
        return dict(zip(fields[1::3], fields[2::3], strict=False))

    def _find_merge_base(self, first_sha: str, second_sha: str) -> str | None:
        with suppress(GitError):
            return self._git.run("merge-base", first_sha, second_sha).decode().strip()
        return None


def _is_authored_before(commit: GitCommit, time_ms: int) -> bool:
    return commit.authored_seconds * 1000 <= time_ms + MAX_CLOCK_SKEW_MS


def _is_merged_copy(copy: GitCommit, original: GitCommit) -> bool:
    """Return whether `copy`, with the same subject, is `original` rebased onto the default branch, not backported."""
    is_later_version = (
        copy.authored_seconds == original.authored_seconds and copy.committed_seconds >= original.committed_seconds
    )
    return is_later_version and is_merged(copy) and not is_merged(original)


def _parse_pull_request(commit: GitCommit, body: str) -> tuple[int, str] | None:
    """Return the number and the title of the pull request that `commit`, with the message `body`, merged."""
    first_line = body.strip().partition("\n")[0]
    if match := _MERGE_SUBJECT.match(commit.subject):
        return int(match[match.lastindex or 0]), first_line or commit.subject
    if match := _SQUASH_SUFFIX.search(commit.subject):
        return int(match[1]), commit.subject[: match.start()]
    if match := _GITLAB_TRAILER.search(body):
        return int(match[1]), first_line
    return None
