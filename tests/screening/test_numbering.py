"""The numbers that tell the masked values of a document apart."""

import pytest

from support.credentials import make_random_text
from support.documents import make_output_content, make_report, make_span
from support.screening import mask_document

FIRST_ID, SECOND_ID = make_random_text(24, seed=1), make_random_text(24, seed=2)


def mask_outputs(*outputs, **settings):
    """Return `outputs` as they are after the screening of a report that has one call for each."""
    spans = [make_span(index, content=make_output_content(output)) for index, output in enumerate(outputs)]
    mask_document(make_report(spans), **settings)
    return ["\n".join(span["content"]["lines"]) for span in spans]


def test_equal_values_have_one_number_and_different_values_have_different_numbers():
    assert mask_outputs("password=otter9", "password=heron7", "password=otter9") == [
        "password=[masked:password-1]",
        "password=[masked:password-2]",
        "password=[masked:password-1]",
    ]


def test_only_value_of_its_kind_has_no_number():
    assert mask_outputs("password=otter9 password=otter9", FIRST_ID) == [
        "password=[masked:password] password=[masked:password]",
        "[masked:random]",
    ]


@pytest.mark.parametrize(
    ("original", "other", "copy", "expected"),
    [
        (FIRST_ID, SECOND_ID, f"{FIRST_ID[:14]}…", "[masked:random-1]…"),
        (FIRST_ID, SECOND_ID, f"{FIRST_ID[:9]}\x1b[1m{FIRST_ID[9:]}", "[masked:random-1]"),
        ("pat.doe@kiln.io", "sam.roe@kiln.io", "Pat.Doe%40kiln.io", "[masked:email-1]"),
    ],
    ids=["truncated", "colored", "url-encoded"],
)
def test_copy_has_the_number_of_its_original(original, other, copy, expected):
    assert mask_outputs(original, other, copy)[2] == expected


def test_value_that_starts_another_has_its_own_number():
    assert mask_outputs('password="otter9"', 'password="otter9!"') == [
        'password="[masked:password-1]"',
        'password="[masked:password-2]"',
    ]


def test_new_value_gets_a_number_that_the_document_does_not_have():
    assert mask_outputs("[masked:password-4] [masked:password-12345678]", "password=otter9")[1] == (
        "password=[masked:password-5]"
    )


def test_matches_of_a_custom_pattern_are_not_numbered():
    assert mask_outputs("code 7 3 7", patterns=(r"(?<= )\d",)) == ["code" + " [masked:pattern]" * 3]
