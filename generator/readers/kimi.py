"""Reader for the sessions of Kimi Code. Each agent of a session has its own event log, `wire.jsonl`."""

import re
from collections import defaultdict
from pathlib import Path

from ..common.filesystem import decode_file_name
from ..common.json_io import JsonObject
from .base import LogReader, SessionLogs, get_agent_directory
from .entry_writer import EntryWriter
from .file_header import FileHeader
from .record_types import RecordTypes
from .session_trees import read_agent_log
from .sidecars import is_file_inside, read_sidecar
from .tools import build_tool_call
from .transcript import ToolCall, ToolResult, Transcript, UserPrompt
from .values import (
    as_objects,
    extract_text,
    get_object,
    get_string,
    join_text_blocks,
    parse_count,
    parse_epoch_ms,
    parse_image,
    parse_numbered_lines,
)

RECORD_TYPES = RecordTypes(
    read="""
    metadata forked context.apply_compaction context.undo goal.create llm.request permission.record_approval_result
    turn.cancel turn.ended turn.prompt turn.steer usage.record context.append_loop_event/content.part
    context.append_loop_event/tool.call context.append_loop_event/tool.result
    """,
    ignored="""
    agent.message.appended config.update context.append_loop_event/step.begin context.append_loop_event/step.end
    context.append_message context.clear full_compaction.begin full_compaction.cancel full_compaction.complete
    goal.clear goal.update llm.tools_snapshot mcp.tools_discovered permission.set_mode plan_mode.cancel plan_mode.enter
    plan_mode.exit profile.bind prompt.completed subagent.spawned swarm_mode.enter swarm_mode.exit
    tools.register_user_tool tools.set_active_tools tools.unregister_user_tool tools.update_store
    """,
)
_LOG_NAME = "wire.jsonl"
_STATE_NAME = "state.json"
_EXIT_CODE = re.compile(r"Command failed with exit code: (-?\d{1,9})\.")
_SUBAGENT_PREAMBLE = re.compile(
    r"(?:task_id: .*\n)?(?:status: .*\n)?agent_id: (\S+)\n?(?:\w+: .*\n)*(?:\n\[summary\]\n)?"
)
_GIT_CONTEXT = re.compile(r"\A<git-context>.*?</git-context>", re.DOTALL)


class KimiReader(LogReader):
    """Reads `SESSION/agents/AGENT/wire.jsonl` and `SESSION/state.json`."""

    name = "kimi"
    title = "Kimi Code"

    def can_read(self, header: FileHeader) -> bool:
        record = header.first_record
        # The earlier Kimi CLI, whose other lines have a different format, wrote no `created_at`.
        return record.get("type") == "metadata" and "protocol_version" in record and "created_at" in record

    def is_attachment(self, parts: tuple[str, ...]) -> bool:
        return parts[-1] == _STATE_NAME and len(parts) > 1 and parts[-2].startswith("session_")

    def group_logs(self, paths: list[Path], refusals: list[str]) -> list[SessionLogs]:
        paths_by_session: dict[str, dict[str, Path]] = defaultdict(dict)
        # Of several copies of a log, the largest is used.
        for path in sorted(paths, key=lambda path: path.stat().st_size):
            paths_by_session[_get_session_id(path)][_get_agent_id(path)] = path
        sessions = []
        for session_id, paths_by_agent in paths_by_session.items():
            files = [paths_by_agent[agent] for agent in sorted(paths_by_agent)]
            files += _list_session_files(files[0], _STATE_NAME)
            sessions.append(SessionLogs(self.name, session_id, tuple(files)))
        return sessions

    def find_related_logs(self, paths: list[Path], refusals: list[str]) -> list[Path]:
        return [related_path for path in paths for related_path in _list_session_files(path, f"agents/*/{_LOG_NAME}")]

    def list_default_locations(self) -> list[Path]:
        directory = get_agent_directory("KIMI_CODE_HOME", ".kimi-code") / "sessions"
        return sorted(directory.glob(f"*/*/agents/*/{_LOG_NAME}")) or [directory]

    def read_start_directory(self, logs: SessionLogs) -> str | None:
        return get_string(_read_state(logs), "cwd", "workDir") or super().read_start_directory(logs)

    def parse_session(self, logs: SessionLogs) -> Transcript:
        transcript = Transcript(session_id=logs.session_id)
        state = _read_state(logs, transcript.warnings)
        transcript.cwd = get_string(state, "cwd", "workDir")
        transcript.forked_from = get_string(state, "forkedFrom")
        # Until the user renames the session, its title is a truncated copy of the first prompt.
        transcript.title = None if state.get("isCustomTitle") is False else get_string(state, "title")
        for path in logs.files:
            if path.name == _STATE_NAME:
                continue
            agent = _get_agent_id(path)
            records = read_agent_log(path, agent, transcript.warnings)
            # A fork starts with a copy of its parent's log.
            start = max((index for index, record in enumerate(records) if record.get("type") == "forked"), default=0)
            transcript.unknown_records += RECORD_TYPES.find_unknown(records[start:], agent, get_type=_get_record_type)
            parser = _KimiRecordParser(EntryWriter(transcript, agent))
            for record in records[start:]:
                parser.add_record(record)
        return transcript


class _KimiRecordParser:
    """Adds the records of one log through `writer`. Most records have no ID, so their time serves as one."""

    def __init__(self, writer: EntryWriter) -> None:
        self._writer = writer
        #: The provider's model names, by the user's aliases for them.
        self._models_by_alias: dict[str | None, str | None] = {}
        self._rejected_call_ids: set[str | None] = set()

    def add_record(self, record: JsonObject) -> None:
        writer = self._writer
        time_ms = parse_epoch_ms(record.get("time"))
        writer.start_record(str(time_ms or ""), time_ms)
        match record.get("type"):
            case "turn.prompt" | "turn.steer":
                self._add_input(as_objects(record.get("input")), get_object(record, "origin"))
            case "context.append_loop_event":
                self._add_loop_event(get_object(record, "event"))
            case "llm.request":
                self._models_by_alias[get_string(record, "modelAlias")] = get_string(record, "model")
            case "usage.record":
                self._add_usage(get_string(record, "model"), get_object(record, "usage"))
            case "permission.record_approval_result" if get_object(record, "result").get("decision") == "rejected":
                self._rejected_call_ids.add(get_string(record, "toolCallId"))
            case "context.apply_compaction":
                writer.add_message("summary", get_string(record, "summary"))
            case "turn.cancel":
                writer.add_interruption()
            case "turn.ended" if record.get("reason") in ("failed", "blocked"):
                error_text = get_string(get_object(record, "error"), "message")
                writer.add_message("notice", error_text or f"Turn {record['reason']}")
            case "context.undo":
                kept_prompts = [prompt for prompt in writer.prompts if not prompt.abandoned]
                for prompt in kept_prompts[::-1][: parse_count(record.get("count"))]:
                    prompt.abandoned = True
            case "goal.create":
                writer.add_user_input(UserPrompt(text=f"/goal {get_string(record, 'objective') or ''}"))

    def _add_input(self, parts: list[JsonObject], origin: JsonObject) -> None:
        text = join_text_blocks(parts)
        if origin.get("kind") == "skill_activation" and origin.get("trigger") == "user-slash":
            command = f"/skill:{extract_text(origin.get('skillName'))} {extract_text(origin.get('skillArgs'))}"
            self._writer.add_user_input(UserPrompt(text=command.strip()))
        elif origin.get("kind") in (None, "user") or origin.get("name") == "subagent":
            images = [image for part in parts if (image := parse_image(get_object(part, "imageUrl")))]
            self._writer.add_user_input(UserPrompt(text=_GIT_CONTEXT.sub("", text).strip(), images=images))
        elif origin.get("kind") != "injection":
            self._writer.add_message("notice", text)

    def _add_loop_event(self, event: JsonObject) -> None:
        writer, call_id = self._writer, get_string(event, "toolCallId")
        match event.get("type"):
            case "content.part":
                writer.add_message("thinking", get_string(get_object(event, "part"), "think"))
                writer.add_message("reply", get_string(get_object(event, "part"), "text"))
            case "tool.call":
                call = build_tool_call(get_string(event, "name") or "", event.get("args"))
                writer.add_call(call, call_id)
                writer.transcript.cwd = writer.transcript.cwd or get_string(get_object(event, "display"), "cwd")
            case "tool.result" if answered_call := writer.calls_by_id.get(call_id):
                answered_call.result = _parse_result(answered_call, get_object(event, "result"), writer.time_ms)
                if call_id in self._rejected_call_ids:
                    self._rejected_call_ids.remove(call_id)
                    answered_call.result.status = "rejected"

    def _add_usage(self, alias: str | None, usage: JsonObject) -> None:
        response = self._writer.add_response(self._models_by_alias.get(alias) or alias)
        response.input = parse_count(usage.get("inputOther"))
        response.output = parse_count(usage.get("output"))
        response.cache_read = parse_count(usage.get("inputCacheRead"))
        response.cache_write = parse_count(usage.get("inputCacheCreation"))


def _parse_result(call: ToolCall, outcome: JsonObject, t_ms: int) -> ToolResult:
    """Return the result in `outcome`, and set the `child` of `call` if it names a subagent."""
    output = outcome.get("output")
    text = join_text_blocks(output) if isinstance(output, list) else extract_text(output)
    result = ToolResult(t_ms, text, "failed" if outcome.get("isError") else "ok")
    result.images = [image for part in as_objects(output) if (image := parse_image(get_object(part, "imageUrl")))]
    command_output, _, last_line = text.rpartition("\n")
    if call.action == "run" and (exit_code := _EXIT_CODE.fullmatch(last_line)):
        result.text, result.exit_code = command_output, int(exit_code[1])
    elif call.action == "read" and (excerpt := parse_numbered_lines(text)):
        excerpt.reaches_end = "End of file reached" in extract_text(outcome.get("note"))
        result.excerpt = excerpt
    elif call.action == "delegate" and (preamble := _SUBAGENT_PREAMBLE.match(text)):
        call.child = preamble[1]
        result.text = text[preamble.end() :]
    return result


def _get_record_type(record: JsonObject) -> str:
    return "/".join(filter(None, (get_string(record, "type"), get_string(get_object(record, "event"), "type"))))


def _get_session_directory(log_path: Path) -> Path | None:
    agents_directory = log_path.absolute().parent.parent
    return agents_directory.parent if agents_directory.name == "agents" and log_path.name == _LOG_NAME else None


def _list_session_files(log_path: Path, pattern: str) -> list[Path]:
    """Return the files that match `pattern` in the session directory of `log_path`, if it is in one."""
    directory = _get_session_directory(log_path)
    return [path for path in directory.glob(pattern) if is_file_inside(path, directory)] if directory else []


def _get_session_id(log_path: Path) -> str:
    if directory := _get_session_directory(log_path):
        return decode_file_name(directory.name)
    # Every session's log has this name, and a copy may be called `wire (1).jsonl`.
    if not log_path.name.lower().startswith("wire"):
        return decode_file_name(log_path.stem)
    return f"kimi-{parse_epoch_ms(FileHeader(log_path).first_record.get('created_at'))}"


def _get_agent_id(log_path: Path) -> str:
    name = log_path.absolute().parent.name
    return decode_file_name(name) if _get_session_directory(log_path) and name != "main" else ""


def _read_state(logs: SessionLogs, warnings: list[str] | None = None) -> JsonObject:
    return read_sidecar(logs.files[-1], warnings) if logs.files[-1].name == _STATE_NAME else {}


READER = KimiReader()
