"""Input past a documented limit is refused with an error that names the limit, using bounded memory and CPU time."""

import json
import os
import sys
from compression import zstd
from pathlib import Path

import pytest

from support.agents import write_atif_log, write_claude_code_log, write_codex_log, write_opencode_log
from support.commands import RUNSHELF, run_command
from support.documents import make_bundle, make_node, make_report, make_span, save_json

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces a limit on address space")

OVERSIZED_BYTES = 512_000_001


def run_with_resource_limits(*arguments, status):
    """Run `runshelf` with `arguments`, limited to 400 MB of address space and 20 s of CPU time. Return its stderr."""
    script = 'ulimit -v 400000; ulimit -t 20; exec "$@"'
    return run_command("sh", "-c", script, "sh", *RUNSHELF, *arguments, status=status).stderr


def make_nested_report(span_count):
    spans = [make_span(index, parent=index - 1 if index else None) for index in range(span_count)]
    return make_report(spans, session_id="deep")


def write_oversized_documents():
    """Write one document past each limit. Return the text that each error must contain, by file name."""
    os.truncate(save_json(Path("content/large.json"), make_report()), OVERSIZED_BYTES)
    save_json(Path("content/spans.json"), make_report([{"i": 0}] * 500_001))
    save_json(Path("content/nodes.json"), make_bundle() | {"nodes": [{"id": "a"}] * 500_001})
    save_json(Path("content/deep.json"), make_nested_report(202))
    nested_arrays = "[" * 100_000 + "]" * 100_000
    Path("content/nested.json").write_text(
        json.dumps(make_report() | {"more": "ARRAYS"}).replace('"ARRAYS"', nested_arrays)
    )
    return {
        "large.json": "512 MB",
        "spans.json": "500,000",
        "nodes.json": "500,000",
        "deep.json": "200 deep",
        "nested.json": "too deeply",
    }


@pytest.mark.parametrize(
    "command", [("build",), ("import", "content", "--into", "copy"), ("screen", "--check", "content")]
)
def test_each_oversized_document_is_refused_separately(command):
    expected_errors = write_oversized_documents()
    save_json(Path("content/valid.json"), make_report())
    stderr = run_with_resource_limits(*command, status=1)
    for file_name, expected_error in expected_errors.items():
        assert any(file_name in line and expected_error in line for line in stderr.splitlines()), stderr
    assert "Traceback" not in stderr
    assert "valid.json" not in stderr


@pytest.mark.parametrize("command", [("report", "--format", "html", "--from-json"), ("trace",), ("share",)])
def test_oversized_document_is_refused_without_being_loaded(command):
    os.truncate(save_json(Path("large.json"), make_report()), OVERSIZED_BYTES)
    assert "512 MB" in run_with_resource_limits(*command, "large.json", status=1)


@pytest.mark.parametrize("write_log", [write_atif_log, write_opencode_log, write_claude_code_log])
def test_oversized_log_is_refused_without_being_loaded(write_log):
    path = write_log(Path("logs"))
    # Without its final newline, the last line extends to the end of the file.
    path.write_bytes(path.read_bytes().rstrip())
    os.truncate(path, OVERSIZED_BYTES)
    assert "512 MB" in run_with_resource_limits("import", "logs", status=1)


def test_log_that_decompresses_to_2_gb_is_refused_without_being_loaded():
    rollout = write_codex_log(Path("plain")).read_bytes()
    Path("rollout.jsonl.zst").write_bytes(zstd.compress(rollout) + 2000 * zstd.compress(b"x" * 1_000_000))
    assert "512 MB" in run_with_resource_limits("import", "rollout.jsonl.zst", status=1)


def test_documents_at_the_depth_limits_build_and_pass_check():
    save_json(Path("content/deep.json"), make_nested_report(200))
    nodes = [make_node(f"n{index}", f"n{index - 1}" if index else None) for index in range(1000)]
    save_json(Path("content/long.json"), make_bundle(nodes, "n0"))
    Path("site.toml").write_text('downloads = ["report", "otlp", "chrome"]')
    assert "2 sessions" in run_with_resource_limits("build", "--jobs", "1", status=0)
    run_with_resource_limits("check", status=0)
