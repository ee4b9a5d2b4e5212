"""Exports a run as Chrome trace events, for Perfetto and chrome://tracing."""

from collections import defaultdict
from collections.abc import Iterator
from heapq import heappop, heappush
from typing import NamedTuple

from ..analysis.run import DocumentView
from ..common.json_io import JsonObject, serialize_json
from ..schema.report import Instant
from .trace import INFERENCE_KIND, Trace, TraceSlice, build_trace, clamp_timestamp

_PROCESS_ID = 1


class _ViewerThread(NamedTuple):
    """One row of the trace viewer. Row 0 is an agent's main thread, and the others hold its parallel calls."""

    agent: str
    row: int


class _RowAllocator:
    """Assigns one agent's slices to rows.

    Viewers drop a slice that starts inside another slice of its thread and ends after it, so that needs another row.
    """

    def __init__(self) -> None:
        #: For each row, the end times of its open slices, outermost first.
        self._open_ends: list[list[int]] = [[]]
        #: A heap of `(time at which the row becomes free, row)` for every row but the first.
        self._release_times: list[tuple[int, int]] = []

    def assign_row(self, time_slice: TraceSlice, parent_row: int) -> int:
        """Return `parent_row` if `time_slice` nests there, else row 0, else a free row. Call in order of start."""
        for row in (parent_row, 0):
            open_ends = self._open_ends[row]
            while open_ends and open_ends[-1] <= time_slice.start_ms:
                open_ends.pop()
            # An empty row other than 0 may only be taken through the heap.
            fits = time_slice.end_ms <= open_ends[-1] if open_ends else row == 0
            if fits:
                open_ends.append(time_slice.end_ms)
                return row
        if self._release_times and self._release_times[0][0] <= time_slice.start_ms:
            _, row = heappop(self._release_times)
        else:
            row = len(self._open_ends)
            self._open_ends.append([])
        self._open_ends[row] = [time_slice.end_ms]
        heappush(self._release_times, (time_slice.end_ms, row))
        return row


def export_chrome_trace(view: DocumentView, agent: str | None = None) -> bytes:
    """Return `view` as trace event JSON. `agent` restricts it to the subtree of the agent whose ID starts with that."""
    trace = build_trace(view, agent)
    _end_responses_at_first_call(trace.slices)
    # Of two slices with the same start, the longer must come first in order to contain the other.
    slices = sorted(trace.slices, key=lambda time_slice: (time_slice.start_ms, -time_slice.end_ms))
    threads_by_key = _assign_threads(slices)
    agent_indexes = {agent_id: index for index, agent_id in enumerate(trace.agent_names)}
    display_order = sorted(set(threads_by_key.values()), key=lambda thread: (agent_indexes[thread.agent], thread.row))
    # Main threads get the lowest IDs, so that parallel calls do not change them.
    thread_ids = {thread: tid for tid, thread in enumerate(sorted(display_order, key=lambda t: t.row > 0), 1)}

    events = list(_iter_metadata_events(trace, thread_ids, display_order))
    events += _iter_slice_events(slices, {key: thread_ids[thread] for key, thread in threads_by_key.items()})
    for instant in trace.instants:
        events.append(_build_instant_event(instant, thread_ids.get(_ViewerThread(instant.agent or "", 0))))
    return serialize_json({"traceEvents": events, "displayTimeUnit": "ms"}) + b"\n"


def _end_responses_at_first_call(slices: list[TraceSlice]) -> None:
    """Shorten each response that is still streaming when its first call starts, so that both fit on one row."""
    responses = {time_slice.key: time_slice for time_slice in slices if time_slice.kind == INFERENCE_KIND}
    for time_slice in slices:
        if response := responses.get(time_slice.response_key or ""):
            response.end_ms = min(response.end_ms, time_slice.start_ms)


def _assign_threads(slices: list[TraceSlice]) -> dict[str, _ViewerThread]:
    """Return the thread of each of `slices`, by key."""
    allocators: dict[str, _RowAllocator] = defaultdict(_RowAllocator)
    threads: dict[str, _ViewerThread] = {}
    for time_slice in slices:
        parent = threads.get(time_slice.parent_key or "")
        parent_row = parent.row if parent and parent.agent == time_slice.agent else 0
        row = allocators[time_slice.agent].assign_row(time_slice, parent_row)
        threads[time_slice.key] = _ViewerThread(time_slice.agent, row)
    return threads


def _iter_metadata_events(
    trace: Trace, thread_ids: dict[_ViewerThread, int], display_order: list[_ViewerThread]
) -> Iterator[JsonObject]:
    def build_event(event_name: str, **args: str | int) -> JsonObject:
        return {"ph": "M", "name": event_name, "pid": _PROCESS_ID, "args": args}

    yield build_event("process_name", name=f"session {trace.session_id}")
    for thread, tid in thread_ids.items():
        suffix = f" (parallel {thread.row})" if thread.row else ""
        yield build_event("thread_name", name=trace.agent_names[thread.agent] + suffix) | {"tid": tid}
    if any(thread.row for thread in display_order):
        for index, thread in enumerate(display_order, 1):
            yield build_event("thread_sort_index", sort_index=index) | {"tid": thread_ids[thread]}


def _iter_slice_events(slices: list[TraceSlice], thread_ids: dict[str, int]) -> Iterator[JsonObject]:
    """Yield a complete event for each slice, and a flow arrow from each delegation to its agent's first call."""

    def locate_start(time_slice: TraceSlice) -> JsonObject:
        return {"pid": _PROCESS_ID, "tid": thread_ids[time_slice.key], "ts": time_slice.start_ms * 1000}

    first_calls = {call.agent: call for call in reversed(slices) if call.kind not in ("prompt", INFERENCE_KIND)}
    span_index = 0
    for time_slice in slices:
        args = time_slice.attributes
        if time_slice.error is not None:
            args = args | {"error": True, "message": time_slice.error}
        yield {
            "ph": "X",
            "name": time_slice.name,
            "cat": time_slice.kind,
            **locate_start(time_slice),
            "dur": (time_slice.end_ms - time_slice.start_ms) * 1000,
            "args": args,
        }
        if time_slice.child_agent in first_calls and time_slice.child_agent != time_slice.agent:
            flow = {"name": "delegate", "cat": "delegate", "id": span_index}
            yield {"ph": "s", **flow, **locate_start(time_slice)}
            yield {"ph": "f", "bp": "e", **flow, **locate_start(first_calls[time_slice.child_agent])}
        if time_slice.kind != INFERENCE_KIND:
            span_index += 1


def _build_instant_event(instant: Instant, thread_id: int | None) -> JsonObject:
    """Return an event on the thread `thread_id`, or a global event if that is None."""
    short_sha = (instant.sha or "")[: 7 if instant.kind == "commit" else 12]
    return {
        "ph": "i",
        "name": " ".join(filter(None, (instant.kind, short_sha, instant.subject))),
        "pid": _PROCESS_ID,
        "tid": thread_id or 0,
        "ts": clamp_timestamp(instant.t_ms) * 1000,
        "s": "t" if thread_id else "g",
    }
