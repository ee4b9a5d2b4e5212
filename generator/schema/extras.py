"""The `runshelf` key of a report, which holds the log data that schema 1 has no field for, and call content.

Actions, statuses and kinds are open sets, so they are plain strings. A key with its default value may be omitted.
"""

from typing import Any, Final, Literal

from msgspec import UNSET, Struct, UnsetType

#: The most lines in a span's `content`. `Content.cut` counts the lines beyond it.
MAX_CONTENT_LINES = 5000


class Hunk(Struct, gc=False):
    """One hunk of a diff. Each line is a sign (`+`, `-` or a space) and a text."""

    lines: list[tuple[str, str]]
    old_start: int | None = None
    new_start: int | None = None


class Content(Struct, gc=False):
    """What a call changed, read or printed.

    The type `change` uses `hunks` and `exact`, `read` uses `lines` and `start`, and `output` uses `lines`.
    """

    type: str
    cut: int = 0
    lines: list[str] = []
    start: int = 1
    hunks: list[Hunk] = []
    exact: bool = False


#: The version of the stored format. Version 3 moved image data to separate files.
EXTRAS_VERSION: Final = 3
#: The values of `Message.kind` that the model wrote, and those that a reader sees as the conversation.
MODEL_MESSAGE_KINDS = ("reply", "thinking")
CONVERSATION_MESSAGE_KINDS = ("reply", "notice")
#: The `id` of the `notice` that has the output of the verifier of a graded run.
VERIFIER_MESSAGE_ID: Final = "verifier"
ACTIONS = ("read", "search", "edit", "run", "delegate", "other")


class Image(Struct, omit_defaults=True):
    """An attached image. `data` is base64, and is empty if the image is omitted or stored as a separate file."""

    media_type: str
    data: str = ""
    #: Since version 3, the hash of the separate file. See `schema.images`.
    sha256: str | None = None


class FileChange(Struct, gc=False, omit_defaults=True):
    """What an edit did to one file."""

    #: Relative to the project, or as written in the log if it is outside the project.
    path: str
    #: `create`, `update` or `delete`; `write` if the log has the new text but not whether the file existed.
    kind: str = "update"
    moved_from: str | None = None
    #: The complete diff. Null for a call's first file, whose diff is the span's `content`.
    content: Content | None = None


class SpanExtras(Struct, gc=False, omit_defaults=True):
    """Additional data of the span with the same `i`."""

    i: int
    #: The log's id of the call or prompt. A resumed session repeats it, with the same `start_ms`.
    id: str
    #: One of `ACTIONS`. Null for a prompt, and in version 1.
    action: str | None = None
    #: The files or directories that a call names or a prompt attaches, in the form of `FileChange.path`.
    paths: list[str] = []
    #: The shell command of a `run`, and its working directory unless that is the project root.
    command: str | None = None
    cwd: str | None = None
    #: The exit code of a `run`, if the log gives it.
    exit_code: int | None = None
    changes: list[FileChange] = []
    #: The syntax of each argument: `markdown`, `todos` or a language name. The empty key is for the output.
    syntax: dict[str, str] = {}
    #: For a call, `rejected` (by the user), `denied` (by a rule), `cancelled` (with a sibling, or by an interruption)
    #: or `unrecorded` (the client logs no results). For a prompt, `interrupted`.
    status: str | None = None
    #: For a prompt, whether its turn was rewound.
    abandoned: bool = False
    #: For a delegation, whether the subagent's log is missing, and the call count that the client reported for it.
    log_missing: bool = False
    missing_calls: int | None = None
    #: The time of the call's own last result. `end_ms` can be later, because it covers the child spans.
    result_ms: int | None = None
    #: The lines that `content.cut` counts, in the shape of `content`.
    rest: Content | None = None
    #: The complete output, if `content` is only the client's preview of it.
    saved: list[str] | None = None
    #: What a background agent or command reported each time it stopped.
    answers: list[str] = []
    images: list[Image] = []


class Message(Struct, gc=False, omit_defaults=True):
    """Text of the conversation that is neither a prompt nor a call.

    Kinds: `reply` and `thinking` come from the model; `instruction` is sent to an agent by another; `summary` is what a
    compaction kept; `notice` is an interruption, an API error, an event, or a local command and its output; `context`
    is text that the client added for the model.
    """

    id: str
    kind: str
    agent: str
    t_ms: int
    text: str
    #: The `i` of the same agent's last span before it, or null if there is none. `t_ms` does not give the order.
    after: int | None = None
    #: The name of the agent that sent an `instruction`, where the log gives it.
    sender: str | None = None
    images: list[Image] = []


class Response(Struct, gc=False, omit_defaults=True):
    """One model response. Its four token counts do not overlap. A resumed session repeats the `id`."""

    id: str
    agent: str
    model: str
    t_ms: int
    input: int = 0
    output: int = 0
    cache_read: int = 0
    cache_write: int = 0
    #: The part of `cache_write` that is kept for an hour, and the part of `output` that was reasoning.
    cache_write_1h: int = 0
    reasoning: int = 0
    #: The provider of the model, such as `anthropic` or `openai`.
    provider: str | None = None
    #: As the client recorded it.
    cost_usd: float | None = None
    #: Whether this is the sum of several requests that the log does not list separately.
    is_total: bool = False
    #: The model that the client asked for, if the log gives it separately from the `model` that answered.
    requested_model: str | None = None
    #: The speed or service tier, such as `fast`, `priority` or `flex`, unless it is the standard one.
    price_variant: str | None = None
    #: The number of web searches that the provider ran and charges for.
    web_searches: int = 0


class CostFloor(Struct):
    """A running total that the client recorded. It is the least that the work from `start_ms` to `end_ms` cost."""

    cost_usd: float
    start_ms: int
    end_ms: int

    def covers_time(self, time_ms: int | None) -> bool:
        """Return whether the total includes the work at `time_ms`."""
        return time_ms is not None and self.start_ms <= time_ms <= self.end_ms


class UnknownRecordGroup(Struct):
    """The records of one `type` in the log of `agent` that the reader does not know. They are never published."""

    type: str
    agent: str
    count: int = 0
    #: As they are in the log, apart from masks. Those beyond the size limits are only counted.
    records: list[dict[str, Any]] = []


class PullRequest(Struct, omit_defaults=True):
    """A pull request that the client linked to the session."""

    url: str
    t_ms: int | None = None


class FoundCommit(Struct, omit_defaults=True):
    """A commit of the checkout that the session made, or that one of its writes is known to have landed in."""

    sha: str
    t_ms: int
    subject: str
    #: Whether the checkout's `HEAD` lacks it, so that the files on disk say nothing of its writes.
    unmerged: bool = False
    #: The `i` of the call that made it, or that made the commit which it is a rebased copy of.
    span: int | None = None
    #: The SHAs, full or abbreviated, of the commits that this one rewrites.
    replaces: list[str] = []


class Excerpt(Struct, frozen=True):
    """The range of turns that an excerpt contains. Turns are numbered from 1, as in the complete session."""

    first_turn: int
    last_turn: int
    #: The number of turns in the complete session.
    turn_count: int

    @property
    def label(self) -> str:
        """The range in words, such as `turns 2–3 of 4`."""
        if self.first_turn == self.last_turn:
            return f"turn {self.first_turn} of {self.turn_count}"
        return f"turns {self.first_turn}–{self.last_turn} of {self.turn_count}"


class Extras(Struct):
    """The value of the `runshelf` key of a report."""

    version: Literal[1, 2, 3]
    #: The reader that made it, such as `claude-code`, and that reader's version. Null and 0 in version 1.
    reader: str | None = None
    reader_version: int = 0
    #: Whether a checkout was consulted. If not, `landed`, statuses and symbol totals are unknown.
    checkout: bool = False
    title: str | None = None
    branch: str | None = None
    #: The program that wrote the log, and its version.
    client: str | None = None
    #: The URL of the project's repository, without credentials.
    repository: str | None = None
    #: The project root, relative to the directory that the session started in.
    top: str = "."
    #: The names of the start directory and its ancestors. `exclude.projects` is also matched against them.
    folders: list[str] = []
    #: How the shell commands that edit files spell the project's root and its worktrees. Null in an older document.
    shell_roots: list[str] | None = None
    #: The session that this one continues, where the log names it.
    forked_from: str | None = None
    labels: dict[str, str] = {}
    #: `passed` or `failed` for a graded run; `completed` or `error` where only the client says how it ended.
    outcome: str | None = None
    #: How long the agent ran, if a harness recorded that.
    elapsed_ms: int | UnsetType = UNSET
    #: The session's total cost, if the client recorded one. It takes precedence over the costs of the responses.
    cost_usd: float | None = None
    #: Present if the client recorded a running total instead.
    cost_floor: CostFloor | UnsetType = UNSET
    #: What the log is known to lack: `calls`, the text of some `edits`, `results`, a mark on `failures`, `times` of
    #: single steps, and some or all `input_tokens` or `output_tokens`. An excerpt of an ambits report lacks `replies`.
    #: `script_failures` means that a script failed after it applied a patch, and is stored as a successful edit.
    gaps: list[str] = []
    pull_requests: list[PullRequest] = []
    spans: list[SpanExtras] = []
    messages: list[Message] = []
    responses: list[Response] = []
    #: Oldest first.
    commits: list[FoundCommit] = []
    #: The SHAs that calls printed and that are on no branch of the checkout.
    absent_commits: list[str] = []
    #: In version 1, which has no `commits`: by SHA, the subjects of later commits that contain the writes.
    subjects: dict[str, str] = {}
    #: Caveats about how the report was made, such as a shallow clone.
    notes: list[str] = []
    #: Present if the log has records of types that the reader does not know.
    unknown_records: list[UnknownRecordGroup] | UnsetType = UNSET
    #: Present only in a report that `--turns` made.
    excerpt: Excerpt | UnsetType = UNSET
