"""A count on the Summary tab opens the items that it counts, and a search from there opens a match."""

import pytest
from playwright.sync_api import expect

from support.browser import find_accessibility_violations
from support.documents import make_change_content, make_output_content, make_report, make_write
from support.runs import make_message, make_timed_span


def make_report_with_two_turns():
    """Each turn has two failed calls and writes two files. The second also has a rejected and a cancelled call."""
    spans, writes = [], []
    for first in (0, 10):
        spans.append(make_timed_span(first, first, first, kind="prompt", name=f"task {first}"))
        spans += [make_timed_span(i, i, i, parent=first, error=True) for i in (first + 1, first + 2)]
        for i in (first + 3, first + 4):
            edit = {"kind": "write", "tool": "Edit", "file": f"{i}.py", "content": make_change_content("+new")}
            spans.append(make_timed_span(i, i, i, parent=first, **edit))
            writes.append(make_write(i, f"{i}.py"))
    spans += [make_timed_span(i, i, i, parent=10, error=True) for i in (15, 16)]
    spans.append(make_timed_span(17, 17, 17, parent=10, kind="read", tool="Read", file="read.py", depth="full_body"))
    statuses = [
        {"i": 15, "id": "call-15", "action": "other", "status": "rejected"},
        {"i": 16, "id": "call-16", "action": "other", "status": "cancelled"},
    ]
    extras = {"version": 2, "spans": statuses, "messages": [make_message("reply", "All done", 17, time=18)]}
    return make_report(spans, writes=writes, runshelf=extras)


def get_matching_names(page):
    return page.locator(".tab:not([hidden]) .row:not(.context) > details > .line > .name")


@pytest.mark.parametrize(
    ("container", "text", "expected"),
    [
        (".turns > :last-child", "2 failed", ["call 11", "call 12"]),
        (".turns > :last-child", "2 files", ["13.py", "14.py"]),
        (".stats", "1 rejected", ["call 15"]),
        (".stats", "1 cancelled", ["call 16"]),
        (".stats > :has-text('Files written')", "4", ["13.py", "14.py", "3.py", "4.py"]),
    ],
)
def test_a_count_opens_its_items(open_report, container, text, expected):
    page = open_report(make_report_with_two_turns())
    page.locator(container).get_by_role("link", name=text).click()
    expect(get_matching_names(page)).to_have_text(expected)
    assert find_accessibility_violations(page) == []


def test_the_turn_filter_is_shown_and_can_be_removed(open_report):
    page = open_report(make_report_with_two_turns(), "#trace?failed=1&turn=2")
    page.get_by_role("checkbox", name="Turn 2").uncheck()
    expect(get_matching_names(page)).to_have_text(["call 1", "call 2", "call 11", "call 12"])


def test_a_search_from_the_summary_opens_a_tab_that_has_a_match(open_report):
    page = open_report(make_report_with_two_turns())
    search_box = page.get_by_role("searchbox")
    search_box.fill("read")
    expect(page.locator("#tab-summary")).to_be_hidden()
    search_box.fill("read.py")
    expect(page.locator("#tab-files mark")).to_be_visible()
    assert find_accessibility_violations(page) == []


def test_a_link_with_a_pasted_line_opens_at_that_line(open_report):
    filler = [f"step {number}: open the door" for number in range(300)]
    output = make_output_content(*filler, "cannot open the kiln door", *filler)
    page = open_report(make_report([make_timed_span(0, 0, 1, content=output)]), "#trace:0?q=open+the+kiln+door")
    expect(page.locator("mark", has_text="kiln")).to_be_in_viewport()


def test_files_come_before_the_turns_on_a_narrow_screen(open_report):
    page = open_report(make_report_with_two_turns())
    page.set_viewport_size({"width": 375, "height": 700})
    files, turns = (page.get_by_role("heading", name=name).bounding_box() for name in ("Files written", "Turns"))
    assert files["y"] < turns["y"]
    assert find_accessibility_violations(page) == []
