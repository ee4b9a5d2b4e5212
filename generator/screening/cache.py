"""The screening caches: the stored files that need no second pass, and the verdicts of `screen --check` and `check`.

An entry is valid for one file content, one version of the code and one set of `[screen]` settings. It replaces the
entry for an earlier content. Entries are in the user's cache directory, because a content directory could contain
forged ones.
"""

from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import cache

import msgspec
from blake3 import blake3

from ..common.cache import DiskCache, compute_cache_key, get_cache_root
from ..config.fingerprint import compute_fingerprint
from ..config.settings import ScreeningSettings, Settings


def record_screened(session_id: str, file_hash: str, digest: str, screening: ScreeningSettings) -> None:
    """Record that screening with `screening` finds nothing more in a stored file of the session `session_id`.

    `file_hash` is the hexadecimal SHA-256 hash of the file's bytes, and `digest` is its `Document.compute_digest`.
    """
    with suppress(OSError):
        _open_cache().put(session_id, f"{_compute_entry_key(file_hash, screening)} {digest}".encode())


def get_screened_digest(session_id: str, file_hash: str, screening: ScreeningSettings) -> str | None:
    """Return the digest that `record_screened` recorded with these arguments, or None if the file needs screening."""
    entry_key, _, digest = (_open_cache().get(session_id) or b"").decode().partition(" ")
    return digest if digest and entry_key == _compute_entry_key(file_hash, screening) else None


class VerdictCache[Verdict]:
    """The cached verdicts on the file `name`, or on its parts. Each is found by the bytes that it depends on.

    No modification time is used, so a verdict is also valid in a new clone.
    """

    def __init__(self, name: str, screening: ScreeningSettings, verdict_type: type[Verdict]) -> None:
        self._name, self._screening, self._verdict_type = name, screening, verdict_type
        self._disk_cache = DiskCache(get_cache_root() / "verdicts", verdict_type.__name__)
        #: By entry key, the encoded verdicts on disk, and those that were requested since.
        self._stored: dict[str, bytes] = {}
        self._used: dict[str, bytes] = {}
        # A file name can contain a lone surrogate, which neither the key nor the verdict can encode.
        with suppress(UnicodeError, msgspec.DecodeError):
            self._stored = msgspec.msgpack.decode(self._disk_cache.get(name) or b"", type=dict[str, bytes])

    def get_or_compute(self, inputs: Iterable[bytes], compute_verdict: Callable[[], Verdict]) -> Verdict:
        """Return the cached verdict for `inputs`, or else the result of `compute_verdict`.

        `inputs` are all that the verdict depends on, apart from the name and the screening settings.
        """
        entry_key = _compute_entry_key(" ".join(blake3(data).hexdigest() for data in inputs), self._screening)
        if entry_key in self._stored:
            self._used[entry_key] = self._stored[entry_key]
            return msgspec.msgpack.decode(self._stored[entry_key], type=self._verdict_type)
        verdict = compute_verdict()
        with suppress(UnicodeError):
            self._used[entry_key] = msgspec.msgpack.encode(verdict)
        return verdict

    def save(self) -> None:
        """Replace the verdicts on disk with those that `get_or_compute` has returned."""
        if self._used != self._stored:
            with suppress(OSError, UnicodeError):
                self._disk_cache.directory.mkdir(0o700, parents=True, exist_ok=True)
                self._disk_cache.put(self._name, msgspec.msgpack.encode(self._used))


def get_or_compute_verdict[Verdict](
    name: str,
    inputs: Iterable[bytes],
    screening: ScreeningSettings,
    verdict_type: type[Verdict],
    compute_verdict: Callable[[], Verdict],
) -> Verdict:
    """Return the verdict on the whole file `name`, and cache it. The arguments are as for `VerdictCache`."""
    verdicts = VerdictCache(name, screening, verdict_type)
    verdict = verdicts.get_or_compute(inputs, compute_verdict)
    verdicts.save()
    return verdict


def _open_cache() -> DiskCache:
    return DiskCache(get_cache_root() / "screened")


def _compute_entry_key(file_hash: str, screening: ScreeningSettings) -> str:
    return compute_cache_key(file_hash, _compute_rules_fingerprint(screening))


@cache
def _compute_rules_fingerprint(screening: ScreeningSettings) -> str:
    return compute_fingerprint(Settings(screen=screening), screened=True)
