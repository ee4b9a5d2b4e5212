"""The input and the result of importing one source."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Literal, NamedTuple

import msgspec
from msgspec import Struct

from ..common.errors import Refusal, format_internal_error
from ..common.json_io import JsonObject
from ..config.settings import Settings
from ..readers.base import SessionLogs

if TYPE_CHECKING:
    from .exclusions import HistoryUpdate


class DocumentSource(NamedTuple):
    """A file that may hold a report or a bundle."""

    path: Path
    #: Whether the user named the file itself. If so, it is an error if it holds no document.
    is_explicit: bool


type ImportSource = SessionLogs | DocumentSource
type ImportState = Literal[
    "new", "updated", "unchanged", "edited", "deleted", "excluded", "empty", "unrelated", "refused"
]


@dataclass(frozen=True)
class ImportRequest:
    """The settings and options of one `import` command."""

    #: The content directory.
    content: Path
    settings: Settings
    screened: bool = True
    force: bool = False
    phases: JsonObject | None = None
    #: The checkout that the user named with `-p`.
    checkout: Path | None = None
    #: The value of `--state-dir`.
    state_directory: Path | None = None
    labels: dict[str, str] = field(default_factory=dict)
    #: The name of the only reader whose sessions are imported.
    client: str | None = None
    #: If set, saves are written to this directory, and applied once every source has been checked for exclusion.
    staging_directory: Path | None = None


class ImportOutcome(Struct):
    """The result of importing one source."""

    state: ImportState
    document_path: Path | None = None
    #: Warnings, or the reason for a refusal.
    messages: list[str] = []
    secret_count: int = 0
    #: The number of image files that were written.
    image_count: int = 0
    #: The names of commit authors in the document, which screening does not mask.
    author_names: set[str] = set()
    #: The number of records that the reader does not know, by client (with its version) and record type.
    unknown_record_counts: Counter[tuple[str, str]] = msgspec.field(default_factory=Counter)
    #: Whether a later commit could still include some of the session's writes.
    awaits_commit: bool = False
    #: False if the next import must process the source again, even if it has not changed.
    is_complete: bool = True
    #: With `ImportRequest.staging_directory`: the source's history, and the file that holds its pending save.
    history: HistoryUpdate | None = None
    staged_path: Path | None = None


type ImportResult = tuple[ImportSource, ImportOutcome]


def get_source_files(source: ImportSource) -> tuple[Path, ...]:
    """Return the files of `source`. Messages name a source by the first."""
    return source.files if isinstance(source, SessionLogs) else (source.path,)


def catch_errors[Result](source: ImportSource, task: Callable[[], Result]) -> Result | ImportOutcome:
    """Return `task()`, or a `refused` outcome for `source` if it raises, so that one source never stops the others."""
    try:
        return task()
    except Refusal as error:
        return ImportOutcome("refused", messages=[str(error)])
    except MemoryError:
        reason = "there is not enough memory to process it"
    except OSError as error:
        reason = str(error)
    except Exception as error:
        reason = format_internal_error(error)
    return ImportOutcome("refused", messages=[f"{get_source_files(source)[0]}: {reason}"])
