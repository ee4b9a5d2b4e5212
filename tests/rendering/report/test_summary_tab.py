import re

from playwright.sync_api import expect

from runshelf.rendering.theme import PageLink, PageLocation

from support.documents import make_report, make_write
from support.runs import SHA, make_message, make_report_with_messages, make_timed_span


def read_metrics(page):
    names, values = (page.locator(f".stats {part}").all_inner_texts() for part in ("dt", "dt + dd"))
    return dict(zip(names, values, strict=True))


def test_summary_is_complete_without_javascript(browser, render_report):
    with browser.new_context(java_script_enabled=False) as context:
        page = context.new_page()
        page.set_content(render_report(make_report_with_messages(), mask_count=2).decode())
        assert read_metrics(page) == {
            "Active time": "40.0s",
            "Cost": "unknown",
            "Calls": "7",
            "Failures": "2",
            "Files written": "2",
            "Lines": "+3 −1",
            "Checks": "none",
            "Commits": "1",
            "Tokens": "42",
        }
        text = page.inner_text("main")
        for phrase in ("Keep it simple.", "2 agents", "twice as fast", "Exit code 2", "model-a", "2 masks"):
            assert phrase in text
        assert page.get_by_role("link", name="Hash once").get_attribute("href").endswith(f"/demo/commit/{SHA}")
        assert page.locator(".bars .name").all_inner_texts() == ["Bash", "Agent", "Edit", "Read"]


def test_turn_that_ends_with_calls_is_labeled_no_final_reply(render_report):
    tree = make_report_with_messages()
    assert b"no final reply" not in render_report(tree)
    tree["runshelf"]["messages"].pop()
    assert b"no final reply" in render_report(tree)


def test_slash_command_is_the_title_only_if_it_led_to_calls(open_report):
    names = ["/clear", "/review", "ls"]
    spans = [make_timed_span(i, i, i, kind="prompt", name=name, detail=name) for i, name in enumerate(names)]
    page = open_report(make_report([*spans, make_timed_span(3, 1, 2, parent=1)]))
    assert page.inner_text("h1") == page.locator(".asked").nth(1).inner_text() == "/review"


def test_each_turn_shows_only_its_own_reply_changes_and_failures(open_report):
    tree = make_report_with_messages()
    tree["spans"].append(make_timed_span(8, 41, 41, kind="prompt", name="Now commit"))
    tree["runshelf"]["messages"].append(make_message("reply", "Done.", 8, time=42))
    first, second = open_report(tree).locator(".turns > li").all_inner_texts()
    for phrase in ("Speed up the cache", "twice as fast", "2 failed", "2 files +3 −1"):
        assert phrase in first
    assert second.split("\n")[:3] == ["Now commit", "", "Done."]
    assert "Done." not in first


def test_repeated_failures_are_grouped(open_report):
    repeated_failures = [
        make_timed_span(i, i, i, name="Bash make", error=True, message=f"No rule for t{i}/a.o") for i in range(5)
    ]
    page = open_report(
        make_report([*repeated_failures, make_timed_span(5, 5, 5, name="Bash lint", error=True, message="Unused name")])
    )
    failures = page.locator("h2:has-text('Failed calls') + ul li")
    expect(failures).to_contain_text(["Bash make5×", "Bash lint"])


def test_failure_in_the_summary_links_to_its_output(open_report):
    page = open_report(make_report_with_messages())
    page.get_by_role("link", name=re.compile("Exit code 2")).click()
    expect(page.locator(".current [open]")).to_contain_text("a <b> & c")


def test_commit_of_a_write_is_unknown_without_a_checkout(open_report):
    writes = [make_write(0, "a.py", landed={"state": "no_repository"})]
    page = open_report(make_report([make_timed_span(0, 0, 1, kind="write")], writes=writes, runshelf={"version": 1}))
    assert read_metrics(page)["Tokens"] == "unknown"
    assert read_metrics(page)["Lines"] == "unknown"
    page.click(".tabs >> text=Writes")
    expect(page.locator(".landing")).to_contain_text("Commit unknown")
    assert "no repository" not in page.inner_text("main").lower()


def test_truncations_and_notes_are_shown_in_the_summary_and_in_their_tabs(open_report):
    extras = {"version": 1, "notes": ["The clone is shallow."]}
    page = open_report(make_report(truncated=["unwritten_file_symbols", "novel"], runshelf=extras))
    expect(page.locator("#tab-summary .notice")).to_contain_text([re.compile("symbols of files.*“novel”"), "shallow"])
    page.click(".tabs >> text=Files")
    expect(page.locator("#tab-files .notice")).to_contain_text("the symbols of files that nothing wrote")


def test_archive_location_supplies_the_title_breadcrumbs_and_downloads(open_report):
    location = PageLocation(
        "../../", (PageLink("demo", "../x.html"),), (PageLink("JSON", "report.json"),), "The owner's title"
    )
    page = open_report(make_report(), location=location)
    assert page.inner_text("h1") == "The owner's title"
    assert page.get_attribute(".crumb", "href") == "../x.html"
    assert page.get_attribute("[download]", "href") == "report.json"


def test_style_and_script_are_under_60_kb(theme):
    assets = theme.get_assets("report")
    assert len((assets.style + assets.script).encode()) < 60_000
