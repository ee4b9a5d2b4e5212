"""Finds further occurrences of the secrets that were matched elsewhere in a document."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Mapping
from urllib.parse import quote, unquote

from ahocorasick_rs import AhoCorasick

from .masks import Confidence, SecretMatch
from .rules.base import compile_regex
from .rules.values import HOST_NAME, has_generated_run, is_generated, is_token_prefix

#: A shorter value is masked only where a rule matched it.
MIN_COPY_LENGTH = 8
#: The minimum length of a secret's prefix that is truncated without an ellipsis, and with one.
_MIN_UNMARKED_PREFIX_LENGTH = 12
_MIN_MARKED_PREFIX_LENGTH = 6
_ANCHOR_LENGTH = 4
_MAX_VALUE_LENGTH = 8192
#: The search skips a rejected common prefix that is longer than this, which keeps it linear.
_MAX_RESCAN_LENGTH = 64


def should_propagate(value: str, match: SecretMatch) -> bool:
    """Return whether every other occurrence of `value`, the text of `match`, is the same secret."""
    if match.confidence < Confidence.HIGH or len(value) < MIN_COPY_LENGTH:
        return False
    if match.prefix_length is not None:
        return len(value) >= _MIN_UNMARKED_PREFIX_LENGTH
    return not _is_plain_word(value) and not _is_host_name(value)


class CopyDetector:
    """A detector for known secrets: complete, truncated, URL-encoded or with JSON-escaped slashes."""

    def __init__(self, secrets: Mapping[str, SecretMatch]) -> None:
        """`secrets` maps each value to the match that found it, whose kind the copies get."""
        self._matches_by_value = {
            variant[:_MAX_VALUE_LENGTH]: match
            for value, match in secrets.items()
            for variant in (value, value.replace("/", "\\/"), quote(value, safe="", errors="replace"), unquote(value))
            if len(variant) >= MIN_COPY_LENGTH
        }
        self._sorted_values = sorted(self._matches_by_value)
        self._descending_lengths = sorted(set(map(len, self._sorted_values)), reverse=True)
        self._anchors = AhoCorasick(
            sorted({_replace_surrogates(value[:_ANCHOR_LENGTH]) for value in self._sorted_values})
        )

    def __call__(self, text: str) -> Iterator[SecretMatch]:
        resume_offset = 0
        for _, start, _ in self._anchors.find_matches_as_indexes(_replace_surrogates(text), overlapping=True):
            if start < resume_offset:
                continue
            prefix, value = self._find_longest_prefix(text[start : start + _MAX_VALUE_LENGTH])
            if match := self._classify_prefix(text, start, prefix, self._matches_by_value[value]):
                yield match
                resume_offset = match.end
            elif len(prefix) > _MAX_RESCAN_LENGTH:
                resume_offset = start + len(prefix)

    def _find_longest_prefix(self, window: str) -> tuple[str, str]:
        """Return the longest prefix that `window` shares with a secret, and that secret."""
        index = bisect_right(self._sorted_values, window)
        neighbors = self._sorted_values[max(index - 1, 0) : index + 1]
        return max((_get_common_prefix(value, window), value) for value in neighbors)

    def _classify_prefix(self, text: str, start: int, prefix: str, original: SecretMatch) -> SecretMatch | None:
        """Return the match for `prefix`, which `text` shares at `start` with the secret of `original`, or None."""
        if _is_truncated_copy(text, start + len(prefix), prefix, original):
            return SecretMatch(start, start + len(prefix), original.kind)
        candidates = (prefix[:length] for length in self._descending_lengths if length <= len(prefix))
        value = next((candidate for candidate in candidates if candidate in self._matches_by_value), None)
        if value is None:
            return None
        end = start + len(value)
        if value.isdigit() and (text[start - 1 : start].isalnum() or text[end : end + 1].isalnum()):
            # The digits are part of a longer number or of a digest.
            return None
        return SecretMatch(start, end, self._matches_by_value[value].kind)


def _is_truncated_copy(text: str, end: int, prefix: str, original: SecretMatch) -> bool:
    """Return whether `prefix`, which ends at `end` in `text`, reveals a part of the secret of `original`."""
    # A provider's prefix, such as `ghp_`, is common to all of its tokens.
    secret_part = prefix[original.prefix_length or 0 :]
    if text.startswith(("…", "..."), end):
        if original.prefix_length:
            return bool(secret_part) and not is_token_prefix(prefix)
        if original.kind != "password" and is_token_prefix(prefix.lower()):
            return False
        return len(secret_part) >= _MIN_MARKED_PREFIX_LENGTH and not _is_plain_word(secret_part)
    # A preview ends without an ellipsis, and so does a line that a terminal wraps.
    min_length = _MIN_MARKED_PREFIX_LENGTH if end == len(text) else _MIN_UNMARKED_PREFIX_LENGTH
    return not text[end : end + 1].isalnum() and is_generated(secret_part, min_length)


def _is_plain_word(value: str) -> bool:
    return value.isalpha() and (value[1:].islower() or value.isupper()) and not is_generated(value)


def _is_host_name(value: str) -> bool:
    return bool(compile_regex(HOST_NAME).fullmatch(value)) and not has_generated_run(value)


def _get_common_prefix(first: str, second: str) -> str:
    length = bisect_left(range(len(first)), True, key=lambda index: not second.startswith(first[: index + 1]))
    return first[:length]


def _replace_surrogates(text: str) -> str:
    """A file name can contain a lone surrogate, which the automaton rejects. Offsets are preserved."""
    return text if text.isascii() else text.encode(errors="replace").decode()
