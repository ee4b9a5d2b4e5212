"""A session in conversation order: prompts and replies, with the consecutive calls between them grouped."""

from collections import Counter, defaultdict
from collections.abc import Container, Iterator
from itertools import groupby

from msgspec import Struct

from ..schema.extras import Message
from ..schema.report import Span
from .run import Run


class CallGroup(Struct):
    """Two or more consecutive calls, with the thinking and context messages between them."""

    items: list[Span | Message]
    count: int
    failures: int
    #: Each tool with its call count, in descending order of count.
    tools: list[tuple[str, int]]


class OrphanAgent(Struct):
    """The heading of an agent that cannot be reached from the main agent by delegations."""

    agent: str


ConversationItem = Span | Message | CallGroup | OrphanAgent
#: By agent ID, then by the ID of the call that started or resumed the agent. That ID is None if there is no such call.
type _PendingItems = dict[str, dict[int | None, list[ConversationItem]]]


def build_conversation(run: Run) -> list[tuple[ConversationItem, int]]:
    """Return each item of `run` with its depth, depth first. The list is empty for a report without messages.

    A subagent's items are children of the call that last started or resumed it.
    """
    if not run.messages:
        return []
    # Items are removed when they are emitted, so each appears once, even in a delegation cycle.
    pending_items = _collect_items_by_agent(run)
    # Among orphans, those that no call started come first, so that their subagents are nested under them.
    agents = sorted(pending_items, key=lambda agent: agent in run.delegations)
    rows: list[tuple[ConversationItem, int]] = []
    rows += _walk_items(run, _pop_agent_items(run.report.session_id, pending_items), pending_items)
    for agent in agents:
        if pending_items.get(agent):
            rows += _walk_items(run, [OrphanAgent(agent)], pending_items)
    return rows


def is_prompt_or_reply(item: ConversationItem) -> bool:
    """Return whether `item` is a prompt or a reply, which a page shows expanded."""
    return isinstance(item, Span | Message) and item.kind in ("prompt", "reply")


def _walk_items(
    run: Run, roots: list[ConversationItem], pending_items: _PendingItems
) -> Iterator[tuple[ConversationItem, int]]:
    is_abandoned = False
    stack = [(item, 0) for item in reversed(roots)]
    while stack:
        item, depth = stack.pop()
        if isinstance(item, Span) and item.kind == "prompt":
            is_abandoned = run.extras[item.i].abandoned
            yield item, depth
        else:
            # The items of a rewound turn are nested under its prompt, so that the turn can be collapsed.
            yield item, depth + 1 if is_abandoned else depth
        stack.extend((child, depth + 1) for child in reversed(_pop_children(item, pending_items)))


def _pop_children(item: ConversationItem, pending_items: _PendingItems) -> list[ConversationItem]:
    if isinstance(item, CallGroup):
        return list(item.items)
    if isinstance(item, Message):
        return []
    if isinstance(item, OrphanAgent):
        return _pop_agent_items(item.agent, pending_items)
    return pending_items.get(item.child_agent or "", {}).pop(item.i, [])


def _pop_agent_items(agent: str, pending_items: _PendingItems) -> list[ConversationItem]:
    return [item for items in pending_items.pop(agent, {}).values() for item in items]


def _collect_items_by_agent(run: Run) -> _PendingItems:
    messages_after_span: dict[int, list[Message]] = defaultdict(list)
    items_by_agent: dict[str, list[Span | Message]] = defaultdict(list)
    for message in run.messages:
        if message.after is not None and message.after in run.spans:
            messages_after_span[message.after].append(message)
        else:
            items_by_agent[message.agent].append(message)
    for span in run.ordered_spans:
        items_by_agent[span.agent] += (span, *messages_after_span.get(span.i, ()))
    return {
        agent: {
            call_id: list(_group_calls(run, delegated_items, items_by_agent))
            for call_id, delegated_items in _split_by_delegation(run, agent, items).items()
        }
        for agent, items in items_by_agent.items()
    }


def _split_by_delegation(run: Run, agent: str, items: list[Span | Message]) -> dict[int | None, list[Span | Message]]:
    """Return the `items` of `agent` by the ID of the call that last started or resumed it."""
    if agent == run.report.session_id:
        return {None: items}
    items_by_call: dict[int | None, list[Span | Message]] = defaultdict(list)
    for item in items:
        delegation = run.find_delegation(agent, item.start_ms if isinstance(item, Span) else item.t_ms)
        items_by_call[delegation.i if delegation else None].append(item)
    return items_by_call


def _group_calls(run: Run, items: list[Span | Message], agents: Container[str | None]) -> Iterator[ConversationItem]:
    """Yield `items` with consecutive calls as a `CallGroup`. A call that starts one of `agents` is not grouped."""

    def is_standalone(item: Span | Message) -> bool:
        if isinstance(item, Message):
            return item.kind not in ("thinking", "context")
        return item.kind in ("prompt", "notice", "delegate") or item.child_agent in agents

    for are_standalone, group in groupby(items, is_standalone):
        consecutive_items = list(group)
        calls = {index: item for index, item in enumerate(consecutive_items) if isinstance(item, Span)}
        if are_standalone or len(calls) < 2:
            yield from consecutive_items
            continue
        start, end = min(calls), max(calls) + 1
        tool_counts = Counter(span.tool for span in calls.values()).most_common()
        failure_count = sum(run.get_status(span) == "failed" for span in calls.values())
        yield from consecutive_items[:start]
        yield CallGroup(consecutive_items[start:end], len(calls), failure_count, tool_counts)
        yield from consecutive_items[end:]
