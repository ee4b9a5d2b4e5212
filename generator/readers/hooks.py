"""Read and edit the `SessionStart` and `SessionEnd` hooks in Claude Code's settings files."""

import json
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from ..common.errors import Refusal, prefix_errors
from ..common.filesystem import update_user_file
from ..common.json_io import JsonObject
from .claude_code.reader import get_config_directory

_HOOK_EVENTS = ("SessionStart", "SessionEnd")


def get_settings_path(project: Path | None) -> Path:
    """Return the uncommitted settings file of the directory `project`, or the user's settings file if it is None."""
    return project / ".claude" / "settings.local.json" if project else get_config_directory() / "settings.json"


def list_hook_commands(settings_path: Path) -> list[str]:
    """Return the commands that the file `settings_path` runs at the start or end of a session."""
    groups_by_event = _read_settings(settings_path).get("hooks", {})
    groups = [group for event in _HOOK_EVENTS for group in groups_by_event.get(event, ())]
    return [hook.get("command", "") for group in groups for hook in group["hooks"]]


def replace_hooks(settings_path: Path, is_managed: Callable[[str], bool], command: str | None) -> bool:
    """Replace the hook commands for which `is_managed` is true with `command`, or remove them if it is None.

    Returns whether the file `settings_path` changed. Raises `Refusal`, and leaves the file as it is, if it is invalid.
    """
    expected_commands = [command] * len(_HOOK_EVENTS) if command else []
    if list(filter(is_managed, list_hook_commands(settings_path))) == expected_commands:
        return False
    settings = _read_settings(settings_path)
    groups_by_event = settings.setdefault("hooks", {})
    for event in _HOOK_EVENTS:
        groups = _remove_managed_hooks(groups_by_event.get(event, []), is_managed)
        if command:
            groups.append({"hooks": [{"type": "command", "command": command}]})
        if groups:
            groups_by_event[event] = groups
        else:
            groups_by_event.pop(event, None)
    if not groups_by_event:
        del settings["hooks"]
    _write_settings(settings_path, settings)
    return True


def _remove_managed_hooks(groups: list[JsonObject], is_managed: Callable[[str], bool]) -> list[JsonObject]:
    """Return `groups` without the managed hooks, and without the groups that had only managed hooks."""
    remaining_groups = []
    for group in groups:
        hooks = [hook for hook in group["hooks"] if not is_managed(hook.get("command", ""))]
        if hooks or not group["hooks"]:
            remaining_groups.append(group | {"hooks": hooks})
    return remaining_groups


def _read_settings(path: Path) -> JsonObject:
    with prefix_errors(path):
        try:
            data = path.read_bytes() if path.exists() else b""
            settings: JsonObject = json.loads(data) if data.strip() else {}
        except ValueError as error:
            raise Refusal(f"not valid JSON, so it is left as it is: {error}") from None
        if not _has_valid_hooks(settings):
            raise Refusal("`hooks` is not laid out as Claude Code documents it, so the file is left as it is")
    return settings


def _write_settings(path: Path, settings: JsonObject) -> None:
    """Write `settings` to `path`. If they are empty, delete the file, and its directory if that becomes empty."""
    with prefix_errors(path):
        if settings or path.is_symlink():
            text = json.dumps(settings, indent=2, ensure_ascii=False) + "\n"
            update_user_file(path, text.encode(errors="backslashreplace"))
        else:
            path.unlink()
            with suppress(OSError):
                path.parent.rmdir()


def _has_valid_hooks(settings: object) -> bool:
    groups_by_event = settings.get("hooks", {}) if isinstance(settings, dict) else None
    if not isinstance(groups_by_event, dict):
        return False
    group_lists = [groups_by_event.get(event, []) for event in _HOOK_EVENTS]
    return all(isinstance(groups, list) and all(map(_is_valid_group, groups)) for groups in group_lists)


def _is_valid_group(group: object) -> bool:
    hooks = group.get("hooks") if isinstance(group, dict) else None
    if not isinstance(hooks, list):
        return False
    return all(isinstance(hook, dict) and isinstance(hook.get("command", ""), str) for hook in hooks)
