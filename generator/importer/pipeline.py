"""The top level of `import`: skips unchanged sources, and imports the others while it holds the directory lock."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from typing import TYPE_CHECKING

from msgspec import structs

from ..checkout.journal import JournalDirectory
from ..checkout.refs import list_ref_paths
from ..common.cache import compute_cache_key
from ..common.filesystem import PARTIAL_FILE_SUFFIX
from ..common.locks import lock_directory
from ..config.exclusions import validate_exclusions
from ..config.fingerprint import compute_fingerprint
from ..projects.repositories import find_checkout
from ..readers.base import SessionLogs
from ..readers.discovery import get_start_directory
from ..schema.images import IMAGES_DIRECTORY
from .changes import CheckoutKeys, SignatureCache, SourceSignature, compute_files_key
from .request import ImportOutcome, ImportRequest, ImportResult, ImportSource, catch_errors
from .sources import ImportSources

if TYPE_CHECKING:
    from ..checkout.snapshot import Checkout

#: Called with the number of finished sources and the total.
type ProgressCallback = Callable[[int, int], None]


def import_sources(
    sources: ImportSources, request: ImportRequest, job_count: int | None, on_progress: ProgressCallback
) -> list[ImportResult]:
    """Import `sources` in `job_count` processes (None: one for each core), and return the result of each.

    Raises `Refusal`, before any document is stored, if an entry of `[exclude]` is mistyped.
    """
    settings = request.settings
    validate_exclusions(settings, [logs.session_id for logs in sources.sessions])
    code_and_settings = compute_fingerprint(settings, request.screened)
    fingerprint = compute_cache_key(code_and_settings, settings.exclude, settings.aliases, request.labels)
    signatures = SignatureCache(request.content, fingerprint)
    named_checkout = _open_checkout(request.checkout) if request.checkout else None
    results, changed = _detect_changes(sources, request, signatures, named_checkout)
    if not changed:
        return results
    with lock_directory(request.content):
        try:
            for source, outcome in _import_changed(changed, request, named_checkout, job_count, on_progress):
                if outcome.state in ("new", "updated", "unchanged", "empty") and outcome.is_complete:
                    signatures.record(source, changed[source], outcome)
                results.append((source, outcome))
        finally:
            signatures.save()
            _remove_partial_files(request.content)
    return results


def _open_checkout(path: Path) -> Checkout:
    from ..checkout.snapshot import Checkout

    return Checkout(path)


def _detect_changes(
    sources: ImportSources, request: ImportRequest, signatures: SignatureCache, named_checkout: Checkout | None
) -> tuple[list[ImportResult], dict[ImportSource, SourceSignature]]:
    """Return the results of the sources that need no import, and the new signature of each other source."""

    @cache
    def inspect_checkout(start_directory: str | None) -> tuple[CheckoutKeys, dict[str, list[Path]]]:
        """Return the keys of the checkout for `start_directory`, and its journal files by session ID."""
        if named_checkout:
            # A checkout that the user named is compared again whenever anything in it changes.
            checkout_path: Path | None = named_checkout.root / named_checkout.scope
            keys = CheckoutKeys(named_checkout.compute_state_key())
        elif checkout_path := find_checkout(start_directory):
            refs_key = compute_files_key(list_ref_paths(checkout_path))
            keys = CheckoutKeys(compute_cache_key(bytes(checkout_path)), refs_key)
        if checkout_path is None:
            return CheckoutKeys(), {}
        return keys, JournalDirectory(checkout_path, request.state_directory).paths_by_session

    def get_checkout_keys(session_id: str, start_directory: str | None) -> CheckoutKeys:
        keys, journal_paths = inspect_checkout(start_directory)
        if session_id in journal_paths:
            return keys._replace(checkout=keys.checkout + compute_files_key(journal_paths[session_id]))
        return keys

    def fetch_session(listed_logs: SessionLogs, source_key: str) -> tuple[SessionLogs, SourceSignature]:
        logs = sources.fetch(listed_logs)
        start_directory = None if request.checkout else get_start_directory(logs)
        keys = get_checkout_keys(logs.session_id, start_directory)
        return logs, SourceSignature(source_key, start_directory, *keys, logs.reader)

    uses_signatures = not request.force and request.phases is None
    results: list[ImportResult] = []
    changed: dict[ImportSource, SourceSignature] = {}
    for logs in sources.sessions:
        source_key = signatures.compute_source_key(logs)
        signature = signatures.get_if_unchanged(logs, source_key) if uses_signatures else None
        if signature and signature.matches_checkout(get_checkout_keys(logs.session_id, signature.start_directory)):
            results.append((structs.replace(logs, reader=signature.reader), _build_unchanged_outcome(signature)))
            continue
        fetched = catch_errors(logs, partial(fetch_session, logs, source_key))
        if isinstance(fetched, ImportOutcome):
            results.append((logs, fetched))
        elif request.client in (None, fetched[0].reader):
            changed[fetched[0]] = fetched[1]
    for document in sources.documents:
        source_key = signatures.compute_source_key(document)
        if uses_signatures and (signature := signatures.get_if_unchanged(document, source_key)):
            results.append((document, _build_unchanged_outcome(signature)))
        else:
            changed[document] = SourceSignature(source_key)
    return results, changed


def _build_unchanged_outcome(signature: SourceSignature) -> ImportOutcome:
    if signature.document_path is None:
        return ImportOutcome("empty")
    return ImportOutcome("unchanged", Path(signature.document_path))


def _import_changed(
    changed: dict[ImportSource, SourceSignature],
    request: ImportRequest,
    named_checkout: Checkout | None,
    job_count: int | None,
    on_progress: ProgressCallback,
) -> Iterator[ImportResult]:
    # An import that finds no change loads none of the readers, the screening rules or the checkout code.
    from tempfile import TemporaryDirectory

    from .jobs import apply_staged_saves, run_import_jobs

    checkout_paths = {
        source: request.checkout or find_checkout(signature.start_directory) for source, signature in changed.items()
    }

    def run_with_progress(job_request: ImportRequest) -> Iterator[ImportResult]:
        results = run_import_jobs(job_request, checkout_paths, named_checkout, job_count)
        for finished_count, result in enumerate(results, 1):
            on_progress(min(finished_count, len(changed)), len(changed))
            yield result

    if not request.settings.exclude:
        yield from run_with_progress(request)
        return
    with TemporaryDirectory(prefix="runshelf-") as staging_directory:
        staged_results = list(run_with_progress(replace(request, staging_directory=Path(staging_directory))))
        yield from apply_staged_saves(request, staged_results)


def _remove_partial_files(content: Path) -> None:
    """Remove the temporary files of any process that was killed, in this import or an earlier one."""
    for directory_pattern in ("", "*/", f"*/{IMAGES_DIRECTORY}/*/"):
        for path in content.glob(f"{directory_pattern}.*{PARTIAL_FILE_SUFFIX}"):
            path.unlink(missing_ok=True)
