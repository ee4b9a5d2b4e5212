"""The review pages of an archive, and each project's list of them."""

from ...common.process_pool import split_into_batches
from ...rendering.theme import PageLink, PageLocation
from ...reviews.index import ProjectReviews
from ...reviews.model import Review
from ...reviews.page import render_review_page
from ..plan import ProjectGroup, SitePlan, get_project_label
from .context import IndexContext

#: Rendering fewer diff lines than this takes less time than starting another process.
_BATCH_LINES = 5000
#: A page without diffs takes about as long to render as this many diff lines.
_PAGE_COST_LINES = 100

#: The path of a page, its cache key, and its review.
type ReviewJob = tuple[str, str, Review]


def partition_review_jobs(
    plan: SitePlan, projects: dict[str, ProjectReviews], stale_files: dict[str, str]
) -> list[list[ReviewJob]]:
    """Return batches of jobs for the review pages among `stale_files`, which maps paths to cache keys."""
    jobs = [
        (link.href, stale_files[link.href], projects[link.project].get_review(link.entry.name))
        for links in plan.reviews.values()
        for link in links
        if link.href in stale_files
    ]
    costs = {
        index: _PAGE_COST_LINES + sum(len(file.origins) for file in review.files)
        for index, (_, _, review) in enumerate(jobs)
    }
    return [[jobs[index] for index in indexes] for indexes in split_into_batches(costs, _BATCH_LINES)]


def stage_review_pages(context: IndexContext, jobs: list[ReviewJob]) -> None:
    """Render and stage the page of each of `jobs`."""
    renderer = context.renderer
    for path, key, review in jobs:
        project_path = renderer.paths.get_project_path(review.project)
        location = PageLocation("../", (PageLink(get_project_label(review.project), f"../{project_path}"),))
        renderer.stage_file(path, key, render_review_page(review, renderer.theme, location, "../"))


def render_review_list(context: IndexContext, project: ProjectGroup) -> bytes:
    """Return the page that lists the reviews of `project`."""
    location = PageLocation("../../", (PageLink(project.label, "index.html"),))
    reviews = context.plan.reviews[project.name]
    return context.theme.render_page("reviews", location, packed="", project=project, reviews=reviews)
