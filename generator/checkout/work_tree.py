"""Read-only access to the files of a checkout. No path or symbolic link can lead outside it."""

import os
import re
import stat
import zlib
from collections.abc import Iterator
from functools import cache
from pathlib import Path, PurePosixPath
from typing import TYPE_CHECKING, Any, NamedTuple

if TYPE_CHECKING:
    from pathspec import GitIgnoreSpec

#: A larger file is not read.
MAX_FILE_BYTES = 16 * 2**20
#: Git treats a file as binary if it has a NUL byte in a prefix of this size.
_BINARY_CHECK_BYTES = 8000
#: If a file is replaced after it was checked, these flags avoid following a symbolic link and blocking on a FIFO.
_SAFE_OPEN_FLAGS = getattr(os, "O_NOFOLLOW", 0) | getattr(os, "O_NONBLOCK", 0)

_CONVERSION_ATTRIBUTES = ("filter", "ident", "working-tree-encoding")
#: A quoted (group 1) or unquoted (group 2) pattern, and its attributes (group 3).
_ATTRIBUTES_LINE = re.compile(r'\s*(?:"([^"]*)"|([^\s#]\S*))\s+(.*)')


class FileSignature(NamedTuple):
    """A stat signature. It differs between files, and changes whenever a file is modified."""

    path_checksum: int
    size: int
    modified_ns: int
    changed_ns: int


class WorkTree:
    """The files under `root`, a path without symbolic links. Other paths are relative to it, with `/` separators."""

    def __init__(self, root: Path) -> None:
        self.root = root
        self._resolved_paths: dict[str, str | None] = {}

    def resolve_path(self, path: str) -> str | None:
        """Return `path` with symbolic links resolved, or None if the result is outside `root` or inside `.git`."""
        if path not in self._resolved_paths:
            try:
                real_path = Path(os.path.realpath(self.root / path)).relative_to(self.root)
            except OSError, ValueError, RecursionError:
                self._resolved_paths[path] = None
            else:
                is_git_file = ".git" in map(str.lower, real_path.parts)
                self._resolved_paths[path] = None if is_git_file else real_path.as_posix()
        return self._resolved_paths[path]

    def read_signatures(self, paths: list[str]) -> dict[str, FileSignature]:
        """Return the signature of each of `paths` that is a regular file and is not reached through a symbolic link."""
        signatures = {}
        for path in paths:
            parent = path.rpartition("/")[0] or "."
            if self.resolve_path(parent) != parent:
                continue
            try:
                status = os.lstat(f"{self.root}/{path}")
            except OSError, ValueError:
                continue
            if stat.S_ISREG(status.st_mode):
                path_checksum = zlib.crc32(os.fsencode(path))
                signatures[path] = FileSignature(path_checksum, status.st_size, status.st_mtime_ns, status.st_ctime_ns)
        return signatures

    def is_missing(self, path: str) -> bool:
        """Return whether `path` does not exist or is now a directory. An inaccessible file is not missing."""
        try:
            return stat.S_ISDIR(os.lstat(self.root / path).st_mode)
        except OSError as error:
            return isinstance(error, FileNotFoundError | NotADirectoryError)

    def is_in_nested_repository(self, path: str) -> bool:
        """Return whether `path` is inside a submodule or another repository below `root`."""
        return any(os.path.lexists(self.root / parent / ".git") for parent in Path(path).parents[:-1])

    def walk_files(self) -> Iterator[str]:
        """Yield the paths that no `.gitignore` file excludes. This replaces `git ls-files` where git cannot run."""
        # Each directory comes with the ignore rules that apply to it and their base directories, innermost first.
        stack: list[tuple[str, list[tuple[str, GitIgnoreSpec]]]] = [("", [])]
        while stack:
            directory, rules = stack.pop()
            try:
                entries = list(os.scandir(self.root / directory))
            except OSError:
                continue
            if directory and any(entry.name == ".git" for entry in entries):
                continue
            if gitignore_text := read_text(self.root, f"{directory}.gitignore"):
                rules = [(directory, _parse_gitignore(gitignore_text)), *rules]
            for entry in entries:
                is_directory = entry.is_dir(follow_symlinks=False)
                path = f"{directory}{entry.name}/" if is_directory else f"{directory}{entry.name}"
                if entry.name == ".git" or _is_ignored(path, rules):
                    continue
                if is_directory:
                    stack.append((path, rules))
                else:
                    yield path


class GitAttributes:
    """The `.gitattributes` files of `work_tree`, and its repository's `info_attributes` file. No filter is run."""

    def __init__(self, work_tree: WorkTree, info_attributes: Path) -> None:
        self._get_rules = cache(lambda path: _read_conversion_rules(work_tree.root, work_tree.resolve_path(path)))
        self._info_rules = _read_conversion_rules(Path(os.path.realpath(info_attributes.parent)), info_attributes.name)

    def is_converted(self, path: str) -> bool:
        """Return whether git may store `path` in a form that differs from the file on disk."""
        file = PurePosixPath(path)
        # In ascending order of precedence.
        rule_sets = [(parent, self._get_rules(str(parent / ".gitattributes"))) for parent in reversed(file.parents)]
        rule_sets.append((PurePosixPath(), self._info_rules))
        attributes: dict[str, bool] = {}
        for base_directory, rules in rule_sets:
            for pattern, rule_attributes in rules:
                if file.relative_to(base_directory).full_match(pattern):
                    attributes |= rule_attributes
        return any(attributes.values())


def read_text(root: Path, path: str) -> bytes | None:
    """Return the normalized text of the resolved `path` under `root`.

    Return None unless it is a readable regular file of at most `MAX_FILE_BYTES`.
    """
    try:
        with open(f"{root}/{path}", "rb", opener=lambda name, flags: os.open(name, flags | _SAFE_OPEN_FLAGS)) as file:
            status = os.fstat(file.fileno())
            is_readable = stat.S_ISREG(status.st_mode) and status.st_size <= MAX_FILE_BYTES
            return normalize_text(file.read()) if is_readable else None
    except OSError:
        return None


def normalize_text(data: bytes) -> bytes:
    """Return `data` as agents read it: valid UTF-8, without a byte order mark, and with LF line endings.

    Texts from a log, from the disk and from a commit are all normalized, so that they can be compared.
    """
    text = data if data.isascii() else data.decode("utf-8-sig", "replace").encode()
    # Searching for one byte is many times faster than searching for two.
    return text.replace(b"\r\n", b"\n") if b"\r" in text else text


def is_binary(data: bytes) -> bool:
    """Return whether git would treat `data` as a binary file."""
    return b"\0" in data[:_BINARY_CHECK_BYTES]


def _parse_gitignore(text: bytes) -> GitIgnoreSpec:
    from pathspec import GitIgnoreSpec

    patterns: list[Any] = []
    for line in text.decode(errors="replace").splitlines():
        try:
            patterns.extend(GitIgnoreSpec.from_lines([line]).patterns)
        except ValueError:
            continue  # Git skips a malformed pattern too.
    return GitIgnoreSpec(patterns)


def _is_ignored(path: str, rules: list[tuple[str, GitIgnoreSpec]]) -> bool:
    for base_directory, spec in rules:
        is_ignored = spec.check_file(path.removeprefix(base_directory)).include
        if is_ignored is not None:
            return is_ignored
    return False


def _read_conversion_rules(root: Path, path: str | None) -> list[tuple[str, dict[str, bool]]]:
    """Return each line of the attributes file `path` that sets or unsets a conversion, as (glob, attributes)."""
    text = (read_text(root, path) if path else None) or b""
    rules = []
    for match in filter(None, map(_ATTRIBUTES_LINE.match, text.decode().split("\n"))):
        attributes = {}
        for word in match[3].split():
            name = word.lstrip("-!").partition("=")[0]
            if name in _CONVERSION_ATTRIBUTES:
                attributes[name] = not word.startswith(("-", "!"))
        if attributes:
            pattern = match[1] or match[2] or ""
            rules.append((pattern.lstrip("/") if "/" in pattern else f"**/{pattern}", attributes))
    return rules
