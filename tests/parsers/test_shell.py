import random
import shlex

import pytest

from runshelf.parsers import shell
from runshelf.parsers.shell import is_read_command, parse_read_pipelines
from runshelf.parsers.shell_script import parse_shell_script

READ_COMMANDS = [
    "cd src && sed -n '1,20p' a.py | head -5",
    "/bin/cat a.py 2>/dev/null; ls",
    "timeout 5 rg 'a|b(c)' src",
    "name=src/git; cat $name",
    "for name in a b; do cat $name; done",
    "bash -lc 'cat a.py'",
    "export A=1; cat a.py",
    "cat $(git ls-files)",
    "cat ${name:-a(b)}",
    "<a.py cat",
    "show() { cat $1; }; show a.py",
    "cat a.py # ; make",
    "cat <<EOF\nmake\nEOF",
]
OTHER_COMMANDS = ["", "echo a", "cat a.py && make", "env A=1 make", "cat <<EOF\na\nEOF\nmake", "sh -c 'make; cat a'"]


@pytest.mark.parametrize("command", READ_COMMANDS + OTHER_COMMANDS)
def test_read_command_runs_only_programs_that_read(command):
    assert is_read_command(command) == (command in READ_COMMANDS)


@pytest.mark.parametrize("command", READ_COMMANDS + OTHER_COMMANDS)
def test_programs_found_without_the_parser_equal_those_of_the_parser(command):
    assert set(shell._iter_programs(command)) == {parsed.program for parsed in parse_shell_script(command)}


def test_words_are_unquoted_as_by_shlex():
    rng = random.Random(1)
    for _ in range(2000):
        command = "cat " + "".join(rng.choices(["a", " ", "'", '"', "\\", "$"], k=rng.randrange(8)))
        try:
            expected_arguments = [shlex.split(command)[1:]]
        except ValueError:
            expected_arguments = []
        assert [pipeline.path_arguments for pipeline in parse_read_pipelines(command)] == expected_arguments, command


def test_quoted_operator_is_an_argument():
    (pipeline,) = parse_read_pipelines("grep '|' a.py")
    assert pipeline.path_arguments == ["a.py"]
