"""Cached parts: typed values that are derived from one document and cached under its digest.

A `CatalogEntry` is small and is loaded by every command. A part is larger and is loaded only when it is needed.
"""

from dataclasses import dataclass
from typing import Any, cast

import msgspec
from msgspec import Struct

from ..analysis.records import FailureSummary, RunPullRequest
from ..analysis.threads import SessionHistory
from ..common.cache import DiskCache
from ..schema.extras import Content
from .records import Contributions

#: A row of `runshelf export`, after the key of its step and the ordinal of its day.
type StepRow = tuple[int | None, int, dict[str, Any]]


@dataclass(frozen=True)
class CachedPart[Value]:
    """One kind of part. A `bytes` value is stored as it is, and any other as JSON."""

    name: str
    value_type: type[Value]

    def get_key(self, digest: str) -> str:
        """Return the cache key of this part of the document with `digest`."""
        return f"{self.name} {digest}"

    def store(self, cache: DiskCache, digest: str, value: Value) -> None:
        """Write `value` to `cache` as this part of the document with `digest`."""
        cache.put(self.get_key(digest), value if isinstance(value, bytes) else msgspec.json.encode(value))

    def load(self, cache: DiskCache, digest: str) -> Value | None:
        """Return this part of the document with `digest`, or None if `cache` has no intact copy."""
        data = cache.get(self.get_key(digest))
        if data is None or self.value_type is bytes:
            return cast("Value | None", data)
        return msgspec.json.decode(data, type=self.value_type)


class CallContext(Struct, array_like=True, gc=False):
    """A call, with the prompt that led to it and the agent's preceding reply."""

    span: int | None
    t_ms: int
    prompt: str | None
    reply_text: str | None


class CheckRecord(Struct, array_like=True, gc=False):
    """A test, lint or build command, and its result."""

    span: int
    command: str
    status: str
    #: The output line or the exit code that `status` rests on.
    evidence: str


class CheckSummary(Struct, array_like=True, gc=False):
    """The `CheckState` of the files at one point of a run."""

    status: str = "none"
    #: The checks since the last write.
    checks: list[CheckRecord] = []
    #: For the status `stale`, the check that preceded a write and did not run again.
    outdated: CheckRecord | None = None


class WriteRecord(Struct, array_like=True, gc=False):
    """One write to one file."""

    context: CallContext
    #: The commits that are known to contain the write.
    commits: list[str]
    #: The `hash_line` of each added line, in order, as an array of 32-bit integers.
    line_hashes: bytes
    #: The number of its turn. None if the report does not have its call.
    turn: int | None
    #: The first commit that the run made after it.
    next_commit: str | None
    #: The numbers of added and removed lines, or None if they are unknown.
    lines: tuple[int, int] | None
    model: str | None
    provider: str | None
    #: The name of the subagent that made it.
    subagent: str | None
    #: Whether it added lines that `line_hashes` lacks, and whether it wrote the whole file.
    is_partial: bool = False
    is_whole_file: bool = False
    #: Whether it is the first write to an existing file that the run had not read.
    is_unread: bool = False
    checks: CheckSummary = msgspec.field(default_factory=CheckSummary)
    #: The lines of `line_hashes`, joined by newlines. Empty if they are very long.
    added_text: str = ""
    #: Whether those can be parts of lines, as after a replacement in a file whose text is unknown.
    has_fragments: bool = False
    #: Whether its command read files from git, so that its unknown text can be that of an existing commit.
    is_from_history: bool = False


class FailureRecord(Struct, array_like=True, gc=False):
    """A failed call or check."""

    span: int
    name: str
    reason: str


class TurnRecord(Struct, array_like=True, gc=False):
    """One turn, with excerpts of its prompt and of its last reply."""

    number: int
    #: Equal for the copies of one turn in the sessions of a thread. None if the log has no IDs.
    key: int | None
    span: int | None
    start_ms: int
    prompt: str
    reply_text: str | None
    call_count: int
    cost_usd: float | None
    is_cost_lower_bound: bool
    active_ms: int | None
    #: Whether the next prompt came before the agent had finished.
    is_unfinished: bool = False
    failures: list[FailureRecord] = []


class CommitRecord(Struct, array_like=True, gc=False):
    """A commit that a run made, or that contains its writes."""

    sha: str
    subject: str | None
    t_ms: int | None
    #: The SHAs of the commits that it amended or rebased.
    replaces: list[str]
    #: The turn and the start time of the call that made it, if the run made it.
    turn: int | None = None
    call_ms: int | None = None
    branch: str | None = None
    #: Another commit that contains its writes, as after a squash.
    successor: str | None = None
    #: Whether no branch of the checkout contains it.
    is_absent: bool = False
    #: Whether the run made it, and had taken no changes from other commits since its previous commit.
    is_original: bool = False


class PullRequestRecord(Struct, array_like=True, gc=False):
    """A pull request of a run."""

    link: RunPullRequest
    #: The turn that opened it, if a call did.
    turn: int | None
    branch: str | None
    #: The subjects of the commits of `link.shas`, where the run printed them.
    subjects: list[str] = []


class RunHistory(Struct, array_like=True):
    """What reviews need to know about a run, other than its writes."""

    turns: list[TurnRecord] = []
    commits: list[CommitRecord] = []
    pull_requests: list[PullRequestRecord] = []
    #: By path, the lines with a mask that the run read or wrote. The empty path has the masked commit subjects.
    masked_lines: dict[str, list[str]] = {}


class Provenance(Struct, array_like=True):
    """The writes and commits of one run, for `runshelf why` and for reviews."""

    #: By path, a JSON list of `WriteRecord`. A query decodes only the paths that it asks about.
    files: dict[str, msgspec.Raw] = {}
    #: By SHA, including replaced commits: the call that made the commit, otherwise the first write that it contains.
    commits: dict[str, CallContext] = {}
    #: A `RunHistory` as JSON.
    history: msgspec.Raw = msgspec.Raw(b"[]")

    def get_history(self) -> RunHistory:
        """Return the run's turns, commits and pull requests."""
        return msgspec.json.decode(self.history, type=RunHistory)

    def get_writes(self, path: str) -> list[WriteRecord]:
        """Return the run's writes to `path`."""
        return msgspec.json.decode(self.files[path], type=list[WriteRecord]) if path in self.files else []


def get_reviews_key(project: str) -> str:
    """Return the key under which the list of the reviews of `project` is cached with the parts."""
    return f"reviews {project}"


HISTORY = CachedPart("history", SessionHistory)
CONTRIBUTIONS = CachedPart("contributions", Contributions)
#: The results of `build_vocabulary` and `pack_passages`.
VOCABULARY = CachedPart("vocabulary", bytes)
PASSAGES = CachedPart("passages", bytes)
PROVENANCE = CachedPart("provenance", Provenance)
#: Stored only for a document that has failures.
FAILURES = CachedPart("failures", list[FailureSummary])
#: By path and span ID, the diff of each write. Stored only for a run that has commits.
LOGGED_DIFFS = CachedPart("logged diffs", dict[str, dict[int, Content]])
#: By table name. Stored by the first export.
STEP_ROWS = {name: CachedPart(f"{name} rows", list[StepRow]) for name in ("calls", "responses")}

#: The parts of a published document. An excluded document has only `HISTORY`, which contains no text.
CATALOG_PARTS: tuple[CachedPart[Any], ...] = (
    HISTORY,
    CONTRIBUTIONS,
    VOCABULARY,
    PASSAGES,
    PROVENANCE,
    FAILURES,
    LOGGED_DIFFS,
    *STEP_ROWS.values(),
)
