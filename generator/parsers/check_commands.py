"""The commands of a shell script that run checks, with what the script does to their output and exit status."""

import posixpath
import re
from functools import cache
from itertools import pairwise

from msgspec import Struct

from .check_tools import CHECK_TOOLS, TASK_RUNNER, CheckKind, CheckTool
from .shell_script import ShellCommand, parse_shell_script
from .shell_words import UNKNOWN

_MAX_COMMAND_LENGTH = 500
#: Bounds the time of evaluation, which compares the commands with each other.
_MAX_CHECK_COMMANDS = 50
#: The words before a tool's own name, such as `python -m` or `pnpm --filter web exec`.
_LAUNCHER = re.compile(
    r"(?:python[\d.]*|coverage run)(?: -[\w-]+)* -m |go tool |(?:python[\d.]*|node|(?:ba)?sh) (?!-)(?:\S*/)?"
    r"|(?:pnpm|yarn|bun)(?: (?:--filter|-F|-C|--dir) \S+| -\S+)*(?: exec)? "
)
#: With one of these options, a tool checks nothing or never finishes.
_NON_CHECKING_OPTION = re.compile(
    r" (?:--(?:help|version|watch|init|rules|list\w*|collect-only|co|no-run|dry-run|print-config|showConfig)|-h|-list)"
    r"(?: |$)|^vitest (?:list|watch|bench)\b"
)
#: Group 1 is the task's name.
_TASK_NAME = re.compile(
    r"\S+(?: (?:--filter|--prefix|--dir|--cwd|--workspace|-[CFwf]) \S+| -\S+| \w+=\S*| run(?:-script|-many)?)* (\S+)"
)
#: The words in a task's name that make it a check. The first match gives the kind.
_TASK_KINDS: tuple[tuple[CheckKind, re.Pattern[str]], ...] = (
    ("test", re.compile(r"(?<![a-z])(?:(?:run|vi)?tests?|spec|e2e|tox)(?![a-z])")),
    ("types", re.compile(r"type-?check|check[:-]types|\btsc\b|\bmypy\b")),
    ("lint", re.compile(r"lint|(?:format|fmt)[:-]check")),
    ("mixed", re.compile(r"\b(?:check|verify|validate|pre-push)\b")),
    ("build", re.compile(r"\b(?:build|compile)\b")),
)
#: The operands that select everything.
_UNRESTRICTED_OPERANDS = frozenset((".", "./...", "run", "test", "tests", "tests/", "check"))
_NUMBER_OR_DURATION = re.compile(r"[\d.]+[smh]?")

_POWERSHELL_SYNTAX = re.compile(r"\$LASTEXITCODE|\| ?(?:Select-Object|Select-String|Out-String)\b")
#: The POSIX equivalent of each PowerShell form with which agents filter a check and print its exit code.
_POWERSHELL_REPLACEMENTS = (
    (r"Select-Object -Last ", "tail -"),
    (r"Select-Object -First ", "head -"),
    (r"Select-String(?: -Pattern)?", "grep -iE"),
    (r"Out-String", "cat"),
    (r'(?m)(^|; *)(?:Write-(?:Host|Output) )?(?=")', r"\1echo "),
    # A cmdlet in the pipeline does not change this variable.
    (r"\$LASTEXITCODE", "${PIPESTATUS[0]}"),
)


class CheckCommand(Struct):
    """One command of a script that runs a check."""

    tool: CheckTool
    kind: CheckKind
    #: The program and its arguments.
    text: str
    #: The operands, such as paths, test names and a task's name. Empty if it checks everything.
    scope: frozenset[str]
    #: The command, followed by the commands that its output is piped through.
    pipeline: list[ShellCommand]
    #: The pipelines that `&&` joins to it, before and after it.
    preceding: list[list[ShellCommand]]
    following: list[list[ShellCommand]]
    #: The command after those, or None if they end the script.
    next_command: ShellCommand | None


def translate_powershell(script: str) -> str:
    """Return `script` with its PowerShell filters and exit codes in POSIX syntax. Any other script is unchanged."""
    for pattern, replacement in _POWERSHELL_REPLACEMENTS if _POWERSHELL_SYNTAX.search(script) else ():
        script = re.sub(pattern, replacement, script)
    return script


def find_check_commands(script: str) -> list[CheckCommand]:
    """Return the commands of `script` that run a tool of `CHECK_TOOLS` or a task with the name of a check."""
    if not _compile_prefilter().search(" " + script):
        return []
    chains = _split_chains(parse_shell_script(script))
    checks = []
    for chain, next_chain in pairwise([*chains, []]):
        next_command = next_chain[0][0] if next_chain else None
        for index, pipeline in enumerate(chain):
            text = " ".join([pipeline[0].program, *pipeline[0].arguments])[:_MAX_COMMAND_LENGTH].replace(UNKNOWN, "…")
            if match := _classify_command(text):
                tool, kind, operands = match
                scope = _get_scope(operands, pipeline[0].directory)
                checks.append(
                    CheckCommand(tool, kind, text, scope, pipeline, chain[:index], chain[index + 1 :], next_command)
                )
    return checks[-_MAX_CHECK_COMMANDS:]


@cache
def _compile_prefilter() -> re.Pattern[str]:
    """Return a pattern that finds any tool's command in a script, which is cheaper than parsing the script."""
    commands = (tool.command for tool in (*CHECK_TOOLS, TASK_RUNNER))
    # The search skips to a leading character class natively, unlike to a lookbehind.
    return re.compile(rf"[^\w.-](?=[a-z])(?:{'|'.join(commands)})(?![\w./-])")


@cache
def _compile_commands() -> re.Pattern[str]:
    """Return a pattern in which group n + 1 matches the command of `CHECK_TOOLS[n]`, and the last that of a task."""
    return re.compile(f"(?:{'|'.join(f'({tool.command})' for tool in (*CHECK_TOOLS, TASK_RUNNER))})(?: |$)")


def _split_chains(commands: tuple[ShellCommand, ...]) -> list[list[list[ShellCommand]]]:
    """Group `commands` into pipelines, and the pipelines into the chains that `&&` joins."""
    chains: list[list[list[ShellCommand]]] = []
    for command in commands:
        if command.is_group_redirection:
            continue
        if chains and command.operator == "|":
            chains[-1][-1].append(command)
        elif chains and command.operator == "&&":
            chains[-1].append([command])
        else:
            chains.append([[command]])
    return chains


def _classify_command(text: str) -> tuple[CheckTool, CheckKind, list[str]] | None:
    """Return the tool, the kind and the remaining words of the command `text`, or None if it is no check."""
    launcher = _LAUNCHER.match(text)
    for candidate in (text[launcher.end() :], text) if launcher else (text,):
        match = _compile_commands().match(candidate)
        if match is None or match.lastindex is None or _NON_CHECKING_OPTION.search(candidate):
            continue
        if match.lastindex <= len(CHECK_TOOLS):
            tool = CHECK_TOOLS[match.lastindex - 1]
            return tool, tool.kind, candidate[match.end() :].split()
        program, *arguments = candidate.split()
        names = [(program, arguments)]
        if task := _TASK_NAME.match(candidate):
            names.append((task[1], arguments))
        for name, operands in names:
            if kind := next((kind for kind, pattern in _TASK_KINDS if pattern.search(name)), None):
                return TASK_RUNNER, kind, operands
    return None


def _get_scope(words: list[str], directory: str) -> frozenset[str]:
    operands = {word for word in words if not word.startswith("-") and not _NUMBER_OR_DURATION.fullmatch(word)}
    operands.update(word for word in words if word.startswith(("-run=", "--project=", "--filter=", "--grep=")))
    if not directory.startswith((".", "/", "~", UNKNOWN)):
        operands.add(directory)
    return frozenset(map(posixpath.normpath, operands - _UNRESTRICTED_OPERANDS))
