"""Find, parse and fold the journals that ambits keeps of a session's reads and writes. Nothing is written."""

import os
import re
from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Annotated, Literal, NamedTuple

from msgspec import Meta, Struct

from ..common.errors import Refusal, prefix_errors
from ..common.json_io import JsonObject
from ..readers.jsonl import iter_records
from ..readers.sidecars import is_file_inside
from ..readers.values import parse_integer, try_convert
from .findings import get_max_depth

_SCHEMA_VERSIONS = (1, 2, 3)
_JOURNAL_NAME = re.compile(r"(?P<session_id>[^.]+)(?P<suffix>\..+)?\.ndjson")

ContentHash = Annotated[str, Meta(pattern=r"^b3:[0-9a-fA-F]{64}$")]


class _ReadRecord(Struct):
    sym: str
    h: ContentHash
    d: Literal["unseen", "name_only", "overview", "signature", "full_body"]
    a: str | None = None
    t: int | None = None


class JournalWrite(
    Struct,
    rename={"rules_version": "av", "agent": "a", "time": "t", "symbol_hashes": "syms", "file_hash": "fh"},
):
    """A `write` record. `file` is relative to the project, and the symbols are given by ID."""

    op: str
    rules_version: int
    agent: str
    time: str
    tool: str
    file: str
    level: Literal["symbol", "file"]
    outside_symbols: bool = False
    #: Each innermost changed symbol with its hash after the write.
    symbol_hashes: list[tuple[str, str]] = []
    removed: list[str] = []
    created: list[str] = []
    #: The hash of the whole file after the write, if the call gave all of its text.
    file_hash: str | None = None


class JournalRead(NamedTuple):
    """The folded reads of one symbol. `time_ms` is 0 if the journal has no times."""

    hash: str
    depth: str
    time_ms: int


@dataclass
class Journal:
    """The folded records of one or more journal files."""

    #: By symbol ID and agent. The entry with the agent None combines all reads of the symbol.
    reads: dict[tuple[str, str | None], JournalRead] = field(default_factory=dict)
    #: By `op`.
    writes: dict[str, JournalWrite] = field(default_factory=dict)

    def add_read(self, symbol_id: str, agent: str | None, read: JournalRead) -> None:
        """Fold `read` into the entry for `symbol_id` and `agent`. An older read of other content is discarded."""
        entry = self.reads.get((symbol_id, agent), read)
        if entry.hash == read.hash:
            read = JournalRead(read.hash, get_max_depth(entry.depth, read.depth), max(entry.time_ms, read.time_ms))
        if read.time_ms >= entry.time_ms:
            self.reads[symbol_id, agent] = read

    def add_write(self, write: JournalWrite) -> None:
        """Add `write`, unless one with its `op` and at least its `rules_version` is present."""
        if write.op not in self.writes or write.rules_version > self.writes[write.op].rules_version:
            self.writes[write.op] = write


class JournalDirectory:
    """The journals of the directory `project`. `state_directory` is the value of `--state-dir`."""

    def __init__(self, project: Path, state_directory: Path | None) -> None:
        if configured_directory := state_directory or os.environ.get("AMBITS_STATE_DIR"):
            self._root = Path(configured_directory)
            self._directory = self._root / "coverage"
        else:
            self._root = project
            # ambits would move the directory from its earlier location.
            is_moved = os.path.lexists(project / ".ambits" / "coverage")
            self._directory = project / (".ambits" if is_moved else ".ambit") / "coverage"

    @cached_property
    def paths_by_session(self) -> dict[str, list[Path]]:
        """The files of each session's journal, in the order in which they are folded."""
        paths_by_session = defaultdict(list)
        with suppress(OSError):
            matches = filter(None, (_JOURNAL_NAME.fullmatch(path.name) for path in self._directory.iterdir()))
            for match in sorted(matches, key=lambda match: (bool(match["suffix"]), match[0])):
                if is_file_inside(path := self._directory / match[0], self._root):
                    paths_by_session[match["session_id"]].append(path)
        return dict(paths_by_session)

    def load_journal(self, session_id: str, warnings: list[str]) -> Journal:
        """Return the journal of `session_id`, which is empty if there is none. A skipped file adds to `warnings`."""
        journal = Journal()
        for path in self.paths_by_session.get(session_id, ()):
            try:
                with prefix_errors(path):
                    file_journal = _fold_file(path)
            except Refusal as error:
                warnings.append(f"{error}; the session is read without this journal")
                continue
            for (symbol_id, agent), read in file_journal.reads.items():
                journal.add_read(symbol_id, agent, read)
            for write in file_journal.writes.values():
                journal.add_write(write)
        return journal


def _fold_file(path: Path) -> Journal:
    """Return the folded records of `path`, skipping invalid lines. Raises `Refusal` for an unknown schema version."""
    journal, time_ms = Journal(), 0
    for record in iter_records(path, JsonObject, {}):
        kind = record.get("kind")
        if kind == "header" and (version := parse_integer(record.get("schema_version"))) not in _SCHEMA_VERSIONS:
            raise Refusal(f"its schema_version is {version}, and Runshelf reads versions 1 to {_SCHEMA_VERSIONS[-1]}")
        if kind == "read" and (read := try_convert(record, _ReadRecord)):
            time_ms = max(time_ms, read.t or 0)
            for agent in {None, read.a}:
                journal.add_read(read.sym, agent, JournalRead(read.h.lower(), read.d, time_ms))
        elif kind == "write" and (write := try_convert(record, JournalWrite)):
            journal.add_write(write)
    return journal
