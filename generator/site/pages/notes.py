"""Rendering of notes, as pages of their own and as parts of other pages."""

import posixpath
import re
from collections.abc import Iterable
from functools import partial
from urllib.parse import unquote

from markupsafe import Markup

from ...catalog.records import Note
from ...markup import render_markdown
from ...rendering.theme import PageLocation
from ..plan import get_note_title
from .context import IndexContext


def render_note_page(context: IndexContext, note: Note) -> bytes:
    """Return the page of `note`, which is in the `notes/` directory."""
    markup = render_notes(context, [note], "../")
    location = PageLocation(root="../")
    return context.theme.render_page("note", location, title=get_note_title(note), tags=note.tags, text=markup)


def render_notes(context: IndexContext, notes: Iterable[Note], root: str, report_page: str = "") -> Markup:
    """Return the markup of `notes` for a page whose relative URL to the archive's root is `root`.

    In the notes of a session, `report_page` is the page that a bare fragment such as `#trace:4` links to.
    """
    parts = []
    for note in notes:
        if note.text:
            resolve_link = partial(_resolve_link, context.plan.link_targets, note, root, report_page)
            parts.append(render_markdown(note.text, resolve_link, show_images=context.theme.settings.images))
    return Markup("").join(parts)


def _resolve_link(targets: dict[str, str], note: Note, root: str, report_page: str, url: str) -> str | None:
    """Return the published URL for the relative `url` in `note`, or None if its target is not published.

    `url` is looked up in `targets` relative to the note's directory, and then relative to the content directory.
    """
    path = re.split("[?#]", url)[0]
    if not path:
        return report_page + url if report_page else None
    name, is_note = re.subn(r"(?i)\.(?:md|markdown)$", ".md", unquote(path))
    # The headings of a note have no IDs, so a link to a note loses its fragment.
    suffix = "" if is_note else url.removeprefix(path)
    for base_directory in (posixpath.dirname(note.name), ""):
        if target := targets.get(posixpath.normpath(posixpath.join("/", base_directory, name)).lstrip("/")):
            return root + target + suffix
    return None
