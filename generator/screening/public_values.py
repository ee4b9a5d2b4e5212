"""Evidence from a whole document that a string which only looks generated is a public identifier.

An ID that one text names as such, or shows in a path or in the URL of a public resource, is the same ID where it occurs
alone. Several strings that start with the same generated characters encode one kind of record, whereas keys are random
from their first character. A link that first occurs in the result of a web search or a fetch comes from a public page.
"""

from collections import defaultdict

from ..common.json_io import JsonObject
from .masks import RANDOM, SecretMatch
from .rules.base import compile_regex
from .rules.identifiers import is_public_name
from .rules.positions import has_credential_word, is_in_share_link, is_in_url, is_public_occurrence
from .rules.randomness import MIN_RANDOM_LENGTH
from .walker import ScannedText, find_span

_MIN_SERIES_SIZE = 3
#: Four characters that are not a word, as the base64 of a record's header is.
_SERIES_PREFIX_LENGTH = 4
#: The tools that search or fetch the web without the user's credentials.
_WEB_TOOL = r"(?i)web_?(?:search|fetch)|search_?web|fetch_?url|read_url"
_LOCAL_URL = r"//(?:localhost|[\d.]+|\[|[\w-]+(?:\.local|\.internal)?)(?![\w.-])"
#: Codex's scripts print the results of its web tool with these markers.
_WEB_CITATION = "\ue200cite\ue202turn"

type _Occurrence = tuple[ScannedText, SecretMatch]


def drop_public_values(scanned_texts: list[ScannedText]) -> list[ScannedText]:
    """Return `scanned_texts` without the `random` matches of each value that the document shows to be public.

    `scanned_texts` must include the copies of each value. A value that another rule matches, or that is a part of a
    share link, stays masked everywhere.
    """
    occurrences_by_value: dict[str, list[_Occurrence]] = defaultdict(list)
    for scanned in scanned_texts:
        for match in scanned.matches:
            occurrences_by_value[scanned.text[match.start : match.end]].append((scanned, match))
    candidates = {
        value: occurrences
        for value, occurrences in occurrences_by_value.items()
        if all(
            match.kind == RANDOM and not is_in_share_link(scanned.text, match.start) for scanned, match in occurrences
        )
    }
    public_values = _find_series(candidates) | {
        value
        for value, occurrences in candidates.items()
        if any(map(_is_shown_as_public, occurrences)) or _is_from_public_page(occurrences)
    }
    if not public_values:
        return scanned_texts
    # A copy can be truncated.
    public_values |= _find_prefixes(set(candidates), public_values)
    for scanned in scanned_texts:
        text = scanned.text
        scanned.matches = [match for match in scanned.matches if text[match.start : match.end] not in public_values]
    return [scanned for scanned in scanned_texts if scanned.matches]


def _is_shown_as_public(occurrence: _Occurrence) -> bool:
    scanned, match = occurrence
    if match.end - match.start < len(scanned.text):
        return is_public_occurrence(scanned.text, match.start, match.end)
    _, container, key = scanned.location
    # A call's argument is stored as `{"key": name, "value": text}`.
    name = container.get("key") if key == "value" else key
    return scanned.form != "key" and type(name) is str and is_public_name(name)


def _is_from_public_page(occurrences: list[_Occurrence]) -> bool:
    """Return whether the first call with `occurrences` has them only in the links of a page from the public web."""
    located = [(span, scanned, match) for scanned, match in occurrences if (span := find_span(scanned.location))]
    first_index = min((span["i"] for span, _, _ in located), default=None)
    first_occurrences = [(span, scanned, match) for span, scanned, match in located if span["i"] == first_index]
    return bool(first_occurrences) and all(
        _is_web_result(span, scanned) and is_in_url(scanned.text, match.start)
        for span, scanned, match in first_occurrences
    )


def _is_web_result(span: JsonObject, scanned: ScannedText) -> bool:
    if scanned.form != "lines":
        return False
    is_web_tool = compile_regex(_WEB_TOOL).search(str(span.get("tool")))
    is_local = compile_regex(_LOCAL_URL).search(str(span.get("args")))
    return _WEB_CITATION in scanned.text or bool(is_web_tool and not is_local)


def _find_series(candidates: dict[str, list[_Occurrence]]) -> set[str]:
    """Return the values that share their start with several others, none of which is near a word such as `key`."""
    values_by_prefix = defaultdict(list)
    for value in candidates:
        prefix = value[:_SERIES_PREFIX_LENGTH]
        if len(value) >= MIN_RANDOM_LENGTH and not prefix[1:].islower() and not prefix.isupper():
            values_by_prefix[prefix].append(value)
    series_values = set()
    for values in values_by_prefix.values():
        if len({value[:MIN_RANDOM_LENGTH] for value in values}) < _MIN_SERIES_SIZE:
            continue
        occurrences = (occurrence for value in values for occurrence in candidates[value])
        if not any(has_credential_word(scanned.text, match.start, match.end) for scanned, match in occurrences):
            series_values.update(values)
    return series_values


def _find_prefixes(values: set[str], public_values: set[str]) -> set[str]:
    """Return those of `values` that start one of `public_values`, which are among them."""
    prefixes: set[str] = set()
    next_public_value = ""
    for value in sorted(values, reverse=True):
        if value in public_values:
            next_public_value = value
        elif next_public_value.startswith(value):
            prefixes.add(value)
    return prefixes
