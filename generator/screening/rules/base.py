"""The `Rule` type, and the regular expression helpers that rules share."""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cache, cached_property

from ..masks import SecretMatch

#: The start of a word, also after an escape that ends in a letter or digit, such as `\n`, `\u003e` or `%3D`.
WORD_START = r"(?:(?<![A-Za-z0-9])|(?<=\\[nrt])|(?<=%[0-9A-F]{2})|(?<=\\u00[0-9a-f]{2}))"

#: Compiles a pattern on first use. A lookup here is several times faster than one in the cache of `re`.
compile_regex: Callable[[str], re.Pattern[str]] = cache(re.compile)


@dataclass(eq=False)
class Rule:
    """`pattern` is tried at each occurrence of one of `anchors`, and `classify_match` yields the secrets in a match.

    A rule is not tried again inside its own match or secrets. It therefore runs in linear time if `pattern` fails
    within a bounded distance, and everything that it reads beyond that distance is part of the match or of a secret.
    """

    anchors: Iterable[str]
    pattern: str
    classify_match: Callable[[re.Match[str]], Iterable[SecretMatch]]

    @cached_property
    def match(self) -> Callable[[str, int], re.Match[str] | None]:
        """The `match` method of the compiled `pattern`."""
        return re.compile(self.pattern).match


def build_anchors(prefix: str, next_characters: str) -> list[str]:
    """Return `prefix` followed by each of `next_characters`. Longer anchors occur less often, at no extra cost."""
    return [prefix + character for character in next_characters]


def get_case_variants(*words: str) -> list[str]:
    """Return each of `words` in lower case, title case and upper case."""
    return [variant for word in words for variant in (word, word.title(), word.upper())]


def search_before(pattern: str, text: str, offset: int, max_length: int) -> re.Match[str] | None:
    r"""Search `text` for `pattern` in the `max_length` characters before `offset`, at which `\Z` matches."""
    return compile_regex(pattern).search(text, max(offset - max_length, 0), offset)
