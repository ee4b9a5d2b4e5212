import re

from playwright.sync_api import expect

from support.documents import make_args, make_report, make_span, make_write
from support.runs import SHA, make_report_with_messages


def test_conversation_shows_prose_and_folds_thinking_calls_and_subagents(open_report):
    tab = open_report(make_report_with_messages(), "#conversation").locator("#tab-conversation")
    expect(tab.locator(".say .prose")).to_contain_text(["Keep it simple.", "read it first", "twice as fast"])
    expect(tab.locator(".aside .inside")).to_be_hidden()
    expect(tab).not_to_contain_text(re.compile("hashing|Bash make"))


def test_call_group_of_the_conversation_unfolds_to_calls_and_subagents(open_report):
    tab = open_report(make_report_with_messages(), "#conversation").locator("#tab-conversation")
    tab.get_by_text("2 calls").click()
    tab.get_by_text("Bash make").click()
    expect(tab.locator(".current")).to_contain_text("a <b> & c")
    tab.locator(".delegate .twist").click()
    expect(tab).to_contain_text("The hot spot is hashing.")


def test_link_to_the_reply_of_a_subagent_unfolds_its_ancestors(open_report):
    expect(open_report(make_report_with_messages(), "#conversation:2?q=absent").locator(".current")).to_contain_text(
        "hashing"
    )


def test_files_tab_shows_coverage_and_writes_without_a_read(open_report):
    lines = open_report(make_report_with_messages(), "#files:src/cache.py").locator("#tab-files .line")
    expect(lines).to_contain_text(["1/4", "1/2", "written without being read", "1 other file"])


def test_symbol_shows_its_read_depths_and_links_to_its_writes(open_report):
    page = open_report(make_report_with_messages(), "#files:src/cache.py")
    symbol = page.locator(".current tr", has_text="evict")
    expect(symbol.locator(".badge")).to_have_text(["Profile it: overview", "main: full body"])
    symbol.get_by_role("link", name="Edit").click()
    expect(page.locator("#tab-trace .current [open]")).to_contain_text("quick")


def test_writes_tab_shows_diffs_under_their_commit(open_report):
    page = open_report(make_report_with_messages(), "#writes")
    expect(page.locator("#tab-writes .row")).to_contain_text(["Hash once", "quick", "Not committed", "salted"])
    expect(page.get_by_role("link", name="abc1234")).to_have_attribute(
        "href", f"https://forge.example/demo/commit/{SHA}"
    )


def test_toggle_button_closes_all_open_writes(open_report):
    page = open_report(make_report_with_messages(), "#writes")
    expect(page.locator("#tab-writes [open]")).to_have_count(2)
    page.click("text=Open or close all")
    expect(page.locator("#tab-writes [open]")).to_have_count(0)


def test_each_attribution_state_and_write_status_has_a_label(open_report):
    cases = {"verified": "current", "unverified": "changed", "partial": "removed"}
    writes = [
        make_write(0, "f", status=status, landed={"state": state, "commits": [SHA]}) for state, status in cases.items()
    ]
    writes += [make_write(0, "f", landed={"state": state}) for state in ("uncommitted", "no_repository")]
    page = open_report(make_report(writes=writes), "#writes")
    expect(page.locator("#tab-writes .fate")).to_have_text(
        ["In abc1234", "Partly in abc1234, removed since", "Edited since", "", ""]
    )
    expect(page.locator(".landing")).to_contain_text(["abc1234", "Commit unknown", "Not committed", "No repository"])


def test_write_on_another_branch_is_not_said_to_be_removed(open_report):
    writes = [make_write(0, "f", status="removed", landed={"state": "verified", "commits": [SHA]})]
    extras = {"version": 3, "commits": [{"sha": SHA, "t_ms": 0, "subject": "Add f", "unmerged": True}]}
    page = open_report(make_report(writes=writes, runshelf=extras), "#writes")
    expect(page.locator("#tab-writes .fate")).to_have_text("In abc1234")


def test_selected_file_has_its_writes_in_time_order_under_its_totals(open_report):
    commands = ["echo one > a.py; echo other > b.py", "sed -i s/one/two/ a.py"]
    spans = [make_span(index, tool="Bash", args=make_args(command=command)) for index, command in enumerate(commands)]
    page = open_report(make_report(spans=spans), "#writes?file=a.py")
    expect(page.locator("#tab-writes .line .delta")).to_have_text(["+1 −0", "+1 −0", "+1 −1"])
    expect(page.locator("#tab-writes .diff")).to_have_text(["one", "one two"])
