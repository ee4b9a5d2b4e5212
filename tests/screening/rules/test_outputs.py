"""Secrets without a name, in a text that a call's context marks as containing one."""

import pytest

from runshelf.screening.rules.outputs import find_bare_secrets, find_listed_keys, find_typed_secret

from support.credentials import HEX, make_random_text

KEY = make_random_text(32, HEX, seed=1)
IDENTIFIER = make_random_text(32, HEX, seed=2)


def find_values(detector, text):
    return [text[match.start : match.end] for match in detector(text)]


@pytest.mark.parametrize(
    "output",
    [
        f'{{"id": "{IDENTIFIER}", "key1": "{KEY}"}}',
        f"fingerprint: {IDENTIFIER}\nvalue: {KEY}",
        f"{'ID':34}KEY\n{IDENTIFIER}  {KEY}\n",
        f"/subscriptions/{IDENTIFIER}/keys\nprimary\t{KEY}",
    ],
)
def test_key_listing_matches_keys_but_not_identifiers(output):
    assert find_values(find_listed_keys, output) == [KEY]


@pytest.mark.parametrize(
    ("output", "expected"),
    [
        ("north7\n", ["north7"]),
        (f"Signed in\n{KEY}\n", [KEY]),
        ("Signed in\nnorth7\n", []),
        ("key2024.txt", []),
        ("20270102T030405Z\n", []),
        ("Found\n624-FN:56,isRecord\nREADME.md-23-```http\n", []),
        (f"Found\ncheckpoints/b5/{KEY[:10]}/0/full.jsonl\n", []),
        (f"one\ntwo\nthree\n{make_random_text(40, HEX)}\n", []),
    ],
)
def test_bare_secret_is_generated_or_the_only_word(output, expected):
    assert find_values(find_bare_secrets, output) == expected


@pytest.mark.parametrize(
    ("typed_text", "expected"),
    [("plum tree&3\n", ["plum tree&3"]), ("hunter\\n", ["hunter"]), ("\n", []), ("\x03", []), ("yes\n", [])],
)
def test_typed_secret_is_first_line_without_its_line_ending(typed_text, expected):
    assert find_values(find_typed_secret, typed_text) == expected
