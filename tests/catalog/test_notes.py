"""Notes: their front matter, pages, links and screening."""

import re
from pathlib import Path

import pytest

from support.archive import make_session, read_all_text, read_page, store_documents, write_note, write_text_file
from support.documents import save_json

UUID = "4b1d0c9e-7a55-4f0e-9d3c-2f6a8e1b5c70"
TOKEN = "gh" + "p_" + "Zq8Lm3Xv7Rt2Kp9Wn4Hs6Jd1Fb5Gc0Ya8Ue3"


@pytest.fixture(autouse=True)
def content(sandbox):
    store_documents(make_session("a", "Aardvark"))
    save_json(Path("content/long.json"), make_session(UUID, "Bandicoot", hours=1))


def find_link_urls(page_path):
    """Return the URLs of the links whose text is "link"."""
    return re.findall(r'href="?([^" >]+)[^>]*>link<', page_path.read_text())


def test_index_note_is_shown_on_the_home_page(build):
    write_note("index.md", "Runs of **our** team.")
    assert build()["notes"] == 0
    assert "<strong>our</strong>" in read_page("index.html")


def test_other_notes_become_pages_that_the_home_page_lists(build):
    write_note("about.md", "# How we work\n\nSlowly.")
    write_note("Guides/Set up.md", "Steps", title="Setting up", tags=["howto"])
    assert build()["notes"] == 2
    assert "How we work" in read_page("index.html")
    assert "Setting up" in read_page("index.html")
    assert read_page("notes/about.html").count("<h1>") == 1


def test_draft_note_is_not_published(build):
    write_note("secret.md", "Unready", draft=True)
    assert build()["notes"] == 0
    assert "Unready" not in read_all_text()


def test_links_resolve_only_to_published_notes_and_pages(build):
    urls = ["two.md", "../top.md", "/index.md", "sessions/a/report.html#writes", "draft.md", "../../x", "javascript:a"]
    write_note("guide/one.md", " ".join(f"[link]({url})" for url in urls))
    write_note("guide/two.md", "Two")
    write_note("guide/draft.md", draft=True)
    write_note("top.md", "Top")
    build()
    (first_page,) = Path("public/notes").glob("guide-one.*")
    (second_page,) = Path("public/notes").glob("guide-two.*")
    assert find_link_urls(first_page) == [
        f"../notes/{second_page.name}",
        "../notes/top.html",
        "../index.html",
        "../sessions/a/report.html#writes",
    ]


@pytest.fixture
def linked_page(build):
    """Build a note and a session note that link to each other, and return the path of the former's page."""
    write_note("team/remark.md", "[link](list.md) [link](#trace:1)", session="a")
    write_note("team/list.md", "[link](remark.md) [link](../sessions/a/report.html#writes) [link](/search.html?q=x)")
    build()
    (page_path,) = Path("public/notes").iterdir()
    return page_path


def test_links_to_and_from_a_session_note_resolve(linked_page):
    assert find_link_urls(linked_page) == [
        "../sessions/a/index.html",
        "../sessions/a/report.html#writes",
        "../search.html?q=x",
    ]
    session_page = Path("public/sessions/a/index.html")
    assert find_link_urls(session_page) == [f"../../notes/{linked_page.name}", "report.html#trace:1"]


def test_links_to_a_session_are_removed_when_it_is_excluded(runshelf, build, linked_page):
    write_text_file("site.toml", 'exclude.sessions = ["a"]')
    build()
    assert find_link_urls(linked_page) == ["../search.html?q=x"]
    runshelf("check")


@pytest.mark.parametrize("is_stored", [True, False])
def test_link_to_an_excluded_session_does_not_publish_its_id(build, is_stored):
    if not is_stored:
        Path("content/long.json").unlink()
    text = (
        f"See [{UUID[:8]}](sessions/{UUID}/report.html#trace:1), [its file](demo/{UUID}.json) and [this][ref].\n\n"
        f"[ref]: https://example.org/sessions/{UUID}/index.html\n\nLogs are in `~/.tool/sessions/2026/`."
    )
    write_note("page.md", text)
    write_note("remark.md", text, session="a")
    write_text_file("site.toml", f'exclude.sessions = ["{UUID[:8]}"]')
    build()
    assert UUID[:8] not in read_all_text()
    assert "~/.tool/sessions/2026/" in read_page("notes/page.html")


def test_front_matter_inside_a_code_block_is_ordinary_text(build):
    write_note("how.md", "Write:\n\n```toml\n+++\ndraft = true\n+++\n```\n")
    assert build()["notes"] == 1


def test_session_note_sets_the_title_tags_and_commentary(build):
    write_note("remark.md", "It went *well*.", session="a", title="The big fix", tags=["parser"])
    build()
    for page in ("index.html", "projects/demo/index.html", "sessions/a/index.html", "sessions/a/report.html"):
        assert "The big fix" in read_page(page)
    assert ">parser<" in read_page("index.html")
    assert "<em>well</em>" in read_page("sessions/a/index.html")
    assert not Path("public/notes").exists()


def test_note_that_names_an_unknown_session_gets_a_warning(build):
    write_note("draft.md", session="typo", draft=True)
    (warning,) = build()["warnings"]
    assert "draft.md" in warning
    assert "excludes nothing" in warning


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b'+++\nsession = "a"\ndraft = yes\n+++\n', "line 3"),
        (b'+++\nsession = "a"\ndrafts = true\n+++\n', "did you mean `draft`"),
        (b'+++\nsession = "a"\ndraft = "true"\n+++\n', "`draft` must be true or false"),
        (b'+++\nsession = "a"\ndraft = true\n', "between two lines"),
        (b"---\nsession: a\ndraft: true\n---\n", "must be TOML"),
        (b"---\n# comment\nsession: a\ndraft: true\n---\n", "must be TOML"),
        (b'session = "a"\ndraft = true\n', "must be TOML"),
        (b'# Heading\n\n+++\nsession = "a"\ndraft = true\n+++\n', "at the very top"),
        (b'+++\nsession = "a"\n+++\ndraft = true\n', "at the very top"),
        (b"session: a\ndraft: true\n", "at the very top"),
        (b"caf\xe9 au lait", "UTF-8"),
    ],
)
def test_invalid_note_stops_the_build_before_it_writes(runshelf, data, message):
    Path("content/n.md").write_bytes(data)
    error = runshelf("build", status=1).err
    assert "n.md" in error
    assert message in error
    assert not Path("public").exists()


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_note_in_a_windows_encoding_is_read(build, encoding):
    Path("content/Draft.MD").write_bytes('\r\n+++ \r\nsession = "a"\r\ndraft = true\r\n+++'.encode(encoding))
    assert build()["held_back"] == 1


def test_notes_titles_and_file_names_are_screened(runshelf):
    write_text_file(
        "site.toml", 'title = "Runs for initech"\nbase_url = "https://example.org"\nscreen.literals = ["initech"]'
    )
    write_note("initech.md", f"Use {TOKEN}", tags=["initech"])
    write_note("remark.md", "For initech", session="initech-1", title=f"Key {TOKEN}")
    store_documents(make_session("initech-1", project="initech"))
    messages = runshelf("build").err
    published_text = read_all_text().lower()
    assert "initech" not in published_text
    assert TOKEN.lower() not in published_text
    assert "Key [masked:" in read_page("index.html")
    assert "To clean a note, edit it." in messages
    assert TOKEN not in messages


@pytest.mark.parametrize(
    "target",
    ["failures.html#cause-1", "projects/demo/failures.html", "comparisons/index.html", "comparisons/task-kiln.html"],
)
def test_note_links_to_the_failures_and_comparison_pages(build, target):
    extras = {"version": 2, "labels": {"task": "kiln"}}
    store_documents(*(make_session(name, failures=1, hours=ord(name), runshelf=extras) for name in "xy"))
    write_note("lessons.md", f"[link]({target})")
    build()
    assert find_link_urls(Path("public/notes/lessons.html")) == [f"../{target}"]
