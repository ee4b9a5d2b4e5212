"""Matching lines against a write as a sequence of tokens, which finds them after a formatter moved the line breaks."""

import re
from array import array
from collections.abc import Iterator

from ..catalog.parts import WriteRecord
from ..common.text import strip_mask_numbers

#: What a formatter adds, removes or replaces.
_FORMATTING = re.compile(r"""[\s,;()'"`]+""")
#: A line and its neighbors must match in this many characters.
_MIN_MATCH_LENGTH = 24
#: A part of a line that a write replaced must have this many.
_MIN_FRAGMENT_LENGTH = 12
#: These limit the neighbors that are added to a short line, and the matches that are tried. They bound the time.
_MAX_NEIGHBOR_COUNT = 8
_MAX_OCCURRENCES = 20


def strip_formatting(line: str) -> str:
    """Return `line` without whitespace, quotes, commas, semicolons, parentheses and the numbers of masks."""
    return _FORMATTING.sub("", strip_mask_numbers(line))


class WrittenTokens:
    """The text that the write `record` added. Only the lines with `unused_hashes` can be claimed, each part once."""

    def __init__(self, record: WriteRecord, unused_hashes: list[int]) -> None:
        lines = list(map(strip_formatting, record.added_text.split("\n")))
        self._text = "".join(lines)
        #: For each character of the text, whether a line was matched to it.
        self._used_flags = bytearray()
        self._fragments: list[str] = []
        unused_hash_set = set(unused_hashes)
        for line, line_hash in zip(lines, array("I", record.line_hashes), strict=False):
            is_used = line_hash not in unused_hash_set
            self._used_flags += bytes([is_used]) * len(line)
            if record.has_fragments and not is_used and len(line) >= _MIN_FRAGMENT_LENGTH:
                self._fragments.append(line)

    def claim_line(self, lines: list[str], index: int, adjacent_indexes: range) -> bool:
        """Return whether the write added `lines[index]` or a part of it, and mark that text as used.

        `lines` are results of `strip_formatting`. Those at `adjacent_indexes` are adjacent in the file.
        """
        line = lines[index]
        for prefix, suffix in self._iter_contexts(lines, index, adjacent_indexes) if line in self._text else ():
            for start in self._iter_offsets(prefix + line + suffix):
                line_range = slice(start + len(prefix), start + len(prefix) + len(line))
                if not line or not all(self._used_flags[line_range]):
                    self._used_flags[line_range] = b"\x01" * len(line)
                    return True
        fragment = next((fragment for fragment in self._fragments if fragment in line), None)
        if fragment is not None:
            self._fragments.remove(fragment)
        return fragment is not None

    def _iter_contexts(self, lines: list[str], index: int, adjacent_indexes: range) -> Iterator[tuple[str, str]]:
        """Yield each shortest text before and after `lines[index]` with which it is long enough to match."""
        start = max(adjacent_indexes.start, index - _MAX_NEIGHBOR_COUNT)
        stop = min(adjacent_indexes.stop, index + 1 + _MAX_NEIGHBOR_COUNT)
        for first_index in range(index, start - 1, -1):
            prefix, suffix = "".join(lines[first_index:index]), ""
            missing_length = _MIN_MATCH_LENGTH - len(prefix) - len(lines[index])
            for next_line in lines[index + 1 : stop]:
                if len(suffix) < missing_length:
                    suffix += next_line
            if len(suffix) >= missing_length:
                yield prefix, suffix
            if missing_length <= 0:
                return

    def _iter_offsets(self, text: str) -> Iterator[int]:
        offset = -1
        for _ in range(_MAX_OCCURRENCES):
            offset = self._text.find(text, offset + 1)
            if offset < 0:
                return
            yield offset
