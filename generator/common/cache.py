"""The disk cache and its directories. Deleting any part of it costs time but never changes a result."""

import hashlib
import os
import shutil
import time
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import msgspec

from .filesystem import PARTIAL_FILE_SUFFIX, write_file_atomically

_MAX_UNUSED_SECONDS = 30 * 24 * 3600
_CHECKSUM_BYTES = 4


class DiskCache:
    """A key-value store in `directory`. Each value is one file: a CRC-32, then the data.

    `fingerprint` identifies what all values depend on, such as the settings and the code. It is mixed into every key,
    so a key only has to identify its own value.
    """

    def __init__(self, directory: Path, fingerprint: str = "") -> None:
        self.directory = directory
        self.fingerprint = fingerprint
        self._used_file_names: set[str] = set()

    def get(self, key: str) -> bytes | None:
        """Return the value of `key`, or None if it is missing or corrupt."""
        file_name = self._mark_used(key)
        try:
            with (self.directory / file_name).open("rb", buffering=0) as file:
                checksum, data = file.read(_CHECKSUM_BYTES), file.readall()
        except OSError:
            return None
        return data if checksum == _compute_checksum(file_name, data) else None

    def has(self, key: str) -> bool:
        """Return whether `key` has a value, without reading it. The value may still be corrupt."""
        return (self.directory / self._mark_used(key)).is_file()

    def put(self, key: str, data: bytes) -> None:
        """Store `data` under `key`. On failure, raise an `OSError` that names the cache directory."""
        file_name = self._mark_used(key)
        try:
            write_file_atomically(self.directory / file_name, _compute_checksum(file_name, data), data)
        except OSError as error:
            raise OSError(error.errno, error.strerror, str(self.directory)) from None

    def prune(self, keep: Iterable[str]) -> None:
        """Delete every value whose key is not in `keep` and was not read or written through this object."""
        for key in keep:
            self._mark_used(key)
        for file_name in set(os.listdir(self.directory)) - self._used_file_names:  # noqa: PTH208
            # A partial file may belong to another running command.
            if not file_name.endswith(PARTIAL_FILE_SUFFIX):
                (self.directory / file_name).unlink(missing_ok=True)

    def _mark_used(self, key: str) -> str:
        """Protect `key` from `prune`, and return its file name."""
        file_name = hashlib.sha256(f"{self.fingerprint} {key}".encode()).hexdigest()[:32]
        self._used_file_names.add(file_name)
        return file_name


def compute_cache_key(*parts: object) -> str:
    """Return a 32-digit hexadecimal hash of the JSON-serializable `parts`."""
    return hashlib.sha256(msgspec.json.encode(parts, order="deterministic")).hexdigest()[:32]


def get_cache_root() -> Path:
    """Return the directory that contains all of the current user's Runshelf caches."""
    if override := os.environ.get("RUNSHELF_CACHE_DIR"):
        return Path(override)
    # XDG_CACHE_HOME applies on every platform, but platformdirs ignores it on Windows.
    if xdg_cache_home := os.environ.get("XDG_CACHE_HOME"):
        return Path(xdg_cache_home, "runshelf")
    import platformdirs

    return platformdirs.user_cache_path("runshelf", appauthor=False, opinion=False)


def get_site_cache_directory(site_directory: Path) -> Path:
    """Return the cache directory that belongs to `site_directory`. It is under the cache root, not in the site."""
    return get_cache_root() / f"site-{compute_cache_key(os.fsencode(site_directory.resolve()))}"


@contextmanager
def use_writable_directory(directory: Path) -> Iterator[Path]:
    """Create and yield `directory` or, if it is not writable, a temporary directory that is deleted on exit."""
    with suppress(OSError):
        directory.mkdir(0o700, parents=True, exist_ok=True)
    if directory.is_dir() and os.access(directory, os.W_OK):
        yield directory
        return
    from tempfile import TemporaryDirectory

    with TemporaryDirectory(prefix="runshelf-") as temporary_directory:
        yield Path(temporary_directory)


def remove_abandoned_caches() -> None:
    """Delete each site cache directory that has not been modified for 30 days."""
    for directory in get_cache_root().glob("site-" + "[0-9a-f]" * 32):
        with suppress(OSError):
            if directory.stat().st_mtime < time.time() - _MAX_UNUSED_SECONDS:
                shutil.rmtree(directory)


def _compute_checksum(file_name: str, data: bytes) -> bytes:
    return zlib.crc32(data, zlib.crc32(file_name.encode())).to_bytes(_CHECKSUM_BYTES)
