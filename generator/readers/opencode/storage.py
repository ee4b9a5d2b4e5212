"""Load OpenCode's sessions from exports or from its database, always in the format of an export.

The database also contains credentials. Only the tables in `_SCHEMAS` are read, and nothing is written.
"""

import sqlite3
from collections import defaultdict
from collections.abc import Sequence
from contextlib import AbstractContextManager
from pathlib import Path
from typing import NamedTuple

from msgspec import Struct

from ...common.errors import Refusal
from ...common.json_io import JsonObject, parse_json
from ..base import check_total_size
from ..file_header import FileHeader
from ..log_files import LogLimitError, check_log_size, read_json_object
from ..sqlite import SQLITE_MAGIC, open_database
from ..values import as_object, get_object, get_string, parse_count


class _DatabaseSchema(NamedTuple):
    session_table: str
    message_table: str
    #: The tables whose `data` column has a session's content.
    data_tables: tuple[str, ...]


_SCHEMA_V1 = _DatabaseSchema("session", "message", ("message", "part"))
_SCHEMA_V2 = _DatabaseSchema("session_v2", "session_message", ("session_message",))
#: Oldest first. An upgrade leaves stale rows in the older tables.
_SCHEMAS = (_SCHEMA_V1, _SCHEMA_V2)
#: `octet_length`, added in SQLite 3.43, gives a value's size without loading the value.
_DATA_SIZE_SQL = "octet_length(data)" if sqlite3.sqlite_version_info >= (3, 43) else "length(CAST(data AS BLOB))"
#: The columns of a session that are read, if its table has them.
_SESSION_COLUMNS = (
    *("id", "title", "directory", "version", "parent_id", "time_created", "fork_session_id", "revert", "cost"),
    *("tokens_input", "tokens_output", "tokens_reasoning", "tokens_cache_read", "tokens_cache_write"),
)


class OpenCodeSessionEntry(Struct):
    """The metadata of one session in the export or database at `path`."""

    id: str
    path: Path
    parent_id: str | None
    directory: str | None
    modified_ms: int
    #: See `SessionLogs.revision`. Empty for an export, whose mtime shows whether it changed.
    revision: str = ""


def is_opencode_database(path: Path) -> bool:
    """Return whether the SQLite file `path` has OpenCode's tables. If it is unreadable, its name decides."""
    try:
        with _open_database(path) as database:
            return bool(_detect_schemas(database))
    except Refusal:
        return path.name.startswith("opencode")


def list_sessions(path: Path) -> list[OpenCodeSessionEntry]:
    """Return an entry for each session in the export or database at `path`."""
    if _is_database(path):
        with _open_database(path) as database:
            entries = [
                entry for schema in _detect_schemas(database) for entry in _select_entries(database, schema, path)
            ]
        return list({entry.id: entry for entry in entries}.values())
    info = get_object(read_json_object(path), "info")
    session_id = get_string(info, "id") or path.stem
    modified_ms = parse_count(get_object(info, "time").get("updated"))
    return [OpenCodeSessionEntry(session_id, path, get_string(info, "parentID"), get_directory(info), modified_ms)]


def get_directory(info: JsonObject) -> str | None:
    """Return the working directory in `info`, the metadata of an export."""
    return get_string(info, "directory") or get_string(get_object(info, "location"), "directory")


def check_session_tree_size(root_id: str, paths: Sequence[Path]) -> None:
    """Raise `LogLimitError` if the session `root_id` and its descendants in `paths` exceed the size limits.

    An export counts whole. Of a database, only the rows of those sessions count, and none is loaded.
    """
    database_paths = list(filter(_is_database, paths))
    export_paths = [path for path in paths if path not in database_paths]
    byte_count, row_count = check_total_size(export_paths), 0
    if not database_paths:
        return
    session_ids = [root_id, *(entry.id for path in export_paths for entry in list_sessions(path))]
    for path in database_paths:
        with _open_database(path) as database:
            for session_id, schema in _find_descendants(database, session_ids).items():
                session_ids.append(session_id)
                session_bytes, session_rows = _measure_session(database, schema, session_id)
                byte_count += session_bytes
                row_count += session_rows
    try:
        check_log_size(byte_count, row_count)
    except LogLimitError as error:
        raise LogLimitError(f"session {root_id}: {error}") from None


def load_session_tree(root_id: str, paths: Sequence[Path], warnings: list[str]) -> list[JsonObject]:
    """Return the export of the session `root_id`, which the first of `paths` has, then those of its descendants.

    A damaged row is skipped and added to `warnings`.
    """
    exports: dict[str, JsonObject] = {}
    for path in paths:
        if _is_database(path):
            with _open_database(path) as database:
                for session_id, schema in _find_descendants(database, [root_id, *exports]).items():
                    if session_id not in exports:
                        exports[session_id] = _select_export(database, schema, session_id, path, warnings)
        else:
            export = read_json_object(path)
            session_id = get_string(get_object(export, "info"), "id") or path.stem
            exports.setdefault(session_id if exports else root_id, export)
    if root_id not in exports:
        raise Refusal(f"no longer contains the session {root_id}")
    return [exports.pop(root_id), *(exports[session_id] for session_id in sorted(exports))]


def _is_database(path: Path) -> bool:
    return FileHeader(path).prefix.startswith(SQLITE_MAGIC)


def _open_database(path: Path) -> AbstractContextManager[sqlite3.Connection]:
    return open_database(path, "OpenCode's database")


def _detect_schemas(database: sqlite3.Connection) -> list[_DatabaseSchema]:
    tables = {row[0] for row in database.execute("SELECT name FROM sqlite_master WHERE type = 'table'")}
    return [schema for schema in _SCHEMAS if tables >= {schema.session_table, *schema.data_tables}]


def _select_entries(database: sqlite3.Connection, schema: _DatabaseSchema, path: Path) -> list[OpenCodeSessionEntry]:
    query = f"SELECT session_id, count(*), max(time_updated) FROM {schema.message_table} GROUP BY session_id"
    message_stats = {session_id: (count, parse_count(time)) for session_id, count, time in database.execute(query)}
    entries = []
    for row in map(
        dict, database.execute(f"SELECT id, parent_id, directory, time_updated FROM {schema.session_table}")
    ):
        message_count, message_time_ms = message_stats.get(row["id"], (0, 0))
        session_time_ms = parse_count(row["time_updated"])
        entry = OpenCodeSessionEntry(
            id=str(row["id"]),
            path=path,
            parent_id=get_string(row, "parent_id"),
            directory=get_string(row, "directory"),
            modified_ms=max(message_time_ms, session_time_ms),
            revision=f"{message_count}:{message_time_ms}:{session_time_ms}",
        )
        entries.append(entry)
    return entries


def _find_descendants(database: sqlite3.Connection, root_ids: list[str]) -> dict[str, _DatabaseSchema]:
    """Return the sessions `root_ids` and their descendants, each with the newest schema that has it."""
    schemas = _detect_schemas(database)
    schemas_by_session: dict[str, _DatabaseSchema] = {}
    pending_ids = list(root_ids)
    while pending_ids:
        session_id = pending_ids.pop()
        if session_id in schemas_by_session:
            continue
        for schema in reversed(schemas):
            if database.execute(f"SELECT 1 FROM {schema.session_table} WHERE id = ?", (session_id,)).fetchone():
                schemas_by_session[session_id] = schema
                children = database.execute(f"SELECT id FROM {schema.session_table} WHERE parent_id = ?", (session_id,))
                pending_ids += [row["id"] for row in children]
                break
    return schemas_by_session


def _measure_session(database: sqlite3.Connection, schema: _DatabaseSchema, session_id: str) -> tuple[int, int]:
    """Return the number of bytes and the number of rows in the content of `session_id`."""
    byte_count = row_count = 0
    for table in schema.data_tables:
        query = f"SELECT total({_DATA_SIZE_SQL}), count(*) FROM {table} WHERE session_id = ?"
        table_bytes, table_rows = database.execute(query, (session_id,)).fetchone()
        byte_count += int(table_bytes)
        row_count += table_rows
    return byte_count, row_count


def _select_export(
    database: sqlite3.Connection, schema: _DatabaseSchema, session_id: str, path: Path, warnings: list[str]
) -> JsonObject:
    def parse_row(row: sqlite3.Row) -> JsonObject:
        data = row["data"] if isinstance(row["data"], bytes) else str(row["data"]).encode()
        try:
            return as_object(parse_json(data)) | {"id": row["id"]}
        except Refusal as error:
            warnings.append(f"{path}: skipped {row['id']}: {error}")
            return {}

    def select_rows(table: str, columns: str, order: str) -> sqlite3.Cursor:
        return database.execute(f"SELECT {columns} FROM {table} WHERE session_id = ? ORDER BY {order}", (session_id,))

    if schema is _SCHEMA_V2:
        rows = select_rows("session_message", "id, type, data", "seq")
        messages = [parse_row(row) | {"type": row["type"]} for row in rows]
    else:
        parts_by_message = defaultdict(list)
        for row in select_rows("part", "id, message_id, data", "id"):
            parts_by_message[row["message_id"]].append(parse_row(row))
        rows = select_rows("message", "id, data", "time_created, id")
        messages = [{"info": parse_row(row), "parts": parts_by_message[row["id"]]} for row in rows]
    return {"info": _select_info(database, schema, session_id), "messages": messages}


def _select_info(database: sqlite3.Connection, schema: _DatabaseSchema, session_id: str) -> JsonObject:
    """Return the row of `session_id` as the `info` of an export."""
    table_columns = {column["name"] for column in database.execute(f"PRAGMA table_info({schema.session_table})")}
    columns = ", ".join(column for column in _SESSION_COLUMNS if column in table_columns)
    row = dict(database.execute(f"SELECT {columns} FROM {schema.session_table} WHERE id = ?", (session_id,)).fetchone())
    try:
        revert = parse_json((get_string(row, "revert") or "null").encode())
    except Refusal:
        revert = None
    return {
        **{key: row.get(key) for key in ("id", "title", "directory", "version", "cost")},
        "tokens": {
            **{key: row.get(f"tokens_{key}") for key in ("input", "output", "reasoning")},
            "cache": {key: row.get(f"tokens_cache_{key}") for key in ("read", "write")},
        },
        "parentID": row.get("parent_id"),
        "time": {"created": row.get("time_created")},
        "fork": {"sessionID": row.get("fork_session_id")},
        "revert": revert,
    }
