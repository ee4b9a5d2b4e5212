"""The search record: the part of the index that comes from one document, which is built once and cached.

A set of entries is an integer with one bit for each entry. Adding an occurrence of a word is therefore one `|`, and so
is passing a word's entries on to each of its terms.
"""

from collections.abc import Iterable, Sequence
from functools import cache
from itertools import batched

import msgspec

from ...catalog.passages import split_words
from ...catalog.search_entries import (
    SearchEntry,
    SearchField,
    iter_note_entries,
)
from ...rendering.packing import pack_bytes
from .quotes import QuotedEntry, quote_entries
from .terms import extract_adjacency_terms, extract_terms, get_word_terms

#: A posting covers at most this many entries, which limits the time that each `|` takes.
_ENTRIES_PER_BLOCK = 2000
#: The lowest bits of a term's bit set say which fields contain the term. The bits of the entries follow.
_FIELD_BIT_COUNT = len(SearchField)
_FIELD_MASK = (1 << _FIELD_BIT_COUNT) - 1
#: A posting is a bitmap if one in this many of its entries has the term. That is as small as gaps, and faster.
_MAX_BITMAP_SPARSITY = 16


class PostingColumns(msgspec.Struct, array_like=True):
    """Postings, with one item for each in every list. Numbers are unsigned LEB128 varints."""

    terms: list[str] = []
    #: A code times the number of fields, plus the highest field that has the term. The code is twice the length of
    #: its `later_entries`, plus 1 if they are a bitmap.
    headers: list[bytes] = []
    #: The number of the first entry that has the term.
    first_entries: list[bytes] = []
    #: The other entries that have the term: a bitmap whose lowest bit is the entry after the first one, or else for
    #: each of them the number of entries that lie between it and the previous one.
    later_entries: list[bytes] = []

    def extend(self, other: PostingColumns) -> None:
        """Append the postings of `other`."""
        self.terms += other.terms
        self.headers += other.headers
        self.first_entries += other.first_entries
        self.later_entries += other.later_entries

    def select(self, indexes: Sequence[int]) -> PostingColumns:
        """Return the postings at `indexes`."""
        return PostingColumns(*([column[index] for index in indexes] for column in msgspec.structs.astuple(self)))


class SearchRecord(msgspec.Struct, array_like=True):
    """The index of one document."""

    #: A term has one posting for each block of entries that contains it.
    postings: PostingColumns
    #: For each entry: 1 if it failed, plus twice the bit length of its text's length.
    entry_flags: list[int]
    #: The entries, numbered from 1, in the format of `_pack_entries`.
    packed_entries: str


class _VarintCache(dict[int, bytes]):
    """The LEB128 encoding of each number that was looked up. A cache hit runs no Python code."""

    def __missing__(self, number: int) -> bytes:
        self[number] = bytes([number]) if number < 128 else bytes([number % 128 + 128]) + self[number // 128]
        return self[number]


_encode_varint = _VarintCache().__getitem__


def index_note(title: str, text: str) -> bytes:
    """Return the serialized `SearchRecord` of a note with `title` and the Markdown `text`."""
    return index_entries(iter_note_entries(title, text))


def estimate_packed_size(record: bytes) -> int:
    """Return an upper bound of the bytes that `record` adds to a search page, where its terms are compressed."""
    return len(record)


def build_heading_postings(title: str, project: str) -> PostingColumns:
    """Return the postings of entry 0, which is a page's `title` and `project`.

    They are not in the record, because a note or an alias can change them while the document stays the same.
    """
    fields = dict.fromkeys(extract_terms(project), SearchField.CONTEXT)
    fields |= dict.fromkeys((*extract_terms(title), *extract_adjacency_terms(title)), SearchField.TITLE)
    return _encode_postings({term: 1 << _FIELD_BIT_COUNT | 1 << field for term, field in fields.items()}, 0)


def index_entries(unsorted_entries: Iterable[SearchEntry], words: set[bytes] | None = None) -> bytes:
    """Return the serialized `SearchRecord` of one document's `unsorted_entries`, and add their words to `words`."""
    # The longest texts have the most terms, so the gaps are short when those come first.
    entries = sorted(unsorted_entries, key=lambda entry: -entry.length)
    quoted_entries = quote_entries(entries)
    entry_flags = [entry.failed + 2 * entry.length.bit_length() for entry in entries]
    postings = PostingColumns()
    labeled_entries = zip(entries, (quoted.label for quoted in quoted_entries), strict=True)
    for block_index, block in enumerate(batched(labeled_entries, _ENTRIES_PER_BLOCK, strict=False)):
        postings.extend(_encode_postings(_compute_term_bits(block, words), 1 + block_index * _ENTRIES_PER_BLOCK))
    return msgspec.msgpack.encode(SearchRecord(postings, entry_flags, _pack_entries(quoted_entries)))


def _pack_entries(entries: Sequence[QuotedEntry]) -> str:
    """Return `entries` as packed JSON with an array for each attribute, which compresses better than rows do."""
    columns = {
        "kinds": [entry.kind for entry in entries],
        "tools": [entry.tool for entry in entries],
        "anchors": [entry.anchor for entry in entries],
        "unquotedFields": [entry.unquoted_field for entry in entries],
        "texts": [(entry.label, *entry.lines) for entry in entries],
    }
    return pack_bytes(msgspec.json.encode(columns))


def _compute_term_bits(block: Sequence[tuple[SearchEntry, str]], words: set[bytes] | None) -> dict[str, int]:
    """Return the bit set of each term in `block`, which pairs each entry with its label. Add its words to `words`."""
    bits_by_word: dict[bytes, int] = {}
    bits_by_term: dict[str, int] = {}
    for bit_index, (entry, label) in enumerate(block, _FIELD_BIT_COUNT):
        for field, text in entry.passages:
            if not text:
                continue
            bits = 1 << bit_index | 1 << field
            for word in set(split_words(text)):
                bits_by_word[word] = bits_by_word.get(word, 0) | bits
            if field >= SearchField.NAME:
                for term in extract_adjacency_terms(label):
                    bits_by_term[term] = bits_by_term.get(term, 0) | bits
    if words is not None:
        words.update(bits_by_word)
    # Most words occur many times, so each distinct word is split into terms only once.
    for terms, bits in zip(map(get_word_terms, bits_by_word), bits_by_word.values(), strict=True):
        for term in terms:
            bits_by_term[term] = bits_by_term[term] | bits if term in bits_by_term else bits
    return bits_by_term


def _encode_postings(bits_by_term: dict[str, int], first_number: int) -> PostingColumns:
    """Return a posting for each of `bits_by_term`, whose lowest entry bit is the entry with `first_number`."""

    # Many terms have the same bit set.
    @cache
    def encode_posting(bits: int) -> tuple[bytes, bytes, bytes]:
        field = (bits & _FIELD_MASK).bit_length() - 1
        entry_bits = bits >> _FIELD_BIT_COUNT
        first_index = (entry_bits & -entry_bits).bit_length() - 1
        later_bits = entry_bits >> first_index + 1
        if is_bitmap := later_bits.bit_length() < _MAX_BITMAP_SPARSITY * later_bits.bit_count():
            later_entries = later_bits.to_bytes((later_bits.bit_length() + 7) // 8, "little")
        else:
            # The first item is the prefix `0b`. The others are the runs of zeros below each bit, highest first.
            later_entries = b"".join(map(_encode_varint, map(len, bin(later_bits).split("1")[:0:-1])))
        header = (2 * len(later_entries) + is_bitmap) * _FIELD_BIT_COUNT + field
        return _encode_varint(header), _encode_varint(first_number + first_index), later_entries

    # A segment merges sorted records much faster, as it then reads their memory in sequence.
    terms = sorted(bits_by_term)
    postings = list(map(encode_posting, map(bits_by_term.__getitem__, terms)))
    return PostingColumns(terms, *([posting[index] for posting in postings] for index in range(3)))
