"""History records: the thread keys that `import` stores for each session that it reads.

They let an excluded session exclude its thread even after its log and its document are deleted. A record contains only
hashes, so an excluded session leaves no text behind, not even its ID.

Each session has one file under `.runshelf/_history/`, named by the hash of its ID:

    {"version": 1, "names": ["5d41402abc4b2a76", …], "keys": "<base64>"}
"""

import hashlib
from array import array
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Literal

from msgspec import Struct

from ..common.errors import prefix_errors
from ..common.filesystem import write_file_atomically
from ..common.json_io import convert_tree, parse_json, serialize_json

_HISTORY_DIRECTORY = Path(".runshelf", "_history")
#: The file name suffix of the record of a session that `[exclude]` matched.
_EXCLUDED_SUFFIX = ".excluded"
_KEY_BYTES = 8


class HistoryRecord(Struct, frozen=True):
    """The stored form of one session's thread keys."""

    version: Literal[1]
    #: The `hash_name` of each rule that excludes it: the spellings of its ID, and the patterns that match its project.
    names: list[str]
    #: The result of `SessionHistory.get_keys`, as packed 64-bit integers.
    keys: bytes

    def unpack_keys(self) -> array[int]:
        """Return `keys` as integers, ignoring an incomplete last key."""
        return array("Q", self.keys[: len(self.keys) // _KEY_BYTES * _KEY_BYTES])


def hash_name(name: str) -> str:
    """Return a 16-digit hexadecimal hash of `name`, which is a session ID or an exclusion rule."""
    return hashlib.blake2b(name.encode(errors="surrogatepass"), digest_size=8).hexdigest()


def read_history_records(
    content_directory: Path, *, skipped_ids: Collection[str] = ()
) -> Iterator[tuple[str, HistoryRecord]]:
    """Yield (hash of the session ID, record) for each record under `content_directory`.

    The records of `skipped_ids` are omitted, unless they are marked as excluded.
    """
    skipped_names = set(map(hash_name, skipped_ids))
    for path in sorted((content_directory / _HISTORY_DIRECTORY).glob("[0-9a-f]*")):
        if path.name not in skipped_names:
            yield path.stem, _read_record(path)


def write_history_record(
    content_directory: Path, session_id: str, names: Collection[str], keys: array[int], *, excluded: bool
) -> None:
    """Store the rule `names` and the thread `keys` of `session_id`, marked as `excluded` or not.

    Previously stored keys are preserved, because a log can lose its beginning.
    """
    included_path = content_directory / _HISTORY_DIRECTORY / hash_name(session_id)
    excluded_path = included_path.with_suffix(_EXCLUDED_SUFFIX)
    stored_records = {path: _read_record(path) for path in (included_path, excluded_path) if path.is_file()}
    merged_keys = set(keys).union(*(record.unpack_keys() for record in stored_records.values()))
    record = HistoryRecord(1, sorted(set(map(hash_name, names))), array("Q", sorted(merged_keys)).tobytes())
    path, obsolete_path = (excluded_path, included_path) if excluded else (included_path, excluded_path)
    with prefix_errors(path):
        if stored_records.get(path) != record:
            write_file_atomically(path, serialize_json(record) + b"\n")
        obsolete_path.unlink(missing_ok=True)


def _read_record(path: Path) -> HistoryRecord:
    with prefix_errors(path):
        return convert_tree(parse_json(path.read_bytes()), HistoryRecord)
