"""A review as Markdown for the description of a pull request, and as an Agent Trace record."""

import uuid
from collections import defaultdict
from collections.abc import Iterator, Sequence
from urllib.parse import quote

from .. import __version__
from ..catalog.parts import CheckRecord
from ..common.formatting import format_cost, format_count, format_duration
from ..common.json_io import JsonObject
from ..common.timestamps import format_iso_timestamp
from ..exports.markdown_blocks import escape_prose, format_code_span
from .model import Review, ReviewFile, ReviewSession

#: The revision of the specification, https://agent-trace.dev.
_AGENT_TRACE_VERSION = "0.1.0"
_MAX_MODEL_ID_LENGTH = 250

_MAX_PROMPT_COUNT = 8
_MAX_FILE_COUNT = 15
_MAX_ITEM_COUNT = 6


def export_review_markdown(review: Review, root_url: str | None, page_url: str | None) -> str:
    """Return a summary of `review` in GitHub Markdown. The limits on its lists keep it below about 10 kB.

    `root_url` is the URL of the archive and `page_url` that of the review's page. Either is None if it is unpublished.
    """
    blocks = ["### How this change was made", _format_totals(review)]
    if review.state == "logged":
        blocks.append("*Git's diff was not available, so the lines are those of the logged writes.*")
    prompts = [
        f"{escape_prose(turn.record.prompt or 'No prompt')}{_format_link(root_url, turn.session, turn.record.span)}"
        for turn in review.turns
    ]
    blocks += _format_list("Asked", prompts, _MAX_PROMPT_COUNT)
    blocks += _format_checks(review)
    if review.final_turn_index is not None:
        heading = (
            "The agent's last reply, before the last edit" if review.is_claim_outdated else "The agent's final claim"
        )
        claim = review.turns[review.final_turn_index].record.reply_text or ""
        blocks += [f"**{heading}**", f"> {escape_prose(claim, 500)}"]
    unread_paths = [format_code_span(file.path) for file in review.files if file.unread_write_index is not None]
    blocks += _format_list("Changed without being read", unread_paths, _MAX_ITEM_COUNT)
    if review.files:
        blocks.append(_format_file_table(review.files))
    if page_url:
        blocks.append(f"[Each line, with the turn that wrote it]({_quote_url(page_url)})")
    return "\n\n".join(blocks) + "\n"


def export_agent_trace(review: Review, root_url: str | None) -> JsonObject:
    """Return the traced lines of `review`, which has git's diff, as an Agent Trace record of its last commit.

    With `root_url`, the URL of the archive, each conversation links to its session.
    """
    files = [
        {"path": file.path, "conversations": conversations}
        for file in review.files
        if (conversations := _build_conversations(review, file, root_url))
    ]
    return {
        "version": _AGENT_TRACE_VERSION,
        "id": str(uuid.uuid5(uuid.NAMESPACE_URL, f"runshelf:{review.parent}..{review.head}")),
        "timestamp": format_iso_timestamp(review.t_ms or 0, "seconds"),
        "vcs": {"type": "git", "revision": review.head},
        "tool": {"name": "runshelf", "version": __version__},
        "files": files,
    }


def _format_totals(review: Review) -> str:
    parts = [f"{format_count(len(review.turns), 'turn')} in {format_count(review.session_count, 'session')}"]
    if review.cost_usd is not None:
        cost = format_cost(review.cost_usd).replace("$", r"\$").replace("<", r"\<")
        parts.append(f"at least {cost}" if review.is_cost_lower_bound else cost)
    if review.active_ms is not None:
        parts.append(f"{format_duration(review.active_ms)} active")
    if review.attributed_added and review.state != "logged":
        parts.append(f"{review.attributed_added:,} of {format_count(review.added, 'added line')} traced to a run")
    if failure_count := len(review.failures):
        parts.append(f"{format_count(failure_count, 'failure')} on the way")
    return " · ".join(parts)


def _format_checks(review: Review) -> list[str]:
    def format_check(check: CheckRecord) -> str:
        return f"{check.status}: {format_code_span(check.command, 120)}"

    summary = review.checks
    blocks = _format_list("Checks after the last edit", list(map(format_check, summary.checks)), _MAX_ITEM_COUNT)
    if not blocks and review.writes:
        blocks = ["**No check is known to have run after the last edit.**"]
    if summary.outdated:
        blocks.append(f"Not repeated after the last edit: {format_code_span(summary.outdated.command, 120)}")
    return blocks


def _format_list(heading: str, items: Sequence[str], max_count: int) -> list[str]:
    lines = [f"- {item}" for item in items[:max_count]]
    if len(items) > max_count:
        lines.append(f"- and {len(items) - max_count:,} more")
    return [f"**{heading}**", "\n".join(lines)] if items else []


def _format_file_table(files: list[ReviewFile]) -> str:
    largest_files = sorted(files, key=lambda file: -((file.added or 0) + (file.removed or 0)))[:_MAX_FILE_COUNT]
    rows = ["| File | Lines | Traced |", "|---|--:|--:|"]
    for file in largest_files:
        # In a table, a pipe ends the cell even inside a code span.
        path = format_code_span(file.path, 120).replace("|", r"\|")
        lines = "" if file.added is None else f"+{file.added:,} −{file.removed:,}"
        rows.append(f"| {path} | {lines} | {'' if file.omission else format(file.attributed_added, ',')} |")
    if len(files) > len(largest_files):
        rows.append(f"| and {len(files) - len(largest_files):,} more | | |")
    return "\n".join(rows)


def _format_link(root_url: str | None, session: ReviewSession, span: int | None) -> str:
    if root_url is None or span is None:
        return ""
    return f" ([run]({_quote_url(f'{root_url}{session.page}#trace:{span}')}))"


def _quote_url(url: str) -> str:
    return quote(url, safe=":/#%")


def _build_conversations(review: Review, file: ReviewFile, root_url: str | None) -> list[JsonObject]:
    """Return a conversation for each session and model that wrote lines of `file`."""
    ranges_by_source: dict[tuple[str, str], list[JsonObject]] = defaultdict(list)
    for line_number, origin in zip(iter_added_line_numbers(file), file.origins, strict=True):
        if origin is None:
            continue
        write = review.writes[origin]
        model_id = write.model or ""
        if model_id and write.provider and "/" not in model_id:
            model_id = f"{write.provider}/{model_id}"
        ranges = ranges_by_source[review.turns[write.turn_index].session.page, model_id[:_MAX_MODEL_ID_LENGTH]]
        if ranges and ranges[-1]["end_line"] == line_number - 1:
            ranges[-1]["end_line"] = line_number
        else:
            ranges.append({"start_line": line_number, "end_line": line_number})
    return [
        ({"url": _quote_url(root_url + page)} if root_url else {})
        | {"contributor": {"type": "ai"} | ({"model_id": model_id} if model_id else {}), "ranges": ranges}
        for (page, model_id), ranges in ranges_by_source.items()
    ]


def iter_added_line_numbers(file: ReviewFile) -> Iterator[int]:
    """Yield the number that each added line of `file` has after the change."""
    for hunk in file.content.hunks if file.content else ():
        signs = [sign for sign, _ in hunk.lines if sign != "-"]
        yield from (number for number, sign in enumerate(signs, hunk.new_start or 1) if sign == "+")
