"""Comparison of any number of sessions with one checkout, using one file scan and one pass over the history.

There are three steps. `analyze_session` compares each session with the files on disk. `attribute_commits` searches the
history for all sessions at once. `apply_attribution` stores each result in its report.
"""

from pathlib import Path

import msgspec
from msgspec import Struct

from ..assembler.session import AssembledSession
from ..common.json_io import JsonObject
from ..schema.extras import FoundCommit
from ..schema.report import Instant, Landed
from .attribution import PendingWrite, attribute_writes, iter_pending_writes
from .commit_index import CommitIndex, LoggedCommit, collect_logged_commits
from .file_activity import FileActivityAnalyzer
from .git import BlobReader, GitError, GitRepository
from .history import GitHistory
from .journal import JournalDirectory
from .journal_findings import JournalFindings
from .journal_hashes import CheckoutHashes, attribute_hashed_writes
from .snapshot import Checkout
from .symbols.grammars import get_grammar
from .symbols.parser import get_outline
from .symbols.scan import compute_file_counts, scan_files
from .work_tree import GitAttributes, read_text

# Reports store these notes, and merging removes duplicates by their text.
_UNPARSED_FILES_NOTE = "Some files that the run touched are too large or too tangled to parse, and have no symbols."
_NESTED_REPOSITORY_NOTE = "Some writes lie in a submodule or another nested repository, whose commits were not read."
_MISSING_BLOBS_NOTE = "The repository lacks the contents of some commits, so a renamed file may be missed."


class AttributionRequest(Struct):
    """The data of one session that is looked up in the history."""

    #: By the write's `op`.
    writes: dict[str, PendingWrite]
    logged_commits: list[LoggedCommit]
    #: The Unix times, in seconds, that the session covers.
    time_range: range
    #: The commits that the repository itself links to the session, by Entire trailers.
    linked_shas: tuple[str, ...]


class AttributionResult(Struct):
    """The result of one `AttributionRequest`. Without a readable history, it has only `notes`."""

    notes: list[str]
    head: str | None = None
    repository_url: str | None = None
    #: The `landed` object of each write, by `op`.
    landed: dict[str, JsonObject] = {}
    commits: list[FoundCommit] = []
    #: The SHAs that calls printed and that no branch contains.
    absent_shas: list[str] = []
    instants: list[Instant] = []


class CheckoutComparison:
    """Compares sessions with `checkout`, which is scanned once, in up to `jobs` processes.

    `is_named` says that the user specified the checkout. Otherwise a report lists only the files and commits that its
    run touched. `state_directory` overrides the location of ambits's journals.
    """

    def __init__(
        self, checkout: Checkout, *, is_named: bool, jobs: int | None = None, state_directory: Path | None = None
    ) -> None:
        self._checkout, self._is_named, self._process_count = checkout, is_named, jobs
        self.warnings = checkout.warnings
        self._journals = JournalDirectory(checkout.root / checkout.scope, state_directory)
        self._hashes = CheckoutHashes(checkout)
        if state_directory and not self._journals.paths_by_session:
            self.warnings.append(f"--state-dir {state_directory}: its `coverage` directory contains no journal")
        # A file that no report lists contributes only its symbols to the totals, so it needs a grammar to matter.
        scanned_files = {
            path: signature
            for path, signature in checkout.files.items()
            if path.startswith(checkout.scope) and (is_named or get_grammar(path))
        }
        self._file_counts = scan_files(checkout.root, scanned_files, jobs)

    def analyze_session(self, session: AssembledSession) -> AttributionRequest:
        """Fill in the reads, symbols and write statuses of the report of `session`, and return its history lookup."""
        checkout, report = self._checkout, session.report.tree
        journal = self._journals.load_journal(report["session_id"], session.warnings)
        journal_findings = JournalFindings(journal, checkout, self._hashes)
        analyzer = FileActivityAnalyzer(session, checkout, journal_findings.list_paths())
        for path in analyzer.touched_paths:
            text = read_text(checkout.root, path)
            # An ignored file is not parsed.
            grammar = get_grammar(path) if path in checkout.files or checkout.is_missing(path) else None
            outline = get_outline(grammar, text)
            analyzer.analyze_file(path, grammar, text, outline)
            if path in checkout.files and path not in self._file_counts:
                self._file_counts[path] = compute_file_counts(path, text, len(outline.symbols) if outline else None)
        analyzer.store_file_list(self._file_counts, list_all_files=self._is_named)
        if any(self._file_counts[path].is_unparsed for path in analyzer.touched_paths if path in self._file_counts):
            report["runshelf"]["notes"].append(_UNPARSED_FILES_NOTE)
        pending_writes = dict(iter_pending_writes(report, session.report.shell_edits))
        if journal.reads or journal.writes:
            pending_writes |= journal_findings.apply_to(report)
        return AttributionRequest(
            writes=self._resolve_writes(pending_writes, report["runshelf"]["notes"]),
            logged_commits=collect_logged_commits(session.report),
            time_range=_get_time_range(report),
            linked_shas=session.logs.commits,
        )

    def attribute_commits(self, requests: list[AttributionRequest]) -> list[AttributionResult]:
        """Return a result for each of `requests`. If git fails, the results contain only a note that says so."""
        checkout = self._checkout
        if checkout.repository and requests:
            try:
                return self._search_history(checkout.repository, requests)
            except GitError as error:
                checkout.discard_repository(error)
        return [AttributionResult(checkout.notes) for _ in requests]

    def _resolve_writes(self, pending_writes: dict[str, PendingWrite], notes: list[str]) -> dict[str, PendingWrite]:
        """Return those of `pending_writes`, by `op`, that are to files of this repository. May add to `notes`."""
        writes = {}
        for op, write in pending_writes.items():
            path = self._checkout.resolve_path(write.path)
            if path is None:
                continue
            if not self._checkout.is_in_nested_repository(path):
                write.path, write.is_file_missing = path, self._checkout.is_missing(path)
                writes[op] = write
            elif _NESTED_REPOSITORY_NOTE not in notes:
                notes.append(_NESTED_REPOSITORY_NOTE)
        return writes

    def _search_history(self, repository: GitRepository, requests: list[AttributionRequest]) -> list[AttributionResult]:
        checkout = self._checkout
        writes = [write for request in requests for write in request.writes.values()]
        attributes = GitAttributes(checkout, repository.attributes_path)
        paths = {write.path for write in writes}
        converted_paths = set(filter(attributes.is_converted, paths))
        for write in writes:
            write.is_converted = write.path in converted_paths

        with repository.open_isolated() as git, BlobReader(git) as blobs:
            start_times = [request.time_range.start for request in requests] + [write.time_seconds for write in writes]
            history = GitHistory(git, repository, min(start_times), self._process_count)
            if writes and not history.load_file_versions(min(write.time_seconds for write in writes), paths):
                checkout.add_note(_MISSING_BLOBS_NOTE)
            landed_by_write = attribute_writes(git, history, writes, self._process_count)
            landed_by_write |= attribute_hashed_writes(history, blobs, [write for write in writes if write.hashes])

        index, repository_url = CommitIndex(history), repository.read_origin_url()
        results = []
        for request in requests:
            landed = {op: landed_by_write[write] for op, write in request.writes.items()}
            shas = [sha for value in landed.values() for sha in msgspec.convert(value, Landed).verified_commits]
            shas += request.linked_shas
            commits, absent_shas = index.resolve_commits(request.logged_commits, shas, request.time_range.start)
            session_shas = {commit.sha for commit in commits}
            instants = [
                Instant(commit.committed_seconds * 1000, "commit", None, commit.sha, commit.subject)
                for commit in index.list_commits_during(request.time_range)
                if commit.sha in session_shas or (self._is_named and commit.is_in_head)
            ]
            results.append(
                AttributionResult(
                    checkout.notes, repository.head, repository_url, landed, commits, absent_shas, instants
                )
            )
        return results


def apply_attribution(result: AttributionResult, report: JsonObject) -> None:
    """Store `result` in the `report` tree from which its request was made."""
    report["project"]["head"] = result.head
    for write in report["writes"]:
        write["landed"] = result.landed.get(write["op"], write["landed"])
    report["instants"] += [{"agent": None} | instant for instant in msgspec.to_builtins(result.instants)]
    extras = report["runshelf"]
    extras["notes"] = [*result.notes, *extras["notes"]]
    extras["repository"] = result.repository_url or extras["repository"]
    extras["commits"] = msgspec.to_builtins(result.commits)
    extras["absent_commits"] = result.absent_shas


def compare_with_checkout(session: AssembledSession, directory: Path, state_directory: Path | None = None) -> list[str]:
    """Fill in the report of `session` from the checkout `directory` that the user specified, and return warnings."""
    comparison = CheckoutComparison(Checkout(directory), is_named=True, state_directory=state_directory)
    (result,) = comparison.attribute_commits([comparison.analyze_session(session)])
    apply_attribution(result, session.report.tree)
    return comparison.warnings


def _get_time_range(report: JsonObject) -> range:
    """Return the whole seconds that the spans and messages of `report` cover."""
    times = [span[key] for span in report["spans"] for key in ("start_ms", "end_ms") if span[key] is not None]
    times += [message["t_ms"] for message in report["runshelf"]["messages"]]
    return range(min(times) // 1000, max(times) // 1000 + 1) if times else range(0)
