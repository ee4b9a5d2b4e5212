"""Removes the style rules that no element of a page can match.

A selector is removed if it requires an element, class or ID that is neither in the page's tags nor a quoted word in its
script. An inlined script must therefore quote in full each name that it sets. Without a script, a selector is also
removed if it requires a `data-` attribute that no tag has.
"""

import re
from collections.abc import Iterator, Set
from functools import lru_cache
from typing import NamedTuple

_WORD = re.compile(r"[\w-]+")
_START_TAG = re.compile(r"<\w[^>]*")
_ELEMENT_NAME = re.compile(r"<([\w-]+)")
_CLASS_OR_ID = re.compile(r"""\s(class|id)=("[^"]*"|'[^']*'|\S*)""")
_DATA_ATTRIBUTE = re.compile(r"data-[\w-]+")
#: What a selector writes before a value of each attribute.
_SELECTOR_PREFIXES = {"class": ".", "id": "#"}
_QUOTED_WORD = re.compile(r"""(?<=[`"' ])[\w-]+(?=[`"' ])""")
#: Elements that an HTML parser adds if they are missing.
_IMPLIED_ELEMENTS = ("html", "body", "tbody")

_STRING_OR_BRACE = re.compile(r""""(?:\\.|[^"\\])*"|[{}]""")
_PARENTHESIZED = r"\((?:[^()]|\((?:[^()]|\([^()]*\))*\))*\)"
_SELECTOR = re.compile(rf"(?:{_PARENTHESIZED}|\[[^\]]*\]|[^,])+")
#: Either group is a required name. Pseudo-classes and other attributes can start to match while the page is open.
_SIMPLE_SELECTOR = re.compile(rf":+[\w-]+(?:{_PARENTHESIZED})?|\[(data-[\w-]+)?[^\]]*\]|([.#]?[\w-]+)")
_VARIABLE_DECLARATION = re.compile(r"--([\w-]+):[^;}]*;?")
_VARIABLE_REFERENCE = re.compile(r"var\(--([\w-]+)")
_EMPTY_MEDIA_RULE = re.compile(r"@media[^{]*\{\}")


class _StyleRule(NamedTuple):
    #: Each selector with the names that it requires.
    selectors: list[tuple[str, frozenset[str]]]
    declarations: str


class _MediaRule(NamedTuple):
    query: str
    rules: list[_StyleRule | _MediaRule]


class StylePruner:
    """Prunes the minified `style` for any number of pages."""

    def __init__(self, style: str) -> None:
        self._rules = _parse_rules(style)
        self._data_attributes = set(_DATA_ATTRIBUTE.findall(style))

    def prune(self, markup: str, script: str = "") -> str:
        """Return the style with only the rules and variables that `markup` and `script` may use."""
        names = _find_names(markup)
        if script:
            names |= _find_script_names(script) | self._data_attributes
        style = "".join(_iter_used_rules(self._rules, names))
        used_variables = set(_VARIABLE_REFERENCE.findall(style))
        style = _VARIABLE_DECLARATION.sub(lambda match: match[0] if match[1] in used_variables else "", style)
        return _EMPTY_MEDIA_RULE.sub("", style.replace(":root{}", ""))


def _find_names(markup: str) -> set[str]:
    """Return the elements, `.classes`, `#IDs` and `data-` attributes in the tags of `markup`."""
    tags = " ".join(set(_START_TAG.findall(markup)))
    names = {*_IMPLIED_ELEMENTS, *_ELEMENT_NAME.findall(tags), *_DATA_ATTRIBUTE.findall(tags)}
    for attribute, value in set(_CLASS_OR_ID.findall(tags)):
        names.update(_SELECTOR_PREFIXES[attribute] + word for word in _WORD.findall(value))
    return names


@lru_cache(maxsize=16)
def _find_script_names(script: str) -> frozenset[str]:
    """Return each quoted word of `script` as an element, a `.class` and an `#ID`."""
    return frozenset(prefix + word for word in _QUOTED_WORD.findall(script) for prefix in ("", ".", "#"))


def _parse_rules(style: str) -> list[_StyleRule | _MediaRule]:
    rules: list[_StyleRule | _MediaRule] = []
    for prelude, body in _iter_blocks(style):
        if prelude.startswith("@media"):
            rules.append(_MediaRule(prelude, _parse_rules(body)))
        else:
            rules.append(_StyleRule(_parse_selectors(prelude), body))
    return rules


def _iter_blocks(style: str) -> Iterator[tuple[str, str]]:
    """Yield the text before and the text inside each outermost pair of braces."""
    depth = prelude_start = body_start = 0
    for match in _STRING_OR_BRACE.finditer(style):
        if match[0] == "{":
            if depth == 0:
                body_start = match.end()
            depth += 1
        elif match[0] == "}":
            depth -= 1
            if depth == 0:
                yield style[prelude_start : body_start - 1], style[body_start : match.start()]
                prelude_start = match.end()


def _parse_selectors(prelude: str) -> list[tuple[str, frozenset[str]]]:
    if prelude.startswith("@"):
        return [(prelude, frozenset())]
    return [
        (selector, frozenset(filter(None, map("".join, _SIMPLE_SELECTOR.findall(selector)))))
        for selector in _SELECTOR.findall(prelude)
    ]


def _iter_used_rules(rules: list[_StyleRule | _MediaRule], names: Set[str]) -> Iterator[str]:
    for rule in rules:
        if isinstance(rule, _MediaRule):
            prelude = rule.query
            body = "".join(_iter_used_rules(rule.rules, names))
        else:
            prelude = ",".join([selector for selector, required_names in rule.selectors if required_names <= names])
            body = rule.declarations
        if prelude and body:
            yield f"{prelude}{{{body}}}"
