import msgspec
import pytest
from hypothesis import given
from hypothesis import strategies as st

from runshelf.markup.diff import render_diff
from runshelf.markup.highlight.languages import detect_language
from runshelf.schema.extras import Content

from support.documents import make_change_content
from support.markup import ParsedMarkup

LINE_TAGS = {"+": "ins", "-": "del", " ": "span", "?": "span"}


def render_lines(*lines, start=1, file_name=None):
    change = msgspec.convert(make_change_content(*lines, start=start), Content)
    return ParsedMarkup(render_diff(change, detect_language(file_name)))


def get_rows(diff):
    """Return the tag, the old line number and the new line number of each line."""
    return [
        (tag, attributes.get("data-o"), attributes.get("data-n"))
        for tag, attributes in diff.elements
        if tag in LINE_TAGS.values()
    ]


def test_lines_have_their_old_and_new_numbers():
    assert get_rows(render_lines(" a", "-b", "+c", "+d", " e", start=7)) == [
        ("span", "7", "7"),
        ("del", "8", None),
        ("ins", None, "8"),
        ("ins", None, "9"),
        ("span", "9", "10"),
    ]


def test_hunk_header_has_the_start_and_length_of_each_side():
    diff = render_lines(" a", "-b", "+c", "+d", " e", start=7)
    assert diff.get_attributes("small") == [{"data-h": "@@ -7,3 +7,4 @@"}]


def test_inexact_change_has_no_line_numbers():
    assert get_rows(render_lines("-a", "+b", start=None)) == [("del", None, None), ("ins", None, None)]


@pytest.mark.parametrize(
    ("lines", "expected"),
    [
        (["-total = price * count + tax", "+total = cost * count + fee"], ["price", "tax", "cost", "fee"]),
        (["-if a < b:", "+if a > b:"], ["<", ">"]),
        (["-x = run(a)", "+# Something new", "+x = run(a, b)"], [", b"]),
        (["-import os", "+return [1, 2]"], []),
        (["-a = 'one two'", "+a = 'one 👩‍💻'"], ["two", "👩‍💻"]),
    ],
)
def test_changed_words_are_marked(lines, expected):
    assert render_lines(*lines, file_name="a.py").get_texts_within("b") == expected


def test_old_and_new_text_are_highlighted_separately():
    diff = render_lines("-/* old", "+/* new", " if */ for", file_name="a.go")
    assert diff.get_texts_within(".k") == ["for"]


@given(
    st.lists(st.tuples(st.sampled_from(list(LINE_TAGS)), st.text('ab "<&#\t', max_size=12))),
    st.sampled_from([None, "a.py"]),
)
def test_every_line_keeps_its_order_sign_and_text(lines, file_name):
    diff = render_lines(*(sign + text for sign, text in lines), file_name=file_name)
    assert diff.text == "".join(text + "\n" for _, text in lines)
    assert [tag for tag, _, _ in get_rows(diff)] == [LINE_TAGS[sign] for sign, _ in lines]


def test_large_rewrite_is_rendered_completely():
    lines = [f"{sign}{'a b ' * 40}{number}{sign}" for sign in "-+" for number in range(1000)]
    assert len(get_rows(render_lines(*lines))) == 2000


def test_carriage_returns_at_line_ends_are_removed():
    assert render_lines("+# a\r", "+# b\r", file_name="a.py").text == "# a\n# b\n"
