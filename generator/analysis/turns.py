"""A run as turns. A turn is a prompt with all calls, messages and responses up to the next prompt."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import Literal

from msgspec import Struct

from ..common.timestamps import ActivityEvent, compute_active_time, get_time_range
from ..parsers.legacy_reports import is_interruption
from ..schema.extras import Message, Response
from ..schema.report import Span
from .commits import RunCommit
from .spans import SpanIndex
from .writes import LineTotal, ResolvedWrite, sum_lines

#: `continued`: the user typed the next prompt while the agent was working, so the final reply is in a later turn.
#: `unknown` applies to a report that does not store replies.
TurnStatus = Literal["answered", "continued", "interrupted", "unanswered", "unknown"]
#: A prompt that arrives within this time of the previous turn's last event was typed while the agent was working.
_MAX_CONTINUATION_GAP_MS = 60_000


class Turn(Struct, eq=False):
    """One prompt and the work that followed it, including that of subagents."""

    #: Starts at 1, or at an excerpt's first turn. Turn 0 has no prompt, and contains the work before the first prompt.
    number: int
    prompt: Span | None
    #: Whether the user rewound the turn.
    abandoned: bool = False
    status: TurnStatus = "unknown"
    #: The main agent's last reply.
    reply: Message | None = None
    calls: list[Span] = []
    failures: list[Span] = []
    messages: list[Message] = []
    responses: list[Response] = []
    changes: list[ResolvedWrite] = []
    commits: list[RunCommit] = []
    #: Whether it delegated to a subagent whose log is missing.
    has_missing_logs: bool = False
    start_ms: int | None = None
    end_ms: int | None = None
    active_ms: int | None = None

    @property
    def files(self) -> list[str]:
        """The paths of the project's files that it wrote."""
        return list(dict.fromkeys(change.write.file for change in self.changes if not change.is_outside))

    @property
    def lines(self) -> LineTotal | None:
        """The lines added to and removed from `files`. None without writes."""
        return sum_lines([change for change in self.changes if not change.is_outside])


class TurnIndex:
    """The turns of `run`, with its spans, messages, responses, `writes` and `commits` assigned to them."""

    def __init__(self, run: SpanIndex, writes: Sequence[ResolvedWrite], commits: Sequence[RunCommit]) -> None:
        self._run = run
        self._main_agent = run.report.session_id
        self._all_turns = [Turn(0, None)]
        first_number = run.report.excerpt.first_turn if run.report.excerpt else 1
        for number, prompt in enumerate(run.prompts, first_number):
            self._all_turns.append(Turn(number, prompt, run.extras[prompt.i].abandoned))
        #: By span ID, for every span.
        self.turns_by_span = {turn.prompt.i: turn for turn in self._all_turns if turn.prompt}
        self._delegations_by_agent: dict[str, list[Span]] = defaultdict(list)

        self._assign_spans()
        self._assign_responses()
        for message in run.messages:
            self._find_message_turn(message).messages.append(message)
        for change in writes:
            if change.span:
                self.turns_by_span[change.span.i].changes.append(change)
        for commit in commits:
            if commit.span is not None:
                self.turns_by_span[commit.span].commits.append(commit)
        for turn in self._all_turns:
            self._finalize_turn(turn)
        for turn, next_turn in pairwise(self._all_turns):
            if turn.status == "unanswered" and self._is_continued(turn, next_turn):
                turn.status = "continued"

        turn_zero = self._all_turns[0]
        #: In chronological order. Turn 0 is included only if it has a call or a reply.
        self.turns = self._all_turns if turn_zero.calls or turn_zero.reply else self._all_turns[1:]

    def find_delegation(self, agent: str, time_ms: int) -> Span | None:
        """Return the last call that started or resumed `agent` at or before `time_ms`, or else the first such call."""
        calls = self._delegations_by_agent.get(agent)
        if not calls:
            return None
        index = bisect_right(calls, time_ms, key=lambda span: span.start_ms) - 1
        return calls[max(index, 0)]

    def _assign_spans(self) -> None:
        run = self._run
        for span_id, parent_id in run.parent_ids.items():
            if span_id in self.turns_by_span:
                continue
            if parent_id is None:
                sort_key = (run.spans[span_id].start_ms, span_id)
                index = bisect_right(run.prompts, sort_key, key=lambda prompt: (prompt.start_ms, prompt.i))
                self.turns_by_span[span_id] = self._all_turns[index]
            else:
                self.turns_by_span[span_id] = self.turns_by_span[parent_id]
        for span in run.calls:
            self.turns_by_span[span.i].calls.append(span)
            if span.child_agent:
                self._delegations_by_agent[span.child_agent].append(span)
        for span in run.failures:
            self.turns_by_span[span.i].failures.append(span)
        for span in run.missing_logs:
            self.turns_by_span[span.i].has_missing_logs = True

    def _find_message_turn(self, message: Message) -> Turn:
        """Return the turn of the span that precedes `message`, or of the call that resumed its subagent since."""
        is_main_agent = message.agent == self._main_agent
        if message.after is None and is_main_agent:
            return self._all_turns[0]
        previous_span = None if message.after is None else self._run.spans.get(message.after)
        if previous_span is None:
            return self._find_turn_by_time(message.agent, message.t_ms)
        delegation = None if is_main_agent else self.find_delegation(message.agent, message.t_ms)
        if delegation and delegation.start_ms > previous_span.start_ms:
            return self.turns_by_span[delegation.i]
        return self.turns_by_span[previous_span.i]

    def _assign_responses(self) -> None:
        """Assign each response by its timestamp. A session total, or one without a time, needs a single turn."""
        run = self._run
        for response in run.responses:
            if len(run.prompts) == 1:
                self._all_turns[1].responses.append(response)
            elif (run.has_times and not response.is_total) or not run.prompts:
                self._find_turn_by_time(response.agent, response.t_ms).responses.append(response)

    def _find_turn_by_time(self, agent: str, time_ms: int) -> Turn:
        if delegation := self.find_delegation(agent, time_ms):
            return self.turns_by_span[delegation.i]
        return self._all_turns[bisect_right(self._run.prompts, time_ms, key=lambda prompt: prompt.start_ms)]

    def _finalize_turn(self, turn: Turn) -> None:
        """Set the fields of `turn` that are derived from its assigned items."""
        main_messages = [message for message in turn.messages if message.agent == self._main_agent]
        turn.reply = next((message for message in reversed(main_messages) if message.kind == "reply"), None)
        turn.status = self._compute_status(turn, main_messages)
        if self._run.has_times:
            spans = [turn.prompt, *turn.calls] if turn.prompt else turn.calls
            events = list(iter_activity_events(self._run, spans, turn.messages, turn.responses))
            turn.start_ms, turn.end_ms = get_time_range(time_ms for time_ms, _ in events)
            turn.active_ms = compute_active_time(events) if len(events) > 1 else None

    def _compute_status(self, turn: Turn, main_messages: list[Message]) -> TurnStatus:
        if self._is_interrupted(turn, main_messages):
            return "interrupted"
        if turn.reply and self._is_after_last_call(turn.reply, turn):
            return "answered"
        return "unanswered" if self._run.report.has_replies else "unknown"

    def _is_interrupted(self, turn: Turn, main_messages: list[Message]) -> bool:
        """Return whether the prompt is marked as interrupted, or an interruption notice follows the last reply."""
        if turn.prompt and self._run.extras[turn.prompt.i].status == "interrupted":
            return True
        for message in reversed(main_messages):
            if message.kind == "reply":
                return False
            if message.kind == "notice" and is_interruption(message.text):
                return True
        return False

    def _is_continued(self, turn: Turn, next_turn: Turn) -> bool:
        """Return whether the agent was still working on `turn` when the prompt of `next_turn` arrived."""
        if turn.end_ms is None or next_turn.prompt is None:
            return False
        last_call = next((span for span in reversed(turn.calls) if span.agent == self._main_agent), None)
        if last_call and self._run.get_status(last_call) in ("open", "rejected", "cancelled"):
            return False
        return next_turn.prompt.start_ms - turn.end_ms <= _MAX_CONTINUATION_GAP_MS

    def _is_after_last_call(self, reply: Message, turn: Turn) -> bool:
        """Return whether `reply` follows the main agent's last call in `turn`, by log order or by timestamp."""
        last_call = next((span for span in reversed(turn.calls) if span.agent == self._main_agent), None)
        if last_call is None:
            return True
        preceding_span = None if reply.after is None else self._run.spans.get(reply.after)
        if preceding_span and (preceding_span.start_ms, preceding_span.i) >= (last_call.start_ms, last_call.i):
            return True
        return self._run.has_times and reply.t_ms > last_call.start_ms


def iter_activity_events(
    run: SpanIndex, spans: Sequence[Span], messages: Sequence[Message], responses: Sequence[Response]
) -> Iterator[ActivityEvent]:
    """Yield the events of `spans`, `messages` and `responses` for `compute_active_time`, in no particular order."""
    for span in spans:
        yield span.start_ms, "call" if span.is_call else "arrival"
        if span.is_call and span.end_ms is not None:
            yield run.extras[span.i].result_ms or span.end_ms, "other"
    yield from ((message.t_ms, "other") for message in messages if message.kind in ("reply", "thinking"))
    yield from ((response.t_ms, "other") for response in responses if not response.is_total)
