"""The search page's controls, URL, keyboard shortcuts and layout."""

from pathlib import Path

import pytest

from runshelf.site.search import index_note

from support.browser import find_accessibility_violations
from support.documents import T0, make_args, make_output_content, make_report, make_span
from support.search import DAY_MS, SearchFixture, get_result_names, read_results, run_search


@pytest.fixture
def search():
    """A note and one session on each of three days. `T0` is 2026-09-21 14:13 UTC."""
    fixture = SearchFixture().add("note", index_note("Note", "common"), project="", start_ms=None)
    for day, project in enumerate(("api", "web", "api")):
        fixture.add(f"day{day}", f"common only{day}", project=project, start_ms=T0 + day * DAY_MS)
    return fixture


def test_filters_narrow_the_results_and_are_kept_in_the_url(page, search):
    search.open(page, "?q=common")
    page.select_option("#project", "api")
    assert get_result_names(read_results(page)) == ["day2", "day0"]
    page.fill("#from", "2026-09-22")
    assert get_result_names(read_results(page)) == ["day2"]
    assert page.text_content("#status") == "1 result, and 3 outside the filters"
    assert page.url.endswith("search.html#q=common&project=api&from=2026-09-22")
    page.reload()
    assert get_result_names(read_results(page)) == ["day2"]
    page.click("#unfilter")
    assert len(read_results(page)) == 4


def test_date_filters_are_inclusive_and_use_the_site_timezone(page, search):
    fragment = "#q=common&to=2026-09-22&sort=oldest"
    assert get_result_names(search.open(page, fragment)) == ["day0", "day1"]
    page.goto("about:blank")
    assert get_result_names(search.open(page, fragment, timezone="Pacific/Auckland")) == ["day0"]


def test_a_changed_fragment_is_a_new_query(page, search):
    search.open(page, "?q=only0")
    page.evaluate("location.hash = 'q=only1&project=nowhere&from=soon'")
    page.wait_for_selector("a[href^=day1]")
    assert get_result_names(read_results(page)) == ["day1"]


def test_the_help_is_visible_without_a_query(page, search):
    search.open(page)
    assert page.is_visible("#help")


@pytest.mark.parametrize(
    ("query", "expected_status"),
    [
        ("common Absent", "No results: no word starts with “absent”"),
        ("only0 only1", "No results: no one page has all of these words"),
        ("->", "Type some letters or digits: punctuation is not indexed."),
    ],
)
def test_the_status_explains_an_empty_result(page, search, query, expected_status):
    search.open(page)
    assert run_search(page, query) == []
    assert page.text_content("#status") == expected_status


def test_an_empty_archive_has_a_working_page(page):
    assert SearchFixture().open(page, "#q=anything") == []
    assert page.text_content("#status").startswith("No results")


def test_the_keyboard_reaches_a_result_and_opens_it(page, search):
    Path("day1.html").write_text("<title>opened</title>")
    search.open(page)
    page.keyboard.type("only")
    assert get_result_names(read_results(page)) == ["day2", "day1", "day0"]
    for key in ("ArrowDown", "ArrowDown", "ArrowDown", "ArrowDown", "ArrowUp"):
        page.keyboard.press(key)
    assert page.get_attribute("h2 :focus", "href").startswith("day1.html")
    page.keyboard.type("/only1\n")
    page.wait_for_url("**/day1.html#trace:0?q=only1")
    page.go_back()
    assert get_result_names(read_results(page)) == ["day1"]


def test_show_more_adds_results_that_survive_a_reload(page):
    search = SearchFixture()
    for day in range(25):
        search.add(f"s{day}", "common", start_ms=T0 - day * DAY_MS)
    assert len(search.open(page, "#q=common")) == 10
    for last_index in (19, 24):
        page.click("#more")
        page.wait_for_selector(f"a[href^=s{last_index}]")
    assert page.is_hidden("#more")
    page.reload()
    assert get_result_names(read_results(page)) == [f"s{day}" for day in range(25)]


def test_a_query_inflates_only_the_shards_that_it_needs(page, monkeypatch):
    monkeypatch.setattr("runshelf.site.search.segments._SHARD_BYTES", 4000)
    page.add_init_script(
        "window.inflated = 0; window.DecompressionStream = class extends DecompressionStream {"
        " constructor(format) { super(format); inflated++ } }"
    )
    search = SearchFixture()
    for index in range(10):
        search.add(f"s{index}", " ".join(f"w{word}x{index}" for word in range(2000)))
    assert get_result_names(search.open(page, "#q=w1234x7")) == ["s7"]
    assert page.locator("script[type='application/gzip']").count() > 15
    # The segment's header, one shard and the result's entries.
    assert page.evaluate("inflated") == 3


@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_the_page_is_accessible_and_fits_a_phone(page, scheme):
    long_text = "needle" + "x" * 300
    spans = [
        make_span(0, kind="prompt", name=long_text),
        make_span(1, tool=long_text, args=make_args(command=long_text), content=make_output_content("pin" * 9)),
    ]
    page.emulate_media(color_scheme=scheme)
    SearchFixture().add("r", make_report(spans), title=long_text, project=long_text).open(page)
    for width, query in ((1280, "needle pin"), (375, f"needle {'pin' * 9}"), (375, "z" * 99), (375, "")):
        page.set_viewport_size({"width": width, "height": 800})
        run_search(page, query)
        assert page.evaluate("document.documentElement.scrollWidth") == width
        assert find_accessibility_violations(page) == []
