"""Read plain or zstd-compressed log files within the size limits. Every reader loads its files through this module.

A file is measured before its content is kept in memory, so a refusal costs a `stat` call or a streaming pass.
"""

import json
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import lru_cache
from pathlib import Path
from typing import IO, Any, cast

from ..common.errors import Refusal
from ..common.json_io import JsonObject, decode_text, parse_json

#: The limit on the total decompressed size of one session's logs.
MAX_LOG_BYTES = 512_000_000
#: The limit on the lines of one log or the database rows of one session. A short record takes many times its size
#: in memory, so `MAX_LOG_BYTES` alone is no bound.
MAX_LOG_RECORDS = 5_000_000
#: A log is measured only after this many bytes were read, so reading its first lines stays cheap and always works.
_UNCHECKED_BYTES = 1 << 20
_CHUNK_BYTES = 1 << 18


class LogLimitError(Refusal):
    """A session's logs exceed `MAX_LOG_BYTES` or `MAX_LOG_RECORDS`."""


def check_log_size(byte_count: int, record_count: int = 0) -> None:
    """Raise `LogLimitError` if `byte_count` exceeds `MAX_LOG_BYTES` or `record_count` exceeds `MAX_LOG_RECORDS`."""
    if byte_count > MAX_LOG_BYTES:
        raise LogLimitError(
            f"more than {MAX_LOG_BYTES // 1_000_000} MB of uncompressed log data, which is the limit for one session"
        )
    if record_count > MAX_LOG_RECORDS:
        raise LogLimitError(f"more than {MAX_LOG_RECORDS:,} lines or rows, which is the limit for one log")


def is_compressed(path: Path) -> bool:
    """Return whether `path` is read as a zstd-compressed file."""
    return path.suffix == ".zst"


def measure_log(path: Path) -> int:
    """Return the decompressed size of `path` in bytes. For a compressed file, counting stops past `MAX_LOG_BYTES`."""
    stat = path.stat()
    if not is_compressed(path):
        return stat.st_size
    return _count_decompressed_bytes(path.absolute(), (stat.st_size, stat.st_mtime_ns))


@contextmanager
def open_log(path: Path) -> Iterator[IO[bytes]]:
    """Open `path` for binary reading, decompressing it if needed. Corrupt compressed data raises `Refusal`."""
    if not is_compressed(path):
        with path.open("rb", buffering=1 << 16) as file:
            yield file
        return
    from compression import zstd

    try:
        with zstd.open(path) as compressed_file:
            yield cast("IO[bytes]", compressed_file)
    except (zstd.ZstdError, EOFError) as error:
        raise Refusal(f"cannot be decompressed: {error}") from None


def read_json(path: Path) -> Any:
    """Return the JSON value in `path`. Raises `Refusal` if the file is too large or is not valid JSON."""
    check_log_size(measure_log(path))
    with open_log(path) as file:
        return parse_json(file.read())


def read_json_object(path: Path) -> JsonObject:
    """Return the JSON object in `path`, or an empty one if the file has another JSON value. See `read_json`."""
    value = read_json(path)
    return value if isinstance(value, dict) else {}


def iter_lines(path: Path) -> Iterator[bytes]:
    """Yield the lines of `path` as UTF-8. A line may or may not include its terminator.

    If the file exceeds a limit, `LogLimitError` is raised after at most the first megabyte was yielded.
    """
    with open_log(path) as file:
        prefix = file.read(4)
        file.seek(0)
        if any(prefix) and not json.detect_encoding(prefix).startswith("utf-8"):
            _check_line_log(path)
            yield from decode_text(file.read(), "replace").encode().splitlines()
            return
        for line in _iter_checked_lines(file, path):
            yield from line.splitlines() if b"\r" in line else (line,)


def _iter_checked_lines(file: IO[bytes], path: Path) -> Iterator[bytes]:
    remaining_bytes = _UNCHECKED_BYTES
    while line := file.readline(remaining_bytes):
        remaining_bytes -= len(line)
        if remaining_bytes == 0:
            _check_line_log(path)
            yield line if line.endswith(b"\n") else line + file.readline()
            yield from file
            return
        yield line


def _check_line_log(path: Path) -> None:
    byte_count = measure_log(path)
    check_log_size(byte_count)
    # A file has at most one line per byte.
    if byte_count > MAX_LOG_RECORDS:
        check_log_size(byte_count, _count_lines(path))


@lru_cache(maxsize=256)
def _count_decompressed_bytes(path: Path, stat_signature: tuple[int, int]) -> int:
    """Count the bytes of `path`, stopping past `MAX_LOG_BYTES`. `stat_signature` only keys the cache.

    The size that a zstd frame declares is not used, because it is optional and a file can have many frames.
    """
    byte_count = 0
    for chunk in _iter_chunks(path):
        byte_count += len(chunk)
        if byte_count > MAX_LOG_BYTES:
            break
    return byte_count


def _count_lines(path: Path) -> int:
    """Count the lines of `path`, stopping past `MAX_LOG_RECORDS`."""
    line_count = 0
    for chunk in _iter_chunks(path):
        line_count += chunk.count(b"\n")
        if b"\r" in chunk:
            line_count += chunk.count(b"\r") - chunk.count(b"\r\n")
        if line_count > MAX_LOG_RECORDS:
            break
    return line_count


def _iter_chunks(path: Path) -> Iterator[bytes]:
    # Corrupt compressed data ends the iteration. The error is reported when the log is parsed.
    with suppress(Refusal), open_log(path) as file:
        while chunk := file.read(_CHUNK_BYTES):
            yield chunk
