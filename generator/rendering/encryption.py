"""Encrypts a finished page into a wrapper page that decrypts it in the browser, and decrypts it again for `check`.

The wrapper ends with one inert element for each segment of the page: the base64 of a 12-byte nonce followed by the
segment in AES-256-GCM. The associated data is the page's ID, the segment's index and the segment count, so a segment
that is moved, dropped or taken from another page is rejected. The ID is an HMAC of the page, and a nonce is an HMAC of
the associated data and the segment, so an unchanged page keeps its bytes and different inputs never share a nonce.

The ciphertext is not in the base 85 of packed elements, because all of it must be decoded, and browsers decode base64
natively, ten times as fast.
"""

import hmac
import re
from base64 import b64decode, b64encode
from functools import cache

import msgspec
from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCM
from msgspec import Struct

from ..common.errors import Refusal
from ..config.encryption import (
    PASSPHRASE_VARIABLE,
    PBKDF2_ITERATIONS,
    SALT_PATTERN,
    ArchiveKeys,
    load_keys,
    require_passphrase,
)
from ..config.settings import Settings
from .finalize import CIPHERTEXT_TYPE, CspHashes, compute_csp_hash, finalize_page, read_csp_hashes
from .html_parser import parse_html
from .packing import pack_bytes
from .page_segments import join_segments, split_page
from .theme import PageLocation, Theme

_NONCE_BYTES = 12
_PAGE_ID_BYTES = 16
_SEGMENT_START_TAG = f'<script type="{CIPHERTEXT_TYPE}">'.encode()
_SEGMENT_ELEMENT = re.compile(re.escape(_SEGMENT_START_TAG) + rb"([^<]*)</script>")


class _WrapperParameters(Struct, rename=lambda name: f"data-{name.replace('_', '-')}"):
    """The public parameters of an encrypted page, which are attributes of its wrapper's form."""

    salt: str
    iterations: int
    key_id: str
    page_id: str
    segment_count: int

    def build_associated_data(self, segment_index: int) -> bytes:
        """Return the data that is authenticated together with the segment at `segment_index`."""
        return f"{self.page_id} {segment_index}/{self.segment_count}".encode()


def encrypt_page(page: bytes, keys: ArchiveKeys) -> bytes:
    """Return a wrapper page that opens as the finished `page` once the passphrase of `keys` is entered."""
    segments = list(split_page(page))
    page_id = _compute_hmac(keys, b"page", page)[:_PAGE_ID_BYTES].hex()
    parameters = _WrapperParameters(keys.salt, PBKDF2_ITERATIONS, keys.key_id, page_id, len(segments))
    cipher = AESGCM(keys.encryption_key)
    elements: list[bytes] = []
    for index, segment in enumerate(segments):
        associated_data = parameters.build_associated_data(index)
        nonce = _compute_hmac(keys, associated_data, segment)[:_NONCE_BYTES]
        ciphertext = cipher.encrypt(nonce, segment, associated_data)
        elements += (_SEGMENT_START_TAG, b64encode(nonce + ciphertext), b"</script>")

    theme = _get_wrapper_theme()
    load_events_script = theme.get_assets("load-events").script
    load_events_template = f'<template id="load-events"><script type="module">{load_events_script}</script></template>'
    page_hashes = read_csp_hashes(page)
    return finalize_page(
        theme.render_template("unlock.html", parameters=parameters),
        theme.get_assets("unlock"),
        data_elements=[load_events_template.encode(), *elements],
        # The wrapper's policy stays in force for the decrypted page, so it must also allow that page's assets.
        inner_hashes=CspHashes(page_hashes.styles, (compute_csp_hash(load_events_script), *page_hashes.scripts)),
        blocking_script=True,
    )


def decrypt_page(wrapper: bytes) -> bytes:
    """Return the page inside `wrapper`, using the passphrase in the environment. Raises `Refusal` with the cause."""
    parameters = _read_parameters(wrapper)
    if parameters is None:
        raise Refusal("its encryption parameters were altered or damaged")
    keys = load_keys(parameters.salt)
    if keys.key_id != parameters.key_id:
        raise Refusal(f"was encrypted with another passphrase than the one in {PASSPHRASE_VARIABLE}")
    contents = _SEGMENT_ELEMENT.findall(wrapper)
    if not contents or len(contents) != parameters.segment_count:
        raise Refusal(
            f"its ciphertext was altered or damaged: it has {len(contents)} of {parameters.segment_count} segments"
        )
    cipher = AESGCM(keys.encryption_key)
    segments = []
    try:
        for index, content in enumerate(contents):
            data = b64decode(content, validate=True)
            associated_data = parameters.build_associated_data(index)
            segments.append(cipher.decrypt(data[:_NONCE_BYTES], data[_NONCE_BYTES:], associated_data))
    except InvalidTag, ValueError:
        raise Refusal("its ciphertext was altered or damaged") from None
    return join_segments(segments)


def derive_key_id(wrapper: bytes) -> str:
    """Return the key ID for the salt of `wrapper` and the passphrase in the environment; "" if it has no salt.

    Raises `Refusal` as `require_passphrase` does.
    """
    require_passphrase()
    parameters = _read_parameters(wrapper)
    return load_keys(parameters.salt).key_id if parameters else ""


def render_download_page(file_name: str, data: bytes, theme: Theme, location: PageLocation) -> bytes:
    """Return a page that saves `data` as `file_name`. A browser can decrypt only pages, so a download becomes one."""
    data_element = f'<script type="application/gzip" id="file">{pack_bytes(data)}</script>'
    return theme.render_page("download", location, data_elements=[data_element.encode()], file_name=file_name)


def _compute_hmac(keys: ArchiveKeys, label: bytes, data: bytes) -> bytes:
    """Return the HMAC of `data` under the nonce key. `label` separates its uses, and contains no line feed."""
    mac = hmac.new(keys.nonce_key, label + b"\n", "sha256")
    mac.update(data)
    return mac.digest()


def _read_parameters(wrapper: bytes) -> _WrapperParameters | None:
    """Return the parameters of `wrapper`, or None if any is missing or invalid."""
    markup = wrapper[: wrapper.find(_SEGMENT_START_TAG)].decode(errors="replace")
    attributes = next((tag.attributes for tag in parse_html(markup).tags.values() if tag.name == "form"), {})
    try:
        parameters = msgspec.convert(attributes, _WrapperParameters, strict=False)
    except msgspec.ValidationError:
        return None
    is_valid = re.fullmatch(SALT_PATTERN, parameters.salt) and parameters.iterations == PBKDF2_ITERATIONS
    return parameters if is_valid else None


@cache
def _get_wrapper_theme() -> Theme:
    """Return the built-in theme with default settings. A site's theme or title could reveal something."""
    return Theme(Settings())
