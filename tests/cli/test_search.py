"""`search` with pasted lines and with notes."""

import pytest

from support.archive import make_session, store_documents, write_note
from support.documents import make_output_content


@pytest.mark.parametrize(
    "line",
    [
        "flag provided but not defined: -race",
        "unknown option -race",
        "open /home/quimby/kiln/door.py: no such file",
        "cannot access '/Users/quimby': denied",
        r"missing C:\Users\quimby\kiln\door.py",
        "cannot lock refs/heads/quimby/fix in /home/quimby/kiln",
        "GET /home/runner/status",
    ],
)
def test_a_pasted_line_finds_its_call(answer, line):
    tree = make_session("a", failures=1)
    tree["spans"][1]["content"] = make_output_content(line)
    store_documents(tree, make_session("b"))
    assert [(match["session"], match["span"]) for match in answer("search", line)] == [("a", 1)]


@pytest.mark.parametrize("is_built", [False, True])
@pytest.mark.parametrize("query", ["kiln_door", "N_DO", "straße", "οδος", "οδοσ.a"])
def test_query_ignores_case_with_and_without_a_build(answer, runshelf, is_built, query):
    tree = make_session("a", failures=1)
    tree["spans"][1]["content"] = make_output_content("open_Kiln_DOOR Straße ΟΔΟΣ ΟΔΟΣ.A")
    store_documents(tree, make_session("b"))
    if is_built:
        runshelf("build")
    assert [(match["session"], match["span"]) for match in answer("search", query)] == [("a", 1)]


@pytest.mark.parametrize("query", ["300k", "i\u0307zmir", "zmir 300K"])
def test_a_capital_beyond_ascii_matches_its_ascii_lower_case(answer, query):
    tree = make_session("a", failures=1)
    tree["spans"][1]["content"] = make_output_content("\u0130ZMIR 300\u212a")
    store_documents(tree)
    assert [match["span"] for match in answer("search", query)] == [1]


@pytest.fixture
def notes():
    store_documents(make_session("a"), make_session("b"))
    write_note("lessons.md", "Intro.\n\nThe kiln cracks.")
    write_note("about-a.md", "This kiln run was slow.", session="a")
    write_note("draft.md", "A kiln draft.", draft=True)


def test_published_notes_are_found(answer, notes):
    matches = [(match["session"], match["text"], match["page"]) for match in answer("search", "kiln")]
    assert matches == [
        (None, "The kiln cracks.", "public/notes/lessons.html"),
        ("a", "This kiln run was slow.", "public/sessions/a/index.html"),
    ]


def test_a_filter_leaves_out_the_notes_of_no_session(answer, notes):
    assert [match["session"] for match in answer("search", "kiln", "--project", "demo")] == ["a"]


def test_a_note_of_no_session_is_printed(runshelf, notes):
    assert b"note\n  The kiln cracks." in runshelf("search", "cracks").out
