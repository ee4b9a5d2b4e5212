"""Regular expression substitution in partially known text, with a bound on backtracking."""

import re
import warnings
from dataclasses import dataclass

from .gaps import GapTable, has_gaps

_TOKEN = re.compile(r"\\.|\[\^?\]?(?:\[:\w+:\]|\\.|[^\]])*+\]|\(\?:|\{\d*,?\d*\}|.", re.S)
_QUANTIFIER = re.compile(r"[*+?]|\{\d*,?\d*\}")
_BRACKET_CLASSES = {"[:space:]": r"\s", "[:blank:]": r" \t", "[:digit:]": r"\d", "[:alpha:]": "A-Za-z"}
_BASIC_OPERATORS = "(){}+?|"
_CONTROL_ESCAPES = {r"\n": "\n", r"\t": "\t", r"\r": "\r"}
_ZERO_WIDTH_TOKENS = frozenset(("(", "(?:", ")", "^", "$", r"\b", r"\A", r"\Z"))
_GROUP_REFERENCE = re.compile(r"\\(?:\d|g<)")
#: The limit on the worst-case number of steps of one search, and on the length of a pattern.
_MAX_SEARCH_STEPS = 20_000_000
_MAX_PATTERN_LENGTH = 5_000


@dataclass(frozen=True, slots=True)
class BoundedPattern:
    """A compiled regular expression whose search takes at most `length ** degree` steps."""

    regex: re.Pattern[str]
    degree: int
    #: The text that it matches, if it has no quantifier, class or alternative. A dot is taken literally.
    literal: str | None

    def charge_search(self, gaps: GapTable, text: str) -> bool:
        """Return whether a search of `text` is within the limit, and if so, charge `gaps` for it."""
        steps: int = len(text) ** self.degree
        if steps <= _MAX_SEARCH_STEPS:
            gaps.charge_work(steps // 10)
        return steps <= _MAX_SEARCH_STEPS


def compile_pattern(source: str, flags: int = 0, *, is_basic: bool = False) -> BoundedPattern | None:
    """Compile `source`, a POSIX basic expression if `is_basic`. None if it is invalid or its time is unbounded."""
    if has_gaps(source) or len(source) > _MAX_PATTERN_LENGTH:
        return None
    if is_basic:
        source = _convert_basic_syntax(source)
    for name, characters in _BRACKET_CLASSES.items():
        source = source.replace(name, characters)
    tokens = _TOKEN.findall(source)
    degree = 1
    for previous, token in zip(["", *tokens], tokens, strict=False):
        is_quantifier = _QUANTIFIER.fullmatch(token) is not None
        # A repeated group can take exponential time. After `(`, a `?` starts a lookaround or sets flags.
        if is_quantifier and (previous == "(" or (previous == ")" and token != "?")):
            return None
        is_lazy_suffix = token == "?" and _QUANTIFIER.fullmatch(previous) is not None
        degree += token == "|" or (is_quantifier and not is_lazy_suffix)
    try:
        with warnings.catch_warnings(action="ignore"):
            regex = re.compile(source, flags)
    except re.error, OverflowError, ValueError:
        return None
    return BoundedPattern(regex, degree, _get_literal(tokens) if degree == 1 else None)


def substitute_pattern(gaps: GapTable, text: str, pattern: BoundedPattern | None, template: str, count: int) -> str:
    """Return `pattern.regex.sub(template, text, count)`. In a `text` with gaps, the pattern is assumed to match."""
    text = gaps.resolve(text)
    try:
        if pattern and pattern.literal and has_gaps(text):
            if not (match := pattern.regex.search(pattern.literal)):
                return gaps.mark_modified(text)
            return gaps.replace(text, pattern.literal, match.expand(template), count or -1)
        if pattern and not has_gaps(text) and pattern.charge_search(gaps, text):
            return pattern.regex.sub(lambda match: _expand_template(gaps, match, template), text, count)
        return gaps.mark_modified(text, "" if _GROUP_REFERENCE.search(template) else re.sub("", template, ""))
    except re.error, IndexError:
        return gaps.mark_modified(text)


def convert_replacement(replacement: str, reference: str) -> str:
    """Return `replacement` as a template for `re.sub`. The one group of the pattern `reference` is a number or `&`."""

    def convert_match(match: re.Match[str]) -> str:
        if match[1]:
            return rf"\g<{match[1].replace('&', '0')}>"
        return match[0] if match[0] in (*_CONTROL_ESCAPES, "\\\\") else match[0][1]

    return re.sub(rf"{reference}|\\.", convert_match, replacement, flags=re.S)


def _expand_template(gaps: GapTable, match: re.Match[str], template: str) -> str:
    gaps.charge_text(len(template) + template.count("\\") * len(match[0]))
    return match.expand(template)


def _convert_basic_syntax(source: str) -> str:
    """Swap the escaped and unescaped operators, and escape each `^` and `$` that is not an anchor."""
    tokens = re.findall(r"\\.|\[\^?\]?(?:\[:\w+:\]|[^\]])*+\]|.", source, re.S)
    for index, token in enumerate(tokens):
        if token in (r"\<", r"\>"):
            tokens[index] = r"\b"
        elif token[-1] in _BASIC_OPERATORS:
            tokens[index] = token[1:] or "\\" + token
        elif (token == "^" and index > 0) or (token == "$" and index < len(tokens) - 1):
            tokens[index] = "\\" + token
    return "".join(tokens)


def _get_literal(tokens: list[str]) -> str | None:
    characters = []
    for token in tokens:
        if token in _ZERO_WIDTH_TOKENS:
            continue
        if token in _CONTROL_ESCAPES:
            characters.append(_CONTROL_ESCAPES[token])
        elif len(token) == 1 or (token[0] == "\\" and not token[1].isalnum()):
            characters.append(token[-1])
        else:
            return None
    return "".join(characters)
