"""The mistune parser, configured for untrusted text: no raw HTML, and limits on size, depth and work."""

import re
from functools import cache
from re import Match, Pattern
from typing import Any
from urllib.parse import unquote

from mistune import BlockParser, BlockState, InlineParser, InlineState, Markdown
from mistune.plugins.formatting import strikethrough
from mistune.plugins.table import table, table_in_list, table_in_quote
from mistune.util import escape_url

_MAX_NESTING_DEPTH = 12
_MAX_TEXT_LENGTH = 300_000
_MAX_HEADING_LENGTH = 500

# The read budget, in characters: mistune may read the text `_MAX_READ_PASSES` times, and each line has a fixed cost.
_MAX_READ_PASSES = 12
_LINE_COST = 20
_BASE_READ_BUDGET = 2000

# Reference links are off, because a line such as `[ERROR]: failed` would be a definition and vanish from the page.
_BLOCK_RULES = [rule for rule in BlockParser.DEFAULT_RULES if rule not in ("raw_html", "ref_link")]
#: The start of a line that can only be a paragraph: no block marker, or else bold text or a code span.
_PARAGRAPH_START = r"(?:[^\s\d#>*+\-=_`~|]|\*\*[^\s*]|`[^`\n])"
#: The groups are lines that can only be one paragraph, and the blank lines after them. `|` could start a table.
_PLAIN_PARAGRAPH = re.compile(rf"((?! )(?: *+(?={_PARAGRAPH_START})[^\n|]++\n)++)(\n(?:[ \t\v\f]*+\n)*+)?")
#: A complete list whose items are paragraphs of one line each, with the blank lines after it.
_FLAT_LIST = re.compile(
    rf"(?:(?:- {_PARAGRAPH_START}.*\n)++|(?=1\.)(?:[0-9]{{1,9}}\. {_PARAGRAPH_START}.*\n)++)"
    rf"(?:\Z|\n++(?={_PARAGRAPH_START}|#|\Z))"
)
_ENTITY = re.compile(r"&(?!(?:amp|lt|gt|quot|nbsp);)#?\w+;")
_LINK_MARKER = re.compile(r"\]\(|://")
_BARE_URL = r"\bhttps?://[^\W_][^\s<>\[\]`\"]*"
# `__init__` is an identifier, not bold text, and the backslashes of `C:\.config` are not escapes.
_LITERAL_TEXT = r"(?<!\w)__[a-z]{1,40}__|(?<=\b[A-Za-z]):\\[^\s`*]*"
#: Matches wherever an inline rule can start. An underscore inside a word is no delimiter.
_INLINE_RULE_START = r"(?=[\\`*_!\[\]<~:\nh ])(?!h[^t]| [^ \n]|(?<=[^\W_])_[^\W_])"


class _ReadBudgetError(Exception):
    """Parsing has used up the read budget."""


class _BudgetedBlockState(BlockState):
    """Charges each line to the read budget, because some inputs make mistune reread their lines quadratically."""

    def get_line(self, start_pos: int) -> str:
        line = self.src[start_pos : self.src.find("\n", start_pos) + 1 or None]
        self.env["read_budget"] -= len(line) + _LINE_COST
        if self.env["read_budget"] < 0:
            raise _ReadBudgetError
        return line


@cache
def _add_guard(guard: str, source: str) -> Pattern[str]:
    """Compile the alternation `source` behind `guard`, so that a search tries its rules only where one can start."""
    return re.compile(f"{guard}(?:{source})", re.MULTILINE)


class _GuardedInlineParser(InlineParser):
    def compile_sc(self, rules: list[str] | None = None) -> Pattern[str]:
        return _add_guard(_INLINE_RULE_START, super().compile_sc(rules).pattern)

    def process_text(self, text: str, state: InlineState, parse_emphasis: bool = True) -> None:
        # Each run of delimiters is a text of its own. mistune would search all other text one character at a time.
        super().process_text(text, state, parse_emphasis and text.startswith(("*", "_")))


class _SafeBlockParser(BlockParser):
    def compile_sc(self, rules: list[str] | None = None) -> Pattern[str]:
        return _add_guard("^", super().compile_sc(rules).pattern)

    def parse(self, state: BlockState, rules: list[str] | None = None) -> None:
        state.cursor = _parse_plain_paragraphs(state, state.cursor)
        if state.cursor < state.cursor_max:
            super().parse(state, rules)

    def parse_blank_line(self, m: Match[str], state: BlockState) -> int:
        return _parse_plain_paragraphs(state, super().parse_blank_line(m, state))

    def extract_block_quote(self, m: Match[str], state: BlockState) -> tuple[str, None, set[int]]:
        # mistune would parse the block that ends a quote from within this method. That recurses through a text that
        # alternates quotes and lists, and can emit the two in the wrong order.
        state.env["in_quote"] = True
        text, _, lazy_starts = super().extract_block_quote(m, state)
        state.env["in_quote"] = False
        return text, None, lazy_starts

    def parse_method(self, m: Match[str], state: BlockState) -> int | None:
        return state.cursor if state.env["in_quote"] else super().parse_method(m, state)

    def parse_list(self, m: Match[str], state: BlockState) -> int:
        # mistune runs the block parser again for each item, which takes a quarter of the time of all Markdown.
        flat_list = _FLAT_LIST.match(state.src, m.start())
        if not flat_list:
            return super().parse_list(m, state)
        texts = (line.partition(" ")[2] for line in flat_list[0].rstrip("\n").split("\n"))
        items = [{"type": "list_item", "children": [{"type": "block_text", "text": text}]} for text in texts]
        attributes = {"ordered": flat_list[0].startswith("1")}
        state.append_token({"type": "list", "children": items, "tight": True, "attrs": attributes})
        return flat_list.end()

    def parse_atx_heading(self, m: Match[str], state: BlockState) -> int:
        # Trimming a heading takes quadratic time. Returning the position 0 makes the line a paragraph.
        return super().parse_atx_heading(m, state) if len(m[0]) <= _MAX_HEADING_LENGTH else 0

    def parse_block_html(self, m: Match[str], state: BlockState) -> None:
        return None


def _parse_plain_paragraphs(state: BlockState, position: int) -> int:
    """Add the paragraphs at `position` to `state` and return their end offset, without trying any block rule."""
    while paragraph := _PLAIN_PARAGRAPH.match(state.src, position):
        state.add_paragraph(paragraph[1])
        if paragraph[2]:
            state.append_token({"type": "blank_line"})
        position = paragraph.end()
    return position


def parse_blocks(text: str) -> list[dict[str, Any]] | None:
    """Return the block tokens of `text`, with their inline text unparsed. None if `text` exceeds a limit."""
    if len(text) > _MAX_TEXT_LENGTH:
        return None
    state = _BudgetedBlockState()
    state.process(text.replace("\r\n", "\n").removesuffix("\n") + "\n")
    single_pass_cost = len(text) + _LINE_COST * text.count("\n")
    state.env.update(in_quote=False, read_budget=_MAX_READ_PASSES * single_pass_cost + _BASE_READ_BUDGET)
    try:
        _PARSER.block.parse(state)
    except _ReadBudgetError:
        return None
    return state.tokens


def parse_inline(text: str) -> list[dict[str, Any]]:
    """Return the inline tokens of `text`, the content of one block."""
    words = re.split(r"[\s)]", text) if _ENTITY.search(text) else []
    if any(_LINK_MARKER.search(word) and _ENTITY.search(word) for word in words):
        # mistune would decode an entity in a URL, which could produce a secret that screening never saw.
        return [{"type": "text", "raw": text}]
    return _PARSER.inline(text, {})


def restore_typed_url(url: str) -> str:
    """Return `url` with only those percent escapes decoded that the parser could have added."""

    def decode_escapes(match: Match[str]) -> str:
        decoded = unquote(match[0])
        return decoded if escape_url(decoded) == match[0] else match[0]

    return re.sub(r"(?:%\w\w)+", decode_escapes, url)


def _parse_literal_text(inline: InlineParser, match: Match[str], state: InlineState) -> int:
    inline.process_text(match[0], state, parse_emphasis=False)
    return match.end()


def _parse_bare_url(inline: InlineParser, match: Match[str], state: InlineState) -> int:
    """Emit a link for a bare URL, without trailing punctuation and emphasis. A URL that ends in a mask stays text."""
    if state.src.startswith("[masked:", match.end()):
        return _parse_literal_text(inline, match, state)
    url = match[0].rstrip(".,:;!?'*_~)")
    suffix = match[0][len(url) :]
    unclosed_count = url.count("(") - url.count(")")
    closing_count = len(suffix) - len(suffix.lstrip(")"))
    url += ")" * min(unclosed_count, closing_count)
    children = [{"type": "text", "raw": url}]
    state.append_token({"type": "link", "children": children, "attrs": {"url": escape_url(url)}, "_autolink": url})
    return match.start() + len(url)


def _create_parser() -> Markdown:
    block_parser = _SafeBlockParser(list(_BLOCK_RULES), list(_BLOCK_RULES), _MAX_NESTING_DEPTH)
    block_parser.rules = list(_BLOCK_RULES)
    inline_parser = _GuardedInlineParser(max_nested_level=_MAX_NESTING_DEPTH)
    inline_parser.rules.remove("inline_html")
    inline_parser.register("bare_url", _BARE_URL, _parse_bare_url)
    inline_parser.register("literal_text", _LITERAL_TEXT, _parse_literal_text, before="escape")
    return Markdown(None, block_parser, inline_parser, [table, table_in_list, table_in_quote, strikethrough])


_PARSER = _create_parser()
