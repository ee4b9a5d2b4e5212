"""The checksum trailer, which marks a page as rendered from screened text and unchanged since.

Many rules depend on the text around a value, and a page surrounds a value with other text than its document does. While
the trailer is valid, `runshelf check` therefore applies only the rules that need no context.
"""

import hashlib
import re
from collections.abc import Iterable, Iterator

_TRAILER = re.compile(rb"<!--screened sha256:([0-9a-f]{64})-->\s*\Z")
_MAX_TRAILER_LENGTH = 100


def append_checksum(page: bytes | Iterable[bytes]) -> Iterator[bytes]:
    """Yield the chunks of `page`, followed by an HTML comment with their SHA-256 digest."""
    digest = hashlib.sha256()
    for chunk in [page] if isinstance(page, bytes) else page:
        digest.update(chunk)
        yield chunk
    yield b"<!--screened sha256:%s-->" % digest.hexdigest().encode()


def has_valid_checksum(page: bytes) -> bool:
    """Return whether `page` ends in a trailer whose digest matches the bytes before it."""
    trailer = _TRAILER.search(page, max(len(page) - _MAX_TRAILER_LENGTH, 0))
    if trailer is None:
        return False
    # Git may have converted the line endings.
    content = page[: trailer.start()].replace(b"\r\n", b"\n")
    return hashlib.sha256(content).hexdigest().encode() == trailer[1]
