"""Table columns whose header names a secret: in CSV, TSV, Markdown, aligned terminal output and SQL's `INSERT`."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from ..masks import SecretMatch
from .base import Rule, compile_regex, get_case_variants
from .decision import Binding, Pair, find_pair_secrets
from .names import NameStrength, SecretName, classify_name

type _Span = tuple[int, int]

_MAX_HEADER_LENGTH = 400
#: A line number or a diff marker.
_MARGIN = r"(?: *+\d++[→\t](?=\S))?(?:[+-](?![-+]))?"
#: By delimiter, the pattern of one cell and the delimiter after it.
_CELL_PATTERNS = {
    "|": r"\|? *+(?P<cell>(?: *+[^| ]++)*+) *+(?:\||\Z)",
    "│": r"│? *+(?P<cell>(?: *+[^│ ]++)*+) *+(?:│|\Z)",
    "\t": r"(?P<cell>[^\t\n]*+)(?:\t|\Z)",
    ",": r' ?(?P<cell>"[^"\n]*+"|[^,\n]*+)(?:,|\Z)',
    ";": r'(?P<cell>"[^"\n]*+"|[^;\n]*+)(?:;|\Z)',
    "  ": r" *+(?P<cell>\S++(?: \S++)*+) *+",
}
_MAX_ROW_LENGTH = 2000
_HEADER_CELL = r"(?:[A-Za-z#][\w ./()-]{0,40})?"
_HORIZONTAL_RULE = r"[-+|: =─━┼├┤]{3,}+\r?"
_USER_COLUMN = r"(?i)(?:user(?:[ _]?name)?|login|e-?mail|account)"
#: From a keyword at the end of a header cell: the rest of the header, and all following lines that have a delimiter.
_TABLE = r"""(?x)
    [A-Za-z_ ]{3,24}? [*`"]{0,2}
    (?: (?=\r?\n) | (?:\ {0,40}[|│]|[,;](?!\s)|(?<=(?i:password)),\ |\t|\ \ ) [\w\ ./()\#*`"|│,;\t-]{0,400}+ ) \r?
    (?: \n (?=[^\n]{0,2000}?(?:[|│,;\t]|\S\ \ |---|───)) [^\n]*+ )++
"""
_HEADER_KEYWORDS = [
    *get_case_variants("password", "passwd", "passphrase", "secret", "token"),
    *("_key", "_KEY", " Key", " key", " KEY", "iKey", "ikey", "_pass", " pass", "_pwd", " pwd", "_PASS", "_PWD"),
]
_CELL_ENDINGS = (",", ";", "\t", "|", " |", " │", "  ", "\n", "\r", '",', '"\n', "** |", "` |")
_TABLE_ANCHORS = [
    *(keyword + ending for keyword in _HEADER_KEYWORDS for ending in _CELL_ENDINGS),
    *get_case_variants("password_", "password "),
]

_SQL_INSERT = r"""(?ix)
    insert\ into\ [\w."`]{1,100}\s{0,20} \( (?P<columns>[\w\s,"`]{1,1000}) \) \s{0,40} values
    (?P<rows> (?: [\s,]{0,40} \( (?:'[^'\n]{0,2000}+'|\(\)|[^'()]){1,2000}+ \) )++ )
"""
_SQL_ROW = r"\((?:'[^'\n]*+'|\(\)|[^'()])++\)"
_SQL_CELL = r"\s*+(?:(?:'(?P<string>(?:[^'\n]|'')*+)')?[^,]*+)(?:,|\Z)"


class _Header(NamedTuple):
    delimiter: str
    column_count: int
    #: By column index.
    secret_names: dict[int, SecretName]
    binding: Binding


def _classify_table(match: re.Match[str]) -> Iterator[SecretMatch]:
    text = match.string
    window_start = max(match.start() - _MAX_HEADER_LENGTH, 0)
    table_start = text.rfind("\n", window_start, match.start()) + 1 or window_start
    header = None
    for line in compile_regex(rf"(?m){_MARGIN}(?P<row>[^\n]*?)\r?$\n?").finditer(text, table_start, match.end()):
        start, end = line.span("row")
        if end - start > _MAX_ROW_LENGTH or compile_regex(_HORIZONTAL_RULE).fullmatch(text, start, end):
            continue
        cells = _split_row(text, start, end, header.delimiter) if header else []
        if header is None or len(cells) != header.column_count:
            header = _parse_header(text, start, end)
            continue
        for index, name in header.secret_names.items():
            if " " not in text[slice(*cells[index])]:
                yield from find_pair_secrets(text, Pair(name, header.binding, *cells[index]))


def _parse_header(text: str, start: int, end: int) -> _Header | None:
    """Return the header in `text[start:end]`, or None if that line is not one or names no secret column."""
    line = text[start:end]
    delimiter = next((delimiter for delimiter in _CELL_PATTERNS if delimiter in line.strip()), None)
    # An indented line with aligned words is code, such as the fields of a Go struct.
    if delimiter is None or (delimiter in ("  ", "\t") and line[0].isspace()):
        return None
    titles = [text[slice(*cell)] for cell in _split_row(text, start, end, delimiter)]
    if sum(map(bool, titles)) < 2 or not all(map(compile_regex(_HEADER_CELL).fullmatch, titles)):
        return None
    # In a drawn table, a line without a horizontal rule below it is a row of data.
    is_drawn = delimiter in ("|", "│") and " " in line
    if is_drawn and not compile_regex(rf"\r?\n{_MARGIN}{_HORIZONTAL_RULE}").match(text, end):
        return None
    has_user_column = any(map(compile_regex(_USER_COLUMN).fullmatch, titles))
    secret_names = {}
    for index, title in enumerate(titles):
        if title.count(" ") < 3 and (name := classify_name(title)):
            # In documentation, a column `Secret` lists the names of secrets.
            is_ambiguous = title.lower() == "secret" and not has_user_column
            secret_names[index] = name.limit_strength(NameStrength.LIKELY) if is_ambiguous else name
    # With a space after each comma, the lines can also be arguments in code.
    is_data = (has_user_column or delimiter in (",", ";")) and ", " not in line
    binding = Binding.LITERAL if is_data else Binding.PROSE
    return _Header(delimiter, len(titles), secret_names, binding) if secret_names else None


def _split_row(text: str, start: int, end: int, delimiter: str) -> list[_Span]:
    """Return the range of each cell in `text[start:end]`, without its quotes and Markdown emphasis."""
    cells = []
    for match in compile_regex(_CELL_PATTERNS[delimiter]).finditer(text, start, end):
        if match[0] or (delimiter in ",;\t" and text.endswith(delimiter, start, end)):
            wrapper = next((mark for mark in ("**", '"', "`") if _is_wrapped_in(match["cell"], mark)), "")
            cells.append((match.start("cell") + len(wrapper), match.end("cell") - len(wrapper)))
    return cells


def _is_wrapped_in(cell: str, mark: str) -> bool:
    return len(cell) >= 2 * len(mark) and cell.startswith(mark) and cell.endswith(mark)


def _classify_sql_insert(match: re.Match[str]) -> Iterator[SecretMatch]:
    text = match.string
    names = [classify_name(column.strip(' \t\r\n"`')) for column in match["columns"].split(",")]
    if not any(names):
        return
    for row in compile_regex(_SQL_ROW).finditer(text, *match.span("rows")):
        cells = compile_regex(_SQL_CELL).finditer(text, row.start() + 1, row.end() - 1)
        for name, cell in zip(names, cells, strict=False):
            if name and cell["string"]:
                yield from find_pair_secrets(text, Pair(name, Binding.LITERAL, *cell.span("string")))


RULES = [
    Rule(_TABLE_ANCHORS, _TABLE, _classify_table),
    Rule(["INSERT INTO ", "insert into "], _SQL_INSERT, _classify_sql_insert),
]
