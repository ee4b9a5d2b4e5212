"""Tables on standard output: fitted to the width of a terminal, and otherwise tab-separated."""

import shutil
import sys
from collections.abc import Sequence

import click

from ..common.formatting import UNKNOWN
from ..common.text import escape_control_characters, strip_ansi_escapes

_COLUMN_GAP = 2
_MIN_FLEXIBLE_WIDTH = 24
_MAX_OPTIONAL_WIDTH = 22


def sanitize_line(text: str) -> str:
    """Return `text` as one line, without ANSI escapes and with its control characters escaped."""
    return " ".join(escape_control_characters(strip_ansi_escapes(text)).split())


def format_metric(text: str, *, is_lower_bound: bool = False) -> str:
    """Return the formatted number `text` as a table cell: `-` if it is unknown, and after `≥` if `is_lower_bound`."""
    if text == UNKNOWN:
        return "-"
    return f"≥{text}" if is_lower_bound else text


def print_table(
    headings: Sequence[str],
    rows: Sequence[Sequence[str]],
    *,
    flexible: str,
    numeric: Sequence[str],
    optional: Sequence[str],
) -> None:
    """Print `rows` under `headings`. The keyword arguments name columns by heading, and apply only on a terminal.

    The `flexible` column is truncated to the remaining width. `numeric` columns are right-aligned. `optional` columns
    are dropped, in the order given, while the flexible column is too narrow.
    """
    table = [list(headings), *([sanitize_line(cell) for cell in row] for row in rows)]
    if not sys.stdout.isatty():
        click.echo("\n".join("\t".join(row) for row in table))
        return
    widths = _compute_column_widths(table, flexible, optional)
    lines = []
    for row in table:
        cells = [
            _align_cell(cell, widths[heading], is_numeric=heading in numeric)
            for heading, cell in zip(headings, row, strict=True)
            if heading in widths
        ]
        lines.append((" " * _COLUMN_GAP).join(cells).rstrip())
    click.echo("\n".join([click.style(lines[0], bold=True), *lines[1:]]))


def _compute_column_widths(table: list[list[str]], flexible: str, optional: Sequence[str]) -> dict[str, int]:
    """Return the width in terminal cells of each column that is shown, by heading. `table[0]` is the headings."""
    import wcwidth

    widths = {heading: max(wcwidth.width(row[index]) for row in table) for index, heading in enumerate(table[0])}
    for heading in optional:
        widths[heading] = min(widths[heading], _MAX_OPTIONAL_WIDTH)
    fixed_width = sum(width + _COLUMN_GAP for heading, width in widths.items() if heading != flexible)
    remaining_width = shutil.get_terminal_size().columns - fixed_width
    for heading in optional:
        if remaining_width < min(widths[flexible], _MIN_FLEXIBLE_WIDTH):
            remaining_width += widths.pop(heading) + _COLUMN_GAP
    widths[flexible] = min(widths[flexible], max(remaining_width, 1))
    return widths


def _align_cell(text: str, width: int, *, is_numeric: bool) -> str:
    """Return `text` padded or truncated to exactly `width` terminal cells."""
    import wcwidth

    if wcwidth.width(text) > width:
        return wcwidth.clip(text, 0, width - 1) + "…"
    return wcwidth.rjust(text, width) if is_numeric else wcwidth.ljust(text, width)
