"""The effects of site.toml on the built pages."""

import json
from pathlib import Path
from xml.etree import ElementTree

import pytest

from support.archive import make_session, read_all_text, read_files, read_page, store_documents, write_text_file
from support.documents import make_output_content, make_report, make_span, make_write, save_json

TOKEN = "gh" + "p_" + "Zq8Lm3Xv7Rt2Kp9Wn4Hs6Jd1Fb5Gc0Ya8Ue3"
ATOM_NAMESPACES = {"": "http://www.w3.org/2005/Atom"}


@pytest.fixture(autouse=True)
def content(sandbox):
    store_documents(make_session("a", "Aardvark"), make_session("b", "Bandicoot", hours=1))


def test_downloads_and_the_feed_are_off_by_default(build):
    build()
    assert not list(Path("public/sessions").rglob("*.json"))
    assert "feed.xml" not in read_files()


@pytest.mark.parametrize(
    ("download_format", "file_name", "json_key"),
    [
        ("report", "report.json", "spans"),
        ("otlp", "report.otlp.json", "resourceSpans"),
        ("chrome", "report.chrome.json", "traceEvents"),
    ],
)
def test_enabled_download_is_screened_and_linked(build, download_format, file_name, json_key):
    store_documents(make_report([make_span(0, name=f"Bash echo {TOKEN}")]))
    build()
    write_text_file("site.toml", f'downloads = ["{download_format}"]')
    build()
    assert json_key in json.loads(read_page(f"sessions/s1/{file_name}"))
    assert file_name in read_page("sessions/s1/index.html")
    assert TOKEN not in read_all_text()


@pytest.fixture
def large_report_path():
    span = make_span(0, kind="read", content=make_output_content(*["zebra"] * 2000))
    return save_json(Path("content/large.json"), make_report([span]))


def test_max_report_bytes_truncates_the_output_but_not_the_stored_document(build, large_report_path):
    write_text_file("site.toml", "max_report_bytes = 3000")
    assert build()["warnings"] == []
    assert "zebra" not in read_all_text()
    assert "zebra" in large_report_path.read_text()


def test_every_build_warns_about_a_report_that_exceeds_max_report_bytes(build, large_report_path):
    write_text_file("site.toml", "max_report_bytes = 10")
    for _ in range(2):
        assert any("large.json: larger than max_report_bytes (10)" in warning for warning in build()["warnings"])


def test_times_follow_the_time_zone(build):
    build()
    assert "2026-09-21 14:13" in read_page("index.html")
    write_text_file("site.toml", 'timezone = "Asia/Tokyo"')
    build()
    assert "2026-09-21 23:13" in read_page("index.html")


def test_pages_are_noindex_unless_indexable_is_set(build):
    build()
    assert all(b"noindex" in data for name, data in read_files().items() if name.endswith(".html"))
    write_text_file("site.toml", "indexable = true")
    build()
    assert "noindex" not in read_all_text()


def test_commits_link_to_a_review_that_links_to_the_configured_repository(build):
    sha = "ab12" * 10
    store_documents(make_session("a", writes=[make_write(1, "a.py", landed={"state": "verified", "commits": [sha]})]))
    write_text_file("site.toml", 'repositories.demo = "https://example.org/team/demo"')
    build()
    assert "projects/demo/reviews.html#ab12ab1" in read_page("sessions/a/index.html")
    assert "reviews/demo-commit-ab12ab1.html" in read_page("projects/demo/index.html")
    assert f"https://example.org/team/demo/commit/{sha}" in read_page("reviews/demo-commit-ab12ab1.html")


def test_misspelled_project_in_repositories_gets_a_warning(build):
    write_text_file("site.toml", '[repositories]\ndemos = "https://example.org/a"\ntheme = "https://example.org/b"')
    assert build()["warnings"] == ["site.toml: `repositories` has demos, which is not a project; did you mean demo?"]


def test_base_url_enables_an_atom_feed_with_the_newest_session_first(build):
    store_documents(make_session("c", "<b>&\x00\uffff]]>", hours=2))
    write_text_file("site.toml", 'base_url = "https://example.org/runs"')
    build()
    feed = ElementTree.parse("public/feed.xml").getroot()
    titles = [title.text for title in feed.findall("entry/title", ATOM_NAMESPACES)]
    assert titles == ["<b>&␀\ufffd]]>", "Bandicoot", "Aardvark"]
    assert feed.find("entry/link", ATOM_NAMESPACES).get("href") == "https://example.org/runs/sessions/c/index.html"
    assert feed.findtext("updated", namespaces=ATOM_NAMESPACES) == "2026-09-21T16:13:21Z"


def test_feed_ids_do_not_depend_on_base_url(build):
    def build_feed_ids(base_url):
        write_text_file("site.toml", f'base_url = "{base_url}"')
        build()
        return [element.text for element in ElementTree.parse("public/feed.xml").findall(".//id", ATOM_NAMESPACES)]

    feed_ids = build_feed_ids("https://example.org/runs")
    assert len(set(feed_ids)) == 3
    assert build_feed_ids("https://example.net/") == feed_ids


@pytest.mark.parametrize("has_previous_build", [False, True])
def test_missing_theme_directory_stops_the_build(runshelf, build, has_previous_build):
    if has_previous_build:
        build()
    previous_files = read_files()
    write_text_file("site.toml", 'theme = "typo"')
    assert 'theme "typo": there is no such theme directory' in runshelf("build", status=1).err
    assert read_files() == previous_files
