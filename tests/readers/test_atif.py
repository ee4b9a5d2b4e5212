"""Features of ATIF trajectories and Harbor jobs."""

import json
from pathlib import Path

import pytest

from support.agents import make_trajectory, write_codex_log, write_harbor_trial, write_lines
from support.archive import read_all_text, write_text_file
from support.credentials import make_github_token
from support.imported import LOG_DIRECTORY, select_fields


@pytest.mark.parametrize(
    ("result", "expected_outcome", "expected_labels"),
    [
        ({"verifier_result": {"rewards": {"reward": 1.0}}}, "passed", {"reward": "1"}),
        ({"verifier_result": {"rewards": {"reward": 0}}}, "failed", {"reward": "0"}),
        (
            {"verifier_result": {"rewards": {"reward": 1, "style": 0.5}}},
            "passed",
            {"reward": "1", "reward.style": "0.5"},
        ),
        ({"exception_info": {"exception_type": "Timeout"}}, "error", {"exception": "Timeout"}),
    ],
)
def test_trial_result_gives_outcome_and_labels(runshelf, answer, result, expected_outcome, expected_labels):
    write_harbor_trial(LOG_DIRECTORY, "trial", "sorting", **result)
    runshelf("import", LOG_DIRECTORY)
    (session,) = answer("list")
    assert session["outcome"] == expected_outcome
    assert session["labels"] == {"task": "sorting"} | expected_labels


def test_each_trial_is_one_session_even_with_a_native_log(runshelf, answer):
    trial_directory = write_harbor_trial(LOG_DIRECTORY, "first", "sorting")
    write_codex_log(trial_directory / "agent/sessions")
    write_harbor_trial(LOG_DIRECTORY, "second", "sorting")
    runshelf("import", LOG_DIRECTORY)
    assert sorted(session["id"] for session in answer("list")) == ["first", "second"]


def test_trial_without_a_trajectory_is_read_from_its_native_log(runshelf, answer):
    trial_directory = write_harbor_trial(LOG_DIRECTORY, "trial", "sorting")
    (trial_directory / "agent/trajectory.json").unlink()
    write_codex_log(trial_directory / "agent/sessions")
    runshelf("import", LOG_DIRECTORY)
    assert select_fields(answer("list"), "id", "calls") == [{"id": "trial", "calls": 3}]


def test_trial_without_any_log_is_listed_on_the_day_of_its_start(runshelf, answer):
    result = {"trial_name": "trial", "task_name": "sorting", "exception_info": {"exception_type": "BuildError"}}
    write_text_file(LOG_DIRECTORY / "trial/result.json", json.dumps(result | {"started_at": "2026-03-04T10:00:00Z"}))
    runshelf("import", LOG_DIRECTORY)
    sessions = answer("list", "--since", "2026-03-04", "--until", "2026-03-05")
    assert select_fields(sessions, "id", "outcome") == [{"id": "trial", "outcome": "error"}]


def test_trial_config_is_not_stored(runshelf):
    trial_directory = write_harbor_trial(LOG_DIRECTORY, "trial", "sorting")
    write_text_file(trial_directory / "config.json", json.dumps({"trial_name": "trial", "env": {"NOTE": "configword"}}))
    runshelf("import", LOG_DIRECTORY)
    assert "configword" not in read_all_text("content")


@pytest.mark.parametrize(
    ("reference", "is_read"), [("next.json", True), ("../outside.json", False), ("link.json", False)]
)
def test_continuation_is_read_only_from_the_same_directory(runshelf, reference, is_read):
    continuation = make_trajectory("other", failure="continuationword")
    write_lines(LOG_DIRECTORY / "next.json", [continuation])
    (LOG_DIRECTORY / "link.json").symlink_to(write_lines(Path("outside.json"), [continuation]).resolve())
    path = write_lines(LOG_DIRECTORY / "trajectory.json", [make_trajectory() | {"continued_trajectory_ref": reference}])
    assert (b"continuationword" in runshelf("report", path).out) is is_read


def test_verifier_output_is_screened_and_searchable(runshelf, answer):
    trial_directory = write_harbor_trial(LOG_DIRECTORY, "trial", "sorting")
    runshelf("import", LOG_DIRECTORY)
    write_text_file(trial_directory / "verifier/test-stdout.txt", f"FAILED test_order {make_github_token()}")
    runshelf("import", LOG_DIRECTORY)
    assert make_github_token() not in read_all_text("content")
    assert [match["kind"] for match in answer("search", "test_order")] == ["notice"]


def test_verifier_output_is_not_read_through_a_symlink(runshelf):
    trial_directory = write_harbor_trial(LOG_DIRECTORY, "trial", "sorting")
    (trial_directory / "verifier").symlink_to(write_text_file("other/test-stdout.txt", "otherword").parent.resolve())
    runshelf("import", LOG_DIRECTORY)
    assert "otherword" not in read_all_text("content")


@pytest.mark.parametrize(("command", "failure_count"), [("echo COMPLETE_TASK_AND_SUBMIT_FINAL_OUTPUT", 0), ("ls", 1)])
def test_submit_command_is_not_a_failure(runshelf, answer, command, failure_count):
    step = {
        "step_id": 1,
        "source": "agent",
        "tool_calls": [{"function_name": "bash", "arguments": {"command": command}}],
        "observation": {"results": [{"content": json.dumps({"returncode": -1, "output": ""})}]},
    }
    runshelf("import", write_lines(LOG_DIRECTORY / "trajectory.json", [make_trajectory() | {"steps": [step]}]))
    assert answer("list")[0]["failures"] == failure_count


def test_wrapped_trajectory_gives_the_elapsed_time(runshelf):
    times = {"started_at": "2026-05-01T10:00:00Z", "ended_at": "2026-05-01T10:01:00Z"}
    path = write_lines(LOG_DIRECTORY / "run.json", [{"task_name": "sorting", "trajectory": make_trajectory()} | times])
    assert json.loads(runshelf("report", path).out)["runshelf"]["elapsed_ms"] == 60_000


@pytest.mark.parametrize(("stdout", "expected_match_count"), [("", 1), ("FAILED test_order", 0)])
def test_failed_test_is_read_from_the_ctrf_report_unless_it_was_printed(runshelf, answer, stdout, expected_match_count):
    trial_directory = write_harbor_trial(LOG_DIRECTORY, "trial", "sorting")
    tests = [
        {"name": "a.py::test_order", "status": "failed", "trace": "traceword"},
        {"name": "a.py::test_size", "status": "passed", "trace": "passedword"},
    ]
    write_lines(trial_directory / "verifier/ctrf.json", [{"results": {"tests": tests}}])
    write_text_file(trial_directory / "verifier/test-stdout.txt", stdout)
    runshelf("import", LOG_DIRECTORY)
    assert len(answer("search", "traceword")) == expected_match_count
    assert "passedword" not in read_all_text("content")


def test_trial_with_an_empty_log_has_its_own_agent_and_token_totals(runshelf, answer):
    result = {
        "agent_info": {"name": "custom-agent"},
        "agent_execution": {"started_at": "2026-05-01T10:00:00Z"},
        "agent_result": {"n_input_tokens": 100, "n_cache_tokens": 60, "n_output_tokens": 5},
    }
    trial_directory = write_harbor_trial(LOG_DIRECTORY, "trial", "sorting", **result)
    (trial_directory / "agent/trajectory.json").unlink()
    write_text_file(trial_directory / "agent/events.jsonl", "")
    runshelf("import", LOG_DIRECTORY)
    (session,) = answer("list")
    assert (session["client"], session["tokens"]) == ("custom-agent", 105)
    assert {"calls", "failures", "lines"} <= set(session["lower_bounds"])
