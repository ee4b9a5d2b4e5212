"""`runshelf check`: policies, resources, links, files and sizes."""

import os
import re
from pathlib import Path

import pytest

from runshelf.rendering.finalize import PageAssets, finalize_page
from runshelf.rendering.packing import build_zstd_element, pack_text

from support.all_fields import TOKEN
from support.archive import make_session, store_documents
from support.checking import SCRIPT, check_site, make_chunk, make_page
from support.logs import ClaudeLog

EXTERNAL_URL = "https://example.invalid"
OVERSIZED_BYTES = 100 * 2**20 + 1


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        (SCRIPT, "document.title=2", "an inline script does not match"),
        ("order:1", "order:2", "an inline style does not match"),
        ("<body>", "<body><SCRIPT>go()</SCRIPT>", "an inline script does not match"),
        ("<body>", '<body><script type="text/javascript">go()</script>', "an inline script does not match"),
        (f'<script type="module">{SCRIPT}</script>', "", "allows a script that the page does not contain"),
        ("script-src", "script-src 'unsafe-inline'", "`script-src 'unsafe-inline'`"),
        ("img-src data:", "img-src data: https:", "`img-src data: https:`"),
        ("default-src", "connect-src 'self'; default-src", "`connect-src 'self'`"),
        ("default-src", "img-src *; default-src", "`img-src *`"),
        ("base-uri 'none'; ", "", "lacks `base-uri 'none'`"),
        ("<head>", "<head><title>a</title>", "does not start with"),
        ("<head>", "<head>text", "does not start with"),
        ("Security-Policy", "Security-Policy-Report-Only", "does not start with"),
        ("<body>", f"<body>{make_chunk('<p><script>go()</script>')}", "a compressed chunk contains a script"),
    ],
)
def test_modified_policy_or_asset_fails(runshelf, old, new, expected):
    (violation,) = check_site(runshelf, make_page().replace(old, new))
    assert violation.startswith("policy: ")
    assert expected in violation


@pytest.mark.parametrize(
    "html",
    [
        make_page(f'<img src="{EXTERNAL_URL}/a.png?key={TOKEN}">'),
        make_page(make_chunk(f'<p><img src="{EXTERNAL_URL}/a.png"></p>')),
        make_page(make_chunk('<p><a href="javascript:go()">a</a></p>')),
        make_page(style=f"p{{background:url({EXTERNAL_URL})}}"),
        make_page(script=f"fetch('{EXTERNAL_URL}')"),
    ],
)
def test_external_resource_fails(runshelf, html):
    assert check_site(runshelf, html)[0].startswith("resource: ")


@pytest.mark.parametrize(
    ("url", "expected"),
    [
        ("gone.html", "no file"),
        ("Plain.html", "no file"),
        ("../public/plain.html", "no file"),
        ("a b/", "no file"),
        ("/plain.html", "starts with a slash"),
        ("//example.invalid", "starts with a slash"),
        ("plain.html#gone", "no element"),
    ],
)
@pytest.mark.parametrize("wrap", [str, make_chunk])
def test_broken_link_fails(runshelf, url, expected, wrap):
    other_files = {"plain.html": make_page(script=""), "a b/index.html": make_page()}
    (violation,) = check_site(runshelf, make_page(wrap(f'<a href="{url}">a</a>')), other_files)
    assert violation.startswith("link: ")
    assert expected in violation


def test_valid_links_pass(runshelf):
    urls = ["a%20b/p.html#caf%C3%A9", "index.html?q=1#trace:3", "#route", EXTERNAL_URL, "mailto:a@example.invalid"]
    index = make_page("".join(f'<a href="{url}">a</a>' for url in urls))
    target = make_page('<a id="café" href="../index.html">a</a><a href="#top">b</a>', script="")
    assert check_site(runshelf, index, {"a b/p.html": target}, status=0) == []


@pytest.mark.parametrize("body", ["a\u202eb", '<p title="\x1b">a</p>', make_chunk("<p>&#x202e;</p>")])
def test_raw_control_character_fails(runshelf, body):
    assert check_site(runshelf, make_page(body))[0].startswith("text: ")


def test_an_ampersand_does_not_form_a_reference_with_the_text_after_a_tag(runshelf):
    assert check_site(runshelf, make_page(make_chunk("<p>&<b>#x202e;</b></p>")), status=0) == []


CHUNK_DATA = pack_text("<p>words</p>")


@pytest.mark.parametrize("data", [CHUNK_DATA[:-8], "not base64!", CHUNK_DATA[:20] + "AAAA" + CHUNK_DATA[24:]])
def test_damaged_chunk_fails(runshelf, data):
    violations = check_site(runshelf, make_page(f'<script type="application/gzip">{data}</script>'))
    assert "file: a compressed chunk is damaged, too large to check, or from an earlier release" in violations


def test_secret_in_a_zstd_chunk_fails(runshelf):
    chunk = build_zstd_element("data-bodies=0", f"<p>{TOKEN}</p>".encode()).decode()
    assert check_site(runshelf, make_page(chunk))[0].startswith("secret: a compressed chunk")


def make_page_with_packed_script(script):
    assets = PageAssets("p{order:1}", SCRIPT, packed=PageAssets("p{order:2}", script))
    return finalize_page("<!doctype html><html><head></head><body></body></html>", assets).decode()


def test_packed_script_passes_with_its_hash_in_the_policy(runshelf):
    assert check_site(runshelf, make_page_with_packed_script("a()"), status=0) == []


def test_replaced_packed_script_fails(runshelf):
    pages = [make_page_with_packed_script(script).partition("<body>") for script in ("a()", "b()")]
    (violation,) = check_site(runshelf, pages[0][0] + "".join(pages[1][1:]))
    assert violation.startswith("policy: an inline script does not match")


def test_packed_style_that_refers_to_a_missing_inline_rule_fails(runshelf):
    assets = PageAssets("a{order:1}b{order:1}p{order:1}", SCRIPT, packed=PageAssets("p{order:1}", "a()"))
    page = finalize_page("<!doctype html><html><head></head><body></body></html>", assets).decode()
    assert check_site(runshelf, page, status=0) == []
    violations = check_site(runshelf, page.replace("a{order:1}b{order:1}", ""))
    assert "file: its compressed style and script are damaged" in violations


def test_secret_in_a_packed_script_fails(runshelf):
    assert check_site(runshelf, make_page_with_packed_script(f"a('{TOKEN}')"))[0].startswith("secret: its script")


def test_git_directory_is_ignored(runshelf):
    assert check_site(runshelf, make_page(), {".git/config": TOKEN}, status=0) == []


def test_symbolic_link_fails(runshelf):
    Path("public").mkdir()
    Path("public/link").symlink_to(".")
    (violation,) = check_site(runshelf, make_page())
    assert violation.startswith("file: a symbolic link")


def test_unfinished_build_fails(runshelf):
    (violation,) = check_site(runshelf, make_page(), {".runshelf-partial/a": ""})
    assert violation.startswith("file: left by a build")


def create_oversized_files(file_count):
    Path("public").mkdir()
    for number in range(file_count):
        Path("public", str(number)).touch()
        os.truncate(f"public/{number}", OVERSIZED_BYTES)


def test_file_over_github_limit_fails(runshelf):
    create_oversized_files(1)
    assert re.match("size: 104.9 MB; GitHub .* 100 MiB", check_site(runshelf, make_page())[0])


def test_site_over_github_pages_limit_fails(runshelf):
    create_oversized_files(10)
    assert re.search("size: 1.0 GB .*GitHub Pages .*1 GB", "\n".join(check_site(runshelf, make_page())))


def test_directory_without_pages_is_refused(runshelf):
    Path("public").mkdir()
    assert "contains no HTML page" in runshelf("check", status=1).err


def test_repeated_violation_is_printed_for_ten_files(runshelf):
    check_site(runshelf, "plain", {f"{number}.html": "plain" for number in range(29)})
    stderr = runshelf("check", "public", status=1).err
    assert stderr.count("error:") == 11
    assert "20 more files" in stderr
    assert "30 faults" in stderr


def test_site_with_crlf_line_endings_passes_and_works_in_a_browser(runshelf, page):
    store_documents(make_session("a", "Aardvark"))
    runshelf("build")
    for path in Path("public").rglob("*.html"):
        path.write_bytes(path.read_bytes().replace(b"\n", b"\r\n"))
    page.goto(Path("public/search.html").resolve().as_uri() + "#q=aardvark")
    page.get_by_text("1 result").wait_for()
    assert "no faults" in runshelf("check").err


def test_check_result_that_is_truncated_at_an_entity_passes(runshelf):
    log = ClaudeLog().add_user("Fix the types")
    for length in range(50, 75):
        log.add_call("Bash", {"command": "npx tsc"}, f"a.ts(1,1): error TS2322: {'x' * length}'{'y' * 50}", error=True)
    runshelf("import", log.save(Path("logs")))
    runshelf("build")
    runshelf("check")
