"""`runshelf import`: its options, the selection of sources, and the summary."""

import os
from collections import Counter
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING

import click

from .options import (
    ANY_PATH,
    add_session_options,
    config_option,
    get_shared_option,
    get_state_directory,
    jobs_option,
    make_label_option,
    no_screen_option,
    phases_option,
    reject_options,
)
from .terminal import print_error, print_info, print_warning, show_progress

if TYPE_CHECKING:
    from ..config.settings import Settings
    from ..importer.request import ImportOutcome, ImportRequest, ImportResult
    from ..importer.sources import ImportSources

_MAX_LISTED_TYPES = 5
#: The summary's label for each count, in the order in which they are printed.
_COUNT_LABELS = {
    "new": "new",
    "updated": "updated",
    "unchanged": "unchanged",
    "edited": "left as edited",
    "deleted": "left deleted",
    "excluded": "excluded by the settings",
    "empty": "with no conversation",
    "unrecognized": "unrecognized",
    "unrelated": "unrelated and skipped",
    "refused": "refused",
}


@click.command("import", short_help="Store logs, reports and bundles as screened documents.")
@click.argument("paths", nargs=-1, type=click.Path(exists=True, path_type=Path), metavar="[PATH]...")
@click.option("--all", "all_projects", is_flag=True, help="Import the logs of every project.")
@click.option("--entire", is_flag=True, help="Import the transcripts that the Entire CLI keeps in the repository.")
@click.option("--into", type=ANY_PATH, metavar="DIR", help="The content directory.  [default: content]")
@add_session_options
@make_label_option("Give the sessions a label, such as task=fix-login. May be repeated.")
@phases_option
@click.option("--force", is_flag=True, help="Also write documents that were edited or deleted, and redo their masks.")
@config_option
@no_screen_option
@jobs_option
def command(
    paths: tuple[Path, ...],
    all_projects: bool,
    entire: bool,
    into: Path | None,
    labels: dict[str, str],
    phases: Path | None,
    force: bool,
    config: Path | None,
    no_screen: bool,
    jobs: int | None,
) -> int:
    """Store agents' logs, ambits reports and ATFGraph bundles as screened documents.

    A PATH is a file or a directory. Without one, the logs of the current project are imported. You can run it again
    at any time: a log that has grown updates its document, and nothing stored is lost when an agent deletes its logs.

    \b
    Examples:
      runshelf import                       this project's sessions
      runshelf import --all                 every project's sessions
      runshelf import -p ../app             the sessions of another checkout
      runshelf import run.jsonl --label task=fix-login
    """
    from ..config.phases import read_phases
    from ..config.settings import load_site_settings
    from ..importer.image_store import apply_images_setting
    from ..importer.pipeline import import_sources
    from ..importer.request import ImportRequest

    if sum(map(bool, (paths, all_projects, entire, get_shared_option("log_dir")))) > 1:
        raise click.UsageError("give only one of PATH, --all, --entire and --log-dir")
    settings = load_site_settings(config, into, None)
    content = Path(settings.content)
    checkout = get_shared_option("project") or (Path() if entire else None)
    # This comes first, so that it also happens when all logs are gone.
    if apply_images_setting(content, images=settings.images):
        print_warning(f"images = true: git now sees the images in {content}; look at them before you commit")
    with ExitStack() as stack:
        if entire:
            sources = _find_checkpoint_sources(stack, checkout or Path())
        else:
            sources = _find_sources(list(paths), all_projects, settings)
        _apply_session_option(sources, is_entire=entire)
        for path in sources.symlinks:
            print_warning(f"{path}: a symbolic link, not followed")
        if phases and len(sources.sessions) + len(sources.documents) > 1:
            raise click.UsageError("--phases applies to one session: name its log, or select it with --session")
        request = ImportRequest(
            content=content,
            settings=settings,
            screened=not no_screen,
            force=force,
            phases=read_phases(phases) if phases else None,
            checkout=checkout,
            state_directory=get_state_directory(checkout),
            labels=labels,
            client=get_shared_option("client"),
        )
        results = import_sources(sources, request, jobs, stack.enter_context(show_progress("Importing")))
    _print_unknown_records([outcome for _, outcome in results])
    _ensure_not_empty(results, sources)
    _print_messages(results, sources)
    change_count = _store_changes(request, results, jobs) if checkout else 0
    _print_summary(results, sources, settings, change_count)
    return int(bool(sources.refusals) or any(outcome.state == "refused" for _, outcome in results))


def _find_checkpoint_sources(stack: ExitStack, repository: Path) -> ImportSources:
    """Return the sessions of the Entire CLI in `repository`. They can be fetched until `stack` is closed."""
    from ..checkout.entire import open_checkpoints
    from ..common.errors import prefix_errors
    from ..importer.sources import ImportSources

    checkpoints = stack.enter_context(open_checkpoints(repository))
    with prefix_errors(repository):
        sessions = checkpoints.list_sessions()
    return ImportSources(sessions, fetch=checkpoints.extract_session, scratch_directory=checkpoints.scratch_directory)


def _find_sources(paths: list[Path], all_projects: bool, settings: Settings) -> ImportSources:
    from ..importer.sources import ImportSources, collect_sources
    from ..readers.discovery import find_all_sessions, find_project_sessions

    client, log_directory, project = map(get_shared_option, ("client", "log_dir", "project"))
    if all_projects:
        reject_options("--all applies to every project", {"-p": project})
    sources = ImportSources()
    if paths or log_directory:
        sources = collect_sources(paths or [log_directory], [Path(settings.content), Path(settings.output)])
    elif all_projects:
        sources.sessions = find_all_sessions(client, sources.refusals)
    else:
        sources.sessions = find_project_sessions(project or Path(), client, sources.refusals)
    if client:
        sources.sessions = [logs for logs in sources.sessions if logs.reader == client]
        sources.documents = []
    if sources.documents and not sources.sessions:
        reject_options("PATH holds no log to compare with a checkout", {"-p": project})
    return sources


def _apply_session_option(sources: ImportSources, *, is_entire: bool) -> None:
    from ..readers.discovery import select_session

    if (id_prefix := get_shared_option("session")) is not None:
        # With --entire, a session has a second entry if one of its transcripts is unreadable.
        distinct_sessions = list({logs.session_id: logs for logs in sources.sessions}.values())
        session_id = select_session(distinct_sessions if is_entire else sources.sessions, id_prefix).session_id
        sources.sessions = [logs for logs in sources.sessions if logs.session_id == session_id]
        sources.documents = []


def _ensure_not_empty(results: list[ImportResult], sources: ImportSources) -> None:
    from ..common.errors import Refusal

    if not sources.refusals and all(outcome.state in ("empty", "unrelated") for _, outcome in results):
        message = "found no conversation, report or bundle to import"
        if sources.unrecognized_count:
            message += f"; {sources.unrecognized_count:,} unrecognized, of no agent that Runshelf reads"
        raise Refusal(message)


def _store_changes(request: ImportRequest, results: list[ImportResult], job_count: int | None) -> int:
    """Store the pull requests and commits of the imported sessions' projects, and return how many were written."""
    from ..common.errors import Refusal
    from ..importer.stored_changes import store_changes
    from ..readers.base import SessionLogs

    paths = (outcome.document_path for source, outcome in results if isinstance(source, SessionLogs))
    directories = {path.parent.absolute() for path in paths if path}
    try:
        return sum(store_changes(request, directory, job_count) for directory in sorted(directories))
    except Refusal as error:
        # The sessions are stored, and their reviews are built from the logged writes.
        print_warning(str(error))
        return 0


def _print_messages(results: list[ImportResult], sources: ImportSources) -> None:
    """Print the errors and warnings, ordered by source path."""
    from ..importer.request import get_source_files

    scratch_prefix = f"{sources.scratch_directory}{os.sep}" if sources.scratch_directory else ""
    for refusal in sources.refusals:
        print_error(refusal)
    for _, outcome in sorted(results, key=lambda result: get_source_files(result[0])):
        print_message = print_error if outcome.state == "refused" else print_warning
        for message in outcome.messages:
            print_message(message.replace(scratch_prefix, ""))
        path = outcome.document_path
        if outcome.state == "edited":
            print_warning(f"{path}: was edited, or not written by import, so it is left as it is; --force updates it")
        elif outcome.state == "deleted" and len(results) == 1:
            print_warning(f"{path}: was deleted, so it is not stored again; --force restores it")


def _print_summary(results: list[ImportResult], sources: ImportSources, settings: Settings, change_count: int) -> None:
    from ..readers.base import SessionLogs
    from ..readers.discovery import get_client_title

    counts = Counter[str](outcome.state for _, outcome in results)
    counts.update(
        unrelated=sources.unrelated_count, unrecognized=sources.unrecognized_count, refused=len(sources.refusals)
    )
    parts = [f"{counts[state]:,} {label}" for state, label in _COUNT_LABELS.items() if counts[state]]
    print_info(f"Imported into {Path(settings.content)}: {', '.join(parts)}")

    stored_sources = [source for source, outcome in results if outcome.state in ("new", "updated", "unchanged")]
    if client_counts := Counter(source.reader for source in stored_sources if isinstance(source, SessionLogs)):
        ranked = sorted(client_counts.items(), key=lambda item: (-item[1], item[0]))
        print_info("Sessions by client: " + ", ".join(f"{get_client_title(name)} {count:,}" for name, count in ranked))
    outcomes = [outcome for _, outcome in results]
    _print_screening_summary(outcomes, settings)
    if change_count:
        print_info(f"Stored the net diffs of pull requests and commits: {change_count:,}")
    if counts["new"] or counts["updated"] or change_count:
        print_info("Next: runshelf build")


def _print_unknown_records(outcomes: list[ImportOutcome]) -> None:
    """Print one line that counts the records which no reader knows, with the most frequent types and their clients."""
    from ..common.formatting import format_count

    counts: Counter[tuple[str, str]] = Counter()
    for outcome in outcomes:
        counts.update(outcome.unknown_record_counts)
    if not counts:
        return
    ranked = sorted(counts.items(), key=lambda item: (-item[1], item[0]))
    parts = [f"{count:,} {record_type} ({client})" for (client, record_type), count in ranked[:_MAX_LISTED_TYPES]]
    if len(ranked) > len(parts):
        parts.append("and others")
    print_warning(
        f"{format_count(counts.total(), 'record')} of unknown type, not shown on any page: {', '.join(parts)}; "
        "a later release of Runshelf may read them"
    )


def _print_screening_summary(outcomes: list[ImportOutcome], settings: Settings) -> None:
    """Print what screening masked, and what it cannot mask. No name or value is printed."""
    from ..common.formatting import format_count

    if secret_count := sum(outcome.secret_count for outcome in outcomes):
        print_info(f"Masked {format_count(secret_count, 'secret')}.")
    if author_names := {name for outcome in outcomes for name in outcome.author_names}:
        document_count = sum(bool(outcome.author_names) for outcome in outcomes)
        print_info(
            f"Kept {format_count(len(author_names), 'author name')} in {format_count(document_count, 'document')}; "
            "add a name to screen.literals to mask it."
        )
    if image_count := sum(outcome.image_count for outcome in outcomes):
        stored_images = f"Stored {format_count(image_count, 'image')}"
        if settings.images:
            print_info(f"{stored_images}. Images cannot be screened: look at them before you commit.")
        else:
            print_info(f"{stored_images} on this machine only: git ignores images unless site.toml has images = true.")
