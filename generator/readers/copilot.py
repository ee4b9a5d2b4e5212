"""Reader for the event logs of GitHub Copilot CLI. Subagents' events are interleaved in the same file."""

import re
from pathlib import Path

from ..common.json_io import JsonObject
from ..schema.extras import Response
from ..schema.usage import compute_usage_remainders
from .base import LogReader, SessionLogs, get_agent_directory, is_regular_file, select_largest_copies
from .file_header import FileHeader
from .jsonl import read_log
from .record_types import RecordTypes
from .tools import apply_recorded_diff, build_tool_call
from .transcript import (
    INTERRUPTION_NOTICE,
    MessageKind,
    ToolCall,
    ToolResult,
    Transcript,
    TranscriptMessage,
    UserPrompt,
)
from .values import (
    as_objects,
    extract_text,
    format_client,
    get_object,
    get_string,
    get_timestamp_ms,
    parse_count,
    parse_integer,
    parse_numbered_lines,
)

RECORD_TYPES = RecordTypes(
    read="""
        abort assistant.message session.compaction_complete session.error session.info session.shutdown session.start
        session.task_complete session.usage_record session.warning subagent.completed subagent.failed subagent.started
        system.notification tool.execution_complete tool.execution_start tool.user_requested user.message
    """,
    ignored="""
        assistant.reasoning assistant.turn_end assistant.turn_start external_tool.completed external_tool.requested
        hook.end hook.start instruction.update permission.completed permission.requested session.auto_mode_resolved
        session.compaction_start session.context_changed session.context_cleared session.mode_changed
        session.mode_notice_delivered session.model_change session.model_deselected session.permissions_changed
        session.plan_changed session.remote_steerable_changed session.resume session.session_limits_changed
        session.truncation session.usage_checkpoint skill.invoked subagent.configured subagent.deselected
        subagent.selected system.message tool_search.activated
    """,
)

_PROVIDER = "github-copilot"
_IDENTIFYING_EVENTS = ("session.start", "user.message", "assistant.message")
_USAGE_KEYS = ("inputTokens", "outputTokens", "cacheReadTokens", "cacheWriteTokens", "reasoningTokens")
_EXIT_CODE_SUFFIX = re.compile(r"\n?<(?:shellId: \S+ completed|exited) with exit code (-?\d{1,9})>\s*\Z")
_MAX_EXIT_CODE_SUFFIX_LENGTH = 100
_RUNNING_COMMAND = re.compile(r"<command (?:with|started in [\w ]+ with) shellId: ([\w-]+)")
_LINE_NUMBER = re.compile(r"(\d{1,9})\.(?: |$)")
_WORKSPACE_TITLE = re.compile(r"^(?:name|summary): +(?![|>])(.+)", re.MULTILINE)


class CopilotReader(LogReader):
    """Reads `SESSION/events.jsonl`, and the older `SESSION.jsonl`."""

    name = "copilot"
    title = "Copilot CLI"
    version = 2

    def can_read(self, header: FileHeader) -> bool:
        return any(record.get("type") in _IDENTIFYING_EVENTS and "data" in record for record in header.records)

    def group_logs(self, paths: list[Path], refusals: list[str]) -> list[SessionLogs]:
        return select_largest_copies(self, {path: _read_session_id(path) for path in paths})

    def read_start_directory(self, logs: SessionLogs) -> str | None:
        return get_string(get_object(_read_start_event(logs.files[0]), "context"), "cwd")

    def list_default_locations(self) -> list[Path]:
        directory = get_agent_directory("COPILOT_HOME", ".copilot") / "session-state"
        return sorted([*directory.glob("*.jsonl"), *directory.glob("*/events.jsonl")]) or [directory]

    def parse_session(self, logs: SessionLogs) -> Transcript:
        transcript = Transcript(session_id=logs.session_id)
        parser = _CopilotEventParser(transcript)
        events = read_log(logs.files[0], JsonObject, transcript.warnings)
        for event in events:
            parser.add_event(event)
        transcript.unknown_records = RECORD_TYPES.find_unknown(events)
        parser.add_usage_totals()
        transcript.title = _read_title(logs.files[0].with_name("workspace.yaml"))
        return transcript


class _CopilotEventParser:
    """Adds one session's events to `transcript`."""

    def __init__(self, transcript: Transcript) -> None:
        self._transcript = transcript
        self._calls_by_id: dict[str | None, ToolCall] = {}
        #: The `modelMetrics` of each shutdown event.
        self._shutdown_metrics: list[JsonObject] = []
        #: Whether a response since the last shutdown lacks its input tokens.
        self._has_response_after_shutdown = False
        #: The agents whose responses have usage records. Their messages repeat the output tokens, if they have any.
        self._agents_with_usage_records: set[str] = set()
        #: By shell ID, the result of the call that left a command running.
        self._results_by_shell: dict[str | None, ToolResult] = {}
        self._seen_event_ids: set[str] = set()
        # The fields of the current event.
        self._event_id = ""
        self._agent = ""
        self._time_ms = 0

    def add_event(self, event: JsonObject) -> None:
        self._event_id = get_string(event, "id") or ""
        self._agent = get_string(event, "agentId") or ""
        # A redaction tool can give different events the same ID.
        if self._event_id in self._seen_event_ids and "REDACTED" not in self._event_id:
            return
        if self._event_id:
            self._seen_event_ids.add(self._event_id)
        self._time_ms = get_timestamp_ms(event) or self._time_ms
        data = get_object(event, "data")
        call = self._calls_by_id.get(get_string(data, "toolCallId"))
        match event.get("type"):
            case "session.start":
                self._set_metadata(data)
            case "user.message":
                self._add_user_message(data)
            case "assistant.message":
                self._add_response(data)
            case "tool.execution_start" if call is None:
                self._add_call(data)
            case "tool.execution_complete" if call:
                self._add_result(call, data)
            case "system.notification":
                self._add_notification(get_object(data, "kind"))
            case "session.usage_record":
                self._agents_with_usage_records.add(self._agent)
                self._add_usage(get_object(data, "usage"))
            case "tool.user_requested":
                self._add_message("notice", f"! {extract_text(get_object(data, 'arguments').get('command'))}")
            case "subagent.started" | "subagent.completed" | "subagent.failed" if call:
                call.child = self._agent or call.child
                call.child_call_count = parse_integer(data.get("totalToolCalls"))
                if event["type"] == "subagent.failed":
                    call.result = call.result or ToolResult(self._time_ms)
                    call.result.status, call.result.error = "failed", get_string(data, "error")
            case "session.compaction_complete":
                self._add_message("summary", extract_text(data.get("summaryContent")))
                if not self._agents_with_usage_records:
                    self._add_usage(get_object(data, "compactionTokensUsed"))
            case "session.error" | "session.warning" | "session.info":
                self._add_message("notice", extract_text(data.get("message")))
            case "session.task_complete":
                self._add_message("reply", extract_text(data.get("summary")))
            case "abort":
                self._add_message("notice", INTERRUPTION_NOTICE)
            case "session.shutdown":
                self._shutdown_metrics.append(get_object(data, "modelMetrics"))
                self._has_response_after_shutdown = False

    def add_usage_totals(self) -> None:
        """Add the input tokens, which only shutdown events report. Call this after the last event."""
        transcript = self._transcript
        responses = transcript.responses
        output_tokens = sum(response.output for response in responses)
        # After a resume, some versions continue the previous totals and others restart from 0. Use whichever
        # interpretation agrees better with the responses' output tokens.
        candidates = (_sum_usage(self._shutdown_metrics[-1:]), _sum_usage(self._shutdown_metrics))
        totals = min(candidates, key=lambda totals: abs(sum(total.output for total in totals) - output_tokens))
        if {response.model for response in responses} - {total.model for total in totals}:
            # Some responses name no model, so their output tokens cannot be subtracted from the right total.
            for total in totals:
                total.output = total.reasoning = 0
        transcript.responses = responses + compute_usage_remainders(transcript.session_id, totals, responses)
        if self._has_response_after_shutdown:
            transcript.gaps.add("input_tokens")

    def _set_metadata(self, data: JsonObject) -> None:
        transcript = self._transcript
        context = get_object(data, "context")
        transcript.client = format_client(CopilotReader.title, get_string(data, "copilotVersion"))
        transcript.cwd = get_string(context, "cwd")
        transcript.branch = get_string(context, "branch")
        if (host := get_string(context, "repositoryHost")) and (name := get_string(context, "repository")):
            transcript.repository = f"https://{host}/{name}"

    def _add_message(self, kind: MessageKind, text: str, id_suffix: str = "") -> None:
        message_id = self._event_id and self._event_id + id_suffix
        message = TranscriptMessage(id=message_id, agent=self._agent, t_ms=self._time_ms, kind=kind, text=text)
        self._transcript.entries.append(message)

    def _add_user_message(self, data: JsonObject) -> None:
        text = extract_text(data.get("content"))
        if self._agent:
            self._add_message("instruction", text)
        elif data.get("isAutopilotContinuation") or data.get("source") not in (None, "user"):
            self._add_message("context", text)
        else:
            prompt = UserPrompt(id=self._event_id, t_ms=self._time_ms, text=text.strip())
            attachments = as_objects(data.get("attachments"))
            prompt.attached_paths = [path for attachment in attachments if (path := get_string(attachment, "path"))]
            self._transcript.entries.append(prompt)

    def _add_response(self, data: JsonObject) -> None:
        has_usage_record = self._agent in self._agents_with_usage_records
        self._has_response_after_shutdown |= not has_usage_record
        self._add_message("thinking", extract_text(data.get("reasoningText")), "/reasoning")
        self._add_message("reply", extract_text(data.get("content")))
        for request in as_objects(data.get("toolRequests")):
            self._add_call(request)
        if not has_usage_record and (output_tokens := parse_count(data.get("outputTokens"))):
            model = get_string(data, "model") or ""
            self._transcript.responses.append(
                Response(self._event_id, self._agent, model, self._time_ms, output=output_tokens, provider=_PROVIDER)
            )

    def _add_usage(self, usage: JsonObject) -> None:
        if model := get_string(usage, "model"):
            response = _build_response(model, [usage])
            response.id, response.agent, response.t_ms = self._event_id, self._agent, self._time_ms
            self._transcript.responses.append(response)

    def _add_result(self, call: ToolCall, data: JsonObject) -> None:
        earlier_result, result = call.result, _parse_result(call, data, self._time_ms)
        call.result = result
        if earlier_result and earlier_result.status == "failed" and call.action == "delegate":
            result.status, result.error = "failed", earlier_result.error
        if call.command and (running := _RUNNING_COMMAND.search(result.text)):
            self._results_by_shell[running[1]] = result
        elif not call.command and (start := self._results_by_shell.get(get_string(call.arguments, "shellId"))):
            # The call polls a command. Its exit code moves to the call that started it, so a failure counts once.
            start.exit_code, result.exit_code = result.exit_code or start.exit_code, None

    def _add_notification(self, kind: JsonObject) -> None:
        if result := self._results_by_shell.get(get_string(kind, "shellId")):
            result.exit_code = parse_integer(kind.get("exitCode"))

    def _add_call(self, request: JsonObject) -> None:
        call = build_tool_call(get_string(request, "name", "toolName") or "", request.get("arguments"))
        call.id = get_string(request, "toolCallId") or ""
        call.agent = self._agent
        call.t_ms = self._time_ms
        self._calls_by_id[call.id] = call
        self._transcript.entries.append(call)


def _parse_result(call: ToolCall, data: JsonObject, t_ms: int) -> ToolResult:
    """Return the result in the `data` of a `tool.execution_complete` event, and add a recorded diff to `call`."""
    output, error = get_object(data, "result"), get_object(data, "error")
    text = extract_text(output.get("content") or error.get("message"))
    result = ToolResult(t_ms, text)
    if data.get("success") is False:
        result.status = error["code"] if error.get("code") in ("rejected", "denied") else "failed"
    elif suffix := _EXIT_CODE_SUFFIX.search(text, max(len(text) - _MAX_EXIT_CODE_SUFFIX_LENGTH, 0)):
        result.text = text[: suffix.start()]
        result.exit_code = int(suffix[1])
    elif call.action == "read" and (excerpt := parse_numbered_lines(text, _LINE_NUMBER)):
        excerpt.reaches_end = "view_range" not in call.arguments
        result.excerpt = excerpt
    elif len(call.changes) == 1:
        apply_recorded_diff(call.changes[0], get_string(output, "detailedContent"))
    return result


def _sum_usage(shutdown_metrics: list[JsonObject]) -> list[Response]:
    """Return one response for each model, with its usage summed over `shutdown_metrics`."""
    models = dict.fromkeys(model for metrics in shutdown_metrics for model in metrics)
    return [
        _build_response(model, [get_object(metrics, model, "usage") for metrics in shutdown_metrics])
        for model in models
    ]


def _build_response(model: str, usages: list[JsonObject]) -> Response:
    """Return a response of `model` with the sum of `usages`. The caller sets its ID, agent and time."""
    all_input, output, cache_read, cache_write, reasoning = (
        sum(parse_count(usage.get(key)) for usage in usages) for key in _USAGE_KEYS
    )
    uncached_input = max(all_input - cache_read - cache_write, 0)
    response = Response("", "", model, 0, uncached_input, output, cache_read, cache_write)
    response.reasoning = reasoning
    response.provider = _PROVIDER
    return response


def _read_start_event(path: Path) -> JsonObject:
    record = FileHeader(path).first_record
    return get_object(record, "data") if record.get("type") == "session.start" else {}


def _read_session_id(path: Path) -> str:
    default_id = path.absolute().parent.name if path.stem == "events" else path.stem
    return get_string(_read_start_event(path), "sessionId") or default_id


def _read_title(workspace_path: Path) -> str | None:
    match = _WORKSPACE_TITLE.search(FileHeader(workspace_path).text) if is_regular_file(workspace_path) else None
    return match[1].strip().strip("'\"") if match else None


READER = CopilotReader()
