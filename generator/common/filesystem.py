"""Portable file names, atomic writes, directory traversal and change detection."""

import hashlib
import os
import re
import zlib
from collections.abc import Iterator
from pathlib import Path

from .errors import Refusal, prefix_errors

#: The suffix of a file that is still being written. A leftover one comes from a killed process.
PARTIAL_FILE_SUFFIX = ".runshelf-partial"

_PORTABLE_NAME = re.compile(r"[a-z0-9][a-z0-9_-]{0,79}")
_WINDOWS_RESERVED_NAME = re.compile(r"con|prn|aux|nul|(?:com|lpt)[0-9]")
_SECOND_NS = 1_000_000_000


def make_safe_name(name: str) -> str:
    """Return a file name for `name` that is valid on every platform.

    A plain lowercase name is returned unchanged. Any other becomes `<slug>.<hash>`, which no plain name can equal.
    """
    if _PORTABLE_NAME.fullmatch(name) and not _WINDOWS_RESERVED_NAME.fullmatch(name):
        return name
    slug = re.sub(r"[^a-z0-9]+", "-", name.lower())[:40].strip("-")
    if not slug or _WINDOWS_RESERVED_NAME.fullmatch(slug):
        slug = f"x{slug}"
    digest = hashlib.sha256(name.encode(errors="surrogatepass")).hexdigest()
    return f"{slug}.{digest[:12]}"


def decode_file_name(name: str) -> str:
    """Return the file name `name` with its undecodable bytes replaced by U+FFFD, so that it can be encoded."""
    return os.fsencode(name).decode(errors="replace")


def write_file_atomically(path: Path, *chunks: bytes, mode: int | None = None) -> None:
    """Replace `path` with the concatenated `chunks`, creating its parent directories. `mode` sets its permissions."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial_path = path.with_name(f".{os.urandom(6).hex()}{PARTIAL_FILE_SUFFIX}")
    try:
        with partial_path.open("xb") as file:
            if mode is not None:
                partial_path.chmod(mode)
            file.writelines(chunks)
        partial_path.replace(path)
    except BaseException:
        partial_path.unlink(missing_ok=True)
        raise


def update_user_file(path: Path, data: bytes) -> None:
    """Write `data` to `path` atomically, preserving its permissions and following a symbolic link."""
    target = path.resolve()
    write_file_atomically(target, data, mode=target.stat().st_mode if target.exists() else None)


def walk_files(
    directory: Path, symlinks: list[Path] | None = None, refusals: list[str] | None = None, *, hidden_name: str = ""
) -> Iterator[Path]:
    """Yield the files under `directory` recursively, in name order, skipping names that start with a dot.

    Symbolic links are never followed, because one could publish a file from anywhere; they are appended to `symlinks`.
    An unreadable directory raises `Refusal` or, if `refusals` is a list, appends the message to it.
    An entry named `hidden_name` is not skipped.
    """
    try:
        with prefix_errors(directory), os.scandir(directory) as scan:
            entries = sorted(scan, key=lambda entry: entry.name)
    except Refusal as error:
        if refusals is None:
            raise
        refusals.append(str(error))
        return
    for entry in entries:
        if entry.name.startswith(".") and entry.name != hidden_name:
            continue
        path = directory / entry.name
        if entry.is_symlink():
            if symlinks is not None:
                symlinks.append(path)
        elif entry.is_dir():
            yield from walk_files(path, symlinks, refusals, hidden_name=hidden_name)
        elif entry.is_file():
            yield path


def get_stat_signature(path: str, stat: os.stat_result) -> str:
    """Return a string that changes whenever the file at `path`, whose status is `stat`, changes.

    It includes the ctime because, unlike the mtime, a program cannot set that back.
    """
    path_hash = zlib.crc32(os.fsencode(path))
    return f"{path_hash:x} {stat.st_ino:x} {stat.st_size:x} {stat.st_mtime_ns:x} {stat.st_ctime_ns:x}"


def is_mtime_stable(stat: os.stat_result, now_ns: int) -> bool:
    """Return whether the file system's clock has ticked between the last change in `stat` and `now_ns`.

    Until it has, another edit can leave the stat signature unchanged.
    """
    changed_ns = max(stat.st_mtime_ns, stat.st_ctime_ns)
    has_coarse_clock = stat.st_mtime_ns % (_SECOND_NS // 100) == 0
    resolution_ns = 2 * _SECOND_NS if has_coarse_clock else _SECOND_NS // 50
    return changed_ns + resolution_ns < now_ns
