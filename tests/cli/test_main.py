"""The root command: ignored options, exclusion checks, error reporting and start-up."""

import os
import sys
from pathlib import Path

import pytest

from runshelf.cli import main
from runshelf.common.errors import VERBOSE_VARIABLE

from support.archive import write_text_file
from support.commands import RUNSHELF, run_command
from support.documents import make_report, save_json
from support.logs import ClaudeLog

SESSION_ID = "4b1d0c9e-1111-4222-8333-444444444444"
SESSION_OPTIONS = ["-s s1", "--log-dir .", "-p .", "--client codex"]
COMMANDS_WITHOUT_SESSION_OPTIONS = [
    *("build", "serve", "check", "list", "search word", "show s1", "stats", "compare s1 s2", "screen .", "init")
]


@pytest.mark.parametrize("option", [*SESSION_OPTIONS, "--agent a1"])
@pytest.mark.parametrize("command", COMMANDS_WITHOUT_SESSION_OPTIONS)
def test_option_before_a_command_that_would_ignore_it_is_refused(runshelf, option, command):
    error = runshelf(*option.split(), *command.split(), status=2).err
    assert f"`{command.split()[0]}`" in error
    assert option.split()[0] in error or "--project" in error
    assert list(Path().iterdir()) == []


@pytest.mark.parametrize(
    "arguments",
    ["--agent a1 import", "--agent a1 report", "--agent a1 share", "-s s1 why a.py", "-s s1 hook status"],
)
def test_command_that_takes_some_shared_options_refuses_the_others(runshelf, arguments):
    assert "would ignore it" in runshelf(*arguments.split(), status=2).err


def test_nested_command_takes_its_shared_option_before_the_group(runshelf):
    assert b"Not installed" in runshelf("-p", ".", "hook", "status").out


def test_shared_option_with_two_different_values_is_refused(runshelf):
    assert "--session is given twice" in runshelf("-s", "a", "report", "-s", "b", status=2).err


def test_state_dir_without_a_checkout_is_refused(runshelf):
    assert "--state-dir needs -p" in runshelf("--state-dir", "x", "report", status=2).err


@pytest.mark.parametrize("entry", ["4b1d0c", "*"])
@pytest.mark.parametrize(
    "command",
    [
        *("build", "import {log}", "list", "search word", "show {id}", "stats", "why a.py", "compare {id} {id}"),
        *("report {log}", "trace {log}", "share {log}", "report {document}"),
        "report --from-json {document} --format html --config site.toml",
        *("screen {document}", "check logs", "hook install"),
    ],
)
def test_command_that_reads_settings_refuses_a_mistyped_exclusion(runshelf, command, entry):
    log = ClaudeLog(SESSION_ID).add_user("Say a word").save(Path("logs"))
    runshelf("import", log)
    write_text_file("site.toml", f'exclude.sessions = ["{entry}"]')
    arguments = command.format(log=log, id=SESSION_ID, document=f"content/demo/{SESSION_ID}.json").split()
    outcome = runshelf(*arguments, status=1)
    assert "exclude.sessions" in outcome.err
    assert outcome.out == b""


@pytest.fixture
def run_failing_trace(monkeypatch, capsys):
    """Return a function that runs a command line in which the trace exporter raises, and returns standard error."""

    def fail_export(*arguments):
        raise TypeError("unscreened " + "text")

    def run(arguments):
        with pytest.raises(SystemExit, match="1"):
            main(arguments.split())
        return capsys.readouterr().err

    monkeypatch.delenv(VERBOSE_VARIABLE, raising=False)
    monkeypatch.setattr("runshelf.exports.otlp.export_otlp_trace", fail_export)
    save_json(Path("r.json"), make_report())
    return run


def test_internal_error_is_one_line_without_the_exception_text(run_failing_trace):
    expected = "error: internal error (TypeError); run the command with --verbose to see the traceback\n"
    assert run_failing_trace("trace r.json") == expected


@pytest.mark.parametrize("arguments", ["--verbose trace r.json", "trace r.json --verbose"])
def test_verbose_shows_the_traceback_of_an_internal_error(run_failing_trace, arguments):
    error = run_failing_trace(arguments)
    assert "in fail_export" in error
    assert "TypeError: unscreened text" in error


def test_verbose_does_not_outlast_the_command(run_failing_trace):
    run_failing_trace("--verbose trace r.json")
    assert VERBOSE_VARIABLE not in os.environ


def test_help_imports_no_heavy_library():
    imports = run_command(sys.executable, "-X", "importtime", "-m", "runshelf", "--help").stderr
    imported_modules = {line.rpartition("|")[2].strip() for line in imports.splitlines()}
    assert "click" in imported_modules
    assert imported_modules.isdisjoint({"msgspec", "jinja2", "pygments", "tqdm", "wcwidth", "platformdirs"})


def test_output_is_escaped_for_a_legacy_code_page():
    path = save_json(Path("r.json"), make_report())
    assert "\\u8a18" in run_command(*RUNSHELF, "share", path, "--out", "記.html", PYTHONIOENCODING="cp437").stdout


def test_error_is_escaped_for_a_legacy_code_page():
    assert "\\u8a18" in run_command(*RUNSHELF, "share", "録記.json", status=2, PYTHONIOENCODING="cp437").stderr
