"""Importing a log again after it has grown or shrunk."""

import copy
import shutil
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from runshelf.common.errors import Refusal
from runshelf.schema.document import validate_document

from support.documents import save_json
from support.imports import LOG_DIRECTORY, PHASES, STORED_PATH, make_grown_log, make_short_log, read_stored
from support.logs import ClaudeLog


def test_grown_log_gives_the_same_document_as_a_first_import(import_log):
    import_log(make_short_log())
    assert "1 updated" in import_log(make_grown_log())
    updated = read_stored()
    shutil.rmtree("content")
    import_log(make_grown_log())
    assert read_stored() == updated


@pytest.mark.parametrize("options", [(), ("--force",)])
@pytest.mark.parametrize("remaining_lines", [slice(0, 6), slice(4, None), slice(0, 2)])
def test_truncated_log_changes_nothing(import_log, remaining_lines, options):
    log = make_grown_log()
    import_log(log)
    expected = STORED_PATH.read_bytes()
    log.lines = log.lines[remaining_lines]
    assert "1 unchanged" in import_log(log, *options)
    assert STORED_PATH.read_bytes() == expected


@settings(max_examples=20)
@given(st.lists(st.sets(st.integers(0, 7)), min_size=2, max_size=4))
def test_no_sequence_of_imports_loses_or_renumbers_a_span(import_log, line_subsets):
    shutil.rmtree("content", ignore_errors=True)
    previous_numbers = {}
    for line_indexes in [*line_subsets, range(8)]:
        log = make_grown_log()
        log.lines = [log.lines[index] for index in sorted({*line_indexes, 7})]
        import_log(log)
        numbers = {extras["id"]: extras["i"] for extras in read_stored()["runshelf"]["spans"]}
        assert numbers.items() >= previous_numbers.items()
        assert sorted(span["i"] for span in read_stored()["spans"]) == sorted(numbers.values())
        previous_numbers = numbers
    assert len(previous_numbers) == 4
    assert len(read_stored()["writes"]) == 1
    assert all(span["end_ms"] for span in read_stored()["spans"])


def test_subagent_that_appears_later_gets_new_numbers(import_log):
    log = ClaudeLog().add_tool_use("d", "Agent", {"prompt": "Look"})
    import_log(log)
    subagent_log = ClaudeLog(agentId="a1").add_user("Look").add_call("Glob", {})
    subagent_log.save(LOG_DIRECTORY / "s1/subagents", "agent-a1.jsonl")
    import_log(log)
    import_log(log.add_tool_result("d").add_user("Thanks"))
    spans = [(span["i"], span["tool"], span["parent"]) for span in read_stored()["spans"]]
    assert spans == [(0, "Agent", None), (1, "Glob", 0), (2, "prompt", None)]


def test_repeated_directory_names_are_kept(import_log):
    log = ClaudeLog(cwd="/srv/demo/demo").add_user("One")
    import_log(log)
    import_log(log.add_user("Two"))
    assert read_stored()["runshelf"]["folders"] == ["demo", "demo", "srv"]


def test_stored_phases_are_kept(import_log):
    import_log(make_short_log(), "--phases", save_json(Path("phases.json"), PHASES))
    import_log(make_grown_log())
    assert read_stored()["phases"]["lanes"][0]["name"] == "CI"


def test_stored_labels_are_kept(import_log):
    import_log(make_short_log(), "--label", "task=a=b")
    assert "1 updated" in import_log(make_grown_log())
    assert read_stored()["runshelf"]["labels"] == {"task": "a=b"}


def test_differing_copies_of_a_session_are_joined(runshelf):
    ClaudeLog().add_user("One").save(LOG_DIRECTORY / "a")
    ClaudeLog().add_user("Other").save(LOG_DIRECTORY / "b")
    runshelf("import", LOG_DIRECTORY)
    assert [span["detail"] for span in read_stored()["spans"]] == ["One", "Other"]


@pytest.mark.parametrize("options", [(), ("--force",)])
def test_log_that_lost_its_beginning_changes_nothing(import_log, options):
    log = ClaudeLog().add_user("Go").add_call("Agent", {}, toolUseResult={"agentId": "a1"})
    log.common["cwd"] = "/srv/demo/src"
    log.add_reply("Waiting").add_user("<task-notification><task-id>a1</task-id><status>completed</status>")
    import_log(log.add_call("Write", {"file_path": "/srv/demo/src/a.py", "content": "x"}))
    for _ in range(5):
        del log.lines[0]
        assert "1 unchanged" in import_log(log, *options)


def test_truncated_log_does_not_restore_an_earlier_title(import_log):
    log = ClaudeLog(gitBranch="old").add_user("One").add_line("ai-title", aiTitle="Early")
    import_log(log.add_user("Two", gitBranch="new").add_line("custom-title", customTitle="Custom"))
    log.lines = log.lines[:2]
    assert "1 unchanged" in import_log(log)


def get_nested_objects(tree):
    extras = tree["runshelf"]
    lists = [tree["agents"], tree["spans"], tree["writes"], extras["messages"], extras["spans"]]
    return [tree["project"], tree["totals"], *(items[0] for items in lists)]


def test_unknown_keys_are_kept_at_every_level(import_log):
    import_log(make_short_log())
    tree = read_stored()
    for nested in get_nested_objects(tree):
        nested["custom"] = 1
    save_json(STORED_PATH, tree)
    import_log(make_grown_log(), "--force")
    assert [nested.get("custom") for nested in get_nested_objects(read_stored())] == [1] * 7


def test_null_result_time_is_merged(import_log):
    import_log(make_short_log())
    tree = read_stored()
    expected = tree["runshelf"]["spans"][1]["result_ms"]
    tree["runshelf"]["spans"][1]["result_ms"] = None
    save_json(STORED_PATH, tree)
    import_log(make_grown_log(), "--force")
    assert read_stored()["runshelf"]["spans"][1]["result_ms"] == expected


def iter_key_paths(value, prefix=()):
    """Yield the path of each key in `value`. Only the last item of a list is visited."""
    if isinstance(value, dict):
        for key, child in value.items():
            yield (*prefix, key)
            yield from iter_key_paths(child, (*prefix, key))
    elif isinstance(value, list) and value:
        yield from iter_key_paths(value[-1], (*prefix, -1))


@pytest.mark.parametrize("edit", [dict.pop, lambda parent, key: parent.update({key: None})], ids=["removed", "null"])
def test_every_optional_key_of_a_stored_report_can_be_merged(import_log, edit):
    import_log(make_short_log())
    original = read_stored()
    merged_count = 0
    for *parent_path, key in iter_key_paths(original):
        tree = parent = copy.deepcopy(original)
        for step in parent_path:
            parent = parent[step]
        edit(parent, key)
        try:
            validate_document(tree)
        except Refusal:
            continue
        if tree.get("runshelf"):
            save_json(STORED_PATH, tree)
            assert "1 updated" in import_log(make_grown_log(), "--force"), (*parent_path, key)
            merged_count += 1
    assert merged_count > 15
