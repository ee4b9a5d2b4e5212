"""The summary of a run or a bundle. Each metric is exact, a marked lower bound, or None if it is unknown."""

from msgspec import Struct

from ..common.timestamps import get_time_range
from ..schema.bundle import Bundle
from .checks import CheckStatus
from .commits import RunCommit
from .costs import TokenCounts
from .records import RunPullRequest


class RunSummary(Struct, frozen=True, kw_only=True):
    """The title and the totals of one document. Themes read it as `summary`, so docs/themes.md fixes field names."""

    title: str
    project: str
    start_ms: int | None
    end_ms: int | None
    #: The time during which agents were active.
    duration_ms: int | None
    #: The time from `start_ms` to `end_ms`.
    elapsed_ms: int | None
    #: For a bundle, the number of steps.
    calls: int
    #: Excludes rejected, denied and cancelled calls. None if the client logs no results.
    failures: int | None
    #: The number of calls that the user rejected or a permission rule denied.
    rejections: int = 0
    cancellations: int = 0
    prompts: int | None = None
    agents: int | None = None
    #: The number of delegations whose subagent log is missing.
    missing_logs: int = 0
    #: The number of calls in the missing logs, if the client reported it for each of them.
    missing_calls: int | None = None
    #: The lines added to and removed from the project's files, summed over all writes.
    added: int | None = None
    removed: int | None = None
    #: The same for the net change of each file. None if that of one file cannot be reconstructed.
    net_added: int | None = None
    net_removed: int | None = None
    files_written: tuple[str, ...] = ()
    files_outside: tuple[str, ...] = ()
    tokens: TokenCounts | None = None
    total_tokens: int | None = None
    cost_usd: float | None = None
    #: Whether `cost_usd` was computed from prices rather than recorded by the client.
    cost_is_estimate: bool = False
    #: Those of `calls`, `failures`, `lines`, `files`, `commits`, `tokens` and `cost` whose true value may be higher.
    lower_bounds: tuple[str, ...] = ()
    models: tuple[str, ...] = ()
    #: Oldest first, without the replaced commits.
    commits: tuple[RunCommit, ...] = ()
    pull_requests: tuple[RunPullRequest, ...] = ()
    #: Whether the project's files were checked after the last write.
    check_status: CheckStatus = "none"
    #: The client's name, without its version.
    client: str | None = None
    branch: str | None = None
    repository: str | None = None
    labels: dict[str, str] = {}
    outcome: str | None = None


def summarize_bundle(bundle: Bundle) -> RunSummary:
    """Return the summary of `bundle`. The metrics that a bundle does not record are None."""
    timestamps = (time_ms for node in bundle.nodes for time_ms in (node.started_at_ms, node.finished_at_ms))
    start_ms, end_ms = get_time_range(timestamps)
    totals = bundle.totals
    return RunSummary(
        title=bundle.title or f"Run {bundle.root_id}",
        project=bundle.product,
        start_ms=start_ms,
        end_ms=end_ms,
        duration_ms=totals.wall_clock_ms,
        elapsed_ms=totals.wall_clock_ms,
        calls=totals.steps,
        failures=totals.status_counts.get("failed", sum(node.status == "failed" for node in bundle.nodes)),
        total_tokens=totals.total_tokens,
        cost_usd=totals.cost_usd,
        cost_is_estimate=bundle.cost_is_estimate,
        lower_bounds=bundle.lower_bounds,
        models=tuple(dict.fromkeys(node.model for node in bundle.nodes if node.model)),
    )
