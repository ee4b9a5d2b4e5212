"""Parse the loosely typed values that several agents' logs share. A value of the wrong type never raises."""

import re
import zlib
from collections.abc import Iterable, Mapping
from contextlib import suppress
from typing import Any

import msgspec

from ..common.errors import Refusal
from ..common.json_io import JsonObject, parse_json, serialize_json
from ..common.timestamps import parse_iso_timestamp
from ..parsers.diffs import parse_sectioned_patch, split_lines
from ..schema.extras import Image
from .transcript import FileExcerpt, FileModification, TextReplacement

LOWERCASE_UUID = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}")

_LINE_NUMBER = re.compile(r" *(\d{1,9})(?:→|\t|$)")
_STANDARD_VARIANTS = ("", "standard", "default", "auto")
_OPENTELEMETRY_PROVIDERS = {
    "amazon-bedrock": "aws.bedrock",
    "azure": "azure.ai.openai",
    "google": "gcp.gemini",
    "google-vertex": "gcp.vertex_ai",
    "mistral": "mistral_ai",
    "openai-codex": "openai",
    "xai": "x_ai",
}


def get_string(record: Mapping[str, Any], *keys: str) -> str | None:
    """Return the first string value that `record` has under one of `keys`, or None."""
    for key in keys:
        if isinstance(value := record.get(key), str):
            return value
    return None


def get_object(record: Mapping[str, Any], *key_path: str) -> JsonObject:
    """Return the object that the nested keys `key_path` lead to in `record`, or an empty object."""
    value: Any = record
    for key in key_path:
        value = as_object(value.get(key))
    return as_object(value)


def get_timestamp_ms(record: Mapping[str, Any]) -> int:
    """Return the ISO 8601 `timestamp` of `record` in epoch milliseconds, or 0 if it is missing or invalid."""
    return parse_iso_timestamp(get_string(record, "timestamp")) or 0


def as_object(value: Any) -> JsonObject:
    """Return `value` if it is a JSON object, and otherwise an empty object."""
    return value if isinstance(value, dict) else {}


def as_objects(value: Any) -> list[JsonObject]:
    """Return the JSON objects in the list `value`, or an empty list if it is not a list."""
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []


def try_convert[Target](value: Any, target_type: type[Target]) -> Target | None:
    """Return `value` converted to `target_type`, or None if it does not validate."""
    try:
        return msgspec.convert(value, target_type, strict=False)
    except msgspec.ValidationError:
        return None


def parse_integer(value: Any) -> int | None:
    """Return `value` as an integer, or None. `12.0` and `"12"` are accepted, since a tool may have rewritten a log."""
    if type(value) is not int and (number := _parse_number(value)) is not None and number.is_integer():
        value = int(number)
    return value if type(value) is int and abs(value) < 2**53 else None


def parse_count(value: Any) -> int:
    """Return `value` as a nonnegative integer, or 0 if it is not one."""
    return max(parse_integer(value) or 0, 0)


def parse_epoch_ms(value: Any) -> int:
    """Return the Unix time `value` in milliseconds, or 0 if it is invalid. A time before 1973 is taken as seconds."""
    number = _parse_number(value) or 0
    return round(number * 1000 if number < 1e11 else number) if 0 < number < 1e15 else 0


def parse_cost(value: Any) -> float | None:
    """Return `value` as a cost in US dollars, or None. 0 gives None, because clients write it for an unknown price."""
    number = _parse_number(value)
    return number if number and 0 < number < 1e9 else None


def parse_price_variant(*values: Any) -> str | None:
    """Return the first of `values`, each a speed or a service tier, that is not the standard one, or None."""
    return next((value for value in values if isinstance(value, str) and value not in _STANDARD_VARIANTS), None)


def parse_arguments(value: Any) -> JsonObject:
    """Return a call's arguments from an object or its JSON text. Any other `value` is put under the key `input`."""
    if isinstance(value, str) and value.lstrip().startswith("{"):
        with suppress(Refusal):
            value = parse_json(value.encode())
    if value is None:
        return {}
    return value if isinstance(value, dict) else {"input": value}


def extract_text(content: Any) -> str:
    """Return the text of `content`: a string, a content block, or a list of them joined by newlines without images."""
    if isinstance(content, list):
        return "\n".join(extract_text(block) for block in content if not _is_attachment(block))
    if isinstance(content, dict):
        text = get_string(content, "text", "tool_name")
        return serialize_json(content).decode() if text is None else text
    return "" if content is None else str(content)


def join_text_blocks(content: Any) -> str:
    """Return the text of only those blocks in the list `content` that have a `text` key."""
    return extract_text([block for block in as_objects(content) if "text" in block])


def extract_images(content: Any) -> list[Image]:
    """Return the images in `content`, a list of content blocks."""
    return [image for block in as_objects(content) if (image := parse_image(block))]


def parse_image(block: JsonObject) -> Image | None:
    """Return the image in the content `block`, given as base64 with a media type or as a `data:` URL, or None."""
    source = as_object(block.get("source") or block.get("inlineData")) or block
    media_type = get_string(source, "media_type", "mimeType", "mime")
    data = get_string(source, "data")
    url = get_string(block, "image_url", "url") or ""
    if url.startswith("data:"):
        media_type, _, data = url.removeprefix("data:").partition(";base64,")
    return Image(media_type, data) if media_type and media_type.startswith("image/") and data else None


def parse_numbered_lines(text: str, number_pattern: re.Pattern[str] = _LINE_NUMBER) -> FileExcerpt | None:
    """Return the excerpt in `text`, or None unless its lines start with consecutive line numbers.

    `number_pattern` matches the prefix of a line and captures the line number.
    """
    lines = split_lines(text.rstrip("\n"))
    matches = [match for line in lines if (match := number_pattern.match(line))]
    if not lines or len(matches) < len(lines):
        return None
    first_number, last_number = int(matches[0][1]), int(matches[-1][1])
    if last_number - first_number != len(lines) - 1:
        return None
    return FileExcerpt([match.string[match.end() :] for match in matches], first_number)


def parse_replacements(
    edits: Iterable[JsonObject], old_keys: Iterable[str], new_keys: Iterable[str], replace_all_keys: Iterable[str]
) -> list[TextReplacement]:
    """Return a replacement for each of `edits` that has a string under one of `old_keys` or `new_keys`."""
    replacements = []
    for edit in edits:
        old, new = get_string(edit, *old_keys), get_string(edit, *new_keys)
        if old is not None or new is not None:
            replace_all = any(edit.get(key) is True for key in replace_all_keys)
            replacements.append(TextReplacement(old or "", new or "", replace_all))
    return replacements


def parse_patch_changes(patch: str) -> list[FileModification]:
    """Return a modification for each file in `patch`, a text in the `*** Begin Patch` format."""
    changes = []
    for file_patch in parse_sectioned_patch(patch):
        if file_patch.kind == "create":
            text = "".join(f"{line}\n" for hunk in file_patch.hunks for _, line in hunk.lines)
            change = FileModification(file_patch.path, "create", after=text)
        else:
            change = FileModification(file_patch.path, moved_from=file_patch.moved_from, hunks=file_patch.hunks)
            change.kind = "delete" if file_patch.kind == "delete" else "update"
        changes.append(change)
    return changes


def compute_content_id(*values: object) -> str:
    """Return an ID derived from `values`, for an entry of a log that has no IDs and is not append-only."""
    return f"{zlib.crc32(serialize_json(values)):08x}"


def normalize_provider(name: str | None) -> str | None:
    """Return the provider `name` as OpenTelemetry's semantic conventions spell it."""
    return name and _OPENTELEMETRY_PROVIDERS.get(name, name)


def format_client(title: str, version: str | None) -> str:
    """Return the value of `Transcript.client`: `title`, followed by `version` if there is one."""
    return f"{title} {version or ''}".strip()


def _parse_number(value: Any) -> float | None:
    with suppress(ValueError, OverflowError):
        return float(value) if type(value) in (int, float, str) else None
    return None


def _is_attachment(block: Any) -> bool:
    return isinstance(block, dict) and "text" not in block and ("source" in block or parse_image(block) is not None)
