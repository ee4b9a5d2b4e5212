"""An index of a report's spans, free of parent cycles, dangling references and duplicate IDs."""

from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property, partial

from msgspec import structs

from ..common.text import collapse_to_line, truncate_text
from ..common.timestamps import is_plausible_timestamp
from ..parsers.error_output import MAX_REASON_LENGTH, extract_failure_reason
from ..parsers.legacy_reports import (
    DEFAULT_PROVIDER,
    DEFAULT_READER,
    extract_rejection_feedback,
    get_corrected_extras,
    get_corrected_gaps,
    get_corrected_spans,
)
from ..parsers.shell import is_read_command
from ..parsers.shell_edits.session import ShellEffects, infer_shell_effects
from ..projects.shell_paths import resolve_stored_path
from ..schema.extras import Content
from ..schema.identifiers import build_forest
from ..schema.report import Report, Span
from .edits import FileEdit, build_file_edits, convert_shell_edit
from .inferences import convert_inferences, find_inference_gaps

_MAX_AGENT_NAME_LENGTH = 48
_KIND_BY_ACTION = {"read": "read", "search": "read", "edit": "write", "delegate": "delegate"}


class SpanIndex:
    """The spans of `report`, with their hierarchy and per-span queries. The subclass `Run` adds the aggregates.

    A span's ID is its `i` field.
    """

    def __init__(self, report: Report) -> None:
        self.report = report
        #: By ID, in the report's order. A span with a duplicate ID gets an unused one.
        self.spans = _index_by_id(get_corrected_spans(report))
        #: By ID, for every span.
        self.extras = get_corrected_extras(report, self.spans)
        self.gaps = [*get_corrected_gaps(report), *find_inference_gaps(report)]
        self.messages = report.runshelf.messages if report.runshelf else []
        self.responses = (report.runshelf.responses if report.runshelf else []) or convert_inferences(report)
        self.cost_floor = (report.runshelf.cost_floor or None) if report.runshelf else None
        #: Sorted by start time, then by ID, as are `calls`, `prompts` and each list of `children`.
        self.ordered_spans = sorted(self.spans.values(), key=lambda span: (span.start_ms, span.i))
        self.calls = [span for span in self.ordered_spans if span.is_call]
        self.prompts = [span for span in self.ordered_spans if span.kind == "prompt"]
        #: The parent of each span. A parent precedes its children in iteration order.
        self.parent_ids = {
            span_id: parent_id for span_id, (parent_id, _) in build_forest(self._collect_parent_ids()).items()
        }
        #: By parent ID. The key of the top-level spans is None.
        self.children: dict[int | None, list[Span]] = defaultdict(list)
        for span in self.ordered_spans:
            self.children[self.parent_ids[span.i]].append(span)
        #: By ID, the latest end time in the span's subtree. A call without a result ends at its start time.
        self.subtree_end_ms = self._compute_subtree_end_times()
        self._cached_edits: dict[int, list[FileEdit]] = {}
        self._cached_reasons: dict[int, str] = {}

    @property
    def has_checkout(self) -> bool:
        """Whether write statuses, commits and symbols were looked up in a checkout."""
        return self.report.runshelf is None or self.report.runshelf.checkout

    @property
    def has_times(self) -> bool:
        """Whether the log has a timestamp for each step."""
        return "times" not in self.gaps

    @property
    def has_incomplete_tokens(self) -> bool:
        """Whether the client logged fewer tokens than it used."""
        return "input_tokens" in self.gaps or "output_tokens" in self.gaps

    @cached_property
    def failures(self) -> list[Span]:
        """The failed calls, without those that were rejected, denied or cancelled."""
        return [span for span in self.calls if self.get_status(span) == "failed"]

    @cached_property
    def missing_logs(self) -> list[Span]:
        """The delegations whose subagent's calls are not in the report."""
        return [span for span in self.calls if self.extras[span.i].log_missing]

    @cached_property
    def delegations(self) -> dict[str, Span]:
        """By agent ID, the call that first started the agent. A background command's `child_agent` is no agent."""
        agents = {span.agent for span in self.ordered_spans} | {agent.id for agent in self.report.agents}
        return {
            span.child_agent: span
            for span in reversed(self.calls)
            if span.child_agent and (span.child_agent in agents or self.extras[span.i].action == "delegate")
        }

    @cached_property
    def agent_names(self) -> dict[str, str]:
        """Display names by agent ID: `main` first, then the agents with spans by first span, then the others."""
        labels = {agent.id: agent.label for agent in self.report.agents}
        agents = [span.agent for span in self.ordered_spans]
        agents += labels
        agents += [response.agent for response in self.responses]
        names = {self.report.session_id: "main"}
        for agent in agents:
            if agent not in names:
                delegation = self.delegations.get(agent)
                # A delegation is named `<tool> · <description>`.
                description = delegation.name.partition("·")[2].strip() if delegation else ""
                names[agent] = truncate_text(description or labels.get(agent) or agent, _MAX_AGENT_NAME_LENGTH)
        return names

    @cached_property
    def providers(self) -> dict[str, str]:
        """By agent ID, the provider of the agent's model. A report that names no reader is from Claude Code."""
        defaults = {self.report.session_id: DEFAULT_PROVIDER} if self.reader in (None, DEFAULT_READER) else {}
        return defaults | {response.agent: response.provider for response in self.responses if response.provider}

    @cached_property
    def working_agents(self) -> set[str]:
        """The agent IDs, without the client's internal agents, which only warm a cache or write a summary."""
        return {
            self.report.session_id,
            *(agent.id for agent in self.report.agents),
            *self.delegations,
            *(span.agent for span in self.ordered_spans),
        }

    @property
    def reader(self) -> str | None:
        """The name of the reader that imported the report, if one did."""
        return self.report.runshelf.reader if self.report.runshelf else None

    @cached_property
    def shell_effects(self) -> dict[int, ShellEffects]:
        """By span ID, what each shell call that wrote files did, as inferred from its command."""
        calls = ((span, self.extras[span.i]) for span in self.calls)
        return infer_shell_effects(calls, partial(resolve_stored_path, self.report))

    def get_kind(self, span: Span) -> str:
        """Return the displayed kind of `span`: `prompt`, `notice`, `read`, `write`, `delegate` or `other`."""
        extras = self.extras[span.i]
        if extras.action == "run":
            if span.i in self.shell_effects:
                return "write" if self.shell_effects[span.i].edits else "other"
            return "read" if span.kind == "read" and is_read_command(extras.command or "") else "other"
        return _KIND_BY_ACTION.get(extras.action or "", "other") if span.is_call else span.kind

    def get_status(self, span: Span) -> str:
        """Return `ok`, `failed`, `rejected`, `denied`, `cancelled`, `open` (no result) or `unrecorded` for `span`."""
        stored_status = self.extras[span.i].status
        if span.is_call and stored_status in ("rejected", "denied", "cancelled", "unrecorded"):
            return stored_status
        if span.error:
            return "failed"
        return "open" if span.is_open else "ok"

    def get_failure_reason(self, span: Span) -> str:
        """Return one line that says why the call `span` failed or was rejected; empty if that is unknown."""
        status = self.get_status(span)
        if status == "rejected":
            return collapse_to_line(self.get_rejection_feedback(span), MAX_REASON_LENGTH)
        if span.i not in self._cached_reasons:
            is_command = self.extras[span.i].action == "run" and status == "failed"
            message, answers = span.message or "", self.extras[span.i].answers
            if message.startswith("ended: ") and answers:
                # A background task's output is only a start notice. Its last report has the description and exit code.
                message, is_command = answers[-1].strip().partition("\n")[0], False
            reason = extract_failure_reason(message, self.get_output(span), is_command=is_command)
            self._cached_reasons[span.i] = reason
        return self._cached_reasons[span.i]

    def get_rejection_feedback(self, span: Span) -> str:
        """Return the text that the user typed when rejecting the call `span`; empty if there is none."""
        answers = self.extras[span.i].answers
        return answers[-1] if answers else extract_rejection_feedback("\n".join(self.get_output(span)))

    def has_taken_effect(self, span: Span) -> bool:
        """Return whether the call `span` succeeded. That is assumed if the client logs no results."""
        return self.get_status(span) in ("ok", "unrecorded")

    def get_duration_ms(self, span: Span) -> int | None:
        """Return the duration of `span` and its subtree; None without a result or without plausible timestamps."""
        if span.end_ms is None or self.extras[span.i].status == "unrecorded" or not self.has_times:
            return None
        end_ms = self.subtree_end_ms[span.i]
        is_plausible = is_plausible_timestamp(span.start_ms) and is_plausible_timestamp(end_ms)
        return end_ms - span.start_ms if is_plausible else None

    def walk_spans(self) -> Iterator[Span]:
        """Yield every span, depth first."""
        stack = self.children.get(None, [])[::-1]
        while stack:
            span = stack.pop()
            yield span
            stack.extend(reversed(self.children.get(span.i, ())))

    def get_content(self, span: Span) -> Content | None:
        """Return the complete content of `span`, including the lines that are stored under the `runshelf` key."""
        content, extras = span.content, self.extras[span.i]
        if content is None:
            return None
        if extras.saved is not None:
            return Content("output", lines=extras.saved)
        if (rest := extras.rest) is None:
            return content
        return structs.replace(content, lines=content.lines + rest.lines, hunks=content.hunks + rest.hunks, cut=0)

    def get_output(self, span: Span) -> list[str]:
        """Return all lines that the call `span` printed or read."""
        content = self.get_content(span)
        return content.lines if content else []

    def get_edits(self, span: Span) -> list[FileEdit]:
        """Return the edit that the call `span` applied, or requested, for each file."""
        if span.i not in self._cached_edits:
            edits = build_file_edits(self.extras[span.i].changes, self.get_content(span))
            if effects := self.shell_effects.get(span.i):
                include_diff = "diffs" not in self.report.truncated
                edits += [convert_shell_edit(edit, include_diff=include_diff) for edit in effects.edits]
            self._cached_edits[span.i] = edits
        return self._cached_edits[span.i]

    def _collect_parent_ids(self) -> dict[int, int | None]:
        """Return each span's parent. A notice starts no turn, so it and its children move to the preceding prompt."""
        prompt_by_notice: dict[int | None, int | None] = {}
        prompt_id = None
        for span in self.ordered_spans:
            if span.kind == "prompt":
                prompt_id = span.i
            elif span.kind == "notice":
                prompt_by_notice[span.i] = prompt_id
        return {
            span_id: prompt_by_notice.get(span_id if span.kind == "notice" else span.parent, span.parent)
            for span_id, span in self.spans.items()
        }

    def _compute_subtree_end_times(self) -> dict[int, int]:
        end_times = {span.i: max(span.start_ms, span.end_ms or span.start_ms) for span in self.spans.values()}
        for span_id, parent_id in reversed(self.parent_ids.items()):
            if parent_id is not None:
                end_times[parent_id] = max(end_times[parent_id], end_times[span_id])
        return end_times


def _index_by_id(spans: list[Span]) -> dict[int, Span]:
    spans_by_id: dict[int, Span] = {}
    max_id = max((span.i for span in spans), default=0)
    for span in spans:
        if span.i in spans_by_id:
            max_id += 1
            span = structs.replace(span, i=max_id)
        spans_by_id[span.i] = span
    return spans_by_id
