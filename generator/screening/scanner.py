"""The text scanner: one Aho-Corasick pass finds the anchors of all rules, and each rule runs only at its anchors."""

import re
import string
from bisect import bisect_left, bisect_right
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import accumulate
from operator import itemgetter

from ahocorasick_rs import BytesAhoCorasick, Implementation

from ..common.text import ANSI_ESCAPE_PATTERN, CONTROL_CHARACTER_RANGES
from .masks import HOME, Detector, SecretMatch
from .rules.base import Rule, compile_regex
from .rules.randomness import find_candidate_runs, find_random_strings

#: The ESC character as JSON and shells spell it.
_ESC_SPELLINGS = (r"\u001b", r"\u001B", r"\x1b", r"\033")
_ESC = rf"(?:\x1b|{'|'.join(map(re.escape, _ESC_SPELLINGS))})"
#: Has no capturing group, which `re.split` would return. `\x9b` is the one-character form of `ESC [`.
_ANSI_ESCAPE = ANSI_ESCAPE_PATTERN.replace("([", "(?:[").replace(r"\x1b", _ESC) + r"|\x9b[0-?]{0,64}[@-~]"
_PUNCTUATION = string.punctuation.replace("\\", "")
#: The backslash that Markdown puts before punctuation.
_MARKDOWN_ESCAPE = rf"(\\\\?)(?=[{re.escape(_PUNCTUATION)}])"
#: Everything that can split a secret without being displayed. The lookahead rejects most positions at once.
_INVISIBLE = (
    rf"(?![ -\[\]-~\n\t])((?:{_ANSI_ESCAPE}|[{CONTROL_CHARACTER_RANGES}]|\\\\?(?=[{re.escape(_PUNCTUATION)}]))+)"
)

#: Texts are joined into batches of about this many characters. One native call then searches thousands of them.
_BATCH_LENGTH = 1 << 20
#: Separates the texts of a batch. It occurs in no UTF-8 text, so no anchor spans it.
_TEXT_SEPARATOR = b"\xff"
_MAX_CACHED_LENGTH = 16 << 20

#: A match of an automaton: the index of its pattern, and its start and end as byte offsets.
type _Occurrence = tuple[int, int, int]


@dataclass(slots=True)
class _ScanResults:
    """What the rules found in some texts. A text in which they found nothing is in neither mapping."""

    matches: dict[str, list[SecretMatch]] = field(default_factory=dict)
    #: The pattern of a text's invisible characters.
    invisible_patterns: dict[str, str] = field(default_factory=dict)


class _Batch:
    """Texts, and their concatenation in UTF-8."""

    def __init__(self, texts: list[str]) -> None:
        encoded_texts = [text.encode("utf-8", "surrogatepass") for text in texts]
        self.data = _TEXT_SEPARATOR.join(encoded_texts)
        self._texts = texts
        self._starts = [0, *accumulate([len(encoded) + 1 for encoded in encoded_texts])]

    def group_by_text(self, occurrences: list[_Occurrence]) -> Iterator[tuple[str, list[tuple[int, int]]]]:
        """Yield each text that contains any of `occurrences`, with their pattern indexes and character offsets."""
        first = 0
        while first < len(occurrences):
            text_index = bisect_right(self._starts, occurrences[first][1]) - 1
            text, start, next_start = self._texts[text_index], *self._starts[text_index : text_index + 2]
            last = bisect_left(occurrences, next_start, first, key=itemgetter(1))
            if next_start - start - 1 == len(text):
                yield text, [(index, offset - start) for index, offset, _ in occurrences[first:last]]
            else:
                yield text, list(self._convert_offsets(occurrences[first:last], start))
            first = last

    def _convert_offsets(self, occurrences: list[_Occurrence], text_start: int) -> Iterator[tuple[int, int]]:
        # Occurrences are ordered by their ends, so a start can precede the previous one.
        previous_start, offset = text_start, 0
        for index, start, _ in occurrences:
            if start > previous_start:
                offset += len(self.data[previous_start:start].decode("utf-8", "surrogatepass"))
            elif start < previous_start:
                offset -= len(self.data[start:previous_start].decode("utf-8", "surrogatepass"))
            previous_start = start
            yield index, offset


class TextScanner:
    """Applies `rules` to texts. With `detect_random`, it also matches strings that merely look generated.

    A text with invisible characters is scanned a second time without them. Matches are unsorted and can overlap.
    """

    def __init__(self, rules: Iterable[Rule], *, detect_random: bool = True) -> None:
        self._detect_random = detect_random
        # A document that contains a secret is scanned several times, and sessions read the same files.
        self._cached_texts: set[str] = set()
        self._cached_length = 0
        self._cached_results = _ScanResults()
        # An anchor leads to a rule, or to the pattern of the invisible characters that start there.
        anchors: list[tuple[bytes, Rule | str]] = [(prefix, _INVISIBLE) for prefix in _list_invisible_prefixes()]
        anchors += [(f"\\{character}".encode(), _MARKDOWN_ESCAPE) for character in _PUNCTUATION]
        anchors += [(anchor.encode(), rule) for rule in rules for anchor in dict.fromkeys(rule.anchors)]
        self._targets = [target for _, target in anchors]
        self._automaton = BytesAhoCorasick([anchor for anchor, _ in anchors], implementation=Implementation.DFA)

    def scan_texts(self, texts: Collection[str]) -> dict[str, list[SecretMatch]]:
        """Return the matches of the rules by text, for those of the distinct `texts` that have any.

        The lists belong to the cache and must not be modified.
        """
        matches = self._get_results(texts).matches
        return {text: matches[text] for text in texts if text in matches}

    def scan(self, text: str) -> list[SecretMatch]:
        """Return the matches of the rules in `text`. For many texts, `scan_texts` is much faster."""
        return self.scan_texts([text]).get(text, [])

    def run_detectors(self, texts: Collection[str], detectors: Sequence[Detector]) -> dict[str, list[SecretMatch]]:
        """Return the matches of `detectors` by text, for those of the distinct `texts` that have any."""
        invisible_patterns = self._get_results(texts).invisible_patterns
        matches_by_text = {}
        for text in texts:
            matches = [match for detector in detectors for match in detector(text)]
            if text in invisible_patterns:
                pieces = compile_regex(invisible_patterns[text]).split(text)
                visible_text = "".join(pieces[::2])
                visible_matches = [match for detector in detectors for match in detector(visible_text)]
                matches += _restore_offsets(visible_matches, text, pieces)
            if matches:
                matches_by_text[text] = matches
        return matches_by_text

    def trim_cache(self) -> None:
        """Empty the cache if it has outgrown its limit. Call this between documents."""
        if self._cached_length > _MAX_CACHED_LENGTH:
            self._cached_texts, self._cached_length, self._cached_results = set(), 0, _ScanResults()

    def _get_results(self, texts: Collection[str]) -> _ScanResults:
        """Scan those of `texts` that are not cached, and return the cached results."""
        for batch_texts in _split_into_batches([text for text in texts if text not in self._cached_texts]):
            results = self._apply_rules(batch_texts)
            if results.invisible_patterns:
                self._add_visible_matches(results)
            self._cached_results.matches |= results.matches
            self._cached_results.invisible_patterns |= results.invisible_patterns
            self._cached_texts.update(batch_texts)
            self._cached_length += sum(map(len, batch_texts))
        return self._cached_results

    def _add_visible_matches(self, results: _ScanResults) -> None:
        """Scan the texts of `results` that have invisible characters again without those."""
        all_pieces = {text: compile_regex(pattern).split(text) for text, pattern in results.invisible_patterns.items()}
        visible_texts = {text: "".join(pieces[::2]) for text, pieces in all_pieces.items()}
        visible_matches = self._apply_rules(list(set(visible_texts.values()))).matches
        for text, visible_text in visible_texts.items():
            if matches := _restore_offsets(visible_matches.get(visible_text, []), text, all_pieces[text]):
                results.matches.setdefault(text, []).extend(matches)

    def _apply_rules(self, texts: list[str]) -> _ScanResults:
        batch, results = _Batch(texts), _ScanResults()
        if self._detect_random:
            for text, runs in batch.group_by_text(find_candidate_runs(batch.data)):
                if matches := list(find_random_strings(text, [offset for _, offset in runs])):
                    results.matches[text] = matches
        for text, anchors in batch.group_by_text(self._automaton.find_matches_as_indexes(batch.data, True)):
            matches, invisible_pattern = self._match_at_anchors(text, anchors)
            if matches:
                results.matches.setdefault(text, []).extend(matches)
            if invisible_pattern:
                results.invisible_patterns[text] = invisible_pattern
        return results

    def _match_at_anchors(self, text: str, anchors: list[tuple[int, int]]) -> tuple[list[SecretMatch], str]:
        """Return the matches in `text`, and the pattern of its invisible characters, or "" if it has none."""
        matches = []
        invisible_pattern = ""
        consumed_until: dict[Rule, int] = {}
        for anchor_index, offset in anchors:
            rule = self._targets[anchor_index]
            if isinstance(rule, str):
                # Most texts have only Markdown escapes, whose own pattern is much faster.
                invisible_pattern = _INVISIBLE if invisible_pattern is _INVISIBLE else rule
            elif offset >= consumed_until.get(rule, 0) and (candidate := rule.match(text, offset)):
                consumed_until[rule] = candidate.end()
                for match in rule.classify_match(candidate):
                    matches.append(match)
                    consumed_until[rule] = max(consumed_until[rule], match.end)
        return matches, invisible_pattern


def strip_invisible(text: str) -> str:
    """Return `text` without ANSI escapes, control characters and Markdown's backslash escapes."""
    if text.isascii() and text.isprintable() and "\\" not in text:
        return text
    return compile_regex(_INVISIBLE).sub("", text)


def _split_into_batches(texts: list[str]) -> Iterator[list[str]]:
    ends = list(accumulate(map(len, texts)))
    first = 0
    while first < len(texts):
        last = bisect_right(ends, ends[first] + _BATCH_LENGTH)
        yield texts[first:last]
        first = last


def _restore_offsets(matches: list[SecretMatch], text: str, pieces: list[str]) -> list[SecretMatch]:
    """Map `matches` in the joined visible (even) `pieces` to offsets in `text`, which is all `pieces` joined."""
    if not matches:
        return []
    visible_ends = list(accumulate(map(len, pieces[::2])))
    removed_lengths = [0, *accumulate(map(len, pieces[1::2]))]
    restored = []
    for match in matches:
        start = match.start + removed_lengths[bisect_right(visible_ends, match.start)]
        end = match.end + removed_lengths[bisect_right(visible_ends, match.end - 1)]
        # In a Windows path, a backslash before punctuation is a separator and not a Markdown escape.
        if match.kind != HOME or not compile_regex(_MARKDOWN_ESCAPE).search(text, start, end):
            restored.append(match._replace(start=start, end=end))
    return restored


def _list_invisible_prefixes() -> list[bytes]:
    """Return the first UTF-8 bytes of each ANSI escape and control character. No document contains a surrogate."""
    prefixes: set[bytes] = set()
    for first, last in re.findall(r"(?s)(.)(?:-(.))?", CONTROL_CHARACTER_RANGES.encode().decode("unicode_escape")):
        if first != "\ud800":
            # Outside the Basic Multilingual Plane, 64 consecutive characters share their first three bytes.
            step = 1 if first <= "\uffff" else 64
            prefixes.update(chr(code).encode()[:3] for code in range(ord(first), ord(last or first) + 1, step))
    return [*sorted(prefixes), *map(str.encode, _ESC_SPELLINGS)]
