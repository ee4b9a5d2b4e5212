"""The action of each Claude Code tool, and the `detail` and `depth` that the ambits schema gives its calls."""

import re
from typing import NamedTuple

from ...common.json_io import JsonObject
from ...parsers.legacy_reports import get_argument_syntax
from ...projects.paths import is_home_directory
from ..tools import format_command
from ..transcript import FileModification, TextReplacement, ToolAction, ToolCall
from ..values import as_objects, get_string, parse_replacements


class ToolDefinition(NamedTuple):
    """How the calls of one tool are classified and described."""

    action: ToolAction
    #: The call's `detail`, with `{}` for the value of the argument `subject_key`.
    detail_template: str
    #: `path` stands for any of `_PATH_KEYS`.
    subject_key: str = ""
    depth: str | None = None
    #: Whether the argument `subject_key` names a symbol.
    has_symbol: bool = False


_PATH_KEYS = ("file_path", "notebook_path", "relative_path", "path")
_BULK_KEYS = ("old_string", "new_string", "content", "body", "new_source", "edits")
#: These arguments are listed first, in this order. The others follow alphabetically.
_LEADING_KEYS = (
    *("description", "subagent_type", "command", *_PATH_KEYS),
    *("name_path", "name_path_pattern", "pattern", "glob", "url", "query", "prompt"),
)
_KEY_RANKS = {key: rank for rank, key in enumerate(_LEADING_KEYS)}
#: For a tool that is not in `_TOOLS`, the arguments that can serve as the subject, most informative first.
_SUBJECT_KEYS = ("subject", "title", "name", "command", *_PATH_KEYS, "url", "query", "pattern", "taskId", "task_id")
_AMBITS_SUBCOMMAND_DEPTHS = {"show": "full_body", "grep": "overview", "rg": "overview"}

_TOOLS = {
    "Read": ToolDefinition("read", "Read {}", "path"),
    "Edit": ToolDefinition("edit", "Edit {}", "path"),
    "MultiEdit": ToolDefinition("edit", "MultiEdit {}", "path"),
    "NotebookEdit": ToolDefinition("edit", "NotebookEdit {}", "path"),
    "Write": ToolDefinition("edit", "Write {}", "path"),
    "Glob": ToolDefinition("search", "Glob {}", "pattern", "name_only"),
    "Grep": ToolDefinition("search", 'Search "{}"', "pattern"),
    "Bash": ToolDefinition("run", "Bash {}", "command"),
    "PowerShell": ToolDefinition("run", "PowerShell {}", "command"),
    "Agent": ToolDefinition("delegate", "Agent: {}", "description"),
    "Task": ToolDefinition("delegate", "Task: {}", "description"),
    "TodoWrite": ToolDefinition("other", "TodoWrite {}", "todos", "name_only"),
    "Skill": ToolDefinition("other", "Skill {}", "skill", "name_only"),
    "WebFetch": ToolDefinition("other", "Web {}", "url"),
    "WebSearch": ToolDefinition("other", "Web {}", "query"),
    "ToolSearch": ToolDefinition("other", "ToolSearch {}", "query"),
    "SendMessage": ToolDefinition("other", "SendMessage {}", "to"),
    "TaskList": ToolDefinition("other", "TaskList"),
    "AskUserQuestion": ToolDefinition("other", "AskUserQuestion"),
}
_SERENA_TOOLS = {
    "find_symbol": ToolDefinition("read", "Symbol {}", "name_path_pattern", "signature", has_symbol=True),
    "get_symbols_overview": ToolDefinition("read", "Overview {}", "path", "overview"),
    "find_referencing_symbols": ToolDefinition("search", "FindRefs {}", "name_path", has_symbol=True),
    "replace_symbol_body": ToolDefinition("edit", "ReplaceSymbol {}", "name_path", has_symbol=True),
    "insert_after_symbol": ToolDefinition("edit", "InsertAfter {}", "name_path", has_symbol=True),
    "insert_before_symbol": ToolDefinition("edit", "InsertBefore {}", "name_path", has_symbol=True),
    "rename_symbol": ToolDefinition("edit", "Rename {}", "name_path", has_symbol=True),
    "find_file": _TOOLS["Glob"]._replace(subject_key="file_mask"),
    "list_dir": _TOOLS["Glob"]._replace(subject_key="relative_path"),
    "search_for_pattern": _TOOLS["Grep"]._replace(subject_key="substring_pattern"),
    "read_file": _TOOLS["Read"],
    "replace_content": _TOOLS["Edit"],
    "create_text_file": _TOOLS["Write"],
}
_TOOLS |= {f"mcp__acp__{name}": _TOOLS[name] for name in ("Read", "Edit", "Write", "Bash")}
_TOOLS |= {
    f"mcp__{server}__{name}": definition
    for server in ("serena", "plugin_serena_serena")
    for name, definition in _SERENA_TOOLS.items()
}


def build_claude_call(name: str, arguments: JsonObject) -> ToolCall:
    """Return a call of the tool `name` with `arguments`. The caller sets its ID, agent, time and result."""
    sorted_keys = sorted(arguments, key=lambda key: (_KEY_RANKS.get(key, len(_KEY_RANKS)), key))
    path = get_string(arguments, *_PATH_KEYS)
    call = ToolCall(
        tool=name,
        arguments={key: arguments[key] for key in sorted_keys},
        description=get_string(arguments, "description"),
        paths=[path] if path else [],
        syntax={key: syntax for key, syntax in get_argument_syntax(name, arguments).items() if syntax != "bash"},
    )
    definition = _TOOLS.get(name)
    if definition is None or (definition.subject_key == "path" and not path):
        call.detail = f"{name} (untracked)"
        call.subject = get_string(arguments, *_SUBJECT_KEYS) or ""
        return call
    call.action = definition.action
    if definition.action == "run" and isinstance(arguments.get("command"), str | list):
        call.command = format_command(arguments["command"])
    elif definition.action == "edit" and path:
        call.paths = []
        call.changes = [_parse_change(definition, path, arguments)]
        call.bulk_keys = _BULK_KEYS
    call.depth = _get_depth(definition, call)
    call.detail = definition.detail_template.format(call.command or _format_subject(definition, arguments, path) or "?")
    call.symbol = get_string(arguments, definition.subject_key) if definition.has_symbol else None
    call.lists_symbols = name.endswith(("__find_symbol", "__get_symbols_overview"))
    return call


def _parse_change(definition: ToolDefinition, path: str, arguments: JsonObject) -> FileModification:
    if definition is _TOOLS["Write"]:
        return FileModification(path, "write", after=get_string(arguments, "content"))
    edits = as_objects(arguments.get("edits")) or [arguments]
    replacements = parse_replacements(edits, ["old_string"], ["new_string"], ["replace_all"])
    if not replacements:
        replacements = [TextReplacement("", get_string(arguments, "content", "body", "new_source") or "")]
    return FileModification(path, replacements=replacements)


def _format_subject(definition: ToolDefinition, arguments: JsonObject, path: str | None) -> str | None:
    if definition.subject_key == "path":
        *directories, name = re.split(r"[/\\]", str(path))
        # Shortened, a home directory would be a bare user name, which screening cannot recognize.
        return path if is_home_directory("/".join(directories)) else "/".join((*directories[-1:], name))
    if definition.subject_key == "todos":
        todos = as_objects(arguments.get("todos"))
        return get_string(todos[0], "content") if todos else None
    return get_string(arguments, definition.subject_key)


def _get_depth(definition: ToolDefinition, call: ToolCall) -> str | None:
    if call.command and call.command.startswith("ambits "):
        subcommand = "".join(call.command.split()[1:2])
        return None if "--no-body" in call.command else _AMBITS_SUBCOMMAND_DEPTHS.get(subcommand)
    if definition.depth == "signature" and call.arguments.get("include_body") is True:
        return "full_body"
    return definition.depth
