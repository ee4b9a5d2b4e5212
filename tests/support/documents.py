"""Builders of small valid documents. Keyword arguments override keys of the result."""

import json

T0 = 1_790_000_000_000


def make_span(i, **keys):
    kind = keys.get("kind", "other")
    name = keys.get("name", f"call {i}")
    start = keys.get("start_ms", T0 + 1000 * i)
    return {
        "i": i,
        "parent": None,
        "agent": "s1",
        "kind": kind,
        "tool": "prompt" if kind == "prompt" else "Read" if kind == "read" and keys.get("file") else "Bash",
        "name": name,
        "detail": name,
        "file": None,
        "symbol": None,
        "start_ms": start,
        "end_ms": start + 500,
        "error": False,
        "message": None,
        "depth": "name_only" if kind == "read" else None,
        "read": [],
        "read_count": 0,
        "child_agent": None,
        "args": [],
        "content": None,
    } | keys


def make_args(**values):
    return [{"key": key, "value": value, "bulk": False} for key, value in values.items()]


def make_output_content(*lines):
    return {"type": "output", "lines": list(lines), "cut": 0}


def make_read_content(*lines, start=1):
    return {"type": "read", "start": start, "lines": list(lines), "cut": 0}


def make_change_content(*lines, start=1):
    """Return a diff of `lines`, each of which starts with its sign. With `start=None` the diff is not exact."""
    hunk = {"old_start": start, "new_start": start, "lines": [[line[0], line[1:]] for line in lines]}
    return {"type": "change", "exact": start is not None, "cut": 0, "hunks": [hunk]}


def make_write(i, file, **keys):
    return {
        "op": f"op{i}",
        "agent": "s1",
        "time": "2026-09-21T14:13:20.000Z",
        "tool": "Edit",
        "file": file,
        "level": "file",
        "outside_symbols": False,
        "symbols": [],
        "created": [],
        "removed": [],
        "status": "unknown",
        "landed": {"state": "uncommitted"},
        "span": i,
    } | keys


def make_report(spans=None, session_id="s1", **keys):
    if spans is None:
        spans = [
            make_span(0, kind="prompt", name="Fix the parser", agent=session_id),
            make_span(
                1,
                parent=0,
                name="Bash pytest",
                agent=session_id,
                args=make_args(command="pytest"),
                content=make_output_content("ok"),
            ),
        ]
    totals = dict.fromkeys(("files", "symbols", "symbols_read", "symbols_read_full", "symbols_written"), 0)
    return {
        "schema_version": 1,
        "ambits_version": "test",
        "session_id": session_id,
        "generated_at": "2026-09-21T15:00:00Z",
        "project": {"name": "demo", "head": None},
        "totals": totals | {"writes": len(keys.get("writes", ())), "spans": len(spans), "agents": 1},
        "truncated": [],
        "agents": [{"id": session_id, "label": "main", "parent": None}],
        "spans": spans,
        "instants": [],
        "files": [],
        "writes": [],
    } | keys


def make_preview(state="absent", text=None, **keys):
    return {"state": state, "text": text, "truncated": False, "source_bytes": text and len(text.encode())} | keys


def make_node(id, parent_id=None, **keys):
    return {
        "id": id,
        "step_id": f"step-{id}",
        "parent_id": parent_id,
        "target": "orders.plan",
        "label": "orders",
        "capability": "plan",
        "version": "1.0.0",
        "kind": "traversal",
        "status": "succeeded",
        "attempt": 1,
        "max_attempts": 1,
        "created_at_ms": T0,
        "started_at_ms": T0,
        "finished_at_ms": T0 + 340,
        "duration_ms": 340,
        "input_preview": make_preview("unavailable"),
        "output_preview": make_preview("available", '{"crates": 3}'),
        "error_preview": make_preview(),
        "error_code": None,
        "model": None,
        "cost_usd": None,
        "total_tokens": None,
    } | keys


def make_bundle(nodes=None, root_id="b1", **keys):
    if nodes is None:
        nodes = [make_node(root_id), make_node("child", root_id)]
    statuses = [step["status"] for step in nodes]
    return {
        "bundle_version": 1,
        "kind": "atfgraph.path-share",
        "product": "ATFGraph vNext",
        "path_id": root_id,
        "root_id": root_id,
        "title": "path of orders.plan",
        "generated_at": "2026-09-21T15:00:00.000Z",
        "generated_by": "test",
        "redacted": False,
        "limits": {"preview_limit_bytes": 2048, "max_nodes": 1000, "nodes_omitted": 0},
        "totals": {
            "steps": len(nodes),
            "status": "failed" if "failed" in statuses else "succeeded",
            "status_counts": {status: statuses.count(status) for status in dict.fromkeys(statuses)},
            "wall_clock_ms": 340,
            "cost_usd": None,
            "cost_complete": False,
            "total_tokens": None,
        },
        "nodes": nodes,
        "edges": [{"from": step["parent_id"], "to": step["id"]} for step in nodes if step["parent_id"]],
        "notes": [],
    } | keys


def save_json(path, tree):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(tree), encoding="utf-8")
    return path
