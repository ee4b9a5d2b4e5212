"""An ambits report, schema 1.

Kinds, statuses and depths are open sets, so they are plain strings. Keys that a producer may omit have defaults.
"""

from typing import Final, Literal

from msgspec import UNSET, Struct, UnsetType, field

from .extras import Content, Excerpt, Extras

SCHEMA_VERSION: Final = 1
SPAN_KINDS = ("prompt", "read", "write", "delegate", "other")
READ_DEPTHS = ("unseen", "name_only", "overview", "signature", "full_body")


class Project(Struct):
    """The project of a session. `head` is the checkout's commit when it was compared."""

    name: str
    head: str | None = None


class Totals(Struct):
    """Counts from before any truncation."""

    files: int = 0
    symbols: int = 0
    symbols_read: int = 0
    symbols_read_full: int = 0
    symbols_written: int = 0
    writes: int = 0
    spans: int = 0
    agents: int = 0


class Agent(Struct):
    """The main agent or a subagent."""

    id: str
    label: str
    parent: str | None = None


class Argument(Struct, gc=False):
    """One argument of a call. With `bulk`, `value` only summarizes text that the diff shows."""

    key: str
    value: str
    bulk: bool = False


class Span(Struct, gc=False):
    """A prompt or a tool call. A `notice` is a message that an older reader stored as a prompt; links to it work."""

    i: int
    agent: str
    kind: str
    tool: str
    name: str
    start_ms: int
    end_ms: int | None = None
    parent: int | None = None
    detail: str = ""
    file: str | None = None
    symbol: str | None = None
    error: bool = False
    message: str | None = None
    depth: str | None = None
    read: list[tuple[str, str]] = []
    read_count: int = 0
    child_agent: str | None = None
    args: list[Argument] = []
    content: Content | None = None

    @property
    def is_call(self) -> bool:
        """Whether this is a tool call."""
        return self.kind not in ("prompt", "notice")

    @property
    def is_open(self) -> bool:
        """Whether this is a call with no result."""
        return self.end_ms is None and self.is_call


class Instant(Struct, omit_defaults=True):
    """An event without a duration, such as a compaction or a commit."""

    t_ms: int
    kind: str
    agent: str | None = None
    sha: str | None = None
    subject: str | None = None


class Symbol(Struct, gc=False):
    """A definition in a file. `reads` has the read depth by agent, and `writes` the `op` of each write."""

    id: str
    name: str
    kind: str
    level: int
    lines: tuple[int, int]
    reads: dict[str, str] = {}
    writes: list[str] = []


class File(Struct):
    """A file of the checkout, with its read and write coverage."""

    path: str
    total_lines: int = 0
    total_symbols: int = 0
    symbols_read: int = 0
    symbols_written: int = 0
    symbols: list[Symbol] = []


class WrittenSymbol(Struct):
    """A symbol that a write changed, with its status in the checkout."""

    id: str
    status: str


class Landed(Struct, omit_defaults=True):
    """The commit attribution of a write."""

    state: str
    commits: list[str] = []
    unverified: bool = False

    @property
    def verified_commits(self) -> list[str]:
        """`commits` without the unverified one, which is the last if there is one."""
        if self.state not in ("verified", "partial"):
            return []
        return self.commits[:-1] if self.unverified else self.commits


class Write(Struct):
    """One change to one file. `op` is its ID, and `span` is the `i` of its call."""

    op: str
    agent: str
    tool: str
    file: str
    status: str
    landed: Landed
    time: str = ""
    level: str = "file"
    outside_symbols: bool = False
    symbols: list[WrittenSymbol] = []
    created: list[str] = []
    removed: list[str] = []
    span: int | None = None


class Attribute(Struct):
    """A key and value on a phase or marker."""

    key: str
    value: str


class Phase(Struct):
    """A time range in the harness's timeline."""

    name: str
    start_ms: int
    end_ms: int
    attrs: list[Attribute] = []


class Lane(Struct):
    """A sequence of phases. With `nest`, calls are shown under them."""

    name: str
    spans: list[Phase]
    nest: bool = False


class Marker(Struct):
    """An event in the harness's timeline."""

    t_ms: int
    name: str
    attrs: list[Attribute] = []


class Phases(Struct):
    """The timeline of the harness that ran the session."""

    lanes: list[Lane]
    markers: list[Marker] = []
    incomplete: bool = False


class Inference(Struct, gc=False):
    """One model response, as ambits lists it. What the log lacks is null."""

    id: str | None = None
    agent: str | None = None
    start_ms: int | None = None
    first_block_ms: int | None = None
    end_ms: int | None = None
    model: str | None = None
    requested_model: str | None = None
    #: Without the cached tokens.
    input_tokens: int | None = None
    cache_read_tokens: int | None = None
    cache_write_tokens: int | None = None
    output_tokens: int | None = None
    thinking_tokens: int | None = None
    speed: str | None = None
    service_tier: str | None = None
    #: Whether the client wrote the response instead of a model.
    synthetic: bool = False
    #: Whether `output_tokens` is a lower bound.
    usage_partial: bool = False


class Report(Struct):
    """One session of a coding agent."""

    schema_version: Literal[1]
    session_id: str
    project: Project
    spans: list[Span]
    ambits_version: str = ""
    generated_at: str = ""
    totals: Totals = field(default_factory=Totals)
    truncated: list[str] = []
    agents: list[Agent] = []
    instants: list[Instant] = []
    files: list[File] = []
    writes: list[Write] = []
    inferences: list[Inference] | UnsetType = UNSET
    phases: Phases | None = None
    runshelf: Extras | None = None

    @property
    def excerpt(self) -> Excerpt | None:
        """The range of turns that the report is limited to, or None for a complete session."""
        return self.runshelf.excerpt if self.runshelf and self.runshelf.excerpt else None

    @property
    def has_replies(self) -> bool:
        """Whether the report includes the model's replies, so that a turn without one had none."""
        if self.runshelf is None or "replies" in self.runshelf.gaps:
            return False
        return {"replies", "other_spans"}.isdisjoint(self.truncated)
