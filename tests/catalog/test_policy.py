"""Which sessions are published: exclusions, draft notes, threads and project aliases."""

import json
from pathlib import Path

import pytest

from runshelf.catalog.catalog import get_catalog_cache_directory
from runshelf.config.settings import Settings

from support.archive import (
    make_session,
    make_session_with_usage,
    read_all_text,
    read_page,
    read_page_metrics,
    store_documents,
    write_note,
    write_text_file,
)

UUID = "4b1d0c9e-7a55-4f0e-9d3c-2f6a8e1b5c70"
ALIASES = '[aliases]\n"1" = "cli"\n"cli-*" = "cli"\n"cli-docs*" = "docs"\n'


def list_published(kind="sessions"):
    return {path.name for path in Path("public", kind).glob("*")}


@pytest.mark.parametrize("name", [UUID, UUID.upper(), UUID[:8]])
@pytest.mark.parametrize("rule", ["draft", "setting"])
def test_rule_accepts_each_spelling_of_a_uuid(build, rule, name):
    store_documents(make_session(UUID, "Bandicoot"), make_session("a"))
    if rule == "draft":
        write_note("draft.md", session=name, draft=True)
    else:
        write_text_file("site.toml", f'exclude.sessions = ["{name}"]')
    assert build()["held_back"] == 1
    assert "Bandicoot" not in read_all_text()


def test_project_pattern_ignores_case_and_unicode_normalization(build):
    store_documents(make_session("a", project="Cafe\u0301-web"))
    write_text_file("site.toml", 'exclude.projects = ["caf\u00e9-*"]')
    assert build()["held_back"] == 1


def test_project_pattern_matches_the_parent_directories_of_a_session(build):
    store_documents(
        make_session_with_usage("inner", "a", "backend", folders=["backend", "client-acme"]),
        make_session_with_usage("unrelated", "b", folders=["demo"]),
    )
    write_text_file("site.toml", 'exclude.projects = ["client-*"]')
    build()
    assert list_published() == {"unrelated"}


def test_excluding_every_session_empties_the_archive(build):
    store_documents(make_session("a"), make_session("b"))
    build()
    write_text_file("site.toml", 'exclude.projects = ["*"]')
    build()
    assert read_page_metrics("index.html") == {"Sessions": "0"}
    assert not Path("public/sessions").exists()


def test_symlinked_note_stops_the_build(runshelf):
    store_documents(make_session("a"))
    Path("content/draft.md").symlink_to(write_text_file("draft.md", '+++\nsession = "a"\ndraft = true\n+++').resolve())
    assert "draft.md: a symbolic link" in runshelf("build", status=1).err
    assert not Path("public").exists()


@pytest.fixture
def thread(sandbox):
    """Store a thread of three sessions, the last in another project, and one unrelated session."""
    store_documents(
        make_session_with_usage("first", "ab"),
        make_session_with_usage("second", "abc"),
        make_session_with_usage("third", "cd", "moved"),
        make_session_with_usage("unrelated", "x"),
    )


@pytest.mark.parametrize("draft_id", ["first", "second", "third"])
def test_draft_excludes_its_entire_thread(build, thread, draft_id):
    build()
    write_note("draft.md", session=draft_id, draft=True)
    assert build()["held_back"] == 3
    assert list_published() == {"unrelated"}
    assert "Title of second" not in read_all_text()


@pytest.mark.parametrize("draft_id", ["first", "second", "third"])
def test_every_build_warns_about_sessions_excluded_with_their_thread(build, thread, draft_id):
    write_note("draft.md", session=draft_id, draft=True)
    first_result, cached_result = build(), build()
    assert len(first_result["warnings"]) == 2
    assert all(f"shares history with {draft_id}," in warning for warning in first_result["warnings"])
    assert (cached_result["warnings"], cached_result["held_back"]) == (first_result["warnings"], 3)


def test_deleting_a_draft_publishes_its_thread_again(build, thread):
    draft_path = write_note("draft.md", session="second", draft=True)
    build()
    draft_path.unlink()
    assert build()["warnings"] == []
    assert list_published() == {"first", "second", "third", "unrelated"}


def test_allow_overrides_a_thread_exclusion_but_not_a_direct_one(build, thread):
    write_text_file("site.toml", 'exclude = { sessions = ["first"], allow = ["first", "third"] }')
    (warning,) = build()["warnings"]
    assert list_published() == {"third", "unrelated"}
    assert "session second" in warning


def test_fork_of_an_excluded_session_that_was_never_stored_is_excluded(build):
    store_documents(make_session_with_usage("fork", "a", forked_from="unseen"))
    write_text_file("site.toml", 'exclude.sessions = ["unseen"]')
    assert "session fork shares history with unseen" in build()["warnings"][0]
    assert list_published() == set()


def test_thread_is_excluded_after_the_cache_loses_a_history(build, thread):
    build()
    cache_files = get_catalog_cache_directory(Settings(), screened=True).iterdir()
    (history_path,) = (path for path in cache_files if path.read_bytes()[4:].startswith(b'["first",null'))
    history_path.unlink()
    write_text_file("site.toml", 'exclude.sessions = ["first"]')
    assert build()["held_back"] == 3


def test_aliases_merge_projects_without_changing_stored_documents(build):
    store_documents(
        make_session_with_usage("a", "a", "1"),
        make_session_with_usage("b", "b", "CLI-spike"),
        make_session_with_usage("c", "c", "cli-docs-2"),
        make_session_with_usage("d", "d", "web"),
    )
    stored_bytes = Path("content/b.json").read_bytes()
    build()
    write_text_file("site.toml", f'downloads = ["report"]\n{ALIASES}')
    build()
    assert list_published("projects") == {"cli", "docs", "web"}
    assert "spike" not in read_all_text()
    assert json.loads(read_page("sessions/b/report.json"))["project"]["name"] == "cli"
    assert Path("content/b.json").read_bytes() == stored_bytes


@pytest.mark.parametrize("pattern", ["1", "cli"])
def test_project_pattern_matches_both_the_stored_name_and_its_alias(build, pattern):
    store_documents(
        make_session_with_usage("a", "a", "1"),
        make_session_with_usage("inner", "b", "api", folders=["api", "1"]),
        make_session_with_usage("c", "c", "web"),
    )
    write_text_file("site.toml", f'exclude.projects = ["{pattern}"]\n{ALIASES}')
    assert build()["held_back"] == 2
    assert list_published("projects") == {"web"}
