"""The page that compares runs side by side."""

from collections.abc import Sequence

from markupsafe import Markup
from msgspec import structs

from ..analysis.comparison import RunComparison, build_compared_run, compare_runs
from ..analysis.edits import FileEdit
from ..analysis.run import DocumentView
from ..analysis.titles import make_excerpt
from ..analysis.writes import ResolvedWrite, get_file_total
from ..common.text import truncate_text
from ..config.settings import Settings
from ..markup.diff import render_diff
from ..markup.highlight.languages import detect_language
from ..markup.markdown import render_markdown
from .document_page import finish_standalone_page
from .theme import PageLocation, Theme

#: The page is not chunked, so it shows only this many lines of one run's changes to one file, and counts the rest.
_MAX_DIFF_LINES = 400
_MAX_ANSWER_LENGTH = 20_000


def render_comparison_page(
    comparison: RunComparison,
    theme: Theme,
    location: PageLocation | None,
    *,
    title: str,
    pages: Sequence[str] = (),
    others: Sequence[object] = (),
) -> bytes:
    """Return the finished page for `comparison`.

    In an archive, `pages` has the URL of each run's own page, and `others` has the older sessions of the same task.
    """

    def render_answer(text: str) -> Markup:
        return render_markdown(truncate_text(text, _MAX_ANSWER_LENGTH), show_images=theme.settings.images)

    return theme.render_page(
        "comparison",
        location,
        packed="",
        title=title,
        comparison=comparison,
        pages=pages,
        older_sessions=others,
        make_excerpt=make_excerpt,
        render_answer=render_answer,
        get_file_total=get_file_total,
        render_diffs=_render_diffs,
    )


def render_standalone_comparison(
    views: Sequence[DocumentView], settings: Settings, *, screened: bool, encrypt: bool
) -> bytes:
    """Return a comparison of `views` that belongs to no archive. The options are those of `finish_standalone_page`."""
    comparison = compare_runs([build_compared_run(view) for view in views])
    task_names = {run.summary.labels.get("task") or run.summary.title for run in comparison.runs}
    title = task_names.pop() if len(task_names) == 1 else f"Comparison of {len(views)} runs"
    page = render_comparison_page(comparison, Theme(structs.replace(settings, encrypt=encrypt)), None, title=title)
    return finish_standalone_page(page, settings, screened=screened, encrypt=encrypt)


def _render_diffs(changes: list[ResolvedWrite], net: FileEdit | None) -> tuple[list[Markup], int]:
    """Return the diff of `net`, or else of each of `changes`, up to `_MAX_DIFF_LINES`, and the omitted line count."""
    diffs = []
    remaining_lines, omitted_lines = _MAX_DIFF_LINES, 0
    for edit in [net] if net else [change.edit for change in changes]:
        if not edit or not (content := edit.content):
            continue
        hunks = []
        for hunk in content.hunks:
            if lines := hunk.lines[:remaining_lines]:
                hunks.append(structs.replace(hunk, lines=lines))
            remaining_lines -= len(lines)
            omitted_lines += len(hunk.lines) - len(lines)
        if hunks:
            diffs.append(
                Markup(render_diff(structs.replace(content, hunks=hunks), detect_language(changes[0].write.file)))
            )
    return diffs, omitted_lines
