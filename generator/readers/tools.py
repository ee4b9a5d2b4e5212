"""Interpret tool calls by the tool names and argument keys that most agents share. Claude Code has its own table."""

import re
import shlex
from typing import Any

from ..common.json_io import JsonObject
from ..parsers.diffs import parse_unified_diff, split_lines
from .transcript import FileExcerpt, FileModification, ToolAction, ToolCall
from .values import as_objects, get_string, parse_arguments, parse_patch_changes, parse_replacements

#: Search tools whose results contain only file names.
_LISTING_TOOLS = ("file_search", "find", "find_by_name", "glob", "list", "list_dir", "list_directory", "ls")
#: Tools that either read or edit, depending on their `command` argument.
_EDITOR_TOOLS = ("str_replace_editor", "str_replace_based_edit_tool", "file_editor")
_TOOL_NAMES: dict[ToolAction, str] = {
    "run": "bash bash_command exec exec_command execute execute_bash local_shell powershell run_command "
    "run_in_terminal run_shell_command run_terminal_cmd shell shell_command terminal",
    "read": "client_view_file read read_file readfile view view_file view_image",
    "search": "codebase_search grep grep_search rg search_file_content search_files semantic_search semanticsearch",
    "edit": "apply_patch applypatch create create_file delete delete_file edit edit_file insert_edit_into_file "
    "multi_replace_file_content multiedit patch replace replace_file_content replace_string_in_file search_replace "
    "str_replace strreplace write write_file write_to_file",
    "delegate": "agent delegate_to_agent invoke_agent invoke_subagent runsubagent spawn_agent subagent task",
}
_ACTIONS_BY_TOOL = {name: action for action, names in _TOOL_NAMES.items() for name in names.split()}

_COMMAND_KEYS = ("command", "cmd", "keystrokes", "CommandLine")
_CWD_KEYS = ("workdir", "working_directory", "dir_path", "cwd", "Cwd")
_PATH_KEYS = (
    *("file_path", "filePath", "path", "absolute_path", "target_file", "Path", "AbsolutePath", "TargetFile"),
    *("dir_path", "target_directory", "directory_path", "folder", "DirectoryPath", "SearchPath", "SearchDirectory"),
)
_CONTENT_KEYS = ("content", "contents", "file_text", "Content", "CodeContent")
_OLD_KEYS = ("old_string", "oldString", "old_str", "oldText", "Target", "TargetContent")
_NEW_KEYS = ("new_string", "newString", "new_str", "newText", "Replacement", "ReplacementContent")
_REPLACE_ALL_KEYS = ("replace_all", "replaceAll", "allow_multiple", "change_all", "AllowMultiple")
_EDIT_LIST_KEYS = ("edits", "Edits", "ReplacementChunks")
_PATCH_KEYS = ("input", "patchText", "patch")
_SUBJECT_KEYS = (
    *("pattern", "glob_pattern", "query", "search_term", "url", "Pattern", "Query", "Url"),
    *("title", "name", "skill", "task_name", "intent", "agent_type"),
)
_SYNTAX_BY_KEY = {"prompt": "markdown", "todos": "todos", "plan": "todos"}

_SHELL_PROGRAM = re.compile(r"(?:.*/)?(?:ba|z|da)?sh")
#: The notice that a read tool appends when it shows only part of a file.
_TRUNCATION_NOTICE = re.compile(r"\n\n\[(?:Showing lines|\d+ more lines)[^\n]*\]\s*\Z")
_MAX_TRUNCATION_NOTICE_LENGTH = 300


def build_tool_call(name: str, raw_arguments: Any) -> ToolCall:
    """Return a call of the tool `name` with `raw_arguments`. The caller sets its ID, agent, time and result."""
    arguments = parse_arguments(raw_arguments)
    tool = name.lower()
    if tool in _EDITOR_TOOLS:
        tool = "view" if arguments.get("command") == "view" else "edit"
    call = ToolCall(
        tool=name or "?",
        action="search" if tool in _LISTING_TOOLS else _ACTIONS_BY_TOOL.get(tool, "other"),
        arguments=arguments,
        description=get_string(arguments, "description"),
        syntax={key: syntax for key, syntax in _SYNTAX_BY_KEY.items() if key in arguments},
    )
    path = get_string(arguments, *_PATH_KEYS)
    if call.action == "run":
        _set_command(call)
    elif call.action == "edit":
        call.changes = _parse_changes(tool, path, arguments)
        call.bulk_keys = (*_CONTENT_KEYS, *_OLD_KEYS, *_NEW_KEYS, *_PATCH_KEYS, *_EDIT_LIST_KEYS)
    else:
        call.paths = [path] if path else []
        call.subject = get_string(arguments, *_SUBJECT_KEYS)
        call.depth = "name_only" if tool in _LISTING_TOOLS else None
    if call.action in ("read", "edit") and not call.all_paths:
        call.action = "other"
    return call


def format_command(raw_command: Any) -> str:
    """Return the shell command for `raw_command`, a string or an argument list. `["sh", "-c", X]` gives X."""
    if isinstance(raw_command, str):
        return raw_command
    argv = [str(argument) for argument in raw_command] if isinstance(raw_command, list) else []
    return argv[2] if len(argv) == 3 and _SHELL_PROGRAM.fullmatch(argv[0]) else shlex.join(argv)


def apply_recorded_diff(change: FileModification, diff: str | None) -> None:
    """Update `change` from `diff`, the unified diff that the tool recorded, if it has any hunks."""
    hunks = parse_unified_diff(diff or "")
    if not hunks:
        return
    if change.kind == "write":
        change.kind = "create" if hunks[0].old_start == 0 else "update"
    if change.kind != "create" or change.after is None:
        change.hunks = hunks


def parse_plain_excerpt(text: str, start_line: int, *, has_limit: bool) -> FileExcerpt:
    """Return the excerpt in `text`, a file printed from `start_line` without line numbers.

    `has_limit` tells whether the call limited the number of lines.
    """
    notice = _TRUNCATION_NOTICE.search(text, max(len(text) - _MAX_TRUNCATION_NOTICE_LENGTH, 0))
    lines = split_lines(text[: notice.start()] if notice else text)
    return FileExcerpt(lines, max(start_line, 1), reaches_end=not (notice or has_limit))


def _set_command(call: ToolCall) -> None:
    """Set the command and `cwd` of a `run` call. A command that runs `apply_patch` turns the call into an edit."""
    raw_command: Any = next(filter(None, map(call.arguments.get, _COMMAND_KEYS)), None)
    command = format_command(raw_command)
    call.command = command
    call.cwd = get_string(call.arguments, *_CWD_KEYS)
    call.syntax |= {key: "bash" for key in _COMMAND_KEYS if isinstance(call.arguments.get(key), list)}
    if call.tool.lower() == "powershell":
        call.syntax["command"] = "powershell"
    if command.lstrip().startswith(("apply_patch", "applypatch")):
        has_patch_argument = isinstance(raw_command, list) and len(raw_command) == 2
        call.changes = parse_patch_changes(str(raw_command[1]) if has_patch_argument else command)
    if call.changes:
        call.action = "edit"
        call.command = None
        call.bulk_keys = ("command", "cmd")


def _parse_changes(tool: str, path: str | None, arguments: JsonObject) -> list[FileModification]:
    patch = get_string(arguments, *_PATCH_KEYS)
    if patch and "*** Begin Patch" in patch:
        return parse_patch_changes(patch)
    if not path:
        return []
    if tool.startswith("delete"):
        return [FileModification(path, "delete")]
    if (content := get_string(arguments, *_CONTENT_KEYS)) is not None:
        return [FileModification(path, "create" if tool in ("create", "create_file") else "write", after=content)]
    edits = [edit for key in _EDIT_LIST_KEYS for edit in as_objects(arguments.get(key))] or [arguments]
    return [FileModification(path, replacements=parse_replacements(edits, _OLD_KEYS, _NEW_KEYS, _REPLACE_ALL_KEYS))]
