"""Summing metrics over sessions. A resumed session repeats the steps of its predecessor; each step counts once."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import reduce
from itertools import chain

from msgspec import Struct, structs

from ..analysis.records import NO_WASTE, WASTE_RULES, DailyUsage, UsageDelta, WasteAmount, WasteKind
from .indexer import DocumentIndexer
from .parts import CONTRIBUTIONS
from .records import Contributions, SessionCounts
from .sessions import PublishedSession

#: `UsageDelta` has a field of each of these names too.
_METRIC_NAMES = SessionCounts.__struct_fields__


class Subtotal(Struct):
    """The totals of one group, such as a model or a month."""

    sessions: int
    calls: int
    tokens: int | None
    cost_usd: float | None
    cost_complete: bool


class WasteTotal(Struct):
    """One kind of waste in a set of sessions."""

    kind: WasteKind
    amount: WasteAmount
    #: The sessions that have any, the most expensive first.
    sessions: list[tuple[PublishedSession, WasteAmount]]


class TotalsCalculator:
    """Sums the metrics of subsets of the published sessions. Every method takes its sessions newest first."""

    def __init__(self, sessions: Iterable[PublishedSession], indexer: DocumentIndexer) -> None:
        """Find the steps that the threads among `sessions` repeat, reading their contributions through `indexer`."""
        threads: dict[str, list[PublishedSession]] = defaultdict(list)
        for session in sessions:
            if session.entry.has_history:
                threads[session.thread].append(session)
        #: By session directory: the contributions that another session of the same thread has too.
        self._shared_contributions: dict[str, Contributions] = {}
        for thread in threads.values():
            if len(thread) == 1:
                continue
            by_session = {
                session.directory: indexer.read_part(CONTRIBUTIONS, session.documents[0]) for session in thread
            }
            copy_counts = Counter(chain.from_iterable(by_session.values()))
            for directory, contributions in by_session.items():
                self._shared_contributions[directory] = {
                    step_key: delta for step_key, delta in contributions.items() if copy_counts[step_key] > 1
                }

    def sum_counts(self, sessions: Sequence[PublishedSession]) -> SessionCounts:
        """Return the sums of the known values of `sessions`. A metric that no session has is None."""
        repeated_deltas = [delta for _, _, delta in self._iter_repeated_deltas(sessions)]
        sums = {}
        for name in _METRIC_NAMES:
            values = [value for session in sessions if (value := getattr(session.entry.counts, name)) is not None]
            repeated_sum = sum(getattr(delta, name) or 0 for delta in repeated_deltas)
            sums[name] = round(sum(values) - repeated_sum, 8) if values else None
        return SessionCounts(**sums)

    def compute_subtotal(self, sessions: Sequence[PublishedSession], days: range | None = None) -> Subtotal:
        """Return the totals of `sessions` as one group. With `days`, a range of day ordinals, only those days count."""
        if days is not None:
            return sum_daily_usage(list(self.iter_usage(sessions, days)))
        counts = self.sum_counts(sessions)
        is_complete = counts.cost_usd is not None and "cost" not in get_lower_bounds(sessions)
        return Subtotal(len(sessions), counts.calls or 0, counts.tokens, counts.cost_usd, is_complete)

    def split_subtotals[Key](
        self, sessions: Sequence[PublishedSession], get_key: Callable[[DailyUsage], Key], days: range | None = None
    ) -> dict[Key, Subtotal]:
        """Return the totals of `sessions` on `days` by `get_key`, such as by model. A session can be in many groups."""
        groups: dict[Key, list[tuple[PublishedSession, DailyUsage]]] = defaultdict(list)
        for session, usage in self.iter_usage(sessions, days):
            groups[get_key(usage)].append((session, usage))
        return {key: sum_daily_usage(group) for key, group in groups.items()}

    def sum_waste(self, sessions: Sequence[PublishedSession], days: range | None = None) -> list[WasteTotal]:
        """Return each kind of waste that `sessions` have on `days`, in the order of `WASTE_RULES`."""
        amounts: dict[WasteKind, dict[str, WasteAmount]] = {kind: {} for kind in WASTE_RULES}
        for session, usage in self.iter_usage(sessions, days):
            for kind, amount in usage.waste.items():
                if amount.count:
                    amounts[kind][session.directory] = amounts[kind].get(session.directory, NO_WASTE).combine(amount)
        totals = []
        for kind, by_directory in amounts.items():
            ranked = [
                (session, amount)
                for session in sessions
                if (amount := by_directory.get(session.directory, NO_WASTE)).count
            ]
            ranked.sort(key=lambda item: (-item[1].cost_usd, -item[1].count))
            if ranked:
                totals.append(WasteTotal(kind, reduce(WasteAmount.combine, by_directory.values()), ranked))
        return totals

    def iter_usage(
        self, sessions: Sequence[PublishedSession], days: range | None = None
    ) -> Iterator[tuple[PublishedSession, DailyUsage]]:
        """Yield the daily usage of `sessions` on `days`, without what an older one of `sessions` already has."""
        repeated_deltas = defaultdict(list)
        for session, _, delta in self._iter_repeated_deltas(sessions):
            repeated_deltas[session.directory, delta.day, delta.model].append(delta)
        for session in sessions:
            for usage in session.entry.metadata.daily_usage:
                if days is None or usage.day in days:
                    deltas = repeated_deltas.get((session.directory, usage.day, usage.model), [])
                    net_usage = structs.replace(usage) if deltas else usage
                    for delta in deltas:
                        net_usage.add(delta, -1)
                    yield session, net_usage

    def group_repeated_deltas(self, thread: Sequence[PublishedSession]) -> dict[tuple[int, ...], list[UsageDelta]]:
        """Return the repeated steps of `thread` by indexes: that of the repeating session, then the older copies'."""
        indexes = {session.directory: index for index, session in enumerate(thread)}
        groups = defaultdict(list)
        for session, step_key, delta in self._iter_repeated_deltas(thread):
            first_index = indexes[session.directory]
            older_indexes = [
                index
                for index in range(first_index + 1, len(thread))
                if step_key in self._shared_contributions.get(thread[index].directory, ())
            ]
            groups[first_index, *older_indexes].append(delta)
        return groups

    def has_repeated_history(self, sessions: Sequence[PublishedSession]) -> bool:
        """Return whether the individual metrics of `sessions` add up to more than their total."""
        return any(self._iter_repeated_deltas(sessions))

    def _iter_repeated_deltas(
        self, sessions: Sequence[PublishedSession]
    ) -> Iterator[tuple[PublishedSession, int, UsageDelta]]:
        """Yield each contribution that an older one of `sessions` already made, after its session and key."""
        if not self._shared_contributions:
            return
        counted: Contributions = {}
        for session in reversed(sessions):
            for step_key, delta in self._shared_contributions.get(session.directory, {}).items():
                previous = counted.get(step_key)
                if previous is None:
                    counted[step_key] = delta
                elif previous == delta:
                    yield session, step_key, delta
                else:
                    # Copies differ if a call had no result yet when the older session ended. The greater one counts.
                    yield session, step_key, _combine_deltas(min, previous, delta)
                    counted[step_key] = _combine_deltas(max, previous, delta)


def get_lower_bounds(sessions: Sequence[PublishedSession]) -> set[str]:
    """Return the names of the metrics whose totals over `sessions` are only lower bounds."""
    names = {name for session in sessions for name in session.entry.metadata.lower_bounds}
    if any(map(_is_cost_missing, sessions)):
        names.add("cost")
    return names


def count_known_values(sessions: Sequence[PublishedSession]) -> dict[str, int]:
    """Return, for each metric, how many of `sessions` have a value for it."""
    all_counts = [session.entry.counts for session in sessions]
    return {name: sum(getattr(counts, name) is not None for counts in all_counts) for name in _METRIC_NAMES}


def _is_cost_missing(session: PublishedSession) -> bool:
    """Return whether `session` has activity but no cost. A session in which no model responded cost nothing."""
    counts = session.entry.counts
    return counts.cost_usd is None and bool(counts.calls or counts.tokens or session.entry.metadata.models)


def is_cost_incomplete_for_all_models(session: PublishedSession) -> bool:
    """Return whether the cost is a lower bound for a reason other than an unpriced model, which affects only itself."""
    metadata = session.entry.metadata
    has_unpriced_model = any(usage.unpriced_count for usage in metadata.daily_usage)
    return "cost" in metadata.lower_bounds and ("tokens" in metadata.lower_bounds or not has_unpriced_model)


def _combine_deltas(select: Callable[..., float], older: UsageDelta, newer: UsageDelta) -> UsageDelta:
    """Return `newer` with each metric replaced by the result of `select` on both deltas' values."""
    values: dict[str, float | None] = {
        name: select(getattr(older, name) or 0, getattr(newer, name) or 0) for name in _METRIC_NAMES
    }
    if newer.cost_usd is None:
        values["cost_usd"] = None
    return structs.replace(newer, **values)


def sum_daily_usage(group: list[tuple[PublishedSession, DailyUsage]]) -> Subtotal:
    """Return the totals of `group`, which has items of `TotalsCalculator.iter_usage`."""
    sessions = {session.directory: session for session, _ in group}.values()
    usages = [usage for _, usage in group]
    cost = round(sum(usage.cost_usd for usage in usages), 8)
    has_unpriced_model = any(usage.unpriced_count for usage in usages)
    has_session_cost = any(session.entry.counts.cost_usd is not None for session in sessions)
    has_cost = has_session_cost and bool(cost or not has_unpriced_model)
    has_tokens = any(session.entry.counts.tokens is not None for session in sessions)
    is_lower_bound = has_unpriced_model or any(map(is_cost_incomplete_for_all_models, sessions))
    return Subtotal(
        sessions=len(sessions),
        calls=sum(usage.calls for usage in usages),
        tokens=sum(usage.tokens for usage in usages) if has_tokens else None,
        cost_usd=cost if has_cost else None,
        cost_complete=has_cost and not is_lower_bound,
    )
