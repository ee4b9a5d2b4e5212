"""The cached text of a document for `runshelf search`: its compressed passages, and a vocabulary of their words.

A query checks the vocabulary first, and decompresses the passages only if it contains every word of the query.
"""

import re
from collections.abc import Iterable, Sequence
from compression import zstd
from typing import TYPE_CHECKING

import msgspec
from msgspec import Struct

from ..common.text import strip_ansi_escapes

if TYPE_CHECKING:
    from .search_entries import SearchEntry

#: A `bytes.translate` table that replaces each ASCII character that is not part of a word with a space.
_SEPARATOR_TABLE = bytes(byte if byte > 127 or chr(byte).isalnum() or chr(byte) == "_" else 32 for byte in range(256))
_WORD_AFTER_ESCAPE = re.compile(r"\\[nt](\w+)")
#: The kinds of `SearchEntry` that are neither calls nor messages.
_OMITTED_KINDS = ("commit", "details", "file", "phase")


class SearchPassage(Struct, array_like=True, gc=False):
    """All the text of one call or message."""

    t_ms: int
    span: int | None
    anchor: str
    kind: str
    failed: bool
    text: str


def build_passages(entries: Iterable[SearchEntry]) -> list[SearchPassage]:
    """Return a passage for each call and message among `entries`."""
    passages = []
    for entry in entries:
        if entry.kind in _OMITTED_KINDS:
            continue
        # Fields are in ascending weight, so that a tie between matching lines goes to the call's output.
        text = strip_ansi_escapes("\n".join(text for _, text in sorted(entry.passages) if text))
        kind = entry.tool or entry.kind
        passages.append(SearchPassage(entry.t_ms, entry.span, entry.anchor, kind, entry.failed, text))
    return passages


def build_vocabulary(words: Iterable[bytes]) -> bytes:
    """Return `words`, which come from `split_words`, case-folded and separated by spaces."""
    return b" ".join(words).decode().casefold().encode()


def split_words(text: str) -> list[bytes]:
    """Return `text` as UTF-8, split at ASCII punctuation and white space.

    This is the only step that processes every character of an archive.
    """
    text = strip_ansi_escapes(text)
    if "\\" in text:
        # The word after a literal `\n` or `\t` is indexed with and without that letter, as it belongs to `C:\new`.
        text = " ".join((text, *_WORD_AFTER_ESCAPE.findall(text)))
    return text.encode(errors="replace").translate(_SEPARATOR_TABLE).split()


def pack_passages(passages: Sequence[SearchPassage]) -> bytes:
    """Return `passages` as compressed JSON Lines."""
    return zstd.compress(msgspec.json.Encoder().encode_lines(passages), level=1)


def unpack_passages(data: bytes, fragments: Iterable[bytes]) -> list[SearchPassage]:
    """Return the passages in `data`, which comes from `pack_passages`, whose JSON contains all of `fragments`.

    `fragments` are lowercase ASCII, and match in any case. That is much faster than decoding every passage.
    """
    lines = zstd.decompress(data).split(b"\n")
    for fragment in fragments:
        lines = [line for line in lines if fragment in line.lower()]
    return msgspec.json.Decoder(SearchPassage).decode_lines(b"\n".join(lines))
