"""Tell documents from logs and unrelated files, and read documents with errors that name the likely mistake."""

import re
from pathlib import Path
from typing import Literal

from ..common.errors import Refusal, prefix_errors
from ..common.json_io import decode_text
from ..schema.document import Document, NotADocumentError, check_document_size, parse_document
from .discovery import LogCollector
from .file_header import FileHeader
from .log_files import check_log_size, is_compressed, measure_log

SourceKind = Literal["document", "log", "unknown log", "other"]

_DOCUMENT_KEY = re.compile(
    r'"schema_version"\s*:\s*\d|"(?:ambits_version|bundle_version|child_agent|output_preview)"\s*:'
)
_JSON_LINES = re.compile(r'^\{"[^\n]*\}\r?\n\{"', re.MULTILINE)
#: The length of the prefix that is searched to explain why a file is not a valid document.
_DIAGNOSTIC_BYTES = 1 << 20


def detect_file_kind(path: Path) -> SourceKind:
    """Return the kind of file that `path` appears to be from its header. Only parsing can confirm a `document`.

    Raises `Refusal` if the file is unreadable, or is named like a log and is too large to be recognized.
    """
    return classify_file(path, None, None)


def classify_file(path: Path, collector: LogCollector | None, parts: tuple[str, ...] | None) -> SourceKind:
    """Return `detect_file_kind(path)`, and add a log to `collector`.

    `parts` is the file's path below the scanned directory, or None for a file that the user named.
    """
    header = FileHeader(path)
    if header.read_error:
        raise Refusal(f"{path}: {header.read_error}")
    is_document = header.text.startswith("{") and _DOCUMENT_KEY.search(header.text) is not None
    collector = collector or LogCollector([])
    if (parts or not is_document) and collector.add_file(header, parts, is_document=is_document):
        return "log"
    if is_document:
        return "document"
    if header.limit_error and _has_log_suffix(path):
        raise Refusal(f"{path}: {header.limit_error}")
    if path.name.endswith((".jsonl", ".jsonl.zst")) or _JSON_LINES.match(header.text):
        return "unknown log"
    return "document" if path.suffix.lower() == ".json" or header.text.startswith(("{", "<")) else "other"


def parse_user_input(data: bytes) -> Document:
    """Return the document in `data`, which the user named or piped in. If it is a log, the `Refusal` says so."""
    try:
        return parse_document(data)
    except Refusal:
        prefix = decode_text(data[:_DIAGNOSTIC_BYTES], "replace").lstrip()
        if _JSON_LINES.match(prefix) and not _DOCUMENT_KEY.search(prefix):
            raise Refusal("a log, not a report or a bundle; name its file as SOURCE instead") from None
        raise


def read_document(path: Path) -> Document:
    """Return the document in `path`, a file that the user named. Raises `Refusal` for any other content."""
    try:
        with prefix_errors(path):
            return _parse_file(path)
    except Refusal:
        kind = detect_file_kind(path) if path.is_file() else None
        if kind == "log":
            raise Refusal(f"{path}: an agent's log, not a report or a bundle; name it as SOURCE instead") from None
        if kind and is_compressed(path):
            with prefix_errors(path):
                check_log_size(measure_log(path))
        if kind == "unknown log":
            line_error = FileHeader(path).first_line_error
            details = f" ({line_error})" if line_error else ""
            raise Refusal(f"{path}: not a log of any agent that Runshelf reads{details}") from None
        raise


def read_if_document(path: Path, data: bytes | None = None) -> Document | None:
    """Return the document in `path`, a file from a directory scan, or None if the file is unrelated.

    `data` is the file's content, if the caller has already read it.
    Raises `Refusal` for an invalid `.json` file, a damaged document, or a log that is unreadable or too large.
    """
    if _has_log_suffix(path) and detect_file_kind(path) != "document":
        return None
    has_json_suffix = path.suffix.lower() == ".json"
    with prefix_errors(path):
        try:
            return _parse_file(path) if data is None else parse_user_input(data)
        except NotADocumentError:
            if has_json_suffix and _read_prefix(path).startswith("<"):
                raise Refusal("not valid JSON: it starts with `<`, as a page or a merge conflict does") from None
            return None
        except Refusal:
            if has_json_suffix or _has_document_marker(_read_prefix(path)):
                raise
            return None


def _parse_file(path: Path) -> Document:
    check_document_size(path.stat().st_size)
    return parse_user_input(path.read_bytes())


def _has_log_suffix(path: Path) -> bool:
    return path.suffix == ".jsonl" or is_compressed(path)


def _read_prefix(path: Path) -> str:
    with path.open("rb") as file:
        return decode_text(file.read(_DIAGNOSTIC_BYTES), "replace").lstrip()


def _has_document_marker(text: str) -> bool:
    return bool(_DOCUMENT_KEY.search(text)) or "report-data" in text or "atfgraph-path-bundle" in text
