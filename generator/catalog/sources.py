"""Scanning the content directory: classifying its files and detecting which have changed."""

import hashlib
import shlex
import time
from pathlib import Path

from msgspec import Struct

from ..common.cache import compute_cache_key
from ..common.errors import Refusal, prefix_errors
from ..common.filesystem import get_stat_signature, is_mtime_stable, walk_files


class SourceFile(Struct, frozen=True, gc=False):
    """A file that may contain a document."""

    path: str
    size: int
    #: Equal for files that yield the same document. See `compute_source_key`.
    key: str


class ContentScan(Struct):
    """The files of a content directory, by kind."""

    sources: list[SourceFile] = []
    note_paths: list[Path] = []
    symlinks: list[Path] = []
    log_count: int = 0
    other_count: int = 0
    refusals: list[str] = []
    #: The next value of `CatalogState.file_keys`.
    file_keys: dict[str, str] = {}


def is_note(path: str | Path) -> bool:
    """Return whether `path` has the extension of a Markdown note."""
    return str(path).lower().endswith((".md", ".markdown"))


def require_content_directory(content: Path) -> None:
    """Raise `Refusal`, with the command to run, unless `content` is a directory."""
    if content.is_dir():
        return
    if content.exists():
        raise Refusal(f"{content}: a file, not a directory; run `runshelf import {shlex.quote(str(content))}` first")
    raise Refusal(f"{content}: no such directory; run `runshelf import` first, or name the directory of your documents")


def describe_unimported_logs(content: str, scan: ContentScan) -> list[str]:
    """Return a message that says how to import the logs that `scan` found in `content`, or no message."""
    if not scan.log_count:
        return []
    return [
        f"{content} contains agents' logs, which must be imported before they are built:\n"
        f"  runshelf import {shlex.quote(content)} && runshelf build"
    ]


def scan_content(content: Path, cached_file_keys: dict[str, str], *, include_images: bool) -> ContentScan:
    """Classify the files under `content`, opening only those whose stat signature is not in `cached_file_keys`.

    With `include_images`, the key of each source also covers its image files.
    """
    scan = ContentScan()
    now_ns = time.time_ns()
    for path in walk_files(content, scan.symlinks):
        name = str(path)
        if is_note(name):
            scan.note_paths.append(path)
            continue
        try:
            with prefix_errors(name):
                status = path.stat()
            signature = get_stat_signature(name, status)
            file_key = cached_file_keys.get(signature) or _identify_file(path, status.st_size)
        except Refusal as error:
            scan.refusals.append(str(error))
            continue
        if is_mtime_stable(status, now_ns):
            scan.file_keys[signature] = file_key
        if file_key == "log":
            scan.log_count += 1
        elif file_key == "other":
            scan.other_count += 1
        else:
            scan.sources.append(SourceFile(name, status.st_size, _add_image_key(file_key, path, include_images)))
    for symlink in scan.symlinks:
        if is_note(symlink):
            raise Refusal(f"{symlink}: a symbolic link is not followed, and a note may exclude a session; copy it in")
    return scan


def compute_source_key(path: Path, file_hash: str, *, include_images: bool) -> str:
    """Return the `SourceFile.key` of the file at `path`, whose bytes have the hexadecimal SHA-256 `file_hash`."""
    return _add_image_key(_compute_file_key(path, file_hash), path, include_images)


def _compute_file_key(path: Path, file_hash: str) -> str:
    # The suffix decides whether a file that does not parse is refused or skipped.
    return compute_cache_key(file_hash, path.suffix.lower() == ".json")


def _add_image_key(file_key: str, path: Path, include_images: bool) -> str:
    if not include_images:
        return file_key
    from ..schema.images import list_image_files

    return compute_cache_key(file_key, list_image_files(path))


def _identify_file(path: Path, size: int) -> str:
    """Return the value of `CatalogState.file_keys` for the file at `path`."""
    # A scan of unchanged files needs neither the readers nor the schemas.
    from ..readers.documents import detect_file_kind
    from ..schema.document import check_document_size

    kind = detect_file_kind(path)
    if kind != "document":
        return "log" if kind == "unknown log" else kind
    with prefix_errors(path), path.open("rb") as file:
        check_document_size(size)
        return _compute_file_key(path, hashlib.file_digest(file, "sha256").hexdigest())
