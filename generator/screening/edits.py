"""Writes masks into a JSON tree, and reports their JSON paths."""

import hashlib
import json
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Container, Iterable
from itertools import accumulate

from ..common.json_io import JsonObject
from .masks import Finding, SecretMatch, format_mask, replace_ranges
from .walker import ScannedText, TreeLocation, find_span


class TreeEdits:
    """The replacements that mask `scanned_texts`. The tree is unchanged until `apply` is called."""

    def __init__(self, scanned_texts: Iterable[ScannedText]) -> None:
        self._value_edits: list[tuple[TreeLocation, str]] = []
        #: By the `id()` of an object: that object, and the new name of each of its masked keys.
        self._key_edits: dict[int, tuple[JsonObject, dict[str, str]]] = {}
        self._masked_names: dict[str, str] = {}
        self._used_names: set[str] = set()
        #: The location and the kind of each match.
        self._match_locations: list[tuple[TreeLocation, str]] = []
        for scanned in scanned_texts:
            if scanned.form in ("lines", "hunks"):
                self._add_line_edits(scanned)
            else:
                self._add_string_edit(scanned)

    def get_findings(self) -> list[Finding]:
        """Return one finding for each match."""
        findings = []
        for location, kind in self._match_locations:
            span = find_span(location)
            findings.append(Finding(self._format_json_path(location), kind, span["i"] if span else None))
        return findings

    def apply(self) -> None:
        """Change the tree. Renamed keys keep their order."""
        for (_, container, key), text in self._value_edits:
            container[key] = text
        for container, new_keys in self._key_edits.values():
            items = [(new_keys.get(key, key), value) for key, value in container.items()]
            container.clear()
            container.update(items)

    def _add_string_edit(self, scanned: ScannedText) -> None:
        location = scanned.location
        self._match_locations += [(location, match.kind) for match in scanned.matches]
        if scanned.form == "text":
            self._value_edits.append((location, apply_masks(scanned.text, scanned.matches)))
        elif scanned.form == "name":
            self._value_edits.append((location, self._mask_name(scanned, siblings=())))
        else:
            _, container, _ = location
            _, new_keys = self._key_edits.setdefault(id(container), (container, {}))
            new_keys[scanned.text] = self._mask_name(scanned, siblings=container)

    def _mask_name(self, scanned: ScannedText, siblings: Container[str]) -> str:
        """Return a masked ID or key that is not in `siblings`.

        A hash in the mask keeps equal IDs equal and different IDs different, also across documents.
        """
        text = scanned.text
        if text not in self._masked_names or self._masked_names[text] in siblings:
            tag = hashlib.sha256(text.encode(errors="surrogatepass")).hexdigest()[:8]
            replacements = [(match.start, match.end, format_mask(match.kind, tag)) for match in scanned.matches]
            name = replace_ranges(text, replacements)
            while name in self._used_names or name in siblings:
                name += f" ({tag})"
            self._masked_names[text] = name
            self._used_names.add(name)
        return self._masked_names[text]

    def _add_line_edits(self, scanned: ScannedText) -> None:
        """A match over several lines puts its mask on the first and empties the others, so line numbers are kept."""
        locations = _list_line_locations(scanned)
        lines = [container[key] for _, container, key in locations]
        line_starts = [0, *accumulate(len(line) + 1 for line in lines)]
        replacements_by_line: dict[int, list[tuple[int, int, str]]] = defaultdict(list)
        for match in scanned.matches:
            first_index = bisect_right(line_starts, match.start) - 1
            last_index = bisect_right(line_starts, match.end - 1) - 1
            self._match_locations.append((locations[first_index], match.kind))
            for index in range(first_index, last_index + 1):
                mask = format_mask(match.kind, match.number) if index == first_index else ""
                offset = line_starts[index]
                replacements_by_line[index].append((max(match.start - offset, 0), match.end - offset, mask))
        for index, replacements in replacements_by_line.items():
            self._value_edits.append((locations[index], replace_ranges(lines[index], replacements)))

    def _format_json_path(self, location: TreeLocation) -> str:
        """Return the JSON path of `location`. A key that contains a secret appears in its masked form."""
        segments = []
        while location[0] is not None:
            location, _, key = location
            if isinstance(key, int):
                segments.append(f"[{key}]")
            else:
                key = self._masked_names.get(key) or key
                segments.append(f".{key}" if key.isidentifier() else f"[{json.dumps(key, ensure_ascii=False)}]")
        return "$" + "".join(reversed(segments))


def apply_masks(text: str, matches: Iterable[SecretMatch]) -> str:
    """Return `text` with a mask in place of each of the sorted, non-overlapping `matches`."""
    return replace_ranges(text, [(match.start, match.end, format_mask(match.kind, match.number)) for match in matches])


def _list_line_locations(scanned: ScannedText) -> list[TreeLocation]:
    """Return the location of each string that was joined into `scanned.text`."""
    _, container, key = scanned.location
    items = container[key]
    if scanned.form == "lines":
        return [(scanned.location, items, index) for index in range(len(items))]
    locations: list[TreeLocation] = []
    for hunk_index, hunk in enumerate(items):
        rows = hunk["lines"]
        rows_location = ((scanned.location, items, hunk_index), hunk, "lines")
        # A row is `[sign, text]`.
        locations += [((rows_location, rows, index), row, 1) for index, row in enumerate(rows)]
    return locations
