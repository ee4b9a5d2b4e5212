"""The keys of an encrypted archive, derived from the passphrase in the environment and the salt in site.toml.

PBKDF2 turns the passphrase into a master key, and HKDF turns that into one subkey for each purpose. The browser repeats
the derivation in scripts/unlock/keys.js. No key and no passphrase is ever written to a file.
"""

import os
import unicodedata
from functools import lru_cache

from msgspec import Struct

from ..common.errors import Refusal

PASSPHRASE_VARIABLE = "RUNSHELF_PASSPHRASE"
MIN_PASSPHRASE_LENGTH = 16
PBKDF2_ITERATIONS = 600_000
SALT_PATTERN = r"[A-Za-z0-9+/=_-]{16,128}"

#: 32 characters, without `i`, `l`, `o` and `u`, which are easily misread. Each one carries 5 bits.
_PASSPHRASE_ALPHABET = "0123456789abcdefghjkmnpqrstvwxyz"


class ArchiveKeys(Struct, frozen=True):
    """The subkeys of one passphrase and salt."""

    salt: str
    #: A public value that identifies the keys, so that a wrong passphrase can be told from a damaged page.
    key_id: str
    encryption_key: bytes
    nonce_key: bytes
    name_key: bytes

    def __repr__(self) -> str:
        return f"ArchiveKeys(key_id={self.key_id!r})"


def has_passphrase() -> bool:
    """Return whether the passphrase variable is set to anything but white space."""
    return bool(_get_normalized_passphrase())


def require_passphrase() -> str:
    """Return the passphrase from the environment. Raises `Refusal` if it is missing, short or not typeable."""
    passphrase = _get_normalized_passphrase()
    if not passphrase:
        raise Refusal(f"encryption needs a passphrase: set the environment variable {PASSPHRASE_VARIABLE}")
    if len(passphrase) < MIN_PASSPHRASE_LENGTH:
        raise Refusal(
            f"{PASSPHRASE_VARIABLE} is shorter than {MIN_PASSPHRASE_LENGTH} characters; anyone who downloads a page "
            "can guess at it offline, so use a long random one"
        )
    if any(unicodedata.category(character) in ("Cc", "Cs") for character in passphrase):
        raise Refusal(
            f"{PASSPHRASE_VARIABLE} contains a control character or invalid UTF-8, which a reader cannot type"
        )
    return passphrase


def load_keys(salt: str) -> ArchiveKeys:
    """Return the keys for `salt` and the passphrase in the environment. Raises `Refusal` as `require_passphrase`."""
    if not salt:
        raise Refusal("site.toml sets `encrypt = true` but has no `salt`; run `runshelf init --encrypt` to add one")
    return _derive_keys(require_passphrase(), salt)


def generate_salt() -> str:
    """Return 128 random bits as hex digits."""
    import secrets

    return secrets.token_hex(16)


def generate_passphrase() -> str:
    """Return a random passphrase of 125 bits, in five groups of five characters."""
    import secrets

    groups = ("".join(secrets.choice(_PASSPHRASE_ALPHABET) for _ in range(5)) for _ in range(5))
    return "-".join(groups)


def _get_normalized_passphrase() -> str:
    # A pasted secret often ends in a line break, and keyboards differ in how they compose accented letters.
    return unicodedata.normalize("NFC", os.environ.get(PASSPHRASE_VARIABLE, "")).strip(" \t\r\n")


@lru_cache(4)
def _derive_keys(passphrase: str, salt: str) -> ArchiveKeys:
    from cryptography.hazmat.primitives.hashes import SHA256
    from cryptography.hazmat.primitives.kdf.hkdf import HKDF
    from cryptography.hazmat.primitives.kdf.pbkdf2 import PBKDF2HMAC

    master_key = PBKDF2HMAC(SHA256(), 32, salt.encode(), PBKDF2_ITERATIONS).derive(passphrase.encode())

    def derive_subkey(purpose: str, byte_count: int = 32) -> bytes:
        return HKDF(SHA256(), byte_count, salt=None, info=f"runshelf {purpose}".encode()).derive(master_key)

    return ArchiveKeys(
        salt=salt,
        key_id=derive_subkey("key id", 16).hex(),
        encryption_key=derive_subkey("encryption"),
        nonce_key=derive_subkey("nonces"),
        name_key=derive_subkey("file names"),
    )
