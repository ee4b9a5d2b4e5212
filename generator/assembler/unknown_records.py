"""Select the unknown records that a report stores, within fixed size limits."""

from collections import Counter
from collections.abc import Iterable

from ..common.json_io import JsonObject, parse_json, serialize_json
from ..readers.transcript import UnknownRecord
from ..schema.extras import UnknownRecordGroup

#: The limit for each type keeps a frequent type from displacing the others.
MAX_BYTES_PER_TYPE = 250_000
MAX_BYTES_PER_SESSION = 1_000_000
_MAX_GROUP_COUNT = 200
_MAX_DEPTH = 50
_MAX_TYPE_LENGTH = 100
_OTHER_TYPES = "(other)"


def group_unknown_records(records: Iterable[UnknownRecord], main_agent: str) -> list[UnknownRecordGroup]:
    """Return `records` grouped by type and agent. An empty agent becomes `main_agent`.

    A record that does not fit the limits is only counted. None is truncated: screening could miss a part of a secret.
    """
    groups: dict[tuple[str, str], UnknownRecordGroup] = {}
    bytes_by_type: Counter[str] = Counter()
    for unknown in records:
        key = (unknown.type, unknown.agent or main_agent)
        if len(unknown.type) > _MAX_TYPE_LENGTH or (key not in groups and len(groups) >= _MAX_GROUP_COUNT):
            key = (_OTHER_TYPES, main_agent)
        group = groups.setdefault(key, UnknownRecordGroup(*key))
        group.count += 1
        free_bytes = min(MAX_BYTES_PER_TYPE - bytes_by_type[group.type], MAX_BYTES_PER_SESSION - bytes_by_type.total())
        if _is_within_depth_limit(unknown.record) and len(data := serialize_json(unknown.record)) <= free_bytes:
            # Parsing turns 1.0 into 1, as reading the stored file will. Otherwise its digest would change.
            group.records.append(parse_json(data))
            bytes_by_type[group.type] += len(data)
    return list(groups.values())


def _is_within_depth_limit(record: JsonObject) -> bool:
    level: list[object] = [record]
    for _ in range(_MAX_DEPTH):
        containers = [
            value.values() if isinstance(value, dict) else value for value in level if isinstance(value, dict | list)
        ]
        level = [child for container in containers for child in container]
        if not level:
            return True
    return False
