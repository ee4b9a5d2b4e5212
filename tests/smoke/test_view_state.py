"""A reload and Back keep the reader's position, whatever the engine does to restore a page."""

import pytest

from support.commands import RUNSHELF, run_command
from support.documents import save_json
from support.runs import make_report_with_many_turns

GET_TOP = "return arguments[0].getBoundingClientRect().top"
TURN_LINK = ".turns > [data-n='81'] .asked"


@pytest.fixture(scope="module")
def session_url(tmp_path_factory):
    """The `file:` URL of a session's directory. A browser keeps no page from disk in its back/forward cache."""
    directory = tmp_path_factory.mktemp("turns")
    save_json(directory / "content/s1.json", make_report_with_many_turns())
    run_command(*RUNSHELF, "build", cwd=directory, RUNSHELF_CACHE_DIR=str(directory / "cache"))
    return (directory / "public/sessions/s1").as_uri()


def wait_for_saved_state(window, condition):
    window.wait_until(lambda: window.driver.execute_script(f"return {condition}"), f"{condition} is false")


def reload_page(window):
    """Reload as a reader does. In Firefox, the `refresh` of WebDriver resets the scroll position."""
    window.driver.execute_script("window.isOldDocument = true; location.reload()")
    wait_for_saved_state(window, "!window.isOldDocument && document.readyState === 'complete'")


def test_a_long_summary_keeps_its_scroll_position_and_opened_lists(window, session_url):
    driver = window.driver

    def wait_until_restored(expected_top):
        window.find("details[open]", "All 8 tools")
        window.wait_until(
            lambda: abs(driver.execute_script(GET_TOP, window.find(TURN_LINK)) - expected_top) < 3,
            f"turn 81 of {driver.current_url} is not at {expected_top}",
        )

    for page_name in ("index.html", "report.html"):
        window.open(f"{session_url}/{page_name}")
        window.find("summary", "All 8 tools").click()
        driver.execute_script("arguments[0].scrollIntoView({block: 'center'})", window.find(TURN_LINK))
        wait_for_saved_state(window, "history.state?.length || history.state?.scrollY === scrollY")
        top = driver.execute_script(GET_TOP, window.find(TURN_LINK))
        reload_page(window)
        wait_until_restored(top)
        # The `click` of WebDriver may scroll first.
        driver.execute_script("arguments[0].click()", window.find(TURN_LINK))
        window.find("#tab-conversation .current")
        driver.back()
        wait_until_restored(top)


def test_the_trace_keeps_its_filters_and_zoom(window, session_url):
    window.open(f"{session_url}/report.html#trace?tool=Tool3")
    window.find("#tab-trace .row")
    window.find("[data-key='+']").click()
    window.find(".tabs a", "Summary").click()
    window.find(".turns")
    window.find(".tabs a", "Trace").click()
    wait_for_saved_state(window, "history.state?.rows && history.state.page.timelineRange")
    view = window.find(".timeline[data-view]").get_attribute("data-view")
    window.driver.refresh()
    assert window.find(".timeline[data-view]").get_attribute("data-view") == view
    assert window.find("[name=tool]").get_attribute("value") == "Tool3"
