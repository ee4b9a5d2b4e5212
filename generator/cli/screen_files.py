"""The implementation of `runshelf screen`, which is imported only when that command runs."""

import hashlib
import sys
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

from ..catalog.sources import is_note
from ..common.errors import Refusal, prefix_errors
from ..common.filesystem import walk_files
from ..common.formatting import format_count
from ..common.json_io import parse_json, serialize_json
from ..common.process_pool import run_file_jobs
from ..common.text import escape_control_characters
from ..config.settings import ScreeningSettings
from ..importer.manifest import record_rewrite
from ..readers.documents import detect_file_kind, parse_user_input, read_if_document
from ..schema.change import CHANGES_DIRECTORY, list_change_files
from ..schema.document import MAX_DOCUMENT_BYTES, Document, check_document_size, parse_document, serialize_document
from ..screening import Finding, Screener, get_screener
from ..screening.cache import get_or_compute_verdict, record_screened
from ..screening.inputs import ScreenedFile, is_html_page, screen_document_file, screen_note
from ..screening.masks import HOME
from .terminal import print_error, print_info, print_warning, write_output

STANDARD_STREAM = Path("-")
_HTML_SUFFIXES = (".html", ".htm")


class ScreenJob(NamedTuple):
    """One file to screen."""

    source: Path
    #: The path of the masked copy; None to mask `source` in place.
    target: Path | None
    #: Whether `source` is itself a PATH argument. It must then be a document or a note.
    is_explicit: bool


class _FileResult(NamedTuple):
    #: None for a file in a directory that is not a document or a note.
    findings: list[Finding] | None = None
    #: The message of the file's `Refusal`.
    error: str = ""


def plan_jobs(paths: Sequence[Path], output: Path | None) -> list[ScreenJob]:
    """Return a job for each file in `paths`. Under `output`, a copy keeps its path relative to its directory argument.

    Raises `Refusal` if a copy would overwrite another input or another copy.
    """
    is_directory_output = output is not None and (len(paths) > 1 or paths[0].is_dir() or output.is_dir())
    if output and is_directory_output and (output == STANDARD_STREAM or output.is_file()):
        raise Refusal(f"-o {output}: must be a directory, because there are several input files")
    jobs_by_source: dict[Path, ScreenJob] = {}
    for source, relative_path, is_explicit in _list_inputs(paths):
        target = output / relative_path if output and is_directory_output else output
        if target is None and source == STANDARD_STREAM:
            target = STANDARD_STREAM
        elif target and target != STANDARD_STREAM and target.resolve() == source.resolve():
            target = None
        elif target and target.suffix.lower() in _HTML_SUFFIXES and not is_note(source) and source.suffix != ".json":
            # The masked copy of a page is JSON.
            target = target.with_name(f"{target.name}.json")
        jobs_by_source.setdefault(source.resolve(), ScreenJob(source, target, is_explicit))

    owners_by_path = {path: job.source for path, job in jobs_by_source.items()}
    for source, target, _ in jobs_by_source.values():
        if target and target != STANDARD_STREAM:
            owner = owners_by_path.setdefault(target.resolve(), source)
            if owner != source:
                raise Refusal(f"{target}: the copy of {source} would replace {owner}; choose another -o directory")
    return list(jobs_by_source.values())


def screen_files(jobs: list[ScreenJob], settings: ScreeningSettings, *, check: bool, process_count: int | None) -> int:
    """Run `jobs`, print the findings and a summary, and return the exit status.

    With `check`, nothing is written, and the files are screened in `process_count` processes.
    """
    if check:
        results: Iterable[_FileResult] = _check_files(jobs, settings, process_count)
    else:
        results = (_catch_refusal(partial(_mask_file, job, get_screener(settings))) for job in jobs)
    counts: Counter[str] = Counter()
    for job, result in zip(jobs, results, strict=True):
        if result.error:
            print_error(result.error)
            counts["refused"] += 1
            continue
        if result.findings is None:
            counts["skipped"] += 1
            continue
        file_name = "standard input" if job.source == STANDARD_STREAM else str(job.source)
        for line in _format_findings(file_name, result.findings):
            if check:
                write_output(f"{escape_control_characters(line)}\n".encode(errors="replace"))
            else:
                print_info(line)
        counts["files"] += 1
        counts.update(map(_get_category, result.findings))
    sys.stdout.flush()
    _print_summary(counts, check=check)
    return 1 if counts["refused"] or (check and counts["credentials"]) else 0


def _list_inputs(paths: Sequence[Path]) -> Iterator[tuple[Path, Path, bool]]:
    """Yield each input file, the relative path of its copy, and whether it is itself one of `paths`."""
    for path in paths:
        if path == STANDARD_STREAM:
            yield path, Path("standard-input.json"), True
        elif not path.is_dir():
            yield path, Path(path.name), True
        else:
            symlinks: list[Path] = []
            for file in walk_files(path, symlinks):
                yield file, file.relative_to(path), False
            for directory in sorted(path.rglob(CHANGES_DIRECTORY)):
                yield from ((file, file.relative_to(path), False) for file in list_change_files(directory.parent))
            for symlink in symlinks:
                print_warning(f"{symlink}: a symbolic link, which is not followed")


def _catch_refusal(screen_file: Callable[[], _FileResult]) -> _FileResult:
    try:
        return screen_file()
    except Refusal as error:
        return _FileResult(error=str(error))


def _check_files(jobs: list[ScreenJob], settings: ScreeningSettings, process_count: int | None) -> list[_FileResult]:
    """Return the result of each of `jobs`, in their order."""
    sizes = {job: job.source.stat().st_size if job.source.is_file() else 0 for job in jobs}
    # A worker process has no standard input.
    if any(job.source == STANDARD_STREAM for job in jobs):
        process_count = 1
    results = dict(run_file_jobs(partial(_run_check_job, settings), sizes, process_count))
    return [results[job] for job in jobs]


def _run_check_job(settings: ScreeningSettings, job: ScreenJob) -> tuple[ScreenJob, _FileResult]:
    def check_file() -> _FileResult:
        data = _read_input(job)
        if data is None:
            return _FileResult()
        inputs = (data, b"explicit" if job.is_explicit else b"")
        find_secrets = partial(_find_secrets, job, data, settings)
        return get_or_compute_verdict(str(job.source), inputs, settings, _FileResult, find_secrets)

    return job, _catch_refusal(check_file)


def _find_secrets(job: ScreenJob, data: bytes, settings: ScreeningSettings) -> _FileResult:
    screener = get_screener(settings)
    if screened := _screen_other_file(job.source, data, screener):
        return _FileResult(screened.findings)
    document = _parse_input(job, data)
    if document is None:
        return _FileResult()
    findings = screener.find_secrets(document.tree)
    if not findings and (serialized := serialize_document(document.tree)).data == data:
        # A build that follows, as in the workflow, need not screen this file again.
        record_screened(document.session_id, hashlib.sha256(data).hexdigest(), serialized.digest, settings)
    return _FileResult(findings)


def _mask_file(job: ScreenJob, screener: Screener) -> _FileResult:
    data = _read_input(job)
    if data is None:
        return _FileResult()
    if screened := _screen_other_file(job.source, data, screener):
        _write_result(job, screened)
        return _FileResult(screened.findings)
    document = _parse_input(job, data)
    return _FileResult(_mask_document(job, document, data, screener) if document else None)


def _screen_other_file(source: Path, data: bytes, screener: Screener) -> ScreenedFile | None:
    """Return `data` masked if `source` is a note or a stored change, and otherwise None."""
    with prefix_errors(source):
        if is_note(source):
            return screen_note(data, screener)
        if source.parent.name != CHANGES_DIRECTORY:
            return None
        tree = parse_json(data)
    findings = screener.mask_tree(tree)
    return ScreenedFile(serialize_json(tree) + b"\n" if findings else data, findings)


def _mask_document(job: ScreenJob, document: Document, data: bytes, screener: Screener) -> list[Finding]:
    old_digest, old_session_id = document.compute_digest(), document.session_id
    screened = screen_document_file(document, data, screener)
    if is_html_page(data):
        if job.target is None:
            if screened.findings:
                raise Refusal(f"{job.source}: an HTML page cannot be masked in place; use -o FILE.json")
            return []
        if job.target.suffix == ".json" and job.target.with_suffix("").suffix.lower() in _HTML_SUFFIXES:
            print_warning(f"{job.source}: an HTML page; its masked document is written to {job.target}")
    if masked := screened.document:
        if masked.session_id != old_session_id:
            advice = "screen its notes too, and update `exclude` to match"
            print_warning(f"{job.source}: the session ID is now {masked.session_id}; {advice}")
        if job.target is None:
            record_rewrite(job.source, old_digest, masked.compute_digest())
    _write_result(job, screened)
    return screened.findings


def _read_input(job: ScreenJob) -> bytes | None:
    """Return the bytes of the input of `job`, or None for an unrelated file in a directory."""
    source = job.source
    if source == STANDARD_STREAM:
        with prefix_errors("standard input"):
            return sys.stdin.buffer.read(MAX_DOCUMENT_BYTES + 1)
    if not is_note(source) and source.parent.name != CHANGES_DIRECTORY:
        kind = detect_file_kind(source)
        if kind in ("log", "unknown log"):
            raise Refusal(f"{source}: a log, which is never changed; `runshelf import` makes a screened copy")
        if kind != "document" and not job.is_explicit:
            return None
    with prefix_errors(source):
        check_document_size(source.stat().st_size)
        return source.read_bytes()


def _parse_input(job: ScreenJob, data: bytes) -> Document | None:
    """Return the document in `data`, the input of `job`, or None for an unrelated file in a directory."""
    if job.source == STANDARD_STREAM:
        with prefix_errors("standard input"):
            return parse_document(data)
    if not job.is_explicit:
        return read_if_document(job.source, data)
    with prefix_errors(job.source):
        return parse_user_input(data)


def _write_result(job: ScreenJob, screened: ScreenedFile) -> None:
    if job.target is not None:
        write_output(screened.data, job.target)
    elif screened.findings:
        with prefix_errors(job.source):
            mode = job.source.stat().st_mode
            write_output(screened.data, job.source)
            job.source.chmod(mode)


def _format_findings(file_name: str, findings: list[Finding]) -> Iterator[str]:
    """Yield a line for each credential, and one line for each other kind, since those occur in most calls."""
    findings_by_kind: dict[str, list[Finding]] = defaultdict(list)
    for finding in findings:
        if finding.is_credential:
            yield f"{file_name}: {finding}"
        else:
            findings_by_kind[finding.kind].append(finding)
    for kind, (first, *others) in findings_by_kind.items():
        yield f"{file_name}: {first.path}: {kind}" + (f", and {len(others):,} more" if others else "")


def _get_category(finding: Finding) -> str:
    if finding.is_credential:
        return "credentials"
    return "homes" if finding.kind == HOME else "personal"


def _print_summary(counts: Counter[str], *, check: bool) -> None:
    print_info(
        f"{'Found' if check else 'Masked'} {format_count(counts['credentials'], 'credential')}, "
        f"{format_count(counts['homes'], 'home directory path')} and "
        f"{format_count(counts['personal'], 'item')} of personal data in {format_count(counts['files'], 'file')}."
    )
    if counts["skipped"]:
        print_info(f"Skipped {format_count(counts['skipped'], 'file')}: not a report, a bundle or a note.")
    if counts["credentials"]:
        advice = "Run it without --check to mask them. " if check else ""
        print_info(f"{advice}Revoke any credential that was committed or published.")
