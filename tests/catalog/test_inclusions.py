"""The `[include]` table, which publishes only the sessions that it names."""

from pathlib import Path

import pytest

from support.archive import (
    make_session,
    make_session_with_usage,
    read_all_text,
    read_files,
    store_documents,
    write_note,
    write_text_file,
)
from support.documents import make_bundle
from support.logs import ClaudeLog

UUID = "4b1d0c9e-0000-4000-8000-000000000000"


def write_include(rules):
    write_text_file("site.toml", f"[include]\n{rules}\n")


@pytest.fixture
def sessions():
    store_documents(
        make_session(UUID, project="other"),
        make_session("byproject", project="Open-API", runshelf={"version": 2, "folders": ["work"]}),
        make_session("bylabel", project="other", runshelf={"version": 2, "labels": {"publish": "yes"}}),
        make_session("private", project="other", runshelf={"version": 2, "labels": {"publish": "no"}}),
    )


@pytest.mark.parametrize(
    ("rules", "expected_ids"),
    [
        ('sessions = ["4b1d0c9e"]', [UUID]),
        ('projects = ["open-*"]', ["byproject"]),
        ('projects = ["public"]\n[aliases]\nOpen-API = "public"', ["byproject"]),
        ('labels = ["publish=yes"]', ["bylabel"]),
        ('projects = ["open-*"]\nlabels = ["publish=yes"]', ["bylabel", "byproject"]),
        ('projects = ["other"]\n[exclude]\nsessions = ["private"]', [UUID, "bylabel"]),
        ('projects = ["work"]', []),
        ("", []),
    ],
)
def test_only_the_named_sessions_are_published(build, answer, sessions, rules, expected_ids):
    write_include(rules)
    build()
    assert sorted(path.name for path in Path("public").glob("sessions/*")) == expected_ids
    assert sorted(session["id"] for session in answer("list")) == expected_ids


def test_the_archive_is_the_same_as_one_without_the_unselected_sessions(build):
    task = {"labels": {"task": "sorting"}}
    store_documents(make_session_with_usage("shown", "ab", "open", **task))
    build("-o", "expected")
    store_documents(make_session_with_usage("hidden", "xyz", "closed", failures=2, hours=50, **task))
    write_note("remark.md", "A remark", session="hidden")
    build()
    write_include('projects = ["open"]')
    build()
    assert read_files() == read_files("expected")


def test_a_note_loses_its_link_to_an_unselected_session(build, sessions):
    write_include('sessions = ["bylabel"]')
    write_note("guide.md", "See [this run](sessions/private/report.html).")
    build()
    assert "private" not in read_all_text()


def test_a_query_refuses_an_unselected_session(runshelf, sessions):
    write_include('sessions = ["bylabel"]')
    assert "[include]" in runshelf("show", "private", status=1).err


def test_every_document_of_a_selected_session_is_published(build, sessions):
    store_documents(make_bundle(root_id="bylabel"), directory="content/bundles")
    write_include('labels = ["publish=yes"]')
    build()
    assert Path("public/sessions/bylabel/share.html").is_file()


def test_widening_the_rules_publishes_a_session_that_was_indexed_before(build, answer, sessions):
    write_include('sessions = ["bylabel"]')
    build()
    write_include('sessions = ["bylabel", "private"]')
    assert [match["session"] for match in answer("search", "Title of private")] == ["private"]
    build()
    assert Path("public/sessions/private/report.html").is_file()


def test_import_stores_an_unselected_session(runshelf):
    write_include('projects = ["other"]')
    runshelf("import", ClaudeLog("s1").add_user("Fix the parser").save(Path("logs")))
    assert Path("content/demo/s1.json").is_file()


def test_a_selected_session_that_repeats_an_unselected_one_is_reported(build):
    store_documents(make_session_with_usage("first", "ab"), make_session_with_usage("resumed", "abc"))
    write_include('sessions = ["resumed"]')
    summary = build()
    assert summary["sessions"] == 1
    (warning,) = summary["warnings"]
    assert warning.startswith("session resumed is published and shares history with first")


def test_a_rule_that_matches_nothing_is_reported(build, sessions):
    write_include('labels = ["publish=yse"]')
    assert build()["warnings"] == ['site.toml: the `[include]` entry "publish=yse" matches no stored session']


@pytest.mark.parametrize(
    ("rules", "expected_message"),
    [
        ('sessions = ["*"]', "is a pattern"),
        ('labels = ["publish"]', "KEY=VALUE"),
        ('project = ["a"]', "did you mean `include.projects`"),
    ],
)
def test_an_invalid_rule_is_refused(runshelf, sessions, rules, expected_message):
    write_include(rules)
    assert expected_message in runshelf("build", status=1).err
