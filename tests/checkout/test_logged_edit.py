from hypothesis import assume, given
from hypothesis import strategies as st

from runshelf.checkout.symbols.outline import strip_whitespace
from runshelf.checkout.write_status import LoggedEdit
from runshelf.parsers.diffs import parse_hunk_lines
from runshelf.readers.transcript import FileModification, TextReplacement
from runshelf.schema.extras import Hunk

from support.checkouts import make_structured_patch

TEXTS = st.lists(st.sampled_from(["a\n", "\tb\n", "}\n", "\n", "é\n"]), max_size=8).map("".join)


@st.composite
def generate_edit(draw):
    """Generate an edit without logged file texts, and the true texts before and after it."""
    prefix, old, new, suffix = (draw(TEXTS) for _ in range(4))
    assume(old != new)
    before, after = prefix + old + suffix, prefix + new + suffix
    hunks = [
        Hunk(parse_hunk_lines(hunk["lines"]), hunk["oldStart"], hunk["newStart"])
        for hunk in make_structured_patch(before, after)
    ]
    edit = LoggedEdit(FileModification("a", hunks=hunks, replacements=[TextReplacement(old, new)]))
    return edit, before.encode(), after.encode()


@given(generate_edit())
def test_applying_an_edit_gives_the_text_after_it(example):
    edit, before, after = example
    edit.apply_to(before)
    assert strip_whitespace(edit.after) == strip_whitespace(after)


@given(generate_edit())
def test_undoing_an_edit_gives_the_text_before_it(example):
    edit, before, after = example
    edit.undo_from(after)
    assert strip_whitespace(edit.before) == strip_whitespace(before)


def test_replacements_with_exponential_growth_leave_the_text_unknown():
    edit = LoggedEdit(FileModification("a", replacements=[TextReplacement("a", "a" * 1000, replace_all=True)] * 9))
    edit.apply_to(b"a")
    assert edit.after is None
