"""Run a log through the readers and inspect the resulting report."""

import json
from pathlib import Path

LOG_DIRECTORY = Path("logs")
IMAGE_BLOCK = {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": "iVBORw0KGgo="}}


def run_report(runshelf, log, *options):
    """Save the `ClaudeLog` `log` in `LOG_DIRECTORY`, and return the tree that `runshelf report` prints for it."""
    return json.loads(runshelf("report", log.save(LOG_DIRECTORY), *options).out)


def load_stored_report(session_id="run"):
    """Return the tree of the report that `runshelf import` stored for `session_id`."""
    (path,) = Path("content").glob(f"[!.]*/{session_id}.json")
    return json.loads(path.read_bytes())


def list_messages(tree):
    """Return `(kind, text)` for each message of the report `tree`."""
    return [(message["kind"], message["text"]) for message in tree["runshelf"]["messages"]]


def list_prompts(tree):
    """Return the text of each prompt of the report `tree`."""
    return [span["detail"] for span in tree["spans"] if span["kind"] == "prompt"]


def select_fields(records, *keys):
    """Return each of `records` with only `keys`."""
    return [{key: record[key] for key in keys} for record in records]
