"""Build a transcript from the files of one Claude Code session."""

from functools import partial
from pathlib import Path

from ...common.filesystem import decode_file_name
from ...common.timestamps import parse_iso_timestamp
from ...parsers.legacy_reports import has_incomplete_output_tokens
from ...schema.extras import PullRequest
from ...schema.usage import compute_usage_remainders
from ..base import SessionLogs, check_total_size
from ..jsonl import read_optional_log
from ..record_types import merge_unknown_records
from ..sidecars import read_sidecar
from ..transcript import ToolCall, Transcript, TranscriptMessage, UserPrompt
from ..values import as_object, extract_images, extract_text, get_string, parse_cost, parse_count
from .conversation import Conversation
from .delegations import apply_notifications, link_children
from .lines import STREAM_DETECTION_LINES, LogLine, MessageBody, is_subagent_log, read_log_lines
from .record_types import has_unknown_type, read_unknown_records
from .results import apply_results, find_saved_output, read_saved_output
from .usage import apply_running_total, parse_stream_totals

_COMPACTION_AGENT_PREFIX = "acompact-"


def build_transcript(logs: SessionLogs) -> Transcript:
    """Return the transcript of `logs`. Its `cwd` is the first one that was logged."""
    transcript = Transcript(session_id=logs.session_id)
    conversation = Conversation()
    log_lines, stream_lines = _add_main_logs(logs, conversation, transcript)
    # A stream lacks the prompt and the timestamps, so its entries are only a fallback for the log's.
    has_log = bool(conversation.entries)
    if not has_log:
        conversation.add_lines(stream_lines)
    _add_subagent_logs(logs, conversation, transcript)
    conversation.add_relayed_lines()

    _apply_all_results(conversation)
    _add_saved_outputs(logs, conversation.list_calls(), transcript.warnings)
    link_children(conversation)
    apply_notifications(conversation)
    _mark_rewound_prompts(conversation.prompt_lines, log_lines)

    warmup_agents = _find_warmup_agents(conversation)
    for entry in conversation.entries:
        is_omitted = isinstance(entry, TranscriptMessage) and (
            entry.agent in warmup_agents or not (entry.text or entry.images)
        )
        if not is_omitted:
            transcript.entries.append(entry)
    transcript.responses = list(conversation.usage.responses_by_id.values())
    transcript.latest_ms = conversation.latest_ms
    _set_metadata(transcript, log_lines or stream_lines)
    _set_directories(transcript, conversation)
    apply_running_total(transcript, log_lines)
    floor = transcript.cost_floor
    if any(not (floor and floor.covers_time(response.t_ms)) for response in conversation.usage.list_unfinished()):
        transcript.gaps.add("output_tokens")
    if stream_lines:
        _apply_stream_result(transcript, stream_lines, has_log=has_log)
    return transcript


def _read_lines(path: Path, logs: SessionLogs, transcript: Transcript) -> list[LogLine]:
    """Return the lines of `path`, and add its warnings and unknown records to `transcript`.

    Only the first file of `logs` has to be readable.
    """
    warnings: list[str] = []
    read_lines = partial(read_log_lines, warnings=warnings)
    lines = read_lines(path) if path == logs.files[0] else read_optional_log(path, read_lines, warnings)
    transcript.warnings += warnings
    # A line of a new type can also fail to decode, if it uses a known key for another kind of value.
    if lines and (warnings or has_unknown_type(lines)):
        merge_unknown_records(transcript, read_unknown_records(path, _get_agent_id(path), logs.session_id))
    return lines


def _get_agent_id(path: Path) -> str:
    return decode_file_name(path.stem).removeprefix("agent-") if is_subagent_log(path) else ""


def _add_main_logs(
    logs: SessionLogs, conversation: Conversation, transcript: Transcript
) -> tuple[list[LogLine], list[LogLine]]:
    """Add the main agent's logs to `conversation`. Return their lines, and the session's lines in any streams."""
    log_lines: list[LogLine] = []
    stream_lines: list[LogLine] = []
    for path in logs.files:
        if is_subagent_log(path):
            continue
        lines = _read_lines(path, logs, transcript)
        if any(line.stream_session_id and not line.session_id for line in lines[:STREAM_DETECTION_LINES]):
            stream_lines += [line for line in lines if line.stream_session_id == logs.session_id]
        else:
            conversation.add_lines(lines)
            log_lines += lines
    return log_lines, stream_lines


def _add_subagent_logs(logs: SessionLogs, conversation: Conversation, transcript: Transcript) -> None:
    for path in filter(is_subagent_log, logs.files):
        agent = _get_agent_id(path)
        lines = _read_lines(path, logs, transcript)
        if agent.startswith(_COMPACTION_AGENT_PREFIX):
            # Its log repeats the conversation, so only its token usage is new.
            for line in lines:
                if line.type == "assistant" and isinstance(line.message, MessageBody):
                    t_ms = parse_iso_timestamp(line.timestamp) or 0
                    conversation.usage.add_response(line.message, line.uuid or agent, agent, t_ms)
            continue
        conversation.add_lines(lines, agent)
        conversation.log_directory_names[agent] = path.parent.name
        metadata = read_sidecar(path.with_suffix(".meta.json"))
        if name := get_string(metadata, "name", "agentType"):
            conversation.agent_names[agent] = name
        if call_id := get_string(metadata, "toolUseId"):
            conversation.parent_call_ids[agent] = call_id
        elif path.parent.parent.name == "tasks" and path.parent.name in conversation.tool_uses:
            # The Entire CLI names the log's directory after the call.
            conversation.parent_call_ids[agent] = path.parent.name


def _apply_all_results(conversation: Conversation) -> None:
    for tool_use in conversation.list_tool_uses():
        if tool_use.results:
            apply_results(tool_use.call, list(tool_use.results.values()))
            if tool_use.call.tool == "WebSearch":
                details = as_object(next(reversed(tool_use.results.values())).details)
                conversation.usage.add_web_searches(tool_use.response_id, parse_count(details.get("searchCount")))
    for notice, results in conversation.orphan_results.values():
        last_result = next(reversed(results.values()))
        notice.t_ms = last_result.t_ms
        notice.images = extract_images(last_result.content)
        notice.text = f"Result of a call that is not in the log:\n{extract_text(last_result.content)}"


def _add_saved_outputs(logs: SessionLogs, calls: list[ToolCall], warnings: list[str]) -> None:
    """Load the complete outputs that the client saved under `tool-results`. They count toward the size limit."""
    directories = [path.with_suffix("") / "tool-results" for path in logs.files]
    saved_outputs = [
        (call.result, path)
        for call in calls
        if call.result and (path := find_saved_output(call.result.text, directories, warnings))
    ]
    if saved_outputs:
        check_total_size([*logs.files, *(path for _, path in saved_outputs)])
    for result, path in saved_outputs:
        result.full_output = read_saved_output(path, warnings)


def _mark_rewound_prompts(prompt_lines: list[tuple[UserPrompt, LogLine]], lines: list[LogLine]) -> None:
    """Mark the abandoned prompts. After a rewind, the next prompt has the same parent as the first rewound one."""
    indexes_by_parent: dict[str, int] = {}
    candidates: list[tuple[UserPrompt, LogLine]] = []
    for index, (_, line) in enumerate(prompt_lines):
        if line.parent_uuid and not line.attachment:
            candidates += prompt_lines[indexes_by_parent.get(line.parent_uuid, index) : index]
            indexes_by_parent[line.parent_uuid] = index
    if not candidates:
        return
    # A candidate is still active if it is an ancestor of the last prompt.
    parent_uuids = {line.uuid: line.parent_uuid for line in lines}
    active_uuids = set()
    uuid = prompt_lines[-1][1].uuid
    while uuid and uuid not in active_uuids:
        active_uuids.add(uuid)
        uuid = parent_uuids.get(uuid)
    for prompt, line in candidates:
        prompt.abandoned = line.uuid not in active_uuids


def _find_warmup_agents(conversation: Conversation) -> set[str]:
    """Return the idle subagents that the client starts to fill its cache. Only their token usage is kept."""
    agents = {entry.agent for entry in conversation.entries if isinstance(entry, TranscriptMessage)} - {""}
    agents -= {agent for agent, text in conversation.first_instructions.items() if text != "Warmup"}
    return agents - {agent for call in conversation.list_calls() for agent in (call.agent, call.child)}


def _set_metadata(transcript: Transcript, lines: list[LogLine]) -> None:
    """Set the fields of `transcript` that `lines` repeat. The last value wins."""
    version = custom_title = generated_title = None
    pull_requests: dict[str, PullRequest] = {}
    for line in lines:
        custom_title = line.custom_title or custom_title
        generated_title = line.ai_title or generated_title
        if not line.is_sidechain:
            transcript.branch = line.git_branch or transcript.branch
            version = line.version or line.stream_version or version
        if isinstance(line.pr_url, str):
            pull_requests.setdefault(line.pr_url, PullRequest(line.pr_url, parse_iso_timestamp(line.timestamp)))
        if line.forked_from:
            parent_id = get_string(as_object(line.forked_from), "sessionId")
            if parent_id != transcript.session_id:
                transcript.forked_from = parent_id
    transcript.title = custom_title or generated_title
    transcript.pull_requests = list(pull_requests.values())
    transcript.client = version and f"Claude Code {version}"
    if has_incomplete_output_tokens(version or ""):
        transcript.gaps.add("output_tokens")


def _set_directories(transcript: Transcript, conversation: Conversation) -> None:
    start_directories = conversation.start_directories
    transcript.cwd = start_directories.get("") or next(iter(start_directories.values()), None)
    # A subagent starts in the main agent's current directory, which can be another project and so is not a copy.
    transcript.project_copies = [
        directory for directory in start_directories.values() if directory not in conversation.main_directories
    ]


def _apply_stream_result(transcript: Transcript, stream_lines: list[LogLine], *, has_log: bool) -> None:
    """Set the outcome, cost and token totals of `transcript` from the last `result` line of its stream."""
    if not has_log and not all(line.timestamp for line in stream_lines if line.type == "assistant"):
        transcript.gaps.add("times")
    result_line = next((line for line in reversed(stream_lines) if line.type == "result"), None)
    totals = []
    if result_line:
        is_error = result_line.is_error or str(result_line.subtype).startswith("error")
        transcript.outcome = "error" if is_error else "completed"
        model = next((line.model for line in stream_lines if isinstance(line.model, str)), "")
        totals = parse_stream_totals(result_line, model)
    if transcript.cost_floor:
        return
    if not (result_line and totals):
        if not has_log:
            transcript.gaps.add("output_tokens")
        return
    responses = transcript.responses if has_log else []
    # If the log continued after the stream ended, the stream's cost is too low.
    if sum(total.output for total in totals) >= sum(response.output for response in responses):
        transcript.cost_usd = parse_cost(result_line.total_cost_usd)
        transcript.gaps.discard("output_tokens")
    transcript.responses = responses + compute_usage_remainders(transcript.session_id, totals, responses)
