"""Parsing of a source text into an `Outline`. This is the client of the parser process in `worker`."""

import atexit
import os
import pickle
import subprocess
import sys
from contextlib import suppress
from functools import lru_cache

from ...common.errors import Refusal
from .grammars import MARKDOWN, Grammar
from .outline import Outline, SourceSymbol, SymbolRow

#: A larger file is not parsed, and stays at file level.
MAX_PARSE_BYTES = 2**20

#: By the ID of the process that started it, because a forked process must not share its parent's worker.
_workers_by_pid: dict[int, subprocess.Popen[bytes]] = {}


def parse_symbol_rows(grammar: Grammar | None, source: bytes | None) -> tuple[list[SymbolRow], bool] | None:
    """Return the symbols of `source`, depth first, and whether `grammar` found a syntax error.

    Return None if either argument is None, or if `source` exceeds the size, time or memory limit of the parser.
    Raise `Refusal` if the parser cannot start or cannot load the grammar.
    """
    if grammar is None or source is None or len(source) > MAX_PARSE_BYTES:
        return None
    worker = _workers_by_pid.get(os.getpid()) or _start_worker()
    assert worker.stdin and worker.stdout
    try:
        worker.stdin.write(pickle.dumps((grammar.loader, source)))
        worker.stdin.flush()
        response: tuple[list[SymbolRow], bool] | str = pickle.load(worker.stdout)
    except OSError, EOFError, pickle.UnpicklingError:
        _stop_worker()
        return None
    if isinstance(response, str):
        raise Refusal(f"the grammar {grammar.loader} could not be loaded ({response}); reinstall Runshelf")
    return response


def parse_outline(grammar: Grammar | None, source: bytes | None) -> Outline | None:
    """Return the outline of `source` in `grammar`, or None where `parse_symbol_rows` returns None."""
    result = parse_symbol_rows(grammar, source)
    if result is None or source is None:
        return None
    rows, has_syntax_error = result
    symbols: list[SourceSymbol] = []
    ancestors: list[SourceSymbol] = []
    for name, kind, level, start, name_offset, end in rows:
        if grammar is MARKDOWN:
            # `kind` is `h1` to `h6`. A section extends to the next heading of the same or a higher rank.
            level, end = sum(heading.kind < kind for heading in ancestors), len(source)
            for heading in ancestors[level:]:
                heading.end = start
        del ancestors[level:]
        name_path = f"{ancestors[-1].name_path}/{name}" if ancestors else name
        symbol = SourceSymbol(name_path, name, kind, level, start, name_offset, end)
        if ancestors:
            ancestors[-1].children.append(symbol)
        ancestors.append(symbol)
        symbols.append(symbol)
    for symbol in symbols:
        symbol.end = symbol.start + len(source[symbol.start : symbol.end].rstrip())
    return Outline(source, symbols, has_syntax_error=has_syntax_error and grammar is not MARKDOWN)


#: `parse_outline` with a cache. The text after one edit is the text before the next, and often the text on disk.
get_outline = lru_cache(maxsize=1024)(parse_outline)


def _start_worker() -> subprocess.Popen[bytes]:
    # Without -P, Python would import modules from the current directory, which may be the untrusted checkout.
    command = [sys.executable, "-P", "-m", f"{__package__}.worker"]
    worker = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL)
    _workers_by_pid[os.getpid()] = worker
    assert worker.stdout
    try:
        pickle.load(worker.stdout)
    except EOFError, pickle.UnpicklingError:
        _stop_worker()
        raise Refusal(f"the parser process did not start; to see why, run: {' '.join(command)}") from None
    return worker


@atexit.register
def _stop_worker() -> None:
    if worker := _workers_by_pid.pop(os.getpid(), None):
        with suppress(OSError), worker:
            worker.kill()
