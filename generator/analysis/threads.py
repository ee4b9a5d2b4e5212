"""Threads: groups of sessions that share history because one resumes or forks another.

Two sessions share history if both contain a prompt or call with the same ID and start time, or if one names the other
in `forked_from`. An equal ID alone is not sufficient, because some clients start every session at `call_1`.
"""

import hashlib
from array import array
from bisect import bisect_left, insort
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from itertools import chain
from typing import TYPE_CHECKING

from msgspec import Struct

from ..config.settings import ExclusionSettings
from .history_records import HistoryRecord, hash_name

if TYPE_CHECKING:
    from ..schema.report import Report

#: The approximate number of keys that are counted at once. It bounds the memory use.
_KEY_BATCH_SIZE = 50_000


class SessionHistory(Struct, frozen=True, array_like=True, gc=False):
    """The data that determines a session's thread, in a form that is small enough to cache."""

    session_id: str
    forked_from: str | None = None
    #: The start times of the first and the last prompt or call.
    first_ms: int = 0
    last_ms: int = 0
    #: The `compute_step_key` of each prompt and call, as a sorted array of unsigned 64-bit integers.
    packed_keys: bytes = b""

    def get_keys(self) -> array[int]:
        """Return the sorted step and session keys. Two sessions share history exactly if they have a common key."""
        keys = array("Q", self.packed_keys)
        for session_id in {self.session_id, self.forked_from or self.session_id}:
            insort(keys, _hash_to_key(f"session {session_id}"))
        return keys


def compute_step_key(step_id: str, start_ms: int) -> int:
    """Return a 64-bit key that is equal for all copies of the prompt, call or response `step_id` at `start_ms`."""
    return _hash_to_key(f"{start_ms} {step_id}")


def build_session_history(report: Report) -> SessionHistory:
    """Return the data of `report` that determines its thread."""
    extras = report.runshelf
    start_times = {span.i: span.start_ms for span in report.spans if span.start_ms > 0}
    # If the log has no timestamps, the report's are synthetic, and can be equal in unrelated sessions.
    steps = extras.spans if extras and "times" not in extras.gaps else []
    keys = {compute_step_key(step.id, start_times[step.i]) for step in steps if step.id and step.i in start_times}
    return SessionHistory(
        session_id=report.session_id,
        forked_from=extras.forked_from if extras else None,
        first_ms=min(start_times.values(), default=0),
        last_ms=max(start_times.values(), default=0),
        packed_keys=array("Q", sorted(keys)).tobytes(),
    )


def find_threads(histories: Sequence[SessionHistory]) -> list[list[str]]:
    """Return the session IDs of each thread in `histories` that has several sessions, the original session first."""
    # A union-find structure.
    parents = {history.session_id: history.session_id for history in histories}

    def find_root(session_id: str) -> str:
        while parents[session_id] != session_id:
            parents[session_id] = parents[parents[session_id]]
            session_id = parents[session_id]
        return session_id

    for first, second in _iter_intersecting_pairs([history.get_keys() for history in histories]):
        parents[find_root(histories[first].session_id)] = find_root(histories[second].session_id)

    def get_sort_key(history: SessionHistory) -> tuple[bool, int, int, int, str]:
        # A resumed session starts at the same time as the session that it repeats, and ends later.
        is_fork = history.forked_from in parents and history.forked_from != history.session_id
        return is_fork, history.first_ms, history.last_ms, len(history.packed_keys), history.session_id

    threads: dict[str, list[str]] = defaultdict(list)
    for session_id in dict.fromkeys(history.session_id for history in sorted(histories, key=get_sort_key)):
        threads[find_root(session_id)].append(session_id)
    return [thread for thread in threads.values() if len(thread) > 1]


def find_excluded_by_thread(
    histories: Sequence[SessionHistory],
    excluded_ids: Collection[str],
    records: Iterable[tuple[str, HistoryRecord]],
    exclusions: ExclusionSettings,
) -> dict[str, str]:
    """Return the sessions of `histories` that share history with an excluded session, unless `exclusions` allows them.

    `excluded_ids` are the sessions that are excluded directly. `records` stand for sessions whose documents are not
    available. The result maps each session ID to a description of the excluded session that it is connected to.
    """
    labels_by_hash = {hash_name(name): label for name, label in exclusions.describe_rules().items()}
    excluded: list[tuple[str, array[int]]] = []
    # Keyed by an index into `histories`, or by the name of a record.
    candidates: dict[int | str, array[int]] = {}
    for index, history in enumerate(histories):
        if history.session_id in excluded_ids:
            excluded.append((history.session_id, history.get_keys()))
        else:
            candidates[index] = history.get_keys()
        if history.forked_from and exclusions.is_excluded(history.forked_from):
            excluded.append((history.forked_from, SessionHistory(history.forked_from).get_keys()))
    for record_name, record in records:
        if matching_hashes := labels_by_hash.keys() & record.names:
            excluded.append((labels_by_hash[min(matching_hashes)], record.unpack_keys()))
        else:
            candidates[record_name] = record.unpack_keys()
    return {
        histories[candidate].session_id: label
        for candidate, label in _iter_connected(excluded, candidates)
        if isinstance(candidate, int) and not exclusions.is_allowed(histories[candidate].session_id)
    }


def describe_thread_exclusion(session_id: str, label: str) -> str:
    """Return the warning for the item (`session_id`, `label`) of `find_excluded_by_thread`."""
    return (
        f"session {session_id} shares history with {label}, so it is excluded too; "
        "to include it, add its ID to `exclude.allow`"
    )


def _iter_connected[Name](
    sources: list[tuple[str, array[int]]], candidates: dict[Name, array[int]]
) -> Iterator[tuple[Name, str]]:
    """Yield each of `candidates` that common keys connect to one of `sources`, with the label of that source.

    This is a breadth-first search. It removes the yielded items from `candidates`.
    """
    while sources:
        labels_by_key = {key: label for label, keys in sorted(sources, reverse=True) for key in keys}
        sources = []
        for name in [name for name, keys in candidates.items() if not labels_by_key.keys().isdisjoint(keys)]:
            keys = candidates.pop(name)
            label = min(labels_by_key[key] for key in keys if key in labels_by_key)
            sources.append((label, keys))
            yield name, label


def _iter_intersecting_pairs(key_arrays: list[array[int]]) -> Iterator[tuple[int, int]]:
    """Yield index pairs of sorted `key_arrays` that have a common key: enough pairs to connect all that do."""
    batch_count = sum(map(len, key_arrays)) // _KEY_BATCH_SIZE + 1
    repeated_keys: set[int] = set()
    for batch in range(batch_count):
        # The keys are hashes, so equal ranges of the key space contain about equally many.
        low, high = (batch << 64) // batch_count, ((batch + 1) << 64) // batch_count
        slices = (keys[bisect_left(keys, low) : bisect_left(keys, high)] for keys in key_arrays)
        repeated_keys.update(key for key, count in Counter(chain.from_iterable(slices)).items() if count > 1)
    first_index_by_key: dict[int, int] = {}
    for index, keys in enumerate(key_arrays):
        for first_index in {first_index_by_key.setdefault(key, index) for key in repeated_keys.intersection(keys)}:
            yield index, first_index


def _hash_to_key(text: str) -> int:
    return int.from_bytes(hashlib.blake2b(text.encode(errors="surrogatepass"), digest_size=8).digest())
