"""The recognizer of (name, value) pairs: assignments, mappings, headers, flags, defaults, calls, markup and prose.

One pattern matches a name, any separator in `_SYNTAXES`, and a value. The syntax only determines the `Binding`;
`decision` decides whether the value is a secret.
"""

import re
import string
from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache, partial
from typing import NamedTuple

from ..masks import Detector, SecretMatch
from .base import Rule, build_anchors, compile_regex, get_case_variants, search_before
from .decision import Binding, Pair, find_pair_secrets
from .names import PASSWORD, NameStrength, SecretName, ValueFormat, classify_name, is_qualifier
from .values import is_scrambled, is_word_sequence, split_words

#: A quote, also when escaped for a JSON string or for HTML.
_QUOTE = r"""(?:\\{0,7}["'`]|&quot;)"""
#: String prefixes and constructors that leave a string literal a constant.
_STRING_WRAPPER = r"(?:[bru]|(?<==)\{|(?:Some|Secret|SecretStr|String::from|\[\]byte|Buffer\.from)\()?"
_QUOTED_VALUE = rf"{_STRING_WRAPPER}(?P<quote>{_QUOTE})(?=(?P<quoted>(?:(?!(?P=quote))(?:\\.|[^\n…]))*+))"
#: `;`, `&`, `,` and `<` end an unquoted value only if another assignment, a call or a space follows.
_BARE_CHARACTER = r"""(?:[^\s"'`\\;&,<…\x00-\x1f]|[;&,<](?!(?:amp;)?[\w. -]{1,40}=|[\w.$]{1,40}[:(]|[\s"'`\\&/]|\Z))"""
_BARE_VALUE = rf"(?=(?P<bare>{_BARE_CHARACTER}++))(?:(?={_BARE_CHARACTER}{{120}})(?P=bare))?"
#: A quoted or unquoted value. It can contain another pair, so only a long unquoted one is consumed.
VALUE = f"(?:{_QUOTED_VALUE}|{_BARE_VALUE})"

#: A line break, then the next line's number, diff marker and indentation.
_LINE_BREAK = r"(?:\r?\n|\\n)[ ]{0,9}(?:\d{1,7}[→\t:-])?[+-]?[ \t]{0,40}+"
#: The text before the first key of a line: grep's file name, a line number, a diff or list marker, and indentation.
_LINE_START = r"""(?mx)
    (?:^|(?<=\\n)) (?:\S+\.(?:ya?ml|ini|cfg|conf|properties)[:-])? [ \t+-]*+ (?:\d+(?:[→\t:-]|\\t) [ \t+-]*+)? \Z
"""
_LABEL_START = r"(?m)(?:^[ \t*-]*+|\*\*)[A-Z]\w* (?:\w+ )?\Z"
_LINE_END = r"(?=[ \t]+#|[ \t]*\r?$|\\[nr])"
_REST_OF_LINE = rf"""(?m)(?:[^\s"'`\\…]|\\(?![nr"])){{1,200}}+(?<![,;]){_LINE_END}"""
_UNQUOTED_PASSPHRASE = rf"(?m)[a-z]{{2,15}}(?: [a-z]{{2,15}}){{2,23}}+{_LINE_END}"
_INI_SECTION = r"(?m)^(?: *\d+[→\t])?\[[\w .:\"-]{1,60}\]\r?$|\.(?:ini|cfg|conf|properties)[:-][\d:-]*\Z"
#: The next word is quoted, or has a digit or a symbol. Other words of a sentence need no Python call.
_UNUSUAL_WORD_AHEAD = r"""(?=[^\s\d!@#$%^"'`]{0,40}+(?:[\d!@#$%^]|(?<![\w.,)])["'`]))"""
_DEFAULT_OPERATOR = r"(?:\|\||\?\?|\?:|or)"
#: After a first value, another value of the same name: the new one in a Terraform plan or on the next line of a diff.
_REPLACEMENT = rf"{_QUOTE}?(?: -> |{_LINE_BREAK}value: ){VALUE}"
#: The default in a value that is code: `env.A || "b"`, `getenv("A", "b")`, `Field(default="b")` or `${A:-b}`.
_DEFAULT_IN_CODE = rf"""(?x)
    (?: (?: [\w.?\[\]()"']{{1,100}}+\ {_DEFAULT_OPERATOR}\ ){{1,3}}(?={_QUOTE})
      | [\w.]{{0,40}}(?i:env|get|fetch)\({_QUOTE}[\w.-]{{1,80}}{_QUOTE},\ ?(?={_QUOTE})
      | [\w.]{{1,40}}\(default=(?={_QUOTE})
      | (?P<expansion>\$\{{\w{{1,80}}:?[-=]) ) {VALUE}
"""
#: In a help text or a sentence, the word after a flag: `--password TEXT`, `--password is`.
_WORD_AFTER_FLAG = r"(?:[A-Z_-]+|is|to|and|or|the|for|in|if|with|was|when|flags?|options?|arguments?)\Z"
_ACCESSOR_CALL = rf"(?i)(?:get|set|env|fetch|put|add|define|config|header|property|default)\w{{0,20}}\({_QUOTE}\Z"
_NAME_CHARACTERS = string.ascii_letters + string.digits + "_.-"
_MAX_NAME_PREFIX_LENGTH = 60
_MAX_LABEL_LENGTH = 100


class _Candidate(NamedTuple):
    """A match of the pair pattern whose name denotes a secret."""

    match: re.Match[str]
    #: The complete name, which can start before the match, and its offset.
    raw_name: str
    name_start: int
    name: SecretName

    @property
    def value(self) -> str:
        start, end = get_value_span(self.match)
        return self.match.string[start:end]

    @property
    def is_quoted(self) -> bool:
        return self.match["bare"] is None

    @property
    def preceding_character(self) -> str:
        return self.match.string[max(self.name_start - 1, 0) : self.name_start]

    def is_preceded_by(self, pattern: str) -> bool:
        return search_before(pattern, self.match.string, self.name_start, 80) is not None

    def bind(self, binding: Binding, max_strength: NameStrength = NameStrength.CERTAIN) -> Pair:
        if binding is Binding.PROSE and self.raw_name in ("secret", "Secret"):
            # In a sentence, the word after `secret` is mostly the name of the secret.
            max_strength = min(max_strength, NameStrength.LIKELY)
        return Pair(self.name.limit_strength(max_strength), binding, *get_value_span(self.match))


def get_value_span(match: re.Match[str]) -> tuple[int, int]:
    """Return the range of the `VALUE` in `match`, without the brackets and punctuation that follow an unquoted one."""
    if match["bare"] is None:
        return match.span("quoted")
    # A URL in a Markdown image inside a link is followed by the link's target.
    value = match["bare"].partition(")](")[0] or match["bare"]
    if value[-1].isalnum():
        return match.start("bare"), match.start("bare") + len(value)
    closing_brackets = "".join(closing for opening, closing in ("()", "[]", "{}", "<>") if opening not in value)
    return match.start("bare"), match.start("bare") + len(value.removesuffix("**").rstrip(closing_brackets + ".:"))


def _read_literal(candidate: _Candidate) -> Pair:
    return candidate.bind(Binding.LITERAL)


def _read_default(candidate: _Candidate) -> Pair:
    # In Markdown, "`name` or `other`" lists two names.
    is_markdown = candidate.match["default"].startswith(("` or", "`) or"))
    return candidate.bind(Binding.PROSE if is_markdown else Binding.LITERAL)


def _read_keyed_value(candidate: _Candidate) -> Pair:
    is_literal = candidate.is_quoted or candidate.match["value_key"] == "value"
    return candidate.bind(Binding.LITERAL if is_literal else Binding.EXPRESSION)


def _read_assignment(candidate: _Candidate) -> Pair | None:
    match, raw_name = candidate.match, candidate.raw_name
    operator = match["operator"]
    if operator == ":":
        if candidate.is_preceded_by(r"\$\{\Z"):
            return _read_expansion(candidate)
        if candidate.is_preceded_by(r"\? [\"']\Z") and match.string[match.start("operator") - 1] == " ":
            # The two branches of a conditional expression.
            return candidate.bind(Binding.PROSE)
        if raw_name.startswith("--") and candidate.value.startswith("#"):
            # A color in a CSS custom property, such as `--pass`.
            return None
        if candidate.preceding_character in ("/", "!") and not candidate.is_quoted and not match["space"]:
            # A file's name in a line of grep's output, or an excluded cipher such as `!PSK:`.
            return None
        if match["quote"] in (None, "`") and _is_in_sentence(candidate):
            return candidate.bind(Binding.PROSE)
    elif operator == "=" and raw_name in ("Pwd", "PWD"):
        if candidate.value.startswith("/") and not candidate.is_preceded_by(r"; ?\Z"):
            # The working directory, in the output of `env`.
            return None
        # A connection string. Elsewhere `pwd` is more often the working directory.
        candidate = candidate._replace(name=PASSWORD)
    if candidate.is_quoted:
        return candidate.bind(Binding.LITERAL)
    if operator == "=" and not match["space"] and match.string[match.start("operator") - 1] != " ":
        return _read_shell_assignment(candidate)
    return _read_config_line(candidate) or candidate.bind(Binding.EXPRESSION)


def _is_in_sentence(candidate: _Candidate) -> bool:
    """Return whether words precede the name, other than those of a short label such as `**Staging password:**`."""
    return candidate.is_preceded_by(r"[^\W_] \Z") and not candidate.is_preceded_by(_LABEL_START)


def _read_shell_assignment(candidate: _Candidate) -> Pair:
    """Read an unquoted `name=value`: a variable, an option, a query, a connection string or a keyword argument."""
    text, raw_name, value = candidate.match.string, candidate.raw_name, candidate.match["bare"]
    pair = candidate.bind(Binding.LITERAL)
    if raw_name.isupper() and candidate.is_preceded_by(_LINE_START):
        # In the output of `printenv`, no punctuation ends the value.
        line = compile_regex(_REST_OF_LINE).match(text, pair.start)
        if line and is_scrambled(line[0]):
            return pair._replace(end=line.end())
    if compile_regex(r"[\w.]*[(\[{]").match(value) and not is_scrambled(value):
        return candidate.bind(Binding.EXPRESSION)
    if raw_name.isupper() or raw_name[0] == "-" or candidate.preceding_character in ("?", "&"):
        return pair
    # `connect(password=word)` passes a variable.
    is_argument = not raw_name[0].isupper() and text[pair.end : pair.end + 1] in (",", ")", ";", "}", "…")
    if is_argument or "." in value:
        return _read_config_line(candidate) or candidate.bind(Binding.EXPRESSION)
    return pair


def _read_config_line(candidate: _Candidate) -> Pair | None:
    """Read an unquoted pair that fills a line of YAML or INI, or a quoted HTTP header. Return None for any other."""
    match, raw_name = candidate.match, candidate.raw_name
    text, start = match.string, match.start("bare")
    is_mapping = match["operator"] == ":" and bool(match["space"])
    if is_mapping and "-" in raw_name and candidate.preceding_character in ("'", '"'):
        return candidate.bind(Binding.CONFIG)
    if not is_mapping and match["operator"] != "=":
        return None
    line = compile_regex(_REST_OF_LINE).match(text, start)
    if not line and candidate.name.kind == "password":
        line = compile_regex(_UNQUOTED_PASSPHRASE).match(text, start)
    if not line or not candidate.is_preceded_by(_LINE_START):
        return None
    if not raw_name.isupper() and compile_regex(r"[a-z]+(?:[A-Z][a-z]+)+").fullmatch(line[0]):
        # A variable as the last property of an object.
        return None
    is_identifier = line[0].isidentifier()
    if not is_mapping and is_identifier and not search_before(_INI_SECTION, text, candidate.name_start, 1000):
        # Outside an INI section, `password = word` assigns a variable.
        return None
    return Pair(candidate.name, Binding.CONFIG, start, line.end())


def _read_expansion(candidate: _Candidate) -> Pair | None:
    """Read the default in a shell's `${NAME:-value}` or Spring's `${name:value}`."""
    default = compile_regex(r"-?(?P<value>(?![+?\d])[^\s{}]{1,200}|(?<=-)\d[^\s{}]{0,200})\}")
    match = default.match(candidate.match.string, candidate.match.end("operator"))
    if not match:
        return None
    start, end = match.span("value")
    quote_length = match["value"][0] in "\"'"
    return Pair(candidate.name, Binding.LITERAL, start + quote_length, end - quote_length)


def _read_argument(candidate: _Candidate) -> Pair | None:
    """Read `"name", "value"`: two arguments of a call, or two items of a list."""
    match = candidate.match
    if candidate.raw_name.startswith("-"):
        return _read_flag(candidate)
    if "\n" in match["argument"] or match.string.startswith('":', match.end("quoted")):
        # The next item of a list, or the next key of an object.
        return None
    if candidate.is_preceded_by(rf"\({_QUOTE}\Z" if candidate.raw_name.isupper() else _ACCESSOR_CALL):
        return candidate.bind(Binding.LITERAL)
    is_list_item = candidate.is_preceded_by(rf"(?:{_QUOTE},\s*|\n\s*){_QUOTE}\Z")
    return candidate.bind(Binding.PROSE, NameStrength.POSSIBLE if is_list_item else NameStrength.CERTAIN)


def _read_call(candidate: _Candidate) -> Pair:
    """Read `name("value")`."""
    is_setter = compile_regex(r"(?:.*\.)?(?:[Ss]et|[Ww]ith)[A-Z_]").match(candidate.raw_name)
    if is_setter and compile_regex(rf"{_QUOTE}\)").match(candidate.match.string, candidate.match.end("quoted")):
        return candidate.bind(Binding.LITERAL)
    # `hashPassword` takes a password, but `getSecret` and `createToken` take a name.
    is_password = candidate.name.kind == "password"
    return candidate.bind(Binding.PROSE, NameStrength.CERTAIN if is_password else NameStrength.POSSIBLE)


def _read_flag(candidate: _Candidate) -> Pair | None:
    """Read `--name value`."""
    value = candidate.value
    if value.startswith("-"):
        return None
    if value.isalpha() and len(candidate.match["next_word"] or "") > 2 and candidate.is_preceded_by(r"-\w, \Z"):
        # The description in a help text.
        return None
    # A secret manager's `--secret` takes the name of one.
    is_secret_name = candidate.raw_name == "--secret" and candidate.is_preceded_by(r"gcloud secrets [^\n]*\Z")
    if is_secret_name or compile_regex(r"-*(?:no|ask|with|use|show)-").match(candidate.raw_name):
        return candidate.bind(Binding.PROSE, NameStrength.POSSIBLE)
    is_word = compile_regex(_WORD_AFTER_FLAG).match(value) or (value.isalpha() and candidate.name.kind != "password")
    return candidate.bind(Binding.EXPRESSION if is_word and not candidate.is_quoted else Binding.LITERAL)


def _read_prose(candidate: _Candidate) -> Pair | None:
    """Read a value that follows its name in a sentence or in a table row."""
    if candidate.name.value_format in (ValueFormat.AUTHORIZATION_HEADER, ValueFormat.COOKIE_HEADER):
        return None
    # `/etc/passwd` and the next word, or a Markdown link.
    if not candidate.is_quoted and (candidate.preceding_character == "/" or "](" in candidate.value[:200]):
        return None
    return candidate.bind(Binding.PROSE)


def _read_next_word(candidate: _Candidate) -> Pair | None:
    """Read a value that only white space separates from its name."""
    if candidate.raw_name.startswith("-"):
        return _read_flag(candidate)
    if "\n" in candidate.match["next_word"]:
        return None
    if candidate.raw_name == "PASSWORD" and candidate.match["quote"] == "'":
        # SQL.
        return candidate.bind(Binding.LITERAL)
    if candidate.name.kind != "password" and _is_next_name(candidate):
        return None
    return _read_prose(candidate)


def _is_next_name(candidate: _Candidate) -> bool:
    """Return whether one space separates two names, as in `put API_KEY worker-2`, and no command sets the first."""
    if candidate.match["next_word"] != " " or candidate.is_preceded_by(r"(?:set|add)\w*(?: -[\w-]+)* \Z"):
        return False
    is_name = compile_regex(r"[a-z][a-z\d_./:*-]+|[A-Z][A-Z\d_]+").fullmatch(candidate.value)
    return bool(is_name) and is_word_sequence(candidate.value.rstrip("*"))


class _Syntax(NamedTuple):
    #: The verbose pattern for the text between the name and the value.
    separator: str
    read_pair: Callable[[_Candidate], Pair | None]


#: By the name of its group in the pair pattern, in order of precedence.
_SYNTAXES = {
    # `name: DB_PASSWORD`, then `value:` on a later line or in the next attribute.
    "keyed_value": _Syntax(
        rf"""{_QUOTE}?(?:,|\ \{{)?(?:{_LINE_BREAK}(?:type|description|sensitive)\ [^\n]{{1,200}}+){{0,3}}
        (?:{_LINE_BREAK}|[ \t]{{1,40}}|(?<=,)){_QUOTE}?(?:Parameter)?(?P<value_key>[Vv]alue|content|default){_QUOTE}?
        (?::|\ {{0,20}}=)\ ?""",
        _read_keyed_value,
    ),
    # `env.NAME || "value"`, `var("NAME").unwrap_or("value")`, `fetch("NAME") { "value" }`,
    # and `getByLabel("name").fill("value")`
    "default": _Syntax(
        rf"""(?: {_QUOTE}?[)\]]?\ {_DEFAULT_OPERATOR}(?:\ |{_LINE_BREAK})
          | {_QUOTE}\)(?:\ \{{\ |\.(?:unwrap_or|unwrap_or_else|orElse)\((?:\|_?\|\ )?)
          | [\]'"}}\ ]{{1,4}}\)\.(?:fill|type)\( ) (?={_QUOTE})""",
        _read_default,
    ),
    # `name = value`, `"name": value`, `name: str = value`, `**name:** value`, `${name:-value}` and YAML's `name: |`
    "assignment": _Syntax(
        rf"""(?:{_QUOTE}|\*\*)?\[?\]?(?:(?::\ ?|\ )[&\w.\[\]|]{{3,20}}(?=\ =\ ))?[ \t]{{0,40}}
        (?P<operator>:=|=>|\?=|=(?![=~])|:(?!:)|%3D)(?:\*\*|\ [|>]-?\n|(?<==)(?:\ \()?{_LINE_BREAK}(?=["']))?
        (?P<space>[ \t]{{0,40}})""",
        _read_assignment,
    ),
    # `getenv("name", "value")`
    "argument": _Syntax(rf"{_QUOTE},(?:{_LINE_BREAK}|\ )?(?={_QUOTE})", _read_argument),
    # `setName("value")`
    "call": _Syntax(rf"\((?={_QUOTE})", _read_call),
    # `<name>value</name>`, and `<key>name</key><string>value</string>` in a property list.
    "element": _Syntax(r"(?:>|</key>\s{0,40}<string>)(?=[^<>\s]{1,200}</)", _read_literal),
    # `the name is value`, `name for user: value`, `name == "value"` and `| name | value |`
    "prose": _Syntax(
        rf"""(?: `?\ (?:(?:is|was)(?:\ now|\ set\ to)?:?|to)[ ]
          | `?\ (?:(?:is\ |was\ )?[a-z]{{2,10}}ed\ )?for\ [\w@.'-]{{1,60}}(?::|\ is)[ ]
          | \ [=!]==?\ (?={_QUOTE})
          | (?:`|\*\*)?\ {{1,40}}[|│]\ (?=\S{{1,200}}+\ *(?:[|│]|\n|\Z)) ) {_UNUSUAL_WORD_AHEAD}""",
        _read_prose,
    ),
    # `--name value`, also as two lines of a list, and `PASSWORD 'value'`
    "next_word": _Syntax(
        rf"(?(compound)(?:[ \t]{{1,20}}|\n(?:\ {{0,40}}-\ )?)|[ \t]{{1,20}}{_UNUSUAL_WORD_AHEAD})", _read_next_word
    ),
}
_SEPARATOR = "|".join(f"(?P<{group}>{syntax.separator})" for group, syntax in _SYNTAXES.items())
_TEST_VERDICT = r"""(?:(?<![\w{-])|(?<=\\[nt]))PASS:(?! ?["'])"""
#: `compound` matches if the name starts before its anchor, as that of every flag does.
_PAIR = rf"(?!{_TEST_VERDICT})(?P<compound>(?<=[\w-])|(?=[_-]))?+(?P<name>[\w.-][\w-]{{0,48}}+)(?x:{_SEPARATOR}){VALUE}"


def _classify_pair(match: re.Match[str]) -> Iterator[SecretMatch]:
    candidate = _build_candidate(match)
    if candidate is None:
        return
    syntax = next(syntax for group, syntax in _SYNTAXES.items() if match[group] is not None)
    pair = syntax.read_pair(candidate)
    if pair is None:
        return
    text = match.string
    is_label = _repeats_name(candidate.raw_name, text[pair.start : min(pair.end, pair.start + _MAX_LABEL_LENGTH)])
    secrets = [] if is_label else list(find_pair_secrets(text, pair))
    yield from secrets
    if secrets:
        alternative = compile_regex(_REPLACEMENT).match(text, pair.end)
    else:
        alternative = compile_regex(_DEFAULT_IN_CODE).match(text, pair.start) if match["assignment"] else None
    if alternative:
        yield from find_pair_secrets(text, Pair(pair.name, Binding.LITERAL, *get_value_span(alternative)))


def _repeats_name(name: str, value: str) -> bool:
    """Return whether `value` only spells `name` in another way, as in `KilnApiSecret => "kiln_api_secret"`."""
    if not compile_regex(r"[A-Za-z]+(?:[ _-][A-Za-z]+)+").fullmatch(value):
        return False
    return split_words(value) == split_words(name.rpartition(".")[2])


def _build_candidate(match: re.Match[str]) -> _Candidate | None:
    """Extend the name in `match` to the left of its anchor, and return None if it does not denote a secret."""
    text, anchor_start = match.string, match.start()
    prefix = text[max(anchor_start - _MAX_NAME_PREFIX_LENGTH, 0) : anchor_start]
    name_start = anchor_start - len(prefix) + len(prefix.rstrip(_NAME_CHARACTERS))
    if text[name_start - 1 : name_start + 1] in (r"\n", r"\t"):
        name_start += 1
    raw_name = text[name_start : match.end("name")]
    # Prose writes a name with a space, as in `API key`.
    is_after_space = raw_name.isalpha() and text.endswith(" ", 0, name_start)
    previous_word = search_before(r"\b([A-Za-z]{2,12}) \Z", text, name_start, 14) if is_after_space else None
    if previous_word and is_qualifier(previous_word[1], raw_name):
        name_start, raw_name = previous_word.start(), previous_word[0] + raw_name
    name = classify_name(raw_name)
    if name is None or raw_name.lower() == "1password" or text.endswith("[masked:", 0, name_start):
        return None
    return _Candidate(match, raw_name, name_start, name)


@lru_cache(4096)
def get_value_detectors(key: str) -> Sequence[Detector]:
    """Return the detectors for the string under `key`, which is a JSON key or the name of an argument or attribute."""
    name = classify_name(key)
    return (partial(_find_in_whole_value, name),) if name else ()


def _find_in_whole_value(name: SecretName, text: str) -> Iterator[SecretMatch]:
    if "\n" not in text or name.value_format in (ValueFormat.AUTHORIZATION_HEADER, ValueFormat.COOKIE_HEADER):
        yield from find_pair_secrets(text, Pair(name, Binding.LITERAL, 0, len(text)))


_RARE_KEYWORDS = ("password", "passwd", "passphrase", "passcode", "secret", "credential", "authorization", "cookie")
#: These occur inside many words, so they are anchors only together with a character that can end a name.
_SHORT_KEYWORDS = [
    *get_case_variants("pass", "pwd", "psk", "auth", "creds", "jwt"),
    *("_pw", "_PW", "_PAT", "sig", "-Signature"),
]
_COMMON_KEYWORDS = [*get_case_variants("token"), "Key", "KEY", "_key", "-key", ".key", "ikey", "skey", "tkey", "ekey"]
_ANCHORS = [
    *get_case_variants(*_RARE_KEYWORDS),
    *(keyword + suffix for keyword in _SHORT_KEYWORDS for suffix in ("=", ":", " =", '"', "'", "\\", ">", " |", " ?")),
    *(keyword + suffix for keyword in _COMMON_KEYWORDS for suffix in "=: \"'\\>`*\n\t(&"),
    *(
        "TOKEN_",
        "KEY_",
        "API_KEYS",
        "api_key_",
        "KEY</",
        "Key</",
        "token%3D",
        "_key%3D",
        "_key_base",
        "-pass ",
        "-auth ",
    ),
    *(keyword + suffix for keyword in ("_pass", "_PASS", "_PWD", "_AUTH", "Pass", "Pwd") for suffix in " \n(_"),
    *("key:", "key is", "key =", "key |", "key*", "-pwd ", "_SALT", "ogin: "),
    *("_session=", "_gitlab_session", "SESSID=", "SESSIONID=", ".sid="),
]

#: A shell's `${NAME-value}`. The pair pattern would read its dash as a part of the name.
_UNSET_DEFAULT = r"""\$\{(?P<name>[A-Z][A-Z0-9_]{1,80}+)-["']?(?P<value>[^\s{}"']{1,200}+)["']?\}"""
#: A form field, as the tools that fill in several fields at once describe it.
_FORM_FIELD = r"""[^"\n]{0,60}",[^{}\n]{0,200}?"(?:value|text)": ?"(?P<value>(?:[^"\\\n]|\\.){4,200})\""""
_FORM_FIELD_LABEL = r'"(?:name|element|selector|label)": ?"[^"\n]{0,60}\Z'


def _classify_form_field(match: re.Match[str]) -> Iterator[SecretMatch]:
    if search_before(_FORM_FIELD_LABEL, match.string, match.start(), 80):
        yield from find_pair_secrets(match.string, Pair(PASSWORD, Binding.LITERAL, *match.span("value")))


def _classify_unset_default(match: re.Match[str]) -> Iterator[SecretMatch]:
    if name := classify_name(match["name"]):
        yield from find_pair_secrets(match.string, Pair(name, Binding.LITERAL, *match.span("value")))


RULES = [
    Rule(_ANCHORS, _PAIR, _classify_pair),
    Rule(build_anchors("${", string.ascii_uppercase), _UNSET_DEFAULT, _classify_unset_default),
    Rule(get_case_variants("password"), _FORM_FIELD, _classify_form_field),
]
