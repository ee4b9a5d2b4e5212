"""Converts any document to the version 1 bundle that `runshelf share` writes."""

from .. import __version__
from ..analysis.bundle_steps import build_step_tree
from ..analysis.run import Run
from ..common.json_io import JsonObject, convert_tree
from ..config.settings import Settings
from ..schema.bundle import BUNDLE_KIND, Bundle
from ..schema.document import Document, validate_document
from ..screening.screener import get_screener
from .bundle import build_bundle, get_bundle_excerpt, mark_as_excerpt
from .bundle_limits import MAX_PREVIEW_BYTES, MAX_STEPS, PREVIEW_KEYS, sanitize_strings, select_steps, truncate_preview
from .redaction import redact_bundle


def build_share_bundle(
    document: Document, settings: Settings, *, redact: bool = False, screened: bool = True
) -> Document:
    """Return the report or bundle `document` as a bundle within the size limits.

    `redact` removes all payloads, and `screened` masks secrets. The tree of a bundle is modified and reused, so that
    its unknown keys are preserved.
    """
    if isinstance(document.model, Bundle):
        tree = document.tree
        _apply_step_limit(tree, document.model)
    else:
        tree = build_bundle(Run(document.model, settings))
    for node in tree["nodes"]:
        for key in PREVIEW_KEYS:
            truncate_preview(node.get(key, {}))
    sanitize_strings(tree)
    if screened:
        # Screen again: previews join texts that were separate, and truncate others.
        get_screener(settings.screen).mask_tree(tree)
    if redact:
        excerpt = get_bundle_excerpt(tree)
        tree = redact_bundle(convert_tree(tree, Bundle))
        if excerpt:
            mark_as_excerpt(tree, excerpt)
    return validate_document(tree | {"kind": BUNDLE_KIND, "generated_by": f"runshelf share (Runshelf {__version__})"})


def _apply_step_limit(tree: JsonObject, bundle: Bundle) -> None:
    """Reduce `tree`, the raw form of `bundle`, to `MAX_STEPS` steps, and update its `limits`."""
    limits = tree.setdefault("limits", {})
    limits["preview_limit_bytes"] = min(bundle.limits.preview_limit_bytes, MAX_PREVIEW_BYTES)
    limits["max_nodes"] = min(bundle.limits.max_nodes, MAX_STEPS)
    limits["nodes_omitted"] = bundle.limits.nodes_omitted + max(len(bundle.nodes) - MAX_STEPS, 0)
    if len(bundle.nodes) <= MAX_STEPS:
        return
    steps = build_step_tree(bundle)
    preferred = [step for step in steps if step.node.id == bundle.root_id]
    preferred += [step for step in steps if step.node.status == "failed"]
    selected = select_steps({step: step.parent for step in steps}, preferred, MAX_STEPS)
    removed_ids = {node.id for node in bundle.nodes} - {step.node.id for step in selected}
    tree["nodes"] = [tree["nodes"][index] for index in sorted(step.index for step in selected)]
    tree["edges"] = [edge for edge in tree.get("edges", ()) if removed_ids.isdisjoint((edge["from"], edge["to"]))]
