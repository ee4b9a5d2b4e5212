"""Line attribution: which write added each added line of a net diff.

A line is attributed only as part of a block: adjacent lines that a write added in the same order, and that have enough
text not to be a coincidence. Whitespace is ignored.
"""

from array import array
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import NamedTuple

from ..catalog.provenance import hash_line
from ..schema.extras import Content
from .grouping import RunWork, WorkWrite
from .tokens import WrittenTokens, strip_formatting

#: A block needs this many letters and digits, unless it is all that a write added.
_MIN_BLOCK_WEIGHT = 12
#: A line that the writes repeat more often starts no block. This bounds the time.
_MAX_OCCURRENCES = 50
#: A write that is not known to be in the change needs this many letters and digits in it, and half of its lines.
_MIN_UNLINKED_WEIGHT = 24
#: Reformatted lines are searched for in this many of a file's latest writes. This bounds the time.
_MAX_REFORMATTED_WRITES = 50
#: Fewer adjacent lines that no write has can be the work of a formatter or a person.
_MIN_UNKNOWN_TEXT_LINES = 5
_BLANK_LINE_HASH = hash_line("")

#: For each write, the hashes of its lines that are not attributed.
type _UnusedLines = dict[WorkWrite, list[int]]


class _Block(NamedTuple):
    #: The indexes of the added lines.
    indexes: range
    write: WorkWrite
    #: What to add to the index of a line to get its index in the write.
    offset: int


class LineAttributor:
    """Matches writes against the added lines of the diff `content`."""

    def __init__(self, content: Content) -> None:
        self._hashes: list[int] = []
        self._texts: list[str] = []
        self._weights: list[int] = []
        #: For each added line, the indexes of the run of added lines that contains it.
        self._runs: list[range] = []
        for hunk in content.hunks:
            for sign, group in groupby(hunk.lines, key=lambda line: line[0]):
                texts = [text for _, text in group] if sign == "+" else []
                self._runs += [range(len(self._hashes), len(self._hashes) + len(texts))] * len(texts)
                self._texts += texts
                self._hashes += map(hash_line, texts)
                self._weights += (sum(map(str.isalnum, text)) for text in texts)

    def attribute(self, writes: Sequence[WorkWrite], sole_author: RunWork | None = None) -> list[WorkWrite | None]:
        """Return the one of `writes` that added each line, or None. `sole_author` made all commits of the diff."""
        origins, unused_lines = self._attribute_blocks(writes)
        self._attribute_neighbors(origins, unused_lines)
        if None in origins:
            ordered_writes = sorted(writes, key=lambda write: write.record.context.t_ms)
            self._attribute_reformatted_lines(origins, ordered_writes, unused_lines)
            self._attribute_neighbors(origins, unused_lines)
            self._attribute_unknown_text(origins, ordered_writes, sole_author)
        return origins

    def _attribute_blocks(self, writes: Sequence[WorkWrite]) -> tuple[list[WorkWrite | None], _UnusedLines]:
        """Return the write of each line of a block, and the other lines. The longest block wins, then the latest."""
        origins: list[WorkWrite | None] = [None] * len(self._hashes)
        used_lines: set[tuple[WorkWrite, int]] = set()
        blocks = sorted(
            self._iter_blocks(writes), key=lambda block: (len(block.indexes), block.write.record.context.t_ms)
        )
        for indexes, write, offset in reversed(blocks):
            for index in indexes:
                if origins[index] is None and (write, index + offset) not in used_lines:
                    origins[index] = write
                    used_lines.add((write, index + offset))
        unused_lines = {
            write: [line_hash for index, line_hash in enumerate(_get_hashes(write)) if (write, index) not in used_lines]
            for write in writes
        }
        return origins, unused_lines

    def contains(self, write: WorkWrite) -> bool:
        """Return whether the diff has so much of `write` that it must be part of the change."""
        origins, unused_lines = self._attribute_blocks([write])
        self._attribute_neighbors(origins, unused_lines)
        indexes = [index for index, origin in enumerate(origins) if origin]
        has_enough_text = sum(self._weights[index] for index in indexes) >= _MIN_UNLINKED_WEIGHT
        return has_enough_text and 2 * len(indexes) >= len(_get_hashes(write))

    def _iter_blocks(self, writes: Sequence[WorkWrite]) -> Iterator[_Block]:
        hashes_by_write = {write: _get_hashes(write) for write in writes}
        positions: dict[int, list[tuple[WorkWrite, int]]] = defaultdict(list)
        for write, write_hashes in hashes_by_write.items():
            for write_index, line_hash in enumerate(write_hashes):
                positions[line_hash].append((write, write_index))
        block_ends: dict[tuple[WorkWrite, int], int] = {}
        for index, line_hash in enumerate(self._hashes):
            matches = positions.get(line_hash, [])
            if len(matches) > _MAX_OCCURRENCES or line_hash == _BLANK_LINE_HASH:
                continue
            for write, write_index in matches:
                offset = write_index - index
                if block_ends.get((write, offset), 0) > index:
                    continue
                indexes = self._extend_block(index, hashes_by_write[write], offset)
                block_ends[write, offset] = indexes.stop
                is_whole_write = len(indexes) == len(hashes_by_write[write]) and indexes == self._runs[index]
                if is_whole_write or sum(self._weights[indexes.start : indexes.stop]) >= _MIN_BLOCK_WEIGHT:
                    yield _Block(indexes, write, offset)

    def _extend_block(self, index: int, write_hashes: array[int], offset: int) -> range:
        def is_match(other_index: int) -> bool:
            is_in_range = 0 <= other_index < len(self._hashes) and 0 <= other_index + offset < len(write_hashes)
            return is_in_range and self._hashes[other_index] == write_hashes[other_index + offset]

        start, stop = index, index + 1
        while is_match(start - 1):
            start -= 1
        while is_match(stop):
            stop += 1
        return range(start, stop)

    def _attribute_reformatted_lines(
        self, origins: list[WorkWrite | None], ordered_writes: list[WorkWrite], unused_lines: _UnusedLines
    ) -> None:
        """Give a remaining line to the latest write that has its tokens, whatever the line breaks."""
        candidates = [write for write in reversed(ordered_writes) if write.record.added_text and unused_lines[write]]
        tokens = list(map(strip_formatting, self._texts)) if candidates else []
        for write in candidates[:_MAX_REFORMATTED_WRITES]:
            written_tokens = WrittenTokens(write.record, unused_lines[write])
            for index, origin in enumerate(origins):
                is_candidate = origin is None and self._hashes[index] != _BLANK_LINE_HASH
                if is_candidate and written_tokens.claim_line(tokens, index, self._runs[index]):
                    origins[index] = write

    def _attribute_neighbors(self, origins: list[WorkWrite | None], unused_lines: _UnusedLines) -> None:
        """Give a remaining line to the write of its neighbor, if that write has such a line left.

        Git and an agent's tool can place the same closing brace or blank line at different ends of a block.
        """
        for step in (1, -1):
            for index in range(len(origins))[::step]:
                neighbor = origins[index - step] if index - step in self._runs[index] else None
                if origins[index] is None and neighbor and self._hashes[index] in unused_lines[neighbor]:
                    unused_lines[neighbor].remove(self._hashes[index])
                    origins[index] = neighbor

    def _attribute_unknown_text(
        self, origins: list[WorkWrite | None], ordered_writes: list[WorkWrite], sole_author: RunWork | None
    ) -> None:
        """Give the remaining lines to a write whose text is partly unknown, if nothing else can have added them.

        A script that moves code has that code neither in its command nor in its output.
        """
        start = max((index for index, write in enumerate(ordered_writes) if write.record.is_whole_file), default=0)
        sources = [write for write in ordered_writes[start:] if write.record.is_partial]
        if len({write.turn for write in sources}) != 1 or any(write.record.is_from_history for write in sources):
            return
        source = sources[0] if sources[0].record.is_whole_file else sources[-1]
        if source.turn.run is sole_author:
            min_line_count = 1
        elif len(sources) == 1 and source.record.is_whole_file:
            min_line_count = _MIN_UNKNOWN_TEXT_LINES
        else:
            return
        for (is_attributed, _), group in groupby(
            range(len(origins)), lambda index: (bool(origins[index]), self._runs[index])
        ):
            indexes = list(group)
            if not is_attributed and len(indexes) >= min_line_count:
                origins[indexes[0] : indexes[-1] + 1] = [source] * len(indexes)


def _get_hashes(write: WorkWrite) -> array[int]:
    return array("I", write.record.line_hashes)
