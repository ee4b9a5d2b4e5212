"""Periods, waste, recurring failures and flat tables, from the terminal and from Python."""

import csv
import io
import json
from datetime import date
from pathlib import Path

import duckdb
import pytest

import runshelf as api

from support.agents import write_harbor_trial
from support.archive import store_documents
from support.commands import extract_code_blocks, run_shell
from support.documents import make_bundle
from support.logs import ClaudeLog, add_command
from support.spending import write_spending_logs

FILTERS = [
    [],
    ["--since", "2026-04-01"],
    ["--until", "2026-03-31"],
    ["--model", "model-b"],
    ["--project", "api"],
    ["--project", "absent"],
]


@pytest.fixture
def stored_sessions(runshelf):
    write_spending_logs()
    runshelf("import", "logs")


def read_table(runshelf, *arguments):
    return [json.loads(line) for line in runshelf("export", *arguments, "--format", "jsonl").out.splitlines()]


@pytest.mark.usefixtures("stored_sessions")
class TestStoredSessions:
    def test_a_session_that_spans_two_months_counts_in_each(self, answer):
        march = answer("stats", "--project", "api", "--until", "2026-03-31")["total"]
        april = answer("stats", "--project", "api", "--since", "2026-04-01")["total"]
        assert (march["cost_usd"], march["calls"], april["cost_usd"], april["calls"]) == (3, 3, 3, 1)
        assert len(answer("list", "--project", "api", "--since", "2026-04-01")) == 2

    def test_a_repeated_export_loads_no_document(self, runshelf, monkeypatch):
        expected_rows = read_table(runshelf, "calls")
        monkeypatch.delattr("runshelf.catalog.loader.load_document")
        assert read_table(runshelf, "calls") == expected_rows

    def test_an_export_follows_a_new_screening_rule(self, runshelf):
        assert b"main.c" in runshelf("export", "calls").out
        with Path("site.toml").open("a") as settings_file:
            settings_file.write('screen.literals = ["main.c"]')
        assert b"main.c" not in runshelf("export", "calls").out

    def test_a_week_is_named_after_its_monday(self, answer):
        assert [group["name"] for group in answer("stats", "--by", "week")["groups"]] == ["2026-03-30", "2026-05-04"]

    def test_each_kind_of_waste_has_its_count_cost_and_time(self, answer):
        waste = {total.pop("kind"): total for total in answer("stats")["waste"]}
        amounts = {kind: (total["count"], total["cost_usd"], total["duration_ms"]) for kind, total in waste.items()}
        assert amounts == {
            "long_context": (2, 105, 2000),
            "cache_rewrite": (1, 31.5, 1000),
            "compaction": (1, 1, 1000),
            "repeated_failure": (2, 2, 4000),
            "repeated_read": (1, 1, 2000),
        }
        assert waste["cache_rewrite"]["tokens"] == 210_000
        assert waste["repeated_read"]["worst"] == ["wasteful:2"]

    def test_failures_are_ranked_by_cost_and_not_by_count(self, runshelf):
        lines = runshelf("stats", "--failures").out.decode().splitlines()
        assert [line for line in lines if line.startswith("- ")] == [
            "- `Bash`: `fatal: disk is full` (2 calls in 1 session, $10.00, 4.0s)",
            "- `Bash`: `error: linker is missing` (3 calls in 1 session, $3.00, 6.0s)",
        ]

    def test_failures_take_no_grouping(self, runshelf):
        assert "--by month" in runshelf("stats", "--failures", "--by", "month", status=2).err

    @pytest.mark.parametrize("filters", FILTERS)
    def test_the_sums_of_each_table_equal_stats(self, runshelf, answer, filters):
        store_documents(make_bundle())
        total = answer("stats", *filters)["total"]
        summed_columns = {
            "sessions": ["calls", "tokens", "cost_usd"],
            "calls": ["calls"],
            "responses": ["tokens", "cost_usd"],
        }
        for table, columns in summed_columns.items():
            rows = read_table(runshelf, table, *filters)
            for column in columns:
                assert sum(row[column] or 0 for row in rows) == pytest.approx(total[column] or 0), (table, column)

    def test_python_gets_the_same_rows(self, runshelf):
        rows = list(api.open_archive().export("calls", since=date(2026, 4, 1)))
        assert rows == read_table(runshelf, "calls", "--since", "2026-04-01") != []

    def test_the_duckdb_example_of_the_manual_matches_stats(self, answer):
        run_shell(extract_code_blocks("terminal.md", "Flat tables")[0])
        (query,) = extract_code_blocks("terminal.md", "Flat tables", "sql")
        with duckdb.connect() as connection:
            costs = dict(connection.sql(query).fetchall())
        assert costs == {group["name"]: group["cost_usd"] for group in answer("stats", "--by", "month")["groups"]}


@pytest.mark.parametrize("command", ["=1+1", "+x", "-x", "@x"])
def test_text_that_starts_like_a_formula_is_quoted_only_in_csv(runshelf, command):
    runshelf("import", add_command(ClaudeLog().add_user("Add"), command).save(Path("logs")))
    (row,) = csv.DictReader(io.StringIO(runshelf("export", "calls").out.decode()))
    assert row["command"] == f"'{command}"
    assert read_table(runshelf, "calls")[0]["command"] == command


def test_graded_runs_are_selected_and_grouped_by_outcome(runshelf, answer):
    for index, reward in enumerate((1, 0, 1)):
        write_harbor_trial(Path("logs"), f"trial{index}", "sorting", verifier_result={"rewards": {"reward": reward}})
    runshelf("import", "logs")
    assert [session["id"] for session in answer("list", "--outcome", "failed", "--client", "atif")] == ["trial1"]
    groups = answer("stats", "--by", "outcome")["groups"]
    assert {group["name"]: group["sessions"] for group in groups} == {"passed": 2, "failed": 1}


def test_a_failed_commit_names_the_signing_program(runshelf):
    output = "Exit code 128\nerror: sealer is locked\n\nfatal: failed to write commit object"
    runshelf("import", add_command(ClaudeLog().add_user("Commit"), "git commit", output, error=True).save(Path("logs")))
    assert read_table(runshelf, "calls")[0]["reason"] == "error: sealer is locked; fatal: failed to write commit object"


def test_a_failed_lint_names_its_first_diagnostic(runshelf):
    output = "Exit code 1\nF401 `os` imported but unused\n --> a.py:1:8\n  |\n1 | import os\n\nFound 1 error."
    runshelf("import", add_command(ClaudeLog().add_user("Lint"), "ruff check", output, error=True).save(Path("logs")))
    assert read_table(runshelf, "calls")[0]["reason"] == "F401 `os` imported but unused"


def test_a_failed_background_command_keeps_its_description_and_exit_code(runshelf, answer):
    log = ClaudeLog().add_user("Watch")
    summary = 'Background command "Watch CI" failed with exit code 3'
    for call_id in ("a", "b"):
        log.add_tool_use(call_id, "Bash", {"command": "watch-ci"}).add_tool_result(call_id, "Started")
        log.add_user(
            f"<task-notification>\n<task-id>{call_id}</task-id>\n<tool-use-id>{call_id}</tool-use-id>\n"
            f"<status>failed</status>\n<summary>{summary}</summary>\n</task-notification>"
        )
    runshelf("import", log.save(Path("logs")))
    assert [failure["cause"] for failure in answer("stats", "--failures")] == [summary]
