"""The typed records that the catalog keeps for each document and note."""

from typing import Literal

from msgspec import Struct

from ..analysis.records import DailyUsage, RunPullRequest, UsageDelta

#: What each call or response of a session adds to the totals, by `compute_step_key`.
Contributions = dict[int, UsageDelta]


class SessionCounts(Struct, frozen=True, array_like=True, gc=False):
    """The metrics that can be summed over sessions. None means unknown, not zero."""

    calls: int | None = None
    failures: int | None = None
    added: int | None = None
    removed: int | None = None
    tokens: int | None = None
    cost_usd: float | None = None
    #: How many of `tokens` were read from a prompt cache.
    cached: int | None = None


class SessionMetadata(Struct, frozen=True, array_like=True, gc=False):
    """The attributes by which sessions are filtered, grouped and listed."""

    #: The agent's name as `--client` takes it.
    client: str | None
    #: The agent's name as pages show it.
    client_title: str | None
    models: tuple[str, ...]
    branch: str | None
    labels: dict[str, str]
    outcome: str | None
    check_status: str
    end_ms: int | None
    prompts: int | None
    agents: int | None
    #: The net lines, which cannot be summed over sessions. None if those of a file are unknown.
    net_added: int | None
    net_removed: int | None
    commits: tuple[str, ...]
    pull_requests: tuple[RunPullRequest, ...]
    repository: str | None
    #: A hash of the first prompt, if that prompt is long enough to identify a task.
    prompt_key: str | None
    #: The names of the metrics that are only lower bounds, as in `RunSummary`.
    lower_bounds: tuple[str, ...]
    cost_is_estimate: bool
    daily_usage: tuple[DailyUsage, ...]
    #: The reader that imported it. For an ATIF trajectory it differs from `client`.
    reader: str | None = None


class MaskSummary(Struct, frozen=True, array_like=True, gc=False):
    """The values that were masked when a file was loaded. The stored file still contains them."""

    count: int
    credentials: int
    #: The JSON path and kind of the first few values, credentials first.
    first: tuple[tuple[str, str], ...]


class CatalogEntry(Struct, frozen=True, array_like=True, gc=False):
    """The summary of one screened document."""

    digest: str
    kind: Literal["report", "bundle"]
    session_id: str
    project: str
    title: str
    start_ms: int | None
    duration_ms: int | None
    counts: SessionCounts
    metadata: SessionMetadata
    #: Orders a session's documents of one kind. The greatest is the primary document.
    rank: tuple[int, int, bool, str]
    #: The session ID before screening, which is how notes and site.toml refer to it.
    unscreened_id: str
    #: The names of the project and its directories, with their aliases, before screening.
    unscreened_projects: tuple[str, ...]
    #: Whether the document has the step IDs from which threads are found.
    has_history: bool
    mask_summary: MaskSummary | None


class Note(Struct, frozen=True, array_like=True, gc=False):
    """A screened Markdown file."""

    #: Its path relative to the content directory, without the suffix.
    name: str
    title: str | None
    text: str
    tags: tuple[str, ...] = ()
    draft: bool = False
    #: The session that it refers to. This is not screened, because it is only matched and never shown.
    session: str | None = None
    mask_summary: MaskSummary | None = None


class SessionSelection(Struct, frozen=True):
    """Which sessions are excluded, and how the others form threads. IDs are the screened ones."""

    #: A key of everything that the selection was computed from.
    input_key: str = ""
    #: For each thread with several published sessions, their IDs in the thread's order.
    threads: list[list[str]] = []
    excluded_ids: set[str] = set()
    #: The sessions that are excluded only because of their thread, each with a description of the excluded relative.
    excluded_by_thread: dict[str, str] = {}
    #: The hashed IDs of the sessions that a rule matches according to the history records of `import`.
    excluded_id_hashes: set[str] = set()
    #: The published sessions that share history with a session that `[include]` does not select, each with its ID.
    unselected_relatives: dict[str, str] = {}


class CatalogState(Struct):
    """What the catalog saves in its cache between commands."""

    #: By stat signature: the content key of a file that may be a document, otherwise "log" or "other".
    file_keys: dict[str, str] = {}
    #: By `SourceFile.key`: the file's entry, or None if it contains no document.
    entries: dict[str, CatalogEntry | None] = {}
    #: By a key of the note's name and bytes.
    notes: dict[str, Note] = {}
    selection: SessionSelection = SessionSelection()
