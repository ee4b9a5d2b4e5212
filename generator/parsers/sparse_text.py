"""A file of which only some lines are known, to which a sequence of diffs is applied."""

from typing import Self

from ..schema.extras import Content, Hunk
from .diffs import DiffLine, compute_line_diff, group_into_hunks, join_hunk_side, split_lines

#: An unknown line is this prefix followed by its index in the original file.
_UNKNOWN_PREFIX = "\0"
#: A line number beyond this is not plausible, and would allocate too many lines.
_MAX_LINE_COUNT = 200_000


class SparseText:
    """The lines of one file, originally and now. Reads and the context of diffs fill in the unknown lines.

    After a method returns False, the diff or the read contradicts the known lines, and the object must be discarded.
    """

    def __init__(self) -> None:
        #: Whether the file has no lines beyond the listed ones.
        self._is_length_known = False
        self._original: list[str] = []
        self._lines: list[str] = []

    @classmethod
    def from_text(cls, text: str) -> Self:
        """Return the file whose complete original text is `text`."""
        file = cls()
        file._original, file._lines, file._is_length_known = split_lines(text), split_lines(text), True
        return file

    @property
    def is_complete(self) -> bool:
        """Whether the file was made by `from_text`, so that all lines are known."""
        return self._is_length_known

    def get_text(self) -> str:
        """Return the current text of a file that `is_complete`."""
        return "".join(line + "\n" for line in self._lines)

    def set_text(self, text: str) -> None:
        """Replace the current text of a file that `is_complete`."""
        self._lines = split_lines(text)

    def record_lines(self, start_index: int, lines: list[str]) -> bool:
        """Record that the file now has `lines` at `start_index`. Return whether that agrees with the known lines."""
        missing_count = start_index + len(lines) - len(self._lines)
        if start_index < 0 or (missing_count > 0 and (self._is_length_known or start_index > _MAX_LINE_COUNT)):
            return False
        for _ in range(missing_count):
            self._original.append(f"{_UNKNOWN_PREFIX}{len(self._original)}")
            self._lines.append(self._original[-1])
        for index, line in enumerate(lines, start_index):
            known_line = self._lines[index]
            if _UNKNOWN_PREFIX in line:
                return False
            if not self._is_length_known and known_line.startswith(_UNKNOWN_PREFIX):
                self._lines[index] = self._original[int(known_line[1:])] = line
            elif known_line != line:
                return False
        return True

    def apply_diff(self, diff: Content) -> bool:
        """Apply `diff`, by its line numbers if it is `exact`, and otherwise by its text. Return whether it applies."""
        if any(_UNKNOWN_PREFIX in text for hunk in diff.hunks for _, text in hunk.lines):
            return False
        if diff.exact:
            return all(map(self._apply_numbered_hunk, reversed(diff.hunks)))
        return all(map(self._apply_replacement, diff.hunks))

    def compute_hunks(self) -> list[Hunk]:
        """Return the diff from the original lines to the current ones, with the context lines that are known."""
        return group_into_hunks(compute_line_diff(self._original, self._lines), _is_known_line)

    def _apply_numbered_hunk(self, hunk: Hunk) -> bool:
        old_lines = [text for sign, text in hunk.lines if sign != "+"]
        # A hunk without old lines has the number of the line before it.
        start_index = (hunk.old_start or 0) - bool(old_lines)
        if not self.record_lines(start_index, old_lines):
            return False
        self._lines[start_index : start_index + len(old_lines)] = [text for sign, text in hunk.lines if sign != "-"]
        return True

    def _apply_replacement(self, hunk: Hunk) -> bool:
        text, old, new = self.get_text(), join_hunk_side(hunk, "-"), join_hunk_side(hunk, "+")
        if old not in text:
            # The hunk can end within a line.
            old, new = old.removesuffix("\n"), new.removesuffix("\n")
        offset = text.find(old)
        if not old or text.count(old) != 1 or _UNKNOWN_PREFIX in text[text.rfind("\n", 0, offset) + 1 : offset]:
            return False
        self.set_text(text.replace(old, new))
        return True


def _is_known_line(line: DiffLine) -> bool:
    return not line[1].startswith(_UNKNOWN_PREFIX)
