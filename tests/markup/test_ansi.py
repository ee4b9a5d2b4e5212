import pytest
from hypothesis import given
from hypothesis import strategies as st

from runshelf.markup.ansi import render_ansi

from support.markup import ParsedMarkup

SGR_FRAGMENTS = [";", ":", "0", "2", "5", "38", "48", "7", "999", "9" * 6]


@pytest.mark.parametrize(
    ("parameters", "classes"),
    [
        ("31", "a1"),
        ("1;92", "a2 ab"),
        ("2", "a0"),
        ("30;43", "a3 ap"),
        ("7;34", "a4 ap"),
        ("38;5;196;4", "a1 au"),
        ("38;5;244", "a0"),
        ("38;2;0;200;210;1", "a6 ab"),
        ("38:2::255:0:255", "a5"),
        ("1;31;22", "a1"),
        ("8;32", "a2"),
    ],
)
def test_sgr_parameters_become_css_classes(parameters, classes):
    assert render_ansi(f"\x1b[{parameters}m<a>\x1b[mb") == f'<span class="{classes}">&lt;a&gt;</span>b'


def test_color_continues_across_lines_and_repeated_codes():
    assert render_ansi("\x1b[31ma\n\x1b[31mb") == '<span class="a1">a\nb</span>'


def test_cursor_and_erase_sequences_are_removed():
    assert render_ansi("\x1b[?25l\x1b[31ma\x1b[2Kb") == '<span class="a1">ab</span>'


def test_other_escape_sequences_are_kept():
    text = "\x1b]8;;https://example.com\x07a\x1b[31"
    assert render_ansi(text) == text


@given(st.lists(st.lists(st.sampled_from(SGR_FRAGMENTS), max_size=10).map("".join)))
def test_arbitrary_sgr_parameters_preserve_the_text(sequences):
    text = "".join(f"\x1b[{parameters}m&" for parameters in sequences)
    assert ParsedMarkup(render_ansi(text)).text == "&" * len(sequences)
