import pytest
from playwright.sync_api import expect

from support.browser import find_accessibility_violations
from support.documents import make_output_content, make_report, make_span, make_write
from support.runs import make_marker, make_message, make_phase, make_report_with_messages, make_report_with_phases

FRAGMENTS = ["conversation:i2", "trace:5?q=e", "files:src/cache.py", "writes:op5"]
INJECTION = '"><img src=x onerror=alert(1)></script><!part>{{ 7 }}\u202e'

#: Returns the elements whose computed style, or that of a pseudo-element, changes when a stylesheet is added.
FIND_RESTYLED_ELEMENTS = """fullStyle => {
  const elements = [...document.querySelectorAll("body, body *")].filter((element) => element.checkVisibility());
  const getStyles = () => elements.map((element) => [null, "::before", "::after"].map((part) => {
    const style = getComputedStyle(element, part);
    const names = ["color", "background", "font", "display", "margin", "padding", "border", "width", "content", "fill"];
    return names.map((name) => style.getPropertyValue(name));
  }).join());
  const [before, sheet] = [getStyles(), new CSSStyleSheet()];
  sheet.replaceSync(fullStyle);
  document.adoptedStyleSheets = [sheet];
  const after = getStyles();
  document.adoptedStyleSheets = [];
  return elements.filter((_, i) => before[i] !== after[i]).map((element) => element.outerHTML.slice(0, 80));
}"""


def make_complete_report():
    return make_report_with_messages() | {"phases": make_report_with_phases()["phases"]}


def visit_each_tab(page):
    yield "summary"
    for fragment in FRAGMENTS:
        page.evaluate("hash => { location.hash = hash }", fragment)
        expect(page.locator(f"#tab-{fragment.split(':')[0]} .current [open]")).to_be_visible()
        yield fragment


@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_no_tab_has_accessibility_violations(page, open_report, scheme):
    page.emulate_media(color_scheme=scheme)
    for fragment in visit_each_tab(open_report(make_complete_report(), mask_count=1)):
        assert find_accessibility_violations(page) == [], fragment


def test_no_tab_overflows_at_phone_width(page, open_report):
    page.set_viewport_size({"width": 375, "height": 700})
    tree = make_complete_report()
    tree["spans"][0]["name"] = tree["spans"][2]["name"] = tree["writes"][1]["file"] = "long" * 80
    for fragment in visit_each_tab(open_report(tree)):
        assert page.evaluate("document.documentElement.scrollWidth") == 375, fragment


def test_file_name_in_a_deep_directory_is_visible_at_phone_width(page, open_report):
    page.set_viewport_size({"width": 375, "height": 700})
    path = "deep/" * 20 + "app.py"
    open_report(make_report([make_span(0, kind="read", tool="Read", name=f"Read {path}", file=path)]), "#trace")
    name = page.locator("#tab-trace .name")
    expect(name).to_have_text(f"Read {path}")
    assert name.evaluate("name => name.scrollWidth <= name.clientWidth")


def test_session_without_calls_has_no_timeline_and_ignores_the_zoom_keys(open_report):
    page = open_report(
        make_report([make_span(0, kind="prompt", name="Say hello", detail="Say hello")]), "#trace:0?q=hello"
    )
    expect(page.locator(".current .inside mark")).to_have_text("hello")
    for key in "+0ec":
        page.keyboard.press(key)
    assert page.locator(".deck").count() == 0


@pytest.mark.parametrize("width", [375, 1280])
def test_pruned_style_gives_the_same_computed_styles_as_the_full_style(page, open_report, theme, width):
    page.set_viewport_size({"width": width, "height": 700})
    full_style = theme.get_assets("report").style
    page.add_init_script("JSON.parse = () => { throw 'the loader is disabled' }")
    open_report(make_complete_report())
    assert len(page.text_content("style")) < len(full_style)
    assert page.evaluate(FIND_RESTYLED_ELEMENTS, full_style) == []
    page.problems.clear()


def test_loader_installs_the_full_style_and_runs_the_script_before_the_load_event(page, open_report, theme):
    page.add_init_script("addEventListener('load', () => { window.hasRun = !document.querySelector('.unscripted') })")
    open_report(make_complete_report())
    assert page.evaluate("hasRun")
    assert page.locator("style").all_text_contents() == [theme.get_assets("report").style]


def test_printed_trace_has_every_row_and_no_controls(open_report):
    page = open_report(make_report([make_span(i) for i in range(300)]), "#trace")
    page.emulate_media(media="print")
    expect(page.locator(".row")).to_have_count(300)
    expect(page.locator("button:visible, select:visible, input:visible")).to_have_count(0)


def test_markup_in_any_field_is_escaped_and_never_becomes_a_class(open_report):
    text_fields = dict.fromkeys(("agent", "kind", "tool", "name", "file", "message"), INJECTION)
    tree = make_report(
        [make_span(0, error=True, **text_fields), make_span(1)],
        writes=[
            make_write(
                0, INJECTION, op=INJECTION, status=INJECTION, landed={"state": INJECTION, "commits": [INJECTION]}
            )
        ],
        instants=[{"t_ms": make_span(0)["start_ms"], "kind": INJECTION}],
        phases={
            "lanes": [{"name": INJECTION, "spans": [make_phase(INJECTION, 0, 9)]}],
            "markers": [make_marker(INJECTION, 1)],
        },
        runshelf={"version": 1, "checkout": True, "messages": [make_message(INJECTION, INJECTION, 1)]},
    )
    page = open_report(tree)
    for tab in ("conversation", "trace", "files", "writes"):
        page.click(f".tabs [href='#{tab}']")
        expect(page.locator(f"#tab-{tab} .list")).to_contain_text("<!part>{{ 7 }}‹U+202E›")
    assert page.locator("img, [class*=onerror]").count() == 0


def test_duplicate_ids_cycles_and_invalid_times_still_give_every_row(open_report):
    spans = [
        make_span(1, parent=2),
        make_span(2, parent=1),
        make_span(2, start_ms=-5),
        make_span(2**70, start_ms=10**30),
        make_span(4, end_ms=1),
    ]
    page = open_report(make_report(spans), f"#trace:{2**70}")
    expect(page.locator("#tab-trace .row")).to_have_count(5)
    expect(page.locator(".current time")).to_have_text("unknown")


def test_unknown_fragment_shows_the_summary(open_report):
    expect(open_report(make_report([]), "#nowhere:%zz?q=(").locator("#tab-summary")).to_be_visible()


def test_empty_trace_has_a_notice(open_report):
    page = open_report(make_report([]))
    page.click(".tabs >> text=Trace")
    expect(page.locator("#tab-trace")).to_have_text("This session has no prompts or calls.")


def test_very_long_line_is_split_into_slices_and_keeps_its_text(open_report):
    line = "a<&>" * 30_000
    page = open_report(make_report([make_span(0, content=make_output_content(line))]), "#trace:0")
    assert page.locator(".current pre.text").text_content() == line
    assert page.locator(".current .slice").count() > 10
