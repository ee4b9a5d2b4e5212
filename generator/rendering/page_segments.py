"""Splits a finished page into the segments that are encrypted separately, and joins them again.

A segment is the byte length of its markup as a big-endian 32-bit integer, that markup, and then its payloads. The
markup is gzipped unless it is short. A payload is the decoded content of a packed element, which is already compressed;
the element is left empty, with the attribute `data-payload=START-END` for its byte range among the payloads. The
browser therefore never parses or decodes a payload a second time. scripts/unlock/segments.js reads this format.
"""

import gzip
import re
from collections.abc import Iterable, Iterator

import deflate

from .packing import GZIP_TYPE, ZSTD_TYPE, decode_base85, encode_base85

#: A segment ends at the first possible offset after this many bytes of the page, which arrive in 50 ms at 20 Mbit/s.
MIN_SEGMENT_BYTES = 128 * 1024

_LENGTH_BYTES = 4
_GZIP_LEVEL = 6
_GZIP_MAGIC = b"\x1f\x8b"
_ZSTD_MAGIC = b"\x28\xb5\x2f\xfd"
#: Shorter markup, such as that of a segment with only packed elements, is not worth a browser's time to inflate.
_MIN_GZIP_BYTES = 4096
_PACKED_ELEMENT = re.compile(
    rf"(?P<start><script [^<>]*(?:{GZIP_TYPE}|{ZSTD_TYPE})[^<>]*)>(?P<content>[^<]++)</script>".encode()
)
#: Browsers disagree on whether the wrapper's second parser has scripting enabled, which decides whether it runs a
#: script and whether a `<noscript>` contains text. It gets these tags instead, and the wrapper's script restores them.
_NEUTRAL_TAGS = {
    b"<script>": b'<script type=text/plain data-type="">',
    b'<script type="module">': b"<script type=text/plain data-type=module>",
    b"<noscript": b"<noembed data-noscript",
    b"</noscript": b"</noembed data-noscript",
}
#: The text of a script is skipped, because it may mention a tag.
_SCRIPT_OR_NOSCRIPT = re.compile(rb"(?P<tag><script[^>]*>)(?P<text>(?:[^<]++|<(?!/script>))*+)|</?noscript(?=[ >])")
#: A segment ends before a start tag, so it splits neither a character nor a packed element.
_START_TAG = re.compile(rb"<[a-z]")
_PAYLOAD_REFERENCE = re.compile(rb" data-payload=(\d+)-(\d+)>(?=</script>)")


def split_page(page: bytes) -> Iterator[bytes]:
    """Yield the segments of the finished `page`. The first one has the whole head."""
    page = _SCRIPT_OR_NOSCRIPT.sub(_neutralize_tag, page)
    start, search_offset = 0, page.find(b"</head>")
    while tag := _START_TAG.search(page, search_offset + MIN_SEGMENT_BYTES):
        yield _encode_segment(page[start : tag.start()])
        start = search_offset = tag.start()
    yield _encode_segment(page[start:])


def join_segments(segments: Iterable[bytes]) -> bytes:
    """Return the page that `split_page` split into `segments`."""
    page = b"".join(map(_decode_segment, segments))
    for tag, neutral_tag in _NEUTRAL_TAGS.items():
        page = page.replace(neutral_tag, tag)
    return page


def _neutralize_tag(match: re.Match[bytes]) -> bytes:
    tag = match["tag"] or match[0]
    return _NEUTRAL_TAGS.get(tag, tag) + (match["text"] or b"")


def _encode_segment(source: bytes) -> bytes:
    payloads = bytearray()

    def extract_payload(element: re.Match[bytes]) -> bytes:
        try:
            payload = decode_base85(element["content"])
        except ValueError:
            payload = b""
        # A theme can write such an element in an encoding of its own, and then needs its text.
        if not payload.startswith((_GZIP_MAGIC, _ZSTD_MAGIC)):
            return element[0]
        start = len(payloads)
        payloads.extend(payload)
        return b"%b data-payload=%d-%d></script>" % (element["start"], start, len(payloads))

    markup = _PACKED_ELEMENT.sub(extract_payload, source)
    if len(markup) >= _MIN_GZIP_BYTES:
        markup = bytes(deflate.gzip_compress(markup, _GZIP_LEVEL))
    return len(markup).to_bytes(_LENGTH_BYTES) + markup + payloads


def _decode_segment(segment: bytes) -> bytes:
    markup_end = _LENGTH_BYTES + int.from_bytes(segment[:_LENGTH_BYTES])
    markup, payloads = segment[_LENGTH_BYTES:markup_end], segment[markup_end:]
    if markup.startswith(_GZIP_MAGIC):
        markup = gzip.decompress(markup)
    return _PAYLOAD_REFERENCE.sub(lambda match: b">" + encode_base85(payloads[int(match[1]) : int(match[2])]), markup)
