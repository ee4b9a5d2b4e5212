"""Credentials that are generated at run time, so that none is committed. Equal seeds give equal values."""

import base64
import json
import random
import string

ALNUM = string.ascii_letters + string.digits
HEX = "0123456789abcdef"


def make_random_text(length, alphabet=ALNUM, seed=0):
    return "".join(random.Random(f"{length} {seed}").choices(alphabet, k=length))


def make_github_token(seed=0):
    return "gh" + "p_" + make_random_text(36, seed=seed)


def make_jwt(seed=0):
    parts = (
        json.dumps({"alg": "HS256", "typ": "JWT"}),
        json.dumps({"sub": make_random_text(12, seed=seed)}),
        make_random_text(32, seed=seed),
    )
    return ".".join(base64.urlsafe_b64encode(part.encode()).decode().rstrip("=") for part in parts)


def make_private_key_lines(label="RSA PRIVATE KEY", size=601, seed=0):
    """Return the lines of a PEM key of `size` bytes. The last line of the body is shorter than the others."""
    body = base64.b64encode(random.Random(seed).randbytes(size)).decode()
    return [
        f"-----BEGIN {label}-----",
        *(body[offset : offset + 64] for offset in range(0, len(body), 64)),
        f"-----END {label}-----",
    ]
