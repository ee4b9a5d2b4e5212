"""Collect the entries of a Claude Code session line by line. A duplicate line adds nothing."""

import zlib
from collections import defaultdict

from msgspec import Struct

from ...common.timestamps import parse_iso_timestamp
from ...parsers.legacy_reports import INJECTED_PROMPT_PATTERN, TOOL_LOADED_TEXT, find_attached_paths
from ...schema.extras import Image
from ..transcript import MessageKind, ToolCall, TranscriptEntry, TranscriptMessage, UserPrompt
from ..values import as_object, extract_text, parse_image
from .lines import ContentBlock, LogLine, MessageBody, list_blocks
from .results import RawToolResult, get_rejection_feedback
from .tools import build_claude_call
from .usage import ResponseCollector
from .user_input import (
    TaskNotification,
    is_from_user,
    parse_notification,
    parse_slash_command,
    restore_queued_prompts,
    split_injected_text,
    unwrap_channel_message,
)

_NOTICE_SUBTYPES = ("local_command", "away_summary", "model_refusal_fallback", "scheduled_task_fire")
#: The line that marks a compaction precedes its summary in the log, but can have a time that is later by this much.
_MAX_SUMMARY_DELAY_MS = 5000


class ToolUse(Struct, eq=False):
    """A call, the ID of the response that made it, and its results, keyed by their position in the log."""

    call: ToolCall
    response_id: str | None
    results: dict[str, RawToolResult]


class Conversation:
    """The entries of one session, and the evidence that later passes need. The main agent's ID is the empty string."""

    def __init__(self) -> None:
        self.entries: list[TranscriptEntry] = []
        self.usage = ResponseCollector()
        #: By logged call ID. Some models give the same ID to several calls.
        self.tool_uses: dict[str, list[ToolUse]] = defaultdict(list)
        #: By call ID, the results whose call is missing, with the placeholder notice that will show them.
        self.orphan_results: dict[str, tuple[TranscriptMessage, dict[str, RawToolResult]]] = {}
        #: Each notification with the placeholder notice that will show it if its call is missing.
        self.notifications: dict[TaskNotification, TranscriptMessage] = {}
        #: By subagent, the first text that it received.
        self.first_instructions: dict[str, str] = {}
        #: By subagent, the ID of the call that started it, if a line or a metadata file states it.
        self.parent_call_ids: dict[str, str] = {}
        #: By subagent, the name in its metadata file.
        self.agent_names: dict[str, str] = {}
        #: By subagent, the name of its log's directory. For the agents of a workflow, that is the run ID.
        self.log_directory_names: dict[str, str] = {}
        #: By agent, its first `cwd`.
        self.start_directories: dict[str, str] = {}
        #: Every `cwd` of the main agent.
        self.main_directories: set[str] = set()
        self.prompt_lines: list[tuple[UserPrompt, LogLine]] = []
        self.latest_ms = 0
        self._relayed_lines: list[tuple[str, LogLine]] = []
        self._sidechain_agents_by_uuid: dict[str | None, str] = {}
        self._texts_by_id: dict[str, str] = {}
        self._seen_entry_ids: set[str] = set()
        self._seen_results: set[tuple[str, str]] = set()
        self._time_ms = 0

    def add_lines(self, lines: list[LogLine], subagent: str | None = None) -> None:
        """Add the `lines` of one file: the log of `subagent`, or a main log if that is None.

        A line without a timestamp gets that of the previous line.
        """
        timestamps = (parse_iso_timestamp(line.timestamp) for line in lines)
        self._time_ms = next(filter(None, timestamps), self._time_ms)
        restore_queued_prompts(lines)
        for index, line in enumerate(lines):
            line.uuid = line.uuid or f"{subagent or 'line'}-{index}"
            agent = (line.agent_id or subagent) if subagent else self._identify_agent(line)
            self._add_line(line, agent)

    def add_relayed_lines(self) -> None:
        """Add the lines that the main log relayed for subagents whose own logs are missing. Call this last."""
        logged_agents = {call.agent for call in self.list_calls()} | self.first_instructions.keys()
        for agent, line in self._relayed_lines:
            if agent not in logged_agents and line.uuid:
                self._add_line(line, agent)

    def list_calls(self) -> list[ToolCall]:
        """Return the tool calls among `entries`."""
        return [entry for entry in self.entries if isinstance(entry, ToolCall)]

    def list_tool_uses(self) -> list[ToolUse]:
        """Return all values of `tool_uses` as one list."""
        return [tool_use for same_id_uses in self.tool_uses.values() for tool_use in same_id_uses]

    def _identify_agent(self, line: LogLine) -> str:
        """Return the agent that `line`, of a main log or a stream, belongs to."""
        if call_id := line.stream_parent_call_id:
            self.parent_call_ids[call_id] = call_id
            return call_id
        if not line.is_sidechain:
            return ""
        # Early versions wrote each subagent into the main log, as a chain of lines without an agent ID.
        agent = line.agent_id or self._sidechain_agents_by_uuid.get(line.parent_uuid) or str(line.uuid)
        self._sidechain_agents_by_uuid[line.uuid] = agent
        return agent

    def _add_line(self, line: LogLine, agent: str) -> None:
        previous_ms = self._time_ms
        self._time_ms = parse_iso_timestamp(line.timestamp) or previous_ms
        # A summary that was prepared in the background has the time of that, and takes effect at the preceding line.
        if line.is_compact_summary and previous_ms - self._time_ms > _MAX_SUMMARY_DELAY_MS:
            self._time_ms = previous_ms
        self.latest_ms = max(self.latest_ms, self._time_ms)
        if line.cwd:
            self.start_directories.setdefault(agent, line.cwd)
            if not agent:
                self.main_directories.add(line.cwd)
        body = line.message if isinstance(line.message, MessageBody) else MessageBody(content=line.message)
        if line.type == "assistant":
            self._add_response(line, agent, body)
        elif line.type == "user":
            blocks = list_blocks(body.content)
            self._add_result_blocks(line, agent, blocks)
            self._add_user_input(line, agent, blocks)
        elif line.attachment and line.attachment.type == "queued_command":
            self._add_user_input(line, agent, list_blocks(line.attachment.prompt))
        elif line.attachment and line.attachment.type == "file" and isinstance(line.attachment.filename, str):
            if self.prompt_lines and not agent:
                last_prompt, _ = self.prompt_lines[-1]
                last_prompt.attached_paths.append(line.attachment.filename)
        elif line.data and line.data.agent_id and isinstance(line.data.message, LogLine):
            self._relayed_lines.append((line.data.agent_id, line.data.message))
            if line.parent_call_id:
                self.parent_call_ids.setdefault(line.data.agent_id, line.parent_call_id)
        elif line.type == "queue-operation" and line.operation == "enqueue":
            if notification := parse_notification(extract_text(line.content)):
                self._add_notification(notification)
        elif line.type == "system":
            self._add_system_line(line, agent)

    def _add_response(self, line: LogLine, agent: str, body: MessageBody) -> None:
        for index, block in enumerate(list_blocks(body.content)):
            if block.type in ("tool_use", "server_tool_use"):
                self._add_call(block.id or f"{line.uuid}:{index}", line, agent, body.id, block)
            elif block.type.endswith("_tool_result") and block.tool_use_id:
                is_error = str(as_object(block.content).get("type")).endswith("_error")
                self._add_result(block.tool_use_id, line, 0, RawToolResult(self._time_ms, block.content, is_error))
            elif block.type == "thinking":
                self._add_message(line, index, "thinking", agent, block.thinking or "")
            elif block.type == "text":
                self._add_message(line, index, "notice" if body.is_synthetic else "reply", agent, block.text or "")
        self.usage.add_response(body, str(line.uuid), agent, self._time_ms)

    def _add_call(self, call_id: str, line: LogLine, agent: str, response_id: str | None, block: ContentBlock) -> None:
        arguments = block.input if isinstance(block.input, dict) else {"input": block.input}
        for tool_use in self.tool_uses.get(call_id, ()):
            if tool_use.response_id == response_id and tool_use.call.arguments == arguments:
                return
        call = build_claude_call(block.name or "?", arguments)
        call.id = call_id
        call.agent = agent
        call.t_ms = self._time_ms
        call.cwd = line.cwd
        # If the results came first, their placeholder notice stays empty and is dropped.
        _, results = self.orphan_results.pop(call_id, (None, {}))
        self.tool_uses[call_id].append(ToolUse(call, response_id, results))
        self.entries.append(call)

    def _add_result_blocks(self, line: LogLine, agent: str, blocks: list[ContentBlock]) -> None:
        result_blocks = [block for block in blocks if block.type == "tool_result" and block.tool_use_id]
        details = (line.tool_use_result or line.stream_tool_use_result) if len(result_blocks) == 1 else None
        for number, block in enumerate(result_blocks, 1):
            result = RawToolResult(self._time_ms, block.content, bool(block.is_error), details, line.tool_denial_kind)
            self._add_result(str(block.tool_use_id), line, number, result)
            if block.is_error and (feedback := get_rejection_feedback(extract_text(block.content))):
                self._add_message(line, -number, "notice", agent, f"The user rejected the call and said:\n{feedback}")

    def _add_result(self, call_id: str, line: LogLine, block_number: int, result: RawToolResult) -> None:
        """Give `result` to the first call with `call_id` in the latest response that has none, or else to the last."""
        position = f"{line.uuid}:{block_number}"
        if (call_id, position) in self._seen_results:
            return
        self._seen_results.add((call_id, position))
        if tool_uses := self.tool_uses.get(call_id):
            last_use = tool_uses[-1]
            pending_uses = (use for use in tool_uses if use.response_id == last_use.response_id and not use.results)
            next(pending_uses, last_use).results[position] = result
            return
        if call_id not in self.orphan_results:
            self.orphan_results[call_id] = (self._add_placeholder(call_id), {})
        _, results = self.orphan_results[call_id]
        results[position] = result

    def _add_placeholder(self, entry_id: str) -> TranscriptMessage:
        """Add and return an empty notice, which reserves a position for text that a later pass may set."""
        notice = TranscriptMessage(id=entry_id, t_ms=self._time_ms, kind="notice", text="")
        self.entries.append(notice)
        return notice

    def _add_notification(self, notification: TaskNotification) -> None:
        if notification not in self.notifications:
            self.notifications[notification] = self._add_placeholder(f"{notification.task_id}:{self._time_ms}")

    def _add_user_input(self, line: LogLine, agent: str, blocks: list[ContentBlock]) -> None:
        texts = [block.text for block in blocks if block.type == "text" and block.text]
        images = [image for block in blocks if (image := parse_image({"source": block.source}))]
        if not texts and not images:
            return
        if notification := parse_notification("\n".join(texts)):
            self._add_notification(notification)
            return
        injected_texts, text = split_injected_text(texts)
        for number, injected in enumerate(injected_texts, 1):
            self._add_message(line, number, injected.kind, agent, injected.text, sender=injected.sender)
            if injected.is_answer and injected.sender:
                answer = TaskNotification(injected.sender, None, "completed", injected.text.strip(), is_message=True)
                self._add_notification(answer)
        is_from_agent = any(injected.kind == "instruction" for injected in injected_texts)
        if agent and is_from_agent:
            self.first_instructions.setdefault(agent, injected_texts[-1].text.strip())
        text = unwrap_channel_message(text)
        # What the user types during a call can also be on the line of its result, so the position proves nothing.
        is_beside_result = text == TOOL_LOADED_TEXT and any(block.type == "tool_result" for block in blocks)
        if line.is_compact_summary:
            self._add_message(line, 0, "summary", agent, text, images)
        elif not is_from_user(line) or is_from_agent or is_beside_result or INJECTED_PROMPT_PATTERN.match(text):
            if not text.startswith("Caveat: The messages below"):
                self._add_message(line, 0, "context", agent, text, images)
        elif (slash_command := parse_slash_command(text)) == "/clear":
            self._add_message(line, 0, "notice", agent, slash_command)
        elif agent:
            self.first_instructions.setdefault(agent, text)
            self._add_message(line, 0, "instruction", agent, text, images)
        elif (text or images) and (prompt_id := self._register_entry(str(line.uuid), slash_command or text)):
            prompt = UserPrompt(id=prompt_id, t_ms=self._time_ms, text=slash_command or text, images=images)
            prompt.attached_paths = find_attached_paths(text)
            self.entries.append(prompt)
            self.prompt_lines.append((prompt, line))

    def _add_system_line(self, line: LogLine, agent: str) -> None:
        if line.subtype == "api_error":
            status = as_object(line.error).get("status")
            text = f"API error {status}" if isinstance(status, int) else "API error"
            self._add_message(line, 0, "notice", agent, text)
        elif line.subtype == "task_notification" and isinstance(line.stream_task_id, str):
            call_id = line.stream_call_id if isinstance(line.stream_call_id, str) else None
            self._add_notification(TaskNotification(line.stream_task_id, call_id, extract_text(line.status), ""))
        elif line.subtype in _NOTICE_SUBTYPES:
            injected_texts, text = split_injected_text([extract_text(line.content)])
            texts = [*(injected.text for injected in injected_texts), parse_slash_command(text) or text]
            self._add_message(line, 0, "notice", agent, "\n".join(texts))

    def _add_message(
        self,
        line: LogLine,
        number: int,
        kind: MessageKind,
        agent: str,
        text: str,
        images: list[Image] | None = None,
        sender: str | None = None,
    ) -> None:
        """Add a message unless it is blank or a duplicate. `number` distinguishes the messages of one `line`."""
        if not (text.strip() or images):
            return
        if message_id := self._register_entry(f"{line.uuid}:{number}" if number else str(line.uuid), text):
            message = TranscriptMessage(id=message_id, agent=agent, t_ms=self._time_ms, kind=kind, text=text)
            message.sender = sender
            message.images = images or []
            self.entries.append(message)

    def _register_entry(self, entry_id: str, text: str) -> str | None:
        """Return a unique ID for the entry with `entry_id` and `text`, or None if it was already added.

        Copies of a log that were edited separately can have different texts under one UUID. Both are kept.
        """
        if self._texts_by_id.setdefault(entry_id, text) != text:
            entry_id = f"{entry_id}~{zlib.crc32(text.encode()):08x}"
        if entry_id in self._seen_entry_ids:
            return None
        self._seen_entry_ids.add(entry_id)
        return entry_id
