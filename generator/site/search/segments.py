"""Merges the search records of documents that are close in time into a segment of the index.

A segment is a sequence of inert elements, each gzipped separately:

- The quoted entries of each document.
- The shards, which partition the sorted terms. A shard has its terms, one on each line; an empty line; a byte for each
  posting; and then the `headers`, `first_entries` and `later_entries` of its `PostingColumns`. The byte is the
  difference from the previous posting's document index (modulo `SEGMENT_CAPACITY`), plus 128 for a term's last posting.
- The header, as JSON: a row `[href, title, project, time, thread, entry flags]` for each document, and the first term
  of each shard. It comes last, so that the search page can use a segment as soon as its header has arrived.

Segments, and the documents in a segment, are ordered newest first.
"""

import hashlib
from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Iterator, Sequence
from datetime import tzinfo
from itertools import accumulate, pairwise

import msgspec

from ...common.formatting import format_timestamp
from ...common.json_io import serialize_json
from ...common.text import escape_control_characters
from ...common.timestamps import is_plausible_timestamp
from ...rendering.packing import pack_bytes, pack_text
from .quotes import make_excerpt
from .records import PostingColumns, SearchRecord, build_heading_postings

#: The most documents in a segment. A larger value makes queries faster and the page smaller, and a rebuild slower.
SEGMENT_CAPACITY = 128
#: The limit on the first segment's `estimated_bytes`. That much takes 0.6 s to download at 20 Mbit/s.
FIRST_SEGMENT_BYTES = 1_500_000
#: A later segment may be this many times as large as all before it. Large segments share more terms.
_SEGMENT_GROWTH = 2
#: No segment of a large index exceeds this share of it, because a new session in a segment renders all of it again.
_MAX_SEGMENT_SHARE = 0.25
#: The approximate size of a shard's postings before compression.
_SHARD_BYTES = 48_000
#: The typical size of a posting without its `later_entries`.
_POSTING_BYTES = 3
_LAST_POSTING_FLAG = 128


class SearchListing(msgspec.Struct, frozen=True):
    """A page that a search result can link to."""

    #: The cache key of the page's `SearchRecord`.
    key: str
    href: str
    title: str
    project: str
    start_ms: int | None
    #: The ID of the session's thread, or an empty string if it shares history with no other session.
    thread: str = ""
    #: The result of `estimate_packed_size` for its record.
    estimated_bytes: int = 0

    @property
    def time_ms(self) -> int:
        """`start_ms`, or 0 if that is unknown or implausible."""
        return self.start_ms if self.start_ms and is_plausible_timestamp(self.start_ms) else 0


def partition_listings(listings: Sequence[SearchListing]) -> Iterator[list[SearchListing]]:
    """Yield the listings of each segment, newest first.

    A range with too many listings or bytes is split at the highest bit in which its sort keys differ. The segments
    therefore depend only on `listings`, and a new listing rarely changes any segment but the one that it belongs to.
    """
    sorted_listings = sorted(listings, key=_compute_sort_key)
    sort_keys = list(map(_compute_sort_key, sorted_listings))
    pending_ranges = [(0, len(sorted_listings))] if sorted_listings else []
    offsets = list(accumulate((listing.estimated_bytes for listing in sorted_listings), initial=0))
    largest_segment_bytes = max(_MAX_SEGMENT_SHARE * offsets[-1], _SEGMENT_GROWTH * FIRST_SEGMENT_BYTES)
    while pending_ranges:
        start, end = pending_ranges.pop()
        max_bytes = min(FIRST_SEGMENT_BYTES + _SEGMENT_GROWTH * (offsets[-1] - offsets[end]), largest_segment_bytes)
        if end - start == 1 or (end - start <= SEGMENT_CAPACITY and offsets[end] - offsets[start] <= max_bytes):
            yield sorted_listings[start:end][::-1]
            continue
        split_bit = (sort_keys[start] ^ sort_keys[end - 1]).bit_length() - 1
        middle = bisect_left(sort_keys, sort_keys[end - 1] >> split_bit << split_bit, start, end)
        pending_ranges += [(start, middle), (middle, end)]


def render_segment(listings: Sequence[SearchListing], records: Iterator[bytes], zone: tzinfo) -> bytes:
    """Return the markup of the segment of `listings`, given their serialized `records`. Times are shown in `zone`."""
    postings, document_indexes = PostingColumns(), bytearray()
    rows, elements = [], []
    for document_index, (listing, serialized_record) in enumerate(zip(listings, records, strict=True)):
        record = msgspec.msgpack.decode(serialized_record, type=SearchRecord)
        rows.append((*_build_row(listing, zone), record.entry_flags))
        elements.append(_render_element("entries", record.packed_entries))
        postings.extend(record.postings)
        postings.extend(build_heading_postings(listing.title, listing.project))
        document_indexes += bytes([document_index]) * (len(postings.terms) - len(document_indexes))
    first_terms = []
    for indexes in _partition_postings(postings):
        first_terms.append(postings.terms[indexes[0]])
        elements.append(_render_shard(postings.select(indexes), [document_indexes[index] for index in indexes]))
    segment_header = serialize_json({"rows": rows, "starts": first_terms})
    elements.append(_render_element("segment", pack_text(segment_header.decode())))
    return "".join(elements).encode()


def _partition_postings(postings: PostingColumns) -> Iterator[list[int]]:
    """Yield the indexes of the `postings` of each shard, sorted by term. One shard has all postings of a term."""
    get_term = postings.terms.__getitem__
    indexes = sorted(range(len(postings.terms)), key=get_term)
    lengths = list(map(len, postings.later_entries))
    offsets = list(accumulate([lengths[index] for index in indexes]))

    def estimate_offset(position: int) -> int:
        return offsets[position] + _POSTING_BYTES * position

    start = 0
    while start < len(indexes):
        limit = bisect_right(range(len(indexes)), estimate_offset(start) + _SHARD_BYTES, key=estimate_offset)
        end = bisect_right(indexes, get_term(indexes[limit - 1]), key=get_term)
        yield indexes[start:end]
        start = end


def _build_row(listing: SearchListing, zone: tzinfo) -> tuple[str, ...]:
    time_text = format_timestamp(listing.start_ms, zone) if listing.time_ms else ""
    project = escape_control_characters(listing.project)
    return listing.href, make_excerpt(listing.title, 300), project, time_text, listing.thread


def _render_shard(postings: PostingColumns, document_indexes: list[int]) -> str:
    """Return the element of the sorted `postings`. `document_indexes` has the document of each."""
    posting_counts = Counter(postings.terms)
    deltas = bytearray([(index - previous) % SEGMENT_CAPACITY for previous, index in pairwise([0, *document_indexes])])
    for end in accumulate(posting_counts.values()):
        deltas[end - 1] += _LAST_POSTING_FLAG
    columns = map(b"".join, (postings.headers, postings.first_entries, postings.later_entries))
    shard = b"".join(("\n".join(posting_counts).encode(), b"\n\n", deltas, *columns))
    return _render_element("terms", pack_bytes(shard))


def _render_element(role: str, packed_data: str) -> str:
    return f'<script type="application/gzip" data-{role}>{packed_data}</script>'


def _compute_sort_key(listing: SearchListing) -> int:
    """Return the listing's time, followed by a hash that breaks ties."""
    return listing.time_ms << 256 | int.from_bytes(hashlib.sha256(serialize_json(listing)).digest())
