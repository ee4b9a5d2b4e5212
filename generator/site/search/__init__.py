"""Full-text search of an archive, as pages that carry their own index."""

from .page import get_or_render_segment, render_search_page
from .records import estimate_packed_size, index_entries, index_note
from .segments import SearchListing, partition_listings

__all__ = [
    "SearchListing",
    "estimate_packed_size",
    "get_or_render_segment",
    "index_entries",
    "index_note",
    "partition_listings",
    "render_search_page",
]
