"""Combining the masks of two screened versions of the same JSON value.

Neither version is authoritative. The log may have lost the text that identified a secret, and the stored version may
predate a rule. A mask in either version therefore stays, unless the incoming version shows that it hides a value
in `screen.allow`.
"""

import re
from collections import Counter
from collections.abc import Sequence
from difflib import SequenceMatcher
from itertools import accumulate
from typing import Any, cast

from ..common.text import MASK_PATTERN, strip_mask_numbers

_TOKEN = re.compile(rf"{MASK_PATTERN.pattern}|\w+|\W")
#: Alignment is quadratic in the worst case. A line with more tokens than this keeps its stored text.
_MAX_ALIGNED_TOKENS = 20_000


def merge_masks[Value](stored: Value, incoming: Value, allowed_values: Sequence[str]) -> Value:
    """Return `stored` with the masks of `incoming` added, and with the masks of `allowed_values` removed.

    Neither argument is modified. Where the two differ in structure, `stored` is returned as it is.
    """
    # A report stores long texts as lists of lines.
    allowed_lines = [line for value in allowed_values for line in value.splitlines() if line]
    return cast(Value, _merge_values(stored, incoming, allowed_lines))


def _merge_values(stored: Any, incoming: Any, allowed_values: list[str]) -> Any:
    if stored == incoming:
        return stored
    if isinstance(stored, dict) and isinstance(incoming, dict):
        return {key: _merge_values(value, incoming.get(key), allowed_values) for key, value in stored.items()}
    if isinstance(stored, list) and isinstance(incoming, list | tuple) and len(stored) == len(incoming):
        return [_merge_values(old, new, allowed_values) for old, new in zip(stored, incoming, strict=True)]
    if isinstance(stored, str) and isinstance(incoming, str):
        if "\n" in stored and stored.count("\n") == incoming.count("\n"):
            return "\n".join(_merge_values(stored.split("\n"), incoming.split("\n"), allowed_values))
        return _merge_texts(stored, incoming, allowed_values)
    return stored


def _merge_texts(stored: str, incoming: str, allowed_values: list[str]) -> str:
    stored_masks, incoming_masks = Counter(MASK_PATTERN.findall(stored)), Counter(MASK_PATTERN.findall(incoming))
    allowed_offsets = _find_allowed_offsets(incoming, allowed_values)
    if not stored_masks:
        return incoming if incoming_masks else stored
    if not allowed_offsets and incoming_masks <= stored_masks:
        return stored

    stored_tokens, incoming_tokens = _TOKEN.findall(stored), _TOKEN.findall(incoming)
    if max(len(stored_tokens), len(incoming_tokens)) > _MAX_ALIGNED_TOKENS:
        return stored
    offsets = [0, *accumulate(map(len, incoming_tokens))]
    pieces = []
    for _, stored_start, stored_end, start, end in SequenceMatcher(None, stored_tokens, incoming_tokens).get_opcodes():
        stored_piece = "".join(stored_tokens[stored_start:stored_end])
        incoming_piece = incoming[offsets[start] : offsets[end]]
        unallowed_text = "".join(
            character
            for offset, character in enumerate(incoming_piece, offsets[start])
            if offset not in allowed_offsets
        )
        is_restored = unallowed_text != incoming_piece and unallowed_text == MASK_PATTERN.sub("", stored_piece)
        pieces.append(incoming_piece if is_restored else _select_masked_piece(stored_piece, incoming_piece))
    return "".join(pieces)


def _find_allowed_offsets(text: str, allowed_values: list[str]) -> set[int]:
    """Return the offsets of the characters of `text` that are part of an allowed value."""
    matches = (match for value in allowed_values for match in re.finditer(re.escape(value), text))
    return {offset for match in matches for offset in range(*match.span())}


def _select_masked_piece(stored: str, incoming: str) -> str:
    """Return a version of one aligned range that shows nothing that `stored` or `incoming` masks."""
    if stored == strip_mask_numbers(incoming):
        # The stored masks date from before the document had several values of their kind.
        return incoming
    if stored == incoming or not MASK_PATTERN.search(incoming) or MASK_PATTERN.fullmatch(stored):
        return stored
    if not MASK_PATTERN.search(stored):
        return incoming
    # The visible text of each version may be what the other one masks.
    return "".join(dict.fromkeys(MASK_PATTERN.findall(stored + incoming)))
