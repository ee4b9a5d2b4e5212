"""`Checkout`: a work tree's file list and repository, as they are when it is opened."""

import os
from pathlib import Path

from ..common.cache import compute_cache_key
from ..common.errors import Refusal
from ..projects.repositories import find_repository_root, resolve_directory
from .git import GitError, GitRepository, find_git
from .work_tree import WorkTree

_COMMITS_UNKNOWN = "so the commits that writes landed in are unknown."


class Checkout(WorkTree):
    """The work tree that contains `directory`, or `directory` itself if it is in no repository.

    Raises `Refusal` if `directory` is not a directory. If git cannot be used, a note is added instead.
    """

    def __init__(self, directory: Path) -> None:
        real_directory = resolve_directory(directory.absolute())
        if real_directory is None:
            raise Refusal(f"{directory}: the checkout is not a directory")
        super().__init__(find_repository_root(real_directory) or real_directory)
        #: The prefix of the paths under `directory`: empty, or ending in `/`.
        self.scope = "".join(f"{part}/" for part in real_directory.relative_to(self.root).parts)
        #: Limitations of the comparison. They are stored in reports, so they contain no local paths.
        self.notes: list[str] = []
        #: The same notes for the terminal, with the checkout's path and git's error message.
        self.warnings: list[str] = []
        #: None if there is no history to read.
        self.repository: GitRepository | None = None
        #: The signature of every file that is not ignored, sorted by path.
        self.files = self.read_signatures(sorted(set(self._open_repository() or self.walk_files())))

    def add_note(self, note: str, error: Exception | None = None) -> None:
        """Add `note` to `notes` and, with the message of `error`, to `warnings`, unless it is already there."""
        if note not in self.notes:
            self.notes.append(note)
            self.warnings.append(f"{self.root}: {note} ({error})" if error else f"{self.root}: {note}")

    def discard_repository(self, error: GitError) -> None:
        """Continue without history after git failed with `error`."""
        self.repository = None
        self.add_note(f"Git could not read the repository, {_COMMITS_UNKNOWN}", error)

    def compute_state_key(self) -> str:
        """Return a cache key that changes whenever a file or a branch changes."""
        tips = self.repository and (self.repository.head, sorted(self.repository.branches.values()))
        return compute_cache_key(bytes(self.root), self.scope, list(self.files.values()), tips, self.notes)

    def _open_repository(self) -> list[str]:
        """Set `repository` if it has history. Return the files that git lists, or an empty list if git cannot."""
        if not os.path.lexists(self.root / ".git"):
            self.add_note(f"The checkout is not a git repository, {_COMMITS_UNKNOWN}")
            return []
        executable = find_git()
        if executable is None:
            self.add_note(f"Git is not installed, {_COMMITS_UNKNOWN}")
            return []
        try:
            repository = GitRepository(executable, self.root)
            paths = repository.list_files()
        except GitError as error:
            self.discard_repository(error)
            return []
        if not (repository.head or repository.branches):
            self.add_note("The repository has no commit yet.")
            return paths
        self.repository = repository
        if repository.is_shallow:
            self.add_note("The checkout is a shallow clone: writes from before its oldest commit cannot be placed.")
        return paths
