"""Convert a transcript's entries to a report's spans, writes and messages."""

from bisect import bisect_right
from collections import Counter, defaultdict

from ..common.timestamps import format_iso_timestamp
from ..parsers.diffs import join_hunk_side, split_lines
from ..parsers.shell_edits.session import infer_shell_effects
from ..parsers.shell_edits.workspace import ShellEdit
from ..projects.paths import ProjectPaths
from ..projects.shell_paths import ShellRootRecorder, is_external_path
from ..readers.transcript import FileModification, ToolCall, ToolResult, Transcript, TranscriptMessage, UserPrompt
from ..schema.extras import FileChange, Message, SpanExtras
from ..schema.report import Landed, Span, Write
from .contents import (
    build_diff_content,
    build_result_content,
    format_failure_message,
    get_failure_details,
    truncate_content,
)
from .names import build_span


class SpanBuilder:
    """Builds the spans, writes and messages of `transcript` on construction, resolving its paths with `paths`.

    Every entry must already have an ID, an agent and a time. A span's `i` is its index in `spans` and `span_extras`.
    """

    def __init__(self, transcript: Transcript, paths: ProjectPaths) -> None:
        self.spans: list[Span] = []
        self.span_extras: list[SpanExtras] = []
        self.writes: list[Write] = []
        self.messages: list[Message] = []
        #: By the `i` of the call's span.
        self.calls: dict[int, ToolCall] = {}
        #: By the `op` of the write.
        self.changes: dict[str, FileModification] = {}
        self.shell_edits: dict[str, ShellEdit] = {}
        #: See `Extras.shell_roots`.
        self.shell_roots: list[str] = []
        self._transcript = transcript
        self._paths = paths
        self._main_agent = transcript.session_id
        self._last_span_ids_by_agent: dict[str, int] = {}
        self._last_prompt_id: int | None = None
        for entry in transcript.entries:
            match entry:
                case UserPrompt():
                    self._add_prompt(entry)
                case ToolCall():
                    self._add_call(entry)
                case TranscriptMessage():
                    self._add_message(entry)
        self._add_shell_writes()
        self._link_subagent_spans()
        self._mark_missing_logs()

    def _add_span(self, span: Span, extras: SpanExtras) -> None:
        self.spans.append(span)
        self.span_extras.append(extras)
        self._last_span_ids_by_agent[span.agent] = span.i

    def _add_message(self, entry: TranscriptMessage) -> None:
        message = Message(entry.id, entry.kind, entry.agent, entry.t_ms, entry.text.strip())
        message.after = self._last_span_ids_by_agent.get(entry.agent)
        message.sender = entry.sender
        message.images = entry.images
        self.messages.append(message)

    def _add_prompt(self, prompt: UserPrompt) -> None:
        span_id = self._last_prompt_id = len(self.spans)
        name = prompt.text or "(picture)"
        span = Span(span_id, self._main_agent, "prompt", "prompt", name, prompt.t_ms, prompt.t_ms, detail=prompt.text)
        extras = SpanExtras(span_id, prompt.id, abandoned=prompt.abandoned, images=prompt.images)
        extras.paths = list(dict.fromkeys(map(self._paths.to_display_path, prompt.attached_paths)))
        extras.status = "interrupted" if prompt.interrupted else None
        self._add_span(span, extras)

    def _add_call(self, call: ToolCall) -> None:
        span = build_span(len(self.spans), call, self._paths)
        if call.agent == self._main_agent:
            span.parent = self._last_prompt_id
        extras = SpanExtras(span.i, call.id, call.action, command=call.command, syntax=call.syntax)
        extras.paths = list(dict.fromkeys(self._paths.to_display_path(path, call.cwd) for path in call.all_paths))
        if call.command and (cwd := self._paths.to_display_path(call.cwd or ".")) != ".":
            extras.cwd = cwd
        if call.result:
            _apply_result(span, extras, call, call.result)
        elif "results" in self._transcript.gaps:
            span.end_ms = span.start_ms
            extras.status = "unrecorded"
        for index in range(len(call.changes)):
            self._add_change(span, extras, call, index)
        if span.content:
            extras.rest = truncate_content(span.content)
        self.calls[span.i] = call
        self._add_span(span, extras)

    def _add_change(self, span: Span, extras: SpanExtras, call: ToolCall, index: int) -> None:
        """Add `call.changes[index]` to `extras`, and record a write if it was applied to a file in the project."""
        change = call.changes[index]
        is_applied = span.end_ms is not None and not span.error
        diff = build_diff_content(change, is_confirmed=is_applied and call.result is not None)
        path = self._paths.to_display_path(change.path, call.cwd)
        moved_from = change.moved_from and self._paths.to_display_path(change.moved_from, call.cwd)
        # The diff of a call's first file is the span's content.
        if index == 0:
            span.content = diff
        extras.changes.append(FileChange(path, change.kind, moved_from, None if index == 0 else diff))
        if is_applied and self._paths.to_relative(change.path, call.cwd) not in (None, "."):
            self._add_write(span, call.id if index == 0 else f"{call.id}#{index + 1}", path, change)

    def _add_write(self, span: Span, write_id: str, path: str, change: FileModification) -> None:
        timestamp = format_iso_timestamp(span.end_ms or 0)
        landed = Landed("no_repository")
        self.writes.append(Write(write_id, span.agent, span.tool, path, "unknown", landed, timestamp, span=span.i))
        self.changes[write_id] = change

    def _add_shell_writes(self) -> None:
        """Record a write for each project file that a shell command edited, so that a checkout can attribute it."""
        recorder = ShellRootRecorder(self._paths)
        calls = sorted(zip(self.spans, self.span_extras, strict=True), key=lambda call: call[0].start_ms)
        for span_id, effects in infer_shell_effects(calls, recorder.resolve_path).items():
            for index, edit in enumerate(effects.edits, len(self.calls[span_id].changes)):
                if not is_external_path(edit.path):
                    write_id = self.calls[span_id].id + (f"#{index + 1}" if index else "")
                    self._add_write(self.spans[span_id], write_id, edit.path, _build_modification(edit))
                    self.shell_edits[write_id] = edit
        self.shell_roots = sorted(recorder.roots)

    def _link_subagent_spans(self) -> None:
        """Put each span of a subagent under the last earlier call that started or resumed it, or else the first."""
        delegations_by_child: dict[str, list[Span]] = defaultdict(list)
        for span in sorted(self.spans, key=lambda span: span.start_ms):
            if call := self.calls.get(span.i):
                for child in filter(None, (call.child, *call.additional_children)):
                    delegations_by_child[child].append(span)
        for span in self.spans:
            if span.agent != self._main_agent and (delegations := delegations_by_child.get(span.agent)):
                earlier_count = bisect_right(delegations, span.start_ms, key=lambda delegation: delegation.start_ms)
                span.parent = delegations[max(earlier_count - 1, 0)].i

    def _mark_missing_logs(self) -> None:
        """Mark each delegation whose subagent has no log, or fewer calls than the client reported."""
        call_counts = Counter(span.agent for span in self.spans)
        logged_agents = {*call_counts, *(response.agent for response in self._transcript.responses)}
        logged_agents |= {message.agent for message in self.messages if message.kind == "reply"}
        for span_id, call in self.calls.items():
            failed_to_start = self.spans[span_id].error and not call.child
            if call.action != "delegate" or call.additional_children or failed_to_start:
                continue
            missing_count = None
            if call.child_call_count is not None:
                missing_count = call.child_call_count - call_counts[call.child or ""]
            if call.child not in logged_agents or (missing_count or 0) > 0:
                self.span_extras[span_id].log_missing = True
                self.span_extras[span_id].missing_calls = missing_count


def _build_modification(edit: ShellEdit) -> FileModification:
    """Return `edit` as a reader would report it. A partly known diff does not determine the file's text."""
    hunks = edit.content.hunks if edit.content and not edit.is_partial else []
    change = FileModification(edit.path, edit.kind, edit.moved_from, hunks)
    if hunks and edit.kind in ("create", "write"):
        change.hunks, change.after = [], "".join(join_hunk_side(hunk, "+") for hunk in hunks)
    return change


def _apply_result(span: Span, extras: SpanExtras, call: ToolCall, result: ToolResult) -> None:
    span.end_ms = extras.result_ms = max(call.t_ms, result.t_ms)
    span.message = format_failure_message(result)
    span.error = span.message is not None
    extras.status = None if result.status in ("ok", "failed") else result.status
    extras.exit_code = result.exit_code
    extras.answers = list(dict.fromkeys(result.notifications))
    if call.changes:
        # The content of an edit is its diff, so its error text is stored as the last item of `answers`.
        if span.message and (error_text := get_failure_details(result, span.message)):
            extras.answers.append(error_text)
        return
    span.content = build_result_content(result, is_error=span.error)
    extras.images = result.images
    extras.saved = None if result.full_output is None else split_lines(result.full_output)
