"""Logs and accessors that the importer's tests share."""

import json
from pathlib import Path

from .logs import ClaudeLog

LOG_DIRECTORY = Path("logs")
STORED_PATH = Path("content/demo/s1.json")
PHASES = {"lanes": [{"name": "CI", "spans": [{"name": "run", "start_ms": 1, "end_ms": 2}]}]}


def read_stored():
    """Return the parsed document of the session `s1`."""
    return json.loads(STORED_PATH.read_bytes())


def list_documents():
    """Return the sorted paths of the stored documents, relative to the content directory."""
    return sorted(path.relative_to("content").as_posix() for path in Path("content").glob("[!.]*/*.json"))


def make_short_log():
    """Return a log of one turn, which has two spans."""
    return ClaudeLog().add_user("One").add_call("Write", {"file_path": "a", "content": "x"}).add_reply("Written")


def make_grown_log():
    """Return `make_short_log` with a second turn, which has two more spans."""
    return make_short_log().add_user("Two").add_call("Bash", {"command": "make"}, "built").add_reply("Built")
