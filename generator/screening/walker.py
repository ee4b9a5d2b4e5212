"""Lists the texts of a JSON tree, and finds the locations of those that have matches."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from operator import itemgetter
from typing import Any, Literal

from ..common.json_io import JsonObject
from ..schema.bundle import Node
from ..schema.change import ChangedFile
from ..schema.extras import Content, FileChange, Hunk, Message, SpanExtras
from ..schema.images import BASE64_PATTERN
from ..schema.report import Span
from .call_context import DetectorsByKey, DetectorSelector, get_change_detectors, get_step_detectors
from .field_roles import FieldRole, FieldShape, FieldShapes, get_document_shape, get_field_shapes, is_schema_constant
from .masks import RANDOM, Detector, SecretMatch
from .rules.base import compile_regex
from .rules.pairs import get_value_detectors

#: The location of a value: its container's location (None at the root), the container, and its key or index.
TreeLocation = tuple[Any, Any, Any]
#: As `TextScanner.run_detectors`.
RunDetectors = Callable[[list[str], Sequence[Detector]], Mapping[str, list[SecretMatch]]]
#: `text` is a string value, `name` an ID, `key` an object's key; `lines` and `hunks` are lists joined by newlines.
TextForm = Literal["text", "name", "key", "lines", "hunks"]
#: A container to visit, with its shape, its location and the detectors that it inherits.
_Visit = tuple[Any, FieldShape, Any, Sequence[Detector]]
#: A text, its form, the detectors that apply only here, and the three parts of its location.
_Occurrence = tuple[str, TextForm, Sequence[Detector], Any, Any, Any]

_CONTAINER_TYPES = frozenset((dict, list, tuple))
#: Looking up an enum's member is slow.
_NAME_ROLE, _LINES_ROLE, _SKIP_ROLE = FieldRole.NAME, FieldRole.LINES, FieldRole.SKIP


@dataclass(slots=True)
class ScannedText:
    """A text of the tree that has matches."""

    text: str
    matches: list[SecretMatch]
    form: TextForm
    location: TreeLocation
    #: The detectors that apply only at `location`.
    detectors: Sequence[Detector]


class TreeTexts:
    """The texts of the tree `root[0]`, from one walk. `root` wraps the tree so that a bare string has a location too.

    With a `selector`, each text also gets the detectors that apply only at its location.
    """

    def __init__(self, root: list[Any], selector: DetectorSelector | None = None) -> None:
        walker = _TreeWalker(selector)
        # An explicit stack, because JSON can nest deeper than the recursion limit.
        stack: list[_Visit] = [(root, get_document_shape(root[0]), None, ())]
        while stack:
            visit = stack.pop()
            if children := walker.visit_object(*visit) if type(visit[0]) is dict else walker.visit_array(*visit):
                stack += reversed(children)
        self._occurrences = walker.occurrences
        #: Each text once, in document order.
        self.distinct = list(dict.fromkeys(map(itemgetter(0), walker.occurrences)))

    def locate_matches(
        self, matches_by_text: Mapping[str, list[SecretMatch]], run_detectors: RunDetectors | None = None
    ) -> list[ScannedText]:
        """Return the occurrences of texts that have matches, in document order.

        The matches are those of `matches_by_text`, and those that `run_detectors` finds with a location's detectors.
        """
        scanned_texts = []
        candidates = [item for item in self._occurrences if item[0] in matches_by_text or item[2]]
        for text, form, detectors, parent, container, key in candidates:
            matches = list(matches_by_text.get(text, ()))
            if form == "name":
                # An ID is random by design. It gets no detectors: masked differently in one place, a reference breaks.
                matches = [] if is_schema_constant(text) else [match for match in matches if match.kind != RANDOM]
            elif detectors and run_detectors:
                matches += run_detectors([text], detectors).get(text, ())
            if matches:
                scanned_texts.append(ScannedText(text, matches, form, (parent, container, key), detectors))
        return scanned_texts


class _TreeWalker:
    """Each `visit_*` method records a container's own strings and returns its child containers."""

    def __init__(self, selector: DetectorSelector | None) -> None:
        self.occurrences: list[_Occurrence] = []
        self._uses_context = selector is not None
        self._content_shape = get_field_shapes(Content)
        self._shape_without_hunk_lines: FieldShapes = self._content_shape | {
            "hunks": get_field_shapes(Hunk) | {"lines": FieldRole.SKIP}
        }
        #: By the `id()` of an object's shape, the function that selects extra detectors for that object.
        self._selectors: dict[int, Callable[[JsonObject], DetectorsByKey]] = {}
        if selector:
            self._selectors = {
                id(get_field_shapes(Span)): selector.get_span_detectors,
                id(get_field_shapes(SpanExtras)): selector.get_extras_detectors,
                id(get_field_shapes(Message)): selector.get_message_detectors,
                id(get_field_shapes(FileChange)): get_change_detectors,
                id(get_field_shapes(ChangedFile)): get_change_detectors,
                id(get_field_shapes(Node)): get_step_detectors,
            }

    def visit_array(
        self, node: list[Any], shape: FieldShape, location: TreeLocation, detectors: Sequence[Detector]
    ) -> list[_Visit]:
        children: list[_Visit] = []
        if shape is _LINES_ROLE and (text := _join_lines(node)) is not None:
            self.occurrences.append((text, "lines", detectors, *location))
            return children
        form: TextForm = "name" if shape is _NAME_ROLE else "text"
        for index, value in enumerate(node):
            if type(value) is str:
                self.occurrences.append((value, form, detectors, location, node, index))
            elif type(value) in _CONTAINER_TYPES:
                children.append((value, shape, (location, node, index), detectors))
        return children

    def visit_object(
        self, node: JsonObject, shape: FieldShape, location: TreeLocation, inherited: Sequence[Detector]
    ) -> list[_Visit]:
        children: list[_Visit] = []
        fields = shape if type(shape) is dict else {}
        selector = self._selectors.get(id(shape))
        detectors_by_key = selector(node) if selector else {}
        if shape is self._content_shape and (text := _join_hunks(node)):
            self.occurrences.append((text, "hunks", inherited, location, node, "hunks"))
            fields = self._shape_without_hunk_lines
        if not node.keys() <= fields.keys():
            # A key that the schema does not define is content too, and it can name a secret.
            role: FieldShape = _NAME_ROLE if shape is _NAME_ROLE else _LINES_ROLE
            unknown_fields = {key: role for key in node if key not in fields}
            fields = fields | unknown_fields
            for key in unknown_fields:
                if role is not _NAME_ROLE or not is_schema_constant(key):
                    self.occurrences.append((key, "key", (), location, node, key))
                if self._uses_context and type(node[key]) is not dict:
                    detectors_by_key = _add_value_detectors(detectors_by_key, key, key, inherited)
        if "value" in node and self._uses_context and type(label := node.get("key") or node.get("name")) is str:
            detectors_by_key = _add_value_detectors(detectors_by_key, "value", label, inherited)

        # This loop runs once for each value of the document.
        for key, value in node.items():
            if type(value) is str:
                role = fields[key]
                if role is not _SKIP_ROLE or not compile_regex(BASE64_PATTERN).fullmatch(value):
                    detectors = detectors_by_key.get(key, inherited) if detectors_by_key else inherited
                    form: TextForm = "name" if role is _NAME_ROLE else "text"
                    self.occurrences.append((value, form, detectors, location, node, key))
            elif value and type(value) in _CONTAINER_TYPES and (role := fields[key]) is not _SKIP_ROLE:
                children.append((value, role, (location, node, key), detectors_by_key.get(key, inherited)))

        if "runshelf" in fields:
            # The extras and messages under `runshelf` inherit detectors from the spans, so they are visited last.
            children.sort(key=lambda child: child[1] is fields["runshelf"])
        return children


def find_span(location: TreeLocation) -> JsonObject | None:
    """Return the span, or the span's extras, that contains `location`; None if there is none with an integer `i`."""
    while location[0] is not None:
        parent, container, _ = location
        is_in_spans = parent[0] is not None and parent[0][2] == "spans"
        if is_in_spans and type(container) is dict and type(container.get("i")) is int:
            return container
        location = parent
    return None


def _add_value_detectors(
    detectors_by_key: DetectorsByKey, key: str, name: str, inherited: Sequence[Detector]
) -> DetectorsByKey:
    """Return `detectors_by_key` with further detectors for `key`, if `name` names a secret."""
    if value_detectors := get_value_detectors(name):
        return {**detectors_by_key, key: (*detectors_by_key.get(key, inherited), *value_detectors)}
    return detectors_by_key


def _join_lines(lines: list[Any]) -> str | None:
    """Return `lines` joined by newlines, or None if an item is not a string."""
    try:
        return "\n".join(lines)
    except TypeError:
        return None


def _join_hunks(content: JsonObject) -> str | None:
    """Return the lines of all hunks of `content` without their signs, or None if a hunk is malformed."""
    try:
        rows = [row for hunk in content.get("hunks", ()) for row in hunk["lines"]]
        if set(map(type, rows)) == {list} and {sign for sign, _ in rows} <= {" ", "+", "-"}:
            return "\n".join([line for _, line in rows])
    except TypeError, ValueError, KeyError:
        pass
    return None
