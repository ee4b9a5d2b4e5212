"""The page of one report: its tabs, the data for its filters, and the geometry of its timeline."""

from functools import partial
from itertools import pairwise
from urllib.parse import quote

from markupsafe import Markup

from ..analysis.conversation import build_conversation
from ..analysis.files import UsedFile, build_file_tree
from ..analysis.run import Run
from ..analysis.timeline import Timeline, TimelineMark, build_timeline
from ..analysis.trace_tree import TraceNode, build_trace_tree
from ..analysis.writes import WriteGroup, group_writes_by_commit
from ..common.formatting import format_duration
from ..parsers.git_urls import build_commit_url
from ..schema.report import Marker, Span
from .report_rows import RowRenderer, get_node_kind
from .theme import PageLocation, Theme

#: The values of a `states` column, of which scripts/report/entries.js repeats the first two. Any other state is 0.
_STATE_CODES = {"failed": 1, "open": 2, "rejected": 3, "denied": 3, "cancelled": 4, "written": 5}
#: The value in a `turn` column of a row that belongs to no turn.
_NO_TURN = -1
#: The (lane row, left, right) of a trace row that has no bar.
_NO_BAR = (-1, 0, 0)


def render_report_page(
    run: Run,
    session_summary: Markup,
    theme: Theme,
    location: PageLocation | None,
    mask_count: int,
    processes: int | None = 1,
) -> bytes:
    """Return the finished report page of `run`. The parameters are those of `render_document_page`."""
    nodes = build_trace_tree(run)
    timeline = build_timeline(run, nodes)
    filters, filter_columns = _build_filters(run, nodes)
    timeline_columns = _build_timeline_columns(timeline, nodes) if timeline.segments else {}
    write_groups = group_writes_by_commit(run, run.changes, run.summary.commits)
    written_paths = sorted({change.write.file for change in run.changes})
    file_tree = build_file_tree(run, run.files)
    commit_url = partial(build_commit_url, run.repository)
    reviews_url = location.reviews_url if location else None

    def get_commit_href(sha: str) -> str | None:
        return f"{reviews_url}#{quote(sha[:7])}" if reviews_url else commit_url(sha)

    rows = RowRenderer(run, theme, nodes)
    trace_rows = rows.render_trace(processes)
    row_lists = {
        "conversation": vars(rows.render_conversation(build_conversation(run))),
        "trace": vars(trace_rows) | filter_columns | timeline_columns,
        "files": vars(rows.render_files(file_tree))
        | {"states": _build_file_states(run, [item for item, _ in file_tree])},
        "writes": vars(rows.render_writes(write_groups, written_paths, get_commit_href))
        | _build_write_columns(run, write_groups, written_paths),
    }
    row_lists = {name: columns for name, columns in row_lists.items() if columns["keys"]}
    return theme.render_page(
        "report",
        location,
        pack_markup=theme.pack_markup,
        data_elements=rows.entries.build_elements(row_lists),
        run=run,
        summary=run.summary,
        session_summary=session_summary,
        written_paths=written_paths,
        masks=mask_count,
        commit_url=commit_url,
        timeline=timeline,
        filters=filters,
        state_codes=_STATE_CODES,
        row_lists=row_lists,
    )


def _build_filters(run: Run, nodes: list[TraceNode]) -> tuple[dict[str, dict[str, str]], dict[str, object]]:
    """Return the options of each trace filter (value to label), and the columns that the script filters by.

    A filter's column has the 1-based index of each row's option, or 0. The `states` column has `_STATE_CODES`.
    """
    row_values: dict[str, list[str | None]] = {
        "kind": [get_node_kind(run, node) for node in nodes],
        "agent": [node.span.agent if node.span else None for node in nodes],
        "tool": [node.span.tool if node.span and node.span.is_call else None for node in nodes],
    }
    filters = {
        name: {value: value for value in sorted(set(filter(None, values)))} for name, values in row_values.items()
    }
    agents = set(row_values["agent"])
    filters["agent"] = {agent: label for agent, label in run.agent_names.items() if agent in agents}

    states = [_STATE_CODES.get(run.get_status(node.span), 0) if node.span else 0 for node in nodes]
    columns: dict[str, object] = {"states": states, "turn": [_get_turn_number(run, node.span) for node in nodes]}
    for name, options in filters.items():
        option_indexes: dict[str | None, int] = {value: index for index, value in enumerate(options, 1)}
        columns[name] = [option_indexes.get(value, 0) for value in row_values[name]]
    return filters, columns


def _get_turn_number(run: Run, span: Span | None) -> int:
    return run.get_turn(span).number if span else _NO_TURN


def _build_file_states(run: Run, items: list[object]) -> list[int]:
    """Return the `states` column of the Files tab, whose rows are `items`."""
    paths = set(run.summary.files_written)
    return [_STATE_CODES["written"] if isinstance(item, UsedFile) and item.file.path in paths else 0 for item in items]


def _build_write_columns(run: Run, groups: list[WriteGroup], paths: list[str]) -> dict[str, object]:
    """Return the columns of the Writes tab. `file` is 0 for the rows of `groups`, then the 1-based index in `paths`."""
    sections = [(0, group.changes) for group in groups]
    sections += [(index, run.files[path].changes) for index, path in enumerate(paths, 1)]
    files, turns = [], []
    for file_index, changes in sections:
        # Each section starts with a heading.
        files += [file_index] * (1 + len(changes))
        turns += [_NO_TURN, *(_get_turn_number(run, change.span) for change in changes)]
    return {"file": files, "turn": turns}


def _build_timeline_columns(timeline: Timeline, nodes: list[TraceNode]) -> dict[str, object]:
    """Return the `TimelineData` of scripts/report/timeline-painter.js."""
    bars = [timeline.bars.get(node, _NO_BAR) for node in nodes]
    gaps_ms = [after.start_ms - before.start_ms - before.length for before, after in pairwise(timeline.segments)]
    return {
        "lines": [lane_row for lane_row, _, _ in bars],
        "lefts": [left for _, left, _ in bars],
        "widths": [right - left for _, left, right in bars],
        "stretches": timeline.segments,
        "folds": [format_duration(gap_ms) for gap_ms in gaps_ms],
        "marks": [(mark.x, mark.kind, _get_mark_label(mark)) for mark in timeline.marks],
    }


def _get_mark_label(mark: TimelineMark) -> str:
    event = mark.event
    if isinstance(event, Marker):
        return event.name
    short_sha = (event.sha or "")[:7]
    return " ".join(filter(None, (event.kind, short_sha, event.subject)))
