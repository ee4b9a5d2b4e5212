"""The net change of each file: the diff between its text before a run's first write and after its last."""

from collections import Counter, defaultdict

from ..parsers.diffs import compute_line_diff, group_into_hunks, is_distinctive_line, join_hunk_side, split_lines
from ..parsers.shell_edits.session import get_complete_read
from ..parsers.sparse_text import SparseText
from ..schema.extras import Content, Hunk
from ..schema.report import Span
from .edits import FileEdit, count_diff_lines
from .spans import SpanIndex
from .writes import ResolvedWrite

#: Composition takes quadratic time, so a file with more hunks gets no net change.
_MAX_HUNK_COUNT = 500


def compute_net_changes(run: SpanIndex, writes: list[ResolvedWrite]) -> dict[str, FileEdit | None]:
    """Return the net change of each file in `writes`, which are in time order; None if it cannot be reconstructed.

    A moved file appears only under its last path.
    """
    histories: dict[str, list[ResolvedWrite]] = defaultdict(list)
    for change in writes:
        if change.edit and change.edit.moved_from:
            histories[change.write.file] += histories.pop(change.edit.moved_from, [])
        histories[change.write.file].append(change)
    reads_by_path = defaultdict(list)
    for span in run.calls:
        paths = run.extras[span.i].paths
        if span.content and span.content.type == "read" and len(paths) == 1 and paths[0] in histories:
            reads_by_path[paths[0]].append(span)
    return {path: _compute_net_change(run, path, history, reads_by_path[path]) for path, history in histories.items()}


def _compute_net_change(run: SpanIndex, path: str, writes: list[ResolvedWrite], reads: list[Span]) -> FileEdit | None:
    edits = [change.edit for change in writes if change.edit]
    if len(edits) < len(writes):
        return None
    is_new = edits[0].kind == "create" or (edits[0].kind == "write" and writes[0].lines is not None)
    is_deleted = edits[-1].kind == "delete"
    diffs = [edit.content for edit in edits if edit.content]
    diff: Content | None = None
    if is_new and is_deleted:
        diff = Content("change", exact=True)
    elif len(diffs) == len(edits) and sum(len(diff.hunks) for diff in diffs) <= _MAX_HUNK_COUNT:
        diff = _replay_writes(run, writes, reads, is_new=is_new)
        if diff is None and all(change.is_exact for change in writes):
            is_composable = not is_new and all(edit.kind == "update" for edit in edits)
            diff = diffs[0] if len(diffs) == 1 else _compose_hunks(diffs) if is_composable else None
    if diff is None:
        return None
    kind = "create" if is_new else "delete" if is_deleted else "update"
    moved_from = None if is_new else next((edit.moved_from for edit in edits if edit.moved_from), None)
    return FileEdit(path, kind, moved_from, diff, count_diff_lines(diff), any(edit.is_inferred for edit in edits))


def _replay_writes(run: SpanIndex, writes: list[ResolvedWrite], reads: list[Span], *, is_new: bool) -> Content | None:
    """Return the numbered diff from applying `writes` to the lines that `reads` show, or None if they do not fit."""
    file = SparseText.from_text("") if is_new else SparseText()
    pending_reads, has_writes = reads[::-1], False
    for change in writes:
        while pending_reads and change.span and pending_reads[-1].start_ms < change.span.start_ms:
            span = pending_reads.pop()
            if not (has_writes or is_new) and (lines := get_complete_read(span, run.extras[span.i])):
                file = SparseText.from_text("\n".join(lines) + "\n")
            elif span.content and not (file.is_complete or _record_read(file, span.content)):
                return None
        if not (change.edit and _apply_edit(file, change.edit)):
            return None
        has_writes = True
    return Content("change", hunks=file.compute_hunks(), exact=True)


def _record_read(file: SparseText, read: Content) -> bool:
    # The last line of a read can be truncated, or be an empty line after the end of the file.
    return file.record_lines(read.start - 1, read.lines[:-1])


def _apply_edit(file: SparseText, edit: FileEdit) -> bool:
    if edit.content is None or edit.content.cut or edit.is_partial:
        return False
    if edit.kind == "update":
        return file.apply_diff(edit.content)
    file.set_text("".join(join_hunk_side(hunk, "+") for hunk in edit.content.hunks))
    return file.is_complete


def _compose_hunks(diffs: list[Content]) -> Content | None:
    """Return the combination of `diffs` by their text alone, or None if two hunks overlap in an unknown way."""
    # The original and the current text of each changed part of the file.
    regions: list[tuple[str, str]] = []
    for hunk in (hunk for diff in diffs for hunk in diff.hunks):
        old, new = join_hunk_side(hunk, "-"), join_hunk_side(hunk, "+")
        merged_regions = (_merge_into_region(region, old, new) for region in regions)
        index, merged = next((item for item in enumerate(merged_regions) if item[1]), (len(regions), None))
        if any(_is_undone_by(region, old, new) for region in regions[:index] + regions[index + 1 :]):
            return None
        regions[index : index + 1] = [merged or (old, new)]
    line_diffs = [compute_line_diff(split_lines(original), split_lines(current)) for original, current in regions]
    return Content("change", hunks=[Hunk(hunk.lines) for diff in line_diffs for hunk in group_into_hunks(diff)])


def _merge_into_region(region: tuple[str, str], old: str, new: str) -> tuple[str, str] | None:
    """Return `region` after the replacement of `old` with `new`, or None if `old` does not overlap its current text."""
    original, current = region
    if old.strip() and old[:-1] in current:
        return original, current.replace(old, new, 1) if old in current else current.replace(old[:-1], new[:-1], 1)
    old_lines, current_lines = old.splitlines(keepends=True), current.splitlines(keepends=True)
    for old_index, line in enumerate(old_lines):
        if line in current and line in current_lines and is_distinctive_line(line):
            shift = current_lines.index(line) - old_index
            # The region grows by the lines of `old` that are before or after it.
            prefix = "".join(old_lines[: max(-shift, 0)])
            suffix = "".join(old_lines[len(current_lines) - shift :])
            if old in (extended := prefix + current + suffix):
                return prefix + original + suffix, extended.replace(old, new, 1)
    return None


def _is_undone_by(region: tuple[str, str], old: str, new: str) -> bool:
    """Return whether replacing `old` with `new` removes a distinctive line that `region` added."""
    original, current = region
    shared_lines = set(old.split("\n")).intersection(current.split("\n"))
    if not any(map(is_distinctive_line, shared_lines)):
        return False
    added_lines = Counter(current.split("\n")) - Counter(original.split("\n"))
    removed_lines = Counter(old.split("\n")) - Counter(new.split("\n"))
    return any(map(is_distinctive_line, added_lines & removed_lines))
