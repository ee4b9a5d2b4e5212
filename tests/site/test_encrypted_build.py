"""The files of an encrypted archive, and the commands that write and check them."""

import json
import re
import tomllib
from pathlib import Path

import pytest

import runshelf as runshelf_api
from runshelf.rendering.encryption import decrypt_page

from support.archive import make_session, read_all_text, read_files, store_documents, write_note, write_text_file
from support.credentials import make_github_token
from support.encryption import ENCRYPTED_CONFIG, PASSPHRASE, SEGMENT_ELEMENT, alter_ciphertext

#: Each one occurs in a title, a name, an ID or a setting of the site.
CONTENT_WORDS = ("quartzite", "basalt", "gneiss", "obsidian", "schist", "pumice", "marble", "granite", "dolomite")
SITE_SETTINGS = """
title = "Marble runs"
base_url = "https://example.org/granite/"
downloads = ["report", "markdown", "otlp", "chrome"]
"""


@pytest.fixture(autouse=True)
def site(sandbox, monkeypatch):
    monkeypatch.setenv("RUNSHELF_PASSPHRASE", PASSPHRASE)
    extras = {"version": 2, "labels": {"task": "dolomite"}}
    store_documents(
        make_session("quartzite", "Polish the basalt", project="gneiss", failures=1, runshelf=extras),
        make_session("obsidian", project="gneiss", hours=1, runshelf=extras),
    )
    write_note("schist.md", "About pumice: see [the run](sessions/quartzite/report.html#trace:1).")
    write_text_file("site.toml", ENCRYPTED_CONFIG + SITE_SETTINGS)


def find_content_words(text):
    # Random base64 can contain any short word.
    readable_text = re.sub(r"[A-Za-z0-9+/]{100,}", "", text).lower()
    return [word for word in CONTENT_WORDS if word in readable_text]


def read_decrypted_pages():
    return {name: decrypt_page(data).decode() for name, data in read_files().items() if name.endswith(".html")}


def test_no_word_of_the_content_is_in_any_file_name_or_file(build):
    write_text_file("plain.toml", SITE_SETTINGS)
    build("--config", "plain.toml", "-o", "plain")
    assert find_content_words(read_all_text("plain")) == list(CONTENT_WORDS)
    build()
    assert find_content_words(read_all_text()) == []


def test_every_file_but_the_manifest_and_nojekyll_is_a_page(build):
    build()
    assert sorted(name for name in read_files() if not name.endswith(".html")) == [
        ".nojekyll",
        ".runshelf-manifest.json",
    ]


def test_a_theme_cannot_add_text_to_the_wrapper(build):
    write_text_file("site.toml", ENCRYPTED_CONFIG + 'theme = "mine"')
    write_text_file("themes/mine/styles/custom.css", ".marble { color: red }")
    build()
    assert find_content_words(read_all_text()) == []


def test_the_cache_contains_no_passphrase(build, sandbox):
    build()
    assert PASSPHRASE not in read_all_text(sandbox / "cache")


def test_the_summary_does_not_count_downloads_as_documents(build):
    assert build()["built"] == 2


@pytest.mark.parametrize(
    ("passphrase", "expected_message"),
    [("", "set the environment variable"), ("too short", "shorter than 16"), ("a\tb" * 9, "control character")],
)
def test_an_unusable_passphrase_stops_the_build_before_it_writes(runshelf, monkeypatch, passphrase, expected_message):
    monkeypatch.setenv("RUNSHELF_PASSPHRASE", passphrase)
    assert expected_message in runshelf("build", status=1).err
    assert not Path("public").exists()


def test_a_missing_salt_stops_the_build(runshelf):
    write_text_file("site.toml", "encrypt = true")
    assert "runshelf init --encrypt" in runshelf("build", status=1).err


def test_turning_encryption_on_removes_every_plain_file(build):
    write_text_file("site.toml", SITE_SETTINGS)
    build()
    write_text_file("site.toml", ENCRYPTED_CONFIG + SITE_SETTINGS)
    build()
    build("-o", "expected")
    assert read_files() == read_files("expected")
    assert find_content_words(" ".join(map(str, Path("public").rglob("*")))) == []


def test_changing_the_passphrase_replaces_every_page(build, monkeypatch):
    build()
    previous_pages = {data for name, data in read_files().items() if name.endswith(".html")}
    monkeypatch.setenv("RUNSHELF_PASSPHRASE", PASSPHRASE + " again")
    build()
    assert previous_pages.isdisjoint(read_files().values())
    assert len(read_decrypted_pages()) == len(previous_pages)


def test_an_unchanged_page_keeps_its_bytes(build):
    build()
    reports = {name: data for name, data in read_files().items() if "/report." in name}
    store_documents(make_session("added", hours=2))
    build("--force")
    assert reports.items() <= read_files().items()


def test_no_two_pages_share_a_nonce(build):
    build()
    nonces = [content[:16] for data in read_files().values() for content in SEGMENT_ELEMENT.findall(data)]
    assert len(set(nonces)) == len(nonces) > 10


def test_a_note_links_to_a_session_by_its_plain_path(build):
    build()
    pages = read_decrypted_pages()
    (note,) = (page for name, page in pages.items() if name.startswith("notes/"))
    target = re.search(r'href="?\.\./(sessions/\w+/report\.html)#trace:1', note)[1]
    assert "Polish the basalt" in pages[target]


def test_check_passes_on_an_encrypted_archive(runshelf, build):
    build()
    assert "no faults" in runshelf("check").err


def test_check_applies_its_rules_to_the_decrypted_pages(runshelf, build):
    store_documents(make_session("leaky", f"Use {make_github_token()}"))
    build("--no-screen")
    faults = json.loads(runshelf("check", "--json", status=1).out)["faults"]
    leaking_files = {Path(fault["file"]).name for fault in faults if fault["check"] == "secret"}
    assert {"report.html", "report.json.html", "report.md.html"} <= leaking_files


@pytest.mark.parametrize("name", ["readme.txt", ".nojekyll", "sessions/plain.html"])
def test_check_fails_on_a_plaintext_file_without_the_settings(runshelf, build, name):
    build()
    Path("site.toml").unlink()
    write_text_file(f"public/{name}", "text")
    assert f"{name}: is not encrypted" in runshelf("check", "public", status=1).err


def test_check_fails_on_a_plain_archive_if_the_settings_require_encryption(runshelf, build):
    write_text_file("plain.toml", "")
    build("--config", "plain.toml")
    assert "index.html: is not encrypted" in runshelf("check", status=1).err


def test_check_rejects_an_altered_ciphertext(runshelf, build):
    build()
    alter_ciphertext(Path("public/index.html"))
    assert "index.html: its ciphertext was altered" in runshelf("check", status=1).err


def test_check_rejects_a_script_that_was_added_to_the_wrapper(runshelf, build):
    build()
    page = Path("public/index.html")
    page.write_text(page.read_text().replace("</body>", "<script>alert(1)</script></body>"))
    assert "does not match the policy's hash" in runshelf("check", status=1).err


@pytest.mark.parametrize(
    ("passphrase", "expected_message"), [("", "needs a passphrase"), ("x" * 20, "another passphrase")]
)
def test_check_fails_without_the_right_passphrase(runshelf, build, monkeypatch, passphrase, expected_message):
    build()
    monkeypatch.setenv("RUNSHELF_PASSPHRASE", passphrase)
    assert expected_message in runshelf("check", status=1).err


def test_a_query_links_to_the_encrypted_page(build, answer):
    build()
    (match,) = answer("search", "basalt")
    path = match["page"].removeprefix("https://example.org/granite/").partition("#")[0]
    assert "Polish the basalt" in read_decrypted_pages()[path]


def test_a_query_works_without_the_passphrase_and_has_no_link(runshelf, answer, monkeypatch):
    monkeypatch.delenv("RUNSHELF_PASSPHRASE")
    assert [match["page"] for match in answer("search", "basalt")] == [None]
    assert b"basalt" in runshelf("search", "basalt").out


@pytest.mark.parametrize(
    "command",
    [
        ("report", "content/quartzite.json"),
        ("report", "--from-json", "content/quartzite.json"),
        ("share", "content/quartzite.json"),
        ("compare", "quartzite", "obsidian"),
    ],
    ids=" ".join,
)
def test_encrypt_writes_one_page_without_a_site_salt(runshelf, command):
    Path("site.toml").unlink()
    runshelf(*command, "--encrypt", "-o", "page.html")
    wrapper = Path("page.html").read_bytes()
    assert find_content_words(wrapper.decode()) == []
    assert find_content_words(decrypt_page(wrapper).decode()) != []
    runshelf("check", "page.html")


def test_the_python_api_encrypts_a_page():
    assert b"basalt" in decrypt_page(runshelf_api.render("content/quartzite.json", encrypt=True))


@pytest.mark.parametrize(
    "command", [("report", "--format", "md"), ("report", "-o", "run.json"), ("share", "--format", "json")], ids=" ".join
)
def test_encrypt_is_refused_for_a_format_that_is_not_a_page(runshelf, command):
    assert "applies only to a page" in runshelf(*command, "content/quartzite.json", "--encrypt", status=2).err


@pytest.mark.parametrize(
    "config", [None, 'title = "Ours"\r\n[screen]\r\n', "encrypt = false  # for now\n", "encrypt = true"]
)
def test_init_turns_encryption_on_with_a_random_salt(runshelf, config):
    Path("site.toml").unlink()
    if config is not None:
        Path("site.toml").write_bytes(config.encode())
    runshelf("init", "--encrypt")
    settings = tomllib.loads(Path("site.toml").read_text())
    assert settings["encrypt"] is True
    assert re.fullmatch("[0-9a-f]{32}", settings["salt"])


def test_init_keeps_an_existing_salt(runshelf):
    original = Path("site.toml").read_text()
    runshelf("init", "--encrypt")
    assert Path("site.toml").read_text() == original


def test_init_fails_if_it_cannot_turn_encryption_on(runshelf):
    write_text_file("site.toml", '"encrypt" = false')
    assert "set `encrypt = true` in it yourself" in runshelf("init", "--encrypt", status=1).err


def test_init_suggests_a_usable_passphrase_and_stores_it_nowhere(runshelf, monkeypatch, tmp_path):
    monkeypatch.delenv("RUNSHELF_PASSPHRASE")
    passphrase = re.search(r"RUNSHELF_PASSPHRASE=(\S+)", runshelf("init", "--encrypt").err)[1]
    monkeypatch.setenv("RUNSHELF_PASSPHRASE", passphrase)
    runshelf("build")
    assert passphrase not in read_all_text(tmp_path)


def test_init_suggests_no_passphrase_if_one_is_set(runshelf):
    assert "RUNSHELF_PASSPHRASE=" not in runshelf("init", "--encrypt").err
