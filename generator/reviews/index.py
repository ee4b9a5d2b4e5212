"""The reviews of every project of a catalog, with a cached list so that an unchanged build reads none."""

import hashlib
import os
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import msgspec
from msgspec import Struct

from ..catalog.catalog import Catalog
from ..catalog.parts import PROVENANCE, get_reviews_key
from ..catalog.sessions import PublishedSession
from ..common.cache import compute_cache_key
from ..common.errors import Refusal
from ..common.formatting import format_timestamp
from ..parsers.git_urls import get_repository_name
from ..schema.change import StoredChange, list_change_files

if TYPE_CHECKING:
    from .builder import ReviewBuilder
    from .grouping import RunWork, WorkWrite
    from .model import Review


class ReviewEntry(Struct, array_like=True, gc=False):
    """What the lists of reviews show about one."""

    name: str
    #: A cache key that covers everything on its page.
    key: str
    label: str
    title: str
    number: int | None
    url: str | None
    state: str
    t_ms: int | None
    shas: list[str]
    #: The ID of each session, with the first span that led to the change.
    sessions: dict[str, int | None]
    #: The lower-case name of the repository, which tells apart pull requests with the same number.
    repository_name: str


class LineSurvival(Struct, array_like=True, gc=False):
    """What became of the lines that one session wrote with one model in one month."""

    session_id: str
    model: str | None
    month: str | None
    written: int = 0
    committed: int = 0
    merged: int = 0
    present: int = 0


class ProjectSummary(Struct):
    """The cached results for one project."""

    input_key: str = ""
    #: Newest first.
    entries: list[ReviewEntry] = []
    #: Empty unless the project has stored changes.
    survival: list[LineSurvival] = []
    refusals: list[str] = []


class ProjectReviews:
    """The reviews of the published `sessions` of one project of `catalog`, newest first."""

    def __init__(self, catalog: Catalog, sessions: list[PublishedSession]) -> None:
        self._catalog, self.sessions = catalog, sessions
        self.name = sessions[0].entry.project
        self._reviews: dict[str, Review] = {}
        self._refusals: list[str] = []

    @cached_property
    def summary(self) -> ProjectSummary:
        """The list of reviews and the survival of lines, from the cache if nothing that they depend on has changed."""
        metadata = (session.entry.metadata for session in self.sessions)
        if not self._change_paths and not any(item.commits or item.pull_requests for item in metadata):
            return ProjectSummary()
        cache, cache_key = self._catalog.indexer.cache, get_reviews_key(self.name)
        change_keys = list(map(_compute_change_key, self._change_paths))
        input_key = compute_cache_key([(session.key, session.page) for session in self.sessions], change_keys)
        summary = msgspec.json.decode(cache.get(cache_key) or b"{}", type=ProjectSummary)
        if summary.input_key != input_key:
            entries = [_build_entry(self.get_review(name)) for name in self.builder.groups]
            entries.sort(key=lambda entry: (-(entry.t_ms or 0), entry.name))
            summary = ProjectSummary(input_key, entries, self._compute_survival(), self._refusals)
            with suppress(OSError):
                cache.put(cache_key, msgspec.json.encode(summary))
        return summary

    @cached_property
    def runs(self) -> list[RunWork]:
        """The work of each session, oldest first."""
        from .grouping import RunWork

        read_part = self._catalog.read_part
        return [RunWork(session.entry.session_id, read_part(PROVENANCE, session)) for session in self.sessions[::-1]]

    @cached_property
    def stored_changes(self) -> dict[str, StoredChange]:
        """The stored changes by name. An invalid file is left out, and listed in the summary's `refusals`."""
        from .store import read_change

        changes = {}
        for path in self._change_paths:
            try:
                changes[path.stem] = read_change(path, self._catalog.screening)
            except Refusal as error:
                self._refusals.append(str(error))
        return changes

    @cached_property
    def builder(self) -> ReviewBuilder:
        """The builder for the stored changes."""
        return self.create_builder(self.stored_changes)

    def create_builder(self, changes: dict[str, StoredChange], exclusive_name: str | None = None) -> ReviewBuilder:
        """Return a builder that joins the sessions to `changes`, which are keyed by name."""
        from .builder import ReviewBuilder

        return ReviewBuilder(self._catalog, self.sessions, self.runs, changes, exclusive_name)

    def list_survival(self) -> list[LineSurvival]:
        """Return the summary's `survival`, without building the reviews of a project that has no stored changes."""
        return self.summary.survival if self._change_paths else []

    def get_review(self, name: str) -> Review:
        """Return the review of the entry `name`."""
        if name not in self._reviews:
            self._reviews[name] = self.builder.build_review(self.builder.groups[name])
        return self._reviews[name]

    @cached_property
    def _change_paths(self) -> list[Path]:
        directories = {os.path.dirname(session.documents[0].source.path) for session in self.sessions}  # noqa: PTH120
        return [path for directory in sorted(directories) for path in list_change_files(Path(directory))]

    def _compute_survival(self) -> list[LineSurvival]:
        if not self.stored_changes or "diffs" in self._catalog.settings.screen.drop:
            return []
        # A line can be in two changes, as in a stack of pull requests, so each write counts its largest result.
        counts: dict[str, Counter[WorkWrite | None]] = defaultdict(Counter)
        for group in self.builder.groups.values():
            change_counts: dict[str, Counter[WorkWrite | None]] = defaultdict(Counter)
            for file, origins in self.builder.iter_attributed_files(group):
                change_counts["committed"].update(origins)
                if group.stored and group.stored.is_merged:
                    lost_lines = set(file.lost_lines)
                    change_counts["merged"].update(origins)
                    change_counts["present"].update(o for index, o in enumerate(origins) if index not in lost_lines)
            for stage, stage_counts in change_counts.items():
                for write, count in stage_counts.items():
                    counts[stage][write] = max(counts[stage][write], count)

        zone = self._catalog.settings.get_timezone()
        rows: dict[tuple[str, str | None, str | None], LineSurvival] = {}
        for write in self.builder.grouping.writes:
            record = write.record
            month = format_timestamp(record.context.t_ms, zone, "%Y-%m") if record.context.t_ms else None
            key = (write.turn.run.session_id, record.model, month)
            row = rows.setdefault(key, LineSurvival(*key))
            row.written += max(record.lines[0] if record.lines else 0, counts["committed"][write])
            row.committed += counts["committed"][write]
            row.merged += counts["merged"][write]
            row.present += counts["present"][write]
        return [row for row in rows.values() if row.written]


class SurvivalTotals(Struct):
    """The lines that a group of writes added, and how many of them reached each later stage."""

    #: The model or the month. None for the writes that have none.
    name: str | None
    written: int = 0
    committed: int = 0
    merged: int = 0
    present: int = 0


def open_reviews(catalog: Catalog) -> dict[str, ProjectReviews]:
    """Return the reviews of each project of `catalog`, by name. Nothing is read until it is used."""
    sessions_by_project = defaultdict(list)
    for session in catalog.sessions:
        sessions_by_project[session.entry.project].append(session)
    return {name: ProjectReviews(catalog, sessions) for name, sessions in sessions_by_project.items()}


def sum_survival(rows: Sequence[LineSurvival]) -> dict[str, list[SurvivalTotals]]:
    """Return the totals of `rows` by `model`, most written first, and by `month`, in order."""

    def sum_by(get_name: Callable[[LineSurvival], str | None]) -> Collection[SurvivalTotals]:
        groups: dict[str | None, SurvivalTotals] = {}
        for row in rows:
            totals = groups.setdefault(get_name(row), SurvivalTotals(get_name(row)))
            totals.written += row.written
            totals.committed += row.committed
            totals.merged += row.merged
            totals.present += row.present
        return groups.values()

    return {
        "model": sorted(sum_by(lambda row: row.model), key=lambda totals: (-totals.written, totals.name or "")),
        "month": sorted(sum_by(lambda row: row.month), key=lambda totals: totals.name or ""),
    }


def _compute_change_key(path: Path) -> str:
    """Return a key of the stored change at `path`. Unlike a stat signature, it is the same in a new clone."""
    # `stored_changes` reports a file that cannot be read.
    with suppress(OSError):
        return f"{path!a} {hashlib.sha256(path.read_bytes()).hexdigest()}"
    return ascii(path)


def _build_entry(review: Review) -> ReviewEntry:
    sessions: dict[str, int | None] = dict.fromkeys(session.id for session in review.sessions)
    for turn in reversed(review.turns):
        sessions[turn.session.id] = turn.record.span
    return ReviewEntry(
        name=review.name,
        key=compute_cache_key(review),
        label=review.label,
        title=review.title,
        number=review.number,
        url=review.url,
        state=review.state,
        t_ms=review.t_ms,
        shas=review.shas,
        sessions=sessions,
        repository_name=get_repository_name(review.repository) or "",
    )
