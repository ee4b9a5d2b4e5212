"""Finds the secrets and the personal data that remain in an output file.

Screening judges each string of a document with its key and its call. A page shows those strings reordered, truncated
and next to each other, so a rule that reads a value's context can match on the page although it did not match in the
document. There are therefore two modes:

- Output that is known to be rendered from screened documents is split into fragments, each of which is a part of one
  screened string. Truncated words are omitted, and only rules that need no context run. A match is then a complete
  credential that did not pass through screening, such as one in a theme or in the site's title.
- Any other output is joined into the text that a reader sees, and all rules run.
"""

import json
import re
from collections.abc import Iterator
from html import unescape
from typing import NamedTuple

from ..common.text import escape_control_characters
from ..config.settings import ScreeningSettings
from ..rendering.html_parser import ParsedHtml
from ..screening import get_screener

#: While a page's text is assembled, a control character stands for each tag. A built page contains none of these.
_TAG_MARKER = "\0"
_MARKERS_BY_TAG = {"pre": "\1", "code": "\1", "/pre": "\2", "/code": "\2", "dt": "\3", "dd": "\4", "/dd": "\5"}
#: The highlighter wraps its tokens in this element, also outside `<pre>`.
_MARKERS_BY_TAG |= {"i": "", "/i": ""}
_ANY_MARKER = re.compile("[\0-\5]")
_CODE_BLOCK = re.compile("\1[^\2]*")
_DEFINITION = re.compile("\3([^\3\4]*)\4([^\5]*)")
_PRESENTATION_ATTRIBUTES = frozenset(("class", "d", "points", "viewbox", "x", "y", "width", "height", "type", "role"))

#: A complete mask, or a truncated one, which a rule would take for a password.
_EXISTING_MASK = re.compile(r"\[masked:[a-z0-9-]*(?:\]|…)|\[(?:m|ma|mas|mask|maske|masked)?…")
_MASK_PLACEHOLDER = "[masked:earlier]"
_MAX_PREFIX_LENGTH = 24


class RemainingSecrets(NamedTuple):
    """What screening would still mask in a part of a file."""

    #: By kind of credential, the text before its first occurrence, which helps to locate it.
    prefixes_by_kind: dict[str, str]
    #: The kinds that are not credentials: home directories and personal data.
    personal_kinds: set[str]


def find_secrets_in_html(html: ParsedHtml, settings: ScreeningSettings, *, is_screened: bool) -> RemainingSecrets:
    """Search the text and the attribute values of `html`. `is_screened` selects the mode of the module docstring."""
    marked_text = _mark_tags(html)
    attribute_values = _get_attribute_values(html)
    if is_screened:
        fragments = [_unescape_text(fragment) for fragment in dict.fromkeys(_ANY_MARKER.split(marked_text))]
        return find_secrets_in_data(fragments + attribute_values, settings, is_screened=True)
    # A term such as `password` tells the rules what its definition is.
    definitions = [
        {"key": _remove_markers(term), "value": _remove_markers(definition)}
        for term, definition in dict.fromkeys(_DEFINITION.findall(marked_text))
    ]
    texts = [_remove_markers(marked_text), *definitions, *attribute_values]
    return find_secrets_in_data(texts, settings, is_screened=False)


def find_secrets_in_data(data: object, settings: ScreeningSettings, *, is_screened: bool) -> RemainingSecrets:
    """Search the JSON value `data`, which may be a string. `is_screened` selects the mode of the module docstring."""
    if is_screened:
        data = [_remove_truncated_words(text) for text in dict.fromkeys(_iter_strings(data))]
    screener = get_screener(settings, format_only=is_screened)
    findings = screener.find_secrets(data)
    personal_kinds = {finding.kind for finding in findings if not finding.is_credential}
    if not any(finding.is_credential for finding in findings):
        return RemainingSecrets({}, personal_kinds)

    # A masked copy gives the text before each secret without revealing any other secret.
    copy = json.loads(_EXISTING_MASK.sub(_MASK_PLACEHOLDER, json.dumps(data, ensure_ascii=False)))
    tree = copy if isinstance(copy, dict) else [copy]
    kinds = {finding.kind for finding in screener.mask_tree(tree) if finding.is_credential}
    masked_json = json.dumps(tree, ensure_ascii=False)
    return RemainingSecrets({kind: _get_text_before_mask(masked_json, kind) for kind in kinds}, personal_kinds)


def _mark_tags(html: ParsedHtml) -> str:
    """Return the escaped text of `html` with a marker in place of each tag that separates words."""
    markers = {source: _MARKERS_BY_TAG.get(tag.name, _TAG_MARKER) for source, tag in html.tags.items()}
    parts = html.parts.copy()
    parts[1::2] = map(markers.__getitem__, parts[1::2])
    # Inside code a tag separates nothing: highlighting or a word diff may have split a secret into several elements.
    return _CODE_BLOCK.sub(lambda block: block[0].replace(_TAG_MARKER, ""), "".join(parts))


def _get_attribute_values(html: ParsedHtml) -> list[str]:
    values = (
        value
        for tag in html.tags.values()
        if "http-equiv" not in tag.attributes
        for name, value in tag.attributes.items()
        if name not in _PRESENTATION_ATTRIBUTES and not value.startswith("data:image/")
    )
    return list(dict.fromkeys(values))


def _remove_markers(marked_text: str) -> str:
    return _unescape_text(_ANY_MARKER.sub("\n", marked_text))


def _unescape_text(text: str) -> str:
    # Pages show ESC as a visible symbol. Restoring it lets the scanner find a secret that an ANSI code splits.
    return unescape(text).replace(escape_control_characters("\x1b"), "\x1b").strip()


def _iter_strings(data: object) -> Iterator[str]:
    """Yield the strings and keys of the JSON value `data`, which can nest deeper than the recursion limit."""
    stack = [data]
    while stack:
        value = stack.pop()
        if isinstance(value, str):
            yield value
        elif isinstance(value, dict):
            stack += (*value, *value.values())
        elif isinstance(value, list):
            stack += reversed(value)


def _remove_truncated_words(text: str) -> str:
    """The removed part of a word may be what made it harmless, such as the `EXAMPLE` at the end of a key."""
    return re.sub(r"(?<!\S)[^\s…]*+…\S*", "…", text) if "…" in text else text


def _get_text_before_mask(masked_json: str, kind: str) -> str:
    """Return the end of the line, in its JSON string, that precedes the first mask of `kind` in `masked_json`."""
    offset = max(masked_json.find(f"[masked:{kind}"), 0)
    line = re.split(r'\\n|(?<!\\)"', masked_json[max(offset - 2 * _MAX_PREFIX_LENGTH, 0) : offset])[-1]
    return line.replace('\\"', '"').replace(_MASK_PLACEHOLDER, "…")[-_MAX_PREFIX_LENGTH:].strip()
