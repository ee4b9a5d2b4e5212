"""`Run`: the one view of a report that every page, export and command reads."""

import re
from collections import Counter, defaultdict
from functools import cached_property

from ..common.timestamps import ActivityEvent, compute_active_time, get_time_range
from ..config.settings import Settings
from ..parsers.git_urls import parse_pull_request_repository, parse_repository_url
from ..schema.bundle import Bundle
from ..schema.document import Document
from ..schema.report import Report, Span
from .checks import RunChecks
from .commits import RunCommit, RunCommits, collect_commits
from .costs import RunCosts, count_tokens
from .edits import FileEdit, LineDelta
from .files import UsedFile, collect_used_files
from .net_changes import compute_net_changes
from .pull_requests import collect_pull_requests
from .records import RunPullRequest
from .responses import CallCost, LinkedResponse, compute_call_costs, link_responses
from .spans import SpanIndex
from .summary import RunSummary, summarize_bundle
from .titles import choose_title, find_task_prompt
from .turns import Turn, TurnIndex, iter_activity_events
from .waste import WasteCase, WasteDetector
from .writes import ResolvedWrite, is_outside_project, resolve_writes, sum_known_lines

_VERSION_SUFFIX = re.compile(r" v?\d\S*$")


class Run(SpanIndex):
    """All data derived from `report`, each part computed once, on first access.

    `settings` supplies the prices, the time zone and the repository URLs.
    """

    def __init__(self, report: Report, settings: Settings | None = None) -> None:
        super().__init__(report)
        self.settings = settings or Settings()

    @cached_property
    def summary(self) -> RunSummary:
        """The title and the totals."""
        return _summarize_run(self)

    @cached_property
    def activity_events(self) -> list[ActivityEvent]:
        """The events from which the active time is computed."""
        return list(iter_activity_events(self, self.ordered_spans, self.messages, self.responses))

    @cached_property
    def time_range(self) -> tuple[int | None, int | None]:
        """The first and the last time of the run, in milliseconds, or None if it has no plausible time."""
        timestamps = [time_ms for time_ms, _ in self.activity_events] + [span.end_ms for span in self.spans.values()]
        for lane in self.report.phases.lanes if self.report.phases else ():
            timestamps += [time_ms for phase in lane.spans for time_ms in (phase.start_ms, phase.end_ms)]
        # A run that crashed before its first step has only notices.
        return get_time_range(timestamps or [message.t_ms for message in self.messages])

    @cached_property
    def costs(self) -> RunCosts:
        """The cost of the run and of each response."""
        recorded_usd = self.report.runshelf.cost_usd if self.report.runshelf else None
        return RunCosts(
            self.responses,
            recorded_usd,
            self.settings,
            has_incomplete_tokens=self.has_incomplete_tokens,
            floor=self.cost_floor,
        )

    @cached_property
    def linked_responses(self) -> list[LinkedResponse]:
        """Each response with its parent, time range and calls, grouped by agent."""
        return link_responses(self, self.find_delegation)

    @cached_property
    def call_costs(self) -> dict[int, CallCost]:
        """The cost and time of each call, by span ID."""
        return compute_call_costs(self, self.costs, self.linked_responses)

    @cached_property
    def waste(self) -> list[WasteCase]:
        """The requests, compactions and calls that match one of `WASTE_RULES`."""
        return WasteDetector(self, self.costs, self.linked_responses, self.call_costs, self.changes).find_cases()

    @cached_property
    def repository(self) -> str | None:
        """The repository's web URL: from `[repositories]`, else the checkout's origin, else a pull request."""
        origin = self.report.runshelf.repository if self.report.runshelf else None
        candidates = [
            self.settings.repositories.get(self.report.project.name),
            parse_repository_url(origin),
            *(parse_pull_request_repository(pull_request.url) for pull_request in self.pull_requests),
        ]
        return next(filter(None, candidates), None)

    @cached_property
    def task(self) -> Span | None:
        """The prompt that started the work."""
        return find_task_prompt(self)

    @cached_property
    def changes(self) -> list[ResolvedWrite]:
        """The writes that took effect, one for each file of each call."""
        return resolve_writes(self)

    @cached_property
    def files(self) -> dict[str, UsedFile]:
        """The files that were read or written, by path."""
        return collect_used_files(self, self.changes, self.net_changes)

    @cached_property
    def net_changes(self) -> dict[str, FileEdit | None]:
        """The net change of each written file, by path. None if it cannot be reconstructed."""
        return compute_net_changes(self, self.changes)

    @cached_property
    def checks(self) -> RunChecks:
        """The results of tests, linters, type checkers and compilers."""
        return RunChecks(self, self.changes)

    @property
    def commits(self) -> tuple[RunCommit, ...]:
        """The commits, oldest first. A replaced commit appears only in its successor's `replaces`."""
        return self._commits.identified

    @property
    def unidentified_commit_count(self) -> int:
        """The number of commits that were created with an unknown SHA, and so are not in `commits`."""
        return self._commits.unidentified_count

    @cached_property
    def pull_requests(self) -> tuple[RunPullRequest, ...]:
        """The pull requests, oldest first."""
        return collect_pull_requests(self, self.commits)

    @property
    def turns(self) -> list[Turn]:
        """The turns, in chronological order."""
        return self._turn_index.turns

    def get_turn(self, span: Span) -> Turn:
        """Return the turn that contains `span`."""
        return self._turn_index.turns_by_span[span.i]

    def get_line_delta(self, span: Span) -> LineDelta:
        """Return the added and removed lines that the call `span` contributes to `summary`."""
        return sum_known_lines(change for change in self._changes_by_span.get(span.i, ()) if not change.is_outside)

    def get_written_paths(self, span: Span) -> list[str]:
        """Return the path of each write that the call `span` made."""
        return [change.write.file for change in self._changes_by_span.get(span.i, ())]

    def find_delegation(self, agent: str, time_ms: int) -> Span | None:
        """Return the call that most recently started or resumed `agent` as of `time_ms`."""
        return self._turn_index.find_delegation(agent, time_ms)

    def with_truncated_report(self, report: Report) -> Run:
        """Return the run of `report`, a truncated copy of `self.report`, with this run's summary, turns and costs."""
        run = Run(report, self.settings)
        run.summary = self.summary
        run.pull_requests = self.pull_requests
        run.responses = self.responses
        run.costs = self.costs
        run.checks = self.checks
        run._commits = self._commits
        run._turn_index = self._turn_index
        return run

    @cached_property
    def _changes_by_span(self) -> dict[int, list[ResolvedWrite]]:
        changes_by_span = defaultdict(list)
        for change in self.changes:
            if change.span:
                changes_by_span[change.span.i].append(change)
        return changes_by_span

    @cached_property
    def _commits(self) -> RunCommits:
        return collect_commits(self)

    @cached_property
    def _turn_index(self) -> TurnIndex:
        return TurnIndex(self, self.changes, self.commits)


DocumentView = Run | Bundle


def build_view(document: Document, settings: Settings) -> DocumentView:
    """Return a `Run` for a report, or the model of a bundle. Build it once, and pass it to every page and export."""
    return Run(document.model, settings) if isinstance(document.model, Report) else document.model


def get_summary(view: DocumentView) -> RunSummary:
    """Return the summary of `view`, which is a run or a bundle."""
    return view.summary if isinstance(view, Run) else summarize_bundle(view)


def _summarize_run(run: Run) -> RunSummary:
    report, extras = run.report, run.report.runshelf

    start_ms, end_ms = run.time_range
    logged_elapsed_ms = end_ms - start_ms if start_ms and end_ms and (run.has_times or end_ms > start_ms) else None

    status_counts = Counter(run.get_status(span) for span in run.calls)
    has_no_results = bool(run.calls) and status_counts["unrecorded"] == len(run.calls)
    truncated_call_count = max(report.totals.spans - len(run.spans), 0) if report.truncated else 0

    project_writes = [change for change in run.changes if not change.is_outside]
    has_diffs = "diffs" not in report.truncated and any(change.edit for change in project_writes)
    are_lines_known = not project_writes or has_diffs or any(change.lines for change in project_writes)
    added, removed = sum_known_lines(project_writes) if are_lines_known else (None, None)
    net_added, net_removed = _sum_net_lines(run)

    missing_agents = {span.child_agent or f"#{span.i}" for span in run.missing_logs}
    missing_call_counts = [run.extras[span.i].missing_calls for span in run.missing_logs]
    are_missing_calls_known = bool(missing_call_counts) and None not in missing_call_counts

    tokens, cost = count_tokens(run.responses), run.costs.total
    return RunSummary(
        title=choose_title(run, run.task, run.pull_requests, run.commits),
        project=report.project.name,
        start_ms=start_ms,
        end_ms=end_ms,
        duration_ms=compute_active_time(run.activity_events) if run.has_times else None,
        elapsed_ms=(extras.elapsed_ms if extras else None) or logged_elapsed_ms,
        calls=len(run.calls) + truncated_call_count,
        failures=None if has_no_results else status_counts["failed"],
        rejections=status_counts["rejected"] + status_counts["denied"],
        cancellations=status_counts["cancelled"],
        prompts=len(run.prompts),
        agents=len(run.working_agents | missing_agents),
        missing_logs=len(run.missing_logs),
        missing_calls=sum(filter(None, missing_call_counts)) if are_missing_calls_known else None,
        added=added,
        removed=removed,
        net_added=net_added,
        net_removed=net_removed,
        files_written=tuple(sorted({change.write.file for change in project_writes})),
        files_outside=tuple(sorted({change.write.file for change in run.changes if change.is_outside})),
        tokens=tokens,
        total_tokens=tokens.total if tokens else None,
        cost_usd=cost.usd if cost else None,
        cost_is_estimate=bool(cost and cost.is_estimate),
        lower_bounds=_find_lower_bounds(run, status_counts),
        models=tuple(dict.fromkeys(response.model for response in run.responses if response.model)),
        commits=run.commits,
        pull_requests=run.pull_requests,
        check_status=run.checks.state.status,
        client=_VERSION_SUFFIX.sub("", extras.client) if extras and extras.client else None,
        branch=extras.branch if extras else None,
        repository=run.repository,
        labels=extras.labels if extras else {},
        outcome=extras.outcome if extras else None,
    )


def _sum_net_lines(run: Run) -> LineDelta | tuple[None, None]:
    """Return the net lines added to and removed from the project's files, unless those of one file are unknown."""
    deltas = [net and net.lines for path, net in run.net_changes.items() if not is_outside_project(path)]
    known_deltas = [delta for delta in deltas if isinstance(delta, tuple)]
    if len(known_deltas) < len(deltas):
        return None, None
    return sum(added for added, _ in known_deltas), sum(removed for _, removed in known_deltas)


def _find_lower_bounds(run: Run, status_counts: Counter[str]) -> tuple[str, ...]:
    """Return the names of the summary's metrics whose true value may be higher."""
    truncated = run.report.truncated
    has_unknown_writes = "edits" in run.gaps or any(effect.has_unknown_writes for effect in run.shell_effects.values())
    has_unmarked_failures = "failures" in run.gaps or "script_failures" in run.gaps
    is_lower_bound = {
        "calls": "calls" in run.gaps,
        "failures": status_counts["unrecorded"] > 0 or "other_spans" in truncated or has_unmarked_failures,
        "lines": has_unknown_writes or any(not change.is_exact for change in run.changes if not change.is_outside),
        "files": has_unknown_writes,
        "commits": run.unidentified_commit_count > 0 or (not run.has_checkout and "output" in truncated),
        "tokens": run.has_incomplete_tokens,
    }
    # A cost that the client recorded for the whole session includes the subagents whose logs are missing.
    if run.report.runshelf is None or run.report.runshelf.cost_usd is None:
        is_lower_bound["cost"] = run.costs.total is not None and run.costs.total.is_lower_bound
    # A missing subagent log makes every metric a lower bound, except those that the client's running total includes.
    floor = run.cost_floor
    is_usage_recorded = floor and all(
        floor.covers_time(log.start_ms) and floor.covers_time(log.end_ms) for log in run.missing_logs
    )
    recorded_metrics = ("tokens", "cost") if is_usage_recorded else ()
    return tuple(
        metric
        for metric in is_lower_bound
        if is_lower_bound[metric] or (run.missing_logs and metric not in recorded_metrics)
    )
