"""The review page."""

import re
from collections.abc import Iterator
from typing import Any

from markupsafe import Markup
from msgspec import structs

from ..config.settings import Settings
from ..markup.diff import render_diff
from ..markup.highlight.languages import detect_language
from ..rendering.document_page import finish_standalone_page
from ..rendering.packing import pack_text
from ..rendering.theme import PageLocation, Theme
from .model import Review, ReviewFile

#: In an archive, the diffs are compressed if their markup is longer than this.
_MAX_PLAIN_LENGTH = 3000
#: Stands for the diff of a file while the markup around it is minified. A diff is long, and already minimal.
_DIFF_PLACEHOLDER = re.compile(r"<pre data-diff=(\d+)></pre>")
_ADDED_LINE_TAG = re.compile(r"<ins([^>]*)>")


def render_review_page(review: Review, theme: Theme, location: PageLocation | None, root_url: str | None) -> bytes:
    """Return the finished page of `review`. `root_url` precedes each link to a report; with None there are no links."""
    file_diffs: list[str] = []

    def render_placeholder(file: ReviewFile) -> Markup:
        file_diffs.append(_render_file_diff(review, file))
        return Markup("<pre data-diff=%d></pre>") % (len(file_diffs) - 1)

    def insert_diffs(markup: str) -> str:
        return _DIFF_PLACEHOLDER.sub(lambda match: file_diffs[int(match[1])], markup)

    context: dict[str, Any] = {"review": review, "root_url": root_url, "render_file_diff": render_placeholder}
    files_markup = theme.render_template("review/files.html", **context)
    diffs, packed_diffs = insert_diffs(files_markup), None
    if location is not None and len(diffs) > _MAX_PLAIN_LENGTH:
        packed_diffs = pack_text(insert_diffs(theme.render_fragment("review", files_markup).decode()))
    return theme.render_page(
        "review", location, packed=diffs, diffs=Markup(diffs), packed_diffs=packed_diffs, **context
    )


def render_standalone_review(
    review: Review, settings: Settings, root_url: str | None, *, screened: bool, encrypt: bool
) -> bytes:
    """Return a page of `review` that belongs to no archive. The options are those of `finish_standalone_page`."""
    page = render_review_page(review, Theme(structs.replace(settings, encrypt=encrypt)), None, root_url)
    return finish_standalone_page(page, settings, screened=screened, encrypt=encrypt)


def _render_file_diff(review: Review, file: ReviewFile) -> str:
    """Return the diff of `file`. `data-w` is the write of each added line, and a button starts each block of them."""
    assert file.content
    marks = _iter_line_marks(review, file)
    markup = render_diff(file.content, detect_language(file.path))
    return _ADDED_LINE_TAG.sub(lambda match: f"<ins{match[1]}{next(marks)}", markup)


def _iter_line_marks(review: Review, file: ReviewFile) -> Iterator[str]:
    """Yield, for each added line of `file`, the end of its start tag and the button that follows it, if any."""
    origins = iter(file.origins)
    for hunk in file.content.hunks if file.content else ():
        previous_key = None
        for sign, _ in hunk.lines:
            if sign != "+":
                previous_key = None
                continue
            origin = next(origins)
            key = '""' if origin is None else str(origin)
            # The label is an attribute, so that it is not copied with the code.
            label, name = "–", "Not traced to a run"
            if origin is not None:
                label = name = f"T{review.writes[origin].turn_index + 1}"
            button = f'<button data-t={label} aria-label="{name}"></button>' if key != previous_key else ""
            yield f" data-w={key}>{button}"
            previous_key = key
