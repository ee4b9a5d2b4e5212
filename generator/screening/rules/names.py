"""Classification of names: whether a variable, key, header, flag or column names a secret, and how certainly."""

from enum import Enum, IntEnum, auto
from functools import lru_cache
from typing import NamedTuple

from .base import compile_regex
from .values import split_words


class NameStrength(IntEnum):
    """How certainly a name denotes a secret."""

    #: Mostly an identifier, so that even a digest or a UUID under it is no secret: `dedupe_key`.
    WEAK = 0
    #: Sometimes a secret: `salt`, `STORAGE_KEY`, `token_cache`.
    POSSIBLE = 1
    #: Mostly a secret, but the word has other meanings: `token`, `pass`, `auth`.
    LIKELY = 2
    #: `password`, `client_secret`, `API_KEY`, `access_token`.
    CERTAIN = 3


class ValueFormat(Enum):
    """The inner structure of the values under a name."""

    PLAIN = auto()
    #: `Bearer abc`
    AUTHORIZATION_HEADER = auto()
    #: `a=b; c=d`
    COOKIE_HEADER = auto()
    #: `user:password`, `user/password` or a plain value.
    CREDENTIALS = auto()


class SecretName(NamedTuple):
    """What a name says about its value. `kind` is the kind of the value's mask."""

    kind: str
    strength: NameStrength
    value_format: ValueFormat = ValueFormat.PLAIN

    def limit_strength(self, max_strength: NameStrength) -> SecretName:
        """Return this name with a strength of at most `max_strength`."""
        return self if self.strength <= max_strength else self._replace(strength=max_strength)


PASSWORD = SecretName("password", NameStrength.CERTAIN)


def _parse_word_set(words: str) -> frozenset[str]:
    return frozenset(words.split())


#: The keywords, each with its meaning when no qualifier precedes it.
_KEYWORDS = {
    **dict.fromkeys(("password", "passwd", "passphrase", "passcode", "psk"), PASSWORD),
    **dict.fromkeys(("pass", "pwd", "pw"), SecretName("password", NameStrength.LIKELY)),
    **dict.fromkeys(
        ("auth", "credential", "credentials", "creds"),
        SecretName("secret", NameStrength.LIKELY, ValueFormat.CREDENTIALS),
    ),
    **dict.fromkeys(("pat", "jwt"), SecretName("token", NameStrength.POSSIBLE)),
    "salt": SecretName("secret", NameStrength.POSSIBLE),
    "secret": SecretName("secret", NameStrength.CERTAIN),
    "token": SecretName("token", NameStrength.LIKELY),
    "key": SecretName("key", NameStrength.WEAK),
    "authorization": SecretName("authorization", NameStrength.CERTAIN, ValueFormat.AUTHORIZATION_HEADER),
    "cookie": SecretName("cookie", NameStrength.CERTAIN, ValueFormat.COOKIE_HEADER),
}
#: Complete names that their keywords do not explain: the signatures of signed URLs, session cookies such as
#: `_gitlab_session`, the ID of a file in Figma's API, and the publisher of a .NET assembly.
_SPECIAL_NAMES = {
    r"file_key|fileKey|PublicKeyToken": None,
    r"[a-z]?sig|(?i:x-(?:amz|goog)-signature)": SecretName("secret", NameStrength.POSSIBLE),
    r"_\w+_session|laravel_session|PHPSESSID|JSESSIONID|connect\.sid": SecretName("cookie", NameStrength.POSSIBLE),
    r"[Ll]ogin": SecretName("secret", NameStrength.WEAK, ValueFormat.CREDENTIALS),
}

_KEY_QUALIFIERS = """
    api access secret private priv auth signing encryption shared master app license account subscription admin client
    hmac jwt webhook consumer
"""
_PASSWORD_QUALIFIERS = "db database mysql postgres pg redis mongo smtp mail ssh ftp user admin auth root rabbitmq"
#: By keyword, the preceding words that make it certain. Most other keys belong to maps, caches and keyboards, most
#: other tokens to lexers, and most other passes to tests and compilers.
_CERTAIN_QUALIFIERS = {
    "key": _parse_word_set(_KEY_QUALIFIERS),
    "secret": _parse_word_set(_KEY_QUALIFIERS),
    "token": _parse_word_set("api access auth bearer refresh session secret private bot admin deploy service webhook"),
    **dict.fromkeys(("pass", "pwd", "pw"), _parse_word_set(_PASSWORD_QUALIFIERS)),
}
_PUBLIC_QUALIFIERS = """
    public pub publishable cache idempotency partition sort primary foreign row object routing site page request change
    forward backward next continuation cursor sync cancel cancellation lock host gpg bos eos pad unk sep mask css design
"""
#: By keyword, the preceding words with which it names no secret. `OAuth` splits into `o` and `auth`.
_EXCLUDING_QUALIFIERS = {**dict.fromkeys(("key", "token"), _parse_word_set(_PUBLIC_QUALIFIERS)), "auth": {"o"}}
#: By keyword, the preceding words with which it mostly names a label, a route or an entry of a data structure.
_WEAKENING_QUALIFIERS = {
    "password": _parse_word_set("forgot show hide change reset enter confirm repeat invalid wrong incorrect"),
    "key": _parse_word_set("storage query config state meta metadata project issue store context index map data s"),
}
#: With one of these as its first word, a name denotes a condition or an error code, as `missing_api_key` does.
_PREDICATE_PREFIXES = _parse_word_set("is has no use require requires missing invalid expired unknown bad err error")
#: After the keyword, these words say that the value describes a secret, as in `PASSWORD_FILE`.
_METADATA_SUFFIXES = _parse_word_set("""
    id ids name names file path dir url uri endpoint type kind length len size count limit usage field label prefix env
    var header hash sha digest fingerprint arn ref version ttl expiry at method mode provider policy pattern regex re
    format algorithm input error message prompt hint user username host uuid rate strength required chars class domain
    last
""")
#: After the keyword, these words leave its meaning as it is, as in `API_KEY_PROD`.
_NEUTRAL_SUFFIXES = _parse_word_set("""
    prod production staging stage dev development test live local old new previous current primary secondary backup
    value base b hex raw plain v
""")
#: The word boundaries inside names such as `PGPASSWORD` and `apikey`.
_IMPLICIT_WORD_BOUNDARY = (
    r"(?<=\w)(?=(?:password|passwd|secret|token)\b)"
    rf"|\b({'|'.join(_KEY_QUALIFIERS.split())}|db|ssh)(?=(?:keys?|pass)\b)"
)
_MAX_NAME_LENGTH = 80


@lru_cache(4096)
def classify_name(name: str) -> SecretName | None:
    """Return what `name` says about its value, or None if it does not name a secret.

    The last keyword in `name` decides; the word before it and the words after it adjust its strength.
    """
    for pattern, special_name in _SPECIAL_NAMES.items():
        if compile_regex(pattern).fullmatch(name):
            return special_name
    phrase = " ".join(split_words(name[-_MAX_NAME_LENGTH:]))
    words = compile_regex(_IMPLICIT_WORD_BOUNDARY).sub(r"\1 ", phrase).replace("api keys", "api key").split()
    index = max((index for index, word in enumerate(words) if word in _KEYWORDS), default=None)
    if index is None:
        return None
    secret_name = _classify_keyword(words[index], words[index - 1] if index else "", name)
    if secret_name and words[0] in _PREDICATE_PREFIXES and secret_name.kind != "password":
        secret_name = secret_name.limit_strength(NameStrength.POSSIBLE)
    suffixes = set(words[index + 1 :]) - _NEUTRAL_SUFFIXES
    if secret_name is None or not suffixes:
        return secret_name
    if suffixes & _METADATA_SUFFIXES or words[index] in ("pass", "pwd", "pw", "authorization", "cookie"):
        return None
    if secret_name.kind == "key" and secret_name.strength < NameStrength.CERTAIN:
        return None
    strength = NameStrength.LIKELY if secret_name.kind == "password" else NameStrength.POSSIBLE
    return SecretName(secret_name.kind, min(strength, secret_name.strength))


def is_qualifier(word: str, keyword: str) -> bool:
    """Return whether `word` makes the following `keyword` the certain name of a secret, as `API` does `key`."""
    return word.lower() in _CERTAIN_QUALIFIERS.get(keyword.lower(), ())


def _classify_keyword(keyword: str, qualifier: str, name: str) -> SecretName | None:
    """`qualifier` is the word before `keyword` in `name`, or "" if there is none."""
    secret_name = _KEYWORDS[keyword]
    if qualifier in _EXCLUDING_QUALIFIERS.get(keyword, ()) or (keyword == "key" and not qualifier):
        return None
    if qualifier in _CERTAIN_QUALIFIERS.get(keyword, ()):
        return secret_name._replace(strength=NameStrength.CERTAIN)
    is_weakened = qualifier in _WEAKENING_QUALIFIERS.get(keyword, ())
    if name.isupper() and qualifier and keyword in ("key", "token", "pat"):
        # Environment variables and constants such as `STRIPE_KEY` and `NPM_TOKEN` are named after a service.
        strength = NameStrength.CERTAIN if keyword == "token" else NameStrength.LIKELY
        return secret_name._replace(strength=NameStrength.POSSIBLE if is_weakened else strength)
    return secret_name.limit_strength(NameStrength.LIKELY) if is_weakened else secret_name
