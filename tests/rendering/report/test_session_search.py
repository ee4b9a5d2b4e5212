import pytest
from playwright.sync_api import expect

from support.documents import make_output_content, make_report, make_span
from support.runs import make_report_with_messages


def test_search_counts_and_marks_matches_in_closed_rows(open_report):
    page = open_report(make_report_with_messages(), "#trace")
    page.fill("#query", "ZEBRA")
    expect(page.locator("#found")).to_have_text("2 matches")
    expect(page.locator("#tab-trace .row:not(.context) .line")).to_have_attribute("data-hits", "2")
    page.press("#query", "Enter")
    expect(page.locator("#tab-trace mark")).to_have_text(["zebra", "zebra"])
    assert page.url.endswith("#trace:4?q=ZEBRA")


def test_clearing_the_search_restores_all_rows_and_removes_the_marks(open_report):
    page = open_report(make_report_with_messages(), "#trace:4?q=ZEBRA")
    expect(page.locator("#tab-trace mark")).to_have_count(2)
    page.fill("#query", "")
    expect(page.locator("#tab-trace .row")).to_have_count(8)
    expect(page.locator("mark")).to_have_count(0)


@pytest.mark.parametrize(
    ("query", "expected_fragment", "expected_marks"),
    [
        ("cheetah", "#conversation:3", "cheetah"),
        ('"def evict(key"', "#conversation:i1", "def evict(key"),
        ("<b> %26", "#conversation:i2", "<b>&"),
        ("salted nowhere", "#conversation:i6", "salted"),
        ("unused.py", "#files:", "unused.py"),
        ("hash once", "#writes:abc1234", "Hashonce"),
    ],
)
def test_find_opens_the_first_match_in_any_tab(open_report, query, expected_fragment, expected_marks):
    page = open_report(make_report_with_messages(), f"#find?q={query}")
    expect(page.locator(".current mark").first).to_be_visible()
    assert "".join(page.locator(".current mark").all_text_contents()) == expected_marks
    assert expected_fragment in page.url


@pytest.mark.parametrize(
    ("fragment", "expected_marks"),
    [
        ("#trace:1?q=cafe", "Café"),
        ("#trace:1?q=userId", "user_id"),
        ("#trace:1?q=max_size", "maxSize"),
        ("#trace:1?q=naïve", "nai\u0308ve"),
        ("#find?q=MAX_SIZE", "maxSize"),
        ("#find?q=userid", "userId"),
    ],
)
def test_loose_match_is_used_when_there_is_no_exact_match(open_report, fragment, expected_marks):
    spans = [
        make_span(0, content=make_output_content("userId")),
        make_span(1, content=make_output_content("Café user_id maxSize nai\u0308ve")),
    ]
    page = open_report(make_report(spans), fragment)
    expect(page.locator("mark")).to_have_text([expected_marks])


def test_exact_match_disables_loose_matching(open_report):
    page = open_report(make_report([make_span(0, content=make_output_content("is_a disable"))]), "#trace?q=is_a")
    expect(page.locator("#found")).to_have_text("1 match")


def test_markup_labels_and_markdown_source_are_not_searched(open_report):
    page = open_report(make_report_with_messages(), "#trace?q=simple")
    expect(page.locator("#found")).to_have_text("1 match")
    page.fill("#query", "class")
    expect(page.locator("#found")).to_have_text("0 matches")
    page.fill("#query", "copy")
    page.press("#query", "Enter")
    expect(page.locator("#tab-trace .empty")).to_be_visible()
