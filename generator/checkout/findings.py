"""Checkout findings: the reads, symbols, write statuses and commits in a report, and their merging across imports.

The functions work on the report's JSON tree, so that unknown keys are preserved. The typed dictionaries below list
only the keys that this module uses.
"""

from collections import Counter, defaultdict
from typing import NotRequired, TypedDict, cast

from ..common.json_io import JsonObject
from ..schema.report import READ_DEPTHS

#: The values of `landed.state`, from the least informative to the most.
_LANDED_STATES = ("no_repository", "uncommitted", "unverified", "partial", "verified")


class _SymbolEntry(TypedDict):
    id: str
    level: int
    #: The read depth by agent.
    reads: dict[str, str]
    writes: list[str]


class _FileEntry(TypedDict):
    path: str
    total_symbols: int
    symbols_read: NotRequired[int]
    symbols_written: NotRequired[int]
    symbols: list[_SymbolEntry]


class _SymbolStatusEntry(TypedDict):
    id: str
    status: str


class _LandedEntry(TypedDict):
    state: str
    commits: NotRequired[list[str]]


class _WriteEntry(TypedDict):
    op: str
    status: str
    landed: _LandedEntry
    level: str
    outside_symbols: bool
    symbols: list[_SymbolStatusEntry]
    created: list[str]
    removed: list[str]


class _SpanEntry(TypedDict):
    i: int
    #: Pairs of a symbol ID and a read depth.
    read: NotRequired[list[list[str]]]
    read_count: NotRequired[int]


class _InstantEntry(TypedDict):
    kind: str
    t_ms: int
    sha: NotRequired[str | None]


class _CommitEntry(TypedDict):
    sha: str
    t_ms: int
    replaces: NotRequired[list[str]]


class _ProjectEntry(TypedDict):
    head: str | None


class _ExtrasFindings(TypedDict, total=False):
    checkout: bool
    reader: str | None
    notes: list[str]
    commits: list[_CommitEntry]
    absent_commits: list[str]
    subjects: dict[str, str]


class _ReportFindings(TypedDict):
    project: _ProjectEntry
    totals: dict[str, int]
    spans: list[_SpanEntry]
    instants: list[_InstantEntry]
    files: list[_FileEntry]
    writes: list[_WriteEntry]
    runshelf: _ExtrasFindings


#: A symbol's ID and its occurrence number, because overloads share an ID.
type _SymbolKey = tuple[str, int]


def get_max_depth(*depths: str) -> str:
    """Return the deepest of the read `depths`. An unknown value ranks lowest."""
    return max(depths, key=lambda depth: _get_rank(READ_DEPTHS, depth))


def update_symbol_counts(report_tree: JsonObject) -> None:
    """Recompute each symbol's `writes` in `report_tree`, and the counts of read and written symbols."""
    report = cast(_ReportFindings, report_tree)
    ops_by_symbol: dict[str, list[str]] = defaultdict(list)
    for write in report["writes"]:
        for symbol_id in [*(symbol["id"] for symbol in write["symbols"]), *write["removed"]]:
            ops_by_symbol[symbol_id].append(write["op"])
    totals = report["totals"]
    totals.update(symbols_read=0, symbols_read_full=0, symbols_written=0)
    for file in report["files"]:
        symbols = file["symbols"]
        if not symbols:
            continue
        for symbol in symbols:
            symbol["writes"] = list(ops_by_symbol.get(symbol["id"], []))
        file["symbols_read"] = sum(bool(symbol["reads"]) for symbol in symbols)
        file["symbols_written"] = sum(bool(symbol["writes"]) for symbol in symbols)
        totals["symbols_read"] += file["symbols_read"]
        totals["symbols_written"] += file["symbols_written"]
        totals["symbols_read_full"] += sum("full_body" in symbol["reads"].values() for symbol in symbols)


def merge_findings(stored_tree: JsonObject, incoming_tree: JsonObject, *, refresh: bool) -> None:
    """Merge the checkout findings of `stored_tree`, an earlier import of the same session, into `incoming_tree`.

    `incoming_tree` must already have the stored span IDs and all stored writes. Unknown values are always filled in.
    A known status or commit is replaced only with `refresh`.
    """
    if not (stored_tree.get("runshelf") or {}).get("checkout"):
        return
    stored = _fill_optional_keys(stored_tree)
    incoming_tree["writes"] = [_fill_write_keys(write) for write in incoming_tree["writes"]]
    incoming = cast(_ReportFindings, incoming_tree)
    has_new_findings = incoming["runshelf"].get("checkout", False)
    refresh = refresh and has_new_findings
    # Version 1, which has no `reader`, attributed writes to commits by their symbols, and often incorrectly.
    is_attribution_outdated = has_new_findings and not stored["runshelf"].get("reader")

    stored_writes = {write["op"]: write for write in stored["writes"]}
    current_symbol_ids = {symbol["id"] for file in incoming["files"] for symbol in file["symbols"]}
    for write in incoming["writes"]:
        if stored_write := stored_writes.get(write["op"]):
            _merge_write_status(stored_write, write, current_symbol_ids, refresh=refresh)
            _merge_landed(stored_write, write, refresh=refresh or is_attribution_outdated)
    _merge_span_reads(stored, incoming)
    _merge_notes(stored, incoming, refresh=refresh)

    # The first snapshot of the checkout takes precedence until the user requests a new one or the session continues.
    prefers_incoming = refresh or (has_new_findings and len(incoming["spans"]) > len(stored["spans"]))
    primary, secondary = (incoming, stored) if prefers_incoming else (stored, incoming)
    # A refreshed list has every file. One that is only in the stored list was deleted, and is kept for its symbols.
    files = _merge_files(primary["files"], [file for file in secondary["files"] if file["symbols"] or not refresh])
    incoming["totals"]["files"] = max(primary["totals"]["files"], len(files))
    incoming["totals"]["symbols"] = max(primary["totals"]["symbols"], sum(file["total_symbols"] for file in files))
    incoming["files"] = files
    incoming["project"]["head"] = primary["project"]["head"] or secondary["project"]["head"]

    _merge_commits(stored, incoming, refresh=refresh and incoming["project"]["head"] is not None)
    incoming["runshelf"]["checkout"] = True
    update_symbol_counts(incoming_tree)


def _fill_optional_keys(stored: JsonObject) -> _ReportFindings:
    """Return a shallow copy of `stored` with defaults for the keys that an edited report may omit."""
    files = [{"total_symbols": 0, "symbols": []} | file for file in stored.get("files", [])]
    for file in files:
        file["symbols"] = [{"reads": {}, "writes": []} | symbol for symbol in file["symbols"]]
    completed = stored | {
        "files": files,
        "writes": [_fill_write_keys(write) for write in stored.get("writes", [])],
        "instants": stored.get("instants", []),
        "totals": {"files": 0, "symbols": 0} | stored.get("totals", {}),
        "project": {"head": None} | stored["project"],
    }
    return cast(_ReportFindings, completed)


def _fill_write_keys(write: JsonObject) -> JsonObject:
    file_level_defaults = {"level": "file", "outside_symbols": False, "symbols": [], "created": [], "removed": []}
    return file_level_defaults | write


def _merge_write_status(
    stored: _WriteEntry, incoming: _WriteEntry, current_symbol_ids: set[str], *, refresh: bool
) -> None:
    stored_status = stored["status"]
    if stored["level"] == "symbol" and not refresh:
        new_statuses = {symbol["id"]: symbol["status"] for symbol in incoming["symbols"]}
        _copy_symbol_attribution(stored, incoming)
        for symbol in incoming["symbols"]:
            symbol["status"] = _choose_known(symbol["status"], new_statuses.get(symbol["id"], "unknown"))
    elif stored["level"] == "symbol" and incoming["level"] != "symbol":
        # The text before a write can be recovered from the disk only while the disk contains that write. The symbols
        # are kept, but their written text is now unknown.
        _copy_symbol_attribution(stored, incoming)
        for symbol in incoming["symbols"]:
            if symbol["id"] not in current_symbol_ids:
                symbol["status"] = "removed"
            elif symbol["status"] != "changed":
                symbol["status"] = "unknown"
        is_changed = any(symbol["status"] != "unknown" for symbol in incoming["symbols"])
        stored_status = "changed" if is_changed else "unknown"
    if refresh:
        incoming["status"] = _choose_known(incoming["status"], stored_status)
    else:
        incoming["status"] = _choose_known(stored_status, incoming["status"])


def _copy_symbol_attribution(source: _WriteEntry, target: _WriteEntry) -> None:
    target["level"] = source["level"]
    target["outside_symbols"] = source["outside_symbols"]
    target["symbols"] = [symbol.copy() for symbol in source["symbols"]]
    target["created"] = source["created"]
    target["removed"] = source["removed"]


def _merge_landed(stored: _WriteEntry, incoming: _WriteEntry, *, refresh: bool) -> None:
    """Keep the stored `landed`, unless the incoming one is more informative or, with `refresh`, had a repository."""
    stored_rank = _get_rank(_LANDED_STATES, stored["landed"]["state"])
    incoming_rank = _get_rank(_LANDED_STATES, incoming["landed"]["state"])
    if incoming_rank <= stored_rank and not (refresh and incoming_rank > 0):
        incoming["landed"] = stored["landed"]


def _merge_span_reads(stored: _ReportFindings, incoming: _ReportFindings) -> None:
    stored_reads = {span["i"]: span.get("read") for span in stored["spans"]}
    for span in incoming["spans"]:
        if stored_pairs := stored_reads.get(span["i"]):
            depths = _merge_depths(_to_depths(stored_pairs), _to_depths(span.get("read", [])))
            span["read"] = [[symbol_id, depth] for symbol_id, depth in depths.items()]
            span["read_count"] = len(depths)


def _merge_notes(stored: _ReportFindings, incoming: _ReportFindings, *, refresh: bool) -> None:
    # A note such as "Git is not installed" is obsolete once any import has read the repository.
    reports = [report for report in (stored, incoming) if report["project"]["head"]] or [stored, incoming]
    if refresh:
        reports = reports[-1:]
    notes = (note for report in reports for note in report["runshelf"].get("notes", []))
    incoming["runshelf"]["notes"] = list(dict.fromkeys(notes))


def _merge_files(primary: list[_FileEntry], secondary: list[_FileEntry]) -> list[_FileEntry]:
    """Return the union of both lists, sorted by path. `primary` takes precedence unless its entry lists no symbols."""
    files = {file["path"]: file for file in primary}
    for secondary_file in secondary:
        path = secondary_file["path"]
        file = files.get(path)
        if file is None or (secondary_file["symbols"] and not file["symbols"]):
            files[path] = secondary_file
        elif secondary_file["symbols"]:
            symbols = _merge_symbols(file["symbols"], secondary_file["symbols"])
            files[path] = file | {"symbols": symbols, "total_symbols": len(symbols)}
    return [files[path] for path in sorted(files)]


def _merge_symbols(primary: list[_SymbolEntry], secondary: list[_SymbolEntry]) -> list[_SymbolEntry]:
    """Return `primary` with the reads of both lists.

    A symbol that is only in `secondary` is inserted after its predecessor if it or a descendant was read or written.
    """
    symbols = _index_symbols(primary)
    insertions: dict[_SymbolKey | None, list[_SymbolEntry]] = defaultdict(list)
    previous_key = None
    for index, (key, symbol) in enumerate(_index_symbols(secondary).items()):
        if key in symbols:
            reads = _merge_depths(symbols[key]["reads"], symbol["reads"])
            symbols[key] = symbols[key] | {"reads": dict(sorted(reads.items()))}
            previous_key = key
        elif _is_subtree_touched(secondary, index):
            insertions[previous_key].append(symbol)
    merged = insertions[None]
    for key, symbol in symbols.items():
        merged += [symbol, *insertions[key]]
    return merged


def _index_symbols(symbols: list[_SymbolEntry]) -> dict[_SymbolKey, _SymbolEntry]:
    id_counts: Counter[str] = Counter()
    symbols_by_key = {}
    for symbol in symbols:
        id_counts[symbol["id"]] += 1
        symbols_by_key[symbol["id"], id_counts[symbol["id"]]] = symbol
    return symbols_by_key


def _is_subtree_touched(symbols: list[_SymbolEntry], root_index: int) -> bool:
    """Return whether `symbols[root_index]` or a descendant was read or written. `symbols` is in depth-first order."""
    for index in range(root_index, len(symbols)):
        symbol = symbols[index]
        if index > root_index and symbol["level"] <= symbols[root_index]["level"]:
            break
        if symbol["reads"] or symbol["writes"]:
            return True
    return False


def _merge_commits(stored: _ReportFindings, incoming: _ReportFindings, *, refresh: bool) -> None:
    """Merge commit instants, `commits`, `absent_commits` and `subjects`.

    With `refresh`, a stored commit is kept only if a write still refers to it.
    """
    all_instants = [*stored["instants"], *incoming["instants"]]
    commit_instants = {instant.get("sha"): instant for instant in all_instants if instant["kind"] == "commit"}
    other_instants = [instant for instant in incoming["instants"] if instant["kind"] != "commit"]
    incoming["instants"] = other_instants + sorted(commit_instants.values(), key=lambda instant: instant["t_ms"])

    stored_extras, extras = stored["runshelf"], incoming["runshelf"]
    landed_shas = {sha for write in incoming["writes"] for sha in write["landed"].get("commits", [])}
    commits = {commit["sha"]: commit for commit in extras["commits"]}
    for commit in stored_extras.get("commits", []):
        if commit["sha"] in landed_shas or not refresh:
            commits.setdefault(commit["sha"], commit)
    replaced_prefixes = tuple(sha for commit in commits.values() for sha in commit.get("replaces", []))
    kept_shas = [sha for sha in commits if sha in landed_shas or not sha.startswith(replaced_prefixes)]
    extras["commits"] = sorted((commits[sha] for sha in kept_shas), key=lambda commit: commit["t_ms"])

    stored_absent_shas = [] if refresh else stored_extras.get("absent_commits", [])
    extras["absent_commits"] = [
        absent_sha
        for absent_sha in dict.fromkeys([*stored_absent_shas, *extras["absent_commits"]])
        if not any(sha.startswith(absent_sha) for sha in (*commits, *replaced_prefixes))
    ]

    # `subjects` is from version 1. An entry is kept only while nothing else gives the subject of its commit.
    subjects = stored_extras.get("subjects", {})
    extras.pop("subjects", None)
    if needed_shas := (landed_shas & subjects.keys()) - commit_instants.keys() - commits.keys():
        extras["subjects"] = {sha: subjects[sha] for sha in sorted(needed_shas)}


def _to_depths(pairs: list[list[str]]) -> dict[str, str]:
    return {pair[0]: pair[1] for pair in pairs}


def _merge_depths(first: dict[str, str], second: dict[str, str]) -> dict[str, str]:
    return first | {key: get_max_depth(depth, first.get(key, depth)) for key, depth in second.items()}


def _choose_known(status: str, fallback: str) -> str:
    return fallback if status == "unknown" else status


def _get_rank(order: tuple[str, ...], value: str) -> int:
    return order.index(value) if value in order else 0
