"""The timeline file that a harness passes with `--phases`. Unlike a report, it may not contain unknown fields."""

from pathlib import Path

import msgspec
from msgspec import Struct

from ..common.errors import Refusal, prefix_errors
from ..common.json_io import JsonObject, convert_tree, parse_json
from ..schema.document import check_document_size
from ..schema.report import Attribute, Lane, Marker, Phase, Phases
from .settings import reject_unknown_keys

#: For each model, its list fields and the model of their items.
_LIST_FIELDS: dict[type[Struct], dict[str, type[Struct]]] = {
    Phases: {"lanes": Lane, "markers": Marker},
    Lane: {"spans": Phase},
    Phase: {"attrs": Attribute},
    Marker: {"attrs": Attribute},
    Attribute: {},
}


def read_phases(path: Path) -> JsonObject:
    """Return the validated timeline in the file `path`, with defaults filled in, as a report's `phases` value."""
    with prefix_errors(path):
        check_document_size(path.stat().st_size)
        raw_tree = parse_json(path.read_bytes())
        _reject_unknown_fields(raw_tree, Phases, "$")
        phases = convert_tree(raw_tree, Phases)
        _validate_phases(phases)
    tree: JsonObject = msgspec.to_builtins(phases)
    for lane in tree["lanes"]:
        if not lane["nest"]:
            del lane["nest"]
    return tree


def _reject_unknown_fields(value: object, model: type[Struct], json_path: str) -> None:
    if not isinstance(value, dict):
        return
    with prefix_errors(json_path):
        reject_unknown_keys(value, model)
    for key, item_model in _LIST_FIELDS[model].items():
        if isinstance(items := value.get(key), list):
            for index, item in enumerate(items):
                _reject_unknown_fields(item, item_model, f"{json_path}.{key}[{index}]")


def _validate_phases(phases: Phases) -> None:
    for lane_index, lane in enumerate(phases.lanes):
        if not lane.name.strip():
            raise Refusal(f"$.lanes[{lane_index}].name: a lane needs a name")
        for span_index, phase in enumerate(lane.spans):
            location = f"$.lanes[{lane_index}].spans[{span_index}]: the span `{phase.name}` of the lane `{lane.name}`"
            if phase.end_ms < phase.start_ms:
                raise Refusal(f"{location} ends before it starts (start_ms {phase.start_ms}, end_ms {phase.end_ms})")
            if phase.start_ms < 0:
                raise Refusal(f"{location} starts at a negative time ({phase.start_ms}); times are epoch milliseconds")
    for index, marker in enumerate(phases.markers):
        if marker.t_ms < 0:
            raise Refusal(
                f"$.markers[{index}]: `{marker.name}` has a negative time ({marker.t_ms}); times are epoch milliseconds"
            )
