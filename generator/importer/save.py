"""Saving one document: screening it, merging it with its stored version, and writing the files.

`plan_save` does all the computation and writes nothing. `apply_save` only writes.
"""

import hashlib
from collections import Counter
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import cast

from msgspec import Struct

from ..common.errors import Refusal, prefix_errors
from ..common.filesystem import make_safe_name, write_file_atomically
from ..common.github_limits import describe_oversized_document
from ..common.json_io import JsonObject
from ..schema.bundle import is_bundle
from ..schema.document import (
    Document,
    SerializedDocument,
    check_document_size,
    parse_document,
    serialize_document,
    validate_document,
)
from ..schema.images import (
    EMBEDDED_REFERENCE_PREFIX,
    ImageFiles,
    extract_attached_images,
    extract_embedded_images,
    get_image_directory,
)
from ..schema.report import Report
from ..screening.cache import get_screened_digest, record_screened
from ..screening.inputs import finalize_log_report
from ..screening.personal_data import find_author_names
from ..screening.publishing import has_image_prefix
from ..screening.screener import get_screener
from .changes import compute_files_key
from .conflicts import explain_conflicts, is_digest_in_git_history, write_git_attributes
from .exclusions import HistoryUpdate, build_history_update, record_history
from .image_store import write_image_files
from .manifest import ManifestEntry, get_manifest_path, read_manifest_entry, record_rewrite, write_manifest_entry
from .mask_merge import merge_masks
from .mask_numbers import renumber_masks
from .merge import merge_reports
from .migration import migrate_report
from .request import ImportOutcome, ImportRequest
from .trees import ReportTree

#: The states of a write's `landed` that a later commit can change.
_UNSETTLED_STATES = ("no_repository", "uncommitted", "unverified", "partial")


@dataclass
class IncomingDocument:
    """An unscreened document to save."""

    #: The file that messages name.
    source_path: Path
    tree: JsonObject
    #: The digest of an imported report or bundle, which becomes part of its file name. None for the report of a log.
    source_digest: str | None = None
    #: The directory that the session ran in, which can contain the user name to mask.
    working_directory: str | None = None
    warnings: list[str] = field(default_factory=list)

    @property
    def is_log(self) -> bool:
        """Whether `tree` was assembled from a log."""
        return self.source_digest is None


@dataclass
class StoredDocument:
    """A document in the content directory, with the bytes of its file."""

    document: Document
    data: bytes

    @cached_property
    def file_hash(self) -> str:
        """The SHA-256 hash of `data`."""
        return hashlib.sha256(self.data).hexdigest()


class StoredDocumentReader:
    """Reads documents from the content directory `content`, each at most once. Use one instance for each source."""

    def __init__(self, content: Path) -> None:
        self._content = content
        self._documents: dict[Path, StoredDocument | None] = {}

    def read(self, relative_path: Path) -> StoredDocument | None:
        """Return the document at `relative_path`, or None if there is no such file."""
        if relative_path not in self._documents:
            self._documents[relative_path] = self._read_file(relative_path)
        return self._documents[relative_path]

    def _read_file(self, relative_path: Path) -> StoredDocument | None:
        for part in (relative_path, *relative_path.parents[:-1]):
            if (self._content / part).is_symlink():
                raise Refusal(f"{self._content / part}: is a symbolic link, and nothing is stored through one")
        path = self._content / relative_path
        if not path.exists():
            return None
        with explain_conflicts(self._content, [path]), prefix_errors(path):
            if not path.is_file():
                raise Refusal("not a regular file")
            check_document_size(path.stat().st_size)
            data = path.read_bytes()
            return StoredDocument(parse_document(data), data)


class SavePlan(Struct):
    """The writes that save one document."""

    outcome: ImportOutcome
    session_id: str
    entry_name: str
    relative_path: Path
    #: The `compute_files_key` of the document's path when the plan was made.
    stored_key: str
    digest: str
    file_hash: str
    #: The new file content, or None if the document is unchanged.
    data: bytes | None
    #: The digests that the manifest must still accept if the write of `data` is interrupted.
    previous_digests: list[str]
    #: Whether the manifest entry must be written after the document, with only `digest`.
    finalizes_entry: bool
    images: ImageFiles
    history: HistoryUpdate | None


@dataclass
class _Target:
    """Where a document is stored, and what is there now."""

    entry_name: str
    entry: ManifestEntry | None
    relative_path: Path
    stored: StoredDocument | None


def plan_save(
    request: ImportRequest, incoming: IncomingDocument, reader: StoredDocumentReader
) -> SavePlan | ImportOutcome:
    """Return the writes that save `incoming`, or an outcome if the stored files must stay as they are.

    `incoming.tree` is modified.
    """
    _apply_options(request, incoming)
    images = _extract_attached_images(incoming.tree)
    secret_count = _screen_incoming(request, incoming)
    target = _find_target(request.content, incoming, reader)
    path, entry, stored = request.content / target.relative_path, target.entry, target.stored
    stored_key = compute_files_key([path])
    if entry and not entry.pending and not stored and not request.force:
        return ImportOutcome("deleted", path)
    if stored and incoming.is_log and _get_reader_name(stored.document.tree) != _get_reader_name(incoming.tree):
        message = f"{incoming.source_path}: {path} holds this session, from a log of another kind"
        return ImportOutcome("unchanged", path, [message])

    tree, stored_digest, is_unedited = incoming.tree, None, True
    with prefix_errors(incoming.source_path):
        if stored:
            if EMBEDDED_REFERENCE_PREFIX.encode() in stored.data:
                images |= extract_embedded_images(incoming.tree)
            screened_digest = get_screened_digest(stored.document.session_id, stored.file_hash, request.settings.screen)
            stored_digest = screened_digest or stored.document.compute_digest()
            is_unedited = _is_unedited(request.content, target, stored_digest, incoming.tree)
            images |= _extract_attached_images(stored.document.tree)
            tree = _merge_with_stored(request, incoming, stored.document.tree, is_screened=screened_digest is not None)
        data, digest = _serialize_without_images(tree, images)
        document = validate_document(tree)
    is_changed = digest != stored_digest
    if is_changed and not is_unedited and not request.force:
        return ImportOutcome("edited", path)

    images = _select_images_to_write(images, path, data, None if request.force else stored)
    outcome = ImportOutcome("unchanged", path, incoming.warnings, image_count=len(images))
    outcome.awaits_commit = incoming.is_log and _has_unsettled_writes(tree)
    if is_changed:
        outcome.state = "updated" if stored else "new"
        outcome.secret_count, outcome.author_names = secret_count, find_author_names(data)
        outcome.unknown_record_counts = _count_unknown_records(document)
        if size_warning := describe_oversized_document(len(data)):
            outcome.messages.append(f"{path}: {size_warning}")
    recorded_digests = entry.digests if entry else []
    is_entry_stale = entry is None or entry.pending or digest not in recorded_digests
    return SavePlan(
        outcome=outcome,
        session_id=document.session_id,
        entry_name=target.entry_name,
        relative_path=target.relative_path,
        stored_key=stored_key,
        digest=digest,
        file_hash=stored.file_hash if stored and not is_changed else hashlib.sha256(data).hexdigest(),
        data=data if is_changed else None,
        # An edited document must still count as edited if a forced update is interrupted.
        previous_digests=[stored_digest] if stored_digest and is_unedited else recorded_digests,
        finalizes_entry=stored is None or (is_unedited and not is_changed and is_entry_stale),
        images=images,
        history=build_history_update(request.settings, document) if incoming.is_log else None,
    )


def apply_save(request: ImportRequest, plan: SavePlan) -> ImportOutcome:
    """Perform the writes of `plan` and return its outcome. If they are interrupted, the next import completes them."""
    content, path = request.content, request.content / plan.relative_path
    with prefix_errors(path):
        write_image_files(path, plan.images, is_tracked=request.settings.images)
        if plan.data is not None:
            write_git_attributes(content)
            digests, is_new = [plan.digest, *plan.previous_digests], plan.outcome.state == "new"
            write_manifest_entry(content, plan.entry_name, plan.relative_path, digests, pending=is_new)
            write_file_atomically(path, plan.data)
        if plan.finalizes_entry:
            write_manifest_entry(content, plan.entry_name, plan.relative_path, [plan.digest])
    if plan.history:
        record_history(content, plan.history)
    if request.screened:
        record_screened(plan.session_id, plan.file_hash, plan.digest, request.settings.screen)
    return plan.outcome


def move_inline_images(request: ImportRequest, path: Path, document: Document) -> ImportOutcome:
    """Move the inline images of `document`, which is stored at `path`, to image files. This needs no log."""
    with prefix_errors(path):
        old_digest = document.compute_digest()
        images = _extract_attached_images(document.tree) | extract_embedded_images(document.tree)
        if not images:
            return ImportOutcome("unchanged", path)
        data, new_digest = serialize_document(document.tree)
        write_image_files(path, images, is_tracked=request.settings.images)
        record_rewrite(path, old_digest, new_digest)
        write_file_atomically(path, data)
    return ImportOutcome("updated", path, image_count=len(images))


def _apply_options(request: ImportRequest, incoming: IncomingDocument) -> None:
    """Add `--phases` and `--label` to `incoming`."""
    if request.phases is not None:
        if is_bundle(incoming.tree):
            raise Refusal(f"{incoming.source_path}: --phases applies to a log or a report, and this is a bundle")
        incoming.tree["phases"] = request.phases
    if request.labels and incoming.is_log:
        incoming.tree["runshelf"]["labels"] |= request.labels
    elif request.labels:
        incoming.warnings.append(f"{incoming.source_path}: --label applies to logs; this is stored without labels")


def _extract_attached_images(tree: JsonObject) -> ImageFiles:
    """As `extract_attached_images`. A report that had any is migrated, because image files need version 3."""
    images = extract_attached_images(tree)
    if images:
        migrate_report(tree)
    return images


def _screen_incoming(request: ImportRequest, incoming: IncomingDocument) -> int:
    """Screen `incoming.tree` in place, and return the number of credentials that were masked."""
    screener = get_screener(request.settings.screen) if request.screened else None
    if incoming.is_log:
        findings = finalize_log_report(incoming.tree, screener, working_directory=incoming.working_directory)
    else:
        findings = screener.mask_tree(incoming.tree) if screener else []
    return sum(finding.is_credential for finding in findings)


def _find_target(content: Path, incoming: IncomingDocument, reader: StoredDocumentReader) -> _Target:
    tree = incoming.tree
    if is_bundle(tree):
        kind, session_id, project = "bundle", tree["root_id"], tree.get("product", "")
    else:
        kind, session_id, project = "report", tree["session_id"], tree["project"]["name"]
    name = make_safe_name(session_id) + (f".{kind}-{incoming.source_digest[:12]}" if incoming.source_digest else "")
    default_path = Path(make_safe_name(project or "unnamed"), f"{name}.json")
    with explain_conflicts(content, [content / default_path, get_manifest_path(content, name)]):
        entry = read_manifest_entry(content, name)
    relative_path = Path(entry.path) if entry else default_path
    stored = reader.read(relative_path)
    if stored and incoming.is_log and not _is_log_report(stored.document, session_id):
        # The user has put another document at this path.
        relative_path = relative_path.with_suffix(".log.json")
        stored = reader.read(relative_path)
        if stored and not _is_log_report(stored.document, session_id):
            raise Refusal(f"{content / relative_path}: holds another document; move it so that the log can be stored")
    return _Target(name, entry, relative_path, stored)


def _is_log_report(document: Document, session_id: str) -> bool:
    model = document.model
    return isinstance(model, Report) and model.runshelf is not None and model.session_id == session_id


def _get_reader_name(tree: JsonObject) -> str:
    # Version 1 has no `reader` key, and only one reader existed.
    return str(tree["runshelf"].get("reader") or "claude-code")


def _is_unedited(content: Path, target: _Target, stored_digest: str, incoming_tree: JsonObject) -> bool:
    """Return whether the stored document, whose digest is `stored_digest`, is a version that `import` wrote."""
    if target.entry is None:
        return stored_digest == serialize_document(incoming_tree).digest
    return stored_digest in target.entry.digests or is_digest_in_git_history(content, target.entry_name, stored_digest)


def _merge_with_stored(
    request: ImportRequest, incoming: IncomingDocument, stored: JsonObject, *, is_screened: bool
) -> JsonObject:
    """Return `incoming` merged into `stored`. `is_screened` says that `stored` passed the current screening rules."""
    # With --no-screen, an allowed value in the incoming text could be part of a longer secret.
    allowed_values = request.settings.screen.allow if request.screened else ()
    if incoming.is_log:
        migrate_report(stored)
        report, has_stored_content = merge_reports(
            cast(ReportTree, stored),
            cast(ReportTree, incoming.tree),
            prefer_incoming=request.force,
            allowed_values=allowed_values,
        )
        merged = cast(JsonObject, report)
        if stored["runshelf"].get("checkout"):
            from ..checkout.findings import merge_findings

            merge_findings(stored, merged, refresh=request.checkout is not None)
    else:
        tree = renumber_masks(incoming.tree, stored, [(stored, incoming.tree)])
        merged = stored | tree if request.force else merge_masks(stored, tree, allowed_values)
        if request.phases is not None:
            merged["phases"] = incoming.tree["phases"]
        has_stored_content = merged != tree
    if request.screened and (has_stored_content or not is_screened):
        get_screener(request.settings.screen).mask_tree(merged, working_directory=incoming.working_directory)
    return merged


def _serialize_without_images(tree: JsonObject, images: ImageFiles) -> SerializedDocument:
    """Serialize `tree`, after moving any base64 images inside its strings to `images`."""
    _normalize_costs(tree)
    serialized = serialize_document(tree)
    if has_image_prefix(serialized.data) and (embedded_images := extract_embedded_images(tree)):
        images |= embedded_images
        serialized = serialize_document(tree)
    check_document_size(len(serialized.data))
    return serialized


def _normalize_costs(tree: JsonObject) -> None:
    """Store a cost of 2.0 as 2, as `parse_json` reads it. Otherwise the digest would change when the file is read."""
    extras = {} if is_bundle(tree) else tree.get("runshelf") or {}
    for item in (extras, extras.get("cost_floor", {}), *extras.get("responses", ())):
        if isinstance(cost := item.get("cost_usd"), float) and cost.is_integer():
            item["cost_usd"] = int(cost)


def _select_images_to_write(images: ImageFiles, path: Path, data: bytes, stored: StoredDocument | None) -> ImageFiles:
    """Return those of `images` that the new document `data` refers to and that are missing beside `path`.

    If `stored` already refers to a file and its directory exists, the user deleted the file, and it stays deleted.
    """
    directory = get_image_directory(path)
    previous_data = stored.data if stored and directory.is_dir() else b""
    selected = {}
    for name, content in images.items():
        references = (name.partition(".")[0].encode(), f"{EMBEDDED_REFERENCE_PREFIX}{name[:8]}".encode())
        is_new = any(reference in data and reference not in previous_data for reference in references)
        if is_new and not (directory / name).exists():
            selected[name] = content
    return selected


def _count_unknown_records(document: Document) -> Counter[tuple[str, str]]:
    counts: Counter[tuple[str, str]] = Counter()
    if isinstance(document.model, Report) and (extras := document.model.runshelf):
        for group in extras.unknown_records or ():
            counts[extras.client or "", group.type] += group.count
    return counts


def _has_unsettled_writes(tree: JsonObject) -> bool:
    return any(write["landed"]["state"] in _UNSETTLED_STATES for write in tree["writes"])
