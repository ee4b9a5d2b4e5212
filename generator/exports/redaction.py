"""Rebuilds a bundle from an allowlist of fields that carry no payload. Every other field is dropped."""

import hashlib
import re
from collections import Counter

import msgspec
from msgspec import structs

from ..common.json_io import JsonObject
from ..schema.bundle import Bundle, Edge, Node, Preview, build_accuracy_notes

#: An ID, a code, a timestamp or a tool name: one word that is neither a path nor a URL.
_IDENTIFIER = re.compile(r"[A-Za-z0-9_][A-Za-z0-9_.:+-]{0,99}")
_MODEL_LIST = re.compile(r"\w[\w.:@/\[\]-]{0,99}(?:, \w[\w.:@/\[\]-]{0,99})*", re.ASCII)
_ATFGRAPH_PRODUCT = re.compile(r"ATFGraph(?: vNext)?")
_STATES_WITHOUT_TEXT = ("absent", "empty", "unavailable")


def redact_bundle(bundle: Bundle) -> JsonObject:
    """Return a new bundle with the graph, statuses, times and usage of `bundle`, and none of its free text."""
    status_counts: Counter[str] = Counter()
    for status, count in bundle.totals.status_counts.items():
        status_counts[_redact_status(status)] += count
    totals = structs.replace(
        bundle.totals, status=_redact_status(bundle.totals.status), status_counts=dict(status_counts)
    )
    root_id = _redact_id(bundle.root_id)
    redacted = Bundle(
        bundle_version=1,
        product=bundle.product if _ATFGRAPH_PRODUCT.fullmatch(bundle.product) else "",
        path_id=_redact_id(bundle.path_id or bundle.root_id),
        root_id=root_id,
        title=bundle.title if _has_generated_title(bundle) else f"Run {root_id}",
        generated_at=_keep_identifier(bundle.generated_at) or "",
        redacted=True,
        limits=bundle.limits,
        totals=totals,
        nodes=[_redact_node(node) for node in bundle.nodes],
        edges=[Edge(_redact_id(edge.source), _redact_id(edge.to)) for edge in bundle.edges],
        notes=build_accuracy_notes(bundle.cost_is_estimate, bundle.lower_bounds),
    )
    tree: JsonObject = msgspec.to_builtins(redacted)
    return tree


def _has_generated_title(bundle: Bundle) -> bool:
    """Return whether the title of `bundle` is ATFGraph's default, which only repeats the root's target."""
    root = next((node for node in bundle.nodes if node.id == bundle.root_id), None)
    return bool(root and _keep_identifier(root.target) and bundle.title == f"path of {root.target}")


def _redact_node(node: Node) -> Node:
    target = _keep_identifier(node.target)
    # A label is free text, unless it is the first half of an ATFGraph target.
    is_label_in_target = target == f"{node.label}.{node.capability}"
    return Node(
        id=_redact_id(node.id),
        status=_redact_status(node.status),
        step_id=node.step_id and _redact_id(node.step_id),
        parent_id=None if node.parent_id is None else _redact_id(node.parent_id),
        target=target,
        label=node.label if is_label_in_target else None,
        capability=_keep_identifier(node.capability),
        version=_keep_identifier(node.version),
        kind=_keep_identifier(node.kind),
        attempt=node.attempt,
        max_attempts=node.max_attempts,
        created_at_ms=node.created_at_ms,
        started_at_ms=node.started_at_ms,
        finished_at_ms=node.finished_at_ms,
        duration_ms=node.duration_ms,
        input_preview=_redact_preview(node.input_preview),
        output_preview=_redact_preview(node.output_preview),
        error_preview=_redact_preview(node.error_preview),
        error_code=node.error_code and (_keep_identifier(node.error_code) or "redacted"),
        model=node.model if node.model and _MODEL_LIST.fullmatch(node.model) else None,
        cost_usd=node.cost_usd,
        total_tokens=node.total_tokens,
    )


def _redact_preview(preview: Preview) -> Preview:
    return Preview(preview.state if preview.state in _STATES_WITHOUT_TEXT and not preview.text else "redacted")


def _keep_identifier(text: str | None) -> str | None:
    """Return `text` if it is an identifier, otherwise None."""
    return text if text and _IDENTIFIER.fullmatch(text) else None


def _redact_status(status: str) -> str:
    return _keep_identifier(status) or "unknown"


def _redact_id(text: str) -> str:
    return _keep_identifier(text) or hashlib.sha256(text.encode()).hexdigest()[:16]
