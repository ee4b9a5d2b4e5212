"""Parse the steps of ATIF trajectories into a transcript."""

import re
from pathlib import Path

from ...common.filesystem import walk_files
from ...common.json_io import JsonObject
from ...schema.extras import Response
from ...schema.usage import compute_session_remainder
from ..base import SessionLogs
from ..claude_code.results import classify_error
from ..codex.items import INJECTED_PREFIX, parse_call_item, parse_output
from ..file_header import FileHeader
from ..log_files import read_json_object
from ..record_types import RecordTypes
from ..registry import iter_readers
from ..transcript import MessageKind, ToolCall, ToolResult, Transcript, TranscriptMessage, UserPrompt
from ..values import (
    as_objects,
    compute_content_id,
    extract_text,
    format_client,
    get_object,
    get_string,
    get_timestamp_ms,
    parse_arguments,
    parse_cost,
    parse_count,
    parse_integer,
    parse_price_variant,
)
from .trials import (
    RESULT_FILE_NAME,
    apply_trial_result,
    iter_subagent_references,
    list_observations,
    list_root_trajectories,
    resolve_reference,
    unwrap_trajectory,
)

#: The sources of steps.
RECORD_TYPES = RecordTypes(read="user agent system", ignored="")

_CLIENT_TITLES = {"codex": "Codex", "claude-code": "Claude Code", "gemini-cli": "Gemini CLI", "opencode": "OpenCode"}
#: Terminus sends its own instructions and the task in one message. The group is the task.
_TERMINUS_TASK = re.compile(r"\nTask Description:\n(.*)\n\s*Current terminal state:", re.DOTALL)
_EXIT_CODE = re.compile(r"\(Command exited with code (\d{1,3})\)\s*\Z|\AExit code (\d{1,3})\n")
#: Each of Harbor's converters has its own key for the tokens written to the cache.
_CACHE_WRITE_KEYS = ("cache_creation_input_tokens", "cache_write_input_tokens", "cache_write_tokens")
#: The keys of a trial's `agent_result` that correspond to those of a trajectory's metrics.
_RESULT_KEYS_BY_METRIC = {
    "prompt_tokens": "n_input_tokens",
    "cached_tokens": "n_cache_tokens",
    "completion_tokens": "n_output_tokens",
}
#: The keys of an observation's `extra` with which a converter marks a failed call.
_ERROR_KEYS = ("is_error", "tool_result_is_error", "error")
#: mini-swe-agent ends normally at a command that prints this, and logs that command with the exit code -1.
_SUBMIT_MARKER = "COMPLETE_TASK_AND_SUBMIT_FINAL_OUTPUT"
_ERROR_SUFFIX = "[error] tool reported failure"


def build_transcript(logs: SessionLogs) -> Transcript:
    """Return the transcript of the trial or standalone trajectory in `logs`."""
    trial_directory = logs.owned_directory
    root_paths = list_root_trajectories(trial_directory) if trial_directory else [logs.files[0]]
    trial_result = read_json_object(trial_directory / RESULT_FILE_NAME) if trial_directory else {}
    if trial_directory and not root_paths:
        transcript = _read_native_log(trial_directory, logs.session_id, trial_result)
    else:
        transcript = Transcript(session_id=logs.session_id, gaps={"failures"})
        parser = _AtifTrajectoryParser(transcript)
        for path in root_paths:
            document = read_json_object(path)
            if not trial_result and "task_name" in document:
                trial_result = document
            parser.add_trajectory(unwrap_trajectory(document), path, agent="")
        if not all(entry.t_ms for entry in transcript.entries):
            transcript.gaps.add("times")
    if trial_result:
        apply_trial_result(transcript, trial_result, trial_directory)
    return transcript


def _read_native_log(trial_directory: Path, session_id: str, trial_result: JsonObject) -> Transcript:
    """Return the transcript of the agent's own log in a trial without a trajectory, or else one of `trial_result`."""
    agent_directory = trial_directory / "agent"
    paths = () if agent_directory.is_symlink() else walk_files(agent_directory, refusals=[])
    headers = [FileHeader(path) for path in paths]
    for reader in iter_readers():
        log_paths = [header.path for header in headers if reader.name != "atif" and reader.can_read(header)]
        sessions = reader.group_logs(log_paths, [])
        if sessions and (transcript := reader.read_transcript(sessions[0])).entries:
            transcript.session_id = session_id
            transcript.client = transcript.client or reader.title
            return transcript
    return _build_unlogged_transcript(session_id, trial_result)


def _build_unlogged_transcript(session_id: str, trial_result: JsonObject) -> Transcript:
    """Return the transcript of a trial without a readable log: a notice, and the token totals in `trial_result`."""
    agent_info = get_object(trial_result, "agent_info")
    notice = TranscriptMessage(kind="notice", text="The trial left no trajectory.")
    transcript = Transcript(session_id=session_id, client=_format_agent(agent_info), entries=[notice], gaps={"times"})
    if trial_result.get("agent_execution"):
        transcript.gaps.update(("calls", "edits", "failures"))
    totals = get_object(trial_result, "agent_result")
    metrics = {key: totals.get(result_key) for key, result_key in _RESULT_KEYS_BY_METRIC.items()}
    model = get_string(get_object(agent_info, "model_info"), "name") or ""
    transcript.responses = compute_session_remainder(
        session_id, _parse_final_metrics(metrics, model, [], transcript), []
    )
    return transcript


def _format_agent(agent_info: JsonObject) -> str | None:
    name, version = get_string(agent_info, "name"), get_string(agent_info, "version") or ""
    return name and format_client(_CLIENT_TITLES.get(name, name), version if version[:1].isdigit() else None)


class _AtifTrajectoryParser:
    """Adds trajectories to `transcript`, following their references to continuations and subagents."""

    def __init__(self, transcript: Transcript) -> None:
        self._transcript = transcript
        #: The paths of the files, and the IDs of the embedded trajectories, that were already added.
        self._visited: set[Path | str] = set()
        self._embedded_trajectories: dict[str | None, JsonObject] = {}

    def add_trajectory(self, trajectory: JsonObject, path: Path, agent: str) -> None:
        """Add `trajectory`, which was read from `path`, and its continuations, as the work of `agent`."""
        transcript = self._transcript
        initial_response_count = len(transcript.responses)
        agent_info = get_object(trajectory, "agent")
        model = get_string(agent_info, "model_name") or ""
        if not agent:
            self._set_metadata(agent_info)
        self._visited.add(path)
        self._add_steps(trajectory, path, agent, model, is_continuation=False)
        while (next_path := resolve_reference(path, get_string(trajectory, "continued_trajectory_ref"))) is not None:
            if next_path in self._visited:
                break
            path = next_path
            self._visited.add(path)
            trajectory = unwrap_trajectory(read_json_object(path))
            self._add_steps(trajectory, path, agent, model, is_continuation=True)
        if not agent:
            singles = transcript.responses[initial_response_count:]
            total = _parse_final_metrics(get_object(trajectory, "final_metrics"), model, singles, transcript)
            transcript.responses += compute_session_remainder(transcript.session_id, total, singles)

    def _set_metadata(self, agent_info: JsonObject) -> None:
        git_info = get_object(agent_info, "extra", "git")
        self._transcript.client = _format_agent(agent_info)
        self._transcript.cwd = get_string(get_object(agent_info, "extra"), "cwd")
        self._transcript.branch = get_string(git_info, "branch")
        self._transcript.repository = get_string(git_info, "repository_url")

    def _add_steps(self, trajectory: JsonObject, path: Path, agent: str, model: str, *, is_continuation: bool) -> None:
        for embedded in as_objects(trajectory.get("subagent_trajectories")):
            self._embedded_trajectories[get_string(embedded, "trajectory_id")] = embedded
        # A user step directly after a compaction, or at the start of a continuation, is a summary.
        is_summary = is_continuation
        steps = as_objects(trajectory.get("steps"))
        self._transcript.unknown_records += RECORD_TYPES.find_unknown(steps, agent, _get_source)
        for step in steps:
            if step.get("is_copied_context"):
                continue
            calls = _AtifStepParser(self._transcript, agent, step).add_entries(model, is_summary=is_summary)
            for observation, reference in iter_subagent_references(step):
                call = next((call for call in calls if call.id == observation.get("source_call_id")), None)
                self._add_subagent(reference, path, call)
            is_summary = _is_compaction(step)

    def _add_subagent(self, reference: JsonObject, path: Path, call: ToolCall | None) -> None:
        agent = get_string(reference, "trajectory_id", "session_id", "trajectory_path") or "subagent"
        if call:
            call.action = "delegate"
            call.child = agent
        embedded = self._embedded_trajectories.get(agent)
        file = resolve_reference(path, get_string(reference, "trajectory_path"))
        if embedded and agent not in self._visited:
            self._visited.add(agent)
            self.add_trajectory(embedded, path, agent)
        elif file and file not in self._visited:
            self.add_trajectory(unwrap_trajectory(read_json_object(file)), file, agent)
        elif not (embedded or file):
            self._transcript.gaps.update(("input_tokens", "output_tokens"))


class _AtifStepParser:
    """Adds one `step` of `agent` to `transcript`."""

    def __init__(self, transcript: Transcript, agent: str, step: JsonObject) -> None:
        self._transcript = transcript
        self._agent = agent
        self._step = step
        self._text = extract_text(step.get("message")).strip()
        self._id = f"{step.get('step_id')}-{compute_content_id(agent, self._text, step.get('timestamp'))}"
        self._time_ms = get_timestamp_ms(step)

    def add_entries(self, default_model: str, *, is_summary: bool) -> list[ToolCall]:
        """Add the step's text, calls and usage, and return the calls."""
        self._add_text(is_summary=is_summary)
        requests = as_objects(self._step.get("tool_calls"))
        calls = [self._parse_call(request, index) for index, request in enumerate(requests)]
        self._transcript.entries += calls
        self._add_results(calls)
        if metrics := get_object(self._step, "metrics"):
            model = get_string(self._step, "model_name") or default_model
            self._transcript.responses.append(
                _parse_metrics(
                    metrics,
                    self._id,
                    self._agent,
                    model,
                    self._time_ms,
                    includes_cache_writes=_includes_cache_writes(self._transcript),
                )
            )
        return calls

    def _add_message(self, kind: MessageKind, text: str, id_suffix: str = "") -> None:
        if text:
            self._transcript.entries.append(
                TranscriptMessage(id=self._id + id_suffix, agent=self._agent, t_ms=self._time_ms, kind=kind, text=text)
            )

    def _add_text(self, *, is_summary: bool) -> None:
        source, text = self._step.get("source"), self._text
        if source == "agent":
            self._add_message("thinking", extract_text(self._step.get("reasoning_content")), "/reasoning")
            if text != "(no assistant text)":
                self._add_message("reply", text)
        elif source != "user":
            if _is_compaction(self._step):
                self._add_message("notice", text)
        elif is_summary:
            self._add_message("summary", text)
        elif self._agent:
            self._add_message("instruction", text)
        elif not INJECTED_PREFIX.match(text):
            task = _TERMINUS_TASK.search(text)
            prompt = UserPrompt(id=self._id, t_ms=self._time_ms, text=task[1].strip() if task else text)
            self._transcript.entries.append(prompt)

    def _parse_call(self, request: JsonObject, index: int) -> ToolCall:
        name = get_string(request, "function_name", "tool_name") or "?"
        call = parse_call_item({"name": name, "arguments": request.get("arguments")})
        call.id = get_string(request, "tool_call_id") or f"{self._id}/{index}"
        call.agent = self._agent
        call.t_ms = self._time_ms
        return call

    def _add_results(self, calls: list[ToolCall]) -> None:
        for index, observation in enumerate(list_observations(self._step)):
            pending_calls = [call for call in calls if call.result is None]
            if pending_calls:
                matching_calls = (call for call in pending_calls if call.id == observation.get("source_call_id"))
                call = next(matching_calls, pending_calls[0])
                call.result = _parse_result(observation, self._time_ms)
                if call.result.exit_code == -1 and _SUBMIT_MARKER in str(call.arguments):
                    call.result.exit_code = None
            else:
                self._add_message("notice", extract_text(observation.get("content")).strip(), f"/{index}")
        if any(call.result for call in calls):
            # One terminal screen is the result of all the keystrokes in a step.
            for call in calls:
                call.result = call.result or ToolResult(self._time_ms)


def _get_source(step: JsonObject) -> str:
    return get_string(step, "source") or ""


def _is_compaction(step: JsonObject) -> bool:
    return "context_management" in get_object(step, "extra")


def _parse_result(observation: JsonObject, t_ms: int) -> ToolResult:
    """Return the result in `observation`. ATIF has no error flag, so each converter has its own."""
    result = parse_output(observation.get("content"), t_ms).result
    if result.text.endswith(_ERROR_SUFFIX) or any(map(get_object(observation, "extra").get, _ERROR_KEYS)):
        result.text = result.text.removesuffix(_ERROR_SUFFIX).rstrip()
        result.status = classify_error(result.text)
    wrapper = parse_arguments(result.text) if '"returncode"' in result.text[:40] else {}
    if "output" in wrapper:
        result.text = extract_text(wrapper["output"])
        result.exit_code = parse_integer(wrapper.get("returncode"))
    elif match := _EXIT_CODE.search(result.text):
        result.exit_code = int(match[1] or match[2])
    return result


def _parse_metrics(
    metrics: JsonObject, response_id: str, agent: str, model: str, t_ms: int, *, includes_cache_writes: bool
) -> Response:
    extra = get_object(metrics, "extra")
    response = Response(response_id, agent, model, t_ms)
    response.cache_read = parse_count(metrics.get("cached_tokens"))
    response.cache_write = max(parse_count(extra.get(key)) for key in _CACHE_WRITE_KEYS)
    response.cache_write_1h = parse_count(get_object(extra, "cache_creation").get("ephemeral_1h_input_tokens"))
    response.price_variant = parse_price_variant(extra.get("speed"), extra.get("service_tier"))
    response.input = max(parse_count(metrics.get("prompt_tokens")) - response.cache_read, 0)
    # Some converters omit cache writes from `prompt_tokens`.
    if includes_cache_writes and response.input >= response.cache_write:
        response.input -= response.cache_write
    response.output = parse_count(metrics.get("completion_tokens"))
    response.reasoning = parse_count(extra.get("reasoning_output_tokens") or extra.get("reasoning_tokens"))
    response.cost_usd = parse_cost(metrics.get("cost_usd"))
    return response


def _parse_final_metrics(metrics: JsonObject, model: str, singles: list[Response], transcript: Transcript) -> Response:
    """Return the total in `metrics`, with the cost that `singles`, the responses of the steps, do not explain."""
    counts = {key.removeprefix("total_"): value for key, value in metrics.items()}
    extra = {key.removeprefix("total_"): value for key, value in get_object(metrics, "extra").items()}
    # Not every converter totals the cache writes, which would then count as input.
    counts["extra"] = {"cache_write_tokens": sum(response.cache_write for response in singles)} | extra
    total = _parse_metrics(counts, "", "", model, 0, includes_cache_writes=_includes_cache_writes(transcript))
    step_costs = [response.cost_usd or 0 for response in singles]
    total.cost_usd = parse_cost(round((total.cost_usd or 0) - sum(step_costs), 8)) if all(step_costs) else None
    return total


def _includes_cache_writes(transcript: Transcript) -> bool:
    """Return whether the converter for the client of `transcript` can be expected to count cache writes as prompt."""
    return not (transcript.client or "").startswith(_CLIENT_TITLES["opencode"])
