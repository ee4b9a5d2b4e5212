"""Open an agent's SQLite database without modifying it or its directory."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from ..common.errors import Refusal

SQLITE_MAGIC = b"SQLite format 3\0"


@contextmanager
def open_database(path: Path, description: str) -> Iterator[sqlite3.Connection]:
    """Open `path` in a read transaction. An SQLite error raises a `Refusal` that names the file's `description`."""
    # While the agent runs, recent rows are in the write-ahead log. If there is none, `mode=ro` would create it.
    path = path.resolve()
    mode = "mode=ro" if Path(f"{path}-wal").exists() else "immutable=1"
    try:
        with closing(sqlite3.connect(f"{path.as_uri()}?{mode}", uri=True)) as database:
            database.row_factory = sqlite3.Row
            database.text_factory = lambda data: data.decode(errors="replace")
            database.execute("BEGIN")
            yield database
    except sqlite3.Error as error:
        raise Refusal(f"cannot be read as {description}: {error}") from None
