"""Periods, waste and graded runs on the index pages, in a browser."""

import json
from contextlib import chdir
from datetime import date
from pathlib import Path

import pytest
from playwright.sync_api import expect

import runshelf as api
from runshelf.cli import main
from runshelf.common.formatting import format_cost

from support.agents import write_harbor_trial
from support.archive import make_session, store_documents, write_text_file
from support.browser import find_accessibility_violations
from support.logs import ClaudeLog, add_command
from support.spending import to_epoch_ms, write_spending_logs

EXECUTION_TIMES = {"started_at": "2026-05-01T10:00:00Z", "finished_at": "2026-05-01T10:03:20Z"}


def write_trials():
    for name, reward in (("good", 1), ("bad", 0)):
        rewards = {"rewards": {"reward": reward, "style": 0.5}}
        directory = write_harbor_trial(
            Path("logs"), name, "sorting", verifier_result=rewards, agent_execution=EXECUTION_TIMES
        )
        write_text_file(directory / "verifier/test-stdout.txt", f"test_order is {name}")
    crash = {"trial_name": "crash", "task_name": "sorting", "agent_info": {"name": "mini"}}
    crash["exception_info"] = {"exception_type": "SetupError", "exception_message": "The image is missing"}
    write_text_file("logs/crash/result.json", json.dumps(crash))


@pytest.fixture(scope="module")
def site_directory(tmp_path_factory):
    directory = tmp_path_factory.mktemp("figures")
    with chdir(directory), pytest.MonkeyPatch.context() as patch:
        patch.setenv("RUNSHELF_CACHE_DIR", str(directory / "cache"))
        write_spending_logs()
        write_trials()
        for command in (["import", "logs"], ["build"], ["check", "public"]):
            with pytest.raises(SystemExit, match="0"):
                main(command)
    return directory


@pytest.fixture
def open_page(page, site_directory):
    return lambda path: page.goto(f"{(site_directory / 'public').as_uri()}/{path}")


def get_stat(page, name):
    return page.locator(".stats div", has=page.get_by_text(name, exact=True)).locator("dd").first


@pytest.mark.parametrize(
    ("path", "filters"),
    [
        ("index.html?to=2026-03-31", {"until": date(2026, 3, 31)}),
        ("index.html?from=2026-04-01", {"since": date(2026, 4, 1)}),
        ("index.html?project=web", {"project": "web"}),
        ("index.html?model=model-b", {"model": "model-b"}),
        ("index.html?outcome=failed", {"outcome": "failed"}),
        ("projects/api/index.html?from=2026-04-01", {"project": "api", "since": date(2026, 4, 1)}),
    ],
)
def test_filtered_figures_equal_stats(page, open_page, site_directory, path, filters):
    stats = api.open_archive(config=site_directory / "site.toml").stats(**filters)
    open_page(path)
    expect(get_stat(page, "Sessions")).to_have_text(str(stats.total.sessions))
    expect(get_stat(page, "Calls")).to_have_text(str(stats.total.calls))
    expect(get_stat(page, "Cost")).to_contain_text(format_cost(stats.total.cost_usd))
    costs = [format_cost(group.cost_usd) for group in stats.groups]
    expect(page.locator("[data-figure=models] dd")).to_contain_text(costs)
    for waste in stats.waste:
        expect(page.locator(f"small[data-kind={waste.kind}]")).to_contain_text(format_cost(waste.cost_usd))
    assert find_accessibility_violations(page) == []


def test_a_filter_that_selects_everything_shows_the_static_figures(page, open_page):
    figures = page.locator("[data-figure]:not(figure)")
    open_page("projects/web/index.html")
    expected_texts = ["".join(text.split()) for text in figures.all_text_contents()]
    page.get_by_label("From").fill("2020-01-01")
    expect(page.get_by_role("button", name="Clear the filters")).to_be_visible()
    assert ["".join(text.split()) for text in figures.all_text_contents()] == expected_texts


def test_a_preset_narrows_failures_and_projects_until_it_is_cleared(page, open_page):
    page.clock.set_fixed_time("2026-04-15T12:00:00Z")
    open_page("index.html#projects")
    page.get_by_label("Period").select_option(label="Last month")
    expect(page.locator("[data-figure=failures] small")).to_have_text(["3 calls · $3.00"])
    expect(page.locator("#projects td.cost")).to_have_text(["$3.00"])
    page.reload()
    expect(page.locator("#projects td.cost")).to_have_text(["$3.00"])
    page.get_by_role("button", name="Clear the filters").click()
    expect(page.locator("#projects tbody tr")).to_have_count(4)
    expect(page.locator("#projects tr", has_text="api").locator(".cost")).to_have_text("$6.00")


def add_change(log, name, sha, number):
    """Add calls that write the file `name`, commit it as `sha` and open the pull request `number`."""
    log.add_call("Write", {"file_path": f"/srv/api/{name}", "content": "text"}, "File created")
    add_command(log, f"git commit -am 'Add {name}'", f"[main {sha}] Add {name}\n 1 file changed, 1 insertion(+)")
    return add_command(log, "gh pr create --fill", f"https://github.com/example/api/pull/{number}")


def test_files_commits_and_pull_requests_follow_the_period(page, runshelf, build):
    long_log = ClaudeLog("long", "/srv/api", to_epoch_ms("2026-03-05T09:00Z")).add_user("Add two files")
    add_change(long_log, "march.py", "1111aaa", 1).now = to_epoch_ms("2026-04-05T09:00Z")
    add_change(long_log, "april.py", "2222bbb", 2).save(Path("logs"))
    short_log = ClaudeLog("short", "/srv/api", to_epoch_ms("2026-05-05T09:00Z")).add_user("Add a file")
    add_change(short_log, "may.py", "3333ccc", 3).save(Path("logs"))
    runshelf("import", "logs")
    build()
    page.goto(Path("public/projects/api/index.html").absolute().as_uri() + "?to=2026-03-31#commits")
    expect(page.locator(".tabs .badge")).to_have_text(["1", "1", "1", "1"])
    expect(page.locator("#files td.name")).to_have_text(["march.py"])
    expect(page.locator("#commits td.name")).to_contain_text(["Add march.py"])
    expect(page.locator("#commits [role=status]")).to_have_text("1 of 3 commits")
    expect(page.locator("#pull-requests td.name")).to_contain_text(["#1"])
    assert find_accessibility_violations(page) == []
    page.get_by_role("button", name="Clear the filters").click()
    expect(page.locator(".tabs .badge")).to_have_text(["2", "3", "3", "3"])


def test_a_bar_is_split_by_model_and_selects_its_period(page, open_page):
    open_page("projects/api/index.html")
    bar = page.locator("[data-days='2026-04-01 2026-04-01']")
    expect(bar.locator(".m0, .m1")).to_have_count(2)
    bar.click()
    expect(page.get_by_label("To", exact=True)).to_have_value("2026-04-01")
    expect(get_stat(page, "Cost")).to_have_text("$3.00")
    expect(page.locator(".activity .m0, .activity .m1")).to_have_count(2)


@pytest.mark.parametrize("query", ["", "?project=web"])
def test_waste_states_its_rule_and_links_to_the_worst_case(page, open_page, query):
    open_page(f"index.html{query}")
    page.get_by_text("Unchanged files read again").click()
    expect(page.locator(".waste [open]")).to_contain_text("same lines of the same file")
    assert find_accessibility_violations(page) == []
    page.locator(".waste [open] a").click()
    expect(page.locator(".current")).to_contain_text("a.css")


def test_the_first_session_is_on_the_first_screen_of_a_phone(page, open_page):
    page.set_viewport_size({"width": 375, "height": 800})
    open_page("index.html")
    expect(page.locator("#sessions td.name").first).to_be_in_viewport()
    page.get_by_text("Cost, waste and failures").click()
    expect(page.locator(".waste")).to_be_visible()
    assert page.evaluate("document.documentElement.scrollWidth") == 375


def test_a_comparison_says_why_a_run_failed(page, open_page):
    open_page("comparisons/task-sorting.html")
    assert sorted(page.locator(".verifier").all_inner_texts()) == [
        "exception:\nThe image is missing\n",
        "verifier/test-stdout.txt:\ntest_order is bad\n",
    ]
    expect(page.locator("tr", has_text="Reward: style").get_by_text("0.5")).to_have_count(2)
    expect(page.locator("tr", has_text="Elapsed").get_by_text("3m 20s")).to_have_count(2)
    expect(page.locator(".step-counts tbody tr").first.get_by_role("link")).to_have_count(2)
    assert find_accessibility_violations(page) == []
    page.locator(".reasons > div", has_text="test_order").get_by_role("link", name="Open in the report").click()
    expect(page.locator(".current")).to_contain_text("test_order is bad")


def test_a_comparison_names_runs_by_agent_although_one_has_no_prompt(page, open_page):
    open_page("comparisons/task-sorting.html")
    expect(page.locator(".reasons h3")).to_contain_text(["mini", "mini"])


def test_long_verifier_output_starts_at_its_end(page, runshelf, build):
    write_trials()
    write_text_file("logs/bad/verifier/test-stdout.txt", "passed\n" * 39 + "FAILED test_order")
    runshelf("import", "logs")
    build()
    page.goto(Path("public/comparisons/task-sorting.html").absolute().as_uri())
    hidden_height = page.locator(".verifier", has_text="FAILED").evaluate(
        """(box) => {
            const range = document.createRange();
            range.selectNodeContents(box);
            return range.getBoundingClientRect().bottom - box.getBoundingClientRect().bottom;
        }"""
    )
    assert hidden_height <= 0


def test_a_crashed_trial_stays_in_the_column_of_its_agent(page, open_page):
    open_page("comparisons/index.html")
    cell = page.locator("tbody td")
    expect(cell).to_contain_text(["50% 1 of 2 and 1 error interval 9–91% $80.01 per pass"], use_inner_text=True)
    expect(cell).to_have_count(1)
    assert find_accessibility_violations(page) == []


def test_the_older_sessions_of_a_cause_can_be_opened(page, build):
    store_documents(*(make_session(f"s{index}", hours=index, failures=1) for index in range(22)))
    build()
    page.goto(Path("public/failures.html").absolute().as_uri() + "#cause-1")
    page.get_by_text("2 older sessions").click()
    expect(page.locator(".causes li a:visible")).to_have_count(22)
    assert find_accessibility_violations(page) == []
