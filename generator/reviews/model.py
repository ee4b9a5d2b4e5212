"""`Review`: everything that the page and the exports of one change show. None means unknown."""

import re
from typing import Literal

from msgspec import Struct

from ..catalog.parts import CheckSummary, FailureRecord, TurnRecord
from ..schema.change import ChangeCommit
from ..schema.extras import Content

_SHA_SUFFIX = re.compile(r"(/[0-9a-f]{7})[0-9a-f]+$")

#: `logged` means that the change is known only from the logs.
type ChangeState = Literal["merged", "unmerged", "logged"]


class ReviewSession(Struct):
    """A session that led to the change, or that mentions it."""

    id: str
    title: str
    #: The path of its report page in the archive.
    page: str


class ReviewTurn(Struct):
    """A turn that led to the change."""

    session: ReviewSession
    record: TurnRecord
    #: The fraction of its cost and time that belongs to this change.
    share: float
    #: The number of added lines that are attributed to it.
    line_count: int = 0


class ReviewWrite(Struct):
    """A write that was made for the change."""

    #: An index of `Review.turns`.
    turn_index: int
    span: int | None
    t_ms: int
    #: What the agent said before it.
    reply_text: str | None
    model: str | None
    provider: str | None
    subagent: str | None


class ReviewFile(Struct):
    """A changed file."""

    path: str
    added: int | None
    removed: int | None
    kind: str = "update"
    moved_from: str | None = None
    content: Content | None = None
    #: For each added line of `content`, an index of `Review.writes`, or None if it is not traced to a run.
    origins: list[int | None] = []
    #: The indexes in `Review.writes` of the writes to it.
    write_indexes: list[int] = []
    #: Why `content` is None although a run wrote the file: `oversized`, `dropped` (by the settings) or `missing`.
    omission: str | None = None
    #: The index in `Review.writes` of a write that changed it without reading it first.
    unread_write_index: int | None = None

    @property
    def attributed_added(self) -> int:
        """The number of added lines that are traced to a run."""
        return len(self.origins) - self.origins.count(None)


class Review(Struct, kw_only=True):
    """How one pull request, commit or range was made."""

    name: str
    project: str
    title: str
    number: int | None
    #: The URL of the pull request or the commit on its host.
    url: str | None
    repository: str | None
    state: ChangeState
    #: Whether it is a pull request of another repository than the project's.
    is_external: bool
    t_ms: int | None
    #: The SHAs between which git computed the diff.
    parent: str | None
    head: str | None
    #: Oldest first.
    commits: list[ChangeCommit]
    #: By SHA, for the `commits` that the repository's host can have.
    commit_urls: dict[str, str]
    #: The SHAs of `commits` and of their earlier versions.
    shas: list[str]
    sessions: list[ReviewSession]
    #: In chronological order.
    turns: list[ReviewTurn]
    writes: list[ReviewWrite]
    files: list[ReviewFile]
    checks: CheckSummary
    #: The index in `turns` of the turn that made the last edit. `checks` ran in its session.
    last_edit_turn_index: int | None
    cost_usd: float | None
    is_cost_lower_bound: bool
    active_ms: int | None

    @property
    def label(self) -> str:
        """`#12` for a pull request, the short SHA of a single commit, and otherwise empty."""
        if self.number is not None:
            return f"#{self.number}"
        return self.commits[0].sha[:7] if self.name.startswith("commit-") and self.commits else ""

    @property
    def url_label(self) -> str:
        """`url` without its scheme, and with the SHA at its end abbreviated."""
        return _SHA_SUFFIX.sub(r"\1", (self.url or "").partition("//")[2])

    @property
    def session_count(self) -> int:
        """The number of sessions that have one of its turns."""
        return len({turn.session.id for turn in self.turns})

    @property
    def added(self) -> int:
        """The number of added lines in all files."""
        return sum(file.added or 0 for file in self.files)

    @property
    def removed(self) -> int:
        """The number of removed lines in all files."""
        return sum(file.removed or 0 for file in self.files)

    @property
    def has_unknown_lines(self) -> bool:
        """Whether a logged write has no complete diff, so that `added` and `removed` are lower bounds."""
        return self.state == "logged" and (not self.files or any(file.added is None for file in self.files))

    @property
    def attributed_added(self) -> int:
        """The number of added lines that are traced to a run."""
        return sum(file.attributed_added for file in self.files)

    @property
    def failures(self) -> list[tuple[int, FailureRecord]]:
        """The failed calls and checks of its turns, each with the index of the turn."""
        return [(index, failure) for index, turn in enumerate(self.turns) for failure in turn.record.failures]

    @property
    def final_turn_index(self) -> int | None:
        """The turn with the agent's final claim: the first with a reply since the last edit, or else the last one."""
        indexes = [index for index, turn in enumerate(self.turns) if turn.record.reply_text]
        if self.last_edit_turn_index is not None:
            for index in indexes:
                if index >= self.last_edit_turn_index:
                    return index
        return max(indexes, default=None)

    @property
    def is_claim_outdated(self) -> bool:
        """Whether the change was edited after the reply of `final_turn_index`."""
        return (self.final_turn_index or 0) < (self.last_edit_turn_index or 0)
