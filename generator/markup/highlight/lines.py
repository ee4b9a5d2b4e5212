"""Line-by-line highlighting with a cache of lines, because agents read the same files many times.

Each line is scanned in isolation from its initial state stack, so its markup is the same whether or not it was cached.
Only a line that opens a multiline comment or string is scanned together with the text after it.
"""

import re
from collections import defaultdict

from ..elements import escape_text
from .languages import load_lexer
from .patterns import RulePattern
from .scanner import ROOT_STACK, LexerTable, NeedsLookaheadError, StateStack, TokenRange, get_lexer_table

_MAX_CACHED_LINES = 120_000
_MAX_CACHED_LINE_LENGTH = 400
#: A longer run of word characters or spaces is interrupted, because many rules backtrack over such runs.
_MAX_RUN_LENGTH = 63

_EMPTY_ELEMENT = re.compile(r"<i class=\w></i>")
_NON_ASCII = re.compile(r"[^\x00-\x7f]")
_LONG_WORD_RUN = re.compile(rf"(\w{{{_MAX_RUN_LENGTH}}})\w")
_LONG_SPACE_RUN = re.compile(rf"([^\S\n]{{{_MAX_RUN_LENGTH}}})[^\S\n]")
#: A `bytes.translate` table that maps word characters to `w` and spaces to ` `, to rule out long runs without a regex.
_CHARACTER_CLASSES = re.sub(rb"[\s\x1c-\x1f]", b" ", re.sub(rb"\w", b"w", bytes(range(256))))
_WORD_RUN_CLASSES, _SPACE_RUN_CLASSES = b"w" * _MAX_RUN_LENGTH, b" " * _MAX_RUN_LENGTH

#: The markup of a line and the state stack after it. The markup is None if the line needs the text after it.
type _LineResult = tuple[str | None, StateStack]

#: Maps (language, initial state stack, line) to the result of scanning that line.
_line_cache: dict[tuple[str, StateStack, str], _LineResult] = {}


def highlight_lines(text: str, language: str) -> str:
    """Return `text` as HTML in which each token of `language` is an `<i>` element with its token class."""
    table = get_lexer_table(load_lexer(language))
    rendered_lines = []
    stack = ROOT_STACK
    offset = 0
    lexer_input = ""
    failed_lookaheads: defaultdict[RulePattern, int] = defaultdict(int)
    lines = iter(text.split("\n"))
    for source in lines:
        markup, stack = _line_cache.get((language, stack, source)) or _scan_isolated(table, language, stack, source)
        if markup is None:
            lexer_input = lexer_input or prepare_lexer_input(text) + "\n"
            tokens: list[TokenRange] = []
            end, stack = table.scan_line(lexer_input, offset, stack, tokens, failed_lookaheads, -offset)
            markup = _render_tokens(text[offset : end - 1], tokens)
            for _ in range(text.count("\n", offset, end - 1)):
                next(lines)
            offset = end
        else:
            offset += len(source) + 1
        rendered_lines.append(markup)
    return "\n".join(rendered_lines)


def prepare_lexer_input(text: str) -> str:
    """Return an ASCII string of the same length as `text`, with no run longer than `_MAX_RUN_LENGTH`."""
    if not text.isascii():
        text = _NON_ASCII.sub("x", text)
    if len(text) <= _MAX_RUN_LENGTH:
        return text
    character_classes = text.encode().translate(_CHARACTER_CLASSES)
    if _WORD_RUN_CLASSES not in character_classes and _SPACE_RUN_CLASSES not in character_classes:
        return text
    text = _LONG_WORD_RUN.sub(r"\1 ", text)
    return _LONG_SPACE_RUN.sub(r"\1x", text)


def _scan_isolated(table: LexerTable, language: str, stack: StateStack, line: str) -> _LineResult:
    """Scan `line` from `stack` without the text after it, and cache the result."""
    if len(line) > _MAX_CACHED_LINE_LENGTH:
        return None, stack
    tokens: list[TokenRange] = []
    try:
        _, next_stack = table.scan_line(prepare_lexer_input(line) + "\n", 0, stack, tokens, None)
        result: _LineResult = _render_tokens(line, tokens), next_stack
    except NeedsLookaheadError:
        result = None, stack
    if len(_line_cache) >= _MAX_CACHED_LINES:
        _line_cache.clear()
    _line_cache[language, stack, line] = result
    return result


def _render_tokens(text: str, tokens: list[TokenRange]) -> str:
    """Return `text` as HTML with an element for each of `tokens`. No element spans a line break or is empty.

    Tokens of one class that are at most one space apart are joined. Overlapping tokens are dropped.
    """
    escape = escape_text if "&" in text or "<" in text or ">" in text else str
    parts: list[str] = []
    position, previous_class, text_length = 0, "", len(text)
    for start, end, token_class in tokens:
        if not position <= start < end or start >= text_length:
            continue
        gap = text[position:start]
        if token_class == previous_class and gap in ("", " "):
            parts[-1] = gap
        else:
            parts += (escape(gap), f"<i class={token_class}>")
        token_text = escape(text[start:end])
        if "\n" in token_text:
            token_text = token_text.replace("\n", f"</i>\n<i class={token_class}>")
        parts += (token_text, "</i>")
        position, previous_class = end, token_class
    parts.append(escape(text[position:]))
    markup = "".join(parts)
    return _EMPTY_ELEMENT.sub("", markup) if "\n" in text else markup
