"""The rows of the session list, the filters of pasted text, and the state of a session's index."""

from pathlib import Path

import pytest
from playwright.sync_api import expect

from support.archive import make_session, make_session_with_usage, store_documents, write_note
from support.browser import find_accessibility_violations
from support.documents import make_write
from support.runs import make_report_with_many_turns

OPENCODE_ID = "ses_3fA9kQ2LmZx7"
UUID = "4b1d0c9e-7a55-4f0e-9d3c-2f6a8e1b5c70"


def open_page(page, path, fragment=""):
    page.goto(Path("public", path).resolve().as_uri() + fragment)


@pytest.mark.parametrize("width", [1280, 375])
def test_a_long_title_hides_neither_client_nor_outcome_nor_tags(page, build, width):
    extras = {"version": 2, "reader": "codex", "client": "Codex 1.0", "outcome": "failed"}
    store_documents(make_session("a", "A very long title " * 7, runshelf=extras))
    write_note("a.md", session="a", tags=["keeper"])
    build()
    page.set_viewport_size({"width": width, "height": 2000})
    open_page(page, "index.html")
    for text in ("Codex", "failed", "keeper"):
        expect(page.locator("#sessions td.name").get_by_text(text)).to_be_in_viewport(ratio=0.99)
    assert find_accessibility_violations(page) == []


def test_a_lower_bound_has_a_small_mark(page, build):
    tree = make_session_with_usage("a", "ab")
    tree["runshelf"]["spans"][0]["log_missing"] = True
    store_documents(tree)
    build()
    open_page(page, "index.html")
    expect(page.locator("#sessions td.tokens")).to_have_text("≥20")
    expect(page.locator("#sessions td.tokens").get_by_title("At least")).to_have_css("font-size", "9px")
    assert find_accessibility_violations(page) == []


def test_filters_accept_a_pasted_id_or_path(page, build):
    writes = [make_write(None, path, op=path) for path in ("src/door.py", "src/outdoor.py")]
    store_documents(
        make_session(OPENCODE_ID, "First task", project="kiln", writes=writes), make_session(UUID, "Second task")
    )
    build()
    open_page(page, "index.html")
    for text, title in [
        (OPENCODE_ID, "First task"),
        (f"/home/pat/.claude/projects/-srv-demo/{UUID}.jsonl", "Second task"),
        ("/home/pat/code/kiln/", "First task"),
    ]:
        page.get_by_label("Filter the sessions").fill(text)
        expect(page.locator("#sessions td.name > a")).to_have_text([title])
    open_page(page, "projects/kiln/index.html", "#files")
    for text in ("/home/pat/code/kiln/src/door.py", "./src/door.py", "src/door.py:12:3", r"C:\kiln\src\door.py"):
        page.get_by_label("Filter the files").fill(text)
        expect(page.locator("#files td.name")).to_have_text(["src/door.py"])


@pytest.mark.parametrize("leave", ["reload", "follow a link"])
def test_the_index_of_a_session_keeps_its_scroll_position_and_opened_lists(page, build, leave):
    store_documents(make_report_with_many_turns())
    build()
    open_page(page, "sessions/s1/index.html")
    page.get_by_text("All 8 tools").click()
    link = page.get_by_role("link", name="question 80", exact=True)
    link.evaluate("element => element.scrollIntoView({block: 'center'})")
    top = link.bounding_box()["y"]
    if leave == "reload":
        page.reload()
    else:
        link.click()
        page.wait_for_url("**/report.html#*")
        page.go_back()
    expect(page.locator("details[open]")).to_contain_text("All 8 tools")
    expect(link).to_be_in_viewport()
    assert link.bounding_box()["y"] == pytest.approx(top, abs=3)
