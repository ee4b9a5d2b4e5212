import json
from pathlib import Path

import pytest
from jsonschema import Draft202012Validator

from runshelf.schema.json_schemas import build_json_schemas

from support.documents import make_bundle, make_node, make_report, make_span
from support.logs import ClaudeLog

ROOT = Path(__file__).parents[2]
SCHEMA_DIRECTORY = ROOT / "docs" / "schemas"


def find_violations(kind, tree):
    schema = json.loads((SCHEMA_DIRECTORY / f"{kind}.schema.json").read_bytes())
    return [error.json_path for error in Draft202012Validator(schema).iter_errors(tree)]


def test_published_schemas_match_the_models():
    published = {path.name: path.read_text(encoding="utf-8") for path in SCHEMA_DIRECTORY.iterdir()}
    assert published == build_json_schemas(), "run: python -m runshelf.schema.json_schemas docs/schemas"
    for text in published.values():
        Draft202012Validator.check_schema(json.loads(text))


def test_exported_reports_and_bundles_are_valid(runshelf, tmp_path):
    log = (
        ClaudeLog()
        .add_user("Go")
        .add_call("Edit", {"file_path": "/srv/demo/a.py", "old_string": "a", "new_string": "b"})
    )
    path = log.add_reply("Done").add_tool_use("open", "Bash", {"command": "make"}).save(tmp_path)
    for options in ((), ("--max-bytes", 1)):
        assert find_violations("report", json.loads(runshelf("report", path, *options).out)) == []
    for options in ((), ("--redact",)):
        bundle = json.loads(runshelf("share", path, "--format", "json", "-o", "-", *options).out)
        assert find_violations("bundle", bundle) == []


def test_example_archive_is_valid():
    paths = list((ROOT / "content").rglob("[!.]*.json"))
    assert paths
    for path in paths:
        tree = json.loads(path.read_bytes())
        document_kind = "bundle" if "bundle_version" in tree else "report"
        assert find_violations("storedchange" if path.parent.name == ".changes" else document_kind, tree) == []


@pytest.mark.parametrize(
    ("kind", "tree", "expected"),
    [
        ("report", make_report([make_span(0, kind="novel", future=1)], future=1), []),
        ("report", make_report([make_span(0) | {"start_ms": "noon"}]), ["$.spans[0].start_ms"]),
        ("bundle", make_bundle([make_node("a", status="novel", future=1)]), []),
        ("bundle", make_bundle(bundle_version=2), ["$.bundle_version"]),
    ],
)
def test_schema_accepts_unknown_keys_and_kinds_but_not_invalid_values(kind, tree, expected):
    assert find_violations(kind, tree) == expected
