"""Rendering one document: its page, its downloads, and the cached parts that the index pages need."""

from collections.abc import Iterable
from pathlib import Path

from msgspec import Struct

from ..analysis.commits import collect_commit_shas
from ..analysis.run import DocumentView, Run
from ..catalog.indexer import DocumentIndexer
from ..catalog.loader import LoadedDocument
from ..catalog.parts import CachedPart
from ..catalog.paths import NOJEKYLL_PATH, REVIEW_LIST_NAME, ArchivePaths, get_download_names
from ..catalog.policy import PublicationPolicy
from ..catalog.search_entries import iter_document_entries
from ..catalog.sessions import DocumentPlacement, SessionDocument
from ..common.cache import DiskCache
from ..common.json_io import serialize_json
from ..config.encryption import ArchiveKeys
from ..config.settings import DownloadFormat, Settings
from ..rendering.document_page import render_document_page, render_session_summary
from ..rendering.theme import PageLink, PageLocation, Theme
from ..schema.document import Document, validate_document
from ..schema.report import Report
from ..screening import count_masks
from ..screening.checksum import append_checksum
from ..screening.filters import remove_other_commits
from .details import DocumentDetails, build_details
from .output import StagingDirectory
from .plan import RenderSummary, get_document_file_keys, get_project_label
from .search import estimate_packed_size, index_entries

DETAILS = CachedPart("details", DocumentDetails)
SUMMARY_HTML = CachedPart("summary HTML", str)
SEARCH_RECORD = CachedPart("search record", bytes)
RENDER_SUMMARY = CachedPart("render summary", RenderSummary)
#: The parts that depend on the theme or the page settings, and so are cached per output directory.
RENDERED_PARTS = (DETAILS, SUMMARY_HTML, SEARCH_RECORD, RENDER_SUMMARY)

_DOWNLOAD_LABELS = {"report": "JSON", "otlp": "OTLP trace", "chrome": "Chrome trace", "markdown": "Markdown"}

#: The assets and templates that nearly every archive needs, in the order of their first use. The first document needs
#: its other templates too soon to wait for them.
_COMMON_ASSETS = ("report", "loader", "archive", "project", "search", "session", "review", "reviews", "failures")
_COMMON_TEMPLATES = (
    *("report/files", "report/writes", "report"),
    *("archive", "overview", "listing", "project", "failures", "search", "session"),
    *("review", "review/files", "review/parts", "reviews"),
)

#: The current theme, by fingerprint. A theme is not picklable, but a forked worker inherits this.
_themes: dict[str, Theme] = {}


class DocumentRenderer(Struct, frozen=True):
    """The build's `DocumentConsumer`. It also stages every other file of the archive."""

    #: The page settings, with the title screened.
    settings: Settings
    screened: bool
    #: None unless the archive is encrypted.
    keys: ArchiveKeys | None
    paths: ArchivePaths
    policy: PublicationPolicy
    cache_directory: Path
    fingerprint: str
    staging: StagingDirectory

    @property
    def theme(self) -> Theme:
        """The theme of `settings`, loaded once per process."""
        if self.fingerprint not in _themes:
            _themes.clear()
            _themes[self.fingerprint] = Theme(self.settings)
        return _themes[self.fingerprint]

    @property
    def cache(self) -> DiskCache:
        """The cache of `RENDERED_PARTS`."""
        return DiskCache(self.cache_directory, self.fingerprint)

    def stage_file(self, path: str, key: str, data: bytes | Iterable[bytes]) -> None:
        """Stage `data` under `key` as the content of `path`. Every file of the archive passes through here."""
        if self.screened and path.endswith((".html", ".xml")):
            data = append_checksum(data)
        if self.keys and path != NOJEKYLL_PATH:
            from ..rendering.encryption import encrypt_page

            data = encrypt_page(data if isinstance(data, bytes) else b"".join(data), self.keys)
        self.staging.put(key, data)

    def warm_caches(self) -> None:
        """Bundle `_COMMON_ASSETS` and compile `_COMMON_TEMPLATES` into the disk cache."""
        # The assets of a site's own theme are not cached.
        if not self.settings.theme:
            for page_name in _COMMON_ASSETS:
                self.theme.get_assets(page_name)
        for name in _COMMON_TEMPLATES:
            self.theme.environment.get_template(f"{name}.html")

    def consume(self, loaded: LoadedDocument, placement: DocumentPlacement, process_count: int | None) -> None:
        """Stage the page and downloads of `loaded`, cache its `RENDERED_PARTS`, and clear its JSON tree."""
        entry, cache = loaded.entry, self.cache
        document, view, fits_limit = _truncate_document(loaded.document, loaded.view, self.settings.max_report_bytes)
        is_truncated = view is not loaded.view
        mask_count = count_masks(document.tree) if is_truncated else loaded.mask_count
        note_title = self.policy.get_session_notes(entry).title
        file_keys = get_document_file_keys(entry, placement, note_title, self.settings)

        location = self._build_location(placement, note_title)
        summary_html = render_session_summary(view, self.theme, location.reviews_url)
        self.stage_file(
            placement.page,
            file_keys[placement.page],
            render_document_page(document, view, summary_html, self.theme, location, mask_count, process_count),
        )
        download_view = _remove_other_commits(document, view) if self.settings.downloads else view
        for download_format, name in get_download_names(placement.stem, self.settings).items():
            data = _export_download(document, download_view, download_format, self.settings)
            if self.keys:
                from ..rendering.encryption import render_download_page

                data = render_download_page(name.removesuffix(".html"), data, self.theme, location)
            self.stage_file(name, file_keys[name], data)
        DETAILS.store(cache, entry.digest, build_details(view, mask_count))
        SUMMARY_HTML.store(cache, entry.digest, str(summary_html))

        # The tree is no longer needed, and takes as much memory as the search record will.
        document.tree.clear()
        if is_truncated:
            record = index_entries(iter_document_entries(view))
        else:
            loaded.search_words = set()
            record = index_entries(loaded.search_entries, loaded.search_words)
        SEARCH_RECORD.store(cache, entry.digest, record)
        RENDER_SUMMARY.store(cache, entry.digest, RenderSummary(estimate_packed_size(record), not fits_limit))

    def truncate_view(self, loaded: LoadedDocument) -> DocumentView:
        """Return the view of `loaded`, truncated to `max_report_bytes`."""
        return _truncate_document(loaded.document, loaded.view, self.settings.max_report_bytes)[1]

    def read_render_summary(self, indexer: DocumentIndexer, document: SessionDocument) -> RenderSummary:
        """Return the `RenderSummary` of `document`, rendering it through `indexer` if that is not cached."""
        return indexer.read_part(RENDER_SUMMARY, document, self)

    def list_download_links(self, placement: DocumentPlacement) -> list[PageLink]:
        """Return links to the downloads of the document at `placement`, relative to its session's directory."""
        names = get_download_names(placement.stem, self.settings)
        return [PageLink(_DOWNLOAD_LABELS[download_format], name) for download_format, name in names.items()]

    def _build_location(self, placement: DocumentPlacement, title: str | None) -> PageLocation:
        project_link = PageLink(
            get_project_label(placement.project), f"../../{self.paths.get_project_path(placement.project)}"
        )
        return PageLocation(
            root="../../",
            trail=(project_link, PageLink("Session", "index.html")),
            downloads=tuple(self.list_download_links(placement)),
            title=title,
            reviews_url=f"../../{self.paths.get_project_path(placement.project, REVIEW_LIST_NAME)}",
        )


def _truncate_document(
    document: Document, view: DocumentView, max_bytes: int | None
) -> tuple[Document, DocumentView, bool]:
    """Return a report and its view truncated to `max_bytes`, and whether it fits. The metrics are unchanged."""
    if max_bytes is None or not isinstance(view, Run):
        return document, view, True
    from ..exports.truncation import truncate_report

    fits_limit = truncate_report(document.tree, max_bytes)
    document = validate_document(document.tree)
    assert isinstance(document.model, Report)
    return document, view.with_truncated_report(document.model), fits_limit


def _remove_other_commits(document: Document, view: DocumentView) -> DocumentView:
    """Remove the commits that are not the run's own from the tree of `document`, and return the view of the result.

    A report that was compared with a checkout lists everyone's commits of that time, also those of withheld runs.
    """
    if not isinstance(view, Run) or not remove_other_commits(document.tree, collect_commit_shas(view.commits)):
        return view
    report = validate_document(document.tree).model
    assert isinstance(report, Report)
    return view.with_truncated_report(report)


def _export_download(
    document: Document, view: DocumentView, download_format: DownloadFormat, settings: Settings
) -> bytes:
    if download_format == "report":
        return serialize_json(document.tree, sort_keys=True)
    if download_format == "markdown":
        from ..exports.markdown import export_markdown

        return export_markdown(view, settings, "normal").encode()
    from ..exports.chrome import export_chrome_trace
    from ..exports.otlp import export_otlp_trace

    return export_otlp_trace(view) if download_format == "otlp" else export_chrome_trace(view)
