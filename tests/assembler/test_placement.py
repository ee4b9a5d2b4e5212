"""The project that a session without a checkout is placed in."""

import json

import pytest

from runshelf.assembler.placement import ProjectPlacement
from runshelf.assembler.session import read_session
from runshelf.readers.discovery import find_sessions_of_log

from support.imported import LOG_DIRECTORY, run_report
from support.logs import ClaudeLog

WSL_HOME = "\\\\wsl.localhost\\Ubuntu\\home\\someone"


@pytest.mark.parametrize(
    ("cwd", "path", "expected_project", "expected_file"),
    [
        ("C:\\Work\\demo", "c:\\work\\demo\\src\\a.py", "demo", "src/a.py"),
        ("C:\\Work\\demo", "/c/Work/demo/src/a.py", "demo", "src/a.py"),
        ("C:\\demo", "C:\\demo\\.claude\\worktrees\\topic\\a.py", "demo", "a.py"),
        ("/private/tmp/demo", "/tmp/demo/a.py", "demo", "a.py"),
        ("/", "/home/someone/a.py", "", None),
        ("/", "/app/a.py", "", "app/a.py"),
        ("C:\\Users", "C:\\Users\\someone\\a.py", "Users", None),
        ("/srv/demo", "/srv/demo-two/a.py", "demo", None),
        ("/srv/demo/.claude/worktrees/topic", "a.py", "demo", "a.py"),
        ("/Users/someone", "/Users/someone/a.py", "home", "a.py"),
        (WSL_HOME, f"{WSL_HOME}\\a.py", "home", "a.py"),
    ],
)
def test_file_is_relative_to_the_project(runshelf, cwd, path, expected_project, expected_file):
    tree = run_report(runshelf, ClaudeLog(cwd=cwd).add_call("Read", {"file_path": path}))
    assert tree["project"]["name"] == expected_project
    assert tree["spans"][0]["file"] == expected_file


@pytest.mark.parametrize("cwd", ["/Users/someone", "/srv/demo"])
def test_file_in_a_home_directory_does_not_reveal_the_user_name(runshelf, cwd):
    tree = run_report(runshelf, ClaudeLog(cwd=cwd).add_call("Read", {"file_path": "/Users/someone/.zshrc"}))
    assert tree["spans"][0]["detail"] == "Read ~/.zshrc"
    assert "someone" not in json.dumps(tree)


@pytest.mark.parametrize(("previous_name", "expected_name"), [("someone", "home"), ("dotfiles", "dotfiles")])
def test_previous_project_name_is_kept_unless_it_is_the_user_name(previous_name, expected_name):
    (logs,) = find_sessions_of_log(ClaudeLog(cwd=WSL_HOME).add_user("Go").save(LOG_DIRECTORY), [])
    session = read_session(logs, None, lambda session_id: ProjectPlacement(previous_name))
    assert session.placement.name == expected_name
