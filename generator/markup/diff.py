"""A file change as numbered, highlighted lines of HTML, with the changed words marked."""

import re
from collections.abc import Iterator
from difflib import SequenceMatcher
from functools import lru_cache
from itertools import accumulate, groupby, islice

from ..schema.extras import Content
from .elements import render_preformatted
from .highlight.highlighter import highlight_code

#: Pairs of a start offset and an end offset in the escaped text of a line, not counting its tags.
type _OffsetRanges = list[tuple[int, int]]

_TAG = re.compile(r"(<[^>]*>)")
# An entity, a word, white space or a symbol. Non-ASCII characters count as letters, so that no emoji is split.
_WORD = re.compile(r"&\w+;|[^\x00-/:-@\[-^`{-\x7f]+|\s+|.")
_TAGS_BY_SIGN = {"+": "ins", "-": "del", " ": "span"}

# Comparison takes quadratic time. Past these limits, lines are paired in order and the differing middle is one range.
_MAX_LINE_PAIRS = 400
_MAX_COMPARED_WORDS = 40
_MAX_LINE_MARKUP_LENGTH = 10_000
#: The Jaccard index of two lines' words below which they are not paired.
_MIN_SIMILARITY = 0.4

# A page shows the same hunk up to three times: in its call, in its write and in the net change of its file.
_MAX_CACHED_HUNKS = 1024
_MAX_CACHED_HUNK_LENGTH = 20_000


def render_diff(change: Content, language: str | None, *, merge_lines: bool = False) -> str:
    """Return a `<pre>` with one element for each line of `change`, highlighted as `language`.

    Line numbers are attributes and signs are tag names, so neither is part of the text that is searched or copied.
    With `merge_lines`, which compresses better, adjacent lines of one sign share an element, and only the first old and
    new number of a hunk are written. scripts/report/lines.js restores the rest.
    """
    rows = []
    for hunk_index, hunk in enumerate(change.hunks):
        old_number, new_number = (hunk.old_start, hunk.new_start) if change.exact else (None, None)
        if old_number and new_number:
            signs = [sign for sign, _ in hunk.lines]
            old_count, new_count = len(signs) - signs.count("+"), len(signs) - signs.count("-")
            rows.append(f'<small data-h="@@ -{old_number},{old_count} +{new_number},{new_count} @@"></small>')
        elif hunk_index:
            rows.append('<small data-h="⋯"></small>')

        starts_mid_file = not new_number or new_number > 1
        is_short = sum([len(text) for _, text in hunk.lines]) <= _MAX_CACHED_HUNK_LENGTH
        runs = (_render_cached_hunk if is_short else _render_hunk)(tuple(hunk.lines), language, starts_mid_file)
        if not merge_lines:
            runs = [(sign, line) for sign, lines in runs for line in lines.split("\n")]
        for sign, markup in runs:
            attributes = ""
            if old_number is not None and sign != "+":
                attributes += f" data-o={old_number}"
                old_number = None if merge_lines else old_number + 1
            if new_number is not None and sign != "-":
                attributes += f" data-n={new_number}"
                new_number = None if merge_lines else new_number + 1
            if merge_lines:
                attributes += " data-merged"
            tag = _TAGS_BY_SIGN[sign]
            rows.append(f"<{tag}{attributes}>{markup}\n</{tag}>")

    class_names = ["numbered"] if change.exact else []
    if all(hunk.old_start == 0 for hunk in change.hunks):
        class_names.append("created")
    return render_preformatted("".join(rows), " ".join([*class_names, "diff", "text"]))


def _render_hunk(
    lines: tuple[tuple[str, str], ...], language: str | None, starts_mid_file: bool
) -> list[tuple[str, str]]:
    """Return the sign and the markup of each run of `lines` that have the same sign.

    The old and the new text are highlighted separately, as each is valid alone.
    """

    def highlight_side(excluded_sign: str) -> Iterator[str]:
        texts = [text.replace("\n", "␊") for sign, text in lines if sign != excluded_sign]
        return iter(highlight_code("\n".join(texts), language, starts_mid_file=starts_mid_file).split("\n"))

    signs = [sign if sign in ("+", "-") else " " for sign, _ in lines]
    old_lines = highlight_side("+") if "-" in signs else iter(())
    new_lines = highlight_side("-")
    runs: list[tuple[str, list[str]]] = []
    for sign, group in groupby(signs):
        line_count = len(list(group))
        old_run = list(islice(old_lines, line_count)) if sign != "+" else []
        run_lines = old_run if sign == "-" else list(islice(new_lines, line_count))
        if sign == "+" and runs and runs[-1][0] == "-":
            _mark_changed_words(runs[-1][1], run_lines)
        runs.append((sign, run_lines))
    return [(sign, "\n".join(run_lines)) for sign, run_lines in runs]


_render_cached_hunk = lru_cache(_MAX_CACHED_HUNKS)(_render_hunk)


def _mark_changed_words(removed_lines: list[str], added_lines: list[str]) -> None:
    """Pair each removed line with the most similar later added line, and mark their differences in both lists."""
    added_words = [_split_words(line) for line in added_lines]
    added_word_sets = [set(words) for words in added_words]
    window_size = max(_MAX_LINE_PAIRS // len(removed_lines), 1)
    added_index = 0
    for removed_index, removed_line in enumerate(removed_lines):
        words = _split_words(removed_line)
        word_set = set(words)
        candidates = added_word_sets[added_index : added_index + window_size]
        similarities = [
            (common_count := len(word_set & candidate))
            and common_count / (len(word_set) + len(candidate) - common_count)
            for candidate in candidates
        ]
        if max(similarities, default=0) < _MIN_SIMILARITY:
            if len(removed_lines) == len(added_lines) and added_index <= removed_index:
                added_index += 1
            continue
        added_index += similarities.index(max(similarities))
        removed_ranges, added_ranges = _find_changed_ranges(words, added_words[added_index])
        removed_lines[removed_index] = _wrap_ranges(removed_line, removed_ranges)
        added_lines[added_index] = _wrap_ranges(added_lines[added_index], added_ranges)
        added_index += 1


def _split_words(line_markup: str) -> list[str]:
    if len(line_markup) >= _MAX_LINE_MARKUP_LENGTH:
        return []
    return _WORD.findall(_TAG.sub("", line_markup))


def _find_changed_ranges(old_words: list[str], new_words: list[str]) -> tuple[_OffsetRanges, _OffsetRanges]:
    """Return the ranges of the old line and of the new line that the other line does not have."""
    max_common = min(len(old_words), len(new_words))
    prefix_length = 0
    while prefix_length < max_common and old_words[prefix_length] == new_words[prefix_length]:
        prefix_length += 1
    suffix_length = 0
    while prefix_length + suffix_length < max_common and old_words[~suffix_length] == new_words[~suffix_length]:
        suffix_length += 1
    old_middle = old_words[prefix_length : len(old_words) - suffix_length]
    new_middle = new_words[prefix_length : len(new_words) - suffix_length]

    common_blocks = []
    if all(2 < len(middle) <= _MAX_COMPARED_WORDS for middle in (old_middle, new_middle)):
        for block in SequenceMatcher(None, old_middle, new_middle, autojunk=False).get_matching_blocks():
            # A single space or dot between two changes is marked with them.
            if len("".join(old_middle[block.a : block.a + block.size]).strip()) > 1:
                common_blocks.append(block)

    prefix_offset = sum(map(len, old_words[:prefix_length]))
    return (
        _find_gaps(old_middle, [(block.a, block.size) for block in common_blocks], prefix_offset),
        _find_gaps(new_middle, [(block.b, block.size) for block in common_blocks], prefix_offset),
    )


def _find_gaps(words: list[str], common_blocks: list[tuple[int, int]], start_offset: int) -> _OffsetRanges:
    """Return the ranges of the `words` that lie outside `common_blocks`, which are pairs of an index and a count."""
    offsets = list(accumulate(map(len, words), initial=start_offset))
    gaps = []
    gap_start = 0
    for block_start, word_count in (*common_blocks, (len(words), 0)):
        if block_start > gap_start:
            gaps.append((offsets[gap_start], offsets[block_start]))
        gap_start = block_start + word_count
    return gaps


def _wrap_ranges(line_markup: str, ranges: _OffsetRanges) -> str:
    """Return `line_markup` with a `<b>` around each of `ranges`, inside the elements of its tokens."""
    if not ranges:
        return line_markup
    parts = _TAG.split(line_markup)
    text_start = 0
    for index in range(0, len(parts), 2):
        text = parts[index]
        text_end = text_start + len(text)
        for range_start, range_end in reversed(ranges):
            if text and range_start < text_end and range_end > text_start:
                start, end = max(range_start - text_start, 0), min(range_end, text_end) - text_start
                text = f"{text[:start]}<b>{text[start:end]}</b>{text[end:]}"
        parts[index] = text
        text_start = text_end
    return "".join(parts)
