"""Exports a run as one OTLP/JSON `ExportTraceServiceRequest`. Unlike protobuf JSON, OTLP/JSON has hexadecimal IDs."""

import hashlib
from bisect import bisect_left
from collections import defaultdict
from itertools import accumulate

from .. import __version__
from ..analysis.run import DocumentView
from ..common.json_io import JsonObject, serialize_json
from ..schema.report import Instant
from .trace import (
    INFERENCE_KIND,
    Attributes,
    AttributeValue,
    Trace,
    TraceSlice,
    build_trace,
    clamp_timestamp,
    drop_null_attributes,
)

_SPAN_KIND_INTERNAL, _SPAN_KIND_CLIENT = 1, 3
_STATUS_UNSET, _STATUS_ERROR = 0, 2


def export_otlp_trace(view: DocumentView, agent: str | None = None) -> bytes:
    """Return `view` as OTLP/JSON. `agent` restricts it to the subtree of the agent whose ID starts with that."""
    trace = build_trace(view, agent)
    session_id = trace.session_id
    trace_id = _compute_id(32, "trace", session_id)
    # The key None is the root span, which represents the session.
    span_ids: dict[str | None, str] = {None: _compute_id(16, "root", session_id)}
    for time_slice in trace.slices:
        span_ids[time_slice.key] = _compute_id(16, "span", session_id, time_slice.key)
    events = _group_events(trace)

    def encode_span(time_slice: TraceSlice) -> JsonObject:
        error = time_slice.error
        span: JsonObject = {
            "traceId": trace_id,
            "spanId": span_ids[time_slice.key],
            "parentSpanId": span_ids[time_slice.parent_key],
            "name": time_slice.name,
            "kind": _SPAN_KIND_CLIENT if time_slice.kind == INFERENCE_KIND else _SPAN_KIND_INTERNAL,
            "startTimeUnixNano": _encode_time(time_slice.start_ms),
            "endTimeUnixNano": _encode_time(time_slice.end_ms),
            "attributes": _encode_attributes(time_slice.attributes),
            "status": {"code": _STATUS_UNSET} if error is None else {"code": _STATUS_ERROR, "message": error},
        }
        if time_slice.key in events:
            span["events"] = events[time_slice.key]
        if time_slice.response_key is not None:
            span["links"] = [{"traceId": trace_id, "spanId": span_ids[time_slice.response_key]}]
        return span

    start_ms, end_ms = _get_session_time_range(trace)
    root = {
        "traceId": trace_id,
        "spanId": span_ids[None],
        "name": f"session {session_id}",
        "kind": _SPAN_KIND_INTERNAL,
        "startTimeUnixNano": _encode_time(start_ms),
        "endTimeUnixNano": _encode_time(end_ms),
        "attributes": _encode_attributes({"session.id": session_id}),
        "status": {"code": _STATUS_UNSET},
        "events": events.get(None, []),
    }
    scope = {"scope": {"name": "runshelf", "version": __version__}, "spans": [root, *map(encode_span, trace.slices)]}
    resource = {"attributes": _encode_attributes({"service.name": "runshelf", "session.id": session_id})}
    return serialize_json({"resourceSpans": [{"resource": resource, "scopeSpans": [scope]}]}) + b"\n"


def _get_session_time_range(trace: Trace) -> tuple[int, int]:
    """Return the time range of the prompts and calls or, if there are none, of the responses or the instants."""
    slices = [time_slice for time_slice in trace.slices if time_slice.kind != INFERENCE_KIND] or trace.slices
    times = [time_ms for time_slice in slices for time_ms in (time_slice.start_ms, time_slice.end_ms)]
    times = times or [clamp_timestamp(instant.t_ms) for instant in trace.instants] or [0]
    return min(times), max(times)


def _group_events(trace: Trace) -> dict[str | None, list[JsonObject]]:
    """Return the instants as events, by the key of the first prompt that contains each, or None if no prompt does."""
    prompts = [time_slice for time_slice in trace.slices if time_slice.kind == "prompt"]
    prompts.sort(key=lambda prompt: prompt.start_ms)
    running_max_ends = list(accumulate((prompt.end_ms for prompt in prompts), max))
    events = defaultdict(list)
    for instant in trace.instants:
        index = bisect_left(running_max_ends, instant.t_ms)
        is_in_prompt = index < len(prompts) and prompts[index].start_ms <= instant.t_ms
        events[prompts[index].key if is_in_prompt else None].append(_encode_event(instant))
    return events


def _encode_event(instant: Instant) -> JsonObject:
    sha_key = "ambits.snapshot.id" if instant.kind == "snapshot" else "vcs.ref.head.revision"
    attributes = drop_null_attributes(
        {sha_key: instant.sha, "ambits.commit.subject": instant.subject, "gen_ai.agent.id": instant.agent}
    )
    return {
        "timeUnixNano": _encode_time(clamp_timestamp(instant.t_ms)),
        "name": instant.kind,
        "attributes": _encode_attributes(attributes),
    }


def _encode_attributes(attributes: Attributes) -> list[JsonObject]:
    return [_encode_attribute(key, value) for key, value in attributes.items()]


def _encode_attribute(key: str, value: AttributeValue) -> JsonObject:
    match value:
        case bool():
            return {"key": key, "value": {"boolValue": value}}
        case int() if abs(value) < 2**63:
            return {"key": key, "value": {"intValue": str(value)}}
        case float():
            return {"key": key, "value": {"doubleValue": value}}
        case _:
            return {"key": key, "value": {"stringValue": str(value)}}


def _compute_id(digit_count: int, *parts: str) -> str:
    return hashlib.sha256(serialize_json(parts)).hexdigest()[:digit_count]


def _encode_time(time_ms: int) -> str:
    return str(time_ms * 1_000_000)
