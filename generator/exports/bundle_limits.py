"""The limits of a share bundle: previews of 2 KiB, 1,000 steps, and no control characters."""

from collections.abc import Collection, Iterable, Mapping
from itertools import chain
from typing import Any

from ..common.json_io import JsonObject
from ..common.text import get_text_prefix, strip_ansi_escapes, strip_control_characters
from ..schema.bundle import BundleLimits

MAX_PREVIEW_BYTES = BundleLimits().preview_limit_bytes
MAX_STEPS = BundleLimits().max_nodes
PREVIEW_KEYS = ("input_preview", "output_preview", "error_preview")


def sanitize_strings(tree: JsonObject) -> None:
    """Remove ANSI escapes and control characters from every string value in `tree`, in place."""
    containers: list[Any] = [tree]
    while containers:
        container = containers.pop()
        for key, value in container.items() if isinstance(container, dict) else enumerate(container):
            if isinstance(value, str):
                container[key] = strip_control_characters(strip_ansi_escapes(value))
            elif isinstance(value, dict | list):
                containers.append(value)


def truncate_preview(preview: JsonObject) -> None:
    """Truncate `preview["text"]` to `MAX_PREVIEW_BYTES` at a character boundary, and record that in `preview`."""
    encoded_text = (preview.get("text") or "").encode()
    if len(encoded_text) > MAX_PREVIEW_BYTES:
        character_count = len(encoded_text[:MAX_PREVIEW_BYTES].decode(errors="ignore"))
        preview["text"] = get_text_prefix(preview["text"], character_count)
        preview["truncated"] = True
        preview["source_bytes"] = preview.get("source_bytes") or len(encoded_text)


def select_steps[Key](parents: Mapping[Key, Key | None], preferred: Iterable[Key], max_count: int) -> Collection[Key]:
    """Return at most `max_count` steps of the forest `parents`, each with all its ancestors.

    The steps in `preferred` are selected first, then the others in order.
    """
    if len(parents) <= max_count:
        return parents.keys()
    selected: set[Key] = set()
    for candidate in chain(preferred, parents):
        unselected_path = []
        step: Key | None = candidate
        while step is not None and step not in selected:
            unselected_path.append(step)
            step = parents[step]
        unselected_path.reverse()
        selected.update(unselected_path[: max_count - len(selected)])
        if len(selected) == max_count:
            break
    return selected
