"""Partially known text: a string in which each private-use character, a gap, stands for unknown text.

A file that the log does not show starts as one gap. When a command finds a string in it, that gap is refined into a
gap, the string and another gap. The diff of the texts before and after the command then has the lines that it changed.
"""

import re
from itertools import groupby

from ...schema.extras import Hunk
from ..diffs import DiffLine, compute_line_diff, group_into_hunks, split_lines
from ..shell_words import UNKNOWN

_FIRST_GAP = 0x100000
_MAX_GAPS = 2_000
_GAP = re.compile("([\U00100000-\U0010ffff])")
#: The work allowed for one call, in units of about one copied character.
_WORK_BUDGET = 50_000_000
_MAX_TEXT_LENGTH = 2_000_000


class WorkLimitError(Exception):
    """The evaluation of one call exceeded its budget."""


class StaleTextError(Exception):
    """A command found a string that the supposedly complete text of a file lacks."""


def has_gaps(text: str) -> bool:
    """Return whether a part of `text` is unknown."""
    return not text.isascii() and _GAP.search(text) is not None


class GapTable:
    """The gaps of one call with their refinements, and the call's work budget."""

    def __init__(self) -> None:
        #: Whether a replacement may have had more matches than the one that was assumed. The caller resets it.
        self.may_have_more_matches = False
        #: Whether a replacement matched nothing in a complete text.
        self.has_missed_match = False
        self._refinements: dict[str, str] = {}
        self._gap_count = 0
        self._remaining_work = _WORK_BUDGET

    def charge_work(self, work: int) -> None:
        """Subtract `work` from the budget. Raises `WorkLimitError` if that exhausts it."""
        self._remaining_work -= work
        if self._remaining_work < 0:
            raise WorkLimitError

    def charge_text(self, length: int) -> None:
        """Charge for a text of `length` characters before it is built. Raises `WorkLimitError` if it is too long."""
        self.charge_work(length if length <= _MAX_TEXT_LENGTH else _WORK_BUDGET + 1)

    def create_gap(self) -> str:
        """Return a new gap."""
        self._gap_count += 1
        if self._gap_count > _MAX_GAPS:
            raise WorkLimitError
        return chr(_FIRST_GAP + self._gap_count)

    def convert_word(self, word: str) -> str:
        """Return the shell `word` with a new gap for each unknown expansion."""
        return re.sub(UNKNOWN, lambda _: self.create_gap(), word)

    def resolve(self, text: str) -> str:
        """Return `text` with all refinements so far applied."""
        while self._refinements and not text.isascii():
            self.charge_text(len(text))
            refined = _GAP.sub(lambda gap: self._refinements.get(gap[0], gap[0]), text)
            if refined == text:
                break
            text = refined
        return text

    def require(self, text: str, needle: str) -> str:
        """Return `text`, resolved. If it lacks `needle`, its last gap, if any, is refined to contain `needle`."""
        text = self.resolve(text)
        if needle not in text and (gaps := _GAP.findall(text)):
            self._refine_gap(gaps[-1], needle)
            return self.resolve(text)
        return text

    def find(self, text: str, needle: str, start: int, end: int, *, reverse: bool = False) -> int:
        """Return the offset in `resolve(text)` of the first, or with `reverse` last, `needle` in `text[start:end]`.

        `text` must be resolved. A gap that comes before any known match is assumed to contain one. Returns -1 if the
        range has neither.
        """
        offset = text.rfind(needle, start, end) if reverse else text.find(needle, start, end)
        if offset >= 0:
            start, end = (offset + len(needle), end) if reverse else (start, offset)
        gaps = list(_GAP.finditer(text, start, end))
        if not gaps:
            return offset
        gap = gaps[-1 if reverse else 0]
        self._refine_gap(gap[0], needle)
        return gap.start() + 1

    def replace(self, text: str, old: str, new: str, count: int = -1) -> str:
        """Return `text.replace(old, new, count)`, assuming that `old` occurs if `text` has gaps."""
        old = self.resolve(old)
        text = self.resolve(text)
        if old not in text and has_gaps(old):
            return self.mark_modified(text)
        if old not in text and count != 1 and "\n" not in old and has_gaps(text):
            self.may_have_more_matches = True
        text = self.require(text, old)
        self.has_missed_match |= old not in text
        self.charge_text(len(text) + text.count(old) * len(new))
        return text.replace(old, new, count)

    def strip_end(self, text: str, characters: str | None) -> str:
        """Return `text.rstrip(characters)`. A final gap is assumed to end with one newline."""
        text = self.resolve(text)
        if has_gaps(text[-1:]):
            self._refinements[text[-1]] = self.create_gap() + "\n"
        return self.resolve(text).rstrip(characters)

    def mark_modified(self, text: str, added_text: str = "") -> str:
        """Return `text` after an unknown modification that is known to add `added_text`, and to keep earlier ones."""
        return text + self.create_gap() + (added_text and added_text + self.create_gap())

    def _refine_gap(self, gap: str, needle: str) -> None:
        if has_gaps(needle):
            # A refinement that contains a gap could be circular.
            raise WorkLimitError
        self._refinements[gap] = self.create_gap() + needle + self.create_gap()


def compute_partial_diff(before: str, after: str) -> tuple[list[Hunk], bool]:
    """Return the known hunks between the resolved texts `before` and `after`, and whether they are the whole change."""
    new_gaps = _GAP.findall(after)
    if len(set(new_gaps)) < len(new_gaps):
        # Repeated unknown text means that two strings were assumed in the wrong order.
        return [], False
    diff = compute_line_diff(_split_at_gaps(before), _split_at_gaps(after))
    known_runs: list[list[DiffLine]] = [[]]
    is_complete = True
    for is_context, group in groupby(diff, key=lambda line: line[0] == " "):
        lines = list(group)
        gap_signs = {sign for sign, text in lines if has_gaps(text)}
        is_complete &= is_context or not gap_signs
        for sign, text in lines:
            if has_gaps(text):
                known_runs.append([])
            # Added text that is unknown can repeat the removed lines.
            elif sign != "-" or "+" not in gap_signs:
                known_runs[-1].append((sign, text))
    hunks = [Hunk(hunk.lines) for lines in known_runs for hunk in group_into_hunks(lines)]
    return hunks, is_complete


def _split_at_gaps(text: str) -> list[str]:
    """Return the lines of `text`. Each gap is a line, so its neighbors can be parts of lines."""
    return [line for part in _GAP.split(text) for line in split_lines(part)]
