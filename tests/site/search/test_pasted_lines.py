"""A line that is pasted into the search page leads to the call that printed it."""

import pytest

from support.browser import find_accessibility_violations
from support.documents import make_output_content, make_report, make_span
from support.runs import make_message
from support.search import SearchFixture, get_result_names, run_search

ERROR_LINE = "flag provided but not defined: -race"


@pytest.mark.parametrize(
    ("pasted", "stored"),
    [
        (ERROR_LINE, ERROR_LINE),
        ("unknown option -race", "unknown option -race"),
        ("open /home/quimby/kiln/door.py: no such file", "open ~/kiln/door.py: no such file"),
        (r"missing C:\Users\quimby\kiln\door.py", r"missing ~\kiln\door.py"),
        ("cannot access '/Users/quimby': denied", "cannot access '~': denied"),
        ("no ref quimby/fix in /home/quimby/kiln", "no ref [masked:user]/fix in ~/kiln"),
        ("open /home/runner/door.py: denied", "open /home/runner/door.py: denied"),
    ],
)
def test_the_call_that_printed_the_line_comes_first(page, pasted, stored):
    shuffled = " ".join(reversed(pasted.split()))
    SearchFixture().add("shuffled", shuffled).add("printed", stored).open(page)
    assert get_result_names(run_search(page, pasted))[0] == "printed"


def test_a_failed_call_comes_before_replies_that_quote_it(page):
    extras = {"version": 1, "messages": [make_message("reply", ERROR_LINE, 0)]}
    output = make_output_content(ERROR_LINE, *(f"usage line {number}" for number in range(3000)))
    failing = make_report([make_span(0, error=True, content=output)], runshelf=extras)
    SearchFixture().add("quoting", make_report([make_span(0)], runshelf=extras)).add("failing", failing).open(page)
    results = run_search(page, ERROR_LINE)
    assert get_result_names(results) == ["failing", "quoting"]
    assert [hit["kind"] for hit in results[0]["hits"]] == ["Bash", "reply"]
    assert find_accessibility_violations(page) == []
