"""The agent-neutral model of one session, which every reader returns.

Paths are spelled as in the log. Times are epoch milliseconds, and 0 if the log has none. An empty `agent` is the main
agent.
"""

from typing import Any, Literal

from msgspec import Struct

from ..schema.extras import CostFloor, Hunk, Image, PullRequest, Response

ToolAction = Literal["read", "search", "edit", "run", "delegate", "other"]
ResultStatus = Literal["ok", "failed", "rejected", "denied", "cancelled"]
MessageKind = Literal["reply", "thinking", "instruction", "summary", "notice", "context"]
DataGap = Literal["calls", "edits", "results", "failures", "script_failures", "times", "input_tokens", "output_tokens"]

#: The text of the notice that marks a turn as stopped by the user.
INTERRUPTION_NOTICE = "Request interrupted by user"

#: Starts the ID of an entry that earlier versions of its reader omitted. Entries without an ID are numbered, and those
#: numbers are stored, so such an entry is left out of the count.
UNNUMBERED_ID_PREFIX = "+"


class TextReplacement(Struct, gc=False):
    """A replacement of the string `old` with `new` in one file."""

    old: str
    new: str
    replace_all: bool = False


class FileModification(Struct, gc=False):
    """A requested or completed change to one file. A reader fills in every representation that the log has."""

    path: str
    #: `write` means that the whole text was given, and that the log does not say whether the file existed.
    kind: Literal["create", "update", "delete", "write"] = "update"
    moved_from: str | None = None
    #: Hunks with line numbers are the tool's record of the change. Hunks without them are the model's request.
    hunks: list[Hunk] = []
    replacements: list[TextReplacement] = []
    #: The whole text of the file before and after the change.
    before: str | None = None
    after: str | None = None
    #: Whether the user altered the change before it was applied.
    is_user_modified: bool = False


class FileExcerpt(Struct, gc=False):
    """The lines that a call read from its first path, without line numbers."""

    lines: list[str]
    start_line: int = 1
    #: Whether `lines` is known to include the last line of the file.
    reaches_end: bool = False


class ToolResult(Struct, gc=False):
    """The result of a `ToolCall`."""

    t_ms: int
    #: The output as the model received it.
    text: str = ""
    status: ResultStatus = "ok"
    #: A command's exit code. A nonzero value makes the call a failure, whatever `status` is.
    exit_code: int | None = None
    #: The error message without the client's wrapper text, if it differs from `text`.
    error: str | None = None
    excerpt: FileExcerpt | None = None
    #: The complete output, if `text` is only a preview.
    full_output: str | None = None
    #: What a background agent or command reported each time it stopped.
    notifications: list[str] = []
    images: list[Image] = []


class ToolCall(Struct, gc=False, kw_only=True):
    """One tool call by the model. `result` is None if the log has none."""

    #: Stable as the log grows. Empty if the log has no ID; duplicates are allowed.
    id: str = ""
    agent: str = ""
    t_ms: int = 0
    tool: str
    action: ToolAction = "other"
    arguments: dict[str, Any] = {}
    #: The files or directories that the call reads or searches. The paths of an edit are in `changes`.
    paths: list[str] = []
    command: str | None = None
    cwd: str | None = None
    changes: list[FileModification] = []
    #: The keys of `arguments` whose values `changes` already shows.
    bulk_keys: tuple[str, ...] = ()
    #: The model's description of the call's purpose.
    description: str | None = None
    #: The call's target, if that is neither a path nor a command: a pattern, a query or a URL.
    subject: str | None = None
    #: The same as `SpanExtras.syntax`. An argument that equals `command` defaults to `bash`.
    syntax: dict[str, str] = {}
    #: For a tool that the ambits schema defines: the span's `detail`, `depth` and `symbol`.
    detail: str | None = None
    depth: str | None = None
    symbol: str | None = None
    #: Whether the result lists symbols instead of lines.
    lists_symbols: bool = False
    #: The ID of the subagent or background task that the call started or resumed.
    child: str | None = None
    #: The IDs of other subagents that run under the call.
    additional_children: tuple[str, ...] = ()
    #: The number of calls that `child` made, if the client reports it.
    child_call_count: int | None = None
    result: ToolResult | None = None

    @property
    def all_paths(self) -> list[str]:
        """`paths`, followed by the path of each of `changes`."""
        return [*self.paths, *(change.path for change in self.changes)]


class UserPrompt(Struct, gc=False, kw_only=True):
    """A message from the user to the main agent."""

    id: str = ""
    t_ms: int = 0
    text: str
    images: list[Image] = []
    #: The files that the client attached to the prompt.
    attached_paths: list[str] = []
    interrupted: bool = False
    #: Whether the prompt's turn was rewound.
    abandoned: bool = False


class TranscriptMessage(Struct, gc=False, kw_only=True):
    """Conversation text that is neither a prompt nor a call. `schema.extras.Message` describes each `kind`."""

    id: str = ""
    agent: str = ""
    t_ms: int = 0
    kind: MessageKind
    text: str
    sender: str | None = None
    images: list[Image] = []


class UnknownRecord(Struct, gc=False):
    """A record of the log of `agent` whose `type` the reader does not declare. See `record_types.RecordTypes`."""

    type: str
    agent: str
    record: dict[str, Any]


TranscriptEntry = UserPrompt | ToolCall | TranscriptMessage


class Transcript(Struct, kw_only=True):
    """One session, including its subagents."""

    session_id: str
    #: The name and version of the program that wrote the log.
    client: str | None = None
    #: The entries of all agents. Those of any one agent are in log order.
    entries: list[TranscriptEntry] = []
    #: The token usage of each model response, without duplicates.
    responses: list[Response] = []
    #: The directory that the session started in.
    cwd: str | None = None
    #: Copies of the project, such as worktrees, that subagents worked in.
    project_copies: list[str] = []
    #: The project name, if the log has a better one than the name of `cwd`.
    project: str | None = None
    title: str | None = None
    branch: str | None = None
    #: The repository URL as logged, which may include credentials.
    repository: str | None = None
    forked_from: str | None = None
    labels: dict[str, str] = {}
    outcome: Literal["passed", "failed", "completed", "error"] | None = None
    #: How long the agent ran, if a harness recorded that.
    elapsed_ms: int | None = None
    #: The client's cost of the whole session, or else its running total.
    cost_usd: float | None = None
    cost_floor: CostFloor | None = None
    #: The kinds of data that the log is known to lack.
    gaps: set[DataGap] = set()
    pull_requests: list[PullRequest] = []
    #: The latest timestamp in the log, which may be later than that of any entry.
    latest_ms: int = 0
    #: In log order for each agent.
    unknown_records: list[UnknownRecord] = []
    #: Warnings for the user. Each starts with the path of the affected file.
    warnings: list[str] = []

    def list_calls(self) -> list[ToolCall]:
        """Return the tool calls among `entries`."""
        return [entry for entry in self.entries if isinstance(entry, ToolCall)]
