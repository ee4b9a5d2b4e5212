"""`IndexContext`: the inputs of the index pages."""

from collections import Counter
from collections.abc import Iterator
from functools import cached_property

from ...analysis.records import FailureSummary
from ...analysis.run import DocumentView
from ...catalog.indexer import DocumentIndexer
from ...catalog.parts import FAILURES, CachedPart
from ...catalog.sessions import PublishedSession, SessionDocument
from ...catalog.totals import TotalsCalculator
from ...common.cache import DiskCache
from ...rendering.theme import Theme
from ..details import DocumentDetails
from ..documents import DETAILS, RENDERED_PARTS, DocumentRenderer
from ..plan import ProjectGroup, SitePlan


class IndexContext:
    """Gives the index pages access to the plan, the theme and each document's cached parts. It is picklable."""

    def __init__(self, plan: SitePlan, indexer: DocumentIndexer, renderer: DocumentRenderer, cache: DiskCache) -> None:
        self.plan = plan
        self.renderer = renderer
        #: For rendered fragments that span several documents, such as table rows and search segments.
        self.cache = cache
        self._indexer = indexer
        self._failures_by_directory: dict[str, list[FailureSummary]] = {}

    @property
    def theme(self) -> Theme:
        """The site's theme."""
        return self.renderer.theme

    @cached_property
    def totals(self) -> TotalsCalculator:
        """Sums the metrics of any subset of the plan's sessions."""
        return TotalsCalculator(self.plan.sessions, self._indexer)

    def read_part[Value](self, part: CachedPart[Value], document: SessionDocument) -> Value:
        """Return `part`, one of `RENDERED_PARTS`, of `document`."""
        return self._indexer.read_part(part, document, self.renderer)

    def read_details(self, session: PublishedSession) -> DocumentDetails:
        """Return the details of the primary document of `session`."""
        return self.read_part(DETAILS, session.documents[0])

    def read_failures(self, session: PublishedSession) -> list[FailureSummary]:
        """Return the failures in the primary document of `session`."""
        if not session.entry.counts.failures:
            return []
        if session.directory not in self._failures_by_directory:
            self._failures_by_directory[session.directory] = self._indexer.read_part(FAILURES, session.documents[0])
        return self._failures_by_directory[session.directory]

    def load_view(self, session: PublishedSession) -> DocumentView:
        """Parse the primary document of `session`, and return the view that its page shows."""
        return self.renderer.truncate_view(self._indexer.load_document(session.documents[0]))

    def get_repository_url(self, project: ProjectGroup) -> str | None:
        """Return the configured repository URL of `project`, otherwise the one that most of its sessions have."""
        if configured_url := self.theme.settings.repositories.get(project.name):
            return configured_url
        url_counts = Counter(filter(None, (session.entry.metadata.repository for session in project.sessions)))
        return max(url_counts, key=url_counts.__getitem__, default=None)

    def iter_part_keys(self) -> Iterator[str]:
        """Yield the cache keys of the rendered parts of every published document."""
        for session in self.plan.sessions:
            for document in session.documents:
                yield from (part.get_key(document.entry.digest) for part in RENDERED_PARTS)
