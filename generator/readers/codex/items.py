"""Parse Codex's tool calls, their outputs, and its records of changed files. The ATIF reader uses these too."""

import json
import re
import shlex
from contextlib import suppress
from typing import Any, NamedTuple

from ...common.json_io import JsonObject
from ..tools import apply_recorded_diff, build_tool_call
from ..transcript import FileModification, ResultStatus, ToolCall, ToolResult
from ..values import (
    as_object,
    extract_images,
    extract_text,
    get_object,
    get_string,
    parse_arguments,
    parse_integer,
    parse_patch_changes,
)

#: The start of a user message that the client wrote.
INJECTED_PREFIX = re.compile(
    r"\s*(?:# AGENTS\.md instructions|<(?:environment_context|user_instructions|subagent_notification|turn_aborted"
    r"|skill|user_shell_command|user_action|permissions instructions|recommended_plugins|codex_internal_context)[ >])"
)

_STRING_LITERAL = r""""(?:[^"\\\n]|\\.)*+"|'(?:[^'\\\n]|\\.)*+'|`(?:[^`\\]|\\.)*+`"""
#: The start of an object, or the key and the string of one of its two properties that describe a command.
_SCRIPT_COMMAND_TOKEN = re.compile(
    rf"""\{{|\b(cmd|workdir)["']?\s*:\s*({_STRING_LITERAL})""",
    re.DOTALL,
)
_SCRIPT_PATCH = re.compile(rf"""(?=["'`]\s*\*\*\* Begin Patch)({_STRING_LITERAL})""", re.DOTALL)
_SCRIPT_TOOL_NAME = re.compile(r"\btools\.(\w+)")
_ESCAPE_SEQUENCES = {"n": "\n", "t": "\t"}

_OUTPUT_HEADER = re.compile(
    r"(?:Command: .*?\n)?(?:Chunk ID: |Exit code: |Wall time|Script [a-z]).*?^Output:(?:\n|\Z)",
    re.DOTALL | re.MULTILINE,
)
_EXIT_CODE = re.compile(r"^(?:Process exited with code|Exit code:) (-?\d{1,9})$", re.MULTILINE)
_RUNNING_PROCESS = re.compile(r"^(?:Process|Script) running with (?:session|cell) ID (\w+)", re.MULTILINE)
#: The result of `exec_command` or `write_stdin`, as a script prints it: alone, or in the outcome of a promise
#: with at most an index. The group is the result's JSON, followed by the closing braces of those wrappers.
_COMMAND_RESULT = re.compile(
    r'^(?:\{(?:"\w+":\d+,)?(?:"status":"fulfilled",)?"(?:result|value)":){0,2}(\{"chunk_id":.*)', re.MULTILINE
)
_FAILURE_PREFIX = re.compile(r"[\w ]{1,30} failed\b|failed to parse function arguments|unsupported call")
_ABORTED_OUTPUT = re.compile(r"(?:Wall time[^\n]*\n)?aborted")
_REJECTION_PREFIX = re.compile(r"(?:\w+ ){0,3}rejected by user")


class CodexOutput(NamedTuple):
    """The parsed output of one call."""

    result: ToolResult
    #: The ID of the process or script, if it is still running. Later calls poll it for more output.
    process_id: str | None = None


def parse_call_item(item: JsonObject, cwd: str | None = None) -> ToolCall:
    """Return the call in the response `item` of a thread in `cwd`. The caller sets its ID, agent, time and result."""
    name = get_string(item, "name") or str(item.get("type")).removesuffix("_call")
    raw_arguments = next((item[key] for key in ("arguments", "input", "action") if key in item), None)
    call = build_tool_call(name, raw_arguments)
    if name == "exec" and (script := get_string(call.arguments, "input")):
        _apply_script(call, script, cwd)
    elif call.action == "delegate":
        call.syntax["message"] = "markdown"
    return call


def parse_output(output: Any, t_ms: int) -> CodexOutput:
    """Return the result for a call's `output` at `t_ms`.

    An output has no error flag. The status comes from a JSON wrapper, a text header, or the first words of the text.
    """
    text = extract_text(output)
    result = ToolResult(t_ms, text, images=extract_images(output))
    wrapper = parse_arguments(text) if text.startswith('{"output":') else {}
    if "metadata" in wrapper:
        result.text = extract_text(wrapper["output"])
        result.exit_code = parse_integer(get_object(wrapper, "metadata").get("exit_code"))
    elif header := _OUTPUT_HEADER.match(text):
        result.text = text[header.end() :].removeprefix("\n" if isinstance(output, list) else "")
        if header[0].startswith("Script") and '{"chunk_id":' in result.text:
            result.text = _COMMAND_RESULT.sub(_unwrap_command_result, result.text)
        if exit_code := _EXIT_CODE.search(header[0]):
            result.exit_code = int(exit_code[1])
        if header[0].startswith("Script failed"):
            result.status = "failed"
            result.error = result.text.removeprefix("Script error:\n")
        if process := _RUNNING_PROCESS.search(header[0]):
            return CodexOutput(result, process[1])
    elif _REJECTION_PREFIX.match(text):
        result.status = "rejected"
    elif _ABORTED_OUTPUT.match(text):
        result.status = "cancelled"
    elif _FAILURE_PREFIX.match(text):
        result.status = "failed"
    return CodexOutput(result)


def _unwrap_command_result(match: re.Match[str]) -> str:
    """Return the output in the JSON that `match` found, and a line with its status. Truncated JSON is unchanged."""
    wrapper = parse_arguments(match[1].rstrip("}") + "}")
    output, exit_code = wrapper.get("output"), parse_integer(wrapper.get("exit_code"))
    if not isinstance(output, str):
        return match[0]
    status = f"Process exited with code {exit_code}"
    if exit_code is None:
        status = f"Process running with session ID {parse_integer(wrapper.get('session_id')) or 0}"
    return f"{output.removesuffix('\n')}\n{status}" if output else status


def parse_event_status(event: JsonObject) -> ResultStatus:
    """Return how a call ended according to `event`, the record of its end. The call's output may not show that."""
    outcome = get_object(event, "result")
    if event.get("status") == "declined":
        return "rejected"
    has_failed = (
        event.get("status") in ("failed", "not_found")
        or event.get("success") is False
        or "Err" in outcome
        or (get_object(outcome, "Ok") or outcome).get("isError") is True
    )
    return "failed" if has_failed else "ok"


def parse_recorded_changes(changes_by_path: Any) -> list[FileModification]:
    """Return the modifications in `changes_by_path`, the `changes` of a patch event, sorted by path."""
    changes = []
    for path, value in sorted(as_object(changes_by_path).items()):
        record = as_object(value)
        if record.get("type") == "add":
            change = FileModification(path, "create", after=get_string(record, "content"))
        elif record.get("type") == "delete":
            change = FileModification(path, "delete", before=get_string(record, "content"))
        else:
            new_path = get_string(record, "move_path")
            change = FileModification(new_path or path, moved_from=new_path and path)
            apply_recorded_diff(change, get_string(record, "unified_diff"))
        changes.append(change)
    return changes


def _apply_script(call: ToolCall, script: str, cwd: str | None) -> None:
    """Describe `call` by the commands and patches that its JavaScript `script` has as string literals."""
    call.syntax = {"input": "js"}
    call.bulk_keys = ()
    call.command, call.cwd = _join_script_commands(script, cwd)
    patches = map(_unquote_literal, _SCRIPT_PATCH.findall(script))
    call.changes = [change for patch in patches for change in parse_patch_changes(patch)]
    if call.changes:
        call.action = "edit"
    elif call.command:
        call.action = "run"
    else:
        call.action = "other"
        call.subject = ", ".join(dict.fromkeys(_SCRIPT_TOOL_NAME.findall(script)))


def _join_script_commands(script: str, cwd: str | None) -> tuple[str | None, str | None]:
    """Return the commands of `script` as one shell script, with a `cd` where they differ, and its first directory."""
    objects: list[dict[str, str]] = [{}]
    for key, literal in _SCRIPT_COMMAND_TOKEN.findall(script):
        if key:
            objects[-1][key] = _unquote_literal(literal)
        elif objects[-1]:
            objects.append({})
    commands = [properties for properties in objects if "cmd" in properties]
    # In a loop over a list of commands, one `workdir` applies to all of them.
    default = next((properties["workdir"] for properties in objects if properties.keys() == {"workdir"}), "")
    directories = [command.get("workdir", default) or cwd for command in commands]
    lines = []
    for command, directory, previous in zip(commands, directories, directories[:1] + directories, strict=False):
        lines += [f"cd {shlex.quote(directory)}"] if directory and directory != previous else []
        lines.append(command["cmd"])
    return "\n".join(lines) or None, directories[0] if commands else default or None


def _unquote_literal(literal: str) -> str:
    with suppress(ValueError):
        return str(json.loads(literal)).encode(errors="replace").decode()
    return re.sub(r"\\(.)", lambda match: _ESCAPE_SEQUENCES.get(match[1], match[1]), literal[1:-1], flags=re.DOTALL)
