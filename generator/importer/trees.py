"""Static types for the JSON tree of a log's report, as the merge code uses it.

The structs of `schema` drop unknown keys, so merging works on the parsed JSON itself. These types list only the keys
that it reads or writes; every other key passes through. A key is `Required` if `schema` requires it. The assembler
writes nearly all keys, but a stored report that was edited can lack any other.
"""

from typing import Required, TypedDict

from ..common.json_io import JsonObject


class SpanTree(TypedDict, total=False):
    """A `schema.report.Span`."""

    i: Required[int]
    agent: Required[str]
    kind: Required[str]
    name: Required[str]
    detail: str
    args: list[JsonObject]
    parent: int | None
    end_ms: int | None
    child_agent: str | None
    file: str | None
    #: Pairs of a symbol ID and a read depth.
    read: list[list[str]]
    read_count: int


class FileChangeTree(TypedDict, total=False):
    """A `schema.extras.FileChange`."""

    path: Required[str]
    moved_from: str | None


class SpanExtrasTree(TypedDict, total=False):
    """A `schema.extras.SpanExtras`."""

    i: Required[int]
    id: Required[str]
    paths: list[str]
    command: str | None
    cwd: str | None
    changes: list[FileChangeTree]
    result_ms: int | None
    status: str | None
    abandoned: bool
    log_missing: bool
    missing_calls: int | None


class MessageTree(TypedDict, total=False):
    """A `schema.extras.Message`."""

    id: Required[str]
    kind: Required[str]
    agent: Required[str]
    t_ms: Required[int]
    after: int | None


class ResponseTree(TypedDict, total=False):
    """A `schema.extras.Response`."""

    id: Required[str]
    agent: Required[str]
    output: int
    is_total: bool


class SymbolTree(TypedDict):
    """A `schema.report.Symbol` or `WrittenSymbol`. `id` is a path, `::` and a name."""

    id: str


class WriteTree(TypedDict, total=False):
    """A `schema.report.Write`."""

    op: Required[str]
    file: Required[str]
    span: int | None
    symbols: list[SymbolTree]
    created: list[str]
    removed: list[str]


class FileTree(TypedDict, total=False):
    """A `schema.report.File`."""

    path: Required[str]
    symbols: list[SymbolTree]


class InstantTree(TypedDict, total=False):
    """A `schema.report.Instant`."""

    kind: Required[str]
    t_ms: Required[int]
    agent: str | None
    sha: str | None


class ProjectTree(TypedDict, total=False):
    """A `schema.report.Project`."""

    name: Required[str]
    head: str | None


class AgentTree(TypedDict):
    """A `schema.report.Agent`."""

    id: str


class PullRequestTree(TypedDict):
    """A `schema.extras.PullRequest`."""

    url: str


class CommitTree(TypedDict, total=False):
    """A `schema.extras.FoundCommit`."""

    span: int | None


class UnknownRecordGroupTree(TypedDict):
    """A `schema.extras.UnknownRecordGroup`."""

    type: str
    agent: str
    count: int


class ExtrasTree(TypedDict, total=False):
    """A `schema.extras.Extras`."""

    version: Required[int]
    reader: str | None
    reader_version: int
    title: str | None
    branch: str | None
    client: str | None
    repository: str | None
    forked_from: str | None
    outcome: str | None
    cost_usd: float | None
    top: str
    folders: list[str]
    labels: dict[str, str]
    gaps: list[str]
    pull_requests: list[PullRequestTree]
    spans: list[SpanExtrasTree]
    messages: list[MessageTree]
    responses: list[ResponseTree]
    commits: list[CommitTree]
    cost_floor: JsonObject
    unknown_records: list[UnknownRecordGroupTree]


class ReportTree(TypedDict, total=False):
    """A `schema.report.Report` that was made from a log, and therefore has the `runshelf` key."""

    session_id: Required[str]
    project: Required[ProjectTree]
    spans: Required[list[SpanTree]]
    runshelf: Required[ExtrasTree]
    generated_at: str
    totals: JsonObject
    agents: list[AgentTree]
    instants: list[InstantTree]
    files: list[FileTree]
    writes: list[WriteTree]
