"""Detection of the requests and calls that probably cost more than they had to. `WASTE_RULES` states each rule."""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from itertools import pairwise

from msgspec import Struct

from ..common.timestamps import MAX_IDLE_GAP_MS
from ..schema.report import Span
from .costs import RunCosts, get_context_size
from .records import WasteAmount, WasteKind
from .responses import CallCost, LinkedResponse
from .spans import SpanIndex
from .writes import ResolvedWrite

_LONG_CONTEXT_TOKENS = 200_000
_MIN_REWRITTEN_TOKENS = 10_000


class WasteCase(Struct, frozen=True, gc=False):
    """One request, compaction or call that matches a rule."""

    kind: WasteKind
    #: The log's ID of the response or call. With `t_ms`, it identifies the case in all sessions of a thread.
    step_id: str
    agent: str
    t_ms: int
    amount: WasteAmount


class WasteDetector:
    """Applies the rules to `run`, given its `costs`, linked `responses`, `call_costs` and `writes`."""

    def __init__(
        self,
        run: SpanIndex,
        costs: RunCosts,
        responses: Sequence[LinkedResponse],
        call_costs: Mapping[int, CallCost],
        writes: Sequence[ResolvedWrite],
    ) -> None:
        self._run = run
        self._costs = costs
        self._call_costs = call_costs
        self._writing_span_ids = {write.span.i for write in writes if write.span}
        self._requests_by_agent: dict[str, list[LinkedResponse]] = defaultdict(list)
        for linked in responses:
            if not linked.response.is_total and get_context_size(linked.response):
                self._requests_by_agent[linked.response.agent].append(linked)
        self._compaction_times: dict[str, list[int]] = defaultdict(list)
        for instant in sorted(run.report.instants, key=lambda instant: instant.t_ms):
            if instant.kind == "compaction":
                self._compaction_times[instant.agent or run.report.session_id].append(instant.t_ms)

    def find_cases(self) -> list[WasteCase]:
        """Return the cases of every rule. One request can match several rules."""
        return [
            *self._iter_long_contexts(),
            *self._iter_cache_rewrites(),
            *self._iter_compactions(),
            *self._iter_repeated_failures(),
            *self._iter_repeated_reads(),
        ]

    def _iter_long_contexts(self) -> Iterator[WasteCase]:
        for requests in self._requests_by_agent.values():
            for linked in requests:
                if (size := get_context_size(linked.response)) > _LONG_CONTEXT_TOKENS:
                    yield self._build_request_case(
                        "long_context", linked, size, self._costs.get_amount(linked.response)
                    )

    def _iter_cache_rewrites(self) -> Iterator[WasteCase]:
        for requests in self._requests_by_agent.values():
            for previous, current in pairwise(requests):
                response, previous_size = current.response, get_context_size(previous.response)
                tokens = min(response.cache_write, previous_size - response.cache_read)
                # A smaller context was compacted or cleared, so its tokens are new.
                if tokens >= _MIN_REWRITTEN_TOKENS and get_context_size(response) >= previous_size:
                    cost = self._costs.compute_cache_write_premium(response, tokens)
                    yield self._build_request_case("cache_rewrite", current, tokens, cost)

    def _iter_compactions(self) -> Iterator[WasteCase]:
        for agent, times in list(self._compaction_times.items()):
            requests = self._requests_by_agent.get(agent, [])
            for time_ms in times:
                index = bisect_left(requests, time_ms, key=lambda linked: linked.response.t_ms)
                following = requests[index] if index < len(requests) else None
                amount = WasteAmount(
                    tokens=get_context_size(following.response) if following else 0,
                    cost_usd=(self._costs.get_amount(following.response) if following else None) or 0,
                    duration_ms=self._measure_compaction(agent, time_ms, requests[index - 1] if index else None),
                    # Logs rarely contain the request that writes the summary.
                    unpriced_count=1,
                    span=_get_nearest_span(following or requests[-1]) if requests else None,
                )
                yield WasteCase("compaction", "compaction", agent, time_ms, amount)

    def _measure_compaction(self, agent: str, time_ms: int, previous: LinkedResponse | None) -> int:
        """Return the time from the last input or output of `agent` to `time_ms`, or 0 if it was an idle period."""
        if previous is None or not self._run.has_times:
            return 0
        times = [previous.end_ms, *(self._run.subtree_end_ms[span_id] for span_id in previous.calls)]
        times += [prompt.start_ms for prompt in self._run.prompts if prompt.agent == agent]
        duration_ms = time_ms - max((other for other in times if other < time_ms), default=time_ms)
        return duration_ms if duration_ms <= MAX_IDLE_GAP_MS else 0

    def _iter_repeated_failures(self) -> Iterator[WasteCase]:
        failed_commands: set[tuple[str, str | None, str]] = set()
        for span in self._run.calls:
            extras = self._run.extras[span.i]
            if span.i in self._writing_span_ids:
                failed_commands.clear()
            elif extras.command:
                key = (span.agent, extras.cwd, extras.command)
                if self._run.get_status(span) != "failed":
                    failed_commands.discard(key)
                elif key in failed_commands:
                    yield self._build_call_case("repeated_failure", span)
                else:
                    failed_commands.add(key)

    def _iter_repeated_reads(self) -> Iterator[WasteCase]:
        last_lines: dict[tuple[object, ...], list[str]] = {}
        for span in self._run.calls:
            extras = self._run.extras[span.i]
            if extras.action != "read" or not extras.paths or not self._run.has_taken_effect(span):
                continue
            content = self._run.get_content(span)
            if content and content.type == "read" and content.lines:
                compaction_count = bisect_right(self._compaction_times[span.agent], span.start_ms)
                key = (span.agent, compaction_count, extras.paths[0], content.start, len(content.lines))
                if last_lines.get(key) == content.lines:
                    yield self._build_call_case("repeated_read", span)
                last_lines[key] = content.lines

    def _build_request_case(
        self, kind: WasteKind, linked: LinkedResponse, tokens: int, cost_usd: float | None
    ) -> WasteCase:
        amount = WasteAmount(
            tokens=tokens,
            cost_usd=cost_usd or 0,
            duration_ms=linked.duration_ms if self._run.has_times else 0,
            unpriced_count=int(cost_usd is None),
            span=_get_nearest_span(linked),
        )
        return WasteCase(kind, linked.response.id, linked.response.agent, linked.response.t_ms, amount)

    def _build_call_case(self, kind: WasteKind, span: Span) -> WasteCase:
        cost_usd, duration_ms = self._call_costs[span.i]
        amount = WasteAmount(
            cost_usd=cost_usd or 0, duration_ms=duration_ms, unpriced_count=int(cost_usd is None), span=span.i
        )
        return WasteCase(kind, self._run.extras[span.i].id, span.agent, span.start_ms, amount)


def _get_nearest_span(linked: LinkedResponse) -> int | None:
    return linked.calls[0] if linked.calls else linked.parent
