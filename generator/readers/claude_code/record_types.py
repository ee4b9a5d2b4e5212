"""The record types of Claude Code's logs and streams."""

from pathlib import Path

from ...common.json_io import JsonObject
from ..record_types import RecordTypes
from ..transcript import UnknownRecord
from ..values import get_object, get_string
from .lines import LogLine, read_raw_records

#: Context that the client adds for the model: reminders, listings, settings and the output of hooks.
_IGNORED_ATTACHMENTS = """
    advisor_tool agent_listing_delta agent_mention already_read_file async_hook_response auto_mode auto_mode_exit
    auto_mode_rules bash_output_audience_note batching_reminder_sent command_permissions compact_file_reference
    companion_intro credential_org critical_system_reminder date date_change deferred_tools_delta deferred_tools_record
    diagnostics directory dynamic_skill edited_text_file entire_blanked_prompt_snapshot environment goal_status
    hook_additional_context hook_blocking_error hook_cancelled hook_error_during_execution hook_non_blocking_error
    hook_permission_decision hook_success hook_system_message instructions invoked_skills mcp_instructions_delta
    memory_update model nested_memory opened_file_in_ide output_style output_style_instructions output_token_usage
    pdf_reference plan_file_reference plan_mode plan_mode_exit plan_mode_reentry prompt_snapshot read_truncation_notice
    remote_session_change selected_lines_in_ide session_context session_cron_carry silent_turn_reminder skill_listing
    skill_mention structured_output task_reminder task_status team_context thinking_drop todo_reminder
    total_tokens_reminder ultra_effort_enter ultra_effort_exit ultrathink_effort workflow_keyword_request
    workflow_size_guideline_change
"""
RECORD_TYPES = RecordTypes(
    read="""
        user assistant result/* progress queue-operation custom-title ai-title pr-link cost-state
        attachment/queued_command attachment/file system/init system/api_error system/away_summary system/local_command
        system/model_refusal_fallback system/scheduled_task_fire system/task_notification
    """,
    ignored="""
        agent-name agent-setting api-request api-request-blob api-request-route api-request-shape
        artifact-autoreact-ledger artifact-comment-monitor atis-latch bridge-session call-started continued-in
        data-flow-incomplete data-flow-records derived-from file-history-delta file-history-snapshot frame-link
        fork-context-ref isolation-latch last-prompt mode permission-mode relocated session-owner summary tools-used
        worktree-state rate_limit_event stream_event
        system system/bridge_status system/compact_boundary system/hook_response system/hook_started
        system/informational system/microcompact_boundary system/status system/stop_hook_summary system/task_progress
        system/task_started system/task_updated system/thinking_tokens system/turn_duration
        system/upgrade_relay_marker
    """
    + " ".join(f"attachment/{name}" for name in _IGNORED_ATTACHMENTS.split()),
)


def has_unknown_type(lines: list[LogLine]) -> bool:
    """Return whether one of `lines` has an undeclared type."""
    type_pairs = {(line.type, line.attachment.type if line.attachment else line.subtype) for line in lines}
    return any(line_type and _join_type(line_type, subtype) not in RECORD_TYPES for line_type, subtype in type_pairs)


def read_unknown_records(path: Path, agent: str, session_id: str) -> list[UnknownRecord]:
    """Return the unknown records in `path`, which is read again because a `LogLine` keeps only known fields.

    A stream can hold several sessions, so the records that name another than `session_id` are omitted.
    """
    unknown_records = RECORD_TYPES.find_unknown(read_raw_records(path), agent, _get_record_type)
    return [
        unknown
        for unknown in unknown_records
        if "sessionId" in unknown.record or unknown.record.get("session_id", session_id) == session_id
    ]


def _get_record_type(record: JsonObject) -> str:
    subtype = get_string(get_object(record, "attachment"), "type") or get_string(record, "subtype")
    return _join_type(get_string(record, "type") or "", subtype)


def _join_type(line_type: str, subtype: str | None) -> str:
    return f"{line_type}/{subtype}" if line_type and subtype else line_type
