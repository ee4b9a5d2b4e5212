"""Every kind of page of one archive, in Chromium."""

import re
import shutil
from contextlib import chdir
from pathlib import Path

import pytest
from playwright.sync_api import expect

from support.archive import make_session, store_documents, write_note, write_text_file
from support.browser import find_accessibility_violations, serve_directory
from support.commands import RUNSHELF, extract_code_blocks, run_command
from support.documents import (
    make_args,
    make_bundle,
    make_change_content,
    make_node,
    make_output_content,
    make_preview,
    make_read_content,
    make_report,
    make_span,
    make_write,
)

HOSTILE = "</script><img src=x onerror=\"document.title='ran'\"><!-- {{ 7 * 7 }}"
REPLY = "# Done\n\nSee [this](https://example.invalid) and ![that](https://example.invalid/a.png).\n\n|a|\n|-:|\n|1|"
CODE = ["def parse(text):  # words", "    return [1, 'a', None]"]

#: Each kind of page and each view of a report, with text that is visible once it has rendered.
PAGES = {
    "index.html": "Welcome",
    "search.html?q=parser": "Fix the parser",
    "projects/demo/index.html": "Fix the parser",
    "failures.html": "evened out",
    "projects/demo/failures.html": "evened out",
    "notes/about.html": "Who keeps this",
    "sessions/other/index.html": "Title of other",
    "sessions/s1/index.html": "Worth a read",
    "sessions/s1/report.html": "Fix the parser",
    "sessions/s1/report.html#conversation": "Done",
    "sessions/s1/report.html#files": "parse.py",
    "sessions/s1/report.html#writes": "return [1",
    "sessions/s1/report.html#trace:3": HOSTILE,
    "sessions/b1/share.html": "orders.plan",
}


def write_content():
    spans = [
        make_span(0, kind="prompt", name="Fix the parser"),
        make_span(1, parent=0, kind="read", tool="Read", file="parse.py", content=make_read_content(*CODE)),
        make_span(
            2,
            parent=0,
            kind="write",
            tool="Edit",
            file="parse.py",
            content=make_change_content("-pass", *("+" + line for line in CODE)),
        ),
        make_span(
            3,
            parent=0,
            args=make_args(command="pytest"),
            error=True,
            content=make_output_content("\x1b[31mfailed\x1b[0m", HOSTILE),
        ),
    ]
    reply = {"id": "m", "kind": "reply", "agent": "s1", "t_ms": spans[3]["end_ms"], "text": REPLY, "after": 3}
    steps = [
        make_node("b1"),
        make_node("child", "b1", status="failed", error_preview=make_preview("available", HOSTILE)),
    ]
    store_documents(
        make_report(spans, writes=[make_write(2, "parse.py")], runshelf={"version": 1, "messages": [reply]}),
        make_session("other", hours=30),
        make_bundle(steps),
    )
    write_note("index.md", "Welcome")
    write_note("about.md", f"Who keeps this\n\n{REPLY}", title="About", tags=["people"])
    write_note("s1.md", "Worth a read", session="s1", tags=["good"])


@pytest.fixture(scope="module")
def site_root(tmp_path_factory):
    """Return a directory that contains the built archive as repo/."""
    directory = tmp_path_factory.mktemp("host")
    with chdir(directory):
        write_content()
        run_command(*RUNSHELF, "build", "-o", "repo", RUNSHELF_CACHE_DIR=str(directory / "cache"))
    return directory


def open_and_expect_text(page, url, text):
    page.goto(url)
    expect(page.get_by_text(text).filter(visible=True).first).to_be_visible()


def test_the_page_list_covers_every_kind_of_page(site_root):
    kinds = {
        re.sub(r"/.*/|(?<=notes/).*", "/", name.relative_to(site_root / "repo").as_posix())
        for name in site_root.rglob("*.html")
    }
    assert kinds == {re.sub(r"/.*/|(?<=notes/).*", "/", re.split("[?#]", name)[0]) for name in PAGES}


@pytest.mark.parametrize("served", [False, True], ids=["from disk", "under a base path"])
def test_each_page_opens_with_no_request_but_its_own_and_links_home(page, site_root, served):
    requests = []
    page.on("request", lambda request: requests.append(request.url))
    with serve_directory(site_root) as server:
        base = f"{server if served else site_root.as_uri()}/repo/"
        for name, text in PAGES.items():
            requests.clear()
            open_and_expect_text(page, base + name, text)
            assert page.problems == [], name
            assert [url for url in requests if not url.startswith(("data:", "blob:"))] == [base + name.split("#")[0]]
            assert page.evaluate("document.styleSheets.length") == 1
            page.locator("a.home").click()
            page.wait_for_url(f"{base}index.html")


@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_each_page_is_accessible_and_fits_a_phone(page, site_root, scheme):
    page.emulate_media(color_scheme=scheme)
    violations = {}
    for name, text in PAGES.items():
        page.set_viewport_size({"width": 1280, "height": 800})
        open_and_expect_text(page, f"{site_root.as_uri()}/repo/{name}", text)
        violations[name] = find_accessibility_violations(page)
        page.set_viewport_size({"width": 375, "height": 700})
        assert page.evaluate("document.documentElement.scrollWidth") <= 375, name
    assert violations == {name: [] for name in PAGES}


def open_tampered_page(page, html):
    """Open `html`, and wait for it to violate the script policy."""
    with page.expect_console_message(lambda message: message.text.startswith("violated script-src")):
        page.goto(write_text_file("tampered.html", html).resolve().as_uri())
    page.wait_for_load_state()
    page.problems.clear()


@pytest.mark.parametrize("name", ["index.html", "search.html", "sessions/s1/report.html", "sessions/b1/share.html"])
def test_an_injected_script_is_blocked(page, site_root, name):
    html = (site_root / "repo" / name).read_text()
    open_tampered_page(page, html.replace("<main>", "<main><script>document.title = 'ran'</script>"))
    assert page.title() != "ran"


def test_a_script_with_one_byte_changed_is_blocked(page, site_root):
    html = (site_root / "repo/sessions/s1/report.html").read_text()
    count_elements = "document.querySelectorAll('*').length"
    page.goto(write_text_file("whole.html", html).resolve().as_uri() + "#trace:3")
    expect(page.get_by_text(HOSTILE).first).to_be_visible()
    element_count_with_script = page.evaluate(count_elements)

    # The closing semicolon becomes a space, so the script would work as before if it ran.
    offset = html.index("</script>", html.index('<script type="module">')) - 1
    assert html[offset] == ";"
    open_tampered_page(page, f"{html[:offset]} {html[offset + 1 :]}")
    page.evaluate("location.hash = 'trace:3'")
    assert page.evaluate(count_elements) < element_count_with_script
    expect(page.get_by_text(HOSTILE)).to_have_count(0)


def test_the_theme_of_the_docs_changes_style_markup_and_script_within_the_policy(page, site_root, runshelf):
    shutil.copytree(site_root / "content", "content")
    for path, language in (("site.toml", "toml"), ("styles/custom.css", "css"), ("templates/base.html", "jinja")):
        write_text_file(
            path if language == "toml" else f"themes/mine/{path}",
            extract_code_blocks("themes.md", "A first theme", language)[0],
        )
    write_text_file("themes/mine/scripts/note.js", 'document.body.append("Scripted");')
    runshelf("build")
    runshelf("check")
    for name, text in (PAGES | {"notes/about.html": "Scripted"}).items():
        open_and_expect_text(page, f"{Path('public').resolve().as_uri()}/{name}", text)
        expect(page.get_by_text("Kept by the platform team")).to_have_css("font-weight", "600")
    assert page.evaluate("getComputedStyle(document.body).getPropertyValue('--accent')") == "#0b6b5d"
