"""The flat tables of `runshelf export`. Their numeric columns add up to the totals of `runshelf stats`."""

import csv
import io
import json
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from datetime import date
from functools import lru_cache, partial
from typing import TYPE_CHECKING, Any, Literal

from msgspec import structs

from ..analysis.records import DailyUsage
from ..catalog.catalog import Catalog
from ..catalog.indexer import DocumentIndexer
from ..catalog.parts import STEP_ROWS, StepRow
from ..catalog.sessions import PublishedSession, SessionDocument
from ..catalog.totals import sum_daily_usage
from ..common.process_pool import run_file_jobs
from ..common.text import escape_control_characters
from ..schema.extras import Response
from ..schema.report import Span
from .results import build_session_info, format_result_time

if TYPE_CHECKING:
    from ..analysis.daily_usage import UsageStep
    from ..analysis.run import DocumentView

type TableName = Literal["sessions", "calls", "responses"]
type TableRow = dict[str, Any]

_COLUMN_NAMES = {
    "sessions": """id title project client models branch start thread labels outcome check_status prompts agents
        active_ms calls failures added removed tokens cost_usd cost_complete""",
    "calls": """session project client day time span agent model tool action name path command status exit_code reason
        duration_ms calls failures added removed""",
    "responses": """session project client day time id agent model input output cache_read cache_write is_total tokens
        cost_usd""",
}
#: The columns of each table, in order.
COLUMNS = {table: names.split() for table, names in _COLUMN_NAMES.items()}
#: A value of one of these types is written to CSV as JSON.
_JSON_FIELD_TYPES = (bool, dict, tuple)
#: A spreadsheet evaluates a cell that starts with one of these, also after white space.
_FORMULA_PREFIXES = ("=", "+", "-", "@", "＝", "＋", "－", "＠")


def iter_rows(
    catalog: Catalog, sessions: Sequence[PublishedSession], table: TableName, days: range | None
) -> Iterator[TableRow]:
    """Yield the rows of `table` for what `sessions` did on `days`, or on any day if that is None."""
    if table == "sessions":
        rows = _iter_session_rows(catalog, sessions, days)
    else:
        rows = _iter_step_rows(catalog, sessions, table, days)
    return ({column: row.get(column) for column in COLUMNS[table]} for row in rows)


def format_csv(table: TableName, rows: Iterable[TableRow]) -> bytes:
    """Return `rows` of `table` as UTF-8 CSV with a header. An unknown value is an empty field."""
    buffer = io.StringIO()
    writer = csv.writer(buffer)
    writer.writerow(COLUMNS[table])
    writer.writerows(map(_format_csv_field, row.values()) for row in rows)
    return buffer.getvalue().encode(errors="replace")


def format_json_lines(rows: Iterable[TableRow]) -> bytes:
    """Return each of `rows` as one line of ASCII JSON."""
    return b"".join(json.dumps(row).encode() + b"\n" for row in rows)


def _format_csv_field(value: object) -> object:
    if isinstance(value, _JSON_FIELD_TYPES):
        value = json.dumps(value, ensure_ascii=False)
    return _format_csv_text(value) if isinstance(value, str) else value


# Most columns have few different values.
@lru_cache(1024)
def _format_csv_text(value: str) -> str:
    text = escape_control_characters(value)
    return f"'{text}" if text.lstrip().startswith(_FORMULA_PREFIXES) else text


def _iter_session_rows(
    catalog: Catalog, sessions: Sequence[PublishedSession], days: range | None
) -> Iterator[TableRow]:
    usage_by_session: dict[str, list[tuple[PublishedSession, DailyUsage]]] = defaultdict(list)
    for session, usage in catalog.totals.iter_usage(sessions, days):
        usage_by_session[session.directory].append((session, usage))
    for session in sessions:
        group = usage_by_session[session.directory]
        row = structs.asdict(build_session_info(session)) | structs.asdict(sum_daily_usage(group))
        for name in ("failures", "added", "removed"):
            if row[name] is not None:
                row[name] = sum(getattr(usage, name) for _, usage in group)
        yield row | {"branch": session.entry.metadata.branch}


def _iter_step_rows(
    catalog: Catalog, sessions: Sequence[PublishedSession], table: TableName, days: range | None
) -> Iterator[TableRow]:
    _cache_step_rows(catalog, sessions, table)
    threads: dict[str, list[PublishedSession]] = defaultdict(list)
    for session in reversed(sessions):
        threads[session.thread].append(session)
    for thread in threads.values():
        rows: list[TableRow] = []
        earlier_rows: dict[int | None, TableRow] = {}
        for session in thread:
            keyed_rows = list(_iter_keyed_rows(catalog, session, table, days))
            for step_key, row in keyed_rows:
                if step_key in earlier_rows:
                    _merge_copy(earlier_rows[step_key], row)
                else:
                    rows.append(row)
            earlier_rows = {step_key: row for step_key, row in keyed_rows if step_key is not None} | earlier_rows
        yield from rows


def _merge_copy(row: TableRow, later_copy: TableRow) -> None:
    """Complete `row` from a later session's copy of the same step. As in the totals, the greater amount counts."""
    for name in ("failures", "added", "removed", "tokens", "cost_usd", "input", "output", "cache_read", "cache_write"):
        if (later_copy.get(name) or 0) > (row.get(name) or 0):
            row[name] = later_copy[name]
    if row.get("status") == "open":
        row.update({name: later_copy[name] for name in ("status", "exit_code", "reason", "duration_ms")})


def _iter_keyed_rows(
    catalog: Catalog, session: PublishedSession, table: TableName, days: range | None
) -> Iterator[tuple[int | None, TableRow]]:
    entry, document = session.entry, session.documents[0]
    common = {"session": entry.session_id, "project": entry.project, "client": entry.metadata.client}
    step_rows = STEP_ROWS[table].load(catalog.indexer.cache, entry.digest)
    if step_rows is None:
        step_rows = _build_step_rows(catalog.indexer, document)[table]
        STEP_ROWS[table].store(catalog.indexer.cache, entry.digest, step_rows)
    for step_key, day, row in step_rows:
        if days is None or day in days:
            yield step_key, row | common


def _cache_step_rows(catalog: Catalog, sessions: Sequence[PublishedSession], table: TableName) -> None:
    """Store the rows of each of `sessions` whose rows of `table` are not cached, using every core."""
    cache = catalog.indexer.cache
    documents = {session.entry.digest: session.documents[0] for session in sessions}
    sizes = {
        digest: document.source.size
        for digest, document in documents.items()
        if not cache.has(STEP_ROWS[table].get_key(digest))
    }
    for _ in run_file_jobs(partial(_store_step_rows, catalog.indexer, documents), sizes, None):
        pass


def _store_step_rows(indexer: DocumentIndexer, documents: dict[str, SessionDocument], digest: str) -> None:
    for table, step_rows in _build_step_rows(indexer, documents[digest]).items():
        STEP_ROWS[table].store(indexer.cache, digest, step_rows)


def _build_step_rows(indexer: DocumentIndexer, document: SessionDocument) -> dict[str, list[StepRow]]:
    """Load `document`, and return the rows of both tables of steps, without the columns that describe the session."""
    loaded = indexer.load_document(document)
    tables: dict[str, list[StepRow]] = {table: [] for table in STEP_ROWS}
    for step in loaded.usage_steps:
        delta = step.delta
        day_and_model = {
            "day": date.fromordinal(delta.day).isoformat() if delta.day else None,
            "model": delta.model or None,
        }
        for table, details in (("calls", _describe_call(loaded.view, step)), ("responses", _describe_response(step))):
            if details is not None:
                values = structs.asdict(delta) | details | day_and_model
                tables[table].append((step.key, delta.day, {name: values.get(name) for name in COLUMNS[table]}))
    return tables


def _describe_call(view: DocumentView, step: UsageStep) -> TableRow | None:
    """Return the columns of a call that its delta lacks, or None if `step` is no row of the calls table."""
    from ..analysis.run import Run

    span, delta = step.source, step.delta
    if not (isinstance(span, Span) and isinstance(view, Run)):
        return {} if delta.calls or delta.failures or delta.added or delta.removed else None
    extras, status = view.extras[span.i], view.get_status(span)
    return {
        "time": format_result_time(span.start_ms),
        "span": span.i,
        "agent": view.agent_names.get(span.agent),
        "tool": span.tool,
        "action": extras.action,
        "name": span.name,
        "path": next(iter(extras.paths), span.file),
        "command": extras.command,
        "status": status,
        "exit_code": extras.exit_code,
        "reason": view.get_failure_reason(span) if status == "failed" else None,
        "duration_ms": view.get_duration_ms(span),
    }


def _describe_response(step: UsageStep) -> TableRow | None:
    """Return the columns of a response that its delta lacks, or None if `step` is no row of the responses table."""
    if isinstance(step.source, Response):
        amounts = {"cost_usd": step.delta.cost_usd, "time": format_result_time(step.source.t_ms)}
        return structs.asdict(step.source) | amounts
    return {"is_total": True} if step.delta.tokens or step.delta.cost_usd else None
