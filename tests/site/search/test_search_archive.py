"""Search in a built archive, from the query to the opened match."""

from pathlib import Path

import pytest
from playwright.sync_api import expect

from support.archive import make_session, store_documents
from support.documents import (
    T0,
    make_args,
    make_bundle,
    make_node,
    make_output_content,
    make_preview,
    make_report,
    make_span,
    save_json,
)
from support.search import read_results, run_search

TOKEN = "ghp_" + "Zq7xK2mW9vB4nT6yH1cJ8dF3gL5pR0sAeU2i"


@pytest.fixture
def search_page(page, runshelf):
    calls = [
        make_span(i, args=make_args(command=f"step {i}"), content=make_output_content(*["line"] * 200, f"needle{i}"))
        for i in range(90)
    ]
    calls.append(make_span(90, content=make_output_content(f"GITHUB_TOKEN={TOKEN}")))
    reply = {"id": "m", "kind": "reply", "agent": "s1", "t_ms": T0, "text": "The zebra is fixed.", "after": 80}
    save_json(Path("content/report.json"), make_report(calls, runshelf={"version": 1, "messages": [reply]}))
    steps = [make_node(f"n{i}", output_preview=make_preview("available", f"offer{i}")) for i in range(40)]
    save_json(Path("content/bundle.json"), make_bundle(steps, root_id="n0"))
    Path("content/guide.md").write_text("# Guide\n\n" + "Filler.\n\n" * 90 + "Feed the giraffes.\n")
    runshelf("build")
    page.goto(Path("public/index.html").resolve().as_uri())
    page.click("header a[href='search.html']")
    read_results(page)
    return page


@pytest.mark.parametrize(
    ("query", "selector"),
    [
        ("needle77", ".inside mark"),
        ("zebra", "#tab-conversation mark"),
        ("offer33", "#step-n33"),
        ("giraffe", "text=Feed the giraffes"),
    ],
)
def test_a_result_opens_its_page_at_the_match(search_page, query, selector):
    assert len(run_search(search_page, query)) == 1
    search_page.click(".result h2 a")
    expect(search_page.locator(selector).first).to_be_in_viewport()


def test_a_masked_secret_is_not_in_the_index(search_page):
    assert len(run_search(search_page, "github_token")) == 1
    assert run_search(search_page, TOKEN[:12]) == []
    assert run_search(search_page, TOKEN[4:12]) == []


def test_a_large_index_is_split_by_time_into_pages_whose_links_keep_the_query(page, runshelf, monkeypatch):
    monkeypatch.setattr("runshelf.site.plan.SEARCH_PAGE_BYTES", 1)
    store_documents(make_session("old", "Old walrus"), make_session("new", "New walrus", hours=48))
    runshelf("build", "--jobs", 1)
    runshelf("check")
    page.goto(Path("public/search.html").resolve().as_uri())
    read_results(page)
    assert [result["title"] for result in run_search(page, "walrus")] == ["New walrus"]
    page.get_by_role("link", name="2026-09-21 to").click()
    page.wait_for_url("**/search-2.html#q=walrus")
    assert [result["title"] for result in read_results(page)] == ["Old walrus"]
