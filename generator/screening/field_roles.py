"""Tells the tree walker which keys a document's schema defines, and how to screen the value of each."""

from enum import Enum
from functools import cache
from typing import Any, get_args

from msgspec import Struct

from ..readers.registry import READER_MODULES
from ..schema.bundle import BUNDLE_KIND, Bundle, is_bundle
from ..schema.change import StoredChange, is_stored_change
from ..schema.report import READ_DEPTHS, SPAN_KINDS, Report
from .rules.base import compile_regex


class FieldRole(Enum):
    """How the strings under a key are screened."""

    TEXT = "text"
    #: An ID, a reference to one, or an enum value.
    NAME = "name"
    #: A list of strings that are the lines of one text.
    LINES = "lines"
    #: A base64 image, the hash of an image file, or lines that were already scanned as part of their diff.
    SKIP = "skip"


#: The shape under each key that the schema defines. A list has the shape of its items.
FieldShapes = dict[str, "FieldShape"]
FieldShape = FieldShapes | FieldRole

_NAME_KEYS = """
    id session_id root_id path_id step_id parent_id parent agent child_agent from to op writes reads read created
    removed sha head commits kind type status status_counts state depth level truncated media_type generated_at time
    action reader outcome gaps forked_from replaces absent_commits
"""
_ROLES_BY_KEY = dict.fromkeys(_NAME_KEYS.split(), FieldRole.NAME) | {
    "lines": FieldRole.LINES,
    "saved": FieldRole.LINES,
    "data": FieldRole.SKIP,
    "sha256": FieldRole.SKIP,
}

_ENUM_WORDS = """
    change output compaction commit snapshot symbol file current changed removed unknown verified unverified partial
    uncommitted no_repository reply thinking instruction summary notice context replies unwritten_file_symbols read_text
    span_reads arguments phase_attrs diffs other_spans available unavailable absent empty redacted succeeded failed
    running pending queued cancelled canceled skipped traversal image/png image/jpeg image/gif image/webp
    search edit run create update delete rejected denied unrecorded interrupted passed completed error results failures
    times input_tokens output_tokens inferences
"""
_ENUM_VALUES = {*_ENUM_WORDS.split(), *SPAN_KINDS, *READ_DEPTHS, *READER_MODULES, BUNDLE_KIND}
_TIMESTAMP = r"\d{4}-\d\d-\d\dT[\d:.]{8,18}(?:Z|[+-][\d:]{4,5})\Z"


def is_schema_constant(value: str) -> bool:
    """Return whether `value` is an enum value of the schema or a timestamp. No pattern may mask these."""
    return value in _ENUM_VALUES or bool(compile_regex(_TIMESTAMP).match(value))


def get_document_shape(tree: object) -> FieldShapes:
    """Return the shape of `tree` if it is a report, a bundle or a stored change, and otherwise an empty shape."""
    if is_bundle(tree):
        return get_field_shapes(Bundle)
    if is_stored_change(tree):
        return get_field_shapes(StoredChange)
    return get_field_shapes(Report) if isinstance(tree, dict) and tree.keys() >= {"session_id", "spans"} else {}


@cache
def get_field_shapes(model: type[Struct]) -> FieldShapes:
    """Return the shape of each field of `model`, by JSON key. Each call for one `model` returns the same object."""
    return {
        key: _find_nested_shape(model.__annotations__[name]) or _ROLES_BY_KEY.get(key, FieldRole.TEXT)
        for key, name in zip(model.__struct_encode_fields__, model.__struct_fields__, strict=True)
    }


def _find_nested_shape(annotation: Any) -> FieldShapes | None:
    """Return the shape of the first struct inside the type `annotation`, or None."""
    if isinstance(annotation, type) and issubclass(annotation, Struct):
        return get_field_shapes(annotation)
    return next(filter(None, map(_find_nested_shape, get_args(annotation))), None)
