"""The messages of a build about its input and output, other than the refusals of single files."""

from collections.abc import Iterator, Mapping
from pathlib import Path

from ..analysis.threads import describe_thread_exclusion
from ..catalog.catalog import Catalog
from ..catalog.policy import get_session_names
from ..catalog.sources import describe_unimported_logs
from ..common.errors import Refusal
from ..common.github_limits import find_size_violations
from .output import OutputDirectory
from .plan import RenderSummary


def require_documents(catalog: Catalog, output: OutputDirectory) -> None:
    """Raise `Refusal` if `catalog` has no document, unless the user has deleted the last one of an existing site."""
    if catalog.files:
        return
    content, refusals = catalog.settings.content, catalog.refusals
    # A fresh clone has no output directory, but it has the records of `import`.
    is_existing_site = bool(output.managed_paths) or Path(content, ".runshelf").is_dir()
    if is_existing_site and not (refusals or catalog.scan.log_count or catalog.scan.symlinks):
        return

    problem = "no report or bundle could be read" if refusals else "no report or bundle found"
    lines = [f"{content}: {problem}, so nothing was written", *refusals]
    if catalog.scan.log_count:
        lines += describe_unimported_logs(content, catalog.scan)
    elif not refusals:
        lines.append("Add some there, or run `runshelf import` for your agents' sessions.")
    if output.managed_paths:
        lines.append(f"{output.directory} still contains the sessions of the last build; delete it to withdraw them.")
    raise Refusal("\n".join(lines))


def iter_warnings(
    catalog: Catalog, output: OutputDirectory, render_summaries: Mapping[str, RenderSummary]
) -> Iterator[str]:
    """Yield the warnings of a build that has published `catalog` to `output`. `render_summaries` is keyed by digest."""
    content = catalog.settings.content
    yield from describe_unimported_logs(content, catalog.scan)
    if not catalog.files:
        yield f"{content}: no report or bundle found, so the archive is now empty"
    for symlink in catalog.scan.symlinks:
        yield f"{symlink}: a symbolic link, which is not followed; copy the file in to use it"
    yield from _iter_unmatched_note_warnings(catalog)
    for session_id, relative in sorted(catalog.selection.excluded_by_thread.items()):
        yield describe_thread_exclusion(session_id, relative)
    yield from _iter_inclusion_warnings(catalog)
    yield from _iter_repository_warnings(catalog)
    for path, message in find_size_violations(output.sizes):
        yield f"{output.directory / path}: {message}"
    if max_bytes := catalog.settings.max_report_bytes:
        for source, entry in catalog.published_files:
            if render_summaries[entry.digest].is_oversized:
                yield f"{source.path}: larger than max_report_bytes ({max_bytes}) after truncation; published anyway"


def _iter_unmatched_note_warnings(catalog: Catalog) -> Iterator[str]:
    session_notes = [(path, note.session.strip(), note) for path, note in catalog.notes.items() if note.session]
    if not session_notes:
        return
    valid_names = {name for _, entry in catalog.files for name in get_session_names(entry)}
    valid_names.update(catalog.selection.excluded_by_thread.values())
    for path, name, note in session_notes:
        if name not in valid_names:
            effect = "excludes nothing" if note.draft else "is not shown"
            # The name is not quoted, because it has not been screened.
            yield f"{path}: no document has the session that this note names, so the note {effect}"


def _iter_inclusion_warnings(catalog: Catalog) -> Iterator[str]:
    inclusions = catalog.settings.include
    if inclusions is None:
        return
    rules = (*inclusions.sessions, *inclusions.projects, *inclusions.labels)
    if not rules:
        yield "site.toml: `[include]` names no session, project or label, so no session is published"
    matched_rules = {rule for _, entry in catalog.files for rule in catalog.policy.find_inclusion_rules(entry)}
    for rule in rules:
        if rule not in matched_rules:
            yield f'site.toml: the `[include]` entry "{rule}" matches no stored session'
    for session_id, unselected_id in sorted(catalog.selection.unselected_relatives.items()):
        yield (
            f"session {session_id} is published and shares history with {unselected_id}, which `[include]` does not "
            f"select; add {unselected_id} to exclude.sessions to withhold their whole thread"
        )


def _iter_repository_warnings(catalog: Catalog) -> Iterator[str]:
    configured_names = catalog.settings.repositories.keys()
    if not configured_names:
        return
    projects = {entry.project for _, entry in catalog.files}
    for name in sorted(configured_names - projects):
        from difflib import get_close_matches

        for nearest in get_close_matches(name, projects - configured_names, n=1, cutoff=0.75):
            yield f"site.toml: `repositories` has {name}, which is not a project; did you mean {nearest}?"
