"""Timestamps in epoch milliseconds: ISO 8601 conversion, validation, ranges and active time."""

from collections.abc import Iterable
from datetime import UTC, datetime, timedelta
from itertools import pairwise
from typing import Literal

#: The start of 9999-12-31, the last day that `datetime` can represent.
MAX_TIMESTAMP_MS = 253_402_214_400_000
#: A longer gap between events counts as idle: the agent waited for the user or a usage limit, or the machine slept.
MAX_IDLE_GAP_MS = 15 * 60_000
#: The allowed difference between git's clock and a log's.
MAX_CLOCK_SKEW_MS = 120_000

#: A timestamp and its event type: a prompt or notice arrived, a call started, or anything else.
ActivityEvent = tuple[int, Literal["arrival", "call", "other"]]

_EPOCH = datetime.fromtimestamp(0, UTC)
_MILLISECOND = timedelta(milliseconds=1)


def parse_iso_timestamp(timestamp: str | None) -> int | None:
    """Return the ISO 8601 `timestamp` in epoch milliseconds, or None if it is invalid. The default zone is UTC."""
    try:
        parsed = datetime.fromisoformat(timestamp or "")
    except ValueError:
        return None
    if parsed.tzinfo is None:
        parsed = parsed.replace(tzinfo=UTC)
    return max((parsed - _EPOCH) // _MILLISECOND, 0)


def format_iso_timestamp(time_ms: int, precision: str = "milliseconds") -> str:
    """Return `time_ms` in ISO 8601, in UTC. `precision` is the `timespec` of `datetime.isoformat`."""
    clamped_ms = min(max(time_ms, 0), MAX_TIMESTAMP_MS)
    return (_EPOCH + clamped_ms * _MILLISECOND).isoformat(timespec=precision).replace("+00:00", "Z")


def is_plausible_timestamp(time_ms: int) -> bool:
    """Return whether `time_ms` is after the epoch and representable. Other values are treated as missing."""
    return 0 < time_ms < MAX_TIMESTAMP_MS


def get_time_range(times: Iterable[int | None]) -> tuple[int | None, int | None]:
    """Return the minimum and maximum of the plausible timestamps in `times`, or `(None, None)` if there are none."""
    valid_times = [time_ms for time_ms in times if time_ms is not None and is_plausible_timestamp(time_ms)]
    return min(valid_times, default=None), max(valid_times, default=None)


def compute_active_time(events: Iterable[ActivityEvent]) -> int | None:
    """Return the milliseconds between `events`, without idle gaps and waits for a prompt. None if there is no event."""
    valid_events = sorted(event for event in events if is_plausible_timestamp(event[0]))
    if not valid_events:
        return None
    active_ms = 0
    for (start_ms, start_type), (end_ms, end_type) in pairwise(valid_events):
        is_waiting_for_prompt = end_type == "arrival" and start_type != "call"
        if not is_waiting_for_prompt and end_ms - start_ms <= MAX_IDLE_GAP_MS:
            active_ms += end_ms - start_ms
    return active_ms
