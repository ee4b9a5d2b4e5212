"""The files of the archive, each with a cache key that covers everything it shows."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from functools import cached_property

from msgspec import Struct

from ..catalog import paths
from ..catalog.records import CatalogEntry, Note
from ..catalog.sessions import DocumentPlacement, PublishedSession, SessionDocument
from ..common.cache import compute_cache_key
from ..config.settings import Settings
from ..reviews.index import ProjectSummary, ReviewEntry

#: The size limit of one search page, well under the 100 MiB that git hosts accept for a file.
SEARCH_PAGE_BYTES = 80_000_000

#: A note can name a page of an encrypted archive by the path that it would have in a plain one.
_PLAIN_PATHS = paths.ArchivePaths()
_NAMED_PAGE_PATTERN = r"(?:(?:sessions|projects)/[\w.-]+|comparisons|reviews)/[\w.-]+\.html"


class RenderSummary(Struct, frozen=True, array_like=True, gc=False):
    """What later builds need to know about a rendered document."""

    #: An upper bound of what the document adds to a search page.
    search_index_bytes: int
    #: Whether it exceeds `max_report_bytes` even after truncation.
    is_oversized: bool


class ReviewLink(Struct, frozen=True, gc=False):
    """A review, and the path of its page."""

    project: str
    entry: ReviewEntry
    href: str

    @property
    def keys(self) -> str:
        """The references that find the review in a browser: its short SHAs, and `repository#12` for a pull request."""
        entry = self.entry
        number_keys = [] if entry.number is None else [f"{entry.repository_name}#{entry.number}"]
        return " ".join(dict.fromkeys([*number_keys, *(sha[:7] for sha in entry.shas)]))


class ProjectGroup(Struct, frozen=True):
    """The published sessions of one project, newest first."""

    name: str
    label: str
    href: str
    sessions: list[PublishedSession]

    @property
    def reviews_href(self) -> str | None:
        """The path of the project's list of reviews, or None if no document has a commit or a pull request."""
        metadata = (document.entry.metadata for session in self.sessions for document in session.documents)
        has_changes = any(item.commits or item.pull_requests for item in metadata)
        return f"{posixpath.dirname(self.href)}/{paths.REVIEW_LIST_NAME}" if has_changes else None

    @property
    def failures_href(self) -> str | None:
        """The path of the project's failures page, or None if no call failed."""
        return f"{posixpath.dirname(self.href)}/failures.html" if _has_failures(self.sessions) else None


class SitePlan:
    """The index pages that the published `sessions` and `page_notes` of a catalog produce."""

    def __init__(
        self,
        settings: Settings,
        archive_paths: paths.ArchivePaths,
        sessions: list[PublishedSession],
        page_notes: list[Note],
        render_summaries: Mapping[str, RenderSummary],
        review_summaries: Mapping[str, ProjectSummary],
    ) -> None:
        """`render_summaries` has an item for the digest of each document, and `review_summaries` for each project."""
        self._settings = settings
        self._paths = archive_paths
        self._render_summaries = render_summaries
        self.review_summaries = review_summaries
        #: Newest first.
        self.sessions = sessions
        #: The note that the home page shows.
        self.intro = next((note for note in page_notes if note.name.lower() == "index"), None)
        #: The other notes, by output path.
        self.notes = _assign_note_paths([note for note in page_notes if note is not self.intro], archive_paths)

    @cached_property
    def projects(self) -> dict[str, ProjectGroup]:
        """The projects by name, most recently active first."""
        projects: dict[str, ProjectGroup] = {}
        for session in self.sessions:
            name = session.entry.project
            if name not in projects:
                projects[name] = ProjectGroup(name, get_project_label(name), self._paths.get_project_path(name), [])
            projects[name].sessions.append(session)
        return projects

    @cached_property
    def reviews(self) -> dict[str, list[ReviewLink]]:
        """The reviews of each project, newest first."""
        return {
            name: [ReviewLink(name, entry, self._paths.get_review_path(name, entry.name)) for entry in summary.entries]
            for name, summary in self.review_summaries.items()
        }

    @cached_property
    def threads(self) -> dict[str, list[PublishedSession]]:
        """The sessions by `PublishedSession.thread`. Both the threads and their sessions are newest first."""
        threads = defaultdict(list)
        for session in self.sessions:
            threads[session.thread].append(session)
        return dict(threads)

    @cached_property
    def tasks(self) -> dict[str, list[PublishedSession]]:
        """The runs of each repeated task, by the path of its comparison page: one per thread, newest first."""
        tasks: dict[str, dict[str, PublishedSession]] = defaultdict(dict)
        for session in self.sessions:
            if path := session.task_href:
                tasks[path].setdefault(session.thread, session)
        return {path: list(runs.values()) for path, runs in tasks.items() if len(runs) > 1}

    @cached_property
    def search_pages(self) -> dict[str, list[PublishedSession]]:
        """The sessions that each search page covers, by path. The first page has the newest."""
        pages: list[list[PublishedSession]] = [[]]
        remaining_bytes = SEARCH_PAGE_BYTES
        for session in self.sessions:
            size = sum(map(self.get_search_index_bytes, session.documents))
            if size > remaining_bytes and pages[-1]:
                pages.append([])
                remaining_bytes = SEARCH_PAGE_BYTES
            pages[-1].append(session)
            remaining_bytes -= size
        return {paths.get_search_path(number): sessions for number, sessions in enumerate(pages, 1)}

    @cached_property
    def has_comparisons(self) -> bool:
        """Whether the archive has a results page."""
        return bool(self.tasks) or any(session.is_graded for session in self.sessions)

    @cached_property
    def link_targets(self) -> dict[str, str]:
        """The output path of each target that a note can link to: published notes as `<name>.md`, and pages.

        A page with a name in its path is included only if a note mentions it, so a new session invalidates no note.
        """
        notes = list(self.notes.items())
        notes += [(session.href, note) for session in self.sessions for note in session.remarks.notes]
        if self.intro:
            notes.append((paths.HOME_PAGE_PATH, self.intro))
        targets = {path: path for path in self._list_archive_wide_paths()}
        targets |= {_PLAIN_PATHS.get_note_path(note.name): path for path, note in self.notes.items()}
        targets |= {path: path for path in self.notes}
        mentioned = {path for _, note in notes for path in re.findall(_NAMED_PAGE_PATTERN, note.text)}
        if mentioned:
            for plain_path, path in self._iter_named_pages():
                targets |= dict.fromkeys(sorted(mentioned & {plain_path, path}), path)
        targets["index.md"] = paths.HOME_PAGE_PATH
        return targets | {f"{note.name}.md": path for path, note in notes}

    def get_search_index_bytes(self, document: SessionDocument) -> int:
        """Return an upper bound of what `document` adds to a search page."""
        return self._render_summaries[document.entry.digest].search_index_bytes

    def get_neighbors(self, index: int) -> tuple[PublishedSession | None, PublishedSession | None]:
        """Return the sessions that started just before and just after `sessions[index]`."""
        older = self.sessions[index + 1] if index + 1 < len(self.sessions) else None
        newer = self.sessions[index - 1] if index else None
        return older, newer

    def iter_index_files(self) -> Iterator[tuple[str, str]]:
        """Yield the path and cache key of every file that is not a document's page or download."""
        review_keys = {name: summary.input_key for name, summary in self.review_summaries.items()}
        archive_key = compute_cache_key([session.key for session in self.sessions], self.intro, self.notes, review_keys)
        for path in self._list_archive_wide_paths():
            yield path, compute_cache_key(path, archive_key)
        yield paths.NOJEKYLL_PATH, compute_cache_key(paths.NOJEKYLL_PATH)
        links_key = compute_cache_key(self.link_targets)
        for path, note in self.notes.items():
            yield path, compute_cache_key(path, note, links_key)
        for project in self.projects.values():
            project_key = compute_cache_key([session.key for session in project.sessions], review_keys[project.name])
            for path in filter(None, (project.href, project.failures_href, project.reviews_href)):
                yield path, compute_cache_key(path, project_key)
            for link in self.reviews[project.name]:
                yield link.href, compute_cache_key(link.href, link.entry.key)
        for path, runs in self.tasks.items():
            yield path, compute_cache_key(path, [session.key for session in runs])
        for index, session in enumerate(self.sessions):
            neighbor_keys = [neighbor and neighbor.key for neighbor in self.get_neighbors(index)]
            thread_keys = [relative.key for relative in self.threads[session.thread]]
            task_run_count = len(self.tasks.get(session.task_href or "", ()))
            notes_key = session.remarks.text and links_key
            yield (
                session.href,
                compute_cache_key("session", session.key, neighbor_keys, thread_keys, task_run_count, notes_key),
            )

    def _list_archive_wide_paths(self) -> list[str]:
        """Return the paths of the files that depend on every session."""
        output_paths = [paths.HOME_PAGE_PATH, *self.search_pages]
        if self._settings.base_url and not self._settings.encrypt:
            output_paths.append(paths.FEED_PATH)
        if _has_failures(self.sessions):
            output_paths.append(paths.FAILURES_PAGE_PATH)
        if self.has_comparisons:
            output_paths.append(paths.RESULTS_PAGE_PATH)
        return output_paths

    def _iter_named_pages(self) -> Iterator[tuple[str, str]]:
        """Yield the plain path and the output path of each page."""
        for project in self.projects.values():
            for path in filter(None, (project.href, project.failures_href, project.reviews_href)):
                yield _PLAIN_PATHS.get_project_path(project.name, posixpath.basename(path)), path
            for link in self.reviews[project.name]:
                yield _PLAIN_PATHS.get_review_path(project.name, link.entry.name), link.href
        for path, runs in self.tasks.items():
            yield _PLAIN_PATHS.get_comparison_path(runs[0].entry) or path, path
        for session in self.sessions:
            plain_directory = _PLAIN_PATHS.get_session_directory(session.entry.session_id)
            for file_name in ("index.html", *(document.page for document in session.documents)):
                yield f"{plain_directory}/{file_name}", f"{session.directory}/{file_name}"


def get_document_file_keys(
    entry: CatalogEntry, placement: DocumentPlacement, note_title: str | None, settings: Settings
) -> dict[str, str]:
    """Return the cache keys of a document's page and downloads, by file name. `note_title` overrides its title."""
    download_names = paths.get_download_names(placement.stem, settings)
    keys = {placement.page: compute_cache_key("page", entry.digest, placement.project, note_title, download_names)}
    for download_format, name in download_names.items():
        keys[name] = compute_cache_key(download_format, entry.digest, settings.encrypt and placement)
    return keys


def get_project_label(name: str) -> str:
    """Return the display text of the project `name`, which may be blank."""
    return name.strip() or "No project"


def get_note_title(note: Note) -> str:
    """Return the title of `note`, or its file name if it has none."""
    return note.title or note.name.rpartition("/")[2]


def _has_failures(sessions: Iterable[PublishedSession]) -> bool:
    return any(session.entry.counts.failures for session in sessions)


def _assign_note_paths(notes: Iterable[Note], archive_paths: paths.ArchivePaths) -> dict[str, Note]:
    notes_by_path: dict[str, Note] = {}
    for note in notes:
        name = note.name
        # Two files can have the same name once their suffixes are removed or their secrets masked.
        while (path := archive_paths.get_note_path(name)) in notes_by_path:
            name += "+"
        notes_by_path[path] = note
    return notes_by_path
