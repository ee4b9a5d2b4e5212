"""Convert one request of a chat, which is a whole turn, to transcript entries.

A request records its calls twice, under different IDs and names. Its rounds are what the model sent and received. Its
display parts are what VS Code showed: only they mark failures, and an unfinished turn has nothing else.
"""

import re
from collections import defaultdict
from pathlib import PureWindowsPath
from typing import Any

from ...common.json_io import JsonObject
from ...parsers.diffs import split_lines
from ..entry_writer import EntryWriter
from ..record_types import RecordTypes
from ..sidecars import parse_file_uri
from ..tools import build_tool_call
from ..transcript import FileExcerpt, ToolCall, ToolResult, Transcript, UserPrompt
from ..values import (
    as_object,
    as_objects,
    format_client,
    get_object,
    get_string,
    join_text_blocks,
    parse_count,
    parse_epoch_ms,
    parse_integer,
)

#: The kinds of display parts. Markdown text has no `kind`.
RECORD_TYPES = RecordTypes(
    read="markdown inlineReference notebookEditGroup questionCarousel textEditGroup thinking toolInvocationSerialized",
    ignored="""
    codeblockUri command confirmation mcpServersStarting prepareToolInvocation progressMessage progressTaskSerialized
    undoStop
    """,
)
_CANCELLED_STATE = 2
_EDIT_KINDS = ("notebookEditGroup", "textEditGroup")
#: The endings of the IDs of tools that VS Code invokes as a step of another call.
_INTERNAL_TOOL_SUFFIXES = ("_internal", "vscode_get_terminal_confirmation")
#: The values of `isConfirmed.type` for a call that the user denied or skipped.
_REJECTED_CONFIRMATIONS = (0, 5)
#: The model's names for the tools whose display IDs differ from them.
_NAMES_BY_TOOL_ID = {
    "Run Shell Command": "run_in_terminal",
    "copilot_applyPatch": "apply_patch",
    "copilot_createFile": "create_file",
    "copilot_fetchWebPage": "fetch_webpage",
    "copilot_findFiles": "file_search",
    "copilot_findTextInFiles": "grep_search",
    "copilot_insertEdit": "insert_edit_into_file",
    "copilot_listDirectory": "list_dir",
    "copilot_multiReplaceString": "multi_replace_string_in_file",
    "copilot_readFile": "read_file",
    "copilot_replaceString": "replace_string_in_file",
    "copilot_searchCodebase": "semantic_search",
}
_ERROR_PREFIXES = (
    "ERROR while calling tool",
    "ERROR: Your input",
    "String replacement failed",
    "Applying patch failed",
)
_WORKSPACE_DIRECTORY = re.compile(r"workspace with the following folders:\n- (.+)")
#: The output of `read_file`. The groups are the first line number of a partial read and the text.
_FILE_CONTENT = re.compile(r"(?:File: [^\n]*?Lines (\d{1,9}) to [^\n]*?\s*)?(`{3,})[^\n]*\n(.*)\n\2", re.DOTALL)


def add_request(transcript: Transcript, request: JsonObject) -> None:
    """Add the prompt, replies, calls and token usage of `request` to `transcript`."""
    _RequestParser(transcript, request).add_entries()
    transcript.unknown_records += RECORD_TYPES.find_unknown(
        as_objects(request.get("response")), "", get_type=lambda part: get_string(part, "kind") or "markdown"
    )


class _RequestParser:
    def __init__(self, transcript: Transcript, request: JsonObject) -> None:
        self._transcript = transcript
        self._request = request
        self._result = get_object(request, "result")
        self._metadata = get_object(self._result, "metadata")
        self._rounds = as_objects(self._metadata.get("toolCallRounds"))
        self._parts = as_objects(request.get("response"))
        self._writer = self._create_writer("")

    def add_entries(self) -> None:
        self._set_metadata()
        self._add_prompt()
        own_parts = [part for part in self._parts if not get_string(part, "subAgentInvocationId")]
        if self._rounds:
            self._add_rounds(own_parts)
        else:
            self._add_display_parts(own_parts)
        if self._has_unrecorded_edits():
            self._transcript.gaps.add("edits")
        self._writer.add_message("summary", get_string(get_object(self._metadata, "summary"), "text"))
        self._writer.add_message("notice", get_string(get_object(self._result, "errorDetails"), "message"))
        model_state = get_object(self._request, "modelState")
        if self._request.get("isCanceled") or model_state.get("value") == _CANCELLED_STATE:
            self._writer.add_interruption()
        self._add_usage()
        elapsed_ms = parse_count(get_object(self._result, "timings").get("totalElapsed"))
        self._writer.start_record(
            None, parse_epoch_ms(model_state.get("completedAt")) or self._writer.time_ms + elapsed_ms
        )

    def _create_writer(self, agent: str) -> EntryWriter:
        writer = EntryWriter(self._transcript, agent)
        writer.start_record(get_string(self._request, "requestId"), parse_epoch_ms(self._request.get("timestamp")))
        return writer

    def _set_metadata(self) -> None:
        transcript = self._transcript
        if version := get_string(get_object(self._request, "agent"), "extensionVersion"):
            transcript.client = format_client("Copilot Chat", version)
        if match := _WORKSPACE_DIRECTORY.search(join_text_blocks(self._metadata.get("renderedGlobalContext"))):
            transcript.cwd = transcript.cwd or match[1].strip()

    def _add_prompt(self) -> None:
        text = (get_string(get_object(self._request, "message"), "text") or "").strip()
        if self._request.get("confirmation") or self._request.get("isSystemInitiated"):
            self._writer.add_message("notice", text)
            return
        variables = as_objects(get_object(self._request, "variableData").get("variables"))
        paths = [_get_uri_path(variable.get("value")) for variable in variables if variable.get("kind") == "file"]
        self._writer.add_user_input(UserPrompt(text=text, attached_paths=list(filter(None, paths))))

    def _add_rounds(self, parts: list[JsonObject]) -> None:
        invocations_by_name = defaultdict(list)
        for part in filter(_is_invocation, parts):
            invocations_by_name[_get_tool_name(part)].append(part)
        for tool_round in self._rounds:
            self._writer.add_message("thinking", _join_strings(get_object(tool_round, "thinking").get("text")))
            self._writer.add_message("summary", get_string(tool_round, "summary"))
            self._writer.add_message("reply", get_string(tool_round, "response"))
            for logged_call in as_objects(tool_round.get("toolCalls")):
                call = build_tool_call(get_string(logged_call, "name") or "", logged_call.get("arguments"))
                if outcome := get_object(self._metadata, "toolCallResults", get_string(logged_call, "id") or ""):
                    call.result = _parse_result(call, outcome)
                self._add_call(self._writer, call, _pop_invocation(invocations_by_name[call.tool], call))

    def _add_display_parts(self, parts: list[JsonObject]) -> None:
        reply = ""
        for part in parts:
            if "kind" not in part:
                reply += get_string(part, "value") or ""
            elif part["kind"] == "inlineReference":
                file_name = (_get_uri_path(part.get("inlineReference")) or "").rpartition("/")[2]
                reply += f"`{get_string(part, 'name') or file_name}`"
            elif part["kind"] == "thinking":
                self._writer.add_message("thinking", _join_strings(part.get("value")))
            elif part["kind"] == "questionCarousel":
                self._writer.add_message("notice", _format_answers(part))
            elif _is_invocation(part):
                self._writer.add_message("reply", reply)
                reply = ""
                self._add_call(self._writer, _build_displayed_call(part), part)
        self._writer.add_message("reply", reply)

    def _add_call(self, writer: EntryWriter, call: ToolCall, invocation: JsonObject) -> None:
        """Add `call`, with the outcome and the subagent that its display part `invocation` records."""
        # The position is the ID, because the logged one changes when the turn ends and its rounds are written.
        writer.add_call(call, f"{get_string(self._request, 'requestId')}/{len(writer.calls_by_id) + 1}")
        _apply_displayed_outcome(call, invocation)
        details = get_object(invocation, "toolSpecificData")
        if details.get("kind") != "subagent" or writer.agent:
            return
        call.action = "delegate"
        call.child = get_string(invocation, "toolCallId") or call.id
        subagent_writer = self._create_writer(call.child)
        subagent_writer.add_message("instruction", get_string(details, "prompt"))
        for part in self._parts:
            if part.get("subAgentInvocationId") == call.child and _is_invocation(part):
                self._add_call(subagent_writer, _build_displayed_call(part), part)
        subagent_writer.add_message("reply", get_string(details, "result"))

    def _has_unrecorded_edits(self) -> bool:
        """Return whether VS Code showed an edit of a file for which no call of the turn has a change."""
        changes = [change for call in self._writer.calls_by_id.values() for change in call.changes]
        edited_paths = [_get_uri_path(part.get("uri")) for part in self._parts if part.get("kind") in _EDIT_KINDS]
        changed_names = {PureWindowsPath(change.path).name for change in changes}
        return any(PureWindowsPath(path).name not in changed_names for path in edited_paths if path)

    def _add_usage(self) -> None:
        if not (self._rounds or self._result):
            return
        model = get_string(self._request, "modelId") or ""
        response = self._writer.add_response(model.rpartition("/")[2], "github-copilot")
        sources = (get_object(self._result, "usage"), self._request, self._metadata)
        response.input = max(parse_count(source.get("promptTokens")) for source in sources)
        output_keys = ("completionTokens", "outputTokens")
        response.output = max(parse_count(source.get(key)) for source in sources for key in output_keys)
        # The counts cover only the last round.
        if len(self._rounds) > 1 or not (response.input and response.output):
            self._transcript.gaps.update(("input_tokens", "output_tokens"))


def _is_invocation(part: JsonObject) -> bool:
    """Return whether the display `part` is a call by the model."""
    is_internal = (get_string(part, "toolId") or "").endswith(_INTERNAL_TOOL_SUFFIXES)
    return part.get("kind") == "toolInvocationSerialized" and not is_internal


def _format_answers(carousel: JsonObject) -> str:
    """Return each question of the display part `carousel`, followed by the user's answer."""
    lines = []
    for question in as_objects(carousel.get("questions")):
        answer = get_object(carousel, "data").get(get_string(question, "id") or "")
        lines.append(get_string(question, "message", "title"))
        lines += [_join_strings(value, ", ") for value in as_object(answer).values() or [answer]]
    return "\n".join(filter(None, lines))


def _get_tool_name(invocation: JsonObject) -> str:
    tool_id = get_string(invocation, "toolId") or ""
    return _NAMES_BY_TOOL_ID.get(tool_id, tool_id)


def _get_displayed_command(invocation: JsonObject) -> str | None:
    details = get_object(invocation, "toolSpecificData")
    return get_string(get_object(details, "commandLine"), "original") or get_string(details, "command")


def _pop_invocation(invocations: list[JsonObject], call: ToolCall) -> JsonObject:
    """Remove and return the first of `invocations` that can be the display part of `call`, or an empty object."""
    for index, invocation in enumerate(invocations):
        if _get_displayed_command(invocation) in (None, call.command):
            return invocations.pop(index)
    return {}


def _build_displayed_call(invocation: JsonObject) -> ToolCall:
    """Return the call of the display part `invocation`, which has at most some of the arguments."""
    message = invocation.get("invocationMessage")
    arguments: Any = get_string(get_object(invocation, "resultDetails"), "input")
    if command := _get_displayed_command(invocation):
        arguments = {"command": command}
    elif uris := get_object(as_object(message), "uris"):
        arguments = {"filePath": parse_file_uri(next(iter(uris)))}
    call = build_tool_call(_get_tool_name(invocation), arguments)
    if not arguments:
        call.subject = message if isinstance(message, str) else get_string(as_object(message), "value")
    return call


def _apply_displayed_outcome(call: ToolCall, invocation: JsonObject) -> None:
    """Set the status and exit code of `call` from `invocation`, and its output if the rounds had none."""
    confirmation = invocation.get("isConfirmed")
    is_rejected = confirmation is False or as_object(confirmation).get("type") in _REJECTED_CONFIRMATIONS
    details, result_details = get_object(invocation, "toolSpecificData"), get_object(invocation, "resultDetails")
    if call.result is None:
        if not (is_rejected or (confirmation and invocation.get("isComplete"))):
            return
        outputs = [get_string(item, "value") or "" for item in as_objects(result_details.get("output"))]
        text = get_string(get_object(details, "terminalCommandOutput"), "text") or get_string(details, "result")
        call.result = ToolResult(0, text or "\n".join(outputs))
    call.result.exit_code = parse_integer(get_object(details, "terminalCommandState").get("exitCode"))
    if is_rejected:
        call.result.status = "rejected"
    elif result_details.get("isError"):
        call.result.status = "failed"


def _parse_result(call: ToolCall, outcome: JsonObject) -> ToolResult:
    text = "\n".join(_render_text(part.get("value")) for part in as_objects(outcome.get("content")))
    result = ToolResult(0, text)
    if call.action != "run" and text.startswith(_ERROR_PREFIXES):
        result.status = "failed"
    elif call.action == "read" and (match := _FILE_CONTENT.fullmatch(text)):
        result.excerpt = FileExcerpt(split_lines(match[3]), int(match[1] or 1), reaches_end=match[1] is None)
    return result


def _render_text(value: Any) -> str:
    """Return the text of `value`, a string or a tree of prompt elements."""
    if isinstance(value, str):
        return value
    chunks: list[str] = []
    pending_nodes = [get_object(as_object(value), "node")]
    while pending_nodes:
        node = pending_nodes.pop()
        if text := get_string(node, "text"):
            if node.get("lineBreakBefore") and chunks and not chunks[-1].endswith("\n"):
                chunks.append("\n")
            chunks.append(text)
        pending_nodes += reversed(as_objects(node.get("children")))
    return "".join(chunks)


def _join_strings(value: Any, separator: str = "") -> str:
    return separator.join(item for item in (value if isinstance(value, list) else [value]) if isinstance(item, str))


def _get_uri_path(value: Any) -> str | None:
    """Return the path of `value`, a serialized URI or a location that contains one."""
    return get_string(get_object(as_object(value), "uri") or as_object(value), "fsPath", "path")
