"""Static evaluation of shell scripts."""

import pytest

from runshelf.parsers.shell_script import OutputRedirection, parse_shell_script
from runshelf.parsers.shell_words import UNKNOWN


def list_words(script):
    return [command.words for command in parse_shell_script(script)]


def test_each_command_has_the_operator_before_it():
    commands = parse_shell_script("a && b | c || d; e\nf")
    assert [command.operator for command in commands] == ["", "&&", "|", "||", "", ""]
    assert [command.is_conditional for command in commands] == [False, False, False, True, False, False]


@pytest.mark.parametrize(
    ("script", "expected"),
    [
        ("""F=a.py; x "$F" ${F}.bak '$F' \\$F""", ["x", "a.py", "a.py.bak", "$F", "$F"]),
        ('x "$(date)" $OTHER *.py', ["x", UNKNOWN, UNKNOWN, "*.py" + UNKNOWN]),
        ('x $\'a\\tb\' "a\\"b\\n"', ["x", "a\tb", 'a"b\\n']),
        ("A=1; B=2; x $A/b/$B/c.go", ["x", "1/b/2/c.go"]),
        ("x a > out b", ["x", "a", "b"]),
        ("bash -lc 'x \"a b\"'", ["x", "a b"]),
        ('run() { x "$1"; }; run a', ["x", "a"]),
    ],
)
def test_words_are_unquoted_and_expanded(script, expected):
    assert list_words(script) == [expected]


def test_a_loop_over_literal_words_is_unrolled():
    assert list_words("for f in a b; do x $f; done") == [["x", "a"], ["x", "b"]]


def test_cd_applies_until_the_end_of_its_subshell():
    commands = parse_shell_script("cd src && (cd ../lib; a); b; cd ~/x; c")
    assert [command.directory for command in commands if command.program != "cd"] == ["lib", "src", "~/x"]


def test_a_line_can_continue_after_here_documents():
    first, second, third = parse_shell_script("N=1; a <<'A' 2>&1 | b <<-B >> out; c\n$N it's\nA\n\t$N\n\tB")
    assert (first.input_text, second.input_text, third.words) == ("$N it's\n", "1\n", ["c"])
    assert (first.output, second.output) == (None, OutputRedirection("out", is_append=True))


def test_a_quoted_here_document_operator_is_text():
    assert list_words("echo 'a <<B'\nc") == [["echo", "a <<B"], ["c"]]


@pytest.mark.parametrize("prefix", ["env A=1 timeout 5s", "mise exec -- npx -y", "uv run", "A=1"])
def test_wrappers_are_not_the_program(prefix):
    (command,) = parse_shell_script(f"{prefix} bin/pytest -q")
    assert (command.program, command.arguments) == ("pytest", ["-q"])


@pytest.mark.parametrize("script", ["f() { f; f; }; f", "( " * 500 + "a" + " )" * 500, "a|" * 2_000])
def test_a_script_beyond_the_limits_has_no_commands(script):
    assert parse_shell_script(script) == ()


@pytest.mark.parametrize("line_end", ["\n", " # note\n\n"])
def test_line_after_a_long_pipeline_is_a_separate_command(line_end):
    commands = parse_shell_script(f"a | b | c \\\n -2{line_end}echo x\nd > out")
    assert [command.words for command in commands] == [["a"], ["b"], ["c", "-2"], ["echo", "x"], ["d"]]
