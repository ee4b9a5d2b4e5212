"""The git queries behind `runshelf why`: the commit of a line, the history of a file, and the SHA of a revision."""

import os
import re
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Self

from msgspec import Struct

from ..common.errors import Refusal, prefix_errors
from ..projects.paths import get_project_name
from ..projects.repositories import find_repository_root
from .git import GitError, GitRepository, GitRunner, find_git

_SHA = re.compile(r"[0-9a-fA-F]{7,64}")
#: One entry of `git blame --line-porcelain`.
_BLAME_ENTRY = re.compile(
    r"(?ms)^(?P<sha>[0-9a-f]{40,64}) \d+ (?P<line_number>\d+).*?^committer-time (?P<seconds>-?\d+)$"
    r".*?^filename (?P<path>[^\n]*)\n\t(?P<text>[^\n]*)"
)
_CONTEXT_LINE_COUNT = 3
_MAX_HISTORY_COMMITS = 1000


class BlamedLine(Struct):
    """A line of a file on disk, with the commit that last changed it."""

    text: str
    #: The surrounding lines. For a committed line, only those from the same commit.
    adjacent_lines: list[str]
    #: The file's current path, and its path in `commit`.
    paths: set[str]
    #: None if the line is not committed.
    commit: str | None = None
    commit_ms: int | None = None


class BlameReader(ExitStack):
    """A context manager that queries the checkout containing `directory`, through an isolated repository.

    Without git or without a repository, every line is uncommitted and no file has a history.
    """

    def __init__(self, directory: Path) -> None:
        super().__init__()
        self._directory = directory.resolve()
        self._root = find_repository_root(self._directory) or self._directory
        self.project = get_project_name(self._root)
        self._git: GitRunner | None = None
        self._repository: GitRepository | None = None
        #: The SHA of `HEAD`, or empty if there is none.
        self._head = ""

    def __enter__(self) -> Self:
        executable = find_git()
        if executable and os.path.lexists(self._root / ".git"):
            try:
                repository = GitRepository(executable, self._root)
            except GitError as error:
                raise Refusal(f"{self._root}: git could not read the repository ({error})") from None
            if repository.head:
                self._repository, self._head = repository, repository.head
                self._git = self.enter_context(repository.open_isolated())
        return self

    def exists(self, name: str) -> bool:
        """Return whether the path `name` exists, relative to the checkout or to the current directory."""
        return any(os.path.lexists(base / name) for base in (self._directory, Path()))

    def resolve_path(self, name: str) -> str:
        """Return the file `name` relative to the repository root. Raise `Refusal` if it is outside or a directory.

        `name` is tried relative to the checkout directory, the current directory and the root, in that order.
        """
        candidates = [Path(os.path.realpath(base / name)) for base in (self._directory, Path.cwd(), self._root)]
        candidates = [path for path in candidates if path.is_relative_to(self._root)]
        if not candidates:
            raise Refusal(f"{name}: is outside {self._root}; specify its checkout with -p")
        path = next(filter(os.path.lexists, candidates), candidates[0])
        if path.is_dir():
            raise Refusal(f"{name}: is a directory; specify a file")
        return path.relative_to(self._root).as_posix()

    def resolve_commit(self, revision: str) -> str | None:
        """Return the SHA of `revision`, or None. An unknown SHA is returned too, because a session can contain it."""
        sha = self._repository.resolve_revision(self._git, revision) if self._repository and self._git else None
        return sha or (revision.lower() if _SHA.fullmatch(revision) else None)

    def read_file_history(self, path: str) -> tuple[set[str], set[str]]:
        """Return the paths that the file `path` has had, and the SHAs of the latest commits that changed it."""
        # A leading `/` distinguishes a SHA from a path, which is always relative.
        options = ("--follow", "--name-only", "-z", "--format=/%H", f"--max-count={_MAX_HISTORY_COMMITS}")
        try:
            fields = self._run_git("log", *options, self._head, "--", f":(literal){path}").split("\0")
        except GitError:
            return {path}, set()
        earlier_paths = {field.removeprefix("\n") for field in fields if field and not field.startswith("/")}
        return {path, *earlier_paths}, {field[1:] for field in fields if field.startswith("/")}

    def blame_line(self, path: str, line_number: int) -> BlamedLine:
        """Return line `line_number`, from 1, of the file `path` on disk. Raise `Refusal` if it does not exist."""
        with prefix_errors(path):
            lines = _split_lines((self._root / path).read_bytes().decode(errors="replace"))
        if not 1 <= line_number <= len(lines):
            raise Refusal(f"{path}: has no line {line_number}; the last line is {len(lines)}")
        index = line_number - 1
        lines_above = lines[max(index - _CONTEXT_LINE_COUNT, 0) : index]
        lines_below = lines[index + 1 : index + 1 + _CONTEXT_LINE_COUNT]
        line = BlamedLine(lines[index], lines_above + lines_below, {path})
        with suppress(GitError):
            committed_lines = _split_lines(self._run_git("cat-file", "blob", f"{self._head}:{path}"))
            if committed_number := _find_committed_line_number(committed_lines, lines, line_number):
                self._fill_commit(line, path, committed_number)
        return line

    def _fill_commit(self, line: BlamedLine, path: str, line_number: int) -> None:
        """Set the commit fields of `line`, which is line `line_number` of `path` in `HEAD`."""
        line_range = f"{max(line_number - _CONTEXT_LINE_COUNT, 1)},{line_number + _CONTEXT_LINE_COUNT}"
        output = self._run_git("blame", "-w", "-M", "--line-porcelain", "-L", line_range, self._head, "--", path)
        entries = {int(entry["line_number"]): entry for entry in _BLAME_ENTRY.finditer(output)}
        if entry := entries.pop(line_number, None):
            line.commit = entry["sha"]
            # Git truncates to seconds, so this is the latest time at which the commit can have been created.
            line.commit_ms = int(entry["seconds"]) * 1000 + 999
            line.paths.add(entry["path"])
        line.adjacent_lines = [entry["text"] for entry in entries.values() if entry["sha"] == line.commit]

    def _run_git(self, *arguments: str) -> str:
        if self._git is None:
            raise GitError(f"{self._root} has no git history")
        return self._git.run("-c", "core.quotePath=false", *arguments).decode(errors="replace")


def _split_lines(text: str) -> list[str]:
    return [line.removesuffix("\r") for line in text.removeprefix("\ufeff").removesuffix("\n").split("\n")]


def _find_committed_line_number(committed_lines: list[str], lines: list[str], line_number: int) -> int | None:
    """Return the number in `committed_lines` of line `line_number` of `lines`, or None if that line was modified."""
    if committed_lines[:line_number] == lines[:line_number]:
        return line_number
    from difflib import SequenceMatcher

    for start, committed_start, length in SequenceMatcher(None, lines, committed_lines).get_matching_blocks():
        if start < line_number <= start + length:
            return line_number - start + committed_start
    return None
