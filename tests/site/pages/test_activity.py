"""The activity chart."""

from datetime import date

import pytest

from runshelf.site.pages.activity import build_activity_chart

from support.archive import make_session, read_page, store_documents, write_text_file

FIRST_DAY = date(2026, 9, 21).toordinal()


@pytest.mark.parametrize(
    ("day_count", "period", "last_label"),
    [(3, "day", "2026-09-23"), (400, "week", "2027-10-25"), (2000, "month", "Mar 2032"), (9000, "year", "2051")],
)
def test_chart_uses_the_shortest_period_that_fits(day_count, period, last_label):
    chart = build_activity_chart("cost", {(FIRST_DAY + offset, ""): 1 for offset in range(day_count)})
    assert chart.period == period
    assert chart.bars[-1].label == last_label
    assert sum(bar.value for bar in chart.bars) == day_count
    assert chart.top >= max(bar.value for bar in chart.bars)


def test_chart_collapses_a_long_range_without_activity():
    chart = build_activity_chart("sessions", {(FIRST_DAY + offset, ""): 1 for offset in (0, 2, 900)})
    assert chart.period == "day"
    assert [bar.slot for bar in chart.bars] == [0, 2, 4]
    assert chart.gaps == [3]


def test_chart_days_follow_the_time_zone(build):
    store_documents(make_session("a"), make_session("b", hours=1))
    build()
    assert "Sessions per day" not in read_page("index.html")
    write_text_file("site.toml", 'timezone = "Asia/Tokyo"')
    build()
    assert "Sessions per day" in read_page("index.html")
