"""Finding the runs that produced a line, a file or a commit, from their commits and the text of their writes."""

from array import array
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import NamedTuple

from ..catalog.catalog import Catalog
from ..catalog.parts import PROVENANCE, CallContext, WriteRecord
from ..catalog.provenance import hash_line
from ..catalog.sessions import PublishedSession
from ..checkout.blame import BlamedLine, BlameReader
from ..common.timestamps import MAX_CLOCK_SKEW_MS
from ..parsers.diffs import is_distinctive_line
from ..reviews.index import open_reviews
from ..reviews.lookup import iter_matching_entries
from .results import CodeOrigin, format_result_time


class _OriginCandidate(NamedTuple):
    session: PublishedSession
    context: CallContext
    commit: str | None


def find_origins(catalog: Catalog, target: str, checkout: Path) -> list[CodeOrigin]:
    """Return the runs that produced `target`, which is `FILE`, `FILE:LINE` or a commit in `checkout`, newest first."""
    with BlameReader(checkout) as blame:
        file_name, _, line_number = target.rpartition(":")
        is_file = blame.exists(target)
        if not is_file and file_name and line_number.isascii() and line_number.isdigit():
            line = blame.blame_line(blame.resolve_path(file_name), int(line_number))
            candidates = _find_line_origin(catalog, blame, line)
        elif not is_file and (sha := blame.resolve_commit(target)):
            candidates = _find_commit_origins(catalog, sha) or _find_review_origins(catalog, sha)
        else:
            candidates = _find_file_origins(catalog, blame, blame.resolve_path(target))
    return [_build_origin(catalog, candidate) for candidate in _deduplicate_threads(candidates)]


def _find_commit_origins(catalog: Catalog, sha: str) -> list[_OriginCandidate]:
    candidates = []
    for session in catalog.sessions:
        for recorded_sha, context in catalog.read_part(PROVENANCE, session).commits.items():
            if _is_same_commit(recorded_sha, sha):
                candidates.append(_OriginCandidate(session, context, max(recorded_sha, sha, key=len)))
                break
    return candidates


def _find_review_origins(catalog: Catalog, sha: str) -> list[_OriginCandidate]:
    """Return the runs of the change that contains `sha`, which may be a merge or a squash that no run knows."""
    candidates = []
    for project, entry in iter_matching_entries(open_reviews(catalog), sha):
        review = project.get_review(entry.name)
        contexts = {session.id: CallContext(None, entry.t_ms or 0, None, None) for session in review.sessions}
        # In each session, the turn that wrote the most lines is the one that is reported.
        for turn in sorted(review.turns, key=lambda turn: turn.line_count):
            record = turn.record
            contexts[turn.session.id] = CallContext(record.span, record.start_ms, record.prompt, record.reply_text)
        sessions = (session for session in project.sessions if session.entry.session_id in contexts)
        candidates += [_OriginCandidate(session, contexts[session.entry.session_id], sha) for session in sessions]
    return candidates


def _find_file_origins(catalog: Catalog, blame: BlameReader, path: str) -> list[_OriginCandidate]:
    paths, shas = blame.read_file_history(path)
    writers = list(_iter_writes(catalog, paths))
    # Other projects can have a file with the same path, such as README.md.
    short_shas = {sha[:7] for sha in shas}
    projects = {catalog.settings.resolve_project_alias(blame.project)}
    projects |= {session.entry.project for session, _ in writers if _has_any_commit(session, short_shas)}
    candidates = []
    for session, writes in writers:
        if session.entry.project in projects:
            last_commit = next((write.commits[0] for write in reversed(writes) if write.commits), None)
            candidates.append(_OriginCandidate(session, writes[-1].context, last_commit))
    return candidates


def _find_line_origin(catalog: Catalog, blame: BlameReader, line: BlamedLine) -> list[_OriginCandidate]:
    """Return the one write that most probably added `line`, or an empty list."""
    project = catalog.settings.resolve_project_alias(blame.project)
    line_hash = hash_line(line.text)
    adjacent_hashes = {hash_line(text) for text in line.adjacent_lines if is_distinctive_line(text)}
    scored_candidates = []
    for session, writes in _iter_writes(catalog, line.paths):
        made_commit = line.commit is not None and _has_any_commit(session, {line.commit[:7]})
        for write in writes:
            added_hashes = set(array("I", write.line_hashes))
            if line_hash not in added_hashes:
                continue
            is_in_commit = any(_is_same_commit(sha, line.commit) for sha in write.commits)
            # Unless the session made the line's commit, a write that is known to be in another commit is ruled out.
            is_plausible = made_commit or (not write.commits and session.entry.project == project)
            precedes_commit = line.commit_ms is None or write.context.t_ms <= line.commit_ms + MAX_CLOCK_SKEW_MS
            adjacent_count = len(adjacent_hashes & added_hashes)
            is_identified = is_distinctive_line(line.text) or adjacent_count or (is_in_commit and not adjacent_hashes)
            if is_identified and (is_in_commit or (is_plausible and precedes_commit)):
                score = (is_in_commit, made_commit, adjacent_count, write.context.t_ms)
                scored_candidates.append((score, _OriginCandidate(session, write.context, line.commit)))
    if not scored_candidates:
        return []
    # Among a thread's copies of one write, the one in the oldest session is the original.
    _, best_candidate = max(reversed(scored_candidates), key=lambda pair: pair[0])
    return [best_candidate]


def _iter_writes(catalog: Catalog, paths: Collection[str]) -> Iterator[tuple[PublishedSession, list[WriteRecord]]]:
    """Yield each session that wrote to any of `paths`, with those writes in time order."""
    for session in catalog.sessions:
        provenance = catalog.read_part(PROVENANCE, session)
        if writes := [write for path in paths for write in provenance.get_writes(path)]:
            yield session, sorted(writes, key=lambda write: write.context.t_ms)


def _has_any_commit(session: PublishedSession, short_shas: set[str]) -> bool:
    return any(sha[:7] in short_shas for sha in session.entry.metadata.commits)


def _is_same_commit(sha: str, other_sha: str | None) -> bool:
    """Return whether one SHA is a prefix of the other."""
    return other_sha is not None and (sha.startswith(other_sha) or other_sha.startswith(sha))


def _deduplicate_threads(candidates: list[_OriginCandidate]) -> list[_OriginCandidate]:
    """Return the latest of `candidates` in each thread, newest first. A tie goes to the oldest session."""
    latest_by_thread: dict[str, _OriginCandidate] = {}
    for candidate in sorted(candidates, key=lambda candidate: candidate.context.t_ms)[::-1]:
        latest_by_thread.setdefault(candidate.session.thread, candidate)
    return list(latest_by_thread.values())


def _build_origin(catalog: Catalog, candidate: _OriginCandidate) -> CodeOrigin:
    session, context, commit = candidate
    return CodeOrigin(
        session=session.entry.session_id,
        span=context.span,
        text=context.reply_text,
        page=catalog.get_page_url(session, "writes" if context.span is None else f"trace:{context.span}"),
        commit=commit,
        prompt=context.prompt,
        title=session.title,
        time=format_result_time(context.t_ms),
    )
