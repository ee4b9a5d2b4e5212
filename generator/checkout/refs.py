"""A repository's refs: the files that store them, and the order in which branches are searched.

An import that finds nothing changed uses this module, so it does not import the code that runs git.
"""

import os
import re
from pathlib import Path

from ..projects.repositories import find_repository_root, get_common_git_directory, get_git_directory

_COMMON_DEFAULT_BRANCHES = ("main", "master", "trunk")
#: The branches on which the Entire CLI stores transcripts and snapshots of uncommitted work.
_ENTIRE_BRANCH = re.compile(
    r"refs/(?:heads|remotes/[^/]+)/entire/(?:checkpoints/.*|sessions|[0-9a-f]{7,}(?:-[0-9a-f]+)?)"
)
_ORIGIN_PREFIX = "refs/remotes/origin/"
_LOCAL_PREFIX = "refs/heads/"


def list_ref_paths(directory: Path) -> list[Path]:
    """Return the files and directories that a commit or a fetch modifies in the repository containing `directory`."""
    root = find_repository_root(directory.resolve()) or directory
    git_directory, common_directory = get_git_directory(root), get_common_git_directory(root)
    branch_directories = [
        Path(path)
        for namespace in ("heads", "remotes")
        for path, _, _ in os.walk(common_directory / "refs" / namespace)
    ]
    return [
        git_directory / "HEAD",
        git_directory / "logs" / "HEAD",
        common_directory / "packed-refs",
        common_directory / "reftable",
        *sorted(branch_directories),
    ]


def rank_branch_tips(branches: dict[str, str], head: str | None) -> list[set[str]]:
    """Return four sets of SHAs in search order, given the SHA of `head` and those of `branches` by full ref name.

    The sets are origin's default branch, the local default branch, all local branches, and all branches.
    """
    branches = {name: sha for name, sha in branches.items() if not _ENTIRE_BRANCH.fullmatch(name)}
    default_branch = _find_default_branch(branches)
    ranks: list[set[str | None]] = [
        {branches.get(f"{_ORIGIN_PREFIX}{default_branch or 'HEAD'}")},
        {branches.get(f"{_LOCAL_PREFIX}{default_branch}") if default_branch else head},
        {head, *(sha for name, sha in branches.items() if name.startswith(_LOCAL_PREFIX))},
        set(branches.values()),
    ]
    return [{sha for sha in tips if sha} for tips in ranks]


def _find_default_branch(branches: dict[str, str]) -> str | None:
    origin_branches = {
        name.removeprefix(_ORIGIN_PREFIX): sha for name, sha in branches.items() if name.startswith(_ORIGIN_PREFIX)
    }
    origin_head = origin_branches.pop("HEAD", None)
    candidates = [name for name, sha in origin_branches.items() if sha == origin_head]
    for name in _COMMON_DEFAULT_BRANCHES:
        exists = name in origin_branches or _LOCAL_PREFIX + name in branches
        # A branch that was just created from the default branch has the same SHA, so a common name is preferred.
        if name in candidates or (exists and not candidates):
            return name
    return candidates[0] if candidates else None
