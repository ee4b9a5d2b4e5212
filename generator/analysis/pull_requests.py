"""A run's pull requests: those that it opened or committed to, and those that its client linked to it."""

from collections.abc import Sequence

from msgspec import Struct, structs

from ..common.timestamps import MAX_TIMESTAMP_MS
from ..parsers.git_urls import parse_pull_request_number
from ..parsers.pull_requests import (
    ParsedPullRequest,
    can_describe_pull_request,
    is_creation_request,
    parse_creation_commands,
    parse_printed_pull_requests,
)
from ..schema.report import Span
from .commits import RunCommit
from .records import RunPullRequest
from .spans import SpanIndex

#: If a call opens a pull request without printing its URL, this many later calls can supply it.
_MAX_RESULT_DELAY_CALLS = 5


class _PendingCreation(Struct):
    """A call that asked for a pull request and printed no URL, as when its command was still running."""

    span: Span
    request: ParsedPullRequest
    remaining_calls: int = _MAX_RESULT_DELAY_CALLS


def collect_pull_requests(run: SpanIndex, commits: Sequence[RunCommit]) -> tuple[RunPullRequest, ...]:
    """Return the pull requests of `run`, which has `commits`, oldest first."""
    collector = _PullRequestCollector(run)
    for span in run.calls:
        collector.add_call(span)

    stored_links = run.report.runshelf.pull_requests if run.report.runshelf else []
    # Reversed, so that the first link to a URL takes precedence.
    link_times = {link.url: link.t_ms for link in reversed(stored_links)}
    made_shas = tuple(old.sha for commit in commits for old in (*commit.replaces, commit) if old.span is not None)
    pull_requests = []
    for url in dict.fromkeys([*link_times, *collector.pull_requests]):
        link = collector.pull_requests.get(url) or RunPullRequest(url, parse_pull_request_number(url))
        if link.span is None and url in link_times:
            link = structs.replace(link, t_ms=link_times[url])
        is_own = link.span is not None or url in link_times or any(sha.startswith(made_shas) for sha in link.shas)
        if is_own and url.startswith(("https://", "http://")):
            pull_requests.append(link)
    return tuple(sorted(pull_requests, key=lambda link: (link.t_ms or MAX_TIMESTAMP_MS, link.url)))


class _PullRequestCollector:
    """Collects, by URL, the `pull_requests` that the calls of `run` print."""

    def __init__(self, run: SpanIndex) -> None:
        self._run = run
        self.pull_requests: dict[str, RunPullRequest] = {}
        self._pending_by_agent: dict[str, _PendingCreation] = {}

    def add_call(self, span: Span) -> None:
        command = self._run.extras[span.i].command or ""
        # The name of a script lists the tools that it calls.
        tool_name = span.tool if command else f"{span.tool} {span.name}"
        is_query = can_describe_pull_request(tool_name, command)
        pending = self._pending_by_agent.pop(span.agent, None)
        if not (is_query or pending):
            return
        printed = list(parse_printed_pull_requests(self._run.get_output(span)))
        if is_query and (requests := parse_creation_commands(command)):
            pending = self._add_creation(span, requests, [item for item in printed if item.is_bare_url])
        elif is_query and is_creation_request(tool_name, command):
            arguments = {argument.key: argument.value for argument in span.args}
            request = ParsedPullRequest(title=arguments.get("title"), branch=arguments.get("head"))
            pending = self._add_creation(span, [request], [item for item in printed if self._is_new(item)])
        elif pending:
            pending.remaining_calls -= 1
            if result := next((item for item in printed if self._is_result(item, pending, command)), None):
                pending = self._add_creation(pending.span, [pending.request], [result])
        if pending and pending.remaining_calls:
            self._pending_by_agent[span.agent] = pending
        for item in printed:
            self._add_details(span, item)

    def _add_creation(
        self, span: Span, requests: list[ParsedPullRequest], results: list[ParsedPullRequest]
    ) -> _PendingCreation | None:
        """Record that the call `span` opened `results`. Without any, return the call if its result can follow."""
        numbers_by_url = {result.url: result.number for result in results if result.url}
        if not numbers_by_url:
            return _PendingCreation(span, requests[-1]) if self._run.has_taken_effect(span) else None
        if len(requests) != len(numbers_by_url):
            # As in a loop, it is unknown which request gave which URL.
            requests = [ParsedPullRequest()] * len(numbers_by_url)
        for request, (url, number) in zip(requests, numbers_by_url.items(), strict=True):
            if url not in self.pull_requests or self.pull_requests[url].span is None:
                end_ms = self._run.subtree_end_ms[span.i]
                self.pull_requests[url] = RunPullRequest(url, number, request.title, end_ms, span.i, request.branch)
        return None

    def _add_details(self, span: Span, item: ParsedPullRequest) -> None:
        link = self._find_link(item)
        if link is None and item.url:
            link = RunPullRequest(item.url, item.number, t_ms=span.start_ms)
        if link:
            shas = tuple(dict.fromkeys([*link.shas, *item.shas]))
            title, branch = item.title or link.title, item.branch or link.branch
            self.pull_requests[link.url] = structs.replace(link, title=title, branch=branch, shas=shas)

    def _find_link(self, item: ParsedPullRequest) -> RunPullRequest | None:
        """Return the known pull request that `item` describes. A number alone may be one of another repository."""
        if item.url:
            return self.pull_requests.get(item.url)
        field_values = {item.title, item.branch, *item.shas} - {None}
        same_number = (link for link in self.pull_requests.values() if link.number == item.number)
        return next((link for link in same_number if field_values & {link.title, link.branch, *link.shas}), None)

    def _is_new(self, item: ParsedPullRequest) -> bool:
        return item.url is not None and item.url not in self.pull_requests

    def _is_result(self, item: ParsedPullRequest, pending: _PendingCreation, command: str) -> bool:
        """Return whether `item`, which a later call with `command` printed, is what `pending` opened."""
        if not self._is_new(item):
            return False
        if item.is_bare_url:
            # `gh pr edit 12` also prints a URL.
            return f" {item.number}" not in command and f"/{item.number}" not in command
        arguments = [self._run.extras[pending.span.i].command or "", *(item.value for item in pending.span.args)]
        return item.branch is not None and any(item.branch in argument for argument in arguments)
