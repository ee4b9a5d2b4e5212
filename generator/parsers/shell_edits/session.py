"""Replay of a session's calls, which tracks the complete text of files and infers the edits of each shell call."""

import posixpath
import re
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress

from msgspec import Struct

from ...schema.extras import Content, FileChange, SpanExtras
from ...schema.report import Span
from ..diffs import join_hunk_side
from ..shell_script import ShellCommand, parse_shell_script
from ..sparse_text import SparseText
from .commands import CommandEvaluator, is_script_command
from .gaps import StaleTextError, WorkLimitError, has_gaps
from .git_listings import list_uncommitted_files
from .package_managers import parse_dependency_change
from .workspace import ShellEdit, UnknownRewrite, Workspace, is_temporary_path

#: A command line without a match writes no file, and is not parsed. A match starts one character before its word,
#: because the search skips to a leading character class natively.
_POSSIBLE_WRITE = re.compile(
    r"""
    \W (?: (?<=>)(?<![2=-]>)(?!&|\ ?/dev/null)
      | (?=[a-z]) (?:
          (?: tee|cp|mv|rm|unlink|patch|apply|apply_patch|perl|python[\d.]*|format|generate|codegen|fix|tidy|vendor
            | checkout|switch|restore|stash|reset|merge|rebase|pull|cherry-pick|revert
            | black|isort|protoc|pre-commit|prettier|biome|goimports|gofumpt|autopep8|yapf|\w++(?<=fmt) )(?![\w/.-])
        | g?sed\ (?:[^|;&\n]{0,200}\ )?-(?:[Ersn]*i|-in-place) | node\ (?!--run) | bun\  | go\ get
        | (?:cargo|uv|poetry|p?npm|yarn)\ (?:-\S+\ (?:[^\s-]\S*\ )??){0,4}
          (?:add|remove|up|update|upgrade|lock|i|install|uninstall)\b ) )
    """,
    re.VERBOSE,
)
_PLAIN_CAT = re.compile(r"cat ([\w./-]+)")
_TRACEBACK = re.compile(r'File \\?"(?:<stdin>|<string>|/tmp/[^"\\]*)\\?", line (\d{1,9})(?!\d|, in (?!<module>))')
_NODE_ERROR = re.compile(r"^\[(?:eval|stdin)\]:\d+", re.M)
#: An error message of the shell or of a file utility. The group is the program's name, if the message has it.
_PROGRAM_ERROR = re.compile(
    r"""^(?:\S*(?:sh|\(eval\)):\ ?(?:(?:line\ )?\d+:\ )?)?(cd|sed|cp|mv|rm|tee|cat|patch|python3?|node|perl):
      | ^(?:\S*sh|\(eval\)):.*(?i:no\ such\ file|permission\ denied|not\ permitted|read-only|syntax\ error|parse\ error)
    """,
    re.M | re.VERBOSE,
)
_PATCH_ERROR = re.compile(r"^error: |hunks? FAILED|^fatal: |can't find file to patch|verification failed", re.M | re.I)
_PACKAGE_MANAGER_ERROR = re.compile(
    r"^(?:npm (?:error|ERR!)|(?:Error: |\W{0,3})ERR_PNPM|error:? |\s*× |go: .*(?:invalid|not found|no matching))", re.M
)
#: The programs whose failure leaves an error message.
_FILE_PROGRAMS = frozenset(
    ["cd", "mkdir", "echo", "printf", "cat", "tee", "sed", "perl", "cp", "mv", "rm", "patch", "apply_patch"]
)
#: A client may have truncated a longer read without a mark.
_MAX_COMPLETE_READ_LINES = 1_000
_MAX_COMPLETE_READ_LENGTH = 25_000


class ShellEffects(Struct, gc=False):
    """What one shell call did to files."""

    edits: list[ShellEdit]
    #: Whether it may have changed other files or lines, as a formatter or a generator does.
    has_unknown_writes: bool
    rewrites: list[UnknownRewrite] = []


def infer_shell_effects(
    calls: Iterable[tuple[Span, SpanExtras]], resolve_path: Callable[[str], str]
) -> dict[int, ShellEffects]:
    """Return the effects of each of `calls` that wrote files through the shell, by the `i` of its span.

    `calls` are in time order. `resolve_path` converts a path that is absolute, starts with `~` or is relative to the
    project root into the form of `FileChange.path`. Files in temporary directories have no edits.
    """
    replay = _SessionReplay(resolve_path)
    manifests = _ManifestTracker()
    effects_by_span = {}
    for span, extras in calls:
        if span.end_ms is None or extras.status not in (None, "unrecorded"):
            continue
        # A JavaScript call can apply patches and also run commands. In any other call, the command is the patch.
        is_script = not extras.changes or (extras.syntax.get("input") == "js" and not span.error)
        script = extras.command if is_script and _POSSIBLE_WRITE.search(f" {extras.command or ''}") else None
        if not span.error and (extras.changes or not script):
            replay.record_tool_call(span, extras)
        if script:
            effects = replay.run_script(span, extras, script)
            _merge_patched_files(effects, extras.changes)
            if effects.edits or effects.has_unknown_writes:
                effects_by_span[span.i] = effects
        manifests.record_call(span, extras, effects_by_span.get(span.i))
    return effects_by_span


def get_complete_read(span: Span, extras: SpanExtras) -> list[str] | None:
    """Return the lines that the call `span` printed if they are one entire file, and otherwise None."""
    content = span.content
    if content is None or span.error or content.cut or content.start != 1 or extras.saved is not None:
        return None
    is_file_read = content.type == "read" and len(span.args) == 1
    if not (is_file_read or _PLAIN_CAT.fullmatch(extras.command or "")):
        return None
    lines = content.lines[:-1] if content.lines[-1:] == [""] and is_file_read else content.lines
    is_short = 0 < len(lines) <= _MAX_COMPLETE_READ_LINES and sum(map(len, lines)) <= _MAX_COMPLETE_READ_LENGTH
    return lines if is_short and not any("truncated" in line for line in lines) else None


def _merge_patched_files(effects: ShellEffects, changes: list[FileChange]) -> None:
    """Turn each edit in `effects` to a file of `changes` into a rewrite, because a call has one write for a file."""
    patched_paths = {change.path for change in changes}
    for edit in [edit for edit in effects.edits if edit.path in patched_paths]:
        effects.edits.remove(edit)
        effects.rewrites.append(UnknownRewrite(f"{edit.path}/", (), edit.command_index))
        effects.has_unknown_writes = True


def _get_output(span: Span, extras: SpanExtras) -> str:
    return "\n".join(extras.answers if extras.changes else extras.saved or (span.content.lines if span.content else ()))


class _ManifestTracker:
    """Finds the files that a command such as `pnpm update -r` wrote, in what git lists before the next commit."""

    def __init__(self) -> None:
        #: Since the last commit: the package managers' commands with their calls' effects, and the written paths.
        self._rewrites: list[tuple[UnknownRewrite, ShellEffects]] = []
        self._written_paths: set[str] = set()

    def record_call(self, span: Span, extras: SpanExtras, effects: ShellEffects | None) -> None:
        """Record the next call, which had `effects`. This can add edits to the effects of an earlier call."""
        self._written_paths.update(change.path for change in extras.changes)
        if effects:
            self._written_paths.update(edit.path for edit in effects.edits)
            self._rewrites += [(rewrite, effects) for rewrite in effects.rewrites if rewrite.is_package_manager]
        script = extras.command or ""
        for path in list_uncommitted_files(script, _get_output(span, extras)) if self._rewrites else ():
            self._add_edit(path)
        if "git commit" in script and not span.error:
            self._rewrites.clear()
            self._written_paths.clear()

    def _add_edit(self, path: str) -> None:
        for rewrite, effects in reversed(self._rewrites):
            if path not in self._written_paths and rewrite.covers_path(path):
                effects.edits.append(ShellEdit(path, "update", None, None, True, rewrite.command_index))
                self._written_paths.add(path)


class _SessionReplay:
    def __init__(self, resolve_path: Callable[[str], str]) -> None:
        self._resolve_path = resolve_path
        #: The complete texts by resolved path, with None for a deleted file.
        self._texts: dict[str, str | None] = {}
        #: Whether a program such as a formatter has run, so that `_texts` can be slightly outdated.
        self._has_unknown_writes = False

    def record_tool_call(self, span: Span, extras: SpanExtras) -> None:
        """Update the known texts after a successful call that is not a shell edit."""
        for index, change in enumerate(extras.changes):
            self._apply_change(change, span.content if index == 0 else change.content)
        if (lines := get_complete_read(span, extras)) is not None:
            paths = extras.paths
            if match := _PLAIN_CAT.fullmatch(extras.command or ""):
                paths = [self._resolve_path(posixpath.join(extras.cwd or "", match[1]))]
            if len(paths) == 1:
                self._texts[paths[0]] = "\n".join(lines) + "\n"

    def run_script(self, span: Span, extras: SpanExtras, script: str) -> ShellEffects:
        """Return the effects of the call `span`, which ran `script`, and update the known texts."""
        commands = parse_shell_script(script)
        output = _get_output(span, extras)

        def resolve_path(path: str) -> str:
            return self._resolve_path(path if path.startswith("~") else posixpath.join(extras.cwd or "", path))

        for is_retry in (False, True):
            workspace = Workspace(self._texts, resolve_path, script, output)
            with suppress(StaleTextError, WorkLimitError, RecursionError):
                _evaluate_commands(workspace, commands, has_failed=span.error)
                self._has_unknown_writes |= workspace.has_unknown_writes
                if is_retry or not (self._has_unknown_writes and workspace.gaps.has_missed_match):
                    edits = workspace.list_edits(lambda path: not is_temporary_path(path))
                    self._store_texts(workspace)
                    return ShellEffects(edits, workspace.has_unknown_writes or not commands, workspace.rewrites)
            # The script contradicts the known texts, so a formatter or a person has changed them.
            for path in workspace.list_accessed_paths():
                if not is_temporary_path(path):
                    self._texts.pop(path, None)
        return ShellEffects([], has_unknown_writes=True)

    def _store_texts(self, workspace: Workspace) -> None:
        for path, text in workspace.get_written_texts().items():
            self._texts[path] = text
            if text and has_gaps(text):
                del self._texts[path]
        if workspace.has_invalidated_texts:
            self._texts = {path: text for path, text in self._texts.items() if is_temporary_path(path)}

    def _apply_change(self, change: FileChange, diff: Content | None) -> None:
        previous_text = self._texts.pop(change.moved_from or change.path, None)
        self._texts.pop(change.path, None)
        if change.kind == "delete":
            self._texts[change.path] = None
        elif diff is None or diff.cut:
            return
        elif change.kind != "update":
            self._texts[change.path] = "".join(join_hunk_side(hunk, "+") for hunk in diff.hunks)
        elif previous_text is not None:
            text = SparseText.from_text(previous_text)
            if text.apply_diff(diff):
                self._texts[change.path] = text.get_text()


def _evaluate_commands(workspace: Workspace, commands: Sequence[ShellCommand], *, has_failed: bool) -> None:
    """Apply those of `commands` to `workspace` that succeeded, judging by the call's output and `has_failed`."""
    evaluator, output = CommandEvaluator(workspace), workspace.output
    failed_programs = {match[1] or ">" for match in _PROGRAM_ERROR.finditer(output)}
    traceback = _TRACEBACK.search(output)
    failed_line = int(traceback[1]) if traceback else 0 if _NODE_ERROR.search(output) else None
    last_pipeline_index = max((command.index for command in commands if command.operator != "|"), default=0)
    is_chain_broken = False
    for command in commands:
        is_chain_broken &= bool(command.operator)
        is_script = is_script_command(command)
        is_patch = command.program in ("patch", "apply_patch") or command.words[:2] in (["git", "apply"], ["git", "mv"])
        is_package_manager = parse_dependency_change(command.program, command.arguments) is not None
        has_error = (
            command.program in failed_programs
            or (">" in failed_programs and command.output is not None)
            or (is_patch and _PATCH_ERROR.search(output) is not None)
            or (is_package_manager and _PACKAGE_MANAGER_ERROR.search(output) is not None)
            or (has_failed and command.index >= last_pipeline_index and not (is_script and traceback))
        )
        if has_error and command.program == "cd":
            return
        if not (is_chain_broken or has_error):
            evaluator.evaluate_command(command, failed_line)
        # In a failed call, a command such as a test may have ended its `&&` chain.
        may_fail_silently = has_failed and not (is_script or command.program in _FILE_PROGRAMS)
        is_chain_broken |= has_error or may_fail_silently or (is_script and failed_line is not None)
