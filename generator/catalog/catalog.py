"""`Catalog`: the entry point of this package, used by `build` and by every query."""

import weakref
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import ExitStack, suppress
from functools import cached_property
from pathlib import Path

import msgspec
from msgspec import structs

from ..analysis.threads import SessionHistory
from ..common.cache import DiskCache, compute_cache_key, get_site_cache_directory, use_writable_directory
from ..common.errors import Refusal, SessionNotFoundError
from ..config.fingerprint import compute_fingerprint, get_page_settings
from ..config.settings import ScreeningSettings, Settings
from ..schema.identifiers import find_by_id_prefix
from .indexer import DocumentConsumer, DocumentIndexer, IndexJob
from .notes import ExcludedLinkRemover, read_notes
from .parts import CATALOG_PARTS, HISTORY, CachedPart, get_reviews_key
from .paths import HOME_PAGE_PATH, ArchivePaths, get_published_paths, get_published_url
from .policy import PublicationPolicy
from .records import CatalogEntry, CatalogState, Note
from .sessions import (
    PublishedSession,
    SessionDocument,
    build_session,
    get_default_placement,
    sort_documents,
    sort_newest_first,
)
from .sources import SourceFile, describe_unimported_logs, require_content_directory, scan_content
from .totals import TotalsCalculator

_STATE_KEY = "catalog state"


def get_catalog_cache_directory(settings: Settings, screened: bool) -> Path:
    """Return the cache directory of the catalog of `settings.content`.

    Settings that change the loaded documents get a directory of their own, so that two sites built from one content
    directory do not evict each other's entries.
    """
    settings_key = compute_cache_key(_get_loader_settings(settings), screened)
    return get_site_cache_directory(Path(settings.content, settings_key))


def _get_loader_settings(settings: Settings) -> Settings:
    """Return `settings` with defaults for the keys that affect only rendering."""
    return structs.replace(
        get_page_settings(settings),
        title="",
        base_url="",
        indexable=False,
        max_report_bytes=None,
        downloads=(),
        encrypt=None,
        salt="",
    )


class Catalog:
    """The documents and notes of a content directory when it was opened, and the sessions published from them."""

    #: The published sessions, newest first.
    sessions: list[PublishedSession]
    #: The published notes that belong to no session.
    page_notes: list[Note]

    def __init__(
        self,
        settings: Settings,
        screened: bool,
        on_progress: Callable[[int, int], None] | None = None,
        *,
        process_count: int | None = None,
        force: bool = False,
        paths: ArchivePaths | None = None,
        get_consumer: Callable[[PublicationPolicy], DocumentConsumer] | None = None,
    ) -> None:
        """Scan `settings.content`, index the documents that are not cached, and select the sessions to publish.

        `on_progress` receives the number of documents indexed and the total. `force` ignores all cached results.
        `paths` names the sessions' files; the default is their plain names.
        `get_consumer` is called only if there are documents to index; its result receives each one that no rule
        excludes. An invalid document is listed in `refusals`. An invalid note or exclusion raises `Refusal`.
        """
        content = Path(settings.content)
        require_content_directory(content)
        self.settings = settings
        self.screened = screened
        self.paths = paths or ArchivePaths()
        self._on_progress = on_progress
        self._process_count = process_count
        self._get_consumer = get_consumer

        cache = self._open_cache()
        if force:
            cache.prune(())
        previous_state = msgspec.json.decode(cache.get(_STATE_KEY) or b"{}", type=CatalogState)
        self.scan = scan_content(content, previous_state.file_keys, include_images=settings.images)
        keyed_notes = self._read_notes(previous_state.notes)
        #: Every note, by file path.
        self.notes = {str(path): note for _, path, note in keyed_notes}
        self.policy = PublicationPolicy(settings, self.notes)
        # `prune` keeps whatever `cache` itself has accessed, so the indexer needs a separate instance.
        part_cache = DiskCache(cache.directory, cache.fingerprint)
        self.indexer = DocumentIndexer(settings, screened, not force, self.policy, part_cache)
        self.selection = previous_state.selection

        cached_entries = previous_state.entries
        #: The entry of each source, or None if it contains no document. Refused sources are in `_refusals` instead.
        self._entries = {
            source: cached_entries[source.key] for source in self.scan.sources if source.key in cached_entries
        }
        self._refusals: dict[SourceFile, str] = {}
        self._changed_sources: set[SourceFile] = set()
        self.index_documents([IndexJob(source) for source in self.scan.sources if source not in self._entries])

        state = CatalogState(
            file_keys=self.scan.file_keys,
            entries={
                source.key: entry for source, entry in self._entries.items() if source not in self._changed_sources
            },
            notes={key: note for key, _, note in keyed_notes},
            selection=self.selection,
        )
        if state != previous_state:
            # The result is complete without a saved state.
            with suppress(OSError):
                cache.put(_STATE_KEY, msgspec.json.encode(state))
                cache.prune(self._iter_part_keys())
        self._reject_mistyped_rules()

    @property
    def screening(self) -> ScreeningSettings | None:
        """The `[screen]` settings, or None if screening is off."""
        return self.settings.screen if self.screened else None

    @property
    def refusals(self) -> list[str]:
        """The error message of each file that could not be read, sorted."""
        return sorted((*self.scan.refusals, *self._refusals.values()))

    @property
    def files(self) -> list[tuple[SourceFile, CatalogEntry]]:
        """Every file that contains a document, including duplicates and excluded sessions."""
        return [(source, entry) for source in self.scan.sources if (entry := self._entries.get(source))]

    @property
    def published_files(self) -> list[tuple[SourceFile, CatalogEntry]]:
        """The `files` of the published sessions."""
        return [(source, entry) for source, entry in self.files if entry.session_id not in self.selection.excluded_ids]

    @property
    def skipped_count(self) -> int:
        """The number of files that are neither documents nor notes."""
        unrelated_count = sum(entry is None for entry in self._entries.values())
        return self.scan.other_count + self.scan.log_count + len(self.scan.symlinks) + unrelated_count

    @cached_property
    def totals(self) -> TotalsCalculator:
        """Sums the metrics of any subset of `sessions`."""
        return TotalsCalculator(self.sessions, self.indexer)

    def index_documents(self, jobs: list[IndexJob]) -> None:
        """Run `jobs`, then update the entries, the refusals and the published sessions."""
        if jobs:
            consumer = self._get_consumer(self.policy) if self._get_consumer else None
            results = self.indexer.index_documents(jobs, consumer, self._process_count)
            for finished_count, result in enumerate(results, 1):
                if result.refusal:
                    self._refusals[result.source] = result.refusal
                    self._entries.pop(result.source, None)
                else:
                    self._entries[result.source] = result.entry
                if not result.matches_scan:
                    self._changed_sources.add(result.source)
                if self._on_progress:
                    self._on_progress(finished_count, len(jobs))
        self._select_sessions()

    def find_session(self, id_prefix: str) -> PublishedSession:
        """Return the published session whose ID is or starts with `id_prefix`, or raise `Refusal`."""
        try:
            return find_by_id_prefix(self.sessions, id_prefix, lambda session: session.entry.session_id)
        except SessionNotFoundError:
            if any(session_id.startswith(id_prefix) for session_id in self.selection.excluded_ids):
                raise Refusal(f"session {id_prefix} is excluded by `[include]`, `[exclude]` or a draft note") from None
            raise SessionNotFoundError(
                f"no session in {self.settings.content} has an ID that starts with {id_prefix}"
            ) from None

    def read_part[Value](self, part: CachedPart[Value], session: PublishedSession) -> Value:
        """Return `part`, one of `CATALOG_PARTS`, of the primary document of `session`."""
        return self.indexer.read_part(part, session.documents[0])

    def get_page_url(self, session: PublishedSession, anchor: str = "") -> str | None:
        """Return the URL of `session`'s page at `anchor`, or its local path if `base_url` is not set.

        The result is None for an encrypted archive if the passphrase, which determines the path, is not set.
        """
        url = get_published_url(self.settings, self._base_url, session.entry.session_id, session.documents[0].page)
        return f"{url}#{anchor}" if url and anchor else url

    def get_index_url(self, session: PublishedSession) -> str | None:
        """Return the URL or the local path of the index of `session`, like `get_page_url`."""
        return get_published_url(self.settings, self._base_url, session.entry.session_id, "index.html")

    def get_note_url(self, note: Note) -> str | None:
        """Return the URL or the local path of the page that shows `note`, one of `page_notes`, like `get_page_url`."""
        if not (paths := get_published_paths(self.settings)):
            return None
        path = HOME_PAGE_PATH if note.name.lower() == "index" else paths.get_note_path(note.name)
        return f"{self._base_url.rstrip('/')}/{path}"

    def get_review_url(self, project: str, name: str) -> str | None:
        """Return the URL or the local path of the review `name` of `project`, like `get_page_url`."""
        paths = get_published_paths(self.settings)
        return f"{self._base_url.rstrip('/')}/{paths.get_review_path(project, name)}" if paths else None

    @property
    def _base_url(self) -> str:
        return self.settings.base_url or Path(self.settings.output).as_posix()

    def _open_cache(self) -> DiskCache:
        # An unwritable cache directory is replaced by a temporary one, which must last as long as this object.
        resources = ExitStack()
        weakref.finalize(self, resources.close)
        preferred_directory = get_catalog_cache_directory(self.settings, self.screened)
        directory = resources.enter_context(use_writable_directory(preferred_directory))
        return DiskCache(directory, compute_fingerprint(_get_loader_settings(self.settings), self.screened))

    def _read_notes(self, cached_notes: dict[str, Note]) -> list[tuple[str, Path, Note]]:
        try:
            return list(read_notes(self.scan.note_paths, Path(self.settings.content), self.screening, cached_notes))
        except Refusal as error:
            # An agent's log directory can contain Markdown with other front matter.
            hints = describe_unimported_logs(self.settings.content, self.scan)
            raise Refusal("\n".join((str(error), *hints))) from None

    def _select_sessions(self) -> None:
        entries = [entry for _, entry in self.files]
        self.selection = selection = self.policy.select_sessions(entries, self._read_histories, self.selection)
        remover = ExcludedLinkRemover(self.policy.exclusions, selection.excluded_ids, selection.excluded_id_hashes)
        thread_ids = {session_id: thread[0] for thread in selection.threads for session_id in thread}
        files_by_session = defaultdict(list)
        for source, entry in self.published_files:
            files_by_session[entry.session_id].append((source, entry))

        sessions = []
        for session_id, files in files_by_session.items():
            documents = sort_documents(files)
            remarks = self.policy.get_session_notes(documents[0].entry)
            if remarks.notes:
                remarks = structs.replace(remarks, notes=tuple(map(remover.remove_links, remarks.notes)))
            sessions.append(build_session(documents, remarks, thread_ids.get(session_id, session_id), self.paths))
        self.sessions = sort_newest_first(sessions)
        self.page_notes = [
            remover.remove_links(note) for note in self.notes.values() if not (note.session or note.draft)
        ]

    def _read_histories(self) -> list[SessionHistory]:
        histories = []
        for source, entry in self.files:
            if entry.has_history:
                history = self.indexer.read_part(HISTORY, SessionDocument(entry, source, get_default_placement(entry)))
                # Documents that differ only in a masked session ID have the same digest, and so share this part.
                histories.append(structs.replace(history, session_id=entry.unscreened_id))
            else:
                histories.append(SessionHistory(entry.unscreened_id, None, entry.start_ms or 0))
        return histories

    def _reject_mistyped_rules(self) -> None:
        entries = filter(None, self._entries.values())
        self.policy.reject_mistyped_rules(entries, (session.entry.session_id for session in self.sessions))

    def _iter_part_keys(self) -> Iterator[str]:
        """Yield the cache keys of the parts to keep."""
        yield from map(get_reviews_key, {session.entry.project for session in self.sessions})
        for _, entry in self.files:
            parts = (HISTORY,) if entry.session_id in self.selection.excluded_ids else CATALOG_PARTS
            yield from (part.get_key(entry.digest) for part in parts)
