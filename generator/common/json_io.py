"""JSON parsing and serialization. Parsed strings never contain lone surrogates, so later stages need not check."""

import json
import math
import re
from typing import Any

import msgspec

from .errors import Refusal
from .text import CONTROL_CHARACTER_RANGES

#: A parsed JSON object, including the keys that no schema declares.
JsonObject = dict[str, Any]

_SURROGATE_ESCAPE = re.compile(rb"\\u[dD][89a-fA-F]")
#: An escaped backslash, an escaped surrogate pair or, as group 1, an escaped lone surrogate.
_ESCAPE_SEQUENCE = re.compile(rb"\\(?:\\|u[dD][89abAB]..\\u[dD][c-fC-F]..|(u[dD][89a-fA-F][0-9a-fA-F]{2}))")


def decode_text(data: bytes, errors: str = "strict") -> str:
    """Decode `data` as UTF-8, UTF-16 or UTF-32, detected as in `json.loads`. `errors` is as for `bytes.decode`."""
    return data.decode(json.detect_encoding(data), errors)


def decode_text_strictly(data: bytes) -> str:
    """Decode `data` like `decode_text`, but raise a `Refusal` with the byte offset if it is invalid."""
    try:
        return decode_text(data)
    except UnicodeDecodeError as error:
        raise Refusal(f"not valid {error.encoding.upper()} at byte {error.start}; save it as UTF-8") from None


def convert_to_utf8(data: bytes) -> bytes:
    """Return `data` as UTF-8 without a byte order mark.

    JSON is parsed from bytes because, in a `str`, one emoji makes the whole document take four bytes per character.
    """
    return data if json.detect_encoding(data) == "utf-8" else decode_text_strictly(data).encode()


def replace_lone_surrogates(data: bytes) -> bytes:
    """Return the JSON text `data` with each escaped lone surrogate, which cannot be encoded, replaced by U+FFFD."""
    if not _SURROGATE_ESCAPE.search(data):
        return data
    return _ESCAPE_SEQUENCE.sub(lambda match: rb"\ufffd" if match[1] else match[0], data)


def parse_json(data: bytes) -> Any:
    """Return the value of the JSON text `data`. Raise a `Refusal` with the line and column if it is invalid."""
    data = convert_to_utf8(data)
    try:
        return msgspec.json.Decoder(float_hook=_parse_float).decode(data)
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        # The decoder refuses lone surrogates, which are too rare to search for in advance.
        if (repaired := replace_lone_surrogates(data)) != data:
            return parse_json(repaired)
        # If the encoding is invalid, report that: it is more useful than the syntax error that it causes.
        decode_text_strictly(data)
        raise Refusal(f"not valid JSON: {_format_syntax_error(str(error), data)}") from None
    except RecursionError:
        raise Refusal("its JSON is nested too deeply") from None


def serialize_json(value: object, *, sort_keys: bool = False) -> bytes:
    """Return `value` as compact JSON in UTF-8. With `sort_keys`, equal values give equal bytes."""
    return msgspec.json.encode(value, order="sorted" if sort_keys else None)


def serialize_json_for_html(tree: JsonObject) -> str:
    """Return `tree` as compact JSON with sorted keys that is safe inside a `<script>` element.

    `<`, `>`, `&` and all control characters are written as escape sequences.
    """
    text = serialize_json(tree, sort_keys=True).decode()
    for character in "<>&\x7f":
        text = text.replace(character, f"\\u{ord(character):04x}")
    if text.isascii():
        return text
    return re.sub(f"[{CONTROL_CHARACTER_RANGES}]", lambda match: json.dumps(match[0])[1:-1], text)


def _parse_float(text: str) -> int | float:
    # Code formatters rewrite 1.0 as 1 and back. Both must parse to the same document.
    value = float(text)
    if math.isinf(value):
        raise Refusal(f"not valid JSON: {text[:20]} is not a finite number")
    return int(value) if value.is_integer() and abs(value) < 2**53 else value


def _format_syntax_error(message: str, data: bytes) -> str:
    """Return msgspec's error `message` with its byte offset in `data` converted to a line and a column."""
    if match := re.fullmatch(r"JSON is malformed: (.*) \(byte (\d+)\)", message):
        preceding_bytes = data[: int(match[2])]
        line = preceding_bytes.count(b"\n") + 1
        column = len(preceding_bytes.rpartition(b"\n")[2].decode(errors="replace")) + 1
        return f"{match[1]} at line {line}, column {column}"
    if "truncated" in message:
        return "it was cut short" if data.strip() else "it is empty"
    return message.lower()


def convert_tree[Model](tree: Any, model: type[Model]) -> Model:
    """Return `tree` as an instance of `model`. Raises `Refusal` with the JSON path and the cause of a mismatch."""
    try:
        return msgspec.convert(tree, model)
    except msgspec.ValidationError as error:
        cause, _, json_path = str(error).partition(" - at `")
        raise Refusal(f"{json_path.rstrip('`') or '$'}: {cause[0].lower()}{cause[1:]}") from None
