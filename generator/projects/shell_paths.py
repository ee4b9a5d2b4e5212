"""Resolution of the paths in shell commands against the project, during an import and later from the report alone."""

import posixpath
import re

from ..schema.report import Report
from .paths import ProjectPaths, is_absolute
from .repositories import WORKTREE_PATTERN

#: A top-level directory that the operating system does not own, such as the `/app` or `/testbed` of a container.
_CONTAINER_ROOT = re.compile(r"/(?!(?:bin|dev|etc|home|lib|mnt|opt|private|proc|root|tmp|usr|var|Users)/)[^/]+(?=/)")


class ShellRootRecorder:
    """Resolves shell paths with `paths`, and records in `roots` how the commands spell the project's directories."""

    def __init__(self, paths: ProjectPaths) -> None:
        self.roots: set[str] = set()
        self._paths = paths

    def resolve_path(self, path: str) -> str:
        """Return `path` relative to the project if it is inside, and otherwise normalized."""
        path = posixpath.normpath(path)
        if not is_external_path(path):
            return path
        relative_path = self._paths.to_relative(self._paths.expand_home(path), self._paths.project_root)
        if self._paths.project_root is None and (root := _CONTAINER_ROOT.match(path)):
            relative_path = path[root.end() + 1 :]
        if not relative_path or not path.endswith(f"/{relative_path}"):
            return path
        self.roots.add(path.removesuffix(f"/{relative_path}"))
        return relative_path


def resolve_stored_path(report: Report, path: str) -> str:
    """Return what `ShellRootRecorder.resolve_path` returned for `path` when `report` was made.

    A report without `shell_roots` has only the name of the project's directory, so that is searched for in `path`.
    """
    path = posixpath.normpath(path)
    if not is_external_path(path):
        return path
    roots = report.runshelf.shell_roots if report.runshelf else None
    for root in sorted(_infer_roots(report, path) if roots is None else roots, key=len, reverse=True):
        if path.startswith(f"{root}/"):
            return path.removeprefix(f"{root}/")
    return path


def is_external_path(path: str) -> bool:
    """Return whether the normalized `path` is not of the form that a file in the project has."""
    return is_absolute(path) or path.startswith(("~", "../"))


def _infer_roots(report: Report, path: str) -> list[str]:
    """Return the prefixes of `path` that are probably the project's root or one of its worktrees."""
    start_names = report.runshelf.folders if report.runshelf else []
    root_names = start_names[report.runshelf.top.count("..") :] if report.runshelf else []
    roots = []
    # A log without a working directory gives a report without directory names.
    if report.runshelf and report.runshelf.reader and not start_names and (root := _CONTAINER_ROOT.match(path)):
        roots.append(root[0])
    for name in {report.project.name, *root_names[:1]}:
        parent, separator, _ = path.partition(f"/{name}/")
        # A directory of the same name below /tmp is usually a scratch clone.
        if separator and ("tmp" in start_names or "tmp" not in parent.split("/")):
            roots.append(f"{parent}/{name}")
            if worktree := WORKTREE_PATTERN.match(path, len(roots[-1])):
                roots.append(path[: worktree.end()])
    return roots
