"""Parse logs that have one JSON object per line. A damaged line is skipped without affecting the others."""

import re
from collections.abc import Callable, Generator, Iterator
from functools import cache
from itertools import islice
from pathlib import Path
from typing import Any

import msgspec

from ..common.errors import Refusal, prefix_errors
from ..common.json_io import replace_lone_surrogates
from .log_files import iter_lines

#: The start of a record in mid-line: after a truncated record, or where logs were concatenated without a newline.
_RECORD_BOUNDARY = re.compile(r'(?<=\})(?=\{"\w)|(?=\{"parentUuid":)')
_DECODE_ERRORS = (ValueError, msgspec.MsgspecError, RecursionError)
_MAX_LINE_WARNINGS = 5


def iter_records[Record](
    path: Path, record_type: type[Record], line_errors: dict[int, str], max_lines: int | None = None
) -> Generator[Record]:
    """Yield the records in the first `max_lines` lines of `path` that decode as `record_type`.

    For each other line, `line_errors` receives the 1-based line number and the error message.
    """
    decode = _get_decoder(record_type)  # type: ignore[arg-type]
    for line_number, line in enumerate(islice(iter_lines(path), max_lines), 1):
        try:
            yield decode(line)
        except _DECODE_ERRORS:
            for record_or_error in _repair_line(decode, line):
                if isinstance(record_or_error, str):
                    line_errors[line_number] = record_or_error
                else:
                    yield record_or_error


def read_log[Record](path: Path, record_type: type[Record], warnings: list[str]) -> list[Record]:
    """Return all records of `path` that decode as `record_type`, and add the skipped lines to `warnings`."""
    line_errors: dict[int, str] = {}
    records = list(iter_records(path, record_type, line_errors))
    for line_number, error in islice(line_errors.items(), _MAX_LINE_WARNINGS):
        warnings.append(f"{path}: skipped line {line_number}: {error}")
    if len(line_errors) > _MAX_LINE_WARNINGS:
        warnings.append(f"{path}: skipped {len(line_errors):,} lines in all")
    return records


def read_optional_log[Record](path: Path, read: Callable[[Path], list[Record]], warnings: list[str]) -> list[Record]:
    """Return `read(path)` for a log that its session can do without. On failure, add to `warnings` and return []."""
    try:
        with prefix_errors(path):
            return read(path)
    except Refusal as error:
        warnings.append(f"{error}; the session is read without this log")
        return []


@cache
def _get_decoder(record_type: type) -> Callable[[bytes | str], Any]:
    return msgspec.json.Decoder(record_type, strict=False).decode


def _repair_line[Record](decode: Callable[[str], Record], line: bytes) -> Iterator[Record | str]:
    """Yield each record in a `line` that failed to decode, and an error message for each part that is not one."""
    # A crash can pad a line with NUL bytes, and the next record can follow them.
    for segment in re.split("\0+", replace_lone_surrogates(line).decode(errors="replace")):
        yield from _decode_or_split(decode, segment.strip().lstrip("\ufeff"), can_split=True)


def _decode_or_split[Record](decode: Callable[[str], Record], text: str, *, can_split: bool) -> list[Record | str]:
    if not text or text.startswith("//"):
        return []
    try:
        return [decode(text)]
    except _DECODE_ERRORS as error:
        if isinstance(error, msgspec.ValidationError) and text.startswith("{"):
            return [str(error)]
    if not can_split:
        return ["not one whole JSON object"]
    return [item for part in _RECORD_BOUNDARY.split(text) for item in _decode_or_split(decode, part, can_split=False)]
