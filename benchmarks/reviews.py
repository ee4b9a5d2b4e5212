"""Checks the reviews of one project against git and against the stored calls.

    python -m benchmarks.reviews CONTENT CHECKOUT [SEED]

CONTENT is the result of `import -p CHECKOUT`. To check the pull requests whose numbers are not in the history, first
run `git fetch origin 'refs/pull/*:refs/pull/*'` in CHECKOUT. Runshelf itself does not read those refs.
"""

import json
import random
import re
import subprocess
import sys
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import NamedTuple

from runshelf.catalog.catalog import Catalog
from runshelf.config.settings import Settings
from runshelf.reviews.exports import iter_added_line_numbers
from runshelf.reviews.index import ProjectReviews, open_reviews
from runshelf.reviews.model import Review

SAMPLE_SIZE = 100
EMPTY_TREE = "4b825dc642cb6eb9a060e54bf8d69288fbee4904"
#: An entry of `git diff --numstat -z`: the two counts, and the path or the new path of a rename.
NUMSTAT_ENTRY = re.compile(r"(\d+|-)\t(\d+|-)\t(?:\0[^\0]+\0)?([^\0]+)\0")
#: What formatting and the escaping in a call's JSON can change.
IGNORED_TEXT = re.compile(r"\\+[nt]|[\s\\,]")


class TracedLine(NamedTuple):
    """An added line, with the call that its review names."""

    review: Review
    path: str
    number: int
    session_id: str
    span_id: int | None
    write_ms: int


def print_accuracy(content_directory: Path, checkout: Path, seed: int) -> None:
    """Print the result of each check. Each disagreement is also listed on standard error."""
    catalog = Catalog(Settings(content=str(content_directory)), False, process_count=1)
    project = open_reviews(catalog)[checkout.resolve().name]
    reviews = [project.get_review(entry.name) for entry in project.summary.entries]
    stored_reviews = [review for review in reviews if review.head]
    _print_share("Reviews with git's files and line counts", _check_counts(checkout, stored_reviews))
    _print_share("Merged pull requests that lead to the run that opened them", _check_joins(checkout, project, reviews))

    randomizer = random.Random(seed)
    lines = [line for review in stored_reviews for line in _iter_traced_lines(review)]
    sample = randomizer.sample(lines, min(SAMPLE_SIZE, len(lines)))
    results = {line[1:]: _check_line(checkout, content_directory / project.name, line) for line in sample}
    print(f"Added lines traced: {len(lines):,} of {sum(review.added for review in stored_reviews):,}")
    _print_share("Sampled lines that their call has, and wrote before the commit that git blames", results)


def _print_share(title: str, results: dict[object, bool]) -> None:
    print(f"{title}: {sum(results.values())} of {len(results)}")
    for key in (key for key, is_correct in results.items() if not is_correct):
        print("  disagrees:", key, file=sys.stderr)


def _check_counts(checkout: Path, reviews: list[Review]) -> dict[object, bool]:
    results: dict[object, bool] = {}
    for review in reviews:
        output = _run_git(checkout, "diff", "--numstat", "-M", "-z", review.parent or EMPTY_TREE, review.head or "")
        expected = {
            path: (None, None) if added == "-" else (int(added), int(removed))
            for added, removed, path in NUMSTAT_ENTRY.findall(output)
        }
        results[review.name] = expected == {file.path: (file.added, file.removed) for file in review.files}
    return results


def _check_joins(checkout: Path, project: ProjectReviews, reviews: list[Review]) -> dict[object, bool]:
    """Check each merged pull request that a call opened: its review has its last commit and the session's thread."""
    shas_by_identity = _read_commit_identities(checkout, "HEAD")
    merged_shas = {
        int(match[1] or match[2]): sha
        for identity, sha in shas_by_identity.items()
        if (match := re.search(r"^\d+ Merge pull request #(\d+)|\(#(\d+)\)$", identity))
    }
    threads = {session.entry.session_id: session.thread for session in project.sessions}
    reviews_by_url = {review.url: review for review in reviews}
    results: dict[object, bool] = {}
    for session in project.sessions:
        for link in session.entry.metadata.pull_requests:
            if link.span is None or link.number is None or f"/{project.name}/pull/" not in link.url:
                continue
            heads = _read_commit_identities(checkout, "-1", f"refs/pull/{link.number}/head")
            if sha := merged_shas.get(link.number) or next(map(shas_by_identity.get, heads), None):
                review = reviews_by_url[link.url]
                has_session = session.thread in (threads[turn.session.id] for turn in review.turns)
                results[link.number] = has_session and review.head == sha
    return results


def _read_commit_identities(checkout: Path, *revisions: str) -> dict[str, str]:
    """Return the SHAs of `revisions` by author date and subject, which a rebase preserves."""
    lines = _run_git(checkout, "log", "--ignore-missing", "--format=%H %at %s", *revisions).split("\n")
    return {identity: sha for sha, _, identity in (line.partition(" ") for line in lines if line)}


def _iter_traced_lines(review: Review) -> Iterator[TracedLine]:
    for file in review.files:
        for number, origin in zip(iter_added_line_numbers(file), file.origins, strict=True):
            if origin is not None:
                write = review.writes[origin]
                session_id = review.turns[write.turn_index].session.id
                yield TracedLine(review, file.path, number, session_id, write.span, write.t_ms)


def _check_line(checkout: Path, project_directory: Path, line: TracedLine) -> bool:
    options = ("-w", "--porcelain", "-L", f"{line.number},{line.number}", line.review.head or "")
    header, _, text = _run_git(checkout, "blame", *options, "--", line.path).partition("\n\t")
    committed_seconds = int(header.partition("\ncommitter-time ")[2].split()[0])
    call_text = _read_call_texts(project_directory / f"{line.session_id}.json")[line.span_id]
    return IGNORED_TEXT.sub("", text) in call_text and line.write_ms // 1000 <= committed_seconds


@cache
def _read_call_texts(document_path: Path) -> dict[int | None, str]:
    """Return everything that the document stores about each span, by its ID, without `IGNORED_TEXT`."""
    document = json.loads(document_path.read_bytes())
    texts: dict[int | None, str] = {}
    for span in document["spans"] + document["runshelf"]["spans"]:
        texts[span["i"]] = texts.get(span["i"], "") + IGNORED_TEXT.sub("", json.dumps(span, ensure_ascii=False))
    return texts


def _run_git(checkout: Path, *arguments: str) -> str:
    return subprocess.check_output(["git", "-C", checkout, *arguments]).decode(errors="replace")


if __name__ == "__main__":
    print_accuracy(Path(sys.argv[1]), Path(sys.argv[2]), int(sys.argv[3]) if len(sys.argv) > 3 else 0)
