from datetime import UTC, timedelta, timezone

import pytest

from runshelf.common.formatting import format_timestamp


@pytest.mark.parametrize(
    ("time_ms", "zone", "pattern", "expected"),
    [
        (1_790_000_000_000, UTC, "%H:%M:%S", "14:13:20"),
        (1_789_999_985_999, UTC, "%H:%M:%S", "14:13:05"),
        (1_790_000_000_000, timezone(timedelta(hours=9, minutes=47)), "%m-%d|%H:%M:%S", "09-22|00:00:20"),
        (1_790_000_000_000, UTC, "%S s", "20 s"),
        (0, UTC, "%H:%M:%S", "unknown"),
    ],
)
def test_timestamp_is_formatted_in_its_time_zone(time_ms, zone, pattern, expected):
    assert format_timestamp(time_ms, zone, pattern) == expected
