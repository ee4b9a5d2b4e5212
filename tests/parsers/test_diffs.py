from hypothesis import given
from hypothesis import strategies as st

from runshelf.parsers.diffs import compute_line_diff

LINES = st.lists(st.sampled_from("abc"), max_size=8)


@given(LINES, LINES)
def test_line_diff_reproduces_both_texts(old, new):
    diff = compute_line_diff(old, new)
    assert [text for sign, text in diff if sign != "+"] == old
    assert [text for sign, text in diff if sign != "-"] == new


def test_line_diff_lists_common_lines_as_context():
    expected = [(" ", "a"), ("-", "b"), (" ", "c"), ("+", "e"), (" ", "d")]
    assert compute_line_diff(list("abcd"), list("aced")) == expected
