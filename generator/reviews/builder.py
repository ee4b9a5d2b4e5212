"""Building the reviews of one project from its published sessions and its stored changes."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cache, cached_property

from ..analysis.titles import make_excerpt
from ..catalog.catalog import Catalog
from ..catalog.parts import LOGGED_DIFFS, CheckSummary
from ..catalog.sessions import PublishedSession
from ..common.timestamps import MAX_CLOCK_SKEW_MS
from ..parsers.git_urls import build_commit_url, build_pull_request_url, parse_pull_request_repository
from ..schema.change import ChangeCommit, ChangedFile, StoredChange
from ..schema.extras import Content
from .grouping import ChangeGroup, ChangeGrouping, RunWork, WorkWrite
from .lines import LineAttributor
from .model import ChangeState, Review, ReviewFile, ReviewSession, ReviewTurn, ReviewWrite

_MAX_REPLY_LENGTH = 400
#: The report pages already have the logged diffs, so a review repeats at most this many of their lines.
_MAX_LOGGED_LINES = 500
#: A write that no commit is known to contain is looked for in the changes that were committed this soon after it.
_MAX_COMMIT_DELAY_MS = 30 * 24 * 3600 * 1000
#: A change that was authored this long after a run's writes may be someone else's version of the same edit.
_MIN_COINCIDENCE_DELAY_MS = 12 * 3600 * 1000
#: This many traced lines are never a coincidence.
_MIN_CONCLUSIVE_LINES = 10


class ReviewBuilder:
    """The reviews of one project of `catalog`, given its `sessions`, their `runs` and the `stored` changes by name."""

    def __init__(
        self,
        catalog: Catalog,
        sessions: Sequence[PublishedSession],
        runs: Sequence[RunWork],
        stored: dict[str, StoredChange],
        exclusive_name: str | None = None,
    ) -> None:
        """`exclusive_name` is passed to `ChangeGrouping`."""
        self._catalog = catalog
        self._project = sessions[0].entry.project
        self._sessions = {session.entry.session_id: session for session in sessions}
        self._are_diffs_dropped = "diffs" in catalog.settings.screen.drop
        origin = next((change.repository for change in stored.values() if change.repository), None)
        self._repository = catalog.settings.repositories.get(self._project) or origin
        self.grouping = ChangeGrouping(runs, stored, origin or self._repository, exclusive_name)
        self._attributors: dict[int, LineAttributor] = {}
        self._read_logged_diffs = cache(lambda session_id: catalog.read_part(LOGGED_DIFFS, self._sessions[session_id]))
        self._link_writes_by_lines()
        self._unlink_coincidental_writes()
        self.grouping.link_preceding_turns()
        #: By name, the changes that have a review.
        self.groups = self.grouping.select_published_groups()

    def build_review(self, group: ChangeGroup) -> Review:
        """Return the review of `group`, one of the changes of `grouping`."""
        work_turns = sorted(group.turns, key=lambda turn: (turn.record.start_ms, turn.run.session_id))
        turn_indexes = {turn: index for index, turn in enumerate(work_turns)}
        turns = [ReviewTurn(self._describe(turn.run), turn.record, turn.compute_share(group)) for turn in work_turns]
        work_writes = sorted(
            group.writes, key=lambda write: (write.record.context.t_ms, write.record.context.span or 0)
        )
        writes = [_build_write(write, turn_indexes[write.turn]) for write in work_writes]
        files = self._build_files(group, {write: index for index, write in enumerate(work_writes)})
        for file in files:
            for origin in file.origins:
                if origin is not None:
                    turns[writes[origin].turn_index].line_count += 1

        stored, link = group.stored, group.pull_requests[0].link if group.pull_requests else None
        commits = stored.commits if stored else _list_logged_commits(group)
        repository = (link and parse_pull_request_repository(link.url)) or self._find_repository(group)
        commit_urls = _build_commit_urls(group, repository, commits)
        state: ChangeState = "logged" if stored is None else "merged" if stored.is_merged else "unmerged"
        logged_title = group.logged_title or next((commit.subject for commit in commits if commit.subject), None)
        cost_usd, is_cost_lower_bound = _sum_cost(turns)
        runs = dict.fromkeys([*(turn.run for turn in work_turns), *group.runs])
        return Review(
            name=group.name,
            project=self._project,
            title=stored.title if stored else logged_title or f"From “{self._describe(group.runs[0]).title}”",
            number=group.number,
            url=link.url if link else _build_url(group, repository, commits, commit_urls),
            repository=repository,
            state=state,
            is_external=group.is_external,
            t_ms=(commits[-1].t_ms if commits else None) or (link.t_ms if link else None),
            parent=stored.parent if stored else None,
            head=stored.head if stored else None,
            commits=commits,
            commit_urls=commit_urls,
            shas=sorted(group.shas),
            sessions=list(map(self._describe, runs)),
            turns=turns,
            writes=writes,
            files=files,
            checks=work_writes[-1].record.checks if work_writes else CheckSummary(),
            last_edit_turn_index=writes[-1].turn_index if writes else None,
            cost_usd=cost_usd,
            is_cost_lower_bound=is_cost_lower_bound,
            active_ms=_sum_active_time(turns),
        )

    def iter_attributed_files(self, group: ChangeGroup) -> Iterator[tuple[ChangedFile, list[WorkWrite | None]]]:
        """Yield each stored file of `group` whose diff may be shown, with the write of each added line."""
        writes_by_path = _group_by_path(group.writes)
        sole_author = group.find_sole_author()
        for file in group.stored.files if group.stored and not self._are_diffs_dropped else ():
            if file.content and (writes := _select_writes(writes_by_path, file)):
                yield file, self._get_attributor(file.content).attribute(writes, sole_author)

    @cached_property
    def _writes_by_path(self) -> dict[str | None, list[WorkWrite]]:
        return _group_by_path(self.grouping.writes)

    def _link_writes_by_lines(self) -> None:
        """Add each write that is in no stored change to the first one whose diff has its lines.

        This finds the writes of a session that was imported before they were committed, amended or squashed.
        """
        changes = [(group.stored, group) for group in self.grouping.groups.values() if group.stored]
        for change, group in sorted(changes, key=lambda item: (item[0].commits[-1].t_ms or 0, item[1].name)):
            end_ms = (change.commits[-1].t_ms or 0) + MAX_CLOCK_SKEW_MS
            start_ms = group.authored_ms - _MAX_COMMIT_DELAY_MS
            for file in change.files:
                for write in _select_writes(self._writes_by_path, file):
                    # A range can be an amended version of a branch that was stored.
                    is_range = group is self.grouping.exclusive_group
                    is_placed = any(other.stored and (other.stored.is_merged or not is_range) for other in write.groups)
                    is_candidate = not is_placed and start_ms <= write.record.context.t_ms <= end_ms
                    if is_candidate and file.content and self._get_attributor(file.content).contains(write):
                        group.move_write(write)

    def _unlink_coincidental_writes(self) -> None:
        """Remove each run from the changes that merely repeat a small part of what it wrote long before.

        An edit that was abandoned or squashed away can match someone else's later commit, above all a deletion.
        """
        for group in self.grouping.groups.values():
            for run in dict.fromkeys(write.turn.run for write in group.writes):
                if group.stored and not group.is_submitted_by(run) and self._is_coincidence(group, run):
                    group.remove_run(run)

    def _is_coincidence(self, group: ChangeGroup, run: RunWork) -> bool:
        """Return whether `group` is much later than the writes of `run` in it, and has few of their turns' lines."""
        writes = [write for write in group.writes if write.turn.run is run]
        delay_ms = group.authored_ms - max(write.record.context.t_ms for write in writes)
        turn_write_count = sum(len(turn.writes) for turn in {write.turn for write in writes})
        if delay_ms < _MIN_COINCIDENCE_DELAY_MS or 2 * len(writes) > turn_write_count:
            return False
        traced_count = added_count = 0
        writes_by_path = _group_by_path(writes)
        for file in group.stored.files if group.stored else ():
            if file_writes := _select_writes(writes_by_path, file):
                if file.content is None and file.added:
                    return False
                origins = self._get_attributor(file.content).attribute(file_writes) if file.content else []
                traced_count += len(origins) - origins.count(None)
                added_count += len(origins)
        return traced_count < _MIN_CONCLUSIVE_LINES and 2 * traced_count <= added_count

    def _get_attributor(self, content: Content) -> LineAttributor:
        if id(content) not in self._attributors:
            self._attributors[id(content)] = LineAttributor(content)
        return self._attributors[id(content)]

    def _describe(self, run: RunWork) -> ReviewSession:
        session = self._sessions[run.session_id]
        return ReviewSession(run.session_id, session.title, session.page)

    def _find_repository(self, group: ChangeGroup) -> str | None:
        urls = (self._sessions[run.session_id].entry.metadata.repository for run in group.runs)
        return self._repository or next(filter(None, urls), None)

    def _build_files(self, group: ChangeGroup, write_indexes: dict[WorkWrite, int]) -> list[ReviewFile]:
        writes_by_path = _group_by_path(list(write_indexes))
        if group.stored:
            files = [_build_stored_file(file) for file in group.stored.files]
            files_by_path = {file.path: file for file in files}
            for changed_file, origins in self.iter_attributed_files(group):
                file = files_by_path[changed_file.path]
                file.content = changed_file.content
                file.origins = [write_indexes[origin] if origin else None for origin in origins]
        else:
            files = self._build_logged_files(writes_by_path, write_indexes)
        for file in files:
            writes = _select_writes(writes_by_path, file)
            file.write_indexes = sorted(write_indexes[write] for write in writes)
            file.unread_write_index = next((write_indexes[write] for write in writes if write.record.is_unread), None)
            if not writes or file.content or not (file.added or file.removed or group.stored is None):
                file.omission = None
            elif self._are_diffs_dropped:
                file.omission = "dropped"
            else:
                file.omission = file.omission or "missing"
        return files

    def _build_logged_files(
        self, writes_by_path: dict[str | None, list[WorkWrite]], write_indexes: dict[WorkWrite, int]
    ) -> list[ReviewFile]:
        """Return a file for each written path, whose diff is the hunks of its writes in order."""
        files = []
        remaining_lines = _MAX_LOGGED_LINES
        for path in sorted(filter(None, writes_by_path)):
            writes = writes_by_path[path]
            file = ReviewFile(path, None, None)
            if all(write.record.lines for write in writes):
                file.added, file.removed = map(sum, zip(*(write.record.lines or () for write in writes), strict=True))
            diffs = [(write, diff) for write in writes if (diff := self._find_logged_diff(write))]
            hunks = [hunk for _, diff in diffs for hunk in diff.hunks]
            line_count = sum(len(hunk.lines) for hunk in hunks)
            if line_count > remaining_lines:
                file.omission = "oversized"
            elif hunks:
                remaining_lines -= line_count
                file.content = Content("change", hunks=hunks, exact=all(diff.exact for _, diff in diffs))
                for write, diff in diffs:
                    file.origins += [
                        write_indexes[write] for hunk in diff.hunks for sign, _ in hunk.lines if sign == "+"
                    ]
            files.append(file)
        return files

    def _find_logged_diff(self, write: WorkWrite) -> Content | None:
        session_id, span_id = write.turn.run.session_id, write.record.context.span
        if span_id is None or not self._sessions[session_id].entry.metadata.commits:
            return None
        return self._read_logged_diffs(session_id).get(write.path, {}).get(span_id)


def _sum_cost(turns: list[ReviewTurn]) -> tuple[float | None, bool]:
    """Return the cost of the shares of `turns`, or None if it is unknown, and whether it is a lower bound."""
    paid_turns = [turn for turn in turns if turn.share]
    costs = [turn.record.cost_usd * turn.share for turn in paid_turns if turn.record.cost_usd is not None]
    is_lower_bound = len(costs) < len(paid_turns) or any(turn.record.is_cost_lower_bound for turn in paid_turns)
    return (sum(costs) if costs else None), is_lower_bound


def _sum_active_time(turns: list[ReviewTurn]) -> int | None:
    durations = [turn.record.active_ms * turn.share for turn in turns if turn.record.active_ms is not None]
    return round(sum(durations)) if durations else None


def _group_by_path(writes: Sequence[WorkWrite]) -> dict[str | None, list[WorkWrite]]:
    writes_by_path: dict[str | None, list[WorkWrite]] = defaultdict(list)
    for write in writes:
        writes_by_path[write.path].append(write)
    return writes_by_path


def _select_writes(
    writes_by_path: dict[str | None, list[WorkWrite]], file: ChangedFile | ReviewFile
) -> list[WorkWrite]:
    return [*writes_by_path.get(file.moved_from, ()), *writes_by_path.get(file.path, ())]


def _build_stored_file(file: ChangedFile) -> ReviewFile:
    omission = "oversized" if file.is_oversized else None
    return ReviewFile(file.path, file.added, file.removed, file.kind, file.moved_from, omission=omission)


def _build_write(write: WorkWrite, turn_index: int) -> ReviewWrite:
    record, context = write.record, write.record.context
    reply_text = context.reply_text and make_excerpt(context.reply_text, _MAX_REPLY_LENGTH)
    return ReviewWrite(
        turn_index, context.span, context.t_ms, reply_text, record.model, record.provider, record.subagent
    )


def _list_logged_commits(group: ChangeGroup) -> list[ChangeCommit]:
    # The commits were added newest first, which gives the order of those without a time.
    commits = [
        ChangeCommit(commit.sha, commit.subject, commit.t_ms) for commit in reversed(group.logged_commits.values())
    ]
    return sorted(commits, key=lambda commit: commit.t_ms or 0)


def _build_commit_urls(group: ChangeGroup, repository: str | None, commits: list[ChangeCommit]) -> dict[str, str]:
    absent_shas = (
        set() if group.stored else {commit.sha for commit in group.logged_commits.values() if commit.is_absent}
    )
    shas = (commit.sha for commit in commits if commit.sha not in absent_shas)
    return {sha: url for sha in shas if (url := build_commit_url(repository, sha))}


def _build_url(
    group: ChangeGroup, repository: str | None, commits: list[ChangeCommit], commit_urls: dict[str, str]
) -> str | None:
    if group.number is not None:
        return build_pull_request_url(repository, group.number)
    return commit_urls.get(commits[0].sha) if len(commits) == 1 else None
