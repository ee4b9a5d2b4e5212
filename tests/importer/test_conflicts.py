"""Two git clones that update the same session."""

import json
from contextlib import chdir
from itertools import product
from pathlib import Path

import pytest

from support.archive import write_text_file
from support.commands import run_command
from support.documents import save_json
from support.imports import STORED_PATH, make_grown_log, make_short_log, read_stored

SIDES = ("--ours", "--theirs")


def run_git(*arguments, status=0):
    return run_command("git", *arguments, status=status).stdout


def make_longer_log():
    return make_grown_log().add_user("Three").add_call("Write", {"file_path": "b", "content": "y"})


def make_complete_log():
    return make_longer_log().add_user("Four")


def list_conflicted_paths():
    return run_git("diff", "--name-only", "--diff-filter=U").split()


@pytest.fixture(autouse=True)
def diverged_clone(import_log, monkeypatch):
    """Change to a clone that has committed one update of the session, while its origin has committed another."""

    def commit_import(log):
        import_log(log)
        run_git("add", "content")
        run_git("commit", "-m", "Import")

    run_git("init", "origin")
    with chdir("origin"):
        commit_import(make_short_log())
        run_git("clone", ".", "../clone")
        commit_import(make_longer_log())
    monkeypatch.chdir("clone")
    commit_import(make_grown_log())


def assert_import_recovers(import_log):
    assert "1 updated" in import_log(make_complete_log())
    import_log(make_complete_log(), "--into", "clean")
    assert read_stored() == json.loads(Path("clean/demo/s1.json").read_bytes())


@pytest.mark.parametrize("config", ["", 'exclude.sessions = ["other"]'])
def test_unresolved_conflict_is_explained(runshelf, config):
    run_git("pull", "--no-rebase", status=1)
    write_text_file("site.toml", config)
    assert len(list_conflicted_paths()) == 3
    messages = runshelf("import", "logs", status=1).err
    assert "unresolved git conflict" in messages
    assert "git checkout --ours -- content" in messages


@pytest.mark.parametrize("unresolved_index", range(3))
def test_each_file_with_conflict_markers_is_named(runshelf, unresolved_index):
    # Repositories of earlier releases have no merge attribute, so their documents get markers too.
    write_text_file(".git/info/attributes", "*.json merge\n")
    run_git("pull", "--no-rebase", status=1)
    paths = list_conflicted_paths()
    unresolved_path = paths.pop(unresolved_index)
    run_git("checkout", "--ours", "--", *paths)
    assert f"{Path(unresolved_path)}: unresolved git conflict" in runshelf("import", "logs", status=1).err


def test_suggested_command_resolves_the_conflict(import_log):
    run_git("pull", "--no-rebase", status=1)
    run_git("checkout", "--ours", "--", "content")
    assert_import_recovers(import_log)


@pytest.mark.parametrize("sides", list(product(SIDES, repeat=3)), ids="".join)
def test_import_recovers_from_any_mix_of_sides(import_log, sides):
    run_git("pull", "--no-rebase", status=1)
    for side, path in zip(sides, list_conflicted_paths(), strict=True):
        run_git("checkout", side, "--", path)
    assert_import_recovers(import_log)


@pytest.mark.parametrize(("document_side", "other_side"), [SIDES, SIDES[::-1]])
def test_import_recovers_after_a_finished_rebase(import_log, document_side, other_side):
    run_git("pull", "--rebase", status=1)
    run_git("checkout", other_side, "--", "content")
    run_git("checkout", document_side, "--", STORED_PATH)
    run_git("add", "content")
    run_command("git", "rebase", "--continue", GIT_EDITOR="true")
    assert_import_recovers(import_log)


@pytest.mark.parametrize("side", ["ours", "theirs"])
def test_import_recovers_from_a_merge_strategy_option(import_log, side):
    run_git("pull", "--no-rebase", "--no-edit", "-X", side)
    assert_import_recovers(import_log)


def test_committed_edit_is_still_an_edit(import_log):
    save_json(STORED_PATH, read_stored() | {"custom": 1})
    run_git("commit", "-am", "Edit")
    assert "left as edited" in import_log(make_complete_log())
