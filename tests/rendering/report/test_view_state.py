import pytest
from playwright.sync_api import expect

from support.browser import find_accessibility_violations
from support.documents import make_output_content, make_report, make_span
from support.runs import make_message, make_report_with_many_turns, make_timed_span


def make_long_conversation():
    spans = [make_timed_span(i, i, i, kind="prompt", name=f"question {i}") for i in range(150)]
    messages = [make_message("reply", f"answer {i}\n\n" + "more words\n\n" * (i % 9), i) for i in range(150)]
    return make_report(spans, runshelf={"version": 1, "messages": messages})


def scroll_to(page, locator):
    locator.evaluate("element => element.scrollIntoView({block: 'center'})")
    page.wait_for_function("() => history.state?.scrollY === scrollY && scrollY > 0")
    return locator.bounding_box()["y"]


@pytest.mark.parametrize("fragment", ["#conversation", "#conversation:3", "#conversation?q=answer"])
def test_reload_restores_the_scroll_position(open_report, fragment):
    page = open_report(make_long_conversation(), fragment)
    expect(page.locator(".reply", has_text="answer 149")).to_be_attached()
    reply = page.locator(".reply", has_text="answer 90")
    top = scroll_to(page, reply)
    page.reload()
    expect(page.locator(".reply", has_text="answer 149")).to_be_attached()
    expect(page.locator(".reply", has_text="answer 50")).to_be_attached()
    assert reply.bounding_box()["y"] == pytest.approx(top, abs=3)


def test_back_restores_the_scroll_position_and_focuses_the_followed_link(open_report):
    page = open_report(make_long_conversation(), "#conversation")
    link = page.locator("#tab-conversation [href='#trace:90']")
    top = scroll_to(page, link)
    link.press("Enter")
    expect(page.locator("#tab-trace .current")).to_contain_text("question 90")
    page.go_back()
    expect(link).to_be_focused()
    assert link.bounding_box()["y"] == pytest.approx(top, abs=3)


def test_reload_restores_the_open_rows(open_report):
    page = open_report(
        make_report([make_span(i, content=make_output_content(f"output {i}")) for i in range(3)]), "#trace"
    )
    for name in ("call 0", "call 2"):
        page.locator("#tab-trace .name", has_text=name).click()
    page.wait_for_function("() => history.state?.rows.open.length === 2")
    page.reload()
    expect(page.locator("#tab-trace [open] pre")).to_have_text(["output 0", "output 2"])


def test_focused_row_is_never_covered_by_the_timeline(open_report):
    page = open_report(make_report([make_timed_span(i, i, i + 1) for i in range(100)]), "#trace:99")
    expect(page.locator(".current .line")).to_be_focused()
    for _ in range(35):
        page.keyboard.press("Shift+Tab")
        page.wait_for_function(
            "() => document.activeElement.getBoundingClientRect().top"
            " >= document.querySelector('.deck').getBoundingClientRect().bottom - 1",
            timeout=3000,
        )


def make_long_trace():
    spans = [make_timed_span(i, i, i + 1, error=i % 2 == 1, agent=f"agent{i % 20}") for i in range(200)]
    return make_report(spans)


@pytest.mark.parametrize("leave", ["reload", "follow a link"])
def test_a_long_summary_keeps_its_scroll_position_and_opened_lists(open_report, leave):
    page = open_report(make_report_with_many_turns())
    page.get_by_text("All 8 tools").click()
    link = page.get_by_role("link", name="question 80", exact=True)
    top = scroll_to(page, link)
    if leave == "reload":
        page.reload()
    else:
        link.click()
        expect(page.locator("#tab-conversation .current")).to_contain_text("question 80")
        page.reload()
        page.go_back()
    expect(page.locator("#tab-summary details[open]")).to_contain_text("All 8 tools")
    expect(link).to_be_in_viewport()
    assert link.bounding_box()["y"] == pytest.approx(top, abs=3)


@pytest.mark.parametrize("reloads", [False, True])
def test_the_trace_keeps_its_filters_while_another_tab_is_open(open_report, reloads):
    page = open_report(make_long_trace(), "#trace?failed=1&agent=agent1")
    page.get_by_role("link", name="Summary").click()
    page.wait_for_function("() => history.state?.openDetails")
    if reloads:
        page.reload()
    page.get_by_role("link", name="Trace").click()
    expect(page.get_by_label("Failed")).to_be_checked()
    expect(page.locator("#tab-trace .row")).to_have_count(10)


def test_reload_restores_the_zoom_although_the_selected_bar_is_out_of_view(open_report):
    page = open_report(make_long_trace(), "#trace:0")
    timeline = page.locator(".timeline")
    expect(page.locator(".current .line")).to_be_focused()
    page.keyboard.press("+")
    expect(timeline).to_have_attribute("data-view", "0 0.5")
    timeline.press("ArrowRight")
    page.wait_for_function("() => history.state?.page.timelineRange?.[0] > 0")
    page.reload()
    expect(page.locator(".current")).to_be_attached()
    expect(timeline).to_have_attribute("data-view", "0.1 0.6")


def test_the_timeline_is_collapsed_and_stays_so_after_a_reload(open_report):
    page = open_report(make_long_trace(), "#trace")
    page.get_by_role("button", name="Timeline").click()
    expect(page.locator(".timeline")).to_be_hidden()
    assert find_accessibility_violations(page) == []
    page.wait_for_function("() => history.state?.page.isTimelineCollapsed")
    page.reload()
    expect(page.get_by_role("button", name="Timeline", expanded=False)).to_be_visible()
    page.keyboard.press("t")
    expect(page.locator(".timeline")).to_be_visible()


@pytest.mark.parametrize(("key", "direction"), [("PageDown", 1), ("PageUp", -1)])
def test_paging_skips_no_row_under_the_timeline(open_report, key, direction):
    page = open_report(make_long_trace(), "#trace:100")
    expect(page.locator(".current .line")).to_be_focused()
    uncovered_height = page.evaluate("innerHeight - document.querySelector('.deck').getBoundingClientRect().bottom")
    assert uncovered_height > 800 * 0.65
    row = page.locator("#tab-trace .current")
    top = row.bounding_box()["y"]
    page.keyboard.press(key)
    assert 0.9 * uncovered_height < direction * (top - row.bounding_box()["y"]) <= uncovered_height
