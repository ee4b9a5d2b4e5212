"""The search page while it is still downloading."""

import re

import pytest
from playwright.sync_api import expect

from runshelf.site.search.segments import FIRST_SEGMENT_BYTES

from support.browser import serve_in_two_parts
from support.documents import T0
from support.search import DAY_MS, SearchFixture, get_result_names, read_results

#: A clock that advances by `searchMs` whenever results are rendered, and a record of the delay of each timer.
FAKE_CLOCK = """(searchMs) => {
  let now = 0;
  performance.now = () => now;
  const { replaceChildren } = Element.prototype;
  Element.prototype.replaceChildren = function (...children) {
    if (this.id === "results") now += searchMs;
    replaceChildren.apply(this, children);
  };
  const startTimer = setTimeout;
  window.delays = [];
  window.setTimeout = (callback, delay) => delays.push(delay) && startTimer(callback, delay);
}"""


def make_partial_page():
    """Return a search page with three results for `common`, and an offset at which only the newest has arrived."""
    fixture = SearchFixture()
    for day in range(3):
        fixture.add(f"day{day}", "common", start_ms=T0 + day * DAY_MS, estimated_bytes=FIRST_SEGMENT_BYTES)
    content = fixture.build()
    # The download pauses inside the second segment's header, which must not be read yet.
    header_start = b"data-segment>"
    second_header = content.index(header_start, content.index(header_start) + 1)
    return content, second_header + len(header_start) + 20


@pytest.mark.parametrize("has_query_in_url", [True, False])
def test_newest_results_and_their_coverage_appear_before_the_page_has_arrived(page, has_query_in_url):
    with serve_in_two_parts(*make_partial_page()) as (url, release):
        page.goto(f"{url}#q=common" if has_query_in_url else url, wait_until="commit")
        if not has_query_in_url:
            expect(page.locator("#status")).to_have_text("Loaded the newest 1 of 3 pages…")
            page.fill("#q", "common")
        expect(page.locator("#status")).to_have_text("1 result in the newest 1 of 3 pages. Loading the rest…")
        expect(page.locator(".result h2 a")).to_have_attribute("href", re.compile("^day2"))
        assert page.evaluate("document.readyState") == "loading"
        release.set()
        assert get_result_names(read_results(page)) == ["day2", "day1", "day0"]
        expect(page.locator("#status")).to_have_text("3 results")


@pytest.mark.parametrize(("search_ms", "expected_delay_ms"), [(70, 280), (5000, 1000)])
def test_a_slow_search_is_repeated_less_often(page, search_ms, expected_delay_ms):
    page.add_init_script(f"({FAKE_CLOCK})({search_ms})")
    with serve_in_two_parts(*make_partial_page()) as (url, release):
        page.goto(f"{url}#q=common", wait_until="commit")
        expect(page.locator("#status")).to_contain_text("1 result")
        assert page.evaluate("Math.max(...delays.filter(Boolean))") == expected_delay_ms
        release.set()
