"""The index pages, in a browser."""

import re
from contextlib import chdir

import pytest
from playwright.sync_api import expect

from runshelf.config.settings import Settings
from runshelf.site.build import build_site

from support.archive import make_session, store_documents, write_note
from support.browser import find_accessibility_violations, serve_directory
from support.documents import (
    T0,
    make_args,
    make_bundle,
    make_change_content,
    make_node,
    make_output_content,
    make_read_content,
    make_report,
    make_span,
    make_write,
)

SHA = "5eed" * 10
HOSTILE = '</noscript><img src=x onerror="alert(1)">{{7*7}}<!--'
FILLER_COUNT = 105


@pytest.fixture(scope="module")
def archive(tmp_path_factory):
    directory = tmp_path_factory.mktemp("indexes")
    spans = [
        make_span(0, kind="prompt", name="Mend the café parser"),
        make_span(1, parent=0, kind="read", file="src/lex.py", depth="full_body", content=make_read_content("x")),
        make_span(
            2,
            parent=0,
            kind="write",
            name="Edit src/parse.py",
            file="src/parse.py",
            content=make_change_content("+a", "-b"),
        ),
        make_span(3, parent=0, name="Bash pytest", error=True, message="Exit code 1"),
        make_span(4, kind="prompt", name="Now commit " + "x" * 200),
        make_span(
            5,
            parent=4,
            args=make_args(command="git commit"),
            content=make_output_content(f"[main {SHA[:7]}] Mend the parser"),
        ),
    ]
    with chdir(directory), pytest.MonkeyPatch.context() as patch:
        patch.setenv("RUNSHELF_CACHE_DIR", str(directory / "cache"))
        store_documents(
            make_report(spans, writes=[make_write(2, "src/parse.py")]),
            make_session("later", hours=2, calls=30, instants=[{"t_ms": T0, "kind": "commit", "sha": SHA}]),
            make_session("hostile", HOSTILE, hours=-999, project=HOSTILE),
            make_bundle([make_node("b1", started_at_ms=T0 + 5000, finished_at_ms=T0 + 6000, status="failed")]),
            *(
                make_session(f"old{index}", f"Filler {index}", hours=-1 - index, project="bulk")
                for index in range(FILLER_COUNT)
            ),
        )
        write_note("index.md", "Our **runs**; see [the guide](guide.md).")
        write_note("guide.md", "# Guide\n\nRead on.")
        write_note("remark.md", "See [the failure](#trace:3).", session="s1", tags=["keeper"])
        build_site(Settings(), jobs=1)
    return directory / "public"


def get_titles(page, table="sessions"):
    return page.locator(f"#{table} tbody .name > a").all_text_contents()


def open_and_sort(page, archive, *columns):
    page.goto((archive / "index.html").as_uri())
    for column in columns:
        page.locator("#sessions thead").get_by_role("button", name=column).click()


def test_sessions_are_listed_newest_first(page, archive):
    open_and_sort(page, archive)
    assert get_titles(page)[:4] == ["Title of later", "path of orders.plan", "Mend the café parser", "Filler 0"]


def test_sorting_by_date_reverses_the_order_and_keeps_markup_as_text(page, archive):
    open_and_sort(page, archive, "Date")
    assert get_titles(page)[:2] == [HOSTILE, f"Filler {FILLER_COUNT - 1}"]
    assert page.locator("img").count() == 0


def test_a_numeric_column_sorts_in_descending_order_first(page, archive):
    open_and_sort(page, archive, "Calls")
    assert get_titles(page)[:2] == ["Title of later", "Mend the café parser"]
    expect(page.locator("#sessions th[aria-sort=descending]")).to_have_text("Calls")


def test_titles_sort_in_natural_order(page, archive):
    open_and_sort(page, archive, "Title")
    assert get_titles(page)[1:4] == ["Filler 0", "Filler 1", "Filler 2"]


def test_unknown_values_sort_last(page, archive):
    open_and_sort(page, archive, "Lines", "Lines")
    page.get_by_role("button", name="Show more").click()
    assert get_titles(page)[-2:] == ["Mend the café parser", "path of orders.plan"]


def test_show_more_reveals_the_remaining_rows(page, archive):
    open_and_sort(page, archive)
    page.get_by_role("button", name="Show more").click()
    assert len(get_titles(page)) == FILLER_COUNT + 4
    expect(page.get_by_role("button", name="Show more")).to_be_hidden()


@pytest.mark.parametrize(
    ("filter_text", "expected"),
    [
        ("CAFE mend", ["Mend the café parser"]),
        ("keeper", ["Mend the café parser"]),
        ("bulk filler 104", ["Filler 104"]),
        ("old103", ["Filler 103"]),
        ("nothing", []),
    ],
)
def test_the_filter_covers_rows_that_are_not_yet_shown(page, archive, filter_text, expected):
    page.goto((archive / "index.html").as_uri())
    page.keyboard.press("/")
    page.keyboard.insert_text(filter_text)
    assert get_titles(page) == expected
    expect(page.locator("#sessions [role=status]")).to_have_text(f"{len(expected)} of {FILLER_COUNT + 4} sessions")


def test_a_filter_survives_back_and_links_to_the_search_page(page, archive):
    page.goto((archive / "index.html").as_uri())
    page.get_by_label("Filter the sessions").fill("mend")
    page.get_by_role("link", name="Mend the café parser").click()
    page.go_back()
    page.reload()
    assert get_titles(page) == ["Mend the café parser"]
    page.get_by_role("link", name="Search all text").click()
    expect(page.locator("a[href*='sessions/s1/report.html']").first).to_be_visible()


def test_every_row_and_table_is_visible_without_script(browser, archive):
    with browser.new_context(java_script_enabled=False) as context:
        page = context.new_page()
        page.goto((archive / "index.html").as_uri())
        assert page.locator("#sessions tbody tr:visible").count() == FILLER_COUNT + 4
        assert get_titles(page)[-1] == HOSTILE
        assert page.locator("input:visible, button:visible").count() == 0
        page.get_by_role("link", name="Projects").click()
        page.locator("#projects").get_by_role("link", name="demo").click()
        page.get_by_role("link", name="Files").click()
        expect(page.get_by_text("src/parse.py")).to_be_visible()
        expect(page.locator("#sessions")).to_be_hidden()


def test_a_project_page_links_files_and_commits_to_their_runs(page, archive):
    page.goto((archive / "projects/demo/index.html").as_uri() + "#files")
    page.get_by_label("Filter the files").fill("parse.py")
    assert page.locator("#files td.written a").get_attribute("href") == "../../sessions/s1/report.html#trace:2"
    page.get_by_label("Filter the files").fill("lex")
    assert page.locator("#files td.read a").get_attribute("href").endswith("#trace:1")
    page.get_by_role("link", name="Commits").click()
    page.get_by_label("Filter the commits").fill(SHA)
    expect(page.locator("#commits tbody tr")).to_have_count(1)
    expect(page.locator("#commits td.runs a")).to_have_text(["made by 2026-09-21 Mend the café parser"])


def test_a_session_index_summarizes_turns_and_links_into_the_report(page, archive):
    page.goto((archive / "sessions/s1/index.html").as_uri())
    expect(page.locator(".turns li").first).to_contain_text(re.compile(r"3 calls.*1 failed.*parse.py \+1 −1", re.S))
    links = {"Now commit": "trace:4", "Bash pytest": "trace:3", "the failure": "trace:3"}
    for name, fragment in (links | {"Trace": "trace", "parse.py src": "writes?file=src/parse.py"}).items():
        assert page.get_by_role("link", name=name).first.get_attribute("href") == f"report.html#{fragment}"
    assert f"reviews.html#{SHA[:7]}" in page.get_by_role("link", name="Mend the parser").first.get_attribute("href")
    page.locator("[rel=next]").click()
    page.locator("h2:has-text('Failed steps') + ul a").click()
    expect(page.locator(":target")).to_have_id("step-b1")


def test_every_page_links_to_its_parent_under_a_base_path(page, archive):
    with serve_directory(archive.parent) as base_url:
        page.goto(f"{base_url}/public/sessions/s1/report.html")
        for name, path in (("Session", "sessions/s1/"), ("demo", "projects/demo/"), ("Agent runs", "")):
            page.get_by_label("Archive").get_by_role("link", name=name).click()
            expect(page).to_have_url(f"{base_url}/public/{path}index.html")
        page.get_by_role("link", name="the guide").click()
        expect(page.locator("h1")).to_have_text("Guide")


@pytest.mark.parametrize(
    "path",
    ["projects/demo/index.html", "projects/demo/index.html#files", "sessions/s1/index.html", "index.html#projects"],
)
def test_indexes_are_accessible_in_light_and_dark_and_fit_a_phone(page, archive, path):
    page.goto(f"{archive.as_uri()}/{path}")
    assert find_accessibility_violations(page) == []
    page.emulate_media(color_scheme="dark")
    page.set_viewport_size({"width": 375, "height": 700})
    assert find_accessibility_violations(page) == []
    assert page.evaluate("document.documentElement.scrollWidth") <= 375
