"""The commit graph since the first session began, and the file versions that those commits introduce."""

import os
import time
from collections import defaultdict
from collections.abc import Container, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import batched, chain

from msgspec import Struct

from ..common.process_pool import run_jobs
from .git import GitError, GitRepository, GitRunner
from .refs import rank_branch_tips

_REGULAR_FILE_MODE_PREFIX = b"100"
#: A back-dated commit can have newer ancestors, so the walk continues until this many commits were too old.
_MAX_OLDER_COMMITS = 20_000
_MAX_COMMIT_SECONDS = 2**33
_UNBOUNDED_SECONDS = 2**62
#: A git process needs about as long to start as to diff a tenth of this many commits.
_COMMITS_PER_DIFF = 2000


@dataclass(eq=False, slots=True)
class GitCommit:
    """A commit. Times are Unix timestamps."""

    sha: str
    parents: list[str]
    committed_seconds: int
    #: A rebase or an amend preserves the author date.
    authored_seconds: int
    subject: str
    #: The latest time at which it can have been created. It exceeds `committed_seconds` if an ancestor is dated later.
    latest_seconds: int = _UNBOUNDED_SECONDS
    #: Its index in `CommitGraph.commits`.
    index: int = 0
    #: The index of the first set of `rank_branch_tips` from which it is reachable.
    branch_rank: int = 0
    is_in_head: bool = False


class FileVersion(Struct, frozen=True, eq=False, gc=False):
    """The version of a file that `commit` introduced."""

    commit: GitCommit
    path: str
    #: None if the commit deleted the file.
    blob: str | None
    #: The file's blobs in the commit's parents, under any path. Empty for a new file.
    parent_blobs: tuple[str, ...]


#: For each commit, its file versions, each with the old path if the file was renamed.
type _CommitChanges = dict[GitCommit, list[tuple[FileVersion, str | None]]]


class CommitGraph:
    """The commits of `HEAD` and of all branches of `repository`, back to at least `since_seconds`."""

    def __init__(self, git: GitRunner, repository: GitRepository, since_seconds: int) -> None:
        ranked_tips = rank_branch_tips(repository.branches, repository.head)
        #: By SHA, oldest first.
        self.commits = {commit.sha: commit for commit in _walk_commits(git, set().union(*ranked_tips), since_seconds)}
        older_count = sum(commit.committed_seconds < since_seconds for commit in self.commits.values())
        #: The time back to which it has every commit.
        self.since_seconds = since_seconds if older_count > _MAX_OLDER_COMMITS else 0
        unranked_shas = set(self.commits)
        for rank, tips in enumerate(ranked_tips):
            ranked_shas = self.collect_ancestors(tips, unranked_shas)
            unranked_shas -= ranked_shas
            for sha in ranked_shas:
                self.commits[sha].branch_rank = rank
        for sha in self.collect_ancestors([repository.head or ""], self.commits):
            self.commits[sha].is_in_head = True
        self._sort_commits()

    def collect_ancestors(self, tips: Iterable[str], allowed_shas: Container[str]) -> set[str]:
        """Return `tips` and their ancestors, as far as they are reachable through `allowed_shas`."""
        ancestors, stack = set(), list(tips)
        while stack:
            sha = stack.pop()
            if sha in allowed_shas and sha not in ancestors:
                ancestors.add(sha)
                stack += self.commits[sha].parents
        return ancestors

    def _list_parents_first(self) -> list[GitCommit]:
        """Return the loaded commits, parents before their children."""
        commits, unvisited = [], dict(self.commits)
        # A SHA is a commit to visit. A commit is one whose parents have been listed.
        stack: list[str | GitCommit] = [*sorted(unvisited)]
        while stack:
            item = stack.pop()
            if isinstance(item, GitCommit):
                commits.append(item)
            elif commit := unvisited.pop(item, None):
                stack += (commit, *commit.parents)
        return commits

    def _sort_commits(self) -> None:
        """Sort `commits` by time, with no commit before its parents, and set `latest_seconds` and `index`."""
        commits, now = self._list_parents_first(), time.time()
        earliest_seconds: dict[str, int] = {}
        for commit in commits:
            seconds = commit.committed_seconds
            for parent_sha in commit.parents:
                # A date in the future is wrong, so it is no lower bound for the descendants.
                if seconds < (parent_seconds := earliest_seconds.get(parent_sha, 0)) <= now:
                    seconds = parent_seconds
            earliest_seconds[commit.sha] = seconds
        for commit in reversed(commits):
            if commit.committed_seconds == earliest_seconds[commit.sha]:
                commit.latest_seconds = commit.committed_seconds
            for parent in filter(None, map(self.commits.get, commit.parents)):
                parent.latest_seconds = min(parent.latest_seconds, commit.latest_seconds)
        commits.sort(key=lambda commit: earliest_seconds[commit.sha])
        for index, commit in enumerate(commits):
            commit.index = index
        self.commits = {commit.sha: commit for commit in commits}


#: The last graph, by `GitRepository.state_key`. `import -p` needs it for the runs, and again for the stored changes.
_cached_graph: dict[str, CommitGraph] = {}


class GitHistory:
    """The `CommitGraph` of `repository` since `since_seconds`, and the changes of its commits.

    `git` runs in the isolated repository, in up to `process_count` processes. Paths are relative to its root.
    """

    def __init__(
        self, git: GitRunner, repository: GitRepository, since_seconds: int, process_count: int | None = 1
    ) -> None:
        self._git, self._process_count = git, process_count
        self.is_shallow = repository.is_shallow
        self.graph = _load_graph(git, repository, since_seconds)
        self.commits = self.graph.commits
        #: The first version of each new file, oldest first. `load_file_versions` fills it.
        self.added_files: list[FileVersion] = []
        self._versions_by_path: dict[str, list[FileVersion]] = defaultdict(list)
        self._renames_by_old_path: dict[str, list[FileVersion]] = defaultdict(list)

    def load_file_versions(self, since_seconds: int, paths: set[str]) -> bool:
        """Read the changes of the commits from `since_seconds` on. `list_versions` then accepts any of `paths`.

        Return False if missing blobs, as in a partial clone, limited rename detection to unmodified files.
        """
        commits = [commit for commit in self.commits.values() if commit.latest_seconds >= since_seconds]
        changes = self._diff_commits(commits, "--no-renames")
        # Rename detection costs several times as much as the diffs, so it runs only where it can change the result.
        is_complete = self._detect_renames(
            changes, [commit for commit in commits if _can_rename(commit, changes[commit])]
        )
        tracked_paths = _collect_renamed_paths(changes, paths)
        merges = [
            commit
            for commit, commit_changes in changes.items()
            if len(commit.parents) > 1
            and any(_is_new_in_merge(version, tracked_paths) for version, _ in commit_changes)
        ]
        is_complete &= self._detect_renames(changes, merges)
        for version, old_path in chain.from_iterable(changes.values()):
            self._versions_by_path[version.path].append(version)
            if old_path is not None:
                self._renames_by_old_path[old_path].append(version)
            elif version.blob and not version.parent_blobs:
                self.added_files.append(version)
        return is_complete

    def list_versions(self, path: str, since_seconds: int) -> list[tuple[FileVersion, int]]:
        """Return the versions of the file `path`, oldest first, following its renames from `since_seconds` on.

        Each version is paired with the latest time at which a write to `path` can have been included in it.
        """
        deadlines = {version: version.commit.latest_seconds for version in self._versions_by_path.get(path, [])}
        for rename in self._renames_by_old_path.get(path, []):
            if rename.commit.latest_seconds >= since_seconds:
                for version in self._collect_versions_after_rename(rename):
                    deadline = min(rename.commit.latest_seconds, version.commit.latest_seconds)
                    deadlines[version] = max(deadlines.get(version, 0), deadline)
        versions = sorted(deadlines, key=lambda version: (version.commit.index, version.path))
        return [(version, deadlines[version]) for version in versions]

    def read_renames(self, commits: list[GitCommit]) -> dict[str, str]:
        """Return, by old path, the new path that the last rename in `commits`, which are oldest first, gave a file."""
        changes: _CommitChanges = {}
        self._detect_renames(changes, [commit for commit in commits if len(commit.parents) == 1])
        return {old_path: version.path for version, old_path in chain.from_iterable(changes.values()) if old_path}

    def _diff_commits(self, commits: list[GitCommit], rename_option: str) -> _CommitChanges:
        changes: _CommitChanges = {commit: [] for commit in commits}
        batches = list(batched((commit.sha for commit in commits), _COMMITS_PER_DIFF, strict=False))
        for output in run_jobs(partial(_run_diff_tree, self._git, rename_option), batches, self._process_count):
            for version, old_path in self._parse_raw_diff(output):
                changes[version.commit].append((version, old_path))
        return changes

    def _detect_renames(self, changes: _CommitChanges, commits: list[GitCommit]) -> bool:
        """Replace the `changes` of `commits` with ones that have renames. Return False if blobs were missing."""
        try:
            changes |= self._diff_commits(commits, "-M")
        except GitError:
            changes |= self._diff_commits(commits, "-M100%")
            return False
        return True

    def _parse_raw_diff(self, output: bytes) -> Iterator[tuple[FileVersion, str | None]]:
        """Yield each file version in the `output` of `git diff-tree --raw -z`, with its old path if it was renamed."""
        fields = iter(output.split(b"\0")[:-1])
        for field in fields:
            if not field.startswith(b":"):
                commit = self.commits[field.decode()]
                continue
            # The field has a colon for each parent, the modes of the parents and the result, their blobs, and a status.
            parent_count = field.count(b":")
            *columns, status = field[parent_count:].split()
            modes, shas = columns[: parent_count + 1], columns[parent_count + 1 :]
            *parent_blobs, blob = [
                sha.decode() if mode.startswith(_REGULAR_FILE_MODE_PREFIX) else None
                for mode, sha in zip(modes, shas, strict=True)
            ]
            old_path = os.fsdecode(next(fields)) if parent_count == 1 and status.startswith(b"R") else None
            yield FileVersion(commit, os.fsdecode(next(fields)), blob, tuple(filter(None, parent_blobs))), old_path

    def _collect_versions_after_rename(self, first_rename: FileVersion) -> set[FileVersion]:
        versions: set[FileVersion] = set()
        stack, visited = [first_rename], {first_rename}
        while stack:
            rename = stack.pop()
            path, commit_index = rename.path, rename.commit.index
            versions.update(version for version in self._versions_by_path[path] if version.commit.index >= commit_index)
            for next_rename in self._renames_by_old_path.get(path, []):
                if next_rename.commit.index > commit_index and next_rename not in visited:
                    visited.add(next_rename)
                    stack.append(next_rename)
        return versions


def _load_graph(git: GitRunner, repository: GitRepository, since_seconds: int) -> CommitGraph:
    graph = _cached_graph.get(repository.state_key)
    if graph is None or graph.since_seconds > since_seconds:
        _cached_graph.clear()
        graph = _cached_graph[repository.state_key] = CommitGraph(git, repository, since_seconds)
    return graph


def _run_diff_tree(git: GitRunner, rename_option: str, shas: Sequence[str]) -> bytes:
    arguments = ("diff-tree", "--stdin", "-z", "-r", "--root", "-c", "--raw", "--no-abbrev", "-l2000", rename_option)
    return git.run(*arguments, stdin="".join(f"{sha}\n" for sha in shas))


def _can_rename(commit: GitCommit, changes: list[tuple[FileVersion, str | None]]) -> bool:
    """Return whether `commit` is no merge, and its `changes` both add and delete a file."""
    has_deletion = any(version.blob is None for version, _ in changes)
    return len(commit.parents) == 1 and has_deletion and any(not version.parent_blobs for version, _ in changes)


def _is_new_in_merge(version: FileVersion, tracked_paths: set[str]) -> bool:
    """Return whether every parent of the merge lacks the file of `version` or, for `tracked_paths`, any parent does."""
    min_parent_count = len(version.commit.parents) if version.path in tracked_paths else 1
    return version.blob is not None and len(version.parent_blobs) < min_parent_count


def _collect_renamed_paths(changes: _CommitChanges, paths: set[str]) -> set[str]:
    """Return `paths` and all paths that `changes`, which are oldest first, rename them to."""
    renamed_paths = set(paths)
    for version, old_path in chain.from_iterable(changes.values()):
        if old_path in renamed_paths:
            renamed_paths.add(version.path)
    return renamed_paths


def _walk_commits(git: GitRunner, tips: set[str], since_seconds: int) -> Iterator[GitCommit]:
    """Yield the commits that are reachable from `tips`, newest first. A tip that is not a commit is ignored."""
    options = ("--ignore-missing", "--stdin", "--encoding=UTF-8", "--format=%x00%H%x00%P%x00%ct%x00%at%x00%s")
    older_count = 0
    for line in git.iter_lines("rev-list", *options, stdin="".join(f"{sha}\n" for sha in sorted(tips))):
        if not line.startswith(b"\0"):
            continue
        fields = line[1:].decode(errors="replace").removesuffix("\n").split("\0", 4)
        sha, parents, commit_date, author_date, subject = fields
        commit = GitCommit(sha, parents.split(), _parse_seconds(commit_date), _parse_seconds(author_date), subject)
        yield commit
        older_count += commit.committed_seconds < since_seconds
        if older_count > _MAX_OLDER_COMMITS:
            return


def _parse_seconds(text: str) -> int:
    """Return the timestamp in `text`, or 0. For a malformed date, git prints nothing or an arbitrary value."""
    try:
        return min(int(text), _MAX_COMMIT_SECONDS)
    except ValueError:
        return 0
