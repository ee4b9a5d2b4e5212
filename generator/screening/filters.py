"""Removes kinds of content from a document, for `screen.drop` and for size limits.

Whatever the `runshelf` key adds to a removed item is removed with it.
"""

from collections.abc import Callable

from ..common.json_io import JsonObject
from ..config.settings import DroppableContent

#: By `screen.drop` value, the message kinds to remove. A subagent's instruction is its call's argument, and a notice
#: can be the output of a shell command that the user ran.
_MESSAGE_KINDS = {
    "thinking": ("thinking",),
    "replies": ("reply",),
    "context": ("context", "summary"),
    "arguments": ("instruction",),
    "output": ("notice",),
}
_CONTENT_TYPES = {"read_text": "read", "output": "output", "diffs": "change"}
_PREVIEW_KEYS = {"arguments": ("input_preview",), "output": ("output_preview", "error_preview")}


def drop_from_report(tree: JsonObject, kind: DroppableContent) -> None:
    """Remove the content of `kind` from the report `tree`, and list `kind` in its `truncated` field."""
    filter_extras(tree, "messages", lambda message: message["kind"] not in _MESSAGE_KINDS.get(kind, ()))
    if kind in _CONTENT_TYPES:
        remove_content(tree, _CONTENT_TYPES[kind])
    if kind == "output":
        for span in tree["spans"]:
            span["message"] = None
    if kind == "arguments":
        _drop_arguments(tree)
    record_truncation(tree, kind)


def drop_from_bundle(tree: JsonObject, kind: DroppableContent) -> None:
    """Redact the previews of `kind` in the bundle `tree`, and say so in its `notes`. Other kinds have no preview."""
    if kind not in _PREVIEW_KEYS:
        return
    for node in tree["nodes"]:
        for key in _PREVIEW_KEYS[kind]:
            if node.get(key, {}).get("text") is not None:
                node[key] = {"state": "redacted", "text": None, "truncated": False, "source_bytes": None}
    note = f"The site's settings leave out each step's {'input' if kind == 'arguments' else 'output and error'}."
    if note not in tree.setdefault("notes", []):
        tree["notes"].append(note)


def remove_other_commits(tree: JsonObject, own_shas: set[str]) -> bool:
    """Remove each commit that is not in `own_shas` from the report `tree`. Return whether there were any."""
    instants, commits = tree.get("instants", []), _get_extras(tree, "commits")
    other_shas = {item.get("sha") for item in (*instants, *commits)} - {None, *own_shas}
    if other_shas:
        tree["instants"] = [instant for instant in instants if instant.get("sha") not in other_shas]
        filter_extras(tree, "commits", lambda commit: commit["sha"] not in other_shas)
    return bool(other_shas)


def filter_extras(tree: JsonObject, key: str, predicate: Callable[[JsonObject], bool]) -> None:
    """Keep only the items of the list `runshelf[key]` in `tree` for which `predicate` is true."""
    if key in (tree.get("runshelf") or ()):
        tree["runshelf"][key] = list(filter(predicate, _get_extras(tree, key)))


def remove_content(tree: JsonObject, content_type: str | None = None) -> None:
    """Remove each call's content of `content_type`, or of any type for None, from the report `tree`.

    This includes the lines beyond the report's limit, the call's images, and a background call's answers.
    """

    def is_selected(content: JsonObject | None) -> bool:
        return content is not None and content_type in (None, content["type"])

    cleared_indexes = set()
    for span in tree["spans"]:
        if is_selected(span.get("content")):
            span["content"] = None
            cleared_indexes.add(span["i"])
    for extras in _get_extras(tree, "spans"):
        keys = ["saved", "answers"] if content_type in (None, "output") else []
        if extras["i"] in cleared_indexes or is_selected(extras.get("rest")):
            keys += ["rest", "saved"]
        for key in keys:
            extras.pop(key, None)
        for change in extras.get("changes", ()):
            if is_selected(change.get("content")):
                del change["content"]
        if extras["i"] in cleared_indexes:
            _clear_item_images(extras)


def clear_images(tree: JsonObject) -> bool:
    """Empty the `data` of every attached image in the report `tree`. Returns whether any had data."""
    items = [*_get_extras(tree, "spans"), *_get_extras(tree, "messages")]
    return sum(map(_clear_item_images, items)) > 0


def remove_unknown_records(tree: JsonObject) -> bool:
    """Remove the unknown records, which may hold any kind of content, from `tree`. Returns whether it had any."""
    return (tree.get("runshelf") or {}).pop("unknown_records", None) is not None


def record_truncation(tree: JsonObject, name: str) -> None:
    """Add `name` to the `truncated` list of the report `tree`, also if there was nothing to remove."""
    if name not in tree.setdefault("truncated", []):
        tree["truncated"].append(name)


def _get_extras(tree: JsonObject, key: str) -> list[JsonObject]:
    items: list[JsonObject] = (tree.get("runshelf") or {}).get(key, [])
    return items


def _clear_item_images(item: JsonObject) -> int:
    """Empty the images of a message or of a span's extras, and return how many had data."""
    images = [image for image in item.get("images", ()) if image.get("data")]
    for image in images:
        image["data"] = ""
    return len(images)


def _drop_arguments(tree: JsonObject) -> None:
    """Remove each call's arguments, and the call names and subagent labels that repeat them."""
    for span in tree["spans"]:
        if span["kind"] != "prompt":
            name = f"{span['tool']} {span.get('file') or ''}".rstrip()
            span.update(args=[], name=name, detail=name, symbol=None)
    for extras in _get_extras(tree, "spans"):
        extras.pop("command", None)
    for agent in tree.get("agents", ()):
        if agent["id"] != tree["session_id"]:
            agent["label"] = agent["id"]
