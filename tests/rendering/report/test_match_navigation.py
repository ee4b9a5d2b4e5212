from playwright.sync_api import expect

from support.documents import make_args, make_change_content, make_output_content, make_report, make_span, make_write
from support.runs import make_report_with_messages

#: Logs an error where WebKit would throw: after 100 history updates in 10 seconds.
SIMULATE_HISTORY_LIMIT = """
const times = [];
for (const name of ["pushState", "replaceState"]) {
  const change = history[name].bind(history);
  history[name] = (...parameters) => {
    times.push(performance.now());
    if (times.length > 100 && performance.now() - times.at(-101) < 10000) console.error("too many changes");
    change(...parameters);
  };
}
"""


def make_report_with_six_matches():
    """Return a report with five matches in one long output, and one in the next."""
    lines = [f"needle{index}" if index % 100 == 0 else "hay" for index in range(500)]
    return make_report(
        [make_span(0, content=make_output_content(*lines)), make_span(1, content=make_output_content("needle999"))]
    )


def test_next_and_previous_visit_each_match_and_wrap_around(open_report):
    page = open_report(make_report_with_six_matches(), "#trace?q=needle")
    expect(page.locator("#found")).to_have_text("6 matches")
    for key, position in [*zip("nnnnnnn", [1, 2, 3, 4, 5, 6, 1], strict=True), ("N", 6), ("N", 5), ("N", 4)]:
        page.keyboard.press(key)
        expect(page.locator("#found")).to_have_text(f"{position} of 6")
        expect(page.locator("mark.chosen")).to_be_in_viewport()
        line_number = page.locator("mark.chosen").evaluate("mark => parseInt(mark.nextSibling.data)")
        assert line_number == [0, 100, 200, 300, 400, 999][position - 1]


def test_match_beyond_the_mark_limit_can_be_selected(open_report):
    page = open_report(make_report([make_span(0, content=make_output_content(*["needle"] * 1500))]), "#trace?q=needle")
    expect(page.locator("#found")).to_have_text("1,500 matches")
    page.keyboard.press("N")
    expect(page.locator("#found")).to_have_text("1,500 of 1,500")
    expect(page.locator("mark.chosen")).to_be_in_viewport()


def test_buttons_and_selected_match_stay_visible_at_phone_width(page, open_report):
    page.set_viewport_size({"width": 375, "height": 700})
    open_report(make_report_with_six_matches(), "#trace?q=needle")
    button = page.get_by_label("Next match")
    for position in range(1, 6):
        button.click()
        expect(page.locator("#found")).to_have_text(f"{position} of 6")
        expect(button).to_be_in_viewport(ratio=1)
        expect(page.locator("mark.chosen")).to_be_in_viewport()
        assert page.locator("mark.chosen").bounding_box()["y"] > button.bounding_box()["y"] + 30


def test_writes_tab_counts_only_the_text_that_it_shows(open_report):
    edit = make_span(
        0, kind="write", tool="Edit", args=make_args(note="needle needle"), content=make_change_content("+needle")
    )
    page = open_report(make_report([edit], writes=[make_write(0, "a.py")]), "#writes?q=needle")
    expect(page.locator("#found")).to_have_text("1 match")
    expect(page.locator("#tab-writes mark")).to_have_count(1)
    expect(page.locator(".tabs [href^='#trace'] small")).to_have_text("3")


def test_repeated_key_stays_under_the_history_limit_and_ends_at_the_last_url(page, open_report):
    page.add_init_script(SIMULATE_HISTORY_LIMIT)
    open_report(
        make_report([make_span(i, content=make_output_content("needle")) for i in range(130)]), "#trace?q=needle"
    )
    expect(page.locator("#found")).to_have_text("130 matches")
    page.evaluate("for (let n = 0; n < 120; n++) document.querySelector('[data-key=n]').click()")
    expect(page.locator("#found")).to_have_text("120 of 130", timeout=30_000)
    page.wait_for_url("**#trace:119?q=needle")


def test_selecting_a_match_hides_the_markdown_source(open_report):
    page = open_report(make_report_with_messages(), "#conversation?q=cheetah")
    page.locator(".reply .block").hover()
    page.locator(".reply").get_by_text("Source").click()
    page.keyboard.press("n")
    expect(page.locator("mark.chosen")).to_be_visible()
