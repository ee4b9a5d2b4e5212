import json
import re

import pytest
from playwright.sync_api import expect

from runshelf.analysis.bundle_steps import build_step_tree
from runshelf.config.settings import ConfiguredPrice, Settings
from runshelf.exports.share import build_share_bundle
from runshelf.rendering.document_page import render_share_page
from runshelf.rendering.theme import PageLink, PageLocation, Theme
from runshelf.schema.document import parse_document, validate_document

from support.archive import make_session_with_usage
from support.browser import find_accessibility_violations
from support.documents import T0, make_bundle, make_node, make_preview

INJECTION = "</script><script>alert(1)</script><!-- <img src=//x> {{ 7 }} &amp;"


@pytest.fixture(scope="module")
def theme():
    return Theme(Settings())


@pytest.fixture
def open_bundle(page, theme, tmp_path):
    def open_page(tree, fragment="", location=None, masks=0):
        (tmp_path / "share.html").write_bytes(render_share_page(validate_document(tree), theme, location, masks))
        page.goto((tmp_path / "share.html").as_uri() + fragment)
        return page

    return open_page


def make_varied_bundle():
    failed = make_node("f", "b1", status="failed", attempt=2, max_attempts=3, error_code="timeout", model="model-a")
    failed |= {"cost_usd": 0, "total_tokens": 1500, "error_preview": make_preview("available", "timed out")}
    failed["output_preview"] = make_preview(
        "available", "\n  two  spaces\n" + "x" * 500, truncated=True, source_bytes=9000
    )
    states = {
        "input_preview": make_preview("empty"),
        "output_preview": make_preview("redacted"),
        "error_preview": make_preview("odd"),
    }
    unusual = make_node("o" * 90, "f", status="x y", label="long" * 60, finished_at_ms=None, duration_ms=None, **states)
    return make_bundle(
        [make_node("b1"), failed, unusual, make_node("r", "b1", status="running")], notes=["Inputs are not exposed."]
    )


def read_fields(card):
    return dict(zip(card.locator("dt").all_text_contents(), card.locator("dd").all_text_contents(), strict=True))


def test_sections_are_in_order(open_bundle):
    headings = open_bundle(make_varied_bundle()).locator("h1, h2").all_text_contents()
    assert headings == ["path of orders.plan", "Totals", "Execution graph", "Steps", "Caveats"]


def test_header_shows_the_run_id_export_time_status_and_totals(open_bundle):
    page = open_bundle(make_varied_bundle())
    assert page.locator(".facts > *").all_text_contents() == ["Run b1", "Exported as of 2026-09-21 15:00", "failed"]
    assert read_fields(page.locator(".stats")) == {
        "Steps": "4",
        "Elapsed": "340ms",
        "Cost": "unknown",
        "Tokens": "unknown",
    }


@pytest.mark.parametrize("redact", [False, True])
def test_an_estimate_and_a_lower_bound_are_marked(open_bundle, redact):
    tree = make_session_with_usage("s1", "ab")
    tree["runshelf"]["spans"][0]["log_missing"] = True
    settings = Settings(prices={"m": ConfiguredPrice(input=1e6, output=0)})
    page = open_bundle(build_share_bundle(validate_document(tree), settings, redact=redact).tree)
    expect(page.locator(".stats > div")).to_have_text(
        ["Stepsat least 4", re.compile("Elapsed"), "Costat least $14.0000estimate at list prices", "Tokensat least 20"]
    )
    assert find_accessibility_violations(page) == []


def test_caveats_list_the_notes_the_mask_count_and_the_unknown_cost(open_bundle):
    caveats = open_bundle(make_varied_bundle(), masks=3).inner_text("#caveats")
    assert "Inputs are not exposed." in caveats
    assert "3 masks" in caveats
    assert "The cost is unknown" in caveats


def test_page_embeds_the_bundle_as_json(open_bundle):
    assert (
        json.loads(open_bundle(make_varied_bundle()).locator("main ~ script#atfgraph-path-bundle").text_content())
        == make_varied_bundle()
    )


def test_step_card_shows_every_field_including_a_zero_cost(open_bundle):
    page = open_bundle(make_varied_bundle())
    assert read_fields(page.locator("#step-f")) == {
        "Kind": "traversal",
        "Version": "1.0.0",
        "Attempt": "2 of 3",
        "Started": "2026-09-21 14:13:20",
        "Finished": "2026-09-21 14:13:20",
        "Duration": "340ms",
        "Model": "model-a",
        "Cost": "$0.0000",
        "Tokens": "1,500",
        "Error code": "timeout",
        "ID": "f",
        "Step ID": "step-f",
    }


def test_step_card_shows_a_missing_cost_and_model_as_unknown(open_bundle):
    fields = read_fields(open_bundle(make_varied_bundle()).locator("#step-b1"))
    assert fields["Cost"] == "unknown"
    assert fields["Model"] == "unknown"


def test_each_preview_state_has_a_distinct_explanation(open_bundle):
    page = open_bundle(make_varied_bundle())
    explanations = dict(text.split(": ") for text in page.locator(".none span").all_text_contents())
    assert explanations.keys() == {"empty", "absent", "unavailable", "redacted", "unknown"}
    assert len(set(explanations.values())) == 5


def test_truncated_preview_shows_its_original_size(open_bundle):
    assert open_bundle(make_varied_bundle()).locator("#step-f .size").first.text_content() == "truncated, of 9.0 kB"


def test_preview_expands_with_its_white_space(open_bundle):
    page = open_bundle(make_varied_bundle())
    output = page.locator("#step-f pre").first
    assert not output.is_visible()
    page.locator("#step-f summary").first.click()
    assert output.is_visible()
    assert output.text_content().startswith("\n  two  spaces\n")


def test_graph_row_and_step_card_link_to_each_other(open_bundle):
    page = open_bundle(make_varied_bundle())
    page.locator(".tree a").last.click()
    assert page.url.endswith("#step-r")
    assert page.locator(".step:target pre").is_visible()
    page.click(".step:target .up")
    assert page.locator(".tree :target a").get_attribute("href") == "#step-r"


def test_markup_in_any_field_is_escaped(open_bundle):
    text_fields = ("step_id", "target", "label", "version", "kind", "status", "error_code", "model")
    step = make_node(
        INJECTION, **dict.fromkeys(text_fields, INJECTION), input_preview=make_preview(INJECTION, INJECTION)
    )
    step["output_preview"] = make_preview("available", INJECTION)
    tree = make_bundle(
        [step], INJECTION, title=INJECTION, notes=[INJECTION], generated_by=INJECTION, generated_at=INJECTION
    )
    page = open_bundle(tree)
    assert page.locator("h1").text_content() == page.locator("pre").text_content() == INJECTION
    assert page.locator(".step .badge").text_content() == "unknown"
    assert page.locator("script").get_attribute("type") == "application/json"
    assert page.locator("img, [class*=script]").count() == 0


def test_page_allows_no_script_and_loads_no_resource(open_bundle):
    page = open_bundle(make_varied_bundle())
    assert re.fullmatch(r"default-src 'none'; style-src [^;]+;.*", page.locator("meta").first.get_attribute("content"))
    assert not re.search(r"url\(|@import", page.locator("style").text_content())


def test_control_characters_are_removed_from_the_text_and_escaped_in_the_data(theme):
    tree = make_bundle(title="a\u202eb\x1b\x7f\x85\u200b\u2028\u2029\U000e0041c <&>")
    data = render_share_page(validate_document(tree), theme, None, 0)
    assert b"<h1>abc " in data
    control_characters = set(tree["title"]) - set("abc <&>")
    assert control_characters.isdisjoint(data.decode())
    assert rb"\u2028\u2029\udb40\udc41c \u003c\u0026\u003e" in data
    assert parse_document(data).tree == tree


def test_page_does_not_depend_on_json_formatting(theme):
    tree = make_varied_bundle()
    tree["nodes"][0]["cost_usd"] = 1.0
    serializations = (json.dumps(tree), json.dumps(tree, sort_keys=True, indent=2).replace("1.0,", "1,"))
    first, second = (render_share_page(parse_document(text.encode()), theme, None, 0) for text in serializations)
    assert first == second


def test_cycles_duplicate_ids_and_invalid_times_give_each_step_one_card(open_bundle):
    steps = [
        make_node("a", "b"),
        make_node("b", "a"),
        make_node("a", "a"),
        make_node("A"),
        make_node("#?", "gone", started_at_ms=-1),
    ]
    page = open_bundle(
        make_bundle(
            [*steps, make_node("z", finished_at_ms=10**30, duration_ms=-4), make_node("y", started_at_ms=T0 + 999)]
        )
    )
    targets = page.eval_on_selector_all(".tree a", "links => links.map((link) => link.hash.slice(1))")
    assert len(set(targets)) == 7
    assert targets == page.eval_on_selector_all(".step", "cards => cards.map((card) => card.id)")


def test_edges_define_the_parent_and_the_joins_of_a_step_without_parent_id(open_bundle):
    edges = [{"from": source, "to": to} for source, to in (("b1", "a"), ("b1", "b"), ("a", "b"))]
    tree = make_bundle([make_node("b"), make_node("a"), make_node("b1")], edges=edges)
    assert [(step.node.id, step.depth) for step in build_step_tree(validate_document(tree).model)] == [
        ("b1", 0),
        ("b", 1),
        ("a", 1),
    ]
    assert open_bundle(tree).locator("#step-b .from a").evaluate_all("links => links.map((a) => a.hash)") == [
        "#step-b1",
        "#step-a",
    ]


def test_chain_of_1000_steps_has_a_usable_last_row_at_phone_width(open_bundle, page):
    page.set_viewport_size({"width": 375, "height": 700})
    open_bundle(make_bundle([make_node(str(n), str(n - 1)) for n in range(1000)], "0", limits={"nodes_omitted": 12}))
    last_row = page.locator(".tree li").last
    assert "level 999" in last_row.text_content()
    assert last_row.locator(".text").bounding_box()["width"] > 50
    last_row.click()
    assert page.url.endswith("#step-999")
    page.wait_for_function("() => Math.abs(document.getElementById('step-999').getBoundingClientRect().top) < 700")
    assert "12 steps left out" in page.text_content("#caveats")


def test_archive_location_supplies_the_title_and_the_downloads(open_bundle):
    page = open_bundle(
        make_bundle([]),
        location=PageLocation("../../", downloads=(PageLink("OTLP trace", "t.json"),), title="The outage"),
    )
    assert page.text_content("h1") == "The outage"
    assert page.get_by_role("link", name="OTLP trace").get_attribute("href") == "t.json"
    assert "holds no steps" in page.text_content(".tree")


@pytest.mark.parametrize(("scheme", "width"), [("light", 1280), ("dark", 375)])
def test_page_is_accessible_and_has_no_horizontal_overflow(open_bundle, page, scheme, width):
    page.emulate_media(color_scheme=scheme)
    page.set_viewport_size({"width": width, "height": 3000})
    open_bundle(make_varied_bundle(), "#step-f")
    assert find_accessibility_violations(page) == []
    assert page.evaluate("document.documentElement.scrollWidth") == width
