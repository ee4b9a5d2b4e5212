"""The stored changes: one screened JSON file for each, in the `.changes` directory beside a project's documents."""

import hashlib
import re
from collections.abc import Mapping, Sequence
from pathlib import Path

import msgspec

from ..common.errors import prefix_errors
from ..common.filesystem import write_file_atomically
from ..common.json_io import convert_tree, parse_json, serialize_json
from ..common.text import MASK_PATTERN, strip_mask_numbers
from ..config.settings import ScreeningSettings
from ..schema.change import StoredChange
from ..schema.document import check_document_size
from ..screening import get_screener
from ..screening.cache import get_screened_digest, record_screened

#: A logged line with less text around its masks would match unrelated lines.
_MIN_TEMPLATE_LENGTH = 4


def read_change(path: Path, screening: ScreeningSettings | None) -> StoredChange:
    """Return the change stored at `path`, masked unless `screening` is None. Raises `Refusal` if it is invalid."""
    with prefix_errors(path):
        check_document_size(path.stat().st_size)
        data = path.read_bytes()
        tree = parse_json(data)
        change = convert_tree(tree, StoredChange)
        if screening is None or get_screened_digest(_get_cache_key(path), _hash_file(data), screening):
            return change
        if get_screener(screening).mask_tree(tree):
            return convert_tree(tree, StoredChange)
    _record_screened_file(path, data, screening)
    return change


def write_change(path: Path, change: StoredChange, screening: ScreeningSettings | None) -> bool:
    """Store `change`, which `screening` has masked, at `path`. Return False if the file already contains it."""
    data = serialize_json(change) + b"\n"
    with prefix_errors(path):
        if path.is_file() and path.read_bytes() == data:
            return False
        write_file_atomically(path, data)
    if screening:
        _record_screened_file(path, data, screening)
    return True


def screen_change(
    change: StoredChange, screening: ScreeningSettings, masked_lines: Mapping[str, Sequence[str]]
) -> StoredChange:
    """Return `change` with its secrets masked.

    `masked_lines` has, by path, the lines that are masked in the runs. A run can show that a value is a secret, as by
    reading it from `.env`, although nothing in the diff does. Those lines get the same masks here.
    """
    subject_templates = _compile_templates(masked_lines.get("", ()))
    change.title = _apply_templates(change.title, subject_templates)
    for commit in change.commits:
        commit.subject = commit.subject and _apply_templates(commit.subject, subject_templates)
    for file in change.files:
        if file.content and (templates := _compile_templates(masked_lines.get(file.path, ()))):
            for hunk in file.content.hunks:
                hunk.lines = [(sign, _apply_templates(text, templates)) for sign, text in hunk.lines]
    tree = msgspec.json.decode(serialize_json(change))
    return convert_tree(tree, StoredChange) if get_screener(screening).mask_tree(tree) else change


def _compile_templates(masked_lines: Sequence[str]) -> list[tuple[list[str], str]]:
    """Return the texts around the masks of each of `masked_lines`, with the line itself.

    The line loses the numbers of its masks, because it also matches lines that have other values.
    """
    templates = [(MASK_PATTERN.split(line), strip_mask_numbers(line)) for line in map(str.strip, masked_lines)]
    return [
        (parts, line) for parts, line in templates if len(parts) > 1 and sum(map(len, parts)) >= _MIN_TEMPLATE_LENGTH
    ]


def _apply_templates(text: str, templates: list[tuple[list[str], str]]) -> str:
    """Return `text`, or the first masked line of `templates` that differs from it only where it has a mask."""
    stripped = text.strip()
    for parts, masked_line in templates:
        has_same_ends = stripped.startswith(parts[0]) and stripped.endswith(parts[-1])
        # The atomic groups keep the match linear.
        pattern = "".join(f"(?>.+?{re.escape(part)})" for part in parts[1:-1]) if has_same_ends else ""
        if has_same_ends and re.match(f"{pattern}.", stripped[len(parts[0]) : len(stripped) - len(parts[-1])]):
            return text.replace(stripped, masked_line)
    return text


def _record_screened_file(path: Path, data: bytes, screening: ScreeningSettings) -> None:
    file_hash = _hash_file(data)
    record_screened(_get_cache_key(path), file_hash, file_hash, screening)


def _get_cache_key(path: Path) -> str:
    return ascii(path.resolve())


def _hash_file(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()
