"""Detectors for secrets that have no name beside them, in texts that a call's context marks as containing one."""

from collections.abc import Iterator

from ..masks import Confidence, SecretMatch
from .base import compile_regex
from .decision import Binding, classify_value, estimate_confidence
from .identifiers import has_public_name, is_public_id, is_public_name
from .names import NameStrength, SecretName
from .values import is_generated, is_non_value

_UNNAMED = SecretName("password", NameStrength.LIKELY)
#: One word on a line, after an optional line number and in optional quotes.
_SINGLE_WORD_LINE = r'(?m)^(?: *+\d+[→\t])?"?(?P<value>[^\s"…]{6,}+)"?\r?$'
#: Other words that fill a line: a file name, a path, an assignment, a URL, a numbered line of grep's, a timestamp,
#: or a horizontal rule.
_OTHER_OUTPUT = r"""(?x)
    \.[a-z]{1,5}\Z | \A[a-z.][a-z_.-]{2,}/[a-z\d_.-]+/ | \A\w+=[^=] | :// | [\u2300-\u259f]{3}
  | (?:\A|\.[a-z]{1,5}[:-])\d{1,6}[:-](?![0-9a-f]{4}-) | \A\d{4}-?\d\d-?\d\d[T_-]?[\d:.-]{4,18}Z?\Z
"""
#: 128 bits or more in hexadecimal, not inside a path, a UUID or a longer word.
_HEX_KEY = r"(?:(?<![\w/-])|(?<=\\[nt]))(?:[0-9a-f]{32,}+|[0-9A-F]{32,}+)(?![\w/-]|\.\w)"
_COLUMN_TITLE = r"[A-Za-z][\w-]*+(?: [\w-]++)*+"
_MAX_LINE_LENGTH = 400


def find_bare_secrets(text: str) -> Iterator[SecretMatch]:
    """Yield the secret that a command printed as `text`: a generated word on its own line, or the only word."""
    for line in compile_regex(_SINGLE_WORD_LINE).finditer(text):
        value = line["value"]
        if compile_regex(_OTHER_OUTPUT).search(value) or is_public_id(value):
            continue
        is_whole_text = len(line[0]) >= len(text) - 1
        if compile_regex(r"[0-9a-f]{40}").fullmatch(value) and text.count("\n") > 3:
            # Among the output of several commands, it is a commit.
            continue
        if (is_whole_text or is_generated(value, 16)) and classify_value(_UNNAMED, Binding.LITERAL, value) is not None:
            yield SecretMatch(*line.span("value"), "secret", confidence=estimate_confidence(value))


def find_listed_keys(text: str) -> Iterator[SecretMatch]:
    """Yield the hexadecimal keys in `text`, the output of a command that lists keys.

    A value that its name or its column's title marks as an ID or a digest is not a key.
    """
    public_columns = _find_public_columns(text)
    for key in compile_regex(_HEX_KEY).finditer(text):
        start = key.start()
        column = start - text.rfind("\n", max(start - _MAX_LINE_LENGTH, 0), start) - 1
        if column not in public_columns and not has_public_name(text, start) and is_generated(key[0]):
            # The command can also print a commit, which has 40 digits.
            yield SecretMatch(*key.span(), "key", confidence=Confidence.LOW if len(key[0]) == 40 else Confidence.HIGH)


def _find_public_columns(text: str) -> set[int]:
    """Return the offsets in a line at which the columns of IDs and digests start, if `text` is an aligned table."""
    header = compile_regex(rf"(?m)^[|│ ]*+{_COLUMN_TITLE}(?:[|│ ]{{2,}}+{_COLUMN_TITLE})++[|│ ]*+\r?$").search(text)
    titles = compile_regex(_COLUMN_TITLE).finditer(header[0]) if header else ()
    return {title.start() for title in titles if is_public_name(title[0])}


def find_typed_secret(text: str) -> Iterator[SecretMatch]:
    """Yield the first line of `text`, which was typed at a password prompt, unless it is empty or a control key."""
    line = compile_regex(r"(?:(?!\\[nr]\Z)[^\x00-\x1f])*+").match(text)
    if line and not is_non_value(line[0]):
        # The position leaves no doubt, and a typed word recurs only where the terminal echoes it.
        confidence = Confidence.LOW if line[0].isalpha() and line[0].islower() else Confidence.HIGH
        yield SecretMatch(0, line.end(), "password", confidence=confidence)
