"""Secrets that are recognized by their position in a URL, a command or a call."""

import pytest

from support.credentials import HEX, make_random_text
from support.masking import mask_text

RANDOM_VALUE = make_random_text(24)


@pytest.mark.parametrize(
    ("template", "secret", "kind"),
    [
        ("postgres://app:{}@db:5432/app", "hunter", "url-password"),
        ("redis://:{}@cache", "p@ss/w0rd#1", "url-password"),
        (r'"amqp:\/\/app:{}@mq"', "12345678", "url-password"),
        ("https://{}@git.test/a.git", make_random_text(40, HEX), "url-password"),
        ("Bash psql postgres://app:{}…", "hunt", "url-password"),
        ("sent Bearer {} twice", RANDOM_VALUE, "authorization"),
        ("mysql -u root -p{} app", "hunter", "password"),
        ("curl -sS \\\n -u me:{} https://x.test", "hunter", "password"),
        ("sshpass -p '{}' ssh -p 2222 x", "hunter", "password"),
        ("machine api.test login me password {}", "hunter", "password"),
        ("https://maps.test/?key={}&z=1", make_random_text(32, HEX), "key"),
        ('get(url, auth=("me", "{}"))', "hunter", "password"),
        ("echo '{}' | sudo -S true", "hunter", "password"),
        ("openssl rsa -passin pass:{}", "hunter", "password"),
        ("curl -b 'sid={}' x", "abc123", "cookie"),
        ("ALTER USER me IDENTIFIED WITH caching_sha2 BY '{}';", "hunter", "password"),
        ('getConnection(url, "root", "{}")', "hunter", "password"),
        ("az keyvault secret set --name db --value {}", "hunter", "password"),
        ("kubectl create secret generic app --from-literal=db={}", "hunter-two", "secret"),
        ("root:{}@tcp(db:3306)/app", "hunter", "url-password"),
        ("postgres://app:{}@db", "#hunter", "url-password"),
        ('jwt.sign(claims, "{}")', "hunter", "password"),
        ('HTTPBasicAuth("me", "{}")', "hunter", "password"),
        ("echo 'root:{}' | chpasswd", "hunter", "password"),
        ("echo '{}' | wrangler secret put DB", "hunter", "password"),
        ("htpasswd -bc users me {} && ls", "hunter", "password"),
        ("vault login {}", RANDOM_VALUE, "token"),
        ("bcrypt.hash('{}', 10)", "hunter", "password"),
        ("ENV API_KEY {}", "amber-cedar-dune", "key"),
        ('["mysql", "-u", "root", "-p{}"]', "hunter", "password"),
        ("['curl', '-u', 'me:{}', 'localhost']", "hunter", "password"),
        ('["sshpass", "-p", "{}", "ssh"]', "hunter", "password"),
        ('["docker", "login", "-p", "{}"]', "hunter", "password"),
    ],
)
def test_positional_value_is_masked(template, secret, kind):
    assert mask_text(template.format(secret)) == template.format(f"[masked:{kind}]")
