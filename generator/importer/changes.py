"""Change detection: which sources and stored files are as the last import left them.

The signatures describe one machine's file system, so they are kept in its cache and not in the content directory.
"""

from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import msgspec
from msgspec import Struct

from ..common.cache import DiskCache, compute_cache_key, get_cache_root
from ..common.filesystem import get_stat_signature
from ..readers.base import SessionLogs
from ..schema.images import get_image_directory
from .manifest import get_entry_name, get_manifest_path
from .request import ImportOutcome, ImportSource, get_source_files


class CheckoutKeys(NamedTuple):
    """Cache keys of the checkout that a session is compared with, and of its git refs."""

    checkout: str = ""
    refs: str | None = None


class SourceSignature(Struct, array_like=True):
    """The state of a source, its checkout and its stored files."""

    source_key: str
    #: The directory that the session started in.
    start_directory: str | None = None
    checkout_key: str = ""
    #: None once no commit can change the document any more.
    refs_key: str | None = None
    reader: str = ""
    document_path: str | None = None
    stored_key: str = ""

    def matches_checkout(self, keys: CheckoutKeys) -> bool:
        """Return whether the checkout that `keys` describes would give the same document."""
        return self.checkout_key == keys.checkout and self.refs_key in (None, keys.refs)


class SignatureCache:
    """The signature of each source that was imported into `content`. `fingerprint` covers the code and settings."""

    def __init__(self, content: Path, fingerprint: str) -> None:
        self._content = content.resolve()
        self._fingerprint = fingerprint
        self._cache = DiskCache(get_cache_root() / "imports")
        self._cache_key = compute_cache_key(bytes(self._content))
        self._is_modified = False
        try:
            data = self._cache.get(self._cache_key) or b""
            self._signatures = msgspec.msgpack.decode(data, type=dict[bytes, SourceSignature])
        except msgspec.MsgspecError:
            self._signatures = {}

    def compute_source_key(self, source: ImportSource) -> str:
        """Return a key that changes with `source`. Call it before reading, so that no appended line is missed."""
        if isinstance(source, SessionLogs) and source.revision:
            return compute_cache_key(self._fingerprint, source.revision)
        metadata_key = source.metadata_key if isinstance(source, SessionLogs) else ""
        return compute_cache_key(self._fingerprint, compute_files_key(get_source_files(source)), metadata_key)

    def get_if_unchanged(self, source: ImportSource, source_key: str) -> SourceSignature | None:
        """Return the recorded signature of `source` if it has `source_key` and its stored files are unchanged."""
        signature = self._signatures.get(_get_source_id(source))
        if signature is None or signature.source_key != source_key:
            return None
        return signature if signature.stored_key == self._compute_stored_key(signature.document_path) else None

    def record(self, source: ImportSource, signature: SourceSignature, outcome: ImportOutcome) -> None:
        """Record `signature`, which was taken before `source` was read, with the stored files of `outcome`."""
        signature.document_path = str(outcome.document_path.absolute()) if outcome.document_path else None
        signature.stored_key = self._compute_stored_key(signature.document_path)
        if not outcome.awaits_commit:
            signature.refs_key = None
        self._signatures[_get_source_id(source)] = signature
        self._is_modified = True

    def save(self) -> None:
        """Write the recorded signatures to the cache. A failure only makes the next import slower."""
        if self._is_modified:
            with suppress(OSError, UnicodeError):
                self._cache.put(self._cache_key, msgspec.msgpack.encode(self._signatures))

    def _compute_stored_key(self, document_path: str | None) -> str:
        if document_path is None:
            return ""
        path = Path(document_path)
        manifest_path = get_manifest_path(self._content, get_entry_name(path))
        return compute_cache_key(compute_files_key([path, manifest_path]), get_image_directory(path).is_dir())


def compute_files_key(paths: Iterable[Path]) -> str:
    """Return a key that changes whenever one of `paths` is created, modified or removed."""
    signatures: list[str | None] = []
    for path in paths:
        try:
            signatures.append(get_stat_signature(str(path), path.stat()))
        except OSError, ValueError:
            signatures.append(None)
    return compute_cache_key(signatures)


def _get_source_id(source: ImportSource) -> bytes:
    """Return a unique ID of `source`. One file can hold many sessions."""
    if isinstance(source, SessionLogs):
        path = b"" if source.revision else bytes(source.files[0])
        return b"%s\0%s" % (path, source.session_id.encode(errors="replace"))
    return bytes(source.path)
