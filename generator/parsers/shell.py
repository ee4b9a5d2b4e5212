"""Detection of the files that a shell command prints, from the command line alone."""

import posixpath
import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from itertools import chain

from ..schema.report import READ_DEPTHS
from .shell_script import parse_shell_script
from .shell_words import strip_wrappers

#: The programs that print files, mapped to the maximum read depth that each one earns.
FILE_READER_DEPTHS = {
    **dict.fromkeys(("cat", "bat", "less", "more", "nl"), "full_body"),
    **dict.fromkeys(("head", "tail"), "signature"),
    **dict.fromkeys(("grep", "egrep", "fgrep", "rg", "ugrep", "awk", "sed"), "overview"),
}
SED_IN_PLACE_OPTION = re.compile(r"-[Ersn]*i.*|--in-place.*")
_SEARCH_PROGRAMS = frozenset(("grep", "egrep", "fgrep", "rg", "ugrep"))
#: The programs that list or count files, and those that only arrange the output of others.
_LISTING_PROGRAMS = frozenset(("ls", "find", "fd", "tree", "wc", "stat", "file", "diff", "jq"))
_NEUTRAL_PROGRAMS = frozenset(("cd", "pwd", "echo", "printf", "true", "test", "sort", "uniq", "cut", "tr"))
#: An input redirection, a comment, a substitution or a function definition.
_COMPLEX_SYNTAX = re.compile(r"[<#`]|\$[({]|>\(|\(\)\s*\{")
#: A name that is not a keyword, a declaration or a shell.
_PLAIN_PROGRAM = re.compile(
    r"(?!(?:for|while|until|if|case|select|function|export|declare|typeset|local|readonly|unset|\w*sh)$)[a-z][\w.-]*"
)
_QUOTED_TEXT = r"""\\.|'[^']*+'|"(?:[^"\\]++|\\.)*+\""""
#: A sequence of operator characters, a word with its quotes, or a quote that is not closed.
_TOKEN = re.compile(rf"""([();<>|&\n]+)|((?:[^();<>|&\n \t\r'"\\]++|{_QUOTED_TEXT})++)|(['"\\])""", re.S)
_QUOTED_PART = re.compile(_QUOTED_TEXT, re.S)
_ESCAPE_IN_DOUBLE_QUOTES = re.compile(r'\\(["\\])')
_MAX_COMMAND_LENGTH = 10_000
_STDERR_REDIRECTION = re.compile(r"\s2>(?:&1|\s?/dev/null)")
#: By program, the argument that gives the number of the first printed line.
_START_LINE_ARGUMENTS = {
    "sed": re.compile(r"(\d{1,9})(?:,\+?[\d$]+)?p"),
    "tail": re.compile(r"(?:-n)?\+(\d{1,9})"),
}

#: The words of each stage of a pipeline.
type _Pipeline = list[list[str]]


@dataclass(frozen=True)
class ReadPipeline:
    """A pipeline whose stages are all in `FILE_READER_DEPTHS`."""

    #: The arguments of the first stage that may be file or directory paths.
    path_arguments: list[str]
    #: The directory that preceding `cd` commands changed to; empty if there were none.
    directory: str
    depth: str
    is_search: bool
    #: Whether it is `cat` without options, so that the output is exactly the files' contents.
    is_plain_cat: bool
    #: The number of the first printed line, if the command determines it.
    start_line: int | None
    #: Whether it is the only pipeline of the command that can produce output.
    is_only_output: bool


@lru_cache(maxsize=4096)
def is_read_command(command: str) -> bool:
    """Return whether `command` prints, searches or lists files, and runs no other program."""
    has_reader = False
    for program in _iter_programs(command):
        if program not in _NEUTRAL_PROGRAMS:
            if program not in FILE_READER_DEPTHS and program not in _LISTING_PROGRAMS:
                return False
            has_reader = True
    return has_reader


def _iter_programs(command: str) -> Iterator[str]:
    """Yield each program of `command` at least once. The slower `parse_shell_script` runs only where it is needed."""
    prefix = command.partition("<<")[0]
    is_complex = len(prefix) > _MAX_COMMAND_LENGTH or _COMPLEX_SYNTAX.search(prefix)
    stages = [] if is_complex else [*chain.from_iterable(_split_pipelines(prefix))]
    for stage in stages:
        program = strip_wrappers(stage)[0]
        if "=" in stage[0] or not _PLAIN_PROGRAM.fullmatch(program):
            break
        yield program
    else:
        if stages and prefix == command:
            return
    yield from (shell_command.program for shell_command in parse_shell_script(command))


def parse_read_pipelines(command: str) -> list[ReadPipeline]:
    """Return the pipelines of `command` that print files to standard output, in order."""
    pipelines = _split_pipelines(command)
    is_only_output = sum(stages[0][0] != "cd" for stages in pipelines) == 1
    read_pipelines = []
    directory = ""
    for stages in pipelines:
        programs = [posixpath.basename(stage[0]) for stage in stages]
        arguments = stages[0][1:]
        if programs[0] == "cd":
            directory = posixpath.join(directory, arguments[0] if arguments else "~")
            continue
        is_redirected = any(">" in stage for stage in stages)
        is_in_place = programs[0] == "sed" and any(map(SED_IN_PLACE_OPTION.fullmatch, arguments))
        if is_redirected or is_in_place or not all(program in FILE_READER_DEPTHS for program in programs):
            continue
        operands = [argument for argument in arguments if not argument.startswith("-")]
        is_search = programs[0] in _SEARCH_PROGRAMS
        read_pipelines.append(
            ReadPipeline(
                # The first operand of a search is its pattern.
                path_arguments=operands[1:] if is_search else operands,
                directory=directory,
                depth=min((FILE_READER_DEPTHS[program] for program in programs), key=READ_DEPTHS.index),
                is_search=is_search,
                is_plain_cat=programs == ["cat"] and operands == arguments,
                start_line=_find_start_line(programs, stages),
                is_only_output=is_only_output,
            )
        )
    return read_pipelines


def _find_start_line(programs: list[str], stages: _Pipeline) -> int | None:
    """Return the number of the first line that the pipeline prints, or None if its arguments do not give it."""
    if programs in (["cat", "sed"], ["cat", "tail"]):
        program, arguments = programs[1], stages[1][1:]
    elif all(later_program == "head" for later_program in programs[1:]):
        program, arguments = programs[0], stages[0][1:]
    else:
        return None
    if program in ("cat", "head"):
        return 1
    if pattern := _START_LINE_ARGUMENTS.get(program):
        for argument in arguments:
            if match := pattern.fullmatch(argument):
                return int(match[1])
    return None


@lru_cache(maxsize=4096)
def _split_pipelines(command: str) -> list[_Pipeline]:
    """Return the pipelines of `command`, which must not be modified. A stage that redirects has the word `>`."""
    # Everything after a here-document operator is data, not commands.
    command = command[:_MAX_COMMAND_LENGTH].partition("<<")[0].replace("\\\n", "")
    pipelines: list[_Pipeline] = [[[]]]
    for operator, word, unclosed_quote in _TOKEN.findall(_STDERR_REDIRECTION.sub("", command)):
        stages = pipelines[-1]
        if unclosed_quote:
            return []
        if word:
            stages[-1].append(_QUOTED_PART.sub(_unquote, word))
        elif ">" in operator:
            stages[-1].append(">")
        elif operator.strip() == "|":
            stages.append([])
        elif operator != "<":
            pipelines.append([[]])
    return [stages for stages in pipelines if all(stages)]


def _unquote(match: re.Match[str]) -> str:
    text = match[0]
    if text.startswith("\\"):
        return text[1]
    return text[1:-1] if text.startswith("'") else _ESCAPE_IN_DOUBLE_QUOTES.sub(r"\1", text[1:-1])
