"""The compressed parts of a page, which are stored as base-85 text in inert `<script>` elements.

Browsers inflate gzip natively, but its 32 kB window misses most repetition in a session, such as a file that is read
twice. Large parts therefore use Zstandard, which is a quarter smaller. scripts/packed.js and scripts/zstd.js read them.
"""

import zlib
from compression import zstd
from functools import cache

import deflate
from markupsafe import Markup

from ..common.text import escape_control_characters

GZIP_TYPE = "application/gzip"
ZSTD_TYPE = "application/zstd"

_GZIP_LEVEL = 6
#: On rendered rows, level 9 is 2% smaller and takes over a third longer. Level 3 is a sixth larger.
_ZSTD_LEVEL = 7
#: scripts/zstd.js reads offsets of at most 25 bits.
_ZSTD_WINDOW_BITS = 23

#: The printable ASCII characters from `(`, with `~` in place of `<`. They need no escaping in HTML.
_DIGITS = bytes(range(ord("("), ord("~"))).replace(b"<", b"~")
#: The weight of each of the four remainders that share a digit.
_REMAINDER_WEIGHTS = (1, 3, 9, 27)
_DIGIT_TABLE = _DIGITS.ljust(256)
_VALUE_TABLE = bytes(max(_DIGITS.find(code), 0) for code in range(256))
_QUOTIENT_DIGIT_TABLE = bytes(_DIGITS[byte // 3] for byte in range(256))


def encode_base85(data: bytes) -> bytes:
    """Return `data` as text with five characters for every four bytes.

    The text has a digit for the quotient of each byte by 3, and then one for the remainders of every four bytes. In
    this layout each step is one native operation on all bytes, unlike in `base64.b85encode`, which is 20 times slower.
    """
    remainders = data.translate(_build_remainder_table(1))
    sums = sum(
        weight * int.from_bytes(remainders[offset::4], "little") for offset, weight in enumerate(_REMAINDER_WEIGHTS)
    )
    sum_digits = sums.to_bytes((len(data) + 3) // 4, "little").translate(_DIGIT_TABLE)
    return data.translate(_QUOTIENT_DIGIT_TABLE) + sum_digits


def decode_base85(text: bytes) -> bytes:
    """Return the data in `text`. Raises `ValueError` unless `text` is a result of `encode_base85`."""
    byte_count = len(text) * 4 // 5
    values = text.translate(_VALUE_TABLE)
    sums = values[byte_count:]
    remainders = bytearray(4 * len(sums))
    for offset, weight in enumerate(_REMAINDER_WEIGHTS):
        remainders[offset::4] = sums.translate(_build_remainder_table(weight))
    number = 3 * int.from_bytes(values[:byte_count], "little") + int.from_bytes(remainders, "little")
    data = number.to_bytes(len(text) + 4, "little")[:byte_count]
    if encode_base85(data) != text:
        raise ValueError("the text is not valid base 85")
    return data


@cache
def _build_remainder_table(weight: int) -> bytes:
    """Return a `bytes.translate` table that maps each byte to its base-3 digit of `weight`."""
    return bytes(byte // weight % 3 for byte in range(256))


def pack_text(text: str) -> Markup:
    """Return `text`, with its control characters escaped, in the encoding of `pack_bytes`."""
    return Markup(pack_bytes(escape_control_characters(text).encode()))


def pack_bytes(data: bytes) -> str:
    """Return `data` as the content of an element of `GZIP_TYPE`."""
    return encode_base85(bytes(deflate.gzip_compress(data, _GZIP_LEVEL))).decode()


def build_gzip_element(attributes: str, text: str) -> bytes:
    """Return an element of `GZIP_TYPE` with `attributes` that contains `text`, with its control characters escaped."""
    return f'<script type="{GZIP_TYPE}" {attributes}>{pack_text(text)}</script>'.encode()


def build_zstd_element(attributes: str, data: bytes, level: int = _ZSTD_LEVEL) -> bytes:
    """Return an element of `ZSTD_TYPE` with `attributes` that contains `data`, compressed at `level`."""
    options: dict[int, int] = {
        zstd.CompressionParameter.compression_level: level,
        zstd.CompressionParameter.window_log: _ZSTD_WINDOW_BITS,
        zstd.CompressionParameter.checksum_flag: True,
    }
    start_tag = f'<script type="{ZSTD_TYPE}" {attributes}>'.encode()
    return b"".join((start_tag, encode_base85(zstd.compress(data, options=options)), b"</script>"))


def unpack_element(media_type: str, content: str, max_bytes: int) -> bytes | None:
    """Return the data in the `content` of an element of `media_type`. None if it is damaged or exceeds `max_bytes`."""
    decompressor = zstd.ZstdDecompressor() if media_type == ZSTD_TYPE else zlib.decompressobj(wbits=31)
    try:
        data = decompressor.decompress(decode_base85(content.encode()), max_bytes)
    except ValueError, zlib.error, zstd.ZstdError:
        return None
    return data if decompressor.eof and not decompressor.unused_data else None
