import random
import re
from functools import cache

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pygments.lexer import Future, RegexLexer, RegexLexerMeta
from pygments.token import Keyword

from runshelf.markup.highlight import highlighter, lines, patterns, scanner
from runshelf.markup.highlight.highlighter import highlight_code
from runshelf.markup.highlight.languages import LANGUAGES, PATTERN_REPLACEMENTS, detect_language, load_lexer

from support.markup import ParsedMarkup
from support.redos import generate_sample, get_lexer_patterns

PYTHON = detect_language("py")

#: By lexer name, the text that starts a block whose callback the scanner leaves plain.
UNHIGHLIGHTED_BLOCK_OPENERS = {"Terraform": "<<", "reStructuredText": "code"}

SCRIPT_FRAGMENTS = r"""a b1 $c const await type is string new Map Uint8Array TypeError true 1 " ' ` ${ \ / // ( )
    { } [ ] , ; . ?. ? : = => < <!-- + ++ ... @ # ()"""
#: By file extension, the space-separated fragments of the texts that are scanned with and without shortcuts.
SHORTCUT_FRAGMENTS = {
    "go": r"""a B _ func int64 len nil import 1 .5 " ' ` \ // /* */ ( ) { } . ... , := < - * ~""",
    "js": SCRIPT_FRAGMENTS,
    "ts": SCRIPT_FRAGMENTS,
    "py": r"""a _b f r def if match type len self __init__ None 1 .5 " ' ''' \ # @ ( ) { } % . , : = != ??""",
    "md": r"a bc 1. ** ]( <!-- --> - ` ` ``` * _ ~ @ # ! [ ] ( ) \ > | :",
}


def compile_with_replacements(_lexer, source, flags, _state):
    source = source.get() if isinstance(source, Future) else source
    for original, replacement in PATTERN_REPLACEMENTS.items():
        source = source.replace(original, replacement)
    return re.compile(source, flags).match


def get_class_per_character(text, tokens):
    classes = [""] * len(text)
    for start, end, token_class in tokens:
        classes[start:end] = [token_class] * (end - start)
    return classes


def generate_lexer_samples(language, rng, count):
    rule_patterns = get_lexer_patterns(language)
    return [generate_sample(rng.choice(rule_patterns).tree, rng) for _ in range(count)]


def create_stock_lexer(language):
    lexer = load_lexer(language)
    if lexer.name in ("C#", "Terraform"):
        return lexer()
    # Some lexers reclassify library names in a second pass, which the scanner does not have.
    return type("StockLexer", (lexer,), {"get_tokens_unprocessed": RegexLexer.get_tokens_unprocessed})()


@pytest.mark.parametrize(
    ("name", "text", "selector", "expected"),
    [
        ("src/app.py", "def run(): return 'a'  # note", ".f", ["run"]),
        ("C:\\src\\MAIN.GO", 'func main() { x := "a" }', ".s", ['"a"']),
        ("Dockerfile", 'FROM scratch\nCMD ["run"]', ".k", ["FROM", "CMD"]),
        ("Dockerfile", "RUN if true; then ls; fi", ".k", ["RUN if", "then", "fi"]),
        ("Makefile", "all:\n\tif true; then ls; fi\n", ".k", ["if", "then", "fi"]),
        ("a.yml", "key: 1\nother: [2]", ".t", ["key", "other"]),
        ("a.json", '{"key": true}', ".n", ["true"]),
        ("a.rb", "def run\nend", ".k", ["def", "end"]),
        ("a.rb", "x = <<~SQL\n  if a\nSQL\nend", ".k", ["end"]),
        ("a.ex", '@doc """\nif\n"""\ndefp run(a), do: :ok', ".f", ["run"]),
        ("a.yml", "url: http://a/#b # note", ".c", ["# note"]),
        ("a.go", "a := `if\nfor`\nreturn", ".k", ["return"]),
        ("a.c", "int main(void) { return 0; }", ".k", ["return"]),
        ("a.rs", "use std::io::Read;", ".f", ["Read"]),
        ("a.sh", "sort < a\n" * 9 + "cat <<EOF\nif\nEOF\nwhile", ".k", ["while"]),
        ("a.html", "<script>let a</script>", ".k", ["let"]),
        ("a.md", "```go\nfunc a()\n```", ".k", ["func"]),
        ("a.py", "x = 'é👩‍💻'", ".s", ["'é👩‍💻'"]),
    ],
)
def test_code_is_highlighted_by_its_file_name(name, text, selector, expected):
    markup = ParsedMarkup(highlight_code(text, detect_language(name)))
    assert markup.get_texts_within(selector) == expected


def test_unknown_file_type_is_only_escaped():
    assert highlight_code("if <b>", detect_language("notes.xyz")) == "if &lt;b&gt;"


@pytest.mark.parametrize("language", LANGUAGES)
def test_every_language_produces_highlighted_tokens(language):
    samples = generate_lexer_samples(language, random.Random(language), 200)
    assert any("<i class=" in highlight_code(sample, language) for sample in samples)


@pytest.mark.parametrize("language", LANGUAGES)
def test_token_classes_of_a_line_equal_those_of_pygments(language, monkeypatch):
    monkeypatch.setattr(RegexLexerMeta, "_process_regex", compile_with_replacements)
    rng = random.Random(language)
    stock_lexer = create_stock_lexer(language)
    table = scanner.get_lexer_table(load_lexer(language))
    for _ in range(40):
        text = "".join(sample + rng.choice(("", " ")) for sample in generate_lexer_samples(language, rng, 6))
        text = lines.prepare_lexer_input(text.replace("\n", " "))[: scanner.NEAR_LOOKAHEAD - 1]
        text = text.replace(UNHIGHLIGHTED_BLOCK_OPENERS.get(stock_lexer.name, "\0"), "") + "\n"
        expected_tokens = [
            (offset, offset + len(value), scanner.get_token_class(token_type))
            for offset, token_type, value in stock_lexer.get_tokens_unprocessed(text)
        ]
        tokens = []
        table.scan_text(text, tokens)
        assert get_class_per_character(text, tokens) == get_class_per_character(text, expected_tokens), text


@pytest.mark.parametrize("replacement", PATTERN_REPLACEMENTS.values())
def test_each_pattern_replacement_applies_to_a_rule(replacement):
    assert any(replacement in pattern.source for language in LANGUAGES for pattern in get_lexer_patterns(language))


def test_long_comment_is_highlighted_to_its_end():
    text = "/* short */\n" * 50 + "/*\n" + "if this\n" * 2000 + "*/ if"
    assert ParsedMarkup(highlight_code(text, detect_language("go"))).get_texts_within(".k") == ["if"]


def test_excerpt_that_starts_inside_a_docstring_highlights_only_the_code_after_it():
    text = '    if not, nothing.\n    """\n    return 1'
    markup = ParsedMarkup(highlight_code(text, PYTHON, starts_mid_file=True))
    assert markup.get_texts_within(".k") == ["return"]
    assert markup.text == text


def test_excerpt_whose_first_triple_quote_opens_a_docstring_starts_in_code():
    text = 'def a():\n    """\n    if not\n    """'
    assert ParsedMarkup(highlight_code(text, PYTHON, starts_mid_file=True)).get_texts_within(".k") == ["def"]


def test_text_past_the_size_limit_is_only_escaped(monkeypatch):
    monkeypatch.setattr(highlighter, "MAX_HIGHLIGHTED_CHARACTERS", 6)
    assert highlight_code("if a:\nif <", PYTHON) == "<i class=k>if</i> a:\nif &lt;"


@given(st.sampled_from(sorted(LANGUAGES)), st.lists(st.sampled_from([*"\"'`<>&\\\n\t é#{}\0\1", "/*", "if", "</i>"])))
def test_every_line_is_balanced_and_keeps_its_text(language, fragments):
    text = "".join(fragments)
    markup = highlight_code(text, language)
    assert [ParsedMarkup(line).text for line in markup.split("\n")] == text.split("\n")
    assert all(re.fullmatch(r"<i class=\w>|</i>", tag) for tag in re.findall("<[^>]*>", markup))


@pytest.mark.parametrize("language", LANGUAGES)
def test_line_cache_does_not_change_the_markup(language):
    rng = random.Random(language)
    sample_lines = ["".join(generate_lexer_samples(language, rng, 3)) for _ in range(12)]
    texts = ["\n".join(rng.choices(sample_lines, k=8)) for _ in range(15)]
    expected = []
    for text in texts:
        lines._line_cache.clear()
        expected.append(highlight_code(text, language))
    assert [highlight_code(text, language) for text in texts] == expected


def test_cached_line_is_not_scanned_again(monkeypatch):
    highlight_code("if a:\n    b = 1", PYTHON)
    monkeypatch.setattr(scanner.LexerTable, "scan_line", lambda *_: pytest.fail("scanned again"))
    assert highlight_code("    b = 1\nif a:", PYTHON) == "    b = <i class=n>1</i>\n<i class=k>if</i> a:"


def test_incompatible_regex_parser_raises_instead_of_returning_plain_text(monkeypatch):
    monkeypatch.setattr(lines, "get_lexer_table", scanner.LexerTable)
    monkeypatch.setattr(patterns, "_parser", object())
    with pytest.raises(AttributeError):
        highlight_code("if never_cached < 1:", PYTHON)


def test_unknown_lexer_callback_raises_and_names_the_callback():
    def emit_keyword(lexer, match):
        yield match.start(), Keyword, match[0]

    lexer = type("CustomLexer", (RegexLexer,), {"tokens": {"root": [("if", emit_keyword)]}})
    with pytest.raises(scanner.UnsupportedLexerError, match="emit_keyword of Pygments' CustomLexer"):
        scanner.LexerTable(lexer).scan_text("if\n", [])


@pytest.mark.parametrize("name", SHORTCUT_FRAGMENTS)
def test_shortcuts_change_no_markup(name, monkeypatch):
    rng, language = random.Random(1), detect_language(name)
    fragments = [" ", " ", " ", "\n", "\t", *SHORTCUT_FRAGMENTS[name].split()]
    texts = ["".join(rng.choices(fragments, k=14)) for _ in range(2000)]
    expected = [highlight_code(text, language) for text in texts]
    monkeypatch.setattr(scanner, "build_shortcuts", lambda *_: {})
    monkeypatch.setattr(lines, "get_lexer_table", cache(scanner.LexerTable))
    monkeypatch.setattr(lines, "_line_cache", {})
    assert {text: highlight_code(text, language) for text in texts} == dict(zip(texts, expected, strict=True))


@pytest.mark.parametrize("name", SHORTCUT_FRAGMENTS)
def test_no_shortcut_is_multiline(name):
    table = scanner.get_lexer_table(load_lexer(detect_language(name)))
    assert {rule.pattern.is_multiline for rules in table.shortcuts.values() for rule in rules} == {False}
