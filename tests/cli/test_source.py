"""How `report`, `trace` and `share` select a session and its settings."""

import json
import os
from pathlib import Path

import pytest

from support.archive import write_text_file
from support.documents import make_bundle, make_report, save_json
from support.logs import ClaudeLog

for_each_command = pytest.mark.parametrize(
    "command", [("report",), ("trace",), ("share", "--format", "json", "--out", "-")]
)


@pytest.fixture
def log_directory():
    """Three logs, from newest to oldest: one without a conversation, `ab-new` and `ab-old`."""
    logs = (ClaudeLog("empty"), ClaudeLog("ab-new").add_user("New"), ClaudeLog("ab-old").add_user("Old"))
    for age, log in enumerate(logs):
        os.utime(log.save(Path("logs")), (1000 - age, 1000 - age))
    return Path("logs")


@pytest.fixture
def stored_path(runshelf):
    """A document in a site that masks "Osprey" and drops tool output. The working directory is outside that site."""
    log = ClaudeLog().add_user("Osprey and Heron").add_call("Bash", {"command": "ls"}, "the-listing")
    runshelf("import", log.save(Path("logs")), "--into", "site/kept/runs")
    write_text_file("site/site.toml", 'content = "kept/runs"\n[screen]\nliterals = ["Osprey"]\ndrop = ["output"]\n')
    return Path("site/kept/runs/demo/s1.json").absolute()


def test_default_is_the_latest_session_with_a_conversation(runshelf, log_directory):
    assert json.loads(runshelf("report", "--log-dir", log_directory).out)["session_id"] == "ab-new"


def test_share_defaults_to_the_latest_session(answer, log_directory):
    assert answer("share", "--log-dir", log_directory)["id"] == "ab-new"


@pytest.mark.parametrize("command", [("share", "-s", "s1"), ("compare", "s1", "s1")])
def test_a_page_is_not_written_to_a_markdown_file(runshelf, command):
    save_json(Path("content/s1.json"), make_report())
    assert "name a .html file" in runshelf(*command, "-o", "run.md", status=2).err
    assert not Path("run.md").exists()


@pytest.mark.parametrize("arguments", ["--log-dir logs -s ab-o report", "report --log-dir logs --session ab-old"])
def test_session_options_work_on_either_side_of_the_command(runshelf, log_directory, arguments):
    assert json.loads(runshelf(*arguments.split()).out)["session_id"] == "ab-old"


@pytest.mark.parametrize(("prefix", "message"), [("ab", "several"), ("z", "no session")])
def test_session_prefix_must_match_exactly_one_session(runshelf, log_directory, prefix, message):
    assert message in runshelf("report", "--log-dir", log_directory, "-s", prefix, status=1).err


@for_each_command
def test_stored_session_is_found_when_its_log_is_gone(runshelf, command):
    runshelf("import", ClaudeLog("old-1").add_user("Fix the login").save(Path("logs")))
    assert b"Fix the login" in runshelf(*command, "-s", "old", "--client", "claude-code").out


def test_stored_session_of_another_client_is_not_found(runshelf):
    runshelf("import", ClaudeLog("old-1").add_user("Fix the login").save(Path("logs")))
    assert "nor is it stored" in runshelf("report", "-s", "old", "--client", "codex", status=1).err


@for_each_command
@pytest.mark.parametrize("option", ["--session s1", "--log-dir .", "--project .", "--client codex"])
def test_log_options_are_refused_for_a_document(runshelf, command, option):
    path = save_json(Path("r.json"), make_report())
    assert f"takes no {option.split()[0]}" in runshelf(*command, path, *option.split(), status=2).err


def test_phases_are_refused_for_a_bundle(runshelf):
    write_text_file("phases.json", '{"lanes": []}')
    path = save_json(Path("b.json"), make_bundle())
    assert "takes no --phases" in runshelf("report", path, "--phases", "phases.json", status=2).err


@for_each_command
@pytest.mark.parametrize("source", ["site/kept/runs/demo/s1.json", "link.json"])
def test_stored_document_uses_the_settings_of_its_site(runshelf, stored_path, command, source):
    Path("link.json").symlink_to(stored_path)
    output = runshelf(*command, source).out
    assert b"Heron" in output
    assert b"Osprey" not in output
    assert b"the-listing" not in output


@for_each_command
def test_site_settings_apply_from_inside_the_content_directory(runshelf, stored_path, command, monkeypatch):
    monkeypatch.chdir(stored_path.parent)
    assert b"Osprey" not in runshelf(*command, stored_path.name).out


@for_each_command
def test_local_masks_are_added_to_those_of_the_documents_site(runshelf, stored_path, command):
    write_text_file("site.toml", '[screen]\nliterals = ["Heron"]\n')
    output = runshelf(*command, stored_path).out
    assert b"Osprey" not in output
    assert b"Heron" not in output


@for_each_command
def test_config_option_replaces_the_settings_of_the_documents_site(runshelf, stored_path, command):
    write_text_file("site.toml", '[screen]\nliterals = ["Heron"]\n')
    assert b"Osprey" in runshelf(*command, stored_path, "--config", "site.toml").out


def test_invalid_site_settings_stop_only_that_sites_documents(runshelf, stored_path):
    write_text_file("site/site.toml", 'content = "kept/runs"\n[screen]\nliteral = ["Osprey"]\n')
    assert "unknown key" in runshelf("report", stored_path, status=1).err
    assert b"Heron" in runshelf("report", stored_path.copy("site/outside.json")).out


def test_log_given_to_from_json_is_identified_as_a_log(runshelf):
    log = ClaudeLog().add_user("Go").add_reply("Gone").save(Path())
    assert "log, not a report" in runshelf("report", "--format", "html", "--from-json", log, status=1).err


def test_log_on_standard_input_is_identified_as_a_log(runshelf):
    log = ClaudeLog().add_user("Go").add_reply("Gone").save(Path())
    assert "log, not a report" in runshelf("report", "-", stdin=log.read_bytes(), status=1).err
