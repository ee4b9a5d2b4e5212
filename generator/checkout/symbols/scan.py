"""Parallel, cached counting of the lines and symbols of a checkout's files."""

import re
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import NamedTuple

import msgspec

from ... import __version__
from ...common.cache import DiskCache, compute_cache_key, get_cache_root
from ...common.process_pool import run_jobs, split_into_batches
from ..work_tree import FileSignature, is_binary, read_text
from .grammars import GO, Grammar, get_grammar
from .parser import MAX_PARSE_BYTES, parse_symbol_rows

#: The cost of one job, in bytes of parsed source. A checkout below this size starts no process pool.
_BATCH_BYTES = 500_000
#: A raw string, a string, a rune or a block comment of Go. An unclosed one matches too, which keeps the search linear.
_GO_LITERAL = rb"""`[^`]*+`?|"(?:[^"\\\n]++|\\.)*+"?|'(?:[^'\\\n]++|\\.)*+'?|/\*(?s:.*?)(?:\*/|\Z)"""
#: The rest of a line of Go, including any literals that continue on later lines.
_GO_LINE = rb"""(?:[^`"'/\n]++|%b|//[^\n]*+|/)*+\n""" % _GO_LITERAL
#: A function as gofmt lays it out (group 1), a literal (group 2), or a line comment.
_GO_TOKEN = re.compile(rb"\n(func) %b(?<=\{\n)(?:\t%b|\n)*+\}(?=\n)|(%b)|//[^\n]*+" % (_GO_LINE, _GO_LINE, _GO_LITERAL))


class FileCounts(NamedTuple):
    """The size of one file."""

    line_count: int
    symbol_count: int
    #: Whether the file has a grammar but could not be parsed.
    is_unparsed: bool


def compute_file_counts(path: str, text: bytes | None, symbol_count: int | None) -> FileCounts:
    """Return the counts of the file `path`. `text` is None if it was not read, and `symbol_count` if not parsed."""
    line_count = 0
    if text and not is_binary(text):
        line_count = text.count(b"\n") + (0 if text.endswith(b"\n") else 1)
    return FileCounts(line_count, symbol_count or 0, symbol_count is None and get_grammar(path) is not None)


def scan_files(root: Path, files: dict[str, FileSignature], process_count: int | None) -> dict[str, FileCounts]:
    """Return the counts of `files` under `root`, by path, using up to `process_count` processes.

    Only files whose signature changed since the last scan are read. The cache contains numbers, and no path or text.
    """
    cache, key = DiskCache(get_cache_root() / "checkouts", __version__), compute_cache_key(bytes(root))
    try:
        cached_counts = msgspec.msgpack.decode(cache.get(key) or b"", type=dict[FileSignature, FileCounts])
    except msgspec.MsgspecError:
        cached_counts = {}
    costs = {path: _estimate_cost(path, file.size) for path, file in files.items() if file not in cached_counts}
    batches = split_into_batches(costs, _BATCH_BYTES)
    new_counts: dict[str, FileCounts] = {}
    for batch_counts in run_jobs(partial(_count_batch, root), batches, process_count):
        new_counts |= batch_counts
    counts = {path: new_counts.get(path) or cached_counts[signature] for path, signature in files.items()}
    # Nothing may be written to the checkout, even if the cache directory is inside it.
    if new_counts and not cache.directory.resolve().is_relative_to(root):
        with suppress(OSError, OverflowError):
            cache.put(key, msgspec.msgpack.encode({signature: counts[path] for path, signature in files.items()}))
    return counts


def _estimate_cost(path: str, size: int) -> int:
    """Return the cost of counting the file `path` of `size` bytes, in bytes of parsed source."""
    is_parsed = get_grammar(path) is not None and size <= MAX_PARSE_BYTES
    # Opening a file costs about as much as parsing 100 bytes, and counting lines about 1% of parsing them.
    return 100 + (size if is_parsed else size // 100)


def _count_batch(root: Path, paths: list[str]) -> dict[str, FileCounts]:
    counts = {}
    for path in paths:
        text = read_text(root, path)
        counts[path] = compute_file_counts(path, text, _count_symbols(get_grammar(path), text))
    return counts


def _count_symbols(grammar: Grammar | None, text: bytes | None) -> int | None:
    """Return the number of symbols in `text`, or None where `parse_symbol_rows` returns None."""
    if grammar is GO and text and len(text) <= MAX_PARSE_BYTES:
        # Functions and comments are most of the source. A function is one symbol, so only the rest is parsed.
        remainder, function_count = _remove_go_functions(text)
        result = parse_symbol_rows(grammar, remainder)
        if result and not result[1]:
            return function_count + len(result[0])
    result = parse_symbol_rows(grammar, text)
    return len(result[0]) if result else None


def _remove_go_functions(source: bytes) -> tuple[bytes, int]:
    """Return `source` without its line comments and its functions in gofmt's layout, and the number of functions."""
    # The pieces are the code before a token, followed by the token's two groups.
    pieces = _GO_TOKEN.split(source)
    function_count = len(pieces[1::3]) - pieces[1::3].count(None)
    del pieces[1::3]
    return b"".join(filter(None, pieces)), function_count
