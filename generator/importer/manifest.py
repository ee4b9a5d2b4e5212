"""Import manifest: the path and SHA-256 digest of each written document, used to detect edits and deletions.

Each document has its own entry file under `.runshelf/`, so imports of different sessions in two clones merge in git:

    {"version": 1, "path": "demo/5f0c….json", "digests": ["9b1e…"]}
"""

from pathlib import Path, PurePosixPath, PureWindowsPath
from typing import Literal

from msgspec import Struct

from ..common.errors import Refusal, prefix_errors
from ..common.filesystem import write_file_atomically
from ..common.json_io import convert_tree, parse_json, serialize_json

MANIFEST_DIRECTORY = ".runshelf"


class ManifestEntry(Struct, omit_defaults=True):
    """The manifest's record of one document."""

    version: Literal[1]
    #: The document's path, relative to the content directory.
    path: str
    #: The digest of the last version written, then that of the previous version in case the write was interrupted.
    digests: list[str]
    #: True until the first write succeeds, so that a document that was never written does not count as deleted.
    pending: bool = False


def get_manifest_path(content: Path, name: str) -> Path:
    """Return the path of the entry `name` in the content directory `content`."""
    return content / MANIFEST_DIRECTORY / name


def get_entry_name(document_path: Path) -> str:
    """Return the name of the entry for the stored document at `document_path`."""
    return document_path.stem.removesuffix(".log")


def read_manifest_entry(content: Path, name: str) -> ManifestEntry | None:
    """Return the entry `name`, or None if it does not exist. Raises `Refusal` if it is invalid."""
    manifest_path = get_manifest_path(content, name)
    if not manifest_path.is_file():
        return None
    with prefix_errors(manifest_path):
        entry = convert_tree(parse_json(manifest_path.read_bytes()), ManifestEntry)
        if any(path.anchor or ".." in path.parts for path in (PurePosixPath(entry.path), PureWindowsPath(entry.path))):
            raise Refusal(f'$.path: "{entry.path}" is outside the content directory')
    return entry


def write_manifest_entry(
    content: Path, name: str, relative_path: Path, digests: list[str], *, pending: bool = False
) -> None:
    """Write the entry `name`: the document at `relative_path` is unedited if its digest is one of `digests`."""
    entry = ManifestEntry(1, relative_path.as_posix(), list(dict.fromkeys(digests)), pending)
    write_file_atomically(get_manifest_path(content, name), serialize_json(entry) + b"\n")


def is_recorded(content: Path, path: Path) -> bool:
    """Return whether `path` is a document that `import` stored in `content`."""
    entry = read_manifest_entry(content, get_entry_name(path))
    return entry is not None and (content / entry.path).resolve() == path.resolve()


def record_rewrite(document_path: Path, old_digest: str, new_digest: str) -> None:
    """Record that Runshelf is about to rewrite `document_path`, so that `import` does not treat that as an edit.

    Does nothing if the manifest does not list `old_digest`: an edited document remains an edited one.
    """
    content, name = document_path.resolve().parent.parent, get_entry_name(document_path)
    entry = read_manifest_entry(content, name)
    if entry and old_digest in entry.digests:
        write_manifest_entry(content, name, Path(entry.path), [new_digest, old_digest])
