"""The lexical parts of shell evaluation: here-documents, expansions, escapes and wrapper programs."""

import re
from collections.abc import Callable

#: Stands for text that is not known without running the script. No command line can contain this character.
UNKNOWN = "\0"

#: A longer result of an expansion is unknown, so that repeated doubling of a variable cannot exhaust memory.
_MAX_VARIABLE_LENGTH = 20_000
_HERE_DOCUMENT_TOKEN = re.compile(
    r"""
      \\. | '[^']*+' | "(?:[^"\\$]++|\\.|\$(?!\())*+" | (?<!\S)\#[^\n]*+    # Text in which `<<` is no operator.
    | (?P<string><<<)
    | <<(?P<dash>-?)[ \t]*+(?P<quote>['"\\]?)(?P<delimiter>[A-Za-z_][\w.-]*+)['"]?
    | (?P<newline>\n)
    """,
    re.VERBOSE | re.DOTALL,
)
_EXPANSION = re.compile(
    r"\\(.)|\$\{(\w+)(?:%%?[^}$*?\[\\]\*|##?\*[^}$*?\[\\])?\}|\$([A-Za-z_]\w*|\d)|\$\([^)]*+\)*|\$\{[^}]*+\}?|\$[@*#?$!]|`[^`]*+`?",
    re.S,
)
_ESCAPE = re.compile(r"\\(x[0-9a-fA-F]{2}|u[0-9a-fA-F]{4}|[0-7]{1,3}|.)", re.S)
_ESCAPED_CHARACTERS = {"n": "\n", "t": "\t", "r": "\r", "e": "\x1b", "\\": "\\", "'": "'", '"': '"', "`": "`"}
_ASSIGNMENT_OR_DURATION = re.compile(r"\w+=|[\d.]+[smh]?$")
#: The options of `time`, `env` and `uv run` whose value is the next word.
_OPTIONS_WITH_VALUE = frozenset(("-f", "--format", "-u", "--with", "--project", "--python", "--extra"))
#: The programs that run their arguments as a command, each with the subcommands for which it does so.
_WRAPPERS: dict[str, tuple[str, ...]] = {
    **dict.fromkeys(("env", "sudo", "time", "timeout", "nice", "nohup", "command", "exec", "npx", "bunx", "uvx"), ()),
    **dict.fromkeys(("uv", "poetry", "pipenv", "pdm", "hatch"), ("run",)),
    **dict.fromkeys(("pnpm", "npm", "yarn", "bundle"), ("exec", "dlx")),
    **dict.fromkeys(("mise", "fnm"), ("exec", "x")),
    "corepack": (),
}


def extract_here_documents(script: str, documents: list[tuple[str, bool]]) -> str:
    """Return `script` without its here-documents, and append each one's text and whether it is quoted to `documents`.

    A here-document becomes the redirection `99< INDEX`, and a here-string becomes `98< WORD`. tree-sitter-bash
    misparses most lines that continue after either operator.
    """
    if "<<" not in script:
        return script
    parts: list[str] = []
    pending_operators: list[re.Match[str]] = []
    copied_offset = offset = 0
    while token := _HERE_DOCUMENT_TOKEN.search(script, offset):
        offset = token.end()
        if token["string"] or token["delimiter"]:
            redirection = " 98< " if token["string"] else f" 99< {len(documents) + len(pending_operators)} "
            parts += [script[copied_offset : token.start()], redirection]
            copied_offset = offset
            if token["delimiter"]:
                pending_operators.append(token)
        elif token["newline"] and pending_operators:
            parts.append(script[copied_offset:offset])
            for operator in pending_operators:
                text, offset = _read_here_document(script, offset, operator)
                documents.append((text, bool(operator["quote"])))
            copied_offset, pending_operators = offset, []
    return "".join(parts) + script[copied_offset:]


def expand_text(text: str, get_variable: Callable[[str], str], *, escapable: str) -> str:
    """Return `text` with its variables expanded. A backslash quotes only a newline and the `escapable` characters."""
    if "$" not in text and "\\" not in text and "`" not in text:
        return text

    def expand_match(match: re.Match[str]) -> str:
        if match[1] == "\n":
            return ""
        if match[1]:
            return match[1] if match[1] in escapable else match[0]
        name = match[2] or match[3]
        value = get_variable(name) if name else UNKNOWN
        if match[2] and (operation := match[0][len(name) + 2 : -1]):
            value = _trim_at_separator(value, operation)
        is_too_long = len(value) * variable_count > _MAX_VARIABLE_LENGTH
        return UNKNOWN if is_too_long else value

    variable_count = text.count("$")
    return _EXPANSION.sub(expand_match, text)


def decode_escapes(text: str) -> str:
    """Return `text` with its C-style backslash escapes decoded. An unrecognized escape is kept."""

    def decode_match(match: re.Match[str]) -> str:
        escape = match[1]
        if escape[0] in "01234567":
            return chr(int(escape, 8))
        if len(escape) > 1:
            return chr(int(escape[1:], 16)).encode(errors="replace").decode()
        return _ESCAPED_CHARACTERS.get(escape, match[0])

    return _ESCAPE.sub(decode_match, text)


def strip_wrappers(words: list[str]) -> tuple[str, list[str]]:
    """Return the base name of the program that the command `words` finally runs, and that program's arguments."""
    index = 0
    while (subcommands := _WRAPPERS.get(words[index].rpartition("/")[2])) is not None:
        next_index = index + 1
        if subcommands:
            if next_index == len(words) or words[next_index] not in subcommands:
                break
            next_index += 1
        while next_index < len(words) and _is_wrapper_argument(words[next_index], words[index]):
            next_index += 2 if words[next_index] in _OPTIONS_WITH_VALUE else 1
        if next_index >= len(words):
            break
        index = next_index
    return words[index].rpartition("/")[2], words[index + 1 :]


def _trim_at_separator(value: str, operation: str) -> str:
    """Return `value` after an `operation` such as `%%:*` or `#*/`, which cuts it at a one-character separator."""
    separator = operation[-2] if operation[0] == "%" else operation[-1]
    if UNKNOWN in value or separator not in value:
        return UNKNOWN if UNKNOWN in value else value
    is_longest = len(operation) == 4
    if operation[0] == "%":
        return (value.partition(separator) if is_longest else value.rpartition(separator))[0]
    return (value.rpartition(separator) if is_longest else value.partition(separator))[2]


def _is_wrapper_argument(word: str, wrapper: str) -> bool:
    is_tool_version = wrapper.endswith("mise") and "@" in word
    return word.startswith("-") or is_tool_version or _ASSIGNMENT_OR_DURATION.match(word) is not None


def _read_here_document(script: str, offset: int, operator: re.Match[str]) -> tuple[str, int]:
    """Return the text of the here-document of `operator` that starts at `offset`, and the offset after its end."""
    lines = []
    while offset < len(script):
        line_end = script.find("\n", offset) + 1 or len(script)
        line = script[offset:line_end].lstrip("\t" if operator["dash"] else "")
        offset = line_end
        if line.rstrip("\r\n") == operator["delimiter"]:
            break
        lines.append(line)
    return "".join(lines), offset
