"""The effect of each shell command on a `Workspace`."""

import ast
import posixpath
import re
import warnings

from ..diffs import FilePatch, join_hunk_side, parse_multi_file_diff, parse_sectioned_patch
from ..shell_script import ShellCommand, join_path
from ..shell_words import UNKNOWN, decode_escapes
from .gaps import StaleTextError, has_gaps
from .generators import GeneratorScope, find_generator_scope
from .git_listings import list_diffstat_files, list_merged_files
from .interpreter import evaluate_script
from .package_managers import parse_dependency_change
from .stream_editors import evaluate_perl, evaluate_sed
from .workspace import Workspace, is_temporary_path

_PYTHON = re.compile(r"python[\d.]*")
_NODE_PROGRAMS = ("node", "bun")
_SCRIPT_WRITE = re.compile(r"write|Write|append[F(]|unlink|rename|remove\(|shutil|dump\(")
_MAX_SCRIPT_LENGTH = 500_000
_PRINTF_DIRECTIVE = re.compile(r"%(.?)")
_CHECK_ONLY_OPTIONS = frozenset(("--check", "--diff", "--dry-run", "--list-different", "--stat", "--cached", "--help"))
#: The git subcommands that can replace the text of any file.
_CHECKOUT_SUBCOMMANDS = frozenset(
    ["checkout", "switch", "restore", "stash", "reset", "merge", "rebase", "pull", "cherry-pick", "revert", "am"]
)


class CommandEvaluator:
    """Applies the commands of one call to `workspace`, in order."""

    def __init__(self, workspace: Workspace) -> None:
        self._workspace, self._gaps = workspace, workspace.gaps
        self._previous_output: str | None = None

    def evaluate_command(self, command: ShellCommand, failed_line: int | None = None) -> None:
        """Apply `command`. If it is a script, `failed_line` is the line at which it raised an exception."""
        workspace = self._workspace
        workspace.directory, workspace.command_index = command.directory, command.index
        workspace.is_uncertain = command.is_conditional
        input_text = self._previous_output if command.operator == "|" else None
        if command.input_text is not None:
            input_text = self._gaps.convert_word(command.input_text)
        elif command.input_path:
            input_text = workspace.read(command.input_path)

        if is_script_command(command):
            self._run_script(command, input_text, failed_line)
            workspace.directory = command.directory
        output = self._previous_output = self._run_program(command.program, command.arguments, input_text)
        if command.output and not command.output.path.startswith("/dev/"):
            write = workspace.append if command.output.is_append else workspace.write
            write(command.output.path, self._get_text(output))

    def _get_text(self, text: str | None) -> str:
        return self._gaps.create_gap() if text is None else text

    def _run_program(self, program: str, arguments: list[str], input_text: str | None) -> str | None:
        """Apply `program`, and return its output, or None if that is unknown."""
        workspace = self._workspace
        operands = [argument for argument in arguments if not argument.startswith("-")]
        match program:
            case ":" | "true":
                return ""
            case "echo" | "printf":
                words = list(map(self._gaps.convert_word, arguments))
                return _format_echo(words) if program == "echo" else _format_printf(words)
            case "cat" if operands == arguments:
                return "".join(map(workspace.read, operands)) if operands else input_text
            case "tee":
                write = workspace.append if {"-a", "--append"} & set(arguments) else workspace.write
                for path in operands:
                    write(path, self._get_text(input_text))
                return input_text
            case "sed" | "gsed":
                evaluate_sed(workspace, arguments)
            case "perl":
                evaluate_perl(workspace, arguments)
            case "cp" | "mv":
                self._transfer_files(program, operands, is_recursive=_has_option(arguments, "rRa"))
            case "rm" | "unlink":
                self._remove_files(operands, is_recursive=_has_option(arguments, "rR"))
            case "patch" | "apply_patch":
                self._apply_patch(program, arguments, input_text)
            case "git":
                self._run_git(arguments, input_text)
            case "xargs" | "find" if {"sed", "perl"} & set(arguments) and _has_option(arguments, "i"):
                self._record_generator(GeneratorScope(["."], ()))
            case _ if change := parse_dependency_change(program, arguments):
                self._record_unknown_writes()
                workspace.record_rewrite(change.directory, change.file_names, is_package_manager=True)
                if change.manifest_path:
                    workspace.write_unknown_text(change.manifest_path)
            case _ if (scope := find_generator_scope(program, arguments)) and _CHECK_ONLY_OPTIONS.isdisjoint(arguments):
                self._record_generator(scope)
        return None

    def _record_generator(self, scope: GeneratorScope) -> None:
        self._record_unknown_writes()
        for path in scope.paths:
            self._workspace.record_rewrite(path, scope.suffixes)

    def _record_unknown_writes(self) -> None:
        if not is_temporary_path(self._workspace.resolve_directory()):
            self._workspace.has_unknown_writes = True

    def _is_file(self, path: str) -> bool:
        """Return whether `path` is probably a file rather than a directory."""
        return bool(posixpath.splitext(path)[1]) or self._workspace.is_known_file(path)

    def _transfer_files(self, program: str, operands: list[str], *, is_recursive: bool) -> None:
        workspace = self._workspace
        *sources, target = operands or [""]
        for source in sources:
            has_file_name = posixpath.basename(target) not in ("", ".", "..") and len(sources) == 1
            is_rename = has_file_name and (self._is_file(target) or not posixpath.splitext(source)[1])
            destination = target if is_rename else posixpath.join(target, posixpath.basename(source))
            if is_recursive and not self._is_file(source):
                # The names of the files in a copied directory are unknown.
                workspace.write(posixpath.join(destination, UNKNOWN), "")
            elif program == "mv":
                workspace.move(source, destination)
            else:
                workspace.write(destination, workspace.read(source))

    def _remove_files(self, paths: list[str], *, is_recursive: bool) -> None:
        for path in paths:
            if is_recursive and not self._is_file(path):
                self._workspace.delete_directory(path)
            else:
                self._workspace.delete(path)

    def _run_git(self, arguments: list[str], input_text: str | None) -> None:
        workspace, directory = self._workspace, self._workspace.directory
        while len(arguments) > 1 and arguments[0] in ("-C", "-c"):
            if arguments[0] == "-C":
                workspace.directory = join_path(workspace.directory, arguments[1])
            arguments = arguments[2:]
        match arguments:
            case ["mv" | "rm" as program, *rest] if _CHECK_ONLY_OPTIONS.isdisjoint(rest):
                self._run_program(program, rest, None)
                workspace.has_unknown_writes |= _has_option(rest, "r")
            case ["apply", *rest]:
                self._apply_patch("git", rest, input_text)
            case [subcommand, *rest] if subcommand in _CHECKOUT_SUBCOMMANDS and (
                "--staged" not in rest or "--worktree" in rest
            ):
                if subcommand in ("checkout", "restore"):
                    self._restore_files(rest[rest.index("--") + 1 :] if "--" in rest else rest, subcommand)
                elif subcommand in ("merge", "cherry-pick", "revert") and "--abort" not in rest:
                    self._apply_commits(subcommand)
                workspace.invalidate_texts()
        workspace.directory = directory

    def _restore_files(self, arguments: list[str], subcommand: str) -> None:
        for path in arguments:
            # An argument of `git checkout` can be a branch, such as `release-1.2`.
            is_path = re.search(r"\.[a-z]+$", path) and not path.startswith("-") and "-b" not in arguments
            if is_path or (subcommand == "restore" and self._workspace.is_known_file(path)):
                self._workspace.write_unknown_text(path)

    def _apply_commits(self, subcommand: str) -> None:
        """Record a write for each file that the output shows `subcommand` to have changed."""
        workspace = self._workspace
        paths = list_merged_files(workspace.output)
        # The files that a merge takes unchanged from the other branch are the work of that branch's commits.
        if subcommand != "merge":
            paths += list_diffstat_files(workspace.script, workspace.output)
            self._record_unknown_writes()
        for path in paths:
            workspace.write_unknown_text(workspace.resolve_root_path(path))

    def _apply_patch(self, program: str, arguments: list[str], input_text: str | None) -> None:
        if not _CHECK_ONLY_OPTIONS.isdisjoint(arguments):
            return
        operands = [argument for argument in arguments if not argument.startswith("-")]
        if program == "apply_patch":
            patches = parse_sectioned_patch(operands[0] if operands else input_text or "")
        else:
            if operands and (program == "git" or input_text is None):
                input_text = self._workspace.read(operands.pop())
            patches = parse_multi_file_diff(input_text or "")
            if program == "patch" and len(patches) == 1 and operands and self._is_file(operands[0]):
                patches[0].path, patches[0].moved_from = operands[0], None
        is_reversed = _has_option(arguments, "R") or "--reverse" in arguments
        if not patches:
            self._record_unknown_writes()
            self._workspace.invalidate_texts()
        for patch in patches:
            self._apply_file_patch(patch, is_reversed=is_reversed)

    def _apply_file_patch(self, patch: FilePatch, *, is_reversed: bool) -> None:
        workspace = self._workspace
        old_sign, new_sign = "+-" if is_reversed else "-+"
        if patch.kind == ("create" if is_reversed else "delete"):
            workspace.delete(patch.path)
            return
        if patch.kind != "update":
            workspace.write(patch.path, "".join(join_hunk_side(hunk, new_sign) for hunk in patch.hunks))
            return
        source, path = patch.moved_from or patch.path, patch.path
        if patch.moved_from:
            source, path = (path, source) if is_reversed else (source, path)
            workspace.move(source, path)
        text = workspace.read(path)
        for hunk in patch.hunks:
            old, new = join_hunk_side(hunk, old_sign), join_hunk_side(hunk, new_sign)
            if old not in text and not has_gaps(text):
                raise StaleTextError
            text = self._gaps.replace(text, old, new, 1) if old else text + new
        workspace.write(path, text)

    def _run_script(self, command: ShellCommand, input_text: str | None, failed_line: int | None) -> None:
        arguments = list(map(self._gaps.convert_word, command.arguments))
        while arguments and arguments[0].startswith("-") and arguments[0] not in ("-", "-c", "-e", "--eval", "-m"):
            arguments.pop(0)
        match arguments:
            case ["-c" | "-e" | "--eval" as option, source, *rest]:
                arguments = [option, *rest]
            case [] | ["-", *_]:
                source = input_text or ""
            case [path, *_]:
                source = self._workspace.read(path) if self._workspace.is_known_file(path) else ""
        if not _SCRIPT_WRITE.search(source):
            return
        statements = _parse_source(source, is_javascript=command.program in _NODE_PROGRAMS)
        if statements is None:
            self._record_unknown_writes()
            return
        if failed_line is not None:
            statements = [
                node for node in statements if (getattr(node, "end_lineno", None) or failed_line) < failed_line
            ]
        evaluate_script(self._workspace, statements, arguments)


def is_script_command(command: ShellCommand) -> bool:
    """Return whether `command` runs Python or JavaScript."""
    return command.program in _NODE_PROGRAMS or _PYTHON.fullmatch(command.program) is not None


def _parse_source(source: str, *, is_javascript: bool) -> list[ast.stmt] | None:
    if len(source) > _MAX_SCRIPT_LENGTH:
        return None
    try:
        with warnings.catch_warnings(action="ignore"):
            if not is_javascript:
                return ast.parse(source).body
            from .javascript import translate_javascript  # Loading its grammar is rarely needed.

            return translate_javascript(source)
    except SyntaxError, ValueError, MemoryError:
        return None


def _has_option(arguments: list[str], letters: str) -> bool:
    """Return whether `arguments` has a short option, alone or in a cluster, that is one of `letters`."""
    return any(re.match(rf"-[A-Za-z\d]{{0,3}}[{letters}](?![a-z]{{3}})", argument) for argument in arguments)


def _format_echo(words: list[str]) -> str:
    options = words[0] if words and re.fullmatch(r"-[neE]+", words[0]) else ""
    text = " ".join(words[1:] if options else words)
    return (decode_escapes(text) if "e" in options else text) + ("" if "n" in options else "\n")


def _format_printf(words: list[str]) -> str | None:
    template, *values = (words[1:] if words[:1] == ["--"] else words) or [""]
    directives = [directive for directive in _PRINTF_DIRECTIVE.findall(template) if directive != "%"]
    if not set(directives) <= {"s", "d"} or len(template) * len(values) > _MAX_SCRIPT_LENGTH:
        return None
    # The template is reused until it has consumed all values.
    repeat_count = max(-(-len(values) // len(directives)), 1) if directives else 1
    remaining = iter(values)
    return _PRINTF_DIRECTIVE.sub(
        lambda match: "%" if match[1] == "%" else next(remaining, ""), decode_escapes(template) * repeat_count
    )
