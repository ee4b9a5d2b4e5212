"""Checks the commits that `import -p` attributes writes to against `git log -p`.

    python benchmarks/attribution.py LOGS CHECKOUT CONTENT

LOGS are Claude Code logs of sessions that started in the project root, and CONTENT is the result of `import -p`. The
check shares no code with Runshelf: it parses the logs itself and takes git's diffs as the ground truth.
"""

import json
import re
import subprocess
import sys
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path
from typing import Any

#: Git's diff may pair a shorter line, such as a brace, with any identical line.
MIN_SIGNIFICANT_LENGTH = 12
ERROR_VERDICTS = ("falsely verified", "wrong or missed")


@dataclass
class CommitDiff:
    """A commit, with its changed lines by sign (`+` or `-`) and path. The lines have no white space."""

    sha: str
    seconds: int
    lines: dict[tuple[str, str], set[str]] = field(default_factory=lambda: defaultdict(set))


@dataclass
class LoggedWrite:
    """A write in a log, with its changed lines by sign. The lines have no white space."""

    call_id: str
    path: str
    seconds: int
    lines: dict[str, Counter[str]]

    def get_net_lines(self) -> tuple[str, set[str]]:
        """Return `+` and the lines that the write adds or, if it adds none, `-` and the lines that it removes."""
        added = self.lines["+"] - self.lines["-"]
        removed = self.lines["-"] - self.lines["+"]
        return ("+", set(added)) if added else ("-", set(removed))


def print_accuracy(log_directory: Path, checkout: Path, content_directory: Path) -> None:
    """Print how many writes get each verdict. Each wrong attribution is also listed on standard error."""
    commits = {commit.sha: commit for commit in _read_history(checkout)}
    default_branch_shas = set(_run_git(checkout, "rev-list", "HEAD").split())
    preferred_commits = sorted(commits.values(), key=lambda commit: commit.sha not in default_branch_shas)
    verdict_counts: Counter[str] = Counter()
    sessions_by_sha: dict[str, set[str]] = defaultdict(set)
    writing_sessions = set()
    for log in sorted(log_directory.rglob("*.jsonl")):
        reports = [json.loads(path.read_bytes()) for path in content_directory.glob(f"[!.]*/{log.stem}.json")]
        attributions = {write["op"]: write["landed"] for report in reports for write in report["writes"]}
        for write in _read_writes(log):
            landed = attributions.get(write.call_id)
            if not landed:
                continue
            writing_sessions.add(log.stem)
            for sha in _get_proven_shas(landed):
                sessions_by_sha[sha].add(log.stem)
            expected = _find_first_commit(write, preferred_commits)
            verdicts = _classify_attribution(write, landed, expected, commits)
            verdict_counts.update(verdicts)
            if not set(verdicts).isdisjoint(ERROR_VERDICTS):
                expected_sha = expected and expected.sha
                print(verdicts[-1], log.stem, write.call_id, write.path, expected_sha, landed, file=sys.stderr)
    for verdict in dict.fromkeys(["writes", *sorted(verdict_counts), *ERROR_VERDICTS]):
        print(f"{verdict}: {verdict_counts[verdict]}")
    _print_trailer_agreement(checkout, sessions_by_sha, writing_sessions)


def _get_proven_shas(landed: dict[str, Any]) -> list[str]:
    return landed.get("commits", []) if landed["state"] in ("verified", "partial") else []


def _classify_attribution(
    write: LoggedWrite, landed: dict[str, Any], expected: CommitDiff | None, commits: dict[str, CommitDiff]
) -> list[str]:
    shas = landed.get("commits", [])
    verdicts = ["writes", f"  {landed['state']}"]
    if landed["state"] == "verified" and any(_is_disjoint(write, commits[sha]) for sha in shas):
        verdicts.append("falsely verified")
    if expected:
        verdicts.append("writes that one commit adds whole")
        if expected.sha not in shas:
            verdicts.append("wrong or missed")
        elif expected.sha not in _get_proven_shas(landed):
            verdicts.append("right, but only guessed")
    return verdicts


def _is_disjoint(write: LoggedWrite, commit: CommitDiff) -> bool:
    """Return whether `commit` contains none of the lines of `write`, in any file."""
    sign, lines = write.get_net_lines()
    same_sign = (commit_lines for (commit_sign, _), commit_lines in commit.lines.items() if commit_sign == sign)
    return bool(lines) and all(map(lines.isdisjoint, same_sign))


def _find_first_commit(write: LoggedWrite, commits: list[CommitDiff]) -> CommitDiff | None:
    """Return the first of `commits` that is no older than `write` and contains all of its significant lines."""
    sign, lines = write.get_net_lines()
    lines = {line for line in lines if len(line) >= MIN_SIGNIFICANT_LENGTH}
    if not lines:
        return None
    for commit in commits:
        if commit.seconds >= write.seconds and lines <= commit.lines.get((sign, write.path), set()):
            return commit
    return None


def _read_history(checkout: Path) -> Iterator[CommitDiff]:
    """Yield all commits, oldest first. A merge has the lines that none of its parents has."""
    branches = ("--branches", "--exclude=*/entire/*", "--remotes")
    log = _run_git(checkout, "log", *branches, "--reverse", "-p", "-M", "-c", "-U0", "--format=%x00%H %ct")
    for entry in log.split("\0")[1:]:
        header, *lines = entry.split("\n")
        sha, seconds = header.split()
        commit = CommitDiff(sha, int(seconds))
        paths: set[str] = set()
        parent_count = 0
        for line in lines:
            if line.startswith("diff --"):
                paths, parent_count = set(), 0
            elif line.startswith("@@"):
                parent_count = line.index(" ") - 1
            elif not parent_count and line.startswith(("--- a/", "+++ b/")):
                paths.add(line[6:].rstrip("\t"))
            elif parent_count and line[:parent_count] in ("+" * parent_count, "-" * parent_count):
                for path in paths:
                    commit.lines[line[0], path].add(_remove_whitespace(line[parent_count:]))
        yield commit


def _read_writes(log: Path) -> Iterator[LoggedWrite]:
    start_seconds: dict[str, int] = {}
    project_root = None
    for raw_line in log.read_bytes().splitlines():
        try:
            line = json.loads(raw_line)
            project_root = project_root or line["cwd"]
            blocks = [block for block in line["message"]["content"] if isinstance(block, dict)]
            seconds = int(datetime.fromisoformat(line["timestamp"]).timestamp())
        except ValueError, KeyError, TypeError:
            continue
        start_seconds |= {block["id"]: seconds for block in blocks if block["type"] == "tool_use"}
        result = line.get("toolUseResult")
        if isinstance(result, dict) and "structuredPatch" in result and blocks[0]["tool_use_id"] in start_seconds:
            call_id = blocks[0]["tool_use_id"]
            path = result["filePath"].removeprefix(f"{project_root}/")
            yield LoggedWrite(call_id, path, start_seconds[call_id], _count_changed_lines(result))


def _count_changed_lines(result: dict[str, Any]) -> dict[str, Counter[str]]:
    if result.get("type") == "create":
        diff_lines = [f"+{line}" for line in result["content"].split("\n")]
    else:
        diff_lines = [line for hunk in result["structuredPatch"] for line in hunk["lines"]]
    counts: dict[str, Counter[str]] = {"+": Counter(), "-": Counter()}
    for line in diff_lines:
        if line[:1] in counts and (text := _remove_whitespace(line[1:])):
            counts[line[0]][text] += 1
    return counts


def _print_trailer_agreement(checkout: Path, sessions_by_sha: dict[str, set[str]], writing_sessions: set[str]) -> None:
    """Compare `sessions_by_sha` with the sessions that each commit's `Entire-Checkpoint` trailer names."""
    sessions_by_checkpoint = _read_checkpoint_sessions(checkout)
    expected_sessions = {}
    for entry in _run_git(checkout, "log", "--format=%x00%H %B").split("\0")[1:]:
        checkpoints = re.findall(r"^\s*Entire-Checkpoint: (\w+)", entry, re.MULTILINE)
        sessions = {session for checkpoint in checkpoints for session in sessions_by_checkpoint[checkpoint]}
        if sessions & writing_sessions:
            expected_sessions[entry.split()[0]] = sessions & writing_sessions
    agreeing_count = sum(not sessions_by_sha[sha].isdisjoint(sessions) for sha, sessions in expected_sessions.items())
    attributed_count = sum(bool(sessions_by_sha[sha]) for sha in expected_sessions)
    print(f"commits whose trailer names a session with writes: {len(expected_sessions)}")
    print(f"  tied to such a session: {agreeing_count}")
    print(f"  tied only to others: {attributed_count - agreeing_count}")


def _read_checkpoint_sessions(checkout: Path) -> dict[str, set[str]]:
    """Return the session IDs of each checkpoint, from the checkpoint branch and from the checkpoint refs."""
    sessions: dict[str, set[str]] = defaultdict(set)
    patterns = ("refs/entire/checkpoints", "**/entire/checkpoints/v1")
    refs = _run_git(checkout, "for-each-ref", "--format=%(refname)", *patterns).split()
    if not refs:
        return sessions
    for line in _run_git(checkout, "grep", '"session_id"', *refs, "--", "*/metadata.json").splitlines():
        if match := re.search(r'(?:v1:(\w\w)/(\w+)/|/(\w+):).*([0-9a-f-]{36})"', line):
            sessions[match[3] or match[1] + match[2]].add(match[4])
    return sessions


def _remove_whitespace(line: str) -> str:
    return "".join(line.split())


def _run_git(checkout: Path, *arguments: str) -> str:
    return subprocess.check_output(["git", "-C", checkout, *arguments]).decode(errors="replace")


if __name__ == "__main__":
    print_accuracy(*map(Path, sys.argv[1:]))
