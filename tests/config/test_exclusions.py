"""Every command refuses an exclusion that is mistyped."""

import json
from pathlib import Path

import pytest

from runshelf.common.errors import Refusal
from runshelf.config.exclusions import validate_exclusions
from runshelf.config.settings import ExclusionSettings, Settings

from support.archive import make_session, store_documents, write_note, write_text_file
from support.documents import save_json
from support.logs import ClaudeLog

UUID = "4b1d0c9e-7a55-4f0e-9d3c-2f6a8e1b5c70"
LONG_ID = "ses_7Kq2mXw9Lp4Rt6Vz"
NEAR_MISSES = [
    (UUID[:4], UUID),
    (UUID[:13], UUID),
    (f"{UUID}.jsonl", UUID),
    (f"https://example.org/sessions/{UUID}/index.html", UUID),
    (f"rollout-2026-09-21T14-13-20-{UUID}.jsonl", UUID),
    (f"{UUID[:8]}:42", UUID),
    (f"{UUID[:8]}…", UUID),
    (f"0badf00d, {UUID[:8]}", UUID),
    ("content/demo/run10.json", "run10"),
    ("Run10", "run10"),
    (LONG_ID[:8], LONG_ID),
]
COMMANDS = [
    ("build",),
    ("list",),
    ("search", "title"),
    ("stats",),
    ("show", UUID),
    ("why", "a.py"),
    ("compare", UUID, "run10"),
    ("import", "logs"),
    ("report", f"logs/{UUID}.jsonl"),
    ("trace", f"logs/{UUID}.jsonl"),
    ("share", f"logs/{UUID}.jsonl"),
]


def exclude_sessions(*names):
    write_text_file("site.toml", f"exclude.sessions = {json.dumps(names)}")


@pytest.fixture
def content(sandbox):
    store_documents(make_session(UUID), make_session("run10"), make_session(LONG_ID))


@pytest.mark.parametrize(("name", "intended_id"), NEAR_MISSES)
def test_near_miss_in_settings_stops_the_build(runshelf, content, name, intended_id):
    exclude_sessions(name)
    error = runshelf("build", status=1).err
    assert f'exclude.sessions entry "{name}" matches no session ID; did you mean "{intended_id}"?' in error
    assert not Path("public").exists()


@pytest.mark.parametrize(("name", "intended_id"), NEAR_MISSES)
def test_near_miss_in_a_draft_note_stops_the_build(runshelf, content, name, intended_id):
    write_note("draft.md", session=name, draft=True)
    error = runshelf("build", status=1).err
    assert f'draft.md: session "{name}" matches no session ID; did you mean "{intended_id}"?' in error
    assert not Path("public").exists()


def test_pattern_in_a_draft_note_stops_the_build(runshelf, content):
    write_note("draft.md", session="*", draft=True)
    assert 'draft.md: session "*" matches no session ID' in runshelf("build", status=1).err


@pytest.mark.parametrize("command", COMMANDS, ids=lambda command: command[0])
@pytest.mark.parametrize("name", [UUID[:6], "*"])
def test_every_command_refuses_a_mistyped_exclusion(runshelf, content, command, name):
    log = ClaudeLog(UUID).add_user("Hello")
    write_text_file(f"logs/{UUID}.jsonl", json.dumps(log.lines[0]))
    exclude_sessions(name)
    result = runshelf(*command, status=1)
    assert f'exclude.sessions entry "{name}"' in result.err
    assert result.out == b""


def test_near_miss_is_refused_when_the_catalog_is_cached(runshelf, build, content):
    build()
    exclude_sessions(UUID[:6])
    for _ in range(2):
        assert "did you mean" in runshelf("list", status=1).err


def test_exclusion_of_a_session_that_was_never_stored_is_accepted(build, content):
    exclude_sessions("run1", "0badf00d", f"{UUID[:-1]}1")
    result = build()
    assert result["sessions"] == 3
    assert result["warnings"] == []


def test_validation_checks_the_names_of_stored_files():
    save_json(Path(f"content/demo/{UUID}.json"), make_session(UUID))
    with pytest.raises(Refusal, match=UUID):
        validate_exclusions(Settings(exclude=ExclusionSettings(sessions=(UUID[:6],))))
