"""Strings that look generated, although no known prefix or name marks them as secrets."""

import string
from base64 import urlsafe_b64decode
from collections.abc import Iterator
from functools import cache, lru_cache
from itertools import pairwise

from ahocorasick_rs import BytesAhoCorasick, Implementation

from ..masks import RANDOM, SecretMatch
from .base import compile_regex, search_before
from .identifiers import (
    DIGEST_OR_TIMESTAMP,
    IMAGE_PREFIXES,
    PUBLIC_ID,
    has_public_name,
    is_public_id,
)
from .positions import has_credential_word, is_in_public_position
from .values import MAX_EXAMINED_LENGTH, is_generated

#: Shorter generated text cannot be distinguished from abbreviations, and is mostly the suffix of a name.
MIN_RANDOM_LENGTH = 20
_BASE64_BYTES = (string.ascii_letters + string.digits + "+/_-").encode()
#: Translates the bytes of both base64 alphabets to `a` and all others to a space, so that a long run is a literal.
_RUN_TABLE = bytes(ord("a" if code in _BASE64_BYTES else " ") for code in range(256))
_RUN = r"[A-Za-z0-9+/_-]+"
_LONG_RUN = b"a" * MIN_RANDOM_LENGTH
#: What paths and names rarely contain: a digit inside a word, or capitals scattered among small letters.
_UNUSUAL_SEQUENCE = r"\d[A-Za-z]|[A-Z](?:\d|[A-Z][a-z](?:[A-Z]|(?<=[a-z]...))|[a-z][A-Z][a-z])"

#: The letters that commonly follow each letter in English and in code: 40% of all bigrams, and 96% of such text.
_COMMON_SUCCESSORS = """
    a:bcdfgiklmnprstuvwxy b:aeijlorsuy c:acehiklmorstu d:adeilorstu e:abcdefgilmnopqrstvwxy f:aefilorstu g:ehilnorsu
    h:aeiort i:abcdefglmnoprstvxz j:es k:eis l:adefilopstuy m:abdeimopsu n:acdefgiklnopstuv o:abcdfgiklmnoprstuvw
    p:aeiloprstuy q:u r:acdefgiklmnoprstuvy s:acehiklopstuy t:acdefhilmoprstuwy u:abcefgilmnprst v:aei w:aehinors
    x:ceipt y:pst z:e
"""
#: About 75% of the bigrams of generated text are uncommon, and about 20% of those of names.
_MIN_UNCOMMON_SHARE = 0.5
#: A string with this share of its characters in ordinary words is a name, however odd its abbreviations are.
_MAX_WORD_SHARE = 0.55
#: `_` and `-` are 3% of URL-safe base64, and far more of a name in many parts.
_MAX_SEPARATOR_SHARE = 0.2

#: Zero bytes are `A` in base64. Encoded records have many, and keys have about 2%.
_MAX_ZERO_SHARE = 0.25

#: The rest of an escape sequence, with which a run can start.
_ESCAPE_SUFFIX = r"(?<=\\)(?:[nrt]|u[0-9a-fA-F]{4}|x[0-9a-fA-F]{2})|(?<=%)[0-9A-F]{2}|(?<=\[)\d{1,3}m"
#: What precedes a digest, a public key, a member of a public JSON Web Key, or embedded media.
_PUBLIC_DATA_PREFIX = r"""(?x) (?:
    \b[hr]1: | \bSHA256: | (?:ssh-(?:rsa|dss|ed25519)|nistp\d{3})[ ]
  | (?i: sha-?\d{1,3} | md5 | integrity | pub(?:lic|lishable)?[_\ -]?key | page_?token ) [\\"':=\ ]{1,8}
  | (?<![\w-]) (?:[nxy]|x5[ct]) \\?"?: [\\"'\[\ ]{1,4}
  | data:(?:image|font|audio|video)/[\w.+-]{1,40};base64, | sourceMappingURL=\S{1,60},
)\Z"""
_PUBLIC_PEM_HEADER = r"-----BEGIN [A-Z ]{0,20}(?:CERTIFICATE|PUBLIC KEY|SIGNATURE)"
#: The remaining lines of wrapped base64, each after an optional line number or diff marker.
_WRAPPED_LINES = r"={0,2}(?:(?:\r?\n|\\n)(?: *+\d+[→\t])?[ +>-]*+[A-Za-z0-9+/]{16,}+={0,2})*+"
_SVG_PATH_PREFIX = r"""\bd=\\?["'][Mm][\w .,-]*\Z"""
#: An integrity hash, a mangled C++ or Rust symbol, a temporary directory of macOS, or a constant.
_HARMLESS_RUN = r"sha\d{1,3}-|_{0,2}ZN\d{1,2}[a-z]{2}|.{0,20}var[/-]folders[/-]|[A-Z]+_[A-Z]{3,}_[A-Z\d_]*\Z"
#: A JSON object in base64, such as a route's parameter or the header of a JSON Web Token.
_ENCODED_JSON = r"(?<![A-Za-z0-9])eyJ[\w-]{13,2000}+"
#: In such an object: an e-mail address or a login, or the name of a secret.
_PRIVATE_JSON = r'(?i)@|(?:key|token|secret|pass|pwd|auth|cred|session)\w{0,20}": ?"'
_LEADING_WORDS = r"(?:[/_+-]*+(?:\.++|(?:[a-z]{1,12}|v\d|\d{1,6})(?=[/_+-]))[/_+-]*+)*+"
_REVERSED_TRAILING_WORDS = r"(?:[/_+-]*+\.++|[a-z]{3,12}[/_+-]++|[/_+-]++(?=\.))*+"


def find_candidate_runs(data: bytes) -> list[tuple[int, int, int]]:
    """Return `(0, start, end)` for each long run of base64 characters in `data` that has a random part."""
    # Each long run has one match for its start and one for its end. The padding shifts both by one byte.
    edges = _build_edge_automaton().find_matches_as_indexes(b" %b " % data.translate(_RUN_TABLE), True)
    runs = zip(edges[::2], edges[1::2], strict=True)
    return [(0, start, end - 2) for (_, start, _), (_, _, end) in runs if _has_random_part(data[start : end - 2])]


def find_random_strings(text: str, run_starts: list[int]) -> Iterator[SecretMatch]:
    """Yield the strings that look generated and are not known to be public, in the candidate runs of `text`."""
    consumed_until = 0
    for start in run_starts:
        if start >= consumed_until and (run := compile_regex(_RUN).match(text, start)):
            matches, consumed_until = _classify_run(text, *run.span())
            yield from matches


@cache
def _build_edge_automaton() -> BytesAhoCorasick:
    return BytesAhoCorasick([b" " + _LONG_RUN, _LONG_RUN + b" "], implementation=Implementation.DFA)


@lru_cache(16384)
def _has_random_part(run: bytes) -> bool:
    """The cheap checks come first: most long runs are paths and names, and most of the others are one ID."""
    text = run.decode()
    if not compile_regex(_UNUSUAL_SEQUENCE).search(text):
        return False
    if compile_regex(DIGEST_OR_TIMESTAMP).fullmatch(text) or is_public_id(text):
        return False
    return bool(_find_random_parts(text))


def _classify_run(text: str, start: int, end: int) -> tuple[list[SecretMatch], int]:
    """Return the matches in the run `text[start:end]`, and the offset up to which `text` needs no further scan."""
    if escape := compile_regex(_ESCAPE_SUFFIX).match(text, start):
        start = escape.end()
    if (
        text.startswith(IMAGE_PREFIXES, start)
        or search_before(_PUBLIC_DATA_PREFIX, text, start, 80)
        or search_before(_PUBLIC_PEM_HEADER, text, start, 120)
    ):
        wrapped_lines = compile_regex(_WRAPPED_LINES).match(text, end)
        return [], wrapped_lines.end() if wrapped_lines else end
    if has_public_name(text, start) or search_before(_SVG_PATH_PREFIX, text, start, 500):
        return [], end
    matches = []
    for relative_start, relative_end in _find_random_parts(text[start:end]):
        part_start, part_end = start + relative_start, start + relative_end
        is_data = _is_sparse(text[part_start:part_end]) and not has_credential_word(text, part_start, part_end)
        if not is_data and not is_in_public_position(text, part_start, part_end):
            padding = compile_regex(r"={1,2}(?![\w=])").match(text, part_end)
            matches.append(SecretMatch(part_start, padding.end() if padding else part_end, RANDOM))
    return matches, end


def _is_sparse(value: str) -> bool:
    """Return whether `value` is base64 with too many zero bytes for a key."""
    return "AAA" in value and len(value) >= 2 * MIN_RANDOM_LENGTH and value.count("A") > _MAX_ZERO_SHARE * len(value)


def _find_random_parts(run: str) -> list[tuple[int, int]]:
    """Return the range of `run` without the words at its ends if that is random, else those of its random parts."""
    if compile_regex(_HARMLESS_RUN).match(run):
        return []
    # Most of these runs are paths with a UUID or a digest as their only unusual part.
    if not compile_regex(_UNUSUAL_SEQUENCE).search(compile_regex(DIGEST_OR_TIMESTAMP).sub(".", run)):
        return []
    # Public parts are overwritten with dots, which keep the offsets and count for nothing.
    run = compile_regex(_ENCODED_JSON).sub(
        lambda match: "." * len(match[0]) if _is_plain_json(match[0]) else match[0], run
    )
    for pattern in (PUBLIC_ID, DIGEST_OR_TIMESTAMP):
        run = compile_regex(pattern).sub(lambda match: "." * len(match[0]), run)
    part_patterns = [r"[^/]{20,}", r"[A-Za-z0-9]{20,}"]
    # Base64 can contain a slash, but not two directories in a row.
    if not compile_regex(r"/[a-z]{3,}/[a-z]{3,}/").search(run):
        part_patterns.insert(0, r"(?s).+")
    for part_pattern in part_patterns:
        spans = [_strip_words(run, *part.span()) for part in compile_regex(part_pattern).finditer(run)]
        if random_spans := [(start, end) for start, end in spans if _is_random(run[start:end])]:
            return random_spans
    return []


def _is_plain_json(encoded: str) -> bool:
    """Return whether the URL-safe base64 `encoded` is text that consists of words, none of which names a secret."""
    text = urlsafe_b64decode(encoded[: len(encoded) // 4 * 4]).decode(errors="replace")
    if not (text.isascii() and text.isprintable()) or compile_regex(_PRIVATE_JSON).search(text):
        return False
    return not any(is_generated(word, 8) for word in compile_regex(r"[A-Za-z0-9]{8,}").findall(text))


def _strip_words(run: str, start: int, end: int) -> tuple[int, int]:
    if leading_words := compile_regex(_LEADING_WORDS).match(run, start, end):
        start = leading_words.end()
    if trailing_words := compile_regex(_REVERSED_TRAILING_WORDS).match(run[start:end][::-1]):
        end -= trailing_words.end()
    return start, end


def _is_random(value: str) -> bool:
    value = value[:MAX_EXAMINED_LENGTH]
    bigrams = [bigram for bigram in map("".join, pairwise(value)) if bigram.isalnum()]
    is_too_short = len(value) - value.count(".") < MIN_RANDOM_LENGTH or len(bigrams) < 0.75 * MIN_RANDOM_LENGTH
    if is_too_short or len(set(bigrams)) < 14:
        return False
    if value.count("_") + value.count("-") > _MAX_SEPARATOR_SHARE * len(value):
        return False
    common_bigrams = _build_common_bigrams()
    if sum(bigram not in common_bigrams for bigram in bigrams) < _MIN_UNCOMMON_SHARE * len(bigrams):
        return False
    # Codecs spell out their alphabets.
    ascending_count = sum(ord(bigram[1]) - ord(bigram[0]) == 1 for bigram in bigrams)
    return 3 * ascending_count < len(bigrams) and _count_word_characters(value) < _MAX_WORD_SHARE * len(value)


def _count_word_characters(value: str) -> int:
    """Return the total length of the words in `value` that have four letters or more and mostly common bigrams."""
    common_bigrams = _build_common_bigrams()
    return sum(
        len(word)
        for word in compile_regex(r"[A-Za-z][a-z]{3,}").findall(value)
        if sum(first + second not in common_bigrams for first, second in pairwise(word)) <= len(word) // 3
    )


@cache
def _build_common_bigrams() -> frozenset[str]:
    bigrams = [group[0] + successor for group in _COMMON_SUCCESSORS.split() for successor in group[2:]]
    digit_bigrams = [f"{number:02}" for number in range(100)]
    return frozenset([*bigrams, *map(str.title, bigrams), *map(str.upper, bigrams), *digit_bigrams])
