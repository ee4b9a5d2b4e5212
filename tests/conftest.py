import io
import json
import sys
from dataclasses import dataclass

import pytest
from hypothesis import HealthCheck, settings
from playwright.sync_api import expect, sync_playwright

from runshelf.cli import main

from support.browser import launch_chromium, record_page_problems

settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, max_examples=60, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")

BROWSER_TIMEOUT_MS = 15_000
expect.set_options(timeout=BROWSER_TIMEOUT_MS)


@pytest.fixture(autouse=True)
def sandbox(tmp_path, tmp_path_factory, monkeypatch):
    """Run every test in an empty directory, with its own home directory and cache. Return the home directory."""
    home = tmp_path_factory.mktemp("home")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("CLAUDE_CONFIG_DIR", str(home / ".claude"))
    for variable in ("CODEX_HOME", "GEMINI_CLI_HOME", "XDG_DATA_HOME", "COPILOT_HOME", "PI_CODING_AGENT_DIR"):
        monkeypatch.setenv(variable, str(home / variable.lower()))
    for variable in ("GEMINI_HOME", "FACTORY_HOME_OVERRIDE", "KIMI_CODE_HOME", "QWEN_HOME", "VSCODE_APPDATA"):
        monkeypatch.setenv(variable, str(home / variable.lower()))
    for variable in ("QWEN_RUNTIME_DIR", "VSCODE_PORTABLE", "AMBITS_STATE_DIR"):
        monkeypatch.delenv(variable, raising=False)
    monkeypatch.setenv("CURSOR_CONFIG_DIR", str(home / ".cursor"))
    for variable in ("RUNSHELF_PASSPHRASE", "OPENCODE_DB", "PI_CODING_AGENT_SESSION_DIR"):
        monkeypatch.delenv(variable, raising=False)
    monkeypatch.setenv("RUNSHELF_CACHE_DIR", str(home / "cache"))
    return home


@dataclass
class CommandResult:
    status: int
    out: bytes
    err: str


@pytest.fixture
def runshelf(capsysbinary, monkeypatch):
    """Run the command in this process and assert its exit status, as in `runshelf("build", status=1).err`."""

    def run(*arguments, status=0, stdin=b""):
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(stdin)))
        with pytest.raises(SystemExit) as exit_info:
            main([str(argument) for argument in arguments])
        out, err = capsysbinary.readouterr()
        result = CommandResult(exit_info.value.code, out, err.decode())
        assert result.status == status, result.err
        # An internal error also exits with status 1, and must not pass for a refusal.
        assert "internal error" not in result.err
        return result

    return run


@pytest.fixture
def answer(runshelf):
    """Run the command with `--json`, and return its parsed output."""
    return lambda *arguments: json.loads(runshelf(*arguments, "--json").out)


@pytest.fixture
def build(runshelf):
    """Build in this process, and return the parsed `--json` summary."""

    def run_build(*arguments, status=0):
        return json.loads(runshelf("build", "--jobs", 1, "--json", *arguments, status=status).out)

    return run_build


@pytest.fixture(scope="session")
def browser():
    with sync_playwright() as playwright:
        chromium = launch_chromium(playwright)
        yield chromium
        chromium.close()


@pytest.fixture
def page(browser):
    """A browser page that fails the test on any console error, policy violation or subresource request."""
    context = browser.new_context(viewport={"width": 1280, "height": 800})
    context.set_default_timeout(BROWSER_TIMEOUT_MS)
    new_page = record_page_problems(context.new_page())
    yield new_page
    context.close()
    assert new_page.problems == []
