"""The aggregates of a run's Summary tab: failures, and time and cost by tool, agent and model."""

from collections import Counter, defaultdict
from heapq import nlargest
from itertools import batched

from msgspec import Struct

from ..schema.extras import Response
from ..schema.report import Span
from .costs import Cost, TokenCounts, count_tokens, get_context_size
from .failure_causes import get_call_failure_cause
from .run import Run

_SLOWEST_CALL_COUNT = 3
_MAX_CHART_POINTS = 100
#: A larger context size is treated as corrupt data.
_MAX_CONTEXT_SIZE = 10**9
#: The ID of the group of the client's internal agents, which are not in `Run.working_agents`.
_INTERNAL_AGENTS_ID = ""


class ToolTime(Struct):
    """The call count and the total duration of one tool."""

    tool: str
    kind: str
    calls: int = 0
    #: None if none of its calls has a known duration.
    total_ms: int | None = None


class CostGroup(Struct):
    """The usage of one agent or one model."""

    id: str
    name: str
    tokens: TokenCounts | None
    cost: Cost | None
    calls: int = 0


class Highlights(Struct):
    """The result of `compute_highlights`."""

    #: Each failed call, with the number of times that it failed with the same cause, in descending order of count.
    failed: list[tuple[Span, int]]
    #: The calls without a result.
    unanswered: list[Span]
    #: The longest calls, with their durations in milliseconds.
    slowest: list[tuple[Span, int]]
    #: In descending order of duration. A delegation's duration includes its subagent's calls.
    tools: list[ToolTime]
    agents: list[CostGroup]
    models: list[CostGroup]
    #: The main agent's context size at each response. A long series is downsampled to the maximum of each batch.
    context_sizes: list[int]


def compute_highlights(run: Run) -> Highlights:
    """Return the failed calls of `run`, its time by tool, and its usage by agent and by model."""
    timed_calls = []
    tools: dict[str, ToolTime] = {}
    for span in run.calls:
        if span.tool not in tools:
            tools[span.tool] = ToolTime(span.tool, run.get_kind(span))
        tool = tools[span.tool]
        tool.calls += 1
        if (duration_ms := run.get_duration_ms(span)) is not None:
            tool.total_ms = (tool.total_ms or 0) + duration_ms
            timed_calls.append((span, duration_ms))
    return Highlights(
        failed=_count_repeated_failures(run),
        unanswered=[span for span in run.calls if run.get_status(span) == "open"],
        slowest=nlargest(_SLOWEST_CALL_COUNT, timed_calls, key=lambda timed_call: timed_call[1]),
        tools=sorted(tools.values(), key=lambda tool: (-(tool.total_ms or 0), -tool.calls)),
        agents=_group_by_agent(run),
        models=_group_by_model(run),
        context_sizes=_sample_context_sizes(run),
    )


def _count_repeated_failures(run: Run) -> list[tuple[Span, int]]:
    repeats = defaultdict(list)
    for span in run.failures:
        target = run.extras[span.i].command or span.detail
        repeats[span.name, target, get_call_failure_cause(run, span)].append(span)
    return [(spans[0], len(spans)) for spans in sorted(repeats.values(), key=len, reverse=True)]


def _group_by_agent(run: Run) -> list[CostGroup]:
    responses_by_agent = defaultdict(list)
    for response in run.responses:
        agent = response.agent if response.agent in run.working_agents else _INTERNAL_AGENTS_ID
        responses_by_agent[agent].append(response)
    names = {agent: name for agent, name in run.agent_names.items() if agent in run.working_agents}
    if _INTERNAL_AGENTS_ID in responses_by_agent:
        names[_INTERNAL_AGENTS_ID] = "The client’s helpers"
    call_counts = Counter(span.agent for span in run.calls)
    return [
        _build_cost_group(run, agent, name, responses_by_agent[agent], call_counts[agent])
        for agent, name in names.items()
    ]


def _group_by_model(run: Run) -> list[CostGroup]:
    responses_by_model = defaultdict(list)
    for response in run.responses:
        responses_by_model[response.model].append(response)
    return [_build_cost_group(run, model, model, responses) for model, responses in responses_by_model.items()]


def _build_cost_group(run: Run, group_id: str, name: str, responses: list[Response], call_count: int = 0) -> CostGroup:
    return CostGroup(group_id, name, count_tokens(responses), run.costs.sum_responses(responses), call_count)


def _sample_context_sizes(run: Run) -> list[int]:
    main_agent = run.report.session_id
    responses = [response for response in run.responses if response.agent == main_agent and not response.is_total]
    sizes = [size for size in map(get_context_size, responses) if 0 < size < _MAX_CONTEXT_SIZE]
    batch_size = len(sizes) // _MAX_CHART_POINTS + 1
    return [max(batch) for batch in batched(sizes, batch_size, strict=False)]
