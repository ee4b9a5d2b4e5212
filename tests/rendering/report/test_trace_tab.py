import re

import pytest
from playwright.sync_api import expect

from support.documents import make_output_content, make_report, make_span
from support.runs import make_report_with_messages, make_report_with_phases, make_timed_span
from support.screening import make_extras, make_message


def locate_row_names(page):
    return page.locator("#tab-trace .line .name")


def get_view_range(page):
    return [float(end) for end in page.get_attribute(".timeline", "data-view").split()]


def test_rows_and_bodies_are_read_from_every_chunk(open_report, monkeypatch):
    monkeypatch.setattr("runshelf.rendering.chunks._MAX_CHUNK_LENGTH", 2000)
    span_ids = [7, 3, 1000, *range(20, 40)]
    calls = [make_span(i, name=f"call{i}", content=make_output_content(f"word{i}")) for i in span_ids]
    page = open_report(make_report(calls), "#trace")
    assert page.locator("script[data-lines]").count() > 2 < page.locator("script[data-bodies]").count()
    expect(locate_row_names(page)).to_have_count(len(span_ids))
    page.keyboard.press("o")
    expect(page.locator("#tab-trace pre")).to_have_count(len(span_ids))
    pairs = zip(
        locate_row_names(page).all_text_contents(), page.locator("#tab-trace pre").all_text_contents(), strict=True
    )
    assert sorted(pairs) == sorted((f"call{i}", f"word{i}") for i in span_ids)


def test_phase_opens_to_its_attributes(open_report):
    attributes = open_report(make_report_with_phases(), "#trace:p2").locator(".current .args")
    expect(attributes).to_have_text(re.compile(r"kind\s*phase.*lane\s*Steps.*cost_usd\s*1.25", re.S))


def test_incomplete_timeline_has_a_notice(open_report):
    page = open_report(make_report_with_phases(), "#trace")
    expect(page.locator("#tab-trace .notice:visible")).to_contain_text("incomplete")


def test_rows_show_call_counts_markers_and_states(open_report):
    page = open_report(make_report_with_phases(), "#trace")
    labels = {"turn 1: Speed up": "4 calls", "spell": "no calls", "make test": "flaky", "deploy": "no result"}
    for name, label in labels.items():
        expect(page.locator("#tab-trace .line", has_text=name)).to_contain_text(label)


@pytest.mark.parametrize(
    ("prompt", "expected"),
    [
        ("## Fix **the** [parser](https://example.com)", "Fix the parser"),
        ("#12 is open", "#12 is open"),
        ("<a>", "<a>"),
    ],
)
def test_row_of_a_prompt_shows_its_name_without_markdown(open_report, prompt, expected):
    page = open_report(make_report([make_span(0, kind="prompt", name=prompt, detail=prompt)]), "#trace")
    expect(page.locator("#tab-trace .row .name")).to_have_text(expected)


def test_preview_of_thinking_has_no_markdown(open_report):
    extras = make_extras(messages=[make_message("thinking", "**Planning the review**")])
    page = open_report(make_report([make_span(0, kind="prompt")], runshelf=extras), "#conversation")
    expect(page.locator("#tab-conversation .name").last).to_have_text("Thinking Planning the review")


def test_harness_lanes_come_before_agent_lanes(open_report):
    page = open_report(make_report_with_phases(), "#trace")
    expect(page.locator(".lanes li")).to_have_text(["Job", "Steps", "Turns", "main", "Profile it"])


def test_opening_a_call_updates_the_url_and_back_closes_it(open_report):
    page = open_report(make_report_with_messages())
    page.click(".tabs >> text=Trace")
    page.click("#tab-trace >> text=perf")
    expect(page.locator("#tab-trace [open]")).to_contain_text("zebra spent")
    assert page.url.endswith("#trace:4")
    page.go_back()
    expect(page.locator("#tab-trace [open]")).to_have_count(0)
    page.go_back()
    expect(page.locator("#tab-summary")).to_be_visible()


def test_filters_keep_the_ancestors_of_matching_rows_and_survive_a_reload(open_report):
    page = open_report(make_report_with_messages(), "#trace")
    page.select_option("[name=agent]", label="Profile it")
    expect(locate_row_names(page)).to_have_text(["Speed up the cache", "Agent · Profile it", "Bash perf"])
    page.check("[name=failed]")
    expect(page.locator("#tab-trace .empty")).to_be_visible()
    page.select_option("[name=agent]", "")
    page.reload()
    expect(locate_row_names(page)).to_have_text(["Speed up the cache", "Bash make", "Bash lint"])
    page.uncheck("[name=failed]")
    page.select_option("[name=kind]", "write")
    expect(locate_row_names(page)).to_have_text(["Speed up the cache", "Edit src/cache.py", "Edit src/keys.py"])
    page.select_option("[name=kind]", "")
    page.select_option("[name=tool]", "Read")
    expect(locate_row_names(page)).to_have_text(["Speed up the cache", "Read src/cache.py"])


def test_keys_select_failures_move_and_open_rows(open_report):
    page = open_report(make_report_with_messages())
    page.keyboard.type("ee")
    expect(page.locator(".current .name")).to_have_text("Bash lint")
    page.keyboard.type("kkkkj")
    expect(page.locator(".current .line")).to_contain_text("Bash perf")
    expect(page.locator(".current .line")).to_be_focused()
    page.keyboard.press("Enter")
    expect(page.locator(".current [open]")).to_contain_text("zebra")


def test_keys_fold_and_unfold_rows(open_report):
    page = open_report(make_report_with_messages(), "#trace:4")
    expect(page.locator(".current [open]")).to_contain_text("zebra")
    page.keyboard.type("kh")
    expect(locate_row_names(page)).to_have_count(7)
    page.keyboard.type("lc")
    expect(locate_row_names(page)).to_have_count(1)
    page.keyboard.type("co")
    expect(locate_row_names(page)).to_have_count(8)


def test_question_mark_lists_the_shortcuts(open_report):
    page = open_report(make_report_with_messages(), "#trace")
    page.keyboard.type("?")
    expect(page.get_by_role("dialog")).to_contain_text("Next failure")


def test_slash_focuses_the_search_box_where_letters_are_not_shortcuts(open_report):
    page = open_report(make_report_with_messages(), "#trace")
    page.keyboard.type("/j")
    expect(page.locator("#query")).to_have_value("j")


@pytest.fixture
def timeline_page(open_report):
    """The trace of two calls, a gap of one day, and the call `Bash late`."""
    spans = [
        make_timed_span(0, 0, 10),
        make_timed_span(1, 10, 20),
        make_timed_span(2, 90_000, 90_020, name="Bash late"),
    ]
    page = open_report(make_report(spans), "#trace")
    expect(locate_row_names(page)).to_have_count(3)
    return page


def get_first_lane_point(page, fraction):
    box = page.locator("canvas").bounding_box()
    return box["x"] + box["width"] * fraction, box["y"] + 35


def test_tooltip_of_a_gap_shows_its_duration(timeline_page):
    timeline_page.mouse.move(*get_first_lane_point(timeline_page, 0.5))
    expect(timeline_page.locator(".tip")).to_contain_text("1d 0h folded")


def test_clicking_a_bar_shows_its_tooltip_and_opens_its_row(timeline_page):
    timeline_page.mouse.click(*get_first_lane_point(timeline_page, 0.8))
    expect(timeline_page.locator(".tip")).to_have_text(re.compile(r"Bash late.*20\.0s", re.S))
    expect(timeline_page.locator(".current:has([open]) .name")).to_have_text("Bash late")


def test_zoom_in_halves_the_view_and_fit_resets_it(timeline_page):
    timeline_page.click("[aria-label='Zoom in']")
    start, end = get_view_range(timeline_page)
    assert end - start == pytest.approx(0.5)
    timeline_page.click("text=Fit")
    assert get_view_range(timeline_page) == [0, 1]


def test_dragging_pans_the_timeline(timeline_page):
    timeline_page.click("[aria-label='Zoom in']")
    start, _ = get_view_range(timeline_page)
    x, y = get_first_lane_point(timeline_page, 0.8)
    timeline_page.mouse.move(x, y)
    timeline_page.mouse.down()
    timeline_page.mouse.move(x - 400, y, steps=3)
    timeline_page.mouse.up()
    assert get_view_range(timeline_page)[0] > start


def test_selecting_a_row_pans_its_bar_into_view(timeline_page):
    timeline_page.click("[aria-label='Zoom in']")
    assert get_view_range(timeline_page)[0] > 0
    timeline_page.click("#tab-trace >> text=call 0")
    assert get_view_range(timeline_page)[0] == 0


def test_long_session_renders_only_the_rows_near_the_viewport(open_report):
    page = open_report(
        make_report([make_timed_span(i, i, i + 1, content=make_output_content(f"word{i}z")) for i in range(3000)]),
        "#trace:2999",
    )
    expect(page.get_by_text("word2999z")).to_be_in_viewport()
    assert locate_row_names(page).count() < 200
    page.evaluate("scrollTo(0, 0)")
    expect(locate_row_names(page).get_by_text("call 0", exact=True)).to_be_in_viewport()
    page.fill("#query", "word1500z")
    expect(locate_row_names(page)).to_have_text(["call 1500"])


def test_link_to_a_missing_call_shows_a_notice(open_report):
    expect(open_report(make_report_with_messages(), "#trace:99").get_by_text("not in this report")).to_be_visible()
