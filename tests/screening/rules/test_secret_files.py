"""The values of `.env` files."""

import pytest

from runshelf.screening.masks import Confidence
from runshelf.screening.rules.secret_files import find_dotenv_values, find_printed_env_values

from support.credentials import make_random_text
from support.masking import mask_text


def find_values(detector, text):
    return [text[match.start : match.end] for match in detector(text)]


@pytest.mark.parametrize(
    ("template", "secret", "kind"),
    [
        ("./.env.local:3:TENANT={}", "northwind", "env-value"),
        ("+++ b/.env\n@@ -0,0 +1 @@\n+TENANT={}\ndiff --git a/x b/x\n+SIZE=1", "northwind", "env-value"),
        ("cat > .env <<'EOF'\nTENANT={}\nEOF\nSIZE=1 make", "northwind", "env-value"),
        ('echo "TENANT={}" >> .env', "northwind", "env-value"),
        ('cat > "$APP/.env_prod" << EOF\n# app\ntenant={}\nEOF\nSIZE=1 make', "northwind", "env-value"),
        ("cat <<EOF | sudo tee .env.test2 > /dev/null\nTENANT={}\nEOF", "northwind", "env-value"),
        ("tee .env <<EOF\nTENANT={}\nEOF", "northwind", "env-value"),
        ("./.env:2:tenant={}", "northwind", "env-value"),
        ("printf '# app\\nTENANT={}\\n' | sudo tee -a app/.env", "northwind", "env-value"),
        ("sed -i 's|^TENANT=.*|TENANT={}|' .env && SIZE=1 make", "north/1", "env-value"),
        ("--- a/.env\n+++ /dev/null\n@@ -1 +0,0 @@\n-TENANT={}", "northwind", "env-value"),
        ("api/.env\n2:TENANT={}\n\nMakefile\n3:SIZE=1", "northwind", "env-value"),
        ("Note: app/.env was modified. The changes:\n     1→TENANT={}", "northwind", "env-value"),
    ],
)
def test_value_is_masked_where_text_names_env_file(template, secret, kind):
    assert mask_text(template.format(secret)) == template.format(f"[masked:{kind}]")


@pytest.mark.parametrize(
    "line",
    [
        *["PORT=3000", "WORKERS=8", "CACHE=30s", "DEBUG=true", "USE_TOKEN=false", "NODE_ENV=test", "STAGE=production"],
        *["RUST_LOG=app=debug", "MODEL=gpt-4o-mini-2024-07-18", "DATA=./data", "HOST=0.0.0.0", "NODE=26.1.0"],
        *["API=http://localhost:8080/v1", "QUEUE=redis://cache:6379/0", "API_KEY=your-key-here", "A=${B}"],
        *["MAX_BODY_SIZE=209715200", "API_KEY=[REDACTED]", "SERVER=https://your-server"],
        "ROOT=bafkrei" + make_random_text(52, "abcdefghijklmnopqrstuvwxyz234567"),
        "PUBLIC_SITE=https://kiln.example.org",
        "MAIL_SERVER=smtp.example.org:587",
        'BASE="http://localhost:${PORT}"',
        'RUN="e2e-$(date +%s)"',
        "MODEL_OVERRIDE=vendor/model-a",
        "APP_ID=2645773",
        f"CLOUD_PROJECT_ID={make_random_text(20)}",
        "GATEWAY_URL=https://files.kiln.dev/ipfs",
        "CACHE_URL=redis://cache.kiln.dev:6379",
        "WEBHOOK_URL=https://kiln.dev/api/webhook",
        "ALLOW=GET,POST",
        'GREETING="Welcome to Kiln"',
        "STORAGE_BACKEND=filesystem",
        "MAX_RETRY=exponential",
        "FLAVOR=slim",
        "DB_USER=root",
        "API_KEY=sk-ant-...",
        "API_KEY=********",
        f"API_KEY={'*' * 64}",
        "SERVER_PID=$!",
        "JWT_SECRET_VALUE=${JWT_SECRET_EXISTING:-$jwt_secret}",
        "FORGE_USER=you@example.com",
        "CHAT_MODELS=kiln/kiln3.8-27b,glaze/gl-oss-120b",
        "COIN_MINT=7Kq2Zx9WbT4mRv8YcN3pHs6DfG5jUe1A",
        "JWT_SECRET=change-me-to-32-random-bytes",
        "API_KEY=...   only for the hosted model",
        r"API_KEY=<KILN_API_KEY>\\nMODE=live",
        *["SESSION_ID=night_shift_2", "LED_PIN=13", "TESTS_PASS=12", "WEB_ROOT=public", "TOKEN_TYPE=opaque"],
        *["ACTION_REPO=kiln/setup@main", "PORTS=127.0.0.1:8080:80"],
        "API_KEY= OTHER_KEY= THIRD_KEY=",
    ],
)
def test_ordinary_setting_is_kept(line):
    assert find_values(find_dotenv_values, line) == []


@pytest.mark.parametrize(
    ("variable", "value"),
    [
        ("MAILER_LOGIN", "plumtree"),
        ("DB_PASSWORD", "3000"),
        ("DB_PASSWORD", "production"),
        ("MNEMONIC", "amber cedar dune ember"),
        ("ACCOUNT", "123456789012"),
        ("HOOK", "https://hooks.test/T01/ambercedar"),
        ("DB_PASSWORD", "amber.cedar"),
        ("HOOK", f"${{BASE}}/{make_random_text(16)}"),
        ("SESSION_ID", make_random_text(16)),
        ("SIGNING_MODE", make_random_text(16)),
        ("WEATHER_APP_ID", make_random_text(16)),
        ("ADMIN_PASSWORD_HASH", make_random_text(32)),
        ("RPC_URL", f"https://rpc.kiln.dev/v2/{make_random_text(16)}"),
        ("DATABASE_URL", "postgres://hunter@db.kiln.dev/app"),
        ("PAYMENT_SERVICE", "Amber8767!"),
        ("DOOR", "amber cedar dune ember"),
        ("OPERATORS", "ann,Amber8767"),
        ("USERS", "ann:amber,bo:cedar"),
        ("ADMIN_PIN", "4815"),
        ("ACCESS_CODE", "481516"),
        ("SALT", "amber"),
        ("PASS_DB", "Amber8767"),
        ("SECRET_APP", "amber-cedar"),
        ("MYSQL_ROOT", "Amber8767"),
        ("GMAIL_APP", "qhzt wbnc rkdm xvlp"),
        ("PROXY_HOST", "203.0.113.7:8080:ann:amber"),
        ("DB", "ann/amber@orcl"),
        ("APP_HASH", make_random_text(32, "0123456789abcdef")),
        ("INFURA_PROJECT_ID", make_random_text(32, "0123456789abcdef")),
    ],
)
@pytest.mark.parametrize("detector", [find_dotenv_values, find_printed_env_values])
def test_other_value_is_matched(detector, variable, value):
    assert find_values(detector, f"{variable}={value}") == [value]


@pytest.mark.parametrize(
    ("template", "kind"),
    [
        ("DATABASE_URL=postgres://app.kiln:{}@pool.kiln.dev:6543/app?ssl=true", "url-password"),
        ("Db__Default=Host=db;Port=5432;Username=app;Password={};", "password"),
    ],
)
def test_only_password_of_a_connection_is_masked(template, kind):
    text = f"==> .env <==\n{template}\n"
    assert mask_text(text.format("otter-Lamp47")) == text.format(f"[masked:{kind}]")


@pytest.mark.parametrize("password", ['"Otter 96"', '"Ot;ter 94"', "Otter 71 lamp"])
def test_connection_string_whose_password_has_quotes_or_spaces_is_masked(password):
    assert "ter" not in mask_text(f"==> .env <==\nDB=Server=db;Password={password};Uid=sa\n")


def test_url_with_a_password_and_a_generated_path_is_masked_whole():
    value = f"https://app:otter47@kiln.dev/{make_random_text(16)}"
    assert find_values(find_dotenv_values, f"FEED={value}") == [value]


def test_unclosed_quote_does_not_cover_the_next_variable():
    assert find_values(find_dotenv_values, 'DB_SECRET="q7Lp2x...\nAPI_TOKEN="zR4tKw...') == ['"q7Lp2x...', '"zR4tKw...']


def test_quoted_value_of_several_lines_can_end_with_base64_padding():
    value = "q7Lp2xV9mzR4tKw8\nYh3bGd5sFc1JeU6Q="
    assert find_values(find_dotenv_values, f'BLOB="{value}"\n') == [value]


def test_escaped_line_break_after_an_empty_value_is_kept():
    text = r"printf 'API_TOKEN=\nWORKERS=2\n' > .env"
    assert mask_text(text) == text


def test_address_in_env_file_is_masked_as_personal_data():
    assert mask_text(".env:SENDER=Kiln <pat@mail.example>") == ".env:SENDER=Kiln <[masked:email]>"


def test_only_password_of_local_url_is_masked():
    masked_text = mask_text(".env:DSN=postgres://app:hunter@localhost:5432/app")
    assert masked_text == ".env:DSN=postgres://app:[masked:url-password]@localhost:5432/app"


@pytest.mark.parametrize(
    "output",
    [
        "docs/run.md:3:TEAM=southwind\n.env:1:TENANT=northwind",
        ".env.example:1:TENANT=southwind\n.env:1:TENANT=northwind",
        "==> Makefile <==\nTEAM=southwind\n\n==> .env <==\nTENANT=northwind",
        "diff --git a/.env b/.env\n+TENANT=northwind\ndiff --git a/run.sh b/run.sh\n+TEAM=southwind",
        "TENANT=northwind\nTEAM=southwind npm test\nTEAM=southwind ./run\nTEAM=southwind serve --fast",
    ],
)
def test_lines_of_other_files_are_kept(output):
    assert find_values(find_printed_env_values, output) == ["northwind"]


@pytest.mark.parametrize(
    ("line", "expected"), [("TENANT=eu-north-1", Confidence.LOW), (f"SEED={make_random_text(16)}", Confidence.HIGH)]
)
def test_only_generated_value_has_high_confidence(line, expected):
    assert [match.confidence for match in find_dotenv_values(line)] == [expected]
