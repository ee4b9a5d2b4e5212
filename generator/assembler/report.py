"""Assemble a report from a transcript."""

from collections import Counter
from dataclasses import dataclass

import msgspec

from .. import __version__
from ..common.json_io import JsonObject
from ..common.timestamps import format_iso_timestamp
from ..parsers.git_urls import parse_repository_url
from ..parsers.shell_edits.workspace import ShellEdit
from ..projects.paths import ProjectPaths
from ..readers.base import LogReader
from ..readers.transcript import (
    UNNUMBERED_ID_PREFIX,
    FileModification,
    ToolCall,
    Transcript,
    TranscriptEntry,
    TranscriptMessage,
    UserPrompt,
)
from ..schema.extras import EXTRAS_VERSION, Extras
from ..schema.report import SCHEMA_VERSION, Agent, Instant, Project, Report
from .contents import convert_to_wire_format
from .derived_fields import update_derived_fields
from .placement import ProjectPlacement, list_start_directory_names
from .spans import SpanBuilder
from .unknown_records import group_unknown_records

#: Entry IDs are stored, so these prefixes of generated IDs must not change.
_ID_PREFIXES = {UserPrompt: "prompt", ToolCall: "call", TranscriptMessage: "message"}


@dataclass(slots=True)
class AssembledReport:
    """A report, with the data that a comparison with a checkout needs and that no report stores."""

    #: Unscreened and without checkout findings. `names.truncate_names` has not been applied yet.
    tree: JsonObject
    #: By the `i` of the call's span.
    calls: dict[int, ToolCall]
    #: By the `op` of the write.
    changes: dict[str, FileModification]
    #: The inferred edits, whose diffs the report does not store, by the `op` of the write.
    shell_edits: dict[str, ShellEdit]


def assemble_report(
    transcript: Transcript, reader: LogReader, paths: ProjectPaths, placement: ProjectPlacement
) -> AssembledReport:
    """Return the report for `transcript`, which `reader` made, with paths resolved by `paths` in `placement`.

    `transcript` is modified: its missing IDs, agents and times are filled in.
    """
    _fill_missing_fields(transcript)
    builder = SpanBuilder(transcript, paths)
    times_ms = [transcript.latest_ms]
    times_ms += [entry.t_ms for entry in transcript.entries]
    times_ms += [response.t_ms for response in transcript.responses]
    times_ms += [span.end_ms or 0 for span in builder.spans]
    summaries = [message for message in builder.messages if message.kind == "summary"]
    extras = Extras(
        version=EXTRAS_VERSION,
        reader=reader.name,
        reader_version=reader.version,
        title=transcript.title,
        branch=transcript.branch,
        client=transcript.client or reader.title,
        repository=parse_repository_url(transcript.repository),
        top=placement.project_root,
        folders=list_start_directory_names(paths, placement),
        shell_roots=builder.shell_roots,
        forked_from=transcript.forked_from,
        labels=transcript.labels,
        outcome=transcript.outcome,
        elapsed_ms=transcript.elapsed_ms or msgspec.UNSET,
        cost_usd=transcript.cost_usd,
        cost_floor=transcript.cost_floor or msgspec.UNSET,
        gaps=sorted(transcript.gaps),
        pull_requests=transcript.pull_requests,
        spans=builder.span_extras,
        messages=builder.messages,
        responses=transcript.responses,
        unknown_records=group_unknown_records(transcript.unknown_records, transcript.session_id) or msgspec.UNSET,
    )
    report = Report(
        schema_version=SCHEMA_VERSION,
        session_id=transcript.session_id,
        project=Project(placement.name),
        spans=builder.spans,
        ambits_version=f"runshelf {__version__}",
        generated_at=format_iso_timestamp(max(times_ms), "seconds"),
        agents=_list_agents(transcript.session_id, builder),
        instants=[Instant(summary.t_ms, "compaction", summary.agent) for summary in summaries],
        writes=builder.writes,
        runshelf=extras,
    )
    tree = msgspec.to_builtins(report)
    del tree["phases"], tree["runshelf"]["subjects"]
    convert_to_wire_format(tree)
    update_derived_fields(tree)
    return AssembledReport(tree, builder.calls, builder.changes, builder.shell_edits)


def _list_agents(main_agent: str, builder: SpanBuilder) -> list[Agent]:
    """Return the main agent and the subagents. A subagent's label is its first instruction."""
    parents = {span.child_agent: span.agent for span in reversed(builder.spans)}
    labels = {message.agent: message.text for message in reversed(builder.messages) if message.kind == "instruction"}
    agent_ids = {span.agent for span in builder.spans} | {message.agent for message in builder.messages}
    subagents = [
        Agent(agent_id, labels.get(agent_id) or agent_id, parents.get(agent_id, main_agent))
        for agent_id in sorted(agent_ids - {main_agent})
    ]
    return [Agent(main_agent, "main"), *subagents]


def _fill_missing_fields(transcript: Transcript) -> None:
    """Drop blank messages, and give every entry and response a unique ID, an agent and a time.

    A generated ID depends only on the preceding entries, so it stays the same as the log grows.
    """
    main_agent = transcript.session_id
    time_ms = next(filter(None, map(_get_first_time_ms, transcript.entries)), transcript.latest_ms)
    transcript.entries = [entry for entry in transcript.entries if not _is_blank_message(entry)]
    counts_by_prefix: Counter[str] = Counter()
    # Messages and spans have separate ID namespaces.
    message_id_counts: Counter[str] = Counter()
    span_id_counts: Counter[str] = Counter()
    for entry in transcript.entries:
        prefix = _ID_PREFIXES[type(entry)]
        if not isinstance(entry, UserPrompt):
            prefix = f"{entry.agent}/{prefix}" if entry.agent else prefix
            entry.agent = entry.agent or main_agent
        if not entry.id.startswith(UNNUMBERED_ID_PREFIX):
            counts_by_prefix[prefix] += 1
        id_counts = message_id_counts if isinstance(entry, TranscriptMessage) else span_id_counts
        entry.id = _make_unique_id(entry.id or f"{prefix}-{counts_by_prefix[prefix]}", id_counts)
        entry.t_ms = entry.t_ms or time_ms
        time_ms = _get_result_time_ms(entry) or entry.t_ms
    response_id_counts: Counter[str] = Counter()
    for number, response in enumerate(transcript.responses, 1):
        response.id = _make_unique_id(response.id or f"response-{number}", response_id_counts)
        response.agent = response.agent or main_agent
        response.t_ms = response.t_ms or time_ms


def _is_blank_message(entry: TranscriptEntry) -> bool:
    return isinstance(entry, TranscriptMessage) and not (entry.text.strip() or entry.images)


def _get_first_time_ms(entry: TranscriptEntry) -> int:
    return entry.t_ms or _get_result_time_ms(entry)


def _get_result_time_ms(entry: TranscriptEntry) -> int:
    return entry.result.t_ms if isinstance(entry, ToolCall) and entry.result else 0


def _make_unique_id(logged_id: str, id_counts: Counter[str]) -> str:
    """Return `logged_id`, with `~N` appended for its Nth occurrence after the first. Updates `id_counts`."""
    id_counts[logged_id] += 1
    return logged_id if id_counts[logged_id] == 1 else f"{logged_id}~{id_counts[logged_id]}"
