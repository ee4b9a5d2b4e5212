"""Selects detectors for a text from the path that it was read from or the command that printed it."""

import re
from collections.abc import Iterator
from functools import cache, lru_cache
from typing import NamedTuple

from ahocorasick_rs import AhoCorasick, Implementation

from .masks import Detector, SecretMatch
from .rules.base import Rule, compile_regex
from .rules.outputs import find_bare_secrets, find_listed_keys
from .rules.secret_files import ENV_FILE, SECRET_FILES, find_dotenv_values, find_printed_env_values

#: A program that prints the files in its arguments.
_PRINT_COMMAND = (
    r"\b(?:cat|bat|head|tail|less|more|nl|tac|sort|sed|awk|cut|e?grep|rg|diff|show|open"
    r"|type|gc|get-content|select-string|sls|findstr)\b"
)
#: Follows a file name that `find`, `xargs` or a loop passes to such a program.
_FORWARDED_TO_PRINT_COMMAND = rf"[^\n;&]{{0,200}}(?:-exec |xargs |[;\n]\s*do\s(?s:.{{0,200}}?)){_PRINT_COMMAND}"
#: The rest of a pipeline in which every later stage is a filter.
_FILTERS_ONLY = r"[^\n|;&]{0,300}+(?:\| ?(?:base64|jq|cut|tr|head|tail)\b[^\n|;&]{0,300}+){0,4}(?!\|[^|])"
_SECRET_NAME = r"[a-z_]{0,40}(?:password|pass|secret|token|key)\b"
_SECRET_VARIABLE = rf"[^\n|;&]{{0,60}}?(?<=[$ {{%:]){_SECRET_NAME}"

_SECRET_PRINTING_COMMANDS = (
    *("auth token", "print-access-token", "get-login-password", "get-secret-value", "get secret ", "get-secret "),
    *("op read ", "kv get ", "output -raw ", "find-generic-password", "config:get ", "-asplaintext"),
    *("openssl rand ", "token_hex(", "token_urlsafe("),
)
_VARIABLE_PRINTING_COMMANDS = (
    *("echo $", 'echo "$', "printenv ", "echo %"),
    *("write-output ", "write-host ", "get-item env:", "gci env:"),
)
_KEY_LISTING_COMMANDS = (
    *("keys list", "key list", "keys ls", "key ls", "list-keys", "list keys", "listkeys", "keys:list", "key:list"),
    *("keys show", "key show", "key info", "keys get", "get-keys", "get keys", "keys export", "api-keys", "apikeys"),
    *("keys create", "key create", "keys renew", "tokens list", "token list", "list-tokens", "show-keys"),
)
#: These programs list public keys and fingerprints.
_PUBLIC_KEY_COMMAND = r"\b(?:gpg2?|gpgsm|ssh|apt|pacman|deploy|rpm)\b[^\n|;&]*\Z"

#: The endings of the names of files whose whole content is one secret.
_SINGLE_SECRET_SUFFIXES = ".key -token _token _password token.txt secret.txt password.txt key.txt"
#: Those files, in the format of `SECRET_FILES`.
_SINGLE_SECRET_FILES: list[tuple[str, str, Detector]] = [
    *((suffix, rf"{re.escape(suffix)}(?:\.txt)?", find_bare_secrets) for suffix in _SINGLE_SECRET_SUFFIXES.split()),
    ("secrets/", r"secrets/[\w-]++(?:\.txt)?", find_bare_secrets),
]
#: Precedes an offset inside the pattern argument of a search, which is not a file name.
_SEARCH_PATTERN_PREFIX = r"""\b(?:e?grep|rg)(?: -[\w=-]+(?: \d+)?)* (?:"[^"]*|'[^']*|[^\s"'-]\S*)\Z"""
_MAX_LOOKBEHIND = 200
#: Calls repeat their arguments, and a document is walked several times. The cached lists must not be modified.
_MAX_CACHED_ARGUMENTS = 4096


class _Hint(NamedTuple):
    """A file name or a command that implies `detector`. It is matched in lower case, with `/` as the path separator."""

    #: A literal substring, at whose offset `pattern` must match.
    anchor: str
    pattern: str
    detector: Detector
    is_file: bool


_HINTS = [
    *(
        _Hint(anchor, rf"(?:{name_pattern})(?![\w./(\[-])", detector, is_file=True)
        for anchors, name_pattern, detector in (*SECRET_FILES, *_SINGLE_SECRET_FILES)
        for anchor in anchors.split()
    ),
    _Hint(".env", rf"{ENV_FILE}[^\n;&]{{0,200}}\| ?(?:cut|awk|sed) ", find_bare_secrets, is_file=True),
    *(_Hint(anchor, _FILTERS_ONLY, find_bare_secrets, is_file=False) for anchor in _SECRET_PRINTING_COMMANDS),
    *(
        _Hint(anchor, _SECRET_VARIABLE + _FILTERS_ONLY, find_bare_secrets, is_file=False)
        for anchor in _VARIABLE_PRINTING_COMMANDS
    ),
    _Hint("$env:", rf"(?<![^\n;])\$env:{_SECRET_NAME}\s*(?:;|\Z)", find_bare_secrets, is_file=False),
    *(
        _Hint(anchor, rf"(?<=[ /_-]){re.escape(anchor)}(?![\w./-])", find_listed_keys, is_file=False)
        for anchor in _KEY_LISTING_COMMANDS
    ),
]


@lru_cache(_MAX_CACHED_ARGUMENTS)
def get_path_detectors(path: str) -> list[Detector]:
    """Return the detectors for the content of the file at `path`; empty unless it is a file of secrets."""
    return [hint.detector for hint, _ in _match_hints(_normalize_text(path)) if hint.is_file]


@lru_cache(_MAX_CACHED_ARGUMENTS)
def get_command_detectors(command: str) -> list[Detector]:
    """Return the detectors for the output of `command`; empty unless it prints secrets."""
    # An argument list in JSON or in source code is read as the command line that it stands for.
    command = compile_regex(r"""["']\s{0,20},\s{0,40}["']""").sub(" ", _normalize_text(command))
    return [
        get_mixed_text_detector(hint.detector)
        for hint, offset in _match_hints(command)
        if _is_printed(hint, command, offset)
    ]


def get_mixed_text_detector(detector: Detector) -> Detector:
    """Return the variant of a file's `detector` for text that may also contain source code or prose."""
    return find_printed_env_values if detector is find_dotenv_values else detector


def detect_in_group(match: re.Match[str], group: str, detectors: list[Detector]) -> Iterator[SecretMatch]:
    """Run `detectors` on `group` of `match`, and yield their matches with offsets into `match.string`."""
    offset = match.start(group)
    for detector in detectors:
        for secret in detector(match[group]):
            yield secret.shift(offset)


def _normalize_text(text: str) -> str:
    """Windows accepts either letter case and either path separator."""
    return text.lower().replace("\\", "/")


@cache
def _build_automaton() -> AhoCorasick:
    return AhoCorasick([hint.anchor for hint in _HINTS], implementation=Implementation.DFA)


def _match_hints(text: str) -> Iterator[tuple[_Hint, int]]:
    for index, offset, _ in _build_automaton().find_matches_as_indexes(text, overlapping=True):
        hint = _HINTS[index]
        if compile_regex(hint.pattern).match(text, offset):
            yield hint, offset


def _is_printed(hint: _Hint, command: str, offset: int) -> bool:
    """Return whether the secret that `hint` names at `offset` reaches the output of `command`."""
    prefix = command[max(offset - _MAX_LOOKBEHIND, 0) : offset]
    if hint.is_file:
        if hint.detector is find_bare_secrets and compile_regex(_SEARCH_PATTERN_PREFIX).search(prefix):
            return False
        is_forwarded = compile_regex(_FORWARDED_TO_PRINT_COMMAND).match(command, offset)
        return bool(is_forwarded or compile_regex(rf"{_PRINT_COMMAND}[^\n;&]*\Z").search(prefix))
    if hint.detector is find_listed_keys and compile_regex(_PUBLIC_KEY_COMMAND).search(prefix):
        return False
    is_in_substitution = compile_regex(r"\$\([^)]*\Z").search(prefix)
    return not is_in_substitution


def _classify_attachment(match: re.Match[str]) -> Iterator[SecretMatch]:
    return detect_in_group(match, "body", get_path_detectors(match["path"]))


#: Files that a client pastes into a prompt or a message, below their path.
ATTACHMENT_RULES = [
    Rule(
        ["<file", "<attachment", "<code_selection", "<document"],
        r"""<(?P<tag>\w{4,20})(?= )[^<>\n]{0,300}? (?:name|path|filePath|source)="(?P<path>[^"\n]{1,300})"""
        r""""[^<>\n]{0,300}(?<!/)>\n?(?P<body>(?:[^<]++|<(?!/?(?P=tag)\b))*+)""",
        _classify_attachment,
    ),
    Rule(
        ["Content from @"],
        r"Content from @(?P<path>[^\n]{1,300}):\n(?P<body>(?:(?!Content from @|--- End of content)[^\n]*+\n?)*+)",
        _classify_attachment,
    ),
]
