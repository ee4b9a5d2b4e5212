"""The archive's search pages, which cover every published document and note."""

from collections.abc import Callable, Iterator
from functools import partial

from ...catalog.paths import HOME_PAGE_PATH, SEARCH_PAGE_PATH
from ...catalog.sessions import PublishedSession
from ...common.cache import compute_cache_key
from ...common.formatting import format_timestamp
from ...rendering.theme import PageLink
from ..documents import SEARCH_RECORD
from ..plan import get_note_title
from ..search import SearchListing, get_or_render_segment, index_note, partition_listings, render_search_page
from .context import IndexContext


def render_archive_search_page(context: IndexContext, path: str) -> Iterator[bytes]:
    """Return the pieces of the search page at `path`."""
    pages = context.plan.search_pages
    store = _ArchiveRecordStore(context, path)
    period_links = []
    if len(pages) > 1:
        period_links = [PageLink(_format_period(context, sessions), href) for href, sessions in pages.items()]
    reviews = [link for links in context.plan.reviews.values() for link in links]
    return render_search_page(context.theme, store.listings, store, period_links, path, reviews)


def cache_search_segments(context: IndexContext, offset: int, step: int) -> None:
    """Render every `step`th segment of each search page into the cache, starting with the one at `offset`."""
    for path in context.plan.search_pages:
        store = _ArchiveRecordStore(context, path)
        for listings in list(partition_listings(store.listings))[offset::step]:
            get_or_render_segment(context.theme, listings, store)


def _format_period(context: IndexContext, sessions: list[PublishedSession]) -> str:
    timezone = context.theme.settings.get_timezone()
    first_day = format_timestamp(sessions[-1].entry.start_ms, timezone, "%Y-%m-%d")
    last_day = format_timestamp(sessions[0].entry.start_ms, timezone, "%Y-%m-%d")
    return f"{first_day} to {last_day}"


class _ArchiveRecordStore:
    """A `RecordStore` that collects the listings of one search page, and produces each one's record on demand."""

    def __init__(self, context: IndexContext, path: str) -> None:
        """`path` names the search page. Only the first one includes the standalone notes."""
        self._context = context
        self._record_loaders: dict[str, Callable[[], bytes]] = {}
        self.listings: list[SearchListing] = []
        for session in context.plan.search_pages[path]:
            self._add_session(session)
        if path == SEARCH_PAGE_PATH:
            self._add_page_notes()

    def get(self, key: str) -> bytes | None:
        load_record = self._record_loaders.get(key)
        return load_record() if load_record else self._context.cache.get(key)

    def put(self, key: str, data: bytes) -> None:
        self._context.cache.put(key, data)

    def _add_session(self, session: PublishedSession) -> None:
        """Add a listing for each document of `session`, and one for its notes if it has any."""
        project, start_ms = session.entry.project, session.entry.start_ms
        thread = session.thread if len(self._context.plan.threads[session.thread]) > 1 else ""
        for index, document in enumerate(session.documents):
            key = SEARCH_RECORD.get_key(document.entry.digest)
            self._record_loaders[key] = partial(self._context.read_part, SEARCH_RECORD, document)
            title = f"{session.title} ({document.placement.stem})" if index else session.title
            href = f"{session.directory}/{document.page}"
            estimated_bytes = self._context.plan.get_search_index_bytes(document)
            self.listings.append(SearchListing(key, href, title, project, start_ms, thread, estimated_bytes))
        if (remarks := session.remarks).notes:
            key = self._register_note(remarks.title or "", remarks.tags, remarks.text)
            self.listings.append(SearchListing(key, session.href, session.title, project, start_ms, thread))

    def _add_page_notes(self) -> None:
        """Add a listing for each standalone note, including the one on the home page."""
        plan = self._context.plan
        titled_notes = [(path, get_note_title(note), note) for path, note in plan.notes.items()]
        if plan.intro:
            titled_notes.append((HOME_PAGE_PATH, plan.intro.title or self._context.theme.settings.title, plan.intro))
        for path, title, note in titled_notes:
            self.listings.append(SearchListing(self._register_note(title, note.tags, note.text), path, title, "", None))

    def _register_note(self, title: str, tags: tuple[str, ...], text: str) -> str:
        """Make the record of a note available, and return its key."""
        key = compute_cache_key("note", title, tags, text)
        self._record_loaders[key] = partial(index_note, title, "\n\n".join((*tags, text)))
        return key
