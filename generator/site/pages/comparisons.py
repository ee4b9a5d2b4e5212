"""The comparison page of the runs of one task, and the table of pass rates of all graded runs."""

import math
from collections import defaultdict
from collections.abc import Sequence

from msgspec import Struct

from ...analysis.comparison import ComparedRun, build_compared_run, compare_runs
from ...catalog.sessions import PublishedSession
from ...catalog.totals import get_lower_bounds
from ...rendering.comparison_page import render_comparison_page
from ...rendering.theme import PageLink, PageLocation
from .context import IndexContext

#: A page shows this many runs side by side, and lists the others.
_MAX_COLUMNS = 8
#: The standard normal quantile of a 95% interval.
_Z_SCORE = 1.96

#: A client's title and a model.
type AgentKey = tuple[str, str]


class PassRate(Struct):
    """The outcomes of a set of runs."""

    passed: int = 0
    graded: int = 0
    #: The number of runs that ended in an error and were not graded.
    errors: int = 0
    #: The known cost of all runs, including those that did not pass.
    cost_usd: float = 0.0
    is_cost_complete: bool = True

    @property
    def interval(self) -> tuple[float, float]:
        """The 95% Wilson score interval of the pass rate. Requires a graded run."""
        z_squared = _Z_SCORE**2
        center = self.passed + z_squared / 2
        margin = _Z_SCORE * math.sqrt(self.passed * (self.graded - self.passed) / self.graded + z_squared / 4)
        return max(center - margin, 0) / (self.graded + z_squared), (center + margin) / (self.graded + z_squared)

    @property
    def cost_per_pass(self) -> float | None:
        """`cost_usd` divided by `passed`, or None if either is 0."""
        return self.cost_usd / self.passed if self.cost_usd and self.passed else None

    def add(self, session: PublishedSession) -> None:
        """Count the run `session`."""
        self.passed += session.entry.metadata.outcome == "passed"
        self.graded += session.is_graded
        self.errors += not session.is_graded
        self.cost_usd += session.entry.counts.cost_usd or 0
        self.is_cost_complete &= "cost" not in get_lower_bounds([session])


class GradedResults(Struct):
    """The table of pass rates, with a row for each task and a column for each agent and model."""

    #: The pass rate of each column over all tasks.
    columns: dict[AgentKey, PassRate]
    #: By task name: the task's newest run, and its pass rate in each column.
    rows: dict[str, tuple[PublishedSession, dict[AgentKey, PassRate]]]


def get_task_name(session: PublishedSession) -> str:
    """Return the `task` label of `session`, or its title if it has none."""
    return session.entry.metadata.labels.get("task") or session.title


def render_task_page(context: IndexContext, runs: list[PublishedSession]) -> bytes:
    """Return the page that compares `runs`, which are the sessions of one task, newest first."""
    column_sessions = runs[:_MAX_COLUMNS][::-1]
    return render_comparison_page(
        compare_runs([_load_compared_run(context, session) for session in column_sessions]),
        context.theme,
        PageLocation("../", (PageLink("Comparisons", "index.html"),)),
        title=get_task_name(runs[0]),
        pages=[f"../{session.page}" for session in column_sessions],
        others=runs[_MAX_COLUMNS:],
    )


def render_results_page(context: IndexContext) -> bytes:
    """Return `comparisons/index.html`, which lists the tasks and the pass rates."""
    return context.theme.render_page(
        "results",
        PageLocation("../"),
        packed="",
        results=_compute_pass_rates(context.plan.sessions),
        tasks=context.plan.tasks,
        task_name=get_task_name,
    )


def _load_compared_run(context: IndexContext, session: PublishedSession) -> ComparedRun:
    return build_compared_run(context.load_view(session))


def _compute_pass_rates(sessions: Sequence[PublishedSession]) -> GradedResults:
    graded_tasks = {get_task_name(session) for session in sessions if session.is_graded}
    known_agents = {
        (session.entry.metadata.client_title or "", session.entry.metadata.models[0])
        for session in sessions
        if session.is_graded and session.entry.metadata.models
    }
    columns: dict[AgentKey, PassRate] = defaultdict(PassRate)
    rows: dict[str, tuple[PublishedSession, dict[AgentKey, PassRate]]] = {}
    for session in sessions:
        metadata = session.entry.metadata
        task = get_task_name(session)
        is_trial = task in graded_tasks or "exception" in metadata.labels
        if session.is_graded or (metadata.outcome == "error" and is_trial):
            agent_key = _get_agent_key(session, known_agents)
            _, cells = rows.setdefault(task, (session, {}))
            columns[agent_key].add(session)
            cells.setdefault(agent_key, PassRate()).add(session)
    return GradedResults(dict(sorted(columns.items())), dict(sorted(rows.items())))


def _get_agent_key(session: PublishedSession, known_agents: set[AgentKey]) -> AgentKey:
    """Return the column of `session`. A trial without a response joins the only one of `known_agents` that fits."""
    metadata = session.entry.metadata
    client = metadata.client_title or ""
    if metadata.models:
        return client, metadata.models[0]
    model = metadata.labels.get("model", "")
    # A harness can name a model with its provider, as in `provider/model`.
    candidates = [
        (known_client, known_model)
        for known_client, known_model in known_agents
        if known_client == client and (not model or known_model.rpartition("/")[2] == model.rpartition("/")[2])
    ]
    return candidates[0] if len(candidates) == 1 else (client, model)
