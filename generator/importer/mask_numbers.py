"""Giving the masks of a document that was screened again the numbers that they have in its stored version.

Each screening numbers its masks from 1, and a log that has grown or shrunk can show its values in another order. The
stored numbers therefore stay, and a value that is new gets an unused one.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable

import msgspec

from ..common.json_io import serialize_json
from ..common.text import MASK_PATTERN, NUMBERED_MASK_PATTERN, strip_mask_numbers
from ..screening.masks import format_mask
from ..screening.numbering import find_last_mask_numbers


def renumber_masks[Tree](incoming: Tree, stored: Tree, item_pairs: Iterable[tuple[object, object]]) -> Tree:
    """Return `incoming`, or a copy in which no number has another meaning than in `stored`.

    `item_pairs` has the stored and the incoming version of each part that both have.
    """
    last_numbers = find_last_mask_numbers([serialize_json(stored).decode()])
    if not last_numbers:
        return incoming
    counts_by_mask: dict[str, Counter[str]] = defaultdict(Counter)
    for stored_item, incoming_item in item_pairs:
        for stored_mask, incoming_mask in _list_mask_pairs(stored_item, incoming_item):
            counts_by_mask[incoming_mask][stored_mask] += 1

    incoming_json = serialize_json(incoming).decode()
    new_masks = {}
    for mask in dict.fromkeys(MASK_PATTERN.findall(incoming_json)):
        stored_masks = [stored_mask for stored_mask, _ in counts_by_mask[mask].most_common()]
        numbered_masks = list(filter(NUMBERED_MASK_PATTERN.fullmatch, stored_masks))
        kind = strip_mask_numbers(mask).removeprefix("[masked:").removesuffix("]")
        if mask in stored_masks or kind not in last_numbers:
            new_masks[mask] = mask
        elif numbered_masks:
            new_masks[mask] = numbered_masks[0]
        else:
            last_numbers[kind] += 1
            new_masks[mask] = format_mask(kind, last_numbers[kind])
    renumbered_json = MASK_PATTERN.sub(lambda match: new_masks[match[0]], incoming_json)
    return incoming if renumbered_json == incoming_json else msgspec.json.decode(renumbered_json)


def _list_mask_pairs(stored: object, incoming: object) -> list[tuple[str, str]]:
    """Return the masks at the same position of two JSON values, in the strings that differ only in their numbers."""
    if isinstance(stored, str) and isinstance(incoming, str):
        if "[masked:" not in stored or strip_mask_numbers(stored) != strip_mask_numbers(incoming):
            return []
        return list(zip(MASK_PATTERN.findall(stored), MASK_PATTERN.findall(incoming), strict=True))
    children: Iterable[tuple[object, object]] = ()
    if isinstance(stored, dict) and isinstance(incoming, dict):
        children = [(value, incoming.get(key)) for key, value in stored.items()]
    elif isinstance(stored, list) and isinstance(incoming, list | tuple) and len(stored) == len(incoming):
        children = zip(stored, incoming, strict=True)
    return [mask_pair for child_pair in children for mask_pair in _list_mask_pairs(*child_pair)]
