"""The diff that one call applied to each file, with unchanged lines as context."""

from msgspec import Struct, structs

from ..parsers.diffs import compute_line_diff, format_patch_headers
from ..parsers.shell_edits.workspace import ShellEdit
from ..schema.extras import Content, FileChange, Hunk

#: The numbers of added and removed lines.
LineDelta = tuple[int, int]


class FileEdit(Struct, gc=False):
    """One call's change to one file."""

    #: Empty if the report does not name the file.
    path: str
    #: See `FileChange.kind`.
    kind: str
    moved_from: str | None
    content: Content | None
    #: None if the diff was truncated or the log does not contain it.
    lines: LineDelta | None
    #: Whether it was inferred from a shell command. See `ShellEdit` for the other two.
    is_inferred: bool = False
    is_partial: bool = False
    command_index: int | None = None

    def format_patch_headers(self) -> list[str]:
        """Return the two file header lines of its unified diff, then the header of each hunk."""
        old_path = None if self.kind in ("create", "write") else self.moved_from or self.path or "file"
        new_path = None if self.kind == "delete" else self.path or "file"
        return format_patch_headers(old_path, new_path, self.content.hunks if self.content else [])


def build_file_edits(changes: list[FileChange], content: Content | None) -> list[FileEdit]:
    """Return an edit for each of a call's `changes`. `content` is the call's own, which is the first file's diff."""
    first_diff = content if content and content.type == "change" else None
    if first_diff and not changes:
        changes = [FileChange("")]
    edits = []
    for index, change in enumerate(changes):
        diff = change.content or (first_diff if index == 0 else None)
        if diff and not diff.exact and not diff.cut:
            diff = structs.replace(diff, hunks=[_recompute_hunk(hunk) for hunk in diff.hunks])
        edits.append(FileEdit(change.path, change.kind, change.moved_from, diff, _count_lines(change, diff)))
    return edits


def convert_shell_edit(edit: ShellEdit, *, include_diff: bool) -> FileEdit:
    """Return the inferred `edit` as a `FileEdit`. Without `include_diff`, it has only the line counts."""
    lines = count_diff_lines(edit.content) if edit.content else None
    content = edit.content if include_diff else None
    return FileEdit(edit.path, edit.kind, edit.moved_from, content, lines, True, edit.is_partial, edit.command_index)


def count_diff_lines(diff: Content) -> LineDelta:
    """Return the numbers of lines that `diff` adds and removes."""
    signs = [sign for hunk in diff.hunks for sign, _ in hunk.lines]
    return signs.count("+"), signs.count("-")


def _recompute_hunk(hunk: Hunk) -> Hunk:
    """Recompute `hunk`. Without the tool's patch, a report marks all old lines as removed and all new ones as added."""
    removed_lines = [text for sign, text in hunk.lines if sign == "-"]
    added_lines = [text for sign, text in hunk.lines if sign == "+"]
    has_context = len(removed_lines) + len(added_lines) < len(hunk.lines)
    if has_context or not removed_lines or not added_lines:
        return hunk
    return structs.replace(hunk, lines=compute_line_diff(removed_lines, added_lines))


def _count_lines(change: FileChange, diff: Content | None) -> LineDelta | None:
    if diff is None or diff.cut or (change.kind == "delete" and not diff.hunks):
        return None
    return count_diff_lines(diff)
