"""Identifiers that traces and bundles share: span keys and error types."""

from collections.abc import Iterable

from ..analysis.run import Run
from ..parsers.error_output import parse_exit_code
from ..schema.report import Span

_ERROR_TYPES_BY_STATUS = {"rejected": "rejected", "denied": "permission_denied", "cancelled": "cancelled"}


def get_logged_ids(run: Run) -> dict[int, str]:
    """Return the log's ID for each span of `run` that has one, by `i`. An ambits report has IDs only for writes."""
    write_ids = {write.span: write.op for write in run.report.writes if write.span is not None}
    return write_ids | {i: extras.id for i, extras in run.extras.items() if extras.id}


def build_span_keys(run: Run) -> dict[int, str]:
    """Return a key for each span of `run`, by `i`, that differs from all other keys and from the session ID.

    The key is the logged ID where there is one, so that a log and every report made from it give the same keys.
    """
    logged_ids = get_logged_ids(run)
    keys = make_unique([run.report.session_id, *(logged_ids.get(i) or f"span-{i}" for i in run.spans)])
    return dict(zip(run.spans, keys[1:], strict=True))


def make_unique(names: Iterable[str]) -> list[str]:
    """Return `names` in order, with `.2`, `.3` and so on appended to duplicates."""
    use_counts: dict[str, int] = {}
    for name in names:
        unique_name = name
        while unique_name in use_counts:
            use_counts[name] += 1
            unique_name = f"{name}.{use_counts[name]}"
        use_counts[unique_name] = 1
    return list(use_counts)


def get_error_type(run: Run, span: Span) -> str:
    """Return a short code for how the call `span` failed, such as `exit_2`, `rejected` or `tool_error`."""
    if error_type := _ERROR_TYPES_BY_STATUS.get(run.get_status(span)):
        return error_type
    exit_code = parse_exit_code(span.message or "", ())
    return "tool_error" if exit_code is None else f"exit_{exit_code}"
