"""Rendering and staging the files that do not belong to one document: indexes, notes, the feed and search pages.

To add a kind of page, give it a path and key in `SitePlan.iter_index_files` and an item in `_iter_renderers`.
"""

from collections.abc import Callable, Iterable, Iterator
from functools import partial

from ...catalog import paths
from ...common.process_pool import get_cpu_count, run_jobs
from ...reviews.index import ProjectReviews
from .comparisons import render_results_page, render_task_page
from .context import IndexContext
from .failures import render_failures_page
from .feed import render_feed
from .notes import render_note_page
from .overviews import render_archive_page, render_project_page
from .reviews import partition_review_jobs, render_review_list, stage_review_pages
from .search import cache_search_segments, render_archive_search_page
from .session import render_session_page

#: Rendering fewer session pages than this takes less time than starting another process.
_MIN_PAGES_PER_WORKER = 50
#: Search segments differ in size, so each worker takes several small batches.
_BATCHES_PER_WORKER = 4

type FileRenderer = Callable[[], bytes | Iterable[bytes]]
type _IndexJob = Callable[[IndexContext], None]


def stage_index_pages(
    context: IndexContext, reviews: dict[str, ProjectReviews], stale_files: dict[str, str], process_count: int | None
) -> None:
    """Render and stage `stale_files`, which maps paths to cache keys, in at most `process_count` processes."""
    session_paths = (session.href for session in context.plan.sessions)
    session_files = [(path, stale_files[path]) for path in session_paths if path in stale_files]
    search_files = {path: key for path, key in stale_files.items() if path in context.plan.search_pages}
    review_batches = partition_review_jobs(context.plan, reviews, stale_files)
    # A stale search page has at least one segment to render, which takes longer the more sessions there are.
    page_count = len(context.plan.sessions) if search_files else len(session_files)
    useful_worker_count = page_count // _MIN_PAGES_PER_WORKER + max(len(review_batches), 1)
    worker_count = min(process_count or get_cpu_count(), useful_worker_count)
    batch_count = 1 if worker_count == 1 else worker_count * _BATCHES_PER_WORKER
    offsets = range(batch_count)
    # The shortest jobs come last, so that the workers finish together.
    jobs: list[_IndexJob] = [
        *(partial(cache_search_segments, offset=offset, step=batch_count) for offset in offsets if search_files),
        *(partial(stage_review_pages, jobs=batch) for batch in review_batches),
        *(partial(_stage_files, keys_by_path=dict(session_files[offset::batch_count])) for offset in offsets),
    ]
    # This process renders the other files meanwhile.
    stage_other_files = partial(_stage_files, context, dict(stale_files.items() - session_files - search_files.items()))
    for _ in run_jobs(partial(_run_job, context), jobs, worker_count, on_started=stage_other_files):
        pass
    _stage_files(context, search_files)


def _run_job(context: IndexContext, job: _IndexJob) -> None:
    job(context)


def _stage_files(context: IndexContext, keys_by_path: dict[str, str]) -> None:
    for path, render_file in _iter_renderers(context):
        if path in keys_by_path:
            context.renderer.stage_file(path, keys_by_path[path], render_file())


def _iter_renderers(context: IndexContext) -> Iterator[tuple[str, FileRenderer]]:
    """Yield the path of each index file that the archive can have, with a function that renders it."""
    plan = context.plan
    yield paths.HOME_PAGE_PATH, partial(render_archive_page, context)
    for path in plan.search_pages:
        yield path, partial(render_archive_search_page, context, path)
    yield paths.FEED_PATH, partial(render_feed, context)
    yield paths.FAILURES_PAGE_PATH, partial(render_failures_page, context, None)
    yield paths.RESULTS_PAGE_PATH, partial(render_results_page, context)
    yield paths.NOJEKYLL_PATH, lambda: b""
    for path, runs in plan.tasks.items():
        yield path, partial(render_task_page, context, runs)
    for path, note in plan.notes.items():
        yield path, partial(render_note_page, context, note)
    for project in plan.projects.values():
        yield project.href, partial(render_project_page, context, project)
        if project.reviews_href:
            yield project.reviews_href, partial(render_review_list, context, project)
        if project.failures_href:
            yield project.failures_href, partial(render_failures_page, context, project)
    for session_index, session in enumerate(plan.sessions):
        yield session.href, partial(render_session_page, context, session_index)
