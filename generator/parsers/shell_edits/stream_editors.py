"""Evaluation of `sed -i` and `perl -i`."""

import re
from dataclasses import dataclass

from ..shell import SED_IN_PLACE_OPTION
from .gaps import GapTable, has_gaps
from .patterns import BoundedPattern, compile_pattern, convert_replacement, substitute_pattern
from .workspace import Workspace

_ADDRESS = r"(?:\d{1,9}|\$|/(?:\\.|[^/\\\n])*+/)"
_INSTRUCTION = re.compile(
    rf"""
    [\s;]*+ (?:(?P<first>{_ADDRESS})(?:,(?P<last>{_ADDRESS}))?)? \s*+
    (?: s(?P<delimiter>[^\w\s\\]) (?P<pattern>(?:\\.|(?!(?P=delimiter))[^\\])*+) (?P=delimiter)
        (?P<replacement>(?:\\.|(?!(?P=delimiter))[^\\])*+) (?P=delimiter) (?P<flags>[gimsI]*+) (?=[\s;]|$)
      | d (?=[\s;]|$)
      | (?P<insertion>[aic]) [ ]*+ (?:\\\n?)? (?P<text>(?:\\.|[^\\\n])*+)
    ) [\s;]*+
    """,
    re.VERBOSE | re.DOTALL,
)
_SED_REFERENCE = r"(?:\\(?=\d)|(?=&))([\d&])"
_PERL_REFERENCE = r"\$\{?([\d&])(?:(?<=\{.)\})?"
_PERL_VARIABLE = re.compile(r"(?<!\\)[$@][A-Za-z_]")
_PERL_IN_PLACE_OPTION = re.compile(r"-[\dplnw]*i.*")
_FLAGS = {"i": re.I, "I": re.I, "m": re.M, "s": re.S}

#: A line number, with -1 for the last line, or a pattern.
type _Address = int | BoundedPattern


@dataclass(slots=True)
class _Instruction:
    #: `s`, `d`, `a`, `i` or `c`.
    name: str
    addresses: list[_Address]
    #: The template of `s`, or the lines that `a`, `i` and `c` add.
    text: str = ""
    pattern: BoundedPattern | None = None
    is_global: bool = False


def evaluate_sed(workspace: Workspace, arguments: list[str]) -> None:
    """Apply `sed` with `arguments` to `workspace`, if it edits in place."""
    if not any(map(SED_IN_PLACE_OPTION.fullmatch, arguments)):
        return
    scripts, operands, options = _split_arguments(arguments, r"-[Ersn]*e|--expression")
    # BSD sed takes the backup suffix as a separate argument.
    if operands and "-i" in options and re.fullmatch(r"(?:\.\w+)?", operands[0]):
        options.append(f"-i{operands.pop(0)}")
    if not scripts and operands:
        scripts.append(operands.pop(0))
    letters = "".join(option.partition("i")[0] for option in options if not option.startswith("--"))
    is_basic = not ({"E", "r"} & set(letters) or "--regexp-extended" in options)
    script = workspace.gaps.convert_word("\n".join(scripts))
    instructions = None if {"n", "z", "f"} & set(letters) else _parse_script(script, _SED_REFERENCE, is_basic=is_basic)
    _edit_files(workspace, operands, options, instructions, is_whole_file=False)


def evaluate_perl(workspace: Workspace, arguments: list[str]) -> None:
    """Apply `perl` with `arguments` to `workspace`, if it edits in place."""
    if not any(map(_PERL_IN_PLACE_OPTION.fullmatch, arguments)):
        return
    scripts, operands, options = _split_arguments(arguments, r"-[\dplnw]*[eE]")
    script = workspace.gaps.convert_word(";".join(scripts))
    instructions = None if _PERL_VARIABLE.search(script) else _parse_script(script, _PERL_REFERENCE, is_basic=False)
    _edit_files(workspace, operands, options, instructions, is_whole_file=any("0" in option for option in options))


def _split_arguments(arguments: list[str], script_option: str) -> tuple[list[str], list[str], list[str]]:
    """Return the values of the options that match `script_option`, the operands, and all options."""
    scripts: list[str] = []
    operands: list[str] = []
    options: list[str] = []
    remaining = iter(arguments)
    for argument in remaining:
        (options if argument.startswith("-") else operands).append(argument)
        if re.fullmatch(script_option, argument):
            scripts.append(next(remaining, ""))
    return scripts, operands, options


def _parse_script(script: str, reference: str, *, is_basic: bool) -> list[_Instruction] | None:
    """Return the instructions of `script`, or None if one is not supported."""
    instructions, offset = [], 0
    while offset < len(script):
        match = _INSTRUCTION.match(script, offset)
        if match is None:
            return None
        offset = match.end()
        instruction = _Instruction(match["insertion"] or ("s" if match["delimiter"] else "d"), [])
        for source in filter(None, (match["first"], match["last"])):
            is_pattern = source.startswith("/")
            address = compile_pattern(source[1:-1], is_basic=is_basic) if is_pattern else int(source.replace("$", "-1"))
            if address is None:
                return None
            instruction.addresses.append(address)
        if match["delimiter"]:
            flags = sum({_FLAGS.get(letter, 0) for letter in match["flags"]})
            source = (
                match["pattern"].replace(r"\|", "|") if is_basic and match["delimiter"] == "|" else match["pattern"]
            )
            instruction.pattern = compile_pattern(source, flags, is_basic=is_basic)
            instruction.text = convert_replacement(match["replacement"], reference)
            instruction.is_global = "g" in match["flags"]
        elif match["insertion"]:
            instruction.text = re.sub("", convert_replacement(match["text"], "((?!))"), "") + "\n"
        instructions.append(instruction)
    return instructions or None


def _edit_files(
    workspace: Workspace,
    paths: list[str],
    options: list[str],
    instructions: list[_Instruction] | None,
    *,
    is_whole_file: bool,
) -> None:
    gaps = workspace.gaps
    suffixes = [option[option.index("i.") + 1 :] for option in options if "i." in option]
    for path in paths:
        original_text = text = workspace.read(path)
        if suffixes:
            workspace.write(path + suffixes[0], text)
        if instructions is None:
            text = gaps.mark_modified(text)
        for instruction in instructions or ():
            if is_whole_file or has_gaps(text):
                text = _edit_whole_text(gaps, text, instruction)
            else:
                text = _edit_lines(gaps, text, instruction)
        gaps.has_missed_match |= text == original_text
        workspace.write(path, text)


def _edit_whole_text(gaps: GapTable, text: str, instruction: _Instruction) -> str:
    """Apply `instruction` to a `text` whose lines cannot be enumerated."""
    if instruction.name == "s":
        return substitute_pattern(gaps, text, instruction.pattern, instruction.text, 0 if instruction.is_global else 1)
    match instruction.name, instruction.addresses:
        case "a" | "i", _:
            return text + instruction.text
        case _, [BoundedPattern(literal=str(line))] if line:
            return gaps.replace(text, line + "\n", instruction.text)
    return gaps.mark_modified(text, instruction.text)


def _edit_lines(gaps: GapTable, text: str, instruction: _Instruction) -> str:
    """Apply `instruction` to each addressed line of the complete `text`."""
    lines = text.removesuffix("\n").split("\n") if text else []
    patterns = [address for address in (*instruction.addresses, instruction.pattern) if not isinstance(address, int)]
    longest_line = max(lines, key=len, default="")
    if not all(pattern.charge_search(gaps, longest_line) for pattern in patterns if pattern):
        return gaps.mark_modified(text)
    if instruction.name == "s" and instruction.pattern is None:
        return _edit_whole_text(gaps, text, instruction)

    def is_match(address: _Address, number: int, line: str) -> bool:
        if isinstance(address, int):
            return number == (len(lines) if address == -1 else address)
        return address.charge_search(gaps, line) and address.regex.search(line) is not None

    output, is_in_range = [], False
    first, last = [*instruction.addresses, None, None][:2]
    for number, line in enumerate(lines, 1):
        gaps.charge_work(100 + len(instruction.text))
        is_selected = is_in_range or first is None or is_match(first, number, line)
        if is_selected and last is not None:
            # A pattern does not end a range on its first line.
            is_in_range = not ((is_in_range or isinstance(last, int)) and is_match(last, number, line))
        if not is_selected:
            output.append(line + "\n")
        elif instruction.name == "s":
            output.append(_edit_whole_text(gaps, line, instruction) + "\n")
        elif instruction.name == "a":
            output += [line + "\n", instruction.text]
        elif instruction.name == "i":
            output += [instruction.text, line + "\n"]
        elif not is_in_range:
            output.append(instruction.text)
    return "".join(output) if text.endswith("\n") else "".join(output).removesuffix("\n")
