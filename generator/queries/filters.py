"""The session filters that `list`, `search`, `stats` and `export` share."""

from collections.abc import Mapping, Sequence
from datetime import date
from fnmatch import fnmatchcase
from typing import TypedDict

from ..catalog.records import CatalogEntry
from ..catalog.sessions import PublishedSession


class SessionFilters(TypedDict, total=False):
    """The keyword arguments that select sessions. A name is case-insensitive, and may be a shell-style pattern."""

    project: str | None
    client: str | None
    #: Matches any substring of a model's name.
    model: str | None
    labels: Mapping[str, str] | None
    #: A check status: `passed`, `failed`, `stale` or `none`.
    checks: str | None
    #: `passed`, `failed`, `completed`, `error` or `none`.
    outcome: str | None
    #: The first and last day, in the site's time zone. A session matches if it has a call or response on one.
    since: date | None
    until: date | None


def filter_sessions(sessions: Sequence[PublishedSession], filters: SessionFilters) -> list[PublishedSession]:
    """Return the `sessions` that match all `filters`. Raises `TypeError` for an unknown filter."""
    if unknown_names := filters.keys() - SessionFilters.__optional_keys__:
        raise TypeError(f"unknown filter {min(unknown_names)!r}")
    days = get_day_range(filters)
    return [
        session
        for session in sessions
        if _matches_attributes(session.entry, filters)
        and (days is None or any(usage.day in days for usage in session.entry.metadata.daily_usage))
    ]


def get_day_range(filters: SessionFilters) -> range | None:
    """Return the ordinals of the days from `since` to `until`, or None if `filters` has neither."""
    since, until = filters.get("since"), filters.get("until")
    return range((since or date.min).toordinal(), (until or date.max).toordinal() + 1) if since or until else None


def _matches_attributes(entry: CatalogEntry, filters: SessionFilters) -> bool:
    metadata, model = entry.metadata, filters.get("model")
    return (
        _matches_any_name(filters.get("project"), [entry.project])
        and _matches_any_name(filters.get("client"), [metadata.client, metadata.client_title, metadata.reader])
        and _matches_any_name(filters.get("outcome"), [metadata.outcome or "none"])
        and _matches_any_name(model and f"*{model}*", metadata.models)
        and _matches_any_name(filters.get("checks"), [metadata.check_status])
        and (filters.get("labels") or {}).items() <= metadata.labels.items()
    )


def _matches_any_name(pattern: str | None, names: Sequence[str | None]) -> bool:
    if not pattern:
        return True
    pattern = pattern.lower()
    # The equality test matches a name that itself contains pattern syntax, such as `model[1m]`.
    return any(name.lower() == pattern.strip("*") or fnmatchcase(name.lower(), pattern) for name in names if name)
