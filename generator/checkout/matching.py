"""Patch matching: how much of one write one commit applies.

A commit adds a line if the line occurs more often in the file after the commit than before it. A short line, or one
that the file already contained, must also appear with the same context. For a deletion, the two versions are swapped.
"""

from dataclasses import dataclass
from functools import cached_property

from .patch import MIN_DISTINCTIVE_BYTES, AddedLines, ChangeBlock, LineIndex, LineRange, WritePatch, count_bytes


@dataclass(frozen=True, slots=True)
class PatchMatch:
    """The part of a write that a commit applies."""

    applied_lines: frozenset[LineRange]
    #: Whether the file contains the whole write after the commit.
    is_complete: bool


class FileRevision:
    """A file in each parent of a commit (`parent_versions`) and in the commit itself (`version`)."""

    def __init__(self, parent_versions: list[LineIndex], version: LineIndex) -> None:
        self.parent_versions, self.version = parent_versions, version

    @cached_property
    def additions(self) -> list[AddedLines]:
        """The lines that the commit added, relative to each parent."""
        return [AddedLines(parent, self.version) for parent in self.parent_versions]

    @cached_property
    def removals(self) -> list[AddedLines]:
        """The lines that the commit removed, relative to each parent."""
        return [AddedLines(self.version, parent) for parent in self.parent_versions]


class PatchMatcher:
    """Compares `patch` with `revision`.

    `is_next_version` says that no other commit changed the file since the write, so weaker evidence is sufficient.
    """

    def __init__(self, patch: WritePatch, revision: FileRevision, *, is_next_version: bool) -> None:
        self._patch, self._revision, self._is_next_version = patch, revision, is_next_version
        self._is_merge = len(revision.parent_versions) > 1
        #: One for each parent.
        self._diffs = revision.removals if patch.is_deletion else revision.additions

    def match(self) -> PatchMatch | None:
        """Return the part of the write that the commit applies, or None if that part could be a coincidence."""
        patch = self._patch
        needs_anchor = patch.whole_lines and not self._is_next_version
        if needs_anchor and not any(map(self._diffs[0].can_contain, patch.anchor_lines)):
            return None
        applied_lines: set[LineRange] = set()
        for block in patch.blocks:
            if (lines := self._find_applied_lines(block)) and not self._is_old_text_kept(block):
                applied_lines.update(lines)
        if not applied_lines:
            return None

        missing_lines = (line for block in patch.blocks for line in self._find_missing_lines(block, applied_lines))
        if patch.is_deletion:
            # Lines that were never committed are absent from every version, which is no evidence for this commit.
            is_significant = self._is_next_version or 2 * count_bytes(applied_lines) >= count_bytes(patch.lines)
            return PatchMatch(frozenset(applied_lines), not any(missing_lines)) if is_significant else None
        first_missing_line = next(missing_lines, None)
        if first_missing_line is None:
            return PatchMatch(frozenset(applied_lines), is_complete=True)
        new_bytes = count_bytes(line for line in applied_lines if self._is_new_line(line))
        if self._is_next_version:
            is_significant = 2 * new_bytes >= MIN_DISTINCTIVE_BYTES
        elif new_bytes < MIN_DISTINCTIVE_BYTES:
            is_significant = False
        else:
            is_significant = 2 * new_bytes >= count_bytes([first_missing_line, *missing_lines])
        return PatchMatch(frozenset(applied_lines), is_complete=False) if is_significant else None

    def _find_applied_lines(self, block: ChangeBlock) -> list[LineRange]:
        """Return the lines of `block` that the commit adds, matched one by one or else as one text."""
        candidates = block.lines
        if self._patch.whole_lines:
            candidates = [line for line in candidates if line.text in self._diffs[0].lines]
        lines = [line for line in candidates if self._is_line_added(line) and self._is_in_expected_context(line)]
        side = self._patch.get_searched_side(block)
        if not side.text or (lines and len(lines) == len(block.lines)):
            return lines
        if block.lines:
            return block.lines if self._is_range_added(side, is_moved=False) else lines
        # The block only moves lines. It counts only if the whole write does nothing else.
        return [side] if not self._patch.lines and self._is_range_added(side, is_moved=True) else []

    def _is_range_added(self, side: LineRange, *, is_moved: bool) -> bool:
        """Return whether the commit adds `side` as one text.

        This finds lines that were rewrapped, and common lines of which the commit removes as many elsewhere.
        """
        if side.whole_lines and not self._diffs[0].can_contain(side.longest_line):
            return False
        if not is_moved and (len(side.text) >= 2 * MIN_DISTINCTIVE_BYTES or not side.list_context_variants()):
            return self._is_text_added(side.text)
        if self._is_merge or not self._is_text_added(side.with_context()):
            return False
        # An unchanged line also gets a new context when the lines on one side of it are removed, so both are checked.
        return is_moved or all(map(self._is_text_added, side.list_adjacent_line_variants()))

    def _is_line_added(self, line: LineRange) -> bool:
        # A merge has more short lines, such as braces, than either parent, without adding any.
        if self._is_merge and len(line.text) < MIN_DISTINCTIVE_BYTES and not self._is_new_line(line):
            return False
        return all(line.count_in(diff.target) > line.count_in(diff.base) for diff in self._diffs)

    def _is_new_line(self, line: LineRange) -> bool:
        return not any(line.count_in(diff.base) for diff in self._diffs)

    def _is_in_expected_context(self, line: LineRange) -> bool:
        """Return whether `line` is added next to its logged context. A new, distinctive line needs no context."""
        if (self._is_next_version or len(line.text) >= MIN_DISTINCTIVE_BYTES) and self._is_new_line(line):
            return True
        return any(map(self._is_text_added, line.list_context_variants()))

    def _is_text_added(self, text: bytes) -> bool:
        for diff in self._diffs:
            count = self._count_text(text, diff.target)
            if count == 0 or count <= self._count_text(text, diff.base):
                return False
        return True

    def _is_old_text_kept(self, block: ChangeBlock) -> bool:
        """Return whether the lines that `block` replaces are still there, so that a match is another change's."""
        if self._patch.is_deletion or not block.old.text or block.old.text in block.new.text:
            return False
        old_text = block.old.with_context()
        count = self._count_text(old_text, self._revision.version)
        if count == 0 or any(count < self._count_text(old_text, parent) for parent in self._revision.parent_versions):
            return False
        return not self._is_text_added(block.new.with_context())

    def _find_missing_lines(self, block: ChangeBlock, applied_lines: set[LineRange]) -> list[LineRange]:
        """Return the parts of `block` that the committed file lacks: absent new lines, or old lines that remain."""
        if self._patch.is_deletion or not block.new.text:
            is_applied = bool(block.lines) and applied_lines.issuperset(block.lines)
            return [block.old] if not is_applied and self._is_removal_pending(block) else []
        if not self._patch.lines:
            return [] if any(map(self._contains_text, block.new.list_context_variants())) else [block.new]
        unapplied_lines = [line for line in block.lines if line not in applied_lines]
        if not unapplied_lines or self._contains_text(block.new.with_context()):
            return []
        return [line for line in unapplied_lines if not self._contains_line(line)]

    def _is_removal_pending(self, block: ChangeBlock) -> bool:
        """Return whether the committed file has the old text of `block`, and not the text that its removal leaves."""
        old_text, new_text = block.old.with_context(), block.new.with_context()
        if not block.old.text or not self._contains_text(old_text):
            return False
        # If the new text is a substring of the old one, finding it is no evidence of the removal.
        return new_text in old_text or not self._contains_text(new_text)

    def _contains_line(self, line: LineRange) -> bool:
        """Return whether the committed file has `line`. A short line must be next to its logged context."""
        if not line.count_in(self._revision.version):
            return False
        variants = line.list_context_variants()
        return len(line.text) >= MIN_DISTINCTIVE_BYTES or not variants or any(map(self._contains_text, variants))

    def _contains_text(self, text: bytes) -> bool:
        return self._count_text(text, self._revision.version) > 0

    def _count_text(self, text: bytes, version: LineIndex) -> int:
        return version.count_occurrences(text, whole_lines=self._patch.whole_lines)
