"""The changed files that git names in its output. Their paths are relative to the repository's root."""

import re

from ..shell_script import ShellCommand, parse_shell_script
from ..shell_words import UNKNOWN

#: A file whose text a merge, a cherry-pick or a revert combined from both sides.
_MERGED_FILE = re.compile(r"^(?:Auto-merging|CONFLICT \(content\): Merge conflict in) (\S+)$", re.M)
#: A line of `--stat`, unless git abbreviated its path, or of a commit's summary.
_DIFFSTAT_FILE = re.compile(r"^ ?(?!\.\.\.)([\w.@][^\s|]*) +\| +(?:\d+ [+-]+|Bin .*)$|^ create mode \d+ (\S+)$", re.M)
#: A modified file in `git status`.
_MODIFIED_FILE = re.compile(r"^(?:[ M]?M {1,2}|\s+modified: +)(\S+)$", re.M)
#: An operand of `git diff` that is a revision other than `HEAD`, and not a path.
_REVISION = re.compile(rf"\.\.(?!/)|[~^{UNKNOWN}]|^(?:origin/|upstream/|main$|master$|[0-9a-f]{{7,40}}$)")


def list_merged_files(output: str) -> list[str]:
    """Return the files that git, according to its `output`, had to merge."""
    return _MERGED_FILE.findall(output)


def list_diffstat_files(script: str, output: str) -> list[str]:
    """Return the files in the diffstats of `output`, or none if `script` can also print those of earlier commits."""
    for command in filter(_shows_history, parse_shell_script(script)):
        if command.arguments[0] in ("pull", "merge") or any(word.startswith("--stat") for word in command.arguments):
            return []
    return [changed or created for changed, created in _DIFFSTAT_FILE.findall(output)]


def list_uncommitted_files(script: str, output: str) -> list[str]:
    """Return the changed files that `git status` or `git diff --stat` in `script` printed in `output`."""
    if "git status" not in script and "git diff" not in script:
        return []
    return [*list_diffstat_files(script, output), *_MODIFIED_FILE.findall(output)]


def _shows_history(command: ShellCommand) -> bool:
    """Return whether `command` is a git command that can show the changes of commits other than the newest."""
    match command.arguments if command.program == "git" else []:
        case ["diff", *arguments]:
            return any(map(_REVISION.search, arguments))
        case ["show", *arguments]:
            return any(not word.startswith("-") and word != "HEAD" for word in arguments)
        case ["log", *arguments]:
            return "-1" not in arguments
        case ["pull" | "merge", *_]:
            return True
    return False
