"""Files whose values are secret whatever their names are: `.env`, `.npmrc`, `.netrc` and the like.

The detectors are for texts that a call's arguments identify as such a file. The rules are for texts that name the file
themselves, such as a diff or a command that writes it.
"""

import re
from collections.abc import Iterator
from functools import partial

from ..masks import Detector, SecretMatch
from .base import Rule, compile_regex
from .decision import estimate_confidence
from .env_values import EMPTY_OR_REFERENCE, classify_env_value
from .private_keys import find_key_file_lines
from .values import is_placeholder

_ENV_KIND = "env-value"
_ENV_FILE_NAMES = ".env .dev.vars .flaskenv"
_TEMPLATE_SUFFIX = r"[\w.-]{0,40}[._-](?:example|sample|template|dist|tpl|schema|[jt]s|py|md)\b"
_STAGE_SUFFIX = r"(?:(?:[.-]|(?<!\w\.env)_)[a-z][a-z\d.-]{0,30})?"
#: The name of a `.env` file, from its dot on.
ENV_FILE = rf"(?:(?<!process)(?<!meta)\.env(?:rc)?(?!{_TEMPLATE_SUFFIX}){_STAGE_SUFFIX}|\.dev\.vars|\.flaskenv)"

#: The start of a line, also in a JSON string; then grep's file name, a line number, and a diff or comment marker.
_LINE_START = (
    r'(?m)(?:^|(?<=\\n)|(?<=[:\[,] ")|(?<=[:\[,]"))'
    r"(?:(?P<file>[^\s:=]{1,200}):)? {0,12}(?:\d{1,7}[→\t:-])?[+#<>-]?[ \t]{0,12}"
)
#: Each alternative has one group, so `lastgroup` is the value.
_VALUE = r"""(?x:
    "(?P<double_quoted>(?:\\.|[^"\\])++)(?!(?<=[A-Z_]=)"\w)" | '(?P<single_quoted>[^']++)'
  | \\"(?P<escape_quoted>[^"\\]++)\\"
  | (?P<bare>(?:(?!\\++[nr]|[ \t]\#|["'](?:[,}\]\s]|\Z))[^\n\r…])++)
)"""
#: In .NET, double underscores join the mixed-case parts of a variable's name.
_SHELL_VARIABLE = r"(?:export )?(?P<variable>[A-Z_][A-Z0-9_]{0,100}|[A-Z][A-Za-z]{1,40}+__\w{1,60})="
#: The line with which `head`, `tail` or `git diff` starts the lines of a file.
_FILE_HEADER = r"^(?:==> |diff --git \S+ )(?P<header_file>\S{1,200})"
_DOTENV_LINE = rf"{_LINE_START}(?:export )?(?P<variable>[A-Za-z_][\w.-]{{0,100}})(?: = |=){_VALUE}|{_FILE_HEADER}"
#: The output of a command can also contain code, so there only `NAME=value` counts.
_PRINTED_ENV_LINE = f"{_LINE_START}{_SHELL_VARIABLE}{_VALUE}|{_FILE_HEADER}"
#: After `NAME=`: the variable's value, further variables, and the command that they are set for.
_COMMAND_LINE = r"""(?x) \S*+ (?:\ [A-Z_]\w*=\S*+)*+ \ (?:
    \.{1,2}/ | .{0,200}?(?<!\S)--?[a-z]
  | (?: p?np[mx]|yarn|bunx?|deno|node|tsx|python3?|pytest|uvx?|pip|poetry|cargo|go|make|just|mise|docker|git|gh|bash|sh
      | bundle|rails|rake|mix|mvn|gradle|dotnet|java|php|curl|kubectl|terraform|sudo|exec|\\ ) (?!\S)
)"""

_INI_LINE = (
    rf"{_LINE_START}[^\s=]{{0,200}}?(?i:auth|token|password|secret|key|key_id|key-data)[ \t]{{0,40}}[=:][ \t]*+{_VALUE}"
)
_NETRC_FIELD = r'(?<![\w-])(?:password|account)[ \t]++(?:"(?P<double_quoted>[^"\n]++)"|(?P<bare>[^\s"\\…]++))'
_PGPASS_LINE = rf"{_LINE_START}[^\s:]{{1,200}}:(?:\d{{1,5}}|\*):[^\s:]{{1,200}}:[^\s:]{{1,200}}:{_VALUE}"
_HTPASSWD_LINE = rf"{_LINE_START}[\w.@-]{{1,100}}:(?P<bare>[$\w{{][^\s:]{{12,}}+)"


def find_dotenv_values(text: str) -> Iterator[SecretMatch]:
    """Yield the values in `text`, which is a `.env` file or a part of one, except for ordinary settings."""
    return _find_env_lines(_DOTENV_LINE, text)


def find_printed_env_values(text: str) -> Iterator[SecretMatch]:
    """Yield the `.env` values in `text`, the output of a command that can also print other files."""
    return _find_env_lines(_PRINTED_ENV_LINE, text, skip_commands=True)


def find_replaced_values(text: str) -> Iterator[SecretMatch]:
    """Yield the values without a name in `text`, an edit of a `.env` file that replaces only a part of a line."""
    for line in compile_regex(r"(?m)^[^\s=#]{6,}+(?:=*+)$").finditer(text):
        yield from _classify_replacement(line, 0)


def _find_env_lines(pattern: str, text: str, *, skip_commands: bool = False) -> Iterator[SecretMatch]:
    current_file = None
    for line in compile_regex(pattern).finditer(text):
        if line["header_file"]:
            current_file = line["header_file"]
            continue
        if _is_other_file(line["file"] or current_file):
            continue
        if skip_commands and line["bare"] and compile_regex(_COMMAND_LINE).match(line["bare"]):
            continue
        yield from _classify_env_assignment(line)


def _is_other_file(path: str | None) -> bool:
    """Return whether `path`, which the output attributes a line to, is a file other than a `.env` file."""
    if path is None or not compile_regex(r"[./]|file\Z").search(path):
        # A line number or a label.
        return False
    return not compile_regex(rf"(?i){ENV_FILE}|\.secrets|environ").search(path)


def _classify_env_assignment(match: re.Match[str]) -> Iterator[SecretMatch]:
    start, value = _get_last_group(match)
    if compile_regex(r" .*[A-Z_]=(?: |\Z)").match(value):
        # An empty value, in a list of names that is joined with spaces.
        return
    if (confidence := classify_env_value(match["variable"], value)) is not None:
        yield SecretMatch(start, start + len(value), _ENV_KIND, confidence=confidence)


def _classify_replacement(match: re.Match[str], group: int | str) -> Iterator[SecretMatch]:
    """Yield `group` of `match`, the old or new text of a replacement in a `.env` file, if it can be a value."""
    value = match[group]
    if is_placeholder(value) or compile_regex(r"[A-Z][A-Z_]*=?|[a-z]+").fullmatch(value):
        return
    if (confidence := classify_env_value("", value)) is not None:
        yield SecretMatch(*match.span(group), _ENV_KIND, confidence=confidence)


def _get_last_group(match: re.Match[str]) -> tuple[int, str]:
    """Return the offset of the last group that `match` captured, and its text without trailing white space."""
    group = match.lastgroup or 0
    return match.start(group), match[group].rstrip()


def _find_credential_fields(pattern: str, kind: str, text: str) -> Iterator[SecretMatch]:
    for match in compile_regex(pattern).finditer(text):
        start, value = _get_last_group(match)
        if not compile_regex(EMPTY_OR_REFERENCE).fullmatch(value):
            yield SecretMatch(start, start + len(value), kind, confidence=estimate_confidence(value))


#: Substrings of a file's name (separated by spaces), the pattern of the name from there on, and the file's detector.
SECRET_FILES: list[tuple[str, str, Detector]] = [
    (_ENV_FILE_NAMES, ENV_FILE, find_dotenv_values),
    (".secrets", r"(?<!\w)\.secrets", find_dotenv_values),
    (
        ".npmrc .yarnrc .pypirc .aws/credentials .my.cnf .s3cfg .boto .kube/config gh/hosts.yml cli/hosts.yml my.ini",
        r"[\w./]{1,40}+",
        partial(_find_credential_fields, _INI_LINE, "secret"),
    ),
    (
        ".netrc _netrc .authinfo",
        r"[._](?:netrc|authinfo)",
        partial(_find_credential_fields, _NETRC_FIELD, "password"),
    ),
    (".pgpass pgpass.conf", r"\.pgpass|pgpass\.conf", partial(_find_credential_fields, _PGPASS_LINE, "password")),
    (".htpasswd", r"\.htpasswd", partial(_find_credential_fields, _HTPASSWD_LINE, "password")),
    ("id_rsa id_dsa id_ecdsa id_ed25519 .pem .key .p8", r"id_[a-z\d]{3,7}|\.(?:pem|key|p8)", find_key_file_lines),
]

#: The arguments of a command, up to its end or its redirection.
_ARGUMENTS = r"""(?P<arguments>(?:"[^"]*+"|'[^']*+'|[^\n"';&|>])*+)"""
_POWERSHELL_WRITER = r"(?i:(?:Set|Add)-Content|Out-File)(?: -(?i:Append|(?:File)?Path))*"
_REDIRECTION_TO_ENV_FILE = (
    rf"(?:>>?|(?:\| ?)?(?:(?:sudo )?\btee(?: -a)?|{_POWERSHELL_WRITER}))"
    rf""" ?["']?[\w.:/\\~${{}}-]{{0,200}}?{ENV_FILE}(?![\w.])"""
)
_ECHOED_ASSIGNMENT = rf"""(?:(?<!\w)|(?<=\\n)){_SHELL_VARIABLE}(?:\\?["'])?(?P<bare>[^\n"'\\]++)"""
_SED_ASSIGNMENT = rf"""([/|#]){_SHELL_VARIABLE}"?(?P<bare>(?!\.\*)(?:\\.|(?!\1)[^\n"'])++)"""
_SED_REPLACEMENT = r"s([/|#])(?:\\.|(?!\1)[^\n])++\1(?P<replacement>[^\s=/|#\\]{6,}+)\1"
_POWERSHELL_REPLACEMENT = r"""-replace\s+(['"])[^\n]*?\1\s*,\s*['"](?P<replacement>[^\s='"]{6,}+)['"]"""
_MAX_POWERSHELL_LINE_LENGTH = 1000
#: What follows the name of a file whose lines come next: in a diff, from `head`, in an agent's notice that the file
#: changed, or before a code block.
_FILE_HEADER_SUFFIX = r"""(?x:
    \ <== | \ [=-]{3} | \n\+\+\+\ /dev/null | \ was\ modified[^\n]{0,400} | [`*:]{0,4}
)\r?\n(?:\n?```\w{0,10}\n)?"""
_ENV_LINES = rf"(?:(?:@@ [^\n]*+|(?: *+\d+[→\t:-])?[ +-]?(?:{_SHELL_VARIABLE}[^\n]*+|#[^\n]*+|\r?))(?:\n|\Z))*+"
#: Up to a line with a single word, which ends a here-document, or up to the next here-document.
_HEREDOC_BODY = r"(?P<lines>(?:(?![ \t]*+\w++\r?(?:\n|\Z))(?![^\n]*<<)[^\n]*+\n?)*+)"


def _find_in_group(detector: Detector, group: str, match: re.Match[str]) -> Iterator[SecretMatch]:
    return (secret.shift(match.start(group)) for secret in detector(match[group]))


def _find_in_range(
    text: str, start: int, end: int, assignment_pattern: str, replacement_pattern: str | None = None
) -> Iterator[SecretMatch]:
    """Yield the values that the command `text[start:end]` writes to a `.env` file, with or without their names."""
    for assignment in compile_regex(assignment_pattern).finditer(text, start, end):
        yield from _classify_env_assignment(assignment)
    if replacement_pattern:
        for replacement in compile_regex(replacement_pattern).finditer(text, start, end):
            yield from _classify_replacement(replacement, "replacement")


def _classify_echo(match: re.Match[str]) -> Iterator[SecretMatch]:
    if compile_regex(_REDIRECTION_TO_ENV_FILE).match(match.string, match.end()):
        yield from _find_in_range(match.string, *match.span("arguments"), _ECHOED_ASSIGNMENT)


def _classify_heredoc(match: re.Match[str]) -> Iterator[SecretMatch]:
    text = match.string
    command = text[max(match.start() - 200, 0) : match.end()].rsplit("\n", 2)[-2]
    # Few commands name such a file, and a substring test rejects the others much faster than the pattern does.
    if not any(name in command for name in _ENV_FILE_NAMES.split()):
        return
    is_redirected = compile_regex(_REDIRECTION_TO_ENV_FILE).search(command)
    if is_redirected and (body := compile_regex(_HEREDOC_BODY).match(text, match.end())):
        yield from _find_in_group(find_dotenv_values, "lines", body)


def _classify_sed(match: re.Match[str]) -> Iterator[SecretMatch]:
    if compile_regex(rf"""{ENV_FILE}["']? *\Z""").search(match["arguments"][-60:]):
        yield from _find_in_range(match.string, *match.span("arguments"), _SED_ASSIGNMENT, _SED_REPLACEMENT)


def _classify_powershell_write(match: re.Match[str]) -> Iterator[SecretMatch]:
    """The text to write can precede or follow the cmdlet, so the whole line is searched."""
    text = match.string
    window_start = max(match.start() - _MAX_POWERSHELL_LINE_LENGTH, 0)
    start = text.rfind("\n", window_start, match.start()) + 1 or window_start
    if compile_regex(rf"(?i){ENV_FILE}(?![\w.])").search(text, start, match.end()):
        yield from _find_in_range(text, start, match.end(), _ECHOED_ASSIGNMENT, _POWERSHELL_REPLACEMENT)


RULES = [
    # A line of grep's output.
    Rule([".env"], rf"{ENV_FILE}[:-](?:\d{{1,9}}[:-])?(?i:{_SHELL_VARIABLE}){_VALUE}", _classify_env_assignment),
    Rule(
        [".env"],
        rf"{ENV_FILE}{_FILE_HEADER_SUFFIX}(?P<lines>{_ENV_LINES})",
        partial(_find_in_group, find_printed_env_values, "lines"),
    ),
    Rule(["<<"], r"""<<-? ?["']?[A-Za-z][^\n]{0,200}+\n""", _classify_heredoc),
    Rule(["echo ", "printf "], _ARGUMENTS, _classify_echo),
    Rule(["sed -i"], _ARGUMENTS, _classify_sed),
    Rule(
        ["Set-Content", "Add-Content", "Out-File"],
        rf"[^\n]{{0,{_MAX_POWERSHELL_LINE_LENGTH}}}+",
        _classify_powershell_write,
    ),
]
