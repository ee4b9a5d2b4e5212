"""Parsing of the diff formats that agents log, and computation of a line diff from two texts."""

import re
from collections.abc import Callable
from difflib import SequenceMatcher
from itertools import groupby

from msgspec import Struct

from ..schema.extras import Hunk

_HUNK_HEADER = re.compile(r"@@ -(\d{1,9})(?:,(\d{1,9}))? \+(\d{1,9})(?:,(\d{1,9}))? @@")
_SECTION_HEADER = re.compile(r"\*\*\* (Add|Update|Delete) File: (.+)")
_SECTION_KINDS = {"Add": "create", "Update": "update", "Delete": "delete"}
_MOVE_PREFIX = "*** Move to: "
#: Above this many line pairs, the differing middle of two texts is reported as entirely removed and added.
_MAX_LINE_COMPARISONS = 4_000_000
_CONTEXT_LINE_COUNT = 3
#: A line with fewer letters and digits, such as `}` or `return nil`, can match another one by coincidence.
_MIN_DISTINCTIVE_LENGTH = 12
_FILE_HEADER = re.compile(r"^--- (?:a/)?([^\t\n]+).*\n\+\+\+ (?:b/)?([^\t\n]+).*\n(?=@@ )", re.M)

#: A sign (`+`, `-` or a space) and a text.
type DiffLine = tuple[str, str]


class FilePatch(Struct):
    """One file's section of a patch."""

    path: str
    #: `create`, `update` or `delete`.
    kind: str
    hunks: list[Hunk]
    moved_from: str | None = None


def split_lines(text: str) -> list[str]:
    """Split `text` at LF and CRLF only. Other Unicode line separators do not affect a file's line numbers."""
    # Searching for one character is many times faster than searching for two.
    if "\r" in text:
        text = text.replace("\r\n", "\n")
    return text.removesuffix("\n").split("\n") if text else []


def is_distinctive_line(line: str) -> bool:
    """Return whether `line` has enough letters and digits to identify a location or the write that added it."""
    return sum(map(str.isalnum, line)) >= _MIN_DISTINCTIVE_LENGTH


def parse_hunk_lines(lines: list[str]) -> list[tuple[str, str]] | None:
    """Return the `lines` of a unified hunk as (sign, text) pairs, or None if a non-empty line has no sign."""
    if any(line[:1] not in " +-\\" for line in lines):
        return None
    return [(line[:1] or " ", line[1:].removesuffix("\r")) for line in lines if not line.startswith("\\")]


def parse_unified_diff(diff: str) -> list[Hunk]:
    """Return the hunks of one file's unified `diff`. Each hunk consumes as many lines as its header declares."""
    hunks: list[Hunk] = []
    old_remaining = new_remaining = 0
    for line in split_lines(diff):
        if header := _HUNK_HEADER.match(line):
            hunks.append(Hunk([], int(header[1]), int(header[3])))
            old_remaining, new_remaining = int(header[2] or 1), int(header[4] or 1)
        elif (old_remaining > 0 or new_remaining > 0) and line[:1] in " +-":
            sign = line[:1] or " "
            hunks[-1].lines.append((sign, line[1:]))
            old_remaining -= sign != "+"
            new_remaining -= sign != "-"
    return hunks


def parse_multi_file_diff(diff: str) -> list[FilePatch]:
    """Return the files of the unified `diff`, without git's `a/` and `b/` prefixes."""
    _, *parts = _FILE_HEADER.split(diff)
    return [
        FilePatch(
            path=old_path if new_path == "/dev/null" else new_path,
            kind="create" if old_path == "/dev/null" else "delete" if new_path == "/dev/null" else "update",
            hunks=parse_unified_diff(body),
            moved_from=old_path if f"\nrename from {old_path}\n" in diff else None,
        )
        for old_path, new_path, body in zip(parts[::3], parts[1::3], parts[2::3], strict=True)
    ]


def parse_sectioned_patch(patch: str) -> list[FilePatch]:
    """Return the files of `patch`, in the `*** Begin Patch` format of several agents. Hunks have no line numbers."""
    files: list[FilePatch] = []
    for line in split_lines(patch):
        if line.startswith("*** End Patch"):
            break
        if header := _SECTION_HEADER.fullmatch(line):
            files.append(FilePatch(header[2].strip(), _SECTION_KINDS[header[1]], [Hunk([])]))
        elif not files:
            continue
        elif line.startswith(_MOVE_PREFIX):
            files[-1].moved_from = files[-1].path
            files[-1].path = line.removeprefix(_MOVE_PREFIX).strip()
        elif line.startswith("@@"):
            files[-1].hunks.append(Hunk([]))
        elif line[:1] in " +-":
            files[-1].hunks[-1].lines.append((line[:1] or " ", line[1:]))
    for file in files:
        file.hunks = [hunk for hunk in file.hunks if hunk.lines]
    return files


def compute_line_diff(old: list[str], new: list[str]) -> list[tuple[str, str]]:
    """Return the diff from the `old` lines to the `new` lines as (sign, text) pairs, with all context lines."""
    max_common = min(len(old), len(new))
    prefix_length = 0
    while prefix_length < max_common and old[prefix_length] == new[prefix_length]:
        prefix_length += 1
    suffix_length = 0
    while prefix_length + suffix_length < max_common and old[-suffix_length - 1] == new[-suffix_length - 1]:
        suffix_length += 1
    old_middle = old[prefix_length : len(old) - suffix_length]
    new_middle = new[prefix_length : len(new) - suffix_length]

    diff = [(" ", line) for line in old[:prefix_length]]
    old_index = new_index = 0
    for old_start, new_start, length in _find_matching_blocks(old_middle, new_middle):
        diff += [("-", line) for line in old_middle[old_index:old_start]]
        diff += [("+", line) for line in new_middle[new_index:new_start]]
        diff += [(" ", line) for line in old_middle[old_start : old_start + length]]
        old_index, new_index = old_start + length, new_start + length
    return diff + [(" ", line) for line in old[len(old) - suffix_length :]]


def group_into_hunks(diff: list[DiffLine], is_known: Callable[[DiffLine], bool] = bool) -> list[Hunk]:
    """Return the changes of the whole-file `diff` as numbered hunks. Their context lines pass `is_known`."""
    is_included = [sign != " " for sign, _ in diff]
    for index in [index for index, is_change in enumerate(is_included) if is_change]:
        for step in (-1, 1):
            for neighbor in range(index + step, index + step * (_CONTEXT_LINE_COUNT + 1), step):
                if not (0 <= neighbor < len(diff) and diff[neighbor][0] == " " and is_known(diff[neighbor])):
                    break
                is_included[neighbor] = True
    hunks: list[Hunk] = []
    old_count = new_count = 0
    for is_hunk, group in groupby(zip(is_included, diff, strict=True), key=lambda pair: pair[0]):
        lines = [line for _, line in group]
        old_length, new_length = (sum(sign != other for sign, _ in lines) for other in "+-")
        if is_hunk:
            # An empty side has the number of the line before it.
            hunks.append(Hunk(lines, old_count + bool(old_length), new_count + bool(new_length)))
        old_count, new_count = old_count + old_length, new_count + new_length
    return hunks


def join_hunk_side(hunk: Hunk, side: str) -> str:
    """Return the old text of `hunk` if `side` is `-`, and its new text if `side` is `+`."""
    return "".join(text + "\n" for sign, text in hunk.lines if sign in (side, " "))


def format_patch_headers(old_path: str | None, new_path: str | None, hunks: list[Hunk]) -> list[str]:
    """Return the two file header lines of a unified diff, then the header of each of `hunks`.

    A path is None if the file does not exist. A hunk without line numbers gets arbitrary ones, because `patch` and
    `git apply` search for its text.
    """
    headers = [
        f"--- a/{old_path}" if old_path else "--- /dev/null",
        f"+++ b/{new_path}" if new_path else "+++ /dev/null",
    ]
    # A hunk at line 1 would match only at the start of the file.
    old_start, new_start = (2, 2) if old_path and new_path else (int(bool(old_path)), int(bool(new_path)))
    for hunk in hunks:
        if hunk.old_start is not None and hunk.new_start is not None:
            old_start, new_start = hunk.old_start, hunk.new_start
        old_count, new_count = (sum(sign != other for sign, _ in hunk.lines) for other in "+-")
        headers.append(f"@@ -{old_start},{old_count} +{new_start},{new_count} @@")
        old_start, new_start = old_start + old_count, new_start + new_count
    return headers


def _find_matching_blocks(old: list[str], new: list[str]) -> list[tuple[int, int, int]]:
    """Return (old start, new start, length) for each run of common lines, ending with an empty sentinel block."""
    if not 0 < len(old) * len(new) <= _MAX_LINE_COMPARISONS:
        return [(len(old), len(new), 0)]
    return list(SequenceMatcher(None, old, new, autojunk=len(new) > 500).get_matching_blocks())
