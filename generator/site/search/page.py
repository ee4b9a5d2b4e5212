"""A search page: the theme's page with the segments of the index appended to its body."""

from collections.abc import Iterator, Sequence
from typing import Protocol

from ...common.cache import compute_cache_key
from ...rendering.theme import PageLink, PageLocation, Theme
from ..plan import ReviewLink
from .segments import SearchListing, partition_listings, render_segment


class RecordStore(Protocol):
    """The cache of search records and rendered segments."""

    def get(self, key: str) -> bytes | None:
        """Return the value of `key`, or None if it is not stored."""

    def put(self, key: str, data: bytes) -> None:
        """Store `data` under `key`."""


def render_search_page(
    theme: Theme,
    listings: Sequence[SearchListing],
    cache: RecordStore,
    periods: Sequence[PageLink] = (),
    path: str = "search.html",
    reviews: Sequence[ReviewLink] = (),
) -> Iterator[bytes]:
    """Yield the search page for `listings` in chunks, because it can be far larger than any other page.

    `cache` must have the record of every listing. If the archive needs several search pages, `periods` links to all
    of them and `path` names this one. A query that names one of `reviews` shows it first.
    """
    projects = sorted({listing.project for listing in listings} - {""}, key=lambda name: (name.casefold(), name))
    page = theme.render_page(
        "search",
        PageLocation(root=""),
        blocking_script=True,
        projects=projects,
        count=len(listings),
        periods=periods,
        path=path,
        reviews=reviews,
    )
    body_end = page.rindex(b"</body>")
    yield page[:body_end]
    for segment_listings in partition_listings(listings):
        yield get_or_render_segment(theme, segment_listings, cache)
    yield page[body_end:]


def get_or_render_segment(theme: Theme, listings: Sequence[SearchListing], cache: RecordStore) -> bytes:
    """Return the markup of the segment of `listings` from `cache`, after rendering and storing it if it is missing."""
    key = compute_cache_key("search segment", theme.settings.timezone, listings)
    markup = cache.get(key)
    if markup is None:
        records = (_load_record(listing, cache) for listing in listings)
        markup = render_segment(listings, records, theme.settings.get_timezone())
        cache.put(key, markup)
    return markup


def _load_record(listing: SearchListing, cache: RecordStore) -> bytes:
    record = cache.get(listing.key)
    if record is None:
        raise LookupError(f"the cache has no search record under {listing.key!r} for {listing.href}")
    return record
