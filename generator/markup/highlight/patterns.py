"""Static analysis of the regular expressions in a lexer's rules.

This is the only module that uses the parse trees of `re`. All text that these patterns are matched against is ASCII.
"""

import re
from collections.abc import Callable
from functools import cache, cached_property
from importlib import import_module
from typing import Any

_parser: Any = import_module("re._parser")
_compiler: Any = import_module("re._compiler")

#: The `match` method of a compiled pattern. Takes the text, the start offset and the end offset.
type Matcher = Callable[[str, int, int], re.Match[str] | None]

_ASCII = "".join(map(chr, range(128)))
_ALL_CHARACTERS = frozenset(_ASCII)
_CATEGORY_ESCAPES = {
    _parser.CATEGORIES[escape][1][0][1]: escape for escape in (r"\d", r"\D", r"\s", r"\S", r"\w", r"\W")
}
_REPEATS = (_parser.MAX_REPEAT, _parser.MIN_REPEAT, _parser.POSSESSIVE_REPEAT)
_LOOKAROUNDS = (_parser.ASSERT, _parser.ASSERT_NOT)
#: Nodes whose last value is a subtree.
_CONTAINERS = (*_REPEATS, *_LOOKAROUNDS, _parser.SUBPATTERN)
#: Nodes that are not analyzed, and are assumed to match any amount of text.
_OPAQUE_NODES = (_parser.GROUPREF, _parser.GROUPREF_EXISTS, _parser.ATOMIC_GROUP)
# Tables of Unicode letters cannot match ASCII text, and compiling them takes 4% of a cold build.
_UNICODE_TABLE = re.compile(r"[^\x00-\x7f](?:-?[^\x00-\x7f]){8,}")


class RulePattern:
    """The regular expression `source` of one rule. Properties are lazy, because most rules are never tried."""

    def __init__(self, source: str, flags: int) -> None:
        self.source = source
        self.flags = flags & ~re.UNICODE.value | re.ASCII.value

    @cached_property
    def tree(self) -> Any:
        """The parse tree."""
        return _parser.parse(_UNICODE_TABLE.sub("\xff", self.source), self.flags)

    @cached_property
    def match(self) -> Matcher:
        """The `match` method of the compiled pattern."""
        matcher: Matcher = _compiler.compile(self.tree, self.flags).match
        return matcher

    @cached_property
    def first_characters(self) -> frozenset[str]:
        """A superset of the characters at which a match can start."""
        ignore_case = bool(self.tree.state.flags & re.IGNORECASE.value)
        characters, can_be_empty = _find_first_characters(self.tree, ignore_case)
        return _ALL_CHARACTERS if can_be_empty else characters

    @cached_property
    def opening(self) -> RulePattern | None:
        """The part before the first unbounded repeat of text, such as `/*`. None if there is no such repeat."""
        prefix_nodes: list[Any] = []
        if not _collect_opening(self.tree, prefix_nodes):
            return None
        opening = RulePattern("", self.flags)
        opening.tree = _make_tree(prefix_nodes)
        opening.tree.state.flags = self.tree.state.flags
        return opening

    @cached_property
    def is_multiline(self) -> bool:
        """Whether a match can span any number of lines of text, as a block comment can."""
        return _is_multiline(self.tree, bool(self.tree.state.flags & re.DOTALL.value))


def _make_tree(nodes: list[Any]) -> Any:
    return _parser.SubPattern(_parser.State(), nodes)


def _remove_groups(kind: Any, value: Any) -> tuple[Any, Any]:
    """Return the node (`kind`, `value`) with its capturing groups made non-capturing."""

    def convert_tree(tree: Any) -> Any:
        return _make_tree([_remove_groups(*node) for node in tree.data])

    if kind is _parser.SUBPATTERN:
        _, added_flags, removed_flags, subtree = value
        return kind, (None, added_flags, removed_flags, convert_tree(subtree))
    if kind is _parser.BRANCH:
        return kind, (None, [convert_tree(branch) for branch in value[1]])
    if kind in _CONTAINERS:
        return kind, (*value[:-1], convert_tree(value[-1]))
    return kind, value


def _collect_opening(tree: Any, prefix_nodes: list[Any]) -> bool:
    """Return whether `tree` has an unbounded repeat of text. Append the nodes before it to `prefix_nodes`."""
    has_unbounded_lookaround = False
    for kind, value in tree.data:
        if kind is _parser.SUBPATTERN and not any(value[1:3]):
            if _collect_opening(value[3], prefix_nodes):
                return True
        elif not _contains_text_repeat(kind, value):
            prefix_nodes.append(_remove_groups(kind, value))
        elif kind in _LOOKAROUNDS:
            # It consumes nothing, so the opening continues after it: `<<` follows the lookahead of a here-document.
            has_unbounded_lookaround = True
        else:
            return True
    return has_unbounded_lookaround


def _contains_text_repeat(kind: Any, value: Any) -> bool:
    """Return whether the node (`kind`, `value`) can repeat letters without limit."""
    if kind in _OPAQUE_NODES:
        return True
    if _is_unbounded_repeat(kind, value) and "x" in _find_first_characters(value[2], True)[0]:
        return True
    subtrees = _get_subtrees(kind, value, False)
    return any(_contains_text_repeat(*node) for subtree, _ in subtrees for node in subtree.data)


def _is_unbounded_repeat(kind: Any, value: Any) -> bool:
    return kind in _REPEATS and value[1] == _parser.MAXREPEAT


def _is_multiline(tree: Any, dot_all: bool) -> bool:
    for kind, value in tree.data:
        if _is_unbounded_repeat(kind, value) and all(_can_contain(value[2], sample, dot_all) for sample in "\nx"):
            return True
        if any(_is_multiline(*subtree) for subtree in _get_subtrees(kind, value, dot_all)):
            return True
    return False


def _can_contain(tree: Any, character: str, dot_all: bool) -> bool:
    """Return whether any node of `tree` matches `character`."""
    for kind, value in tree.data:
        if kind is _parser.ANY:
            is_match = dot_all or character != "\n"
        elif kind is _parser.LITERAL:
            is_match = value == ord(character)
        elif kind is _parser.NOT_LITERAL:
            is_match = value != ord(character)
        elif kind is _parser.IN:
            is_match = character in _get_class_members(tuple(value), False)
        else:
            subtrees = _get_subtrees(kind, value, dot_all)
            is_match = any(_can_contain(subtree, character, inner_dot_all) for subtree, inner_dot_all in subtrees)
        if is_match:
            return True
    return False


def _get_subtrees(kind: Any, value: Any, dot_all: bool) -> list[tuple[Any, bool]]:
    """Return the children of the node (`kind`, `value`), each with whether `.` matches a newline in it."""
    if kind is _parser.SUBPATTERN:
        return [(value[3], dot_all or bool(value[1] & re.DOTALL.value))]
    if kind is _parser.BRANCH:
        return [(branch, dot_all) for branch in value[1]]
    return [(value[-1], dot_all)] if kind in _CONTAINERS else []


def _find_first_characters(tree: Any, ignore_case: bool) -> tuple[frozenset[str], bool]:
    """Return the characters that a match of `tree` can start with, and whether a match can be empty."""
    characters: frozenset[str] = frozenset()
    for kind, value in tree.data:
        if kind is _parser.ASSERT and value[0] > 0:
            # Whatever follows a lookahead starts with one of its first characters.
            node_characters, can_be_empty = _find_first_characters(value[1], ignore_case)
            if not can_be_empty:
                return characters | node_characters, False
        if kind is _parser.AT or kind in _LOOKAROUNDS:
            continue
        if kind is _parser.LITERAL:
            node_characters, can_be_empty = _get_class_members(((kind, value),), ignore_case), False
        elif kind is _parser.IN:
            node_characters, can_be_empty = _get_class_members(tuple(value), ignore_case), False
        elif kind is _parser.SUBPATTERN:
            group_ignores_case = ignore_case or bool(value[1] & re.IGNORECASE.value)
            node_characters, can_be_empty = _find_first_characters(value[3], group_ignores_case)
        elif kind is _parser.BRANCH:
            branches = [_find_first_characters(branch, ignore_case) for branch in value[1]]
            node_characters = frozenset().union(*(branch_characters for branch_characters, _ in branches))
            can_be_empty = any(is_optional for _, is_optional in branches)
        elif kind in _REPEATS:
            node_characters, can_be_empty = _find_first_characters(value[2], ignore_case)
            can_be_empty = can_be_empty or value[0] == 0
        else:
            return _ALL_CHARACTERS, False
        characters |= node_characters
        if not can_be_empty:
            return characters, False
    return characters, True


@cache
def _get_class_members(items: tuple[tuple[Any, Any], ...], ignore_case: bool) -> frozenset[str]:
    """Return the ASCII characters of the character class whose parsed contents are `items`."""
    members = ""
    for kind, value in items:
        if kind is _parser.LITERAL:
            members += _ASCII[value : value + 1]
        elif kind is _parser.RANGE:
            members += _ASCII[value[0] : value[1] + 1]
        elif kind is _parser.CATEGORY:
            members += "".join(re.findall(_CATEGORY_ESCAPES[value], _ASCII, re.ASCII))
    if items[0][0] is _parser.NEGATE:
        return _ALL_CHARACTERS.difference(members)
    return frozenset(members + members.swapcase() if ignore_case else members)
