import json

import msgspec
import pytest
from playwright.sync_api import expect

from runshelf import render
from runshelf.analysis.run import Run
from runshelf.config.settings import Settings
from runshelf.rendering.bodies import BodyRenderer
from runshelf.rendering.theme import Theme
from runshelf.schema.report import Report

from support.browser import find_accessibility_violations, serve_directory
from support.documents import (
    make_args,
    make_change_content,
    make_output_content,
    make_read_content,
    make_report,
    make_span,
)
from support.markup import ParsedMarkup

THEMES = {images: Theme(Settings(images=images)) for images in (False, True)}


def render_body(span_extras=None, truncated=(), images=False, **span_fields):
    extras = {"version": 1, "spans": [{"i": 0, "id": "t0"} | (span_extras or {})]}
    run = Run(
        msgspec.convert(make_report([make_span(0, **span_fields)], truncated=list(truncated), runshelf=extras), Report)
    )
    return ParsedMarkup(BodyRenderer(run, THEMES[images]).render_call(run.spans[0]))


def test_arguments_are_escaped_terms_and_definitions():
    body = render_body(tool="<x>", args=make_args(**{"<key>": "</dd>{{ 1 }}", "long": "a\n<b>"}))
    assert body.get_texts_within("dt") == ["<key>", "long"]
    assert [text for text in body.get_texts_within("dd") if text != "Copy"] == ["</dd>{{ 1 }}", "a\n<b>"]


def test_command_argument_is_highlighted():
    assert render_body(args=make_args(command="echo 'a'")).get_texts_within(".s") == ["'a'"]


def test_prompt_output_and_answers_of_a_delegation_are_markdown_with_their_source():
    body = render_body(
        {"answers": ["**c**"]}, kind="delegate", args=make_args(prompt="**a**"), content=make_output_content("**b**")
    )
    assert body.get_texts_within("strong") == ["a", "b", "c"]
    assert body.get_texts_within(".source") == ["**a**", "**b**", "**c**"]


def test_command_output_is_not_markdown():
    assert render_body(content=make_output_content("**a**", "\x1b[31mb")).get_texts_within("pre") == ["**a**\n", "b"]


def test_file_text_is_numbered_from_its_start_line():
    body = render_body(kind="read", file="a.py", content=make_read_content("pass", "", "b", start=40))
    assert body.get_attributes("ol")[0]["start"] == "40"
    assert "Lines 40–42" in body.text


def test_file_text_is_highlighted_by_its_file_name():
    assert render_body(kind="read", file="a.py", content=make_read_content("pass")).get_texts_within(".k") == ["pass"]


def test_truncated_file_text_is_completed_from_the_extras():
    content = make_read_content("pass", "") | {"cut": 1}
    body = render_body({"rest": make_read_content("b")}, kind="read", file="a.py", content=content)
    assert "".join(body.get_texts_within("li")) == "pass\n\nb\n"
    assert body.get_texts_within(".gap") == []


def test_todo_argument_is_a_list_with_checkboxes():
    todos = "\n".join(json.dumps({"content": f"<{status}>", "status": status}) for status in ("completed", "pending"))
    body = render_body(tool="TodoWrite", args=make_args(todos=todos))
    assert body.get_texts_within("li") == ["<completed>\n", "<pending>\n"]
    assert [checkbox["aria-label"] for checkbox in body.get_attributes("span")] == ["completed", "pending"]


@pytest.mark.parametrize("value", ["[1]", '{"content": 1, "status": "a"}', pytest.param("[" * 5000, id="deep")])
def test_malformed_todo_argument_stays_text(value):
    assert value in render_body(tool="TodoWrite", args=make_args(todos=value)).get_texts_within("dd")


@pytest.mark.parametrize(
    ("media_type", "data", "images", "is_shown"),
    [
        ("image/png", "AAAA", True, True),
        ("image/png", "AAAA", False, False),
        ("image/png", "", True, False),
        ("image/svg+xml", "AAAA", True, False),
        ("image/png", '" onerror="x', True, False),
    ],
)
def test_only_enabled_raster_images_are_shown(media_type, data, images, is_shown):
    body = render_body({"images": [{"media_type": media_type, "data": data}]}, images=images)
    assert len(body.get_attributes("img")) == (1 if is_shown else 0)
    assert ("Picture left out" in body.text) is not is_shown


@pytest.mark.parametrize(
    ("truncated", "span_fields", "expected_prefix"),
    [
        ([], {"content": make_output_content("a") | {"cut": 1200}}, "1,200 more lines were left out"),
        (["read_text"], {"kind": "read", "tool": "Read", "depth": "full_body"}, "The text that was read was left out"),
        (["read_text", "output"], {}, "The output was left out"),
        (["diffs"], {"kind": "write"}, "The change was left out"),
        (["arguments"], {"content": make_output_content("a")}, "The arguments were left out"),
        (["span_reads"], {"read_count": 2}, "The list of the symbols"),
        (["output"], {"end_ms": None}, "No result was recorded"),
        ([], {"content": make_output_content()}, "No output."),
    ],
)
def test_each_omission_has_a_notice(truncated, span_fields, expected_prefix):
    [notice] = render_body(truncated=truncated, **span_fields).get_texts_within(".gap")
    assert notice.startswith(expected_prefix)


def test_error_message_of_a_failed_write_is_shown():
    body = render_body(error=True, message="rejected", kind="write", content=make_change_content("+a"))
    assert body.get_texts_within(".failure") == ["rejected"]


def test_error_message_that_starts_the_output_is_not_repeated():
    assert render_body(error=True, message="no file", content=make_output_content("no file")).text.count("no file") == 1


@pytest.fixture
def open_call(page, tmp_path):
    """Open a report with one call in the browser, and return the locator of its body."""

    def open_page(**span_fields):
        (tmp_path / "report.html").write_bytes(render(make_report([make_span(3, **span_fields)])))
        page.goto(f"{base_url}/report.html#trace:3")
        page.locator(".trace .opened").wait_for()
        return page.locator(".trace .opened")

    with serve_directory(tmp_path) as base_url:
        page.context.grant_permissions(["clipboard-read", "clipboard-write"])
        yield open_page


def copy_with_button(page, button):
    button.click()
    page.locator("[data-feedback=Copied]").first.wait_for()
    return page.evaluate("navigator.clipboard.readText()")


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        (make_read_content("if a:", "", "\tb", start=90), "if a:\n\n\tb\n"),
        (make_change_content(" a", "-b", "+c"), "--- a/file\n+++ b/file\n@@ -1,2 +1,2 @@\n a\n-b\n+c\n"),
        (make_output_content("", "\x1b[1ma"), "\na"),
    ],
)
def test_copied_text_has_no_line_numbers(page, open_call, content, expected):
    assert (
        copy_with_button(page, open_call(file="a.py", content=content).get_by_role("button", name="Copy", exact=True))
        == expected
    )


def test_each_line_of_a_file_is_one_item(open_call):
    lines = ["", '"""a', "", '</li> b"""', "c\nd", "x" * 50_000, ""]
    items = open_call(kind="read", file="a.py", content=make_read_content(*lines)).locator("ol.text > li")
    assert items.all_text_contents() == [line.replace("\n", "␊") + "\n" for line in lines]


def test_each_line_of_a_diff_shows_its_old_and_new_number(open_call):
    content = make_change_content("+a", " b", "-c", "-d", "+e", " f", start=7)
    content["hunks"] += make_change_content("-g", " h", start=40)["hunks"]
    content["hunks"] += make_change_content(" i", "+j", start=None)["hunks"]
    lines = open_call(file="a.py", content=content).locator(".diff > :not(small)")
    numbers = lines.evaluate_all("lines => lines.map(({dataset}) => `${dataset.o ?? ''}/${dataset.n ?? ''}`)")
    assert numbers == ["/7", "7/8", "8/", "9/", "/9", "10/10", "40/", "41/40", "/", "/"]


def test_copy_link_copies_the_url_of_the_call(page, open_call):
    button = open_call(content=make_output_content("a")).get_by_role("button", name="Copy link")
    assert copy_with_button(page, button).endswith("/report.html#trace:3")


def test_source_button_replaces_rendered_markdown_with_its_source(page, open_call):
    body = open_call(kind="delegate", content=make_output_content("**a**"))
    assert "**" not in body.inner_text()
    body.get_by_role("button", name="Source").click()
    assert "**a**" in body.inner_text()
    assert not body.locator("strong").is_visible()


@pytest.fixture
def long_body(open_call):
    return open_call(content=make_read_content(*["a"] * 99, "needle"))


def test_fold_button_expands_and_collapses_a_long_body(long_body):
    last_line = long_body.locator("li").last
    assert not last_line.is_visible()
    long_body.get_by_role("button", name="Show all 100 lines").click()
    assert last_line.is_visible()
    long_body.get_by_role("button", name="Show less").click()
    assert not last_line.is_visible()


def test_long_body_is_expanded_in_print(page, long_body):
    page.emulate_media(media="print")
    assert long_body.locator("li").last.is_visible()


def test_long_body_is_expanded_for_a_search_match(page, long_body):
    page.evaluate("location.hash = '#trace:3?q=needle'")
    expect(long_body.locator("mark")).to_be_visible()


@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_body_with_every_color_is_accessible_at_phone_width(page, open_call, scheme):
    page.emulate_media(color_scheme=scheme)
    page.set_viewport_size({"width": 375, "height": 1600})
    code = "def {0}(): {0} = {1}('{0}', {2}) or __{3}__ # {0}"
    change = make_change_content(
        "-" + code.format("aa", "len", 11, "name"), "+" + code.format("bb", "KeyError", 22, "file")
    )
    ansi_text = "".join(f"\x1b[{code}mword\x1b[m " for code in (*range(30, 38), *range(40, 48)))
    table = f"| a | b |\n|-|-|\n| {'wide' * 30} | `c` https://example.com |"
    body = open_call(file="a.py", content=change, args=make_args(prompt=ansi_text, plan=table))
    assert body.locator("b").count() > 8
    assert find_accessibility_violations(page) == []
    assert page.evaluate("document.documentElement.scrollWidth") == 375
