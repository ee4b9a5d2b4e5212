"""Classification of values by their shape: placeholders, references, paths, code, words and generated strings."""

from enum import IntEnum

from .base import compile_regex

#: Only this many leading characters of a value are examined. They are representative, and the limit bounds the work.
MAX_EXAMINED_LENGTH = 200


class ValueShape(IntEnum):
    """How unlike ordinary words a value is."""

    #: `hunter`, `keyboard-cat`, `OAuth2Proxy`, `step3-folder`, `12345678`
    WORDS = 0
    #: One digit is added to words: `hunter2`, `s3cret`.
    NUMBERED = 1
    #: Several digits or a symbol are added to words: `Winter-Kiln-2026`, `hunter!`.
    COMPLEX = 2
    #: Not made of words: `q7Lp2xV9mz`.
    GENERATED = 3


_FILLER = r"""(?x)
    x{6} | X{6} | \*{3} | •{3} | \.{3} | 0{12} | [_-](?:here|HERE|example|REPLACE)\Z | \[masked:
  | (?<![A-Za-z0-9]) (?:[Yy]our|YOUR|dummy|DUMMY|fake|FAKE|insert|INSERT|TODO|xxx+|XXX+) (?![a-z0-9])
  | EXAMPLE(?:KEY)?\Z | [_-]<[a-z][\w\ -]*>?\Z | __[A-Z][A-Z_]{3,40}__ | (?i: \bexample\.(?:com|org|net)\b )
  | ^(?i: (?=.*example) (?: [-_.\ ]|my|an?|the|api|access|secret|key|token|password|value|user|example ){1,9} )\Z
  | (?i: placeholder | redacted | foobared | (?:change|replace)[_-]?(?:me|this|with)
      | ^replace[_-](?:for|in|before)[_-] )
"""
_REFERENCE = r"""(?x)
    \$[{(] | \{\{ | \#\{ | <% | \{(?:(?:env:|file:)?[\w.\[\]]*|[\w.]+\([\w.]+\))\}
  | ^(?: \$(?:[A-Z_][A-Z0-9_]*|[A-Za-z_][A-Za-z_:]*|\d)(?:\Z|[/.\[:-]|\|g?\Z) | %(?:\w+%|[sdvqr])\Z | %\( | <.*>\Z
       | &(?:lt|amp); | \\?["']\$[A-Z_][A-Z0-9_]*\\?["']\Z
       | (?:\\|')\$(?:[a-z_]+|\d)'?\Z
       | <[A-Za-z _-]*\Z | \$@[a-z-]+/ | \[.*\]\Z | __\w+__\Z | @\w+@\Z | ENC\[
       | (?:op|vault|env|file|arn|urn|secretsmanager|npm|catalog|workspace|link): )
"""
_NON_VALUE = r"""(?ix) (?:
    true|false|null|nil|none|undefined|yes|no|on|off|str|string|text|int|number|bool|boolean|bytes|any|required
  | optional|hidden|masked|empty|unset|set|missing|present|include|omit|prompt|stdin|token|pwd?|value|x{1,5}|\W*|\w
  | (?:en|dis)abled|not[-_\ ]?(?:set|found)|n/a
    # A keyword that starts an expression.
  | await|async|new|typeof|yield|void|this|function|lambda
    # A package version, a port mapping, or a format string.
  | [~^=<>v\ ]{0,3}(?:\d:)?\d{1,3}\.\d{1,3}(?:\.\d{1,4}|(?=\+))(?:[-+/][\w.+-]*)? | \d{2,5}:\d{2,5} | (?:%s\W?)+
    # A count in a report, such as `matches=0`.
  | [a-z]{3,20}=\d{1,3}
    # A size, such as `2048-bit`.
  | \d{1,5}\+?-?(?:bit|byte|char|character|digit|word)s?
    # A message in Japanese, Chinese or Korean script, which password fields do not accept, or a progress message.
  | (?:[\u3000-\u30ff\u4e00-\u9fff\uac00-\ud7af\uff01-\uff1f]++|[a-z]+ing(?=\\u2026))(?:\\u2026)?
    # A label, such as `current-password`, or the name of a setting, such as `db.password`.
  | [a-z_.\ -]{0,40}pass(?:word|wd|phrase)?(?:[_\ -][a-z_\ -]{0,40})?
) [:?.]?\ ?\Z"""
_PATH_OR_URL = r"""(?x)
    ~[:-] | (?:~|\.{1,2}|[A-Za-z]:)[/\\] | /[a-z.][a-z0-9_.-]*/[\w./~-]*\Z | /[A-Z]?[a-z]{2,}(?:/|\Z)
  | [a-z][a-z0-9+.-]{1,20}:// | projects/ | unix:
    # A glob pattern, or a file name with optional line numbers.
  | [a-z.][a-z_./-]*/\*[\w./*-]*\Z
  | [\w./@-]+ \. (?:[cm]?[jt]sx?|py|go|rs|rb|java|md|jsonl?|ya?ml|toml|txt|sh|pem|html|sql|log) (?::[\d:-]+)? \Z
"""
#: Code or a reference that has as many symbols and short names as a generated password.
_EXPRESSION = r"""(?x)
    [$#%]?[({\[<].*[)}\]>]\Z | [+.,].*[+.,(]\Z | \$[A-Z_\d]+\Z | [\w.]+(?:[!?]\.\w+)?[(\[].*[)\]][,;]?\Z
  | [A-Z][a-z]+&lt\b | &amp; | \|?\^?[A-Z]{3,}_[A-Z_]+= | .*(?: \$\{\w+[}:] | \{\{ | a-z | A-Z | 0-9 | \\ | \s )
"""
_WORD_SEQUENCE = r"""(?x) (?:
    (?: [A-Z]?[a-z]{1,15}[A-Z]{0,2}\d{0,5} | [A-Z]{1,15}\d{0,3} | \d{1,8}[A-Za-z]? | (?:[A-Z]?[a-z]{3,12}){2,9}+ )
    (?: [-_./=:,]++ | \Z )
){2,}+"""
#: Technical terms, whose digits do not make a value look like a password.
_TECHNICAL_TERM = r"""(?ix)
    (?: oauth[12]|auth0|sha-?(?:1|2|3|224|256|384|512)|md5|base(?:32|58|64)|utf-?(?:8|16)|e2e|k8s|i18n|ec2|x-?509|p-?256
      | (?:ed|x|curve)25519|secp(?:256|384)[kr]1|chacha20|blake[23]
      | [rhep]s(?:256|384|512)|aes-?(?:128|256)|rsa-?\d{4}|pkcs\#?\d\d?|pbkdf2|argon2|http/?[123]|ipv[46]|2fa
      | u?int(?:8|16|32|64)|rfc-?\d{4}|neo4j|log4j|1password|(?<![a-z])s3(?![a-z])|(?<![a-z])v\d\d? ) (?!\d)
"""
#: In a value this long, a technical term is more likely to be an accident than a word.
_MAX_TERM_SEARCH_LENGTH = 20
#: A host name under a common top-level domain.
HOST_NAME = r"(?:[a-z\d-]{1,63}\.){1,8}(?:com|net|org|edu|gov|app|dev|cloud|xyz|site|tech|local|internal|test|[a-z]{2})"
#: Words with which a script or an agent reports on a secret instead of printing it.
_STATUS_WORDS = frozenset(
    """
    set unset missing empty present absent found configured defined undefined provided required needed exists loaded
    ok available unavailable hidden masked blank unknown anonymous unused managed unchanged removed omitted
    """.split()  # noqa: SIM905
)
_STATUS_MODIFIERS = frozenset({"is", "not", "non", "or", "and", "but", "already", "value", "key", "env", "in", "proxy"})
_HEX = r"(?i)(?=.*[a-f])(?=.*\d)[0-9a-f-]+\Z"
_WORD = r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])"
_WORD_OR_NUMBER = rf"{_WORD}|[0-9]+"
_PRONOUNCEABLE = r"(?i)(?!.*(?:[^aeiouy]{5}|q[^ul]|[jvz][^aeiouy]))[a-z]*[aeiouy]"


def split_words(text: str) -> list[str]:
    """Return the words of a camelCase, snake_case or kebab-case `text`, in lower case and without digits."""
    return [word.lower() for word in compile_regex(_WORD).findall(text)]


def is_placeholder(value: str) -> bool:
    """Return whether `value` stands in for a secret (`your-key-here`) or refers to one (`$TOKEN`)."""
    value = value[:MAX_EXAMINED_LENGTH]
    return bool(compile_regex(_FILLER).search(value) or compile_regex(_REFERENCE).search(value))


def is_non_value(value: str) -> bool:
    """Return whether `value` is a placeholder, a keyword, a type, a version, a label or a status."""
    value = value[:MAX_EXAMINED_LENGTH]
    return bool(compile_regex(_NON_VALUE).match(value)) or is_placeholder(value) or is_status(value)


def is_status(value: str) -> bool:
    """Return whether `value` only says whether a secret is set, as `missing_or_empty` does."""
    if not compile_regex(r"[A-Za-z_ ()-]{2,40}").fullmatch(value):
        return False
    words = set(split_words(value)) - _STATUS_MODIFIERS
    return bool(words) and words <= _STATUS_WORDS


def is_token_prefix(value: str) -> bool:
    """Return whether `value` is only the prefix of a key, as in `sk-ant-...`."""
    return bool(compile_regex(r"(?:[a-z]{1,9}\d{0,2}[-_]){1,4}\.*").fullmatch(value))


def is_path(value: str) -> bool:
    """Return whether `value` is a file path or a URL."""
    return bool(compile_regex(_PATH_OR_URL).match(value[:MAX_EXAMINED_LENGTH]))


def is_word_sequence(value: str) -> bool:
    """Return whether `value` is words joined by separators, such as `gpt-4o-mini-2024-07-18`."""
    return bool(compile_regex(_WORD_SEQUENCE).fullmatch(value[:MAX_EXAMINED_LENGTH]))


def is_scrambled(value: str) -> bool:
    """Return whether `value` looks like a generated password, even if it is short or has symbols as code does."""
    value = value[:MAX_EXAMINED_LENGTH]
    if len(value) < 8 or compile_regex(_EXPRESSION).match(value) or compile_regex(_FILLER).search(value):
        return False
    if value.isupper() or is_path(value):
        return False
    if value.islower():
        symbols = set(value) & set("!#$%&()*+=@^")
        return len(symbols) > 2 and is_generated(value, 16)
    pieces = compile_regex(_WORD_OR_NUMBER).findall(remove_technical_terms(value))
    non_words = [piece for piece in pieces if not _is_pronounceable(piece)]
    return len(non_words) > 2 and 3 * sum(map(len, non_words)) > len(value) and not is_word_sequence(value)


def is_generated(value: str, min_length: int = 12) -> bool:
    """Return whether `value` has `min_length` characters or more and does not split into words, as `getToken2` does."""
    value = value[:MAX_EXAMINED_LENGTH]
    if len(value) < min_length or len(set(value)) < 4 or compile_regex(r"\s").search(value) or is_path(value):
        return False
    if compile_regex(_HEX).match(value):
        return True
    if len(value) < _MAX_TERM_SEARCH_LENGTH and not value.isalnum():
        value = remove_technical_terms(value)
    pieces = compile_regex(_WORD_OR_NUMBER).findall(value)
    total_length = sum(map(len, pieces))
    # Generated text switches between lower case, upper case and digits far more often than a name does.
    switch_count = len(compile_regex(r"[a-z](?=[A-Z])|[A-Za-z](?=\d)|\d(?=[A-Za-z])").findall(value))
    if switch_count * 3 > total_length > 0:
        return True
    digit_length = sum(len(piece) for piece in pieces if piece.isdigit())
    word_length = sum(len(piece) for piece in pieces if _is_pronounceable(piece))
    return (
        total_length - digit_length - word_length >= 4
        and word_length < 0.6 * total_length
        and (digit_length > 0 or switch_count > 3 or len(pieces) == 1)
    )


def has_generated_run(value: str) -> bool:
    """Return whether `value` is generated even without its separators, which make any name look irregular."""
    value = value[:MAX_EXAMINED_LENGTH]
    if compile_regex(_HEX).match(value):
        return True
    runs = compile_regex(r"[A-Za-z0-9]{8,}").findall(value)
    return any(len(run) >= 16 or is_generated(run, 8) for run in runs)


def classify_shape(value: str) -> ValueShape:
    """Return the shape of `value`."""
    value = value[:MAX_EXAMINED_LENGTH]
    remainder = remove_technical_terms(value)
    if is_scrambled(value) or (
        is_generated(value) and (len(value) >= _MAX_TERM_SEARCH_LENGTH or is_generated(remainder, 8))
    ):
        return ValueShape.GENERATED
    if " " in value or not compile_regex(r"[^\W\d_]").search(remainder):
        return ValueShape.WORDS
    if compile_regex(r"\d.*\d|[!@#$%^*&]").search(remainder):
        return ValueShape.COMPLEX
    # A digit before a separator numbers a part of a name, as in `step3-folder`.
    return ValueShape.NUMBERED if compile_regex(r"\d[^-_./]*\Z").search(remainder) else ValueShape.WORDS


def remove_technical_terms(value: str) -> str:
    """Return `value` with a dash in place of each term such as `sha256`."""
    return compile_regex(_TECHNICAL_TERM).sub("-", value)


def _is_pronounceable(piece: str) -> bool:
    if len(piece) < 3:
        return piece in ("id", "Id", "Is", "To", "Of", "By")
    return bool(compile_regex(_PRONOUNCEABLE).match(piece))
