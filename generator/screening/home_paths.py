"""Detects home directories in POSIX, macOS, Windows and WSL paths, in URLs, and in dash-encoded project directories."""

import re
from collections.abc import Iterable, Iterator
from functools import lru_cache, partial

from .masks import HOME, SecretMatch
from .rules.base import Rule, compile_regex, get_case_variants

#: Provisional match kinds, which `HomeResolver` confirms or drops: `/home/pat` inside a longer path or as a web route,
#: and the dash-encoded `-home-pat-app`.
_EMBEDDED_HOME = "home-embedded"
_DASHED_HOME = "home-dashed"

USER_NAME_PATTERN = r"\w(?:[\w.@+-]{0,62}\w)?"
_SEPARATOR = r"(?:\\{0,4}/|\\{1,8}|%2[Ff]|%5[Cc])"
#: The spellings of the separators before and after `home` or `Users`, for the rule's anchors.
_SEPARATOR_PAIRS = (("/", "/"), ("/", "\\"), ("\\", "/"), ("\\", "\\"), ("%2F", "%"), ("%2f", "%"), ("%5C", "%"))
#: The part of a home directory's path that precedes `/home` or `/Users`.
_MOUNT_POINT = (
    r"(?:/?[A-Za-z](?::|%3[Aa])|(?:/mnt|/cygdrive|/run/desktop/mnt/host)?/[a-z]|/var|/usr|/export|/data|/nfs"
    r"|(?:/System)?/Volumes/[\w -]+|/host_mnt"
    rf"|(?:\\+|//)wsl(?:\$|\.localhost)[\\/]+[\w.-]+)(?:{_SEPARATOR})?\Z"
)
_MAX_MOUNT_POINT_LENGTH = 60
#: Matches, with zero width, where a path can start.
_PATH_START = (
    r"(?<![\w.~/\\)}\]*%-])|(?<=\\[nrt])|(?<=://)|(?<=\\\?\\)|(?<=\s-[A-Za-z])|(?<=%[23][02ADF])"
    r"|(?<![\w.~/\\-].)(?<=-)|(?<=^-)"
)
#: The rest of a Windows user name that contains a space, an apostrophe or an 8.3 suffix.
_WINDOWS_NAME_SUFFIX = rf"""(?: [A-Z][\w.-]{{0,30}}|'\w+|~\d){{1,2}}(?={_SEPARATOR}[\w.]|")"""
_NON_USER_DIRECTORY = (
    r"(?:Shared|Public|Default|All|linuxbrew|[0-9a-f-]{36}|.*\.(?:html?|php|[jt]sx?|css|vue|md|json|py))\Z"
)
_SERVICE_ACCOUNT = (
    r"(?:root|daemon|nobody|www-data|nginx|apache|postgres|mysql|redis|node|git|app|user|owner|_\w+|\d+)\Z"
)

#: A web application has a home page, with routes and source directories below `/home`.
_ROUTE_WORDS = "index dashboard settings about profile feed login page components list detail edit create new"
_ROUTE_NAMES = frozenset(get_case_variants(*_ROUTE_WORDS.split()))
_ROUTING_CALLS = (
    "href= to= action= navigate( redirect( route( goto( app.get( app.post( router.get( router.post( router.push("
)
_ROUTE_PREFIXES = ("@", "GET ", "POST ", *(call + quote for call in _ROUTING_CALLS.split() for quote in "\"'"))


def _classify_home_path(match: re.Match[str]) -> Iterator[SecretMatch]:
    text, (start, end) = match.string, match.span()
    if compile_regex(_NON_USER_DIRECTORY).match(match["name"]):
        return
    if match["name"].isdigit() and match["parent"] != "Users":
        # A route with an ID. Windows names a user after the first digits of an e-mail address.
        return
    if text[start] == "/" and compile_regex(r"\\[nrt]").match(text, match.end("parent")):
        # The route `/home` before an escape sequence.
        return
    if text[start] == "/" and (match["name"] in _ROUTE_NAMES or text.endswith(_ROUTE_PREFIXES, 0, start)):
        yield SecretMatch(start, end, _EMBEDDED_HOME)
        return
    # In lower case, `/users/pat` is a web route unless a drive or a mount point precedes it.
    needs_mount_point = match["parent"] == "users"
    if start == 0 or text[start - 1] in " \n\"'=(`":
        if not needs_mount_point:
            yield SecretMatch(start, end, HOME)
        return
    window_start = max(start - _MAX_MOUNT_POINT_LENGTH, 0)
    start = window_start + len(text[window_start:start].rstrip("\\"))
    mount_point = compile_regex(_MOUNT_POINT).search(text, window_start, start)
    if mount_point and (path_start := _find_path_start(text, mount_point.start(), start)) is not None:
        name_suffix = compile_regex(_WINDOWS_NAME_SUFFIX).match(text, end)
        yield SecretMatch(path_start, name_suffix.end() if name_suffix else end, HOME)
    elif not needs_mount_point:
        yield SecretMatch(start, end, HOME if compile_regex(_PATH_START).match(text, start) else _EMBEDDED_HOME)


def _find_path_start(text: str, mount_start: int, mount_end: int) -> int | None:
    """Return the offset at which the path with the mount point `text[mount_start:mount_end]` starts, or None."""
    if compile_regex(_PATH_START).match(text, mount_start):
        return mount_start
    # In `file:///C:/Users`, the slash before the drive letter can belong to the URL.
    is_slash_before_drive = text[mount_start] == "/" and mount_start + 2 < mount_end and text[mount_start + 2] in ":%"
    return mount_start + 1 if is_slash_before_drive else None


def _classify_first_group(kind: str, match: re.Match[str]) -> Iterator[SecretMatch]:
    yield SecretMatch(*match.span(1), kind)


def _classify_file_owner(match: re.Match[str]) -> Iterator[SecretMatch]:
    """Yield the owner in group 1, and the owning group if it has the same name."""
    if compile_regex(_SERVICE_ACCOUNT).match(match[1]):
        return
    for group, name in enumerate(match.groups(), 1):
        if name == match[1]:
            yield SecretMatch(*match.span(group), HOME)


HOME_RULES = [
    Rule(
        [before + parent + after for before, after in _SEPARATOR_PAIRS for parent in ("home", "Users", "users")],
        rf"(?:[/\\]|%..)(?P<parent>home|[Uu]sers){_SEPARATOR}(?P<name>{USER_NAME_PATTERN})",
        _classify_home_path,
    ),
    Rule(["/root/"], rf"(?:{_PATH_START})(/root)(?=/[a-z._])", partial(_classify_first_group, HOME)),
    Rule(
        [before + parent for before in " \n\"'`" for parent in ("Users/", "home/")],
        rf"(?s).((?:Users|home)/{USER_NAME_PATTERN})",
        partial(_classify_first_group, _EMBEDDED_HOME),
    ),
    Rule(["-Users-", "-home-"], r"(-(?:Users|home)-[^\W_]{1,64})", partial(_classify_first_group, _DASHED_HOME)),
    # The owner columns of `ls -l`.
    Rule(
        ["-rw", "drw", "lrw", "-r--r"],
        rf"[-a-zST]{{10}}[@+.]? +\d+ ({USER_NAME_PATTERN})(?: +({USER_NAME_PATTERN}))?",
        _classify_file_owner,
    ),
    Rule(["pytest-of-"], rf"pytest-of-({USER_NAME_PATTERN})", _classify_file_owner),
]


@lru_cache(1024)
def extract_user_name(path: str) -> str | None:
    """Return the user whose home directory is or contains `path`, or None. A name with a space is not returned."""
    # Termux has one user, whose home directory is `home` itself.
    parent = r"(?:^|[/\\]|%..)(?<!termux/files/)(?:home|[Uu]sers)"
    pattern = rf"{parent}{_SEPARATOR}({USER_NAME_PATTERN})(?:{_SEPARATOR}|\Z)"
    match = compile_regex(pattern).search(path)
    return match[1] if match else None


def is_directly_in_home(path: str) -> bool:
    """Return whether the parent directory of `path` is a home directory."""
    pattern = r"(?:/mnt/\w|/\w|\w:|/var)?[/\\](?:home|Users)[/\\][^/\\]+[/\\][^/\\]+\Z"
    return bool(compile_regex(pattern).match(path))


def find_home_in_label(label: str) -> Iterator[SecretMatch]:
    """Yield the user name in a call's `label` that shows the last two parts of a path, as in `Read pat/.zshrc`."""
    if match := compile_regex(r"\w+ (\w[^/\\·]*)[/\\][^/\\]+\Z").match(label):
        yield SecretMatch(*match.span(1), HOME)


class HomeResolver:
    """Confirms or drops provisional matches, by comparing them with the document's certain home directories."""

    def __init__(self, home_directories: Iterable[str], working_directory: str | None) -> None:
        self._dashed_homes = set(map(_encode_with_dashes, home_directories))
        if user_name := extract_user_name(working_directory or ""):
            self._dashed_homes |= {_encode_with_dashes(f"{parent}/{user_name}") for parent in ("home", "Users")}

    def resolve(self, text: str, matches: list[SecretMatch]) -> list[SecretMatch]:
        """Return the `matches` in `text`, with each provisional one replaced by a `HOME` match or removed."""
        resolved: list[SecretMatch | None] = []
        for match in matches:
            if match.kind == _EMBEDDED_HOME:
                resolved.append(self._resolve_embedded(text, match.start, match.end))
            elif match.kind == _DASHED_HOME:
                resolved.append(self._resolve_dashed(text, match.start, match.end))
            else:
                resolved.append(match)
        return list(filter(None, resolved))

    def _resolve_embedded(self, text: str, start: int, end: int) -> SecretMatch | None:
        if _encode_with_dashes(text[start:end]) not in self._dashed_homes:
            return None
        return SecretMatch(start + 1 if text[start] == "/" else start, end, HOME)

    def _resolve_dashed(self, text: str, start: int, end: int) -> SecretMatch | None:
        # Dashes also encode the dots and dashes inside a user name, so the longest known name is used.
        words = list(compile_regex(r"[^\W_]+").finditer(text, start, start + 80))
        known_ends = [
            word.end() for word in words[1:5] if _encode_with_dashes(text[start : word.end()]) in self._dashed_homes
        ]
        if drive := compile_regex(r"(?<![\w-])(?:[A-Za-z]-|-mnt-[a-z])\Z").search(text, max(start - 6, 0), start):
            start = drive.start()
        if known_ends:
            return SecretMatch(start, known_ends[-1], HOME)
        # A CSS class such as `-home-icon` has no parent directory and is not followed by a project name.
        is_directory = text[start - 1 : start] in "/\\" or text.startswith("-", end) or "Users" in text[start:end]
        is_word_start = compile_regex(r"(?<![\w~.&}\]-])|(?<=\\[nrt])").match(text, start)
        return SecretMatch(start, end, HOME) if is_directory and is_word_start else None


@lru_cache(1024)
def _encode_with_dashes(path: str) -> str:
    """Return `path` from `home` or `Users` on, encoded as in the name of a Claude Code project directory."""
    parent = compile_regex(r"home|[Uu]sers").search(path)
    return compile_regex(r"(?:%..|[\W_])+").sub("-", path[parent.start() :]) if parent else ""
