"""Secrets that are recognized by the name that they are assigned to."""

import re

import pytest

from support.credentials import ALNUM, HEX, make_random_text
from support.masking import mask_text

RANDOM_VALUE = make_random_text(24)
NAMES = ["DB_PASSWORD", "JWT_SECRET", "API_KEY", "ACCESS_TOKEN", "smtp_pass", "clientSecret", "secret_key"]
SYNTAXES = [
    "{name}={value} ./start",
    "app:\n  {name}: {value}\n  port: 80",
    "    12\t  {name}: {value} # rotate",
    '{{"{name}": "{value}"}}',
    "[app]\n{name} = {value}\n",
    "const {name} = '{value}';",
    "serve --{name} {value} --verbose",
    'run(["serve", "--{name}", "{value}"])',
    "curl -H 'x-{name}: {value}' localhost",
    "process.env.{name} || '{value}'",
    'const {name} = options.other ?? "{value}";',
    'run "${{{name}:-{value}}}"',
    "{name}: ${{OTHER:-{value}}}",
    'os.getenv("{name}", "{value}")',
    'os.environ.get("{name}", default="{value}")',
    'ENV.fetch("{name}") {{ "{value}" }}',
    'env::var("{name}").unwrap_or("{value}".into())',
    "- **{name}:** `{value}`",
]
VALUES = ["Amber8767Cedar!", "amber_Cedar_2026", "Amber-Cedar-7731", "ambercedar1174", "amber-cedar-dune-ember"]


@pytest.mark.parametrize("syntax", SYNTAXES)
@pytest.mark.parametrize("name", NAMES)
def test_name_decides_in_every_syntax(name, syntax):
    for value in (*VALUES, make_random_text(32, HEX)):
        prefix, suffix = syntax.format(name=name, value="\0").split("\0")
        assert re.fullmatch(
            rf"{re.escape(prefix)}\[masked:\w+\]{re.escape(suffix)}", mask_text(prefix + value + suffix)
        )


@pytest.mark.parametrize(
    ("template", "secret", "kind"),
    [
        ("curl -H 'Authorization: Basic {}' x", "dXNlcjpodW50ZXIy", "authorization"),
        ('{{"Authorization": "Bearer {}"}}', "abc123", "authorization"),
        ('headers.set("authorization", "{}")', RANDOM_VALUE, "authorization"),
        ("Authorization: **Bearer** {}", RANDOM_VALUE, "authorization"),
        ("Set-Cookie: sid={}; Path=/; HttpOnly", "abc123", "cookie"),
        ("curl --cookie 'sid={}' x", "abc123", "cookie"),
        ("export DB_PASSWORD={} && make", "test", "password"),
        ("PGPASSWORD={} psql", "a&b;c", "password"),
        ("  password: {}\n  port: 1", "hunter", "password"),
        ('password = "{}"', "correct horse battery", "password"),
        ("const config = {{ pass: '{}' }}", "hunter2", "password"),
        ('db_password: str = "{}"', "hunter", "password"),
        (r'{{"body": "{{\"password\": \"{}\"}}"}}', "hunter", "password"),
        ("<password>{}</password>", "hunter", "password"),
        ("Server=db;User Id=sa;Password={};Encrypt=true", "hunter", "password"),
        ("- name: DB_PASSWORD\n  value: {}\n", "hunter", "password"),
        ('os.getenv("DB_PASSWORD", "{}")', "hunter", "password"),
        ("CREATE ROLE app PASSWORD '{}';", "hunter", "password"),
        ("the password is {}.", "hunter2!", "password"),
        ("login --password {} --user me", "hunter", "password"),
        ("login\n--password\n{}", "hunter", "password"),
        ("aws_secret_access_key = {}", make_random_text(40, ALNUM + "/+"), "key"),
        ("aws configure set aws_secret_access_key {}", make_random_text(40), "key"),
        ("X-Api-Key: {}", make_random_text(32, HEX), "key"),
        (
            "DefaultEndpointsProtocol=https;AccountKey={};EndpointSuffix=x",
            make_random_text(86, ALNUM + "/+") + "==",
            "key",
        ),
        ('stripe_key = "{}"', RANDOM_VALUE, "key"),
        ('Authorization: Token token="{}"', RANDOM_VALUE, "token"),
        ('secret = process.env.SECRET ?? "{}"', RANDOM_VALUE, "secret"),
        ("# the token\nDB_PASSWORD={}", "hunter", "password"),
        ('Auth {{ token: Some("{}") }}', RANDOM_VALUE, "token"),
        ('variable "db_password" {{\n  default = "{}"\n}}', "hunter", "password"),
        ("Temporary password for admin: {}", "hunter2!", "password"),
        ("My API key is {}", RANDOM_VALUE, "key"),
        ('os.environ["SERVICE_TOKEN"] = "{}"', RANDOM_VALUE, "token"),
        ("https://x.test/?access_token={}&page=2", RANDOM_VALUE, "token"),
        ("deploy --token={}", RANDOM_VALUE, "token"),
        ("client_secret: {}", RANDOM_VALUE, "secret"),
        ('SESSION_SECRET="{}"', "keyboard-cat", "secret"),
        ("page.getByLabel('Password').fill('{}')", "hunter2", "password"),
        ("SSHPASS={} sshpass -e ssh x", "hunter", "password"),
        ('{{"name":"DB_PASSWORD","value":"{}"}}', "hunter", "password"),
        ('{{"ParameterKey":"DBPassword","ParameterValue":"{}"}}', "hunter", "password"),
        ("    11→  - name: DB_PASSWORD\n    12→    value: {}", "hunter", "password"),
        ("   - name: DB_PASSWORD\n-    value: {0}\n+    value: {0}", "hunter", "password"),
        ('~ password = "{0}" -> "{0}"', "hunter", "password"),
        ('variable "db_password" {{\n  type = string\n  default = "{}"\n}}', "hunter", "password"),
        ('"args": [\n  "--api-key",\n  "{}"\n]', RANDOM_VALUE, "key"),
        ("args:\n  - --password\n  - {}", "hunter", "password"),
        ('const apiKey =\n  "{}";', RANDOM_VALUE, "key"),
        ('SECRET_KEY = (\n    "{}"\n)', RANDOM_VALUE, "key"),
        ('const char password[] = "{}";', "hunter", "password"),
        ("<key>API_KEY</key>\n<string>{}</string>", RANDOM_VALUE, "key"),
        ("| API_KEY | {} |", RANDOM_VALUE, "key"),
        ("AZURE_STORAGE_KEY={}", RANDOM_VALUE, "key"),
        ("API_KEYS={}", RANDOM_VALUE, "key"),
        ("next=%2F%3Faccess_token%3D{}", RANDOM_VALUE, "token"),
        ("compose.yml:3:  password: {}", "hunter", "password"),
        ("  password: {}", "Xy7$k{a}" + make_random_text(6), "password"),
        ("SHELL=sh\nDB_PASSWORD={}\nTERM=vt100", f"{make_random_text(7)}&x={make_random_text(9)}", "password"),
        ("DB_PASSWORD={}", "." + make_random_text(11), "password"),
        ("SECRET_KEY = '{}'", make_random_text(20, HEX + "xyz") + "$(k^" + make_random_text(20, HEX), "key"),
        ("GRAPH_AUTH: neo4j/{}", "AmberCedar41", "password"),
        ("BASIC_AUTH: admin:{}", "AmberCedar41", "password"),
        ("It works. Credentials: admin / {}", "AmberCedar41", "password"),
        ("Login: admin / {}", "AmberCedar41", "password"),
        ("mail:\n  pass: {}\n", "Amber94Cedar", "password"),
        ("  password: {}", "correct horse battery staple", "password"),
        ("  password: {}", "p4ss(w0rd)9x", "password"),
        ("JWT_SECRET: {}", "CorrectHorseBattery", "secret"),
        ("spring.datasource.password={}", "otter.lamp9", "password"),
        ("password: ${{DB_PASSWORD:{}}}", "hunter", "password"),
        ("A password was generated for root@db: {}", "Amber;q7Tz!x", "password"),
        ('if (password === "{}") {{', "Amber-Cedar-7731", "password"),
        ("STRIPE_KEY={}", "Amber-Cedar-7731", "key"),
        ("curl localhost -H 'X: _gitlab_session={}'", make_random_text(32, HEX), "cookie"),
        ('{{"_gitlab_session": "{}"}}', make_random_text(32, HEX), "cookie"),
        ("git.test\tFALSE\t/\tTRUE\t0\t_gitlab_session\t{}", make_random_text(32, HEX), "cookie"),
    ],
)
def test_named_value_is_masked(template, secret, kind):
    assert mask_text(template.format(secret)) == template.format(f"[masked:{kind}]")
