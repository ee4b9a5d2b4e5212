"""The numbers of a document's masks after its log is imported again."""

import re
import shutil

from hypothesis import given, settings
from hypothesis import strategies as st

from runshelf.common.text import MASK_PATTERN

from support.archive import write_text_file
from support.imports import STORED_PATH, read_stored
from support.logs import ClaudeLog

PASSWORDS = ["otter9", "heron7", "stoat4"]


def make_log(*password_indexes):
    """Return a log with one message for each password. Prompts are screened before the replies between them."""
    log = ClaudeLog()
    for position, index in enumerate(password_indexes):
        add_message = log.add_reply if position % 2 else log.add_user
        add_message(f"value {index} has password={PASSWORDS[index]} here")
    return log


def read_masks():
    """Return each distinct pair of a password's index and its stored mask."""
    return set(re.findall(rf"value (\d) has password=({MASK_PATTERN.pattern})", STORED_PATH.read_text()))


def test_first_value_gets_a_number_when_the_log_gains_a_second(import_log):
    import_log(make_log(0))
    assert read_masks() == {("0", "[masked:password]")}
    import_log(make_log(0, 1))
    updated = read_stored()
    shutil.rmtree("content")
    import_log(make_log(0, 1))
    assert updated == read_stored()


def test_stored_numbers_stay_when_a_new_value_is_screened_first(import_log):
    import_log(make_log(0, 1))
    import_log(make_log(0, 1, 2))
    assert read_masks() == {(str(index), f"[masked:password-{index + 1}]") for index in range(3)}


def test_log_that_lost_a_value_changes_nothing(import_log):
    log = make_log(0, 1, 1)
    import_log(log)
    expected = STORED_PATH.read_bytes()
    log.lines = log.lines[1:]
    import_log(log)
    assert STORED_PATH.read_bytes() == expected


def test_other_numbers_stay_when_a_value_is_allowed(import_log):
    import_log(make_log(0, 1, 2))
    expected = {pair for pair in read_masks() if pair[0] != "0"}
    write_text_file("site.toml", f'screen.allow = ["{PASSWORDS[0]}"]')
    import_log(make_log(0, 1, 2))
    assert PASSWORDS[0] in STORED_PATH.read_text()
    assert read_masks() == expected


@settings(max_examples=25)
@given(
    st.lists(st.integers(0, 2), min_size=6, max_size=6),
    st.lists(st.sets(st.integers(0, 5), min_size=1), min_size=2, max_size=4),
)
def test_no_sequence_of_imports_gives_two_values_one_number(import_log, password_indexes, line_subsets):
    shutil.rmtree("content", ignore_errors=True)
    for line_indexes in line_subsets:
        log = make_log(*password_indexes)
        log.lines = [log.lines[index] for index in sorted({0, *line_indexes})]
        import_log(log)
        numbered_masks = [mask for _, mask in read_masks() if mask != "[masked:password]"]
        assert len(numbered_masks) == len(set(numbered_masks))
