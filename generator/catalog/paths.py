"""The paths of the archive's files, relative to the output directory.

Every path that is derived from a session, project, task or note is computed here. The queries need these paths as well
as the build, because their results link to pages.
"""

from msgspec import Struct

from ..common.filesystem import make_safe_name
from ..config.encryption import has_passphrase, load_keys
from ..config.settings import DownloadFormat, Settings
from .records import CatalogEntry

HOME_PAGE_PATH = "index.html"
SEARCH_PAGE_PATH = "search.html"
FAILURES_PAGE_PATH = "failures.html"
RESULTS_PAGE_PATH = "comparisons/index.html"
#: The page in each project's directory that lists its reviews, and redirects to the one that its fragment names.
REVIEW_LIST_NAME = "reviews.html"
FEED_PATH = "feed.xml"
NOJEKYLL_PATH = ".nojekyll"

_DIRECTORY_PATTERN = r"notes/|comparisons/|reviews/|(?:sessions|projects)/[a-z0-9][\w.-]*/"
#: Matches every path that a build can write.
OUTPUT_PATH_PATTERN = rf"(?a)\.nojekyll|feed\.xml|(?:{_DIRECTORY_PATTERN})?[a-z0-9][\w.-]*\.(?:html|json|md)"

_HASHED_NAME_BYTES = 10
_DOCUMENT_STEMS = {"report": "report", "bundle": "share"}
_DOWNLOAD_SUFFIXES = {"report": "json", "otlp": "otlp.json", "chrome": "chrome.json", "markdown": "md"}


class ArchivePaths(Struct, frozen=True):
    """Computes the paths that contain a name. With a `name_key`, each name is replaced by its HMAC."""

    #: The key of an encrypted archive, whose file names must reveal nothing.
    name_key: bytes | None = None

    def get_session_directory(self, session_id: str) -> str:
        """Return the directory of the index, pages and downloads of the session `session_id`."""
        return self._join("sessions", session_id)

    def get_project_path(self, project: str, page_name: str = "index.html") -> str:
        """Return the path of the page `page_name` of `project`."""
        return f"{self._join('projects', project)}/{page_name}"

    def get_comparison_path(self, entry: CatalogEntry) -> str | None:
        """Return the path of the page that would compare the runs of `entry`'s task, or None if it has no task."""
        if task := entry.metadata.labels.get("task"):
            return f"{self._join('comparisons', f'task-{task}')}.html"
        if prompt_key := entry.metadata.prompt_key:
            return f"{self._join('comparisons', f'prompt-{prompt_key}')}.html"
        return None

    def get_review_path(self, project: str, name: str) -> str:
        """Return the path of the review page of the change `name` in `project`, such as `pr-12`."""
        return f"{self._join('reviews', f'{project}-{name}')}.html"

    def get_note_path(self, name: str) -> str:
        """Return the path of the page of the note `name`."""
        return f"{self._join('notes', name)}.html"

    def _join(self, directory: str, name: str) -> str:
        path = f"{directory}/{make_safe_name(name)}"
        if self.name_key is None:
            return path
        import hmac

        return f"{directory}/{hmac.digest(self.name_key, path.encode(), 'sha256')[:_HASHED_NAME_BYTES].hex()}"


def get_published_paths(settings: Settings) -> ArchivePaths | None:
    """Return the paths of the archive that `settings` build, or None if they need a passphrase that is unset."""
    if settings.encrypt and not has_passphrase():
        return None
    return ArchivePaths(load_keys(settings.salt).name_key if settings.encrypt else None)


def get_published_url(settings: Settings, base_url: str, session_id: str, file_name: str) -> str | None:
    """Return the URL under `base_url` of a session's `file_name`, or None if that needs a passphrase that is unset."""
    paths = get_published_paths(settings)
    return f"{base_url.rstrip('/')}/{paths.get_session_directory(session_id)}/{file_name}" if paths else None


def get_document_stem(entry: CatalogEntry, *, is_first_of_kind: bool) -> str:
    """Return the file name stem of a document. All but a session's first report and first bundle include a digest."""
    stem = _DOCUMENT_STEMS[entry.kind]
    return stem if is_first_of_kind else f"{stem}-{entry.digest[:12]}"


def get_download_names(stem: str, settings: Settings) -> dict[DownloadFormat, str]:
    """Return the file name of each download of the document with `stem`. An encrypted download is a page."""
    page_suffix = ".html" if settings.encrypt else ""
    return {name: f"{stem}.{_DOWNLOAD_SUFFIXES[name]}{page_suffix}" for name in settings.downloads}


def get_search_path(page_number: int) -> str:
    """Return the path of a search page. `page_number` starts at 1."""
    return SEARCH_PAGE_PATH if page_number == 1 else f"search-{page_number}.html"
