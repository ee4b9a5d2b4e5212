"""What is not a secret despite a secret's name, and the confidence of what is."""

import pytest

from runshelf.screening.masks import Confidence
from runshelf.screening.rules.catalog import CONTEXT_RULES
from runshelf.screening.scanner import TextScanner

from support.credentials import ALNUM, HEX, make_private_key_lines, make_random_text
from support.masking import mask_text

RANDOM_VALUE = make_random_text(24)


@pytest.mark.parametrize(
    "text",
    [
        f"commit {make_random_text(40, HEX)}",
        "session 7f3a9c1e-5b2d-4e8f-a6c4-1d9e0b7a3f52",
        f'"integrity": "sha512-{make_random_text(86, ALNUM + "+/")}=="',
        f'checksum = "{make_random_text(64, HEX)}"',
        f"cache-key: {make_random_text(40, HEX)}",
        f'dedupe_key = "{make_random_text(32, HEX)}"',
        "o.key=e.altKey?r.C0.ESC+r.C0.CR:r.C0.LF",
        "reset the password to default, then send the token to Alice",
        f'"nextPageToken": "{RANDOM_VALUE}"',
        f'public_key = "{RANDOM_VALUE}"',
        "token = get_token()",
        "token = self._tokens[index2]",
        "apiKey: process.env.API_KEY,",
        "connect(user=user, password=word)",
        "password: string;",
        "    password: SecretStr",
        "    password: the user's password",
        'print("password: " + word)',
        'getpass("Password: ")',
        '"password": "Enter your password"',
        'type="password" autocomplete="current-password"',
        '["DB_PASSWORD", "region"]',
        "PASSWORD_FILE=/run/secrets/db",
        "PWD=/app OLDPWD=/Volumes/Work2/app",
        "max_tokens=4096, token_type: 'IDENTIFIER', token = 'whitespace'",
        "Examples that would pass: `user.Save()`",
        "--- PASS: TestLogin2 (0.01s)",
        "API_KEY=your-api-key-here",
        "API_KEY=<your key>",
        "GITHUB_TOKEN=gh" + "p_" + "x" * 36,
        "AK" + "IAIOSFODNN7EXAMPLE",
        "password: ${{ secrets.DB_PASSWORD }}",
        "PASSWORD=$DB_PASS",
        'curl -H "Authorization: Bearer $TOKEN"',
        "Authorization: Bearer token",
        "f'Authorization: Bearer {token}'",
        "postgres://user:password@host/db and postgres://user:${PASS}@host",
        "http://localhost:3000/@vite/client",
        "https://example.com:8080?to=me@example.com",
        "ssh://git@example.com/a.git",
        "[a](cci:1://file://~/workspace/online…",
        "password=[masked:pass…",
        "  --password TEXT  The password to use",
        "mysql -u root -p app",
        "sk-learn-pipeline-for-text-classification-2",
        f"task-{make_random_text(32, HEX)}",
        "npm_config_registry_for_the_private_packages",
        'if line.startswith("-----BEGIN RSA PRIVATE KEY-----"):\n    return "-----END RSA PRIVATE KEY-----"',
        "\n".join(make_private_key_lines("CERTIFICATE")),
        "https://example.com/home/news and src/home/index.ts and GET /users/pat and /Users/Shared/x",
        '"@inquirer/password": "^4.0.1", "@types/secret": "1.2.3-beta.1"',
        'rpassword = "7.3.1"',
        "github.com/acme/go-password v0.2.0",
        "docker run --name mysql -p3306:3306 mysql; docker run --name mongo -p 27017:27017 mongo",
        '"confirmPassword": "Confirm", "forgotPassword": "Forgot?"',
        "connect(password=password1, user=me)",
        "  password: hashedPassword2,",
        "  password: z.string().min(8)",
        '"Password":{"shape":"Text"}',
        "'ssh2_auth_password',\n'ssh2_auth_pubkey_file',",
        "src/auth/password:12:import x",
        "--secret=projects/app/secrets/db/versions/1",
        "kubectl create configmap app --from-literal=size=very-large",
        'echo "SIZE=1" >> Makefile; ls .env',
        "app.get('/home/news'); <a href=\"/home/news\">; import '@/home/News'; GET /home/news; see /home/dashboard",
        'class="button -home-icon"',
        "-rw-r--r-- 1 root root 0 a\ndrwxr-xr-x 2 www-data www-data 0 b",
        "/home/$USER/bin, /Users/<name>/x, go-home-now",
        "pgrep -a 1password 2>/dev/null",
        "**Check 2 PASS:** `stage2-output` exists",
        "- `ci.yml`: SIGNING_PASSWORD\n- `web-e2e.yml`: none",
        "Enter your password again!",
        "# user anonymous, passwd anonymous@",
        "**Auth: working.**",
        "the private key is 2048-bit",
        "only as git auth: `cmd/sync.go:987-989`",
        "  privateKey: Uint8Array",
        "  clientSecret: resolvedSecret",
        "    access_token = result",
        "const noCreds = !(creds.token || creds.user)",
        'apiKey: "test-api-key", accessToken: "expired-token"',
        'missing_api_key: "configuration_error"',
        'const METRIC_KEY = "http.client.duration_p95";',
        'const ACCESS_TOKEN = "urn:ietf:params:oauth:token-type:access_token";',
        '"@octokit/auth-token": "workspace:*"',
        'echo "${API_KEY:+set} ${API_KEY:-unset} ${DB_PASSWORD:?required} ${API_TOKEN:0:4}"',
        'setApiKey("anthropic", key); getSecret("db-2024-prod")',
        "['getpassword', 'setpassword', 'setpassword2', 'sync']",
        "the --api-key parameter",
        'const a=b.trim(),password=await subtle.importKey("raw",a),secret=new Map',
        "let mut auth = format!(",
        "\tapiKey: string,$",
        'a={token:g})}catch(n){V({type:a(153)+a(143)+"e"',
        "parses the token `userId:grantId:id`",
        "fastcgi_pass unix:/run/php7.4.sock;",
        'SHARED_SECRET: "X-Proxy-Shared-Secret"',
        "credentials = \ue200cite\ue20212†KilnCredentials\ue201 .load()",
        't.Setenv("SOURCE_TOKEN", "from-env"); t.Setenv("TARGET_TOKEN", "TOPSECRET")',
        "Login: alice/project2024",
        'oldPassword: "旧密码", wrongPassword: "パスワードが違います。", checkingAuth: "확인중\\u2026"',
        'savingPassword: "Saving\\u2026"',
        'const field = isBasic ? "password" : "bearer_token";',
        "fn verify(credentials: &[Ticket], strict: bool)",
        "`Remote` (needs `KILN_API_KEY`) or `LocalKilnProvider`",
        "POST /hook?secret=incorrect-secret",
        "Cookie: lang=en-GB; sid=expired_token",
        'apiKey: "primary"',
        'auth = "Bearer token"',
        "curl -d password=wrong; curl -d password=bogus",
        "Never commit `config/master.key`, `config/credentials/*.key` or dumps",
        'rg "KILN_PASSWORD=|password:|token:" logs',
        'Self::KilnApiSecret => "kiln_api_secret", Self::KilnApiSecret => "Kiln API Secret",',
        "CONTROL_TOKEN=replace-before-deploying",
        "env -u KILN_API_KEY PORT=4815 node main.js",
        "login method=password ip=192.0.2.17 agent=curl",
        "ssh -i private-key user@kiln-host",
        "the sidebar (token: slate-50) and its token = #f1f2f3/#1a2b3c",
        f'debtToken: "0x{make_random_text(40, HEX)}"',
        "return {password: !!form.querySelector('input')}",
        "Kiln, Culture=neutral, PublicKeyToken=4f7c2e91ab03d658",
        "sed -i 's/^requirepass.*/# requirepass foobared/g' redis.conf",
        "proxy_pass http://127.0.0.1:BACKEND_PORT…",
        "HOSTNAME=kiln\nPWD=/kiln5gc\nSHLVL=1",
        "psql postgres://kiln:@/kiln?host=/tmp/sock…",
        r"""psql -c "CREATE USER kiln PASSWORD '\$1'"; curl -d '{"password":"'$pw'"}' kiln""",
        "CLERK_SECRET_KEY=sk_live_REPLACE",
        "Cookie: sid=expired-or-invalid-token",
        'keys such as "db.password" or "kiln.root.password"',
        "--tls-cipher-list=HIGH:!MD5:!PSK:!SRP:!CAMELLIA",
    ],
)
def test_ordinary_text_is_kept(text):
    assert mask_text(text) == text


@pytest.mark.parametrize(
    ("template", "value", "kind"),
    [
        ("API_KEY={} ./start", "481516", "key"),
        ('process.env.JWT_SECRET || "{}"', "k1lnz7", "secret"),
        ('const AUTH = "Bearer {}";', "481516", "authorization"),
        ('password: "{}"', "密码4815", "password"),
        ('KILN_API_SECRET = "{}"', "kiln_api_secret_7", "secret"),
        ("/items?apiKey={}&amp;offset=0", "heron4815", "key"),
        ("mailer -smtp-password {} -smtp-port 587", "qwkz rtvb mnpl xcds", "password"),
        ("Mail__Smtp__Pass={}", "qwkz rtvb mnpl xcds", "password"),
        ("/image?csig={}&exp=1", "A" * 20 + make_random_text(30), "secret"),
        ("Server=db;Pwd={};Uid=sa", "/heron4815", "password"),
        ('secret: "{}"', "wrong-heron-secret", "secret"),
        ('isLocal ? "password" : "{}"', "Heron4815", "password"),
        ('ready? "password": "{}"', "heron", "password"),
    ],
)
def test_value_that_resembles_ordinary_text_is_masked(template, value, kind):
    assert mask_text(template.format(value)) == template.format(f"[masked:{kind}]")


def test_password_that_contains_example_is_not_a_placeholder():
    assert mask_text("DB_PASSWORD=r7example!Kq2") == "DB_PASSWORD=[masked:password]"


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("POSTGRES_PASSWORD: kilnworks", Confidence.LOW),
        ("client_secret: kiln-cli-secret", Confidence.LOW),
        ("postgres://app:kiln-works@db", Confidence.LOW),
        ("the password is hunter2", Confidence.LOW),
        ("Cookie: theme=midnight-blue", Confidence.LOW),
        ("the password is Amber-Cedar-7731", Confidence.HIGH),
        ("DB_PASSWORD=hunter2", Confidence.HIGH),
        ("DB_PASSWORD=amber-cedar-dune-ember", Confidence.HIGH),
        (f"token: {RANDOM_VALUE}", Confidence.HIGH),
    ],
)
def test_confidence_is_high_only_for_distinctive_value(text, expected):
    matches = TextScanner(CONTEXT_RULES, detect_random=False).scan(text)
    assert {match.confidence for match in matches} == {expected}


def test_host_name_that_is_stored_as_a_secret_is_not_masked_elsewhere():
    text = "gh secret set HOST --body {}; curl https://map2.kiln.org"
    assert mask_text(text.format("map2.kiln.org")) == text.format("[masked:password]")


def test_low_confidence_value_is_not_masked_elsewhere():
    assert mask_text("DB_PASSWORD=kiln-works\ncd kiln-works") == "DB_PASSWORD=[masked:password]\ncd kiln-works"
