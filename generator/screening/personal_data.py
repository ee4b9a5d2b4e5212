"""Detects e-mail addresses and the IP addresses of ssh targets, and lists the author names that remain."""

import ipaddress
import re
import string
from collections.abc import Collection, Iterator
from functools import cache
from itertools import product

from ahocorasick_rs import BytesAhoCorasick, MatchKind

from .masks import EMAIL, IP_ADDRESS, SecretMatch
from .rules.base import WORD_START, Rule, build_anchors, compile_regex, search_before
from .rules.values import split_words

_MAX_LOCAL_PART_LENGTH = 64
#: The local part that ends at the search's end offset. It does not include the letter of an escape such as `\n`.
_LOCAL_PART = r"(?:(?<![\w.+\\%-])|(?<=\\[nrt])|(?<=\\u003[cC])|(?<=%[23][0-9A-F])|(?<=[\s\"'][+-])|(?<=^[+-])|(?<=:-))"
_LOCAL_PART += r"\w(?:[\w.+'-]|%2B)*\Z"
_DOMAIN = r"(?:@|%40)(?P<domain>(?:[A-Za-z0-9][A-Za-z0-9-]{0,62}+\.){1,6}(?P<tld>[A-Za-z]{2,12}+))(?![\w(]|[.-]\w)"
#: Generic top-level domains. An open set would match code such as `matrix@self.weights` and `getty@tty1.service`.
_GENERIC_TLDS = """
    com org net edu gov mil int info biz name pro dev app xyz tech cloud email mail online site store shop blog page
    team work digital agency studio design systems solutions software engineering company network group global space
    world life live news media social club one top fun run tools codes ninja academy eus cat berlin london nyc tokyo
    bank health law finance consulting services local lan internal corp example
"""
#: Two-letter endings that are file extensions far more often than country codes.
_FILE_EXTENSIONS = "js ts py md rs go rb cs kt gz xz so db tf hs ex"
#: These identify no person: robots, service accounts, domains for documentation and tests, ssh algorithm names and
#: message IDs.
_IMPERSONAL_ADDRESS = r"""(?xi)
    .*no[-_.]?reply | .*do[-_.]?not[-_.]?reply | (?:url\.)?git@ | (?:root|n?ode_modules)@ | org-\d+@github\.com
  | \d{8,}[.-] | .*@ssh\.
  | .*[@.] (?: (?:example|test)\.[a-z]+ | (?:domain|(?:my|your)?company|myapp|your(?:app|domain|site))\.com
             | gserviceaccount\.com | resend\.dev
             | openssh\.com | libssh\.org ) \Z
"""
#: Words with which the local part of an address says that it is made up.
_FIXTURE_WORDS = frozenset(
    """
    test tests testing tester testuser smoke smoketest fixture fake dummy mock demo sample example placeholder foo user
    username you your yourname youremail someone somebody nobody johndoe janedoe
    """.split()  # noqa: SIM905
)
#: Roles and stock names. They can denote a person at a real domain, but not at a placeholder domain.
_GENERIC_WORDS = _FIXTURE_WORDS | frozenset(
    """
    admin root owner member guest viewer editor manager lead dev developer eng ops qa ci bot agent system service
    support info hello contact help team sales billing finance legal privacy security hr it ceo cto alerts reports
    notifications newsletter customer client buyer seller student teacher account key new old other another first last
    second valid invalid wrong bad unknown existing my me alice bob carol charlie dave eve mallory john jane doe
    name email hacker attacker spam
    """.split()  # noqa: SIM905
)
#: Domains that stand for any domain in examples, although some of them exist.
_PLACEHOLDER_DOMAIN = r"""(?ix)
    (?:.*\.)? (?: (?: (?:my|your|acme|test|example)-?(?:app|site|domain|company|corp|org|team|email)?
                    | domain|co|company|corp|org|app|host|demo|evil|bad|attacker|other|anything|foo|bar|[a-z] ) \.[a-z]+
                | email\.com | example | local | internal )
"""
#: A command that sets git's identity. With an address that cannot receive mail, it is that of a test or an agent.
_CONFIGURED_IDENTITY = r"""(?:-c|config|--global)[\s"',]{1,4}user\.email[\s"',=\\]{1,6}\Z"""
_SSH_PROGRAMS = ("ssh", "scp", "sftp", "rsync", "mosh", "ssh-copy-id", "ssh-keyscan", "sshfs", "autossh")
#: Precedes a `user@host` that is a login and not a mailbox: in a URL, or as the target of ssh.
_LOGIN_PREFIX = rf"""(?://(?:[^\s/@]*:)?|\b(?:{"|".join(_SSH_PROGRAMS)})(?: -\w+(?: [^\s@-]\S*)?)* ["']?)\Z"""
#: Precedes a `name@domain` that is not personal: a plugin and its marketplace, or a list in its archive's URL.
_NON_MAILBOX_PREFIX = r"(?:\bplugin (?:install|uninstall|enable|disable|update) |mail-archive\.com/|/archives/list/)\Z"
_MAX_PREFIX_LENGTH = 200
_ANSI_PARAMETERS = r"\x1b\[(?:[\d;]*;)?\Z"

_IPV4 = r"(?<![\w.])\d{1,3}(?:\.\d{1,3}){3}(?!\w|\.\d)"
_PLACEHOLDER_ADDRESS = "1.2.3.4"
_IPV6 = r"(?<![\w:%])[0-9A-Fa-f]{1,4}(?::[0-9A-Fa-f]{0,4}){2,7}(?![\w:])"
_SERVER_ACCOUNT = r"(?:(?<![\w/:-])|(?<=:-))(?:root|ubuntu|admin|deploy|ec2-user|debian|pi|git)\Z"
#: One word of a command. A quoted word with spaces is a remote command, which names no target.
_COMMAND_WORD = r"""(?:"[^"\n]*+"|'[^'\n]*+'|[^\s"';|&`])++"""
#: The options of ssh that take a value.
_SSH_VALUE_OPTION = r"-[a-zA-Z0-9]*[BbcDEeFIiJLlmOoPpQRSWw]"

_AUTHOR_LINE = re.compile(rb": +([^\n\"<>\\:\[]{2,80}?) <([^<>\n]{0,100})>")
_AUTHOR_LABELS = (b"author", b"commit", b"committer", b"tagger", b"-by")


def _classify_email(match: re.Match[str]) -> Iterator[SecretMatch]:
    text, at_offset = match.string, match.start()
    tld = match["tld"].lower()
    is_country_code = len(tld) == 2 and tld not in _FILE_EXTENSIONS.split()
    if not is_country_code and tld not in _GENERIC_TLDS.split():
        return
    local_part = search_before(_LOCAL_PART, text, at_offset, _MAX_LOCAL_PART_LENGTH)
    if not local_part or _is_impersonal(local_part[0], match["domain"]):
        return
    start = local_part.start()
    if tld == "example" and "mail" not in match["domain"].lower().split("."):
        # At `mail.example`, the address may be a person's with only its provider replaced.
        return
    if tld == "local" and search_before(_CONFIGURED_IDENTITY, text, start, 30):
        return
    if search_before(_NON_MAILBOX_PREFIX, text, start, 30):
        return
    if text.endswith("$", 0, start) and local_part[0].isupper():
        # A variable in the user information of a URL.
        return
    if search_before(_ANSI_PARAMETERS, text, start, 24):
        # The local part includes the end of a color code. The scan of the visible text finds the address.
        return
    is_remote_path = compile_regex(r":(?:[~/]|[\w.-]+/)").match(text, match.end())
    if not is_remote_path and not search_before(_LOGIN_PREFIX, text, start, _MAX_PREFIX_LENGTH):
        yield SecretMatch(start, match.end(), EMAIL)


def _is_impersonal(local_part: str, domain: str) -> bool:
    """Return whether the address `local_part@domain` belongs to a program or is made up."""
    if compile_regex(_IMPERSONAL_ADDRESS).match(f"{local_part}@{domain}"):
        return True
    # Tests make an address unique with a tag or a hexadecimal suffix.
    mailbox = compile_regex(r"(?:\+|%2B).*|\b[a-f]*\d[0-9a-f]*\b").sub("", local_part)
    words = set(split_words(mailbox))
    if not mailbox.isascii():
        return False
    if compile_regex(_PLACEHOLDER_DOMAIN).fullmatch(domain):
        return words <= _GENERIC_WORDS or len(local_part) == 1
    return words <= _GENERIC_WORDS and not words.isdisjoint(_FIXTURE_WORDS)


def _find_remote_addresses(text: str, start: int, end: int) -> Iterator[SecretMatch]:
    """Yield the valid IP addresses in `text[start:end]` that name another machine."""
    for match in compile_regex(f"{_IPV4}|{_IPV6}").finditer(text, start, end):
        try:
            address = ipaddress.ip_address(match[0])
        except ValueError:
            continue
        if not address.is_loopback and not address.is_unspecified and match[0] != _PLACEHOLDER_ADDRESS:
            yield SecretMatch(*match.span(), IP_ADDRESS)


def _classify_ssh_command(match: re.Match[str]) -> Iterator[SecretMatch]:
    """Yield the addresses among the arguments. For ssh itself, the words after the target are the remote command."""
    is_option_value = False
    for word in compile_regex(_COMMAND_WORD).finditer(match.string, *match.span("arguments")):
        if " " not in word[0] or "ssh " in word[0]:
            yield from _find_remote_addresses(match.string, *word.span())
        is_target = not is_option_value and not word[0].startswith(("-", "\\"))
        if is_target and match["program"] == "ssh":
            return
        is_option_value = bool(compile_regex(_SSH_VALUE_OPTION).fullmatch(word[0]))


def _classify_host(match: re.Match[str]) -> Iterator[SecretMatch]:
    return _find_remote_addresses(match.string, *match.span("host"))


def _classify_login(match: re.Match[str]) -> Iterator[SecretMatch]:
    """`root@203.0.113.7` is an ssh target anywhere, but `package@1.2.3.4` is a version."""
    if search_before(_SERVER_ACCOUNT, match.string, match.start(), 20):
        yield from _classify_host(match)


EMAIL_RULES = [Rule([*build_anchors("@", string.ascii_letters + string.digits), "%40"], _DOMAIN, _classify_email)]
SSH_TARGET_RULES = [
    Rule(
        [f"{program} " for program in _SSH_PROGRAMS],
        rf"{WORD_START}(?P<program>[a-z-]+) (?=(?P<arguments>(?:[^\n;|&]|(?<=\\)\n){{1,500}}+))",
        _classify_ssh_command,
    ),
    Rule(["ssh://", "sftp://"], r"\w+://(?P<host>[^\s/]{1,200})", _classify_host),
    Rule(["HostName ", "Hostname "], r"\w+ +(?P<host>[\w.:]{3,45})", _classify_host),
    Rule(build_anchors("@", string.digits), r"@(?P<host>\d[\d.]{6,15})", _classify_login),
]


def find_address_copies(addresses: Collection[str], text: str) -> Iterator[SecretMatch]:
    """Yield each occurrence in `text` of one of the IP `addresses`, unless it is part of a longer address."""
    for address in addresses:
        if address in text:
            for match in re.finditer(rf"(?<![\d.]){re.escape(address)}(?!\w|\.\d)", text):
                yield SecretMatch(*match.span(), IP_ADDRESS)


def find_author_names(document_json: bytes) -> set[str]:
    """Return the names on the `Author:`, `Co-authored-by:` and similar lines of a serialized document.

    Screening does not mask these. Agents that sign with a no-reply address of their vendor are omitted.
    """
    names = set()
    for _, _, end in _build_label_automaton().find_matches_as_indexes(document_json):
        colon_offset = end - 1
        if not document_json[max(colon_offset - 10, 0) : colon_offset].lower().endswith(_AUTHOR_LABELS):
            continue
        match = _AUTHOR_LINE.match(document_json, colon_offset)
        if match and not match[2].lower().startswith(b"noreply@"):
            names.add(match[1].decode(errors="replace"))
    return names


@cache
def _build_label_automaton() -> BytesAhoCorasick:
    """Return an automaton for the last two letters and the colon of `_AUTHOR_LABELS`, in any letter case."""
    suffixes = (label[-2:] + b":" for label in _AUTHOR_LABELS)
    endings = {bytes(codes) for suffix in suffixes for codes in product(*zip(suffix, suffix.upper(), strict=True))}
    # Only a leftmost search uses SIMD instructions.
    return BytesAhoCorasick(sorted(endings), MatchKind.LeftmostFirst)
