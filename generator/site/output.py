"""The output directory. A build changes only the files that its manifest lists, and none until all are staged."""

import filecmp
import hashlib
import os
import re
import shutil
import stat
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import msgspec
from msgspec import Struct

from ..catalog.paths import NOJEKYLL_PATH, OUTPUT_PATH_PATTERN
from ..common.errors import Refusal, prefix_errors
from ..common.filesystem import PARTIAL_FILE_SUFFIX, get_stat_signature
from ..common.locks import LOCK_DIRECTORY_NAME, lock_directory

MANIFEST_NAME = ".runshelf-manifest.json"

#: A directory with only these entries counts as empty. Most can be in a fresh checkout of a publishing branch.
_IGNORED_NAMES = {".git", ".gitattributes", ".gitignore", ".gitkeep", ".nojekyll", ".DS_Store", "CNAME"}
_IGNORED_NAMES |= {PARTIAL_FILE_SUFFIX, LOCK_DIRECTORY_NAME}


class OutputManifest(Struct):
    """The contents of the manifest file: the paths that the build manages."""

    version: int
    files: list[str]


class OutputRecord(Struct, frozen=True, array_like=True, gc=False):
    """The state in which a build left one output file."""

    #: The cache key that the content was rendered from.
    key: str
    content_hash: str
    #: The result of `get_stat_signature`.
    signature: str


class StagingDirectory(Struct, frozen=True):
    """Holds rendered files by cache key. It is inside the output directory, so publishing a file is a rename."""

    directory: Path

    def put(self, key: str, data: bytes | Iterable[bytes]) -> None:
        """Atomically store `data`, or its pieces, under `key`."""
        with prefix_errors(self.directory.parent):
            self.directory.mkdir(exist_ok=True)
            # Two workers can render the same document from duplicate files.
            partial_path = self.directory / f"{key}.{os.getpid()}"
            with partial_path.open("wb") as file:
                file.writelines([data] if isinstance(data, bytes) else data)
            partial_path.replace(self.directory / key)

    def has(self, key: str) -> bool:
        """Return whether a file is staged under `key`."""
        return (self.directory / key).exists()


class OutputDirectory:
    """Tracks which files in `directory` are up to date, and publishes the others. Paths are relative to `directory`."""

    def __init__(self, directory: Path) -> None:
        self.directory = directory
        self.staging = StagingDirectory(directory / PARTIAL_FILE_SUFFIX)
        #: The paths in the manifest.
        self.managed_paths = _read_manifest(directory)
        #: The record and the size in bytes of each file that is known to be up to date.
        self.records: dict[str, OutputRecord] = {}
        self.sizes: dict[str, int] = {}

    def clear_records(self) -> None:
        """Discard the results of `find_stale_files`, because the set of expected files has changed."""
        self.records, self.sizes = {}, {}

    def find_stale_files(
        self, expected_files: Iterable[tuple[str, str]], previous_records: dict[str, OutputRecord]
    ) -> dict[str, str]:
        """Return the (path, key) pairs of `expected_files` that must be rendered, and record the others as current."""
        return {path: key for path, key in expected_files if not self._keep_file(path, key, previous_records.get(path))}

    def publish(self, stale_files: dict[str, str]) -> tuple[int, int]:
        """Move `stale_files` out of staging and delete obsolete files. Return the numbers written and deleted."""
        expected_paths = self.records.keys() | stale_files.keys()
        for path in stale_files:
            self._check_writable(path)
        # New paths are listed before they exist, so that the next build knows whatever a killed build leaves.
        self._write_manifest(self.managed_paths | expected_paths)
        removed_count = sum(self._remove_file(path) for path in self.managed_paths - expected_paths)
        written_count = sum(self._move_from_staging(key, path) for path, key in stale_files.items())
        self._write_manifest(expected_paths)
        return written_count, removed_count

    def _keep_file(self, path: str, key: str, record: OutputRecord | None) -> bool:
        """Record `path` as current and return True if it is still what an earlier build rendered from `key`."""
        if record is None or record.key != key:
            return False
        try:
            status = os.lstat(f"{self.directory}/{path}")
            signature = get_stat_signature(path, status)
            # A copied or restored directory has new stat signatures, so its files have to be hashed.
            if signature != record.signature and not self._has_content(path, status, record.content_hash):
                return False
        except OSError:
            return False
        self.records[path] = OutputRecord(key, record.content_hash, signature)
        self.sizes[path] = status.st_size
        return True

    def _has_content(self, path: str, status: os.stat_result, content_hash: str) -> bool:
        is_managed = path in self.managed_paths and stat.S_ISREG(status.st_mode) and not self._has_symlink_parent(path)
        return is_managed and _hash_file(self.directory / path) == content_hash

    def _check_writable(self, path: str) -> None:
        target = self.directory / path
        if self._has_symlink_parent(path):
            raise Refusal(f"{target.parent}: a symbolic link, which could lead out of the output directory; remove it")
        if path not in self.managed_paths and path != NOJEKYLL_PATH and os.path.lexists(target):
            raise Refusal(f"{target}: the build did not create this file and will not replace it; move it away")

    def _has_symlink_parent(self, path: str) -> bool:
        return any((self.directory / parent).is_symlink() for parent in Path(path).parents[:-1])

    def _write_manifest(self, paths: set[str]) -> None:
        if paths == self.managed_paths:
            return
        manifest = OutputManifest(version=1, files=sorted(paths))
        self.staging.put(MANIFEST_NAME, msgspec.json.format(msgspec.json.encode(manifest)) + b"\n")
        (self.staging.directory / MANIFEST_NAME).replace(self.directory / MANIFEST_NAME)
        self.managed_paths = paths

    def _remove_file(self, path: str) -> bool:
        """Delete `path` and any parent directories that become empty. Return whether it existed."""
        target = self.directory / path
        if self._has_symlink_parent(path) or target.is_dir(follow_symlinks=False):
            return False
        existed = os.path.lexists(target)
        target.unlink(missing_ok=True)
        for parent in Path(path).parents[:-1]:
            with suppress(OSError):
                (self.directory / parent).rmdir()
        return existed

    def _move_from_staging(self, key: str, path: str) -> bool:
        """Publish the file staged under `key` as `path`. Return whether its content changed."""
        staged, target = self.staging.directory / key, self.directory / path
        with prefix_errors(target):
            content_hash = _hash_file(staged)
            # An identical file keeps its modification time, so that incremental upload tools skip it.
            is_identical = target.is_file(follow_symlinks=False) and filecmp.cmp(staged, target, shallow=False)
            if not is_identical:
                target.parent.mkdir(parents=True, exist_ok=True)
                staged.replace(target)
            status = target.lstat()
        self.records[path] = OutputRecord(key, content_hash, get_stat_signature(path, status))
        self.sizes[path] = status.st_size
        return not is_identical


@contextmanager
def open_output(directory: Path, other_directories: dict[str, Path]) -> Iterator[OutputDirectory]:
    """Lock `directory` for one build. If the build publishes nothing, the directory is left unchanged.

    Raises `Refusal` if it overlaps any of `other_directories`, which are keyed by their role in the error message.
    """
    real_path = directory.resolve()
    for role, other in other_directories.items():
        if real_path.is_relative_to(other.resolve()) or other.resolve().is_relative_to(real_path):
            raise Refusal(f"the output directory {directory} overlaps the {role} directory {other}; separate the two")
    if real_path.exists() and not real_path.is_dir():
        raise Refusal(f"{directory}: the output must be a directory, but this is a file")
    with lock_directory(directory):
        output = OutputDirectory(directory)
        _remove_staging(output.staging.directory)
        try:
            yield output
        finally:
            _remove_staging(output.staging.directory)


def _read_manifest(directory: Path) -> set[str]:
    try:
        paths = msgspec.json.decode((directory / MANIFEST_NAME).read_bytes(), type=OutputManifest).files
    except FileNotFoundError:
        if unmanaged_names := sorted({path.name for path in directory.iterdir()} - _IGNORED_NAMES):
            raise Refusal(
                f"{directory}: not empty (it contains {unmanaged_names[0]}) and not built by Runshelf; "
                "choose a new or empty directory with -o"
            ) from None
        return set()
    except ValueError:
        raise Refusal(
            f"{directory / MANIFEST_NAME}: damaged, so the build cannot tell which files are its own; "
            "restore it, or empty the directory"
        ) from None
    # A path that no build can write was added by something else, and must not be deleted.
    return set(filter(re.compile(OUTPUT_PATH_PATTERN).fullmatch, paths))


def _hash_file(path: Path) -> str:
    with path.open("rb", buffering=0) as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:32]


def _remove_staging(path: Path) -> None:
    if path.is_symlink() or path.is_file():
        path.unlink()
    shutil.rmtree(path, ignore_errors=True)
