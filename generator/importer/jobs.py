"""Importing changed sources in worker processes.

The sessions of one checkout are imported together: each is compared with the files, and then all are compared with
the git history at once. With `[exclude]`, saves are staged until all sources are read, because the last source can
exclude the first.
"""

import pickle
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path
from tempfile import NamedTemporaryFile

import msgspec
from msgspec import Struct

from ..assembler.placement import ProjectPlacement
from ..assembler.session import AssembledSession, read_session
from ..checkout.comparison import AttributionRequest, AttributionResult, CheckoutComparison, apply_attribution
from ..checkout.snapshot import Checkout
from ..common.errors import Refusal, prefix_errors
from ..common.filesystem import make_safe_name
from ..common.process_pool import run_isolated_jobs
from ..config.exclusions import validate_exclusions
from ..readers.base import SessionLogs
from ..readers.documents import read_document, read_if_document
from ..readers.transcript import Transcript
from ..schema.document import validate_document
from ..schema.images import load_images
from ..schema.report import Report
from .changes import compute_files_key
from .exclusions import build_history_update, find_thread_exclusions, record_history
from .manifest import is_recorded, read_manifest_entry
from .request import (
    DocumentSource,
    ImportOutcome,
    ImportRequest,
    ImportResult,
    ImportSource,
    catch_errors,
    get_source_files,
)
from .save import IncomingDocument, SavePlan, StoredDocumentReader, apply_save, move_inline_images, plan_save


class _AnalyzedSession(Struct):
    """A session that has been compared with the files of its checkout, but not yet with the git history."""

    logs: SessionLogs
    #: The report as JSON, which takes a fraction of the tree's memory while all sessions wait.
    report_json: bytes
    working_directory: str | None
    attribution_request: AttributionRequest
    warnings: list[str]


def run_import_jobs(
    request: ImportRequest,
    checkout_paths: dict[ImportSource, Path | None],
    named_checkout: Checkout | None,
    job_count: int | None,
) -> Iterator[ImportResult]:
    """Import the keys of `checkout_paths` in `job_count` processes, and yield each result.

    A value is the checkout of that source, if it is known. `named_checkout` is the open `request.checkout`.
    """
    sessions_by_checkout: dict[Path, list[SessionLogs]] = defaultdict(list)
    other_sources = []
    for source in sorted(checkout_paths, key=_get_source_size, reverse=True):
        if isinstance(source, SessionLogs) and (checkout_path := checkout_paths[source]):
            sessions_by_checkout[checkout_path].append(source)
        else:
            other_sources.append(source)
    import_source = partial(_import_or_find_checkout, request)
    for source, result in run_isolated_jobs(import_source, other_sources, job_count, _refuse_killed_source):
        if isinstance(result, ImportOutcome):
            yield source, result
        elif isinstance(source, SessionLogs):
            sessions_by_checkout[result].append(source)
    for checkout_path, sessions in sessions_by_checkout.items():
        yield from _import_with_checkout(request, sessions, checkout_path, named_checkout, job_count)


def apply_staged_saves(request: ImportRequest, results: list[ImportResult]) -> Iterator[ImportResult]:
    """Apply the staged saves among `results` whose sessions are not excluded, and yield the final results."""
    updates = [outcome.history for _, outcome in results if outcome.history]
    excluded_ids = {update.history.session_id for update in updates if update.is_excluded}
    warnings = find_thread_exclusions(request.content, request.settings, updates)
    # The ID of a report or bundle is known only now that it has been parsed.
    validate_exclusions(request.settings, [update.history.session_id for update in updates])
    for source, outcome in results:
        session_id = outcome.history.history.session_id if outcome.history else None
        if session_id in excluded_ids:
            yield source, ImportOutcome("excluded")
        elif session_id in warnings:
            yield source, ImportOutcome("excluded", messages=[warnings[session_id]])
        elif outcome.staged_path:
            final_outcome = catch_errors(source, partial(_apply_staged_save, request, source, outcome.staged_path))
            final_outcome.is_complete &= outcome.is_complete
            yield source, final_outcome
        else:
            yield source, outcome


def _apply_staged_save(request: ImportRequest, source: ImportSource, staged_path: Path) -> ImportOutcome:
    plan: SavePlan = pickle.loads(staged_path.read_bytes())
    staged_path.unlink()
    if plan.stored_key == compute_files_key([request.content / plan.relative_path]):
        return apply_save(request, plan)
    # The user, or another source of the same session, has changed the document since the plan was made.
    return _import_without_checkout(request, source)[1]


def _refuse_killed_source[Source: ImportSource](source: Source) -> tuple[Source, ImportOutcome]:
    message = f"{get_source_files(source)[0]}: the process that imported it died, possibly from lack of memory"
    return source, ImportOutcome("refused", messages=[message])


def _get_source_size(source: ImportSource) -> int:
    with suppress(OSError):
        return sum(path.stat().st_size for path in get_source_files(source))
    return 0


def _import_or_find_checkout(request: ImportRequest, source: ImportSource) -> tuple[ImportSource, ImportOutcome | Path]:
    """Import `source`. If reading a session reveals that it has a checkout, return the checkout's path instead."""

    def run_task() -> ImportOutcome | Path:
        if isinstance(source, DocumentSource):
            return _import_document(request, source)
        reader = StoredDocumentReader(request.content)
        session = _read_session(request, source, reader)
        if isinstance(session, AssembledSession) and session.placement.checkout:
            return session.placement.checkout
        return _save_session(request, session, reader)

    return source, catch_errors(source, run_task)


def _import_without_checkout(request: ImportRequest, source: ImportSource) -> ImportResult:
    """Import `source` now, and leave the comparison with its checkout to the next import."""

    def run_task() -> ImportOutcome:
        if isinstance(source, DocumentSource):
            return _import_document(request, source)
        reader = StoredDocumentReader(request.content)
        return _save_session(request, _read_session(request, source, reader), reader)

    outcome = catch_errors(source, run_task)
    outcome.is_complete = False
    return source, outcome


def _import_with_checkout(
    request: ImportRequest,
    sessions: list[SessionLogs],
    checkout_path: Path,
    named_checkout: Checkout | None,
    job_count: int | None,
) -> Iterator[ImportResult]:
    analyzed_sessions: list[_AnalyzedSession] = []
    other_results: list[ImportResult] = []

    def compare_sessions() -> list[AttributionResult]:
        with prefix_errors(checkout_path):
            checkout = named_checkout or Checkout(checkout_path)
            comparison = CheckoutComparison(
                checkout, is_named=named_checkout is not None, jobs=job_count, state_directory=request.state_directory
            )
            analyze_session = partial(_analyze_session, request, comparison)
            for logs, result in run_isolated_jobs(analyze_session, sessions, job_count, _refuse_killed_source):
                if isinstance(result, ImportOutcome):
                    other_results.append((logs, result))
                else:
                    analyzed_sessions.append(result)
            attributions = comparison.attribute_commits([session.attribution_request for session in analyzed_sessions])
        if analyzed_sessions:
            analyzed_sessions[0].warnings += comparison.warnings
        return attributions

    checkout_source = DocumentSource(checkout_path, is_explicit=False)
    attributions = catch_errors(checkout_source, compare_sessions)
    if isinstance(attributions, ImportOutcome):
        # The agent may delete the logs at any time, whereas the checkout can be compared later.
        failure = attributions
        failure.messages[0] += "; its sessions are stored without it; import them with -p once that is fixed"
        yield checkout_source, failure
        yield from run_isolated_jobs(
            partial(_import_without_checkout, request), sessions, job_count, _refuse_killed_source
        )
        return
    yield from other_results
    saves = sorted(zip(analyzed_sessions, attributions, strict=True), key=lambda save: -len(save[0].report_json))
    yield from run_isolated_jobs(
        partial(_save_analyzed_session, request), saves, job_count, lambda save: _refuse_killed_source(save[0].logs)
    )


def _analyze_session(
    request: ImportRequest, comparison: CheckoutComparison, logs: SessionLogs
) -> tuple[SessionLogs, _AnalyzedSession | ImportOutcome]:
    def run_task() -> _AnalyzedSession | ImportOutcome:
        session = _read_session(request, logs, StoredDocumentReader(request.content))
        if isinstance(session, ImportOutcome):
            return session
        attribution_request = comparison.analyze_session(session)
        report_json = msgspec.json.encode(session.report.tree)
        return _AnalyzedSession(logs, report_json, session.paths.start_directory, attribution_request, session.warnings)

    return logs, catch_errors(logs, run_task)


def _save_analyzed_session(request: ImportRequest, save: tuple[_AnalyzedSession, AttributionResult]) -> ImportResult:
    session, attribution = save

    def run_task() -> ImportOutcome:
        tree = msgspec.json.decode(session.report_json)
        apply_attribution(attribution, tree)
        incoming = IncomingDocument(session.logs.files[0], tree, None, session.working_directory, session.warnings)
        return _save_or_stage(request, incoming, StoredDocumentReader(request.content))

    return session.logs, catch_errors(session.logs, run_task)


def _read_session(
    request: ImportRequest, logs: SessionLogs, reader: StoredDocumentReader
) -> AssembledSession | ImportOutcome:
    def read_stored_placement(session_id: str) -> ProjectPlacement | None:
        """A session keeps its stored project after its checkout has been deleted."""
        with suppress(Refusal):
            entry = read_manifest_entry(request.content, make_safe_name(session_id))
            stored = reader.read(Path(entry.path)) if entry else None
            report = stored.document.model if stored else None
            # Version 1, which has no `reader`, took the start directory for the project.
            if isinstance(report, Report) and report.runshelf and report.runshelf.reader:
                return ProjectPlacement(report.project.name, report.runshelf.top, is_certain=report.runshelf.checkout)
        return None

    empty_outcome = ImportOutcome("empty")

    def count_unknown_records(transcript: Transcript) -> None:
        """If a client renames its records, they are the only sign that the log has a conversation."""
        client = transcript.client or logs.reader
        empty_outcome.unknown_record_counts.update((client, record.type) for record in transcript.unknown_records)

    return read_session(logs, request.checkout, read_stored_placement, count_unknown_records) or empty_outcome


def _save_session(
    request: ImportRequest, session: AssembledSession | ImportOutcome, reader: StoredDocumentReader
) -> ImportOutcome:
    if isinstance(session, ImportOutcome):
        return session
    source_path, tree = session.logs.files[0], session.report.tree
    incoming = IncomingDocument(source_path, tree, None, session.paths.start_directory, session.warnings)
    return _save_or_stage(request, incoming, reader)


def _import_document(request: ImportRequest, source: DocumentSource) -> ImportOutcome:
    document = read_document(source.path) if source.is_explicit else read_if_document(source.path)
    if document is None:
        return ImportOutcome("unrelated")
    if request.phases is None and is_recorded(request.content, source.path):
        if request.staging_directory:
            record_history(request.content, build_history_update(request.settings, document))
        return move_inline_images(request, source.path, document)
    source_digest = document.compute_digest()
    # A document from another content directory brings its image files.
    incoming = IncomingDocument(source.path, load_images(document, source.path).tree, source_digest)
    return _save_or_stage(request, incoming, StoredDocumentReader(request.content))


def _save_or_stage(request: ImportRequest, incoming: IncomingDocument, reader: StoredDocumentReader) -> ImportOutcome:
    if request.staging_directory is None:
        plan = plan_save(request, incoming, reader)
        return apply_save(request, plan) if isinstance(plan, SavePlan) else plan

    # Exclusions name sessions and projects as they are before screening.
    with prefix_errors(incoming.source_path):
        history = build_history_update(request.settings, validate_document(incoming.tree))
    record_history(request.content, history)
    plan = ImportOutcome("excluded") if history.is_excluded else plan_save(request, incoming, reader)
    if isinstance(plan, ImportOutcome):
        plan.history = history
        return plan
    with NamedTemporaryFile(dir=request.staging_directory, delete=False) as staged_file:
        pickle.dump(plan, staged_file)
    return ImportOutcome(plan.outcome.state, history=history, staged_path=Path(staged_file.name))
