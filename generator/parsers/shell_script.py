"""Static evaluation of a shell script into its simple commands, with tree-sitter-bash. Nothing is executed."""

import posixpath
import re
from collections.abc import Iterator
from functools import cache, lru_cache
from itertools import pairwise
from typing import TYPE_CHECKING

from msgspec import Struct

from .shell_words import UNKNOWN, decode_escapes, expand_text, extract_here_documents, strip_wrappers

if TYPE_CHECKING:
    from tree_sitter import Node, Parser

#: The limit on a script's length without its here-documents.
_MAX_SCRIPT_LENGTH = 50_000
#: The limit on its `|` and `(` characters, in whose number the parser can take quadratic time.
_MAX_AMBIGUOUS_TOKENS = 1_500
#: The limit on visited statements, which bounds unrolled loops and inlined functions.
_MAX_STEPS = 2_000
_MAX_DEPTH = 150
_SHELLS = frozenset(("bash", "sh", "zsh", "dash"))
_SHELL_COMMAND_OPTION = re.compile(r"-[a-z]*c[a-z]*")
_OPERATORS = {"&&": "&&", "||": "||", "|": "|", "|&": "|"}
_CONDITIONAL_STATEMENTS = frozenset(("if_statement", "while_statement", "case_statement", "c_style_for_statement"))
#: The `*` of an expansion such as `${path%/*}` is no glob.
_GLOB_OR_BRACES = re.compile(r"(?<!\\)[*?](?![^{}]?\})|\{[^{}]*,[^{}]*\}")
_SPECIAL_CHARACTER = re.compile(r"[$`\\*?{]")
_UNQUOTED_PARTS = frozenset(("word", "number", "simple_expansion", "expansion"))


class OutputRedirection(Struct, frozen=True):
    """A redirection of standard output to the file `path`."""

    path: str
    is_append: bool


class ShellCommand(Struct):
    """One simple command. In each string, `UNKNOWN` stands for an expansion whose value the script does not give."""

    #: The position in the result of `parse_shell_script`.
    index: int
    #: The program and its arguments, unquoted and expanded.
    words: list[str]
    #: The base name of the program, and its arguments, without wrappers such as `env`, `timeout` and `npx`.
    program: str
    arguments: list[str]
    #: What joins it to the previous command: `&&`, `||`, `|`, or an empty string for `;` and a newline.
    operator: str
    #: The result of the preceding `cd` commands: absolute, starting with `~`, or relative to the script's directory.
    directory: str
    #: Whether it is in an `if`, `case` or `while`, in a loop over unknown values, or after `||`.
    is_conditional: bool
    #: The text of its here-document or here-string.
    input_text: str | None = None
    input_path: str | None = None
    output: OutputRedirection | None = None

    @property
    def is_group_redirection(self) -> bool:
        """Whether it only stands for the redirection of the preceding group, as in `{ a; b; } > log`."""
        return self.words == [UNKNOWN] and self.output is not None


@lru_cache(maxsize=1024)
def parse_shell_script(script: str) -> tuple[ShellCommand, ...]:
    """Return the simple commands of `script` in execution order, or none if it exceeds a limit. Do not modify them.

    Loops over literal words are unrolled, and functions and `bash -c` are inlined. Command substitutions are skipped.
    """
    evaluator = _ScriptEvaluator()
    try:
        evaluator.evaluate_script(script)
    except _LimitError:
        return ()
    return tuple(evaluator.commands)


class _LimitError(Exception):
    """The script exceeds one of this module's limits."""


@cache
def _get_parser() -> Parser:
    import tree_sitter_bash
    from tree_sitter import Language, Parser

    return Parser(Language(tree_sitter_bash.language()))


def _parse_source(source: bytes) -> Node:
    """Return the syntax tree of `source`.

    After a pipeline of three commands, the grammar can take the following lines for further arguments. Such a script
    is parsed again with a semicolon at the end of each of those lines.
    """
    root = _get_parser().parse(source).root_node
    offsets = sorted(_iter_missed_line_ends(root, source)) if source.count(b"|") > 1 else []
    if not offsets:
        return root
    parts = (source[start:end] for start, end in pairwise([0, *offsets, len(source)]))
    return _get_parser().parse(b";".join(parts)).root_node


def _iter_missed_line_ends(root: Node, source: bytes) -> Iterator[int]:
    """Yield the end offset of each word that only an unescaped line break separates from its command's next word."""
    stack = [root]
    while stack:
        node = stack.pop()
        if source.find(b"\n", node.start_byte, node.end_byte) < 0:
            continue
        children = [child for child in node.children if child.type != "comment"]
        stack += children
        if node.type in ("command", "file_redirect", "redirected_statement"):
            for child, next_child in pairwise(children):
                if b"\n" in source[child.end_byte : next_child.start_byte].replace(b"\\\n", b""):
                    yield child.end_byte


def get_node_text(node: Node | None) -> str:
    """Return the source text of the tree-sitter `node`; empty for None."""
    return (node.text or b"").decode(errors="replace") if node else ""


def _list_parts(node: Node) -> list[Node]:
    is_compound = node.type in ("concatenation", "command_name")
    return [part for child in node.children for part in _list_parts(child)] if is_compound else [node]


def _group_word_parts(nodes: list[Node]) -> list[list[Node]]:
    """Return the parts of each word in `nodes`. The grammar splits some words, such as `$a/$b/c`, into two nodes."""
    words: list[list[Node]] = []
    for node in nodes:
        if not words or words[-1][-1].end_byte != node.start_byte:
            words.append([])
        words[-1] += _list_parts(node) or [node]
    return words


def _list_destinations(redirection: Node) -> list[list[Node]]:
    return _group_word_parts(redirection.children_by_field_name("destination"))


class _ScriptEvaluator:
    """Walks a syntax tree, tracks the variables and the working directory, and collects `commands`."""

    def __init__(self) -> None:
        self.commands: list[ShellCommand] = []
        self._variables = {"HOME": "~", "TMPDIR": "/tmp"}
        self._functions: dict[str, Node] = {}
        self._here_documents: list[tuple[str, bool]] = []
        self._directory = self._previous_directory = "."
        self._operator = ""
        self._is_conditional = False
        self._step_count = self._depth = 0

    def evaluate_script(self, script: str) -> None:
        source = extract_here_documents(script, self._here_documents)
        if len(source) > _MAX_SCRIPT_LENGTH or source.count("|") + source.count("(") > _MAX_AMBIGUOUS_TOKENS:
            raise _LimitError
        self._visit(_parse_source(source.encode(errors="replace")), [])

    def _visit(self, node: Node, redirections: list[Node]) -> None:
        """Evaluate the statement `node`. The grammar puts the `redirections` of a list's last command on the list."""
        self._step_count += 1
        self._depth += 1
        if self._step_count > _MAX_STEPS or self._depth > _MAX_DEPTH:
            raise _LimitError
        match node.type:
            case "command":
                self._visit_command(node, redirections)
            case "redirected_statement":
                redirections = [child for child in node.children if child.type == "file_redirect"] + redirections
                if body := node.child_by_field_name("body"):
                    self._visit(body, redirections)
                else:
                    self._add_command([":"], redirections)
            case "variable_assignment":
                self._assign_variable(node)
            case "function_definition":
                self._functions[get_node_text(node.child_by_field_name("name"))] = node.children[-1]
            case "for_statement":
                self._visit_loop(node)
            case "list" | "pipeline" | "negated_command":
                self._visit_children(node, redirections)
            case "subshell":
                directory, variables = self._directory, dict(self._variables)
                self._visit_group(node, redirections)
                self._directory, self._variables = directory, variables
            case "test_command":
                self._add_command(["test"], [])
            case "command_substitution" | "process_substitution" | "string" | "comment":
                pass
            case _:
                self._visit_group(node, redirections)
        self._depth -= 1

    def _visit_group(self, node: Node, redirections: list[Node]) -> None:
        first_index = len(self.commands)
        self._visit_children(node, [])
        if redirections and len(self.commands) > first_index:
            # A redirection of the group receives the output of all its commands.
            self._add_command([UNKNOWN], redirections)

    def _visit_children(self, node: Node, redirections: list[Node]) -> None:
        was_conditional = self._is_conditional
        self._is_conditional |= node.type in _CONDITIONAL_STATEMENTS
        children = node.children
        for child in children:
            if child.is_named:
                self._visit(child, redirections if child is children[-1] else [])
            elif child.type in _OPERATORS:
                self._operator = _OPERATORS[child.type]
                self._is_conditional |= child.type == "||"
            elif child.type == ";":
                self._operator = ""
        if node.type == "list":
            self._operator = ""
        self._is_conditional = was_conditional

    def _visit_loop(self, node: Node) -> None:
        name = get_node_text(node.child_by_field_name("variable"))
        values = self._expand_words(node.children_by_field_name("value"))
        was_conditional = self._is_conditional
        if not values or any(UNKNOWN in value for value in values):
            values, self._is_conditional = [UNKNOWN], True
        for value in values:
            self._variables[name] = value
            self._visit(node.children[-1], [])
        self._is_conditional = was_conditional

    def _assign_variable(self, node: Node) -> None:
        value_node = node.child_by_field_name("value")
        value = self._expand_parts(_list_parts(value_node)) if value_node else ""
        if get_node_text(value_node).lstrip('"').startswith("$(mktemp"):
            value = f"/tmp/mktemp-{self._step_count}"
        is_known = not self._is_conditional and node.children[1].type == "="
        self._variables[get_node_text(node.child_by_field_name("name"))] = value if is_known else UNKNOWN

    def _visit_command(self, node: Node, redirections: list[Node]) -> None:
        redirections = [child for child in node.children if child.type == "file_redirect"] + redirections
        word_nodes = node.children_by_field_name("name") + node.children_by_field_name("argument")
        # The grammar takes the arguments after a redirection for further destinations.
        for redirection in redirections:
            word_nodes += [part for parts in _list_destinations(redirection)[1:] for part in parts]
        words = self._expand_words(word_nodes) or [":"]
        if body := self._functions.get(words[0]):
            self._variables |= {str(number): word for number, word in enumerate(words)}
            self._visit(body, redirections)
            return
        program, arguments = strip_wrappers(words)
        if program in _SHELLS and len(arguments) > 1 and _SHELL_COMMAND_OPTION.fullmatch(arguments[0]):
            directory = self._directory
            self.evaluate_script(arguments[1].replace(UNKNOWN, "${_}"))
            self._directory = directory
            return
        self._add_command(words, redirections)
        if program in ("cd", "pushd", "popd"):
            self._change_directory("-" if program == "popd" else (arguments or ["~"])[-1])

    def _change_directory(self, target: str) -> None:
        if target == "-":
            target = self._previous_directory
        else:
            target = UNKNOWN if self._is_conditional else join_path(self._directory, target)
        self._previous_directory, self._directory = self._directory, target

    def _add_command(self, words: list[str], redirections: list[Node]) -> None:
        program, arguments = strip_wrappers(words)
        command = ShellCommand(
            len(self.commands), words, program, arguments, self._operator, self._directory, self._is_conditional
        )
        for redirection in redirections:
            self._apply_redirection(command, redirection)
        self.commands.append(command)
        self._operator = ""

    def _apply_redirection(self, command: ShellCommand, node: Node) -> None:
        operator = "".join(get_node_text(child) for child in node.children if not child.is_named)
        operator = get_node_text(node.child_by_field_name("descriptor")) + operator
        destinations = _list_destinations(node)
        target = self._expand_parts(destinations[0]) if destinations else UNKNOWN
        if operator in (">", ">>", ">|", "1>", "1>>", "&>", "&>>"):
            command.output = OutputRedirection(target, is_append=operator.endswith(">>"))
        elif operator == "<":
            command.input_path = target
        elif operator == "98<":
            command.input_text = target + "\n"
        elif operator == "99<" and target.isdecimal() and len(target) < 9 and int(target) < len(self._here_documents):
            text, is_quoted = self._here_documents[int(target)]
            command.input_text = text if is_quoted else expand_text(text, self._get_variable, escapable="$`\\")

    def _expand_words(self, nodes: list[Node]) -> list[str]:
        words = []
        for parts in _group_word_parts(nodes):
            word = self._expand_parts(parts)
            is_split = len(parts) == 1 and parts[0].type in ("simple_expansion", "expansion")
            words += word.split() if is_split else [word]
        return words

    def _expand_parts(self, parts: list[Node]) -> str:
        word = unquoted_text = ""
        for part in parts:
            if part.type in _UNQUOTED_PARTS or not part.is_named:
                unquoted_text += get_node_text(part)
            else:
                word += self._expand_unquoted_text(unquoted_text) + self._expand_quoted_part(part)
                unquoted_text = ""
        return word + self._expand_unquoted_text(unquoted_text)

    def _expand_unquoted_text(self, text: str) -> str:
        if not _SPECIAL_CHARACTER.search(text):
            return text
        word = expand_text(text, self._get_variable, escapable=text)
        return word + UNKNOWN if _GLOB_OR_BRACES.search(text) else word

    def _expand_quoted_part(self, node: Node) -> str:
        text = get_node_text(node)
        match node.type:
            case "raw_string":
                return text[1:-1]
            case "ansi_c_string":
                return decode_escapes(text[2:-1])
            case "string":
                return expand_text(text[1:-1], self._get_variable, escapable='$`\\"')
        return UNKNOWN

    def _get_variable(self, name: str) -> str:
        if name == "PWD" and self._directory.startswith(("/", "~")):
            return self._directory
        return self._variables.get(name, UNKNOWN)


def join_path(directory: str, path: str) -> str:
    """Return `path` resolved against `directory`, as a shell would. The result is `UNKNOWN` if it depends on one."""
    joined_path = path if path.startswith("~") else posixpath.join(directory, path)
    return UNKNOWN if UNKNOWN in joined_path else posixpath.normpath(joined_path)
