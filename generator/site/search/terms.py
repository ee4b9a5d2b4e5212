"""Tokenization of text into index terms. scripts/search/terms.js implements the same rules in the browser.

A word is a sequence of letters, digits and underscores. Its terms are the suffixes that start at a part of the word,
without case, accents or underscores: `getHTTP_url` has `gethttpurl`, `httpurl` and `url`. A query matches a prefix of a
term, so it finds any sequence of adjacent parts. In a script that is written without spaces, each pair of characters is
a term. Every step takes linear time.
"""

import re
import unicodedata
from functools import cache, lru_cache

from ...catalog.passages import split_words

MAX_TERM_LENGTH = 32
_MAX_CACHED_WORDS = 1 << 17
#: A longer word may be a whole paragraph of Chinese, which is unlikely to occur again.
_MAX_CACHED_WORD_BYTES = 64

_CAMEL_CASE_PART = re.compile(r"[A-Z]+(?![^A-Z0-9])[^A-Z]*|[A-Z]?[^A-Z]+")
_DIGIT_THEN_LETTER = re.compile(r"[0-9][A-Za-z]")
_ADJACENT_WORDS = re.compile(r"\b(\w++)[./-](?=(\w+))", re.ASCII)
_LETTER_REPLACEMENTS = {"æ": "ae", "œ": "oe", "ø": "o", "đ": "d", "ł": "l", "ħ": "h"}

# Accents, Hebrew and Arabic vowel points, the soft hyphen and variation selectors.
_ACCENTS = r"[\xad\u0300-\u036f\u0591-\u05bd\u05c1\u05c2\u064b-\u065f\ufe00-\ufe0f]"
# Hangul and kana in the decomposed form that macOS uses in file names.
_DECOMPOSED_SYLLABLE = r"[^ ][\u1161-\u11c2\u3099\u309a]{1,2}"
# Thai, Lao, Myanmar, Khmer, kana, Han and Hangul.
_UNSPACED_RANGES = (
    r"\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3005-\u30ff\u3400-\u9fff\uac00-\ud7a3\uf900-\ufaff\U00020000-\U0003ffff"
)


class _WordTermCache(dict[bytes, tuple[str, ...]]):
    """The terms of recently seen words. Sessions share most of their words, and a cache hit runs no Python code."""

    def __missing__(self, word: bytes) -> tuple[str, ...]:
        terms = _compute_word_terms(word)
        if len(self) == _MAX_CACHED_WORDS:
            self.clear()
        if len(word) <= _MAX_CACHED_WORD_BYTES:
            self[word] = terms
        return terms


#: Takes a word from `split_words`, and returns its terms.
get_word_terms = _WordTermCache().__getitem__


def extract_terms(text: str) -> set[str]:
    """Return the terms of all words in `text`."""
    return {term for word in split_words(text) for term in get_word_terms(word)}


def extract_adjacency_terms(label: str) -> list[str]:
    """Return a term for each two words of `label` that a dot, a slash or a hyphen joins.

    These terms affect only ranking. `src/a.py` has `/src/a` and `/a/py`, so it outranks a separate `src`, `a` and `py`.
    """
    pairs = _ADJACENT_WORDS.findall(label)
    return [f"/{left}/{right}".replace("_", "").lower()[:MAX_TERM_LENGTH] for left, right in pairs]


def _compute_word_terms(word: bytes) -> tuple[str, ...]:
    text = word.decode()
    has_one_part = word.isalnum() and (word[1:].islower() or word.isdigit())
    if has_one_part:
        return (text[:MAX_TERM_LENGTH].lower(),)
    if word.isascii():
        return tuple(_list_suffixes(text))
    folded_text = "".join(map(_fold_character, text))
    folded_text = re.sub(_DECOMPOSED_SYLLABLE, lambda match: unicodedata.normalize("NFC", match[0]), folded_text)
    terms: list[str] = []
    for unspaced_text, spaced_word in _compile_script_pattern().findall(folded_text):
        if spaced_word:
            terms += _list_suffixes(spaced_word)
        else:
            terms += (unspaced_text[index : index + 2] for index in range(len(unspaced_text)))
    return tuple(terms)


def _list_suffixes(word: str) -> list[str]:
    """Return the lowercase suffix that starts at each part of `word`, shortest first."""
    suffixes, suffix = [], ""
    for component in reversed(word.split("_")):
        is_one_part = component.islower() or _is_random(component)
        parts = [component] if is_one_part else _CAMEL_CASE_PART.findall(component)
        for part in reversed(parts):
            suffix = (part.lower() + suffix)[:MAX_TERM_LENGTH]
            suffixes.append(suffix)
    return suffixes


def _is_random(component: str) -> bool:
    """Return whether `component` looks like base64 or an ID. Splitting it at capitals would only enlarge the index."""
    return len(component) > 200 or (len(component) >= 24 and len(_DIGIT_THEN_LETTER.findall(component)) >= 3)


@lru_cache(maxsize=1 << 14)
def _fold_character(character: str) -> str:
    """Return `character` without its accents and case, or a space if it cannot be part of a word."""
    # Characters are normalized one at a time, because normalizing a long sequence of marks takes quadratic time.
    if character.isascii():
        return character
    if unicodedata.category(character)[0] not in "LNM" and character != "\xad":
        return " "
    letters = re.sub(_ACCENTS, "", unicodedata.normalize("NFKD", character))
    return unicodedata.normalize("NFC", "".join(map(_fold_case, letters)))


def _fold_case(letter: str) -> str:
    """Return `letter` in lower case. An ASCII capital is unchanged, because it may start a part of a word."""
    if unicodedata.category(letter)[0] not in "LNM":
        return " "
    if letter.isascii():
        return letter
    lowercase = letter.lower().upper().lower()
    return _LETTER_REPLACEMENTS.get(lowercase, lowercase)


@cache
def _compile_script_pattern() -> re.Pattern[str]:
    """Return a pattern whose first group matches unspaced text and whose second group matches any other word."""
    return re.compile(f"([{_UNSPACED_RANGES}]+)|([^ {_UNSPACED_RANGES}]+)")
