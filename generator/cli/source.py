"""Finds and loads the one document that `report`, `trace` or `share` exports."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING

import click

from ..common.errors import Refusal, SessionNotFoundError, prefix_errors
from ..common.json_io import JsonObject
from ..config.exclusions import validate_exclusions
from ..config.settings import Settings, find_settings
from ..readers.documents import detect_file_kind, parse_user_input, read_document
from ..schema.document import MAX_DOCUMENT_BYTES, Document, validate_document
from ..schema.identifiers import find_by_id_prefix
from ..schema.images import load_images
from ..screening.publishing import prepare_for_publishing
from ..screening.screener import get_screener
from .options import clear_shared_options, get_session_options, get_shared_option, get_state_directory, reject_options
from .terminal import print_warning

if TYPE_CHECKING:
    from ..readers.base import SessionLogs


def resolve_source(source: Path | None, config: Path | None) -> Path | None:
    """Return `source` or, for a `--session` whose log is gone, the path of its stored document.

    None means that the session options select a log. `config` is the value of `--config`.
    """
    prefix = get_shared_option("session")
    if source or prefix is None:
        return source
    try:
        find_by_id_prefix(_find_session_logs(None), prefix, lambda logs: logs.session_id)
    except SessionNotFoundError as error:
        settings = find_settings(config)
        if not Path(settings.content).is_dir():
            raise
        path = _find_stored_document(settings, prefix, get_shared_option("client"))
        if path is None:
            raise Refusal(f"{error}; nor is it stored in {settings.content}") from None
        clear_shared_options("session", "log_dir", "project", "client")
        return path
    return None


def load_source(
    source: Path | None, settings: Settings, *, screened: bool, phases: JsonObject | None = None
) -> tuple[Document, list[Path]]:
    """Return the document to export, ready to publish, and the files that it was read from.

    `source` is a log, a document or None, for the log that the session options select. `screened` masks secrets.
    `phases` replaces the report's timeline.
    """
    timeline = {} if phases is None else {"phases": phases}
    if source is None or (source.is_file() and detect_file_kind(source) == "log"):
        from ..screening.inputs import finalize_log_report

        tree, working_directory, log_paths = _read_report_from_logs(source)
        validate_exclusions(settings, [tree["session_id"]])
        tree |= timeline
        finalize_log_report(tree, get_screener(settings.screen) if screened else None, working_directory)
        with prefix_errors(source or "the session"):
            return prepare_for_publishing(validate_document(tree), settings, screened=False)[0], log_paths
    reject_options("SOURCE is a document, not a log", get_session_options())
    document = read_input_document(source, settings)
    if document.kind == "bundle":
        reject_options("SOURCE is a bundle, which has no timeline", {"--phases": phases})
    elif timeline:
        document = validate_document(document.tree | timeline)
    return prepare_for_publishing(document, settings, screened=screened)[0], [source]


def read_input_document(path: Path, settings: Settings) -> Document:
    """Return the unscreened document at `path` (`-` is standard input), with its image files if `settings.images`."""
    if str(path) == "-":
        with prefix_errors("standard input"):
            document = parse_user_input(sys.stdin.buffer.read(MAX_DOCUMENT_BYTES + 1))
    else:
        document = read_document(path)
        if settings.images:
            document = load_images(document, path)
    validate_exclusions(settings, [document.session_id])
    return document


def _find_stored_document(settings: Settings, prefix: str, client: str | None) -> Path | None:
    """Return the path of the stored session whose ID starts with `prefix`, if `client` is None or its reader."""
    from ..catalog.catalog import Catalog

    try:
        session = Catalog(settings, screened=True).find_session(prefix)
    except SessionNotFoundError:
        return None
    path = Path(session.documents[0].source.path)
    if client and (read_document(path).tree.get("runshelf") or {}).get("reader", "claude-code") != client:
        return None
    return path


def _find_session_logs(log_path: Path | None) -> list[SessionLogs]:
    """Return the sessions in `log_path` or, if it is None, where the session options point. The newest is first."""
    from ..importer.sources import collect_sources
    from ..readers.discovery import find_project_sessions, find_sessions_of_log, get_modified_time_ns

    checkout, log_directory, client = map(get_shared_option, ("project", "log_dir", "client"))
    refusals: list[str] = []
    if log_path and log_directory:
        raise click.UsageError("SOURCE already names the log; leave out --log-dir")
    if log_path:
        sessions = find_sessions_of_log(log_path, refusals)
    elif log_directory:
        sessions = collect_sources([log_directory], []).sessions
    else:
        sessions = find_project_sessions(checkout or Path(), client, refusals)
    if refusals and not sessions:
        raise Refusal(refusals[0])
    sessions = [logs for logs in sessions if client in (None, logs.reader)]
    return sorted(sessions, key=get_modified_time_ns, reverse=True)


def _read_report_from_logs(log_path: Path | None) -> tuple[JsonObject, str | None, list[Path]]:
    """Return the selected session's unscreened report and working directory, and the files of all candidates."""
    from ..assembler.session import read_session
    from ..readers.discovery import select_session

    checkout, log_directory, client, prefix = map(get_shared_option, ("project", "log_dir", "client", "session"))
    state_directory = get_state_directory(checkout)
    candidates = _find_session_logs(log_path)
    log_paths = [path for logs in candidates for path in logs.files]
    if prefix is not None:
        candidates = [select_session(candidates, prefix)]
    session = next(filter(None, (read_session(logs, checkout) for logs in candidates)), None)
    if session is None:
        location = log_path or log_directory or checkout or "the project"
        raise Refusal(f"{location}: contains no conversation{f' of --client {client}' if client else ''}")
    if checkout:
        from ..checkout.comparison import compare_with_checkout

        session.warnings += compare_with_checkout(session, checkout, state_directory)
    for warning in session.warnings:
        print_warning(warning)
    return session.report.tree, session.paths.start_directory, log_paths
