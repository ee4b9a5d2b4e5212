"""Failed calls, grouped by cause and ranked by cost."""

from collections.abc import Callable, Iterator, Sequence

from msgspec import Struct

from ..analysis.records import FailureSummary
from .sessions import PublishedSession

type FailureReader = Callable[[PublishedSession], list[FailureSummary]]


class FailureGroup(Struct):
    """The failed calls of one tool that have the same normalized error text."""

    tool: str
    text: str
    count: int = 0
    #: The sum of the known costs, and the number of calls whose cost is unknown.
    cost_usd: float = 0.0
    unpriced_count: int = 0
    duration_ms: int = 0
    #: The time of the latest failure.
    last_ms: int = 0
    #: By session directory, newest first: the session and its failures in this group.
    sessions: dict[str, tuple[PublishedSession, list[FailureSummary]]] = {}

    @property
    def known_cost_usd(self) -> float | None:
        """`cost_usd`, or None if no call has a cost."""
        return round(self.cost_usd, 8) if self.unpriced_count < self.count else None


def group_failures(
    sessions: Sequence[PublishedSession], read_failures: FailureReader, days: range | None = None
) -> list[FailureGroup]:
    """Return the groups of the failures of `sessions` on `days`: recurring ones first, each kind by descending cost."""
    groups: dict[tuple[str, str], FailureGroup] = {}
    for session, failure in _iter_distinct_failures(sessions, read_failures):
        if days is not None and failure.day not in days:
            continue
        group_key = (failure.tool, failure.cause)
        if group_key not in groups:
            groups[group_key] = FailureGroup(*group_key)
        group = groups[group_key]
        group.count += 1
        group.cost_usd += failure.cost_usd or 0
        group.unpriced_count += failure.cost_usd is None
        group.duration_ms += failure.duration_ms
        group.last_ms = max(group.last_ms, failure.t_ms or 0)
        _, session_failures = group.sessions.setdefault(session.directory, (session, []))
        session_failures.append(failure)
    return sorted(
        groups.values(),
        key=lambda group: (group.count == 1, -group.cost_usd, -len(group.sessions), -group.count, -group.last_ms),
    )


def _iter_distinct_failures(
    sessions: Sequence[PublishedSession], read_failures: FailureReader
) -> Iterator[tuple[PublishedSession, FailureSummary]]:
    """Yield the failures of `sessions`, without the further copies that the sessions of a thread have."""
    seen: set[tuple[str, int]] = set()
    for session in sessions:
        for failure in read_failures(session) if session.entry.counts.failures else ():
            if failure.key is not None:
                if (session.thread, failure.key) in seen:
                    continue
                seen.add((session.thread, failure.key))
            yield session, failure
