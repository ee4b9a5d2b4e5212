"""Strings that are masked only because they look generated."""

import base64
import random
import uuid

import pytest

from support.credentials import HEX, make_random_text
from support.masking import mask_text

BASE58 = "123456789ABCDEFGHJKLMNPQRSTUVWXYZabcdefghijkmnopqrstuvwxyz"
BASE32 = "abcdefghijklmnopqrstuvwxyz234567"
BASE58 = "123456789ABCDEFGHJKLMNPQRSTUVWXYZabcdefghijkmnopqrstuvwxyz"
RANDOM_VALUE = make_random_text(32)


@pytest.mark.parametrize("template", ["./deploy {}", "ann,{},eu-west-1", '"value": "{}"'])
def test_at_least_99_percent_of_random_strings_are_masked(template):
    values = [base64.b64encode(random.Random(seed).randbytes(30)).decode() for seed in range(100)]
    values += [make_random_text(32, seed=seed) for seed in range(100)]
    missed_values = [value for value in values if value[10:26] in mask_text(template.format(value))]
    assert len(missed_values) <= 2


@pytest.mark.parametrize("template", ['"session_id": "{}"', "https://share.test/{}", "https://share.test/file#{}"])
def test_random_string_that_can_grant_access_is_masked(template):
    assert mask_text(template.format(RANDOM_VALUE)) == template.format("[masked:random]")


@pytest.mark.parametrize("template", ["admin:{}", "https://cdn.test/a.pdf?s={}", "value: {}", "Use {} for now."])
def test_lower_case_string_without_a_descriptive_label_is_masked(template):
    assert mask_text(template.format(make_random_text(24, BASE32))) == template.format("[masked:random]")


@pytest.mark.parametrize(
    "text",
    [
        make_random_text(40, HEX),
        str(uuid.UUID(make_random_text(32, HEX))),
        f'"integrity": "sha512-{make_random_text(86)}=="',
        f"example.org/mod v1.0.0 h1:{make_random_text(43)}=",
        f"toolu_01{make_random_text(22)} msg_01{make_random_text(22)}",
        "TestResume_LocalLogNoTimestamp2 getHTTP2ServerPushStream",
        f"dist/assets/index-{make_random_text(20)}.js",
        f"added bafkrei{make_random_text(52, BASE32)} a.txt",
        f"added Qm{make_random_text(44, BASE58)} a.txt",
        f"peer 12D3KooW{make_random_text(44, BASE58)}",
        f"repository 01k{make_random_text(23, '0123456789abcdefghjkmnpqrstvwxyz')}",
        f"# https://lists.test/kernel/20210126.GG4626@host.test/T/#m{make_random_text(40, HEX)}",
        f"https://video.test/channel/{RANDOM_VALUE}",
        f'"nodeId": "{RANDOM_VALUE}"',
        f"request_id={RANDOM_VALUE}",
        f'{{"kty": "RSA", "n": "{make_random_text(200)}"}}',
        f"origin/main{make_random_text(40, HEX)}",
        f"thread{uuid.UUID(make_random_text(32, HEX))}",
        f"_ZN4kiln2db10connect_db17h{make_random_text(16, HEX)}E",
        f"https://cdn.test/site/{RANDOM_VALUE}/diagram.png",
        '<path d="M3,4 5,6ZM162,210H46V94H162Zm48-48H174V88a6,6,0"/>',
        "class Base_Ai_Xy_Kiln3_30B_A3B_Fp8 {",
        "HuggingFaceTB/SmolLM3-3B",
        f"ref=refs/tool/checkpoints/{RANDOM_VALUE}/ordinal/0",
        f"https://assets.kiln.test/site/{RANDOM_VALUE}/guide.pdf",
        f"op://Shared/{make_random_text(26, BASE32)}/client-id",
        f"task:{RANDOM_VALUE} places/{RANDOM_VALUE}",
        f"https://{make_random_text(24, BASE32)}.kiln.dev/rest",
        f"https://forum.test/t/{RANDOM_VALUE}/how-to-fire",
        f"https://cdn.test/{RANDOM_VALUE}/diagram.png?width=80",
        f"https://class.test/c/{base64.b64encode(b'815204937615283').decode()}",
        base64.b64encode(b'{"alg":"HS256","typ":"JWT"}').decode() + "...",
        f"Wallet address : {make_random_text(44, BASE58)}",
        f'tokenMint: new PublicKey("{make_random_text(44, BASE58)}")',
        "Kiln.Desktop.GlazeViewer_7qwkyb3d8zbxe!App",
        "POST /_fn/" + base64.urlsafe_b64encode(b'{"file":"/src/lib/orders.ts","export":"listOrders"}').decode(),
        f"plugin://app-{make_random_text(32, HEX)}@curated",
        "$BASE/api/batch/cmq7h2kx90004zvb8wfj3dtyp/items",
        "camera xKL-7QZ2408JW-F3/W/ZX",
        "Cache.noindex/KilnGraphics-1Q4ZX9ZPWC7VJ.swiftmodule",
        "widget 0x4AAAAAAFz8Yh-3bGd5sFc1",
        f"-L/nix/store/{make_random_text(32, '0123456789abcdfghijklmnpqrsvwxyz')}-expat-2.7.1/lib",
        "usage: kiln [-AaCcEefhjlMmrSTvwXx] FILE",
        f'VOICE_ID ?? "{RANDOM_VALUE}"',
        f'getenv("VOICE_ID", "{RANDOM_VALUE}")',
        f"belongs_to:{make_random_text(20, BASE32)}",
        f"vault {make_random_text(26, BASE32)}",
        f"{make_random_text(32, '0123456789abcdefghijklmnopqrstuv')} Add a table",
        rf'"a\n/srv/cache/{RANDOM_VALUE}/lib"',
        f"--replay {'AAAA'.join(make_random_text(8, seed=seed) for seed in range(6))}",
    ],
)
def test_public_identifier_is_kept(text):
    assert mask_text(text) == text


@pytest.mark.parametrize("json_text", [f'{{"s":"{RANDOM_VALUE}"}}', '{"user":"kiln","password":"heron lamp"}'])
def test_encoded_json_with_a_secret_is_masked(json_text):
    assert mask_text(base64.urlsafe_b64encode(json_text.encode()).decode()) == "[masked:random]"


@pytest.mark.parametrize(("label", "length"), [("wallet", 88), ("wallet seed, keep private", 44), ("value", 44)])
def test_base58_string_that_is_not_clearly_an_address_is_masked(label, length):
    assert mask_text(f"{label} {make_random_text(length, BASE58)}") == f"{label} [masked:random]"
