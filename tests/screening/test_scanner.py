"""The scanner's properties: invisible characters hide nothing, masking is idempotent, and time is linear."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from runshelf.config.settings import ScreeningSettings
from runshelf.screening import get_screener, home_paths, scanner
from runshelf.screening.rules import private_keys
from runshelf.screening.rules.catalog import CONTEXT_RULES
from runshelf.screening.screener import RULES

from support.credentials import make_github_token, make_jwt, make_private_key_lines, make_random_text
from support.masking import mask_text

RANDOM_VALUE = make_random_text(24)
TOKEN = make_github_token()
ANCHORS = sorted(
    {anchor for rule in (*CONTEXT_RULES, *private_keys.RULES, *home_paths.HOME_RULES) for anchor in rule.anchors}
)
FRAGMENTS = [
    *(TOKEN, make_jwt(), RANDOM_VALUE, *make_private_key_lines(size=60), "[masked:token]", "pat", "otter42", "\x1b[0m"),
    *"=:\"'\n /@…é\\-~,|",
]
texts = st.lists(st.sampled_from(ANCHORS) | st.sampled_from(FRAGMENTS), max_size=12).map("".join)


@pytest.mark.parametrize(
    "invisible", ["\x1b[0m", "\x1b[01;31m\x1b[K", r"\u001b[0m", "\u200b", "\xad", "\r", "\U000e0041"]
)
def test_token_split_by_invisible_characters_is_masked(invisible):
    for offset in (2, 4, 25):
        assert mask_text(f"é {TOKEN[:offset]}{invisible}{TOKEN[offset:]} end") == "é [masked:github-token] end"


def test_secret_with_markdown_escapes_is_masked():
    text = f"{TOKEN} API_KEY={RANDOM_VALUE}".replace("_", "\\_")
    assert mask_text(text) == "[masked:github-token] API\\_KEY=[masked:key]"


@given(st.lists(texts, max_size=20, unique=True))
def test_text_has_the_same_matches_in_a_batch_as_alone(samples):
    separate_scanner = scanner.TextScanner(RULES)
    expected = {text: matches for text in samples if (matches := separate_scanner.scan(text))}
    assert scanner.TextScanner(RULES).scan_texts(samples) == expected


def test_every_batch_is_scanned(monkeypatch):
    monkeypatch.setattr(scanner, "_BATCH_LENGTH", 100)
    samples = [f"{'é' * length} {TOKEN}" for length in range(0, 150, 10)]
    assert list(scanner.TextScanner(RULES).scan_texts(samples)) == samples


@given(st.lists(texts, max_size=20))
def test_masking_is_idempotent(samples):
    for text in samples:
        assert TOKEN not in mask_text(f"{text} {TOKEN} {text}")


@pytest.mark.parametrize(
    "fragment",
    [
        *["a", " ", "\\", "\x1b[", "é\u200b", "token=", 'password="', "password: '\"", "secret ", "Cookie: a=", "eyJ-"],
        *[
            "://a:",
            "sk-a-",
            "curl -u ",
            "/home/",
            "-home-a",
            ".env\n",
            ".env:A='",
            "kind: Secret\ndata:\n",
            "echo 'A=",
            "<<A >.env\n",
            "--from-literal=a=",
            "Authorization: ",
            "[masked:a]/root/a",
        ],
        *["-----BEGIN PRIVATE KEY-----", "-----END PRIVATE KEY-----", f"token={RANDOM_VALUE} {RANDOM_VALUE[:-1]}"],
        *["password,a\n", "password,", "| password | a |\n|-|-|\n", "password  a\n", "${password:-", "password=a || "],
        *["insert into a (password) values ('", "insert into a (password) values (a)", "auth: a:", "password: a "],
    ],
)
def test_token_after_repetitive_text_is_masked(fragment):
    """On 100,000 characters, a linear scan takes a fraction of a second and a quadratic one takes minutes."""
    text = f"{fragment * (100_000 // len(fragment))}\n{TOKEN}"
    masked_text, _ = get_screener(ScreeningSettings()).mask_text(text)
    assert TOKEN not in masked_text
