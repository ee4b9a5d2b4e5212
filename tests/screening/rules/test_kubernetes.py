"""The values of a Kubernetes Secret."""

import pytest

from support.masking import mask_text


@pytest.mark.parametrize(
    ("template", "secret", "kind"),
    [
        ("apiVersion: v1\ndata:\n  db: {}\nkind: Secret\nmetadata:\n  name: app", "aHVudGVy", "secret"),
        ("kind: Secret\nstringData:\n  db: {}\n---\nkind: ConfigMap\ndata:\n  size: big", "hunter", "secret"),
        ('{{\n  "data": {{\n    "db": "{}"\n  }},\n  "kind": "Secret"\n}}', "aHVudGVy", "secret"),
    ],
)
def test_secret_data_is_masked(template, secret, kind):
    assert mask_text(template.format(secret)) == template.format(f"[masked:{kind}]")
