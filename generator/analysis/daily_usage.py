"""The contribution of each call and response to an archive's totals, by day and by model."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterable, Iterator
from datetime import datetime, tzinfo
from typing import NamedTuple

from ..common.timestamps import is_plausible_timestamp
from ..schema.extras import Response
from ..schema.report import Span
from .costs import get_context_size
from .records import DailyUsage, UsageDelta
from .run import Run
from .threads import compute_step_key


class UsageStep(NamedTuple):
    """What one response, call or case of waste adds to the totals."""

    #: Identifies a step that several sessions of a thread repeat, so that it counts once. None if it has no ID.
    key: int | None
    delta: UsageDelta
    source: Response | Span | None = None


def iter_usage_steps(run: Run) -> Iterator[UsageStep]:
    """Yield a step for each response, call and case of waste of `run`."""
    timezone = run.settings.get_timezone()
    default_day = get_day_ordinal(run.summary.start_ms, timezone)
    responses_by_agent: dict[str, list[Response]] = defaultdict(list)
    for response in sorted(run.responses, key=lambda response: response.t_ms):
        responses_by_agent[response.agent].append(response)
        delta = UsageDelta(
            day=get_day_ordinal(response.t_ms, timezone) or default_day,
            model=response.model,
            tokens=get_context_size(response) + response.output,
            cost_usd=run.costs.get_amount(response),
            cached=response.cache_read,
        )
        step_key = compute_step_key(f"response {response.id}", response.t_ms) if response.id else None
        yield UsageStep(step_key, delta, response)
    for span in run.calls:
        added, removed = run.get_line_delta(span)
        delta = UsageDelta(
            day=get_day_ordinal(span.start_ms, timezone) or default_day,
            model=_find_active_model(responses_by_agent[span.agent], span.start_ms),
            calls=1,
            failures=int(run.get_status(span) == "failed"),
            added=added,
            removed=removed,
        )
        call_id = run.extras[span.i].id
        step_key = compute_step_key(call_id, span.start_ms) if call_id else None
        yield UsageStep(step_key, delta, span)
    for case in run.waste:
        day = get_day_ordinal(case.t_ms, timezone) or default_day
        step_key = compute_step_key(f"{case.kind} {case.step_id}", case.t_ms) if case.step_id else None
        model = _find_active_model(responses_by_agent[case.agent], case.t_ms)
        yield UsageStep(step_key, UsageDelta(day, model, waste=(case.kind, case.amount)))


def aggregate_daily_usage(deltas: Iterable[UsageDelta]) -> tuple[DailyUsage, ...]:
    """Return the sum of `deltas` for each combination of day and model."""
    usage: dict[tuple[int, str], DailyUsage] = {}
    for delta in deltas:
        key = (delta.day, delta.model)
        if key not in usage:
            usage[key] = DailyUsage(delta.day, delta.model)
        usage[key].add(delta)
    return tuple(usage.values())


def get_day_ordinal(time_ms: int | None, timezone: tzinfo) -> int:
    """Return the `date.toordinal()` of `time_ms` in `timezone`, or 0 if `time_ms` is None or implausible."""
    if time_ms is None or not is_plausible_timestamp(time_ms):
        return 0
    return datetime.fromtimestamp(time_ms // 1000, timezone).toordinal()


def _find_active_model(responses: list[Response], time_ms: int) -> str:
    """Return the model of the last of the sorted `responses` at or before `time_ms`, or else that of the first."""
    if not responses:
        return ""
    index = bisect_right(responses, time_ms, key=lambda response: response.t_ms) - 1
    return responses[max(index, 0)].model
