"""Human-readable timestamps, durations, counts, costs and sizes. A None argument is formatted as `unknown`."""

from datetime import datetime, tzinfo
from functools import lru_cache

from .timestamps import is_plausible_timestamp

UNKNOWN = "unknown"

#: Values from here on are written in full, because no suffix is defined for them.
_MAX_ABBREVIATED_VALUE = 10**15
#: The `strftime` patterns that are a part of the ISO 8601 format.
_ISO_SLICES = {"%Y-%m-%d %H:%M:%S": slice(19), "%Y-%m-%d %H:%M": slice(16), "%H:%M:%S": slice(11, 19)}
_SECOND_SUFFIXES = [f":{second:02}" for second in range(60)]


def format_timestamp(time_ms: int | None, zone: tzinfo, pattern: str = "%Y-%m-%d %H:%M") -> str:
    """Return the epoch milliseconds `time_ms` in `zone`, formatted with the `strftime` `pattern`."""
    if time_ms is None or not is_plausible_timestamp(time_ms):
        return UNKNOWN
    if iso_slice := _ISO_SLICES.get(pattern):
        # `strftime` is slow, and the rows of all tabs of a session are in few distinct minutes.
        minute, second = divmod(time_ms // 1000, 60)
        return (_format_epoch_minute(minute, zone) + _SECOND_SUFFIXES[second])[iso_slice]
    return datetime.fromtimestamp(time_ms // 1000, zone).strftime(pattern)


@lru_cache(maxsize=4096)
def _format_epoch_minute(minute: int, zone: tzinfo) -> str:
    return datetime.fromtimestamp(minute * 60, zone).isoformat(" ")[:16]


def format_duration(duration_ms: int | None) -> str:
    """Return `duration_ms` in at most two units, such as `340ms`, `1.5s`, `1m 23s` or `2d 4h`."""
    if duration_ms is None or not (duration_ms == 0 or is_plausible_timestamp(duration_ms)):
        return UNKNOWN
    if duration_ms < 1000:
        return f"{duration_ms}ms"
    # From 59,950 ms on, the value would round to `60.0s`.
    if duration_ms < 59_950:
        return f"{duration_ms / 1000:.1f}s"
    minutes, seconds = divmod((duration_ms + 500) // 1000, 60)
    hours, minutes = divmod(minutes, 60)
    days, hours = divmod(hours, 24)
    if days:
        return f"{days:,}d {hours}h"
    if hours:
        return f"{hours}h {minutes:02}m"
    return f"{minutes}m {seconds:02}s"


def format_number(value: int | None) -> str:
    """Return `value` with thousands separators."""
    return UNKNOWN if value is None else f"{value:,}"


def format_compact_number(value: int | None) -> str:
    """Return `value` with a suffix, such as `1.2M`, or in full if it is below 10,000."""
    if value is not None and 10_000 <= value < _MAX_ABBREVIATED_VALUE:
        for unit, suffix in ((10**9, "B"), (10**6, "M"), (10**3, "k")):
            # The margin gives `1.0M` for a value that would round to `1000.0k`.
            if value >= unit - unit // 20_000:
                return f"{value / unit:.1f}{suffix}"
    return format_number(value)


def format_count(count: int, noun: str, nouns: str = "") -> str:
    """Return `count` followed by `noun` or its plural, which is `nouns` if given and otherwise `noun` plus `s`."""
    if count == 1:
        return f"1 {noun}"
    return f"{count:,} {nouns or noun + 's'}"


def format_precise_cost(cost: float | None) -> str:
    """Return `cost` in dollars with four decimals."""
    return UNKNOWN if cost is None else f"${cost:,.4f}"


def format_cost(cost: float | None) -> str:
    """Return `cost` in dollars with two decimals, or with four if it is below one cent, so that it is not `$0.00`."""
    if cost is None:
        return UNKNOWN
    return f"${max(cost, 0.0001):.4f}" if 0 < cost < 0.01 else f"${cost:,.2f}"


def format_bytes(byte_count: int) -> str:
    """Return `byte_count` in decimal units, such as `2.5 MB`."""
    for unit, suffix in ((10**9, "GB"), (10**6, "MB"), (10**3, "kB")):
        if unit <= byte_count < _MAX_ABBREVIATED_VALUE:
            return f"{byte_count / unit:.1f} {suffix}"
    return format_count(byte_count, "byte")
