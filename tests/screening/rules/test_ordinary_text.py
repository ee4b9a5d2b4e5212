"""Text that resembles a secret or personal data and that a reader needs, and the secrets that are closest to it."""

import pytest

from support.masking import mask_text


@pytest.mark.parametrize(
    "text",
    [
        "`signing_private_key: Vec&lt;u8&gt;`",
        "fn start(refresh_token: Option&lt;String&gt;)",
        "fn open(\n    peer_secret: &X25519Secret,\n)",
        "Pass `encryptionKey` or `encryptionEndpointAddress`.",
        "secret_key length=32, unchanged",
        "Test login: userId=0b7e4c52-91aa-4f0e-8d36-7c1f2a9be410, ok",
        "[Volume openItem:auditToken:requestID:replyHandler:]_block_invoke",
        "Both checks pass: **CASE-12** is covered",
        "grep -E '(APP_SECRET=|OTHER_SECRET_KEY=|DATABASE_URL=postgres)'",
        '"parser>@lexer/token": "$@lexer/token",',
        "published k51qzi5uqu5dh2m7x0c9vq4r8zt1wb6ny3fk",
        "wallet 0x7bE41c09A3fD52e8B6a07C94d1F3e5B82a6D0c17",
        "ls ~-code-kiln-app/4f8a61dc-a3b7-4caa-9fd1-698…",
        r'"redirect to /home\nor stay"',
        "member@example.test",
        "Merged fix/auth: 5d1c0a7be39f4682a1c7d0e5b3f9a8246c1e07db",
        "current sig: 5d1c0a7be39f4682, unchanged",
        "Token: laptop-10-4-7.campus.kiln.dev, expires soon",
        "secret put X_API_KEY worker-2",
        "API_KEY: missing_or_empty",
        "API_KEY: matches=0",
        """set_export("BACKUP_API_KEY", '"$KILN_V2_API_KEY"')""",
        "call_EZTK7q2Lp9xV4mzR8tKw",
        "model vendor/qx36-35b-a3b-iq4xs-mtp3-k2",
        "restart kiln-restore-q7xk2mzr4tbw6vjd3hnc5pfy2gsl7wqe",
        "git config user.email probe7@kiln.local",
        '"client_secret": "{env:KILN_CLIENT_SECRET}"',
        "sessionToken: env.K2_SESSION_TOKEN!.trim(),",
        "reading private key: %wparsing header",
        "Authorization: Bearer kn_a_…",
        "gcloud secrets versions access 3 --secret kiln-web-env",
        "tool-output/tool_1a94c07be001Zq7Lp2xV9mzR4t",
        "deploy@code.kiln.dev:team/app.git srv-4@ssh.kiln.dev",
        "{'AUTH': 'KILN-AUTH-2026.1'}",
        "the access token is DPoP-bound",
        'labels = {api_key: "Anthropic"}',
        'api_key: "kn_<random-chars>"',
        "  -p, --password     basic auth password",
        'sed -i "s|^APP_SECRET=.*|APP_SECRET=$VALUE|" settings',
        ":root {\n  --pass: #2fa84c;\n}",
        "return {\n  pass: !!result.pass,\n}",
        "the stable non-secret `kiln.*` attributes",
        "url.git@github.com:kiln/app.insteadof",
        "GL_FORMAT_R10X6G10X6B10X6A10X6_UNORM_4PACK16:12",
        "fn check(bearer_token: &amp;str, peer_secret: &amp;[u8])",
        'grep -cE "^LOGIN_SECRET=|^BYPASS_SECRET=" file',
        "f'postgresql://{quote(user)}:{quote(password)}@{host}/db'",
        "483920571634-k7q2m9x4vb8n3c6z1d5f0hj7r2t9w4ys.apps.googleusercontent.com",
    ],
)
def test_ordinary_text_is_kept(text):
    assert mask_text(text) == text


@pytest.mark.parametrize(
    "assignment",
    [
        "DB_DATABASE=kiln_staging",
        "MAIL_PROVIDER=postmark",
        "AWS_REGION=eu-north-1",
        "IMAGE_TAG=staging-20260101-1",
        "STARTED=2026-01-01T10:00:00Z",
        "WORKERS=<262144…>",
        "PAY_KEY=pk_test_<same as above>",
        "CHANNEL=$env_name",
        "API_URL=http://localhost:$api_port",
        "OUTPUT=/tmp/kiln/2026-01-01T10-00-00Z/index.jsonl",
        "OWNER=${NAME,,}",
        "MERGE_BASE=5d1c0a7be39f4682a1c7d0e5b3f9a8246c1e07db",
    ],
)
def test_deployment_setting_in_env_file_is_kept(assignment):
    text = f"==> .env <==\n{assignment}\n"
    assert mask_text(text) == text


@pytest.mark.parametrize(
    ("template", "secret"),
    [
        ("env set X_API_KEY {}", "amber-cedar-41"),
        ("X_API_KEY    {}", "amber-cedar-41"),
        ("Run it with the token: {}", "5d1c0a7be39f4682a1c7d0e5b3f9a8246c1e07db"),
        ("auth: {}", "5d1c0a7be39f4682a1c7d0e5b3f9a8246c1e07db"),
        ("password: {}", "Amber"),
        ("DB_PASSWORD={}", "amber_"),
    ],
)
def test_secret_that_resembles_ordinary_text_is_masked(template, secret):
    assert secret not in mask_text(template.format(secret))


def test_generated_value_under_a_setting_name_is_masked():
    assert mask_text("==> .env <==\nAUTH_TAG=q7Lp2xV9mzR4tKw8\n") == "==> .env <==\nAUTH_TAG=[masked:env-value]\n"


def test_default_of_an_unset_variable_is_masked():
    assert (
        mask_text('run "${DB_PASSWORD-Amber8767}" ${MODE-fast}')
        == 'run "${DB_PASSWORD-[masked:password]}" ${MODE-fast}'
    )


def test_link_after_the_token_of_a_badge_is_kept():
    template = "[![a](https://ci.invalid/b.svg?token={})](https://ci.invalid/kiln)"
    assert mask_text(template.format("83QXD516B2")) == template.format("[masked:token]")


def test_color_code_before_an_address_is_kept():
    assert mask_text("email=\x1b[0mpat@mail.example ok") == "email=\x1b[0m[masked:email] ok"
