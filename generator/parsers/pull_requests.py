"""Detection of the calls that open a pull request, and of what the host printed about one."""

import re
from collections.abc import Iterator, Sequence
from typing import Any

from msgspec import DecodeError, Struct, json

from .git_commands import strip_branch_qualifier
from .git_urls import PULL_REQUEST_URL

#: One call's output is searched for JSON only up to this length.
_MAX_OUTPUT_LENGTH = 2_000_000

_CREATE_COMMAND = re.compile(r"\b(?:gh\s+pr|glab\s+mr)\s+create\b")
#: `gh api` sends a POST request if it has a field, unless another method is given.
_CREATE_REQUEST = re.compile(r"""\bgh\s+api\s(?![^\n]{0,2000}\bGET\b)[^\n]{0,200}/pulls["']?\s[^\n]{0,2000}\bhead=""")
_CREATE_TOOL = re.compile(r"create_(?:pull|merge)_request(?![a-z_])")
_QUERY_COMMAND = re.compile(r"\b(?:gh\s+(?:pr|api)|glab\s+(?:mr|api))\s")
_QUERY_TOOL = re.compile(r"(?:pull|merge)_request|_pr\b")
_TITLE_OPTION = re.compile(r"""\s(?:--title|-t)[ =](?:"((?:[^"\\\n]|\\.){1,300})"|'([^'\n]{1,300})')""")
_HEAD_OPTION = re.compile(r"""\s(?:--head|-H|--source-branch)[ =]["']?([^\s"'$;&|]{1,300})(?![^\s"';&|])""")

#: A JSON object or array, on one line or indented.
_JSON_TEXT = re.compile(r"^[{\[](?:\n(?:[ \t].*+\n)*+[}\]]|.*+)", re.M)
_FULL_SHA = re.compile(r"[0-9a-f]{40,64}")
_API_URL = re.compile(r"(?://api\.[^/]+|/api/v\d)/repos/")
#: The keys under which a tool's result has the text that a command or a server returned.
_TEXT_KEYS = ("output", "stdout", "text")
#: The paths of each field in the JSON of `gh`, `glab`, the REST APIs and MCP servers.
_URL_PATHS = ("html_url", "web_url", "url")
_BRANCH_PATHS = ("headRefName", "source_branch", "head.ref", "head")
_COMMIT_PATHS = ("headRefOid", "head_sha", "head.sha", "head", "mergeCommit.oid", "merge_commit_sha")


class ParsedPullRequest(Struct):
    """What one command or one JSON object says about a pull request. None means that it does not say."""

    url: str | None = None
    number: int | None = None
    title: str | None = None
    branch: str | None = None
    #: The SHAs of its head and of the commit that merged it.
    shas: tuple[str, ...] = ()
    #: Whether this is a URL on a line of its own, as `gh pr create` prints it.
    is_bare_url: bool = False


def parse_creation_commands(command: str) -> list[ParsedPullRequest]:
    """Return the literal title and branch of each `gh pr create` or `glab mr create` in `command`."""
    requests = []
    for arguments in _CREATE_COMMAND.split(command)[1:]:
        head = _HEAD_OPTION.search(arguments)
        branch = strip_branch_qualifier(head[1]) if head else None
        requests.append(ParsedPullRequest(title=_parse_title(arguments), branch=branch))
    return requests


def is_creation_request(tool_name: str, command: str) -> bool:
    """Return whether a call opens a pull request through the host's API, with the tool `tool_name` or `command`."""
    return bool(_CREATE_TOOL.search(tool_name) or _CREATE_REQUEST.search(command))


def can_describe_pull_request(tool_name: str, command: str) -> bool:
    """Return whether the tool `tool_name` or the shell `command` asks a host about pull requests."""
    is_host_command = ("gh " in command or "glab " in command) and _QUERY_COMMAND.search(command)
    return bool(is_host_command or _QUERY_TOOL.search(tool_name))


def parse_printed_pull_requests(output: Sequence[str]) -> Iterator[ParsedPullRequest]:
    """Yield each pull request that `output` has as a URL on a line of its own, or as a JSON object."""
    for line in output:
        if match := PULL_REQUEST_URL.fullmatch(line.strip()):
            yield ParsedPullRequest(match[0], int(match[1]), is_bare_url=True)
    for match in _JSON_TEXT.finditer("\n".join(output)[:_MAX_OUTPUT_LENGTH]):
        try:
            tree = json.decode(match[0])
        except DecodeError, RecursionError:
            continue
        yield from _find_pull_requests(tree)


def _find_pull_requests(tree: Any) -> Iterator[ParsedPullRequest]:
    stack = [tree]
    while stack:
        value = stack.pop()
        if isinstance(value, list):
            stack += reversed(value)
        elif isinstance(value, dict):
            if pull_request := _parse_object(value):
                yield pull_request
                continue
            for text in _select_strings(value, _TEXT_KEYS):
                yield from parse_printed_pull_requests(text.split("\n"))
            stack += reversed(value.values())


def _parse_object(value: dict[str, Any]) -> ParsedPullRequest | None:
    """Return the pull request that the JSON object `value` describes by its URL, or by its number and its head."""
    urls = (url for url in _select_strings(value, _URL_PATHS) if not _API_URL.search(url))
    url_match = next(filter(None, map(PULL_REQUEST_URL.fullmatch, urls)), None)
    number = int(url_match[1]) if url_match else value.get("number")
    if not isinstance(number, int):
        return None
    branch = next((name for name in _select_strings(value, _BRANCH_PATHS) if not _FULL_SHA.fullmatch(name)), None)
    shas = tuple(filter(_FULL_SHA.fullmatch, _select_strings(value, _COMMIT_PATHS)))
    if not (url_match or branch or shas):
        return None
    title = next(_select_strings(value, ("title",)), None)
    return ParsedPullRequest(url_match[0] if url_match else None, number, title, branch, shas)


def _select_strings(value: dict[str, Any], paths: Sequence[str]) -> Iterator[str]:
    """Yield the non-empty strings that `value` has at the dotted `paths`."""
    for path in paths:
        item: Any = value
        for key in path.split("."):
            item = item.get(key) if isinstance(item, dict) else None
        if item and isinstance(item, str):
            yield item


def _parse_title(arguments: str) -> str | None:
    """Return the quoted value of `--title` in `arguments`, or None if it is absent or is a shell expansion."""
    match = _TITLE_OPTION.search(arguments)
    if match is None:
        return None
    title = re.sub(r'\\(["`$])', r"\1", match[1] or match[2])
    return None if title.startswith("$") else title
