"""The large real input: the logs that repositories store with the Entire CLI, together with their code history."""

import json
import re
import subprocess
from collections import defaultdict
from collections.abc import Collection, Iterator
from pathlib import Path

from . import attribution, peers, reviews, workflow
from .harness import (
    BASELINE_COMMIT,
    RUNSHELF,
    create_run_directory,
    install_baseline,
    print_table,
    run_commands,
)

#: The agents, as checkpoints name them, whose logs the baseline reads, and those that claude-replay reads.
_BASELINE_AGENTS = ("Claude Code", "Codex", "Pi")
_REPLAY_AGENTS = ("Claude Code", "Codex")
_CHECKPOINT_REFS = ("refs/entire/checkpoints", "refs/remotes/origin/entire/checkpoints/v1")
#: A line of `git ls-tree -r -l`: the blob, its size, its directory and its file name.
_TREE_ENTRY = re.compile(r"blob (\w+) +(\d+)\t(.*?)(metadata\.json|full\.jsonl)$", re.MULTILINE)


def extract_logs(checkouts: list[Path], agents: Collection[str] = _BASELINE_AGENTS) -> Path:
    """Write the longest log of each session of `agents` to `<checkout name>/<session id>.jsonl`. Return the parent."""
    log_directory = create_run_directory("entire-logs")
    for checkout in checkouts:
        copies: dict[str, list[tuple[int, str]]] = defaultdict(list)
        for session_id, size, blob in _iter_log_copies(checkout, agents):
            copies[session_id].append((size, blob))
        (log_directory / checkout.name).mkdir()
        for session_id, session_copies in copies.items():
            _, longest_blob = max(session_copies)
            log = log_directory / checkout.name / f"{session_id}.jsonl"
            log.write_bytes(_run_git(checkout, "cat-file", "blob", longest_blob))
    return log_directory


def measure_workflow(checkouts: list[Path]) -> None:
    """Print the times and sizes of publishing the logs of all `checkouts`, beside those of the baseline."""
    if checkouts:
        workflow.measure_workflow(extract_logs(checkouts))


def measure_against_replay(checkouts: list[Path]) -> None:
    """Print the comparison with claude-replay, the fastest peer, on the logs of `checkouts` that it can read."""
    if checkouts:
        peers.measure_peers(extract_logs(checkouts, _REPLAY_AGENTS), round_count=1, names=("runshelf", "claude-replay"))


def measure_attribution(checkouts: list[Path]) -> None:
    """Print the time of `import -p` for each of `checkouts`, and the accuracy of its commit attribution."""
    for checkout in checkouts:
        log_directory = extract_logs([checkout])
        programs = {"runshelf": RUNSHELF, f"runshelf {BASELINE_COMMIT}": install_baseline()}
        rows = [(name, *_measure_import(name, program, log_directory, checkout)) for name, program in programs.items()]
        headers = ("Tool", "`import`", "`import -p`", "Again, nothing changed")
        print_table(f"{checkout.name} with its own repository", headers, rows)


def measure_reviews(checkouts: list[Path]) -> None:
    """Print how well the reviews of each of `checkouts` agree with git and with the stored calls."""
    for checkout in checkouts:
        directory = create_run_directory("reviews")
        run_commands(directory, [RUNSHELF, "import", extract_logs([checkout]), "-p", checkout])
        print(f"\n### Reviews of {checkout.name}\n")
        reviews.print_accuracy(directory / "content", checkout, seed=0)


def _measure_import(name: str, program: Path, log_directory: Path, checkout: Path) -> tuple[str, str, str]:
    command = [program, "import", log_directory]
    plain_seconds = run_commands(create_run_directory("plain"), command).seconds
    directory = create_run_directory("with-checkout")
    first_seconds = run_commands(directory, [*command, "-p", checkout]).seconds
    repeat_seconds = run_commands(directory, [*command, "-p", checkout]).seconds
    print(f"\n### Commit attribution by {name} in {checkout.name}\n")
    attribution.print_accuracy(log_directory, checkout, directory / "content")
    return (
        f"{plain_seconds:.1f} s",
        f"{first_seconds:.1f} s ({first_seconds / plain_seconds:.1f}x)",
        f"{repeat_seconds:.2f} s ({repeat_seconds / first_seconds:.0%})",
    )


def _iter_log_copies(checkout: Path, agents: Collection[str]) -> Iterator[tuple[str, int, str]]:
    """Yield the session ID, the size and the blob of every log of `agents` in every checkpoint."""
    for commit in _run_git(checkout, "for-each-ref", "--format=%(objectname)", *_CHECKPOINT_REFS).decode().split():
        listing = _run_git(checkout, "ls-tree", "-r", "-l", commit).decode()
        entries = {(directory, name): (int(size), blob) for blob, size, directory, name in _TREE_ENTRY.findall(listing)}
        for (directory, name), (size, blob) in entries.items():
            if name == "full.jsonl" and (directory, "metadata.json") in entries:
                _, metadata_blob = entries[directory, "metadata.json"]
                metadata = json.loads(_run_git(checkout, "cat-file", "blob", metadata_blob))
                if metadata.get("agent") in agents:
                    yield metadata["session_id"], size, blob


def _run_git(checkout: Path, *arguments: str) -> bytes:
    return subprocess.check_output(["git", "-C", checkout, *arguments])
