"""Applies the built-in rules and the `[screen]` settings to a whole document or text."""

import re
from bisect import bisect_right
from collections import Counter
from collections.abc import Callable, Iterator
from functools import cache, partial
from itertools import starmap
from typing import Any

from ..common.text import MASK_PATTERN
from ..config.settings import ScreeningSettings
from .call_context import DetectorSelector
from .copies import CopyDetector, should_propagate
from .edits import TreeEdits, apply_masks
from .home_paths import HOME_RULES, HomeResolver, extract_user_name
from .masks import (
    HOME,
    IP_ADDRESS,
    PERSONAL_KINDS,
    RANDOM,
    USER_NAME,
    Detector,
    Finding,
    SecretMatch,
    merge_matches,
)
from .numbering import assign_mask_numbers
from .output_hints import ATTACHMENT_RULES
from .personal_data import EMAIL_RULES, SSH_TARGET_RULES, find_address_copies
from .public_values import drop_public_values
from .rules.base import Rule
from .rules.catalog import CONTEXT_RULES, FORMAT_RULES
from .scanner import TextScanner, strip_invisible
from .user_names import SHELL_PROMPT_RULES, UserNameDetector
from .walker import ScannedText, TreeTexts

#: Every built-in rule.
RULES = [
    *FORMAT_RULES,
    *CONTEXT_RULES,
    *ATTACHMENT_RULES,
    *HOME_RULES,
    *EMAIL_RULES,
    *SSH_TARGET_RULES,
    *SHELL_PROMPT_RULES,
]
_CUSTOM_KINDS = ("pattern", "literal")
_NON_CREDENTIAL_KINDS = PERSONAL_KINDS | {HOME}
#: A mask can expose a secret that was adjacent to the masked one, so masking repeats until nothing matches.
_MAX_ROUNDS = 8
_LITERAL_ANCHOR_LENGTH = 32
#: The keys of the arguments and commands from which the detectors for other texts are selected.
_CONTEXT_KEYS = ("key", "value", "command", "file")

#: Takes a text and returns the sorted `(start, end)` ranges that must not be masked.
ProtectedRangeFinder = Callable[[str], list[tuple[int, int]]]


class Screener:
    """Finds and masks secrets and personal data. `get_screener` returns a cached instance."""

    def __init__(self, settings: ScreeningSettings, *, format_only: bool = False) -> None:
        """With `format_only`, omit the credential rules that depend on a value's name, location or randomness."""
        self._settings = settings
        self._format_only = format_only
        self._scanner = TextScanner(_select_rules(settings, format_only), detect_random=not format_only)
        self._pattern_detectors = [
            partial(_find_pattern, re.compile(pattern, re.MULTILINE)) for pattern in settings.patterns
        ]

    def find_secrets(self, tree: object) -> list[Finding]:
        """Return what `mask_tree` would mask in the JSON value `tree`, without changing it."""
        self._scanner.trim_cache()
        return TreeEdits(self._scan_document([tree])).get_findings()

    def mask_tree(self, tree: object, working_directory: str | None = None) -> list[Finding]:
        """Mask the JSON value `tree` in place and return the findings.

        `working_directory` is the directory in which the session ran. A report stores relative paths, so this can be
        the only source of the user's name.
        """
        findings = []
        for _, edits in self._run_rounds([tree], working_directory):
            findings += edits.get_findings()
        return findings

    def mask_text(self, text: str, find_protected: ProtectedRangeFinder | None = None) -> tuple[str, list[Finding]]:
        """Return `text` masked outside the ranges from `find_protected`, and findings with paths such as `line 3`."""
        root = [text]
        findings = []
        for (scanned,), _ in self._run_rounds(root, find_protected=find_protected):
            line_number, offset = 1, 0
            for match in scanned.matches:
                line_number += scanned.text.count("\n", offset, match.start)
                offset = match.start
                findings.append(Finding(f"line {line_number}", match.kind))
        return root[0], findings

    def _run_rounds(
        self, root: list[Any], working_directory: str | None = None, find_protected: ProtectedRangeFinder | None = None
    ) -> Iterator[tuple[list[ScannedText], TreeEdits]]:
        """Mask `root[0]` until nothing matches. Each round's texts and edits are yielded before they are applied."""
        self._scanner.trim_cache()
        for _ in range(_MAX_ROUNDS):
            scanned_texts = self._scan_document(root, working_directory)
            if find_protected and scanned_texts:
                (scanned,) = scanned_texts
                ranges = find_protected(scanned.text)
                scanned.matches = [part for match in scanned.matches for part in _subtract_ranges(match, ranges)]
                if not scanned.matches:
                    return
            if not scanned_texts:
                return
            edits = TreeEdits(scanned_texts)
            yield scanned_texts, edits
            edits.apply()
            if not self._pattern_detectors and self._is_final(scanned_texts):
                return

    def _is_final(self, scanned_texts: list[ScannedText]) -> bool:
        """Return whether masking `scanned_texts` cannot expose another match.

        Rescanning only the changed texts then replaces a second round over the whole document.
        """
        if any(map(_can_change_context, scanned_texts)):
            return False
        masked_texts = [apply_masks(scanned.text, scanned.matches) for scanned in scanned_texts]
        matches_by_text = self._scanner.scan_texts(set(masked_texts))
        for scanned, text in zip(scanned_texts, masked_texts, strict=True):
            if scanned.detectors:
                _add_matches(matches_by_text, self._scanner.run_detectors([text], scanned.detectors))
        return not any(starmap(self._drop_protected, matches_by_text.items()))

    def _scan_document(self, root: list[Any], working_directory: str | None = None) -> list[ScannedText]:
        """Return the texts of `root[0]` that need masks, each with sorted, non-overlapping matches."""
        tree_texts = TreeTexts(root, None if self._format_only else DetectorSelector(root[0], self._scanner.scan))
        texts = tree_texts.distinct
        matches_by_text = self._scanner.scan_texts(texts)
        if self._pattern_detectors:
            _add_matches(matches_by_text, self._scanner.run_detectors(texts, self._pattern_detectors))
        scanned_texts = tree_texts.locate_matches(matches_by_text, self._scanner.run_detectors)
        home_resolver = HomeResolver(_get_matched_values(scanned_texts, HOME), working_directory)
        for scanned in scanned_texts:
            scanned.matches = self._drop_protected(scanned.text, home_resolver.resolve(scanned.text, scanned.matches))
        scanned_texts = [scanned for scanned in scanned_texts if scanned.matches]

        copies = self._find_copies(scanned_texts, texts)
        if self._settings.mask_user_names:
            detector = UserNameDetector(_count_user_names(scanned_texts), root[0], working_directory, texts)
            _add_matches(copies, _find_user_names(detector, scanned_texts))
        copies = {text: kept for text, matches in copies.items() if (kept := self._drop_protected(text, matches))}
        if copies:
            scanned_texts = _merge_by_location([*scanned_texts, *tree_texts.locate_matches(copies)])
        scanned_texts = drop_public_values(scanned_texts)
        for scanned in scanned_texts:
            scanned.matches = merge_matches(scanned.matches)
        assign_mask_numbers(scanned_texts, texts)
        return scanned_texts

    def _find_copies(self, scanned_texts: list[ScannedText], texts: list[str]) -> dict[str, list[SecretMatch]]:
        """Return, by text, the occurrences of the high-confidence secrets and the IP addresses in `scanned_texts`."""
        secrets: dict[str, SecretMatch] = {}
        for scanned in scanned_texts:
            for match in scanned.matches:
                if match.kind not in _NON_CREDENTIAL_KINDS:
                    value = strip_invisible(scanned.text[match.start : match.end])
                    if should_propagate(value, match) and (value not in secrets or secrets[value].kind == RANDOM):
                        secrets[value] = match
        detectors: list[Detector] = [CopyDetector(secrets)] if secrets else []
        if addresses := set(_get_matched_values(scanned_texts, IP_ADDRESS)):
            detectors.append(partial(find_address_copies, sorted(addresses)))
        return self._scanner.run_detectors(texts, detectors) if detectors else {}

    def _drop_protected(self, text: str, matches: list[SecretMatch]) -> list[SecretMatch]:
        """Return `matches` without those inside a value of `screen.allow` and without the parts that cover a mask."""
        for value in self._settings.allow:
            starts = [occurrence.start() for occurrence in re.finditer(re.escape(value), text)]
            matches = [match for match in matches if not _is_contained(match, starts, len(value))]
        if not matches or "[masked:" not in text:
            return matches
        mask_ranges = [mask.span() for mask in MASK_PATTERN.finditer(text)]
        # A built-in rule that overlaps a mask has matched the same secret again. A custom rule may extend beyond it.
        return [
            part
            for match in matches
            for part in _subtract_ranges(match, mask_ranges)
            if part == match or match.kind in _CUSTOM_KINDS
        ]


@cache
def get_screener(settings: ScreeningSettings, *, format_only: bool = False) -> Screener:
    """Return the shared `Screener` for these arguments."""
    return Screener(settings, format_only=format_only)


def _select_rules(settings: ScreeningSettings, format_only: bool) -> list[Rule]:
    disabled_rules: list[Rule] = []
    if format_only:
        disabled_rules += [*CONTEXT_RULES, *ATTACHMENT_RULES]
    if not settings.mask_emails:
        disabled_rules += EMAIL_RULES
    if not settings.mask_ip_addresses:
        disabled_rules += SSH_TARGET_RULES
    if not settings.mask_user_names:
        disabled_rules += SHELL_PROMPT_RULES
    literal_rules = [
        Rule([literal[:_LITERAL_ANCHOR_LENGTH]], re.escape(literal), _classify_literal) for literal in settings.literals
    ]
    return [rule for rule in RULES if rule not in disabled_rules] + literal_rules


def _can_change_context(scanned: ScannedText) -> bool:
    """Return whether masking the credentials of `scanned` can change which detectors apply, or a text's lines."""
    credentials = [match for match in scanned.matches if match.kind not in _NON_CREDENTIAL_KINDS]
    _, _, key = scanned.location
    if scanned.form in ("key", "name") or key in _CONTEXT_KEYS:
        return bool(credentials)
    return any("\n" in scanned.text[match.start : match.end] for match in credentials)


def _add_matches(matches_by_text: dict[str, list[SecretMatch]], additions: dict[str, list[SecretMatch]]) -> None:
    for text, matches in additions.items():
        matches_by_text[text] = matches_by_text.get(text, []) + matches


def _get_matched_values(scanned_texts: list[ScannedText], kind: str) -> list[str]:
    return [
        scanned.text[match.start : match.end]
        for scanned in scanned_texts
        for match in scanned.matches
        if match.kind == kind
    ]


def _count_user_names(scanned_texts: list[ScannedText]) -> Counter[str]:
    """Count the user names in the home directories and shell prompts of `scanned_texts`."""
    home_owners = filter(None, map(extract_user_name, _get_matched_values(scanned_texts, HOME)))
    return Counter([*home_owners, *_get_matched_values(scanned_texts, USER_NAME)])


def _find_user_names(detector: UserNameDetector, scanned_texts: list[ScannedText]) -> dict[str, list[SecretMatch]]:
    """Return, by text, the user names that `scanned_texts` do not mask already."""
    matches_by_text = {scanned.text: scanned.matches for scanned in scanned_texts}
    return {
        text: names
        for text in detector.texts_with_names
        if (names := list(detector.find_names(text, matches_by_text.get(text, ()))))
    }


def _merge_by_location(scanned_texts: list[ScannedText]) -> list[ScannedText]:
    merged: dict[tuple[int, object, str], ScannedText] = {}
    for scanned in scanned_texts:
        _, container, key = scanned.location
        first = merged.setdefault((id(container), key, scanned.form), scanned)
        if first is not scanned:
            first.matches = first.matches + scanned.matches
    return list(merged.values())


def _is_contained(match: SecretMatch, starts: list[int], length: int) -> bool:
    """Return whether `match` lies inside a range of `length` characters that begins at one of the sorted `starts`."""
    index = bisect_right(starts, match.start)
    return index > 0 and match.end <= starts[index - 1] + length


def _subtract_ranges(match: SecretMatch, ranges: list[tuple[int, int]]) -> Iterator[SecretMatch]:
    """Yield the parts of `match` that lie outside the sorted, non-overlapping `ranges`."""
    start = match.start
    index = bisect_right(ranges, start, key=lambda bounds: bounds[1])
    while index < len(ranges) and ranges[index][0] < match.end:
        range_start, range_end = ranges[index]
        if start < range_start:
            yield match._replace(start=start, end=range_start)
        start = range_end
        index += 1
    if start < match.end:
        yield match._replace(start=start)


def _classify_literal(match: re.Match[str]) -> Iterator[SecretMatch]:
    yield SecretMatch(*match.span(), "literal", prefix_length=0)


def _find_pattern(pattern: re.Pattern[str], text: str) -> Iterator[SecretMatch]:
    """Yield the first group of each match of a `screen.patterns` entry, or the whole match if it has none."""
    for match in pattern.finditer(text):
        start, end = match.span(1 if pattern.groups and match[1] is not None else 0)
        if start < end:
            yield SecretMatch(start, end, "pattern")
