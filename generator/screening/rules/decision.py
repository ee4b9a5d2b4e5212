"""The one decision for a (name, value) pair of any syntax: whether the value is a secret, and with what confidence.

The name decides. The value is only ruled out if it is a placeholder, a reference or code, or if it is too ordinary for
an ambiguous name or syntax.
"""

from collections.abc import Iterator
from enum import Enum, auto
from functools import lru_cache
from typing import NamedTuple

from ..masks import Confidence, SecretMatch
from .base import compile_regex
from .identifiers import ETHEREUM_ADDRESS
from .names import NameStrength, SecretName, ValueFormat
from .values import (
    HOST_NAME,
    MAX_EXAMINED_LENGTH,
    ValueShape,
    classify_shape,
    has_generated_run,
    is_generated,
    is_non_value,
    is_path,
    is_scrambled,
    is_token_prefix,
    is_word_sequence,
    remove_technical_terms,
    split_words,
)


class Binding(Enum):
    """What the syntax between a name and a value says about the value."""

    #: It is data: a quoted string, a shell assignment, a query parameter, an option's argument.
    LITERAL = auto()
    #: It is unquoted and fills the rest of a line, so it is data in YAML or INI, but can be code elsewhere.
    CONFIG = auto()
    #: It is unquoted inside a line, where it is mostly code.
    EXPRESSION = auto()
    #: It only follows the name, as in a sentence or a table, and may be unrelated to it.
    PROSE = auto()


class Pair(NamedTuple):
    """A name, and the range `start:end` of its value in a text."""

    name: SecretName
    binding: Binding
    start: int
    end: int


#: The least unusual shape that a secret can have, by the strength of its name and by its binding.
_MIN_SHAPES = {
    NameStrength.CERTAIN: {
        Binding.LITERAL: ValueShape.WORDS,
        Binding.CONFIG: ValueShape.WORDS,
        Binding.EXPRESSION: ValueShape.NUMBERED,
        Binding.PROSE: ValueShape.NUMBERED,
    },
    NameStrength.LIKELY: {
        Binding.LITERAL: ValueShape.NUMBERED,
        Binding.CONFIG: ValueShape.NUMBERED,
        Binding.EXPRESSION: ValueShape.COMPLEX,
        Binding.PROSE: ValueShape.GENERATED,
    },
    NameStrength.POSSIBLE: dict.fromkeys(Binding, ValueShape.GENERATED),
    NameStrength.WEAK: dict.fromkeys(Binding, ValueShape.GENERATED),
}
#: Words of this total length are a passphrase, which does not recur by chance.
_MIN_PASSPHRASE_LENGTH = 16

#: An app password of Google, which people also write without quotes.
APP_PASSWORD = r"[a-z]{4}(?:[ ][a-z]{4}){3}\b"

#: Never a secret, even when quoted: a regular expression, the name of a constant, an assignment, a `sed` flag, a
#: property that is converted to a boolean, or a namespace such as `app.*`.
_NON_DATA = r"""(?x)
    .*? (?: \[[^\]]{0,40}(?:a-z|A-Z|0-9) | \\[dswW][+*{] | \(\?[:i] | \\\| | \|[\w.-]{2,40}\.\*
        | \w[:=]\|[A-Za-z_]{3} )
  | (?:[A-Z]{2,12}_)* (?:PASSWORD|SECRET|TOKEN|KEY) (?:_[A-Z]{2,12})* \Z
  | \|?\^?[A-Z]+(?:_[A-Z0-9]+)+=(?!=) | /+[gip]?\Z | !![\w.]+\.[a-z]+\Z | [a-z.]+\.\*?\Z
"""
#: Not a secret unless it looks generated: the code after a quote that closes a string (`"password: " + word`), a
#: constant, a hexadecimal number, a history expansion, a redirection, a call, or a date.
_CODE_FRAGMENT = r"[\s+.,;:)\]}]|[A-Z]+(?:_[A-Z0-9]+)+\Z|0x|!\d|\d?[<>]|[\w.]+[(\[].*[)\]]\Z|\d{4}-\d\d-"
#: Unquoted code: a call, a subscript, a generic type, a literal's opening bracket, a pointer, a list of constants, a
#: URL, a line's end as `cat -A` prints it, minified statements, an Objective-C selector, Markdown emphasis, or a
#: format string.
_CODE = r"""(?x)
    (?:!!|[*&!@$-])?[A-Za-z_](?:[\w.:>?|-]|!\.){0,80}!?(?:[(\[{<]|&lt\b) | !*[(\[{/] | &\# | [*&!$]+[A-Za-z_]+\Z
  | [A-Z]{3,}_\w+[,|] | .*:// | [A-Za-z_]+[,;]\$\Z | .*(?:\}\)|\)\{|\)\+|!==)
  | (?:[a-z]{3}[A-Za-z]++:){2} | &\[\w+\] | \*[*(] | \w+\.\*\* | %[sdvwq][a-z]+\Z
"""
#: The next field of a log line or the next variable of a command, as in `login: userId=7` and `-u API_KEY PORT=80`.
_LOG_FIELD = r"(?:[a-z]{3}[A-Za-z_]{1,20}|[a-z]{2,3}|[A-Z][A-Z_]{2,40})=[^=]"
_IDENTIFIER = r"[*&!@$]?[A-Za-z_]\w{0,40}(?P<attributes>(?:(?:[?!]?\.|::|->)[A-Za-z_]\w{0,40})*)[!?]?"
#: A term such as `DPoP-bound`, a shade such as `stone-50`, a scope such as `issues:read`, or `user@host`.
_COMPOUND_TERM = r"[A-Za-z]{2,8}(?:-[a-z]{3,})+|[a-z]{3,8}-[1-9]\d?0|[a-z]+:[a-z]+|[a-z]+@[a-z-]+"
_COLORS = r"(?:#[0-9a-fA-F]{6}/?)+"
_SHORT_COMMIT = r"(?=.*[a-f])[0-9a-f]{7,12}"
_COMMIT = r"(?=.*[a-f])(?:[0-9a-f]{7,16}|[0-9a-f]{40})"
_HEADER_NAME = r"(?:[A-Z][A-Za-z]*-)+(?:Secret|Token|Key)"
#: A dotted or slashed name, or the reference of a ticket or a document.
_NAMESPACED_NAME = r"[a-z_-]+(?:[.:/][\w-]+){2,}|(?:[A-Z]{2,10}-)+\d[\d.]{0,7}"

#: Words that variables and types are named with.
_PROGRAMMING_WORDS = frozenset(
    """
    password passwd pass pwd secret secrets token key auth credential credentials creds api jwt hash hashed str string
    bytes buffer array type field value values val data config cfg conf settings env options opts args arg params param
    input result response request req res self this ctx context props var raw resolved default user client new old
    """.split()  # noqa: SIM905
)
#: Words with which a value says that it is a test fixture.
_FIXTURE_WORDS = frozenset({"test", "testing", "tests", "mock", "mocked", "stub", "fixture", "sentinel", "synthetic"})
#: Words with which a value describes a key or a token instead of being one, as in `expired-token`.
_DESCRIPTIVE_WORDS = frozenset(
    """
    keys bearer access refresh pem valid not some sample example demo
    """.split()  # noqa: SIM905
)
#: Words with which a value says that a test expects it to be rejected, as in `wrong-secret`.
_REJECTION_WORDS = frozenset({"wrong", "invalid", "incorrect", "expired", "bad", "bogus", "nope"})
_SENTENCE_WORDS = frozenset({"the", "a", "is", "are", "be", "must", "not", "of", "to", "for", "from", "in", "or", "if"})

_COOKIE = r"""([\w.%-]{1,80})=("[^\s"\\;]++"(?=[;\n]|\Z)|[^\s"'`\\;…]*+)(?:; ?)?"""
#: A shorter value is a preference, such as a language, and cannot identify a session.
_MIN_COOKIE_LENGTH = 6
_COOKIE_ATTRIBUTES = ("path", "domain", "expires", "max-age", "samesite")
_AUTHORIZATION = r"(?:(?P<scheme>[A-Za-z][\w-]{2,19}) {1,9})?(?P<value>[\w.~+/=:|!@#$%^*-]{4,8000}+)(?![({\[])"
_AUTHORIZATION_SCHEMES = ("bearer", "basic", "token", "bot", "apikey", "api-key", "negotiate")
#: After a scheme: words, a constant, or the name of a parameter.
_AUTHORIZATION_NON_VALUE = r"[A-Za-z][a-z]*(?:[._-][A-Za-z][a-z]*)*[.:]?\Z|[A-Z_]+\Z|[a-z]+=\Z"
_USER_AND_PASSWORD = (
    r"(?P<user>[A-Za-z][\w.@+-]{1,63})(?P<separator>[:/]|`? / `?)"
    r"""(?P<password>[^\s"'`\\/…]{3,200}+)(?!/)"""
)


def find_pair_secrets(text: str, pair: Pair) -> Iterator[SecretMatch]:
    """Yield the secrets in the value of `pair`, whose offsets refer to `text`."""
    name, binding, start, end = pair
    if name.value_format is ValueFormat.COOKIE_HEADER:
        yield from _find_cookie_values(text, start)
    elif name.value_format is ValueFormat.AUTHORIZATION_HEADER or text.startswith("Bearer ", start, end):
        yield from _find_authorization_value(text, start)
    else:
        if name.value_format is ValueFormat.CREDENTIALS:
            name, binding, start, end = _split_credentials(text, pair)
        confidence = classify_value(name, binding, text[start : min(end, start + MAX_EXAMINED_LENGTH)])
        app_password = compile_regex(APP_PASSWORD).match(text, start) if name.kind == "password" else None
        if app_password and is_generated(app_password[0].replace(" ", "")) and binding is not Binding.PROSE:
            confidence = Confidence.HIGH
        if confidence is not None:
            end = max(end, app_password.end()) if app_password else end
            yield SecretMatch(start, end, name.kind, confidence=confidence)


@lru_cache(4096)
def classify_value(name: SecretName, binding: Binding, value: str) -> Confidence | None:
    """Return the confidence that `value` is a secret, given its `name` and `binding`, or None if it is not one."""
    if len(value) < 3:
        return None
    # A generated password can contain anything, including what looks like a reference or a bracket.
    is_data = binding in (Binding.LITERAL, Binding.CONFIG)
    if name.kind == "token" and compile_regex(ETHEREUM_ADDRESS).fullmatch(value):
        return None
    if is_data and name.strength is NameStrength.CERTAIN and is_scrambled(value):
        return Confidence.HIGH
    if is_non_value(value) or is_path(value) or compile_regex(_NON_DATA).match(value):
        return None
    # Inside a line, a symbol at the edge of a word is punctuation, an operator or Markdown.
    is_punctuated_word = not is_data and compile_regex(r"[!@#*&]*[A-Za-z_-]+[!@#*&?]*").fullmatch(value)
    shape = classify_shape(value.strip("!@#*&?") if is_punctuated_word else value)
    min_shape = _MIN_SHAPES[name.strength][binding]
    if shape < min_shape or len(value) < _get_min_length(name, min_shape, value):
        return None
    if binding is not Binding.LITERAL and _is_code(value, shape, binding):
        return None
    if name.kind != "password" and _is_other_name(name, binding, value):
        return None
    if shape is ValueShape.GENERATED:
        # Under a weak name, a digest or a UUID is an identifier.
        is_base64 = compile_regex(r"(?=.*[a-z])(?=.*[A-Z])(?=.*\d)[\w+/=-]+\Z").match(value)
        return Confidence.HIGH if is_base64 or name.strength > NameStrength.WEAK else None
    if compile_regex(_CODE_FRAGMENT).match(value) or _is_description(name, value, shape):
        return None
    if name.strength < NameStrength.CERTAIN and name.kind != "password" and is_word_sequence(value):
        return Confidence.LOW
    return Confidence.HIGH if shape > min_shape or _is_passphrase(name, value) else Confidence.LOW


def estimate_confidence(value: str) -> Confidence:
    """Return the confidence for a `value` that is masked because of its position, whatever its shape."""
    return Confidence.HIGH if classify_shape(value) > ValueShape.WORDS else Confidence.LOW


def _get_min_length(name: SecretName, min_shape: ValueShape, value: str) -> int:
    if name.strength is NameStrength.WEAK:
        return 20
    if name.strength is NameStrength.POSSIBLE:
        return 16
    if name.kind == "password":
        return 3 if min_shape is ValueShape.WORDS else 6
    if min_shape is ValueShape.WORDS and compile_regex(r"\d").search(value):
        # People choose short keys and secrets for their own services. Without a digit, a short value is mostly a name.
        return 6
    return 12 if min_shape is ValueShape.GENERATED else 8


def _is_code(value: str, shape: ValueShape, binding: Binding) -> bool:
    """Return whether the unquoted `value` is an expression, a variable or a type."""
    if binding is not Binding.CONFIG and compile_regex(_LOG_FIELD).match(value):
        return True
    if shape is ValueShape.GENERATED and len(value) > 40 and compile_regex(r"[!-'*-~]+").fullmatch(value):
        # A long key with dots reads like a chain of attributes.
        return "://" in value
    if binding is not Binding.CONFIG and not value.isprintable():
        # Markup that uses private-use characters, such as the citations in a search result.
        return True
    if compile_regex(_CODE).match(value):
        # In code, no letter or digit directly follows a closing parenthesis.
        return binding is not Binding.CONFIG or not compile_regex(r"\)[A-Za-z0-9]").search(value)
    identifier = compile_regex(_IDENTIFIER).fullmatch(value)
    if not identifier:
        return False
    has_programming_word = not _PROGRAMMING_WORDS.isdisjoint(split_words(value))
    if identifier["attributes"]:
        return binding is not Binding.CONFIG or shape is ValueShape.WORDS or has_programming_word
    if shape is ValueShape.GENERATED or compile_regex(r"\d\d").search(remove_technical_terms(value)):
        return False
    # A single lower-case word on a line of YAML is data, even `secret`.
    return has_programming_word and not (binding is Binding.CONFIG and value.isalnum() and value.islower())


def _is_other_name(name: SecretName, binding: Binding, value: str) -> bool:
    """Return whether `value`, despite its shape, is an address, a color, a term, a host or a commit."""
    is_data = binding in (Binding.LITERAL, Binding.CONFIG)
    if compile_regex(rf"[\w.+-]+@{HOST_NAME}|{_COLORS}").fullmatch(value):
        return True
    if not is_data and compile_regex(_COMPOUND_TERM).fullmatch(value):
        return True
    if name.strength is NameStrength.CERTAIN:
        return False
    if compile_regex(HOST_NAME).fullmatch(value):
        return True
    if _MIN_SHAPES[name.strength][binding] is ValueShape.GENERATED and not has_generated_run(value):
        return True
    # Many tokens have 40 hexadecimal digits too.
    return not is_data and bool(compile_regex(_COMMIT if name.kind == "secret" else _SHORT_COMMIT).fullmatch(value))


def _is_description(name: SecretName, value: str, shape: ValueShape) -> bool:
    """Return whether `value` is a label, a sentence, the name of something else, or a self-describing test fixture."""
    words = split_words(value)
    if " " in value:
        is_capitalized = value[0].isupper() and value[1:].islower()
        has_punctuation = bool(compile_regex(r"[^\w ]").search(value))
        if name.kind in ("key", "token") or is_capitalized or has_punctuation or _SENTENCE_WORDS.intersection(words):
            return True
    if _is_rejected_fixture(value):
        return True
    if name.kind == "password":
        return False
    if compile_regex(_HEADER_NAME).fullmatch(value) or is_token_prefix(value):
        return True
    if name.strength < NameStrength.CERTAIN and compile_regex(_NAMESPACED_NAME).fullmatch(value):
        return True
    if _FIXTURE_WORDS.intersection(words) or compile_regex(r"(?i)(?:test|mock)[a-z]*\d{0,3}\Z").match(value):
        return True
    if name.kind == "secret" or shape >= ValueShape.COMPLEX:
        return False
    # Keys and tokens are issued, not chosen, so one that is made of such words is an example.
    has_keyword = compile_regex(r"(?i)secret|token|apikey").search(value)
    return bool(
        has_keyword
        or (value.isalpha() and value.istitle())
        or (_DESCRIPTIVE_WORDS | _REJECTION_WORDS | _PROGRAMMING_WORDS).intersection(words)
    )


def _is_rejected_fixture(value: str) -> bool:
    """Return whether `value` only names an invalid credential, as `wrong-secret` and `invalid_token` do."""
    if not compile_regex(r"[A-Za-z_-]{1,40}").fullmatch(value):
        return False
    words = set(split_words(value)) - _PROGRAMMING_WORDS - _SENTENCE_WORDS
    return bool(words) and words <= _REJECTION_WORDS


def _is_passphrase(name: SecretName, value: str) -> bool:
    is_long = name.strength is NameStrength.CERTAIN and len(value) >= _MIN_PASSPHRASE_LENGTH
    return is_long and _PROGRAMMING_WORDS.isdisjoint(split_words(value))


def _split_credentials(text: str, pair: Pair) -> Pair:
    """Return the pair for the password if the value of `pair` is `user:password` or `user / password`, else `pair`."""
    match = compile_regex(_USER_AND_PASSWORD).match(text, pair.start)
    if not match or is_generated(match["user"], 8) or is_generated(match[0], 32):
        return pair
    if pair.name.strength is NameStrength.WEAK and match["separator"] == "/":
        # `Login: owner/repository`
        return pair
    binding = Binding.EXPRESSION if pair.binding is Binding.PROSE else pair.binding
    end = match.start("password") + len(match["password"].rstrip(".,;)"))
    return Pair(SecretName("password", NameStrength.LIKELY), binding, match.start("password"), end)


def _find_cookie_values(text: str, start: int) -> Iterator[SecretMatch]:
    """Yield the cookie values of the header at `start`. Cookie names and attributes are not secret."""
    while cookie := compile_regex(_COOKIE).match(text, start):
        value = cookie[2]
        is_ordinary = len(value) < _MIN_COOKIE_LENGTH or is_non_value(value) or _is_rejected_fixture(value)
        if cookie[1].lower() not in _COOKIE_ATTRIBUTES and not is_ordinary:
            # A longer value can be a preference too.
            confidence = Confidence.HIGH if is_generated(value) else Confidence.LOW
            yield SecretMatch(*cookie.span(2), "cookie", confidence=confidence)
        start = cookie.end()


def _find_authorization_value(text: str, start: int) -> Iterator[SecretMatch]:
    """Yield the credential of the header at `start`. The scheme is not secret."""
    header = compile_regex(_AUTHORIZATION).match(text, start)
    if not header or is_non_value(value := header["value"]) or is_token_prefix(value):
        return
    if (header["scheme"] or "").lower() in _AUTHORIZATION_SCHEMES:
        is_secret = not compile_regex(_AUTHORIZATION_NON_VALUE).match(value)
    else:
        is_secret = is_generated(value)
    if is_secret:
        yield SecretMatch(*header.span("value"), "authorization", confidence=estimate_confidence(value))
