"""The fields of a report that follow from its other fields. Assembling and merging both recompute them."""

from ..common.json_io import JsonObject
from ..schema.identifiers import build_forest


def update_derived_fields(tree: JsonObject) -> None:
    """In the report `tree`, extend each span's `end_ms` over its descendants, sort `writes`, and update `totals`."""
    spans_by_id = {span["i"]: span for span in tree["spans"]}
    end_times = {span_id: span["end_ms"] or span["start_ms"] for span_id, span in spans_by_id.items()}
    forest = build_forest({span_id: span["parent"] for span_id, span in spans_by_id.items()})
    # In reverse, each span comes before its parent.
    for span_id, (parent_id, _) in reversed(forest.items()):
        span = spans_by_id[span_id]
        span["parent"] = parent_id
        if span["end_ms"] is not None:
            span["end_ms"] = end_times[span_id]
        if parent_id is not None:
            end_times[parent_id] = max(end_times[parent_id], end_times[span_id])
    tree["writes"].sort(key=lambda write: (write["time"], write["op"]))
    tree["totals"].update({key: len(tree[key]) for key in ("writes", "spans", "agents")})
