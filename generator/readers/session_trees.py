"""Group logs into sessions, for agents whose subagents have logs and IDs of the same kind as their parents'."""

from collections import defaultdict
from collections.abc import Callable, Collection, Mapping
from functools import partial
from pathlib import Path

from ..common.json_io import JsonObject
from .base import find_root_session
from .jsonl import read_log, read_optional_log


def group_by_root(parent_ids: Mapping[str, str | None]) -> dict[str, list[str]]:
    """Return the keys of `parent_ids` by their topmost ancestor, which is also the first item of each list."""
    ids_by_root = defaultdict(list)
    for session_id in sorted(parent_ids):
        ids_by_root[find_root_session(session_id, parent_ids)].append(session_id)
    return {root_id: sorted(ids, key=lambda member_id: member_id != root_id) for root_id, ids in ids_by_root.items()}


def list_descendants(root_ids: Collection[str], parent_ids: Mapping[str, str | None]) -> list[str]:
    """Return the keys of `parent_ids` that descend from one of `root_ids`."""
    ids_by_root = group_by_root({**parent_ids, **dict.fromkeys(root_ids)})
    return [session_id for root_id in root_ids for session_id in ids_by_root[root_id][1:]]


def read_agent_log(path: Path, agent: str, warnings: list[str]) -> list[JsonObject]:
    """Return the records of `agent` in `path`. An unreadable log of a subagent only adds to `warnings`."""
    read_records: Callable[[Path], list[JsonObject]] = partial(read_log, record_type=JsonObject, warnings=warnings)
    return read_optional_log(path, read_records, warnings) if agent else read_records(path)
