"""The results of queries. Each command's `--json` prints the same fields. None means unknown."""

from msgspec import Struct

from ..analysis.records import WasteKind
from ..catalog.sessions import PublishedSession
from ..common.timestamps import format_iso_timestamp
from ..reviews.index import SurvivalTotals


class SessionInfo(Struct, frozen=True):
    """One session, as `runshelf list` reports it."""

    id: str
    title: str
    project: str
    client: str | None
    models: tuple[str, ...]
    #: In ISO 8601 format, as are all times in this module.
    start: str | None
    #: The ID of the first session of its thread.
    thread: str
    labels: dict[str, str]
    outcome: str | None
    prompts: int | None
    calls: int | None
    failures: int | None
    added: int | None
    removed: int | None
    #: Commit SHAs, without those of replaced commits.
    commits: tuple[str, ...]
    pull_requests: tuple[str, ...]
    tokens: int | None
    cost_usd: float | None
    #: The names of the metrics that are only lower bounds.
    lower_bounds: tuple[str, ...]
    #: The main agent and its subagents.
    agents: int | None
    active_ms: int | None
    net_added: int | None
    net_removed: int | None
    #: `passed`, `failed`, `stale` or `none`.
    check_status: str


class SearchMatch(Struct, frozen=True):
    """A call, message or note that matches a search query."""

    #: None for a note that belongs to no session.
    session: str | None
    #: The `i` of the call or prompt. None for any other message and for a bundle's step.
    span: int | None
    #: The line that matches best.
    text: str
    page: str | None
    #: The tool of a call, the kind of a message, or `note`.
    kind: str
    time: str | None
    failed: bool


class CodeOrigin(Struct, frozen=True):
    """A run that produced a line, a file or a commit."""

    session: str
    span: int | None
    #: The agent's last reply before the call.
    text: str | None
    page: str | None
    commit: str | None
    prompt: str | None
    title: str
    time: str | None


class GroupStats(Struct, frozen=True):
    """The totals of one group of sessions."""

    #: None for the overall total, and for the group of sessions that lack the grouping attribute.
    name: str | None
    sessions: int
    calls: int
    tokens: int | None
    cost_usd: float | None
    #: False if `cost_usd` is unknown or only a lower bound.
    cost_complete: bool


class SurvivalStats(Struct, frozen=True):
    """What lasted of the added lines, in the projects that were imported with a checkout."""

    by_model: list[SurvivalTotals]
    by_month: list[SurvivalTotals]


class WasteStats(Struct, frozen=True):
    """The totals of one kind of waste."""

    kind: WasteKind
    rule: str
    count: int
    #: The input tokens that the rule is about. None for a rule about calls.
    tokens: int | None
    cost_usd: float | None
    cost_complete: bool
    duration_ms: int
    #: The `ID:SPAN` of the most expensive case in each of the sessions that wasted the most.
    worst: list[str]


class FailureStats(Struct, frozen=True):
    """The failed calls of one tool that have the same cause."""

    tool: str
    cause: str
    calls: int
    sessions: int
    cost_usd: float | None
    cost_complete: bool
    duration_ms: int
    last: str | None
    #: The name of one recent call, and its `ID:SPAN`.
    example: str
    reference: str


class ArchiveStats(Struct, frozen=True):
    """The result of `runshelf stats`."""

    total: GroupStats
    groups: list[GroupStats]
    #: Whether any of the cost was computed from prices instead of recorded by the agent.
    cost_is_estimate: bool
    #: None if no project has stored changes.
    lasted: SurvivalStats | None = None
    waste: list[WasteStats] = []


class ReviewTurnInfo(Struct, frozen=True):
    """A turn that led to a change."""

    session: str
    turn: int
    span: int | None
    prompt: str
    #: The fraction of the turn's cost and time that belongs to the change.
    share: float


class ReviewFileInfo(Struct, frozen=True):
    """A file of a change. The counts are None for a binary file."""

    path: str
    added: int | None
    removed: int | None
    #: The added lines that are traced to a run. None if a run wrote the file, but its diff is not available.
    attributed_added: int | None


class ReviewCheckInfo(Struct, frozen=True):
    """A check that ran after the last edit of a change."""

    command: str
    status: str
    session: str
    span: int


class ReviewInfo(Struct, frozen=True):
    """The result of `runshelf review --format json`."""

    title: str
    number: int | None
    url: str | None
    #: `merged`, `unmerged`, or `logged` if the files are those of the logged writes and not of git's diff.
    state: str
    #: The SHAs between which git computed the diff.
    parent: str | None
    head: str | None
    commits: list[str]
    sessions: list[str]
    turns: list[ReviewTurnInfo]
    cost_usd: float | None
    cost_complete: bool
    active_ms: int | None
    files: list[ReviewFileInfo]
    check_status: str
    checks: list[ReviewCheckInfo]
    #: The URL of its page in the published archive.
    page: str | None


def format_result_time(time_ms: int | None) -> str | None:
    """Return `time_ms` in the format of query results, or None if it is 0 or None."""
    return format_iso_timestamp(time_ms, "seconds") if time_ms else None


def build_session_info(session: PublishedSession) -> SessionInfo:
    """Return what `runshelf list` reports about `session`."""
    entry, metadata, counts = session.entry, session.entry.metadata, session.entry.counts
    return SessionInfo(
        id=entry.session_id,
        title=session.title,
        project=entry.project,
        client=metadata.client,
        models=metadata.models,
        start=format_result_time(entry.start_ms),
        thread=session.thread,
        labels=metadata.labels,
        outcome=metadata.outcome,
        prompts=metadata.prompts,
        calls=counts.calls,
        failures=counts.failures,
        added=counts.added,
        removed=counts.removed,
        commits=metadata.commits,
        pull_requests=tuple(pull_request.url for pull_request in metadata.pull_requests),
        tokens=counts.tokens,
        cost_usd=counts.cost_usd and round(counts.cost_usd, 8),
        lower_bounds=metadata.lower_bounds,
        agents=metadata.agents,
        active_ms=entry.duration_ms,
        net_added=metadata.net_added,
        net_removed=metadata.net_removed,
        check_status=metadata.check_status,
    )
