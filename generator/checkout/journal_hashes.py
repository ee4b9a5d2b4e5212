"""Compare the BLAKE3 hashes in an ambits journal with a checkout's files and commits.

A symbol's hash depends on its bounds, which ambits may set differently. An equal hash therefore proves that the text is
unchanged, but a different one proves a change only where the bounds are known to agree.
"""

import re
from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from functools import cache, cached_property
from pathlib import PurePosixPath

from ..common.json_io import JsonObject
from .attribution import PendingWrite
from .git import BlobReader
from .history import GitHistory
from .snapshot import Checkout
from .symbols.grammars import get_grammar
from .symbols.outline import Outline, SourceSymbol
from .symbols.parser import get_outline
from .work_tree import MAX_FILE_BYTES, normalize_text, read_text

#: The languages for which ambits's bounds are among those that `_list_start_offsets` returns.
_SUFFIXES_WITH_KNOWN_BOUNDS = (".py", ".pyi")
_WORD_START = re.compile(rb"(?<!\S)\S")
_MAX_MODIFIER_BYTES = 100


class CheckoutHashes:
    """The hashes of the files and symbols in `checkout`, computed on demand."""

    def __init__(self, checkout: Checkout) -> None:
        self._checkout = checkout
        self._hashes_by_path: dict[str, dict[str, set[str]] | None] = {}

    def get_symbol_hashes(self, path: str) -> dict[str, set[str]] | None:
        """Return the possible hashes of each symbol in the file `path` by name path, or None if it is not parsed."""
        if path not in self._hashes_by_path:
            text = read_text(self._checkout.root, path) if path in self._checkout.files else None
            self._hashes_by_path[path] = _hash_symbols(path, text)
        return self._hashes_by_path[path]

    def has_symbol(self, symbol_id: str, symbol_hash: str | None = None) -> bool:
        """Return whether the checkout has the symbol `symbol_id` and, if one is given, with `symbol_hash`."""
        path, _, name_path = symbol_id.partition("::")
        hashes = (self.get_symbol_hashes(path) or {}).get(name_path)
        return hashes is not None and (symbol_hash is None or symbol_hash in hashes)

    @cached_property
    def symbol_ids_by_hash(self) -> dict[str, list[str]]:
        """The IDs of the symbols with each hash. This parses every file."""
        symbol_ids = defaultdict(list)
        for path in filter(get_grammar, self._checkout.files):
            for name_path, hashes in (self.get_symbol_hashes(path) or {}).items():
                for symbol_hash in hashes:
                    symbol_ids[symbol_hash].append(f"{path}::{name_path}")
        return dict(symbol_ids)

    def find_comparable_suffixes(self, symbol_hashes: Iterable[tuple[str, str]]) -> set[str]:
        """Return the file suffixes whose bounds agree with ambits's, as a match among `symbol_hashes` shows."""
        matched_ids = (symbol_id for symbol_id, symbol_hash in symbol_hashes if self.has_symbol(symbol_id, symbol_hash))
        matched_suffixes = (PurePosixPath(symbol_id.partition("::")[0]).suffix for symbol_id in matched_ids)
        return {*_SUFFIXES_WITH_KNOWN_BOUNDS, *matched_suffixes}

    def compute_symbol_status(self, symbol_id: str, symbol_hash: str, comparable_suffixes: set[str]) -> str:
        """Return the status of the symbol `symbol_id`, which a write left with `symbol_hash`."""
        path, _, name_path = symbol_id.partition("::")
        if self._checkout.is_missing(path):
            return "removed"
        hashes = self.get_symbol_hashes(path)
        if self.has_symbol(symbol_id, symbol_hash):
            return "current"
        if hashes is None or PurePosixPath(path).suffix not in comparable_suffixes:
            return "unknown"
        # ambits may give the symbol another name path.
        if name_path not in hashes and any(symbol_hash in candidates for candidates in hashes.values()):
            return "current"
        return "changed" if name_path in hashes else "removed"

    def compute_file_status(self, path: str, file_hash: str) -> str:
        """Return the status of the existing file `path`, which a write left with `file_hash`."""
        signature = self._checkout.files.get(path)
        with suppress(OSError):
            if signature and signature.size <= MAX_FILE_BYTES:
                return "current" if _hash_bytes((self._checkout.root / path).read_bytes()) == file_hash else "changed"
        return "unknown"


def attribute_hashed_writes(
    history: GitHistory, blobs: BlobReader, writes: list[PendingWrite]
) -> dict[PendingWrite, JsonObject]:
    """Return the `landed` object of each of `writes` whose hashes match a file version in `history`."""

    @cache
    def hash_blob(path: str, blob: str) -> set[str]:
        data = blobs.read_blob(blob)
        if data is None:
            return set()
        return {_hash_bytes(data)}.union(*(_hash_symbols(path, normalize_text(data)) or {}).values())

    results = {}
    for write in writes:
        versions = history.list_versions(write.path, write.time_seconds)
        for version, deadline in sorted(versions, key=lambda item: item[0].commit.branch_rank):
            is_candidate = write.time_seconds <= deadline and not (history.is_shallow and not version.commit.parents)
            if is_candidate and version.blob and hash_blob(write.path, version.blob).issuperset(write.hashes):
                results[write] = {"state": "verified", "commits": [version.commit.sha]}
                break
    return results


def _hash_bytes(data: bytes) -> str:
    from blake3 import blake3

    return f"b3:{blake3(data).hexdigest()}"


def _hash_symbols(path: str, text: bytes | None) -> dict[str, set[str]] | None:
    outline = get_outline(get_grammar(path), text)
    if outline is None:
        return None
    hashes: dict[str, set[str]] = defaultdict(set)
    for symbol in outline.symbols:
        for start in _list_start_offsets(outline, symbol):
            words = outline.source[start : symbol.end].decode(errors="replace").split()
            hashes[symbol.name_path].add(_hash_bytes(" ".join(words).encode()))
    return dict(hashes)


def _list_start_offsets(outline: Outline, symbol: SourceSymbol) -> set[int]:
    """Return the possible starts of `symbol`: with or without its decorators, modifiers and preceding comments."""
    source = outline.source
    line_start = max(source.rfind(b"\n", 0, symbol.name_offset) + 1, symbol.name_offset - _MAX_MODIFIER_BYTES)
    offsets = {symbol.start, *(match.start() for match in _WORD_START.finditer(source, line_start, symbol.name_offset))}
    comment_start = source.rfind(b"\n", 0, symbol.start) + 1
    while comment_start:
        previous_start = source.rfind(b"\n", 0, comment_start - 1) + 1
        if not source[previous_start:comment_start].lstrip().startswith(b"#"):
            break
        comment_start = previous_start
    return offsets | {comment_start}
