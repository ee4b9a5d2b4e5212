"""The rows of the index pages' tables: one row for each thread of sessions, its filter values, and batch rendering."""

import gc
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

from markupsafe import Markup
from msgspec import Struct

from ...catalog.records import SessionCounts
from ...catalog.sessions import PublishedSession
from ...catalog.totals import TotalsCalculator, get_lower_bounds
from ...common.cache import DiskCache, compute_cache_key
from ...common.text import collapse_to_line
from ...rendering.packing import build_zstd_element
from ..plan import ReviewLink, get_project_label

FILTER_NAMES = ("project", "client", "model", "branch", "label", "outcome", "checks")
_MAX_ID_LENGTH = 100
_ROWS_PER_BATCH = 25
#: `RowBatches.pack` leaves fewer bytes than this as plain markup, which needs no JavaScript.
_MIN_PACKED_BYTES = 40_000
_BATCH_PLACEHOLDER = re.compile(rb"<template>(\d+)</template>")

type RowMacro = Callable[[Sequence[Any]], str]


class SessionRow(Struct, frozen=True):
    """One row of a session table, which stands for a whole thread."""

    #: The sessions of the thread, newest first.
    sessions: list[PublishedSession]
    counts: SessionCounts
    #: The names of the fields of `counts` that are lower bounds.
    lower_bounds: set[str]
    #: A cache key that changes whenever the row's markup does.
    key: str
    #: The `ReviewLink.keys` of the changes that its sessions led to.
    review_keys: str

    @property
    def duration_ms(self) -> int | None:
        """The duration of the longest session, which is a lower bound for the thread."""
        durations = [session.entry.duration_ms for session in self.sessions if session.entry.duration_ms is not None]
        return max(durations, default=None)

    @property
    def hidden_ids(self) -> str:
        """The session IDs that the row's URLs do not contain, because they are not safe names or are encrypted."""
        ids = (session.entry.session_id for session in self.sessions if session.entry.session_id not in session.href)
        return " ".join(collapse_to_line(session_id, _MAX_ID_LENGTH) for session_id in ids)


def build_session_rows(
    sessions: Sequence[PublishedSession], totals: TotalsCalculator, reviews: Iterable[ReviewLink]
) -> list[SessionRow]:
    """Return one row for each thread of `sessions`, in the order of each thread's first session.

    A reference to one of `reviews` selects the rows of its sessions.
    """
    threads = defaultdict(list)
    for session in sessions:
        threads[session.thread].append(session)
    keys_by_session = defaultdict(list)
    for review in reviews:
        for session_id in review.entry.sessions:
            keys_by_session[session_id].append(review.keys)
    return [_build_row(thread, totals, keys_by_session) for thread in threads.values()]


def collect_filter_values(sessions: Sequence[PublishedSession]) -> dict[str, list[str]]:
    """Return the sorted values of each filter that selects some of `sessions` but not all of them."""
    session_counts: dict[str, dict[str, int]] = {name: defaultdict(int) for name in FILTER_NAMES}
    for session in sessions:
        for name, value in iter_facets(session):
            session_counts[name][value] += 1
    return {
        name: sorted(counts_by_value)
        for name, counts_by_value in session_counts.items()
        if any(count != len(sessions) for count in counts_by_value.values())
    }


def _build_row(
    thread: list[PublishedSession], totals: TotalsCalculator, keys_by_session: dict[str, list[str]]
) -> SessionRow:
    all_keys = (keys for session in thread for keys in keys_by_session.get(session.entry.session_id, ()))
    review_keys = " ".join(dict.fromkeys(all_keys))
    if len(thread) == 1:
        entry = thread[0].entry
        key = thread[0].key + review_keys
        return SessionRow(thread, entry.counts, set(entry.metadata.lower_bounds), key, review_keys)
    key = compute_cache_key([session.key for session in thread], review_keys)
    return SessionRow(thread, totals.sum_counts(thread), get_lower_bounds(thread), key, review_keys)


def iter_facets(session: PublishedSession) -> Iterator[tuple[str, str]]:
    """Yield the name and value of each filter that selects `session`."""
    metadata = session.entry.metadata
    yield "project", get_project_label(session.entry.project)
    single_values = {"client": metadata.client_title, "branch": metadata.branch, "outcome": metadata.outcome}
    yield from ((name, value) for name, value in single_values.items() if value)
    yield "checks", metadata.check_status
    yield from (("model", model) for model in metadata.models)
    yield from (("label", collapse_to_line(f"{key}={value}", 100)) for key, value in metadata.labels.items())


class RowBatches:
    """Renders and minifies table rows in small batches, and inserts them into their page afterwards.

    Minifying needs about forty times the size of its input in memory, which is too much for 10,000 rows at once.
    """

    def __init__(self, minify: Callable[[str], bytes], cache: DiskCache | None = None) -> None:
        """`minify` finishes the markup of one batch. With a `cache`, an unchanged batch of sessions is reused."""
        self._minify = minify
        self._cache = cache
        self._batches: list[bytes] = []

    def __call__(self, render_rows: RowMacro, items: Sequence[Any], columns: object) -> Markup:
        """Return placeholders for `render_rows(items)`. `columns` is whatever else the rows' markup depends on."""
        first_index = len(self._batches)
        # Batches are aligned to the oldest item, so that a new session changes only the first batch.
        first_batch_size = len(items) % _ROWS_PER_BATCH or _ROWS_PER_BATCH
        for end in range(first_batch_size, len(items) + 1, _ROWS_PER_BATCH):
            batch_items = items[max(end - _ROWS_PER_BATCH, 0) : end]
            self._batches.append(self._render_batch(render_rows, batch_items, columns))
        return Markup("".join(f"<template>{index}</template>" for index in range(first_index, len(self._batches))))

    def pack(self, placeholders: Markup) -> Markup | None:
        """Return a placeholder for one compressed element with the rows of `placeholders`. None if they are short."""
        indexes = map(int, _BATCH_PLACEHOLDER.findall(placeholders.encode()))
        rows = b"".join(self._batches[index] for index in indexes)
        if len(rows) < _MIN_PACKED_BYTES:
            return None
        self._batches.append(build_zstd_element("data-rows", rows))
        return Markup("<template>%d</template>") % (len(self._batches) - 1)

    def insert_into(self, page: bytes) -> Iterator[bytes]:
        """Yield `page` in chunks, with each placeholder replaced by its batch."""
        for index, part in enumerate(_BATCH_PLACEHOLDER.split(page)):
            yield self._batches[int(part)] if index % 2 else part
        self._batches.clear()
        # A template's context is a reference cycle, which would keep this page's data alive during the next page.
        gc.collect(0)

    def _render_batch(self, render_rows: RowMacro, items: Sequence[Any], columns: object) -> bytes:
        if self._cache is None or not isinstance(items[0], SessionRow):
            return self._minify(render_rows(items))
        key = compute_cache_key("rows", columns, [row.key for row in items])
        markup = self._cache.get(key)
        if markup is None:
            markup = self._minify(render_rows(items))
            self._cache.put(key, markup)
        return markup
