"""The searchable text of reports, bundles and notes, grouped by where a page shows it."""

import re
from collections.abc import Iterable, Iterator
from enum import IntEnum

from msgspec import Struct

from ..analysis.bundle_steps import build_step_tree
from ..analysis.run import DocumentView, Run
from ..schema.bundle import Bundle
from ..schema.report import Marker, Phase, Report, Span

_BLOCK_END_PATTERN = r"</(?:p|li|h\d|pre|tr)>"


class SearchField(IntEnum):
    """The kinds of text, in ascending relevance. templates/search.html has their names and weights."""

    CONTEXT = 0
    READ = 1
    OUTPUT = 2
    ARGUMENTS = 3
    DIFF = 4
    PROSE = 5
    NAME = 6
    PROMPT = 7
    TITLE = 8


class SearchEntry(Struct):
    """One item that a search result can show and link to, such as a call or a message."""

    #: `prompt`, `reply`, the action of a call, and so on.
    kind: str
    label: str
    #: The URL fragment that opens the item on its page.
    anchor: str
    passages: list[tuple[SearchField, str]]
    #: The tool, for a call.
    tool: str = ""
    failed: bool = False
    #: The `i` of a prompt or call.
    span: int | None = None
    #: When the prompt, call or message started.
    t_ms: int = 0

    @property
    def length(self) -> int:
        """The number of characters in all its passages."""
        return sum(len(text) for _, text in self.passages)


_FIELDS_BY_CONTENT_TYPE = {"change": SearchField.DIFF, "read": SearchField.READ}


def iter_document_entries(view: DocumentView) -> Iterator[SearchEntry]:
    """Yield the search entries of a report or bundle."""
    return _iter_report_entries(view) if isinstance(view, Run) else _iter_bundle_entries(view)


def iter_note_entries(title: str, text: str) -> Iterator[SearchEntry]:
    """Yield an entry for a note's `title` and one for each block of its Markdown `text`, as the page shows it."""
    from markupsafe import Markup

    from ..markup import render_markdown

    yield SearchEntry("title", title, "", [(SearchField.PROMPT, title)])
    for block in re.split(_BLOCK_END_PATTERN, render_markdown(text, resolve=lambda url: url)):
        if plain_text := Markup(block).striptags():
            yield SearchEntry("note", plain_text, "", [(SearchField.NAME, plain_text)])


def _iter_report_entries(run: Run) -> Iterator[SearchEntry]:
    report = run.report
    entries_by_span = {span_id: _build_span_entry(run, span) for span_id, span in run.spans.items()}
    unlinked_writes = []
    for write in report.writes:
        symbol_ids = (symbol.id for symbol in write.symbols)
        text = _join_distinct((write.file, *write.landed.verified_commits, *write.removed, *symbol_ids))
        if write.span is not None and write.span in entries_by_span:
            entries_by_span[write.span].passages.append((SearchField.ARGUMENTS, text))
        else:
            unlinked_writes.append(SearchEntry("file", write.file, "writes", [(SearchField.ARGUMENTS, text)]))
    yield from entries_by_span.values()
    yield from unlinked_writes
    for index, message in enumerate(report.runshelf.messages if report.runshelf else ()):
        field = SearchField.PROSE if message.kind in ("reply", "instruction") else SearchField.CONTEXT
        anchor = f"conversation:{index}"
        yield SearchEntry(message.kind, message.text, anchor, [(field, message.text)], t_ms=message.t_ms)
    for commit in run.commits:
        anchor = "find" if commit.span is None else f"trace:{commit.span}"
        label = _join_distinct((commit.sha[:7], commit.subject))
        yield SearchEntry("commit", label, anchor, [(SearchField.NAME, _join_distinct((commit.sha, commit.subject)))])
    yield from _iter_context_entries(report)


def _build_span_entry(run: Run, span: Span) -> SearchEntry:
    extras, anchor = run.extras[span.i], f"trace:{span.i}"
    if not span.is_call:
        label = span.detail or span.name
        field = SearchField.PROMPT if span.kind == "prompt" else SearchField.CONTEXT
        text = label if label.startswith(span.name.removesuffix("…")) else _join_distinct((span.name, label))
        return SearchEntry(span.kind, label, anchor, [(field, text)], span=span.i, t_ms=span.start_ms)
    short_name = span.name.removeprefix(span.tool).lstrip(" ·")
    # The path of a search call is only its scope. Its pattern is in the name.
    label = extras.command or (extras.action in ("read", "edit") and " ".join(extras.paths)) or short_name
    arguments = (arg.value for arg in span.args if not (arg.bulk and arg.value.endswith("in the change below")))
    passages = [
        (SearchField.NAME, _join_distinct((label, short_name, *extras.paths, span.symbol))),
        (SearchField.ARGUMENTS, _join_distinct((span.tool, span.detail.removeprefix(f"{span.tool} "), *arguments))),
        (SearchField.OUTPUT, _join_distinct((span.message, *extras.answers))),
        (SearchField.READ, _join_distinct(symbol for symbol, _ in span.read)),
    ]
    for content in filter(None, (run.get_content(span), *(change.content for change in extras.changes))):
        text = "\n".join(content.lines + [line for hunk in content.hunks for _, line in hunk.lines])
        passages.append((_FIELDS_BY_CONTENT_TYPE.get(content.type, SearchField.OUTPUT), text))
    failed = run.get_status(span) == "failed"
    return SearchEntry(extras.action or "other", label, anchor, passages, span.tool, failed, span.i, span.start_ms)


def _iter_context_entries(report: Report) -> Iterator[SearchEntry]:
    """Yield the entries of the files, phases and metadata of `report`."""
    # A report lists every file of its project. Those without symbols were not touched by the run.
    for file in report.files:
        if file.symbols:
            text = _join_distinct((file.path, *(symbol.name for symbol in file.symbols)))
            yield SearchEntry("file", file.path, "files", [(SearchField.CONTEXT, text)])
    if report.phases:
        timeline_items: list[tuple[str, Phase | Marker]] = [("", marker) for marker in report.phases.markers]
        timeline_items += [(lane.name, phase) for lane in report.phases.lanes for phase in lane.spans]
        for lane_name, item in timeline_items:
            text = _join_distinct((lane_name, item.name, *(f"{attr.key} {attr.value}" for attr in item.attrs)))
            yield SearchEntry("phase", item.name, "trace", [(SearchField.CONTEXT, text)])
    metadata = [report.session_id, report.project.head, *(agent.label for agent in report.agents)]
    if extras := report.runshelf:
        metadata += [extras.title, extras.branch, extras.client, *extras.notes]
        metadata += [f"{key}={value}" for key, value in extras.labels.items()]
        metadata += [pull_request.url for pull_request in extras.pull_requests]
        metadata += [response.model for response in extras.responses]
    yield SearchEntry("details", "", "find", [(SearchField.CONTEXT, _join_distinct(metadata))])


def _iter_bundle_entries(bundle: Bundle) -> Iterator[SearchEntry]:
    for step in build_step_tree(bundle):
        node = step.node
        passages = [
            (SearchField.NAME, _join_distinct((step.name, node.step_id, node.target, node.label, node.capability))),
            (SearchField.CONTEXT, _join_distinct((node.id, node.kind, node.version, node.status, node.model))),
            (SearchField.ARGUMENTS, node.input_preview.text or ""),
            (SearchField.OUTPUT, _join_distinct((node.output_preview.text, node.error_preview.text, node.error_code))),
        ]
        label = " · ".join(filter(None, (step.name, node.step_id)))
        failed = node.status == "failed"
        yield SearchEntry("step", label, step.anchor, passages, failed=failed, t_ms=node.started_at_ms or 0)
    metadata = (bundle.title, bundle.root_id, bundle.path_id, bundle.product, bundle.generated_by, *bundle.notes)
    yield SearchEntry("details", "", "", [(SearchField.CONTEXT, _join_distinct(metadata))])


def _join_distinct(texts: Iterable[str | None]) -> str:
    """Join the distinct non-empty `texts` with newlines, in their order."""
    return "\n".join(dict.fromkeys(filter(None, texts)))
