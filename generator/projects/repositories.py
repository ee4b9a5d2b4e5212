"""Map a directory to its repository, using git's files if they exist and conventional worktree layouts otherwise."""

import os
import re
from contextlib import suppress
from pathlib import Path

#: The suffix that a conventional worktree path adds to its repository's path: `/.claude/worktrees/NAME`,
#: `/.worktrees/NAME`, `-worktrees/NAME` or `.worktrees/NAME`.
WORKTREE_PATTERN = re.compile(
    r"(?:[/\\](?:\.claude[/\\]worktrees|\.worktrees)|(?<=[^/\\])[-.]worktrees)[/\\][^/\\]+",
)


def resolve_directory(directory: Path) -> Path | None:
    """Return `directory` with symlinks resolved, or None unless it is the absolute path of an existing directory.

    The path may come from a log, so an invalid one does not raise.
    """
    try:
        return directory.resolve() if directory.is_absolute() and directory.is_dir() else None
    except OSError, ValueError:
        return None


def find_repository_root(directory: Path) -> Path | None:
    """Return the root of the work tree that contains the resolved path `directory`, or None.

    A repository at or above the home directory is ignored: it tracks dotfiles, and would merge all projects into one.
    """
    for ancestor in (directory, *directory.parents):
        if os.path.lexists(ancestor / ".git"):
            return None if Path.home().resolve().is_relative_to(ancestor) else ancestor
    return None


def find_checkout(start_directory: str | None) -> Path | None:
    """Return the root of the work tree that contains `start_directory`, or None if this machine has none.

    If `start_directory` was in a worktree that has been removed, the result is the main work tree.
    """
    if not start_directory:
        return None
    main_directory = WORKTREE_PATTERN.split(start_directory)[0]
    directory = resolve_directory(Path(start_directory)) or resolve_directory(Path(main_directory))
    return find_repository_root(directory) if directory else None


def get_git_directory(root: Path) -> Path:
    """Return the directory that contains `HEAD` for the work tree at `root`."""
    return _read_path_file(root / ".git", "gitdir: ") or root / ".git"


def get_common_git_directory(root: Path) -> Path:
    """Return the git directory that the work tree at `root` shares with the repository's other work trees."""
    git_directory = get_git_directory(root)
    return _read_path_file(git_directory / "commondir") or git_directory


def get_main_work_tree(root: Path) -> Path:
    """Return the main work tree of the repository checked out at `root`, or the repository itself if it is bare."""
    common_directory = get_common_git_directory(root)
    if common_directory == get_git_directory(root):
        return root
    return common_directory.parent if common_directory.name.startswith(".") else common_directory


def list_work_trees(root: Path) -> list[Path]:
    """Return the roots of all work trees of the repository checked out at `root`, the main one first."""
    roots = [get_main_work_tree(root), root]
    for path_file in sorted(get_common_git_directory(root).glob("worktrees/*/gitdir")):
        if git_file := _read_path_file(path_file):
            roots.append(git_file.parent)
    return list(dict.fromkeys(roots))


def _read_path_file(file: Path, prefix: str = "") -> Path | None:
    """Return the resolved path that `file` contains after `prefix`, or None if `file` is not a readable file."""
    with suppress(OSError, ValueError):
        if file.is_file():
            return (file.parent / file.read_text(encoding="utf-8").removeprefix(prefix).strip()).resolve()
    return None


class ProjectDirectories:
    """The directories in which a session of the project at `directory` can start.

    Inside a repository, these include the subdirectories of `directory` and its counterparts in other work trees.
    """

    def __init__(self, directory: Path) -> None:
        self.directory = directory
        root = find_repository_root(directory)
        self._work_trees = list_work_trees(root) if root else []
        if root:
            self._counterparts = [work_tree / directory.relative_to(root) for work_tree in self._work_trees]
        else:
            self._counterparts = [directory]
        #: Every start directory of the project has one of these string prefixes.
        self.prefixes = [str(path) for path in dict.fromkeys([*self._counterparts, *self._work_trees[:1]])]

    def contains(self, start_directory: str | None) -> bool:
        """Return whether a session that started in `start_directory` belongs to the project."""
        if not start_directory:
            return False
        candidates = (Path(start_directory), Path(WORKTREE_PATTERN.sub("", start_directory)))
        return any(path == self.directory or self._is_subdirectory(path) for path in candidates)

    def _is_subdirectory(self, path: Path) -> bool:
        """Return whether `path` is inside the project and not inside a nested repository."""
        return (
            any(map(path.is_relative_to, self._work_trees))
            and find_repository_root(path) in self._work_trees
            and any(map(path.is_relative_to, self._counterparts))
        )
