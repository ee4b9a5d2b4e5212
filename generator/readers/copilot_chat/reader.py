"""Find and load VS Code's chats. A chat is one JSON object, or a JSON Lines log of changes to that object."""

import os
import re
import sys
from pathlib import Path
from typing import Any

from ...common.errors import Refusal, prefix_errors
from ...common.filesystem import decode_file_name
from ...common.json_io import JsonObject
from ...projects.repositories import ProjectDirectories
from ..base import LogReader, SessionLogs, get_agent_directory
from ..file_header import FileHeader
from ..jsonl import read_log
from ..log_files import read_json_object
from ..sidecars import parse_file_uri, read_sidecar
from ..transcript import Transcript
from ..values import as_objects, get_object, get_string, parse_integer
from .requests import add_request

_APPLICATION_NAMES = ("Code", "Code - Insiders", "VSCodium")
_WORKSPACE_CHATS_DIRECTORY = "chatSessions"
_EMPTY_WINDOW_CHATS_DIRECTORY = "emptyWindowChatSessions"
#: One of these keys is near the start of a chat, in any order of its keys.
_CHAT_KEY = re.compile(r'"(?:responderUsername|requesterUsername|initialLocation|variableData|toolCallRounds)"\s*:')
_REQUESTS_KEY = re.compile(r'"requests"\s*:\s*\[\s*\{')
_REQUEST_KEY = re.compile(r'"(?:modelId|modelState|isCanceled)"\s*:')
#: The `kind` of a change. One without a path `k` replaces the whole chat.
_SET, _APPEND, _DELETE = 1, 2, 3


class CopilotChatReader(LogReader):
    """Reads the chats in VS Code's user data directory, and the files that `Chat: Export Chat` writes."""

    name = "copilot-chat"
    title = "Copilot Chat"
    version = 2

    def can_read(self, header: FileHeader) -> bool:
        text = header.text
        is_chat = _CHAT_KEY.search(text) or (_REQUESTS_KEY.search(text) and _REQUEST_KEY.search(text))
        return (text.startswith("{") and bool(is_chat)) or _is_change_log(header)

    def group_logs(self, paths: list[Path], refusals: list[str]) -> list[SessionLogs]:
        sessions_by_id = {}
        # VS Code leaves the `.json` file behind when it converts a chat, so a `.jsonl` file takes precedence.
        for path in sorted(paths, key=lambda path: (path.suffix == ".jsonl", path.stat().st_size)):
            try:
                with prefix_errors(path):
                    session_id = _read_session_id(path)
            except Refusal as error:
                refusals.append(str(error))
            else:
                sessions_by_id[session_id] = SessionLogs(self.name, session_id, (path,))
        return list(sessions_by_id.values())

    def list_default_locations(self) -> list[Path]:
        user_directories = _list_user_directories()
        patterns = (
            f"workspaceStorage/*/{_WORKSPACE_CHATS_DIRECTORY}",
            f"globalStorage/{_EMPTY_WINDOW_CHATS_DIRECTORY}",
        )
        locations = [path for root in user_directories for pattern in patterns for path in sorted(root.glob(pattern))]
        return locations or [user_directories[0] / "workspaceStorage"]

    def find_project_sessions(self, project: ProjectDirectories, refusals: list[str]) -> list[SessionLogs]:
        locations = [
            location
            for location in self.list_default_locations()
            if (directory := _read_workspace_directory(location)) is None or project.contains(directory)
        ]
        sessions = self.find_sessions(locations, refusals)
        return [logs for logs in sessions if project.contains(self.try_read_start_directory(logs))]

    def read_start_directory(self, logs: SessionLogs) -> str | None:
        return _read_workspace_directory(logs.files[0].absolute().parent) or super().read_start_directory(logs)

    def parse_session(self, logs: SessionLogs) -> Transcript:
        # Only a request has a timestamp. Its calls and replies have none.
        transcript = Transcript(session_id=logs.session_id, gaps={"times"})
        chat = _load_chat(logs.files[0], transcript.warnings)
        transcript.title = get_string(chat, "customTitle")
        transcript.cwd = _read_workspace_directory(logs.files[0].absolute().parent)
        for request in as_objects(chat.get("requests")):
            add_request(transcript, request)
        return transcript


def _is_change_log(header: FileHeader) -> bool:
    return "kind" in header.first_record and "requests" in get_object(header.first_record, "v")


def _load_chat(path: Path, warnings: list[str]) -> JsonObject:
    """Return the chat in `path`, in either file format. A change that does not apply is added to `warnings`."""
    if not _is_change_log(FileHeader(path)):
        return read_json_object(path)
    chat: JsonObject = {}
    skipped_count = 0
    for change in read_log(path, JsonObject, warnings):
        if "k" not in change and "v" in change:
            chat = get_object(change, "v")
            continue
        try:
            _apply_change(chat, change)
        except LookupError, TypeError, ValueError:
            skipped_count += 1
    if skipped_count:
        warnings.append(f"{path}: skipped {skipped_count:,} of the changes, which do not apply to the chat")
    return chat


def _apply_change(chat: JsonObject, change: JsonObject) -> None:
    """Apply `change` to `chat`. Its `k` is a path of keys and indexes, and `i` is a length to truncate a list to."""
    *parent_keys, last_key = (key if isinstance(key, str) else parse_integer(key) for key in change["k"])
    container: Any = chat
    for key in parent_keys:
        container = container[key]
    kind = parse_integer(change["kind"])
    if kind == _SET:
        container[last_key] = change.get("v")
    elif kind == _DELETE:
        container[last_key] = None
    elif kind == _APPEND:
        items = (container.get(last_key) if isinstance(container, dict) else container[last_key]) or []
        container[last_key] = items[: parse_integer(change.get("i"))] + (change.get("v") or [])
    else:
        raise ValueError(f"unknown kind {kind}")


def _read_session_id(path: Path) -> str:
    """Return the ID of the chat in `path`. An export has none, so the ID of its first request is used."""
    if path.absolute().parent.name in (_WORKSPACE_CHATS_DIRECTORY, _EMPTY_WINDOW_CHATS_DIRECTORY):
        return decode_file_name(path.stem)
    chat = _load_chat(path, [])
    first_request = next(iter(as_objects(chat.get("requests"))), {})
    return get_string(chat, "sessionId") or get_string(first_request, "requestId") or decode_file_name(path.stem)


def _read_workspace_directory(chats_directory: Path) -> str | None:
    """Return the directory that the `workspace.json` next to `chats_directory` names, or None."""
    if chats_directory.name != _WORKSPACE_CHATS_DIRECTORY:
        return None
    return parse_file_uri(get_string(read_sidecar(chats_directory.parent / "workspace.json"), "folder"))


def _list_user_directories() -> list[Path]:
    if portable_directory := os.environ.get("VSCODE_PORTABLE"):
        return [Path(portable_directory, "user-data", "User")]
    if override := os.environ.get("VSCODE_APPDATA"):
        root = Path(override)
    elif sys.platform == "darwin":
        root = Path.home() / "Library" / "Application Support"
    elif sys.platform == "win32":
        root = get_agent_directory("APPDATA", "AppData/Roaming")
    else:
        root = get_agent_directory("XDG_CONFIG_HOME", ".config")
    return [root / name / "User" for name in _APPLICATION_NAMES]


READER = CopilotChatReader()
