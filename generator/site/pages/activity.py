"""The bar chart of cost or of session count for each day, week, month or year, split by model."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from datetime import date, timedelta
from itertools import accumulate, pairwise

from msgspec import Struct

_MIN_SLOTS = 14
_MAX_SLOTS = 90
#: A range of more empty periods than this is collapsed to one slot.
_MAX_EMPTY_PERIODS = 4
#: The share of the chart's width that one axis label needs on a 375 px screen.
_LABEL_WIDTH_RATIO = 0.38
_MONTH_NAMES = ("Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec")

#: This many models have a color of their own. The others share one.
_MODEL_COLOR_COUNT = 4

#: For each period, shortest first: functions from a date to its period's index, and from an index to its first day.
_PERIODS: dict[str, tuple[Callable[[date], int], Callable[[int], date]]] = {
    "day": (date.toordinal, date.fromordinal),
    "week": (lambda day: (day.toordinal() - 1) // 7, lambda index: date.fromordinal(index * 7 + 1)),
    "month": (lambda day: day.year * 12 + day.month - 1, lambda index: date(index // 12, index % 12 + 1, 1)),
    "year": (lambda day: day.year, lambda index: date(index, 1, 1)),
}


class BarPart(Struct, frozen=True):
    """The part of a bar that belongs to one series."""

    #: An index of `ActivityChart.series`.
    series: int
    value: float
    #: The sum of `value` and the values of the parts below it.
    top: float


class ActivityBar(Struct, frozen=True):
    """The bar of one period. A period with no activity has none."""

    #: The bar's horizontal position, from 0 to `ActivityChart.slots - 1`.
    slot: int
    label: str
    value: float
    first_day: date
    last_day: date
    parts: list[BarPart]


class ActivityChart(Struct, frozen=True):
    """The data that the `chart` markup is rendered from."""

    #: `cost` or `sessions`.
    measure: str
    #: `day`, `week`, `month` or `year`.
    period: str
    #: The number of horizontal positions.
    slots: int
    #: The maximum of the vertical axis, a round number.
    top: float
    bars: list[ActivityBar]
    #: The bars that have a label on the horizontal axis.
    named: list[ActivityBar]
    #: The slots that stand for a collapsed range of empty periods.
    gaps: list[int]
    #: The name of each color.
    series: list[str]


def build_activity_chart(
    measure: str, values: Mapping[tuple[int, str], float], models: Sequence[str] = ("",)
) -> ActivityChart | None:
    """Return the chart with the shortest period that fits, or None if fewer than two days have a value.

    The keys of `values` are a `date.toordinal()`, or 0 for an unknown day, and one of `models`, which are ranked.
    """
    ranks = {model: rank for rank, model in enumerate(models[:_MODEL_COLOR_COUNT])}
    points = sorted(
        (date.fromordinal(day), ranks.get(model, _MODEL_COLOR_COUNT), value)
        for (day, model), value in values.items()
        if day and value > 0
    )
    if not points or points[0][0] == points[-1][0]:
        return None
    series = [*(model or "Unknown model" for model in ranks), "others"]
    charts = (_build_chart(measure, period, points, series) for period in _PERIODS)
    return next(chart for chart in charts if chart.slots <= _MAX_SLOTS or chart.period == "year")


def list_months(day_ordinals: Iterable[int]) -> list[tuple[str, date, date]]:
    """Return the label, first day and last day of each month that has one of `day_ordinals`, newest first."""
    get_month_index, _ = _PERIODS["month"]
    indexes = {get_month_index(date.fromordinal(day)) for day in set(day_ordinals) if day}
    return [_describe_period("month", index) for index in sorted(indexes, reverse=True)]


def _describe_period(period: str, index: int) -> tuple[str, date, date]:
    """Return the label, first day and last day of the `period` with `index`."""
    _, get_first_day = _PERIODS[period]
    first_day, last_day = get_first_day(index), date.max
    # No period follows the one that contains `date.max`.
    with suppress(ValueError):
        last_day = get_first_day(index + 1) - timedelta(days=1)
    labels = {"month": f"{_MONTH_NAMES[first_day.month - 1]} {first_day.year}", "year": str(first_day.year)}
    return labels.get(period, str(first_day)), first_day, last_day


def _build_chart(measure: str, period: str, points: list[tuple[date, int, float]], series: list[str]) -> ActivityChart:
    """Return the chart of `points`, each a day, a series index and a value, in ascending order."""
    get_period_index, _ = _PERIODS[period]
    values: dict[int, dict[int, float]] = defaultdict(lambda: defaultdict(float))
    for day, series_index, value in points:
        values[get_period_index(day)][series_index] += value
    slots, gap_slots = [0], []
    for previous_index, index in pairwise(values):
        distance = index - previous_index
        if distance - 1 > _MAX_EMPTY_PERIODS:
            gap_slots.append(slots[-1] + 1)
            distance = 2
        slots.append(slots[-1] + distance)
    bars = [_build_bar(slot, period, index, values[index]) for slot, index in zip(slots, values, strict=True)]
    slot_count = max(slots[-1] + 1, _MIN_SLOTS)
    axis_maximum = _round_axis_maximum(max(bar.value for bar in bars))
    labeled_bars = _select_labeled_bars(bars, slot_count)
    return ActivityChart(measure, period, slot_count, axis_maximum, bars, labeled_bars, gap_slots, series)


def _build_bar(slot: int, period: str, index: int, values_by_series: dict[int, float]) -> ActivityBar:
    items = sorted(values_by_series.items())
    tops = accumulate(value for _, value in items)
    parts = [BarPart(series, value, top) for (series, value), top in zip(items, tops, strict=True)]
    label, first_day, last_day = _describe_period(period, index)
    return ActivityBar(slot, label, parts[-1].top, first_day, last_day, parts)


def _select_labeled_bars(bars: list[ActivityBar], slot_count: int) -> list[ActivityBar]:
    """Return the first bar, the last one and one in the middle, leaving out those whose labels would overlap."""
    label_width = slot_count * _LABEL_WIDTH_RATIO
    labeled_bars = [bars[0]]
    if bars[-1].slot >= label_width:
        labeled_bars.append(bars[-1])
    if middle_bars := [bar for bar in bars if label_width <= bar.slot <= bars[-1].slot - label_width]:
        labeled_bars.append(middle_bars[len(middle_bars) // 2])
    return labeled_bars


def _round_axis_maximum(value: float) -> float:
    """Round `value` up to a number whose half is also round, because the axis labels both."""
    magnitude = 10.0 ** math.floor(math.log10(value))
    candidates = (step * magnitude for step in (1, 2, 4, 6, 8, 10, 20))
    return next(candidate for candidate in candidates if candidate >= value and candidate != 1)
