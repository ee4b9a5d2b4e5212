"""`runshelf check`: secrets in unscreened output are found, and screened output passes."""

import json
import re
from pathlib import Path

import pytest

from support.all_fields import TOKEN
from support.archive import store_documents
from support.checking import check_site, make_chunk, make_page
from support.credentials import HEX, make_private_key_lines, make_random_text
from support.documents import (
    make_args,
    make_bundle,
    make_change_content,
    make_output_content,
    make_read_content,
    make_report,
    make_span,
    save_json,
)

ALL_DOWNLOADS = 'base_url = "https://example.invalid/repo/"\ndownloads = ["report", "otlp", "chrome", "markdown"]\n'


def list_failures(runshelf, *arguments):
    return json.loads(runshelf("check", "--json", *arguments, status=1).out)["faults"]


def list_failed_files(runshelf, *arguments):
    return {violation["file"] for violation in list_failures(runshelf, *arguments)}


def make_spans_showing(line):
    """Return one span for each way in which a page renders text, each with `line` in it."""
    return [
        make_span(0, kind="prompt", name="a", detail=f"a\n{line}"),
        make_span(0, kind="read", file="a.py", content=make_read_content("a", line)),
        make_span(0, kind="write", file="a.py", content=make_change_content("-a", f"+{line}")),
        make_span(0, args=make_args(command=f"a\n{line}")),
        make_span(0, content=make_output_content("a", line)),
    ]


@pytest.mark.parametrize(
    ("body", "other_files"),
    [
        (f"<span>Bash</span><span>{TOKEN}</span>", {}),
        (f'<p title="{TOKEN}">a</p>', {}),
        (make_chunk(f"<pre>{TOKEN[:9]}<b>{TOKEN[9:20]}</b>{TOKEN[20:]}</pre>"), {}),
        (make_chunk(f"<dl><dt>password</dt><dd>{TOKEN[8:]}</dd></dl>"), {}),
        (make_chunk(json.dumps({"rows": [f"a\n{TOKEN}"]})), {}),
        (make_chunk(f"term\n{TOKEN}"), {}),
        (f'<script type="application/json">{{"a": "\\u0067{TOKEN[1:]}"}}</script>', {}),
        ("", {"report.json": json.dumps(make_report([make_span(0, content=make_output_content("a", TOKEN))]))}),
        ("", {"feed.xml": f"<feed><title>{TOKEN}</title></feed>"}),
        ("", {".env": f"KEY={TOKEN}"}),
        ("", {"index.md": f'password = "{TOKEN[8:]}"'}),
        ("", {f"{TOKEN}/a.txt": ""}),
        ("", {"other.html": make_page(script=f"go('{TOKEN}')")}),
    ],
)
def test_secret_fails_in_any_part_of_a_site(runshelf, body, other_files):
    for violation in check_site(runshelf, make_page(body), other_files):
        assert re.match(r"secret: .* contains a secret \([a-z-]+\)", violation)


def test_allowed_value_and_literal_in_markup_pass(runshelf):
    Path("site.toml").write_text(f'[screen]\nliterals = ["order"]\nallow = ["{TOKEN}"]')
    assert check_site(runshelf, make_page(f'<p class="order">{TOKEN}</p>'), status=0) == []


def test_literal_fails_and_is_located_by_preceding_text(runshelf):
    Path("site.toml").write_text('[screen]\nliterals = ["Bluebird"]')
    violations = check_site(runshelf, make_page("<p>a</p>Project Bluebird"))
    assert violations == ["secret: its text contains a secret (literal) after `Project`"]


@pytest.mark.parametrize("line", [f'password = "{TOKEN[8:]}"', f"{TOKEN[:9]}\x1b[1m{TOKEN[9:]}"])
def test_unscreened_secret_fails_in_each_rendering(runshelf, line):
    reports = [make_report([span], f"s{number}") for number, span in enumerate(make_spans_showing(line))]
    store_documents(*reports)
    runshelf("build", "--no-screen")
    assert list_failed_files(runshelf) >= {f"sessions/{report['session_id']}/report.html" for report in reports}


def test_secret_in_a_call_is_located_by_its_link(runshelf):
    store_documents(make_report([make_span(0), make_span(7, content=make_output_content(TOKEN))]))
    runshelf("build", "--no-screen")
    messages = [violation["message"] for violation in list_failures(runshelf)]
    assert "the call at #trace:7 contains a secret (github-token)" in "\n".join(messages)


def test_truncated_mask_passes(runshelf):
    masks = ["[masked:password]"[:length] + "…" for length in range(1, 17)]
    body = "".join(f'<p>password = "{mask}</p><p>Cookie: sid={mask}</p><p>postgres://me:{mask}</p>' for mask in masks)
    assert check_site(runshelf, make_page(body), status=0) == []


def test_home_directory_is_a_warning(runshelf):
    Path("page.html").write_text(make_page(make_chunk("<p>/home/pat/code</p>")))
    assert "warning: page.html: contains the path of a home directory" in runshelf("check", "page.html").err


@pytest.mark.parametrize(
    ("first_text", "second_text"),
    [
        (make_private_key_lines()[0], "ls Containers/4KT7ZQ2W9X.com.example"),
        ("Enter the password:", "hunter2x!"),
        ("Authorization: Bearer", "a1b2c3d4e5f6a7b8c9d0a1b2c3d4e5f6"),
    ],
)
def test_text_of_adjacent_calls_is_not_joined(runshelf, first_text, second_text):
    texts = (first_text, second_text)
    store_documents(
        make_report([make_span(i, name=text, content=make_output_content(text)) for i, text in enumerate(texts)])
    )
    Path("site.toml").write_text(ALL_DOWNLOADS)
    runshelf("screen", "--check", "content")
    runshelf("build")
    assert "no faults" in runshelf("check").err


def test_truncated_placeholder_passes(runshelf):
    # Only its ending makes this a placeholder, and some of the titles lose that ending in an excerpt.
    placeholder = "ghp_" + make_random_text(36, HEX) + "_EXAMPLE"
    prompts = ["a" * padding + f" {placeholder}" for padding in range(10, 125, 6)]
    store_documents(
        *(
            make_report([make_span(0, kind="prompt", name=prompt, detail=prompt)], f"s{number}")
            for number, prompt in enumerate(prompts)
        )
    )
    runshelf("screen", "--check", "content")
    runshelf("build")
    assert "no faults" in runshelf("check").err


def test_token_that_bypassed_screening_fails_in_each_rendering(runshelf):
    reports = [make_report([span], f"s{number}") for number, span in enumerate(make_spans_showing(TOKEN))]
    store_documents(*reports)
    Path("other.toml").write_text(f'[screen]\nallow = ["{TOKEN}"]')
    runshelf("build", "--config", "other.toml")
    assert list_failed_files(runshelf) >= {f"sessions/{report['session_id']}/report.html" for report in reports}


def test_literal_added_after_the_build_fails(runshelf):
    store_documents(make_report([make_span(0, name="Project Bluebird")]))
    runshelf("build")
    Path("site.toml").write_text('[screen]\nliterals = ["Bluebird"]')
    assert "sessions/s1/report.html" in list_failed_files(runshelf)


def test_page_edited_after_the_build_gets_all_rules(runshelf):
    store_documents(make_report())
    runshelf("build")
    index = Path("public/index.html")
    index.write_text(index.read_text().replace("</body>", '<p>password = "hunter2x!"</p></body>'))
    assert list_failed_files(runshelf) == {"index.html"}


@pytest.fixture
def content_with_secrets(monkeypatch):
    monkeypatch.setattr("runshelf.common.process_pool._BATCH_BYTES", 0)
    prompt = f"Use `{TOKEN}`, as [this](docs/a.md) and [that](#b) say"
    command = f"curl -H 'Authorization: Bearer {TOKEN}' https://example.invalid"
    html_source = make_read_content('<img src="a.png" onload="go()">', "token = get_token()")
    spans = [
        make_span(0, kind="prompt", name=f"Use {TOKEN}", detail=prompt),
        make_span(1, args=make_args(password=TOKEN[8:], command=command)),
        make_span(2, kind="read", file="a.html", content=html_source),
        make_span(3, kind="write", file="a.py", content=make_change_content("-key = None", f'+key = "{TOKEN}"')),
    ]
    save_json(Path("content/a.json"), make_report(spans))
    save_json(Path("content/b.json"), make_bundle())
    Path("site.toml").write_text(ALL_DOWNLOADS)


def test_screened_archive_passes_as_a_whole_and_page_by_page(runshelf, content_with_secrets):
    runshelf("build")
    assert "no faults" in runshelf("check", "--jobs", 2).err
    for path in Path("public").rglob("*.html"):
        assert "Checked 1 page" in runshelf("check", path).err


def test_unscreened_archive_fails_in_pages_and_downloads(runshelf, content_with_secrets):
    runshelf("build", "--no-screen")
    session_files = (f"sessions/s1/report.{suffix}" for suffix in ("html", "json", "otlp.json", "chrome.json", "md"))
    assert list_failed_files(runshelf, "--jobs", 2) >= {"index.html", "search.html", "feed.xml", *session_files}
