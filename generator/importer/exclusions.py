"""Applying `[exclude]`: an excluded session is not stored, nor is any session that shares its history."""

from collections.abc import Sequence
from pathlib import Path

from msgspec import Struct

from ..analysis.history_records import read_history_records, write_history_record
from ..analysis.threads import (
    SessionHistory,
    build_session_history,
    describe_thread_exclusion,
    find_excluded_by_thread,
)
from ..config.settings import Settings
from ..schema.document import Document, get_project_names
from ..schema.report import Report
from .conflicts import explain_conflicts, iter_history_paths


class HistoryUpdate(Struct, frozen=True):
    """A document's history, and what `[exclude]` says about the document itself."""

    history: SessionHistory
    is_excluded: bool
    #: The exclusion entries that match the session or could name it. None unless the document was made from a log.
    rule_keys: list[str] | None


def build_history_update(settings: Settings, document: Document) -> HistoryUpdate:
    """Return the history of `document`, and whether `settings` excludes it by its ID or its project."""
    session_id, model = document.session_id, document.model
    project_names = settings.with_aliases(get_project_names(model))
    is_excluded = settings.exclude.is_excluded(session_id, *project_names)
    if not isinstance(model, Report) or model.runshelf is None:
        return HistoryUpdate(SessionHistory(session_id), is_excluded, None)
    rule_keys = settings.exclude.get_rule_keys(session_id, *project_names)
    return HistoryUpdate(build_session_history(model), is_excluded, rule_keys)


def record_history(content: Path, update: HistoryUpdate) -> None:
    """Write `update` to `content`. The record lets a session exclude its thread after its log has been deleted."""
    if update.rule_keys is not None:
        history = update.history
        with explain_conflicts(content, iter_history_paths(content)):
            write_history_record(
                content, history.session_id, update.rule_keys, history.get_keys(), excluded=update.is_excluded
            )


def find_thread_exclusions(content: Path, settings: Settings, updates: Sequence[HistoryUpdate]) -> dict[str, str]:
    """Return a warning, by session ID, for each of `updates` that shares history with an excluded session."""
    histories = [update.history for update in updates]
    excluded_ids = {update.history.session_id for update in updates if update.is_excluded}
    with explain_conflicts(content, iter_history_paths(content)):
        records = list(read_history_records(content))
    labels = find_excluded_by_thread(histories, excluded_ids, records, settings.exclude)
    return {session_id: describe_thread_exclusion(session_id, label) for session_id, label in labels.items()}
