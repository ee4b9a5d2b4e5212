"""Private keys and JSON Web Tokens."""

import base64
import json

import pytest

from support.credentials import make_jwt, make_private_key_lines
from support.masking import mask_text


@pytest.mark.parametrize(
    ("template", "secret", "kind"),
    [
        ("see {} for", make_jwt(), "jwt"),
        ("client-key-data: {}", base64.b64encode("\n".join(make_private_key_lines()).encode()).decode(), "private-key"),
    ],
)
def test_encoded_credential_is_masked(template, secret, kind):
    assert mask_text(template.format(secret)) == template.format(f"[masked:{kind}]")


@pytest.mark.parametrize(
    "format_lines",
    [
        "\n".join,
        "\r\n".join,
        " ".join,
        lambda lines: json.dumps({"key": "\n".join(lines)}).replace("/", "\\/"),
        lambda lines: json.dumps([f"{line}\n" for line in lines], indent=1),
        lambda lines: "\n".join(f"{number:>6}→{line}" for number, line in enumerate(lines)),
        lambda lines: "\n".join(f"+    {line}" for line in lines),
        lambda lines: "\n".join(f"deploy/key.txt:{number}:{line}" for number, line in enumerate(lines)),
        lambda lines: "\n".join([lines[0], "Proc-Type: 4,ENCRYPTED", "", *lines[1:]]),
        lambda lines: "\n".join(lines[:4]),
        lambda lines: "\n".join(lines[-4:]),
    ],
)
@pytest.mark.parametrize("size", [577, 601])
def test_no_line_of_private_key_remains(format_lines, size):
    lines = make_private_key_lines(size=size)
    masked_text = mask_text(format_lines(lines) + "\nand so on")
    assert "[masked:private-key]" in masked_text
    assert masked_text.endswith("\nand so on")
    for line in lines[1:-1]:
        assert line[:8] not in masked_text.replace("\\/", "/")
