"""Parse the rollouts of one Codex thread into transcript entries and token usage.

Most things are logged twice: as a response item for the model, and as an event for the user interface.
"""

import html
import re
from collections import deque

from ...common.json_io import JsonObject
from ...common.timestamps import parse_iso_timestamp
from ..tools import format_command
from ..transcript import (
    UNNUMBERED_ID_PREFIX,
    MessageKind,
    ResultStatus,
    ToolCall,
    ToolResult,
    TranscriptEntry,
    TranscriptMessage,
    UserPrompt,
)
from ..values import (
    as_object,
    as_objects,
    extract_images,
    extract_text,
    get_object,
    get_string,
    join_text_blocks,
    normalize_provider,
    parse_arguments,
    parse_count,
    parse_integer,
)
from .items import INJECTED_PREFIX, parse_call_item, parse_event_status, parse_output, parse_recorded_changes
from .usage import CodexUsageCounter

#: The editor extension puts the open tabs and the selection before this heading, and the typed text after it.
_REQUEST_HEADING = re.compile(r"^#{1,2} My request for Codex:", re.MULTILINE)
_INJECTED_CWD = re.compile(r"<cwd>(.*)</cwd>|working directory: (.*)")
_CALL_TYPES = ("function_call", "custom_tool_call", "local_shell_call", "tool_search_call")
#: Calls that the model's provider executes. They have no output item.
_HOSTED_CALL_TYPES = ("web_search_call", "image_generation_call")
_RESUME_TOOLS = ("send_input", "followup_task", "resume_agent")
#: The events that say how a call ended, although its output need not.
_STATUS_EVENTS = (
    *("mcp_tool_call_end", "McpToolCall", "dynamic_tool_call_response", "DynamicToolCall"),
    *("collab_agent_spawn_end", "CollabAgentToolCall"),
)
#: Precedes a message from another agent. The group is the kind of message.
_AGENT_MESSAGE_HEADER = re.compile(r"Message Type: (\w+)\n(?:\w[\w ]*: .*\n)*Payload:\n?")
#: What another thread sent to this one. The group is the text.
_DELEGATED_INPUT = re.compile(r"<codex_delegation>.{0,500}?<input>(.*)</input>", re.DOTALL)
#: How many scripts are searched for the one that started a command.
_MAX_RECENT_SCRIPTS = 50
#: A version 7 UUID starts with this many characters of timestamp, followed by `-7`.
_UUID_TIMESTAMP_LENGTH = 13


class CodexThreadParser:
    """Collects the `entries` and `usage` of the thread with `metadata`, which is `agent` in session `session_id`."""

    def __init__(self, metadata: JsonObject, agent: str, session_id: str) -> None:
        self.metadata = metadata
        self.entries: list[TranscriptEntry] = []
        self.title: str | None = None
        self.cwd = get_string(metadata, "cwd")
        provider = normalize_provider(get_string(metadata, "model_provider"))
        self.usage = CodexUsageCounter(agent or session_id, agent, provider)
        self._agent = agent
        self._model = ""
        self._time_ms = 0
        self._calls_by_id: dict[str, ToolCall] = {}
        #: The call that started each running process, by `(is_script, process ID)`.
        self._calls_by_process: dict[tuple[bool, str], ToolCall] = {}
        #: By call ID, the exit code and the status from an event, which can precede the call's output.
        self._exit_codes: dict[str, int] = {}
        self._statuses: dict[str, ResultStatus] = {}
        self._goal: str | None = None
        self._patched_call_ids: set[str] = set()
        self._recent_script_calls: deque[ToolCall] = deque(maxlen=_MAX_RECENT_SCRIPTS)
        #: Subagents' thread IDs, by the ID or path with which later calls refer to them.
        self._child_ids: dict[str, str] = {}
        #: By a subagent's thread ID, the call that last started or resumed it.
        self._calls_by_child: dict[str, ToolCall] = {}
        self._previous_record_keys: set[tuple[object, ...]] = set()
        self._has_prompt_events = False

    @property
    def has_unmarked_failures(self) -> bool:
        """Whether a script failed after it applied a patch. Its entry is a successful call, so the patch counts."""
        return any(self._statuses.get(call_id) == "failed" for call_id in self._patched_call_ids)

    def add_rollout(self, metadata: JsonObject, records: list[JsonObject]) -> None:
        """Add the `records` of one rollout, whose own metadata is `metadata`.

        A rewind can start another rollout of the same thread. Records that an earlier rollout had are skipped.
        """
        inherited_count = _count_inherited_records(metadata, records)
        payloads = [as_object(record.get("payload", record)) for record in records]
        self._has_prompt_events = any(payload.get("type") in ("user_message", "item_completed") for payload in payloads)
        self.usage.expect_repeated_count(is_expected=bool(metadata.get("history_base")))
        record_keys = set()
        for index, (record, payload) in enumerate(zip(records, payloads, strict=True)):
            record_type, payload_type = get_string(record, "type"), get_string(payload, "type") or ""
            timestamp = get_string(record, "timestamp")
            record_key = (timestamp or index, record_type, payload_type, get_string(payload, "call_id"))
            record_keys.add(record_key)
            self._time_ms = parse_iso_timestamp(timestamp) or self._time_ms
            is_inherited = index < inherited_count
            if record_type == "turn_context":
                self._model = get_string(payload, "model") or self._model
                self.cwd = get_string(payload, "cwd") or self.cwd
            elif payload_type == "thread_settings_applied":
                self.usage.set_service_tier(get_string(get_object(payload, "thread_settings"), "service_tier"))
            elif record_key in self._previous_record_keys:
                continue
            elif payload_type == "token_count":
                info = get_object(payload, "info")
                self.usage.add_running_total(info, self._model, self._time_ms, is_inherited=is_inherited)
            elif not is_inherited:
                self._add_payload(record_type, payload_type, payload)
        self._previous_record_keys |= record_keys

    def _add_payload(self, record_type: str | None, payload_type: str, payload: JsonObject) -> None:
        if record_type == "token_usage_record":
            self.usage.add_usage_record(payload, self._model, self._time_ms)
        elif record_type == "compacted":
            self._add_message("summary", get_string(payload, "message") or "The conversation was compacted.")
        elif record_type == "inter_agent_communication":
            self._add_agent_message(payload, extract_text(payload.get("content")), self._make_unnumbered_id("message"))
        elif record_type == "event_msg":
            self._add_event(payload_type, payload)
        else:
            self._add_item(payload_type, payload)

    def _add_message(self, kind: MessageKind, text: str, sender: str | None = None, entry_id: str = "") -> None:
        if text.strip():
            message = TranscriptMessage(
                id=entry_id, agent=self._agent, t_ms=self._time_ms, kind=kind, text=text, sender=sender
            )
            self.entries.append(message)

    def _add_user_input(self, text: str, blocks: object, entry_id: str = "") -> None:
        is_approval_reviewer = get_object(self.metadata, "source").get("subagent") == {"other": "guardian"}
        if self._agent or is_approval_reviewer:
            self._add_message("instruction", text, entry_id=entry_id)
            return
        *editor_context, typed_text = _REQUEST_HEADING.split(text, maxsplit=1)
        self.entries.append(
            UserPrompt(id=entry_id, t_ms=self._time_ms, text=typed_text.strip(), images=extract_images(blocks))
        )
        self._add_message("context", "".join(editor_context))

    def _add_goal(self, event: JsonObject) -> None:
        """Add a goal that the user set, which no user message repeats. One that the model set has a turn ID."""
        objective = get_string(get_object(event, "goal"), "objective")
        if objective and objective != self._goal and not event.get("turnId"):
            self._add_user_input(objective, [], self._make_unnumbered_id("goal"))
        self._goal = objective

    def _add_agent_message(self, item: JsonObject, text: str, entry_id: str = "") -> None:
        author = get_string(item, "author") or ""
        header = _AGENT_MESSAGE_HEADER.match(text)
        # If the payload is encrypted, the header is all that can be shown.
        payload = text[header.end() :] if header else ""
        # An agent's name is a path under `/root`, which screening would treat as a home directory.
        self._add_message("instruction", payload or text, author.removeprefix("/root/") or None, entry_id)
        call = self._calls_by_child.get(self._child_ids.get(author, ""))
        if header and header[1] == "FINAL_ANSWER" and payload and call and call.result:
            call.result.notifications.append(payload)

    def _add_delegated_input(self, item: JsonObject) -> None:
        """Add what another thread sent in `item`, an output without a call. The first text is the prompt."""
        if match := _DELEGATED_INPUT.match(extract_text(item.get("output"))):
            text, entry_id = html.unescape(match[1]), self._make_unnumbered_id("delegation")
            if item.get("name") == "create_thread":
                self._add_user_input(text, [], entry_id)
            else:
                self._add_message("instruction", text, entry_id=entry_id)

    def _make_unnumbered_id(self, name: str) -> str:
        return f"{UNNUMBERED_ID_PREFIX}{self._agent}/{name}-{self._time_ms}"

    def _add_item(self, item_type: str, item: JsonObject) -> None:
        if item.get("role") == "assistant" or item_type == "reasoning" or item_type.endswith("_call"):
            self.usage.expect_repeated_count(is_expected=False)
        if item_type == "message" and item.get("role") == "assistant":
            self._add_message("reply", extract_text(item.get("content")))
        elif item_type == "message" and item.get("role") == "user":
            self._add_user_item(item.get("content"))
        elif item_type == "reasoning":
            self._add_message("thinking", "\n\n".join(map(extract_text, as_objects(item.get("summary")))))
        elif item_type == "agent_message":
            self._add_agent_message(item, join_text_blocks(item.get("content")))
        elif item_type in _CALL_TYPES or item_type in _HOSTED_CALL_TYPES:
            self._add_call(item_type, item)
        elif item_type.endswith("_output") and (call := self._calls_by_id.get(get_string(item, "call_id") or "")):
            tool_names = [get_string(tool, "name") for tool in as_objects(item.get("tools"))]
            self._add_output(call, item.get("output", tool_names))
        elif item_type == "function_call_output":
            self._add_delegated_input(item)

    def _add_user_item(self, blocks: object) -> None:
        typed_texts = []
        for text in (extract_text(block) for block in as_objects(blocks) if "text" in block):
            if not INJECTED_PREFIX.match(text):
                typed_texts.append(text)
                continue
            if self.cwd is None and (match := _INJECTED_CWD.search(text)):
                self.cwd = match[1] or match[2]
            if text.lstrip().startswith("<user_shell_command>"):
                self._add_message("notice", re.sub(r"</?\w+>\n?", "", text.replace("<command>\n", "! ", 1)))
        if typed_texts and not self._has_prompt_events:
            self._add_user_input("\n".join(typed_texts), blocks)

    def _add_call(self, item_type: str, item: JsonObject) -> None:
        call = parse_call_item(item, self.cwd)
        call.id = get_string(item, "call_id") or ""
        call.agent = self._agent
        call.t_ms = self._time_ms
        call.cwd = call.cwd or self.cwd
        if item_type in _HOSTED_CALL_TYPES:
            call.result = ToolResult(self._time_ms, status="failed" if item.get("status") == "failed" else "ok")
            if call.arguments.get("type") == "search" and call.result.status == "ok":
                self.usage.pending_search_count += 1
        elif call.tool in _RESUME_TOOLS and (target := get_string(call.arguments, "target", "id")):
            call.child = self._child_ids.get(target)
        if call.tool == "exec":
            self._recent_script_calls.appendleft(call)
        self._calls_by_id[call.id] = call
        self._exit_codes.pop(call.id, None)
        self._statuses.pop(call.id, None)
        self.entries.append(call)

    def _add_output(self, call: ToolCall, output: object) -> None:
        result, process_id = parse_output(output, self._time_ms)
        call.result = result
        result.exit_code = result.exit_code or self._exit_codes.get(call.id, result.exit_code)
        self._apply_event_status(call)
        if call.tool == "exec" and call.id in self._patched_call_ids and result.status in ("ok", "failed"):
            # A later step failed, such as a test. The output still shows that, and the patch must count.
            if result.status == "failed" or result.exit_code:
                self._statuses[call.id] = "failed"
            result.status, result.error, result.exit_code = "ok", None, None
        if call.command and call.changes:
            result.notifications.append(result.text)
        if call.action == "delegate" and (child_id := get_string(parse_arguments(result.text), "agent_id")):
            call.child = self._child_ids[child_id] = child_id
        is_script = call.tool in ("exec", "wait")
        polled_id = str(call.arguments.get("cell_id" if is_script else "session_id"))
        starting_call = self._calls_by_process.get((is_script, polled_id))
        if starting_call and starting_call.result:
            _merge_poll_result(starting_call.result, result)
        elif process_id:
            self._calls_by_process[is_script, process_id] = call

    def _add_event(self, event_type: str, event: JsonObject) -> None:
        if event_type == "item_completed":
            event = get_object(event, "item")
            event_type = get_string(event, "type") or ""
        call_id = get_string(event, "call_id", "event_id", "id") or ""
        call = self._find_script_call(event) if call_id.startswith("exec-") else self._calls_by_id.get(call_id)
        match event_type:
            case "user_message":
                image_urls = event["images"] if isinstance(event.get("images"), list) else []
                self._add_user_input(extract_text(event.get("message")), [{"url": url} for url in image_urls])
            case "UserMessage":
                self._add_user_input(join_text_blocks(event.get("content")), event.get("content"))
            case "exec_command_end" | "CommandExecution" if call:
                self._record_exit_code(call, parse_integer(event.get("exit_code")))
                if event.get("status") == "declined":
                    self._record_status(call, "rejected")
            case _ if call and event_type in _STATUS_EVENTS:
                self._record_status(call, parse_event_status(event))
            case "patch_apply_end" | "FileChange" if call:
                self._record_patch(call, event)
            case "sub_agent_activity" | "SubAgentActivity" if call:
                self._record_subagent(call, event)
            case "thread_name_updated":
                self.title = get_string(event, "thread_name")
            case "thread_goal_updated":
                self._add_goal(event)
            case "raw_response_completed":
                self.usage.add_review_usage(event, self._time_ms)
            case "task_complete" | "turn_aborted" | "thread_rolled_back":
                self._end_turns(event_type, event)
            case "error":
                self._add_message("notice", extract_text(event.get("message")))

    def _find_script_call(self, event: JsonObject) -> ToolCall | None:
        """Return the script whose tool call ended with `event`. A command can end while a later script polls it."""
        command = format_command(event.get("command"))
        matches = (call for call in self._recent_script_calls if command and command in (call.command or ""))
        return next(matches, None) or next(iter(self._recent_script_calls), None)

    def _record_exit_code(self, call: ToolCall, exit_code: int | None) -> None:
        """Record `exit_code` for `call`. If a script runs several commands, a failure takes precedence."""
        if exit_code is None or (exit_code == 0 and call.id in self._exit_codes):
            return
        self._exit_codes[call.id] = exit_code
        if call.result and not call.changes:
            call.result.exit_code = exit_code or call.result.exit_code or 0

    def _record_status(self, call: ToolCall, status: ResultStatus) -> None:
        if status != "ok":
            self._statuses[call.id] = status
            self._apply_event_status(call)

    def _apply_event_status(self, call: ToolCall) -> None:
        # A script that applied a patch stays successful, because the changes of a failed call are not counted.
        if call.result and call.id not in self._patched_call_ids and call.result.status != "cancelled":
            call.result.status = self._statuses.get(call.id, call.result.status)

    def _record_patch(self, call: ToolCall, event: JsonObject) -> None:
        if (status := parse_event_status(event)) == "rejected":
            self._record_status(call, status)
        elif status == "failed":
            self._exit_codes[call.id] = 1
        elif changes := parse_recorded_changes(event.get("changes")):
            # The first recorded patch replaces the requested changes. A script can apply more patches.
            call.changes = call.changes + changes if call.id in self._patched_call_ids else changes
            call.action = "edit"
            self._patched_call_ids.add(call.id)

    def _record_subagent(self, call: ToolCall, event: JsonObject) -> None:
        child_id = get_string(event, "agent_thread_id")
        if child_id and (call.action == "delegate" or call.tool in _RESUME_TOOLS):
            call.child = self._child_ids[get_string(event, "agent_path") or child_id] = child_id
            self._calls_by_child[child_id] = call

    def _end_turns(self, event_type: str, event: JsonObject) -> None:
        error = get_string(get_object(event, "error"), "message")
        last_entry = self.entries[-1] if self.entries else None
        # Older versions also log the error as an event of its own.
        if error and not (isinstance(last_entry, TranscriptMessage) and last_entry.text == error):
            self._add_message("notice", error, entry_id=self._make_unnumbered_id("error"))
        if event_type == "task_complete":
            return
        prompts = [entry for entry in reversed(self.entries) if isinstance(entry, UserPrompt) and not entry.abandoned]
        if event_type == "turn_aborted" and prompts:
            prompts[0].interrupted = True
        for prompt in prompts[: parse_count(event.get("num_turns"))]:
            prompt.abandoned = True


def _merge_poll_result(process_result: ToolResult, poll_result: ToolResult) -> None:
    """Add a poll's output to the call that started the process. The exit code moves, so a failure counts once."""
    process_result.full_output = (process_result.full_output or process_result.text) + poll_result.text
    process_result.t_ms = poll_result.t_ms
    if poll_result.exit_code is not None:
        process_result.exit_code = poll_result.exit_code or process_result.exit_code or 0
    poll_result.exit_code = None


def _count_inherited_records(metadata: JsonObject, records: list[JsonObject]) -> int:
    """Return how many leading `records` are a fork's copy of its parent's history. They have new timestamps."""
    first_ordinal = parse_integer(metadata.get("subagent_history_start_ordinal"))
    if first_ordinal is not None:
        ordinals = (parse_integer(record.get("ordinal")) or 0 for record in records)
        return next((index for index, ordinal in enumerate(ordinals) if ordinal >= first_ordinal), len(records))
    if not metadata.get("forked_from_id") or metadata.get("history_base"):
        return 0
    # Thread and turn IDs are version 7 UUIDs, so their prefixes show which turns started before the fork.
    fork_time = (get_string(metadata, "id") or "")[:_UUID_TIMESTAMP_LENGTH]
    has_inherited_turn = False
    for index, record in enumerate(records):
        payload = get_object(record, "payload")
        turn_id = get_string(payload, "turn_id") or ""
        if payload.get("type") == "task_started" and turn_id.startswith("7", _UUID_TIMESTAMP_LENGTH + 1):
            if turn_id[:_UUID_TIMESTAMP_LENGTH] >= fork_time:
                return index
            has_inherited_turn = True
    return len(records) if has_inherited_turn else 0
