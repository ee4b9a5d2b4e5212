"""Commit attribution: finding the commits that contain each write, which a report stores as `landed`."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import lru_cache, partial

import msgspec
from msgspec import Struct

from ..common.json_io import JsonObject
from ..common.process_pool import run_jobs, split_into_batches
from ..parsers.shell_edits.workspace import ShellEdit
from ..schema.extras import Content, Hunk
from .git import BlobReader, GitRunner
from .history import FileVersion, GitCommit, GitHistory
from .matching import FileRevision, PatchMatch, PatchMatcher
from .patch import MIN_DISTINCTIVE_BYTES, LineIndex, LineRange, WritePatch, count_bytes
from .work_tree import is_binary, normalize_text

#: A file that was moved before its first commit is searched for among this many files added after the write.
_MAX_MOVE_CANDIDATES = 100
#: The size of one job, in file versions. A search below this size starts no process pool.
_VERSIONS_PER_BATCH = 400


class PendingWrite(Struct, eq=False, gc=False):
    """A write to search for in the commits from `time_seconds` on."""

    #: Initially as the report stores it. The caller resolves it to a path relative to the repository root.
    path: str
    time_seconds: int
    hunks: list[Hunk]
    #: False if a hunk may start or end within a line.
    whole_lines: bool = True
    #: See `FileChange.kind`.
    kind: str = "update"
    #: Whether the file is no longer on disk.
    is_file_missing: bool = False
    #: Whether git attributes can make the committed text differ from the logged text.
    is_converted: bool = False
    #: For a write that only an ambits journal has, the hashes of its file or symbols. It has no `hunks`.
    hashes: list[str] = []


def iter_pending_writes(report: JsonObject, shell_edits: dict[str, ShellEdit]) -> Iterator[tuple[str, PendingWrite]]:
    """Yield the `op` and the patch data of each write of the `report` tree whose call is in the report.

    `shell_edits` has the diffs of the inferred writes, by `op`.
    """
    spans = {span["i"]: span for span in report["spans"]}
    extras_by_id = {extras["i"]: extras for extras in report["runshelf"]["spans"]}
    for write in report["writes"]:
        span = spans.get(write.get("span"))
        if span is None:
            continue
        extras = extras_by_id.get(span["i"], {})
        matching_changes = (change for change in extras.get("changes", ()) if change["path"] == write["file"])
        change: JsonObject = next(matching_changes, {})
        # The diff of a call's first file is the span's own content.
        raw_contents = [change["content"]] if change.get("content") else [span.get("content"), extras.get("rest")]
        contents = [msgspec.convert(raw_content, Content) for raw_content in raw_contents if raw_content]
        kind = change.get("kind", "update")
        if shell_edit := shell_edits.get(write["op"]):
            contents, kind = [shell_edit.content] if shell_edit.content else [], shell_edit.kind
        hunks = [hunk for content in contents for hunk in content.hunks]
        whole_lines = kind != "update" or any(content.exact for content in contents)
        yield write["op"], PendingWrite(write["file"], span["start_ms"] // 1000, hunks, whole_lines, kind)


@dataclass(eq=False)
class _CommitSearch:
    """The state of the search for one write."""

    write: PendingWrite
    patch: WritePatch
    #: By branch rank, the commits that apply parts of the write.
    partial_matches: dict[int, list[tuple[GitCommit, PatchMatch]]] = field(default_factory=lambda: defaultdict(list))
    #: Empty until a commit completes the write. Then that commit, followed by those that applied the other parts.
    verified_commits: list[GitCommit] = field(default_factory=list)
    #: The first commit that changed the file but could not be compared.
    unverified_commit: GitCommit | None = None

    def add_match(self, commit: GitCommit, match: PatchMatch) -> None:
        earlier_matches = self.partial_matches[commit.branch_rank]
        if match.is_complete:
            self.verified_commits = [commit]
            for earlier_commit, earlier_match in reversed(earlier_matches):
                if earlier_match.applied_lines.isdisjoint(match.applied_lines):
                    self.verified_commits.append(earlier_commit)
            return
        additional_bytes = count_bytes(match.applied_lines - _collect_applied_lines(earlier_matches))
        if not earlier_matches or additional_bytes >= MIN_DISTINCTIVE_BYTES:
            earlier_matches.append((commit, match))

    def build_landed(self) -> JsonObject:
        """Return the result as the `landed` object of a write."""
        if self.verified_commits:
            return {"state": "verified", "commits": _list_unique_shas(self.verified_commits)}
        applied_bytes = {
            rank: count_bytes(_collect_applied_lines(matches)) for rank, matches in self.partial_matches.items()
        }
        # The first branch rank wins, unless a later one has at least twice as much of the write.
        for rank in sorted(applied_bytes):
            if 2 * applied_bytes[rank] > max(applied_bytes.values()):
                commits = [commit for commit, _ in reversed(self.partial_matches[rank])]
                return {"state": "partial", "commits": _list_unique_shas(commits), "unverified": False}
        if self.unverified_commit:
            return {"state": "unverified", "commits": [self.unverified_commit.sha]}
        return {"state": "uncommitted"}


def attribute_writes(
    git: GitRunner, history: GitHistory, writes: list[PendingWrite], process_count: int | None
) -> dict[PendingWrite, JsonObject]:
    """Return the `landed` object of each of `writes`, using up to `process_count` processes.

    The file versions of `history` must be loaded. Each version of a file is read once for all its writes.
    """
    writes_by_path = defaultdict(list)
    for write in writes:
        writes_by_path[write.path].append(write)
    version_counts = {path: len(history.list_versions(path, 0)) for path in writes_by_path}
    batches = split_into_batches(version_counts, _VERSIONS_PER_BATCH)
    results: dict[PendingWrite, JsonObject] = {}
    for landed_by_path in run_jobs(partial(_attribute_files, git, history, writes_by_path), batches, process_count):
        for path, landed in landed_by_path.items():
            results |= zip(writes_by_path[path], landed, strict=True)
    return results


def _attribute_files(
    git: GitRunner, history: GitHistory, writes_by_path: dict[str, list[PendingWrite]], paths: list[str]
) -> dict[str, list[JsonObject]]:
    with BlobReader(git) as blobs:
        attributor = _CommitAttributor(history, blobs)
        return {path: attributor.attribute_file(path, writes_by_path[path]) for path in paths}


class _CommitAttributor:
    """Searches for writes in `history`, whose file versions must be loaded. `blobs` reads the file contents."""

    def __init__(self, history: GitHistory, blobs: BlobReader) -> None:
        self._history, self._blobs = history, blobs
        self._added_files = sorted(history.added_files, key=lambda version: version.commit.latest_seconds)
        # One commit's blob is usually the next commit's parent blob.
        self._get_line_index = lru_cache(maxsize=16)(self._read_line_index)
        self._get_revision = lru_cache(maxsize=2)(self._read_revision)

    def attribute_file(self, path: str, writes: list[PendingWrite]) -> list[JsonObject]:
        """Return the `landed` object of each of `writes`, which are all to the file `path`."""
        searches = [_CommitSearch(write, WritePatch(write.hunks, whole_lines=write.whole_lines)) for write in writes]
        self._search_file_versions(path, searches)
        self._search_added_files(searches)
        return [search.build_landed() for search in searches]

    def _search_file_versions(self, path: str, searches: list[_CommitSearch]) -> None:
        versions = self._history.list_versions(path, min(search.write.time_seconds for search in searches))
        next_versions = {
            search: next((version for version, deadline in versions if deadline >= search.write.time_seconds), None)
            for search in searches
        }
        # Rebased and cherry-picked commits repeat a change, which needs no second comparison if it was unrelated.
        unrelated_searches: dict[tuple[str | None, ...], set[_CommitSearch]] = defaultdict(set)
        for version, deadline in sorted(versions, key=lambda item: item[0].commit.branch_rank):
            unrelated = unrelated_searches[version.blob, *version.parent_blobs]
            for search in searches:
                if search.write.time_seconds > deadline or search.verified_commits:
                    continue
                if version is next_versions[search]:
                    self._compare_version(search, version, is_next_version=True)
                elif search not in unrelated and not self._compare_version(search, version, is_next_version=False):
                    unrelated.add(search)

    def _search_added_files(self, searches: list[_CommitSearch]) -> None:
        """Search new files with the same extension for the unmatched writes to a missing file.

        Git detects no rename if the file was never committed under its old path, or changed much when it moved.
        """
        searches_by_version: dict[FileVersion, list[_CommitSearch]] = defaultdict(list)
        for search in searches:
            write, patch = search.write, search.patch
            if not write.is_file_missing or search.verified_commits or search.partial_matches:
                continue
            if patch.is_deletion or count_bytes(patch.lines) < 2 * MIN_DISTINCTIVE_BYTES:
                continue
            start = bisect_left(self._added_files, write.time_seconds, key=lambda added: added.commit.latest_seconds)
            for version in self._added_files[start : start + _MAX_MOVE_CANDIDATES]:
                if version.path.rpartition(".")[2] == write.path.rpartition(".")[2]:
                    searches_by_version[version].append(search)
        for version in sorted(searches_by_version, key=lambda added: (added.commit.branch_rank, added.commit.index)):
            for search in searches_by_version[version]:
                if search.verified_commits or self._is_shallow_boundary(version.commit):
                    continue
                match = self._match_patch(search.patch, version, is_next_version=False)
                if match and match.is_complete:
                    search.add_match(version.commit, match)

    def _compare_version(self, search: _CommitSearch, version: FileVersion, *, is_next_version: bool) -> bool:
        """Record in `search` what `version` has of its write. Return False if its change is unrelated to the write."""
        write, patch, commit = search.write, search.patch, version.commit
        is_shallow_boundary = self._is_shallow_boundary(commit)
        if write.kind == "delete" or (write.kind == "create" and not patch.blocks):
            # A deleted or empty file has no lines to match, so the kind of change is compared.
            is_same_kind = version.blob is None if write.kind == "delete" else not version.parent_blobs
            if is_same_kind and not is_shallow_boundary:
                search.verified_commits = [commit]
            return is_same_kind
        if not patch.blocks or self._get_revision(version, patch.keep_whitespace) is None:
            is_possible = version.blob is not None
        else:
            match = self._match_patch(patch, version, is_next_version=is_next_version)
            if match and not is_shallow_boundary:
                search.add_match(commit, match)
                return True
            # Resolving a conflict selects among the parents' lines, so the merge commit may add none.
            is_resolution = is_next_version and len(commit.parents) > 1 and patch.resolves_conflict
            is_possible = match is not None or is_resolution or (write.is_converted and version.blob is not None)
        if is_possible and search.unverified_commit is None and commit.committed_seconds >= write.time_seconds:
            search.unverified_commit = commit
        return is_possible

    def _match_patch(self, patch: WritePatch, version: FileVersion, *, is_next_version: bool) -> PatchMatch | None:
        revision = self._get_revision(version, patch.keep_whitespace)
        return PatchMatcher(patch, revision, is_next_version=is_next_version).match() if revision else None

    def _is_shallow_boundary(self, commit: GitCommit) -> bool:
        """Return whether `commit` is an oldest commit of a shallow clone, which appears to add every line."""
        return self._history.is_shallow and not commit.parents

    def _read_revision(self, version: FileVersion, keep_whitespace: bool) -> FileRevision | None:
        """Return the file before and after `version`, or None if one of its blobs cannot be compared."""
        indexes = []
        for blob in (*(version.parent_blobs or [None]), version.blob):
            index = self._get_line_index(blob, keep_whitespace)
            if index is None:
                return None
            indexes.append(index)
        return FileRevision(indexes[:-1], indexes[-1])

    def _read_line_index(self, blob: str | None, keep_whitespace: bool) -> LineIndex | None:
        """Return the lines of `blob`, or None if it is binary or unreadable. A `blob` of None is an empty file."""
        data = self._blobs.read_blob(blob) if blob else b""
        if data is None or is_binary(data):
            return None
        return LineIndex(normalize_text(data), keep_whitespace=keep_whitespace)


def _collect_applied_lines(matches: list[tuple[GitCommit, PatchMatch]]) -> set[LineRange]:
    return {line for _, match in matches for line in match.applied_lines}


def _list_unique_shas(commits: list[GitCommit]) -> list[str]:
    return list(dict.fromkeys(commit.sha for commit in commits))
