"""Cost, failures, comparisons, threads and filters on the index pages, in a browser."""

from contextlib import chdir
from pathlib import Path

import pytest
from playwright.sync_api import expect

from runshelf.cli import main

from support import agents
from support.archive import write_text_file
from support.browser import find_accessibility_violations
from support.documents import T0
from support.logs import ClaudeLog
from support.search import read_results, run_search

DAY_MS = 86_400_000
TASK_PROMPT = "Make the cart keep its items when the visitor signs in, and add a test that shows it. " * 3


def make_attempt_log(name, day, command, reply):
    log = ClaudeLog(name, "/srv/shop", T0 + day * DAY_MS, gitBranch=name).add_user(TASK_PROMPT)
    log.add_call("Read", {"file_path": f"/srv/shop/{name}.md"}, f"File {name}/{day}.md does not exist", error=True)
    log.add_call("Bash", {"command": command})
    log.add_call("Edit", {"file_path": "/srv/shop/cart.py", "old_string": "clear()", "new_string": f"{name}()"})
    return log.add_reply(reply)


@pytest.fixture(scope="module")
def site_url(tmp_path_factory):
    directory, logs = tmp_path_factory.mktemp("answers"), Path("logs")
    with chdir(directory), pytest.MonkeyPatch.context() as patch:
        patch.setenv("RUNSHELF_CACHE_DIR", str(directory / "cache"))
        make_attempt_log("keep", 1, "pytest", "The cart is kept.").save(logs)
        merge_log = make_attempt_log("merge", 200, "make", "The carts are merged.")
        merge_log.add_call(
            "Bash", {"command": "gh pr create --title 'Merge carts'"}, "https://example.org/a/shop/pull/7"
        )
        merge_log.save(logs)
        first = ClaudeLog("first", "/srv/shop", T0 + 2 * DAY_MS).add_user("Name the walrus").add_reply("Wally.")
        first.save(logs)
        resumed = ClaudeLog("resumed", "/srv/shop", first.now)
        resumed.lines = [line | {"sessionId": "resumed"} for line in first.lines]
        resumed.add_user("Rename it").add_reply("Tusk.").save(logs)
        for index, reward in enumerate((1, 0, 1)):
            agents.write_harbor_trial(logs, f"trial{index}", "sorting", verifier_result={"rewards": {"reward": reward}})
        write_text_file("site.toml", "prices.model-a = { input = 100_000, output = 0, cache_read = 0 }")
        for command in (["import", "logs"], ["build"]):
            with pytest.raises(SystemExit, match="0"):
                main(command)
    return (directory / "public").as_uri()


def get_session_rows(page):
    return page.locator("#sessions tbody tr")


def test_the_home_page_shows_cost_and_pull_requests(page, site_url):
    page.goto(f"{site_url}/index.html")
    # Three trials of 40 tokens; 4, 5 and 2 responses of one token, the thread's first counted once.
    expect(page.locator(".stats div", has_text="Cost")).to_contain_text("$13.10")
    expect(page.locator(".activity")).to_contain_text("Cost per day")
    assert page.locator(".activity .gap").count() == 1
    page.get_by_role("link", name="#7").click()
    expect(page.locator(".facts a")).to_have_attribute("href", "https://example.org/a/shop/pull/7")


def test_a_failure_on_the_home_page_links_to_its_calls(page, site_url):
    page.goto(f"{site_url}/index.html")
    page.get_by_role("link", name="Read File ‹path› does not exist").click()
    open_group = page.locator(".causes [open]")
    expect(open_group.locator("summary")).to_contain_text("2 calls 2 sessions")
    open_group.get_by_role("link", name="keep.md").click()
    expect(page.locator(".current")).to_contain_text("keep/1.md does not exist")


def test_a_project_lists_only_its_own_failures(page, site_url):
    page.goto(f"{site_url}/projects/shop/failures.html")
    expect(page.locator(".causes summary")).to_have_count(1)


def test_runs_of_one_prompt_are_compared_in_columns(page, site_url):
    page.goto(f"{site_url}/sessions/keep/index.html")
    page.get_by_role("link", name="Compare 2 runs").click()
    expect(page.locator("tr", has_text="Calls").locator("td")).to_have_text(["3", "4"])
    expect(page.locator(".answer")).to_have_text(["The cart is kept.", "The carts are merged."])
    expect(page.locator(".diff ins")).to_have_text(["keep()", "merge()"])
    expect(page.locator(".steps li:first-child")).to_have_text(["Read keep.md", "Read merge.md"])


def test_graded_runs_have_pass_rates_with_their_counts(page, site_url):
    page.goto(f"{site_url}/index.html")
    page.get_by_role("link", name="Comparisons").click()
    expect(page.locator("tr", has_text="sorting")).to_contain_text("67% 2 of 3")


def test_a_thread_is_one_row_that_expands_in_the_list_and_in_search(page, site_url):
    page.goto(f"{site_url}/index.html")
    expect(get_session_rows(page)).to_have_count(6)
    page.get_by_text("2 sessions in this thread").click()
    expect(page.locator("#sessions details a:visible")).to_have_count(2)
    page.goto(f"{site_url}/search.html")
    read_results(page)
    assert len(run_search(page, "walrus")) == 1
    page.get_by_text("1 more session").click()
    expect(page.locator(".result")).to_have_count(2)


@pytest.mark.parametrize(
    ("name", "value", "expected_count"),
    [("client", "mini", 3), ("branch", "keep", 1), ("label", "reward=1", 2), ("outcome", "failed", 1)],
)
def test_a_filter_is_kept_in_the_url_and_survives_back(page, site_url, name, value, expected_count):
    page.goto(f"{site_url}/index.html")
    page.get_by_label(f"Filter by {name}").select_option(value)
    expect(get_session_rows(page)).to_have_count(expected_count)
    get_session_rows(page).first.locator(".name > a").click()
    page.go_back()
    expect(page.get_by_label(f"Filter by {name}")).to_have_value(value)
    expect(get_session_rows(page)).to_have_count(expected_count)


def test_sessions_are_filtered_by_date(page, site_url):
    page.goto(f"{site_url}/index.html")
    page.locator("#sessions").get_by_label("From").fill("2027-01-01")
    expect(get_session_rows(page)).to_have_count(1)


def test_the_conversation_is_two_clicks_from_home(page, site_url):
    page.goto(f"{site_url}/index.html")
    get_session_rows(page).first.locator(".name > a").click()
    page.get_by_role("link", name="Conversation").click()
    expect(page.locator("#tab-conversation")).to_contain_text("The carts are merged.")


@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_each_page_is_accessible_and_fits_a_phone(page, site_url, scheme):
    page.emulate_media(color_scheme=scheme)
    page.set_viewport_size({"width": 375, "height": 800})
    names = ("index", "failures", "comparisons/index", "comparisons/task-sorting", "sessions/merge/index")
    for name in (*names, "projects/shop/index"):
        page.goto(f"{site_url}/{name}.html")
        assert page.evaluate("document.documentElement.scrollWidth") == 375, name
        assert find_accessibility_violations(page) == [], name
