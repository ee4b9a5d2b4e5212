"""Totals over sessions count each step of a thread once."""

import pytest

from support.archive import make_session, make_session_with_usage, read_page, read_page_metrics, store_documents
from support.documents import make_bundle


@pytest.fixture
def built_thread(build):
    """Build a thread of three sessions, each repeating the one before. The last is in another project."""
    store_documents(
        make_session_with_usage("first", "abc", failures=1),
        make_session_with_usage("second", "abcde", failures=1),
        make_session_with_usage("third", "abcdef", "moved", failures=1),
    )
    build()


def test_session_metrics_include_repeated_steps(built_thread):
    assert read_page_metrics("sessions/second/index.html")["Calls"] == "5"


def test_project_totals_count_repeated_steps_once(built_thread):
    expected = {"Sessions": "2", "Calls": "5", "Failures": "1", "Lines": "+4 −8", "Tokens": "50"}
    assert read_page_metrics("projects/demo/index.html") == expected
    assert read_page_metrics("projects/moved/index.html")["Calls"] == "6"


def test_archive_totals_count_steps_repeated_across_projects_once(built_thread):
    expected = {"Sessions": "3", "Calls": "6", "Failures": "1", "Lines": "+5 −10", "Tokens": "60"}
    assert read_page_metrics("index.html") == expected


def test_unrelated_sessions_with_equal_call_ids_both_count(build):
    store_documents(make_session_with_usage("first", "ab"), make_session_with_usage("second", "ab", hours=1))
    build()
    metrics = read_page_metrics("index.html")
    assert (metrics["Calls"], metrics["Tokens"]) == ("4", "40")


def test_failure_recorded_only_by_the_resumed_session_counts(build):
    store_documents(make_session_with_usage("first", "a"), make_session_with_usage("second", "a", failures=1))
    build()
    metrics = read_page_metrics("index.html")
    assert (metrics["Calls"], metrics["Failures"]) == ("1", "1")


def test_cost_is_hidden_if_no_session_has_one(build):
    store_documents(make_session("a"), make_bundle())
    build()
    assert "Cost" not in read_page_metrics("index.html")


def test_cost_is_a_lower_bound_if_only_some_sessions_have_one(build):
    free_bundle = make_bundle(root_id="free")
    free_bundle["totals"]["cost_usd"] = 0
    store_documents(make_session("a"), make_bundle(), free_bundle)
    build()
    assert read_page_metrics("index.html")["Cost"] == "at least $0.00"
    assert "from 1 session<" in read_page("index.html")
