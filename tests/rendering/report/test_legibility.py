import re

import pytest
from playwright.sync_api import expect

from runshelf.rendering.theme import PageLocation

from support.documents import T0, make_change_content, make_report, make_span, make_write
from support.runs import make_message, make_report_with_messages, make_report_with_phases, make_timed_span

#: Records the text that is painted on a canvas, and whether it is rotated.
RECORD_CANVAS_TEXT = """
window.painted = [];
const { fillText } = CanvasRenderingContext2D.prototype;
CanvasRenderingContext2D.prototype.fillText = function (text, ...position) {
  painted.push([text, this.getTransform().b !== 0]);
  fillText.call(this, text, ...position);
};
"""


def test_failed_write_shows_its_complete_error_once(open_report):
    error = "Found two matches. " * 12 + "Give more context."
    edit = make_span(
        0, kind="write", tool="Edit", error=True, message=error[:199] + "…", content=make_change_content("+a")
    )
    page = open_report(
        make_report([edit], runshelf={"version": 1, "spans": [{"i": 0, "id": "a", "answers": [error]}]}), "#trace:0"
    )
    expect(page.locator(".current .failure")).to_have_text(error)
    assert page.inner_text(".current .inside").count("Found two matches") == 12


def test_rejected_call_shows_the_reason_that_the_user_typed(open_report):
    calls = [make_timed_span(i, i, i + 1, error=True, message="rejected by the user") for i in range(2)]
    notice = make_message("notice", "The user rejected the call and said:\nUse the other branch", 0, time=1)
    page = open_report(make_report(calls, runshelf={"version": 1, "messages": [notice]}), "#trace")
    reasons = ["rejected by the user: Use the other branch", "rejected by the user"]
    expect(page.locator("#tab-trace .why")).to_have_text(["Use the other branch", ""])
    page.keyboard.press("o")
    expect(page.locator("#tab-trace .failure")).to_have_text(reasons)


def test_summary_lines_have_no_ansi_codes(open_report):
    text = "Set it to \x1b[1mbold\x1b[22m"
    spans = [make_span(0, kind="prompt", name=text), make_span(1, name=f"Bash {text}", error=True, message=text)]
    page = open_report(
        make_report(spans, runshelf={"version": 1, "messages": [make_message("notice", text, 1)]}), "#conversation"
    )
    expect(page.locator(".aside .name")).to_have_text("Notice Set it to bold")
    page.click(".tabs >> text=Trace")
    expect(page.locator("#tab-trace :is(.name, .why)")).to_have_text([re.compile("Set it to bold$")] * 3)


def test_reply_of_a_subagent_shows_its_name(open_report):
    page = open_report(make_report_with_messages(), "#conversation:2")
    expect(page.locator(".reply .who")).to_have_text(["Profile it"])
    expect(page.locator(".reply .who")).to_be_in_viewport()


def test_timeline_legend_lists_what_is_painted(open_report):
    tree = make_report_with_phases() | {"instants": [{"t_ms": T0 + 5000, "kind": "commit", "sha": "abc1234"}]}
    tree["writes"] = [make_write(7, "README.md", landed={"state": "verified", "commits": ["abc1234"]})]
    expect(open_report(tree, "#trace").locator(".key li")).to_have_text(
        ["delegate", "other", "phase", "prompt", "write", "× failed", "no result", "commit", "marker"]
    )


def test_timeline_labels_are_horizontal_and_truncated_between_words(page, open_report):
    page.add_init_script(RECORD_CANVAS_TEXT)
    name = "Can various people read this rather long label"
    spans = [
        make_timed_span(0, 0, 40, name=name),
        make_timed_span(1, 40, 47, name=name),
        make_timed_span(2, 47, 49, name=name),
    ]
    open_report(make_report([*spans, make_timed_span(3, 90_000, 90_001)]), "#trace")
    page.wait_for_function("name => painted.some(([text]) => text === name)", arg=name)
    painted = page.evaluate("painted")
    assert not any(is_rotated for _, is_rotated in painted)
    truncated_labels = {text.removesuffix("…") for text, _ in painted if text.startswith("Can") and text != name}
    assert truncated_labels
    assert all(name.startswith(label + " ") for label in truncated_labels)


@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_accent_variable_colors_the_selected_row(page, open_report, scheme):
    page.emulate_media(color_scheme=scheme)
    open_report(make_report_with_messages(), "#trace:0")
    expect(page.locator(".current [open]")).to_be_visible()
    page.evaluate("document.documentElement.style.setProperty('--accent', '#008000')")
    background = page.locator(".current .line").evaluate("line => getComputedStyle(line).backgroundColor")
    red, green, blue = map(float, re.findall(r"[\d.]+", background))
    assert green > max(red, blue)
    expect(page.locator(".current .line > .icon")).to_have_css("color", "rgb(0, 128, 0)")


def test_summary_is_readable_when_a_host_blocks_the_style_and_script(page, render_report):
    policy = b"<meta http-equiv=Content-Security-Policy content=\"default-src 'none'\">"
    page.set_content(
        render_report(make_report_with_messages(), PageLocation("")).replace(b"<head>", b"<head>" + policy).decode()
    )
    expect(page.get_by_text("need JavaScript")).to_be_in_viewport()
    expect(page.get_by_role("heading", level=1)).to_be_in_viewport()
    assert page.locator("#tab-summary").bounding_box()["y"] < 400
    assert page.evaluate("Math.max(...[...document.querySelectorAll('svg')].map((svg) => svg.clientHeight))") < 20
    page.problems.clear()


def test_style_has_the_webkit_prefix_for_user_select(theme):
    assert "-webkit-user-select:none" in theme.get_assets("report").style
