"""Each limit on the work that a text can cause: the text stays within a step budget only with the limit."""

import random
import re
from functools import cache
from re import _parser as regex_parser
from types import SimpleNamespace

import pytest
from mistune import BlockParser, BlockState, block_parser

from runshelf.markup import markdown_parser
from runshelf.markup.highlight import lines, patterns, scanner
from runshelf.markup.highlight.highlighter import highlight_code
from runshelf.markup.highlight.languages import LANGUAGES, detect_language
from runshelf.markup.markdown import render_markdown

from support.markup import ParsedMarkup
from support.redos import generate_redos_inputs, get_lexer_patterns
from support.step_counting import StepCounter, StepLimitExceeded

UNLIMITED = 10**9
NO_REPLACEMENTS = (scanner, "PATTERN_REPLACEMENTS", {})

#: A file name, a text, the step budget for each character, and the `setattr` arguments that remove the limit.
HIGHLIGHT_LIMITS = {
    "near lookahead": ("json", "/* " * 300, 330, (scanner, "NEAR_LOOKAHEAD", UNLIMITED)),
    "failed lookaheads": ("json", "/* " * 300, 330, (scanner, "_MAX_FAILED_LOOKAHEADS", UNLIMITED)),
    "run length": ("c", "a" * 400, 35, (lines, "prepare_lexer_input", str)),
    "lexer depth": ("md", "```md\n" * 60 + "```\n", 150, (scanner, "_MAX_LEXER_DEPTH", UNLIMITED)),
    "function signature": ("cpp", "int " + "//\\\n" * 50, 50, NO_REPLACEMENTS),
    "continued line comment": ("cpp", "a " + "//\\\n\n" * 40, 200, NO_REPLACEMENTS),
    "template return type": ("cpp", "a<b> c()" + "\n" * 150, 200, NO_REPLACEMENTS),
    "verbatim string": ("cs", "[" + '@""""' * 19, 200, NO_REPLACEMENTS),
    "reStructuredText link": ("rst", "`a <" * 50, 200, NO_REPLACEMENTS),
}

#: A text, the step budget for each character, and the `setattr` arguments that remove the limit.
MARKDOWN_LIMITS = {
    "read budget": (
        "a|b\n" + "-|-\n" * 300 + "a|b|",
        120,
        (markdown_parser._BudgetedBlockState, "get_line", BlockState.get_line),
    ),
    "heading length": ("# a" + "\xa0 " * 400, 20, (markdown_parser, "_MAX_HEADING_LENGTH", UNLIMITED)),
    "text length": ("a *b*\n" * 60_000, 1, (markdown_parser, "_MAX_TEXT_LENGTH", UNLIMITED)),
    "nesting depth": ("- " * 2000, 20, (markdown_parser, "_MAX_NESTING_DEPTH", UNLIMITED)),
    "alternating quotes and lists": (
        "> a\n- b\n" * 500,
        60,
        (markdown_parser._SafeBlockParser, "extract_block_quote", BlockParser.extract_block_quote),
    ),
}


def highlight_within_budget(name, text, steps_per_character, *patches):
    """Raise `StepLimitExceeded` if the rules take too many steps. The lookaheads are reduced so texts can be short."""
    counter = StepCounter(steps_per_character * len(text))

    def compile_counting(tree, flags):
        return SimpleNamespace(match=counter.make_matcher(tree, flags))

    with pytest.MonkeyPatch.context() as monkeypatch:
        monkeypatch.setattr(patterns, "_compiler", SimpleNamespace(compile=compile_counting))
        monkeypatch.setattr(scanner, "get_lexer_table", cache(scanner.LexerTable))
        monkeypatch.setattr(lines, "get_lexer_table", scanner.get_lexer_table)
        monkeypatch.setattr(lines, "_line_cache", {})
        monkeypatch.setattr(scanner, "NEAR_LOOKAHEAD", scanner.NEAR_LOOKAHEAD // 4)
        monkeypatch.setattr(scanner, "FAR_LOOKAHEAD", scanner.FAR_LOOKAHEAD // 4)
        for patch in patches:
            monkeypatch.setattr(*patch)
        return highlight_code(text, detect_language(name))


def render_within_budget(text, steps_per_character, *patches):
    """Raise `StepLimitExceeded` if function calls and the steps of trimming a heading exceed the budget."""
    render_markdown("> *a*\n- b\n\na|b\n-|-\n")  # mistune compiles its rules on first use.
    counter = StepCounter(steps_per_character * len(text))
    pattern = block_parser._ATX_HEADING_TRIM
    match_suffix = counter.make_matcher(regex_parser.parse(pattern.pattern, pattern.flags), pattern.flags)

    def trim_heading(_replacement, heading):
        suffix_start = next((offset for offset in range(len(heading)) if match_suffix(heading, offset)), None)
        return heading[:suffix_start]

    with pytest.MonkeyPatch.context() as monkeypatch:
        monkeypatch.setattr(block_parser, "_ATX_HEADING_TRIM", SimpleNamespace(sub=trim_heading))
        for patch in patches:
            monkeypatch.setattr(*patch)
        monkeypatch.setattr(markdown_parser, "_PARSER", markdown_parser._create_parser())
        with counter.count_calls():
            return render_markdown(text)


@pytest.mark.parametrize("limit", HIGHLIGHT_LIMITS)
def test_highlighting_stays_within_its_step_budget(limit):
    name, text, budget, _ = HIGHLIGHT_LIMITS[limit]
    assert ParsedMarkup(highlight_within_budget(name, text, budget)).text == text


@pytest.mark.parametrize("limit", HIGHLIGHT_LIMITS)
def test_highlighting_exceeds_its_step_budget_without_the_limit(limit):
    with pytest.raises(StepLimitExceeded):
        highlight_within_budget(*HIGHLIGHT_LIMITS[limit])


@pytest.mark.parametrize(
    ("name", "text", "budget"),
    [
        pytest.param("go", "/* " * 300, 330, id="unclosed comment"),
        pytest.param("pl", "s!" + "-\\\\" * 50, 150, id="substitution"),
        pytest.param("rst", " :" + ">\\\\" * 50, 100, id="field"),
        pytest.param("sh", "<<abcdefghijklmnopqrstuvwxyz" + " ." * 36, 60, id="here-document"),
    ],
)
def test_unmodified_pygments_rule_stays_within_its_step_budget(name, text, budget):
    assert ParsedMarkup(highlight_within_budget(name, text, budget)).text == text


@pytest.mark.parametrize("language", LANGUAGES)
def test_no_rule_backtracks_catastrophically_on_text_generated_from_its_repeats(language):
    rng = random.Random(language)
    name = LANGUAGES[language].split()[0]
    inputs = [pair for pattern in get_lexer_patterns(language) for pair in generate_redos_inputs(pattern, rng, 1)]
    for prefix, unit in rng.sample(inputs, min(len(inputs), 8)):
        text = (prefix + unit * 100)[:100].replace("\r", " ")
        assert ParsedMarkup(highlight_within_budget(name, text, 10_000)).text == text


@pytest.mark.parametrize("limit", MARKDOWN_LIMITS)
def test_markdown_stays_within_its_step_budget(limit):
    text, budget, _ = MARKDOWN_LIMITS[limit]
    assert re.search(r"end\s*$", ParsedMarkup(render_within_budget(text + "end", budget)).text)


@pytest.mark.parametrize("limit", MARKDOWN_LIMITS)
def test_markdown_exceeds_its_step_budget_without_the_limit(limit):
    text, budget, patch = MARKDOWN_LIMITS[limit]
    with pytest.raises((StepLimitExceeded, RecursionError)):
        render_within_budget(text + "end", budget, patch)


@pytest.mark.parametrize("delimiter", ["> ", "[", "*a **b ", "![a](", "`` ` ", "~~a "])
def test_unclosed_delimiters_stay_within_the_step_budget_and_the_nesting_limit(delimiter):
    markup = ParsedMarkup(render_within_budget(delimiter * 1000 + "end", 60))
    assert markup.text.rstrip().endswith("end")
    assert max(len(ancestors) for _, ancestors in markup.pieces) < 40
