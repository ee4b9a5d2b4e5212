"""Tables and the progress bar on a terminal."""

import sys
import threading

import pytest

from runshelf.cli import terminal
from runshelf.cli.tables import print_table
from runshelf.common.text import strip_ansi_escapes


@pytest.mark.parametrize(
    ("columns", "expected"),
    [
        (40, ["NAME   N  TITLE", "日本   7  日本語のタイトル", "abc   12  short"]),
        (13, ["NAME  TITLE", "日本  日本語…", "abc   short"]),
        (12, ["NAME  TITLE", "日本  日本 …", "abc   short"]),
    ],
)
def test_table_aligns_and_truncates_by_terminal_cells(capsys, monkeypatch, columns, expected):
    monkeypatch.setenv("COLUMNS", str(columns))
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    rows = [["日本", "7", "日本語のタイトル"], ["abc", "12", "short"]]
    print_table(["NAME", "N", "TITLE"], rows, flexible="TITLE", numeric=["N"], optional=["N"])
    assert strip_ansi_escapes(capsys.readouterr().out).splitlines() == expected


@pytest.fixture
def no_progress_delay(monkeypatch):
    monkeypatch.setattr(terminal, "_PROGRESS_DELAY_SECONDS", 0)


def test_progress_bar_is_drawn_on_a_terminal(capsys, monkeypatch, no_progress_delay):
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    with terminal.show_progress("Building") as on_progress:
        on_progress(3, 8)
    error = capsys.readouterr().err
    assert "Building" in error
    assert "3/8" in error


def test_progress_bar_starts_no_thread_that_would_prevent_forking(capsys, monkeypatch, no_progress_delay):
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    thread_count = threading.active_count()
    with terminal.show_progress("Building") as on_progress:
        on_progress(3, 8)
        assert threading.active_count() == thread_count


def test_progress_bar_is_not_drawn_to_a_pipe(capsys, no_progress_delay):
    with terminal.show_progress("Building") as on_progress:
        on_progress(3, 8)
    assert capsys.readouterr().err == ""
