"""Secrets whose name is implied by their position: in a URL, or among the arguments of a known command or function."""

import re
from collections.abc import Iterator
from functools import partial

from ..masks import SecretMatch
from .base import WORD_START, Rule, compile_regex, search_before
from .decision import Binding, Pair, estimate_confidence, find_pair_secrets
from .names import PASSWORD, NameStrength, SecretName, ValueFormat, classify_name
from .pairs import VALUE, get_value_span
from .values import is_generated, is_non_value, is_scrambled

#: The password ends at the last `@`, because people leave `@`, `/` and `#` in it unescaped.
_USERINFO = (
    r""":\\?/\\?/(?P<user>[^\s:/"'`<>\\?#]{0,200})(?::(?P<password>(?:(?!://)[^\s"'`<>\\…]){0,256}))?"""
    r"(?:@(?=[\w\[${<%/-])|(?(password)(?=…)|(?!)))"
)
#: What follows `host:` or `user:` in a URL that has no password.
_PORT = r"/|@[^@]{0,256}…|\d{1,5}[/?#,]|\d{0,5}…|[^@/]{0,256}/[^@]{0,256}…|[\da-f:]*\]"
#: The rest of one command, including continuation lines.
_ARGUMENTS = r"(?:[^\n|;&]|(?<=\\)\n){0,300}?"
_ARGUMENT_SEPARATORS = (" ", '", "', '","', "', '")
_PIPED_TO_LOGIN = (
    r"(?=[^\n|]{0,200}\|\s?(?:sudo -\w{0,3}S|"
    r"[^\n|]{0,100}(?:--password-stdin|--with-token| secret (?:put|set) | env add )))"
)
#: In cmd, csh and a Dockerfile.
_SET_VARIABLE = rf"(?<!\w)(?:setx (?:/[Mm] )?|setenv |ENV )(?P<name>\w{{1,80}}) {VALUE}"
_QUOTE_AHEAD = r"""(?=b?["'])"""
_COOKIES = SecretName("cookie", NameStrength.CERTAIN, ValueFormat.COOKIE_HEADER)
_PASSWORD_HASH_FUNCTIONS = [
    *("bcrypt.hash(", "bcrypt.hashSync(", "bcrypt.compare(", "bcrypt.compareSync(", "argon2.hash("),
    *("hashpw(", "checkpw(", "password_hash(", "password_verify(", "GenerateFromPassword([]byte("),
]


def _classify_userinfo(match: re.Match[str]) -> Iterator[SecretMatch]:
    user, password = match["user"], match["password"]
    if password in (None, "", "x-oauth-basic"):
        # Codex names a plugin as `plugin://ID@marketplace`.
        if is_generated(user, 20) and not is_non_value(user) and not match.string.endswith("plugin", 0, match.start()):
            yield SecretMatch(*match.span("user"), "url-password")
    elif compile_regex(_PORT).match(match.string, match.start("password")):
        return
    elif compile_regex(r"localhost|[\d.]{7,15}").fullmatch(user) and match.string.startswith("…", match.end()):
        # A truncated URL whose port is a variable.
        return
    elif not is_non_value(password) or is_scrambled(password):
        yield SecretMatch(*match.span("password"), "url-password", confidence=estimate_confidence(password))


def _classify_mysql_dsn(match: re.Match[str]) -> Iterator[SecretMatch]:
    """Go's MySQL driver takes `user:password@tcp(host)`."""
    userinfo = search_before(r"""(?<!\w)\w+:([^\s"'`]+)\Z""", match.string, match.start(), 120)
    if userinfo and not is_non_value(userinfo[1]):
        yield SecretMatch(*userinfo.span(1), "url-password", confidence=estimate_confidence(userinfo[1]))


def _classify_argument(name: SecretName, match: re.Match[str]) -> Iterator[SecretMatch]:
    """Yield the `VALUE` in `match` if it is a secret under `name`."""
    if name.strength < NameStrength.LIKELY:
        yield from find_pair_secrets(match.string, Pair(name, Binding.PROSE, *get_value_span(match)))
    elif not (match["bare"] or "").startswith("-"):
        yield from find_pair_secrets(match.string, Pair(name, Binding.LITERAL, *get_value_span(match)))


def _classify_variable(match: re.Match[str]) -> Iterator[SecretMatch]:
    if name := classify_name(match["name"]):
        yield from _classify_argument(name, match)


def _classify_kubectl_literal(match: re.Match[str]) -> Iterator[SecretMatch]:
    """`kubectl create configmap` takes the same option, for values that are not secret."""
    preceding_text = match.string[max(match.start() - 1000, 0) : match.start()]
    if preceding_text.rfind("create secret") > preceding_text.rfind("create configmap"):
        yield from _classify_argument(SecretName("secret", NameStrength.CERTAIN), match)


def _build_rule(prefixes: list[str], separator: str, name: SecretName = PASSWORD) -> Rule:
    """Return a rule for the value that follows one of `prefixes` and the pattern `separator`."""
    pattern = f"{WORD_START}(?:{'|'.join(map(re.escape, prefixes))}){separator}{VALUE}"
    return Rule(prefixes, pattern, partial(_classify_argument, name))


def _build_option_rule(commands: list[str], option: str, name: SecretName = PASSWORD) -> Rule:
    """Return a rule for the value of the option that the pattern `option` matches in one of `commands`.

    A space in `commands` or in `option` also matches the separator between the strings of an argument list.
    """
    spellings = [command.replace(" ", separator) for command in commands for separator in _ARGUMENT_SEPARATORS]
    option = option.replace(" ", r"""(?: |["'], ?)""")
    return _build_rule(list(dict.fromkeys(spellings)), rf"""{_ARGUMENTS}(?:(?<=\s)|(?<=["'])(?=-))(?:{option})""", name)


_URL_RULES = [
    Rule(["://", r":\/\/"], _USERINFO, _classify_userinfo),
    Rule(["@tcp("], "@", _classify_mysql_dsn),
    Rule(["?key=", "&key="], f".key={VALUE}", partial(_classify_argument, SecretName("key", NameStrength.POSSIBLE))),
]
_FUNCTION_RULES = [
    _build_rule(
        ["jwt.sign(", "jwt.verify(", "jwt.encode(", "jwt.decode("],
        rf"(?:\{{[^\n{{}}]{{0,200}}\}}|[\w.]{{1,40}}), ?{_QUOTE_AHEAD}",
    ),
    _build_rule(
        ["auth=(", "HTTPBasicAuth(", "BasicAuth(", "login(", "Login("],
        rf"""(?:["'][^\n"']{{1,100}}["']|[\w.]{{1,40}}), ?{_QUOTE_AHEAD}""",
    ),
    _build_rule(["getConnection(", "create_superuser("], rf"(?:[^\n,()]{{1,200}}, ?){{2}}{_QUOTE_AHEAD}"),
    _build_rule(_PASSWORD_HASH_FUNCTIONS, _QUOTE_AHEAD),
]
_DIRECTIVE_RULES = [
    _build_rule(["Bearer", "bearer"], r"[*`]{0,2} ", SecretName("authorization", NameStrength.POSSIBLE)),
    _build_rule(["IDENTIFIED "], r"(?:WITH \w{1,40} )?BY (?=')"),
    _build_rule(["machine "], r"(?:localhost|[\w-]{1,64}\.[\w.-]{1,200})(?:\s{1,20}login \S{1,100})?\s{1,20}password "),
    _build_rule(["requirepass ", "masterauth "], ""),
]
_COMMAND_RULES = [
    Rule(["echo "], rf"echo (?:-n )?{_PIPED_TO_LOGIN}{VALUE}", partial(_classify_argument, PASSWORD)),
    Rule(["--from-literal"], rf"--from-literal[= ][\w.-]{{1,100}}={VALUE}", _classify_kubectl_literal),
    Rule(["setx ", "setenv ", "ENV "], _SET_VARIABLE, _classify_variable),
    _build_rule(["echo "], r"""(?=[^\n|]{0,200}\|\s?(?:sudo )?chpasswd)["']?\w{1,32}:"""),
    _build_rule(["htpasswd -"], r"(?=\w{0,4}b)\w{1,5}(?: [^\s>|&;]{1,200}(?= [^\s>|&;])){1,2} "),
    _build_rule(["vault login "], "", SecretName("token", NameStrength.POSSIBLE)),
    _build_rule(["sshpass -p", 'sshpass", "-p', "sshpass', '-p"], r"""(?: |["'], ?)?"""),
    _build_rule(["net user "], r"[\w.-]{1,64} (?![/*])"),
    _build_rule(["ConvertTo-SecureString "], "(?:-String )?"),
    _build_option_rule(["curl "], "-b ", _COOKIES),
    _build_option_rule(["curl "], r"""(?:-[a-zA-Z]{0,4}u|--user|--proxy-user)(?: |=)?["']?[^\s:"']{1,100}:"""),
    _build_option_rule(["openssl "], "-pass(?:in|out|word)? pass:"),
    _build_option_rule(["mysql", "mariadb"], "-p(?!assword)"),
    _build_option_rule(["docker login", "podman login", "az login", "oc login", "registry login"], "-p(?: |=)"),
    _build_option_rule(["mongosh ", "mongodump ", "mongo ", "twine upload "], "-p(?: |=)"),
    _build_option_rule(["ldapsearch ", "ldapadd ", "ldapmodify "], "-w "),
    _build_option_rule(["cmdkey "], "/pass:"),
    _build_option_rule(["redis-cli "], "-a "),
    _build_option_rule(["sqlcmd ", "mosquitto_"], "-P ?"),
    _build_option_rule(["keytool "], "-(?:store|key)pass "),
    _build_option_rule(["secret set "], "(?:-b|--body|--value)(?: |=)"),
]
RULES = [*_URL_RULES, *_FUNCTION_RULES, *_DIRECTIVE_RULES, *_COMMAND_RULES]
