"""Numbers the masks of a document, so that a reader can tell its masked values apart.

If a document has several values of one kind, each gets a number in the order of first occurrence. A number says nothing
about its value. A mask without a number says nothing about which other masks hide the same value.
"""

from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from urllib.parse import unquote

from ..common.text import NUMBERED_MASK_PATTERN
from .masks import EMAIL, HOME, USER_NAME, SecretMatch
from .scanner import strip_invisible
from .walker import ScannedText

#: Search spells a user name as `[masked:user]`, and a private key is found in fragments. The matches of a custom rule
#: can be as short as one character, so numbers would be a substitution cipher.
_UNNUMBERED_KINDS = frozenset({HOME, USER_NAME, "private-key", "pattern", "literal"})
_ELLIPSES = ("…", "...")


def assign_mask_numbers(scanned_texts: list[ScannedText], texts: Iterable[str]) -> None:
    """Set the `number` of the matches in `scanned_texts`. `texts` are all texts of their document."""
    occurrences_by_kind: dict[str, list[tuple[ScannedText, int]]] = defaultdict(list)
    for scanned in scanned_texts:
        # The mask of an ID or a key has a digest instead.
        if scanned.form not in ("name", "key"):
            for index, match in enumerate(scanned.matches):
                if match.kind not in _UNNUMBERED_KINDS:
                    occurrences_by_kind[match.kind].append((scanned, index))
    if not occurrences_by_kind:
        return
    last_numbers = find_last_mask_numbers(texts)
    for kind, occurrences in occurrences_by_kind.items():
        values = list(_identify_values([(scanned.text, scanned.matches[index]) for scanned, index in occurrences]))
        numbers = {value: number for number, value in enumerate(dict.fromkeys(values), last_numbers[kind] + 1)}
        if len(numbers) > 1 or last_numbers[kind]:
            for (scanned, index), value in zip(occurrences, values, strict=True):
                scanned.matches[index] = scanned.matches[index]._replace(number=numbers[value])


def find_last_mask_numbers(texts: Iterable[str]) -> Counter[str]:
    """Return, by kind, the highest number of the masks that `texts` already contain."""
    last_numbers: Counter[str] = Counter()
    for text in texts:
        if "[masked:" in text:
            for kind, number in NUMBERED_MASK_PATTERN.findall(text):
                last_numbers[kind] = max(last_numbers[kind], int(number))
    return last_numbers


def _identify_values(matches: list[tuple[str, SecretMatch]]) -> Iterator[str]:
    """Yield the value of each match in its text. A truncated value is completed if only one other starts with it."""
    values = [_normalize_value(text[match.start : match.end], match.kind) for text, match in matches]
    truncation_flags = [text.startswith(_ELLIPSES, match.end) for text, match in matches]
    complete_values = sorted(
        {value for value, is_truncated in zip(values, truncation_flags, strict=True) if not is_truncated}
    )
    for value, is_truncated in zip(values, truncation_flags, strict=True):
        index = bisect_left(complete_values, value)
        completions = [other for other in complete_values[index : index + 2] if other.startswith(value)]
        yield completions[0] if is_truncated and len(completions) == 1 else value


def _normalize_value(value: str, kind: str) -> str:
    """Return `value` without the escapes and the URL encoding in which its copies can differ."""
    value = unquote(strip_invisible(value))
    return value.lower() if kind == EMAIL else value
