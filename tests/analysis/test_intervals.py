from hypothesis import given
from hypothesis import strategies as st

from runshelf.analysis.intervals import assign_rows


@given(st.lists(st.tuples(st.integers(0, 12), st.integers(0, 8))))
def test_each_range_gets_the_lowest_free_row(starts_and_lengths):
    ranges = sorted((start, start + length) for start, length in starts_and_lengths)
    end_by_row = {}
    for (start, end), row in zip(ranges, assign_rows(ranges), strict=True):
        free_rows = [other_row for other_row, row_end in end_by_row.items() if row_end <= start]
        assert row == min(free_rows, default=len(end_by_row))
        end_by_row[row] = end
