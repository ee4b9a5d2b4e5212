"""An interpreter for Pygments' rule tables that runs in linear time and can resume at any line.

A rule is compiled when it is first tried, and is tried only at characters that it can start with.

A rule sees the rest of its line, up to `NEAR_LOOKAHEAD` characters. A rule whose opening delimiter has matched may see
`FAR_LOOKAHEAD` characters, until it has done so in vain a few times. The tokens of most lines therefore depend only on
the state stack at the start of the line.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from functools import cache, lru_cache
from itertools import chain
from re import Match
from typing import Any, NamedTuple

from pygments.lexer import combined, default, include
from pygments.token import Token

from .languages import PATTERN_REPLACEMENTS, detect_language, load_lexer
from .patterns import Matcher, RulePattern
from .shortcuts import build_shortcuts

NEAR_LOOKAHEAD = 400
FAR_LOOKAHEAD = 32_000
#: A rule may fail this many far lookaheads, and one more for each `_CHARACTERS_PER_FAILED_LOOKAHEAD` of text.
_MAX_FAILED_LOOKAHEADS = 4
_CHARACTERS_PER_FAILED_LOOKAHEAD = 4000
_MAX_LEXER_DEPTH = 4
_MAX_STACK_DEPTH = 40
_MAX_EMPTY_MATCHES = 40

#: The start offset, end offset and CSS class of a token.
type TokenRange = tuple[int, int, str]
#: The names of the active lexer states, innermost last. A combined state is a tuple of names.
type StateStack = tuple[Any, ...]

ROOT_STACK: StateStack = ("root",)

#: Maps Pygments' token types to the CSS classes of styles/text.css. A type that is not listed uses its parent's class.
_TOKEN_CLASSES = {
    Token.Comment: "c",
    Token.Comment.Preproc: "k",
    Token.Comment.PreprocFile: "s",
    Token.Keyword: "k",
    Token.Keyword.Constant: "n",
    Token.Keyword.Type: "n",
    Token.Operator.Word: "k",
    Token.Literal.String: "s",
    Token.Literal.Number: "n",
    Token.Literal.Date: "n",
    Token.Name.Attribute: "n",
    Token.Name.Builtin: "n",
    Token.Name.Constant: "n",
    Token.Name.Entity: "n",
    Token.Name.Class: "f",
    Token.Name.Decorator: "f",
    Token.Name.Function: "f",
    Token.Name.Exception: "v",
    Token.Name.Variable: "v",
    Token.Name.Tag: "t",
    Token.Generic.Inserted: "t",
    Token.Generic.Deleted: "k",
    Token.Generic.Heading: "h",
    Token.Generic.Subheading: "h",
    Token.Generic.Strong: "f",
    Token.Generic.Prompt: "c",
}

#: The token class for the whole match of each callback that the scanner does not run.
_CALLBACK_CLASSES = {
    "RstLexer._handle_sourcecode": "",
    "RustLexer.use_name": "f",
    "TerraformLexer.heredoc_callback": "",
}


class NeedsLookaheadError(Exception):
    """The tokens of a line depend on the text after that line."""


class UnsupportedLexerError(Exception):
    """A rule of the installed Pygments has a callback that the scanner cannot interpret."""


class _GroupActions(tuple[Any, ...]):
    """An action for each capturing group of a match, as with Pygments' `bygroups`."""


class _NestedLexer(NamedTuple):
    """An action that scans the matched text with `lexer`, as with Pygments' `using`."""

    lexer: Any
    stack: StateStack = ROOT_STACK


class _LexerRule(NamedTuple):
    pattern: RulePattern
    #: A token class, `_GroupActions`, `_NestedLexer`, or a function from the match to one of those.
    action: Any
    #: The states to push. `#pop` removes the innermost state and `#push` repeats it.
    transitions: tuple[Any, ...]


#: A compiled rule: its matcher, pattern, whether it is multiline, action and transitions.
type _CompiledRule = tuple[Matcher, RulePattern, bool, Any, tuple[Any, ...]]


class _LexerState(dict[str, list[_CompiledRule]]):
    """Maps a character to the rules of one state that can start with it. Entries are computed on first use."""

    def __init__(self, rules: list[_LexerRule]) -> None:
        self._rules = rules

    def __missing__(self, character: str) -> list[_CompiledRule]:
        self[character] = [
            (pattern.match, pattern, pattern.is_multiline, action, transitions)
            for pattern, action, transitions in self._rules
            if character in pattern.first_characters
        ]
        return self[character]


class LexerTable(dict[Any, _LexerState]):
    """Maps the state names of the Pygments class `lexer` to their rules. Entries are computed on first use."""

    def __init__(self, lexer: Any) -> None:
        self.lexer = lexer
        self.definitions = lexer.tokens["basic"] if getattr(lexer, "token_variants", False) else lexer.get_tokendefs()
        self.get_rules: Callable[[Any], list[_LexerRule]] = cache(self._convert_state)
        shortcuts = build_shortcuts(lexer.name, chain.from_iterable(self.definitions.values()))
        #: By state, the rules that are tried first.
        self.shortcuts = {name: list(self._iter_rules(entries)) for name, entries in shortcuts.items()}

    def __missing__(self, name: Any) -> _LexerState:
        self[name] = _LexerState(self.shortcuts.get(name, []) + self.get_rules(name))
        return self[name]

    def scan_text(
        self, text: str, tokens: list[TokenRange], shift: int = 0, stack: StateStack = ROOT_STACK, depth: int = 0
    ) -> None:
        """Append the tokens of all lines of `text` to `tokens`. The parameters are those of `scan_line`."""
        position = 0
        failed_lookaheads: defaultdict[RulePattern, int] = defaultdict(int)
        while position < len(text):
            position, stack = self.scan_line(text, position, stack, tokens, failed_lookaheads, shift, depth)

    def scan_line(
        self,
        text: str,
        position: int,
        stack: StateStack,
        tokens: list[TokenRange],
        failed_lookaheads: defaultdict[RulePattern, int] | None,
        shift: int = 0,
        depth: int = 0,
    ) -> tuple[int, StateStack]:
        """Scan the ASCII `text` from `position` to the end of the line, or of the last line that a token reaches.

        Appends to `tokens`, with `shift` added to each offset, and returns the end offset and the state stack there.
        `failed_lookaheads` counts the far lookaheads that found nothing. If it is None, a line that needs a far
        lookahead raises `NeedsLookaheadError`. `depth` is the number of enclosing lexers.
        """
        state = self[stack[-1]]
        line_end = text.find("\n", position) + 1 or len(text)
        empty_match_count = 0
        while position < line_end:
            near_end = line_end if line_end <= position + NEAR_LOOKAHEAD else position + NEAR_LOOKAHEAD
            for matcher, pattern, is_multiline, action, transitions in state[text[position]]:
                match = matcher(text, position, near_end)
                if (is_multiline or near_end < line_end) and (not match or match.end() == near_end):
                    limit = len(text) if is_multiline else line_end
                    match = _match_far(pattern, text, position, near_end, limit, failed_lookaheads) or match
                if not match:
                    continue
                end = match.end()
                if type(action) is not str:
                    _apply_action(action, match, tokens, shift, depth)
                elif action:
                    tokens.append((shift + position, shift + end, action))
                empty_match_count = empty_match_count + 1 if end == position else 0
                if empty_match_count > _MAX_EMPTY_MATCHES:
                    # Rules that consume nothing could switch between their states forever.
                    return line_end, ROOT_STACK
                if end > line_end:
                    line_end = text.find("\n", end - 1) + 1 or len(text)
                position = end
                if transitions:
                    stack = _apply_transitions(stack, transitions)
                    state = self[stack[-1]]
                break
            else:
                # No rule matches. As in Pygments, the character is skipped, and a newline resets the stack.
                if text[position] == "\n":
                    stack, state = ROOT_STACK, self["root"]
                position += 1
        return line_end, stack

    def _convert_state(self, name: Any) -> list[_LexerRule]:
        return list(self._iter_rules(map(include, name) if isinstance(name, tuple) else self.definitions[name]))

    def _iter_rules(self, entries: Iterable[Any]) -> Iterator[_LexerRule]:
        """Yield the rules among the `entries` of a state, with those of the states that it includes."""
        flags = int(self.lexer.flags)
        for entry in entries:
            if isinstance(entry, include):
                yield from self.get_rules(str(entry))
            elif isinstance(entry, default):
                yield _LexerRule(RulePattern("", flags), "", _parse_transitions(entry.state))
            elif isinstance(entry, tuple):
                pattern, action, *new_state = entry
                source = pattern if isinstance(pattern, str) else pattern.get()
                for original, replacement in PATTERN_REPLACEMENTS.items():
                    source = source.replace(original, replacement)
                yield _LexerRule(
                    RulePattern(source, flags), self._convert_action(action), _parse_transitions(*new_state)
                )

    def _convert_action(self, action: Any) -> Any:
        """Convert a Pygments token type or callback to the `action` of a `_LexerRule`."""
        if action is None or isinstance(action, type(Token)):
            return get_token_class(action)
        name = action.__qualname__
        if name in _CALLBACK_CLASSES:
            return _CALLBACK_CLASSES[name]
        if name == "MarkdownLexer._handle_codeblock":
            return _get_code_fence_actions

        # `bygroups` and `using` keep their arguments only in the closure that they return.
        values = [cell.cell_contents for cell in action.__closure__ or ()]
        closure = dict(zip(action.__code__.co_freevars, values, strict=True))
        if name.startswith("bygroups.") and closure.keys() == {"args"}:
            group_actions = _GroupActions(map(self._convert_action, closure["args"]))
            return group_actions if any(group_actions) else ""
        if name.startswith("using.") and closure.keys() - {"other"} == {"gt_kwargs", "kwargs"}:
            # The closure of `using(this)` has no `other`.
            lexer = closure.get("other", self.lexer)
            if lexer.name == "JSON":
                # Pygments' own JSON lexer, which the Dockerfile lexer uses for arrays, has no rule table.
                lexer = load_lexer("JsonLexer")
            return _NestedLexer(lexer, tuple(closure["gt_kwargs"].get("stack", ROOT_STACK)))
        raise UnsupportedLexerError(
            f"the callback {name} of Pygments' {self.lexer.__name__} is not supported; "
            "install the version of Pygments that Runshelf requires"
        )


@cache
def get_lexer_table(lexer: Any) -> LexerTable:
    """Return the shared `LexerTable` of the Pygments class `lexer`."""
    return LexerTable(lexer)


@cache
def get_token_class(token_type: Any) -> str:
    """Return the CSS class of the Pygments `token_type`, or an empty string for plain text."""
    if token_type is None:
        return ""
    return _TOKEN_CLASSES.get(token_type) or get_token_class(token_type.parent)


def _match_far(
    pattern: RulePattern,
    text: str,
    position: int,
    near_end: int,
    limit: int,
    failed_lookaheads: defaultdict[RulePattern, int] | None,
) -> Match[str] | None:
    """Retry `pattern` at `position` with the far lookahead, up to the offset `limit`, if its opening matches there."""
    opening = pattern.opening
    if not opening or not opening.match(text, position, near_end):
        return None
    if failed_lookaheads is None:
        raise NeedsLookaheadError
    if failed_lookaheads[opening] >= _MAX_FAILED_LOOKAHEADS + position // _CHARACTERS_PER_FAILED_LOOKAHEAD:
        return None
    match = pattern.match(text, position, min(position + FAR_LOOKAHEAD, limit))
    if not match or match.end() <= near_end:
        failed_lookaheads[opening] += 1
    return match


def _parse_transitions(new_state: Any = ()) -> tuple[Any, ...]:
    """Convert the third item of a Pygments rule to the `transitions` of a `_LexerRule`."""
    if isinstance(new_state, combined):
        return (tuple(new_state),)
    if not isinstance(new_state, str):
        return tuple(new_state or ())
    if new_state.startswith("#pop:"):
        return ("#pop",) * int(new_state.removeprefix("#pop:"))
    return (new_state,)


@lru_cache(maxsize=4096)
def _apply_transitions(initial_stack: StateStack, transitions: tuple[Any, ...]) -> StateStack:
    stack = list(initial_stack)
    for transition in transitions:
        if transition == "#push":
            stack.append(stack[-1])
        elif transition != "#pop":
            stack.append(transition)
        elif len(stack) > 1:
            stack.pop()
    del stack[1:-_MAX_STACK_DEPTH]
    return tuple(stack)


def _apply_action(action: Any, match: Match[str], tokens: list[TokenRange], shift: int, depth: int) -> None:
    """Append to `tokens` the tokens that `action`, which is not a plain token class, finds in `match`."""
    if callable(action):
        action = action(match)
    actions_by_group = enumerate(action[: match.re.groups], 1) if type(action) is _GroupActions else [(0, action)]
    for group, group_action in actions_by_group:
        if not group_action or not match[group]:
            continue
        start, end = match.span(group)
        if type(group_action) is str:
            tokens.append((shift + start, shift + end, group_action))
        elif depth < _MAX_LEXER_DEPTH:
            table = get_lexer_table(group_action.lexer)
            table.scan_text(match[group], tokens, shift + start, group_action.stack, depth + 1)


def _get_code_fence_actions(match: Match[str]) -> _GroupActions:
    """Return the actions for a fenced block of a Markdown file. Only lexers in `LANGUAGES` scan the code."""
    language = detect_language(match["lang"])
    code_action = _NestedLexer(load_lexer(language)) if language else "s"
    actions_by_name = {"initial": "s", "lang": "s", "code": code_action, "terminator": "s"}
    actions_by_group = {match.re.groupindex[name]: action for name, action in actions_by_name.items()}
    return _GroupActions(actions_by_group.get(group, "") for group in range(1, match.re.groups + 1))
