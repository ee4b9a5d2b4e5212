"""The failures of a document, with normalized reasons, so that those with the same cause can be grouped."""

import re
from datetime import tzinfo

from ..common.text import collapse_to_line
from ..common.timestamps import is_plausible_timestamp
from ..schema.report import Span
from .bundle_steps import BundleStep, build_step_tree
from .daily_usage import get_day_ordinal
from .records import FailureSummary
from .run import DocumentView, Run, get_summary
from .spans import SpanIndex
from .threads import compute_step_key

_SENTENCE_END = re.compile(r"(?<=[^\s.])\.(?: [A-Z]|$)")
_PATH_CHARACTER = r"[^\s'\"`()<>=,:;]"
#: Patterns of the values that vary between occurrences of a failure, with their placeholders. Applied in order.
_PLACEHOLDERS = [
    (re.compile(pattern), placeholder)
    for pattern, placeholder in (
        (r"\b[a-z]{2,10}://[^\s'\"`)>]+", "‹address›"),
        (r"\[masked:[\w-]+\]", "‹masked›"),
        (
            rf"(?<!{_PATH_CHARACTER})(?:[A-Za-z]:)?(?={_PATH_CHARACTER}*\w)"
            rf"{_PATH_CHARACTER}*[/\\]{_PATH_CHARACTER}*(?::\d+)*",
            "‹path›",
        ),
        (r"(?<![\w.-])[\w.-]*\w\.[a-z]{1,4}\b(?![.(])(?::\d+)*", "‹path›"),
        (r"\b(?=[a-f]*\d)(?=\d*[a-f])[0-9a-f]{6,}(?:-[0-9a-f]{4,})*\b|\b0x[0-9a-f]+\b", "‹id›"),
        (r"(?<![\w.])(?<!exit code )\d+(?:[.,:]\d+)*(?:[mµn]?s|[kKMG]i?B)?\b", "‹n›"),
    )
]
#: Group 1 is the first program of a command, after any `cd` and `echo` commands and variable assignments.
_PROGRAM_NAME = re.compile(r"(?:\s*(?:(?:cd|echo) [^&;\n]{1,300}(?:&&|;)|\w+=\S*))*\s*(?:\S*/)?([\w.-]{1,40})")
_MAX_COMMAND_LENGTH = 1000


def list_failures(view: DocumentView, timezone: tzinfo) -> list[FailureSummary]:
    """Return the failed calls of a report, or the failed steps of a bundle, with their days in `timezone`."""
    start_day = get_day_ordinal(get_summary(view).start_ms, timezone)
    if isinstance(view, Run):
        return [
            _summarize_failed_call(view, span, get_day_ordinal(span.start_ms, timezone) or start_day)
            for span in view.failures
        ]
    return [_summarize_failed_step(step, start_day) for step in build_step_tree(view) if step.node.status == "failed"]


def _summarize_failed_call(run: Run, span: Span, day: int) -> FailureSummary:
    call_id = run.extras[span.i].id
    return FailureSummary(
        anchor=f"trace:{span.i}",
        tool=collapse_to_line(span.tool, 60),
        cause=get_call_failure_cause(run, span),
        name=collapse_to_line(span.name, 90),
        t_ms=span.start_ms if is_plausible_timestamp(span.start_ms) else None,
        day=day,
        key=compute_step_key(call_id, span.start_ms) if call_id else None,
        cost_usd=run.call_costs[span.i].cost_usd,
        duration_ms=run.call_costs[span.i].duration_ms,
    )


def _summarize_failed_step(step: BundleStep, day: int) -> FailureSummary:
    node = step.node
    first_error_line = (node.error_preview.text or "").strip().partition("\n")[0]
    reason = first_error_line or node.error_code or "No reason was recorded"
    return FailureSummary(
        anchor=step.anchor,
        tool=collapse_to_line(node.target or step.name, 60),
        cause=normalize_failure_reason(collapse_to_line(reason, 200)),
        name=collapse_to_line(step.name, 90),
        t_ms=node.started_at_ms if node.started_at_ms and is_plausible_timestamp(node.started_at_ms) else None,
        day=day,
    )


def get_call_failure_cause(run: SpanIndex, span: Span) -> str:
    """Return the normalized failure reason of the call `span`."""
    reason = run.get_failure_reason(span)
    if reason.startswith("Exit code "):
        # An exit code identifies a cause only together with the program that returned it.
        program, _ = split_program(run.extras[span.i].command or "")
        if program:
            return f"{program}: {reason}"
    return normalize_failure_reason(reason) or "No reason was recorded"


def split_program(command: str) -> tuple[str, str]:
    """Return the name of the first program that `command` runs, or an empty string, and the text after it."""
    match = _PROGRAM_NAME.match(command[:_MAX_COMMAND_LENGTH])
    return (match[1], match.string[match.end() :]) if match else ("", "")


def normalize_failure_reason(reason: str) -> str:
    """Return the first sentence of `reason`, one short line, with URLs, paths, IDs and numbers as placeholders."""
    # Later sentences contain advice and details, which vary.
    cause = _SENTENCE_END.split(reason, maxsplit=1)[0]
    for pattern, placeholder in _PLACEHOLDERS:
        cause = pattern.sub(placeholder, cause)
    return cause
