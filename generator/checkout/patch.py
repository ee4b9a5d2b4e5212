"""The inputs of patch matching: a write as line ranges to search for, and a file version as an index of lines.

Lines are compared without whitespace, so that reformatting does not affect a match. The exception is a write that
changes only whitespace.
"""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate, groupby, takewhile
from operator import eq

from ..schema.extras import Hunk

#: A shorter text is too likely to match by chance.
MIN_DISTINCTIVE_BYTES = 24
_INLINE_WHITESPACE = b" \t\r\f\v"


class LineIndex:
    """The normalized lines of `text`, indexed for counting. `keep_whitespace` must equal that of the `WritePatch`."""

    def __init__(self, text: bytes, *, keep_whitespace: bool) -> None:
        self.lines = _normalize_lines(text, keep_whitespace=keep_whitespace) if text else []
        self.line_counts = Counter(self.lines)
        #: A version is searched for the same texts as a commit's result, and again as the next commit's parent.
        self._occurrence_counts: dict[tuple[bytes, bool], int] = {}

    def count_occurrences(self, text: bytes, *, whole_lines: bool = True) -> int:
        """Count the occurrences of `text`, which is joined lines, regardless of the line breaks within it.

        With `whole_lines`, an occurrence must start and end at a line boundary.
        """
        key = (text, whole_lines)
        if key not in self._occurrence_counts:
            self._occurrence_counts[key] = self._count_line_runs(text) if whole_lines else self._joined_text.count(text)
        return self._occurrence_counts[key]

    def _count_line_runs(self, text: bytes) -> int:
        count = 0
        offset = self._joined_text.find(text)
        while offset >= 0:
            count += offset in self._line_boundaries and offset + len(text) in self._line_boundaries
            offset = self._joined_text.find(text, offset + 1)
        return count

    @cached_property
    def _joined_text(self) -> bytes:
        return b"".join(self.lines)

    @cached_property
    def _line_boundaries(self) -> set[int]:
        return set(accumulate(map(len, self.lines), initial=0))


class AddedLines:
    """The lines that occur more often in `target` than in `base`."""

    def __init__(self, base: LineIndex, target: LineIndex) -> None:
        self.base, self.target = base, target

    @cached_property
    def lines(self) -> set[bytes]:
        """The added lines. The common prefix and suffix of the two versions are skipped without hashing them."""
        base, target = self.base.lines, self.target.lines
        prefix_length = _count_equal_items(base, target)
        suffix_length = _count_equal_items(reversed(base), reversed(target))
        if prefix_length + suffix_length > min(len(base), len(target)):
            suffix_length = min(len(base), len(target)) - prefix_length
        candidates = set(target[prefix_length : len(target) - suffix_length])
        base_counts, target_counts = self.base.line_counts, self.target.line_counts
        return {line for line in candidates if target_counts[line] > base_counts.get(line, 0)}

    def can_contain(self, line: bytes) -> bool:
        """Return whether `line` is a line of `target`, or occurs in the added lines after a formatter wrapped it.

        This check avoids most searches of the whole file.
        """
        return line in self.target.line_counts or line in self._joined_text

    @cached_property
    def _joined_text(self) -> bytes:
        return b"".join(filter(self.lines.__contains__, self.target.lines))


@dataclass(eq=False)
class LineRange:
    """The lines `hunk_lines[start:end]` of the old or the new side of a hunk."""

    #: All non-blank lines of that side, including the context.
    hunk_lines: list[bytes]
    start: int
    end: int
    #: The joined lines of the range.
    text: bytes
    #: False if it may start or end within a line, as a replaced string can.
    whole_lines: bool

    @cached_property
    def longest_line(self) -> bytes:
        """The longest line of the range, which must not be empty."""
        return max(self.hunk_lines[self.start : self.end], key=len)

    def count_in(self, index: LineIndex) -> int:
        """Count the occurrences of the range in `index`."""
        if self.whole_lines and self.end - self.start == 1:
            return index.line_counts.get(self.text, 0)
        return index.count_occurrences(self.text, whole_lines=self.whole_lines)

    def with_context(self) -> bytes:
        """Return `text` with enough context on both sides to identify its location."""
        above, below = self._context
        return above + self.text + below

    def list_context_variants(self) -> list[bytes]:
        """Return `text` with the context above it, and `text` with the context below it, where there is any."""
        above, below = self._context
        return [variant for variant in (above + self.text, self.text + below) if variant != self.text]

    def list_adjacent_line_variants(self) -> list[bytes]:
        """Return `text` with the one line above it, and `text` with the one line below it, where there is one."""
        variants = []
        if self.start > 0:
            variants.append(self.hunk_lines[self.start - 1] + self.text)
        if self.end < len(self.hunk_lines):
            variants.append(self.text + self.hunk_lines[self.end])
        return variants

    def iter_single_lines(self) -> Iterator[LineRange]:
        """Yield a range for each of its lines. Only the first and last line of a hunk can be partial."""
        for index in range(self.start, self.end):
            is_inner_line = 0 < index < len(self.hunk_lines) - 1
            yield LineRange(
                self.hunk_lines, index, index + 1, self.hunk_lines[index], self.whole_lines or is_inner_line
            )

    @cached_property
    def _context(self) -> tuple[bytes, bytes]:
        """The text above and below: at least one line each, and enough to make `text` distinctive."""
        min_bytes = max(2 * MIN_DISTINCTIVE_BYTES - len(self.text), 1)
        above = below = b""
        start, end = self.start, self.end
        while start > 0 and len(above) < min_bytes:
            start -= 1
            above = self.hunk_lines[start] + above
        while end < len(self.hunk_lines) and len(below) < min_bytes:
            below += self.hunk_lines[end]
            end += 1
        return above, below


@dataclass(eq=False)
class ChangeBlock:
    """Consecutive changed lines of a hunk. Either side can be empty."""

    old: LineRange
    new: LineRange
    #: The single lines of the searched side, without those that the write only moved or reindented.
    lines: list[LineRange]


class WritePatch:
    """The `hunks` of one write, as change blocks. `whole_lines` is False if a hunk may start or end within a line."""

    def __init__(self, hunks: list[Hunk], *, whole_lines: bool) -> None:
        self.whole_lines = whole_lines
        #: True if the write changed only whitespace, which must then be compared.
        self.keep_whitespace = False
        self.blocks = list(self._split_blocks(hunks))
        if all(b"".join(block.old.hunk_lines) == b"".join(block.new.hunk_lines) for block in self.blocks):
            self.keep_whitespace = True
            self.blocks = list(self._split_blocks(hunks))

        old_counts = Counter(line.text for block in self.blocks for line in block.old.iter_single_lines())
        new_counts = Counter(line.text for block in self.blocks for line in block.new.iter_single_lines())
        added_lines, removed_lines = new_counts - old_counts, old_counts - new_counts
        #: Whether the write adds no line, so that it is identified by the lines that it removes.
        self.is_deletion = bool(removed_lines) and not added_lines
        self.resolves_conflict = any(line.startswith((b"<<<<<<<", b">>>>>>>")) for line in old_counts)
        changed_lines = removed_lines if self.is_deletion else added_lines
        for block in self.blocks:
            lines = self.get_searched_side(block).iter_single_lines()
            block.lines = [line for line in lines if line.text in changed_lines]
        #: The `lines` of all blocks.
        self.lines = [line for block in self.blocks for line in block.lines]

    def get_searched_side(self, block: ChangeBlock) -> LineRange:
        """Return the side of `block` that identifies the write: the old side for a deletion, otherwise the new."""
        return block.old if self.is_deletion else block.new

    @cached_property
    def anchor_lines(self) -> list[bytes]:
        """Lines of which a commit must contain at least one to apply a significant part of the write."""
        if distinctive_lines := [line.text for line in self.lines if len(line.text) >= MIN_DISTINCTIVE_BYTES]:
            return distinctive_lines
        return [side.longest_line for side in map(self.get_searched_side, self.blocks) if side.text]

    def _split_blocks(self, hunks: list[Hunk]) -> Iterator[ChangeBlock]:
        for hunk in hunks:
            hunk_text = "\n".join(text for _, text in hunk.lines).encode(errors="replace")
            normalized_lines = _normalize_lines(hunk_text, keep_whitespace=self.keep_whitespace)
            signed_lines = [(sign, text) for (sign, _), text in zip(hunk.lines, normalized_lines, strict=False) if text]
            old_lines: list[bytes] = []
            new_lines: list[bytes] = []
            changed_ranges = []
            for is_context, group in groupby(signed_lines, key=lambda signed_line: signed_line[0] == " "):
                old_start, new_start, group_lines = len(old_lines), len(new_lines), list(group)
                old_lines += [text for sign, text in group_lines if sign != "+"]
                new_lines += [text for sign, text in group_lines if sign != "-"]
                if not is_context:
                    changed_ranges.append((range(old_start, len(old_lines)), range(new_start, len(new_lines))))
            for old_range, new_range in changed_ranges:
                yield ChangeBlock(self._build_range(old_lines, old_range), self._build_range(new_lines, new_range), [])

    def _build_range(self, hunk_lines: list[bytes], indexes: range) -> LineRange:
        text = b"".join(hunk_lines[indexes.start : indexes.stop])
        return LineRange(hunk_lines, indexes.start, indexes.stop, text, self.whole_lines)


def count_bytes(ranges: Iterable[LineRange]) -> int:
    """Return the total length of the text of `ranges`."""
    return sum(len(line_range.text) for line_range in ranges)


def _count_equal_items(first: Iterable[bytes], second: Iterable[bytes]) -> int:
    """Return the length of the common prefix of `first` and `second`."""
    return sum(takewhile(bool, map(eq, first, second, strict=False)))


def _normalize_lines(text: bytes, *, keep_whitespace: bool) -> list[bytes]:
    """Split `text` into lines without whitespace or, with `keep_whitespace`, into lines that end in a newline."""
    if keep_whitespace:
        # Logged patches contain two spaces for each tab.
        return [line + b"\n" for line in text.replace(b"\t", b"  ").split(b"\n")]
    return text.translate(None, _INLINE_WHITESPACE).split(b"\n")
