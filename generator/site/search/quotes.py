"""Selects the lines that search results can quote.

Storing all text would add a sixth to the archive's size, so each document has a budget. It is spent first on the output
of failed calls, then on prompts, commands and notes, then on error lines of other output, then on the shortest texts.
"""

import re
from collections.abc import Iterable, Sequence

from msgspec import Struct

from ...catalog.search_entries import SearchEntry, SearchField
from ...common.text import collapse_to_line, escape_control_characters, strip_ansi_escapes, truncate_text

#: A document's budget is `_BASE_BUDGET` characters plus one in `_BUDGET_DIVISOR` of its text. The output of failed
#: calls has a separate budget of twice that size.
_BASE_BUDGET = 3000
_BUDGET_DIVISOR = 40
_MAX_PASSAGE_LENGTH = 4000
_MAX_LINE_LENGTH = 400
_MAX_LABEL_LENGTH = 120
_MAX_MESSAGE_LABEL_LENGTH = 60

_ERROR_WORDS = ("error", "fail", "fatal", "panic", "exception", "cannot", "denied", "not found", "undefined")
_ERROR_PATTERN = re.compile("|".join(_ERROR_WORDS))
#: The most error lines that are quoted from the output of a call that succeeded.
_MAX_ERROR_LINES = 6

_FAILURE_PRIORITY = 0
#: The value of `QuotedEntry.unquoted_field` when all of the entry's text is quoted.
NO_UNQUOTED_FIELD = -1


class QuotedEntry(Struct):
    """A `SearchEntry` as the search page stores it."""

    kind: str
    tool: str
    label: str
    anchor: str
    lines: list[str] = []
    #: The `SearchField` of the text that is missing from `lines`, or `CONTEXT` if that text is in several fields.
    unquoted_field: int = NO_UNQUOTED_FIELD


def quote_entries(entries: Sequence[SearchEntry]) -> list[QuotedEntry]:
    """Return a `QuotedEntry` for each of `entries`, which are those of one document."""
    tool_labels = {tool: make_excerpt(tool) for tool in {entry.tool for entry in entries}}
    quoted_entries = [
        QuotedEntry(entry.kind, tool_labels[entry.tool], _make_label(entry), entry.anchor) for entry in entries
    ]
    passages = [
        (_get_priority(entry, field), len(text), entry_index, field, text)
        for entry_index, entry in enumerate(entries)
        for field, text in entry.passages
        if text
    ]
    budget = _BASE_BUDGET + sum(length for _, length, *_ in passages) // _BUDGET_DIVISOR
    remaining_by_failure = {True: 2 * budget, False: budget}
    for priority, length, entry_index, field, text in sorted(passages):
        quoted = quoted_entries[entry_index]
        if length <= _MAX_LABEL_LENGTH and _is_in_label(text, quoted):
            continue
        is_failure = priority == _FAILURE_PRIORITY
        max_length = min(remaining_by_failure[is_failure], _MAX_PASSAGE_LENGTH)
        if length <= max_length:
            lines = _split_distinct_lines(text)
        else:
            is_only_field = quoted.unquoted_field in (NO_UNQUOTED_FIELD, field)
            quoted.unquoted_field = field if is_only_field else SearchField.CONTEXT
            lines = _select_lines(text, field, is_failure, max_length)
        if lines:
            shown_lines = {quoted.label, quoted.tool, *quoted.lines}
            new_lines = [line for line in lines if line not in shown_lines]
            quoted.lines += new_lines
            remaining_by_failure[is_failure] -= sum(map(len, new_lines))
    return quoted_entries


def make_excerpt(text: str, max_length: int = _MAX_LABEL_LENGTH) -> str:
    """Return the start of `text` as one printable line of at most `max_length` characters."""
    line = collapse_to_line(strip_ansi_escapes(truncate_text(text, 8 * max_length)), max_length)
    return line if line.isprintable() else escape_control_characters(line)


def _make_label(entry: SearchEntry) -> str:
    is_message = entry.anchor.startswith("conversation")
    return make_excerpt(entry.label, _MAX_MESSAGE_LABEL_LENGTH if is_message else _MAX_LABEL_LENGTH)


def _get_priority(entry: SearchEntry, field: SearchField) -> int:
    """Return the order in which a passage gets its share of the budget, lowest first."""
    if field == SearchField.OUTPUT:
        return _FAILURE_PRIORITY if entry.failed else 2
    return 1 if field >= SearchField.NAME else 3


def _is_in_label(text: str, quoted: QuotedEntry) -> bool:
    return all(line in quoted.label or line == quoted.tool for line in text.split("\n"))


def _split_distinct_lines(text: str) -> list[str]:
    """Return the distinct non-blank lines of `text`, stripped and in their displayed form."""
    lines = escape_control_characters(strip_ansi_escapes(text)).split("\n")
    return list(dict.fromkeys(filter(None, map(str.strip, lines))))


def _select_lines(text: str, field: SearchField, is_failure: bool, max_length: int) -> list[str]:
    """Return the most useful lines of a `text` that is longer than `max_length`."""
    if max_length < _MAX_LABEL_LENGTH:
        return []
    if field != SearchField.OUTPUT:
        return _split_distinct_lines(truncate_text(text, max_length)) if field >= SearchField.NAME else []
    lowercase_text = text.lower()
    if not is_failure and not any(word in lowercase_text for word in _ERROR_WORDS):
        return []
    lines = _split_distinct_lines(text)
    error_lines = [line for line in lines if _ERROR_PATTERN.search(line.lower())]
    if not is_failure:
        return _limit_lines(error_lines[:_MAX_ERROR_LINES], max_length)
    from_both_ends = (line for pair in zip(lines, reversed(lines), strict=True) for line in pair)
    return _limit_lines(dict.fromkeys((*error_lines, *from_both_ends)), max_length)


def _limit_lines(lines: Iterable[str], max_length: int) -> list[str]:
    """Return the leading `lines`, each truncated, that have at most `max_length` characters in total."""
    selected_lines = []
    remaining_length = max_length
    for line in lines:
        remaining_length -= min(len(line), _MAX_LINE_LENGTH)
        if remaining_length < 0:
            break
        selected_lines.append(truncate_text(line, _MAX_LINE_LENGTH))
    return selected_lines
