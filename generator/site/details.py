"""What the session and project pages show about a document beyond its `CatalogEntry`.

Each `anchor` is the URL fragment that opens the item on the document's page.
"""

from urllib.parse import quote

from msgspec import Struct

from ..analysis.commits import CommitRole, RunCommit
from ..analysis.run import DocumentView, Run
from ..common.text import collapse_to_line
from ..schema.bundle import Bundle

#: The offset of every time zone is a multiple of this, so rounding keeps the day.
_TIME_STEP_MS = 15 * 60_000


class FileLink(Struct, array_like=True, gc=False):
    """A project file that the run read or wrote."""

    path: str
    #: The number of writes, or None if the file was only read.
    writes: int | None
    #: The first call that wrote the file, otherwise the first that read it.
    anchor: str
    #: The times of its reads and writes, rounded down to a multiple of `_TIME_STEP_MS`.
    times_ms: list[int]


class CommitLink(Struct, array_like=True, gc=False):
    """A commit, and the session's role in it."""

    sha: str
    subject: str | None
    t_ms: int | None
    role: CommitRole
    anchor: str
    is_absent: bool
    #: The SHAs of the commits that it replaced.
    replaces: list[str]


class DocumentDetails(Struct):
    """A document's origin, files and commits."""

    generated_at: str = ""
    producer: str = ""
    #: Whether the document was truncated or redacted.
    abridged: bool = False
    masks: int = 0
    has_conversation: bool = False
    files: list[FileLink] = []
    commits: list[CommitLink] = []


def build_details(view: DocumentView, mask_count: int) -> DocumentDetails:
    """Return the details of the document `view`, which contains `mask_count` masks."""
    if isinstance(view, Bundle):
        return DocumentDetails(
            generated_at=collapse_to_line(view.generated_at),
            producer=collapse_to_line(view.generated_by),
            abridged=view.redacted or view.limits.nodes_omitted > 0,
            masks=mask_count,
        )
    return DocumentDetails(
        generated_at=collapse_to_line(view.report.generated_at),
        producer=collapse_to_line(view.report.ambits_version),
        abridged=bool(view.report.truncated),
        masks=mask_count,
        has_conversation=bool(view.messages),
        files=_list_file_links(view),
        commits=[_build_commit_link(commit) for commit in view.summary.commits],
    )


def _list_file_links(run: Run) -> list[FileLink]:
    links = []
    for path, usage in sorted(run.files.items()):
        if usage.is_outside:
            continue
        first_span = usage.changes[0].span if usage.changes else next(iter(usage.reads), None)
        anchor = f"trace:{first_span.i}" if first_span else f"files:{quote(path)}"
        spans = (*usage.reads, *(change.span for change in usage.changes)) if run.has_times else ()
        times_ms = {span.start_ms - span.start_ms % _TIME_STEP_MS for span in spans if span}
        links.append(FileLink(path, len(usage.changes) or None, anchor, sorted(times_ms)))
    return links


def _build_commit_link(commit: RunCommit) -> CommitLink:
    return CommitLink(
        sha=commit.sha[:64],
        subject=commit.subject and collapse_to_line(commit.subject),
        t_ms=commit.t_ms,
        role=commit.role,
        anchor=f"writes:{quote(commit.sha[:7])}" if commit.span is None else f"trace:{commit.span}",
        is_absent=commit.is_absent,
        replaces=[replaced.sha[:64] for replaced in commit.replaces],
    )
