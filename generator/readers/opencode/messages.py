"""Parse OpenCode's exports, of versions 1 and 2, into a transcript."""

import re

from ...common.json_io import JsonObject
from ...schema.extras import Response
from ...schema.usage import compute_session_remainder
from ..record_types import RecordTypes
from ..tools import apply_recorded_diff, build_tool_call
from ..transcript import (
    INTERRUPTION_NOTICE,
    FileExcerpt,
    MessageKind,
    ResultStatus,
    ToolCall,
    ToolResult,
    Transcript,
    TranscriptMessage,
    UserPrompt,
)
from ..values import (
    as_object,
    as_objects,
    extract_images,
    extract_text,
    format_client,
    get_object,
    get_string,
    normalize_provider,
    parse_cost,
    parse_count,
    parse_integer,
    parse_numbered_lines,
)
from .storage import get_directory

#: The types of messages, and of their parts.
RECORD_TYPES = RecordTypes(
    read="user assistant compaction shell skill synthetic system part/text part/reasoning part/tool part/file",
    ignored="""
        agent-switched idle location-switched model-switched
        part/agent part/compaction part/patch part/retry part/snapshot part/step-finish part/step-start part/subtask
    """,
)

#: The result of a read. The groups are the numbered lines and the end-of-file marker.
_READ_RESULT = re.compile(r"<(?:content|file)>\n(.*?)\n\n\((End of file)?", re.DOTALL)
#: The same in version 2, where a notice follows the lines unless they reach the end of the file.
_READ_RESULT_V2 = re.compile(r"Read file [^\n]*, lines \d+-\d+\n(.*?)(\n\n?\[[^\n]*\])?\n?", re.DOTALL)
#: The wrapper around a subagent's answer. The groups are the subagent's state and its answer.
_SUBAGENT_RESULT = re.compile(
    r'(?:task_id: [^\n]*\n\n|<(?:task|subagent) \w+="\w*" state="(\w+)">\n)(?:<task_(?:result|error)>\n)?'
    r"(.*?)(?:\n</task_(?:result|error)>)?(?:\n</(?:task|subagent)>)?",
    re.DOTALL,
)
_EARLY_CLIENT = re.compile(r"OpenCode (?:0|1\.[0-3])\.")
_LINE_NUMBER = re.compile(r"(\d{1,9})[:|](?: |$)")
_STATUSES_BY_ERROR_PREFIX: dict[str, ResultStatus] = {
    "The user rejected": "rejected",
    "The user has specified a rule": "denied",
    "Tool execution aborted": "cancelled",
    "The user declined": "rejected",
}
_STATUSES_BY_ERROR_TYPE: dict[str | None, ResultStatus] = {"permission.rejected": "rejected", "aborted": "cancelled"}
_STATUSES_BY_SUBAGENT_STATE: dict[str | None, ResultStatus] = {"error": "failed", "cancelled": "cancelled"}
_MESSAGE_KINDS_BY_ROLE: dict[str, MessageKind] = {
    "compaction": "summary",
    "synthetic": "context",
    "system": "context",
    "skill": "context",
}


def build_transcript(session_id: str, exports: list[JsonObject], warnings: list[str]) -> Transcript:
    """Return the transcript of `exports`, the session `session_id` followed by its subagents, with `warnings`."""
    info = get_object(exports[0], "info")
    transcript = Transcript(session_id=session_id, cwd=get_directory(info), warnings=warnings)
    transcript.client = format_client("OpenCode", get_string(info, "version"))
    transcript.forked_from = get_string(get_object(info, "fork"), "sessionID") or get_string(info, "parentID")
    title = get_string(info, "title")
    if title and not title.startswith("New session - "):
        transcript.title = title
    _add_messages(transcript, exports[0], agent="")
    for index, export in enumerate(exports[1:], 1):
        _add_messages(transcript, export, agent=get_string(get_object(export, "info"), "id") or str(index))
    _add_unexplained_usage(transcript, exports)
    return transcript


def _add_messages(transcript: Transcript, export: JsonObject, agent: str) -> None:
    session_info = get_object(export, "info")
    first_reverted_id = get_object(session_info, "revert").get("messageID")
    is_reverted = False
    for message in as_objects(export.get("messages")):
        # Version 1 has `info` and `parts`. Version 2 has the fields at the top level, and `content`.
        info = as_object(message.get("info", message))
        parts = as_objects(message.get("parts", info.get("content")))
        is_reverted |= info.get("id", "") == first_reverted_id
        if not _is_inherited(info, session_info):
            _OpenCodeMessageParser(transcript, agent, info).add_entries(parts, is_reverted=is_reverted)
            transcript.unknown_records += [
                *RECORD_TYPES.find_unknown([message], agent, _get_role),
                *RECORD_TYPES.find_unknown(parts, agent, _get_part_type),
            ]


def _is_inherited(info: JsonObject, session_info: JsonObject) -> bool:
    """Return whether the message with `info` is a fork's copy, which has a new ID and the original timestamp."""
    return 0 < _get_time_ms(info, "created") < _get_time_ms(session_info, "created")


def _get_role(message: JsonObject) -> str:
    return get_string(as_object(message.get("info", message)), "role", "type") or ""


def _get_part_type(part: JsonObject) -> str:
    return f"part/{part['type']}" if "type" in part else ""


def _add_unexplained_usage(transcript: Transcript, exports: list[JsonObject]) -> None:
    """Add what the totals of `exports` have beyond their messages: requests for titles, and undone messages."""
    totals: list[Response] = []
    singles: list[Response] = []
    for export in exports:
        session_info = get_object(export, "info")
        if total := _parse_usage(_select_usage(session_info), ""):
            totals.append(total)
            # The total of a fork may include its copies, so these are subtracted too.
            infos = (as_object(message.get("info", message)) for message in as_objects(export.get("messages")))
            singles += filter(None, (_parse_usage(_select_usage(info), "") for info in infos))
    if not totals:
        return
    total = Response("", "", "", 0)
    for name in ("input", "output", "cache_read", "cache_write"):
        setattr(total, name, sum(getattr(response, name) for response in totals))
    recorded_usd, explained_usd = (sum(response.cost_usd or 0 for response in part) for part in (totals, singles))
    total.cost_usd = parse_cost(round(recorded_usd - explained_usd, 8))
    transcript.responses += compute_session_remainder(transcript.session_id, total, singles)


def _select_usage(info: JsonObject) -> JsonObject:
    """Return only the counts in `info`. A total adds them up as they are, whichever version logged them."""
    return {"tokens": info.get("tokens"), "cost": info.get("cost")}


def _get_time_ms(record: JsonObject, key: str) -> int:
    return parse_count(get_object(record, "time").get(key))


class _OpenCodeMessageParser:
    """Adds one message of `agent`, whose metadata is `info`, to `transcript`."""

    def __init__(self, transcript: Transcript, agent: str, info: JsonObject) -> None:
        self._transcript = transcript
        self._agent = agent
        self._info = info
        self._id = get_string(info, "id") or ""
        self._time_ms = _get_time_ms(info, "created")

    def add_entries(self, parts: list[JsonObject], *, is_reverted: bool) -> None:
        role = _get_role(self._info)
        if role == "user":
            self._add_user_input(parts or [{"type": "text", "text": self._info.get("text")}], is_reverted=is_reverted)
        elif role == "assistant":
            self._add_response(parts)
        elif role == "shell":
            self._add_shell_command()
        elif role in _MESSAGE_KINDS_BY_ROLE:
            self._add_message(_MESSAGE_KINDS_BY_ROLE[role], get_string(self._info, "summary", "text") or "")
        if response := _parse_usage(self._info, self._agent, self._transcript.client):
            self._transcript.responses.append(response)

    def _add_message(self, kind: MessageKind, text: str, id_suffix: str = "", t_ms: int = 0) -> None:
        message_id = self._id and self._id + id_suffix
        message = TranscriptMessage(id=message_id, agent=self._agent, t_ms=t_ms or self._time_ms, kind=kind, text=text)
        self._transcript.entries.append(message)

    def _add_shell_command(self) -> None:
        """Add a command that the user ran, and then its output. Screening relies on this order and on the `! `."""
        output = self._info.get("output")
        self._add_message("notice", f"! {get_string(self._info, 'command', 'text') or ''}")
        self._add_message("notice", extract_text(as_object(output).get("output", output)), "/output")

    def _add_user_input(self, parts: list[JsonObject], *, is_reverted: bool) -> None:
        typed_parts = [
            part for part in parts if part.get("type") == "text" and not (part.get("synthetic") or part.get("ignored"))
        ]
        text = "\n".join(extract_text(part.get("text")) for part in typed_parts).strip()
        if self._agent:
            self._add_message("instruction", text)
        elif typed_parts:
            files = [part for part in parts if part.get("type") == "file"]
            prompt = UserPrompt(id=self._id, t_ms=self._time_ms, text=text, abandoned=is_reverted)
            prompt.images = extract_images([{"url": file.get("url")} for file in files])
            prompt.attached_paths = [path for file in files if (path := get_string(get_object(file, "source"), "path"))]
            self._transcript.entries.append(prompt)

    def _add_response(self, parts: list[JsonObject]) -> None:
        completed_ms = _get_time_ms(self._info, "completed")
        text_kind: MessageKind = "summary" if self._info.get("summary") is True else "reply"
        last_call_index = max((index for index, part in enumerate(parts) if part.get("type") == "tool"), default=-1)
        for index, part in enumerate(parts):
            if part.get("type") == "tool":
                self._transcript.entries.append(_parse_call(part, self._agent, self._time_ms))
            elif part.get("type") in ("text", "reasoning"):
                kind = text_kind if part["type"] == "text" else "thinking"
                t_ms = _get_time_ms(part, "end") or (completed_ms if index > last_call_index else 0)
                self._add_message(kind, extract_text(part.get("text")), f"/{index}", t_ms)
        if error := get_object(self._info, "error"):
            self._add_message("notice", _format_error(error), "/error", completed_ms)


def _format_error(error: JsonObject) -> str:
    if error.get("name") == "MessageAbortedError" or error.get("type") == "aborted":
        return INTERRUPTION_NOTICE
    return get_string(get_object(error, "data") or error, "message", "name") or "Error"


def _parse_usage(info: JsonObject, agent: str, client: str | None = None) -> Response | None:
    tokens, model = get_object(info, "tokens"), get_object(info, "model")
    uncached_input, output, reasoning = (parse_count(tokens.get(key)) for key in ("input", "output", "reasoning"))
    cache_read, cache_write = (parse_count(get_object(tokens, "cache").get(key)) for key in ("read", "write"))
    # Up to OpenCode 1.3, `output` included `reasoning`.
    if "role" in info and "total" in tokens:
        includes_reasoning = tokens["total"] == uncached_input + output + cache_read + cache_write
    else:
        includes_reasoning = "role" in info and _EARLY_CLIENT.match(client or "") is not None
    if not includes_reasoning:
        output += reasoning
    if not (uncached_input or output or cache_read or cache_write):
        return None
    return Response(
        id=get_string(info, "id") or "",
        agent=agent,
        model=get_string(info, "modelID") or get_string(model, "id") or "",
        t_ms=_get_time_ms(info, "created"),
        input=uncached_input,
        output=output,
        cache_read=cache_read,
        cache_write=cache_write,
        reasoning=reasoning,
        provider=normalize_provider(get_string(info, "providerID") or get_string(model, "providerID")),
        cost_usd=parse_cost(info.get("cost")),
    )


def _parse_call(part: JsonObject, agent: str, message_time_ms: int) -> ToolCall:
    state = get_object(part, "state")
    times = as_object(state.get("time") or part.get("time"))
    call = build_tool_call(get_string(part, "tool", "name") or "", state.get("input"))
    call.id = get_string(part, "callID", "id") or ""
    call.agent = agent
    call.t_ms = parse_count(times.get("start") or times.get("created")) or message_time_ms
    if call.action == "delegate":
        call.child = get_string(get_object(state, "metadata"), "sessionId", "sessionID")
    if state.get("status") in ("completed", "error"):
        call.result = _parse_result(call, state, parse_count(times.get("end") or times.get("completed")))
    return call


def _parse_result(call: ToolCall, state: JsonObject, t_ms: int) -> ToolResult:
    """Return the result in the `state` of a finished call, and add the recorded diffs to `call`."""
    metadata = get_object(state, "metadata")
    error = get_string(state, "error") or get_string(get_object(state, "error"), "message")
    text = extract_text(state.get("output") or state.get("content") or error)
    result = ToolResult(t_ms, text, exit_code=parse_integer(metadata.get("exit")))
    result.images = extract_images(state.get("attachments"))
    if state["status"] == "error" or call.tool == "invalid":
        result.status = _classify_error(get_string(get_object(state, "error"), "type"), error or text)
        if result.status == "rejected" and not (error or text).startswith("The user "):
            # The error is what the user typed.
            result.notifications.append(error or text)
    elif call.action == "read":
        result.excerpt = _parse_excerpt(text)
    elif call.action == "delegate" and (wrapper := _SUBAGENT_RESULT.fullmatch(text)):
        result.status, result.text = _STATUSES_BY_SUBAGENT_STATE.get(wrapper[1], "ok"), wrapper[2]
    elif call.changes:
        _apply_recorded_changes(call, metadata, text)
    return result


def _classify_error(error_type: str | None, message: str) -> ResultStatus:
    """Return the status of a call that ended with `message`. Only version 2 has an `error_type`."""
    if error_type == "permission.rejected" and message.startswith("Permission denied: "):
        return "denied"
    statuses = (status for prefix, status in _STATUSES_BY_ERROR_PREFIX.items() if message.startswith(prefix))
    return next(statuses, _STATUSES_BY_ERROR_TYPE.get(error_type, "failed"))


def _parse_excerpt(text: str) -> FileExcerpt | None:
    if match := _READ_RESULT_V2.fullmatch(text):
        reaches_end = not match[2]
    elif match := _READ_RESULT.search(text):
        reaches_end = bool(match[2])
    else:
        return None
    if excerpt := parse_numbered_lines(match[1], _LINE_NUMBER):
        excerpt.reaches_end = reaches_end
    return excerpt


def _apply_recorded_changes(call: ToolCall, metadata: JsonObject, result_text: str) -> None:
    files = as_objects(metadata.get("files"))
    if len(files) == len(call.changes):
        for change, file in zip(call.changes, files, strict=True):
            apply_recorded_diff(change, get_string(file, "patch", "diff"))
    elif len(call.changes) == 1:
        apply_recorded_diff(call.changes[0], get_string(metadata, "diff"))
    is_new_file = metadata.get("exists") is False or result_text.startswith("Created file")
    if call.changes[0].kind == "write" and is_new_file:
        call.changes[0].kind = "create"
