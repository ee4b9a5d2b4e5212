"""Formatters and generators, which rewrite files without showing the text, and the files that each can change."""

import re
from typing import NamedTuple

from ..shell_words import UNKNOWN


class GeneratorScope(NamedTuple):
    """The files that one command can rewrite."""

    #: Files and directories, relative to the command's directory.
    paths: list[str]
    #: The endings of the files' names; empty for any file.
    suffixes: tuple[str, ...]


_MAX_ARGUMENTS = 20
#: The formatters, whose operands are paths.
_FORMATTER_COMMAND = re.compile(
    r"""
      (?:black|isort|rustfmt|oxfmt|swiftformat|ruff\ format)\b
    | (?:gofmt|gofumpt|goimports|shfmt|prettier|clang-format|autopep8|yapf)\ (?:\S+\ )*?-[wi](?:\ |$)
    | (?:prettier|biome|eslint|oxlint|ruff|golangci-lint|stylelint|rubocop)\ (?:\S+\ )*?--(?:write|fix)\b
    """,
    re.VERBOSE,
)
#: The generators and the tasks, which can rewrite any file below their directory.
_GENERATOR_COMMAND = re.compile(
    r"""
      (?:protoc|pre-commit\ run|buf\ generate|sqlc\ generate)\b | cargo\ (?:\S+\ )*?--fix\b
    | (?:go|cargo|deno|mix|dotnet|terraform|dprint|golangci-lint|make|just|task|mise|npm|pnpm|yarn|bun|node)
      \ (?:run\ |--run\ |\+\S+\ )?(?:(?:lint|check|format)[:-])?(?:fmt|format|fix|write|generate|codegen)(?:\ |$)
    """,
    re.VERBOSE,
)
#: By program, the endings of the only files that it rewrites.
_SUFFIXES_BY_PROGRAM = {
    **dict.fromkeys(("gofmt", "gofumpt", "goimports", "golangci-lint"), (".go",)),
    **dict.fromkeys(("black", "isort", "ruff", "autopep8", "yapf"), (".py", ".pyi", ".ipynb")),
    **dict.fromkeys(("rustfmt", "cargo"), (".rs",)),
}
_OPTIONS_WITH_PATH = frozenset(("-c", "--config", "--config-path", "--ignore-path", "--exclude", "-local"))


def find_generator_scope(program: str, arguments: list[str]) -> GeneratorScope | None:
    """Return the files that `program` can rewrite with `arguments`, or None if it is no formatter or generator."""
    command = " ".join([program, *arguments[:_MAX_ARGUMENTS]])
    suffixes = _SUFFIXES_BY_PROGRAM.get(program, ())
    if _FORMATTER_COMMAND.match(command):
        return GeneratorScope(_list_operand_paths(arguments) or ["."], suffixes)
    return GeneratorScope(["."], suffixes) if _GENERATOR_COMMAND.match(command) else None


def _list_operand_paths(arguments: list[str]) -> list[str]:
    """Return the paths among a formatter's `arguments`. A pattern or an unknown word stands for its directory."""
    paths = []
    for previous, word in zip(["", *arguments], arguments, strict=False):
        is_subcommand = not previous and word in ("format", "check", "lint", "run")
        if not (is_subcommand or word.startswith(("-", "!")) or previous in _OPTIONS_WITH_PATH):
            prefix, *pattern = re.split(rf"[{UNKNOWN}*?{{]|\.\.\.", word, maxsplit=1)
            paths.append((prefix.rpartition("/")[0] or ".") if pattern else word)
    return paths
