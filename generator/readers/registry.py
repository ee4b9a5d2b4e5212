"""The list of readers. Each is imported on first use, so that a command loads only those that it needs."""

from collections.abc import Iterator
from functools import cache
from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from .base import LogReader

#: Maps each `--client` name to the module that defines its `READER`. The first reader that recognizes a file gets it.
READER_MODULES = {
    # Its lines also have the keys that identify a log of Claude Code.
    "qwen": "qwen",
    "claude-code": "claude_code.reader",
    "codex": "codex.reader",
    "gemini": "gemini",
    "opencode": "opencode.reader",
    "copilot": "copilot",
    "pi": "pi",
    "cursor": "cursor",
    "atif": "atif.reader",
    "antigravity": "antigravity.reader",
    "droid": "droid",
    "kimi": "kimi",
    "copilot-chat": "copilot_chat.reader",
}
#: The one hidden directory that a scan for logs enters.
ANTIGRAVITY_LOG_DIRECTORY = ".system_generated"
#: The readers whose subagents the Entire CLI stores as sessions of their own, by Entire's name for the agent.
READERS_BY_ENTIRE_AGENT = {"Factory AI Droid": "droid"}


@cache
def get_reader(name: str) -> LogReader:
    """Return the reader for `name`, a key of `READER_MODULES`."""
    reader: LogReader = import_module(f".{READER_MODULES[name]}", __package__).READER
    return reader


def iter_readers() -> Iterator[LogReader]:
    """Yield every reader in priority order, importing each when it is reached."""
    return map(get_reader, READER_MODULES)
