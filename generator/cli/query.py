"""The commands that query the stored sessions: `list`, `search`, `show`, `stats`, `why`, `review` and others."""

import os
import re
from collections.abc import Callable
from functools import wraps
from itertools import pairwise
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from ..common.errors import Refusal
from .options import (
    CommandFunction,
    config_option,
    detail_option,
    encrypt_option,
    get_shared_option,
    make_label_option,
    no_screen_option,
    output_file_option,
    project_option,
    require_page_suffix,
    turns_option,
)
from .terminal import print_error, print_info, show_progress, write_output

if TYPE_CHECKING:
    from ..config.settings import DetailLevel
    from ..exports.excerpts import TurnRange
    from ..queries.archive import Archive
    from ..queries.results import CodeOrigin, GroupStats, SearchMatch, SessionInfo, WasteStats
    from ..queries.tables import TableName

_MIN_SHORT_ID_LENGTH = 8
_DATE = click.DateTime(["%Y-%m-%d"])
_FILTER_OPTIONS = (
    click.option("--project", metavar="NAME", help="Only the sessions of one project."),
    click.option("--client", metavar="NAME", help="Only the sessions of one agent, such as codex."),
    click.option("--model", metavar="NAME", help="Only sessions with a model whose name contains NAME."),
    make_label_option("Only sessions with this label. May be repeated."),
    click.option(
        "--checks",
        type=click.Choice(["passed", "failed", "stale", "none"]),
        help="Only sessions that end with this check status. Stale means edited since the last check.",
    ),
    click.option(
        "--outcome",
        type=click.Choice(["passed", "failed", "completed", "error", "none"]),
        help="Only sessions with this outcome. A graded run has passed or failed.",
    ),
    click.option("--since", type=_DATE, metavar="DATE", help="Only work from this day on, such as 2026-09-30."),
    click.option("--until", type=_DATE, metavar="DATE", help="Only work on or before this day."),
)
_STATS_HEADINGS = ["SESSIONS", "CALLS", "TOKENS", "COST"]
_SURVIVAL_HEADINGS = ["WRITTEN", "COMMITTED", "MERGED", "PRESENT"]

_json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON.")


def _add_filter_options(function: CommandFunction) -> CommandFunction:
    for option in reversed(_FILTER_OPTIONS):
        function = option(function)
    return function


def _with_archive(function: Callable[..., None]) -> CommandFunction:
    """Wrap `function` so that it receives the open archive first. The exit status is 1 if a file was refused."""

    @config_option
    @no_screen_option
    @wraps(function)
    def run_query(config: Path | None, no_screen: bool, **options: Any) -> int:
        from ..catalog.catalog import Catalog
        from ..config.settings import find_settings
        from ..queries.archive import Archive

        with show_progress("Reading") as on_progress:
            archive = Archive(Catalog(find_settings(config), not no_screen, on_progress))
        for refusal in sorted(archive.refusals):
            print_error(refusal)
        function(archive, **options)
        return 1 if archive.refusals else 0

    return run_query


@click.command("list")
@_add_filter_options
@_json_option
@_with_archive
def list_sessions(archive: Archive, as_json: bool, **filters: Any) -> None:
    """List the stored sessions, newest first.

    \b
    Examples:
      runshelf list --project api --since 2026-09-01
      runshelf list --json | jq '.[] | select(.failures > 10) | .id'
    """
    from .tables import print_table

    sessions = archive.sessions(**filters)
    if as_json:
        _print_json(sessions)
    elif not sessions:
        print_info("No session matches." if archive.ids else "No session is stored; run `runshelf import`.")
    else:
        short_ids = _abbreviate_ids(archive)
        print_table(
            ["ID", "STARTED", "PROJECT", "CLIENT", "CALLS", "FAILED", "CHECKS", "COST", "TITLE"],
            [_format_session_row(archive, session, short_ids[session.id]) for session in sessions],
            flexible="TITLE",
            numeric=["CALLS", "FAILED", "COST"],
            optional=["CLIENT", "FAILED", "CALLS", "CHECKS", "PROJECT", "COST", "STARTED"],
        )


def _format_session_row(archive: Archive, session: SessionInfo, short_id: str) -> list[str]:
    from ..common.formatting import format_cost, format_number
    from .tables import format_metric

    return [
        short_id,
        _format_local_time(archive, session.start),
        session.project,
        session.client or "-",
        format_metric(format_number(session.calls), is_lower_bound="calls" in session.lower_bounds),
        format_metric(format_number(session.failures), is_lower_bound="failures" in session.lower_bounds),
        session.check_status,
        format_metric(format_cost(session.cost_usd), is_lower_bound="cost" in session.lower_bounds),
        session.title,
    ]


# A query can contain `-word`, so unknown options are passed through and `-h` is not an option.
@click.command(
    "search",
    short_help="Find the calls, messages and notes that contain some words.",
    context_settings={"ignore_unknown_options": True, "help_option_names": ["--help"]},
)
@click.argument("query", nargs=-1, required=True)
@click.option(
    "--limit",
    type=click.IntRange(min=0),
    metavar="N",
    default=100,
    show_default=True,
    help="Print at most N matches; 0 prints all.",
)
@_add_filter_options
@_json_option
@_with_archive
def search_sessions(archive: Archive, query: tuple[str, ...], limit: int, as_json: bool, **filters: Any) -> None:
    """Find the calls, messages and notes that contain every word of QUERY, ignoring case. The newest come first.

    QUERY may also contain "a phrase", -word and is:failed. To read a match, run `runshelf show ID:SPAN`.

    \b
    Examples:
      runshelf search connection refused is:failed
      runshelf search '"rate limit" -retry' --project api
    """
    if query == ("-h",):
        click.echo(click.get_current_context().get_help())
        return
    unknown_options = [word for word in query if word.startswith("--") and " " not in word]
    if unknown_options and len(query) > 1:
        raise click.NoSuchOption(unknown_options[0])
    # One extra match shows whether the limit was reached.
    matches = archive.search(" ".join(query), limit=limit + 1 if limit else None, **filters)
    visible_matches = matches[: limit or None]
    if as_json:
        _print_json(visible_matches)
    elif not matches:
        print_info("Nothing matches.")
    else:
        short_ids = _abbreviate_ids(archive)
        for match in visible_matches:
            click.echo(_format_match(archive, match, short_ids))
    if len(matches) > len(visible_matches):
        print_info(f"These are the newest {limit:,} matches; --limit 0 prints all.")


def _format_match(archive: Archive, match: SearchMatch, short_ids: dict[str, str]) -> str:
    from .tables import sanitize_line

    kind = sanitize_line(match.kind) + (" (failed)" if match.failed else "")
    reference = _format_reference(short_ids[match.session], match.span) if match.session else "-"
    heading = f"{reference}  {_format_local_time(archive, match.time)}  {kind}"
    lines = [heading, *(f"  {sanitize_line(text)}" for text in (match.text, match.page) if text is not None)]
    return "\n".join(lines)


@click.command("show", short_help="Print a stored session, or one call, as Markdown.")
@click.argument("session", metavar="ID[:SPAN]")
@detail_option
@turns_option
@click.option(
    "--max-bytes", type=click.IntRange(min=1), metavar="N", help="Print at most N bytes, and say what is left out."
)
@_with_archive
def show_session(
    archive: Archive, session: str, detail: DetailLevel | None, turns: TurnRange | None, max_bytes: int | None
) -> None:
    """Print a stored session, or one of its calls, as screened Markdown.

    ID is a session's ID, or a unique prefix of it.

    \b
    Examples:
      runshelf show 5f0c --detail brief        for a pull request
      runshelf show 5f0c --max-bytes 50000     to hand the work to another agent
      runshelf show 5f0c:42                    one call, with its output
    """
    # A session ID can itself end in a colon and digits.
    is_call = re.search(r":[0-9]+$", session) and not any(stored.startswith(session) for stored in archive.ids)
    if is_call and detail in ("brief", "normal"):
        raise click.UsageError(f"a single call is always printed in full, so it takes no --detail {detail}")
    write_output(archive.show(session, detail=detail or "normal", turns=turns, max_bytes=max_bytes).encode())


@click.command("stats", short_help="Add up sessions, calls, tokens and cost.")
@click.option(
    "--by",
    metavar="GROUP",
    help="Group by model, project, client, branch, outcome, week, month or a label's key.  [default: model]",
)
@click.option("--failures", is_flag=True, help="Print the recurring failures as Markdown, the most expensive first.")
@_add_filter_options
@_json_option
@_with_archive
def print_stats(archive: Archive, by: str | None, failures: bool, as_json: bool, **filters: Any) -> None:
    """Add up the sessions, calls, tokens and cost of the stored sessions, in groups.

    \b
    Examples:
      runshelf stats --by month --project api
      runshelf stats --by task --json
      runshelf stats --failures --project api >> AGENTS.md
    """
    from ..queries.statistics import format_failure_digest
    from .tables import print_table

    if failures:
        if by:
            raise click.UsageError(f"--failures groups by cause, so it takes no --by {by}")
        if as_json:
            _print_json(archive.failures(**filters))
        else:
            write_output(format_failure_digest(archive.failures(**filters)).encode())
        return
    by = by or "model"
    stats = archive.stats(by, **filters)
    if as_json:
        _print_json(stats)
        return
    rows = [_format_stats_row(group.name or "(none)", group) for group in stats.groups]
    rows.append(_format_stats_row("Total", stats.total))
    group_heading = "GROUP" if by.upper() in _STATS_HEADINGS else by.upper()
    headings = [group_heading, *_STATS_HEADINGS]
    print_table(headings, rows, flexible=group_heading, numeric=_STATS_HEADINGS, optional=["CALLS"])
    if stats.cost_is_estimate:
        print_info("Cost that no client recorded is an estimate at list prices.")
    if any(group.cost_usd is not None and not group.cost_complete for group in (stats.total, *stats.groups)):
        print_info("≥ means at least: a model has no price, or a log lacks some of the tokens.")
    if stats.waste:
        _print_waste(stats.waste)
    if stats.lasted and by in ("model", "month"):
        groups = stats.lasted.by_model if by == "model" else stats.lasted.by_month
        click.echo("\nWhat lasted, in added lines that are traced to a run:")
        print_table(
            [group_heading, *_SURVIVAL_HEADINGS],
            [
                [group.name or "(none)", *(f"{getattr(group, heading.lower()):,}" for heading in _SURVIVAL_HEADINGS)]
                for group in groups
            ],
            flexible=group_heading,
            numeric=_SURVIVAL_HEADINGS,
            optional=["COMMITTED"],
        )


def _print_waste(waste: list[WasteStats]) -> None:
    from ..analysis.records import WASTE_RULES
    from ..common.formatting import format_cost, format_duration, format_number
    from .tables import format_metric, print_table

    click.echo("\nWaste, by rules that can overlap:")
    rows = [
        [
            WASTE_RULES[total.kind].title,
            format_number(total.count),
            format_metric(format_cost(total.cost_usd), is_lower_bound=not total.cost_complete),
            format_metric(format_duration(total.duration_ms or None)),
            total.worst[0],
        ]
        for total in waste
    ]
    numeric = ["CASES", "COST", "TIME"]
    print_table(["RULE", *numeric, "WORST"], rows, flexible="WORST", numeric=numeric, optional=["CASES"])


def _format_stats_row(name: str, group: GroupStats) -> list[str]:
    from ..common.formatting import format_compact_number, format_cost, format_number
    from .tables import format_metric

    return [
        name,
        format_number(group.sessions),
        format_number(group.calls),
        format_metric(format_compact_number(group.tokens)),
        format_metric(format_cost(group.cost_usd), is_lower_bound=not group.cost_complete),
    ]


@click.command("why", short_help="Find the runs that wrote a line, a file or a commit.")
@click.argument("target", metavar="FILE[:LINE]|COMMIT")
@project_option
@_json_option
@_with_archive
def print_origins(archive: Archive, target: str, as_json: bool) -> None:
    """Find the run that wrote a line, with its prompt and the agent's explanation; or the runs of a file or a commit.

    \b
    Examples:
      runshelf why src/parse.py:120
      runshelf why src/parse.py -p ../app
      runshelf why HEAD~2
    """
    origins = archive.why(target, get_shared_option("project") or Path())
    if not origins:
        print_info(f"No stored run is known to have written {target}.")
    if as_json:
        _print_json(origins)
    elif origins:
        short_ids = _abbreviate_ids(archive)
        max_length = 800 if len(origins) == 1 else 160
        entries = [_format_origin(archive, origin, short_ids[origin.session], max_length) for origin in origins]
        click.echo("\n\n".join(entries))


def _format_origin(archive: Archive, origin: CodeOrigin, short_id: str, max_length: int) -> str:
    from ..common.text import truncate_text
    from .tables import sanitize_line

    reference = _format_reference(short_id, origin.span)
    lines = [f"{reference}  {_format_local_time(archive, origin.time)}  {sanitize_line(origin.title)}"]
    fields = {"Commit": origin.commit and origin.commit[:10], "Prompt": origin.prompt, "Said": origin.text}
    for label, text in fields.items():
        if text:
            lines.append(f"  {label:6}  {truncate_text(sanitize_line(text), max_length)}")
    if origin.page:
        lines.append(f"  Page    {sanitize_line(origin.page)}")
    return "\n".join(lines)


@click.command("review", short_help="Show how a pull request, a commit or a range was made.")
@click.argument("revision", required=False, metavar="[COMMIT|A..B]")
@click.option("--pr", "number", type=click.IntRange(min=1), metavar="N", help="The number of a pull request.")
@project_option
@click.option(
    "--format",
    "output_format",
    type=click.Choice(["md", "html", "json", "agent-trace"]),
    help="Markdown, one page, JSON or an Agent Trace record.  [default: md, unless FILE ends in .html or .json]",
)
@output_file_option
@encrypt_option
@_with_archive
def print_review(
    archive: Archive,
    revision: str | None,
    number: int | None,
    output_format: str | None,
    output: Path | None,
    encrypt: bool,
) -> None:
    """Show how a change was made: its net diff, the turns that led to it, its checks and its cost. Nothing is posted.

    \b
    Examples:
      runshelf review --pr 12 -o review.html
      runshelf review main..HEAD | gh pr comment --body-file -
      runshelf review HEAD --format agent-trace
    """
    target = number or revision
    if target is None or (number and revision):
        raise click.UsageError("give either --pr N, or a commit or a range")
    output_format = output_format or {".html": "html", ".json": "json"}.get(output.suffix if output else "", "md")
    if encrypt and output_format != "html":
        raise click.UsageError(f"--encrypt applies only to a page, not to {output_format}; use --format html")
    _validate_output(archive, output, "review")
    review = archive.review(target, get_shared_option("project"))
    if output_format == "md":
        write_output(review.to_markdown().encode(), output)
    elif output_format == "html":
        write_output(review.to_html(encrypt=encrypt), output)
    else:
        _print_json(review.info if output_format == "json" else review.to_agent_trace(), output)


@click.command("compare", short_help="Write a page that shows runs side by side.")
@click.argument("sessions", nargs=-1, required=True, metavar="ID ID...")
@output_file_option
@encrypt_option
@_with_archive
def compare_sessions(archive: Archive, sessions: tuple[str, ...], output: Path | None, encrypt: bool) -> None:
    """Write one page that shows stored sessions side by side: metrics, replies, changes, and where their steps diverge.

    \b
    Example:
      runshelf compare 5f0c 91ab -o attempts.html
    """
    if len(sessions) < 2:
        raise click.UsageError("name at least two sessions")
    _validate_output(archive, output, "comparison")
    require_page_suffix(output, "for Markdown, use `runshelf show ID` for each session")
    write_output(archive.compare(sessions, encrypt=encrypt), output)


@click.command("export", short_help="Write sessions, calls or responses as a flat table.")
@click.argument("table", type=click.Choice(["sessions", "calls", "responses"]))
@click.option(
    "--format",
    "output_format",
    type=click.Choice(["csv", "jsonl"]),
    help="CSV or JSON Lines.  [default: csv, unless FILE ends in .jsonl or .ndjson]",
)
@output_file_option
@_add_filter_options
@_with_archive
def export_table(
    archive: Archive, table: TableName, output_format: str | None, output: Path | None, **filters: Any
) -> None:
    """Write a flat table for DuckDB, pandas or a spreadsheet. Its columns add up to the totals of `runshelf stats`.

    \b
    Examples:
      runshelf export sessions -o sessions.csv
      runshelf export responses --since 2026-09-01 --format jsonl
    """
    from ..queries.tables import format_csv, format_json_lines

    _validate_output(archive, output, "table")
    is_json = output_format == "jsonl" if output_format else output and output.suffix in (".jsonl", ".ndjson")
    rows = archive.export(table, **filters)
    write_output(format_json_lines(rows) if is_json else format_csv(table, rows), output)


def _validate_output(archive: Archive, output: Path | None, noun: str) -> None:
    """Raise `Refusal` if the file `output` must not receive the result, which the message calls `noun`."""
    from .output_guard import ensure_safe_output, is_in_content_directory

    ensure_safe_output(output, archive.settings, [click.get_current_context().params["config"]])
    if output and str(output) != "-" and is_in_content_directory(output, archive.settings):
        raise Refusal(f"{output}: is in a content directory, but a {noun} is not a document; name another file")


def _print_json(result: object, output: Path | None = None) -> None:
    import json

    import msgspec

    # `json.dumps` escapes everything but ASCII, so no control character of a transcript reaches the terminal.
    write_output(json.dumps(msgspec.to_builtins(result), indent=2).encode() + b"\n", output)


def _format_local_time(archive: Archive, timestamp: str | None) -> str:
    """Return the ISO 8601 `timestamp` in the site's time zone, or `-` if it is None."""
    from ..common.formatting import format_timestamp
    from ..common.timestamps import parse_iso_timestamp

    return format_timestamp(parse_iso_timestamp(timestamp), archive.settings.get_timezone()) if timestamp else "-"


def _format_reference(short_id: str, span: int | None) -> str:
    """Return `ID` or `ID:SPAN` in bold, as `runshelf show` accepts it."""
    from .tables import sanitize_line

    return click.style(sanitize_line(short_id if span is None else f"{short_id}:{span}"), bold=True)


def _abbreviate_ids(archive: Archive) -> dict[str, str]:
    """Return the shortest unique prefix of each session ID, by ID. A prefix has at least 8 characters."""
    lengths = dict.fromkeys(archive.ids, _MIN_SHORT_ID_LENGTH)
    for neighbors in pairwise(sorted(lengths)):
        unique_length = len(os.path.commonprefix(neighbors)) + 1  # noqa: RUF071 (these are IDs, not paths)
        for session_id in neighbors:
            lengths[session_id] = max(lengths[session_id], unique_length)
    return {session_id: session_id[:length] for session_id, length in lengths.items()}
