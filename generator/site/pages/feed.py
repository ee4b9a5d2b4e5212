"""The Atom feed of the sessions that ended most recently."""

import re
from datetime import UTC
from uuid import NAMESPACE_URL, uuid5

from ...catalog.sessions import PublishedSession
from ...common.formatting import format_timestamp
from ...common.text import escape_control_characters
from ...common.timestamps import MAX_TIMESTAMP_MS
from ..plan import get_project_label
from .context import IndexContext

FEED_LENGTH = 50


def render_feed(context: IndexContext) -> bytes:
    """Return `feed.xml`, with an entry for each of the last `FEED_LENGTH` sessions."""
    settings = context.theme.settings
    sessions = sorted(context.plan.sessions, key=_get_end_ms, reverse=True)[:FEED_LENGTH]
    entries = [
        (session, get_project_label(session.entry.project), _format_atom_time(_get_end_ms(session)))
        for session in sessions
    ]
    xml = context.theme.render_template(
        "feed.xml",
        base=settings.base_url.rstrip("/") + "/",
        id=_make_urn(f"archive {settings.title}"),
        entry_id=lambda session: _make_urn(f"session {session.entry.session_id}"),
        updated=_format_atom_time(max(map(_get_end_ms, sessions), default=1)),
        entries=entries,
    )
    # XML 1.0 cannot represent U+FFFE and U+FFFF.
    return re.sub("[\ufffe\uffff]", "\ufffd", escape_control_characters(xml)).encode()


def _make_urn(name: str) -> str:
    """Return an ID that does not depend on `base_url`, so that moving the archive does not make entries new."""
    return uuid5(NAMESPACE_URL, f"runshelf:{name}").urn


def _get_end_ms(session: PublishedSession) -> int:
    return session.entry.metadata.end_ms or session.entry.start_ms or 1


def _format_atom_time(time_ms: int) -> str:
    return format_timestamp(min(time_ms, MAX_TIMESTAMP_MS - 1), UTC, "%Y-%m-%dT%H:%M:%SZ")
