"""Splits HTML into tags and text, for checks of themes and of finished pages.

A large archive inflates to many megabytes of markup with few distinct tags, so one regular expression splits the
markup and only the distinct tags are parsed.
"""

import re
from html import unescape
from typing import NamedTuple

_ATTRIBUTE_NAME = r"[^\s/>][^\s/>=]*+"
_ATTRIBUTE_VALUE = r""""[^"]*+"|'[^']*+'|[^\s>]*+"""
_ATTRIBUTES = rf"(?:[\s/]++|{_ATTRIBUTE_NAME}(?:\s*+=\s*+(?:{_ATTRIBUTE_VALUE}))?+)*+"
_ATTRIBUTE = re.compile(rf"({_ATTRIBUTE_NAME})(?:\s*=\s*({_ATTRIBUTE_VALUE}))?")
_TAG = re.compile(rf"<(/?[a-zA-Z][^\s/>]*+)({_ATTRIBUTES})>?")
# An unclosed tag extends to the end of the input, as in a browser. Failing to match it would take quadratic time.
_TAG_WITH_RAW_TEXT = re.compile(
    rf"(<(?:(?i:script(?=[\s/>]){_ATTRIBUTES}>(?:[^<]++|<(?!/script))*+"
    rf"|style(?=[\s/>]){_ATTRIBUTES}>(?:[^<]++|<(?!/style))*+)|/?[a-zA-Z][^\s/>]*+{_ATTRIBUTES}>?))"
)


class HtmlTag(NamedTuple):
    """A start tag or an end tag."""

    #: In lowercase. The name of an end tag starts with `/`.
    name: str
    attributes: dict[str, str]
    #: The content of a `<script>` or `<style>` element; empty for other tags.
    body: str

    @property
    def is_data(self) -> bool:
        """Whether this is a `<script>` whose type a browser does not execute."""
        media_type = self.attributes.get("type", "").lower()
        return self.name == "script" and "/" in media_type and "script" not in media_type


class ParsedHtml(NamedTuple):
    """The result of `parse_html`."""

    #: The source of the text and the tags, alternating. The first and the last item are text.
    parts: list[str]
    #: Maps the source of each distinct tag to its parsed form, in order of first occurrence.
    tags: dict[str, HtmlTag]


def parse_html(markup: str) -> ParsedHtml:
    """Split `markup` into text and tags. Never fails, and does not check that the tags are balanced."""
    parts = _TAG_WITH_RAW_TEXT.split(markup)
    return ParsedHtml(parts, {source: _parse_tag(source) for source in dict.fromkeys(parts[1::2])})


def _parse_tag(source: str) -> HtmlTag:
    match = _TAG.match(source)
    assert match is not None
    attributes = {}
    # The order is reversed because a browser keeps the first value of a repeated attribute.
    for name, value in reversed(_ATTRIBUTE.findall(match[2])):
        is_quoted = value.startswith(('"', "'"))
        attributes[name.lower()] = unescape(value[1:-1] if is_quoted else value)
    return HtmlTag(match[1].lower(), attributes, source[match.end() :])
