"""The one place that decides which sessions are published, from site.toml, draft notes and threads."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path

from msgspec import structs

from ..analysis.history_records import hash_name, read_history_records
from ..analysis.threads import SessionHistory, find_excluded_by_thread, find_threads
from ..common.cache import compute_cache_key
from ..config.exclusions import describe_excluded_ids, reject_mistyped_ids
from ..config.settings import Settings, get_id_spellings
from .records import CatalogEntry, Note, SessionSelection
from .sessions import SessionNotes

_NO_NOTES = SessionNotes()


class PublicationPolicy:
    """Applies the rules of `settings` and the session notes among `notes`, which are keyed by file path."""

    def __init__(self, settings: Settings, notes: Mapping[str, Note]) -> None:
        self._content_directory = Path(settings.content)
        self._inclusions = settings.include
        self._notes_by_session: dict[str, list[Note]] = defaultdict(list)
        #: For each excluded session name, where it was written.
        self._rule_locations = describe_excluded_ids(settings)
        draft_names = set()
        for path, note in notes.items():
            if not note.session:
                continue
            name = note.session.strip()
            self._notes_by_session[name].append(note)
            if note.draft:
                draft_names.add(name)
                self._rule_locations[name] = f"{path}: session"
        #: The rules of site.toml, plus the sessions of draft notes.
        self.exclusions = structs.replace(settings.exclude, sessions=(*settings.exclude.sessions, *sorted(draft_names)))

    def is_excluded(self, entry: CatalogEntry) -> bool:
        """Return whether a rule matches the document `entry` itself, regardless of its thread."""
        if not self.exclusions:
            return False
        matches_before_screening = self.exclusions.is_excluded(entry.unscreened_id, *entry.unscreened_projects)
        return matches_before_screening or self.exclusions.is_excluded(entry.session_id, entry.project)

    def is_selected(self, entry: CatalogEntry) -> bool:
        """Return whether site.toml has no `[include]` table, or one of its rules matches the document `entry`."""
        return self._inclusions is None or bool(self.find_inclusion_rules(entry))

    def find_inclusion_rules(self, entry: CatalogEntry) -> list[str]:
        """Return the entries of `[include]` that match the document `entry`."""
        if self._inclusions is None:
            return []
        projects = (entry.unscreened_projects[0], entry.project)
        return self._inclusions.find_matching_rules(entry.unscreened_id, projects, entry.metadata.labels)

    def get_session_notes(self, entry: CatalogEntry) -> SessionNotes:
        """Return the notes that refer to the session of `entry`."""
        if not self._notes_by_session:
            return _NO_NOTES
        notes = [note for name in get_session_names(entry) for note in self._notes_by_session.get(name, ())]
        title = next((note.title for note in notes if note.title), None)
        tags = dict.fromkeys(tag for note in notes for tag in note.tags)
        return SessionNotes(title, tuple(tags), tuple(notes))

    def select_sessions(
        self,
        entries: Sequence[CatalogEntry],
        read_histories: Callable[[], list[SessionHistory]],
        cached_selection: SessionSelection,
    ) -> SessionSelection:
        """Decide which sessions of `entries` are excluded, and group the others into threads.

        `read_histories` returns the history of each entry. It is not called if `cached_selection` has the same inputs,
        so a command that finds nothing changed opens no history.
        """
        exclusions = self.exclusions
        records = []
        if exclusions:
            stored_ids = [entry.unscreened_id for entry in entries if entry.has_history]
            records = list(read_history_records(self._content_directory, skipped_ids=stored_ids))
        identities = [(entry.digest, entry.unscreened_id, entry.unscreened_projects) for entry in entries]
        input_key = compute_cache_key(identities, self._inclusions, exclusions, records)
        if input_key == cached_selection.input_key:
            return cached_selection

        # Histories use unscreened IDs, as do `forked_from` and site.toml.
        screened_ids = {entry.unscreened_id: entry.session_id for entry in entries}
        histories = read_histories()
        selection = SessionSelection(input_key)
        excluded_ids = selection.excluded_ids
        excluded_ids.update(entry.session_id for entry in entries if self.is_excluded(entry))
        if exclusions:
            rule_hashes = set(map(hash_name, exclusions.describe_rules()))
            id_hashes = selection.excluded_id_hashes
            id_hashes.update(id_hash for id_hash, record in records if not rule_hashes.isdisjoint(record.names))
            # A version 1 document has no directory names, so only its history record shows that a pattern matched.
            excluded_ids.update(screened_ids[name] for name in screened_ids if hash_name(name) in id_hashes)
            matched_ids = {name for name in screened_ids if screened_ids[name] in excluded_ids}
            for name, relative in find_excluded_by_thread(histories, matched_ids, records, exclusions).items():
                selection.excluded_by_thread[screened_ids[name]] = screened_ids.get(relative, relative)
            excluded_ids.update(selection.excluded_by_thread)
        # A session that is merely unselected does not exclude its thread, so this comes after the thread exclusions.
        selected_ids = {entry.session_id for entry in entries if self.is_selected(entry)}
        unselected_ids = set(screened_ids.values()) - selected_ids - excluded_ids
        excluded_ids.update(unselected_ids)
        for thread in find_threads(histories):
            thread_ids = [screened_ids[name] for name in thread]
            published_ids = [session_id for session_id in thread_ids if session_id not in excluded_ids]
            if unselected_id := next(filter(unselected_ids.__contains__, thread_ids), None):
                selection.unselected_relatives.update(dict.fromkeys(published_ids, unselected_id))
            if len(published_ids) > 1:
                selection.threads.append(published_ids)
        return selection

    def reject_mistyped_rules(self, entries: Iterable[CatalogEntry], published_ids: Iterable[str]) -> None:
        """Raise `Refusal` if an excluded name matches none of `entries` but resembles one of `published_ids`."""
        if self._rule_locations:
            valid_names = {name for entry in entries for name in get_session_names(entry)}
            reject_mistyped_ids(self._rule_locations, valid_names=valid_names, included_ids=published_ids)


def get_session_names(entry: CatalogEntry) -> list[str]:
    """Return every name by which a note or site.toml can refer to the session of `entry`."""
    return list(dict.fromkeys([*get_id_spellings(entry.unscreened_id), entry.session_id]))
