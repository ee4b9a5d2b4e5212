"""`Archive`, the result of `runshelf.open_archive`. Each command from `list` to `compare` calls one of its methods."""

from collections.abc import Iterator, Sequence
from itertools import islice
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Unpack

from msgspec import structs

from ..catalog.catalog import Catalog
from ..catalog.sessions import PublishedSession
from ..catalog.sources import describe_unimported_logs
from ..common.errors import Refusal, SessionNotFoundError
from ..config.settings import DetailLevel
from .filters import SessionFilters, filter_sessions, get_day_range
from .results import ArchiveStats, CodeOrigin, FailureStats, SearchMatch, SessionInfo, build_session_info

if TYPE_CHECKING:
    from .review import ChangeReview
    from .tables import TableName, TableRow


class Archive:
    """The published sessions of `catalog`. The query methods are named after their commands."""

    def __init__(self, catalog: Catalog) -> None:
        if catalog.scan.log_count and not catalog.scan.sources:
            raise Refusal("\n".join(describe_unimported_logs(catalog.settings.content, catalog.scan)))
        self._catalog = catalog
        self.settings = catalog.settings
        #: The error message of each file that could not be read.
        self.refusals = catalog.refusals

    @property
    def ids(self) -> list[str]:
        """The IDs of all sessions, newest first."""
        return [session.entry.session_id for session in self._catalog.sessions]

    def sessions(self, **filters: Unpack[SessionFilters]) -> list[SessionInfo]:
        """Return the sessions that match `filters`, newest first."""
        return [build_session_info(session) for session in self._filter_sessions(filters)]

    def search(self, query: str, *, limit: int | None = None, **filters: Unpack[SessionFilters]) -> list[SearchMatch]:
        """Return at most `limit` notes, calls and messages that contain every term of `query`, newest session first.

        The notes that belong to no session come first, and any of `filters` leaves them out.
        """
        from .search import iter_matches

        page_notes = [] if any(filters.values()) else self._catalog.page_notes
        return list(islice(iter_matches(self._catalog, self._filter_sessions(filters), page_notes, query), limit))

    def stats(self, by: str = "model", **filters: Unpack[SessionFilters]) -> ArchiveStats:
        """Return totals grouped `by` "model", "project", "client", "branch", "outcome", "week", "month" or a label."""
        from .statistics import compute_stats, compute_survival_stats

        sessions = self._filter_sessions(filters)
        stats = compute_stats(sessions, self._catalog.totals, by, get_day_range(filters))
        return structs.replace(stats, lasted=compute_survival_stats(self._catalog, sessions))

    def failures(self, **filters: Unpack[SessionFilters]) -> list[FailureStats]:
        """Return the causes of failed calls that occurred more than once, the most expensive first."""
        from .statistics import compute_failure_stats

        return compute_failure_stats(self._catalog, self._filter_sessions(filters), get_day_range(filters))

    def export(self, table: TableName, **filters: Unpack[SessionFilters]) -> Iterator[TableRow]:
        """Yield each row of `table`, which is "sessions", "calls" or "responses", as a `dict` by column."""
        from .tables import COLUMNS, iter_rows

        if table not in COLUMNS:
            raise Refusal(f"table must be one of {', '.join(COLUMNS)}, not {table!r}")
        return iter_rows(self._catalog, self._filter_sessions(filters), table, get_day_range(filters))

    def why(self, target: str, checkout: str | PathLike[str] = ".") -> list[CodeOrigin]:
        """Return the runs that produced `target` (`FILE:LINE`, `FILE` or a commit) in `checkout`, newest first."""
        from .origins import find_origins

        return find_origins(self._catalog, target, Path(checkout))

    def review(self, target: str | int, checkout: str | PathLike[str] | None = None) -> ChangeReview:
        """Return how a change was made. `target` is a pull request's number, a commit, `A..B`, or a URL.

        What is not stored is read from `checkout`, which defaults to the current directory.
        """
        from ..reviews.lookup import find_review
        from .review import ChangeReview

        reference = f"#{target}" if isinstance(target, int) else target
        return ChangeReview(self._catalog, find_review(self._catalog, reference, Path(checkout) if checkout else None))

    def show(
        self,
        session: str,
        *,
        detail: DetailLevel = "normal",
        turns: tuple[int, int | None] | None = None,
        max_bytes: int | None = None,
    ) -> str:
        """Return a session as Markdown of at most `max_bytes`. `session` is an ID prefix, or `ID:SPAN` for one call.

        `turns` is the first and last turn number of an excerpt; a last turn of None means the end of the session.
        """
        from ..exports.excerpts import extract_run_turns
        from ..exports.markdown import export_markdown

        published, span = self._resolve_reference(session)
        view = self._catalog.indexer.load_document(published.documents[0]).view
        if turns:
            excerpt = extract_run_turns(view, turns)
            return export_markdown(excerpt, self.settings, detail, max_bytes, span=span)
        page, title = self._catalog.get_page_url(published), published.remarks.title
        # A brief summary is meant to be posted, where a local path leads nowhere.
        if detail == "brief" and not self.settings.base_url:
            page = None
        return export_markdown(view, self.settings, detail, max_bytes, span=span, page=page, title=title)

    def compare(self, sessions: Sequence[str], *, encrypt: bool = False) -> bytes:
        """Return a standalone HTML page that shows `sessions`, which are ID prefixes, side by side.

        With `encrypt`, the page opens only with the passphrase in `RUNSHELF_PASSPHRASE`.
        """
        from ..rendering.comparison_page import render_standalone_comparison

        catalog = self._catalog
        documents = [catalog.find_session(prefix).documents[0] for prefix in sessions]
        views = [catalog.indexer.load_document(document).view for document in documents]
        return render_standalone_comparison(views, self.settings, screened=catalog.screened, encrypt=encrypt)

    def _filter_sessions(self, filters: SessionFilters) -> list[PublishedSession]:
        return filter_sessions(self._catalog.sessions, filters)

    def _resolve_reference(self, reference: str) -> tuple[PublishedSession, int | None]:
        """Return the session and span of `ID` or `ID:SPAN`. An ID may contain a colon, so `ID` is tried first."""
        try:
            return self._catalog.find_session(reference), None
        except SessionNotFoundError:
            id_prefix, _, span = reference.rpartition(":")
            if not (id_prefix and span.isascii() and span.isdigit()):
                raise
        return self._catalog.find_session(id_prefix), int(span)
