"""Detection of the commits that a shell command creates, from its command line and its output."""

import re
from collections.abc import Iterator, Sequence
from datetime import datetime
from typing import NamedTuple

from msgspec import Struct

from ..common.text import strip_ansi_escapes

_MAX_COMMAND_LENGTH = 50_000
_MAX_SUMMARY_LINE_LENGTH = 2000

_COMMITTING_SUBCOMMANDS = "commit|merge|cherry-pick|revert|rebase|am"
_COMMITTING_COMMAND = re.compile(rf"\bgit\b[^\n|;&]{{0,200}}?\s(?:{_COMMITTING_SUBCOMMANDS})(?![\w-])")
_IMPORTING_SUBCOMMAND = re.compile(r" (?:cherry-pick|merge|reset|checkout|restore) ")
#: In a script, the words are separate strings.
_FILE_READING_COMMAND = re.compile(r"\bgit\W{1,4}(?:checkout(?! -[bB])|restore|cat-file|show(?! --(?:stat|name)))\b")
#: `git` in command position, its global options, the subcommand (group 1) and the subcommand's arguments (group 2).
_GIT_INVOCATION = re.compile(
    r"(?:^|[\n;&|({]|\b(?:then|do|else|env|command|time)\b)[ \t]*+(?:\w++=\S*+[ \t]++){0,9}(?:[\w/]{0,40}/)?git"
    r"(?:[ \t]++(?:-[Cc][ \t]++\S++|--\S++)){0,9}[ \t]++([a-z-]++)([^\n;&|]*+)"
)
_HERE_DOCUMENT = r"<<-?[ \t]*+['\"]?(\w{1,40})['\"]?[^\n]*+\n(?:(?![ \t]*+\1\b)[^\n]*+\n)*+(?:[ \t]*+\1\b|[^\n]*+\Z)"
_DOUBLE_QUOTED = rf""""(?:{_HERE_DOCUMENT.replace(r"\1", r"\2")}|[^"\\]|\\.)*+"?"""
_QUOTED_TEXT = re.compile(rf"{_HERE_DOCUMENT}|{_DOUBLE_QUOTED}|'[^']*+'?", re.S)
_QUOTED_WORD = re.compile(r""""[^"]*+"|'[^']*+'""")
_MESSAGE_OPTION = re.compile(
    r"""\s(?:-[a-zA-Z]{0,5}m|--message)[ =]?(?:"?\$\(cat <<[^\n]*\n\s*([^\n]*)|"([^"\n]*)|'([^'\n]*)|(\S+))"""
    r"|\s(?:-[a-zA-Z]{0,5}F|--file)[ =]?-[^\n<]{0,200}<<[^\n]*\n\s*([^\n]*)"
)
_SCRIPT_COMMAND = re.compile(r"\s*(?:\./[\w./-]+|(?:make|just) )[^\n|;&]*\Z")
#: `HEAD~n` (group 1) or `HEAD^^` (group 2) as the target of a reset that names no path.
_RESET_TARGET = re.compile(r"\sHEAD(?:~(\d{0,3})|(\^+))(?!\S)(?!\s+(?:--\s|[^\s>2-]))")

#: The line that git prints for a new commit, `[main 1a2b3c4] Subject`. A rebase prints its progress before it.
_SUMMARY_LINE = re.compile(r"(?:.*\r|\x1b\[K)*\[([^\]\n]{1,300}?)(?: \(root-commit\))? ([0-9a-f]{7,64})\] ?(.*)")
#: A line of `git log --oneline` or of `git rev-parse`.
_LISTING_LINE = re.compile(r"(?:commit |\* )?([0-9a-f]{7,64})(?: \([^()]{1,300}\))?(?: (.*))?")
_PUSHED_RANGE = re.compile(r"\s+[0-9a-f]{7,64}\.\.([0-9a-f]{7,64})\s")
#: What Husky, lint-staged, pre-commit, lefthook and commitlint print when they reject a commit.
_HOOK_FAILURE = re.compile(
    r"husky - .* (?:failed|exited)|\.{5}Failed$|^🥊 \S+ \(|^✖ +found [1-9]|\[FAILED\]|hook (?:failed|declined)"
)
_NOTHING_TO_COMMIT = ("nothing to commit", "nothing added to commit", "no changes added to commit")

#: A line of `git push` for an updated branch (group 1).
_PUSH_RESULT = re.compile(r" [ +*] (?:\[new branch\]|[0-9a-f]{7,64}\.{2,3}[0-9a-f]{7,64}) +\S+ -> (\S+)")
#: The `owner:` of a pull request's head, or the `source:` of a refspec. A mask also contains a colon.
_BRANCH_QUALIFIER = re.compile(r"^\+?(?:(?:\[masked:[\w-]+\]|[^\[:]+):)?(?:refs/heads/)?")


class ParsedCommit(Struct):
    """A commit that a shell command created."""

    #: Usually abbreviated. None if the output does not contain it.
    sha: str | None
    subject: str | None = None
    branch: str | None = None
    is_amend: bool = False
    #: For an amend, the author date of the commit that it replaces.
    authored_ms: int | None = None


class _GitInvocation(NamedTuple):
    subcommand: str
    #: The subcommand's arguments, with quoted text blanked out.
    unquoted_arguments: list[str]
    #: The original text from the end of the subcommand to the next git invocation, or past its here-document.
    raw_arguments: str


def can_create_commit(command: str) -> bool:
    """Return whether `command` runs a git subcommand that can create a commit."""
    return "git" in command and _COMMITTING_COMMAND.search(command) is not None


def parse_created_commits(command: str, output: Sequence[str], *, failed: bool = False) -> list[ParsedCommit]:
    """Return the commits that `command` created, in order, given its `output` lines.

    A command that `failed` may have committed before the failure, so the commits that its output confirms are returned.
    """
    if not can_create_commit(command):
        # A script can commit too. Any other command may only be printing text that looks like a commit summary.
        return list(_parse_summary_lines(output)) if _SCRIPT_COMMAND.match(command) else []
    invocations = list(_parse_git_invocations(command))
    subcommands = {invocation.subcommand for invocation in invocations}
    if "init" in subcommands and ("mktemp" in command or "/tmp/" in command):
        # Commits in a temporary repository do not belong to the project.
        return []
    requested_commits = [
        ParsedCommit(None, _parse_subject(raw_arguments), is_amend="--amend" in arguments)
        for subcommand, arguments, raw_arguments in invocations
        if subcommand == "commit" and {"--dry-run", "--help", "-h"}.isdisjoint(arguments)
    ]
    commits = list(_parse_summary_lines(output))
    if len(commits) == len(requested_commits):
        for commit, requested in zip(commits, requested_commits, strict=True):
            commit.is_amend = requested.is_amend
    elif not commits and not any(line.startswith(_NOTHING_TO_COMMIT) for line in output):
        commits = _resolve_quiet_commits(requested_commits, invocations, output, failed=failed)
    if "merge" in subcommands or "pull" in subcommands:
        commits += [ParsedCommit(None) for line in output if line.startswith("Merge made by ")]
    return commits


def imports_changes(command: str) -> bool:
    """Return whether `command` can put the changes of existing commits into the index or the working tree."""
    if "git" not in command or not _IMPORTING_SUBCOMMAND.search(command):
        return False
    for subcommand, arguments, _ in _parse_git_invocations(command):
        operands = [word for word in arguments if not word.startswith("-") and ">" not in word]
        creates_branch = not {"-b", "-B"}.isdisjoint(arguments)
        if (
            subcommand == "cherry-pick"
            or (subcommand == "merge" and "--ff-only" not in arguments)
            or (subcommand == "reset" and "--hard" not in arguments and operands[:1] not in ([], ["HEAD"]))
            or (subcommand == "checkout" and len(operands) > 1 and arguments[0] != "--" and not creates_branch)
            or (subcommand == "restore" and any(word.startswith(("--source", "-s")) for word in arguments))
        ):
            return True
    return False


def reads_committed_files(command: str) -> bool:
    """Return whether `command`, or a script in it, can take the text of a file from git's index or from a commit."""
    return _FILE_READING_COMMAND.search(command) is not None


def count_undone_commits(command: str) -> int:
    """Return the number of commits that resets in `command`, such as `git reset HEAD~2`, remove from the branch."""
    if "reset" not in command:
        return 0
    count = 0
    for invocation in _parse_git_invocations(command):
        if invocation.subcommand == "reset":
            arguments = re.split(r"[\n;&|]", invocation.raw_arguments, maxsplit=1)[0]
            if target := _RESET_TARGET.search(arguments):
                count += len(target[2]) if target[2] else int(target[1] or 1)
    return count


def parse_commit_listing(output: Sequence[str]) -> Iterator[tuple[str, str]]:
    """Yield the SHA and the subject, which may be empty, of each line of `output` that starts with a SHA."""
    for line in output:
        if match := _LISTING_LINE.fullmatch(line.rstrip()):
            yield match[1], match[2] or ""


def parse_pushed_branch(command: str, output: Sequence[str]) -> str | None:
    """Return the branch that `git push` in `command` updated, from its `output` or else its arguments; or None."""
    pushes = [invocation for invocation in _parse_git_invocations(command) if invocation.subcommand == "push"]
    if not pushes or "--delete" in pushes[-1].unquoted_arguments:
        return None
    for line in reversed(output):
        if match := _PUSH_RESULT.match(line):
            return match[1]
    operands = [word for word in pushes[-1].unquoted_arguments if not word.startswith("-") and ">" not in word]
    branch = strip_branch_qualifier(operands[1]) if len(operands) > 1 else ""
    # A quoted argument was blanked with underscores.
    return branch if branch.strip("_") and branch != "HEAD" and "$" not in branch else None


def strip_branch_qualifier(name: str) -> str:
    """Return the branch that `name`, a refspec or the head of a pull request, ends with."""
    return _BRANCH_QUALIFIER.sub("", name)


def _parse_git_invocations(command: str) -> Iterator[_GitInvocation]:
    """Yield each git invocation of `command` that is outside quotes and here-documents."""
    if "git" not in command:
        return
    command = command[:_MAX_COMMAND_LENGTH].replace("\\\n", "  ")
    # Blanking preserves the length, so match offsets are valid in `command`.
    blanked_command = _QUOTED_TEXT.sub(_blank_quoted_text, command)
    matches = list(_GIT_INVOCATION.finditer(blanked_command))
    end_offsets = [match.start() for match in matches[1:]] + [len(command)]
    for match, end_offset in zip(matches, end_offsets, strict=False):
        raw_arguments = command[match.start(2) : end_offset]
        if "<<" in match[2]:
            # The text of a here-document follows the other commands of its line.
            raw_arguments = command[match.start(2) :]
        yield _GitInvocation(match[1], match[2].split(), raw_arguments)


def _blank_quoted_text(quoted: re.Match[str]) -> str:
    """Return underscores for `quoted`, except for the other commands on the line that opens a here-document."""
    text = quoted[0]
    opening = text.partition("\n")[0]
    if not text.startswith("<<") or opening.count("<<") > 1:
        return "_" * len(text)
    return (_QUOTED_WORD.sub(lambda word: "_" * len(word[0]), opening) + "\n").ljust(len(text), "_")[: len(text)]


def _parse_subject(raw_arguments: str) -> str | None:
    """Return the first line of the message of `-m` or `-F -`, or None if it is absent or is a shell expansion."""
    match = _MESSAGE_OPTION.search(raw_arguments)
    if match is None:
        return None
    subject = next(filter(None, match.groups()), "").strip()
    return subject if subject and not subject.startswith("$") else None


def _parse_summary_lines(output: Sequence[str]) -> Iterator[ParsedCommit]:
    for index, line in enumerate(output):
        if "] " in line and len(line) < _MAX_SUMMARY_LINE_LENGTH and (match := _SUMMARY_LINE.match(line)):
            branch, sha, subject = match.groups()
            authored_ms = _parse_author_date(output[index + 1 : index + 3])
            yield ParsedCommit(sha, subject.strip() or None, branch, authored_ms=authored_ms)


def _parse_author_date(lines: Sequence[str]) -> int | None:
    for line in lines:
        try:
            return int(datetime.strptime(line, " Date: %a %b %d %H:%M:%S %Y %z").timestamp()) * 1000
        except ValueError:
            continue
    return None


def _resolve_quiet_commits(
    commits: list[ParsedCommit], invocations: list[_GitInvocation], output: Sequence[str], *, failed: bool
) -> list[ParsedCommit]:
    """Fill in the SHAs of `commits`, which printed no summary line, from a log or a push in the same command."""
    subcommands = [invocation.subcommand for invocation in invocations]
    listing_indexes = [index for index, name in enumerate(subcommands) if name in ("log", "show", "rev-parse")]
    listing = list(parse_commit_listing(output)) if listing_indexes else []
    for commit in commits:
        commit.sha = next((sha for sha, subject in listing if subject == commit.subject), None)
    if failed:
        return [commit for commit in commits if commit.sha]
    if not commits or commits[-1].sha:
        return commits
    last_commit = commits[-1]
    if _lists_other_head(last_commit, invocations, listing):
        return commits[:-1]
    if any(map(_HOOK_FAILURE.search, map(strip_ansi_escapes, output))):
        # The failed hook can be that of the push.
        return commits if "push" in subcommands else commits[:-1]
    # A listing that precedes the commit starts with another one.
    is_head_listed = listing and "commit" not in subcommands[listing_indexes[0] :]
    head_sha, head_subject = listing[0] if is_head_listed else (None, "")
    pushed_shas = [match[1] for line in output if (match := _PUSHED_RANGE.match(line))]
    # If both subjects are known they differ, so the first listed commit is another one.
    if head_sha and not (head_subject and last_commit.subject):
        last_commit.sha = head_sha
        last_commit.subject = last_commit.subject or head_subject or None
    elif len(pushed_shas) == 1:
        last_commit.sha = pushed_shas[0]
    return commits


def _lists_other_head(commit: ParsedCommit, invocations: list[_GitInvocation], listing: list[tuple[str, str]]) -> bool:
    """Return whether a plain `git log --oneline` directly after `commit` shows that a hook rejected it."""
    relevant = [invocation for invocation in invocations if invocation.subcommand not in ("add", "status", "diff")]
    if [invocation.subcommand for invocation in relevant] != ["commit", "log"] or not (commit.subject and listing):
        return False
    options = {word for word in relevant[-1].unquoted_arguments if not re.fullmatch(r"-n?\d*|\d+|2>", word)}
    # The shell can expand the subject, and a hook can add to it.
    prefix = re.split(r"[$`\\]", commit.subject)[0]
    return options == {"--oneline"} and not any(prefix in subject for _, subject in listing)
