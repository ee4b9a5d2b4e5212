"""Builders of reports that use every feature of the report page."""

from runshelf.analysis.run import Run, build_view
from runshelf.config.settings import Settings
from runshelf.schema.document import validate_document

from .documents import (
    T0,
    make_args,
    make_change_content,
    make_output_content,
    make_read_content,
    make_report,
    make_span,
    make_write,
)

SHA = "abc1234" + "0" * 33


def make_run(*spans, **keys):
    return Run(validate_document(make_report(list(spans), **keys)).model)


def make_view(tree, **settings):
    return build_view(validate_document(tree), Settings(**settings))


def make_timed_span(i, start, end, **keys):
    """Return a span whose `start` and `end` are in seconds after `T0`."""
    return make_span(i, start_ms=T0 + 1000 * start, end_ms=None if end is None else T0 + 1000 * end, **keys)


def make_phase(name, start, end, **attrs):
    return {"name": name, "start_ms": T0 + 1000 * start, "end_ms": T0 + 1000 * end, "attrs": make_attributes(attrs)}


def make_marker(name, time, **attrs):
    return {"name": name, "t_ms": T0 + 1000 * time, "attrs": make_attributes(attrs)}


def make_attributes(values):
    return [{"key": key, "value": value} for key, value in values.items()]


def make_message(kind, text, after, agent="s1", time=1):
    return {"id": text, "kind": kind, "agent": agent, "t_ms": T0 + 1000 * time, "text": text, "after": after}


def make_symbol(path, name, reads=None, writes=()):
    keys = {"id": f"{path}::{name}", "name": name, "kind": "def", "level": 0, "lines": [1, 9]}
    return keys | {"reads": reads or {}, "writes": list(writes)}


def make_report_with_phases():
    """Return a report with a harness's phases and markers, which has one case of each rule of the trace tree."""
    spans = [
        make_timed_span(0, 11, 48, kind="prompt", name="Speed up the cache"),
        make_timed_span(1, 12, 13, parent=0, kind="read", tool="Read", name="Read cache.py"),
        make_timed_span(
            2, 14, 30, parent=0, kind="delegate", tool="Agent", name="Agent · Profile it", child_agent="a1"
        ),
        make_timed_span(3, 15, 16, parent=2, agent="a1", name="Bash perf"),
        make_timed_span(4, 35, 48, parent=0, name="Bash make test", error=True, message="Exit code 2"),
        make_timed_span(5, 3, 4, name="Bash git fetch"),
        make_timed_span(6, 55, 72, kind="prompt", name="Write the docs"),
        make_timed_span(7, 56, 57, parent=6, kind="write", tool="Edit", name="Edit README.md"),
        make_timed_span(8, 71, 72, parent=6, name="Bash vale"),
        make_timed_span(20, 130, None, name="Bash deploy"),
    ]
    steps = [
        make_phase("setup", 0, 8),
        make_phase("agent", 8, 90, cost_usd="1.25"),
        make_phase("spell", 68, 78),
        make_phase("ship", 91, 110),
    ]
    lanes = [
        {"name": "Job", "spans": [make_phase("job", 0, 110)]},
        {"name": "Steps", "nest": True, "spans": steps},
        {"name": "Turns", "spans": [make_phase("turn 1", 10, 50)]},
    ]
    markers = [
        make_marker("flaky", 40, tool_name="Bash"),
        make_marker("low_budget", 70),
        make_marker("denied", 99, tool_name="Web"),
    ]
    return make_report(spans, phases={"lanes": lanes, "markers": markers, "incomplete": True})


def make_report_with_messages():
    """Return a report with replies, a subagent, failures, symbols and a commit."""
    source = {"file": "src/cache.py", "tool": "Read", "kind": "read", "depth": "full_body"}
    edit = {"kind": "write", "tool": "Edit", "parent": 0}
    spans = [
        make_timed_span(
            0, 0, 40, kind="prompt", name="Speed up the cache", detail="Speed up the cache\n\nKeep it **simple**."
        ),
        make_timed_span(
            1,
            1,
            2,
            parent=0,
            name="Read src/cache.py",
            content=make_read_content("def evict(key):", "    pass"),
            **source,
        ),
        make_timed_span(
            2,
            3,
            12,
            parent=0,
            name="Bash make",
            error=True,
            message="Exit code 2",
            content=make_output_content("a <b> & c"),
        ),
        make_timed_span(
            3, 13, 25, parent=0, kind="delegate", tool="Agent", name="Agent · Profile it", child_agent="a1"
        ),
        make_timed_span(
            4, 14, 20, parent=3, agent="a1", name="Bash perf", content=make_output_content("zebra spent", "zebra hot")
        ),
        make_timed_span(
            5,
            26,
            27,
            name="Edit src/cache.py",
            file="src/cache.py",
            content=make_change_content("-slow", "+quick"),
            **edit,
        ),
        make_timed_span(
            6,
            28,
            29,
            name="Edit src/keys.py",
            file="src/keys.py",
            content=make_change_content("+salted", "+twice"),
            **edit,
        ),
        make_timed_span(
            7, 30, 40, parent=0, name="Bash lint", error=True, message="Exit code 1", args=make_args(command="lint")
        ),
    ]
    spans[1]["read"] = [["src/cache.py::evict", "full_body"]]
    symbols = [make_symbol("src/cache.py", "evict", {"s1": "full_body", "a1": "overview"}, ["op5"])]
    files = [
        {
            "path": "src/cache.py",
            "total_symbols": 2,
            "symbols_read": 1,
            "symbols": [*symbols, make_symbol("src/cache.py", "put")],
        },
        {"path": "src/unused.py", "total_symbols": 2},
    ]
    writes = [
        make_write(5, "src/cache.py", status="current", landed={"state": "verified", "commits": [SHA]}),
        make_write(6, "src/keys.py", status="changed"),
    ]
    messages = [
        make_message("thinking", "Perhaps the lock is to blame", 0),
        make_message("reply", "I will read it first.", 0),
        make_message("reply", "The hot spot is hashing.", 4, "a1"),
        make_message("reply", "It is now twice as *fast*, like a cheetah.", 7, time=40),
    ]
    responses = [{"id": "r", "agent": "s1", "model": "model-a", "t_ms": T0, "input": 30, "output": 12}]
    extras = {"version": 1, "checkout": True, "messages": messages, "responses": responses}
    commit = {"t_ms": T0 + 33_000, "kind": "commit", "sha": SHA, "subject": "Hash once"}
    return make_report(spans, files=files, writes=writes, instants=[commit], runshelf=extras)


def make_report_with_many_turns(turn_count=100):
    """Return a report whose turns differ in height, and whose list of eight tools is folded."""
    spans = [make_timed_span(i, 2 * i, 2 * i, kind="prompt", name=f"question {i}") for i in range(turn_count)]
    spans += [make_timed_span(turn_count + i, 1, 1, parent=0, tool=f"Tool{i}") for i in range(8)]
    messages = [make_message("reply", "long answer " * (5 + i % 30), i, time=2 * i + 1) for i in range(turn_count)]
    return make_report(spans, runshelf={"version": 1, "messages": messages})
