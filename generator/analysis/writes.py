"""A run's writes, one for each file of each call, and their grouping by commit."""

import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from msgspec import Struct

from ..parsers.shell import FILE_READER_DEPTHS
from ..schema.report import Landed, Span, Write
from .commits import RunCommit
from .edits import FileEdit, LineDelta
from .spans import SpanIndex

_OUTSIDE_PATH_PREFIX = re.compile(r"[/\\~]|\.\.[/\\]|[A-Za-z]:[/\\]")


class ResolvedWrite(Struct):
    """A write with its call and its diff, if the report contains them."""

    write: Write
    span: Span | None
    edit: FileEdit | None
    #: None if the diff is unknown. A lower bound unless `is_exact`.
    lines: LineDelta | None
    #: Whether a formatter or a generator can have changed the file afterwards.
    is_rewritten: bool = False

    @property
    def is_exact(self) -> bool:
        """Whether `lines` counts the whole change."""
        return self.lines is not None and not (self.edit and self.edit.is_partial)

    @property
    def is_outside(self) -> bool:
        """Whether the written file is outside the project."""
        return is_outside_project(self.write.file)


class LineTotal(NamedTuple):
    """The lines that several writes added and removed."""

    added: int
    removed: int
    is_lower_bound: bool
    #: Whether it is a sum, which counts a line once for each write that changed it, rather than a net change.
    is_sum: bool


class WriteGroup(Struct):
    """Writes that are in the same commits or, if they are in none, have the same state."""

    commits: list[RunCommit]
    #: Empty if there are `commits`. Otherwise a `Landed.state`, `unknown` (no checkout) or `outside`.
    state: str
    changes: list[ResolvedWrite]


def is_outside_project(path: str) -> bool:
    """Return whether `path`, as a report stores it, is outside the project: absolute, or starting with `~` or `..`."""
    return _OUTSIDE_PATH_PREFIX.match(path) is not None


def resolve_writes(run: SpanIndex) -> list[ResolvedWrite]:
    """Return the entries of `report.writes` and the edits that it omits, in time order.

    It omits the edits outside the project and, if an earlier release stored it, those of shell commands.
    """
    writes = [_resolve_write(run, write) for write in run.report.writes]
    listed_edit_ids = {id(change.edit) for change in writes}
    for span in run.calls:
        if not (span.i in run.shell_effects or (run.extras[span.i].changes and run.has_taken_effect(span))):
            continue
        for index, edit in enumerate(run.get_edits(span)):
            if id(edit) not in listed_edit_ids:
                landed = Landed("outside" if is_outside_project(edit.path) else "unknown")
                op = f"#{span.i}.{index}" if index else f"#{span.i}"
                write = Write(op, span.agent, span.tool, edit.path, "unknown", landed, span=span.i)
                writes.append(ResolvedWrite(write, span, edit, edit.lines))
    if all(change.span for change in writes):
        writes.sort(key=lambda change: (change.span.start_ms, change.span.i) if change.span else (0, 0))
    _clear_lines_of_overwrites(run, writes)
    _mark_rewritten(run, writes)
    return writes


def group_writes_by_commit(
    run: SpanIndex, writes: list[ResolvedWrite], commits: Sequence[RunCommit]
) -> list[WriteGroup]:
    """Group `writes` by commit list or state. Groups with commits come first; ties keep the order of `writes`.

    `commits` are the commits of `run`, which supply the subjects and timestamps.
    """
    commits_by_sha = {commit.sha: commit for latest in commits for commit in (*latest.replaces, latest)}
    groups: dict[tuple[str, ...], WriteGroup] = {}
    for change in writes:
        shas = change.write.landed.verified_commits
        state = _get_group_state(change.write.landed, has_checkout=run.has_checkout)
        key = (state, *shas)
        if key not in groups:
            groups[key] = WriteGroup([commits_by_sha.get(sha) or RunCommit(sha) for sha in shas], state, [])
        groups[key].changes.append(change)
    return sorted(groups.values(), key=lambda group: not group.commits)


def sum_lines(writes: Sequence[ResolvedWrite]) -> LineTotal | None:
    """Return the lines that `writes` added and removed, or None if there are no writes."""
    is_lower_bound = not all(change.is_exact for change in writes)
    return LineTotal(*sum_known_lines(writes), is_lower_bound, is_sum=len(writes) > 1) if writes else None


def get_file_total(writes: Sequence[ResolvedWrite], net: FileEdit | None) -> LineTotal | None:
    """Return the lines of a file's `net` change if that is known, and otherwise the sum over its `writes`.

    Either is a lower bound if a formatter or a generator ran on the file after a write.
    """
    total = LineTotal(*net.lines, is_lower_bound=False, is_sum=False) if net and net.lines else sum_lines(writes)
    is_deleted = bool(writes) and writes[-1].edit is not None and writes[-1].edit.kind == "delete"
    is_rewritten = not is_deleted and any(change.is_rewritten for change in writes)
    return total._replace(is_lower_bound=True) if total and is_rewritten else total


def sum_known_lines(writes: Iterable[ResolvedWrite]) -> LineDelta:
    """Return the lines that `writes` added and removed, ignoring the writes whose counts are unknown."""
    deltas = [change.lines for change in writes if change.lines]
    return sum(added for added, _ in deltas), sum(removed for _, removed in deltas)


def _resolve_write(run: SpanIndex, write: Write) -> ResolvedWrite:
    span = None if write.span is None else run.spans.get(write.span)
    edits = run.get_edits(span) if span else []
    is_only_edit = len(edits) == 1 and not edits[0].is_inferred
    edit = edits[0] if is_only_edit else next((edit for edit in edits if edit.path == write.file), None)
    return ResolvedWrite(write, span, edit, edit.lines if edit else None)


def _clear_lines_of_overwrites(run: SpanIndex, writes: list[ResolvedWrite]) -> None:
    """Mark the line counts of a full-text write as unknown if an earlier call read or edited the file.

    Such a write has no patch, so all its lines count as added. That is correct only for a new file.
    """
    full_text_writes = [change for change in writes if change.edit and change.edit.kind == "write"]
    first_calls: dict[str, Span] = {}
    for span in run.calls if full_text_writes else ():
        for path in _list_accessed_paths(run, span):
            first_calls.setdefault(path, span)
    for change in full_text_writes:
        if first_calls.get(change.write.file, change.span) is not change.span:
            change.lines = None


def _mark_rewritten(run: SpanIndex, writes: list[ResolvedWrite]) -> None:
    """Set `is_rewritten` for each of `writes` whose file a later formatter or generator covers."""
    # A session repeats the same few commands, so only the last of each scope is kept.
    rewrites = {
        (rewrite.prefix, rewrite.suffixes): ((span.start_ms, span.i, rewrite.command_index), rewrite)
        for span in run.calls
        if span.i in run.shell_effects
        for rewrite in run.shell_effects[span.i].rewrites
    }
    for change in writes if rewrites else ():
        if change.span and not change.is_outside:
            command_index = change.edit.command_index if change.edit else None
            position = (change.span.start_ms, change.span.i, -1 if command_index is None else command_index)
            later_rewrites = (rewrite for later, rewrite in rewrites.values() if later > position)
            change.is_rewritten = any(rewrite.covers_path(change.write.file) for rewrite in later_rewrites)


def _list_accessed_paths(run: SpanIndex, span: Span) -> list[str]:
    """Return the paths of the files that are known to exist after the call `span`."""
    extras = run.extras[span.i]
    if span.i in run.shell_effects:
        return [edit.path for edit in run.get_edits(span)]
    if run.get_status(span) != "ok":
        return []
    if extras.command and not extras.changes:
        words = extras.command.replace(";", " ").split()
        is_read = not FILE_READER_DEPTHS.keys().isdisjoint(words)
        is_missing = is_read and any("No such file" in line for line in run.get_output(span))
        return words if is_read and not is_missing else []
    return extras.paths if extras.action in ("read", "edit") else []


def _get_group_state(landed: Landed, *, has_checkout: bool) -> str:
    if landed.verified_commits:
        return ""
    if landed.commits:
        return "unverified"
    return "unknown" if landed.state == "no_repository" and not has_checkout else landed.state
