"""The trace tree: a harness's phases and markers and a session's spans, merged into one hierarchy."""

from bisect import bisect_left
from collections import defaultdict

from msgspec import Struct

from ..schema.report import Lane, Marker, Phase, Span
from .intervals import Interval, IntervalQuery, find_first_containing
from .run import Run

#: A prompt is compared with at most this many phases of similar duration on each side of its midpoint.
_MAX_PHASE_CANDIDATES = 50


class TraceNode(Struct, eq=False):
    """One row of the trace: a phase, a marker, a span, or a phase merged with the prompt that started it."""

    #: The part of a URL fragment after `#trace:`: a span's ID, `p<index>` for a phase, or `m<index>` for a marker.
    key: str
    start: int
    end: int
    span: Span | None = None
    phase: Phase | None = None
    marker: Marker | None = None
    lane: Lane | None = None
    lane_index: int = 0
    parent: TraceNode | None = None
    depth: int = 0
    #: The number of calls among its descendants.
    call_count: int = 0
    #: The markers that occurred during this call and name its tool.
    badges: tuple[Marker, ...] = ()

    @property
    def duration_ms(self) -> int:
        """The time from `start` to `end`."""
        return self.end - self.start

    @property
    def shows_call_count(self) -> bool:
        """Whether the row shows `call_count`. A phase that can contain calls shows it even if it is zero."""
        return self.call_count > 0 or (self.lane is not None and (self.lane.nest or self.span is not None))


def build_trace_tree(run: Run) -> list[TraceNode]:
    """Return a node for every phase, marker and span of `run`, depth first."""
    phase_nodes = _build_phase_nodes(run)
    _assign_phase_parents(phase_nodes)
    merged_nodes = _merge_prompts_into_phases(run, phase_nodes)
    span_nodes = {
        span_id: TraceNode(str(span_id), span.start_ms, run.subtree_end_ms[span_id], span)
        for span_id, span in run.spans.items()
        if span_id not in merged_nodes
    }
    nodes_by_span = span_nodes | merged_nodes
    top_level_nodes = []
    for span_id, node in span_nodes.items():
        if (parent_id := run.parent_ids[span_id]) is None:
            top_level_nodes.append(node)
        else:
            node.parent = nodes_by_span[parent_id]
    _assign_parents_by_start(top_level_nodes, [node for node in phase_nodes if node.lane and node.lane.nest])
    marker_nodes = _attach_markers(run, nodes_by_span)
    _assign_parents_by_start(marker_nodes, phase_nodes)
    return _flatten_tree(phase_nodes + marker_nodes + [span_nodes[span_id] for span_id in sorted(span_nodes)])


def _build_phase_nodes(run: Run) -> list[TraceNode]:
    """Return the phases, shortest first. Ties go to the later start, then the earlier lane, then the input order."""
    nodes: list[TraceNode] = []
    for lane_index, lane in enumerate(run.report.phases.lanes if run.report.phases else ()):
        for phase in lane.spans:
            key, end_ms = f"p{len(nodes)}", max(phase.start_ms, phase.end_ms)
            nodes.append(TraceNode(key, phase.start_ms, end_ms, phase=phase, lane=lane, lane_index=lane_index))
    return sorted(nodes, key=lambda node: (node.duration_ms, -node.start))


def _assign_phase_parents(phase_nodes: list[TraceNode]) -> None:
    """Set each phase's parent to the shortest phase that covers at least half of it and outranks it.

    A phase outranks the phases of later lanes, and the shorter phases of its own lane.
    """
    ranks = [(node.lane_index, -node.duration_ms) for node in phase_nodes]
    level_by_rank = {rank: level for level, rank in enumerate(sorted(set(ranks)))}
    # A covers half of B exactly if A contains B's midpoint and is at least half as long as B.
    # Times are doubled, so that midpoints are integers.
    doubled_durations = [2 * node.duration_ms for node in phase_nodes]
    intervals, queries = [], []
    for node, rank in zip(phase_nodes, ranks, strict=True):
        level = level_by_rank[rank]
        intervals.append(Interval(2 * node.start, 2 * node.end, level))
        queries.append(IntervalQuery(node.start + node.end, bisect_left(doubled_durations, node.duration_ms), level))
    for node, parent_index in zip(phase_nodes, find_first_containing(intervals, queries), strict=True):
        node.parent = None if parent_index is None else phase_nodes[parent_index]


def _merge_prompts_into_phases(run: Run, phase_nodes: list[TraceNode]) -> dict[int, TraceNode]:
    """Merge each prompt into an unmerged phase whose overlap with it is at least half the duration of both.

    Return the merged nodes by prompt ID. The latest lane is preferred, then the shortest phase, then the earliest.
    """
    if not phase_nodes:
        return {}
    # Such a phase is between half and twice as long as the prompt, so only three buckets can contain it. A bucket has
    # the sorted (doubled midpoint, index) of the phases whose durations have the same bit length.
    buckets: dict[int, list[tuple[int, int]]] = defaultdict(list)
    for doubled_midpoint, index in sorted((node.start + node.end, index) for index, node in enumerate(phase_nodes)):
        buckets[phase_nodes[index].duration_ms.bit_length()].append((doubled_midpoint, index))

    merged_nodes = {}
    for prompt in run.prompts:
        start_ms, end_ms = prompt.start_ms, run.subtree_end_ms[prompt.i]
        bit_length = (end_ms - start_ms).bit_length()
        candidates = []
        for bucket in (buckets[bit_length - 1], buckets[bit_length], buckets[bit_length + 1]):
            center = bisect_left(bucket, (start_ms + end_ms, 0))
            first, last = max(center - _MAX_PHASE_CANDIDATES, 0), center + _MAX_PHASE_CANDIDATES
            for bucket_index, (_, index) in enumerate(bucket[first:last], first):
                node = phase_nodes[index]
                overlap_ms = min(end_ms, node.end) - max(start_ms, node.start)
                if 2 * overlap_ms >= max(end_ms - start_ms, node.duration_ms):
                    candidates.append((-node.lane_index, node.duration_ms, node.start, index, bucket_index))
        if candidates:
            *_, index, bucket_index = min(candidates)
            node = merged_nodes[prompt.i] = phase_nodes[index]
            node.span, node.key = prompt, str(prompt.i)
            del buckets[node.duration_ms.bit_length()][bucket_index]
    return merged_nodes


def _assign_parents_by_start(nodes: list[TraceNode], phase_nodes: list[TraceNode]) -> None:
    """Set the parent of each of `nodes` to the first of `phase_nodes` that contains its start time."""
    intervals = [Interval(phase.start, phase.end) for phase in phase_nodes]
    parent_indexes = find_first_containing(intervals, [IntervalQuery(node.start) for node in nodes])
    for node, parent_index in zip(nodes, parent_indexes, strict=True):
        node.parent = None if parent_index is None else phase_nodes[parent_index]


def _attach_markers(run: Run, nodes_by_span: dict[int, TraceNode]) -> list[TraceNode]:
    """Make each marker with a `tool_name` a badge of that tool's latest running call. Return nodes for the others."""
    markers = run.report.phases.markers if run.report.phases else []
    if not markers:
        return []
    marker_indexes_by_tool: dict[str | None, list[int]] = defaultdict(list)
    for index, marker in enumerate(markers):
        tool_name = next((attribute.value for attribute in marker.attrs if attribute.key == "tool_name"), None)
        marker_indexes_by_tool[tool_name].append(index)
    calls_by_tool: dict[str | None, list[Span]] = defaultdict(list)
    for span in sorted(run.spans.values(), key=lambda span: -span.start_ms):
        calls_by_tool[span.tool].append(span)

    unattached_indexes = []
    badges: dict[TraceNode, list[Marker]] = defaultdict(list)
    for tool_name, marker_indexes in marker_indexes_by_tool.items():
        calls = calls_by_tool[tool_name]
        intervals = [
            Interval(span.start_ms, span.start_ms if span.end_ms is None else run.subtree_end_ms[span.i])
            for span in calls
        ]
        queries = [IntervalQuery(markers[index].t_ms) for index in marker_indexes]
        for index, call_index in zip(marker_indexes, find_first_containing(intervals, queries), strict=True):
            if call_index is None:
                unattached_indexes.append(index)
            else:
                badges[nodes_by_span[calls[call_index].i]].append(markers[index])
    for node, attached_markers in badges.items():
        node.badges = tuple(attached_markers)
    return [
        TraceNode(f"m{index}", markers[index].t_ms, markers[index].t_ms, marker=markers[index])
        for index in sorted(unattached_indexes)
    ]


def _flatten_tree(nodes: list[TraceNode]) -> list[TraceNode]:
    """Return `nodes` depth first, with `depth` and `call_count` set. Siblings sort by start, then longest first."""
    children: dict[TraceNode | None, list[TraceNode]] = defaultdict(list)
    for node in sorted(nodes, key=lambda node: (node.start, -node.end)):
        children[node.parent].append(node)
    ordered_nodes = []
    stack = children[None][::-1]
    while stack:
        node = stack.pop()
        node.depth = node.parent.depth + 1 if node.parent else 0
        ordered_nodes.append(node)
        stack.extend(reversed(children.get(node, ())))
    for node in reversed(ordered_nodes):
        if node.parent:
            node.parent.call_count += node.call_count + (1 if node.span and node.span.is_call else 0)
    return ordered_nodes
