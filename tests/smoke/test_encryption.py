"""Unlocking, navigating and locking an encrypted archive."""

import shutil
from pathlib import Path

import pytest
from selenium.webdriver import Keys

from runshelf.rendering.finalize import PageAssets, finalize_page

from support.browser import serve_directory, serve_in_two_parts
from support.encryption import (
    ENCRYPTED_CONFIG,
    EXPECTED_LOAD_LOG,
    PASSPHRASE,
    alter_ciphertext,
    encrypt_with_passphrase,
    make_encrypted_search_page,
    make_long_page,
)

OPEN_POPUP_ON_CLICK = 'addEventListener("click", () => (window.popup = open(arguments[0])))'


@pytest.fixture(scope="module")
def archive(build_example):
    return build_example(ENCRYPTED_CONFIG, RUNSHELF_PASSPHRASE=PASSPHRASE)


@pytest.fixture(params=["http", "file"])
def base_url(request, archive):
    with serve_directory(archive) as server_url:
        yield server_url if request.param == "http" else archive.as_uri()


def enter_passphrase(window, passphrase=PASSPHRASE):
    window.find("#passphrase").send_keys(passphrase + Keys.ENTER)


def unlock_if_asked(window):
    """Wait for the page to open, and return whether it asked for the passphrase first."""
    is_asked = window.find("#passphrase, #lock").get_attribute("id") == "passphrase"
    if is_asked:
        enter_passphrase(window)
        window.find("#lock")
    return is_asked


def test_a_wrong_passphrase_is_reported(window, base_url):
    window.open(f"{base_url}/index.html")
    enter_passphrase(window, "not the passphrase")
    assert "wrong" in window.find("#error").text


def test_one_passphrase_opens_search_a_deep_link_a_reload_and_a_new_tab(window, base_url):
    # Firefox gives each local file its own storage, so there each file asks once.
    asks_for_each_file = window.driver.name == "firefox" and base_url.startswith("file:")
    window.open(f"{base_url}/index.html")
    assert unlock_if_asked(window)
    window.open(f"{base_url}/search.html#q=midnight+is:failed")
    assert unlock_if_asked(window) == asks_for_each_file
    report_url = window.find("a.hit").get_attribute("href")
    window.open(report_url)
    assert unlock_if_asked(window) == asks_for_each_file
    window.find(".current [open] .opened")
    window.driver.refresh()
    assert not unlock_if_asked(window)
    window.driver.switch_to.new_window("tab")
    window.open(report_url)
    assert not unlock_if_asked(window)
    window.find(".current [open] .opened")


def test_lock_asks_for_the_passphrase_again(window, base_url):
    window.open(f"{base_url}/index.html")
    enter_passphrase(window)
    window.find("#lock").click()
    window.find("#passphrase")
    window.driver.refresh()
    assert unlock_if_asked(window)


def test_an_altered_ciphertext_is_rejected(window, archive):
    altered_page = Path(shutil.copy(archive / "index.html", "altered.html")).resolve()
    alter_ciphertext(altered_page)
    window.open(altered_page.as_uri())
    enter_passphrase(window)
    assert "altered" in window.find("#error").text


def test_a_blocking_script_runs_once(window):
    markup = f"<!doctype html><html><head></head><body><output></output>{'<p>Filler</p>' * 20_000}</body></html>"
    script = """const output = document.querySelector("output");
    output.append("run ");
    addEventListener("load", () => output.append("load"));"""
    path = Path("blocking.html").resolve()
    path.write_bytes(encrypt_with_passphrase(finalize_page(markup, PageAssets("", script), blocking_script=True)))
    window.open(path.as_uri())
    enter_passphrase(window)
    assert window.find("output", "load").text == "run load"


def test_a_page_of_several_segments_gets_its_load_events_and_its_fragment(window):
    path = Path("long.html").resolve()
    path.write_bytes(encrypt_with_passphrase(make_long_page()))
    window.open(f"{path.as_uri()}#end")
    enter_passphrase(window)
    for _ in ("entered", "stored"):
        assert window.find("output", "load").text == EXPECTED_LOAD_LOG
        window.find("#end:target")
        assert window.driver.execute_script("return scrollY") > 0
        assert window.driver.execute_script("return document.querySelector('noscript').getClientRects().length == 0")
        window.driver.refresh()


def test_search_answers_before_the_page_has_arrived(window):
    with serve_in_two_parts(*make_encrypted_search_page()) as (url, release):
        window.open(f"{url}?unpaused")
        assert unlock_if_asked(window)
        # WebDriver runs no command in a window that is loading, so the paused page is read from its opener.
        window.driver.execute_script(OPEN_POPUP_ON_CLICK, f"{url}#q=common")
        window.find("h1").click()

        def wait_for_status(expected_status):
            script = "return popup.document.querySelector('#status')?.textContent"
            window.wait_until(lambda: window.driver.execute_script(script) == expected_status, expected_status)

        wait_for_status("1 result in the newest 1 of 3 pages. Loading the rest…")
        release.set()
        wait_for_status("3 results")
