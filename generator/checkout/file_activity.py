"""One session's reads and writes of each file, compared with the files of a checkout and stored in its report."""

from collections import defaultdict
from dataclasses import dataclass

from ..assembler.session import AssembledSession
from ..common.filesystem import decode_file_name
from ..common.json_io import JsonObject
from .findings import get_max_depth, update_symbol_counts
from .read_coverage import DisplayedLines, ReadCoverage, extract_displayed_lines
from .snapshot import Checkout
from .symbols.grammars import Grammar
from .symbols.outline import Outline, SourceSymbol
from .symbols.scan import FileCounts
from .write_status import LoggedEdit, compute_file_status, compute_symbol_statuses, find_symbol_changes


@dataclass
class _FileEvent:
    """A call that names one file. It displayed lines of the file, wrote it (`edit` and `write`), or did neither."""

    span: JsonObject
    displayed: DisplayedLines | None = None
    edit: LoggedEdit | None = None
    write: JsonObject | None = None

    @property
    def text_before(self) -> bytes | None:
        if self.edit:
            return self.edit.before
        return self.displayed.full_text if self.displayed else None

    @property
    def text_after(self) -> bytes | None:
        return self.edit.after if self.edit else self.text_before


class FileActivityAnalyzer:
    """Stores the reads and writes of `session` in its report.

    The symbols of `journal_paths` are listed even if the log has no read or write of them.
    Call `analyze_file` for each of `touched_paths`, which are relative to `checkout`, and then `store_file_list`.
    """

    def __init__(self, session: AssembledSession, checkout: Checkout, journal_paths: set[str]) -> None:
        self._report, self._checkout, self._journal_paths = session.report, checkout, journal_paths
        self._events_by_path = _collect_file_events(session, checkout)
        for path in journal_paths:
            self._events_by_path.setdefault(path, [])
        self._symbol_entries_by_path: dict[str, list[JsonObject]] = {}
        self.touched_paths = sorted(self._events_by_path)

    def analyze_file(self, path: str, grammar: Grammar | None, text: bytes | None, outline: Outline | None) -> None:
        """Store the write statuses and read depths of the file `path`, whose `text` and `outline` are from the disk."""
        events, is_missing = self._events_by_path[path], self._checkout.is_missing(path)
        id_prefix = f"{decode_file_name(path)}::"
        _restore_texts(events, text)

        for event in events:
            if not (event.edit and event.write):
                continue
            write, changes = event.write, find_symbol_changes(event.edit, grammar)
            statuses = compute_symbol_statuses(changes, outline, is_file_missing=is_missing) if changes else {}
            write["status"] = compute_file_status(event.edit, statuses, text, is_file_missing=is_missing)
            if changes:
                write["level"] = "symbol"
                write["outside_symbols"] = changes.has_changes_outside_symbols
                write["symbols"] = [{"id": id_prefix + name, "status": statuses[name]} for name in sorted(statuses)]
                write["created"] = [id_prefix + name for name in sorted(changes.created)]
                write["removed"] = [id_prefix + name for name in sorted(changes.removed)]

        if outline:
            coverage = ReadCoverage(grammar, outline)
            self._record_reads(events, coverage, id_prefix)
            if coverage.depths or path in self._journal_paths or any(event.write for event in events):
                entries = [_build_symbol_entry(id_prefix, symbol, outline, coverage) for symbol in outline.symbols]
                self._symbol_entries_by_path[path] = entries

    def store_file_list(self, counts: dict[str, FileCounts], *, list_all_files: bool) -> None:
        """Store the report's `files` and totals, using `counts`. Untouched files are listed with `list_all_files`."""
        report, checkout = self._report.tree, self._checkout
        paths = [path for path in checkout.files if path.startswith(checkout.scope) or path in self._events_by_path]
        report["files"] = [
            {
                "path": decode_file_name(path),
                "total_lines": counts[path].line_count,
                "total_symbols": counts[path].symbol_count,
                "symbols_read": 0,
                "symbols_written": 0,
                "symbols": self._symbol_entries_by_path.get(path, []),
            }
            for path in paths
            if list_all_files or path in self._events_by_path
        ]
        report["totals"]["files"] = len(paths)
        report["totals"]["symbols"] = sum(counts[path].symbol_count for path in paths if path in counts)
        report["runshelf"]["checkout"] = True
        update_symbol_counts(report)

    def _record_reads(self, events: list[_FileEvent], coverage: ReadCoverage, id_prefix: str) -> None:
        """Add each of one file's `events` to `coverage`, and store the symbols that it read in its span."""
        # For each event, the earliest known text of the file at or after that event.
        next_texts: list[bytes | None] = []
        next_text = None
        for event in reversed(events):
            next_text = event.text_before or next_text
            next_texts.append(next_text)
        previous_text = None
        for event, next_text in zip(events, reversed(next_texts), strict=True):
            span, call = event.span, self._report.calls[event.span["i"]]
            if event.displayed:
                versions = [text for text in (next_text, previous_text) if text]
                _store_read_depths(span, coverage.record_lines(span["agent"], event.displayed, versions), id_prefix)
            elif call.lists_symbols and call.result:
                depths = coverage.record_symbol_lookup(span["agent"], span["symbol"], span["depth"], call.result.text)
                _store_read_depths(span, depths, id_prefix)
            previous_text = event.text_after or previous_text


def _collect_file_events(session: AssembledSession, checkout: Checkout) -> dict[str, list[_FileEvent]]:
    """Return the events of `session` in chronological order, by resolved path in `checkout`."""

    def is_checkout_file(path: str) -> bool:
        return checkout.resolve_path(path) in checkout.files

    report = session.report
    writes_by_span = defaultdict(list)
    for write in report.tree["writes"]:
        writes_by_span[write["span"]].append(write)
    events_by_path = defaultdict(list)
    for span in sorted(report.tree["spans"], key=lambda span: span["start_ms"]):
        call = report.calls.get(span["i"])
        if call is None:
            continue
        for write in writes_by_span.get(span["i"], ()):
            if path := checkout.resolve_path(write["file"]):
                events_by_path[path].append(_FileEvent(span, edit=LoggedEdit(report.changes[write["op"]]), write=write))
        if call.changes:
            continue
        if span["file"] and not span["error"] and (path := checkout.resolve_path(span["file"])):
            events_by_path[path].append(_FileEvent(span))
        for displayed in extract_displayed_lines(call, span, session.paths, is_checkout_file):
            if path := checkout.resolve_path(displayed.path):
                events_by_path[path].append(_FileEvent(span, displayed))
    return dict(events_by_path)


def _restore_texts(events: list[_FileEvent], current_text: bytes | None) -> None:
    """Fill in the texts that the log omits: forward from logged texts, then backward from `current_text` on disk."""
    text = None
    for event in events:
        if event.edit:
            event.edit.apply_to(text)
        if event.edit or event.text_after is not None:
            text = event.text_after
    text = current_text
    for event in reversed(events):
        if event.edit:
            event.edit.undo_from(text)
        text = event.text_before or text


def _store_read_depths(span: JsonObject, new_depths: dict[SourceSymbol, str], id_prefix: str) -> None:
    depths = dict(span["read"])
    for symbol, depth in new_depths.items():
        symbol_id = id_prefix + symbol.name_path
        depths[symbol_id] = get_max_depth(depth, depths.get(symbol_id, depth))
    span["read"] = [list(item) for item in depths.items()]
    span["read_count"] = len(depths)


def _build_symbol_entry(id_prefix: str, symbol: SourceSymbol, outline: Outline, coverage: ReadCoverage) -> JsonObject:
    first_line, _, last_line = outline.line_numbers[symbol]
    return {
        "id": id_prefix + symbol.name_path,
        "name": symbol.name,
        "kind": symbol.kind,
        "level": symbol.level,
        "lines": [first_line, last_line],
        "reads": dict(sorted(coverage.depths.get(symbol, {}).items())),
        "writes": [],
    }
