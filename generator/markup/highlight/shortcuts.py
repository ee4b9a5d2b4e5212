"""Rules that the scanner tries before those of Pygments, for the languages that agents read most.

A shortcut consumes in one match what would take many of Pygments' rules, and gives the same token classes. It does not
match text that needs any other rule. No repeat may contain a newline, or its lines would not be cached.
"""

import re
from collections.abc import Callable, Iterable
from typing import Any

from pygments.lexer import words
from pygments.regexopt import regex_opt
from pygments.token import String, Text

#: Rules in the format of Pygments, by the name of their state. A state that includes another does not get them.
type Shortcuts = dict[str, list[tuple[Any, ...]]]

_WORD = re.compile(r"(?<![\\\w])[A-Za-z]{2,}\d*")


def build_shortcuts(lexer_name: str, entries: Iterable[Any]) -> Shortcuts:
    """Return the shortcuts for the Pygments lexer named `lexer_name`, whose states have `entries`."""
    builder = _BUILDERS.get(lexer_name)
    return builder(entries) if builder else {}


def _make_keyword_guard(entries: Iterable[Any]) -> str:
    """Return a lookahead that fails at each word that a pattern among the rule `entries` names."""
    keywords: set[str] = set()
    for pattern, *_ in (entry for entry in entries if isinstance(entry, tuple)):
        keywords.update(pattern.words if isinstance(pattern, words) else _WORD.findall(pattern))
    # The pattern of `regex_opt` is one capturing group.
    return rf"(?!(?:{regex_opt(keywords)[1:]}\b)"


def _make_string_rule(quote: str) -> tuple[Any, ...]:
    return rf"(?<!\\){quote}(?:[^{quote}\\\n]++|\\[^\n])*+{quote}", String


def _build_go_shortcuts(entries: Iterable[Any]) -> Shortcuts:
    symbol = r"[ \t()\[\]{},;:~+\-*%&!=<>|^]"
    name_or_dot = rf"\.(?:[A-Z]\w*+|(?![\d.]))|[A-Z_]\w*+|{_make_keyword_guard(entries)}[a-z]\w*+"
    # Most lowercase words after a token or at the start of a line are keywords.
    return {"root": [(rf"(?={symbol}|\.[^\d.]){symbol}*+(?:(?:{name_or_dot}){symbol}*+)*+\n?", Text)]}


def _build_javascript_shortcuts(entries: Iterable[Any], annotation: str = "(?!)") -> Shortcuts:
    """Return shortcuts that skip no name followed by `annotation`, which is the start of a type."""
    # After an operator, the lexer has a state in which a slash starts a regular expression.
    no_slash = r"[ \t]*+(?![/<])"
    no_type_predicate = r"(?![ \t]*+[\w$\\]++[ \t]++[\w$])"
    operators = rf"(?:[{{(\[;,~!+\-*%&|^>]|<(?![<!])|=(?!>)|(?:=>|:){no_type_predicate})++{no_slash}"
    uncalled_name = r"[A-Za-z_$][\w$]*+(?![ \t]*+\(|\\)"
    builtin_guard = r"(?![A-Z]\w*?(?:Array|Error)\b)"
    method_guard = rf"(?![\w?.$]*+(?:\(\) \{{|{annotation}))"
    name = rf"{_make_keyword_guard(entries)}{builtin_guard}{method_guard}{uncalled_name}(?:\??\.{uncalled_name})*+"
    plain_text = rf"[ \t]{no_slash}|[}})\]]++|{operators}|(?=[A-Za-z_$]){name}"
    return {
        "root": [(rf"(?:{plain_text})++\n?", Text), _make_string_rule('"'), _make_string_rule("'")],
        "slashstartsregex": [(r"[ \t]*+(?![/<\s])", Text, "#pop")],
    }


def _build_typescript_shortcuts(entries: Iterable[Any]) -> Shortcuts:
    return _build_javascript_shortcuts(entries, annotation=r"[ \t]*+:[ \t]*+[\w?.$]")


def _build_python_shortcuts(entries: Iterable[Any]) -> Shortcuts:
    # The rules for these start at the indentation.
    no_statement = r"""(?!^[ \t]*+(?:@|match|case|type|\w{0,2}["']))"""
    name = rf"""(?=[A-Za-z_]){_make_keyword_guard(entries)}\w++(?!["'])"""
    plain_text = rf"[ \t()\[\]{{}}:,;~+\-*/%=<>&^|!]++|\.(?!\d)|{name}"
    string_rules = [(rf"{quote}(?!{quote * 2})[^{quote}\\\n{{]*+{quote}", String) for quote in "\"'"]
    return {"root": [(rf"{no_statement}(?:{plain_text})++\n?", Text), *string_rules]}


def _build_markdown_shortcuts(_entries: Iterable[Any]) -> Shortcuts:
    code_span = r"`[^`\n]++`"
    plain_space = r"[ \t](?![*_~\[])"
    plain_word = rf"[^\s\\`*_~@#!\[<](?![`*_~])[^\\\s]*+|\((?={code_span})"
    plain_words = rf"[^\n\\`*_~@#!\[<]*{plain_space}"
    plain_text = rf"(?:{plain_words}|{plain_word})++\n?"
    # At the start of a line, other characters can be the marker of a block.
    no_block = r"(?:(?!^)|(?=[A-Za-z|]))"
    return {
        "root": [(r"\n", Text), (code_span, String), (no_block + plain_text, Text)],
        "inline": [(code_span, String), (plain_text, Text)],
    }


_BUILDERS: dict[str, Callable[[Iterable[Any]], Shortcuts]] = {
    "Go": _build_go_shortcuts,
    "JavaScript": _build_javascript_shortcuts,
    "TypeScript": _build_typescript_shortcuts,
    "Python": _build_python_shortcuts,
    "Markdown": _build_markdown_shortcuts,
}
