"""The review page in a browser, and the ways to it."""

from pathlib import Path

import pytest
from playwright.sync_api import expect

from support.browser import find_accessibility_violations
from support.reviews import REPOSITORY

REVIEW_TITLE = "Merged tax rule #7"


@pytest.fixture
def open_page(merged_shop, build, page, monkeypatch):
    monkeypatch.setattr("runshelf.reviews.page._MAX_PLAIN_LENGTH", 0)
    build()
    return lambda path: page.goto(Path("public", path).absolute().as_uri())


def test_selecting_a_line_shows_its_prompt_and_leads_to_its_call(open_page, page):
    open_page("reviews/shop-pr-7.html")
    expect(page.locator("summary", has_text="tax.py")).to_contain_text("not traced · +")
    page.locator("ins", has_text="DEFAULT_TAX_RATE").click()
    expect(page.locator("#origin")).to_contain_text("Not traced to a run")
    page.keyboard.press("Escape")
    expect(page.locator("#origin")).to_be_hidden()

    page.get_by_role("button", name="T1").press("Enter")
    expect(page.locator("#origin")).to_contain_text("Please add the tax rule")
    expect(page.locator("#origin")).to_contain_text("I will put the tax rule in tax.py.")
    expect(page.locator(".selected")).to_have_count(3)
    colors = page.locator("[data-w]").evaluate_all(
        "lines => lines.map((line) => getComputedStyle(line).backgroundColor)"
    )
    assert len(set(colors)) == 2
    page.get_by_role("link", name="Open the call").click()
    page.wait_for_url("**/sessions/s1/report.html#trace:*")


def test_the_page_is_accessible_and_fits_a_phone(open_page, page):
    page.set_viewport_size({"width": 375, "height": 700})
    open_page("reviews/shop-pr-7.html")
    page.get_by_role("button", name="T1").click()
    for color_scheme in ("light", "dark"):
        page.emulate_media(color_scheme=color_scheme)
        assert find_accessibility_violations(page) == []
    assert page.evaluate("document.documentElement.scrollWidth") <= 375


def test_the_pull_request_and_the_commit_of_a_session_lead_to_the_review(open_page, page):
    for name in ("The tax rule", "Merged tax rule"):
        open_page("sessions/s1/index.html")
        page.locator('a[href*="reviews.html"]', has_text=name).first.click()
        expect(page.locator("h1")).to_have_text(REVIEW_TITLE)


def test_a_commit_in_the_writes_tab_leads_to_the_review(open_page, page):
    open_page("sessions/s1/report.html")
    page.get_by_role("link", name="Writes").first.click()
    page.locator(".landing a").click()
    expect(page.locator("h1")).to_have_text(REVIEW_TITLE)


def test_a_number_a_sha_or_a_url_finds_the_review_in_search_and_in_the_filters(merged_shop, open_page, page):
    sha = merged_shop.squash_sha
    references = ("#7", sha, f"{REPOSITORY}/pull/7", f"{REPOSITORY}/commit/{sha}")
    open_page("search.html")
    for reference in references:
        page.fill("#q", "")
        expect(page.locator("#results")).to_be_hidden()
        page.fill("#q", reference)
        expect(page.locator("#results a").first).to_have_attribute("href", "reviews/shop-pr-7.html")
    open_page("projects/shop/index.html")
    for reference in references:
        page.fill("#sessions input[type=search]", "#77")
        expect(page.locator("#sessions tbody tr")).to_have_count(0)
        page.fill("#sessions input[type=search]", reference)
        expect(page.locator("#sessions tbody tr")).to_have_count(1)


def test_the_url_of_a_commit_stays_beside_its_icon_on_a_phone(shop, build, page):
    shop.run_git("remote", "set-url", "origin", f"{REPOSITORY}-with-a-name-that-is-too-long-for-one-line")
    shop.write("tax.py", "TAX_RATE = 0.19\n")
    shop.commit_in_session("Add tax")
    shop.import_logs()
    build()
    page.set_viewport_size({"width": 375, "height": 700})
    page.goto(next(Path("public/reviews").iterdir()).absolute().as_uri())
    assert page.locator(".host").bounding_box()["height"] < 2 * page.locator(".host svg").bounding_box()["height"]
    assert page.evaluate("document.documentElement.scrollWidth") <= 375


def test_the_list_says_if_a_commit_has_no_review(open_page, page):
    open_page("projects/shop/reviews.html")
    expect(page.locator("#no-review")).to_be_hidden()
    page.goto(f"{page.url}#9999fff")
    page.reload()
    expect(page.locator("#no-review")).to_be_visible()
