"""The files of a Harbor trial or a trajectory, and a trial's grade.

A trial's `config.json` can contain secrets, so it is never read.
"""

import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from ...common.errors import Refusal
from ...common.filesystem import decode_file_name
from ...common.json_io import JsonObject
from ...common.timestamps import parse_iso_timestamp
from ...schema.extras import VERIFIER_MESSAGE_ID
from ..base import is_regular_file
from ..file_header import FileHeader
from ..log_files import read_json_object
from ..transcript import Transcript, TranscriptMessage
from ..values import as_objects, get_object, get_string, parse_cost

RESULT_FILE_NAME = "result.json"
_TEST_REPORT_NAME = "ctrf.json"
_VERIFIER_FILE_NAMES = ("reward-details.json", "test-stderr.txt", "test-stdout.txt", _TEST_REPORT_NAME)
_MAX_VERIFIER_BYTES = 2_000_000
_PLAIN_FILE_NAME = re.compile(r"[\w-][\w.-]{0,200}")


def find_trial_directory(path: Path) -> Path | None:
    """Return the directory of the trial that `path`, a result file or a trajectory, belongs to, or None."""
    if path.name == RESULT_FILE_NAME:
        return path.parent
    if path.parent.name != "agent":
        return None
    # The path is TRIAL/agent/FILE, or TRIAL/steps/STEP/agent/FILE.
    is_in_step = len(path.parts) > 3 and path.parts[-4] == "steps"
    directory = path.parents[3 if is_in_step else 1]
    result_path = directory / RESULT_FILE_NAME
    return directory if result_path.is_file() and '"trial_name"' in FileHeader(result_path).text else None


def list_root_trajectories(trial_directory: Path) -> list[Path]:
    """Return the trajectories of the trial's main agent, except those that are reached through a symlink."""
    paths = [
        trial_directory / "agent" / "trajectory.json",
        *sorted(trial_directory.glob("steps/*/agent/trajectory.json")),
    ]
    return _select_own_files(trial_directory, paths)


def unwrap_trajectory(document: JsonObject) -> JsonObject:
    """Return the trajectory in `document`. Some data sets wrap it in an object with its task and its reward."""
    return get_object(document, "trajectory") or document


def resolve_reference(path: Path, name: str | None) -> Path | None:
    """Return the file that the trajectory at `path` refers to as `name`, or None unless it is in the same directory."""
    name = (name or "").removeprefix("./")
    if not _PLAIN_FILE_NAME.fullmatch(name):
        return None
    target = path.with_name(name)
    return target if target != path and is_regular_file(target) else None


def list_observations(step: JsonObject) -> list[JsonObject]:
    """Return the results that the agent observed in `step`."""
    return as_objects(get_object(step, "observation").get("results"))


def iter_subagent_references(step: JsonObject) -> Iterator[tuple[JsonObject, JsonObject]]:
    """Yield `(observation, reference)` for each subagent trajectory that `step` refers to."""
    for observation in list_observations(step):
        for reference in as_objects(observation.get("subagent_trajectory_ref")):
            yield observation, reference


def list_referenced_files(trajectory: JsonObject, path: Path) -> list[Path]:
    """Return the files with the continuation and the subagents of `trajectory`, which was read from `path`."""
    names = [get_string(trajectory, "continued_trajectory_ref")]
    for step in as_objects(trajectory.get("steps")):
        names += [get_string(reference, "trajectory_path") for _, reference in iter_subagent_references(step)]
    return list(dict.fromkeys(target for name in names if (target := resolve_reference(path, name))))


def list_verifier_files(trial_directory: Path) -> list[Path]:
    """Return the files with the output of the trial's verifiers, except those that are reached through a symlink."""
    directories = [trial_directory / "verifier", *sorted(trial_directory.glob("steps/*/verifier"))]
    paths = [directory / name for directory in directories for name in _VERIFIER_FILE_NAMES]
    return _select_own_files(trial_directory, paths)


def apply_trial_result(transcript: Transcript, result: JsonObject, trial_directory: Path | None) -> None:
    """Add the labels, outcome and verifier output of `result` to `transcript`, and a missing project, cost and time.

    A trial without a reward is ungraded, not failed. `trial_directory` is None for a wrapped standalone trajectory.
    """
    task = get_string(result, "task_name")
    exception = get_string(get_object(result, "exception_info"), "exception_type")
    labels = {"task": task, "task_version": (get_string(result, "task_checksum") or "")[:8]}
    rewards = _read_rewards(result, trial_directory)
    reward = rewards.popitem()[1] if len(rewards) == 1 else rewards.pop("reward", None)
    if reward is not None:
        labels["reward"] = f"{reward:g}"
        transcript.outcome = "passed" if reward >= 1 else "failed"
    elif exception:
        transcript.outcome = "error"
    labels |= {f"reward.{name}": f"{value:g}" for name, value in rewards.items()}
    labels["exception"] = exception
    if not any(response.model for response in transcript.responses):
        labels["model"] = get_string(get_object(result, "agent_info", "model_info"), "name")
    transcript.labels = {key: value for key, value in labels.items() if value}
    if task and not transcript.cwd:
        transcript.project = task.rpartition("/")[2]
    if not any(response.cost_usd for response in transcript.responses):
        transcript.cost_usd = transcript.cost_usd or parse_cost(get_object(result, "agent_result").get("cost_usd"))

    execution = get_object(result, "agent_execution") or result
    start_ms = parse_iso_timestamp(get_string(execution, "started_at"))
    end_ms = parse_iso_timestamp(get_string(execution, "finished_at", "ended_at"))
    if start_ms and end_ms and end_ms > start_ms:
        transcript.elapsed_ms = end_ms - start_ms
    last_entry_ms = max((entry.t_ms for entry in transcript.entries), default=0)
    if not last_entry_ms:
        transcript.latest_ms = start_ms or 0
    if text := _read_verifier_output(result, trial_directory):
        # The verifier's own time would extend the agent's active time.
        message = TranscriptMessage(id=VERIFIER_MESSAGE_ID, t_ms=last_entry_ms, kind="notice", text=text)
        transcript.entries.append(message)


def _select_own_files(trial_directory: Path, paths: list[Path]) -> list[Path]:
    resolved_directory = trial_directory.resolve()
    return [
        path
        for path in paths
        if path.is_file() and path.resolve() == resolved_directory / path.relative_to(trial_directory)
    ]


def _read_verifier_output(result: JsonObject, trial_directory: Path | None) -> str:
    """Return the verifier's files, each under its name, and the message of the trial's exception."""
    sections: dict[str, str] = {}
    if trial_directory:
        for path in list_verifier_files(trial_directory):
            with suppress(OSError, Refusal):
                text = _read_failed_tests(path, sections) if path.name == _TEST_REPORT_NAME else _read_last_lines(path)
                sections[decode_file_name(path.relative_to(trial_directory).as_posix())] = text
    sections["exception"] = get_string(get_object(result, "exception_info"), "exception_message") or ""
    return "\n\n".join(f"{name}:\n{text.strip()}" for name, text in sections.items() if text.strip())


def _read_failed_tests(path: Path, sections: dict[str, str]) -> str:
    """Return the failed tests in the CTRF report at `path` that no text in `sections` names, each after its trace."""
    printed_text = "\n".join(sections.values())
    lines = []
    for test in as_objects(get_object(read_json_object(path), "results").get("tests")):
        name = get_string(test, "name") or ""
        if test.get("status") == "failed" and name.rpartition("::")[2] not in printed_text:
            lines += [get_string(test, "trace", "message") or "", f"FAILED {name}", ""]
    return "\n".join(lines)[-_MAX_VERIFIER_BYTES:]


def _read_last_lines(path: Path) -> str:
    """Return the text of `path`, or the complete lines in its last `_MAX_VERIFIER_BYTES` after a note."""
    omitted_bytes = max(path.stat().st_size - _MAX_VERIFIER_BYTES, 0)
    with path.open("rb") as file:
        file.seek(omitted_bytes)
        text = file.read(_MAX_VERIFIER_BYTES).decode(errors="replace")
    return "[The start of the file is omitted.]\n" + text.partition("\n")[2] if omitted_bytes else text


def _read_rewards(result: JsonObject, trial_directory: Path | None) -> dict[str, float]:
    rewards = get_object(result, "verifier_result", "rewards")
    if not rewards:
        rewards = _read_reward_file(trial_directory) if trial_directory else {"reward": result.get("reward")}
    return {name: value for name, value in rewards.items() if isinstance(value, int | float)}


def _read_reward_file(trial_directory: Path) -> JsonObject:
    for name in ("reward.json", "reward.txt"):
        path = trial_directory / "verifier" / name
        with suppress(OSError, ValueError, Refusal):
            if is_regular_file(path):
                return read_json_object(path) if path.suffix == ".json" else {"reward": float(FileHeader(path).text)}
    return {}
