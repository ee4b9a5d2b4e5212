"""The parser process. It reads pickled source texts from standard input and writes their symbols to standard output.

A hundred kilobytes of malformed input can make a grammar crash, run for minutes or exhaust the memory, in native code
that cannot be interrupted. Parsing therefore runs in its own process, which terminates when it exceeds a limit.
"""

import faulthandler
import importlib
import pickle
import re
import signal
import sys
from bisect import bisect_left
from contextlib import suppress
from functools import cache

from tree_sitter import Language, Node, Parser, Tree

from .grammars import GRAMMARS_BY_LOADER, Grammar
from .outline import SymbolRow

#: The CPU time limit for one text is the base plus an amount for each byte: ten times what ordinary code needs.
_BASE_TIMEOUT_SECONDS = 0.25
_TIMEOUT_SECONDS_PER_BYTE = 3e-6
_IDLE_TIMEOUT_SECONDS = 10**6
_MAX_MEMORY_BYTES = 2**30
_MAX_NESTING_DEPTH = 40
_MAX_NAME_LENGTH = 200

#: The fields that can contain a symbol's name, in order of preference.
_NAME_FIELDS = ("name", "heading_content", "property", "left", "type")
_CALLABLE_VALUE_TYPES = frozenset(("arrow_function", "function_expression", "generator_function", "class"))


class IncrementalParser:
    """Parses texts of `language`. Consecutive texts are often versions of one file, so the last tree is reused."""

    def __init__(self, language: Language) -> None:
        self._parser = Parser(language)
        self._previous_source = b""
        self._previous_tree: Tree | None = None

    def parse(self, source: bytes) -> Tree:
        """Return the same tree for `source` as a parse without a previous tree."""
        edited_tree = self._update_previous_tree(source)
        tree = self._parser.parse(source, edited_tree) if edited_tree else None
        # Error recovery can depend on the previous tree, so a text with errors is parsed from the beginning.
        if tree is None or tree.root_node.has_error:
            tree = self._parser.parse(source)
        self._previous_source = source
        self._previous_tree = None if tree.root_node.has_error else tree
        return tree

    def _update_previous_tree(self, new: bytes) -> Tree | None:
        """Return the previous tree, updated for the text `new`; None if less than a quarter of `new` is unchanged."""
        old, tree = self._previous_source, self._previous_tree
        if tree is None:
            return None
        lengths = range(1, min(len(old), len(new)) + 1)
        prefix_length = bisect_left(lengths, True, key=lambda length: old[:length] != new[:length])
        suffix_lengths = lengths[: len(lengths) - prefix_length]
        suffix_length = bisect_left(suffix_lengths, True, key=lambda length: old[-length:] != new[-length:])
        if prefix_length + suffix_length < len(new) // 4:
            return None
        start, old_end, new_end = prefix_length, len(old) - suffix_length, len(new) - suffix_length
        tree.edit(start, old_end, new_end, _to_point(old, start), _to_point(old, old_end), _to_point(new, new_end))
        return tree


class _SymbolCollector:
    """Collects the symbols of the syntax tree of `source` in `rows`, depth first."""

    def __init__(self, grammar: Grammar, source: bytes) -> None:
        self._grammar, self._source = grammar, source
        self.rows: list[SymbolRow] = []

    def visit_container(self, container: Node, parent: SymbolRow | None, depth: int) -> None:
        if depth > _MAX_NESTING_DEPTH:
            return
        grammar = self._grammar
        attributes_start = None
        for node in container.named_children:
            node_type = node.type
            if node_type in grammar.attribute_types:
                if attributes_start is None:
                    attributes_start = node.start_byte
                continue
            if node_type in grammar.kinds_by_type:
                start = node.start_byte if attributes_start is None else attributes_start
                self._visit_symbol(node, parent, start, depth)
            elif node_type in grammar.wrapper_types:
                self._visit_wrapper(node, parent, depth)
            elif node_type in grammar.container_types or node_type == "ERROR":
                self.visit_container(node, parent, depth + 1)
            attributes_start = None

    def _visit_wrapper(self, wrapper: Node, parent: SymbolRow | None, depth: int) -> None:
        """Visit `wrapper`. If it contains exactly one symbol, extend that symbol to the range of `wrapper`."""
        first_index = len(self.rows)
        self.visit_container(wrapper, parent, depth + 1)
        if len(self.rows) > first_index:
            first_row = self.rows[first_index]
            if all(row.level > first_row.level for row in self.rows[first_index + 1 :]):
                self.rows[first_index] = first_row._replace(start=wrapper.start_byte, end=wrapper.end_byte)

    def _visit_symbol(self, node: Node, parent: SymbolRow | None, start: int, depth: int) -> None:
        name_node = next(filter(None, map(node.child_by_field_name, _NAME_FIELDS)), None)
        if name_node is None or name_node.start_byte == name_node.end_byte:
            return
        kind, body = self._grammar.kinds_by_type[node.type], node.child_by_field_name("body")
        if kind in ("variable", "field"):
            value = node.child_by_field_name("value") or node.child_by_field_name("right")
            if value is not None and value.type in _CALLABLE_VALUE_TYPES:
                function_kind = "method" if kind == "field" else "function"
                kind = "class" if value.type == "class" else function_kind
                body = value.child_by_field_name("body")
            elif parent is not None and parent.kind != "namespace":
                return  # A local variable or a data field.
            elif value is not None and value.type == "object" and not name_node.type.endswith("pattern"):
                body = value
            elif name_node.type != "identifier" or node.type == "assignment_expression":
                return  # A destructuring declaration or a plain assignment.
        elif kind == "heading":
            # The marker's type is, for example, `atx_h2_marker`.
            marker_type = next(child.type for child in node.children if child.type.startswith(("atx_h", "setext_h")))
            kind = marker_type.split("_")[1]
        level = parent.level + 1 if parent else 0
        row = SymbolRow(self._format_name(node, name_node), kind, level, start, name_node.start_byte, node.end_byte)
        self.rows.append(row)
        if body is not None and kind not in self._grammar.leaf_kinds:
            self.visit_container(body, row, depth + 1)

    def _format_name(self, node: Node, name_node: Node) -> str:
        name = self._get_text(name_node)
        if node.type == "impl_item" and (trait := node.child_by_field_name("trait")):
            return f"{self._get_text(trait)} for {name}"
        if node.type == "method_declaration" and (receiver := node.child_by_field_name("receiver")):
            # In Go, the type is the last word of a receiver such as `(s *Server[T])`, without its type parameters.
            words = re.findall(r"\w+", self._get_text(receiver).partition("[")[0])
            return f"{words[-1]}.{name}" if words else name
        if node.type == "atx_heading":
            return re.sub(r" #+$", "", name)
        return name

    def _get_text(self, node: Node) -> str:
        # A UTF-8 character has at most four bytes.
        text = self._source[node.start_byte : min(node.end_byte, node.start_byte + 4 * _MAX_NAME_LENGTH)]
        return " ".join(text.decode(errors="ignore").split())[:_MAX_NAME_LENGTH]


def serve_requests() -> None:
    """Send a ready message, then answer each (grammar loader, source) request until standard input is closed.

    A response is (symbol rows, whether there is a syntax error), or an error message if the grammar cannot be loaded.
    """
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    _set_resource_limits()
    response: object = "ready"
    with suppress(EOFError):
        while True:
            sys.stdout.buffer.write(pickle.dumps(response))
            sys.stdout.buffer.flush()
            loader, source = pickle.load(sys.stdin.buffer)
            response = _handle_request(GRAMMARS_BY_LOADER[loader], source)


def _handle_request(grammar: Grammar, source: bytes) -> tuple[list[SymbolRow], bool] | str:
    try:
        parser = _load_parser(grammar)
    except (ImportError, ValueError) as error:
        return str(error)
    _set_timeout(_BASE_TIMEOUT_SECONDS + _TIMEOUT_SECONDS_PER_BYTE * len(source))
    root = parser.parse(source + b"\n").root_node
    collector = _SymbolCollector(grammar, source)
    collector.visit_container(root, None, 0)
    _set_timeout(_IDLE_TIMEOUT_SECONDS)
    return collector.rows, root.has_error


def _set_resource_limits() -> None:
    if sys.platform != "win32":
        import resource

        for limit, value in ((resource.RLIMIT_CORE, 0), (resource.RLIMIT_AS, _MAX_MEMORY_BYTES)):
            with suppress(OSError, ValueError):
                resource.setrlimit(limit, (value, value))


def _set_timeout(cpu_seconds: float) -> None:
    """Terminate this process after `cpu_seconds`. Windows has no CPU timer, so it gets a longer wall-clock timeout."""
    if sys.platform == "win32":
        faulthandler.dump_traceback_later(4 * cpu_seconds, exit=True)
    else:
        signal.setitimer(signal.ITIMER_PROF, cpu_seconds)


@cache
def _load_parser(grammar: Grammar) -> IncrementalParser:
    module_name, function_name = grammar.loader.split(":")
    get_language = getattr(importlib.import_module(module_name), function_name)
    return IncrementalParser(Language(get_language()))


def _to_point(source: bytes, offset: int) -> tuple[int, int]:
    """Return the zero-based row and column of `offset` in `source`."""
    return source.count(b"\n", 0, offset), offset - source.rfind(b"\n", 0, offset) - 1


if __name__ == "__main__":
    serve_requests()
