import json
import os
import time
from pathlib import Path

import pytest

from support.archive import write_text_file
from support.commands import run_shell
from support.imports import list_documents
from support.logs import ClaudeLog

PROJECT_SETTINGS = Path(".claude/settings.local.json")
OTHER_SETTINGS = {"model": "é", "hooks": {"SessionEnd": [{"hooks": [{"type": "command", "command": "say bye"}]}]}}


def read_hook_commands(settings_path, event):
    groups = json.loads(settings_path.read_bytes())["hooks"][event]
    return [hook["command"] for group in groups for hook in group["hooks"]]


@pytest.fixture
def installed_hook(runshelf):
    write_text_file(PROJECT_SETTINGS, json.dumps(OTHER_SETTINGS))
    runshelf("hook", "install")


def test_install_adds_the_hook_after_existing_ones(installed_hook):
    (command,) = read_hook_commands(PROJECT_SETTINGS, "SessionStart")
    assert read_hook_commands(PROJECT_SETTINGS, "SessionEnd") == ["say bye", command]


def test_second_install_changes_nothing(runshelf, installed_hook):
    expected = PROJECT_SETTINGS.read_bytes()
    assert "Already" in runshelf("hook", "install").err
    assert PROJECT_SETTINGS.read_bytes() == expected


def test_remove_keeps_the_other_settings(runshelf, installed_hook):
    runshelf("hook", "remove")
    assert json.loads(PROJECT_SETTINGS.read_bytes()) == OTHER_SETTINGS
    assert b"Not installed" in runshelf("hook", "status").out


def test_status_with_all_ignores_the_project_hook(runshelf, installed_hook):
    assert b"Installed in" in runshelf("hook", "status").out
    assert b"Not installed" in runshelf("hook", "status", "--all").out


@pytest.mark.parametrize("subcommand", ["install", "status", "remove"])
def test_all_is_refused_together_with_a_project(runshelf, subcommand):
    assert "takes no -p" in runshelf("hook", subcommand, "--all", "-p", ".", status=2).err


@pytest.mark.parametrize("text", ['{"hooks": ', '{"hooks": []}', "[]"])
def test_invalid_settings_file_is_not_modified(runshelf, text):
    write_text_file(PROJECT_SETTINGS, text)
    assert "left as it is" in runshelf("hook", "install", status=1).err
    assert PROJECT_SETTINGS.read_text() == text


def test_hook_imports_silently_in_the_background_and_records_its_result(runshelf):
    claude_directory = Path(os.environ["CLAUDE_CONFIG_DIR"])
    ClaudeLog("included", "/srv/demo").add_user("Go").save(claude_directory / "projects/-srv-demo")
    ClaudeLog("excluded", "/srv/payroll").add_user("Go").save(claude_directory / "projects/-srv-payroll")
    write_text_file("site.toml", 'exclude.projects = ["payroll"]')
    runshelf("hook", "install", "--all")
    assert b"not run yet" in runshelf("hook", "status").out
    (command,) = read_hook_commands(claude_directory / "settings.json", "SessionEnd")
    process = run_shell(command, cwd=claude_directory)
    assert process.stdout + process.stderr == ""
    deadline = time.monotonic() + 60
    while b"succeeded" not in runshelf("hook", "status").out:
        assert time.monotonic() < deadline
        time.sleep(0.1)
    assert list_documents() == ["demo/included.json"]
