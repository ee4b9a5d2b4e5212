"""The files, commits and pull requests of a project, each with links to its runs. Each thread gets one link."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from datetime import date, tzinfo

from msgspec import Struct

from ...analysis.commits import CommitRole
from ...analysis.daily_usage import get_day_ordinal
from ...catalog.sessions import PublishedSession
from ...common.formatting import format_timestamp
from ...common.text import collapse_to_line
from ...parsers.git_urls import SHORT_SHA_LENGTH
from ..details import CommitLink, DocumentDetails
from ..plan import ReviewLink


class RunLink(Struct, frozen=True, gc=False):
    """A link from a file, a commit or a pull request to a run."""

    #: The session's start date and title.
    label: str
    #: The URL of the call, or else of the closest known location, relative to the archive's root.
    href: str
    thread: str
    role: CommitRole | None = None


class FileHistory(Struct):
    """The runs that wrote a file, and the runs that only read it."""

    path: str = ""
    writers: list[RunLink] = []
    readers: list[RunLink] = []
    #: The ISO dates on which it was read or written, in the site's time zone.
    dates: set[str] = set()


class CommitHistory(Struct):
    """A commit, merged from every session that mentions it."""

    sha: str
    subject: str | None = None
    t_ms: int | None = None
    #: The run that made the commit comes first.
    runs: list[RunLink] = []
    #: Whether no session found the commit in its checkout.
    is_absent: bool = True
    #: The SHAs of the commits that this one amended or rebased.
    replaces: list[str] = []


class PullRequestHistory(Struct):
    """A pull request, merged from its review and from every session that mentions it."""

    url: str | None
    number: int | None
    project: str
    title: str | None = None
    t_ms: int | None = None
    runs: list[RunLink] = []
    review: ReviewLink | None = None


def build_project_history(
    sessions: Iterable[tuple[PublishedSession, DocumentDetails]], zone: tzinfo
) -> tuple[list[FileHistory], list[CommitHistory]]:
    """Return the files of `sessions`, most often written first, and their commits, newest first.

    The dates in link labels are in the time zone `zone`.
    """
    files: dict[str, FileHistory] = defaultdict(FileHistory)
    commits_by_short_sha: dict[str, list[CommitHistory]] = defaultdict(list)
    for session, details in sessions:
        label = _format_run_label(session, zone)
        for file_link in details.files:
            file = files[file_link.path]
            file.path = file_link.path
            ordinals = filter(None, {get_day_ordinal(time_ms, zone) for time_ms in file_link.times_ms})
            file.dates.update(date.fromordinal(ordinal).isoformat() for ordinal in ordinals)
            links = file.writers if file_link.writes else file.readers
            links.append(RunLink(label, f"{session.page}#{file_link.anchor}", session.thread))
        for commit in details.commits:
            history = _merge_commit(commits_by_short_sha[commit.sha[:SHORT_SHA_LENGTH]], commit)
            history.runs.append(RunLink(label, f"{session.page}#{commit.anchor}", session.thread, commit.role))
    for file in files.values():
        file.writers = _deduplicate_by_thread(file.writers)
        file.readers = _deduplicate_by_thread(file.readers, excluded_links=file.writers)
    sorted_files = sorted(files.values(), key=lambda file: (-len(file.writers), -len(file.readers), file.path))
    commits = [commit for candidates in commits_by_short_sha.values() for commit in candidates]
    return sorted_files, _fold_replaced_commits(commits)


def collect_pull_requests(
    sessions: Sequence[PublishedSession], reviews: Iterable[ReviewLink], zone: tzinfo
) -> list[PullRequestHistory]:
    """Return the pull requests among `reviews`, newest first, each with links to its `sessions` dated in `zone`."""
    sessions_by_id = {session.entry.session_id: session for session in sessions}

    def link_run(session: PublishedSession, span: int | None) -> RunLink:
        href = session.href if span is None else f"{session.page}#trace:{span}"
        return RunLink(_format_run_label(session, zone), href, session.thread)

    histories = []
    for review in reviews:
        entry = review.entry
        if entry.number is not None:
            runs = _deduplicate_by_thread(
                [link_run(sessions_by_id[name], span) for name, span in entry.sessions.items()]
            )
            histories.append(
                PullRequestHistory(entry.url, entry.number, review.project, entry.title, entry.t_ms, runs, review)
            )
    # A link whose URL has no number has no review.
    histories += (
        PullRequestHistory(link.url, None, session.entry.project, link.title, link.t_ms, [link_run(session, link.span)])
        for session in sessions
        for link in session.entry.metadata.pull_requests
        if link.number is None
    )
    return sorted(histories, key=lambda history: (-(history.t_ms or 0), history.url or ""))


def _format_run_label(session: PublishedSession, zone: tzinfo) -> str:
    title = collapse_to_line(session.title, 60)
    start_ms = session.entry.start_ms
    return f"{format_timestamp(start_ms, zone, '%Y-%m-%d')} {title}" if start_ms else title


def _deduplicate_by_thread(links: list[RunLink], excluded_links: Sequence[RunLink] = ()) -> list[RunLink]:
    """Return the first of `links` for each thread that has none of `excluded_links`."""
    excluded_threads = {link.thread for link in excluded_links}
    first_links: dict[str, RunLink] = {}
    for link in links:
        if link.thread not in excluded_threads:
            first_links.setdefault(link.thread, link)
    return list(first_links.values())


def _fold_replaced_commits(commits: list[CommitHistory]) -> list[CommitHistory]:
    """Merge each commit that another session amended or rebased into its successor. Return the rest, newest first."""
    successors = {
        sha[:SHORT_SHA_LENGTH]: commit
        for commit in commits
        for sha in commit.replaces
        if sha[:SHORT_SHA_LENGTH] != commit.sha[:SHORT_SHA_LENGTH]
    }
    current_commits = []
    for commit in sorted(commits, key=lambda commit: commit.t_ms or 0):
        if successor := successors.get(commit.sha[:SHORT_SHA_LENGTH]):
            successor.runs += commit.runs
            successor.replaces = list(dict.fromkeys([*commit.replaces, *successor.replaces]))
        else:
            current_commits.append(commit)
    for commit in current_commits:
        commit.runs = _deduplicate_by_thread(sorted(commit.runs, key=lambda link: link.role != "made"))
    return sorted(current_commits, key=lambda commit: (-(commit.t_ms or 0), commit.sha))


def _merge_commit(candidates: list[CommitHistory], commit: CommitLink) -> CommitHistory:
    """Merge `commit` into the one of `candidates` with the same SHA, appending a new one if there is none.

    SHAs are compared by prefix, because one session may have only the abbreviation that git printed.
    """
    history = next((other for other in candidates if other.sha.startswith(commit.sha[: len(other.sha)])), None)
    if history is None:
        history = CommitHistory(commit.sha)
        candidates.append(history)
    history.sha = max(history.sha, commit.sha, key=len)
    history.subject = history.subject or commit.subject
    history.t_ms = history.t_ms or commit.t_ms
    history.is_absent &= commit.is_absent
    history.replaces = list(dict.fromkeys([*history.replaces, *commit.replaces]))
    return history
