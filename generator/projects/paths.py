"""Convert the paths in a log, which may come from any operating system, to project-relative paths."""

import posixpath
import re
from itertools import accumulate
from pathlib import Path, PurePosixPath

from ..common.filesystem import decode_file_name
from .repositories import WORKTREE_PATTERN, get_main_work_tree

#: Only this many leading components of a path are compared with the registered copies of the project.
_MAX_COPY_DEPTH = 50
_WINDOWS_ROOT = re.compile(r"[A-Za-z]:[\\/]|\\\\")
_GIT_BASH_DRIVE = re.compile(r"^/([A-Za-z])(?=/|$)")
_MACOS_PRIVATE_PREFIX = re.compile(r"^/private(?=/(?:tmp|var)(?:/|$))")
_HOME_DIRECTORY = re.compile(
    r"""
    (?: //(?:\?/UNC/)?wsl(?:\$|\.localhost)/[^/]+   # A WSL distribution, seen from Windows.
      | //\?/                                       # The prefix of a Windows extended-length path.
    )?
    (?: (?:[A-Za-z]:|/mnt/[a-z]|/[a-z])?/Users/[^/]+
      | (?:/var)?/home/[^/]+
      | /root(?=/|$)
    )
    """,
    re.IGNORECASE | re.VERBOSE,
)


def is_home_directory(directory: str) -> bool:
    """Return whether `directory`, written with forward slashes, is a user's home directory."""
    return _HOME_DIRECTORY.fullmatch(directory) is not None


def is_absolute(path: str) -> bool:
    """Return whether `path` is absolute on POSIX or on Windows."""
    return path.startswith("/") or _WINDOWS_ROOT.match(path) is not None


def list_directory_names(directory: str) -> list[str]:
    """Return the components of `directory`, innermost first.

    The list stops below a home directory, because the name of a home directory is a user name.
    """
    home = _HOME_DIRECTORY.match(directory)
    components = directory[home.end() if home else 0 :].split("/")
    return [name for name in reversed(components) if name]


def get_project_name(root: Path) -> str:
    """Return the project name for the work tree at `root`: the directory name of its main work tree."""
    main_work_tree = get_main_work_tree(root)
    if is_home_directory(main_work_tree.as_posix()):
        return "home"
    return decode_file_name(main_work_tree.name).removesuffix(".git")


class ProjectPaths:
    """Resolves one session's paths against its project, without accessing the filesystem.

    `start_directory` is the session's first working directory, or None if the log has none. `project_root` is the
    project's directory, relative to `start_directory`. The attributes of the same names are normalized and absolute.
    """

    def __init__(self, start_directory: str | None, project_root: str = ".") -> None:
        self._is_windows = bool(start_directory and _WINDOWS_ROOT.match(start_directory))
        self.start_directory: str | None = None
        self.project_root: str | None = None
        #: `project_root` without a worktree suffix. Its conventional worktrees are copies of the project.
        self._main_root = ""
        self._copy_keys: set[str] = set()
        self._worktree_keys: set[str] = set()
        #: The results of `to_relative`, by its arguments. Most calls of a session have the same `cwd`.
        self._relative_paths: dict[tuple[str, str | None], str | None] = {}
        if start_directory:
            self.start_directory = self._normalize(start_directory)
            self.project_root = posixpath.normpath(posixpath.join(self.start_directory, project_root))
            self._main_root = WORKTREE_PATTERN.split(self.project_root)[0]

    def add_copy(self, path: str) -> None:
        """Register the directory `path` as a copy of the project, unless one of the two contains the other."""
        directory = self._normalize(path)
        if not self.project_root or is_home_directory(directory):
            return
        if not self._contains(directory, self.project_root) and not self.to_relative(path):
            self._copy_keys.add(self._fold_case(directory))
            self._relative_paths.clear()

    def add_worktree(self, path: str) -> None:
        """Register the directory `path` as the root of a work tree of the project. It may be inside another one."""
        directory = self._normalize(path)
        if self.project_root and not is_home_directory(directory) and directory != "/":
            self._worktree_keys.add(self._fold_case(directory))
            self._relative_paths.clear()

    def expand_home(self, path: str) -> str:
        """Return `path` with a leading `~/` replaced by the home directory above the start directory, if any."""
        if not path.startswith("~/"):
            return path
        ancestors = map(str, PurePosixPath(self.start_directory or "", "_").parents)
        return next(filter(is_home_directory, ancestors), "~") + path[1:]

    def to_absolute(self, path: str, cwd: str | None = None) -> str | None:
        """Return `path` resolved against `cwd` (default: the start directory), or None if that base is unknown."""
        if is_absolute(path):
            return self._normalize(path)
        if self.start_directory is None or path.startswith("~"):
            return None
        base = self.to_absolute(cwd) if cwd else self.start_directory
        return base and self._normalize(f"{base}/{path}")

    def to_relative(self, path: str, cwd: str | None = None) -> str | None:
        """Return `path`, resolved against `cwd`, relative to the project: `.` for its root, None outside it."""
        if (path, cwd) not in self._relative_paths:
            self._relative_paths[path, cwd] = self._compute_relative_path(path, cwd)
        return self._relative_paths[path, cwd]

    def to_display_path(self, path: str, cwd: str | None = None) -> str:
        """Return `path` relative to the project if it is inside, and otherwise as an absolute path where possible."""
        if relative_path := self.to_relative(path, cwd):
            return relative_path
        return path if is_absolute(path) else self.to_absolute(path, cwd) or path

    def _compute_relative_path(self, path: str, cwd: str | None) -> str | None:
        if self.project_root is None:
            # Without a start directory, only a path that is already relative is known to be inside the project.
            relative_path = posixpath.normpath(posixpath.join(cwd or "", path))
            return None if is_absolute(relative_path) or relative_path.startswith(("~", "..")) else relative_path
        absolute_path = self.to_absolute(path, cwd)
        if absolute_path is None:
            return None
        for root in self._list_candidate_roots(absolute_path, self.project_root):
            if path_below_root := self._strip_root(absolute_path, root):
                return path_below_root
        return None

    def _list_candidate_roots(self, absolute_path: str, project_root: str) -> list[str]:
        """Return the roots of the project and of its copies that may contain `absolute_path`, in priority order."""
        roots = [project_root, self._main_root]
        worktree = WORKTREE_PATTERN.match(absolute_path, len(self._main_root))
        if worktree and self._fold_case(absolute_path[: worktree.start()]) == self._fold_case(self._main_root):
            roots.append(absolute_path[: worktree.end()])
        copies = []
        if self._copy_keys or self._worktree_keys:
            for ancestor in accumulate(absolute_path.split("/", _MAX_COPY_DEPTH), "{}/{}".format):
                key = self._fold_case(ancestor)
                if key in self._worktree_keys:
                    roots.append(ancestor)
                elif key in self._copy_keys:
                    copies.append(ancestor)
        # Work trees can be nested, and a file belongs to the innermost one.
        return sorted(roots, key=len, reverse=True) + copies

    def _strip_root(self, path: str, root: str) -> str | None:
        if not self._contains(root, path):
            return None
        root_length = len(root.rstrip("/"))
        # Relative to a root such as `/`, the path would contain a user name that screening does not recognize.
        home = _HOME_DIRECTORY.match(path)
        if home and home.end() > root_length:
            return None
        return path[root_length + 1 :] or "."

    def _normalize(self, path: str) -> str:
        if self._is_windows:
            return posixpath.normpath(_GIT_BASH_DRIVE.sub(r"\1:", path.replace("\\", "/")))
        return _MACOS_PRIVATE_PREFIX.sub("", posixpath.normpath(path))

    def _contains(self, directory: str, path: str) -> bool:
        prefix = directory.rstrip("/") + "/"
        return self._fold_case((path + "/")[: len(prefix)]) == self._fold_case(prefix)

    def _fold_case(self, path: str) -> str:
        return path.lower() if self._is_windows else path
