"""Exports a session as GitHub Markdown: `brief` for a pull request, `normal` to hand the work over, or `full`."""

from collections.abc import Iterator
from urllib.parse import quote

from ..analysis.bundle_steps import build_step_tree
from ..analysis.checks import Check
from ..analysis.conversation import CallGroup, ConversationItem, build_conversation
from ..analysis.edits import FileEdit
from ..analysis.run import DocumentView, Run, get_summary
from ..analysis.titles import get_prompt_label, make_excerpt
from ..analysis.writes import LineTotal
from ..common.errors import Refusal
from ..common.formatting import format_cost, format_count, format_duration, format_timestamp
from ..config.settings import DetailLevel, Settings
from ..schema.bundle import Bundle
from ..schema.extras import CONVERSATION_MESSAGE_KINDS, Content, Message
from ..schema.report import Span
from .markdown_blocks import FencedText, MarkdownBlock, MarkdownSection, escape_prose, format_code_span, join_sections

_MAX_LISTED_FILES = 30
_MAX_LISTED_PROMPTS = 10
_CALL_STATUS_LABELS = {"open": "no result", "unrecorded": "", "ok": ""}
_TURN_STATUS_NOTES = {
    "interrupted": "The last turn was interrupted.",
    "unanswered": "The last turn has no final reply.",
}


def export_markdown(
    view: DocumentView,
    settings: Settings,
    detail: DetailLevel,
    max_bytes: int | None = None,
    *,
    span: int | None = None,
    page: str | None = None,
    title: str | None = None,
) -> str:
    """Return `view` as Markdown at the level `detail`, in at most `max_bytes` bytes.

    With `span`, return only the call with that `i`, in full. `page` is the URL or path of the session's page, and
    `title` overrides the session's title.
    """
    if span is not None:
        if not isinstance(view, Run) or span not in view.spans:
            raise Refusal(f"the session has no call {span}")
        return join_sections([_render_span(view, view.spans[span], is_full=True)], max_bytes)
    sections = [_render_header(view, title, page, settings)]
    if not isinstance(view, Run):
        if detail != "brief":
            sections += _render_bundle_steps(view, is_full=detail == "full")
    elif detail == "brief":
        sections += [*_render_prompts(view), *_render_changes(view), *_render_outcome(view)]
    else:
        sections += [*_render_turns(view, is_full=detail == "full"), *_render_changes(view)]
    return join_sections(sections, max_bytes)


def _render_header(view: DocumentView, title: str | None, page: str | None, settings: Settings) -> MarkdownSection:
    summary = get_summary(view)

    def format_metric(name: str, text: str) -> str:
        return f"at least {text}" if name in summary.lower_bounds else text

    metadata = [summary.project, summary.client, *summary.models[:4]]
    if summary.start_ms:
        metadata.append(f"{format_timestamp(summary.start_ms, settings.get_timezone())} {settings.timezone}")
    metrics = [format_metric("calls", format_count(summary.calls, "call"))]
    if summary.failures:
        metrics.append(format_metric("failures", f"{summary.failures:,} failed"))
    if summary.added or summary.removed:
        metrics.append(format_metric("lines", f"+{summary.added:,} −{summary.removed:,} lines"))
    if summary.duration_ms:
        metrics.append(f"{format_duration(summary.duration_ms)} active")

    lines = [f"# {escape_prose(title or summary.title)}"]
    if isinstance(view, Run) and view.report.excerpt:
        lines.append(f"- **Excerpt:** {view.report.excerpt.label}")
    lines.append(f"- **Run:** {' · '.join(escape_prose(value) for value in metadata if value)}")
    lines.append(f"- **Work:** {', '.join(metrics)}")
    if summary.outcome:
        lines.append(f"- **Outcome:** {escape_prose(summary.outcome)}")
    if isinstance(view, Run) and (check := view.checks.state.check):
        lines.append(f"- **Checks:** {summary.check_status} (call {check.span.i}: {_format_check(check)})")
    if settings.cost:
        cost = "unknown" if summary.cost_usd is None else format_metric("cost", format_cost(summary.cost_usd))
        suffix = " (estimate at list prices)" if summary.cost_is_estimate else ""
        lines.append(f"- **Cost:** {cost}{suffix}")
    if page:
        is_url = page.startswith(("http://", "https://"))
        link = f"<{quote(page, safe=':/#%')}>" if is_url else format_code_span(page, 500)
        lines.append(f"- **Page:** {link}")
    return lines


def _render_prompts(run: Run) -> Iterator[MarkdownSection]:
    if run.task is None:
        return
    yield ["## Asked", _format_quote(run.task.detail or run.task.name, 1000)]
    other_prompts = [prompt for prompt in run.prompts if prompt is not run.task and not run.extras[prompt.i].abandoned]
    for prompt in other_prompts[:_MAX_LISTED_PROMPTS]:
        yield [f"- {escape_prose(get_prompt_label(prompt))}"]
    if len(other_prompts) > _MAX_LISTED_PROMPTS:
        yield [f"- and {format_count(len(other_prompts) - _MAX_LISTED_PROMPTS, 'more prompt')}"]


def _render_changes(run: Run) -> Iterator[MarkdownSection]:
    paths = run.summary.files_written
    items = []
    for path in paths[:_MAX_LISTED_FILES]:
        total = run.files[path].lines if path in run.files else None
        suffix = f" {_format_line_total(total)}" if total else ""
        items.append(f"- {format_code_span(path)}{suffix}")
    if len(paths) > _MAX_LISTED_FILES:
        items.append(f"- and {format_count(len(paths) - _MAX_LISTED_FILES, 'more file')}")
    for commit in run.commits:
        items.append(f"- Commit {format_code_span(commit.sha[:7])} {escape_prose(commit.subject or '')}".rstrip())
    items += [f"- Pull request {format_code_span(pull_request.url)}" for pull_request in run.pull_requests]
    yield ["## Changed", items[0] if items else "No write to a file of the project is recorded."]
    for item in items[1:]:
        yield [item]


def _render_outcome(run: Run) -> Iterator[MarkdownSection]:
    last_turn = next((turn for turn in reversed(run.turns) if not turn.abandoned), None)
    if last_turn is None:
        return
    blocks = []
    if last_turn.status in _TURN_STATUS_NOTES:
        blocks.append(_TURN_STATUS_NOTES[last_turn.status])
    if last_turn.reply:
        blocks.append(_format_quote(last_turn.reply.text, 1500))
    if blocks:
        yield ["## Outcome", *blocks]


def _format_quote(text: str, max_length: int) -> str:
    lines = make_excerpt(text, max_length).split("\n")
    return "\\\n".join(f"> {escape_prose(line, max_length)}" for line in lines)


def _render_turns(run: Run, *, is_full: bool) -> Iterator[MarkdownSection]:
    """Without `is_full`, omit thinking, context, arguments and output, and only name an abandoned turn."""
    items: list[ConversationItem] = [item for item, _ in build_conversation(run)] or list(run.walk_spans())
    is_turn_skipped = False
    for item in items:
        if isinstance(item, Span) and item.kind == "prompt":
            turn = run.get_turn(item)
            is_turn_skipped = turn.abandoned and not is_full
            heading = f"## Turn {turn.number}{' (abandoned)' if turn.abandoned else ''}"
            yield [heading, escape_prose(item.name) if is_turn_skipped else FencedText(item.detail or item.name)]
        elif is_turn_skipped or isinstance(item, CallGroup):
            continue
        elif isinstance(item, Span):
            yield _render_span(run, item, is_full=is_full)
        elif isinstance(item, Message) and (is_full or item.kind in CONVERSATION_MESSAGE_KINDS):
            yield _render_message(run, item)


def _render_message(run: Run, message: Message) -> MarkdownSection:
    label = f"**{escape_prose(message.kind).capitalize()}**"
    if message.agent != run.report.session_id:
        label += f" ({escape_prose(run.agent_names.get(message.agent, message.agent))})"
    return [label, FencedText(message.text)]


def _render_span(run: Run, span: Span, *, is_full: bool) -> MarkdownSection:
    if not span.is_call:
        return [f"**{escape_prose(span.kind).capitalize()}**", FencedText(span.detail or span.name)]
    blocks: list[MarkdownBlock] = [_format_call_line(run, span)]
    if is_full and span.args:
        blocks.append(FencedText("\n".join(f"{argument.key}: {argument.value}" for argument in span.args)))
    if is_full or run.has_taken_effect(span):
        blocks += [FencedText(_format_diff(edit, edit.content), "diff") for edit in run.get_edits(span) if edit.content]
    if is_full:
        content = run.get_content(span)
        if content and content.type != "change" and any(content.lines):
            blocks.append(FencedText("\n".join(content.lines) + _format_truncation_note(content)))
        blocks += map(FencedText, run.extras[span.i].answers)
    return blocks


def _format_call_line(run: Run, span: Span) -> str:
    extras, status = run.extras[span.i], run.get_status(span)
    name = f"{span.tool} {extras.command}" if extras.command else span.name
    status_label = _CALL_STATUS_LABELS.get(status, status)
    if span.error and (reason := run.get_failure_reason(span)):
        status_label += f": {format_code_span(reason)}"
    parts = [f"- Call {span.i}: {format_code_span(name)}", status_label]
    parts += [f"check {_format_check(check)}" for check in run.checks.by_span.get(span.i, ())]
    if span.agent != run.report.session_id:
        parts.append(f"by {escape_prose(run.agent_names[span.agent])}")
    if extras.log_missing:
        parts.append("its agent's log is missing")
    return " — ".join(filter(None, parts))


def _format_check(check: Check) -> str:
    counts = f": {check.count_label}" if check.count_label else ""
    return f"{format_code_span(check.command, 80)} {check.status}{counts}"


def _render_bundle_steps(bundle: Bundle, *, is_full: bool) -> Iterator[MarkdownSection]:
    for step in build_step_tree(bundle):
        node = step.node
        previews = (node.input_preview, node.output_preview, node.error_preview) if is_full else (node.error_preview,)
        texts = [FencedText(preview.text) for preview in previews if preview.text]
        yield [f"- {format_code_span(step.name)} — {escape_prose(node.status)}", *texts]


def _format_line_total(total: LineTotal) -> str:
    prefix, suffix = "at least " if total.is_lower_bound else "", " in edits" if total.is_sum else ""
    return f"{prefix}+{total.added:,} −{total.removed:,}{suffix}"


def _format_diff(edit: FileEdit, content: Content) -> str:
    old_header, new_header, *hunk_headers = edit.format_patch_headers()
    lines = ["Inferred from the command."] if edit.is_inferred else []
    lines += [old_header, new_header]
    for header, hunk in zip(hunk_headers, content.hunks, strict=True):
        lines += [header, *(sign + text for sign, text in hunk.lines)]
    return "\n".join(lines) + _format_truncation_note(content)


def _format_truncation_note(content: Content) -> str:
    return f"\n[{content.cut:,} more lines are not in the report]" if content.cut else ""
