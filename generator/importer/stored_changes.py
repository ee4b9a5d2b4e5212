"""The last step of `import -p`: storing the pull requests and commits that a project's stored runs led to."""

from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import msgspec

from ..checkout.refs import list_ref_paths
from ..common.cache import DiskCache, compute_cache_key, get_cache_root
from ..common.errors import Refusal
from ..common.locks import lock_directory
from ..config.fingerprint import compute_fingerprint
from ..schema.change import CHANGES_DIRECTORY, list_change_files
from .changes import compute_files_key
from .request import ImportRequest

if TYPE_CHECKING:
    from ..reviews.discovery import ChangeReader
    from ..reviews.grouping import RunWork


def store_changes(request: ImportRequest, directory: Path, job_count: int | None) -> int:
    """Update the stored changes of the project in `directory` from `request.checkout`. Return how many were written.

    Nothing is read if the documents, the stored changes and the checkout's refs are as the last call left them.
    """
    assert request.checkout
    fingerprint = compute_fingerprint(request.settings, request.screened)
    cache = DiskCache(get_cache_root() / f"changes-{compute_cache_key(bytes(directory.resolve()))}", fingerprint)
    document_paths = sorted(path for path in directory.glob("*.json") if not path.name.startswith("."))
    input_key = compute_files_key([*document_paths, *list_ref_paths(request.checkout)])

    def compute_state_key() -> bytes:
        stored_key = compute_files_key(list_change_files(directory))
        return compute_cache_key(input_key, stored_key, request.settings.exclude).encode()

    if not request.force and cache.get("state") == compute_state_key():
        return 0

    from ..reviews.discovery import open_change_reader

    runs = _load_runs(request, document_paths, cache, job_count)
    screening = request.settings.screen if request.screened else None
    with lock_directory(request.content), open_change_reader(request.checkout, runs, screening) as reader:
        written_count = _update_change_files(request, directory, reader) if reader else 0
    with suppress(OSError):
        cache.put("state", compute_state_key())
        cache.prune(())
    return written_count


def _load_runs(request: ImportRequest, paths: list[Path], cache: DiskCache, job_count: int | None) -> list[RunWork]:
    """Return the work of each report at `paths` that is not excluded, oldest first. Unchanged ones are in `cache`."""
    from ..catalog.parts import Provenance
    from ..common.process_pool import run_jobs
    from ..reviews.grouping import RunWork

    keys = {path: compute_cache_key(compute_files_key([path]), request.settings.exclude) for path in paths}
    encoded_runs = {path: cache.get(key) for path, key in keys.items()}
    missing_paths = [path for path, data in encoded_runs.items() if data is None]
    for path, data in run_jobs(partial(_encode_run, request), missing_paths, job_count):
        encoded_runs[path] = data
        with suppress(OSError):
            cache.put(keys[path], data)
    decoder = msgspec.json.Decoder(tuple[str, Provenance])
    runs = [RunWork(*decoder.decode(data)) for data in encoded_runs.values() if data]
    return sorted(runs, key=lambda run: [turn.start_ms for turn in run.history.turns[:1] + run.history.turns[-1:]])


def _encode_run(request: ImportRequest, path: Path) -> tuple[Path, bytes]:
    """Return `path` with its session ID and provenance as JSON, or with no bytes unless it is an included report."""
    from ..analysis.run import Run
    from ..catalog.provenance import build_link_provenance
    from ..config.settings import Settings
    from ..readers.documents import read_document
    from ..schema.document import get_project_names
    from ..schema.report import Report

    try:
        report = read_document(path).model
    except Refusal:
        # `build` reports a stored file that is invalid.
        return path, b""
    settings = request.settings
    project_names = settings.with_aliases(get_project_names(report))
    if not isinstance(report, Report) or settings.exclude.is_excluded(report.session_id, *project_names):
        return path, b""
    return path, msgspec.json.encode((report.session_id, build_link_provenance(Run(report, Settings(cost=False)))))


def _update_change_files(request: ImportRequest, directory: Path, reader: ChangeReader) -> int:
    from ..checkout.git import GitError
    from ..reviews.store import read_change, write_change

    screening = request.settings.screen if request.screened else None
    previous_changes = {}
    for path in list_change_files(directory):
        # An invalid file is written again.
        with suppress(Refusal):
            previous_changes[path.stem] = read_change(path, screening)
    ranges = reader.find_ranges()
    written_count = 0
    for name, commit_range in ranges.items():
        try:
            change = reader.read_change(commit_range, None if request.force else previous_changes.get(name))
        except GitError:
            # A partial clone lacks the contents of some commits. Their reviews are built from the logged writes.
            continue
        written_count += write_change(directory / CHANGES_DIRECTORY / f"{name}.json", change, screening)
    for name, change in previous_changes.items():
        if name not in ranges and reader.is_obsolete(change):
            (directory / CHANGES_DIRECTORY / f"{name}.json").unlink()
    return written_count
