"""Add the reads and writes of an ambits journal to a report that was already compared with its checkout."""

from collections import Counter, defaultdict
from collections.abc import Iterator

from msgspec import structs

from ..assembler.derived_fields import update_derived_fields
from ..common.json_io import JsonObject
from ..common.timestamps import parse_iso_timestamp
from .attribution import PendingWrite
from .findings import get_max_depth, update_symbol_counts
from .journal import Journal, JournalRead, JournalWrite
from .journal_hashes import CheckoutHashes
from .snapshot import Checkout

#: The version of ambits's attribution rules that a write from the log is equivalent to.
_LOG_RULES_VERSION = 3


class JournalFindings:
    """The `journal` of one session, with its paths and symbol IDs resolved in `checkout`, whose hashes are `hashes`."""

    def __init__(self, journal: Journal, checkout: Checkout, hashes: CheckoutHashes) -> None:
        self._checkout, self._hashes = checkout, hashes
        self._writes = list(filter(None, map(self._resolve_write, journal.writes.values())))
        reads = {(checkout.scope + symbol_id, agent): read for (symbol_id, agent), read in journal.reads.items()}
        new_ids = self._find_renames({symbol_id: read for (symbol_id, agent), read in reads.items() if agent is None})
        renamed_journal = Journal()
        for (symbol_id, agent), read in reads.items():
            renamed_journal.add_read(new_ids.get(symbol_id, symbol_id), agent, read)
        self._reads = renamed_journal.reads
        symbol_hashes = [(symbol_id, read.hash) for (symbol_id, _), read in self._reads.items()]
        symbol_hashes += [pair for write in self._writes for pair in write.symbol_hashes]
        self._comparable_suffixes = hashes.find_comparable_suffixes(symbol_hashes)

    def list_paths(self) -> set[str]:
        """Return the checkout's files that the journal's reads and writes concern."""
        paths = {symbol_id.partition("::")[0] for symbol_id, _ in self._reads if self._hashes.has_symbol(symbol_id)}
        return paths | {write.file for write in self._writes if write.file in self._checkout.files}

    def apply_to(self, report: JsonObject) -> dict[str, PendingWrite]:
        """Update the `report` tree, which lists the symbols of `list_paths`. Return the writes that its log lacks."""
        self._apply_reads(report)
        pending_writes = dict(self._apply_writes(report))
        update_derived_fields(report)
        update_symbol_counts(report)
        return pending_writes

    def _resolve_write(self, write: JournalWrite) -> JournalWrite | None:
        scope = self._checkout.scope
        path = self._checkout.resolve_path(scope + write.file)
        if path is None:
            return None
        return structs.replace(
            write,
            file=path,
            symbol_hashes=[(scope + symbol_id, symbol_hash.lower()) for symbol_id, symbol_hash in write.symbol_hashes],
            created=[scope + symbol_id for symbol_id in write.created],
            removed=[scope + symbol_id for symbol_id in write.removed],
            file_hash=write.file_hash and write.file_hash.lower(),
        )

    def _find_renames(self, reads: dict[str, JournalRead]) -> dict[str, str]:
        """Return the new ID of each fully read symbol in `reads` whose text the checkout has under one other ID."""
        lost_hashes = {
            symbol_id: read.hash
            for symbol_id, read in reads.items()
            if read.depth == "full_body" and not self._hashes.has_symbol(symbol_id)
        }
        lost_counts = Counter(lost_hashes.values())
        new_ids = {}
        for symbol_id, symbol_hash in lost_hashes.items():
            candidates = self._hashes.symbol_ids_by_hash.get(symbol_hash, [])
            if lost_counts[symbol_hash] == len(candidates) == 1:
                own_read = reads.get(candidates[0])
                if own_read is None or own_read.hash != symbol_hash:
                    new_ids[symbol_id] = candidates[0]
        return new_ids

    def _apply_reads(self, report: JsonObject) -> None:
        main_agent = report["session_id"]
        reads_by_symbol: dict[str, dict[str, JournalRead]] = defaultdict(dict)
        for (symbol_id, agent), read in self._reads.items():
            if agent is not None:
                reads_by_symbol[symbol_id][agent] = read
        logged_reads = _LoggedReads(report)
        reading_agents = set()
        for symbol in (symbol for file in report["files"] for symbol in file["symbols"]):
            symbol_id, depths = symbol["id"], symbol["reads"]
            for agent, read in reads_by_symbol.get(symbol_id, {}).items():
                is_latest = read.time_ms > 0 and read.time_ms >= logged_reads.get_last_time_ms(symbol_id, agent)
                depths[agent] = read.depth if is_latest else get_max_depth(read.depth, depths.get(agent, read.depth))
            if symbol_id not in reads_by_symbol and (anonymous_read := self._reads.get((symbol_id, None))):
                depths[main_agent] = get_max_depth(anonymous_read.depth, depths.get(main_agent, "unseen"))
            symbol["reads"] = {agent: depth for agent, depth in sorted(depths.items()) if depth != "unseen"}
            reading_agents |= symbol["reads"].keys()
        for agent in sorted(reading_agents - {agent["id"] for agent in report["agents"]}):
            report["agents"].append({"id": agent, "label": agent, "parent": main_agent})

    def _apply_writes(self, report: JsonObject) -> Iterator[tuple[str, PendingWrite]]:
        logged_writes = {write["op"]: write for write in report["writes"]}
        span_ids = {extras["id"]: extras["i"] for extras in report["runshelf"]["spans"]}
        for write in self._writes:
            findings = self._compare_write(write)
            if (logged_write := logged_writes.get(write.op)) is None:
                entry: JsonObject = {"op": write.op, "agent": write.agent, "tool": write.tool, "file": write.file}
                entry |= findings | {"landed": {"state": "no_repository"}, "time": write.time}
                report["writes"].append(entry | {"span": span_ids.get(write.op)})
                if time_ms := parse_iso_timestamp(write.time):
                    hashes = [write.file_hash] if write.file_hash else [pair[1] for pair in write.symbol_hashes]
                    yield write.op, PendingWrite(write.file, time_ms // 1000, [], hashes=hashes)
                continue
            # The log's text can still decide a status that no hash does.
            is_log_better = findings["status"] == "unknown" and logged_write["status"] != "unknown"
            if write.rules_version >= _LOG_RULES_VERSION and not is_log_better:
                logged_write |= findings

    def _compare_write(self, write: JournalWrite) -> JsonObject:
        """Return the keys of a report's write that describe the symbols and the status of `write`."""
        symbols = []
        for symbol_id, symbol_hash in write.symbol_hashes:
            status = self._hashes.compute_symbol_status(symbol_id, symbol_hash, self._comparable_suffixes)
            symbols.append({"id": symbol_id, "status": status})
        statuses = {symbol["status"] for symbol in symbols}
        if self._checkout.is_missing(write.file):
            status = "removed"
        elif write.file_hash:
            status = self._hashes.compute_file_status(write.file, write.file_hash)
        elif write.level == "file" or not statuses or "unknown" in statuses:
            status = "unknown"
        else:
            status = "current" if statuses == {"current"} else "changed"
        return {
            "status": status,
            "level": write.level,
            "outside_symbols": write.outside_symbols,
            "symbols": symbols,
            "created": write.created,
            "removed": write.removed,
        }


class _LoggedReads:
    """The times at which the calls in the `report` tree read each symbol."""

    def __init__(self, report: JsonObject) -> None:
        #: By symbol ID, agent, and whether the read included the whole body.
        self._times_ms: dict[tuple[str, str, bool], int] = {}
        for span in sorted(report["spans"], key=lambda span: span["start_ms"]):
            for symbol_id, depth in span["read"]:
                self._times_ms[symbol_id, span["agent"], depth == "full_body"] = span["start_ms"]

    def get_last_time_ms(self, symbol_id: str, agent: str) -> int:
        """Return when `agent` last read `symbol_id`, or 0. A full read of a symbol includes its descendants."""
        time_ms = self._times_ms.get((symbol_id, agent, False), 0)
        while "::" in symbol_id:
            time_ms = max(time_ms, self._times_ms.get((symbol_id, agent, True), 0))
            symbol_id = symbol_id.rpartition("/")[0]
        return time_ms
