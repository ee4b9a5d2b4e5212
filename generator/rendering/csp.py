"""Finds markup, styles and scripts that would load, send or run something that a page's policy (CSP) forbids.

A browser blocks nearly all of these silently, which leaves a broken page. The build and `check` report the reason.
"""

import re
from collections.abc import Iterable, Iterator
from functools import lru_cache

from .html_parser import HtmlTag

_EMBEDDING_ELEMENTS = frozenset(("base", "embed", "frame", "iframe", "object", "audio", "video"))
_URL_ATTRIBUTES = frozenset(
    ("src", "srcset", "imagesrcset", "poster", "background", "ping", "action", "formaction", "href", "xlink:href")
)
#: Values of `<link rel>` that describe the page and load nothing.
_METADATA_LINK_TYPES = frozenset(("alternate", "author", "canonical", "license", "me", "next", "prev"))
_URL_SCHEME = re.compile(r"([a-z][a-z0-9+.-]*):", re.I)
_LOADS_RESOURCE = "loads a resource; a page may contain only data: images"

_STYLE_COMMENT = re.compile(r"/\*.*?\*/", re.S)
# The first alternative consumes the allowed URLs without capturing them, because an image's data may contain `url(`.
_STYLE_REQUEST = re.compile(
    r"""(?:url|image-set)\(\s*+(?:"data:image/[^"]*|'data:image/[^']*|data:image/[^)]*|["']?\#)"""
    r"""|((?:url|image-set)\((?!url)[^)]*\)|@import[^;]*)""",
    re.I,
)
_SCRIPT_REQUEST = re.compile(
    r"(?:(?<![\w$.])|(?<=window\.)|(?<=globalThis\.))(?:fetch|import)\s*\("
    r"|\bnew\s+(?:XMLHttpRequest|WebSocket|WebTransport|EventSource|RTCPeerConnection|(?:Shared)?Worker)\b"
    r"""|\.sendBeacon\b|\.serviceWorker\b|(?<![\w$."'`-])import\b\s*(?:[\w$*{},\s]+from\s*)?["'`][^"'`\s]+["'`]"""
)


def find_markup_violations(tags: Iterable[HtmlTag]) -> Iterator[str]:
    """Yield a message for each violation in `tags`, including their inline styles and scripts."""
    for tag in tags:
        if tag.name == "style":
            yield from find_style_violations(tag.body)
        elif tag.name == "script" and not tag.is_data:
            yield from find_script_violations(tag.body)
        elif tag.name in _EMBEDDING_ELEMENTS:
            yield f"<{tag.name}> embeds external content"
            continue
        for name, value in tag.attributes.items():
            if reason := _find_attribute_violation(tag, name, value):
                yield f'<{tag.name} {name}="{_format_excerpt(value)}"> {reason}'


def find_style_violations(style: str) -> list[str]:
    """Return a message for each URL or `@import` in the CSS `style` that would load a resource."""
    requests = _STYLE_REQUEST.findall(_STYLE_COMMENT.sub("", style))
    return [f"{_format_excerpt(request)} {_LOADS_RESOURCE}" for request in requests if request]


# Cached because `check` sees the same script on every report page.
@lru_cache(32)
def find_script_violations(script: str) -> list[str]:
    """Return a message for each use of a network API in `script`, which must have no comments."""
    return [f"`{_format_excerpt(request)}` uses the network" for request in _SCRIPT_REQUEST.findall(script)]


def get_link_url(tag: HtmlTag) -> str | None:
    """Return the URL of `tag`, without the white space that a browser ignores, if it loads nothing until followed."""
    link_types = tag.attributes.get("rel", "").lower().split()
    is_metadata_link = tag.name == "link" and _METADATA_LINK_TYPES.issuperset(link_types)
    url = tag.attributes.get("href", tag.attributes.get("xlink:href"))
    if url is None or not (tag.name in ("a", "area") or is_metadata_link):
        return None
    return re.sub(r"^[\x00- ]+|[\x00- ]+$|[\t\n\r]", "", url)


def get_url_scheme(url: str) -> str:
    """Return the scheme of `url` in lowercase, or an empty string for a relative URL."""
    match = _URL_SCHEME.match(url)
    return match[1].lower() if match else ""


def _find_attribute_violation(tag: HtmlTag, name: str, value: str) -> str | None:
    if name == "style":
        return "is an inline style, which the policy blocks; use a class"
    if name.startswith("on"):
        return "is an inline handler, which the policy blocks"
    if name == "http-equiv" and value.lower() == "refresh":
        return "redirects the reader"
    if name not in _URL_ATTRIBUTES:
        return None
    if name.endswith("href") and (url := get_link_url(tag)) is not None:
        return None if get_url_scheme(url) in ("", "http", "https", "mailto") else "is not a web or mail link"
    if name in ("action", "formaction", "ping"):
        return "sends data"
    is_embedded_image = value.startswith("data:image/") and tag.name != "script" and not name.endswith("srcset")
    is_fragment = value.startswith("#") and name.endswith("href") and tag.name != "link"
    return None if is_embedded_image or is_fragment else _LOADS_RESOURCE


def _format_excerpt(text: str) -> str:
    """Return the start of `text` on one line, without a URL's user information or query, which may be credentials."""
    line = " ".join(text[:400].split())
    return re.sub(r"(?<=//)[^/@\s]*@|(?<=\?)[^\s\"')]+|(?<=.{100}).+", "…", line)
