"""One build, from the content directory to the output directory.

The catalog indexes the new documents, which are rendered while they are loaded. Every other file whose cache key has
changed is then rendered, and all are published together. The rendering code is imported only if something is stale.
"""

import shutil
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING

import msgspec
from msgspec import Struct, structs

from ..catalog.catalog import Catalog, get_catalog_cache_directory
from ..catalog.indexer import IndexJob, describe_changed_file
from ..catalog.paths import SEARCH_PAGE_PATH, ArchivePaths
from ..catalog.policy import PublicationPolicy
from ..catalog.records import MaskSummary
from ..catalog.sessions import SessionDocument
from ..catalog.sources import require_content_directory
from ..common.cache import (
    DiskCache,
    compute_cache_key,
    get_site_cache_directory,
    remove_abandoned_caches,
    use_writable_directory,
)
from ..common.errors import Refusal
from ..config.encryption import ArchiveKeys, load_keys
from ..config.fingerprint import compute_fingerprint, get_page_settings
from ..config.settings import Settings
from ..reviews.index import ProjectReviews, open_reviews
from .diagnostics import iter_warnings, require_documents
from .output import OutputDirectory, OutputRecord, open_output
from .plan import RenderSummary, SitePlan, get_document_file_keys
from .result import BuildResult, compute_input_key, load_unchanged_result, store_result

if TYPE_CHECKING:
    from .documents import DocumentRenderer

#: One extra round renders the documents whose placement or title was not predicted. More mean that files keep changing.
_MAX_ROUNDS = 5
_STATE_KEY = "build state"
_CATALOG_DIRECTORY_KEY = "catalog directory"


class BuildState(Struct):
    """What a build saves in the cache for the next build of the same output directory."""

    #: By output path.
    output_records: dict[str, OutputRecord] = {}
    #: By document digest.
    render_summaries: dict[str, RenderSummary] = {}


def build_site(
    settings: Settings,
    *,
    jobs: int | None = None,
    force: bool = False,
    screened: bool = True,
    on_progress: Callable[[int, int], None] | None = None,
) -> BuildResult:
    """Bring `settings.output` up to date with `settings.content`, using `jobs` processes. `force` ignores the cache.

    `on_progress` receives the number of documents rendered and the total. If `Refusal` is raised, nothing was
    published. An invalid document does not raise; it is listed in the result.
    """
    require_content_directory(Path(settings.content))
    keys = load_keys(settings.salt) if settings.encrypt else None
    cache_directory = get_site_cache_directory(Path(settings.output))
    other_directories = {"content": Path(settings.content), "cache": cache_directory}
    if settings.theme:
        if not Path(settings.theme).is_dir():
            raise Refusal(f'theme "{Path(settings.theme).name}": there is no such theme directory, {settings.theme}')
        other_directories["theme"] = Path(settings.theme)
    fingerprint = compute_cache_key(compute_fingerprint(settings, screened), keys and keys.key_id)
    input_key = compute_input_key(settings, fingerprint)
    if not force and (result := load_unchanged_result(DiskCache(cache_directory), settings, input_key)):
        return result

    with (
        open_output(Path(settings.output), other_directories) as output,
        use_writable_directory(cache_directory) as writable_directory,
    ):
        cache = DiskCache(writable_directory, fingerprint)
        # No fingerprint, because this value must outlive a change of the settings.
        settings_independent_cache = DiskCache(writable_directory)
        catalog_directory = get_catalog_cache_directory(settings, screened)
        _remove_previous_catalog(settings_independent_cache, catalog_directory)
        if force:
            cache.prune(())
        result = _SiteBuild(settings, screened, keys, output, cache, jobs).run(force, on_progress)
        if settings_independent_cache.get(_CATALOG_DIRECTORY_KEY) != catalog_directory.name.encode():
            settings_independent_cache.put(_CATALOG_DIRECTORY_KEY, catalog_directory.name.encode())
        store_result(settings_independent_cache, settings, input_key, result)
        return result


def _remove_previous_catalog(cache: DiskCache, catalog_directory: Path) -> None:
    """Delete the catalog cache that the previous build used, if different. It may contain text that is now masked."""
    previous_name = (cache.get(_CATALOG_DIRECTORY_KEY) or b"").decode()
    if previous_name and previous_name != catalog_directory.name:
        shutil.rmtree(catalog_directory.with_name(previous_name), ignore_errors=True)


class _SiteBuild:
    """The steps of one build into the locked directory `output`. `cache` belongs to that directory."""

    def __init__(
        self,
        settings: Settings,
        screened: bool,
        keys: ArchiveKeys | None,
        output: OutputDirectory,
        cache: DiskCache,
        process_count: int | None,
    ) -> None:
        self._settings = settings
        self._screened = screened
        self._keys = keys
        self._paths = ArchivePaths(keys.name_key if keys else None)
        self._output = output
        self._cache = cache
        self._process_count = process_count
        self._previous_state = msgspec.json.decode(cache.get(_STATE_KEY) or b"{}", type=BuildState)
        self._renderer: DocumentRenderer | None = None

    def run(self, force: bool, on_progress: Callable[[int, int], None] | None) -> BuildResult:
        output = self._output
        catalog = Catalog(
            self._settings,
            self._screened,
            on_progress,
            process_count=self._process_count,
            force=force,
            paths=self._paths,
            get_consumer=self._get_renderer,
        )
        stale_document_files = self._stage_documents(catalog)
        summaries = {
            document.entry.digest: self._get_render_summary(catalog, document)
            for session in catalog.sessions
            for document in session.documents
        }
        reviews = open_reviews(catalog)
        review_summaries = {name: project.summary for name, project in reviews.items()}
        plan = SitePlan(self._settings, self._paths, catalog.sessions, catalog.page_notes, summaries, review_summaries)
        stale_index_files = self._stage_indexes(catalog, plan, reviews)
        written_count, removed_count = output.publish(stale_document_files | stale_index_files)
        state = BuildState(output.records, summaries)
        if state != self._previous_state:
            self._cache.put(_STATE_KEY, msgspec.json.encode(state))

        built_count = sum(
            f"{session.directory}/{document.page}" in stale_document_files
            for session in catalog.sessions
            for document in session.documents
        )
        findings = dict(sorted(_iter_findings(catalog), key=lambda item: item[0]))
        return BuildResult(
            index=str(output.directory / "index.html"),
            sessions=len(plan.sessions),
            notes=len(plan.notes),
            built=built_count,
            unchanged=len(summaries) - built_count,
            duplicates=len(catalog.published_files) - len(summaries),
            held_back=len(catalog.selection.excluded_ids),
            skipped=catalog.skipped_count,
            masked=sum(summary.count for summary in findings.values()),
            files=len(output.records),
            size=sum(output.sizes.values()),
            written=written_count,
            removed=removed_count,
            refusals=catalog.refusals + [text for summary in review_summaries.values() for text in summary.refusals],
            warnings=list(iter_warnings(catalog, output, summaries)),
            findings=findings,
        )

    def _stage_documents(self, catalog: Catalog) -> dict[str, str]:
        """Stage the stale pages and downloads of all published documents, and return their keys by path."""
        output = self._output
        for _ in range(_MAX_ROUNDS):
            require_documents(catalog, output)
            output.clear_records()
            stale_files: dict[str, str] = {}
            jobs = []
            for document, files in _iter_document_files(catalog):
                stale_keys = output.find_stale_files(files, self._previous_state.output_records)
                stale_files |= stale_keys
                if not all(map(output.staging.has, stale_keys.values())):
                    jobs.append(IndexJob(document.source, document.placement))
            if not jobs:
                return stale_files
            catalog.index_documents(jobs)
        raise Refusal(describe_changed_file(jobs[0].source))

    def _stage_indexes(self, catalog: Catalog, plan: SitePlan, reviews: dict[str, ProjectReviews]) -> dict[str, str]:
        """Stage the stale index files of `plan`, and return their keys by path."""
        stale_files = self._output.find_stale_files(plan.iter_index_files(), self._previous_state.output_records)
        if not stale_files:
            return stale_files
        from .pages.context import IndexContext
        from .pages.staging import stage_index_pages

        context = IndexContext(plan, catalog.indexer, self._get_renderer(catalog.policy), self._cache)
        stage_index_pages(context, reviews, stale_files, self._process_count)
        # Only rendering the search page shows which of its cached segments are still in use.
        if SEARCH_PAGE_PATH in stale_files:
            self._cache.prune(context.iter_part_keys())
            remove_abandoned_caches()
        return stale_files

    def _get_render_summary(self, catalog: Catalog, document: SessionDocument) -> RenderSummary:
        summary = self._previous_state.render_summaries.get(document.entry.digest)
        return summary or self._get_renderer(catalog.policy).read_render_summary(catalog.indexer, document)

    def _get_renderer(self, policy: PublicationPolicy) -> DocumentRenderer:
        """Return the renderer, creating it on first use."""
        if self._renderer is None:
            from ..catalog.masking import mask_texts
            from .documents import DocumentRenderer

            settings, cache = self._settings, self._cache
            (title,), _ = mask_texts({"title": settings.title}, settings.screen if self._screened else None)
            page_settings = structs.replace(get_page_settings(settings), title=title, theme=settings.theme)
            self._renderer = DocumentRenderer(
                page_settings,
                self._screened,
                self._keys,
                self._paths,
                policy,
                cache.directory,
                cache.fingerprint,
                self._output.staging,
            )
            # Loading the theme now reports its errors before any document can be blamed for them.
            _ = self._renderer.theme
        return self._renderer


def _iter_document_files(catalog: Catalog) -> Iterator[tuple[SessionDocument, list[tuple[str, str]]]]:
    """Yield each published document with the output path and cache key of its page and each download."""
    for session in catalog.sessions:
        for document in session.documents:
            note_title = catalog.policy.get_session_notes(document.entry).title
            keys = get_document_file_keys(document.entry, document.placement, note_title, catalog.settings)
            yield document, [(f"{session.directory}/{name}", key) for name, key in keys.items()]


def _iter_findings(catalog: Catalog) -> Iterator[tuple[str, MaskSummary]]:
    """Yield the path and summary of each published file in which the catalog masked values."""
    for source, entry in catalog.published_files:
        if entry.mask_summary:
            yield source.path, entry.mask_summary
    for path, note in catalog.notes.items():
        if note.mask_summary and not note.draft:
            yield path, note.mask_summary
