"""Evidence in a log of the worktrees that a session used, which may no longer exist."""

import posixpath
import re
from collections.abc import Iterator

from msgspec import Struct

from ..parsers.git_urls import parse_pull_request_repository, parse_repository_url
from ..parsers.shell_script import ShellCommand, join_path, parse_shell_script
from ..parsers.shell_words import UNKNOWN
from ..projects.paths import ProjectPaths, is_home_directory
from ..projects.repositories import WORKTREE_PATTERN
from ..readers.transcript import ToolCall, Transcript

_WORKTREE_COMMAND = re.compile(r"worktree\s+(?:add|move|remove)\s")
_OPTIONS_WITH_VALUE = ("-C", "-c", "-b", "-B", "--reason")
#: A line of `git worktree list`, with the path in group 1, or in group 2 with `--porcelain`.
_LISTED_WORKTREE = re.compile(
    r"^(?:((?:/|[A-Za-z]:/)[^\n]{0,500}?\S) +(?:[0-9a-f]{7,64} [\[(]|\(bare\))|worktree ((?:/|[A-Za-z]:/).*\S))", re.M
)
_FILTERED_LISTING = re.compile(r"worktree list[^;&|\n]*\|\s*(?!head|\|)\S")
#: A directory that holds the worktrees of any repository. Group 1 is its parent, without a tool's hidden directory.
_SHARED_CONTAINER = re.compile(r"(.*?)(?:/\.[^/]+)?/\.?worktrees/")
#: The first component of a branch name that usually has a second one, perhaps after a date.
_BRANCH_TYPE = re.compile(r"(?:[\d-]+-)?(?:feat|feature|fix|bugfix|hotfix|chore)")


class WorktreeLocation(Struct, frozen=True):
    """The absolute path of a work tree's root, and the name of its repository."""

    root: str
    repository_name: str


def find_start_worktree(transcript: Transcript, paths: ProjectPaths) -> WorktreeLocation | None:
    """Return the work tree that contains the start directory of `paths`, or None if `transcript` has no evidence."""
    start_directory = paths.start_directory
    if start_directory is None:
        return None
    for listing in _iter_listings(transcript, paths):
        roots = [root for root in listing if f"{start_directory}/".startswith(f"{root}/")]
        if roots and not is_home_directory(root := max(roots, key=len)):
            return WorktreeLocation(root, _get_repository_name(listing[0]))
    return _infer_worktree(start_directory, transcript.branch or "", _list_repository_names(transcript))


def register_worktrees(transcript: Transcript, paths: ProjectPaths, project_name: str) -> None:
    """Add to `paths` each worktree of the project `project_name` that `transcript` listed, changed or worked in."""
    for listing in _iter_listings(transcript, paths):
        if any(paths.to_relative(root) == "." for root in listing):
            for root in listing:
                paths.add_worktree(root)
    calls = transcript.list_calls()
    for call in calls:
        for git_directory, root in _iter_worktree_arguments(call):
            # In any other directory, git may have found another repository.
            is_project = paths.to_relative(paths.expand_home(git_directory), call.cwd) == "."
            if is_project and (absolute_root := paths.to_absolute(paths.expand_home(root), call.cwd)):
                paths.add_worktree(absolute_root)
    used_paths = {path for call in calls for path in (*call.all_paths, f"{call.cwd}/") if "worktrees" in path}
    for path in sorted(used_paths):
        if (absolute_path := paths.to_absolute(path)) and not paths.to_relative(path):
            directory = absolute_path if path.endswith("/") else posixpath.dirname(absolute_path)
            worktree = _infer_worktree(directory, "", [project_name])
            if worktree and worktree.repository_name == project_name:
                paths.add_worktree(worktree.root)


def _iter_listings(transcript: Transcript, paths: ProjectPaths) -> Iterator[list[str]]:
    """Yield the roots that each `git worktree list` printed, the main work tree first."""
    for call in transcript.list_calls():
        # The output of several such commands could mix repositories.
        if call.command and call.result and call.command.count("worktree list") == 1:
            matches = _LISTED_WORKTREE.finditer(call.result.text)
            roots = [paths.to_absolute(match[1] or match[2]) or "" for match in matches]
            # A filter can drop the main work tree, which names the repository.
            if roots and not _FILTERED_LISTING.search(call.command):
                yield roots


def _iter_worktree_arguments(call: ToolCall) -> Iterator[tuple[str, str]]:
    """Yield git's directory and the worktree's path, relative to `call.cwd`, for each `git worktree` in `call`."""
    result = call.result
    if not call.command or not _WORKTREE_COMMAND.search(call.command):
        return
    if result is None or result.status not in ("ok", "failed"):
        return
    for command in parse_shell_script(call.command):
        if command.program != "git":
            continue
        directory, operands = _parse_git_arguments(command)
        match operands:
            case ["worktree", "add" | "remove", path, *_] | ["worktree", "move", _, path]:
                root = join_path(directory, path)
                if UNKNOWN not in directory + root and f"fatal: '{path}'" not in result.text:
                    yield directory, root


def _parse_git_arguments(command: ShellCommand) -> tuple[str, list[str]]:
    """Return the directory in which the git `command` runs, and its arguments without options."""
    directory, operands = command.directory, []
    arguments = iter(command.arguments)
    for argument in arguments:
        if argument == "-C":
            directory = join_path(directory, next(arguments, UNKNOWN))
        elif argument in _OPTIONS_WITH_VALUE:
            next(arguments, None)
        elif not argument.startswith("-"):
            operands.append(argument)
    return directory, operands


def _list_repository_names(transcript: Transcript) -> list[str]:
    """Return the names of the repositories of the remote and the pull requests of `transcript`."""
    urls = [parse_repository_url(transcript.repository)]
    urls += [parse_pull_request_repository(pull_request.url) for pull_request in transcript.pull_requests]
    return [posixpath.basename(url) for url in urls if url]


def _get_repository_name(main_work_tree: str) -> str:
    """Return the name of the repository at `main_work_tree`, which may be a bare one such as `NAME/.bare`."""
    return posixpath.basename(re.sub(r"/?\.git$|/\.bare$", "", main_work_tree))


def _infer_worktree(directory: str, branch: str, repository_names: list[str]) -> WorktreeLocation | None:
    """Return the worktree that contains `directory`, from its layout, its `branch` and the `repository_names`."""
    container = _SHARED_CONTAINER.match(directory)
    is_in_home = container is not None and is_home_directory(container[1])
    if not is_in_home and (matches := list(WORKTREE_PATTERN.finditer(directory))):
        offset = directory.rindex("/", 0, matches[-1].end()) + 1
        name = posixpath.basename(directory[: matches[0].start()])
        return WorktreeLocation(_find_branch_root(directory, offset, branch), name)
    if container is None:
        return _infer_sibling_worktree(directory, branch, repository_names)

    first_offset = container.end()
    first, second, *_ = [*directory[first_offset:].split("/"), ""]
    second_offset = first_offset + len(first) + 1
    if not (second and first in repository_names):
        # `worktrees/ID/REPOSITORY`
        if second in repository_names or (second and container[0].endswith("/.codex/worktrees/")):
            return WorktreeLocation(directory[: second_offset + len(second)], second)
        # `worktrees/BRANCH` and `worktrees/REPOSITORY-TOPIC`
        prefix_names = [name for name in repository_names if branch and first.startswith(f"{name}-")]
        if prefix_names or _find_branch_end(directory, first_offset, branch):
            root = _find_branch_root(directory, first_offset, branch)
            names = [*repository_names, posixpath.basename(root)] if is_in_home else [posixpath.basename(container[1])]
            return WorktreeLocation(root, (prefix_names or names)[0])
        if not second or not (is_in_home or _find_branch_end(directory, second_offset, branch)):
            return None
    # `worktrees/REPOSITORY/BRANCH`
    return WorktreeLocation(_find_branch_root(directory, second_offset, branch), first)


def _infer_sibling_worktree(directory: str, branch: str, repository_names: list[str]) -> WorktreeLocation | None:
    """Return `directory` as a worktree if its name is that of a repository followed by that of `branch`."""
    topics = (branch.replace("/", "-"), posixpath.basename(branch))
    for name in repository_names:
        if branch and posixpath.basename(directory) in (f"{name}-{topic}" for topic in topics):
            return WorktreeLocation(directory, name)
    return None


def _find_branch_end(directory: str, offset: int, branch: str) -> int | None:
    """Return the end of `branch` in `directory`, if the component at `offset` starts it, perhaps after a prefix."""
    name_pattern = "[/-]".join(map(re.escape, branch.split("/")))
    match = re.compile(rf"(?:[^/]*[-_])?{name_pattern}(?=/|$)").match(directory, offset)
    return match.end() if match and branch else None


def _find_branch_root(directory: str, offset: int, branch: str) -> str:
    """Return the root of the worktree whose name starts at `offset` in `directory`. The name can contain slashes."""
    if branch_end := _find_branch_end(directory, offset, branch):
        return directory[:branch_end]
    names = directory[offset:].split("/")
    # The session may have switched to another branch.
    has_slash = _BRANCH_TYPE.fullmatch(names[0]) if not branch or "/" in branch else False
    return directory[:offset] + "/".join(names[: 2 if has_slash else 1])
