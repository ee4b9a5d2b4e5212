"""Secret matches, the masks that replace them, and the findings that report them."""

import re
from collections.abc import Callable, Iterable
from enum import IntEnum
from typing import NamedTuple

from ..common.json_io import serialize_json
from ..common.text import MASK_PATTERN

#: The kind of a home directory path, which is replaced with `~` instead of a mask.
HOME = "home-folder"
#: The kind of a string that is matched only because it looks generated.
RANDOM = "random"
EMAIL = "email"
USER_NAME = "user"
IP_ADDRESS = "ip-address"
#: The kinds of personal data. They are masked, but they are not credentials.
PERSONAL_KINDS = frozenset({EMAIL, USER_NAME, IP_ADDRESS})
#: Of overlapping matches, the kind with the highest rank names the mask. Every other kind ranks above these.
_KIND_RANKS = {HOME: 0, USER_NAME: 1, IP_ADDRESS: 1, EMAIL: 2, RANDOM: 3}


class Finding(NamedTuple):
    """The location and kind of one mask. It never contains the masked value."""

    path: str
    kind: str
    #: The `i` of the prompt or call that contains the mask.
    span: int | None = None

    def __str__(self) -> str:
        return f"{self.path}: {self.kind}" + ("" if self.span is None else f" (#trace:{self.span})")

    @property
    def is_credential(self) -> bool:
        """False for a home directory and for personal data, which `screen --check` reports but does not fail on."""
        return self.kind != HOME and self.kind not in PERSONAL_KINDS


class Confidence(IntEnum):
    """Whether other occurrences of a matched value are the same secret. Both levels are masked where they match."""

    #: The value may also be an ordinary word or name, so its other occurrences are left alone.
    LOW = 0
    #: The value is distinctive, so its other occurrences are masked too.
    HIGH = 1


class SecretMatch(NamedTuple):
    """The character range `start:end` of a text that must be masked as `kind`."""

    start: int
    end: int
    kind: str
    #: For a secret that is recognized by its format, the number of leading characters that all such secrets share.
    prefix_length: int | None = None
    confidence: Confidence = Confidence.HIGH
    #: Tells the value apart from the others of its kind in the document. See `numbering`.
    number: int | None = None

    def shift(self, offset: int) -> SecretMatch:
        """Return this match moved right by `offset` characters."""
        return self._replace(start=self.start + offset, end=self.end + offset)


#: Takes a text and yields the secrets in it.
type Detector = Callable[[str], Iterable[SecretMatch]]


def merge_matches(matches: Iterable[SecretMatch]) -> list[SecretMatch]:
    """Return `matches` sorted and disjoint.

    Overlapping matches become one, with the most specific kind and the highest confidence among them.
    """
    merged: list[SecretMatch] = []
    for match in sorted(matches, key=lambda match: (match.start, -match.end)):
        if merged and match.start < merged[-1].end:
            previous = merged.pop()
            match = max(previous, match, key=_get_specificity)._replace(
                start=previous.start,
                end=max(previous.end, match.end),
                confidence=max(previous.confidence, match.confidence),
            )
        merged.append(match)
    return merged


def _get_specificity(match: SecretMatch) -> tuple[int, int]:
    return _KIND_RANKS.get(match.kind, len(_KIND_RANKS)), -1 if match.prefix_length is None else match.prefix_length


def format_mask(kind: str, tag: int | str | None = None) -> str:
    """Return the text that replaces a match of `kind`. `tag` is the number or the digest of its value."""
    if kind == HOME:
        return "~"
    return f"[masked:{kind}]" if tag is None else f"[masked:{kind}-{tag}]"


def replace_ranges(text: str, replacements: Iterable[tuple[int, int, str]]) -> str:
    """Return `text` with each `(start, end, replacement)` applied. The ranges must be sorted and disjoint."""
    pieces: list[str] = []
    offset = 0
    for start, end, replacement in replacements:
        pieces += text[offset:start], replacement
        offset = end
    return "".join([*pieces, text[offset:]])


def count_masks(tree: object) -> int:
    """Return the number of masks in the JSON value `tree`. The `~` of a home directory does not count."""
    return count_masks_in_json(serialize_json(tree))


def count_masks_in_json(data: bytes) -> int:
    """Return the number of masks in `data`, which is JSON written by Runshelf's serializer."""
    return len(re.findall(MASK_PATTERN.pattern.encode(), data))
