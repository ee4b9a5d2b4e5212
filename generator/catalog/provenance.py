"""Extracting the `Provenance` of a run: its writes and commits, each with its prompt and the preceding reply."""

import zlib
from array import array
from bisect import bisect_left, bisect_right
from collections import defaultdict
from typing import TYPE_CHECKING

import msgspec

from ..common.text import strip_mask_numbers, truncate_text
from ..parsers.git_commands import reads_committed_files
from ..schema.extras import Content, Response
from ..schema.report import Span
from .parts import CallContext, Provenance, WriteRecord
from .run_history import add_failures, build_run_history, summarize_checks

if TYPE_CHECKING:
    from ..analysis.commits import RunCommit
    from ..analysis.run import Run
    from ..analysis.writes import ResolvedWrite

_MAX_TEXT_LENGTH = 800
_MAX_ADDED_TEXT_LENGTH = 100_000


def hash_line(line: str) -> int:
    """Return a 32-bit hash of `line` that ignores whitespace and the numbers of masks."""
    return zlib.crc32("".join(strip_mask_numbers(line).split()).encode(errors="replace"))


def build_provenance(run: Run, *, has_details: bool = True) -> Provenance:
    """Return what `runshelf why` and reviews need to know about `run`.

    Without `has_details`, it has no checks, no failures, no unread files and no text of writes.
    """
    builder = _WriteRecordBuilder(run)
    writes_by_path: dict[str, list[WriteRecord]] = defaultdict(list)
    commits: dict[str, CallContext] = {}
    for change in run.changes:
        write = builder.build_record(change)
        if has_details:
            builder.add_details(write, change)
        writes_by_path[change.write.file].append(write)
        for sha in write.commits:
            commits.setdefault(sha, write.context)
    for final_commit in run.commits:
        for commit in (*final_commit.replaces, final_commit):
            if commit.span is not None:
                commits[commit.sha] = builder.build_context(run.spans[commit.span])
    history = build_run_history(run, [write for writes in writes_by_path.values() for write in writes])
    for record in history.commits:
        # Otherwise only a trailer of the commit names the session.
        commits.setdefault(record.sha, builder.build_context(None))
    files = {path: msgspec.Raw(msgspec.json.encode(writes)) for path, writes in writes_by_path.items()}
    if has_details:
        add_failures(run, history)
    return Provenance(files, commits, msgspec.Raw(msgspec.json.encode(history)))


def build_link_provenance(run: Run) -> Provenance:
    """Return the part of the provenance of `run`, compared with a checkout, that joins it to commits and pull requests.

    This is several times as fast as `build_provenance`, because no shell command is analyzed. The writes that shell
    commands made are those that the report lists.
    """
    run.shell_effects = {}
    return build_provenance(run, has_details=False)


def collect_logged_diffs(run: Run) -> dict[str, dict[int, Content]]:
    """Return the diff of each write of `run` to a file of the project, by path and span ID."""
    diffs: dict[str, dict[int, Content]] = defaultdict(dict)
    for change in run.changes:
        if change.span and change.edit and change.edit.content and not change.is_outside:
            diffs[change.write.file][change.span.i] = change.edit.content
    return diffs


class _WriteRecordBuilder:
    """Builds the record of each write of `run`."""

    def __init__(self, run: Run) -> None:
        self._run = run
        self._preceding_replies = _find_preceding_replies(run)
        #: The start time of each call that made a commit, with the final version of that commit.
        self._commit_times = sorted(
            (
                (run.spans[commit.span].start_ms, final_commit)
                for final_commit in run.commits
                for commit in (*final_commit.replaces, final_commit)
                if commit.span is not None
            ),
            key=lambda item: item[0],
        )
        self._responses_by_agent: dict[str, list[Response]] = defaultdict(list)
        for response in sorted(run.responses, key=lambda response: response.t_ms):
            self._responses_by_agent[response.agent].append(response)

    def build_context(self, span: Span | None) -> CallContext:
        if span is None:
            return CallContext(None, self._run.time_range[0] or 0, None, None)
        prompt = self._run.get_turn(span).prompt
        prompt_text = truncate_text(prompt.detail or prompt.name, _MAX_TEXT_LENGTH) if prompt else None
        return CallContext(span.i, span.start_ms, prompt_text, self._preceding_replies.get(span.i))

    def build_record(self, change: ResolvedWrite) -> WriteRecord:
        run, span = self._run, change.span
        line_hashes = map(hash_line, _list_added_lines(change))
        next_commit = self._find_next_commit(span) if span and not change.is_outside else None
        response = self._find_response(span) if span else None
        return WriteRecord(
            context=self.build_context(span),
            commits=change.write.landed.verified_commits,
            line_hashes=array("I", line_hashes).tobytes(),
            turn=run.get_turn(span).number if span and not change.is_outside else None,
            next_commit=next_commit.sha if next_commit else None,
            lines=change.lines,
            model=response.model if response else None,
            provider=run.providers.get(span.agent) if span else None,
            subagent=run.agent_names[span.agent] if span and span.agent != run.report.session_id else None,
            is_partial=change.edit is None or change.edit.is_partial or change.edit.content is None,
            is_whole_file=change.edit is not None and change.edit.kind in ("create", "write"),
        )

    def _find_next_commit(self, span: Span) -> RunCommit | None:
        index = bisect_left(self._commit_times, span.start_ms, key=lambda item: item[0])
        return self._commit_times[index][1] if index < len(self._commit_times) else None

    def _find_response(self, span: Span) -> Response | None:
        """Return the response that requested the call `span`, or else the first one of its agent."""
        responses = self._responses_by_agent.get(span.agent, [])
        index = bisect_right(responses, span.start_ms, key=lambda response: response.t_ms)
        return responses[max(index - 1, 0)] if responses else None

    def add_details(self, record: WriteRecord, change: ResolvedWrite) -> None:
        run, span = self._run, change.span
        file = run.files.get(change.write.file)
        record.is_unread = file is not None and file.changes[0] is change and file.is_written_unread
        state = run.checks.get_write_state(change)
        next_commit = self._find_next_commit(span) if span else None
        # A turn can make the edits of several commits, then check them all, and then commit each.
        if not state.current and span and next_commit and next_commit in run.get_turn(span).commits:
            state = run.checks.get_commit_state(next_commit)
        record.checks = summarize_checks(state)
        added_text = "\n".join(_list_added_lines(change))
        record.added_text = added_text if len(added_text) <= _MAX_ADDED_TEXT_LENGTH else ""
        content = change.edit.content if change.edit else None
        record.has_fragments = content is not None and not content.exact and not record.is_whole_file
        if span and record.is_partial:
            record.is_from_history = reads_committed_files(run.extras[span.i].command or "")


def _list_added_lines(change: ResolvedWrite) -> list[str]:
    hunks = change.edit.content.hunks if change.edit and change.edit.content else []
    return [text for hunk in hunks for sign, text in hunk.lines if sign == "+"]


def _find_preceding_replies(run: Run) -> dict[int, str]:
    """Map the `i` of each call to the last reply that its agent gave before it in the same turn."""
    replies_by_position = {
        (message.agent, message.after): truncate_text(message.text, _MAX_TEXT_LENGTH)
        for message in run.messages
        if message.kind == "reply"
    }
    latest_by_agent = {agent: text for (agent, after), text in replies_by_position.items() if after is None}
    preceding_replies = {}
    for span in run.ordered_spans:
        if span.kind == "prompt":
            latest_by_agent.pop(span.agent, None)
        elif span.agent in latest_by_agent:
            preceding_replies[span.i] = latest_by_agent[span.agent]
        if text := replies_by_position.get((span.agent, span.i)):
            latest_by_agent[span.agent] = text
    return preceding_replies
