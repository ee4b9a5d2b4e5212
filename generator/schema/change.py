"""A stored change: what git has of one pull request or commit, from which its review page is built."""

from pathlib import Path
from typing import Annotated, Final, Literal

from msgspec import Meta, Struct

from .extras import Content

CHANGE_KIND: Final = "change"
#: The directory of the stored changes, inside the directory of a project's documents.
CHANGES_DIRECTORY = ".changes"


class ChangeCommit(Struct, omit_defaults=True):
    """A commit of a change."""

    sha: str
    subject: str | None = None
    t_ms: int | None = None
    #: The author date, which a rebase preserves.
    authored_ms: int | None = None
    #: The SHAs of the versions from before a rebase that other branches still have.
    replaces: list[str] = []


class ChangedFile(Struct, omit_defaults=True):
    """A file of the net diff."""

    path: str
    #: The line counts of `git diff --numstat`. Null for a binary file.
    added: int | None
    removed: int | None
    #: `create`, `update` or `delete`.
    kind: str = "update"
    moved_from: str | None = None
    #: The diff. Null unless a stored run wrote the file, and for a file that `is_oversized`.
    content: Content | None = None
    #: Whether a stored run wrote the file, but it is generated or its diff exceeds a limit.
    is_oversized: bool = False
    #: For a merged change, the indexes of the added lines that the default branch no longer has, counted from 0.
    lost_lines: list[int] = []


class StoredChange(Struct, omit_defaults=True):
    """The net diff from the commit `parent` to the commit `head`."""

    kind: Literal["change"]
    version: Literal[3]
    title: str
    head: str
    #: Null if the change starts with a root commit.
    parent: str | None
    #: Oldest first.
    commits: Annotated[list[ChangeCommit], Meta(min_length=1)]
    #: Whether the default branch contains `head`.
    is_merged: bool = False
    #: The number of the pull request. Null for a commit outside one.
    number: int | None = None
    #: The URL of the repository, without credentials.
    repository: str | None = None
    files: list[ChangedFile] = []


def list_change_files(project_directory: Path) -> list[Path]:
    """Return the paths of the stored changes of `project_directory`, sorted. Symbolic links are not followed."""
    directory = project_directory / CHANGES_DIRECTORY
    paths = () if directory.is_symlink() else directory.glob("[!.]*.json")
    return sorted(path for path in paths if not path.is_symlink() and path.is_file())


def is_stored_change(tree: object) -> bool:
    """Return whether the JSON value `tree` claims to be a `StoredChange`."""
    return isinstance(tree, dict) and tree.get("kind") == CHANGE_KIND and "head" in tree and "spans" not in tree
