"""Layout of the timeline: a track and a row for each trace node, on a time axis whose idle gaps are collapsed."""

from bisect import bisect_right
from collections import defaultdict
from itertools import pairwise

from msgspec import Struct

from ..common.timestamps import is_plausible_timestamp
from ..schema.report import Instant, Marker
from .intervals import assign_rows
from .run import Run
from .trace_tree import TraceNode

#: A gap is collapsed only if it is longer than this: while no call is running, and while one is.
_MIN_IDLE_GAP_MS = 60_000
_MIN_RUNNING_GAP_MS = 900_000


class TimelineTrack(Struct):
    """A horizontal band of the timeline, for one lane of the harness or for one agent."""

    name: str
    #: The lane's index. With n lanes, it is n for the main agent and n + 1 for every subagent.
    order: int
    row_count: int
    agent: str | None = None


class AxisSegment(Struct, array_like=True):
    """A part of the axis with a scale of one unit per millisecond. A collapsed gap separates adjacent segments."""

    x: int
    length: int
    start_ms: int


class TimelineMark(Struct):
    """An instant that is rendered across all tracks."""

    x: int
    event: Instant | Marker

    @property
    def kind(self) -> str:
        """`marker`, `commit`, or `compaction` for any other event."""
        if isinstance(self.event, Marker):
            return "marker"
        return "commit" if self.event.kind == "commit" else "compaction"


class Timeline(Struct):
    """The result of `build_timeline`."""

    tracks: list[TimelineTrack]
    segments: list[AxisSegment]
    #: (row index across all tracks, left x, right x) of each node. A node with an implausible start has no bar.
    bars: dict[TraceNode, tuple[int, int, int]]
    marks: list[TimelineMark]


def build_timeline(run: Run, nodes: list[TraceNode]) -> Timeline:
    """Return the layout of `nodes`, the trace tree of `run`. It is empty if there is no duration to show."""
    bar_nodes = [node for node in nodes if not node.marker and is_plausible_timestamp(node.start)]
    events: list[Instant | Marker] = [*_list_instants(run), *(run.report.phases.markers if run.report.phases else ())]
    events = sorted((event for event in events if is_plausible_timestamp(event.t_ms)), key=lambda event: event.t_ms)
    has_only_prompts = not (run.calls or events or any(node.phase for node in bar_nodes))
    if not run.has_times or has_only_prompts:
        return Timeline([], [], {}, [])
    segments = _build_axis_segments(bar_nodes, [event.t_ms for event in events])
    segment_start_times = [segment.start_ms for segment in segments]

    def to_x(time_ms: int) -> int:
        segment = segments[bisect_right(segment_start_times, time_ms) - 1]
        return segment.x + time_ms - segment.start_ms

    tracks, bars = [], {}
    first_row = 0
    for track, tiers in _group_into_tracks(run, bar_nodes):
        for tier in tiers:
            rows = assign_rows((node.start, _get_end_ms(node)) for node in tier)
            for node, row in zip(tier, rows, strict=True):
                bars[node] = (first_row + track.row_count + row, to_x(node.start), to_x(_get_end_ms(node)))
            track.row_count += max(rows, default=-1) + 1
        track.row_count = max(track.row_count, 1)
        first_row += track.row_count
        tracks.append(track)
    return Timeline(tracks, segments, bars, [TimelineMark(to_x(event.t_ms), event) for event in events])


def _list_instants(run: Run) -> list[Instant]:
    """Return the instants of `run`, with its own commits instead of all that the repository received meanwhile."""
    instants = [instant for instant in run.report.instants if instant.kind != "commit"]
    start_ms, end_ms = run.summary.start_ms or 0, run.summary.end_ms or 0
    for commit in run.commits:
        # A commit that rebased or squashed the run's writes can be months later.
        if commit.t_ms and start_ms <= commit.t_ms <= end_ms:
            instants.append(Instant(commit.t_ms, "commit", sha=commit.sha, subject=commit.subject))
    return instants


def _get_end_ms(node: TraceNode) -> int:
    return node.end if is_plausible_timestamp(node.end) else node.start


def _group_into_tracks(run: Run, nodes: list[TraceNode]) -> list[tuple[TimelineTrack, list[list[TraceNode]]]]:
    """Return each track with its tiers of `nodes`, sorted by start. An agent's prompts are a tier above its calls."""
    phases_by_lane: dict[int, list[TraceNode]] = defaultdict(list)
    prompts_by_agent: dict[str, list[TraceNode]] = defaultdict(list)
    calls_by_agent: dict[str, list[TraceNode]] = defaultdict(list)
    for node in sorted(nodes, key=lambda node: (node.start, -node.end)):
        if node.phase:
            phases_by_lane[node.lane_index].append(node)
        elif node.span:
            nodes_by_agent = calls_by_agent if node.span.is_call else prompts_by_agent
            nodes_by_agent[node.span.agent].append(node)

    lanes = run.report.phases.lanes if run.report.phases else []
    tracks = [(TimelineTrack(lane.name, index, 0), [phases_by_lane[index]]) for index, lane in enumerate(lanes)]
    for agent, name in run.agent_names.items():
        tiers = [prompts_by_agent[agent], calls_by_agent[agent]]
        if any(tiers):
            order = len(lanes) if agent == run.report.session_id else len(lanes) + 1
            tracks.append((TimelineTrack(name, order, 0, agent), tiers))
    return tracks


def _build_axis_segments(nodes: list[TraceNode], event_times: list[int]) -> list[AxisSegment]:
    """Split the axis at each long gap in which none of `nodes` starts or ends and none of `event_times` occurs."""
    # The change in the number of running calls at each timestamp.
    call_count_deltas = defaultdict(int, dict.fromkeys(event_times, 0))
    for node in nodes:
        call_count = 1 if node.span and node.span.is_call else 0
        call_count_deltas[node.start] += call_count
        call_count_deltas[_get_end_ms(node)] -= call_count
    times = sorted(call_count_deltas)
    if not times:
        return []

    active_ms = sum(min(later - earlier, _MIN_IDLE_GAP_MS) for earlier, later in pairwise(times))
    start_times, end_times = [times[0]], []
    running_call_count = 0
    for earlier, later in pairwise(times):
        running_call_count += call_count_deltas[earlier]
        min_gap_ms = _MIN_RUNNING_GAP_MS if running_call_count else _MIN_IDLE_GAP_MS
        # A gap of up to 1/40 of the active time is too narrow to be worth collapsing.
        if later - earlier > max(min_gap_ms, active_ms // 40):
            end_times.append(earlier)
            start_times.append(later)
    end_times.append(times[-1])

    # All collapsed gaps together occupy at most a fifth of the axis.
    total_length = sum(end_times) - sum(start_times)
    gap_width = max(total_length // max(4 * len(start_times), 40), 1)
    segments = []
    x = 0
    for start_ms, end_ms in zip(start_times, end_times, strict=True):
        segments.append(AxisSegment(x, end_ms - start_ms, start_ms))
        x += end_ms - start_ms + gap_width
    return segments
