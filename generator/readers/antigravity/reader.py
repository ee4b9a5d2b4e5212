"""Find the files of Antigravity's conversations and combine them.

Under a product's directory, a conversation has a transcript in `brain/ID/.system_generated/logs/`, a database
`conversations/ID.db`, or both. The transcript has the text. The database adds what older transcripts lack.
"""

import re
from collections.abc import Iterable
from contextlib import suppress
from functools import cached_property
from pathlib import Path, PurePosixPath

from ...common.errors import Refusal
from ...common.filesystem import decode_file_name
from ...common.json_io import JsonObject
from ...common.timestamps import parse_iso_timestamp
from ...projects.paths import is_home_directory
from ..base import LogReader, SessionLogs, check_total_size, get_agent_directory
from ..entry_writer import EntryWriter
from ..file_header import FileHeader
from ..jsonl import iter_records, read_optional_log
from ..log_files import iter_lines
from ..registry import ANTIGRAVITY_LOG_DIRECTORY
from ..session_trees import group_by_root, list_descendants, read_agent_log
from ..sidecars import is_file_inside, read_sidecar
from ..sqlite import SQLITE_MAGIC
from ..transcript import Transcript
from ..values import compute_content_id, get_string
from .database import ConversationInfo, is_conversation_database, read_conversation_info, read_steps, read_title
from .steps import SUBAGENT_ANNOUNCEMENT, SUBAGENT_ID, StepParser, get_step_index

_PRODUCT_NAMES = ("antigravity-cli", "antigravity-acp", "antigravity", "antigravity-ide")
#: In order of preference. The second truncates long text.
_TRANSCRIPT_NAMES = ("transcript_full.jsonl", "transcript.jsonl")
_HISTORY_NAME = "history.jsonl"
_SUMMARIES_NAME = "conversation_summaries.db"
_STEP_KEYS = frozenset(("step_index", "source", "type", "created_at"))
_USAGE_KEYS = ("model", "input_tokens", "cache_read_tokens", "output_tokens", "reasoning_tokens")
_DATABASE_SIDECAR_NAME = re.compile(r"[0-9a-f-]{36}\.(?:meta|db-wal|db-shm)")


class _Conversation:
    """The files of the conversation that `path`, a transcript or a database, belongs to."""

    def __init__(self, path: Path) -> None:
        #: None if `path` was moved out of a product's directory.
        self.product_directory: Path | None = None
        self.transcript_path: Path | None = None
        self.database_path: Path | None = None
        parents = path.absolute().parents
        names = [parent.name for parent in parents[:4]]
        if FileHeader(path).prefix.startswith(SQLITE_MAGIC):
            self.database_path = path
            self.id = self.info.id or decode_file_name(path.stem)
            if names[0] == "conversations" and path.stem == self.id:
                self.product_directory = parents[1]
        elif names[:2] == ["logs", ANTIGRAVITY_LOG_DIRECTORY]:
            self.transcript_path = path
            self.id = decode_file_name(names[2])
            if names[3:] == ["brain"]:
                self.product_directory = parents[4]
        else:
            self.transcript_path = path
            self.id = decode_file_name(path.stem)
            # Every conversation's transcript has this name, and a copy may be called `transcript (1).jsonl`.
            if path.name.lower().startswith("transcript"):
                first_step = FileHeader(path).first_record
                start_ms = parse_iso_timestamp(get_string(first_step, "created_at"))
                self.id = f"antigravity-{compute_content_id(start_ms, first_step.get('content'))}"
        transcript_paths = (self._find_generated_file(f"logs/{name}") for name in _TRANSCRIPT_NAMES)
        self.transcript_path = next(filter(None, transcript_paths), self.transcript_path)
        self.database_path = self.database_path or self._find_file(f"conversations/{self.id}.db")

    @cached_property
    def info(self) -> ConversationInfo:
        return read_conversation_info(self.database_path) if self.database_path else ConversationInfo()

    def list_files(self) -> list[Path]:
        """Return the files whose changes require a new import. The first identifies the conversation."""
        write_ahead_log = self._find_file(f"conversations/{self.id}.db-wal")
        return list(filter(None, (self.transcript_path, self.database_path, write_ahead_log)))

    def list_subagent_ids(self) -> list[str]:
        """Return the IDs of the conversations that the transcript announces as subagents."""
        with suppress(OSError, Refusal):
            lines = iter_lines(self.transcript_path) if self.transcript_path else ()
            announcements = [line for line in lines if SUBAGENT_ANNOUNCEMENT.encode() in line]
            return SUBAGENT_ID.findall(b"".join(announcements).decode(errors="replace"))
        return []

    def list_output_paths(self) -> dict[str, Path]:
        """Return the files that have a step's complete output, by the step's index."""
        if self.product_directory is None:
            return {}
        directory = self.product_directory / "brain" / self.id / ANTIGRAVITY_LOG_DIRECTORY
        paths = directory.glob("steps/*/output.txt")
        return {path.parent.name: path for path in paths if is_file_inside(path, self.product_directory)}

    def read_workspace(self) -> str | None:
        if self.info.workspace:
            return self.info.workspace
        if metadata_path := self._find_file(f"conversations/{self.id}.meta"):
            return get_string(read_sidecar(metadata_path), "cwd")
        history_path = self._find_file(_HISTORY_NAME)
        with suppress(OSError, Refusal):
            for record in iter_records(history_path, JsonObject, {}) if history_path else ():
                if record.get("conversationId") == self.id:
                    return get_string(record, "workspace")
        return None

    def read_title(self) -> str | None:
        summaries_path = self._find_file(_SUMMARIES_NAME)
        return read_title(summaries_path, self.id) if summaries_path else None

    def load_steps(self, transcript: Transcript, agent: str) -> list[JsonObject]:
        """Return the conversation's own steps. Sets `transcript.forked_from` if the database has a parent's too."""
        warnings = transcript.warnings
        stored_steps = []
        if self.database_path:
            is_optional = agent or self.transcript_path
            path = self.database_path
            stored_steps = read_optional_log(path, read_steps, warnings) if is_optional else read_steps(path)
        own_steps = []
        for step in stored_steps:
            if step["conversation_id"] in ("", self.id):
                own_steps.append(step)
            elif not agent:
                transcript.forked_from = step["conversation_id"]
        if self.transcript_path is None:
            return own_steps
        return _merge_steps(read_agent_log(self.transcript_path, agent, warnings), own_steps)

    def _find_file(self, relative_path: str) -> Path | None:
        directory = self.product_directory
        return directory / relative_path if directory and is_file_inside(directory / relative_path, directory) else None

    def _find_generated_file(self, relative_path: str) -> Path | None:
        return self._find_file(f"brain/{self.id}/{ANTIGRAVITY_LOG_DIRECTORY}/{relative_path}")


class AntigravityReader(LogReader):
    """Reads the conversations of Antigravity's command line, ACP server and editor."""

    name = "antigravity"
    title = "Antigravity"
    version = 2

    def can_read(self, header: FileHeader) -> bool:
        if header.prefix.startswith(SQLITE_MAGIC):
            return is_conversation_database(header.path)
        return header.first_record.keys() >= _STEP_KEYS

    def is_attachment(self, parts: tuple[str, ...]) -> bool:
        *directories, name = parts
        if ANTIGRAVITY_LOG_DIRECTORY in directories:
            return directories[-1] != "logs" or name.removesuffix(".zst") not in _TRANSCRIPT_NAMES
        if name == _HISTORY_NAME:
            return bool(directories) and directories[-1] in _PRODUCT_NAMES
        return name == _SUMMARIES_NAME or _DATABASE_SIDECAR_NAME.fullmatch(name) is not None

    def group_logs(self, paths: list[Path], refusals: list[str]) -> list[SessionLogs]:
        conversations = _index_conversations(paths)
        sessions = []
        for root_id, member_ids in group_by_root(_find_parent_ids(conversations)).items():
            files = tuple(path for member_id in member_ids for path in conversations[member_id].list_files())
            sessions.append(SessionLogs(self.name, root_id, files))
        return sessions

    def find_related_logs(self, paths: list[Path], refusals: list[str]) -> list[Path]:
        named_conversations = _index_conversations(paths)
        directories = filter(None, {conversation.product_directory for conversation in named_conversations.values()})
        siblings = _index_conversations(path for directory in directories for path in _list_product_logs(directory))
        descendant_ids = list_descendants(named_conversations, _find_parent_ids(siblings))
        return [siblings[descendant_id].list_files()[0] for descendant_id in descendant_ids]

    def list_default_locations(self) -> list[Path]:
        root = get_agent_directory("GEMINI_HOME", ".gemini")
        return [path for name in _PRODUCT_NAMES for path in _list_product_logs(root / name)] or [
            root / _PRODUCT_NAMES[0]
        ]

    def check_session_size(self, logs: SessionLogs) -> None:
        output_paths = (conversation.list_output_paths().values() for conversation in _list_conversations(logs))
        check_total_size([*logs.files, *(path for paths in output_paths for path in paths)])

    def read_start_directory(self, logs: SessionLogs) -> str | None:
        return _Conversation(logs.files[0]).read_workspace() or super().read_start_directory(logs)

    def parse_session(self, logs: SessionLogs) -> Transcript:
        transcript = Transcript(session_id=logs.session_id)
        conversations = _list_conversations(logs)
        for index, conversation in enumerate(conversations):
            agent = conversation.id if index else ""
            parser = StepParser(EntryWriter(transcript, agent), conversation.list_output_paths())
            parser.add_steps(conversation.load_steps(transcript, agent))
        transcript.cwd = conversations[0].read_workspace() or _infer_workspace(transcript)
        transcript.title = conversations[0].read_title()
        return transcript


def _list_product_logs(directory: Path) -> list[Path]:
    patterns = (f"brain/*/{ANTIGRAVITY_LOG_DIRECTORY}/logs/transcript*.jsonl", "conversations/*.db")
    return [path for pattern in patterns for path in sorted(directory.glob(pattern)) if is_file_inside(path, directory)]


def _index_conversations(paths: Iterable[Path]) -> dict[str, _Conversation]:
    """Return the conversations of `paths` by ID. Of several copies, that with the largest file is used."""
    conversations = map(_Conversation, sorted(paths, key=lambda path: path.stat().st_size))
    return {conversation.id: conversation for conversation in conversations}


def _list_conversations(logs: SessionLogs) -> list[_Conversation]:
    """Return the conversations in `logs`. The main one is first."""
    conversations = (_Conversation(path) for path in logs.files if path.suffix != ".db-wal")
    return list({conversation.id: conversation for conversation in conversations}.values())


def _find_parent_ids(conversations: dict[str, _Conversation]) -> dict[str, str | None]:
    parent_ids = {conversation.id: conversation.info.parent_id for conversation in conversations.values()}
    # Without databases, only the parent's transcript links the two.
    for conversation in conversations.values():
        for subagent_id in conversation.list_subagent_ids() if conversation.database_path is None else ():
            if subagent_id in parent_ids:
                parent_ids[subagent_id] = conversation.id
    return parent_ids


def _infer_workspace(transcript: Transcript) -> str | None:
    """Return the first command's directory, or else the first file's topmost ancestor in which a file was used."""
    calls = transcript.list_calls()
    if command_directory := next((call.cwd for call in calls if call.cwd), None):
        return command_directory
    # The agent keeps its own files in hidden directories.
    paths = [path for call in calls if call.action in ("read", "edit") for path in call.all_paths if "/." not in path]
    directories = [PurePosixPath(path).parent for path in paths if path.startswith("/")]
    directories = [directory for directory in directories if not is_home_directory(str(directory))]
    ancestors = [str(directory) for directory in directories if directories[0].is_relative_to(directory)]
    return min(ancestors, key=len, default=None)


def _merge_steps(logged_steps: list[JsonObject], stored_steps: list[JsonObject]) -> list[JsonObject]:
    """Return the transcript's `logged_steps`, with the usage and the failed steps that only `stored_steps` have."""
    # A rewind deletes rows, so a row belongs to the last logged step with its index.
    last_steps = {get_step_index(step): step for step in logged_steps}
    missing_steps = {}
    for stored_step in stored_steps:
        index = get_step_index(stored_step)
        if (step := last_steps.get(index)) is None:
            missing_steps[index] = stored_step
        elif step.get("type") == stored_step["type"] == "PLANNER_RESPONSE":
            step |= {key: stored_step[key] for key in _USAGE_KEYS if not step.get(key)}
    steps = []
    for step in logged_steps:
        steps.append(step)
        index = get_step_index(step) + 1
        while last_steps[index - 1] is steps[-1] and index in missing_steps and missing_steps[index].get("error"):
            steps.append(last_steps.setdefault(index, missing_steps[index]))
            index += 1
    return steps


READER = AntigravityReader()
