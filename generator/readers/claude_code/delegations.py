"""Link each subagent or background command to the calls that started or resumed it, and record how it ended."""

import re
from bisect import bisect_right
from collections import defaultdict

from ..transcript import ToolCall, ToolResult
from ..values import as_object, extract_text, get_string
from .conversation import Conversation, ToolUse
from .user_input import TaskNotification

_AGENT_ID_LINE = re.compile(r"^agentId: ([\w-]+)", re.MULTILINE)


def link_children(conversation: Conversation) -> None:
    """Set `child` and `additional_children` on the calls of `conversation`, using the strongest evidence first."""
    children_by_call_id = {call_id: agent for agent, call_id in conversation.parent_call_ids.items()}
    for notification in conversation.notifications:
        children_by_call_id.setdefault(notification.call_id or "", notification.task_id)
    tool_uses = conversation.list_tool_uses()
    for tool_use in tool_uses:
        call = tool_use.call
        stated_child = children_by_call_id.get(call.id)
        # A stream identifies a subagent only by the ID of the call that started it.
        call.child = stated_child if stated_child == call.id else _find_child_in_results(tool_use) or stated_child
        run_ids = [as_object(result.details).get("runId") for result in tool_use.results.values()]
        call.additional_children = tuple(
            agent for agent, directory_name in conversation.log_directory_names.items() if directory_name in run_ids
        )
    calls = [tool_use.call for tool_use in tool_uses]
    _link_by_instruction(calls, conversation.first_instructions, conversation.agent_names)
    _link_resumed_agents(calls)


def apply_notifications(conversation: Conversation) -> None:
    """Add each task notification of `conversation` to its call's result, or show it as a notice if there is no call."""
    calls_by_child: dict[str | None, list[ToolCall]] = defaultdict(list)
    for call in sorted(conversation.list_calls(), key=lambda call: call.t_ms):
        calls_by_child[call.child].append(call)
    for notification, notice in conversation.notifications.items():
        named_calls = [tool_use.call for tool_use in conversation.tool_uses.get(notification.call_id or "", ())]
        task_calls = calls_by_child.get(notification.task_id, [])
        candidates = task_calls if not named_calls or named_calls[-1] in task_calls else named_calls
        if candidates:
            earlier_count = bisect_right(candidates, notice.t_ms, key=lambda call: call.t_ms)
            _apply_notification(candidates[max(earlier_count - 1, 0)], notification, notice.t_ms)
        elif not notification.is_message:
            status = "" if notification.status == "running" else f" ended: {notification.status}"
            notice.text = f"Background task {notification.task_id}{status}\n{notification.text}"


def _apply_notification(call: ToolCall, notification: TaskNotification, t_ms: int) -> None:
    result = call.result = call.result or ToolResult(t_ms)
    result.t_ms = max(result.t_ms, t_ms)
    if notification.text:
        result.notifications.append(notification.text)
    if notification.status not in ("completed", "running"):
        result.status = "cancelled" if notification.status in ("killed", "stopped") else "failed"
        result.error = f"ended: {notification.status}"


def _find_child_in_results(tool_use: ToolUse) -> str | None:
    for result in tool_use.results.values():
        details = as_object(result.details)
        keys = ["agentId", "backgroundTaskId"]
        if "runId" in details or tool_use.call.tool == "Monitor":
            keys.append("taskId")
        if child := get_string(details, *keys):
            return child
        if tool_use.call.action == "delegate" and (agent_ids := _AGENT_ID_LINE.findall(extract_text(result.content))):
            return str(agent_ids[-1])
    return None


def _link_by_instruction(calls: list[ToolCall], instructions: dict[str, str], agent_names: dict[str, str]) -> None:
    """Link each remaining subagent to a delegation with the same prompt or name, preferring one with both."""
    calls_by_prompt = defaultdict(list)
    calls_by_name = defaultdict(list)
    for call in calls:
        if call.action == "delegate" and not call.child:
            calls_by_prompt[(get_string(call.arguments, "prompt") or "").strip()].append(call)
            calls_by_name[get_string(call.arguments, "name") or ""].append(call)
    linked_agents = {call.child for call in calls}
    for agent, instruction in instructions.items():
        if agent in linked_agents:
            continue
        name_matches = calls_by_name.get(agent_names[agent], []) if agent in agent_names else []
        prompt_matches = calls_by_prompt.get(instruction, []) if instruction else []
        candidates = [*(call for call in name_matches if call in prompt_matches), *prompt_matches, *name_matches]
        if unlinked_call := next((call for call in candidates if not call.child), None):
            unlinked_call.child = agent
        elif name_matches:
            # A teammate gets a new log each time it is resumed.
            name_matches[-1].additional_children += (agent,)


def _link_resumed_agents(calls: list[ToolCall]) -> None:
    """Link the calls that resume a subagent: a delegation with `resume`, or a message from its parent agent."""
    children_by_parent_and_name: dict[tuple[str, str | None], str] = {}
    for call in calls:
        if call.action == "delegate":
            call.child = call.child or get_string(call.arguments, "resume")
            for name in (call.child, get_string(call.arguments, "name")):
                if name and call.child:
                    children_by_parent_and_name[call.agent, name] = call.child
        elif call.tool == "SendMessage" and not call.child and (not call.result or call.result.status == "ok"):
            recipient = get_string(call.arguments, "to", "recipient")
            call.child = children_by_parent_and_name.get((call.agent, recipient))
