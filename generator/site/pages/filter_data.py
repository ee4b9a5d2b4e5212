"""The data from which the home and project pages compute their figures for a filter.

It has one item for each row of the session table. scripts/overview/selection.js reads it, and declares the same types.
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from datetime import date

import msgspec
from markupsafe import Markup
from msgspec import Struct

from ...analysis.daily_usage import aggregate_daily_usage
from ...analysis.records import DailyUsage
from ...catalog.failures import FailureGroup
from ...catalog.sessions import PublishedSession
from ...catalog.totals import is_cost_incomplete_for_all_models
from ...common.text import escape_control_characters
from ...rendering.packing import build_zstd_element
from ...reviews.index import LineSurvival
from .context import IndexContext
from .rows import SessionRow, iter_facets

_EPOCH_ORDINAL = date(1970, 1, 1).toordinal()
_COST_DECIMALS = 6
#: A cause that occurs only once is left out unless it has one of this many first ranks.
_MAX_SINGLE_CAUSE_RANK = 20

type _Record = tuple[object, ...]


class _FilterSession(Struct, array_like=True, gc=False):
    #: The `name:value` of each filter value that selects it, and of each `known` or `bound` metric.
    facets: list[str]
    usage: list[_Record]
    #: (model, month, written, committed, merged, present)
    survival: list[_Record]


class _FilterThread(Struct, array_like=True, gc=False):
    sessions: list[_FilterSession]
    #: (indexes, usage): the first of these sessions repeats `usage` from each of the others.
    repeats: list[_Record]
    #: (cause index, day, indexes of the sessions that have the calls, call count, cost, calls without a cost)
    failures: list[_Record]


def pack_filter_data(
    context: IndexContext, rows: Sequence[SessionRow], causes: Sequence[FailureGroup], survival: Iterable[LineSurvival]
) -> Markup:
    """Return the compressed element with the data of `rows`, the ranked `causes`, and the `survival` of their lines."""
    cause_keys = [
        (cause.tool, cause.text)
        for rank, cause in enumerate(causes)
        if cause.count > 1 or rank < _MAX_SINGLE_CAUSE_RANK
    ]
    cause_indexes = {key: index for index, key in enumerate(cause_keys)}
    survival_by_id: dict[str, list[_Record]] = defaultdict(list)
    for lines in survival:
        survival_by_id[lines.session_id].append(msgspec.structs.astuple(lines)[1:])
    threads = [
        _FilterThread(
            sessions=[_build_session(session, survival_by_id[session.entry.session_id]) for session in row.sessions],
            repeats=_list_repeats(context, row.sessions),
            failures=_list_failures(context, row.sessions, cause_indexes),
        )
        for row in rows
    ]
    text = msgspec.json.encode({"causes": cause_keys, "threads": threads}).decode()
    return Markup(build_zstd_element('id="figures"', escape_control_characters(text).encode()).decode())


def _build_session(session: PublishedSession, survival: list[_Record]) -> _FilterSession:
    counts, metadata = session.entry.counts, session.entry.metadata
    known_values = {
        "failures": counts.failures,
        "lines": counts.added,
        "tokens": counts.tokens,
        "cost": counts.cost_usd,
    }
    facets = [f"{name}:{value}" for name, value in iter_facets(session)]
    facets += [f"known:{name}" for name, value in known_values.items() if value is not None]
    # A model without a price is marked in the usage of its own days.
    facets += [
        f"bound:{name}"
        for name in metadata.lower_bounds
        if name != "cost" or is_cost_incomplete_for_all_models(session)
    ]
    if metadata.cost_is_estimate:
        facets.append("cost:estimate")
    return _FilterSession(facets, list(map(_encode_usage, metadata.daily_usage)), survival)


def _list_repeats(context: IndexContext, thread: Sequence[PublishedSession]) -> list[_Record]:
    if len(thread) == 1:
        return []
    return [
        (indexes, list(map(_encode_usage, aggregate_daily_usage(deltas))))
        for indexes, deltas in context.totals.group_repeated_deltas(thread).items()
    ]


def _list_failures(
    context: IndexContext, thread: Sequence[PublishedSession], cause_indexes: dict[tuple[str, str], int]
) -> list[_Record]:
    copies = defaultdict(list)
    for index, session in enumerate(thread):
        for failure in context.read_failures(session):
            copies[failure.key or (index, failure.anchor)].append((index, failure))
    costs_by_group = defaultdict(list)
    for items in copies.values():
        failure = items[0][1]
        if (cause_index := cause_indexes.get((failure.tool, failure.cause))) is not None:
            session_indexes = tuple(index for index, _ in items)
            costs_by_group[cause_index, _encode_day(failure.day), session_indexes].append(failure.cost_usd)
    return [
        (*group, len(costs), _encode_cost(sum(filter(None, costs))), costs.count(None))
        for group, costs in costs_by_group.items()
    ]


def _encode_usage(usage: DailyUsage) -> _Record:
    waste = [
        (
            kind,
            amount.span,
            _encode_cost(amount.worst_cost_usd, 3),
            (amount.count, _encode_cost(amount.cost_usd), amount.duration_ms, amount.unpriced_count),
        )
        for kind, amount in usage.waste.items()
    ]
    counts = (usage.calls, usage.failures, usage.added, usage.removed, usage.tokens, usage.cached)
    costs = (_encode_cost(usage.cost_usd), usage.unpriced_count)
    return _encode_day(usage.day), usage.model, (*counts, *costs), waste


def _encode_cost(cost_usd: float, decimals: int = _COST_DECIMALS) -> float:
    """Return `cost_usd` rounded to `decimals`. The result is a `float` also for an `int`, as after the cache."""
    return round(float(cost_usd), decimals)


def _encode_day(ordinal: int) -> int | None:
    """Return the number of days from 1970-01-01 to the day `ordinal`, or None if that is 0."""
    return ordinal - _EPOCH_ORDINAL if ordinal else None
