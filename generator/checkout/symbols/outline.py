"""`Outline`: the symbols of one version of a file."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

#: Overloads are distinguished by at most this many bytes of their declaration line.
_MAX_DECLARATION_BYTES = 200

#: A symbol's name path, kind and declaration line, and the occurrence number of that combination in the file.
type _DeclarationKey = tuple[str, str, bytes, int]


class SymbolRow(NamedTuple):
    """A symbol as the parser process returns it. The fields are those of `SourceSymbol`."""

    name: str
    kind: str
    level: int
    start: int
    name_offset: int
    end: int


@dataclass(eq=False, slots=True)
class SourceSymbol:
    """A function, a type, a Markdown section or a similar named part of a file."""

    #: The names from the top level down to this symbol, joined by `/`.
    name_path: str
    name: str
    kind: str
    #: The nesting depth, from 0.
    level: int
    #: Byte offsets. `start` includes any decorators, which precede `name_offset`.
    start: int
    name_offset: int
    end: int
    children: list[SourceSymbol] = field(default_factory=list)


class Outline:
    """The file text `source` and its `symbols`, depth first. With `has_syntax_error`, symbols may be missing."""

    def __init__(self, source: bytes, symbols: list[SourceSymbol], *, has_syntax_error: bool) -> None:
        self.source, self.symbols, self.has_syntax_error = source, symbols, has_syntax_error
        self._cached_own_texts: dict[tuple[str, bool], set[bytes]] = {}

    @cached_property
    def symbols_by_name_path(self) -> dict[str, list[SourceSymbol]]:
        """The symbols by name path. Overloads share one."""
        symbols = defaultdict(list)
        for symbol in self.symbols:
            symbols[symbol.name_path].append(symbol)
        return dict(symbols)

    @cached_property
    def top_level_symbols(self) -> list[SourceSymbol]:
        """The symbols that have no parent."""
        return [symbol for symbol in self.symbols if symbol.level == 0]

    @cached_property
    def line_numbers(self) -> dict[SourceSymbol, tuple[int, int, int]]:
        """For each symbol, the numbers of its first line, of the line with its name, and of its last line."""
        offsets = {offset for symbol in self.symbols for offset in (symbol.start, symbol.name_offset, symbol.end - 1)}
        line_by_offset = {}
        line_number, previous_offset = 1, 0
        for offset in sorted(offsets):
            line_number += self.source.count(b"\n", previous_offset, offset)
            line_by_offset[offset], previous_offset = line_number, offset
        return {
            symbol: (line_by_offset[symbol.start], line_by_offset[symbol.name_offset], line_by_offset[symbol.end - 1])
            for symbol in self.symbols
        }

    def get_text(self, symbol: SourceSymbol) -> bytes:
        """Return the source text of `symbol`, including its children."""
        return self.source[symbol.start : symbol.end]

    def get_own_text(self, symbol: SourceSymbol | None) -> bytes:
        """Return the text of `symbol` without its children. For None, return the text that is in no symbol."""
        if symbol:
            start, end, children = symbol.start, symbol.end, symbol.children
        else:
            start, end, children = 0, len(self.source), self.top_level_symbols
        fragments = []
        for child in children:
            fragments.append(self.source[start : child.start].strip())
            start = child.end
        fragments.append(self.source[start:end].strip())
        # Logged patches contain two spaces for each tab.
        return b"".join(fragments).replace(b"\t", b"  ")

    def contains_symbol(self, name_path: str, own_text: bytes, *, ignore_whitespace: bool) -> bool:
        """Return whether a symbol with `name_path` has `own_text`, as `get_own_text` returns it."""
        normalize = strip_whitespace if ignore_whitespace else bytes
        key = (name_path, ignore_whitespace)
        if key not in self._cached_own_texts:
            symbols = self.symbols_by_name_path.get(name_path, [])
            self._cached_own_texts[key] = {normalize(self.get_own_text(symbol)) for symbol in symbols}
        return normalize(own_text) in self._cached_own_texts[key]

    def find_counterpart(self, other: Outline, symbol: SourceSymbol) -> SourceSymbol | None:
        """Return this version's symbol for `symbol` of `other`. Overloads are matched by their declaration lines."""
        if other is self:
            return symbol
        candidates = self.symbols_by_name_path.get(symbol.name_path, [])
        if len(candidates) == len(other.symbols_by_name_path[symbol.name_path]) == 1:
            return candidates[0]
        return self._symbols_by_declaration.get(other._declaration_keys[symbol])

    @cached_property
    def _declaration_keys(self) -> dict[SourceSymbol, _DeclarationKey]:
        keys = {}
        declaration_counts: Counter[tuple[str, str, bytes]] = Counter()
        for symbol in self.symbols:
            line = self.source[symbol.name_offset : symbol.name_offset + _MAX_DECLARATION_BYTES].partition(b"\n")[0]
            declaration = (symbol.name_path, symbol.kind, strip_whitespace(line.partition(b"{")[0]))
            declaration_counts[declaration] += 1
            keys[symbol] = (*declaration, declaration_counts[declaration])
        return keys

    @cached_property
    def _symbols_by_declaration(self) -> dict[_DeclarationKey, SourceSymbol]:
        return {key: symbol for symbol, key in self._declaration_keys.items()}


def strip_whitespace(text: bytes) -> bytes:
    """Return `text` without any ASCII whitespace, including newlines."""
    return text.translate(None, b" \t\r\n\f\v")
