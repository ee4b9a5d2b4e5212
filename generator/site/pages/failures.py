"""The page of failed calls grouped by cause, for the archive and for each project."""

from ...catalog.failures import group_failures
from ...rendering.theme import PageLink, PageLocation
from ..plan import ProjectGroup
from .context import IndexContext


def render_failures_page(context: IndexContext, project: ProjectGroup | None) -> bytes:
    """Return the failures page of `project`, or of the whole archive if `project` is None."""
    sessions = project.sessions if project else context.plan.sessions
    location = PageLocation("../../", (PageLink(project.label, "index.html"),)) if project else PageLocation("")
    groups = group_failures(sessions, context.read_failures)
    return context.theme.render_page("failures", location, packed="", project=project, causes=groups)
