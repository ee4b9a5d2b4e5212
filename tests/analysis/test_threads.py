import pytest

from runshelf.analysis.threads import build_session_history, find_threads
from runshelf.schema.document import validate_document

from support.archive import make_session_with_usage


def find_threads_in(*trees):
    return find_threads([build_session_history(validate_document(tree).model) for tree in trees])


@pytest.mark.parametrize("batch_size", [2, 50_000])
def test_sessions_with_a_common_step_form_a_thread_with_the_original_first(monkeypatch, batch_size):
    monkeypatch.setattr("runshelf.analysis.threads._KEY_BATCH_SIZE", batch_size)
    threads = find_threads_in(
        make_session_with_usage("late", "ef"),
        make_session_with_usage("long", "abcde"),
        make_session_with_usage("short", "ab"),
        make_session_with_usage("other", "xy"),
    )
    assert threads == [["short", "long", "late"]]


def test_equal_step_ids_at_different_times_form_no_thread():
    assert find_threads_in(make_session_with_usage("a", "abc"), make_session_with_usage("b", "abc", hours=1)) == []


def test_synthetic_timestamps_form_no_thread():
    sessions = [make_session_with_usage(session_id, "abc", gaps=["times"]) for session_id in ("a", "b")]
    assert find_threads_in(*sessions) == []


def test_fork_follows_its_parent_even_if_it_is_shorter():
    fork = make_session_with_usage("fork", "a", forked_from="parent")
    assert find_threads_in(fork, make_session_with_usage("parent", "bcd")) == [["parent", "fork"]]


def test_forks_of_a_missing_session_form_a_thread():
    forks = [make_session_with_usage(session_id, session_id, forked_from="missing") for session_id in ("a", "b")]
    assert find_threads_in(*forks) == [["a", "b"]]
