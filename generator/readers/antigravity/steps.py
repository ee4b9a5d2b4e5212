"""Convert the steps of one conversation to transcript entries.

Calls have no IDs. Their results follow in call order, before the next response.
"""

import re
from collections import deque
from contextlib import suppress
from pathlib import Path
from typing import Any

from ...common.errors import Refusal
from ...common.json_io import JsonObject, decode_text, parse_json
from ...common.timestamps import parse_iso_timestamp
from ..entry_writer import EntryWriter
from ..record_types import RecordTypes
from ..sidecars import MAX_SAVED_OUTPUT_BYTES
from ..tools import build_tool_call, parse_plain_excerpt
from ..transcript import FileExcerpt, ToolCall, ToolResult, UserPrompt
from ..values import as_objects, get_string, parse_arguments, parse_count, parse_numbered_lines

#: A step of any other type from the model is read as a result, since some versions name each tool.
RECORD_TYPES = RecordTypes(
    read="CHECKPOINT ERROR_MESSAGE PLANNER_RESPONSE SYSTEM_MESSAGE USER_INPUT",
    ignored="CONVERSATION_HISTORY EPHEMERAL_MESSAGE",
)
SUBAGENT_ANNOUNCEMENT = "Created the following subagents"
#: Matches in a step's text, and in the JSON line that contains it.
SUBAGENT_ID = re.compile(r'"conversationId\\?":\s*\\?"([\w-]+)')

_USER_REQUEST = re.compile(r"<USER_REQUEST>(.*)</USER_REQUEST>", re.DOTALL)
#: Starts the text before a request if the user commented on a plan or another artifact, or approved it.
_ARTIFACT_COMMENTS = "Comments on artifact"
_MODEL_SELECTION = re.compile(r"`Model Selection` from .{1,80}? to ([^(\n]{1,80}?)(?: \(|\. )")
_TIME_HEADER = r"(?:Created At: \S+\n?)?(?:Completed At: (\S+)\n?)?"
#: What precedes a tool's output. The groups are the end time and the notice of a preview.
_RESULT_HEADER = re.compile(
    rf"{_TIME_HEADER}(The tool's output was truncated .*\n\nHere is a preview.*\n)?{_TIME_HEADER}(?:Duration: \S+\n)?"
)
#: What precedes a command's output. The group is the exit code, which is absent if it is 0.
_COMMAND_HEADER = re.compile(
    r"\s*(?:The c|C)ommand (?:completed successfully|(?:exited with code|failed with exit code:) (-?\d{1,9}))\.?\s*"
    r"(?:(?:Command output|Output|Stdout):\n\t*|No output from the command\.)?"
)
_EMPTY_STDERR = re.compile(r"^\t*Stderr:\s*\Z", re.MULTILINE)
_SHOWN_LINES = re.compile(
    r"^(?:Total Lines: (\d+)\n.*\n)?Showing lines \d+(?: to |-)(\d+)(?: of (\d+))?\n", re.MULTILINE
)
_LINE_NUMBER = re.compile(r"(\d{1,9}):(?: |$)")
_READ_NOTICE = re.compile(r"^The (?:following code has been modified|above content) .*\n?", re.MULTILINE)
_BACKGROUND_TASK = re.compile(r"Tool is running as a background task with task id: (\S+)")
_SYSTEM_MESSAGE = re.compile(
    r"\[Message\] timestamp=\S+ sender=(\S+) priority=\S+ content=(.*)</SYSTEM_MESSAGE>", re.DOTALL
)
_TASK_END = re.compile(r'Task id "\S+" (finished|was canceled) with result:\n')
_INVALID_CALL_PREFIX = "There was a problem parsing the tool call."
#: Some versions write a checkpoint after the first reply, to give the conversation a title.
_MIN_COMPACTION_STEP_INDEX = 16
_MAX_EARLY_RESULTS = 32
_CAPTION_KEYS = ("toolAction", "toolSummary")


def get_step_index(step: JsonObject) -> int:
    """Return the `step_index` of `step`, or 0 if it is invalid."""
    return parse_count(step.get("step_index"))


class StepParser:
    """Adds steps through `writer`. `output_paths` has the files with a step's complete output, by its index."""

    def __init__(self, writer: EntryWriter, output_paths: dict[str, Path]) -> None:
        self._writer = writer
        self._output_paths = output_paths
        self._selected_model: str | None = None
        self._prompt_indexes: list[int] = []
        self._pending_calls: deque[ToolCall] = deque()
        #: The calls that started a background task or a subagent, each with its step's index, by the ID of that.
        self._calls_by_sender: dict[str, tuple[ToolCall, int]] = {}

    def add_steps(self, steps: list[JsonObject]) -> None:
        """Add `steps`, which are all of the conversation's, in log order."""
        logged_indexes = set(map(get_step_index, steps))
        seen_indexes: set[int] = set()
        previous_step: JsonObject = {}
        for step in _reorder_early_results(steps):
            if step == previous_step:
                continue
            previous_step, index = step, get_step_index(step)
            # A rewind reuses indexes. Notices can be out of order, so a lower index alone does not prove one.
            if index in seen_indexes and step.get("type") == "USER_INPUT":
                for prompt, prompt_index in zip(self._writer.prompts, self._prompt_indexes, strict=True):
                    prompt.abandoned |= prompt_index >= index
            seen_indexes.add(index)
            # A failed step can be missing. Its call then has no result.
            missing_index = index - 1
            while self._pending_calls and missing_index not in logged_indexes:
                self._pending_calls.popleft()
                missing_index -= 1
            self._add_step(step, index)

    def _add_step(self, step: JsonObject, index: int) -> None:
        writer, text = self._writer, get_string(step, "content") or ""
        error = get_string(step, "error") or ""
        writer.start_record(f"step-{index}", parse_iso_timestamp(get_string(step, "created_at")) or 0)
        match step.get("type"):
            case "USER_INPUT":
                self._add_user_input(text, index)
            case "PLANNER_RESPONSE":
                self._add_response(step, index)
            case "SYSTEM_MESSAGE":
                self._add_system_message(text)
            case "ERROR_MESSAGE" if self._pending_calls and error.startswith(_INVALID_CALL_PREFIX):
                cause = error.removeprefix(_INVALID_CALL_PREFIX).strip()
                self._pending_calls.popleft().result = ToolResult(writer.time_ms, cause, "failed")
            case "ERROR_MESSAGE":
                writer.add_message("notice", text or error)
            case "CHECKPOINT" if index >= _MIN_COMPACTION_STEP_INDEX:
                writer.add_message("summary", text)
            case _ if _is_result(step) and self._pending_calls:
                self._add_result(self._pending_calls.popleft(), step, index)
            case _ if _is_result(step) and text.startswith("Created At:"):
                # The response with its call is missing from the log.
                writer.add_message("notice", _split_header(text)[2])
            case _:
                writer.transcript.unknown_records += RECORD_TYPES.find_unknown([step], writer.agent)

    def _add_user_input(self, text: str, index: int) -> None:
        request = _USER_REQUEST.search(text)
        if selection := _MODEL_SELECTION.search(text, request.end() if request else len(text)):
            self._selected_model = selection[1].lower().replace(" ", "-")
        if request:
            comments = text[: request.start()] if text.startswith(_ARTIFACT_COMMENTS) else ""
            text = comments + request[1]
        self._writer.add_user_input(UserPrompt(text=text.strip()))
        if len(self._writer.prompts) > len(self._prompt_indexes):
            self._prompt_indexes.append(index)

    def _add_response(self, step: JsonObject, index: int) -> None:
        writer = self._writer
        response = writer.add_response(get_string(step, "model") or self._selected_model)
        response.input = parse_count(step.get("input_tokens"))
        response.output = parse_count(step.get("output_tokens"))
        response.cache_read = parse_count(step.get("cache_read_tokens"))
        response.reasoning = parse_count(step.get("reasoning_tokens"))
        if not (response.input or response.output):
            writer.transcript.gaps.update(("input_tokens", "output_tokens"))
        writer.add_message("thinking", get_string(step, "thinking"))
        writer.add_message("reply", get_string(step, "content"))
        self._pending_calls = deque(map(_build_call, as_objects(step.get("tool_calls"))))
        for number, call in enumerate(self._pending_calls, 1):
            writer.add_call(call, f"step-{index}/{number}")

    def _add_result(self, call: ToolCall, step: JsonObject, index: int) -> None:
        result = call.result = self._parse_result(call, get_string(step, "content") or "", index)
        if step.get("status") == "ERROR":
            result.status, result.error = "failed", get_string(step, "error") or None
            result.text = result.text or result.error or ""
        elif task := _BACKGROUND_TASK.match(result.text):
            self._calls_by_sender[task[1]] = call, index
        elif call.tool == "client_view_file":
            result.excerpt = parse_plain_excerpt(result.text, 1, has_limit=False) if len(call.arguments) == 1 else None
        elif call.action == "read":
            result.excerpt = _parse_excerpt(result.text)
        elif call.action == "delegate" and (subagent_ids := SUBAGENT_ID.findall(result.text)):
            call.child, call.additional_children = subagent_ids[0], tuple(subagent_ids[1:])
            self._calls_by_sender |= dict.fromkeys(subagent_ids, (call, index))
        elif call.changes and result.text.startswith("Created file") and not call.arguments.get("Overwrite"):
            # With `Overwrite`, the result is the same for a file that existed.
            call.changes[0].kind = "create"

    def _parse_result(self, call: ToolCall, text: str, index: int) -> ToolResult:
        """Return the result of `call` in `text`, without the client's headers. `index` is that of its step."""
        end_time, is_preview, text = _split_header(text)
        result = ToolResult(parse_iso_timestamp(end_time) or self._writer.time_ms, text)
        if call.action == "run" and (header := _COMMAND_HEADER.match(text)):
            result.exit_code = int(header[1] or 0)
            result.text = _EMPTY_STDERR.sub("", text[header.end() :]).rstrip()
        if is_preview and (path := self._output_paths.get(str(index))):
            with suppress(OSError):
                if path.stat().st_size <= MAX_SAVED_OUTPUT_BYTES:
                    result.full_output = _split_header(decode_text(path.read_bytes(), "replace"))[2]
        return result

    def _add_system_message(self, text: str) -> None:
        message = _SYSTEM_MESSAGE.search(text)
        if message is None:
            self._writer.add_message("notice", text)
            return
        sender, text = message[1], message[2].strip()
        call, index = self._calls_by_sender.get(sender, (None, 0))
        if call is None or call.result is None:
            is_instruction = self._writer.agent and sender != "system"
            self._writer.add_message("instruction" if is_instruction else "notice", text)
        elif task_end := _TASK_END.match(text):
            call.result = self._parse_result(call, text[task_end.end() :], index)
            # The line that names the log links later polls to the command. It is moved before the output.
            output, _, last_line = call.result.text.rpartition("\n")
            if last_line.startswith("Log: file:"):
                call.result.text = f"{last_line}\n{output}"
            call.result.status = "ok" if task_end[1] == "finished" else "cancelled"
        else:
            call.result.notifications.append(text)


def _is_result(step: JsonObject) -> bool:
    return step.get("source") == "MODEL" and step.get("type") != "PLANNER_RESPONSE"


def _reorder_early_results(steps: list[JsonObject]) -> list[JsonObject]:
    """Return `steps` with each response before its results. The client can log a quick tool's result first."""
    ordered_steps: list[JsonObject] = []
    for step in steps:
        position = len(ordered_steps)
        while (
            position
            and step.get("type") != "USER_INPUT"
            and _is_result(previous_step := ordered_steps[position - 1])
            and get_step_index(previous_step) > get_step_index(step)
            and len(ordered_steps) - position < _MAX_EARLY_RESULTS
        ):
            position -= 1
        ordered_steps.insert(position, step)
    return ordered_steps


def _split_header(text: str) -> tuple[str | None, bool, str]:
    """Return the end time in the result `text`, whether its output is only a preview, and that output."""
    header = _RESULT_HEADER.match(text)
    return (header[1], bool(header[2]), text[header.end() :]) if header else (None, False, text)


def _build_call(request: JsonObject) -> ToolCall:
    arguments = _decode_arguments(parse_arguments(request.get("args")))
    call = build_tool_call(get_string(request, "name") or "", arguments)
    if call.action in ("run", "delegate"):
        call.description = get_string(arguments, "toolSummary")
    if call.tool == "call_mcp_tool":
        call.subject = f"{arguments.get('ServerName')} {arguments.get('ToolName')}"
    return call


def _decode_arguments(arguments: JsonObject) -> JsonObject:
    """Return `arguments` with their values decoded if they are JSON in strings, as in `transcript.jsonl`."""
    decoded = {}
    for key, value in arguments.items():
        if isinstance(value, str):
            with suppress(Refusal):
                decoded[key] = _decode_argument(value)
    has_structure = any(arguments[key].startswith(('"', "[", "{")) for key in decoded)
    # A caption is prose, so one that is valid JSON shows the encoding even if another value is damaged.
    is_encoded = decoded.keys() == arguments.keys() or any(key in decoded for key in _CAPTION_KEYS)
    return arguments | decoded if has_structure and is_encoded else arguments


def _decode_argument(value: str) -> Any:
    """Return the JSON value in `value`. A string that the client truncated lacks its closing quote, and is kept."""
    is_truncated_string = value.startswith('"') and "<truncated " in value[-100:]
    return value[1:] if is_truncated_string else parse_json(value.encode(errors="replace"))


def _parse_excerpt(text: str) -> FileExcerpt | None:
    shown = _SHOWN_LINES.search(text)
    excerpt = shown and parse_numbered_lines(_READ_NOTICE.sub("", text[shown.end() :]), _LINE_NUMBER)
    if not (shown and excerpt):
        return None
    excerpt.reaches_end = shown[2] == (shown[1] or shown[3])
    # The client numbers the empty text after the last newline as a line.
    if excerpt.reaches_end and excerpt.lines[-1] == "":
        excerpt.lines.pop()
    return excerpt
