"""Read a conversation's SQLite database, whose values are Protocol Buffers messages.

No schema is published, so fields are addressed by number. Steps are returned in the format of a transcript's lines.
"""

from collections.abc import Iterator
from pathlib import Path
from sqlite3 import Connection

from msgspec import Struct

from ...common.errors import Refusal
from ...common.json_io import JsonObject
from ...common.timestamps import format_iso_timestamp, is_plausible_timestamp
from ..sidecars import parse_file_uri
from ..sqlite import open_database
from ..values import get_string, parse_arguments

_DESCRIPTION = "Antigravity's database"
_VARINT, _LENGTH_DELIMITED = 0, 2
_SIZES_BY_WIRE_TYPE = {1: 8, 5: 4}
_MAX_VARINT_BYTES = 10
_TYPES_BY_NUMBER = {14: "USER_INPUT", 15: "PLANNER_RESPONSE", 101: "SYSTEM_MESSAGE"}
_STATUSES_BY_NUMBER = {2: "RUNNING", 3: "DONE", 7: "ERROR"}


class ConversationInfo(Struct):
    """The metadata in a conversation's database."""

    id: str | None = None
    parent_id: str | None = None
    workspace: str | None = None


class _ProtobufMessage:
    """The fields of the encoded message `data`. Malformed data ends the message. A missing field has an empty value."""

    def __init__(self, data: object) -> None:
        self._fields = list(_iter_fields(data)) if isinstance(data, bytes) else []

    def list_messages(self, number: int) -> list[_ProtobufMessage]:
        return [_ProtobufMessage(value) for field_number, value in self._fields if field_number == number]

    def get_message(self, *numbers: int) -> _ProtobufMessage:
        """Return the nested message at the path of field `numbers`."""
        message = self
        for number in numbers:
            message = _ProtobufMessage(message._get_value(number))
        return message

    def get_text(self, number: int) -> str:
        value = self._get_value(number)
        return value.decode(errors="replace") if isinstance(value, bytes) else ""

    def get_integer(self, number: int) -> int:
        value = self._get_value(number)
        return value if isinstance(value, int) else 0

    def _get_value(self, number: int) -> int | bytes | None:
        return next((value for field_number, value in self._fields if field_number == number), None)


def is_conversation_database(path: Path) -> bool:
    """Return whether the SQLite file `path` has the tables of a conversation."""
    try:
        with open_database(path, _DESCRIPTION) as database:
            return {"steps", "trajectory_meta"} <= {
                row[0] for row in database.execute("SELECT name FROM sqlite_master")
            }
    except Refusal:
        return False


def read_conversation_info(path: Path) -> ConversationInfo:
    """Return the metadata in the database `path`. It is empty if the database is unreadable."""
    try:
        with open_database(path, _DESCRIPTION) as database:
            metadata = _ProtobufMessage(_select_value(database, "SELECT data FROM trajectory_metadata_blob"))
            conversation_id = _select_value(database, "SELECT cascade_id FROM trajectory_meta")
    except Refusal:
        return ConversationInfo()
    return ConversationInfo(
        id=conversation_id if isinstance(conversation_id, str) else None,
        parent_id=metadata.get_text(5) or None,
        workspace=parse_file_uri(metadata.get_text(7)),
    )


def read_steps(path: Path) -> list[JsonObject]:
    """Return the steps in the database `path`, each with the `conversation_id` that made it. Raises `Refusal`."""
    with open_database(path, _DESCRIPTION) as database:
        generations = (
            _ProtobufMessage(row[0]).get_message(1) for row in database.execute("SELECT data FROM gen_metadata")
        )
        models_by_number = {generation.get_integer(3): generation.get_text(19) for generation in generations}
        rows = database.execute("SELECT idx, step_payload FROM steps ORDER BY idx")
        return [{"step_index": index} | _convert_step(_ProtobufMessage(data), models_by_number) for index, data in rows]


def read_title(summaries_path: Path, conversation_id: str) -> str | None:
    """Return the title of `conversation_id` in the database `summaries_path`, or None."""
    query = "SELECT title FROM conversation_summaries WHERE conversation_id = ?"
    try:
        with open_database(summaries_path, _DESCRIPTION) as database:
            title = _select_value(database, query, conversation_id)
    except Refusal:
        return None
    return title if title and isinstance(title, str) else None


def _select_value(database: Connection, query: str, *parameters: str) -> object:
    row = database.execute(query, parameters).fetchone()
    return row[0] if row else None


def _convert_step(payload: _ProtobufMessage, models_by_number: dict[int, str]) -> JsonObject:
    metadata, type_number = payload.get_message(5), payload.get_integer(1)
    is_result = bool(metadata.get_message(4).get_text(2))
    step: JsonObject = {
        "type": "GENERIC" if is_result else _TYPES_BY_NUMBER.get(type_number, f"STEP_TYPE_{type_number}"),
        "source": "MODEL" if is_result else "SYSTEM",
        "status": _STATUSES_BY_NUMBER.get(payload.get_integer(4)),
        "created_at": _format_timestamp(metadata.get_message(1)),
        "conversation_id": metadata.get_message(20).get_text(4),
    }
    if step["type"] == "USER_INPUT":
        step["content"] = payload.get_message(19).get_text(2)
    elif step["type"] == "PLANNER_RESPONSE":
        response, usage = payload.get_message(20), metadata.get_message(9)
        step["content"], step["thinking"] = response.get_text(1), response.get_text(3)
        step["tool_calls"] = [
            {"name": call.get_text(2), "args": call.get_text(3)} for call in response.list_messages(7)
        ]
        step["model"] = models_by_number.get(metadata.get_integer(11))
        step["input_tokens"], step["output_tokens"] = usage.get_integer(2), usage.get_integer(3)
        step["cache_read_tokens"], step["reasoning_tokens"] = usage.get_integer(5), usage.get_integer(9)
    elif is_result:
        # A tool that an ACP client ran has its result in field 116, as JSON.
        client_result = payload.get_message(116, 4, 2).get_text(2)
        client_text = get_string(parse_arguments(client_result), "result") or client_result
        step["content"] = payload.get_message(140, 2).get_text(1) or client_text
        step["error"] = payload.get_message(31).get_text(2)
    return step


def _format_timestamp(timestamp: _ProtobufMessage) -> str | None:
    # Whole seconds, as in a transcript, so that the two sources sort alike.
    time_ms = timestamp.get_integer(1) * 1000
    return format_iso_timestamp(time_ms) if is_plausible_timestamp(time_ms) else None


def _iter_fields(data: bytes) -> Iterator[tuple[int, int | bytes]]:
    """Yield the number and value of each varint or length-delimited field in `data`."""
    offset = 0
    while offset < len(data):
        key, offset = _read_varint(data, offset)
        number, wire_type = divmod(key, 8)
        if wire_type in _SIZES_BY_WIRE_TYPE:
            offset += _SIZES_BY_WIRE_TYPE[wire_type]
            continue
        value, offset = _read_varint(data, offset)
        if wire_type == _VARINT:
            yield number, value
        elif wire_type == _LENGTH_DELIMITED:
            yield number, data[offset : offset + value]
            offset += value
        else:
            return


def _read_varint(data: bytes, offset: int) -> tuple[int, int]:
    """Return the varint at `offset` and the offset after it. A malformed one gives 0 and the end of `data`."""
    value = 0
    for index, byte in enumerate(data[offset : offset + _MAX_VARINT_BYTES]):
        value |= (byte & 0x7F) << (7 * index)
        if byte < 0x80:
            return value, offset + index + 1
    return 0, len(data)
