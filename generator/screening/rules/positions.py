"""What the text around a generated string says about it: whether it is a part of a path, a URL or a record's ID."""

from .base import compile_regex, search_before
from .identifiers import ACCOUNT_ADDRESS, get_preceding_name, has_public_name, is_public_id

_URL_PREFIX = r"://[^\s\"'`]*\Z"
_MAX_URL_PREFIX_LENGTH = 200
#: The kinds of resource whose ID grants no access.
_RESOURCE_NOUNS = """
    channel playlist track album artist episode show video status post article blog question answer comment issue pull
    commit run job build deployment release avatar asset image artifact model voice dataset product place item entity
    record task archive person project org organization team zone workspace repo trace ipfs ipns tx address
    msgid message-id message thread
"""
#: Such a noun as the type of a record, as in `task:ID` and `places/ID`.
_RESOURCE_TYPE = rf"(?:(?<![A-Za-z])|(?<=\\n))(?:{'|'.join(_RESOURCE_NOUNS.split())})s?(?:[/:]|%3A)\Z"
#: The part of a URL before the ID of another public resource. Outside a URL, a password can follow `user`.
_PUBLIC_RESOURCE_PREFIX = r"""(?x) (?:
    /(?:users?|accounts)/ | [?&]list= | vercel\.com/[\w-]+/[\w.-]+/ | figma\.com/(?:design|file|board|proto|make)/
  | \#diff-
    # The path on a host of static files, or in a reference to 1Password.
  | (?: //[\w.-]*(?:assets|cdn)[\w.-]*/ | \bop:// ) [\w./%-]*
)\Z"""
#: The part of a URL before a label of its host, and the rest of that host.
_HOST_PREFIX = r"(?://|@)[\w.-]*\Z"
_HOST_SUFFIX = r"[\w-]*(?:\.[\w-]+)*\.[a-z]{2,12}(?![\w.:-]*@)"
#: A CUID, or the ID of an item or a vault of 1Password. Under a name, a secret can have the same form.
_RECORD_ID = r"c[lm][a-z0-9]{23}|(?://\w+/)?[a-z2-7]{26}"
#: The generated suffix of a resource's name, in base32.
_NAME_SUFFIX = r"(?<=[a-z]{4}-)[a-z2-7]{20,32}"
#: Words and abbreviations in one letter case, as in the name of a model. The groups of a license key have one length.
_HYPHENATED_NAME = (
    r"(?!(?:\w{4}-){3}|(?:\w{5}-){3}|(?:\w{6}-){2})"
    r"(?:(?:[a-z\d]{1,8}-){3,}[a-z\d]{1,8}|[a-z]?(?:[A-Z\d]{1,10}[-/]){3,}[A-Z\d]{1,10})"
)
#: Systems generate IDs in lower case, so that they fit host names and table keys. Secrets are longer or use both cases.
_LOWER_CASE_ID = r"[a-z0-9]{20,28}"
#: The last words of labels that do not say what a value is, or whose value may be a credential.
_INCONCLUSIVE_LABEL = r"""(?ix) .* (?:
    value|data|text|content|body|result|output|stdout|code|session|sid|admin|root|user|login|auth|oauth|key|token|secret
  | pass|password|pwd|seed|salt
) s?"""
#: The ID in the URL of a public page, and then the words of its title.
_ID_AND_SLUG = r"\w{1,60}+/[a-z\d]{1,20}(?:-[a-z\d]{1,20}){2,20}+(?![\w/-])"
#: A commit of Dolt, before its subject in a log.
_DOLT_COMMIT = r"[0-9a-v]{32}(?= [^\s|])"
#: A word that precedes the address of a blockchain account.
_ACCOUNT_WORD = r"(?i)wallet|address|mint\b|recipient|pub(?:lic)?_?key"
#: A label directly before such an address. It outweighs a nearby `token` or `key`, which have other meanings there.
_ACCOUNT_LABEL = r"""(?i)(?:address|mint|pub(?:lic)?_?key(?:::from_str|!)?)[\\"'`*(:=?|\s]{1,16}\Z"""
#: The name of a Windows package, and the hash of its publisher.
_WINDOWS_PACKAGE = r"(?<=\w\.)[A-Z][A-Za-z]++_[a-z\d]{13}"
#: The one-letter options of a usage message, such as `[-AaCcEefh]`.
_OPTION_LETTERS = r"(?<=\[)-[A-Za-z]+(?=\])"
_ROW_START = r"(?:\A|\n|\\n) *\Z"
_FILE_EXTENSION = r"\.(?:[a-z][a-z\d]{0,5}|[a-z]{7,12})(?![\w-])"
_DIRECTORY_PREFIX = (
    r"(?:(?:(?<![\w+])|(?<=\\[nt]))[~.]?/(?:[a-z]/)?[\w.@-]{2,}+/|~/|[A-Za-z]:\\|\w\w\\{1,2}\w+\\)[\w.@/\\-]*\Z"
)
#: A path that is certainly a file's, and not a route.
_LOCAL_PATH = r"(?:~|(?:(?<![\w.])|(?<=\\[nt]))/(?:Users|home|tmp|private|var|opt))/[\w.@/-]*\Z"
_GIT_REF = r"(?<![\w/])refs/[\w./-]*\Z"
#: The rest of the URL of an image or another static asset.
_ASSET_URL_SUFFIX = r"[\w/.%@-]{0,300}\.(?:png|jpe?g|gif|svg|webp|avif|ico|css|js|woff2?)(?!\w)"
#: The URL of a file that anyone who knows its ID may be able to open.
_SHARE_LINK_PREFIX = r"(?:docs|drive)\.google\.com/[\w/?=-]*\Z"
_CREDENTIAL_WORD = r"(?i)key|token|secret|pass|pwd|auth|bearer|cred|login|cookie|session|private|\.env"
_CONTEXT_LENGTH = 80


def is_in_public_position(text: str, start: int, end: int) -> bool:
    """Return whether the generated string `text[start:end]` is more probably an ID than a secret, where it occurs."""
    if _has_public_prefix(text, start, end) or compile_regex(_OPTION_LETTERS).match(text, start):
        return True
    if is_in_url(text, start):
        return _is_in_public_url(text, start, end)
    return _is_in_path(text, start, end) or _is_record_id(text, start, end)


def is_public_occurrence(text: str, start: int, end: int) -> bool:
    """Return whether the text around `text[start:end]` is strong enough evidence for its other occurrences too."""
    prefix = search_before(r"[A-Za-z\d]*[_-]\Z", text, start, 12)
    word_start = prefix.start() if prefix else start
    if has_public_name(text, word_start) or is_public_id(text[word_start:end]) or _has_public_prefix(text, start, end):
        return True
    return is_in_url(text, start) and _is_in_public_url(text, start, end)


def is_in_url(text: str, offset: int) -> bool:
    """Return whether `offset` of `text` is inside a URL."""
    return search_before(_URL_PREFIX, text, offset, _MAX_URL_PREFIX_LENGTH) is not None


def is_in_share_link(text: str, start: int) -> bool:
    """Return whether the ID at `start` of `text` can itself grant access to a file."""
    return search_before(_SHARE_LINK_PREFIX, text, start, 80) is not None


def has_credential_word(text: str, start: int, end: int) -> bool:
    """Return whether a word near `text[start:end]` suggests that it is a credential."""
    before, after = text[max(start - _CONTEXT_LENGTH, 0) : start], text[end : end + _CONTEXT_LENGTH // 2]
    return bool(compile_regex(_CREDENTIAL_WORD).search(f"{before} {after}"))


def _has_public_prefix(text: str, start: int, end: int) -> bool:
    """Return whether `text[start:end]` follows the type of a record or an account, or ends a local path or a ref."""
    if search_before(_RESOURCE_TYPE, text, start, 20):
        return True
    if compile_regex(ACCOUNT_ADDRESS).fullmatch(text, start, end) and search_before(_ACCOUNT_WORD, text, start, 40):
        return bool(search_before(_ACCOUNT_LABEL, text, start, 40)) or not has_credential_word(text, start, end)
    return search_before(f"{_LOCAL_PATH}|{_GIT_REF}", text, end, 300) is not None


def _is_in_public_url(text: str, start: int, end: int) -> bool:
    """Return whether `text[start:end]`, a part of a URL, identifies a host, a public resource or a static asset."""
    if search_before(_HOST_PREFIX, text, start, 120) and compile_regex(_HOST_SUFFIX).match(text, end):
        return True
    if compile_regex(_ASSET_URL_SUFFIX).match(text, end) or compile_regex(_ID_AND_SLUG).match(text, start):
        return True
    return search_before(_PUBLIC_RESOURCE_PREFIX, text, start, 120) is not None


def _is_in_path(text: str, start: int, end: int) -> bool:
    """Return whether `text[start:end]` is the name of a file or a directory, or a part of one."""
    if "+" in text[start:end] or text.count("/", start, end) > 3:
        return False
    return bool(compile_regex(_FILE_EXTENSION).match(text, end) or search_before(_DIRECTORY_PREFIX, text, start, 200))


def _is_record_id(text: str, start: int, end: int) -> bool:
    """Return whether the form of `text[start:end]`, with its label or its column, is that of an ID."""
    if compile_regex(f"{_RECORD_ID}|{_NAME_SUFFIX}|{_HYPHENATED_NAME}|{_WINDOWS_PACKAGE}").fullmatch(text, start, end):
        return True
    if compile_regex(_LOWER_CASE_ID).fullmatch(text, start, end) and (label := get_preceding_name(text, start)):
        return label["operator"] == ":" and not compile_regex(_INCONCLUSIVE_LABEL).fullmatch(label["name"])
    return bool(compile_regex(_DOLT_COMMIT).match(text, start) and search_before(_ROW_START, text, start, 20))
