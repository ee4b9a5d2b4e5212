"""Small pages and sites for the tests of `runshelf check`."""

import json
from pathlib import Path

from runshelf.rendering.finalize import PageAssets, finalize_page
from runshelf.rendering.packing import pack_text

from .all_fields import TOKEN

SCRIPT = "document.title=1"


def make_page(body="", style="p{order:1}", script=SCRIPT):
    """Return a page with a valid policy and without a checksum trailer. Control characters in `body` stay raw."""
    html = f"<!doctype html><html><head></head><body>{body}</body></html>"
    return finalize_page(html, PageAssets(style, script), str).decode()


def make_chunk(text):
    """Return the element that stores `text` compressed."""
    return f'<script type="application/gzip">{pack_text(text)}</script>'


def check_site(runshelf, index_html, other_files=None, status=1):
    """Write a site to `public`, check it, and return each failure as `check: message`. `TOKEN` must not be printed."""
    for name, text in ({"index.html": index_html} | (other_files or {})).items():
        Path("public", name).parent.mkdir(parents=True, exist_ok=True)
        Path("public", name).write_text(text)
    outcome = runshelf("check", "public", "--json", status=status)
    assert TOKEN[8:] not in outcome.err + outcome.out.decode()
    return [f"{violation['check']}: {violation['message']}" for violation in json.loads(outcome.out)["faults"]]
