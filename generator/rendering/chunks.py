"""Storage for the rows of a report page, in compressed chunks that the page inflates on demand.

An entry is the summary line of a row and the body that it expands to. Each entry is stored once. A row list refers to
entries by index, so tabs can share them. scripts/report/entries.js and row-list.js read this format.
"""

import re
from collections import Counter
from collections.abc import Iterator, Mapping
from itertools import pairwise
from typing import Any

from ..common.json_io import serialize_json
from ..common.text import encode_escaped_text
from .packing import build_gzip_element, build_zstd_element

#: Encloses the body in the markup of a row, and separates the items of a chunk. Escaped text cannot contain it.
PART_SEPARATOR = "<!part>"
_ENCODED_SEPARATOR = PART_SEPARATOR.encode()

#: Separates the summary lines from the bodies in a chunk that contains both.
_BODIES_SEPARATOR = b"<!bodies>"

#: A longer chunk finds more repetition, but blocks the browser for longer while it is decoded.
_MAX_CHUNK_LENGTH = 4_500_000
#: Longer bodies do not share a chunk with the summary lines, because a list is drawn without them.
_MAX_SHARED_LENGTH = 1_500_000

#: The columns of a row list that mostly ascend in small steps, and so are stored as differences.
_ASCENDING_COLUMNS = ("entries", "folded", "lefts")
_NUMBERED_KEY = re.compile(r"([a-z+]?)(0|[1-9][0-9]{0,8})")


class ChunkWriter:
    """Packs items into elements whose `data-<name>` is the index of their first item."""

    def __init__(self, name: str) -> None:
        self._name = name
        self._elements: list[bytes] = []
        self._pending_items: list[bytes] = []
        self._pending_length = 0
        self.item_count = 0

    def add(self, markup: bytes) -> None:
        """Append the item `markup`."""
        if self._pending_length + len(markup) > _MAX_CHUNK_LENGTH:
            self._flush()
        self._pending_items.append(markup)
        self._pending_length += len(markup)
        self.item_count += 1

    def _flush(self) -> None:
        """Pack the pending items as one chunk."""
        if not self._pending_items:
            return
        first_index = self.item_count - len(self._pending_items)
        markup = _ENCODED_SEPARATOR.join(self._pending_items)
        self._elements.append(build_zstd_element(f"data-{self._name}={first_index}", markup))
        self._pending_items = []
        self._pending_length = 0

    def build_elements(self) -> list[bytes]:
        """Pack the pending items, and return the element of each chunk."""
        self._flush()
        return self._elements

    def get_single_chunk(self) -> bytes | None:
        """Return the markup of all items if they are short enough to share a chunk, or else None."""
        if self._elements or self._pending_length > _MAX_SHARED_LENGTH:
            return None
        return _ENCODED_SEPARATOR.join(self._pending_items)


class EntryStore:
    """The entries of a page. Summary lines and bodies are chunked separately."""

    def __init__(self) -> None:
        self._lines = ChunkWriter("lines")
        self._bodies = ChunkWriter("bodies")

    def add(self, row_markup: str) -> int:
        """Store `row_markup`, whose body is between two `PART_SEPARATOR`s, and return its entry index."""
        # Few rows have a control character, and escaping one scans all of its text again.
        before_body, _, remainder = encode_escaped_text(row_markup).partition(_ENCODED_SEPARATOR)
        body, _, after_body = remainder.rpartition(_ENCODED_SEPARATOR)
        self._lines.add(before_body + after_body)
        self._bodies.add(body)
        return self._lines.item_count - 1

    def _get_single_chunk(self) -> bytes | None:
        """Return all markup of a short session, or None. Its lines and bodies compress better as one chunk."""
        lines, bodies = self._lines.get_single_chunk(), self._bodies.get_single_chunk()
        if lines is None or bodies is None:
            return None
        return lines + _BODIES_SEPARATOR + bodies

    def build_elements(self, row_lists: Mapping[str, dict[str, Any]]) -> list[bytes]:
        """Return the data elements of the page: `row_lists` as JSON, by tab name, and then the chunks."""
        row_lists = {name: _encode_columns(columns) for name, columns in row_lists.items()}
        if single_chunk := self._get_single_chunk():
            list_groups = [row_lists]
            chunk_elements = [build_zstd_element("data-lines=0 data-bodies=0", single_chunk)]
        else:
            list_groups = [{name: row_list} for name, row_list in row_lists.items()]
            chunk_elements = self._lines.build_elements() + self._bodies.build_elements()
        list_elements = [
            build_gzip_element(f'data-lists="{" ".join(group)}"', serialize_json(group).decode())
            for group in list_groups
        ]
        return list_elements + chunk_elements


def _encode_columns(columns: dict[str, Any]) -> dict[str, Any]:
    """Return the `columns` of a row list in the form that `decodeColumns` in entries.js reads."""
    differences = {
        name: [value - previous for previous, value in pairwise([0, *columns[name]])]
        for name in _ASCENDING_COLUMNS
        if name in columns
    }
    return columns | differences | {"keys": list(_encode_keys(columns["keys"]))}


def _encode_keys(keys: list[str]) -> Iterator[str | tuple[str, int]]:
    """Yield `keys`, with one like `i12` as its prefix and the difference from the last number with that prefix."""
    previous_numbers = Counter[str]()
    for key in keys:
        if match := _NUMBERED_KEY.fullmatch(key):
            prefix, number = match[1], int(match[2])
            yield prefix, number - previous_numbers[prefix]
            previous_numbers[prefix] = number
        else:
            yield key


class RowList:
    """The rows of one tab in depth-first order. The attributes are the JSON keys that row-list.js reads."""

    def __init__(self) -> None:
        #: The key of each row in URL fragments.
        self.keys: list[str] = []
        self.entries: list[int] = []
        self.depths: list[int] = []
        #: The indexes of the rows whose children are initially hidden.
        self.folded: list[int] = []
        #: Maps the index of a row to another entry whose body it also shows.
        self.borrowed: dict[int, int] = {}

    def add(self, key: str, entry: int, depth: int, *, folded: bool = False, borrowed_entry: int | None = None) -> None:
        """Append a row that shows the entry with the index `entry`, and also the body of `borrowed_entry`."""
        row_index = len(self.keys)
        if folded:
            self.folded.append(row_index)
        if borrowed_entry is not None:
            self.borrowed[row_index] = borrowed_entry
        self.keys.append(key)
        self.entries.append(entry)
        self.depths.append(depth)
