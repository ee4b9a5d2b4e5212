"""The rows of the Trace, Conversation, Files and Writes tabs. Their markup is in templates/report/."""

from collections.abc import Callable
from urllib.parse import quote

from markupsafe import Markup
from msgspec import Struct

from ..analysis.conversation import CallGroup, ConversationItem, OrphanAgent, is_prompt_or_reply
from ..analysis.files import DirectoryNode, UnusedFiles, UsedFile
from ..analysis.run import Run
from ..analysis.titles import CallName, get_prompt_label, make_excerpt, split_call_name
from ..analysis.trace_tree import TraceNode
from ..analysis.writes import ResolvedWrite, WriteGroup, sum_lines
from ..common.formatting import format_count, format_duration, format_number, format_timestamp
from ..common.process_pool import can_fork, run_jobs
from ..common.text import strip_ansi_escapes
from ..schema.extras import Message
from ..schema.report import Span
from .bodies import BodyRenderer
from .chunks import EntryStore, RowList
from .environment import format_single_line
from .theme import Theme

#: The diffs of the Writes tab are initially expanded if there are at most this many writes.
_MAX_EXPANDED_WRITES = 12
#: Trace rows are rendered in batches of this size, each of which is one job for a worker process.
_BATCH_SIZE = 800
#: The row of a group of calls names at most this many tools.
_MAX_GROUP_TOOLS = 6
_MAX_PREVIEW_LENGTH = 400


class _SpanState(Struct, frozen=True):
    """What selects the icon and the badges of the trace row of a span."""

    status: str
    is_command: bool
    has_error: bool
    is_abandoned: bool
    is_log_missing: bool
    #: None if the span ran no check.
    check_status: str | None


class RowRenderer:
    """Renders the rows of each tab of `run` into `entries`. `nodes` are the rows of the trace.

    `render_trace` must be called first: the other tabs rely on a trace row's index being its entry index.
    """

    def __init__(self, run: Run, theme: Theme, nodes: list[TraceNode]) -> None:
        self._run = run
        self._theme = theme
        self._nodes = nodes
        self._bodies = BodyRenderer(run, theme)
        self._entries_by_span = {node.span.i: index for index, node in enumerate(nodes) if node.span}
        self._timezone = timezone = theme.settings.get_timezone()
        start_date = format_timestamp(run.summary.start_ms, timezone, "%Y-%m-%d")
        self._show_dates = start_date != format_timestamp(run.summary.end_ms, timezone, "%Y-%m-%d")
        self.entries = EntryStore()

    def render_trace(self, processes: int | None) -> RowList:
        """Return the rows of the Trace tab. A long trace uses up to `processes` worker processes."""
        # Only a forked worker gets the theme and the run without pickling them.
        if not can_fork():
            processes = 1
        # Batches complete in any order. Each is stored as soon as all earlier ones are, which releases its markup.
        completed_batches: dict[int, list[str]] = {}
        next_index = 0
        first_indexes = range(0, len(self._nodes), _BATCH_SIZE)
        for first_index, batch in run_jobs(self._render_trace_batch, first_indexes, processes):
            completed_batches[first_index] = batch
            while next_index in completed_batches:
                for markup in completed_batches.pop(next_index):
                    self.entries.add(markup)
                next_index += _BATCH_SIZE

        rows = RowList()
        for index, node in enumerate(self._nodes):
            is_abandoned = bool(node.span and self._run.extras[node.span.i].abandoned)
            rows.add(node.key, index, node.depth, folded=is_abandoned)
        return rows

    def render_conversation(self, items: list[tuple[ConversationItem, int]]) -> RowList:
        """Return the rows of the Conversation tab for `items`, which are pairs of an item and its depth."""
        rows, macros = RowList(), self._theme.get_cached_macros("report/conversation")
        # The key of a message, as in `#conversation:3`, is its index in the report's messages.
        message_indexes = {id(message): index for index, message in enumerate(self._run.messages)}
        for index, (item, depth) in enumerate(items):
            if isinstance(item, Span) and not is_prompt_or_reply(item):
                rows.add(f"i{item.i}", self._entries_by_span[item.i], depth, folded=True)
            elif isinstance(item, Span):
                is_abandoned = self._run.extras[item.i].abandoned
                day, time = self._format_day_and_time(item.start_ms)
                markup = macros.prompt_row(self._show_dates, is_abandoned, span_id=str(item.i), day=day, time=time)
                entry = self.entries.add(markup)
                rows.add(f"i{item.i}", entry, depth, folded=is_abandoned, borrowed_entry=self._entries_by_span[item.i])
            elif isinstance(item, Message):
                rows.add(str(message_indexes[id(item)]), self.entries.add(self._render_message(item)), depth)
            elif isinstance(item, CallGroup):
                rows.add(f"c{index}", self.entries.add(self._render_call_group(item)), depth, folded=True)
            elif isinstance(item, OrphanAgent):
                entry = self.entries.add(macros.orphan_agent_row(self._run.agent_names.get(item.agent, item.agent)))
                rows.add(f"a{index}", entry, depth, folded=True)
        return rows

    def render_files(self, items: list[tuple[DirectoryNode | UsedFile | UnusedFiles, int]]) -> RowList:
        """Return the rows of the Files tab for `items`, which are pairs of an item and its depth."""
        rows, macros = RowList(), self._theme.get_macros("report/files")
        for index, (item, depth) in enumerate(items):
            if isinstance(item, UsedFile):
                net_diff = Markup(self._bodies.render_edit(item.net, "net", show_path=False) if item.net else "")
                key, markup = quote(item.file.path), macros.file_row(item, self._run, net_diff)
            elif isinstance(item, DirectoryNode):
                key, markup = f"+{index}", macros.directory_row(item)
            else:
                key, markup = f"+{index}", macros.unused_files_row(item.paths)
            rows.add(key, self.entries.add(markup), depth)
        return rows

    def render_writes(
        self, groups: list[WriteGroup], paths: list[str], commit_url: Callable[[str], str | None]
    ) -> RowList:
        """Return the rows of the Writes tab: each of `groups` with its writes, then each of `paths` with its writes."""
        rows, macros = RowList(), self._theme.get_macros("report/writes")
        is_expanded = len(self._run.changes) <= _MAX_EXPANDED_WRITES
        entries_by_write = {id(change): self._render_write(change, is_expanded) for change in self._run.changes}

        for group in groups:
            key = "+".join(quote(commit.sha[:7]) for commit in group.commits) or quote(group.state)
            rows.add(key, self.entries.add(macros.group_row(group, sum_lines(group.changes), commit_url)), 0)
            for change in group.changes:
                entry, call_entry = entries_by_write[id(change)]
                rows.add(quote(change.write.op), entry, 1, borrowed_entry=call_entry)
        for index, path in enumerate(paths):
            file = self._run.files[path]
            rows.add(f"+{index}", self.entries.add(macros.file_heading_row(file, sum_lines(file.changes))), 0)
            for change in file.changes:
                entry, call_entry = entries_by_write[id(change)]
                rows.add(f"+{quote(change.write.op)}", entry, 1, borrowed_entry=call_entry)
        return rows

    def _render_message(self, message: Message) -> str:
        macros = self._theme.get_cached_macros("report/conversation")
        _, time = self._format_day_and_time(message.t_ms)
        body = self._bodies.render_message(message.text, message.images)
        if message.kind == "reply":
            agent = self._run.agent_names.get(message.agent)
            return macros.reply_row(agent == "main", time=time, agent=agent or message.agent, body_html=body)
        is_markdown = message.kind in ("thinking", "summary")
        preview = format_single_line(make_excerpt(message.text, _MAX_PREVIEW_LENGTH) if is_markdown else message.text)
        return macros.message_row(message.kind, time=time, sender=message.sender or "", preview=preview, body_html=body)

    def _render_call_group(self, group: CallGroup) -> str:
        first_item = group.items[0]
        assert isinstance(first_item, Span)
        tools = [tool if count == 1 else f"{tool} ×{count:,}" for tool, count in group.tools[:_MAX_GROUP_TOOLS]]
        return self._theme.get_cached_macros("report/conversation").call_group_row(
            time=self._format_day_and_time(first_item.start_ms)[1],
            call_count=format_count(group.count, "call"),
            tools=" · ".join(tools),
            failure_count=format_number(group.failures) if group.failures else "",
        )

    def _render_write(self, change: ResolvedWrite, is_expanded: bool) -> tuple[int, int | None]:
        """Return the entry of the row of `change`, and the entry of its call if the row borrows that call's body."""
        run, write, span = self._run, change.write, change.span
        diff, call_entry = "", None
        if span and change.edit and len(run.get_edits(span)) > 1:
            # The call's body has the diffs of other files too.
            diff = self._bodies.render_edit(change.edit, run.get_status(span), show_path=True)
        elif span:
            call_entry = self._entries_by_span[span.i]
        macros = self._theme.get_macros("report/writes")
        markup = self._theme.get_cached_macros("report/writes").write_row(
            is_expanded,
            bool(change.edit and change.edit.is_inferred),
            path=write.file,
            encoded_path=quote(write.file),
            tool=write.tool,
            time=self._format_day_and_time(span.start_ms)[1] if span and run.has_times else "",
            agent=run.agent_names.get(write.agent, write.agent),
            span_id=str(span.i) if span else "",
            status_html=macros.write_status(write, run),
            lines_html=self._theme.get_cached_macros("report/parts").line_total(sum_lines([change])),
            symbols_html=macros.written_symbols(write) if write.symbols or write.removed else "",
            diff_html=diff,
        )
        return self.entries.add(markup), call_entry

    def _render_trace_batch(self, first_index: int) -> tuple[int, list[str]]:
        nodes = self._nodes[first_index : first_index + _BATCH_SIZE]
        return first_index, [self._render_trace_row(node) for node in nodes]

    def _render_trace_row(self, node: TraceNode) -> str:
        run, span, macros = self._run, node.span, self._theme.get_macros("report/trace")
        kind = get_node_kind(run, node)
        day, time = self._format_day_and_time(node.start) if run.has_times or not span else ("", "")
        duration_ms = node.duration_ms if node.phase else run.get_duration_ms(span) if span else None
        shows_duration = duration_ms is not None and (duration_ms != 0 or kind != "prompt")
        call_count = format_count(node.call_count, "call") if node.call_count else "no calls"
        slots = {
            "day": day,
            "time": time,
            "call_count": call_count if node.shows_call_count else "",
            "duration": format_duration(duration_ms) if shows_duration else "",
        }
        slots["tool"], slots["directory"], slots["subject"] = _split_node_name(run, node)
        if span:
            slots["agent"] = run.agent_names[span.agent]
            slots["body_html"] = self._bodies.render_call(span)
            if span.error:
                slots["failure_reason"] = format_single_line(run.get_failure_reason(span))
            if checks := run.checks.by_span.get(span.i):
                slots["checks_html"] = macros.check_lines(checks)
        if node.phase or node.marker:
            slots["attributes_html"] = macros.node_attributes(node, run)
        if node.badges:
            slots["marker_badges_html"] = macros.marker_badges(node.badges)
            slots["marker_attributes_html"] = macros.marker_attributes(node.badges, run)
        state = _build_span_state(run, span) if span else None
        return self._theme.get_cached_macros("report/trace").trace_row(kind, self._show_dates, state, **slots)

    def _format_day_and_time(self, time_ms: int | None) -> tuple[str, str]:
        """Return the date and the time of day of `time_ms`. An unknown time has an empty date."""
        day, _, time = format_timestamp(time_ms, self._timezone, "%Y-%m-%d %H:%M:%S").rpartition(" ")
        return day, time


def _build_span_state(run: Run, span: Span) -> _SpanState:
    extras = run.extras[span.i]
    return _SpanState(
        status=run.get_status(span),
        is_command=extras.action == "run",
        has_error=span.error,
        is_abandoned=extras.abandoned,
        is_log_missing=extras.log_missing,
        check_status=run.checks.get_call_status(span) if run.checks.by_span.get(span.i) else None,
    )


def _split_node_name(run: Run, node: TraceNode) -> CallName:
    """Return the name of the trace row `node`. Only that of a call has more than a subject."""
    span = node.span
    if span and span.is_call:
        return split_call_name(run, span)
    names = [item.name for item in (node.marker, node.phase) if item]
    if span:
        names.append(get_prompt_label(span) if span.kind == "prompt" else span.name)
    return CallName("", "", strip_ansi_escapes(": ".join(names)))


def get_node_kind(run: Run, node: TraceNode) -> str:
    """Return the kind of the trace row `node`. It is one of a fixed set, so it is safe as a CSS class."""
    if node.span:
        return run.get_kind(node.span)
    return "phase" if node.phase else "marker"
