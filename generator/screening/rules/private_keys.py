"""Private keys and JSON Web Tokens."""

import binascii
import re
from collections.abc import Iterable, Iterator
from itertools import pairwise

from ..masks import Confidence, SecretMatch
from .base import WORD_START, Rule, compile_regex
from .values import is_generated

_KIND = "private-key"
_PEM_LABEL = r"[A-Z0-9 ]{0,30}PRIVATE KEY(?: BLOCK)? ?-{4,5}"
#: A run of base64. It does not start with the letter of an escape such as `\n`, and it can contain `\/`.
_BASE64_RUN = r"(?:(?<!\\)|(?![nrt]))(?:[A-Za-z0-9+/]|\\/)++={0,2}"
#: A line number, a diff marker or grep's file name.
_MARGIN = r"[\d+/]+(?![\w+/=])|[\w./-]{1,120}:"
#: The longest text between two lines of a key: quotes, indentation, line numbers and grep's file names.
_MAX_LINE_GAP = 160
_MAX_KEY_LENGTH = 16_000
_KEY_FILE_LINE = r"(?m)(?:^|(?<=[→\t]))[A-Za-z0-9+/]{60,76}={0,2}(?=\r?$)"
#: A header, then the other segments, or a truncated payload. A header alone is consumed, but is no token.
_JWT = (
    rf"(?a){WORD_START}(?P<header>[\w-]{{10,}}+)"
    r"(?P<rest>\.[\w-]*+(?:\.[\w-]{8,}+){1,3}|\.[\w-]{16,}+(?=…|\Z))?"
)
#: After the header, the payloads of different tokens also share about this many characters.
_JWT_SHARED_PAYLOAD_LENGTH = 12


def find_key_file_lines(text: str) -> Iterator[SecretMatch]:
    """Yield the base64 lines in `text`, a part of a key file that may lack both its first and its last line."""
    if "CERTIFICATE" not in text and "PUBLIC KEY" not in text:
        yield from _match_lines(text, [line.span() for line in compile_regex(_KEY_FILE_LINE).finditer(text)])


def _classify_after_header(match: re.Match[str]) -> Iterator[SecretMatch]:
    runs = compile_regex(_BASE64_RUN).finditer(match.string, match.end())
    return _match_lines(match.string, _select_key_lines(runs, match.end() + _MAX_LINE_GAP, backward=False))


def _classify_before_footer(match: re.Match[str]) -> Iterator[SecretMatch]:
    """Match the end of a key whose header is in another hunk, truncated or not displayed."""
    text, end = match.string, match.start()
    start = max(end - _MAX_KEY_LENGTH, 0)
    start = max(start, text.rfind("PRIVATE KEY", start, end))
    runs = list(compile_regex(_BASE64_RUN).finditer(text, start, end))
    lines = _select_key_lines(reversed(runs), end, backward=True)
    if not lines and runs and end - runs[-1].end() < _MAX_LINE_GAP and is_generated(runs[-1][0], 8):
        lines = [runs[-1].span()]
    return _match_lines(text, lines[::-1])


def _select_key_lines(runs: Iterable[re.Match[str]], offset: int, *, backward: bool) -> list[tuple[int, int]]:
    """Return the ranges of those `runs` that are lines of the key next to `offset`, in the order of `runs`.

    A run that is too short to classify counts if it lies between two lines of the key, or between one and the footer.
    """
    lines: list[tuple[int, int]] = []
    short_runs: list[tuple[int, int]] = []
    for run in runs:
        gap = offset - run.end() if backward else run.start() - offset
        if gap > _MAX_LINE_GAP or run[0] == "BEGIN":
            break
        if run[0] == "END":
            return lines + short_runs if lines else []
        if _is_key_line(run[0]) or (lines and run.string.startswith("…", run.end())):
            lines += [*short_runs, run.span()] if lines or backward else [run.span()]
            short_runs = []
            offset = run.start() if backward else run.end()
        elif not compile_regex(_MARGIN).match(run.string, run.start()):
            short_runs.append(run.span())
    return lines


def _is_key_line(run: str) -> bool:
    if len(run) >= 60 and run.count("/") < 4:
        return True
    return len(run) >= 16 and run not in (run.lower(), run.upper()) and is_generated(run.replace("/", ""))


def _match_lines(text: str, lines: list[tuple[int, int]]) -> Iterator[SecretMatch]:
    """Yield a match for each of `lines`, so that its copies are found, and one across each plain line break."""
    for start, end in lines:
        confidence = Confidence.HIGH if is_generated(text[start:end]) else Confidence.LOW
        yield SecretMatch(start, end, _KIND, confidence=confidence)
    for (_, end), (start, _) in pairwise(lines):
        if compile_regex(r"(?:[\s=]|\\+[nr])*").fullmatch(text, end, start):
            yield SecretMatch(end - 1, start + 1, _KIND, confidence=Confidence.LOW)


def _decode_prefix(encoded: str) -> bytes:
    """Decode the first 400 characters of `encoded`, which is unpadded base64 in either alphabet."""
    prefix = encoded[:400].replace("-", "+").replace("_", "/")
    return binascii.a2b_base64(prefix[: len(prefix) // 4 * 4])


def _classify_encoded_pem(match: re.Match[str]) -> Iterator[SecretMatch]:
    if b"PRIVATE KEY" in _decode_prefix(match[0].rstrip("=")):
        yield SecretMatch(*match.span(), _KIND)


def _classify_jwt(match: re.Match[str]) -> Iterator[SecretMatch]:
    header = match["header"]
    if match["rest"] and compile_regex(r'"(?:alg|typ|enc|kid)').search(_decode_prefix(header).decode("latin-1")):
        yield SecretMatch(*match.span(), "jwt", len(header) + _JWT_SHARED_PAYLOAD_LENGTH)


RULES = [
    Rule(["BEGIN "], rf"BEGIN {_PEM_LABEL}", _classify_after_header),
    # PuTTY.
    Rule(["Private-Lines: "], r"Private-Lines: \d+", _classify_after_header),
    Rule(["----END ", "---- END "], rf"---- ?END {_PEM_LABEL}", _classify_before_footer),
    # `-----BEGIN` in base64.
    Rule(["LS0tLS1CRUdJTi"], r"[A-Za-z0-9+/]{80,}={0,2}", _classify_encoded_pem),
    # `{"`, `{ "` and `{` with a line break, in base64.
    Rule(["eyJ", "eyAi", "ewog"], _JWT, _classify_jwt),
]
