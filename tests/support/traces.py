"""Parses exported traces as their consumers do."""

import json
from base64 import b64encode
from collections import defaultdict

from google.protobuf import json_format
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from .documents import T0


def parse_otlp_request(data):
    """Parse `data` strictly as the official message. OTLP/JSON has hex IDs where the JSON of protobuf has base64."""

    def convert_ids_to_base64(value):
        for key, size in (("traceId", 16), ("spanId", 8), ("parentSpanId", 8)):
            if key in value:
                id = bytes.fromhex(value[key])
                assert len(id) == size and any(id)
                value[key] = b64encode(id).decode()
        return value

    return json_format.ParseDict(json.loads(data, object_hook=convert_ids_to_base64), ExportTraceServiceRequest())


def parse_otlp_spans(data):
    """Assert that the spans in `data` form one tree, and return them with the root first."""
    [resource] = parse_otlp_request(data).resource_spans
    [scope] = resource.scope_spans
    root, *descendants = scope.spans
    assert root.parent_span_id == b""
    span_ids = {root.span_id}
    for span in descendants:
        assert span.trace_id == root.trace_id
        assert span.parent_span_id in span_ids and span.span_id not in span_ids
        assert span.start_time_unix_nano <= span.end_time_unix_nano
        span_ids.add(span.span_id)
    assert all(link.span_id in span_ids for span in descendants for link in span.links)
    return [root, *descendants]


def get_attributes(message):
    return {pair.key: getattr(pair.value, pair.value.WhichOneof("value")) for pair in message.attributes}


def get_interval_seconds(span):
    """Return the start and the end of `span` in seconds after `T0`."""
    return tuple((time - T0 * 10**6) / 10**9 for time in (span.start_time_unix_nano, span.end_time_unix_nano))


def get_chrome_events(data, phase):
    return [event for event in json.loads(data)["traceEvents"] if event["ph"] == phase]


def find_overlapping_slices(data):
    """Return the names of the slices that a viewer drops, which start inside another slice and end after it."""
    threads, dropped = defaultdict(list), []
    for event in sorted(get_chrome_events(data, "X"), key=lambda event: event["ts"]):
        end = event["ts"] + event["dur"]
        if any(event["ts"] < earlier_end < end for earlier_end in threads[event["tid"]]):
            dropped.append(event["name"])
        threads[event["tid"]].append(end)
    return dropped
