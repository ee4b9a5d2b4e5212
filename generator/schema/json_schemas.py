"""JSON Schemas of the documents. `python -m runshelf.schema.json_schemas docs/schemas` writes them."""

import json
import sys
from pathlib import Path

import msgspec

from .bundle import Bundle
from .change import StoredChange
from .report import Report


def build_json_schemas() -> dict[str, str]:
    """Return the text of each JSON Schema by file name."""
    dialect = {"$schema": "https://json-schema.org/draft/2020-12/schema"}
    return {
        f"{model.__name__.lower()}.schema.json": json.dumps(dialect | msgspec.json.schema(model), indent=2) + "\n"
        for model in (Report, Bundle, StoredChange)
    }


if __name__ == "__main__":
    for name, text in build_json_schemas().items():
        Path(sys.argv[1], name).write_bytes(text.encode())
