"""Loading one file: parse it, screen it, analyze it, and summarize it as a `CatalogEntry`.

Each step runs at most once. A file that `import` has screened on this machine is neither screened nor serialized.
"""

import hashlib
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from pathlib import Path

from msgspec import Struct, structs

from ..analysis.daily_usage import UsageStep, aggregate_daily_usage, get_day_ordinal, iter_usage_steps
from ..analysis.records import UsageDelta
from ..analysis.run import DocumentView, Run, build_view, get_summary
from ..analysis.summary import RunSummary
from ..analysis.threads import SessionHistory, build_session_history
from ..common.cache import compute_cache_key
from ..common.errors import prefix_errors
from ..common.json_io import serialize_json
from ..common.text import collapse_to_line
from ..config.settings import Settings
from ..readers.documents import read_if_document
from ..schema.bundle import Bundle
from ..schema.document import Document, check_document_size, get_project_names, rename_project, validate_document
from ..schema.images import load_images
from ..schema.report import Report
from ..screening import Finding, get_screener, prepare_for_publishing
from ..screening.cache import get_screened_digest
from ..screening.masks import count_masks_in_json
from .masking import summarize_findings
from .passages import split_words
from .records import CatalogEntry, Contributions, SessionCounts, SessionMetadata
from .search_entries import SearchEntry, iter_document_entries
from .sources import compute_source_key

#: A count this large is an error in the document, and would dominate every total.
_MAX_COUNT = 10**15
#: Shorter prompts, such as "fix the tests", are used for unrelated tasks.
_MIN_TASK_PROMPT_LENGTH = 200


@dataclass
class LoadedDocument:
    """A document that is ready to publish, with everything that is derived from it more than once."""

    document: Document
    view: DocumentView
    entry: CatalogEntry
    usage_steps: list[UsageStep]
    history: SessionHistory | None
    #: The number of masks in the document, including those that `import` made.
    mask_count: int

    @property
    def contributions(self) -> Contributions:
        """The deltas of the steps that have a key."""
        return {step.key: step.delta for step in self.usage_steps if step.key is not None}

    @cached_property
    def search_entries(self) -> list[SearchEntry]:
        """The searchable text, shared by the search page and `runshelf search`."""
        return list(iter_document_entries(self.view))

    @cached_property
    def search_words(self) -> set[bytes]:
        """The distinct words of `search_entries`. A consumer that finds them anyway assigns them."""
        texts = (text for entry in self.search_entries for _, text in entry.passages if text)
        return set(chain.from_iterable(map(split_words, texts)))


class _PublishableDocument(Struct, frozen=True):
    document: Document
    digest: str
    findings: list[Finding]
    mask_count: int


def load_document(
    path: Path, settings: Settings, *, screened: bool, use_screening_cache: bool
) -> tuple[LoadedDocument | None, str]:
    """Return the document at `path`, or None if the file contains none, and the `SourceFile.key` of what was read.

    Raises `Refusal` for an invalid document. With `use_screening_cache`, a file that `import` has screened is not
    screened again.
    """
    with prefix_errors(path):
        check_document_size(path.stat().st_size)
        data = path.read_bytes()
    file_hash = hashlib.sha256(data).hexdigest()
    source_key = compute_source_key(path, file_hash, include_images=settings.images)
    stored = read_if_document(path, data)
    if stored is None:
        return None, source_key

    # Exclusion rules and threads refer to the unscreened names.
    unscreened_id, project_names = stored.session_id, get_project_names(stored.model)
    history = None
    if isinstance(stored.model, Report) and stored.model.runshelf:
        history = build_session_history(stored.model)
    screened_digest = None
    if screened and use_screening_cache:
        screened_digest = get_screened_digest(unscreened_id, file_hash, settings.screen)

    with prefix_errors(path):
        publishable = _make_publishable(stored, path, data, screened_digest, settings, screened=screened)
        # Both can be as large as the analysis that follows.
        del stored, data
        document = publishable.document
        view = build_view(document, settings)
        summary = get_summary(view)
        counts = _compute_counts(summary, settings)
        steps = _list_usage_steps(view, summary, counts, settings)
        entry = CatalogEntry(
            digest=publishable.digest[:32],
            kind=document.kind,
            session_id=document.session_id,
            project=summary.project[:200],
            title=collapse_to_line(summary.title) or "Untitled",
            start_ms=summary.start_ms,
            duration_ms=_validate_count(summary.duration_ms),
            counts=counts,
            metadata=_build_metadata(view, summary, [step.delta for step in steps]),
            rank=_compute_rank(document.model),
            unscreened_id=unscreened_id,
            unscreened_projects=settings.with_aliases(project_names),
            has_history=history is not None,
            mask_summary=summarize_findings(publishable.findings),
        )
    return LoadedDocument(document, view, entry, steps, history, publishable.mask_count), source_key


def _make_publishable(
    stored: Document, path: Path, data: bytes, screened_digest: str | None, settings: Settings, *, screened: bool
) -> _PublishableDocument:
    """Apply the project alias, screening, image files and content filters to `stored`, whose tree is modified.

    `data` is the content of the file at `path`. `screened_digest` is not None if that content needs no screening.
    """
    document = rename_project(stored, settings.resolve_project_alias(get_project_names(stored.model)[0]))
    findings = []
    if screened and (screened_digest is None or document is not stored):
        findings = get_screener(settings.screen).mask_tree(document.tree)
        if findings:
            document = validate_document(document.tree)
    if settings.images:
        document = load_images(document, path)

    if screened_digest and document is stored:
        digest = screened_digest
    else:
        data, digest = _serialize_document(document)
    filtered, _ = prepare_for_publishing(document, settings, screened=False, serialized=data)
    if filtered is not document:
        data, digest = _serialize_document(filtered)
    return _PublishableDocument(filtered, digest, findings, count_masks_in_json(data))


def _serialize_document(document: Document) -> tuple[bytes, str]:
    """Return the canonical JSON of `document` and its hash, which equals `document.compute_digest()`."""
    data = serialize_json(document.tree, sort_keys=True)
    return data, hashlib.sha256(data).hexdigest()


def _validate_count[Number: (int, float)](value: Number | None) -> Number | None:
    """Return `value`, or None if it is negative or implausibly large."""
    return value if value is not None and 0 <= value < _MAX_COUNT else None


def _compute_counts(summary: RunSummary, settings: Settings) -> SessionCounts:
    tokens = _validate_count(summary.total_tokens)
    return SessionCounts(
        calls=_validate_count(summary.calls),
        failures=_validate_count(summary.failures),
        added=summary.added,
        removed=summary.removed,
        tokens=tokens,
        cost_usd=_validate_count(summary.cost_usd) if settings.cost else None,
        cached=_validate_count(summary.tokens.cache_read) if summary.tokens and tokens is not None else None,
    )


def _list_usage_steps(
    view: DocumentView, summary: RunSummary, counts: SessionCounts, settings: Settings
) -> list[UsageStep]:
    """Return steps that add up to `counts`. What is known only for the entire session belongs to its start day."""
    steps = list(iter_usage_steps(view)) if isinstance(view, Run) else []
    has_response_usage = counts.cached is not None
    if not has_response_usage:
        steps = [step for step in steps if step.delta.calls or step.delta.waste]
    missing_counts = {
        name: max((getattr(counts, name) or 0) - sum(getattr(step.delta, name) for step in steps), 0)
        for name in ("calls", "failures", "added", "removed")
    }
    remainder = UsageDelta(
        day=get_day_ordinal(summary.start_ms, settings.get_timezone()),
        model=summary.models[0] if len(summary.models) == 1 else "",
    )
    remainder = structs.replace(remainder, **missing_counts)
    if not has_response_usage:
        has_activity = counts.calls or counts.tokens or summary.models
        cost_usd = counts.cost_usd if has_activity else counts.cost_usd or 0
        remainder = structs.replace(remainder, tokens=counts.tokens or 0, cost_usd=cost_usd)
    elif not any(missing_counts.values()):
        return steps
    return [*steps, UsageStep(None, remainder)]


def _build_metadata(view: DocumentView, summary: RunSummary, deltas: list[UsageDelta]) -> SessionMetadata:
    run = view if isinstance(view, Run) else None
    prompt = " ".join(run.task.detail.split()) if run and run.task else ""
    return SessionMetadata(
        client=_get_client_name(run, summary),
        client_title=summary.client and collapse_to_line(summary.client, 60),
        models=tuple(collapse_to_line(model, 100) for model in summary.models[:20]),
        branch=summary.branch and collapse_to_line(summary.branch),
        labels=summary.labels,
        outcome=summary.outcome and collapse_to_line(summary.outcome, 40),
        check_status=summary.check_status,
        end_ms=summary.end_ms,
        prompts=summary.prompts,
        agents=summary.agents,
        net_added=summary.net_added,
        net_removed=summary.net_removed,
        commits=tuple(commit.sha[:64] for commit in summary.commits),
        pull_requests=summary.pull_requests,
        repository=summary.repository,
        prompt_key=compute_cache_key(prompt)[:12] if len(prompt) >= _MIN_TASK_PROMPT_LENGTH else None,
        lower_bounds=summary.lower_bounds,
        cost_is_estimate=summary.cost_is_estimate,
        reader=run.reader if run else None,
        daily_usage=aggregate_daily_usage(deltas),
    )


def _get_client_name(run: Run | None, summary: RunSummary) -> str | None:
    extras = run.report.runshelf if run else None
    # An ATIF trajectory can come from any agent, and a version 1 document does not name its reader.
    if extras and extras.reader and extras.reader != "atif":
        return extras.reader
    return summary.client and collapse_to_line(summary.client, 60).lower().replace(" ", "-")


def _compute_rank(model: Report | Bundle) -> tuple[int, int, bool, str]:
    """Return a sort key that prefers the most steps, then the least truncation, the most detail, the latest time."""
    if isinstance(model, Report):
        span_count = max(model.totals.spans if model.truncated else 0, len(model.spans))
        return span_count, -len(model.truncated), model.runshelf is not None, model.generated_at[:40]
    return model.totals.steps, -model.limits.nodes_omitted, not model.redacted, model.generated_at[:40]
