"""The entry point of syntax highlighting: source code in, HTML out."""

import re

from ..elements import escape_text
from .languages import PYTHON

#: Text past this offset in a block is not highlighted, to limit the size of the page.
MAX_HIGHLIGHTED_CHARACTERS = 1_000_000

# A `"""` that ends its line, and follows no colon, bracket, `=`, string prefix or `return`, is a closing delimiter.
_CLOSING_QUOTES = re.compile(r'[^\s:=(\[,\\][ \n]*+(?<!\W[fFrRbB])(?<!return )"""(?:\)|\n)')


def highlight_code(text: str, language: str | None, *, starts_mid_file: bool = False) -> str:
    """Return `text` as HTML with one line for each line of `text`. The tags of each line are balanced.

    `language` is a result of `detect_language`; with None, `text` is only escaped. `starts_mid_file` says that `text`
    is an excerpt, which may start inside a string. An error in a lexer propagates: there is no plain-text fallback.
    """
    text = text.replace("\r\n", "\n").removesuffix("\r")
    if language is None:
        return escape_text(text)

    # Imported here so that commands that highlight nothing do not load Pygments.
    from .lines import highlight_lines

    if len(text) > MAX_HIGHLIGHTED_CHARACTERS:
        prefix, remainder = text[:MAX_HIGHLIGHTED_CHARACTERS], text[MAX_HIGHLIGHTED_CHARACTERS:]
        return highlight_lines(prefix, language) + escape_text(remainder)
    if starts_mid_file and language == PYTHON and _starts_in_docstring(text):
        return highlight_lines('"""\n' + text, language).partition("\n")[2]
    return highlight_lines(text, language)


def _starts_in_docstring(text: str) -> bool:
    """Return whether the first triple quote of the Python excerpt `text` closes a string."""
    quote_offset = text.find('"""')
    preceding_text = text[: max(quote_offset, 0)].rstrip(" \n")
    if not preceding_text:
        return False
    return _CLOSING_QUOTES.match(text + "\n", len(preceding_text) - 1) is not None
