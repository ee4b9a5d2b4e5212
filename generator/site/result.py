"""The result of a build, and its reuse by the next build if no input file and no output file has changed."""

import json
import os
import time
from collections.abc import Collection, Iterator

import msgspec
from msgspec import Struct, structs

from ..catalog.records import MaskSummary
from ..common.cache import DiskCache, compute_cache_key
from ..common.filesystem import PARTIAL_FILE_SUFFIX, get_stat_signature, is_mtime_stable
from ..common.locks import LOCK_DIRECTORY_NAME
from ..config.settings import Settings

_RESULT_KEY = "last result"
#: These are in the output directory only while a build runs.
_TEMPORARY_NAMES = (LOCK_DIRECTORY_NAME, PARTIAL_FILE_SUFFIX)


class BuildResult(Struct, kw_only=True):
    """The result of `runshelf.build`, which `build --json` prints."""

    #: The path of the home page.
    index: str
    sessions: int = 0
    notes: int = 0
    #: The number of documents whose pages this build rendered, and of those whose pages were up to date.
    built: int = 0
    unchanged: int = 0
    #: The number of files that contain the same document as another file.
    duplicates: int = 0
    #: The number of sessions excluded by site.toml, by a draft note, or by sharing history with an excluded session.
    held_back: int = 0
    #: The number of files that are neither documents nor notes.
    skipped: int = 0
    #: The number of values that the build masked.
    masked: int = 0
    #: The number of files in the archive, and their total size in bytes.
    files: int = 0
    size: int = 0
    #: The number of files that this build wrote and deleted.
    written: int = 0
    removed: int = 0
    refusals: list[str] = []
    warnings: list[str] = []
    #: The masked values, by the path of the source file.
    findings: dict[str, MaskSummary] = {}


def compute_input_key(settings: Settings, fingerprint: str) -> str | None:
    """Return a key of `settings`, `fingerprint` and the stat signatures of everything under `settings.content`.

    The result is None if a directory cannot be read, or if a file changed too recently for its signature to be trusted.
    """
    now_ns = time.time_ns()
    try:
        statuses = dict(_iter_statuses(settings.content))
    except OSError:
        return None
    if not all(is_mtime_stable(status, now_ns) for status in statuses.values()):
        return None
    signatures = [get_stat_signature(path, status) for path, status in statuses.items()]
    return compute_cache_key(fingerprint, ascii(settings), signatures)


def store_result(cache: DiskCache, settings: Settings, input_key: str | None, result: BuildResult) -> None:
    """Store what a repetition of the build that returned `result` would return. The output must still be locked.

    `input_key` was computed before the build. A result with refusals is not reused, because their cause can be
    temporary, such as a lack of memory.
    """
    state_key = None if result.refusals else _compute_state_key(settings, input_key, _TEMPORARY_NAMES)
    repeated = structs.replace(result, built=0, unchanged=result.built + result.unchanged, written=0, removed=0)
    # msgspec cannot encode a path that is not valid UTF-8.
    cache.put(_RESULT_KEY, json.dumps({state_key: msgspec.to_builtins(repeated)} if state_key else {}).encode())


def load_unchanged_result(cache: DiskCache, settings: Settings, input_key: str | None) -> BuildResult | None:
    """Return the result that the last build stored, or None unless it had `input_key` and its output is untouched.

    This needs no lock: a running or killed build adds files to the output directory, so the key does not match.
    """
    results = json.loads(cache.get(_RESULT_KEY) or b"{}")
    state_key = _compute_state_key(settings, input_key) if results else None
    return msgspec.convert(results[state_key], BuildResult) if state_key in results else None


def _compute_state_key(settings: Settings, input_key: str | None, ignored_names: Collection[str] = ()) -> str | None:
    """Return a key of `input_key` and the files under `settings.output`, or None if either is unknown."""
    if input_key is None:
        return None
    try:
        statuses = _iter_statuses(settings.output, ignored_names)
        return compute_cache_key(input_key, [get_stat_signature(path, status) for path, status in statuses])
    except OSError:
        return None


def _iter_statuses(directory: str, ignored_names: Collection[str] = ()) -> Iterator[tuple[str, os.stat_result]]:
    """Yield the path and status of each entry under `directory`, including hidden ones other than `.git`."""
    for entry in sorted(os.scandir(directory), key=lambda entry: entry.name):
        if entry.name == ".git" or entry.name in ignored_names:
            continue
        yield entry.path, entry.stat(follow_symlinks=False)
        if entry.is_dir(follow_symlinks=False):
            yield from _iter_statuses(entry.path)
