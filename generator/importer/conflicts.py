"""Git conflicts between two clones that have both updated one session.

Three files conflict: the document, its manifest entry and its history record. The user may take either side of each.
"""

import os
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from ..common.errors import Refusal
from ..common.filesystem import write_file_atomically
from ..projects.repositories import find_repository_root
from .manifest import MANIFEST_DIRECTORY, get_manifest_path

_CONFLICT_MARKER = re.compile(rb"^<{7} ", re.MULTILINE)
_GIT_ATTRIBUTES = b"""\
# Written by `runshelf import`. A line-by-line merge of two versions of a document can leave it inconsistent,
# so git must take one version whole. The next import adds what is missing from the log.
*/*.json -merge
"""
#: Names of commits that may be on no branch, during or after a merge, a rebase or a stash.
_TRANSIENT_REFS = ("MERGE_HEAD", "REBASE_HEAD", "ORIG_HEAD", "refs/stash")


def write_git_attributes(content: Path) -> None:
    """Create `.gitattributes` in the content directory `content`, unless it exists."""
    path = content / ".gitattributes"
    if not path.exists(follow_symlinks=False):
        write_file_atomically(path, _GIT_ATTRIBUTES)


@contextmanager
def explain_conflicts(content: Path, paths: Iterable[Path]) -> Iterator[None]:
    """Replace a `Refusal` in the block by instructions, if one of `paths` contains git's conflict markers."""
    try:
        yield
    except Refusal:
        if conflicted_paths := [str(path) for path in paths if _has_conflict_markers(path)]:
            raise Refusal(
                f"{', '.join(conflicted_paths)}: unresolved git conflict, as when two clones update one session. "
                f"Take either side of each conflicted file, for example with `git checkout --ours -- {content}`, "
                "and run `runshelf import` again: it adds the rest from the log"
            ) from None
        raise


def iter_history_paths(content: Path) -> Iterator[Path]:
    """Yield the paths of the history records in `content`."""
    yield from sorted((content / MANIFEST_DIRECTORY).glob("*/*"))


def is_digest_in_git_history(content: Path, name: str, digest: str) -> bool:
    """Return whether any committed version of the manifest entry `name` lists `digest`.

    If so, `import` wrote that document, although a conflict was resolved with the other side's entry.
    """
    from ..checkout.git import GitError, GitRepository, GitRunner, find_git

    root, git_program = find_repository_root(content.resolve()), find_git()
    if root is None or git_program is None:
        return False
    manifest_path = get_manifest_path(content.resolve(), name).relative_to(root).as_posix()
    with suppress(GitError):
        repository = GitRepository(git_program, root)
        tips = {*repository.branches.values(), *filter(None, [repository.head])}
        for ref in _TRANSIENT_REFS:
            with suppress(GitError):
                tips.add(os.fsdecode(GitRunner(git_program, root).run("rev-parse", "--verify", ref)).strip())
        if tips:
            with repository.open_isolated() as git:
                search = ("--full-history", "-m", "--no-textconv", f"-S{digest}")
                output = ("--max-count=1", "--no-patch", "--no-show-signature", "--format=%H")
                stdin = "".join(f"{tip}\n" for tip in tips)
                return bool(
                    git.run("log", *search, *output, "--stdin", "--", f":(literal){manifest_path}", stdin=stdin)
                )
    return False


def _has_conflict_markers(path: Path) -> bool:
    try:
        return path.is_file() and _CONFLICT_MARKER.search(path.read_bytes()) is not None
    except OSError:
        return False
