"""The beginning of a file, which readers inspect to recognize its format."""

import os
import re
from contextlib import closing, suppress
from functools import cached_property
from itertools import islice
from pathlib import Path

from ..common.errors import Refusal
from ..common.json_io import JsonObject, decode_text
from .jsonl import iter_records
from .log_files import LogLimitError, open_log

_PREFIX_BYTES = 8192
_METADATA_LENGTH = 2000
_MESSAGES_ARRAY = re.compile(r'"messages"\s*:\s*\[')
#: Notices and damaged lines can precede the first record that identifies a log's format.
_MAX_HEADER_LINES = 40


class FileHeader:
    """The first bytes and the first JSON records of the file at `path`. Errors are recorded, never raised."""

    def __init__(self, path: Path) -> None:
        self.path = path
        #: The first bytes, decompressed. Empty if `read_error` is set.
        self.prefix = b""
        self.read_error = ""
        #: Set once a size limit has stopped the reading of `first_record` or `records`.
        self.limit_error = ""
        self._line_errors: dict[int, str] = {}
        try:
            with open_log(path) as file:
                self.prefix = file.read(_PREFIX_BYTES)
        except OSError as error:
            self.read_error = error.strerror or str(error)
        except Refusal as error:
            self.read_error = str(error)

    @cached_property
    def text(self) -> str:
        """`prefix` as text, without leading whitespace."""
        return decode_text(self.prefix, "replace").lstrip()

    @cached_property
    def metadata_text(self) -> str:
        """The text that contains the short top-level keys of a file that is one JSON object.

        The keys come first, unless a tool has moved them behind the `messages` array, to the end of the file.
        """
        start = self.text[:_METADATA_LENGTH]
        if not (start.startswith("{") and _MESSAGES_ARRAY.search(start)):
            return start
        with suppress(OSError), self.path.open("rb") as file:
            file.seek(max(file.seek(0, os.SEEK_END) - _METADATA_LENGTH, 0))
            return start + file.read().decode(errors="replace")
        return ""

    @cached_property
    def first_record(self) -> JsonObject:
        """The first of `records`, or an empty object. It identifies most logs, and is cheaper to read."""
        return next(iter(self._read_records(1)), {})

    @cached_property
    def records(self) -> list[JsonObject]:
        """The JSON objects on the first lines of the file."""
        return self._read_records(_MAX_HEADER_LINES)

    @property
    def first_line_error(self) -> str:
        """The number and error message of the first damaged line if the file has no records, and otherwise empty."""
        if self.records:
            return ""
        return next((f"line {line_number}: {error}" for line_number, error in self._line_errors.items()), "")

    def _read_records(self, max_count: int) -> list[JsonObject]:
        is_json_lines = self.path.suffix == ".jsonl" or self.text.startswith('{"') or '\n{"' in self.text
        if not is_json_lines:
            return []
        records: list[JsonObject] = []
        try:
            with closing(iter_records(self.path, JsonObject, self._line_errors, _MAX_HEADER_LINES)) as iterator:
                # `extend` keeps the records that precede an error.
                records.extend(islice(iterator, max_count))
        except LogLimitError as error:
            self.limit_error = str(error)
        except OSError, Refusal:
            return []
        return records
