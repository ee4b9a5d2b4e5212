"""The index page of one session."""

from functools import partial

from ...catalog.totals import get_lower_bounds
from ...parsers.git_urls import build_commit_url
from ...rendering.document_page import rebase_fragment_links
from ...rendering.theme import PageLink, PageLocation
from ..documents import DETAILS, SUMMARY_HTML
from .context import IndexContext
from .notes import render_notes


def render_session_page(context: IndexContext, session_index: int) -> bytes:
    """Return the `index.html` of the session at `session_index` in the plan's sessions."""
    plan = context.plan
    session = plan.sessions[session_index]
    project = plan.projects[session.entry.project]
    thread = plan.threads[session.thread]
    older, newer = plan.get_neighbors(session_index)
    report_page = session.documents[0].page
    documents = [
        (document, context.read_part(DETAILS, document), context.renderer.list_download_links(document.placement))
        for document in session.documents
    ]
    repository = context.theme.settings.repositories.get(project.name) or session.entry.metadata.repository
    summary_markup = context.read_part(SUMMARY_HTML, session.documents[0])
    return context.theme.render_page(
        "commented" if session.remarks.text else "session",
        PageLocation(root="../../", trail=(PageLink(project.label, f"../../{project.href}"),)),
        packed="",
        session=session,
        project=project,
        details=documents[0][1],
        documents=documents,
        commentary=render_notes(context, session.remarks.notes, "../../", report_page),
        older=older,
        newer=newer,
        commit_url=partial(build_commit_url, repository),
        story=rebase_fragment_links(summary_markup, report_page),
        failures=context.read_failures(session) if session.entry.kind == "bundle" else [],
        thread=thread[::-1],
        thread_totals=context.totals.sum_counts(thread),
        thread_bounds=get_lower_bounds(thread),
        rivals=plan.tasks.get(session.task_href or "", []),
    )
