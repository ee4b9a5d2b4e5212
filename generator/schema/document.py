"""Parsing, validating and serializing documents. A document's kind is detected from its content."""

import hashlib
import re
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

import msgspec

from ..common.errors import Refusal
from ..common.json_io import JsonObject, convert_to_utf8, convert_tree, parse_json, serialize_json
from .bundle import BUNDLE_KIND, BUNDLE_VERSION, Bundle, is_bundle
from .extras import EXTRAS_VERSION
from .identifiers import build_forest
from .report import SCHEMA_VERSION, Report

MAX_DOCUMENT_BYTES = 512_000_000
MAX_SPANS = 500_000
MAX_SPAN_DEPTH = 200

#: The start tag of the `<script>` element that holds the JSON in an ambits or ATFGraph page.
_DATA_SCRIPT_TAG = (
    rb"""(?i)<script\b[^<>]{0,200}?\bid=["']?(?:report-data|atfgraph-path-bundle)["'\s>][^<>]{0,200}?(?:(?<=>)|>)"""
)


class NotADocumentError(Refusal):
    """The input is neither a report nor a bundle."""


@dataclass(frozen=True)
class Document:
    """A valid report or bundle.

    `tree` is the parsed JSON, which keeps unknown keys and is the one to modify. `model` is a typed copy for reading.
    """

    tree: JsonObject
    model: Report | Bundle

    @property
    def kind(self) -> Literal["report", "bundle"]:
        """Whether this is a report or a bundle."""
        return "report" if isinstance(self.model, Report) else "bundle"

    @property
    def session_id(self) -> str:
        """The report's `session_id` or the bundle's `root_id`."""
        return self.model.session_id if isinstance(self.model, Report) else self.model.root_id

    def compute_digest(self) -> str:
        """Return the SHA-256 digest of `tree`, which does not depend on key order or white space."""
        return hashlib.sha256(serialize_json(self.tree, sort_keys=True)).hexdigest()


class SerializedDocument(NamedTuple):
    """The bytes of a document's file, and its `Document.compute_digest`."""

    data: bytes
    digest: str


def parse_document(data: bytes) -> Document:
    """Return the document in `data`: a JSON file, or an ambits or ATFGraph page. Raises `Refusal` if it is invalid."""
    check_document_size(len(data))
    data = convert_to_utf8(data)
    is_page = re.match(rb"\s*<", data) is not None
    return validate_document(parse_json(_extract_page_json(data) if is_page else data))


def validate_document(tree: Any) -> Document:
    """Return the parsed JSON value `tree` as a document. Call it again after modifying a document's tree.

    Raises `NotADocumentError` if `tree` is of another format, and `Refusal` if it is invalid or exceeds a limit.
    """
    if isinstance(tree, dict):
        if tree.get("kind") == BUNDLE_KIND or is_bundle(tree):
            _check_version(tree, "$", "bundle_version", BUNDLE_VERSION)
            _check_item_count(tree, "nodes")
            return Document(tree, convert_tree(tree, Bundle))
        if "ambits_version" in tree or tree.keys() >= {"schema_version", "session_id", "spans"}:
            return Document(tree, _validate_report(tree))
        if tree.keys() >= {"schema_version", "session_id"}:
            # A later schema may have none of the other keys.
            _check_version(tree, "$", "schema_version", SCHEMA_VERSION)
    raise NotADocumentError("neither an ambits report nor an ATFGraph bundle")


def serialize_document(tree: JsonObject) -> SerializedDocument:
    """Serialize `tree` in the stored layout, and compute its digest from the same bytes.

    Each top-level key, span and message is on a line of its own, so that diff and grep work.
    """
    chunks, sorted_chunks = _serialize_object(tree)
    digest = hashlib.sha256()
    for chunk in sorted_chunks:
        # JSON strings escape their newlines, so this removes only those of the layout.
        digest.update(chunk.replace(b"\n", b""))
    return SerializedDocument(b"".join([*chunks, b"\n"]), digest.hexdigest())


def get_project_names(model: Report | Bundle) -> tuple[str, ...]:
    """Return the names that `exclude.projects` is matched against: the project, then the session's directories."""
    if isinstance(model, Bundle):
        return (model.product,)
    return (model.project.name, *(model.runshelf.folders if model.runshelf else ()))


def rename_project(document: Document, name: str) -> Document:
    """Return `document` with `name` as its project's name. `document.tree` is modified in place."""
    tree, model = document.tree, document.model
    if name == get_project_names(model)[0]:
        return document
    if isinstance(model, Bundle):
        tree["product"] = name
        return Document(tree, msgspec.structs.replace(model, product=name))
    tree["project"]["name"] = name
    project = msgspec.structs.replace(model.project, name=name)
    return Document(tree, msgspec.structs.replace(model, project=project))


def check_document_size(size: int) -> None:
    """Raise `Refusal` if `size`, in bytes, exceeds `MAX_DOCUMENT_BYTES`."""
    if size > MAX_DOCUMENT_BYTES:
        raise Refusal(f"larger than {MAX_DOCUMENT_BYTES // 1_000_000} MB, which is the limit for one document")


def _validate_report(tree: JsonObject) -> Report:
    _check_version(tree, "$", "schema_version", SCHEMA_VERSION)
    _check_version(tree.get("runshelf"), "$.runshelf", "version", EXTRAS_VERSION)
    _check_item_count(tree, "spans")
    report = convert_tree(tree, Report)
    forest = build_forest({span.i: span.parent for span in report.spans})
    if any(depth > MAX_SPAN_DEPTH for _, depth in forest.values()):
        raise Refusal(f"$.spans: nested more than {MAX_SPAN_DEPTH} deep, which is the limit")
    return report


def _serialize_object(tree: JsonObject) -> tuple[list[bytes], list[bytes]]:
    """Return the JSON of `tree` as two lists of the same chunks: in the order of `tree`, and sorted by key."""
    members: dict[str, list[bytes]] = {}
    sorted_members: dict[str, list[bytes]] = {}
    for key, value in tree.items():
        if key == "runshelf" and isinstance(value, dict):
            members[key], sorted_members[key] = _serialize_object(value)
        elif isinstance(value, list) and value and isinstance(value[0], dict):
            lines = b",\n".join([serialize_json(item, sort_keys=True) for item in value])
            members[key] = sorted_members[key] = [b"[\n", lines, b"\n]"]
        else:
            members[key] = sorted_members[key] = [serialize_json(value, sort_keys=True)]
    return _join_members(members), _join_members(dict(sorted(sorted_members.items())))


def _join_members(members: dict[str, list[bytes]]) -> list[bytes]:
    chunks = [b"{"]
    for index, (key, value_chunks) in enumerate(members.items()):
        chunks += [b",\n" if index else b"\n", serialize_json(key), b":", *value_chunks]
    return [*chunks, b"\n}"]


def _extract_page_json(page: bytes) -> bytes:
    start_tag = re.search(_DATA_SCRIPT_TAG, page)
    if not start_tag:
        raise NotADocumentError("a page with no ambits report or ATFGraph bundle embedded in it")
    end = page.find(b"</script", start_tag.end())
    if end < 0:
        raise Refusal("the page ends inside its embedded JSON; it was cut short")
    return page[start_tag.end() : end]


def _check_version(tree: object, json_path: str, key: str, max_version: int) -> None:
    version = tree.get(key) if isinstance(tree, dict) else None
    if isinstance(version, int) and version > max_version:
        raise Refusal(
            f"{json_path}.{key}: version {version} is newer than this Runshelf reads ({max_version}); upgrade Runshelf"
        )


def _check_item_count(tree: JsonObject, key: str) -> None:
    if isinstance(tree.get(key), list) and len(tree[key]) > MAX_SPANS:
        raise Refusal(f"$.{key}: more than {MAX_SPANS:,} {key}, which is the limit")
