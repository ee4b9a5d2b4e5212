"""Rule tables that replace those of Pygments.

Pygments' lexers for JSON, YAML, Ruby and Elixir consist of Python code, which the scanner cannot interpret.
"""

# ruff: noqa: RUF012

from typing import Any

from pygments import lexer
from pygments.lexer import RegexLexer
from pygments.token import Comment, Keyword, Name, Number, String, Text

_bygroups: Any = lexer.bygroups

_QUOTED_STRING = r'"(?:[^"\\\n]|\\.)*+"'
_NUMBER = r"\d[\d_]*+(?:\.\d++)?(?:[eE][+-]?\d++)?"
_SCALAR_END = r"(?=[ \t]*+(?:[,\]}#]|$))"
#: The rules that Ruby and Elixir share.
_SHARED_RULES = [
    (r"#.*", Comment),
    (r'"(?:#\{[^{}\n]*+\}|[^"\\]|\\[\s\S])*+"', String),
    (r"'(?:[^'\\\n]|\\.)*+'", String),
    (r"(?:true|false|nil)\b(?![?:])", Keyword.Constant),
    (r"[a-z_]\w*+[?!]?:(?=\s)|(?<!:):[A-Za-z_]\w*+[?!]?", Name.Constant),
    (r"[@$]++\w++", Name.Variable),
    (r"[A-Z]\w*+", Name.Class),
    (_NUMBER, Number),
]
_PLAIN_TEXT_RULE = (r"\.?[a-z_]\w*+[?!]?|\s+", Text)


def _make_keyword_rule(keywords: str) -> tuple[str, object]:
    """Return a rule that matches any of the space-separated `keywords`."""
    return rf"(?:{keywords.replace(' ', '|')})\b(?![?!:])", Keyword


class JsonLexer(RegexLexer):
    """Rules for JSON, with the comments of JSONC."""

    name = "JSON"
    tokens = {
        "root": [
            (r"[\s{}\[\],:]+", Text),
            (rf"{_QUOTED_STRING}(?=[ \t]*+:)", Name.Tag),
            (rf"{_QUOTED_STRING}?", String),
            (rf"-?{_NUMBER}", Number),
            (r"(?:true|false|null)\b", Keyword.Constant),
            (r"//.*", Comment),
            (r"/\*[\s\S]*?\*/", Comment),
            (r"\w+", Text),
        ]
    }


class YamlLexer(RegexLexer):
    """Rules for YAML keys, scalars, anchors and comments."""

    name = "YAML"
    tokens = {
        "root": [
            (r"(?<!\S)#.*", Comment),
            (rf"""(?:{_QUOTED_STRING}|'[^'\n]*+'|[\w./<$@][\w./<$@-]*+)(?=:\s)""", Name.Tag),
            (rf"{_QUOTED_STRING}|'[^'\n]*+'", String),
            (rf"-?{_NUMBER}{_SCALAR_END}", Number),
            (rf"(?:true|false|null|~){_SCALAR_END}", Keyword.Constant),
            (r"[&*][\w-]++", Name.Variable),
            (r"[\s\[\]{},:-]", Text),
            (r"(?:[^\s,\]}]|[ \t]++(?!#))++", Text),
        ]
    }


class RubyLexer(RegexLexer):
    """Rules for Ruby."""

    name = "Ruby"
    tokens = {
        "root": [
            (r"^=begin\b[\s\S]*?^=end\b", Comment),
            (r"""<<[~-]['"]?([A-Z_]++)[\s\S]*?^[ \t]*+\1$""", String),
            (r"(def)([ \t]++)([\w.]++[?!=]?)", _bygroups(Keyword, Text, Name.Function)),
            _make_keyword_rule(
                "alias and begin break case class do else elsif end ensure for if in module next not or raise redo "
                "require rescue retry return self super then unless until when while yield"
            ),
            (r"(?<=[(~,] )/(?:[^/\\\n]|\\.)++/|(?<=\()/(?:[^/\\\n]|\\.)++/", String),
            *_SHARED_RULES,
            _PLAIN_TEXT_RULE,
        ]
    }


class ElixirLexer(RegexLexer):
    """Rules for Elixir."""

    name = "Elixir"
    tokens = {
        "root": [
            (r'(?:~[A-Za-z])?"""[\s\S]*?"""', String),
            (r"~[A-Za-z](?:/(?:[^/\\\n]|\\.)*+/|\([^)\n]*+\)|\[[^\]\n]*+\]|\{[^}\n]*+\})", String),
            (r"(def(?:macro|guard)?p?)([ \t]++)(\w++[?!]?)", _bygroups(Keyword, Text, Name.Function)),
            _make_keyword_rule(
                "after alias and case catch cond defimpl defmodule defprotocol defstruct do else end fn for if import "
                "in not or quote raise receive require rescue try unless unquote use when with"
            ),
            *_SHARED_RULES,
            _PLAIN_TEXT_RULE,
        ]
    }
