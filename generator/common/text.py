"""Text utilities: control characters, ANSI escape sequences and truncation.

"Control characters" here are all characters that can hide text, reorder it or control a terminal.
"""

import re
import unicodedata
from collections.abc import Callable, Iterator
from itertools import count, product
from string import ascii_letters

#: The body of a regular expression character class: C0 and C1 controls except tab and newline, bidirectional marks,
#: fillers, zero-width and tag characters, variation selectors and surrogates.
CONTROL_CHARACTER_RANGES = (
    r"\x00-\x08\x0b-\x1f\x7f-\x9f\xad\u034f\u061c\u115f\u1160\u17b4\u17b5\u180b-\u180f\u200b-\u200f"
    r"\u2028-\u202e\u2060-\u206f\u3164\ud800-\udfff\ufe00-\ufe0f\ufeff\uffa0\ufff0-\ufffb"
    r"\U0001bca0-\U0001bca3\U0001d173-\U0001d17a\U000e0000-\U000e0fff"
)
#: An ANSI escape sequence for color, the cursor or the character set. Group 1 is the parameters of a color sequence.
ANSI_ESCAPE_PATTERN = r"\x1b(?:\[([0-9;:]{0,64})m|\[[0-?]{0,64}[@-~]|\(B)"
#: The placeholder that screening substitutes for a secret.
MASK_PATTERN = re.compile(r"\[masked:[a-z0-9-]{1,48}\]")
#: A mask with its kind and the number of its value. Eight digits are a digest and not a number.
NUMBERED_MASK_PATTERN = re.compile(r"\[masked:([a-z0-9-]{1,40})-([0-9]{1,7})\]")
_MAX_MASK_LENGTH = 57

_PLAIN_ASCII_BYTES = bytes((*b"\t\n", *range(0x20, 0x7F)))
# Every command imports this module, so these patterns are compiled on first use.
_CONTROL_CHARACTER = f"[{CONTROL_CHARACTER_RANGES}]"
_JOINING_SCRIPT_LETTER = r"[\u0600-\u08ff\u0900-\u0dff\u1000-\u109f\u1780-\u17ff\ufb50-\ufdff\ufe70-\ufefc]"
_PICTOGRAPH = r"[\u2190-\u2bff\U0001f000-\U0001faff]"
_SUBDIVISION_FLAG = "\U0001f3f4\U000e0067\U000e0062[\U000e0061-\U000e007a]{3}\U000e007f"

_ZERO_WIDTH_NON_JOINER = "\u200c"
_ZERO_WIDTH_JOINER = "\u200d"
_TEXT_SELECTOR = "\ufe0e"
_EMOJI_SELECTOR = "\ufe0f"
_KEYCAP = "\u20e3"


def escape_control_characters(text: str) -> str:
    """Return `text` with each control character replaced by a visible symbol that needs no HTML escaping."""
    return _replace_control_characters(text, _format_control_character)


def encode_escaped_text(text: str) -> bytes:
    """Return the result of `escape_control_characters` in UTF-8. Text without such characters is encoded only once."""
    data = text.encode(errors="surrogatepass")
    return escape_control_characters(text).encode() if _find_control_characters(data) else data


def strip_control_characters(text: str) -> str:
    """Return `text` without control characters."""
    return _replace_control_characters(text, lambda character: "")


def strip_ansi_escapes(text: str) -> str:
    """Return `text` without ANSI escape sequences."""
    return re.sub(ANSI_ESCAPE_PATTERN, "", text) if "\x1b" in text else text


def strip_mask_numbers(text: str) -> str:
    """Return `text` without the numbers of its masks, which are only comparable within one document."""
    return NUMBERED_MASK_PATTERN.sub(r"[masked:\1]", text) if "[masked:" in text else text


def truncate_text(text: str, max_length: int) -> str:
    """Return `text` if it has at most `max_length` characters, otherwise a prefix and `…` that together do."""
    return text if len(text) <= max_length else get_text_prefix(text, max_length - 1) + "…"


def get_text_prefix(text: str, end: int) -> str:
    """Return `text[:end]`, or a shorter prefix if `end` is inside a mask: half a mask looks like part of a secret."""
    for mask in MASK_PATTERN.finditer(text, max(end - _MAX_MASK_LENGTH, 0), end + _MAX_MASK_LENGTH):
        if mask.start() < end < mask.end():
            end = mask.start()
    return text[:end]


def collapse_to_line(text: str, max_length: int = 160) -> str:
    """Return `text` with each run of whitespace replaced by one space, truncated to `max_length` characters."""
    words = text.split(maxsplit=max_length)[:max_length]
    return truncate_text(" ".join(words), max_length)


def _find_control_characters(data: bytes) -> set[str]:
    # All text of every page passes through here. Deleting the plain bytes first is much faster than searching them.
    remainder = data.translate(None, _PLAIN_ASCII_BYTES).decode(errors="surrogatepass")
    return set(re.findall(_CONTROL_CHARACTER, remainder) if remainder else ())


def _replace_control_characters(text: str, get_replacement: Callable[[str], str]) -> str:
    characters = _find_control_characters(text.encode(errors="surrogatepass"))
    if not characters:
        return text

    def replace(match: re.Match[str]) -> str:
        return match[0] if _is_required_for_display(match) else get_replacement(match[0])

    pattern = characters.pop() if len(characters) == 1 else _CONTROL_CHARACTER
    return re.sub(pattern, replace, text.replace("\r\n", "\n"))


def _format_control_character(character: str) -> str:
    code_point = ord(character)
    # Unicode's Control Pictures block, at U+2400, has a symbol for each C0 control.
    return chr(0x2400 + code_point) if code_point < 0x20 else f"‹U+{code_point:04X}›"


def _is_required_for_display(match: re.Match[str]) -> bool:
    """Return whether the matched character is a normal part of an emoji, or of a word in a joining script."""
    text, index, character = match.string, match.start(), match[0]
    if index == 0:
        return False
    previous, following = text[index - 1], text[index + 1 : index + 2]
    if character in (_TEXT_SELECTOR, _EMOJI_SELECTOR):
        follows_symbol = not previous.isascii() and unicodedata.category(previous)[0] in "SP"
        # U+2139 is the one emoji whose Unicode category is a letter.
        return follows_symbol or previous == "\u2139" or following == _KEYCAP
    if character in (_ZERO_WIDTH_NON_JOINER, _ZERO_WIDTH_JOINER) and re.match(_JOINING_SCRIPT_LETTER, previous):
        return True
    if character == _ZERO_WIDTH_JOINER:
        follows_emoji = previous == _EMOJI_SELECTOR or re.match(_PICTOGRAPH, previous)
        return bool(follows_emoji and re.match(_PICTOGRAPH, following))
    flag = re.compile(_SUBDIVISION_FLAG).search(text, max(index - 6, 0), index + 6)
    return flag is not None and flag.start() < index < flag.end()


def iter_short_names() -> Iterator[str]:
    """Yield every name of ASCII letters, shortest first."""
    return ("".join(letters) for length in count(1) for letters in product(ascii_letters, repeat=length))
