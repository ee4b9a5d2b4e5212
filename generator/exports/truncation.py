"""Truncates a report to a size limit by removing one kind of content at a time."""

from collections.abc import Callable
from functools import partial

from ..common.json_io import JsonObject, serialize_json
from ..schema.extras import CONVERSATION_MESSAGE_KINDS
from ..schema.identifiers import build_forest
from ..screening.filters import clear_images, filter_extras, record_truncation, remove_content

#: The span kinds that the `other_spans` step keeps.
_RETAINED_SPAN_KINDS = ("prompt", "read", "write", "delegate")


def truncate_report(tree: JsonObject, max_bytes: int) -> bool:
    """Apply `TRUNCATION_STEPS` to the valid report `tree`, in place, until its compact JSON fits in `max_bytes`.

    Return whether it fits. Each step that applies to it and ran is recorded in `tree["truncated"]`.
    """
    for name, apply_step in TRUNCATION_STEPS.items():
        if len(serialize_json(tree)) <= max_bytes:
            return True
        if name == "inferences" and name not in tree:
            continue
        apply_step(tree)
        record_truncation(tree, name)
    return len(serialize_json(tree)) <= max_bytes


def _remove_unwritten_file_symbols(tree: JsonObject) -> None:
    written_paths = {write["file"] for write in tree.get("writes", ())}
    for file in tree.get("files", ()):
        if not file.get("symbols_written") and file["path"] not in written_paths:
            file["symbols"] = []


def _remove_read_text(tree: JsonObject) -> None:
    remove_content(tree, "read")
    clear_images(tree)


def _remove_output(tree: JsonObject) -> None:
    remove_content(tree, "output")
    filter_extras(tree, "messages", lambda message: message["kind"] in CONVERSATION_MESSAGE_KINDS)


def _clear_span_list(key: str, tree: JsonObject) -> None:
    for span in tree["spans"]:
        if key in span:
            span[key] = []


def _remove_phase_attributes(tree: JsonObject) -> None:
    timeline = tree.get("phases") or {}
    phases = [phase for lane in timeline.get("lanes", ()) for phase in lane["spans"]]
    for item in (*phases, *timeline.get("markers", ())):
        item["attrs"] = []


def _remove_other_spans(tree: JsonObject) -> None:
    writer_ids = {write.get("span") for write in tree.get("writes", ())}
    retained = [span for span in tree["spans"] if span["kind"] in _RETAINED_SPAN_KINDS or span["i"] in writer_ids]
    removed_ids = {span["i"] for span in tree["spans"]} - {span["i"] for span in retained}
    # The children of a removed span move to its nearest retained ancestor.
    retained_ancestors: dict[int | None, int | None] = {}
    for i, (parent_id, _) in build_forest({span["i"]: span.get("parent") for span in tree["spans"]}).items():
        if i in removed_ids:
            retained_ancestors[i] = retained_ancestors.get(parent_id, parent_id)
    for span in retained:
        if span.get("parent") in retained_ancestors:
            span["parent"] = retained_ancestors[span["parent"]]
    tree["spans"] = retained
    filter_extras(tree, "spans", lambda extras: extras["i"] not in removed_ids)
    filter_extras(tree, "messages", lambda message: False)


#: In the order in which they are applied, by their names in a report's `truncated` list.
TRUNCATION_STEPS: dict[str, Callable[[JsonObject], None]] = {
    "unwritten_file_symbols": _remove_unwritten_file_symbols,
    "read_text": _remove_read_text,
    "output": _remove_output,
    "span_reads": partial(_clear_span_list, "read"),
    "arguments": partial(_clear_span_list, "args"),
    "phase_attrs": _remove_phase_attributes,
    "inferences": lambda tree: tree.update(inferences=[]),
    "diffs": remove_content,
    "other_spans": _remove_other_spans,
}
