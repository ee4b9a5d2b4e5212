"""The values of a Kubernetes Secret, which are secret whatever their keys are."""

import re
from collections.abc import Iterator

from ..masks import SecretMatch
from .base import Rule, compile_regex
from .decision import estimate_confidence
from .values import is_non_value

#: The farthest that `data` is searched for on either side of `kind`.
_MAX_MANIFEST_LENGTH = 100_000
#: A line of YAML or of indented JSON. `margin` includes a line number and a diff marker.
_ENTRY = r"""(?m)^(?P<margin>(?: *+\d++[→\t])?[ +-]*+)"?(?P<key>[\w.-]++)"?:[ ]*+["']?(?P<value>[^\n"']*+)"""
_MANIFEST_BOUNDARIES = ("kind: ", '"kind"', "\n---", "apiVersion")


def _classify_manifest(match: re.Match[str]) -> Iterator[SecretMatch]:
    data_indent = None
    for entry in compile_regex(_ENTRY).finditer(match.string, *_find_manifest_span(match)):
        indent, value = len(entry["margin"]), entry["value"].rstrip()
        if data_indent is None or indent <= data_indent:
            data_indent = indent if entry["key"] in ("data", "stringData") else None
        elif not is_non_value(value):
            start = entry.start("value")
            yield SecretMatch(start, start + len(value), "secret", confidence=estimate_confidence(value))


def _find_manifest_span(match: re.Match[str]) -> tuple[int, int]:
    """`data` can precede or follow `kind`, so the manifest extends to the nearest boundary on each side of `match`."""
    text = match.string
    start, end = max(match.start() - _MAX_MANIFEST_LENGTH, 0), match.end() + _MAX_MANIFEST_LENGTH
    for boundary in _MANIFEST_BOUNDARIES:
        start = max(start, text.rfind(boundary, start, match.start()))
        if (offset := text.find(boundary, match.end(), end)) >= 0:
            end = offset
    return start, end


RULES = [Rule(["kind: Secret", '"kind": "Secret"'], r'"?kind"?: "?Secret\b', _classify_manifest)]
