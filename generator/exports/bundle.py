"""Converts a report to a bundle: a root step for the session, and under it one step for each prompt and call."""

from collections import Counter, defaultdict

import msgspec

from ..analysis.costs import count_tokens
from ..analysis.responses import LinkedResponse
from ..analysis.run import Run
from ..common.json_io import JsonObject
from ..common.text import truncate_text
from ..schema.bundle import Bundle, BundleLimits, BundleTotals, Edge, Node, Preview, build_accuracy_notes
from ..schema.extras import Content, Excerpt
from ..schema.report import Span
from .bundle_limits import MAX_STEPS, select_steps
from .identifiers import build_span_keys, get_error_type

_MAX_LABEL_LENGTH = 240
#: The bundle status for each call or turn status. Any other maps to `unknown`.
_STEP_STATUSES = {
    "ok": "succeeded",
    "answered": "succeeded",
    "failed": "failed",
    "rejected": "cancelled",
    "denied": "cancelled",
    "cancelled": "cancelled",
    "interrupted": "cancelled",
}
_STANDARD_NOTES = (
    "The steps are a coding agent's session, its prompts and its tool calls. A prompt succeeded if it was answered, "
    "which does not say whether the task was done. The session has the status of its last step.",
    "Tokens, cached ones included, and their cost count on the prompt or delegation that spent them.",
)


def build_bundle(run: Run) -> JsonObject:
    """Return the bundle of `run`, with at most `MAX_STEPS` steps. Its previews are not truncated yet."""
    report, summary = run.report, run.summary
    nodes = _build_nodes(run)
    root = nodes[0]
    status_counts = Counter([root.status, *(_get_step_status(run, span) for span in run.spans.values())])
    if "other_spans" in report.truncated:
        status_counts += Counter(unknown=report.totals.spans - len(run.spans))
    bundle = Bundle(
        bundle_version=1,
        root_id=report.session_id,
        path_id=report.session_id,
        product=report.project.name,
        title=root.label or "",
        generated_at=report.generated_at,
        limits=BundleLimits(nodes_omitted=status_counts.total() - len(nodes)),
        totals=BundleTotals(
            steps=status_counts.total(),
            status=root.status,
            status_counts=dict(status_counts),
            wall_clock_ms=summary.elapsed_ms,
            cost_usd=summary.cost_usd,
            cost_complete=summary.cost_usd is not None and "cost" not in summary.lower_bounds,
            total_tokens=summary.total_tokens,
        ),
        nodes=nodes,
        edges=[Edge(node.parent_id, node.id) for node in nodes if node.parent_id is not None],
        notes=_build_notes(run),
    )
    tree: JsonObject = msgspec.to_builtins(bundle)
    if report.excerpt:
        mark_as_excerpt(tree, report.excerpt)
    return tree


def mark_as_excerpt(tree: JsonObject, excerpt: Excerpt) -> None:
    """Record `excerpt` in the bundle `tree`: in its title and notes for readers, and under `runshelf` for programs."""
    tree["title"] += f" (excerpt: {excerpt.label})"
    tree["notes"].insert(0, f"This is an excerpt: {excerpt.label}. The steps and totals cover no other turn.")
    tree["runshelf"] = {"excerpt": msgspec.to_builtins(excerpt)}


def get_bundle_excerpt(tree: JsonObject) -> Excerpt | None:
    """Return the excerpt that `mark_as_excerpt` recorded in the bundle `tree`, or None."""
    try:
        return msgspec.convert(tree["runshelf"]["excerpt"], Excerpt)
    except KeyError, TypeError, msgspec.ValidationError:
        return None


def _build_nodes(run: Run) -> list[Node]:
    """Return the root step, then the selected spans' steps depth first."""
    session_id, summary, keys = run.report.session_id, run.summary, build_span_keys(run)
    responses_by_parent: dict[int | None, list[LinkedResponse]] = defaultdict(list)
    for linked in run.linked_responses:
        responses_by_parent[linked.parent].append(linked)

    title = truncate_text(summary.title, _MAX_LABEL_LENGTH)
    root = Node(session_id, _get_session_status(run), step_id="session", target="session", label=title, kind="session")
    _set_metrics(run, root, (summary.start_ms, summary.end_ms), responses_by_parent[None])
    nodes = [root]
    failed_spans = [span for span in run.spans.values() if span.error]
    selected_ids = select_steps(run.parent_ids, (span.i for span in (*failed_spans, *run.prompts)), MAX_STEPS - 1)
    for span in run.walk_spans():
        if span.i in selected_ids:
            parent_id = run.parent_ids[span.i]
            parent_key = session_id if parent_id is None else keys[parent_id]
            nodes.append(_build_step(run, span, keys[span.i], parent_key, responses_by_parent[span.i]))
    return nodes


def _build_notes(run: Run) -> list[str]:
    summary, truncated = run.summary, run.report.truncated
    notes = [*_STANDARD_NOTES, *build_accuracy_notes(summary.cost_is_estimate, summary.lower_bounds)]
    if truncated:
        notes.append(f"The report that this was made from had been cut: {', '.join(truncated)}.")
    return notes


def _build_step(run: Run, span: Span, key: str, parent_key: str, responses: list[LinkedResponse]) -> Node:
    label = span.name
    if span.kind == "prompt" and run.report.excerpt:
        label = f"Turn {run.get_turn(span).number}: {label}"
    node = Node(
        key,
        _get_step_status(run, span),
        step_id=str(span.i),
        parent_id=parent_key,
        target=span.tool,
        label=truncate_text(label, _MAX_LABEL_LENGTH),
        kind=run.get_kind(span),
        input_preview=_build_input_preview(run, span),
        output_preview=_build_reply_preview(run, responses)
        if span.kind == "prompt"
        else _build_result_preview(run, span),
        error_preview=_build_preview(span.message or "") if span.error else Preview(),
        error_code=get_error_type(run, span) if span.error else None,
    )
    _set_metrics(run, node, _get_step_times(run, span), responses)
    return node


def _get_step_times(run: Run, span: Span) -> tuple[int | None, int | None]:
    if not run.has_times:
        return None, None
    end_ms = run.subtree_end_ms[span.i]
    if span.kind == "prompt":
        end_ms = max(run.get_turn(span).end_ms or 0, end_ms)
        has_end = end_ms > span.start_ms
    else:
        has_end = run.get_duration_ms(span) is not None
    return span.start_ms, end_ms if has_end else None


def _set_metrics(run: Run, node: Node, times: tuple[int | None, int | None], responses: list[LinkedResponse]) -> None:
    """Set the times of `node` from `times` (start and end), and its tokens, cost and model from `responses`."""
    start_ms, end_ms = times
    # An agent's retry is a separate call, so every step is a first attempt.
    node.attempt = node.max_attempts = 1
    node.created_at_ms = node.started_at_ms = start_ms
    node.finished_at_ms = end_ms
    node.duration_ms = None if start_ms is None or end_ms is None else end_ms - start_ms
    usage = [linked.response for linked in responses]
    if tokens := count_tokens(usage):
        cost = run.costs.sum_responses(usage)
        node.total_tokens = tokens.total
        node.cost_usd = cost.usd if cost and cost.is_complete else None
        node.model = ", ".join(dict.fromkeys(response.model for response in usage if response.model)) or None


def _get_step_status(run: Run, span: Span) -> str:
    status = run.get_turn(span).status if span.kind == "prompt" else run.get_status(span)
    return _STEP_STATUSES.get(status, "unknown")


def _get_session_status(run: Run) -> str:
    """Return the status of the last turn. Earlier failures do not count, because an agent continues after them."""
    if run.summary.outcome == "error":
        return "failed"
    if run.turns and run.turns[-1].status in _STEP_STATUSES:
        return _STEP_STATUSES[run.turns[-1].status]
    # Without a final reply, use the main agent's last span, unless truncation may have removed it.
    last_span = next((span for span in reversed(run.ordered_spans) if span.agent == run.report.session_id), None)
    if last_span is None or "other_spans" in run.report.truncated:
        return "unknown"
    status = _get_step_status(run, last_span)
    return "unknown" if status == "succeeded" and run.turns[-1].status == "unanswered" else status


def _build_input_preview(run: Run, span: Span) -> Preview:
    if span.kind == "prompt":
        return _build_preview(span.detail or span.name)
    if not span.args and "arguments" in run.report.truncated:
        return Preview("unavailable")
    return _build_preview("\n".join(f"{argument.key}: {argument.value}" for argument in span.args))


def _build_reply_preview(run: Run, responses: list[LinkedResponse]) -> Preview:
    if reply := next((linked.reply for linked in reversed(responses) if linked.reply), None):
        return _build_preview(reply)
    return Preview("absent" if run.report.has_replies else "unavailable")


def _build_result_preview(run: Run, span: Span) -> Preview:
    extras, content = run.extras[span.i], run.get_content(span)
    if extras.answers:
        return _build_preview(extras.answers[-1])
    if content is None:
        return Preview("absent" if span.end_ms is None else "unavailable")
    lines = _format_content_lines(content)
    # `content` is the diff of the first file.
    for edit in run.get_edits(span)[1:] if extras.changes else ():
        lines.append(f"+++ {edit.path}")
        if edit.content:
            lines += _format_content_lines(edit.content)
    preview = _build_preview("\n".join(lines))
    if content.cut:
        preview.truncated, preview.source_bytes = True, None
    return preview


def _format_content_lines(content: Content) -> list[str]:
    lines = list(content.lines)
    for hunk in content.hunks:
        lines.append("@@" if hunk.old_start is None else f"@@ -{hunk.old_start} +{hunk.new_start} @@")
        lines += [sign + text for sign, text in hunk.lines]
    return lines


def _build_preview(text: str) -> Preview:
    return Preview("available", text, source_bytes=len(text.encode())) if text else Preview("empty", source_bytes=0)
