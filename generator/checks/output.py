"""Checks an output directory as a whole: its files, their sizes and the links between them."""

import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import partial
from pathlib import Path
from urllib.parse import unquote

from ..common.errors import Refusal
from ..common.filesystem import PARTIAL_FILE_SUFFIX
from ..common.formatting import format_bytes
from ..common.github_limits import LARGE_FILE_BYTES, MAX_FILE_BYTES, find_size_violations
from ..common.process_pool import run_file_jobs
from ..config.settings import ScreeningSettings
from ..screening import get_screener
from ..site.output import MANIFEST_NAME
from .files import ROOT_PREFIXES, InspectedFile, inspect_file
from .violations import WARNING_CHECKS, OutputCheckResult, Violation

#: The files that git, the host or the next build must be able to read in an encrypted archive.
_PLAINTEXT_NAMES = (MANIFEST_NAME, "CNAME", ".gitattributes", ".gitignore")
_EMPTY_NAMES = (".nojekyll", ".gitkeep")


def check_output(
    path: Path,
    settings: ScreeningSettings,
    process_count: int | None = None,
    on_progress: Callable[[int, int], None] | None = None,
    *,
    require_encryption: bool = False,
) -> OutputCheckResult:
    """Check the output directory or the single page at `path`.

    With `require_encryption`, or if any of its pages is encrypted, a directory must contain no plaintext file.
    `on_progress` receives the inspected and total file counts. Raises `Refusal` for a directory without pages.
    """
    violations: list[Violation] = []
    if path.is_dir():
        root = path
        sizes = dict(_list_files(root, "", violations))
        if not any(name.endswith(".html") for name in sizes):
            raise Refusal(f"{path}: contains no HTML page; run `runshelf build`, then check its output directory")
        file_exists: Callable[[str], bool] = sizes.__contains__
    else:
        root = path.parent
        sizes = {path.name: path.stat().st_size}
        file_exists = partial(_is_file, root)

    violations += (Violation(name, "size", message) for name, message in find_size_violations(sizes))
    files = _inspect_files(root, sizes, settings, process_count, on_progress)
    element_ids = {file.name: file.element_ids for file in files}
    for file in files:
        violations += file.violations
        violations += _find_link_violations(file, file_exists, element_ids)
    if path.is_dir() and (require_encryption or any(file.is_encrypted for file in files)):
        violations += _find_plaintext_files(root, files)

    errors = [violation for violation in violations if violation.check not in WARNING_CHECKS]
    warnings = [violation for violation in violations if violation.check in WARNING_CHECKS]
    warnings += (
        Violation(name, "size", f"{format_bytes(size)}; GitHub warns of a file over 50 MiB")
        for name, size in sizes.items()
        if LARGE_FILE_BYTES < size <= MAX_FILE_BYTES
    )
    return OutputCheckResult(
        files=len(sizes),
        pages=sum(file.is_page for file in files),
        bytes=sum(sizes.values()),
        faults=_mask_violations(errors, settings),
        warnings=_mask_violations(warnings, settings),
    )


def _list_files(directory: Path, prefix: str, violations: list[Violation]) -> Iterator[tuple[str, int]]:
    """Yield the name and size of each file that a host would publish, and add unsafe entries to `violations`."""
    with os.scandir(directory) as iterator:
        entries = list(iterator)
    for entry in entries:
        name = prefix + entry.name
        if name == ".git":
            continue
        if name.endswith(PARTIAL_FILE_SUFFIX):
            violations.append(Violation(name, "file", "left by a build that did not finish; build again"))
        elif entry.is_dir(follow_symlinks=False):
            yield from _list_files(directory / entry.name, f"{name}/", violations)
        elif entry.is_file(follow_symlinks=False):
            yield name, entry.stat().st_size
        else:
            message = "a symbolic link or a special file, which could publish data from outside the directory"
            violations.append(Violation(name, "file", message))


def _is_file(root: Path, name: str) -> bool:
    return (root / name).is_file()


def _inspect_files(
    root: Path,
    sizes: Mapping[str, int],
    settings: ScreeningSettings,
    process_count: int | None,
    on_progress: Callable[[int, int], None] | None,
) -> list[InspectedFile]:
    """Inspect the files in `sizes`, largest first. A file over the size limit has already failed and is not read."""
    readable_sizes = {name: size for name, size in sizes.items() if size <= MAX_FILE_BYTES}
    files = []
    for file in run_file_jobs(partial(inspect_file, root, settings), readable_sizes, process_count):
        files.append(file)
        if on_progress:
            on_progress(len(files), len(readable_sizes))
    return files


def _find_plaintext_files(root: Path, files: Iterable[InspectedFile]) -> Iterator[Violation]:
    """Yield a violation for each of `files`, in an encrypted archive, that can be read without the passphrase."""
    for file in files:
        is_empty = (root / file.name).stat().st_size == 0
        if not (file.is_encrypted or file.name in _PLAINTEXT_NAMES or (is_empty and file.name in _EMPTY_NAMES)):
            yield Violation(file.name, "encryption", "is not encrypted, but it is in an encrypted archive")


def _find_link_violations(
    page: InspectedFile, file_exists: Callable[[str], bool], element_ids: Mapping[str, frozenset[str] | None]
) -> Iterator[Violation]:
    """Yield the relative links of `page` that break when the archive is opened from disk or under any base path."""
    for url, target in page.links.items():
        fragment, target_ids = url.partition("#")[2], element_ids.get(target)
        if target.startswith(ROOT_PREFIXES):
            yield Violation(
                page.name, "link", f"{url} starts with a slash, so it breaks from disk and under a base path"
            )
        elif not file_exists(target):
            yield Violation(page.name, "link", f"{url} leads to no file of the site")
        elif (
            target_ids is not None
            and fragment not in ("", "top")
            and target_ids.isdisjoint((fragment, unquote(fragment)))
        ):
            yield Violation(page.name, "link", f"{url} leads to no element with that id")


def _mask_violations(violations: Iterable[Violation], settings: ScreeningSettings) -> list[Violation]:
    """Return `violations` sorted, deduplicated and masked. They quote paths and URLs, and CI logs can be public."""
    mask_text = get_screener(settings).mask_text
    return sorted(
        {
            Violation(mask_text(violation.file)[0], violation.check, mask_text(violation.message)[0])
            for violation in violations
        }
    )
