"""The text encoding of packed elements."""

import random

import pytest

from runshelf.rendering.packing import decode_base85, encode_base85

ALL_BYTES = bytes(range(256))


@pytest.mark.parametrize("length", [*range(10), 1000, 1001])
def test_decoding_restores_the_encoded_bytes(length):
    for data in (bytes(length), b"\xff" * length, random.Random(length).randbytes(length)):
        assert decode_base85(encode_base85(data)) == data


def test_four_bytes_take_five_characters():
    assert len(encode_base85(ALL_BYTES)) == 320


def test_encoded_text_needs_no_escaping_in_html():
    text = encode_base85(ALL_BYTES + random.Random(1).randbytes(10_000)).decode("ascii")
    assert text.isprintable()
    assert not set(text) & set("<&\"' ")


@pytest.mark.parametrize("text", [b"(", b"((((((", b"( ", b"<(", b"})", b"(+", b"Zg", b"((((}", "é(".encode()])
def test_text_that_the_encoder_never_writes_is_refused(text):
    with pytest.raises(ValueError, match="base 85"):
        decode_base85(text)
