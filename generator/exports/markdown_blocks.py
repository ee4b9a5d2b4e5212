"""Building blocks of the Markdown export: escaping transcript text, and joining sections within a size limit.

Escaped text creates no markup, link, mention or image in GitHub Markdown.
"""

import re
from bisect import bisect_left
from collections.abc import Callable, Sequence
from itertools import pairwise

from msgspec import Struct

from ..common.errors import Refusal
from ..common.formatting import format_count
from ..common.text import collapse_to_line, escape_control_characters, get_text_prefix, strip_ansi_escapes

#: GitHub links or interprets these even after a backslash: mentions, issue references, URLs, emoji and math.
_AUTOLINK = re.compile(r"@\w|#\d|://|www\.|:[\w+-]+:|\bGH-\d|\$.*\$", re.I)
_INLINE_MARKUP = re.compile(r"[\\`*\[\]<>&|~$#]|(?<![^\W_])_|_(?![^\W_])")
_BLOCK_MARKER = re.compile(r"^(\d+(?=[.)])|)([-+=.)])")
#: Texts are truncated to at least this many characters. If that is not enough, sections are omitted.
_MIN_TEXT_LENGTH = 300


class FencedText(Struct):
    """Unescaped transcript text that becomes a fenced code block, and may be truncated."""

    text: str
    language: str = "text"


#: A `str` is finished Markdown.
MarkdownBlock = str | FencedText
#: Blocks that are kept or omitted together: a message, or a call with its result.
MarkdownSection = Sequence[MarkdownBlock]


def format_code_span(text: str, max_length: int = 200) -> str:
    """Return `text` as a one-line code span of at most `max_length` characters."""
    line = collapse_to_line(_sanitize_text(text), max_length)
    delimiter = "`" * (_measure_longest_backtick_run(line) + 1)
    padding = " " if "`" in line or not line else ""
    return f"{delimiter}{padding}{line}{padding}{delimiter}"


def escape_prose(text: str, max_length: int = 200) -> str:
    """Return at most `max_length` characters of `text` as one line of literal Markdown text."""
    words = [
        format_code_span(word, max_length) if _AUTOLINK.search(word) else _INLINE_MARKUP.sub(r"\\\g<0>", word)
        for word in collapse_to_line(_sanitize_text(text), max_length).split(" ")
    ]
    return _BLOCK_MARKER.sub(r"\1\\\2", " ".join(words))


def join_sections(sections: Sequence[MarkdownSection], max_bytes: int | None) -> str:
    """Return `sections` as one Markdown document of at most `max_bytes` bytes.

    To fit, long texts are truncated first, and then sections are omitted from the middle. The first section is the
    last to be omitted. Raise `Refusal` if `max_bytes` is too small for the note that says so.
    """
    complete = _render_sections(sections, None, 0)
    if max_bytes is None or len(complete.encode()) <= max_bytes:
        return complete

    def find_first_fit(candidates: range, render: Callable[[int], str]) -> str | None:
        index = bisect_left(candidates, True, key=lambda value: len(render(value).encode()) <= max_bytes)
        return render(candidates[index]) if index < len(candidates) else None

    text_lengths = range(max_bytes, _MIN_TEXT_LENGTH - 1, -1)
    omitted_counts = range(1, len(sections) + 1)
    markdown = find_first_fit(text_lengths, lambda length: _render_sections(sections, length, 0))
    if markdown is None:
        markdown = find_first_fit(omitted_counts, lambda count: _render_sections(sections, _MIN_TEXT_LENGTH, count))
    if markdown is None:
        raise Refusal(f"--max-bytes {max_bytes} is too small even for the note that says what was left out")
    return markdown


def _render_sections(sections: Sequence[MarkdownSection], max_text_length: int | None, omitted_count: int) -> str:
    kept_count = len(sections) - omitted_count
    # The end of a session shows the state of the work, so it gets two thirds of the sections that are kept.
    head_count = min(kept_count, max(kept_count // 3, 1))
    kept_sections = list(sections[:head_count])
    if omitted_count and kept_count:
        kept_sections.append([f"*{format_count(omitted_count, 'part')} left out here.*"])
    kept_sections += sections[head_count + omitted_count :]

    blocks, truncated_count = [], 0
    for block in (block for section in kept_sections for block in section):
        if isinstance(block, str):
            blocks.append(block)
            continue
        text = block.text
        if max_text_length is not None and len(text) > max_text_length:
            prefix = get_text_prefix(text, max_text_length)
            text = f"{prefix}\n[{len(text) - len(prefix):,} more characters]"
            truncated_count += 1
        blocks.append(_format_code_block(text, block.language))

    omissions = []
    if omitted_count:
        omissions.append(f"{omitted_count:,} of {format_count(len(sections), 'part')}")
    if truncated_count:
        omissions.append(f"the ends of {format_count(truncated_count, 'long text')}")
    if omissions:
        blocks.append(f"*Left out to fit the size limit: {' and '.join(omissions)}.*")
    return _join_blocks(blocks)


def _join_blocks(blocks: list[str]) -> str:
    """Join `blocks` with blank lines, except between adjacent list items."""
    parts = [blocks[0]]
    for previous, current in pairwise(blocks):
        parts += ["\n" if previous.startswith("- ") and current.startswith("- ") else "\n\n", current]
    return "".join(parts) + "\n"


def _format_code_block(text: str, language: str) -> str:
    body = _sanitize_text(text).strip("\n")
    fence = "`" * max(_measure_longest_backtick_run(body) + 1, 3)
    return f"{fence}{language}\n{body}\n{fence}"


def _sanitize_text(text: str) -> str:
    return escape_control_characters(strip_ansi_escapes(text))


def _measure_longest_backtick_run(text: str) -> int:
    return max(map(len, re.findall("`+", text)), default=0)
