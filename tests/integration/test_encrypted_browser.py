"""Reading an encrypted archive in Chromium, from a loopback server and from disk."""

import json
import shutil
import unicodedata
from contextlib import chdir
from pathlib import Path

import pytest
from playwright.sync_api import expect

from support.archive import make_session, store_documents, write_note, write_text_file
from support.browser import find_accessibility_violations, record_page_problems, serve_directory, serve_in_two_parts
from support.commands import RUNSHELF, run_command
from support.documents import make_bundle, make_node
from support.encryption import (
    ENCRYPTED_CONFIG,
    EXPECTED_LOAD_LOG,
    PASSPHRASE,
    TAMPERINGS,
    alter_ciphertext,
    encrypt_with_passphrase,
    make_encrypted_search_page,
    make_long_page,
)
from support.runs import make_report_with_messages
from support.search import get_result_names, read_results, run_search

READ_STORED_KEYS = """() => new Promise((resolve) => {
  indexedDB.open("runshelf").onsuccess = ({target}) => {
    target.result.transaction("keys").objectStore("keys").getAll().onsuccess = ({target}) =>
      resolve(target.result.map((key) => [key.constructor.name, key.extractable, key.usages]));
  };
})"""


@pytest.fixture(scope="module")
def archive(tmp_path_factory):
    directory = tmp_path_factory.mktemp("encrypted")
    with chdir(directory):
        steps = [make_node(f"n{index}") for index in range(60)]
        store_documents(make_report_with_messages(), make_session("other", hours=1), make_bundle(steps, root_id="n0"))
        write_note("guide.md", "# Guide\n\n" + "Filler.\n\n" * 200)
        write_text_file("site.toml", ENCRYPTED_CONFIG + 'downloads = ["report"]')
        run_command(*RUNSHELF, "build", RUNSHELF_CACHE_DIR=str(directory / "cache"), RUNSHELF_PASSPHRASE=PASSPHRASE)
    return directory / "public"


@pytest.fixture(params=["http", "file"])
def base_url(request, archive):
    with serve_directory(archive) as server_url:
        yield server_url if request.param == "http" else archive.as_uri()


def enter_passphrase(page, passphrase=PASSPHRASE):
    expect(page.get_by_label("Passphrase")).to_be_focused()
    page.keyboard.insert_text(passphrase)
    page.keyboard.press("Enter")


def expect_unlocked(page):
    expect(page.get_by_role("button", name="Lock", exact=True)).to_be_visible()


def expect_locked(page):
    expect(page.get_by_label("Passphrase")).to_be_visible()


@pytest.fixture
def home_page(page, base_url):
    page.goto(f"{base_url}/index.html")
    enter_passphrase(page)
    expect_unlocked(page)
    return page


def open_report(page):
    page.get_by_role("link", name="Speed up the cache").first.click()
    page.get_by_role("link", name="Trace").click()
    expect(page.locator("#tab-trace")).to_contain_text("make")


def test_a_wrong_passphrase_is_reported_and_the_right_one_then_works(page, base_url):
    page.goto(f"{base_url}/index.html")
    enter_passphrase(page, "not the passphrase")
    expect(page.get_by_role("alert")).to_contain_text("passphrase is wrong")
    enter_passphrase(page)
    expect_unlocked(page)


def test_a_passphrase_is_normalized_as_in_the_build(page, archive):
    page.goto(f"{archive.as_uri()}/index.html")
    enter_passphrase(page, unicodedata.normalize("NFD", PASSPHRASE) + " ")
    expect_unlocked(page)


def test_the_form_has_the_fields_that_password_managers_look_for(page, archive):
    page.goto(f"{archive.as_uri()}/index.html")
    expect(page.locator("form input[autocomplete=username]")).to_have_value("runshelf-01234567")
    expect(page.locator("form input[type=password][autocomplete=current-password]")).to_be_visible()


def test_a_deep_link_opens_in_a_new_tab_and_after_a_reload_without_the_form(home_page):
    open_report(home_page)
    tab = record_page_problems(home_page.context.new_page())
    tab.goto(home_page.url.partition("#")[0] + "#trace:4")
    expect(tab.locator(".current")).to_contain_text("zebra hot")
    tab.reload()
    expect(tab.locator(".current")).to_contain_text("zebra hot")
    assert tab.problems == []


def test_a_deep_link_is_kept_through_the_form(page, base_url, archive):
    (share_page,) = archive.glob("sessions/*/share.html")
    page.goto(f"{base_url}/{share_page.relative_to(archive)}#step-n50")
    enter_passphrase(page)
    expect(page.locator("#step-n50:target")).to_be_in_viewport()


def test_search_leads_to_a_call_and_back(home_page):
    home_page.get_by_role("link", name="Search", exact=True).click()
    read_results(home_page)
    expect(home_page.locator("#q")).to_be_focused()
    assert len(run_search(home_page, "zebra")) == 1
    home_page.click(".hit")
    expect(home_page.locator(".current")).to_contain_text("zebra")
    home_page.go_back()
    assert len(read_results(home_page)) == 1


def test_a_filter_survives_a_reload_without_entering_the_url(home_page):
    url = home_page.url
    home_page.fill("#sessions input[type=search]", "cache")
    home_page.reload()
    expect(home_page.locator("#sessions [role=status]")).to_contain_text("1 of")
    expect(home_page.locator("#sessions input[type=search]")).to_have_value("cache")
    assert home_page.url == url


def test_each_history_entry_keeps_its_filter(home_page):
    filter_input = home_page.locator("#sessions input[type=search]")
    filter_input.fill("cache")
    home_page.evaluate("location.hash = 'sessions'")
    home_page.reload()
    expect(filter_input).to_have_value("cache")
    filter_input.fill("other")
    home_page.go_back()
    expect(filter_input).to_have_value("cache")


def test_a_reload_keeps_the_scroll_position(home_page):
    home_page.get_by_role("link", name="Guide").click()
    expect(home_page.locator("h1")).to_have_text("Guide")
    home_page.evaluate("scrollTo(0, 1500)")
    home_page.reload()
    expect_unlocked(home_page)
    assert home_page.evaluate("scrollY") == 1500


def test_a_download_is_decrypted_and_saved(home_page):
    open_report(home_page)
    home_page.get_by_role("link", name="JSON").click()
    with home_page.expect_download() as download:
        home_page.get_by_role("link", name="Save report.json").click()
    assert download.value.suggested_filename == "report.json"
    assert json.loads(Path(download.value.path()).read_text())["session_id"] == "s1"


def test_the_stored_key_cannot_be_extracted(home_page):
    assert home_page.evaluate(READ_STORED_KEYS) == [["CryptoKey", False, ["decrypt"]]]


def test_lock_deletes_the_key_and_locks_the_history(home_page):
    open_report(home_page)
    home_page.get_by_role("button", name="Lock").click()
    expect_locked(home_page)
    assert home_page.evaluate(READ_STORED_KEYS) == []
    home_page.go_back()
    expect_locked(home_page)


def test_lock_also_locks_another_tab_when_it_is_focused(home_page):
    tab = home_page.context.new_page()
    tab.goto(home_page.url)
    tab.get_by_role("button", name="Lock", exact=True).click()
    expect_locked(tab)
    home_page.evaluate("dispatchEvent(new Event('focus'))")
    expect_locked(home_page)


def test_without_storage_each_page_asks(page, base_url):
    page.add_init_script("indexedDB.open = () => { throw new DOMException('blocked', 'SecurityError') }")
    page.goto(f"{base_url}/index.html")
    enter_passphrase(page)
    page.get_by_role("link", name="Guide").click()
    enter_passphrase(page)
    expect(page.locator("h1")).to_have_text("Guide")


def test_without_webcrypto_the_page_asks_for_https_or_a_local_file(page, base_url):
    page.add_init_script("delete Crypto.prototype.subtle")
    page.goto(f"{base_url}/index.html")
    expect(page.get_by_role("alert")).to_contain_text("over https, or as a local file")
    expect(page.get_by_label("Passphrase")).to_be_hidden()


def test_an_altered_ciphertext_is_rejected(page, archive):
    altered_page = Path(shutil.copy(archive / "index.html", "altered.html")).resolve()
    alter_ciphertext(altered_page)
    page.goto(altered_page.as_uri())
    enter_passphrase(page)
    expect(page.get_by_role("alert")).to_contain_text("altered or damaged")


def open_wrapper(page, wrapper, fragment=""):
    path = Path("wrapper.html").resolve()
    path.write_bytes(wrapper)
    page.goto(path.as_uri() + fragment)
    enter_passphrase(page)


@pytest.mark.parametrize("tamper", TAMPERINGS.values(), ids=TAMPERINGS)
def test_tampered_segments_are_rejected_and_the_earlier_ones_removed(page, tamper):
    open_wrapper(page, tamper(*(encrypt_with_passphrase(make_long_page(title)) for title in ("One", "Two"))))
    expect(page.get_by_role("alert")).to_contain_text("altered or damaged")
    assert "Filler" not in page.content()


def test_a_page_of_several_segments_loads_as_a_plain_one_does(page):
    Path("plain.html").write_bytes(make_long_page())
    page.goto(Path("plain.html").resolve().as_uri())
    expect(page.locator("output")).to_have_text(EXPECTED_LOAD_LOG)
    plain_text = page.inner_text("body")
    open_wrapper(page, encrypt_with_passphrase(make_long_page()), "#end")
    for _ in ("entered", "stored"):
        expect(page.locator("output")).to_have_text(EXPECTED_LOAD_LOG)
        expect(page.locator("#end:target")).to_be_in_viewport()
        assert page.inner_text("body").removeprefix("Lock") == plain_text
        page.reload()


def test_a_long_listing_shows_the_rows_that_are_in_its_noscript(page, build):
    store_documents(*(make_session(f"s{index}", hours=index) for index in range(120)))
    build()
    plain_page = Path("public/index.html").read_bytes()
    assert b"<noscript><table" in plain_page
    open_wrapper(page, encrypt_with_passphrase(plain_page))
    page.get_by_role("button", name="Show more").click()
    expect(page.locator("#sessions tbody tr")).to_have_count(120)


def test_search_answers_before_the_page_has_arrived(page):
    with serve_in_two_parts(*make_encrypted_search_page()) as (url, release):
        page.goto(f"{url}#q=common", wait_until="commit")
        enter_passphrase(page)
        expect(page.locator("#status")).to_have_text("1 result in the newest 1 of 3 pages. Loading the rest…")
        expect_unlocked(page)
        release.set()
        assert sorted(get_result_names(read_results(page))) == ["day0", "day1", "day2"]


def test_a_standalone_page_opens_and_locks(page, runshelf, archive, monkeypatch):
    monkeypatch.setenv("RUNSHELF_PASSPHRASE", PASSPHRASE)
    runshelf("report", archive.parent / "content/s1.json", "--encrypt", "-o", "run.html")
    page.goto(Path("run.html").resolve().as_uri() + "#trace:4")
    enter_passphrase(page)
    expect(page.locator(".current")).to_contain_text("zebra hot")
    page.get_by_role("button", name="Lock").click()
    expect_locked(page)


def test_a_theme_without_a_lock_button_gets_one(page, runshelf, monkeypatch):
    monkeypatch.setenv("RUNSHELF_PASSPHRASE", PASSPHRASE)
    store_documents(make_session("a"))
    write_text_file("site.toml", ENCRYPTED_CONFIG + 'theme = "bare"')
    write_text_file("themes/bare/templates/archive.html", "<!doctype html><html><head></head><body>Bare</body></html>")
    runshelf("build")
    page.goto(Path("public/index.html").resolve().as_uri())
    enter_passphrase(page)
    expect_unlocked(page)


@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_the_form_and_the_unlocked_page_are_accessible_and_fit_a_phone(page, archive, scheme):
    page.emulate_media(color_scheme=scheme)
    page.set_viewport_size({"width": 375, "height": 700})
    page.goto(f"{archive.as_uri()}/index.html")
    enter_passphrase(page, "not the passphrase")
    expect(page.get_by_role("alert")).to_contain_text("wrong")
    assert find_accessibility_violations(page) == []
    assert page.evaluate("document.documentElement.scrollWidth") == 375
    enter_passphrase(page)
    expect_unlocked(page)
    assert find_accessibility_violations(page) == []
    assert page.evaluate("document.documentElement.scrollWidth") == 375
