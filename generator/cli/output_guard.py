"""The check that keeps an output file from replacing something that cannot be regenerated."""

import re
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from ..common.errors import Refusal
from ..config.settings import CONFIG_FILE_NAME, Settings, find_owning_config
from ..importer.manifest import MANIFEST_DIRECTORY
from ..readers.documents import detect_file_kind, read_document
from ..schema.document import MAX_DOCUMENT_BYTES

_REDACTED_FLAG = re.compile(rb'"redacted"\s*:\s*true')


def ensure_safe_output(
    output: Path | None, settings: Settings, inputs: Iterable[Path | None] = (), *, is_redacted: bool = False
) -> None:
    """Raise `Refusal` if writing to `output` would destroy data. None and `-` mean standard output.

    Protected are the command's `inputs`, settings files, logs, the theme of `settings`, and every file in a content
    directory. So is a redacted bundle, unless `is_redacted` says that the new output is redacted too.
    """
    if output is None or str(output) == "-":
        return
    if description := _describe_protected_file(output, settings, inputs):
        raise Refusal(f"{output}: is {description}, and writing there would destroy it; name another output file")
    # Someone who knows the file as redacted would pass the complete run on.
    if not is_redacted and is_redacted_bundle(output):
        raise Refusal(f"{output}: is redacted, and the new output is not; name another output file, or delete it")


def is_in_content_directory(path: Path, settings: Settings) -> bool:
    """Return whether `path` is under `settings.content`, another site's content directory or one that `import` made."""
    if _is_under(path, settings.content):
        return True
    if any((directory / MANIFEST_DIRECTORY).is_dir() for directory in path.resolve().parents):
        return True
    # An unreadable site.toml may belong to another program.
    with suppress(Refusal):
        return find_owning_config(path) is not None
    return False


def is_redacted_bundle(path: Path) -> bool:
    """Return whether the file `path` is a redacted bundle, or a page that embeds one."""
    with suppress(OSError, Refusal):
        if path.is_file() and path.stat().st_size <= MAX_DOCUMENT_BYTES and _REDACTED_FLAG.search(path.read_bytes()):
            return bool(read_document(path).tree.get("redacted"))
    return False


def _describe_protected_file(output: Path, settings: Settings, inputs: Iterable[Path | None]) -> str | None:
    """Return what `output` is, as a phrase for an error message, or None if it may be written."""
    exists = output.is_file()
    if exists and any(path and path.is_file() and path.samefile(output) for path in inputs):
        return "also an input"
    # No command writes TOML to an output file, and a new site.toml would be read as settings.
    target = output.resolve()
    if target.name.lower() == CONFIG_FILE_NAME or (exists and ".toml" in (output.suffix, target.suffix)):
        return "a settings file"
    if not exists:
        return None
    if is_in_content_directory(output, settings):
        return "a stored file in a content directory"
    if settings.theme and _is_under(output, settings.theme):
        return "a file of the site's theme"
    with suppress(Refusal):
        if detect_file_kind(output) == "log":
            return "an agent's log"
    return None


def _is_under(path: Path, directory: str) -> bool:
    """Return whether `path` is in the existing `directory`, at any depth, however either is spelled or linked."""
    return Path(directory).is_dir() and any(
        parent.is_dir() and parent.samefile(directory) for parent in path.resolve().parents
    )
