"""Each reader's declaration of its client's record types, which detects the types that a new client version adds."""

from collections.abc import Callable, Iterable

from ..common.json_io import JsonObject, serialize_json
from .transcript import Transcript, UnknownRecord
from .values import get_string


def get_record_type(record: JsonObject) -> str:
    """Return the `type` of `record`, or an empty string if it has none."""
    return get_string(record, "type") or ""


class RecordTypes:
    """The record types that a reader has been checked against. `read` and `ignored` are separated by whitespace.

    A subtype is written `type/subtype`, and `type/*` stands for all subtypes of `type`. A type is `ignored` if it only
    repeats other records or holds the client's internal state.
    """

    def __init__(self, *, read: str, ignored: str) -> None:
        self.read = frozenset(read.split())
        self.ignored = frozenset(ignored.split())
        self._declared = self.read | self.ignored

    def __contains__(self, record_type: str) -> bool:
        return record_type in self._declared or f"{record_type.partition('/')[0]}/*" in self._declared

    def find_unknown(
        self, records: Iterable[JsonObject], agent: str = "", get_type: Callable[[JsonObject], str] = get_record_type
    ) -> list[UnknownRecord]:
        """Return those of `records`, from the log of `agent`, for which `get_type` returns an undeclared type.

        A record without a type is not reported: it is a header, or another program's output.
        """
        return [
            UnknownRecord(record_type, agent, record)
            for record in records
            if (record_type := get_type(record)) and record_type not in self
        ]


def merge_unknown_records(transcript: Transcript, records: list[UnknownRecord]) -> None:
    """Add `records`, from one log, to `transcript`, except those that another copy of that log has supplied."""
    if records:
        existing = set(map(serialize_json, transcript.unknown_records))
        transcript.unknown_records += [record for record in records if serialize_json(record) not in existing]
