"""Links a model's responses to the spans of a run. A report records only each response's agent and time."""

import math
from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from typing import NamedTuple

from ..common.timestamps import MAX_IDLE_GAP_MS
from ..schema.extras import MODEL_MESSAGE_KINDS, Response
from ..schema.report import Span
from .costs import RunCosts
from .spans import SpanIndex

#: `Run.find_delegation`.
type DelegationFinder = Callable[[str, int], Span | None]

#: These clients log a response's usage after its replies and calls, and often after the results of those calls.
_TRAILING_USAGE_READERS = ("codex", "kimi")


@dataclass(slots=True)
class LinkedResponse:
    """A response, with its position in the run."""

    response: Response
    #: The `i` of the prompt that it answers, or of the delegation that started its agent.
    parent: int | None
    #: The time of the last input that its agent received.
    start_ms: int
    #: The time of its last reply or call.
    end_ms: int
    #: The range of times in which its agent's output belongs to it. The next response ends the range too.
    first_output_ms: int
    max_output_ms: float
    #: The `i` of each call that it made.
    calls: list[int] = field(default_factory=list)
    reply: str | None = None

    @property
    def duration_ms(self) -> int:
        """The time that the model took, or 0 if the range contains an idle period."""
        duration_ms = self.end_ms - self.start_ms
        return duration_ms if 0 <= duration_ms <= MAX_IDLE_GAP_MS else 0


class CallCost(NamedTuple):
    """A call's equal share of the response that made it. The duration includes the call's own."""

    cost_usd: float | None
    duration_ms: int


def compute_call_costs(run: SpanIndex, costs: RunCosts, responses: Sequence[LinkedResponse]) -> dict[int, CallCost]:
    """Return the cost of each call of `run`, by span ID. Without timestamps, no call can be linked to a response."""
    shares = {}
    for linked in responses:
        if linked.calls and run.has_times and not linked.response.is_total:
            amount, call_count = costs.get_amount(linked.response), len(linked.calls)
            share = CallCost(amount and amount / call_count, linked.duration_ms // call_count)
            shares.update(dict.fromkeys(linked.calls, share))
    call_costs = {}
    for span in run.calls:
        cost_usd, model_ms = shares.get(span.i, (None, 0))
        # No agent waits for a background command. An unanswered permission prompt can extend a call by hours.
        is_background = span.child_agent and run.extras[span.i].action == "run"
        own_ms = 0 if is_background else min(run.get_duration_ms(span) or 0, MAX_IDLE_GAP_MS)
        call_costs[span.i] = CallCost(cost_usd, model_ms + own_ms)
    return call_costs


def link_responses(run: SpanIndex, find_delegation: DelegationFinder) -> list[LinkedResponse]:
    """Return every response of `run` with its parent, time range, calls and reply, grouped by agent."""
    responses_by_agent = _group_responses(run, find_delegation)

    def extend_response(agent: str, time_ms: int) -> LinkedResponse | None:
        """Return the response in which `agent` produced output at `time_ms`, after extending it to that time."""
        responses = responses_by_agent[agent]
        index = bisect_right(responses, time_ms, key=lambda linked: linked.first_output_ms)
        if index == 0 or time_ms > responses[index - 1].max_output_ms:
            return None
        linked = responses[index - 1]
        linked.end_ms = max(linked.end_ms, time_ms)
        return linked

    for span in run.calls:
        if linked := extend_response(span.agent, span.start_ms):
            linked.calls.append(span.i)
    for message in run.messages:
        if message.kind == "reply" and (linked := extend_response(message.agent, message.t_ms)):
            linked.reply = message.text
    for responses in responses_by_agent.values():
        for previous, current in pairwise(responses):
            current.start_ms = max(current.start_ms, min(previous.end_ms, current.first_output_ms))
    return [linked for responses in responses_by_agent.values() for linked in responses]


def _group_responses(run: SpanIndex, find_delegation: DelegationFinder) -> dict[str, list[LinkedResponse]]:
    """Return each agent's responses in time order, with their parents and start times set."""
    input_times = _collect_input_times(run)
    output_times = _collect_trailing_output_times(run)
    prompts_by_agent: dict[str, list[Span]] = defaultdict(list)
    for prompt in run.prompts:
        prompts_by_agent[prompt.agent].append(prompt)

    responses_by_agent: dict[str, list[LinkedResponse]] = defaultdict(list)
    for response in sorted(run.responses, key=lambda response: response.t_ms):
        agent, time_ms, max_output_ms = response.agent, response.t_ms, math.inf
        earlier_responses, prompts = responses_by_agent[agent], prompts_by_agent[agent]
        prompt_count = bisect_right(prompts, time_ms, key=lambda span: span.start_ms)
        last_prompt = prompts[prompt_count - 1] if prompt_count else None
        if agent in output_times:
            # Output before the last prompt belongs to a response that was interrupted before it logged any usage.
            min_output_ms = last_prompt.start_ms if last_prompt else 0
            if earlier_responses:
                min_output_ms = max(min_output_ms, earlier_responses[-1].response.t_ms + 1)
            index = bisect_left(output_times[agent], min_output_ms)
            time_ms, max_output_ms = min([time_ms, *output_times[agent][index : index + 1]]), time_ms
        parent = find_delegation(agent, time_ms) or last_prompt
        input_count = bisect_left(input_times[agent], time_ms)
        start_ms = input_times[agent][input_count - 1] if input_count else time_ms
        earlier_responses.append(
            LinkedResponse(
                response=response,
                parent=parent.i if parent else None,
                start_ms=start_ms,
                end_ms=time_ms,
                first_output_ms=time_ms,
                max_output_ms=max_output_ms,
            )
        )
    return responses_by_agent


def _collect_trailing_output_times(run: SpanIndex) -> dict[str, list[int]]:
    """Return the sorted times of each agent's calls and messages, or nothing if usage is logged before them."""
    if run.reader not in _TRAILING_USAGE_READERS:
        return {}
    output_times: dict[str, list[int]] = defaultdict(list)
    for span in run.calls:
        output_times[span.agent].append(span.start_ms)
    for message in run.messages:
        if message.kind in MODEL_MESSAGE_KINDS:
            output_times[message.agent].append(message.t_ms)
    return {agent: sorted(times) for agent, times in output_times.items()}


def _collect_input_times(run: SpanIndex) -> dict[str, list[int]]:
    """Return the sorted times at which each agent received a prompt, a result or a message."""
    input_times: dict[str, list[int]] = defaultdict(list)
    for span in run.prompts:
        input_times[span.agent].append(span.start_ms)
    for span in run.calls:
        input_times[span.agent].append(run.extras[span.i].result_ms or span.end_ms or span.start_ms)
        if span.child_agent:
            input_times[span.child_agent].append(span.start_ms)
    for message in run.messages:
        if message.kind not in MODEL_MESSAGE_KINDS:
            input_times[message.agent].append(message.t_ms)
    for times in input_times.values():
        times.sort()
    return input_times
