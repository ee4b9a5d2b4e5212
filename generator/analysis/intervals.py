"""Batch queries on intervals, in O(n log n) time. All bounds are inclusive."""

from collections.abc import Iterable, Sequence
from heapq import heappop, heappush
from math import inf
from typing import NamedTuple

# The event types of the sweep line. At equal times they are processed in this order, which makes bounds inclusive.
_START, _QUERY, _END = range(3)


class Interval(NamedTuple):
    """A closed interval, with a `level` that queries can filter on."""

    start: int
    end: int
    level: int = 0


class IntervalQuery(NamedTuple):
    """Matches an interval that contains `time`, whose index is at least `min_index` and level below `level_limit`."""

    time: int
    min_index: int = 0
    level_limit: float = inf


def find_first_containing(intervals: Sequence[Interval], queries: Sequence[IntervalQuery]) -> list[int | None]:
    """Return, for each of `queries`, the lowest index in `intervals` that matches it, or None."""
    results: list[int | None] = [None] * len(queries)
    if not intervals or not queries:
        return results
    events = [(interval.start, _START, index) for index, interval in enumerate(intervals)]
    events += [(query.time, _QUERY, index) for index, query in enumerate(queries)]
    events += [(interval.end, _END, index) for index, interval in enumerate(intervals)]
    # Holds the level of each interval that contains the sweep line, and infinity for the others.
    levels = _MinSegmentTree(len(intervals))
    for _, event_type, index in sorted(events):
        if event_type == _START:
            levels.set_value(index, intervals[index].level)
        elif event_type == _QUERY:
            results[index] = levels.find_first_below(queries[index].level_limit, queries[index].min_index)
        else:
            levels.set_value(index, inf)
    return results


def assign_rows(ranges: Iterable[tuple[int, int]]) -> list[int]:
    """Return a row index for each (start, end) of `ranges`, which are sorted by start.

    Each range gets the lowest row whose previous range ends at or before its start.
    """
    rows = []
    free_rows: list[int] = []
    # A heap of (end, row).
    occupied_rows: list[tuple[int, int]] = []
    for start, end in ranges:
        while occupied_rows and occupied_rows[0][0] <= start:
            heappush(free_rows, heappop(occupied_rows)[1])
        row = heappop(free_rows) if free_rows else len(occupied_rows)
        heappush(occupied_rows, (end, row))
        rows.append(row)
    return rows


class _MinSegmentTree:
    """A segment tree of `size` values, initially infinite. Node n holds the minimum of nodes 2n and 2n + 1."""

    def __init__(self, size: int) -> None:
        self._leaf_count = 1 << size.bit_length()
        self._nodes = [inf] * (2 * self._leaf_count)

    def set_value(self, index: int, value: float) -> None:
        node = self._leaf_count + index
        while node and self._nodes[node] != value:
            self._nodes[node] = value
            sibling = node ^ 1
            value = min(value, self._nodes[sibling])
            node //= 2

    def find_first_below(self, limit: float, min_index: int) -> int | None:
        """Return the lowest index, at least `min_index`, whose value is below `limit`."""
        node = self._leaf_count + min_index
        # Move to the next subtree on the right until one contains such a value.
        while self._nodes[node] >= limit:
            while node % 2:
                node //= 2
            if node == 0:
                return None
            node += 1
        # Descend to its leftmost such leaf.
        while node < self._leaf_count:
            left_child = 2 * node
            node = left_child if self._nodes[left_child] < limit else left_child + 1
        return node - self._leaf_count
