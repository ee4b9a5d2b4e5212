"""Determine a session's project: the repository that it worked in, even if it started below or above its root."""

import os
import posixpath
from pathlib import Path

from msgspec import Struct

from ..projects.paths import ProjectPaths, get_project_name, is_home_directory, list_directory_names
from ..projects.repositories import (
    WORKTREE_PATTERN,
    find_checkout,
    find_repository_root,
    list_work_trees,
    resolve_directory,
)
from ..readers.transcript import Transcript
from .worktrees import WorktreeLocation, find_start_worktree

# Limits on the search for the project root that best matches a checkout.
_MAX_MATCHED_FILES = 200
_MAX_ANCESTOR_LEVELS = 20
_MAX_DESCENDANT_LEVELS = 3
#: Directories of other projects' code. They are usually ignored, so a checkout lacks them.
_DEPENDENCY_DIRECTORIES = ("node_modules", "vendor", "venv", "target")


class ProjectPlacement(Struct, frozen=True):
    """The project of a session, and where its root is."""

    name: str
    #: The project's directory, relative to the session's start directory.
    project_root: str = "."
    #: Whether a repository on this machine determined the placement. If not, that of an earlier import is preferred.
    is_certain: bool = False
    #: The work tree on this machine to compare the session with.
    checkout: Path | None = None
    #: All work trees of the repository of `checkout`.
    work_trees: tuple[str, ...] = ()
    #: Whether the log shows which work tree the session started in.
    has_worktree_evidence: bool = False


def find_placement(transcript: Transcript, checkout: Path | None) -> ProjectPlacement:
    """Return the placement of `transcript`. `checkout` is the directory that the user named, if any."""
    paths = ProjectPaths(transcript.cwd)
    worktree = find_start_worktree(transcript, paths)
    local_placement = _find_local_placement(transcript, paths, worktree)
    if checkout is None:
        return local_placement or _infer_placement(transcript, paths, worktree)
    directory = checkout.resolve()
    checkout_root = find_repository_root(directory) or directory
    if local_placement and local_placement.checkout == checkout_root:
        return local_placement
    return _build_checkout_placement(
        checkout_root, _find_best_matching_root(transcript, paths, checkout_root, worktree)
    )


def infer_start_directory(transcript: Transcript) -> str | None:
    """Return the common directory of the files that `transcript` edited, or else read. For a log without a `cwd`."""
    for include_reads in (False, True):
        files = _list_files(transcript, ProjectPaths(None), include_reads=include_reads)
        # An agent keeps its own files in a hidden or temporary directory.
        directories = [
            posixpath.dirname(path)
            for path in files
            if path.startswith("/") and "/." not in path and not path.startswith("/tmp/")
        ]
        if directories and list_directory_names(common_directory := posixpath.commonpath(directories)):
            return common_directory
    return None


def list_start_directory_names(paths: ProjectPaths, placement: ProjectPlacement) -> list[str]:
    """Return the names of the start directory and its ancestors, up to the project root if `placement` is certain."""
    names = list_directory_names(paths.start_directory or "")
    return names[: placement.project_root.count("..") + 1] if placement.is_certain else names


def _find_local_placement(
    transcript: Transcript, paths: ProjectPaths, worktree: WorktreeLocation | None
) -> ProjectPlacement | None:
    """Return the placement in the repository on this machine that the session worked in, or None."""
    if not transcript.cwd or not paths.start_directory:
        return None
    start_directory = resolve_directory(Path(transcript.cwd))
    if checkout := find_checkout(transcript.cwd):
        if start_directory:
            return _build_checkout_placement(checkout, Path(os.path.relpath(checkout, start_directory)).as_posix())
        return _build_checkout_placement(checkout, _get_worktree_root(paths, worktree))
    if start_directory is None:
        return None
    # The session may have started above its repository.
    files = _list_files(transcript, paths, include_reads=False) or _list_files(transcript, paths, include_reads=True)
    subdirectories = {posixpath.dirname(path) for file in files if (path := paths.to_relative(file))}
    roots = {find_repository_root(start_directory / subdirectory) for subdirectory in subdirectories}
    if len(roots) == 1 and (root := roots.pop()):
        return _build_checkout_placement(root, root.relative_to(start_directory).as_posix())
    return None


def _build_checkout_placement(checkout: Path, project_root: str) -> ProjectPlacement:
    work_trees = tuple(map(str, list_work_trees(checkout)))
    return ProjectPlacement(get_project_name(checkout), project_root, True, checkout, work_trees)


def _infer_placement(
    transcript: Transcript, paths: ProjectPaths, worktree: WorktreeLocation | None
) -> ProjectPlacement:
    if worktree:
        name = transcript.project or worktree.repository_name
        return ProjectPlacement(name, _get_worktree_root(paths, worktree), has_worktree_evidence=True)
    main_directory = WORKTREE_PATTERN.split(paths.start_directory or "")[0]
    directory_name = "home" if is_home_directory(main_directory) else posixpath.basename(main_directory)
    return ProjectPlacement(transcript.project or directory_name)


def _get_worktree_root(paths: ProjectPaths, worktree: WorktreeLocation | None) -> str:
    """Return the path from the start directory to the root of `worktree`, which contains it, or `.` for None."""
    return _format_ancestor_path((paths.start_directory or "")[len(worktree.root) :].count("/") if worktree else 0)


def _find_best_matching_root(
    transcript: Transcript, paths: ProjectPaths, checkout: Path, worktree: WorktreeLocation | None
) -> str:
    """Return the project root for which most of the session's files exist in `checkout`, a copy of the project."""
    start_directory, name = paths.start_directory, get_project_name(checkout)
    if start_directory is None or (worktree and worktree.repository_name == name):
        return _get_worktree_root(paths, worktree)
    files = _list_files(transcript, paths, include_reads=True)[:_MAX_MATCHED_FILES]
    start_names = list_directory_names(start_directory)[:_MAX_ANCESTOR_LEVELS]
    candidates = [_get_worktree_root(paths, worktree)]
    # The directories above a worktree are not part of it, whatever their names are.
    if worktree is None:
        candidates += map(_format_ancestor_path, range(len(start_names)))
    # Claude Code logs the branch `HEAD` outside a repository.
    is_in_repository = bool(worktree or transcript.repository or transcript.branch not in (None, "", "HEAD"))
    is_in_repository |= posixpath.basename(start_directory) == name
    subdirectories = {path: None for file in files for path in _list_intermediate_directories(start_directory, file)}
    candidates += [path for path in subdirectories if _can_be_root(path, checkout, name, is_nested=is_in_repository)]

    def score_root(project_root: str) -> tuple[int, bool]:
        candidate_paths = ProjectPaths(transcript.cwd, project_root)
        relative_paths = filter(None, map(candidate_paths.to_relative, files))
        # A longer path is stronger evidence: many directories have a README.md.
        component_count = sum(path.count("/") + 1 for path in relative_paths if (checkout / path).is_file())
        return component_count, posixpath.basename(candidate_paths.project_root or "") == name

    best_root = max(dict.fromkeys(candidates), key=score_root)
    if is_in_repository or any(score_root(best_root)):
        return best_root
    # The session may have started in an unrelated directory.
    clones = (file[: file.index(f"/{name}/")] + f"/{name}" for file in files if f"/{name}/" in file)
    clone_roots = [posixpath.relpath(clone, start_directory) for clone in dict.fromkeys(clones)]
    # A path through the parent of the home directory would contain a user name.
    clone_roots = [root for root in clone_roots if root.count("..") <= len(start_names) and score_root(root)[0]]
    return max([best_root, *clone_roots], key=score_root)


def _can_be_root(subdirectory: str, checkout: Path, project_name: str, *, is_nested: bool) -> bool:
    """Return whether `subdirectory` of the start directory can be a copy of `checkout`, and not a part of one.

    `is_nested` says that the start directory is itself in a repository.
    """
    names = subdirectory.split("/")
    if any(name.startswith(".") or name in _DEPENDENCY_DIRECTORIES for name in names):
        return False
    is_checkout_directory = os.path.lexists(checkout / names[0])
    if names[-1] == project_name:
        return not (is_nested and is_checkout_directory)
    return not (is_nested or is_checkout_directory)


def _list_intermediate_directories(start_directory: str, file: str) -> list[str]:
    """Return the first directories between `start_directory` and `file`, relative to `start_directory`."""
    names = file.removeprefix(start_directory.rstrip("/") + "/").split("/")[:-1]
    if not names or not names[0]:
        return []
    return ["/".join(names[:depth]) for depth in range(1, min(len(names), _MAX_DESCENDANT_LEVELS) + 1)]


def _list_files(transcript: Transcript, paths: ProjectPaths, *, include_reads: bool) -> list[str]:
    """Return the absolute paths of the files that `transcript` edited and, with `include_reads`, of those it read."""
    files = []
    for call in transcript.list_calls():
        call_paths = [change.path for change in call.changes]
        if include_reads and call.action == "read":
            call_paths += call.paths
        files += [paths.to_absolute(path, call.cwd) for path in call_paths]
    return [path for path in dict.fromkeys(files) if path and "\0" not in path]


def _format_ancestor_path(level_count: int) -> str:
    return "/".join([".."] * level_count) or "."
