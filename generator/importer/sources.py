"""Finding the sessions and documents among the paths that are given to `import`."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

from ..common.errors import Refusal, format_internal_error
from ..common.filesystem import walk_files
from ..readers.base import SessionLogs
from ..readers.discovery import LogCollector, collect_owned_directories
from ..readers.documents import SourceKind, classify_file
from ..readers.registry import ANTIGRAVITY_LOG_DIRECTORY
from .request import DocumentSource


@dataclass
class ImportSources:
    """The sources of one import, and the files that were skipped while they were collected."""

    sessions: list[SessionLogs] = field(default_factory=list)
    documents: list[DocumentSource] = field(default_factory=list)
    unrelated_count: int = 0
    #: The number of files that look like logs but match no reader.
    unrecognized_count: int = 0
    symlinks: list[Path] = field(default_factory=list)
    #: An error message for each path that could not be read.
    refusals: list[str] = field(default_factory=list)
    #: Writes a session's logs to disk if they are not there yet. It is called only for sessions that have changed.
    fetch: Callable[[SessionLogs], SessionLogs] = lambda logs: logs
    #: The temporary directory that `fetch` writes to. Messages omit it from paths.
    scratch_directory: Path | None = None


def collect_sources(paths: list[Path], managed_directories: list[Path]) -> ImportSources:
    """Return the sources among `paths`, which are files and directories.

    `managed_directories` hold Runshelf's own output. They are skipped when they are inside one of `paths`.
    """
    sources = ImportSources()
    collector = LogCollector(sources.refusals)
    kinds: dict[Path, SourceKind | None] = {}
    documents: dict[Path, DocumentSource] = {}
    for path in paths:
        if path.is_dir():
            for file_path, relative_parts in _walk_directory(path, managed_directories, sources):
                kinds[file_path] = _classify_source(file_path, collector, relative_parts, sources.refusals)
        elif not path.is_file():
            sources.refusals.append(f"{path}: not a regular file; save its content to a file, and import that")
        elif _classify_source(path, collector, None, sources.refusals) not in ("log", None):
            documents[path] = DocumentSource(path, is_explicit=True)
    sources.sessions = collector.group_sessions()

    session_directories = collect_owned_directories(sources.sessions)
    for path, kind in kinds.items():
        if session_directories and not session_directories.isdisjoint(path.parents):
            continue
        if kind == "document":
            documents.setdefault(path, DocumentSource(path, is_explicit=False))
        elif kind == "unknown log":
            sources.unrecognized_count += 1
        elif kind == "other":
            sources.unrelated_count += 1
    sources.documents = list(documents.values())
    return sources


def _walk_directory(
    directory: Path, managed_directories: list[Path], sources: ImportSources
) -> Iterator[tuple[Path, tuple[str, ...]]]:
    """Yield each file under `directory` with the parts of its relative path. Skipped paths are added to `sources`."""
    root = directory.resolve()
    skipped = [path.relative_to(root).parts for path in map(Path.resolve, managed_directories) if root in path.parents]
    for path in walk_files(directory, sources.symlinks, sources.refusals, hidden_name=ANTIGRAVITY_LOG_DIRECTORY):
        relative_parts = path.parts[len(directory.parts) :]
        if not any(relative_parts[: len(prefix)] == prefix for prefix in skipped):
            yield path, relative_parts


def _classify_source(
    path: Path, collector: LogCollector, relative_parts: tuple[str, ...] | None, refusals: list[str]
) -> SourceKind | None:
    """Return the kind of `path`, and add it to `collector` if it is a log. None if it is added to `refusals`."""
    try:
        return classify_file(path, collector, relative_parts)
    except Refusal:
        # Reading the file raises the same error again, which then becomes this source's outcome.
        return "document"
    except Exception as error:
        refusals.append(f"{path}: {format_internal_error(error)}")
        return None
