"""Read the optional metadata files that agents keep next to their logs."""

from contextlib import suppress
from pathlib import Path, PureWindowsPath
from urllib.parse import unquote, urlsplit

from ..common.errors import Refusal
from ..common.json_io import JsonObject
from .base import is_regular_file
from .log_files import read_json_object

#: The size limit of a file in which a client saved the complete output of a call.
MAX_SAVED_OUTPUT_BYTES = 64_000_000


def read_sidecar(path: Path, warnings: list[str] | None = None) -> JsonObject:
    """Return the JSON object in `path`, or an empty one if it is absent. An unreadable file adds to `warnings`."""
    try:
        return read_json_object(path) if is_regular_file(path) else {}
    except (OSError, Refusal) as error:
        if warnings is not None:
            warnings.append(f"{path}: {error}; the session is read without this file")
        return {}


def is_file_inside(path: Path, directory: Path) -> bool:
    """Return whether `path`, which is spelled as a descendant of `directory`, is a file reached without a symlink."""
    return path.is_file() and path.resolve() == directory.resolve() / path.relative_to(directory)


def parse_file_uri(uri: str | None) -> str | None:
    """Return the path in `uri`, which may be from another operating system or a remote workspace, or None."""
    with suppress(ValueError):
        path = unquote(urlsplit(uri or "").path)
        return (path[1:] if PureWindowsPath(path[1:]).drive.endswith(":") else path) or None
    return None
