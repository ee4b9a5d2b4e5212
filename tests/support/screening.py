"""Screening a whole document, with the checks that hold for every document."""

import copy

from runshelf.config.settings import ScreeningSettings
from runshelf.schema.document import validate_document
from runshelf.screening import count_masks, get_screener
from runshelf.screening.masks import HOME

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


def mask_document(tree, **settings):
    """Mask `tree` in place and return the findings.

    Asserts that `find_secrets` predicts them without changing `tree`, that each is one mask, that masking is
    idempotent, and that the result is a valid document.
    """
    screener = get_screener(ScreeningSettings(**settings))
    original = copy.deepcopy(tree)
    predicted_findings = screener.find_secrets(tree)
    assert tree == original
    findings = screener.mask_tree(tree)
    assert findings == predicted_findings
    assert count_masks(tree) - count_masks(original) == sum(finding.kind != HOME for finding in findings)
    assert screener.mask_tree(copy.deepcopy(tree)) == []
    validate_document(tree)
    return findings


def make_extras(spans=(), messages=()):
    """Return the value of a report's `runshelf` key."""
    return {"version": 1, "spans": list(spans), "messages": list(messages)}


def make_message(kind, text, **keys):
    """Return an item of `runshelf.messages`."""
    return {"id": kind, "kind": kind, "agent": "s1", "t_ms": T0, "text": text} | keys


def make_report_with_all_content():
    """Return a report with a distinct string in each kind of content."""
    spans = [
        make_span(0, kind="prompt"),
        make_span(1, kind="read", file="a.py", content=make_read_content("source"), read=[["a.py::f", "full_body"]]),
        make_span(
            2,
            kind="write",
            args=make_args(file_path="a.py"),
            content=make_change_content("-old", "+new"),
            child_agent="sub",
        ),
        make_span(3, content=make_output_content("printed"), error=True, message="it failed"),
    ]
    images = [{"media_type": "image/png", "data": "AAAA"}]
    span_extras = [
        {"i": 1, "id": "t1", "rest": make_read_content("more source"), "images": images},
        {"i": 2, "id": "t2", "rest": make_change_content("+newer")},
        {"i": 3, "id": "t3", "saved": ["all printed"], "answers": ["answered"]},
    ]
    messages = [make_message("thinking", "hmm"), make_message("reply", "done"), make_message("context", "added")]
    symbol = {"id": "a.py::f", "name": "f", "kind": "def", "level": 0, "lines": [1, 2], "reads": {"s1": "full_body"}}
    phase = {"name": "run", "start_ms": 0, "end_ms": 1, "attrs": [{"key": "step", "value": "one"}]}
    return make_report(
        spans,
        writes=[make_write(2, "a.py")],
        files=[{"path": "a.py", "symbols": [symbol]}],
        instants=[{"t_ms": T0, "kind": "commit", "sha": "ab12", "subject": "Fix"}],
        phases={"lanes": [{"name": "ci", "spans": [phase]}]},
        runshelf=make_extras(span_extras, messages),
    )


def iter_string_locations(tree):
    """Yield the container and the key of each string in `tree`."""
    for key, value in tree.items() if isinstance(tree, dict) else enumerate(tree):
        if isinstance(value, str):
            yield tree, key
        elif isinstance(value, dict | list):
            yield from iter_string_locations(value)
