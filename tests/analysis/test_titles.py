"""Titles and excerpts are plain text."""

import pytest

from runshelf.analysis.titles import make_excerpt

from support.documents import make_span
from support.runs import make_run

LONG_LINK = "Read [the kiln guide](https://example.org/" + "a" * 90 + ") first"


@pytest.mark.parametrize(
    ("name", "detail", "expected"),
    [
        ("Run `make test` **now**", "Run `make test` **now**", "Run make test now"),
        ("# Update the kiln…", "# Update the kiln\n\nSoon.", "Update the kiln"),
        (LONG_LINK[:79] + "…", LONG_LINK, "Read the kiln guide first"),
        ("Delete **/*.pyc and src/**/*.o", "Delete **/*.pyc and src/**/*.o", "Delete **/*.pyc and src/**/*.o"),
    ],
)
def test_title_from_a_prompt_has_no_markup(name, detail, expected):
    assert make_run(make_span(0, kind="prompt", name=name, detail=detail)).summary.title == expected


def test_title_from_the_client_has_no_markup():
    run = make_run(runshelf={"version": 1, "title": "**Fix `reset` in [carts](https://example.org)**"})
    assert run.summary.title == "Fix reset in carts"


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Done.\n\n<oai-mem-citation>\n<citation_entries>\nNOTES.md:1-2\n</oai-mem-citation>", "Done."),
        ('Done.\n\n::git-push{cwd="/srv/a}" branch="main"}', "Done."),
        ('Done.\ue200cite\ue202{"path":"a.py"}\ue201', "Done."),
        ('Done. :codex-file-citation{path="a.py"}', "Done."),
        ("Done.【F:a.py†L1-L2】", "Done."),
        ('<!-- {"step": 1} -->\nDone.', "Done."),
        ("<proposed_plan>\n> **[Done](https://example.org)**.", "Done."),
        ("**(a) Use `*args`** and ![a chart](chart.png)", "(a) Use `*args` and a chart"),
        ("An open <!-- stays", "An open <!-- stays"),
        ('<pasted_content id="7">\nDone.', "Done."),
        ("Write `<!-- x -->` or `[a](b)`", "Write `<!-- x -->` or `[a](b)`"),
    ],
)
def test_excerpt_has_no_markup_but_code_spans(text, expected):
    assert make_excerpt(text, 200) == expected


def test_a_truncated_code_span_is_closed():
    assert make_excerpt("Run `make everything`", 12) == "Run `make e…`"
