"""The decision for a variable of a `.env` file.

Its value is masked if the name denotes a credential, if a part of the value looks generated, or if the value is one
opaque word that the name does not explain. Every other value is a setting.
"""

from ..masks import Confidence
from .base import compile_regex
from .decision import APP_PASSWORD, Binding, classify_value
from .identifiers import ACCOUNT_ADDRESS, is_public_id, is_public_name
from .names import NameStrength, classify_name
from .values import (
    HOST_NAME,
    MAX_EXAMINED_LENGTH,
    ValueShape,
    classify_shape,
    has_generated_run,
    is_generated,
    is_path,
    is_placeholder,
    is_scrambled,
    is_status,
    is_token_prefix,
    is_word_sequence,
    split_words,
)

#: Nothing, a reference to a value elsewhere, or a mask.
EMPTY_OR_REFERENCE = (
    r"""["']*|\$\{\w+[,^]{0,2}\}|\$?\{\{.*\}\}|%\w+%|\$[A-Z_]+|\$[!?$#@\d]|\$[a-z]+(?:_[a-z]+)+"""
    r"""|\$\{\w+:?[-=]\$\w+\}"""
    r"""|\$\([a-z]+ .*|\$\(.*\)|<.*>|\w{1,12}<[a-z ]+>|%s|\[masked:.*"""
)

_BOOLEAN = r"true|false|yes|no|on|off|none|null|(?:en|dis)abled?|[01]"
_MODE = r"""
    dev|development|prod|production|test|testing|staging|stage|qa|preview|local|ci|sandbox|live|release|default|auto|always
  | never|strict|lax|require|prefer|trace|debug|verbose|info(?:rmation)?|notice|warn|warning|error|fatal|silent
  | json|text|pretty|https?|tcp|udp|stdio|sse|utc|utf-?8|memory|file|sync|smtp|sqlite3?|postgres(?:ql)?|pgsql|mysql
  | redis|root|admin|main|master
"""
_LOCAL_HOST = r"(?:(?:[\w-]+\.)?localhost|127(?:\.\d{1,3}){3}|0\.0\.0\.0|\[::1?\]|host\.docker\.internal)"
#: The password of a local URL, and a secret in its query, are masked by their own rules. A host name without a dot
#: is that of a container.
_LOCAL_URL = rf"[a-z][\w+.:-]{{1,20}}://(?:[^\s/]*@)?(?:{_LOCAL_HOST}|[a-z][\w-]{{0,30}}(?=:\d))(?::(?:\d+|\$\w+))?(?:[/?][^\s,]*)?"
#: Values that are settings under every name except the certain name of a secret.
_SETTING = rf"""(?ix)
    {_BOOLEAN} | {_MODE} | \(\)
    # A port or a count, a duration or a size, a version, or a timestamp.
  | -?\d{{1,6}}(?:\.\d{{1,3}})?(?:ms|[smhd%]|[kmg]i?b?)? | v?\d{{1,3}}(?:\.\d{{1,3}}){{2}}
  | \d{{4}}-\d\d-\d\d(?:T[\d:.+-]{{5,18}}Z?)?
  | (?:(?:{_LOCAL_URL}|{_LOCAL_HOST}(?::\d+)?|:\d{{2,5}}),?)++
  | (?:file:|sqlite3?:/{{0,3}})?(?:\.{{1,2}}/|~/|\$\{{?(?:HOME|PWD|PATH)\}}?[/:])[\w./:$-]*
  | (?-i: (?:/[a-z.][a-z0-9_.-]*)++/? | /(?:Users|home|tmp)/[\w./-]+ )
    # A URL of only a host, which is shown wherever the run connects to it.
  | (?-i: [a-z]{{2,10}}://[a-z\d.-]{{1,200}}(?::\d{{1,5}})?/? | {HOST_NAME}(?::\d{{1,5}})? )
"""

#: The last words of names whose values grant access or identify an account, besides those that `classify_name` knows.
_CREDENTIAL_NOUNS = frozenset(
    """
    login user username account dsn seed mnemonic phrase pin otp totp pepper license hook webhook keys secrets tokens
    passwords users accounts
    """.split()  # noqa: SIM905
)
#: The last words of names that say what their value is, in the singular.
_SETTING_NOUNS = frozenset(
    """
    port env environment mode level log debug format driver timeout interval ttl version tz timezone lang language
    locale model dir directory folder path file home option flag size limit count byte ms second provider region
    zone location branch tag label database db name schema table collection index bucket queue namespace ns audience
    issuer org owner project channel repo repository image host hostname domain server endpoint origin prefix
    suffix backend engine type kind strategy policy method protocol scheme algorithm adapter transport target platform
    runtime profile stage tier plan network chain cluster service deployment app title description theme color currency
    country scope role header cron schedule command cmd bin shell editor agent slug effort voice
    subdomain handle query keyword
    """.split()  # noqa: SIM905
)
#: The first words of such names.
_SETTING_PREFIXES = frozenset({"max", "min", "num", "enable", "disable", "use", "skip", "allow", "allowed", "model"})
#: In a `.env` file, these names denote a secret although its value may be a number or a short word: `ADMIN_PIN`,
#: `ACCESS_CODE`, `DB_PWD`, and names that put the owner of the secret last, as `PASS_DB` does.
_SHORT_SECRET_NAME = r"""(?ix)
    (?:.*_)? (?: pin|otp|salt|pass|pwd?|passwort|senha | (?:secret|access|invite|auth|admin|security)_code )
  | (?:pass|passwd|pwd?|secret|token|key)_(?:db|database|root|admin|app|service|server)
"""
_MIN_SHORT_SECRET_LENGTH = 4
#: Several providers call their API key an app ID or a project ID, and one half of a credential a key ID or a role ID.
_CREDENTIAL_ID_NAME = r"(?i)(?:.*_)?(?:app|api|key|access|role|infura(?:_project)?)_?id"
#: The hash of a password can be cracked, and some providers call their API secret a hash.
_SECRET_DIGEST_NAME = r"(?i)(?:pass|pw|api|key|secret|token|secur).*hash|(?:\A|_)(?:app|tg|telegram)_hash"
#: A variable whose hexadecimal value is a commit.
_COMMIT_ASSIGNMENT = r"(?i:(?:.*_)?(?:rev|ref|base|head)=[0-9a-f]{7,40})"
#: A variable whose value is the address of a blockchain account.
_ADDRESS_ASSIGNMENT = (
    rf"(?:\w*_)?(?:MINT|ADDRESS|PROGRAM|PUBKEY|WALLET|AUTHORITY|TREASURY)\w{{0,5}}=(?:{ACCOUNT_ADDRESS})"
)
#: A session ID that a person wrote as a label. That of a web session is generated.
_NAMED_SESSION = r"(?:\w*_)?SESSION_ID=[a-z]{2,12}(?:[_-][a-z]{2,12}){1,3}(?:[_-]\d{1,3})?"
#: Credentials under any name: an app password of Google, a proxy as `host:port:user:password`, a connection
#: string whose password has quotes or spaces, and an Oracle login.
_CREDENTIAL_ASSIGNMENT = rf"""(?x)
    [^=]*=(?: {APP_PASSWORD} | [\w.-]+:\d{{2,5}}:[A-Za-z][\w.-]*:\S+ )
  | (?i:.*;\ ?(?:password|pwd)=[^;].*)
  | (?i:(?:\w*_)?(?:db|database))=\w+/[^\s/@]+@\S+
"""

#: A reference to a variable or to a command's output, as a script writes them.
_EXPANSION = r"\$\{\w+(?::?[-=?]\d{0,5})?\}|\$\(.*\)|(?<![\w$])\$[A-Z_]{3,}\b"
#: A URL with a user, or whose path is a secret although it consists of words.
_CREDENTIAL_URL = r"://[^/\s]*@|(?i:hook|ntfy).*[^:/]/(?![\w-]*hooks?/?\Z)[^/]+/?\Z"
#: The start of a URL with a password that the rule for URLs masks, whatever else the password contains.
_URL_LOGIN = r"""[a-z][\w+]{1,20}://[\w.-]*:(?!\d{0,5}[/?#,])[^\s"'`<>\\…]{1,256}@[\w.-]+"""
#: A field of a connection string, such as `Host=db;Password=…;`.
_CONNECTION_FIELD = r"""([A-Za-z][A-Za-z ]{1,30})=([^;\s"'\\]*)(?:;|\Z)"""
_URL_ORIGIN = r"[a-z][a-z\d+.-]{1,20}://[\w.:-]*"
#: A list, a sentence, a relative path, an e-mail address, JSON or code.
_STRUCTURED_VALUE = r"[\s,]|/[a-z]{3,}(?:/|\Z)|@[\w-]+\.[a-z]|^[\[{(]"
#: A word with a symbol, as people choose for a password.
_DECORATED_WORD = r"[A-Za-z][\w.-]*[!#$%^&][^\s/]*"
#: A shorter word is not a credential unless its name says so.
_MIN_OPAQUE_LENGTH = 8
_PASSPHRASE = r"[a-z]+(?: [a-z]+){3,}"


def classify_env_value(variable: str, value: str) -> Confidence | None:
    """Return the confidence that `value`, assigned to `variable`, is a secret, or None if it is a setting."""
    value = value[: 5 * MAX_EXAMINED_LENGTH]
    if compile_regex(EMPTY_OR_REFERENCE).fullmatch(value):
        return None
    # An agent that lists a file with truncated values often prints them as `<value…>`.
    value = value.removeprefix("<")
    name = classify_name(variable)
    if name and (confidence := classify_value(name, Binding.LITERAL, value)) is not None:
        return confidence
    if _is_template_value(value) or (name and name.kind != "password" and is_token_prefix(value)):
        return None
    if (name and name.strength is NameStrength.CERTAIN) or _is_short_secret(variable, value):
        # Even a number or a mode can be a password.
        is_secret = not compile_regex(f"(?i){_BOOLEAN}").fullmatch(value)
    elif (parts := _list_unnamed_parts(value)) is not None:
        is_secret = any(map(_is_distinctive, parts))
    elif compile_regex(_CREDENTIAL_ASSIGNMENT).fullmatch(f"{variable}={value}"):
        is_secret = True
    else:
        is_secret = not _is_public_value(variable, value) and _can_grant_access(variable, value)
    if not is_secret:
        return None
    return Confidence.HIGH if _is_distinctive(value) else Confidence.LOW


def _is_short_secret(variable: str, value: str) -> bool:
    """Return whether `variable` names a secret that can look like a setting, and `value` is no count, path or code."""
    if len(value) < _MIN_SHORT_SECRET_LENGTH or not compile_regex(r"[\w-]+").fullmatch(value):
        return False
    return bool(compile_regex(_SHORT_SECRET_NAME).fullmatch(variable))


def _list_unnamed_parts(value: str) -> list[str] | None:
    """Return the parts of a URL or a connection string that no other rule masks, or None if `value` is neither.

    Masking only the password of such a value keeps its host, port and options readable.
    """
    if login := compile_regex(_URL_LOGIN).match(value):
        return compile_regex(r"[^/:?&=]+").findall(value, login.end())
    if compile_regex(f"(?:{_CONNECTION_FIELD}){{3,}}").fullmatch(value):
        fields = compile_regex(_CONNECTION_FIELD).findall(value)
        return [text for key, text in fields if key.lower() not in ("password", "pwd")]
    return None


def _is_template_value(value: str) -> bool:
    """Only words count: a generated value or a URL can contain `xxx` or `${` and still be secret."""
    is_words = compile_regex(r"[A-Za-z_.*:()/@ \[\]-]{1,60}").fullmatch(value) or is_word_sequence(value)
    # An ellipsis can be followed by a remark.
    is_filler = not value.strip("*.") or value.startswith("... ")
    return is_filler or (bool(is_words) and (is_placeholder(value) or is_status(value)))


def _is_public_value(variable: str, value: str) -> bool:
    """Return whether the form of `value`, or the name `variable`, identifies it as a setting, an ID or a digest."""
    if compile_regex(_SETTING).fullmatch(value) or is_public_id(value):
        return True
    if compile_regex(f"{_COMMIT_ASSIGNMENT}|{_ADDRESS_ASSIGNMENT}").fullmatch(f"{variable}={value}"):
        return True
    if compile_regex(_CREDENTIAL_ID_NAME).fullmatch(variable) and _is_distinctive(value):
        return False
    if compile_regex(_NAMED_SESSION).fullmatch(f"{variable}={value}"):
        return True
    is_secret_digest = compile_regex(_SECRET_DIGEST_NAME).search(variable)
    return is_public_name(variable) and not is_secret_digest and "://" not in value


def _can_grant_access(variable: str, value: str) -> bool:
    """Return whether `value` can be a credential, given that `variable` is not certainly the name of one."""
    if "://" in value and compile_regex(_CREDENTIAL_URL).search(f"{variable} {value}"):
        return True
    literal_text = compile_regex(_EXPANSION).sub("/", value)
    parts = compile_regex(r"""[^\s,;:/\\?&="'{}\[\]]+""").findall(compile_regex(_URL_ORIGIN).sub("", literal_text))
    if any(map(_is_distinctive, parts if "://" in value else [literal_text, *parts])):
        return True
    if literal_text != value:
        return "$" in literal_text or "@" in literal_text
    words = split_words(variable) or [""]
    name = classify_name(variable)
    if words[-1] in _CREDENTIAL_NOUNS or (name and name.strength >= NameStrength.LIKELY):
        return "://" not in value
    if not _SETTING_NOUNS.isdisjoint((words[-1], words[-1].removesuffix("s"))) or words[0] in _SETTING_PREFIXES:
        return bool(compile_regex(_DECORATED_WORD).fullmatch(value))
    if is_path(value) or (value.isalpha() and len(value) < _MIN_OPAQUE_LENGTH):
        return False
    if not compile_regex(_STRUCTURED_VALUE).search(value) or compile_regex(_PASSPHRASE).fullmatch(value):
        return True
    return "://" not in value and any(classify_shape(part) >= ValueShape.COMPLEX for part in parts if "@" not in part)


def _is_distinctive(value: str) -> bool:
    return is_generated(value) and not is_word_sequence(value) and (has_generated_run(value) or is_scrambled(value))
