"""Read coverage: the source lines that each call displayed, and the current symbols that those lines belong to.

Line numbers in a log refer to the file as it was at that time. Logged lines are therefore located by their text, in the
known version that contains most of them. That version's symbols are then matched to the current ones by name.
"""

import posixpath
import re
from bisect import bisect_left, bisect_right
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

from ..common.json_io import JsonObject
from ..parsers.shell import ReadPipeline, parse_read_pipelines
from ..projects.paths import ProjectPaths
from ..readers.transcript import ToolCall
from ..schema.report import READ_DEPTHS
from .findings import get_max_depth
from .patch import MIN_DISTINCTIVE_BYTES
from .symbols.grammars import Grammar
from .symbols.outline import Outline, SourceSymbol
from .symbols.parser import get_outline
from .work_tree import normalize_text

_ABSOLUTE_PATH = re.compile(r"[/~]|[A-Za-z]:[/\\]")
#: A line of `cat -n`, `nl` or a read tool.
_NUMBERED_LINE = re.compile(r" *(\d{1,9})(?:→|\t|$)(.*)")
#: A matching line or a context line of `grep -n`, after its path.
_NUMBERED_SEARCH_LINE = re.compile(r"(\d{1,9})[:-](.*)")
#: A file extension before a separator, which can end the path at the start of a search result.
_PATH_END = re.compile(r"\.[A-Za-z]{2,8}(?=[:-])")
_MAX_PATH_LENGTH = 500
_TRUNCATION_MARKER = re.compile(r"<persisted-output>|\[\d+ (?:lines|characters) truncated\]|[Oo]utput truncated")

#: A line's number, if the output includes it, and its text.
type NumberedLine = tuple[int | None, bytes]
#: Takes a path and the directory that it is relative to. Returns its project-relative path if it is a checkout file.
type _PathResolver = Callable[[str, str], str | None]


@dataclass(frozen=True, eq=False)
class DisplayedLines:
    """The lines of one file that one call showed to its agent."""

    #: Relative to the project.
    path: str
    #: The maximum read depth that the call can earn.
    depth: str
    lines: list[NumberedLine]
    #: The file's text, if the call showed all of it.
    full_text: bytes | None = None


class _LineLookup(NamedTuple):
    #: The stripped text of each line, indexed by line number.
    texts: list[bytes]
    #: The line number of each text that occurs exactly once.
    unique_line_numbers: dict[bytes, int]
    declaration_line_numbers: set[int]


class ReadCoverage:
    """The depth at which each agent of a session read the symbols of `current_outline`, a file of `grammar`."""

    def __init__(self, grammar: Grammar | None, current_outline: Outline) -> None:
        self._grammar, self._current_outline = grammar, current_outline
        #: The maximum depth, by symbol and agent.
        self.depths: dict[SourceSymbol, dict[str, str]] = defaultdict(dict)
        #: By agent and file text, so that the reads of several ranges accumulate.
        self._seen_line_numbers: dict[tuple[str, bytes], set[int]] = defaultdict(set)

    def record_lines(self, agent: str, displayed: DisplayedLines, versions: list[bytes]) -> dict[SourceSymbol, str]:
        """Record that `agent` saw `displayed`. `versions` are the file's known texts from around that time.

        Return the depths to list in the call's span. For a complete read, these are only the top-level symbols.
        """
        if displayed.full_text is None:
            depths = self._compute_partial_read(agent, displayed, versions)
            self._update_depths(agent, depths)
            return depths
        depths = self._compute_full_read(displayed.full_text, displayed.depth)
        self._update_depths(agent, depths)
        return {symbol: depth for symbol, depth in depths.items() if symbol.level == 0}

    def record_symbol_lookup(self, agent: str, name: str | None, depth: str, output: str) -> dict[SourceSymbol, str]:
        """Record that a symbol tool showed `agent` the symbol `name`, or without `name` the top level, at `depth`.

        Only the symbols whose names occur in `output` count. Return their depths.
        """
        symbols = self._current_outline.top_level_symbols
        if name:
            suffix = f"/{name.strip('/')}"
            symbols = [symbol for symbol in self._current_outline.symbols if f"/{symbol.name_path}".endswith(suffix)]
        words = set(re.findall(r"\w+", output))
        depths = {symbol: depth for symbol in symbols if symbol.name in words}
        self._update_depths(agent, depths)
        return depths

    def _update_depths(self, agent: str, depths: dict[SourceSymbol, str]) -> None:
        for symbol, depth in depths.items():
            self.depths[symbol][agent] = get_max_depth(depth, self.depths[symbol].get(agent, depth))

    def _compute_full_read(self, text: bytes, depth: str) -> dict[SourceSymbol, str]:
        is_current = text.rstrip() == self._current_outline.source.rstrip()
        outline = self._current_outline if is_current else get_outline(self._grammar, text)
        return self._map_to_current_symbols(outline, dict.fromkeys(outline.symbols, depth)) if outline else {}

    def _compute_partial_read(
        self, agent: str, displayed: DisplayedLines, versions: list[bytes]
    ) -> dict[SourceSymbol, str]:
        outline, matched_numbers = self._select_version(displayed.lines, versions)
        if outline is None:
            return {}
        texts = _build_line_lookup(outline).texts
        line_numbers = sorted(number for number in matched_numbers if texts[number])
        seen_numbers = self._seen_line_numbers[agent, outline.source] if displayed.depth == "full_body" else set()
        seen_numbers.update(line_numbers)
        depths = {}
        for symbol, (first_line, name_line, last_line) in outline.line_numbers.items():
            if bisect_left(line_numbers, first_line) == bisect_right(line_numbers, last_line):
                continue  # The call displayed no line of this symbol.
            if all(number in seen_numbers or not texts[number] for number in range(name_line, last_line + 1)):
                depth = "full_body"
            elif name_line in seen_numbers:
                depth = "signature"
            else:
                depth = "overview"
            depths[symbol] = min(depth, displayed.depth, key=READ_DEPTHS.index)
        return self._map_to_current_symbols(outline, depths)

    def _select_version(self, lines: list[NumberedLine], versions: list[bytes]) -> tuple[Outline | None, set[int]]:
        """Return the version, or the current file, that contains most of `lines`, with their line numbers in it."""
        best_outline, best_score = None, (-1, -1)
        best_numbers: set[int] = set()
        for text in dict.fromkeys([*versions, self._current_outline.source]):
            outline = get_outline(self._grammar, text)
            if outline is None:
                continue
            unmoved_numbers, moved_numbers = _locate_lines(lines, outline)
            line_numbers = unmoved_numbers | moved_numbers
            score = (len(line_numbers), len(unmoved_numbers))
            if score > best_score:
                best_outline, best_score, best_numbers = outline, score, line_numbers
            if len(unmoved_numbers) == len(lines):
                break
        return best_outline, best_numbers

    def _map_to_current_symbols(self, outline: Outline, depths: dict[SourceSymbol, str]) -> dict[SourceSymbol, str]:
        current_depths = {}
        for symbol, depth in depths.items():
            if current_symbol := self._current_outline.find_counterpart(outline, symbol):
                current_depths[current_symbol] = depth
        return current_depths


def extract_displayed_lines(
    call: ToolCall, span: JsonObject, paths: ProjectPaths, is_checkout_file: Callable[[str], bool]
) -> Iterator[DisplayedLines]:
    """Yield the lines of each file that `call`, whose report span is `span`, showed to its agent.

    `paths` converts logged paths to project-relative ones. Only those for which `is_checkout_file` is true count.
    """

    def resolve_path(path: str, directory: str) -> str | None:
        joined_path = path if _ABSOLUTE_PATH.match(path) else posixpath.join(directory, path)
        relative_path = paths.to_relative(joined_path, call.cwd)
        return relative_path if relative_path is not None and is_checkout_file(relative_path) else None

    if call.result is None:
        return
    if call.command is not None:
        # A command can print files and then fail, so its output counts despite an error.
        for pipeline in parse_read_pipelines(call.command):
            yield from _parse_pipeline_output(pipeline, call.result.text, resolve_path, failed=span["error"])
        return
    if span["error"] or span["symbol"]:
        return
    path = span["file"] if span["file"] and is_checkout_file(span["file"]) else None
    if span["depth"] == "full_body" and path and (excerpt := call.result.excerpt):
        text = normalize_text("\n".join(excerpt.lines).encode())
        full_text = text + b"\n" if excerpt.start_line == 1 and excerpt.reaches_end else None
        yield DisplayedLines(path, "full_body", list(enumerate(text.split(b"\n"), excerpt.start_line)), full_text)
    elif call.action == "search" and span["depth"] == "overview":
        yield from _parse_search_output(call.result.text, path, "overview", resolve_path, "")


def _parse_pipeline_output(
    pipeline: ReadPipeline, output: str, resolve_path: _PathResolver, *, failed: bool
) -> Iterator[DisplayedLines]:
    resolved_paths = (resolve_path(argument, pipeline.directory) for argument in pipeline.path_arguments)
    paths = list(dict.fromkeys(filter(None, resolved_paths)))
    single_path = paths[0] if len(paths) == 1 else None
    if pipeline.is_search:
        yield from _parse_search_output(output, single_path, pipeline.depth, resolve_path, pipeline.directory)
        return
    text = normalize_text(output.encode())
    is_exact_output = single_path and pipeline.is_only_output and not failed and not _TRUNCATION_MARKER.search(output)
    lines = _parse_numbered_lines(output, _NUMBERED_LINE)
    if 2 * len(lines) <= text.count(b"\n"):
        # Most lines have no number, so the output is the plain text.
        start_line = pipeline.start_line if is_exact_output else None
        lines = [(start_line and start_line + index, line) for index, line in enumerate(text.split(b"\n"))]
    is_full_text = is_exact_output and pipeline.is_plain_cat and len(pipeline.path_arguments) == 1
    for path in paths:
        yield DisplayedLines(path, pipeline.depth, lines, text if is_full_text else None)


def _parse_search_output(
    output: str, default_path: str | None, depth: str, resolve_path: _PathResolver, directory: str
) -> Iterator[DisplayedLines]:
    """Parse `output` lines of the form `[path:][number:]text`. A line without a path is from `default_path`."""
    lines_by_path: dict[str, list[NumberedLine]] = defaultdict(list)
    for line in output.split("\n"):
        path, text = default_path, line
        for path_end in _PATH_END.finditer(line, 0, _MAX_PATH_LENGTH):
            if printed_path := resolve_path(line[: path_end.end()], directory):
                path, text = printed_path, line[path_end.end() + 1 :]
                break
        if path:
            lines_by_path[path] += _parse_numbered_lines(text, _NUMBERED_SEARCH_LINE) or [(None, text.encode())]
    for path, lines in lines_by_path.items():
        yield DisplayedLines(path, depth, lines)


def _parse_numbered_lines(output: str, pattern: re.Pattern[str]) -> list[NumberedLine]:
    matches = (pattern.match(line.removesuffix("\r")) for line in output.split("\n"))
    return [(int(match[1]), match[2].encode()) for match in matches if match]


@lru_cache(maxsize=16)
def _build_line_lookup(outline: Outline) -> _LineLookup:
    texts = [b"", *map(bytes.strip, outline.source.split(b"\n"))]
    text_counts = Counter(texts)
    unique_line_numbers = {text: number for number, text in enumerate(texts) if text and text_counts[text] == 1}
    return _LineLookup(texts, unique_line_numbers, {name_line for _, name_line, _ in outline.line_numbers.values()})


def _locate_lines(lines: list[NumberedLine], outline: Outline) -> tuple[set[int], set[int]]:
    """Return the line numbers of `lines` in `outline`: those that equal the logged numbers, and those that moved."""
    lookup = _build_line_lookup(outline)
    displayed_texts = [text.strip() for _, text in lines]

    def is_at_line(index: int, line_number: int) -> bool:
        return 0 < line_number < len(lookup.texts) and lookup.texts[line_number] == displayed_texts[index]

    # A brace or a `return` can have its logged number by chance, so a block is unmoved only as a whole.
    unmoved_numbers: set[int] = set()
    unlocated_indexes: list[int] = []
    logged_numbers = [number or 0 for number, _ in lines]
    for block in _group_consecutive_lines(lines):
        if all(is_at_line(index, logged_numbers[index]) or not displayed_texts[index] for index in block):
            unmoved_numbers.update(logged_numbers[index] for index in block if is_at_line(index, logged_numbers[index]))
        else:
            unlocated_indexes += block

    # Each other line that is unique in the file is an anchor, from which a match is extended in both directions.
    moved_numbers: set[int] = set()
    previous_end = 0
    for anchor in unlocated_indexes:
        if anchor < previous_end or displayed_texts[anchor] not in lookup.unique_line_numbers:
            continue
        offset = lookup.unique_line_numbers[displayed_texts[anchor]] - anchor
        start, end = anchor, anchor + 1
        while start > previous_end and is_at_line(start - 1, start - 1 + offset):
            start -= 1
        while end < len(displayed_texts) and is_at_line(end, end + offset):
            end += 1
        previous_end = end
        line_numbers = range(start + offset, end + offset)
        is_distinctive = sum(map(len, displayed_texts[start:end])) >= MIN_DISTINCTIVE_BYTES
        if is_distinctive or not lookup.declaration_line_numbers.isdisjoint(line_numbers):
            moved_numbers.update(line_numbers)
    return unmoved_numbers, moved_numbers


def _group_consecutive_lines(lines: list[NumberedLine]) -> list[list[int]]:
    """Return the indexes of each run of `lines` with consecutive numbers. An unnumbered line is a run of its own."""
    blocks: list[list[int]] = []
    expected_number = None
    for index, (number, _) in enumerate(lines):
        if number is None or number != expected_number:
            blocks.append([])
        blocks[-1].append(index)
        expected_number = number and number + 1
    return blocks
