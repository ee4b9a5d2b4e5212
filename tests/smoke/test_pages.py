"""The features that depend most on the browser engine: packed rows, search, filters and history updates."""

import re

import pytest

from support.browser import serve_directory

REPORT = "sessions/example-midnight/report.html"
#: WebKit throws after 100 history updates in 10 seconds.
HOLD_NEXT_KEY = """const done = arguments[0];
const errors = [];
addEventListener("error", ({message}) => errors.push(message));
addEventListener("unhandledrejection", ({reason}) => errors.push(`${reason}`));
let pressCount = 0;
const timer = setInterval(() => {
  document.body.dispatchEvent(new KeyboardEvent("keydown", {key: "n", bubbles: true}));
  if (++pressCount === 300) {
    clearInterval(timer);
    done(errors);
  }
}, 15);"""


@pytest.fixture(scope="module")
def archive(build_example):
    return build_example("")


@pytest.fixture(params=["http", "file"])
def base_url(request, archive):
    with serve_directory(archive) as server_url:
        yield server_url if request.param == "http" else archive.as_uri()


def test_a_deep_link_opens_a_packed_call(window, base_url):
    window.open(f"{base_url}/{REPORT}#trace:1")
    assert window.find(".current [open] .opened").text


def test_a_held_key_steps_through_matches_without_an_error(window, base_url):
    window.open(f"{base_url}/{REPORT}#trace?q=tide")
    window.find("mark")
    assert window.driver.execute_async_script(HOLD_NEXT_KEY) == []
    assert re.search(r"\d of \d", window.find("#found", " of ").text)


def test_the_archive_is_searched(window, base_url):
    window.open(f"{base_url}/search.html#q=midnight")
    assert window.find(".hit mark").text.lower() == "midnight"


def test_the_session_list_is_filtered(window, base_url):
    window.open(f"{base_url}/index.html?sessions=csv")
    assert re.match(r"\d+ of \d+", window.find("[role=status]", " of ").text)
