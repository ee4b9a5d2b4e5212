"""The net diff between two commits, and which of its added lines a later commit still has."""

import re
from collections import Counter
from collections.abc import Collection, Iterator
from functools import lru_cache
from itertools import pairwise

from ..parsers.diffs import parse_unified_diff, split_lines
from ..schema.change import ChangedFile
from ..schema.extras import Content
from .change_ranges import RangeFinder
from .git import BlobReader, GitRunner

#: Limits on the changed lines of one stored file and of one stored change, and on the text of one file's diff.
_MAX_FILE_LINES = 3000
_MAX_CHANGE_LINES = 20_000
_MAX_PATCH_LENGTH = 400_000
#: This keeps a command line within the limit of every platform.
_MAX_PATHS_PER_COMMAND = 100

_GENERATED_PATH = re.compile(
    r"(?:^|/)(?:(?:node_modules|vendor|__generated__)/|(?:package-lock\.json|pnpm-lock\.yaml|go\.sum)$)"
    r"|\.(?:lock|min\.js|min\.css|map|pb\.go)$|_pb2\.py$"
)
_KINDS_BY_STATUS = {b"A": "create", b"D": "delete"}
_PATCH_START = re.compile(r"^diff --git ", re.M)
_BLOB_PAIR = re.compile(r"^index ([0-9a-f]+)\.\.([0-9a-f]+)", re.M)
#: A line with fewer characters, such as `}`, counts as present only next to one of its neighbors.
_MIN_DISTINCTIVE_LENGTH = 12

#: The SHAs of a file's blob before and after a change.
type _BlobPair = tuple[str, str]


class NetDiff:
    """The diff from the commit `parent`, or from an empty tree, to the commit `head`, with renames detected."""

    def __init__(self, git: GitRunner, parent: str | None, head: str) -> None:
        self._git = git
        self._arguments = ("diff-tree", "-r", "-M", "--root", "--no-commit-id", *filter(None, (parent, head)))
        self._entries = list(_parse_file_list(git.run(*self._arguments, "-z", "--raw", "--no-abbrev", "--numstat")))
        #: In git's order, without content.
        self.files = [file for file, _ in self._entries]

    def load_contents(self, paths: Collection[str]) -> None:
        """Set the `content` of the `files` at `paths`, or set `is_oversized` for those that exceed a limit."""
        selected = []
        remaining_lines = _MAX_CHANGE_LINES
        entries = [(file, blobs) for file, blobs in self._entries if file.path in paths and _count_lines(file)]
        for file, blobs in sorted(entries, key=lambda entry: _count_lines(entry[0])):
            is_too_long = _count_lines(file) > min(_MAX_FILE_LINES, remaining_lines)
            file.is_oversized = is_too_long or _GENERATED_PATH.search(file.path) is not None
            if not file.is_oversized:
                remaining_lines -= _count_lines(file)
                selected.append((file, blobs))
        for start in range(0, len(selected), _MAX_PATHS_PER_COMMAND):
            batch = selected[start : start + _MAX_PATHS_PER_COMMAND]
            patches = self._read_patches([file for file, _ in batch])
            for file, blobs in batch:
                patch = patches.get(blobs)
                if patch is None or len(patch) > _MAX_PATCH_LENGTH:
                    file.is_oversized = True
                else:
                    file.content = Content("change", hunks=parse_unified_diff(patch), exact=True)

    def _read_patches(self, files: list[ChangedFile]) -> dict[_BlobPair, str]:
        pathspecs = [f":(literal){path}" for file in files for path in (file.path, file.moved_from) if path]
        output = self._git.run(*self._arguments, "-p", "--full-index", "--", *pathspecs).decode(errors="replace")
        sections = ((_BLOB_PAIR.search(section), section) for section in _PATCH_START.split(output))
        return {(match[1], match[2]): section for match, section in sections if match}


class SurvivalChecker:
    """Looks up added lines in the files of the commit `tip`, whose blobs `blobs` reads. `finder` follows renames."""

    def __init__(self, git: GitRunner, blobs: BlobReader, tip: str, finder: RangeFinder) -> None:
        self._blobs, self._finder = blobs, finder
        entries = (entry.partition(b"\t") for entry in git.run("ls-tree", "-r", "-z", tip).split(b"\0")[:-1])
        self._blobs_by_path = {_decode_path(path): header.split()[2].decode() for header, _, path in entries}
        self._get_lines = lru_cache(maxsize=256)(self._read_lines)

    def update_lost_lines(self, files: list[ChangedFile]) -> None:
        """Set `lost_lines` for each of `files` that has a diff with added lines."""
        for file in files:
            if file.content and file.added:
                current_path = self._finder.find_current_path(file.path, self._blobs_by_path)
                file.lost_lines = list(self._iter_lost_lines(file, current_path))

    def _iter_lost_lines(self, file: ChangedFile, current_path: str) -> Iterator[int]:
        line_counts, line_pairs = self._get_lines(current_path)
        used_counts: Counter[str] = Counter()
        added_index, is_present = 0, bool(line_counts)
        for hunk in file.content.hunks if file.content else ():
            new_lines = [(sign, _normalize_line(text)) for sign, text in hunk.lines if sign != "-"]
            texts = [None, *(text for _, text in new_lines), None]
            for index, (sign, text) in enumerate(new_lines):
                if sign != "+":
                    continue
                # A line with a mask cannot be compared, so it shares the result of the line before it.
                if "[masked:" not in text:
                    has_neighbor = (texts[index], text) in line_pairs or (text, texts[index + 2]) in line_pairs
                    is_identified = len(text) >= _MIN_DISTINCTIVE_LENGTH or has_neighbor or len(new_lines) == 1
                    is_present = is_identified and used_counts[text] < line_counts[text]
                    used_counts[text] += is_present
                if not is_present:
                    yield added_index
                added_index += 1

    def _read_lines(self, path: str) -> tuple[Counter[str], set[tuple[str, str]]]:
        """Return the lines of the file at `path`, and the pairs of adjacent lines."""
        data = self._blobs.read_blob(self._blobs_by_path[path]) if path in self._blobs_by_path else None
        lines = list(map(_normalize_line, split_lines((data or b"").decode(errors="replace"))))
        return Counter(lines), set(pairwise(lines))


def _parse_file_list(output: bytes) -> Iterator[tuple[ChangedFile, _BlobPair]]:
    """Parse the `output` of `git diff-tree -z --raw --numstat`, which lists every file once in each format."""
    fields = iter(output.split(b"\0")[:-1])
    entries = []
    counts = []
    for field in fields:
        if field.startswith(b":"):
            _, _, old_blob, new_blob, status = field.split()
            moved_from = _decode_path(next(fields)) if status.startswith(b"R") else None
            file = ChangedFile(
                _decode_path(next(fields)), None, None, _KINDS_BY_STATUS.get(status, "update"), moved_from
            )
            entries.append((file, (old_blob.decode(), new_blob.decode())))
        else:
            added, removed, path = field.split(b"\t", 2)
            counts.append((added, removed))
            if not path:
                # The two paths of a rename follow.
                next(fields), next(fields)
    for (file, blobs), (added, removed) in zip(entries, counts, strict=True):
        if added.isdigit():
            file.added, file.removed = int(added), int(removed)
        yield file, blobs


def _decode_path(path: bytes) -> str:
    return path.decode(errors="replace")


def _count_lines(file: ChangedFile) -> int:
    return (file.added or 0) + (file.removed or 0)


def _normalize_line(line: str) -> str:
    return "".join(line.split())
