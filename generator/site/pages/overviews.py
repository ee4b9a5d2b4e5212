"""The archive's home page and the page of each project."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

from ...analysis.records import WASTE_RULES
from ...catalog.failures import group_failures
from ...catalog.sessions import PublishedSession
from ...catalog.totals import Subtotal, count_known_values, get_lower_bounds
from ...common.cache import DiskCache
from ...parsers.git_urls import build_commit_url
from ...rendering.theme import PageLink, PageLocation
from ...reviews.index import LineSurvival, sum_survival
from ..plan import ProjectGroup, get_note_title
from .activity import ActivityChart, build_activity_chart, list_months
from .context import IndexContext
from .filter_data import pack_filter_data
from .history import build_project_history, collect_pull_requests
from .notes import render_notes
from .rows import RowBatches, build_session_rows, collect_filter_values


def render_archive_page(context: IndexContext) -> Iterator[bytes]:
    """Return the archive's `index.html`, in chunks."""
    plan = context.plan
    intro = plan.intro
    return _render_overview(
        context,
        "archive",
        PageLocation(root=""),
        plan.sessions,
        context.cache,
        title=(intro and intro.title) or context.theme.settings.title,
        intro=render_notes(context, [intro] if intro else [], ""),
        notes=[PageLink(get_note_title(note), path) for path, note in plan.notes.items()],
        projects=plan.projects,
        project_totals={name: context.totals.sum_counts(project.sessions) for name, project in plan.projects.items()},
        project_bounds={name: get_lower_bounds(project.sessions) for name, project in plan.projects.items()},
        has_comparisons=plan.has_comparisons,
    )


def render_project_page(context: IndexContext, project: ProjectGroup) -> Iterator[bytes]:
    """Return the `index.html` of `project`, in chunks."""
    session_details = ((session, context.read_details(session)) for session in project.sessions)
    files, commits = build_project_history(session_details, context.theme.settings.get_timezone())
    repository = context.get_repository_url(project)
    return _render_overview(
        context,
        "project",
        PageLocation(root="../../"),
        project.sessions,
        survival_rows=context.plan.review_summaries[project.name].survival,
        project=project,
        repository=repository,
        commit_url=partial(build_commit_url, repository),
        files=files,
        commits=commits,
        reviews_by_short_sha={sha[:7]: link for link in context.plan.reviews[project.name] for sha in link.entry.shas},
        survival=sum_survival(context.plan.review_summaries[project.name].survival),
    )


def _render_overview(
    context: IndexContext,
    page_name: str,
    location: PageLocation,
    sessions: list[PublishedSession],
    row_cache: DiskCache | None = None,
    survival_rows: Sequence[LineSurvival] = (),
    **variables: Any,
) -> Iterator[bytes]:
    """Render the template `page_name` with `variables` and with the totals, chart and tables of `sessions`."""
    theme = context.theme
    project_names = dict.fromkeys(session.entry.project for session in sessions)
    reviews = [link for name in project_names for link in context.plan.reviews[name]]
    batches = RowBatches(partial(theme.render_fragment, page_name), row_cache)
    models = _rank_models(context, sessions)
    causes = group_failures(sessions, context.read_failures)
    rows = build_session_rows(sessions, context.totals, reviews)
    page = theme.render_page(
        page_name,
        location,
        sessions=sessions,
        totals=context.totals.sum_counts(sessions),
        known=count_known_values(sessions),
        resumed=context.totals.has_repeated_history(sessions),
        bounds=get_lower_bounds(sessions),
        is_estimate=any(session.entry.metadata.cost_is_estimate for session in sessions),
        activity=_build_chart(context, sessions, [model for model, _ in models]),
        months=list_months(usage.day for session in sessions for usage in session.entry.metadata.daily_usage),
        models=models,
        waste=context.totals.sum_waste(sessions),
        waste_rules=WASTE_RULES,
        causes=causes,
        pull_requests=collect_pull_requests(sessions, reviews, theme.settings.get_timezone()),
        rows=rows,
        filter_data=pack_filter_data(context, rows, causes, survival_rows),
        filters=collect_filter_values(sessions),
        batches=batches,
        **variables,
    )
    return batches.insert_into(page)


def _build_chart(context: IndexContext, sessions: list[PublishedSession], models: list[str]) -> ActivityChart | None:
    """Return the chart of cost by `models` or, if too few days have a cost, the chart of active sessions."""
    costs: dict[tuple[int, str], float] = defaultdict(float)
    for _, usage in context.totals.iter_usage(sessions):
        costs[usage.day, usage.model] += round(usage.cost_usd, 8)
    if cost_chart := build_activity_chart("cost", costs, models):
        return cost_chart
    subtotals = context.totals.split_subtotals(sessions, lambda usage: (usage.day, ""))
    return build_activity_chart("sessions", {key: subtotal.sessions for key, subtotal in subtotals.items()})


def _rank_models(context: IndexContext, sessions: list[PublishedSession]) -> list[tuple[str, Subtotal]]:
    """Return each model that has tokens or a cost with its subtotal, the most expensive first."""
    subtotals = context.totals.split_subtotals(sessions, lambda usage: usage.model)
    used_models = [(model, subtotal) for model, subtotal in subtotals.items() if subtotal.tokens or subtotal.cost_usd]
    return sorted(used_models, key=lambda item: (-(item[1].cost_usd or 0), -(item[1].tokens or 0), item[0]))
