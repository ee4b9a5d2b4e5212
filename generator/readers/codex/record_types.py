"""The record types of Codex's rollouts."""

from ...common.json_io import JsonObject
from ..record_types import RecordTypes
from ..values import get_object, get_string

#: `item` is a response item, for the model. `event` and `completed` are events, for the user interface.
RECORD_TYPES = RecordTypes(
    read="""
        session_meta turn_context token_usage_record compacted inter_agent_communication
        item/message item/reasoning item/agent_message item/function_call item/function_call_output
        item/custom_tool_call item/custom_tool_call_output item/local_shell_call item/tool_search_call
        item/tool_search_output item/web_search_call item/image_generation_call
        event/user_message event/token_count event/task_started event/task_complete event/turn_aborted event/error
        event/exec_command_end event/patch_apply_end event/mcp_tool_call_end event/dynamic_tool_call_response
        event/collab_agent_spawn_end event/sub_agent_activity event/raw_response_completed event/thread_goal_updated
        event/thread_name_updated event/thread_rolled_back event/thread_settings_applied
        completed/UserMessage completed/CommandExecution completed/FileChange completed/McpToolCall
        completed/DynamicToolCall completed/CollabAgentToolCall completed/SubAgentActivity
    """,
    ignored="""
        dynamic_tools_updated inter_agent_communication_metadata retained_context security_risk_score world_state
        item/additional_tools item/compaction item/configuration_update item/context_compaction item/ghost_snapshot
        event/agent_message event/agent_reasoning event/agent_reasoning_raw_content event/collab_agent_interaction_end
        event/collab_close_end event/collab_resume_end event/collab_waiting_end event/context_compacted
        event/dynamic_tool_call_request event/entered_review_mode event/exited_review_mode event/image_generation_end
        event/view_image_tool_call event/web_search_end
        completed/AgentMessage completed/ContextCompaction completed/EnteredReviewMode completed/ExitedReviewMode
        completed/Extension completed/FunctionCallOutput completed/HookPrompt completed/ImageGeneration
        completed/ImageView completed/Plan completed/Reasoning completed/WebSearch
    """,
)


def get_rollout_record_type(record: JsonObject) -> str:
    """Return the type of `record` as `RECORD_TYPES` spells it."""
    record_type, payload = get_string(record, "type") or "", get_object(record, "payload")
    if record_type == "response_item":
        return f"item/{payload.get('type')}"
    if payload.get("type") == "item_completed":
        return f"completed/{get_object(payload, 'item').get('type')}"
    if record_type == "event_msg":
        return f"event/{payload.get('type')}"
    # In the first rollout format, a record is a bare response item.
    return f"item/{record_type}" if record_type and "payload" not in record else record_type
