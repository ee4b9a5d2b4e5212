import pytest

from runshelf.common.text import escape_control_characters, strip_control_characters, truncate_text


@pytest.mark.parametrize(
    ("text", "escaped", "stripped"),
    [
        ("a\u202eb", "a‹U+202E›b", "ab"),
        ("a\x1b[2J\0", "a␛[2J␀", "a[2J"),
        ("pass\u200dword", "pass‹U+200D›word", "password"),
        ("a\U000e0041", "a‹U+E0041›", "a"),
        ("a\r\nb\rc", "a\nb␍c", "a\nbc"),
    ],
)
def test_control_characters_are_escaped_or_stripped(text, escaped, stripped):
    assert escape_control_characters(text) == escaped
    assert strip_control_characters(text) == stripped


@pytest.mark.parametrize(
    "text",
    [
        "👩\u200d💻",
        "❤\ufe0f\u200d🔥",
        "1\ufe0f\u20e3",
        "می\u200cخواهم",
        "क्\u200dष",
        "🏴\U000e0067\U000e0062\U000e0077\U000e006c\U000e0073\U000e007f",
        "a\tb\n",
    ],
)
def test_joiners_in_emoji_and_words_are_preserved(text):
    assert escape_control_characters(text) == text
    assert strip_control_characters(text) == text


@pytest.mark.parametrize(
    ("max_length", "expected"), [(22, "key [masked:token] end"), (19, "key [masked:token]…"), (18, "key …")]
)
def test_truncation_never_splits_a_mask(max_length, expected):
    assert truncate_text("key [masked:token] end", max_length) == expected
