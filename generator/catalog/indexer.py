"""Indexing documents: loading each once, caching its parts, and passing it to the build's renderer if there is one.

The loader and the analysis are imported only when a document has to be loaded.
"""

import gc
from collections.abc import Iterator
from contextlib import nullcontext
from functools import partial
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Protocol

from msgspec import Struct

from ..common.cache import DiskCache
from ..common.errors import Refusal, format_internal_error
from ..config.settings import Settings
from .parts import (
    CONTRIBUTIONS,
    FAILURES,
    HISTORY,
    LOGGED_DIFFS,
    PASSAGES,
    PROVENANCE,
    VOCABULARY,
    CachedPart,
    Provenance,
)
from .policy import PublicationPolicy
from .records import CatalogEntry
from .sessions import DocumentPlacement, SessionDocument, get_default_placement
from .sources import SourceFile

if TYPE_CHECKING:
    from .loader import LoadedDocument

#: Below this total input size, pool start-up costs more than it saves.
_MIN_PARALLEL_BYTES = 400_000


class DocumentConsumer(Protocol):
    """Derives further output from documents while they are loaded. It must be picklable."""

    @property
    def cache(self) -> DiskCache:
        """Where it stores its own parts."""

    def warm_caches(self) -> None:
        """Fill the disk caches that it needs later. This runs in a process of its own, or not at all."""

    def consume(self, loaded: LoadedDocument, placement: DocumentPlacement, process_count: int | None) -> None:
        """Process `loaded` with at most `process_count` processes. It may modify `loaded.document.tree`."""


class IndexJob(Struct, frozen=True):
    """A file to load."""

    source: SourceFile
    #: None for a new file, which is assumed to be the only document of its session.
    placement: DocumentPlacement | None = None


class IndexResult(Struct, frozen=True):
    """The result of an `IndexJob`."""

    source: SourceFile
    #: None if the file was refused or contains no document.
    entry: CatalogEntry | None = None
    refusal: str | None = None
    #: False if the file changed after the scan, so that `entry` must not be cached under `source.key`.
    matches_scan: bool = True


class DocumentIndexer(Struct, frozen=True):
    """Loads documents, and writes and reads their cached parts. It is picklable, so workers can use it."""

    settings: Settings
    screened: bool
    use_screening_cache: bool
    policy: PublicationPolicy
    cache: DiskCache

    def index_documents(
        self, jobs: list[IndexJob], consumer: DocumentConsumer | None, process_count: int | None
    ) -> Iterator[IndexResult]:
        """Run `jobs` in `process_count` processes (None: as many as are useful), yielding results as they finish."""
        from ..common.process_pool import get_cpu_count, run_jobs, warm_caches_in_background
        from .scheduling import partition_jobs, select_first_job

        jobs = sorted(jobs, key=lambda job: -job.source.size)
        # One job runs here first, so that forked workers start with the libraries, templates and patterns loaded.
        first_job = jobs.pop(select_first_job([job.source.size for job in jobs]))
        is_small = sum(job.source.size for job in jobs) < _MIN_PARALLEL_BYTES
        worker_count = process_count or (1 if is_small else get_cpu_count())
        batches = partition_jobs(jobs, lambda job: job.source, worker_count)
        # The other processors would be idle during the first job.
        with warm_caches_in_background(consumer.warm_caches) if consumer and worker_count > 1 else nullcontext():
            yield self._index_document(first_job, consumer, process_count)
            if worker_count == 1:
                yield from (self._index_document(job, consumer) for job in chain.from_iterable(batches))
            else:
                yield from chain.from_iterable(run_jobs(partial(self._index_batch, consumer), batches, worker_count))

    def read_part[Value](
        self, part: CachedPart[Value], document: SessionDocument, consumer: DocumentConsumer | None = None
    ) -> Value:
        """Return `part` of `document`, indexing the document again if the cache has lost that part.

        `consumer` is the owner of `part`, or None for one of `CATALOG_PARTS`.
        """
        cache = consumer.cache if consumer else self.cache
        value = part.load(cache, document.entry.digest)
        if value is None:
            result = self._index_document(IndexJob(document.source, document.placement), consumer)
            value = part.load(cache, document.entry.digest)
            if value is None:
                raise Refusal(result.refusal or describe_changed_file(document.source))
        return value

    def load_document(self, document: SessionDocument) -> LoadedDocument:
        """Parse `document` again and return it. Raises `Refusal` if it changed since it was indexed."""
        # If screening found nothing before, the digest shows that it would find nothing now.
        loaded, _ = self._load_source(document.source, screened=self.screened and bool(document.entry.mask_summary))
        if loaded is None or loaded.entry.digest != document.entry.digest:
            raise Refusal(describe_changed_file(document.source))
        return loaded

    def _load_source(self, source: SourceFile, *, screened: bool) -> tuple[LoadedDocument | None, str]:
        from .loader import load_document

        return load_document(
            Path(source.path), self.settings, screened=screened, use_screening_cache=self.use_screening_cache
        )

    def _index_batch(self, consumer: DocumentConsumer | None, jobs: list[IndexJob]) -> list[IndexResult]:
        return [self._index_document(job, consumer) for job in jobs]

    def _index_document(
        self, job: IndexJob, consumer: DocumentConsumer | None, process_count: int | None = 1
    ) -> IndexResult:
        """Run `job`. An error caused by the file is returned as a refusal; a theme or disk error is raised."""
        source = job.source
        # The previous document's `Run` is a reference cycle. Freeing it now lets this document reuse its memory.
        gc.collect(0)
        try:
            try:
                loaded, source_key = self._load_source(source, screened=self.screened)
            except Refusal as error:
                return IndexResult(source, refusal=str(error))
            if loaded is not None:
                self._process_document(loaded, job.placement, consumer, process_count)
            return IndexResult(source, loaded.entry if loaded else None, matches_scan=source_key == source.key)
        except Refusal, OSError:
            raise
        except MemoryError:
            return IndexResult(source, refusal=f"{source.path}: there is not enough memory to process it")
        except Exception as error:
            return IndexResult(source, refusal=f"{source.path}: could not be processed: {format_internal_error(error)}")

    def _process_document(
        self,
        loaded: LoadedDocument,
        placement: DocumentPlacement | None,
        consumer: DocumentConsumer | None,
        process_count: int | None,
    ) -> None:
        entry = loaded.entry
        if loaded.history:
            HISTORY.store(self.cache, entry.digest, loaded.history)
        # A document that has a placement is published, although the `[include]` rule may match another of its session.
        if self.policy.is_excluded(entry) or (placement is None and not self.policy.is_selected(entry)):
            return
        if consumer:
            consumer.consume(loaded, placement or get_default_placement(entry), process_count)
        # A document that is only rendered again, as after a theme change, still has its parts.
        if consumer is None or PROVENANCE.load(self.cache, entry.digest) is None:
            self._store_parts(loaded)

    def _store_parts(self, loaded: LoadedDocument) -> None:
        from ..analysis.failure_causes import list_failures
        from ..analysis.run import Run
        from .passages import build_passages, build_vocabulary, pack_passages
        from .provenance import build_provenance, collect_logged_diffs

        digest, view = loaded.entry.digest, loaded.view
        VOCABULARY.store(self.cache, digest, build_vocabulary(loaded.search_words))
        PASSAGES.store(self.cache, digest, pack_passages(build_passages(loaded.search_entries)))
        if loaded.history:
            CONTRIBUTIONS.store(self.cache, digest, loaded.contributions)
        if loaded.entry.counts.failures:
            FAILURES.store(self.cache, digest, list_failures(view, self.settings.get_timezone()))
        if isinstance(view, Run) and view.commits:
            LOGGED_DIFFS.store(self.cache, digest, collect_logged_diffs(view))
        # Stored last, so that its presence shows that the others were stored.
        PROVENANCE.store(self.cache, digest, build_provenance(view) if isinstance(view, Run) else Provenance())


def describe_changed_file(source: SourceFile) -> str:
    """Return the error message for a file that changed while a command was using it."""
    return f"{source.path}: changed while it was being read; run the command again"
