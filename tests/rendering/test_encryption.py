"""The segments of an encrypted page, and their authentication."""

import random
import re
from base64 import b64encode

import pytest

from runshelf.common.errors import Refusal
from runshelf.rendering.encryption import decrypt_page
from runshelf.rendering.packing import build_zstd_element
from runshelf.rendering.page_segments import MIN_SEGMENT_BYTES, join_segments, split_page

from support.encryption import PASSPHRASE, SEGMENT_ELEMENT, TAMPERINGS, encrypt_with_passphrase


@pytest.fixture(autouse=True)
def set_passphrase(sandbox, monkeypatch):
    monkeypatch.setenv("RUNSHELF_PASSPHRASE", PASSPHRASE)


def make_page(body, head=b""):
    return b"<!doctype html><html><head>%b</head><body>%b</body></html><!-- trailer -->" % (head, body)


def make_packed_elements(count):
    return b"".join(
        build_zstd_element(f"data-rows={index}", random.Random(index).randbytes(50_000)) for index in range(count)
    )


@pytest.mark.parametrize(
    "body",
    [
        b"",
        make_packed_elements(7),
        "<p>Größe 🦓</p>".encode() * 30_000,
        b"x" * 3 * MIN_SEGMENT_BYTES,
        b'<script type="application/gzip"></script><script type=application/zstd id=a>Zg</script>',
        b'<noscript>%b</noscript><script>// <noscript></script><script type="module"></script>'
        % (b"<p>Row</p>" * 30_000),
    ],
    ids=["empty", "packed", "markup", "no tag", "invalid payloads", "noscript"],
)
def test_joined_segments_are_the_page(body):
    page = make_page(body)
    assert join_segments(split_page(page)) == page


def test_the_first_segment_has_the_whole_head():
    first_segment, *_ = split_page(make_page(b"<p>" * MIN_SEGMENT_BYTES, head=b"<meta>" * MIN_SEGMENT_BYTES))
    assert b"</head><body>" in join_segments([first_segment])


def test_a_payload_is_stored_decoded_and_in_one_segment():
    segments = list(split_page(make_page(make_packed_elements(7))))
    payload_counts = [segment.count(b"data-payload=") for segment in segments]
    assert payload_counts == [3, 3, 1]
    assert sum(map(len, segments)) < 7 * 50_200


def test_an_element_of_a_theme_keeps_its_text():
    element = b'<script type="application/gzip">%b</script>' % b64encode(b"A theme reads this by itself.")
    (segment,) = split_page(make_page(element))
    assert element in segment


def test_equal_segments_get_different_nonces():
    wrappers = [encrypt_with_passphrase(make_page(b"<p>" * 4 * MIN_SEGMENT_BYTES + end)) for end in (b"a", b"b")]
    nonces = [content[:12] for wrapper in wrappers for content in SEGMENT_ELEMENT.findall(wrapper)]
    assert len(set(nonces)) == len(nonces) > 20


@pytest.mark.parametrize("tamper", TAMPERINGS.values(), ids=TAMPERINGS)
def test_tampered_segments_are_rejected(tamper):
    page = make_page(make_packed_elements(7))
    wrapper, other_wrapper = encrypt_with_passphrase(page), encrypt_with_passphrase(page + b" ")
    assert decrypt_page(wrapper) == page
    with pytest.raises(Refusal, match="altered or damaged"):
        decrypt_page(tamper(wrapper, other_wrapper))


@pytest.mark.parametrize("name", ["salt", "iterations", "page-id", "segment-count"])
def test_an_invalid_parameter_is_rejected(name):
    wrapper = re.sub(
        rf'data-{name}="?\w+"?'.encode(), f"data-{name}=0".encode(), encrypt_with_passphrase(make_page(b""))
    )
    with pytest.raises(Refusal, match="altered or damaged"):
        decrypt_page(wrapper)
