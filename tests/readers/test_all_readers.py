"""One run gives the same results, whichever agent logged it."""

import json
import os
from pathlib import Path

import pytest

from support import agents, more_agents
from support.agents import FAILURE, LOG_WRITERS, PROMPT, REPLY
from support.archive import read_all_text, read_files, write_text_file
from support.credentials import make_github_token
from support.imported import LOG_DIRECTORY, select_fields

EXPECTED_METRICS = {
    "id": "run",
    "title": PROMPT,
    "project": "demo",
    "models": ["model-a"],
    "prompts": 1,
    "calls": 3,
    "failures": 1,
    "added": 2,
    "removed": 1,
    "commits": ["abc1234"],
    "tokens": 107,
    "cost_usd": None,
}
for_each_format = pytest.mark.parametrize("write_log", LOG_WRITERS + more_agents.MORE_LOG_WRITERS)


def assert_expected_metrics(answer):
    assert select_fields(answer("list"), *EXPECTED_METRICS) == [EXPECTED_METRICS]


def rewrite_json(value):
    """Return `value` with its keys in reverse order and its integers as floats."""
    if isinstance(value, dict):
        return {key: rewrite_json(value[key]) for key in reversed(value)}
    if isinstance(value, list):
        return [rewrite_json(item) for item in value]
    return float(value) if type(value) is int else value


@for_each_format
def test_metrics_match_the_run(runshelf, answer, write_log):
    write_log(LOG_DIRECTORY)
    runshelf("import", LOG_DIRECTORY)
    assert_expected_metrics(answer)


@for_each_format
def test_failed_command_keeps_its_output(runshelf, answer, write_log):
    runshelf("import", write_log(LOG_DIRECTORY))
    (match,) = answer("search", "grammar")
    assert match["text"].endswith(FAILURE)
    assert match["failed"] is True


@for_each_format
def test_diff_and_reply_are_stored(runshelf, write_log):
    runshelf("import", write_log(LOG_DIRECTORY))
    markdown = runshelf("show", "run").out.decode()
    assert "-old\n+new\n+newer" in markdown
    assert REPLY in markdown


@for_each_format
def test_log_is_recognized_by_its_content(runshelf, answer, write_log):
    write_log(LOG_DIRECTORY).rename("run.txt")
    for settings_path in LOG_DIRECTORY.glob("run.settings.json"):
        settings_path.rename(settings_path.name)
    runshelf("import", "run.txt")
    assert_expected_metrics(answer)


@for_each_format
def test_forced_reimport_changes_nothing(runshelf, write_log):
    path = write_log(LOG_DIRECTORY)
    runshelf("import", path)
    stored_files = read_files("content")
    assert "1 unchanged" in runshelf("import", path, "--force").err
    assert read_files("content") == stored_files


@for_each_format
def test_every_output_is_screened_and_passes_check(runshelf, write_log):
    token = make_github_token()
    path = write_log(LOG_DIRECTORY, failure=f"bad token {token}")
    runshelf("import", path)
    runshelf("build")
    runshelf("share", path, "--out", "public/shared.html")
    runshelf("trace", path, "-o", "public/trace.json")
    assert token not in read_all_text("content")
    assert token not in read_all_text("public")
    assert "bad token [masked:github-token]" in read_all_text("public")
    runshelf("check", "public")


@for_each_format
def test_key_order_and_number_format_do_not_matter(runshelf, answer, write_log):
    # The long text moves the reordered keys past the file header.
    path = write_log(LOG_DIRECTORY, failure="filler " * 3000)
    agents.write_lines(path, [rewrite_json(json.loads(line)) for line in path.read_text().splitlines()])
    runshelf("import", path)
    assert_expected_metrics(answer)


@pytest.mark.parametrize(
    "write_log", [agents.write_codex_log, agents.write_gemini_log, agents.write_copilot_log, agents.write_pi_log]
)
def test_damaged_line_does_not_affect_other_lines(runshelf, answer, write_log):
    path = write_log(LOG_DIRECTORY)
    lines = path.read_bytes().splitlines(keepends=True)
    path.write_bytes(b"".join([*lines[:2], b'{"type": "truncated\n', *lines[2:]]))
    assert "skipped line 3" in runshelf("import", path).err
    assert_expected_metrics(answer)


@pytest.mark.parametrize(
    ("write_log", "variable", "subdirectory", "client"),
    [
        (agents.write_codex_log, "CODEX_HOME", "sessions/2026/09/21", "codex"),
        (agents.write_gemini_log, "GEMINI_CLI_HOME", ".gemini/tmp/demo/chats", "gemini"),
        (agents.write_copilot_log, "COPILOT_HOME", "session-state", "copilot"),
        (agents.write_pi_log, "PI_CODING_AGENT_DIR", "sessions/demo", "pi"),
        (more_agents.write_antigravity_log, "GEMINI_HOME", "antigravity-cli", "antigravity"),
        (more_agents.write_droid_log, "FACTORY_HOME_OVERRIDE", ".factory/sessions/demo", "droid"),
        (more_agents.write_kimi_log, "KIMI_CODE_HOME", "sessions", "kimi"),
        (more_agents.write_qwen_log, "QWEN_HOME", "projects/demo", "qwen"),
        (more_agents.write_copilot_chat_log, "VSCODE_APPDATA", "Code/User/workspaceStorage/1", "copilot-chat"),
    ],
)
def test_environment_variable_sets_the_default_location(runshelf, answer, write_log, variable, subdirectory, client):
    write_log(Path(os.environ[variable], subdirectory))
    assert "Sessions by client" in runshelf("import", "--all").err
    assert [session["client"] for session in answer("list")] == [client]


def test_client_option_skips_other_agents(runshelf):
    agents.write_codex_log(Path(os.environ["CODEX_HOME"], "sessions"))
    assert "there are no logs" in runshelf("import", "--all", "--client", "cursor", status=1).err


def write_unknown_log():
    write_text_file(LOG_DIRECTORY / "other.jsonl", json.dumps({"speaker": "me", "words": "hello"}) + "\n")


def test_named_log_of_unknown_format_is_refused(runshelf):
    write_unknown_log()
    assert "other.jsonl: not a log of any agent" in runshelf("import", LOG_DIRECTORY / "other.jsonl", status=1).err


def test_log_of_unknown_format_in_a_directory_is_counted(runshelf):
    write_unknown_log()
    agents.write_pi_log(LOG_DIRECTORY)
    summary = runshelf("import", LOG_DIRECTORY).err
    assert "1 unrecognized" in summary
    assert "no conversation" not in summary
