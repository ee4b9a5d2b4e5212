"""Published sessions: the documents of one session ID, ordered, with what notes say about them."""

from collections.abc import Iterable

from msgspec import Struct

from ..common.cache import compute_cache_key
from ..common.filesystem import make_safe_name
from .paths import ArchivePaths, get_document_stem
from .records import CatalogEntry, Note
from .sources import SourceFile


class SessionNotes(Struct, frozen=True):
    """The notes that refer to one session, with their combined title and tags."""

    title: str | None = None
    tags: tuple[str, ...] = ()
    notes: tuple[Note, ...] = ()

    @property
    def text(self) -> str:
        """The Markdown of all the notes."""
        return "\n\n".join(note.text for note in self.notes if note.text)


class DocumentPlacement(Struct, frozen=True, gc=False):
    """The properties of a document's files that depend on the other documents of its session."""

    #: The start of the file names.
    stem: str
    #: The project of the session, which is that of its primary document.
    project: str

    @property
    def page(self) -> str:
        """The file name of the document's page."""
        return f"{self.stem}.html"


class SessionDocument(Struct, frozen=True, gc=False):
    """One document of a session, and the file that contains it."""

    entry: CatalogEntry
    source: SourceFile
    placement: DocumentPlacement

    @property
    def page(self) -> str:
        """The file name of its page, in the session's directory."""
        return self.placement.page


class PublishedSession(Struct, frozen=True, gc=False):
    """A session that the archive publishes and the queries report. Its paths are relative to the output directory."""

    directory: str
    #: The first is the primary document, which represents the session and counts in totals.
    documents: list[SessionDocument]
    remarks: SessionNotes
    #: A cache key that covers everything that an index page shows about the session.
    key: str
    #: The ID of the first published session of its thread, which may be this one.
    thread: str
    #: The path of the page that compares the runs of its task. The page exists only if there are several.
    task_href: str | None

    @property
    def entry(self) -> CatalogEntry:
        """The entry of the primary document."""
        return self.documents[0].entry

    @property
    def title(self) -> str:
        """The title from a note, otherwise that of the primary document."""
        return self.remarks.title or self.entry.title

    @property
    def href(self) -> str:
        """The path of the session's index page."""
        return f"{self.directory}/index.html"

    @property
    def page(self) -> str:
        """The path of the primary document's page."""
        return f"{self.directory}/{self.documents[0].page}"

    @property
    def is_graded(self) -> bool:
        """Whether the outcome is a pass or a failure."""
        return self.entry.metadata.outcome in ("passed", "failed")


def get_default_placement(entry: CatalogEntry) -> DocumentPlacement:
    """Return the placement that `entry` has if it is the only document of its session."""
    return DocumentPlacement(get_document_stem(entry, is_first_of_kind=True), entry.project)


def sort_documents(files: Iterable[tuple[SourceFile, CatalogEntry]]) -> list[SessionDocument]:
    """Return the distinct documents in one session's `files`: reports before bundles, each by descending rank."""
    distinct = {entry.digest: (source, entry) for source, entry in files}
    ordered = sorted(distinct.values(), key=lambda pair: _get_precedence(pair[1]), reverse=True)
    project = ordered[0][1].project
    documents: list[SessionDocument] = []
    for source, entry in ordered:
        is_first_of_kind = not documents or documents[-1].entry.kind != entry.kind
        stem = get_document_stem(entry, is_first_of_kind=is_first_of_kind)
        documents.append(SessionDocument(entry, source, DocumentPlacement(stem, project)))
    return documents


def build_session(
    documents: list[SessionDocument], remarks: SessionNotes, thread_id: str, paths: ArchivePaths
) -> PublishedSession:
    """Return the session of `documents`, which come from `sort_documents`."""
    key = compute_cache_key([document.entry.digest for document in documents], remarks, thread_id)
    entry = documents[0].entry
    directory = paths.get_session_directory(entry.session_id)
    return PublishedSession(directory, documents, remarks, key, thread_id, paths.get_comparison_path(entry))


def sort_newest_first(sessions: Iterable[PublishedSession]) -> list[PublishedSession]:
    """Return `sessions` by descending start time."""

    def get_sort_key(session: PublishedSession) -> tuple[int, int, str]:
        # A resumed session has the start time of the session that it repeats, and a later end time.
        return (
            -(session.entry.start_ms or 0),
            -(session.entry.metadata.end_ms or 0),
            make_safe_name(session.entry.session_id),
        )

    return sorted(sessions, key=get_sort_key)


def _get_precedence(entry: CatalogEntry) -> tuple[object, ...]:
    return entry.kind == "report", entry.rank, entry.digest
