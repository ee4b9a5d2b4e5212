"""OpenCode's database, in both of its schemas, and its shell messages."""

import json
import sqlite3
from contextlib import closing

import pytest

from runshelf.readers import log_files

from support.agents import make_opencode_export, write_lines
from support.archive import read_all_text, read_files
from support.imported import LOG_DIRECTORY, list_messages, select_fields

DATABASE_PATH = LOG_DIRECTORY / "opencode.db"
SCHEMAS = {
    1: """
        CREATE TABLE session (id, parent_id, directory, time_updated);
        CREATE TABLE message (id, session_id, time_created, time_updated, data);
        CREATE TABLE part (id, message_id, session_id, data);
    """,
    2: """
        CREATE TABLE session_v2 (id, parent_id, directory, time_updated);
        CREATE TABLE session_message (id, session_id, type, seq, time_updated, data);
    """,
}


class OpenCodeDatabase:
    """Writes sessions to `connection` in schema `version`."""

    def __init__(self, connection, version):
        self.connection = connection
        self.version = version

    def add_session(self, session_id, parent_id=None, **export_options):
        session_table = "session" if self.version == 1 else "session_v2"
        self._insert_row(session_table, session_id, parent_id, "/srv/demo", 1)
        for index, message in enumerate(make_opencode_export(**export_options)["messages"]):
            message_id = f"{session_id}-m{index}"
            if self.version == 1:
                self._insert_row("message", message_id, session_id, index, 1, json.dumps(message["info"]))
                for part_index, part in enumerate(message["parts"]):
                    self._insert_row("part", f"p{part_index}", message_id, session_id, json.dumps(part))
            else:
                data = message["info"] | {"content": message["parts"]}
                role = data.pop("role")
                self._insert_row("session_message", message_id, session_id, role, index, 1, json.dumps(data))

    def _insert_row(self, table, *values):
        self.connection.execute(f"INSERT INTO {table} VALUES ({', '.join('?' * len(values))})", values)


@pytest.fixture(params=SCHEMAS)
def database(request):
    """An empty database that stays open in WAL mode, as it is while OpenCode runs."""
    LOG_DIRECTORY.mkdir()
    with closing(sqlite3.connect(DATABASE_PATH, autocommit=True)) as connection:
        connection.executescript(f"PRAGMA journal_mode = WAL; PRAGMA synchronous = OFF; {SCHEMAS[request.param]}")
        yield OpenCodeDatabase(connection, request.param)


def test_open_database_is_read(runshelf, answer, database):
    database.add_session("run")
    runshelf("import", DATABASE_PATH)
    expected = {"prompts": 1, "calls": 3, "failures": 1, "tokens": 107}
    assert select_fields(answer("list"), *expected) == [expected]


def test_database_is_not_modified(runshelf, database):
    database.add_session("run")
    # Every reader updates SQLite's shared-memory index.
    original_files = {name: data for name, data in read_files(LOG_DIRECTORY).items() if not name.endswith("-shm")}
    runshelf("import", DATABASE_PATH)
    assert original_files.items() <= read_files(LOG_DIRECTORY).items()


def test_other_tables_are_not_stored(runshelf, database):
    database.add_session("run")
    database.connection.execute("CREATE TABLE account AS SELECT 'accountword' AS token")
    runshelf("import", DATABASE_PATH)
    assert "accountword" not in read_all_text("content")


def test_size_limit_applies_to_each_session_with_its_subagents(runshelf, answer, monkeypatch, database):
    monkeypatch.setattr(log_files, "MAX_LOG_BYTES", 1_000_000)
    output = "word " * 120_000
    database.add_session("single", failure=output)
    database.add_session("parent", failure=output)
    database.add_session("child", parent_id="parent", failure=output)
    errors = runshelf("import", DATABASE_PATH, "--jobs", "1", status=1).err
    assert "session parent: more than 1 MB" in errors
    assert [session["id"] for session in answer("list")] == ["single"]


def test_session_with_too_many_rows_is_refused(runshelf, monkeypatch, database):
    monkeypatch.setattr(log_files, "MAX_LOG_RECORDS", 2)
    database.add_session("run")
    assert "more than 2 lines or rows" in runshelf("report", DATABASE_PATH, status=1).err


@pytest.mark.parametrize("output", ["a.py", {"output": "a.py"}])
def test_shell_message_gives_a_command_notice_and_an_output_notice(runshelf, output):
    export = make_opencode_export()
    export["messages"].append({"id": "m9", "type": "shell", "command": "ls", "output": output})
    tree = json.loads(runshelf("report", write_lines(LOG_DIRECTORY / "export.json", [export])).out)
    assert list_messages(tree)[-2:] == [("notice", "! ls"), ("notice", "a.py")]


@pytest.mark.parametrize(
    ("version", "total", "expected_output"),
    [("1.2.18", {}, 7), ("1.18.21", {}, 12), (None, {}, 12), (None, {"total": 47}, 7), (None, {"total": 52}, 12)],
)
def test_reasoning_is_added_unless_the_output_includes_it(runshelf, version, total, expected_output):
    export = make_opencode_export()
    export["info"]["version"] = version
    export["messages"][-1]["info"]["tokens"] = {"input": 40, "output": 7, "reasoning": 5} | total
    report = json.loads(runshelf("report", write_lines(LOG_DIRECTORY / "export.json", [export])).out)
    assert [response["output"] for response in report["runshelf"]["responses"]] == [expected_output]
