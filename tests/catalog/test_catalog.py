"""The build and the queries share one catalog, so each document is processed once."""

import sys
from collections import Counter
from compression import zstd
from pathlib import Path

import pytest

from runshelf import open_archive
from runshelf.analysis.run import Run
from runshelf.catalog.catalog import get_catalog_cache_directory
from runshelf.common.json_io import serialize_json
from runshelf.config.settings import Settings
from runshelf.schema.document import parse_document, serialize_document
from runshelf.screening.screener import Screener

from support.archive import (
    make_session,
    make_session_with_usage,
    read_files,
    store_documents,
    write_note,
    write_text_file,
)
from support.checkouts import CheckoutSession
from support.documents import make_output_content, make_report, make_span

#: The functions that process an entire document, each with its name in the counts and the parameter that has the tree.
PASSES = {
    parse_document.__code__: ("parse", None),
    Run.__init__.__code__: ("analyze", None),
    Screener.mask_tree.__code__: ("screen", "tree"),
    serialize_document.__code__: ("serialize", "tree"),
    serialize_json.__code__: ("serialize", "value"),
}
QUERIES = [("list",), ("stats",), ("search", "total"), ("why", "cart.py", "-p", "shop")]
ZSTD_MAGIC = b"\x28\xb5\x2f\xfd"


@pytest.fixture
def count_passes(runshelf):
    """Return a function that runs a command and returns how often each of `PASSES` ran on a document."""

    def run_and_count(*arguments):
        counts = Counter()

        def record_call(frame, event, _):
            if event == "call" and frame.f_code in PASSES:
                name, parameter = PASSES[frame.f_code]
                tree = frame.f_locals.get(parameter)
                if parameter is None or (isinstance(tree, dict) and "ambits_version" in tree):
                    counts[name] += 1

        sys.setprofile(record_call)
        try:
            runshelf(*arguments)
        finally:
            sys.setprofile(None)
        return dict(counts)

    return run_and_count


@pytest.fixture
def imported_session(runshelf, tmp_path):
    """Import one session that wrote cart.py in the checkout "shop"."""
    session = CheckoutSession(tmp_path / "shop", {"cart.py": "total = 1\n"})
    session.edit_file("cart.py", "total = 1", "total = 2")
    session.import_report(runshelf)


def read_cache_text(cache_root):
    """Return the bytes of all cache files, with compressed values decompressed."""
    values = (data[4:] for data in read_files(cache_root).values())
    return b"\n".join(zstd.decompress(value) if value.startswith(ZSTD_MAGIC) else value for value in values)


def test_build_of_an_imported_document_parses_and_analyzes_it_once(count_passes, imported_session):
    assert count_passes("build", "--jobs", 1) == {"parse": 1, "analyze": 1}


def test_build_of_a_copied_document_also_screens_and_serializes_it_once(count_passes):
    store_documents(make_session("a"))
    assert count_passes("build", "--jobs", 1) == {"parse": 1, "screen": 1, "serialize": 1, "analyze": 1}


@pytest.mark.parametrize("query", QUERIES, ids=lambda query: query[0])
def test_first_query_after_a_build_processes_no_document(build, count_passes, imported_session, query):
    build()
    assert count_passes(*query) == {}


@pytest.mark.parametrize("setting", ["max_report_bytes = 3000", 'theme = "mine"', 'exclude.sessions = ["other"]'])
def test_query_shares_the_cache_of_a_build_with_other_output_settings(build, count_passes, setting):
    store_documents(make_session_with_usage("first", "a"), make_session_with_usage("second", "ab"))
    write_text_file("themes/mine/styles/custom.css", "")
    write_text_file("site.toml", setting)
    build("-o", "elsewhere")
    assert count_passes("stats") == {}


def test_queries_leave_the_cache_of_the_build_intact(runshelf, build, count_passes):
    store_documents(make_session("a"))
    build()
    runshelf("list")
    runshelf("list", "--no-screen")
    assert count_passes("build", "--jobs", 1) == {}


def test_two_sites_with_one_content_directory_keep_their_caches(build, count_passes):
    store_documents(make_session("a"))
    write_text_file("other.toml", 'output = "other"\nscreen.drop = ["thinking"]')
    build()
    build("--config", "other.toml")
    assert count_passes("build", "--jobs", 1) == {}
    assert count_passes("build", "--jobs", 1, "--config", "other.toml") == {}


def test_build_after_a_query_equals_a_clean_build(runshelf, build):
    store_documents(make_session_with_usage("first", "a"), make_session_with_usage("second", "ab", failures=1))
    runshelf("list")
    assert build()["built"] == 2
    build("--force", "-o", "clean")
    assert read_files() == read_files("clean")


def test_search_finds_text_that_the_build_truncated(build):
    store_documents(make_report([make_span(0, kind="read", content=make_output_content(*["zebra"] * 2000))]))
    write_text_file("site.toml", "max_report_bytes = 3000")
    build()
    assert [match.text for match in open_archive().search("zebra")] == ["zebra"]


def test_query_results_are_the_same_after_any_cache_file_is_lost(build):
    def run_queries():
        archive = open_archive()
        return archive.sessions(), archive.stats(), archive.search("title")

    store_documents(make_session_with_usage("first", "a"), make_session_with_usage("second", "ab"))
    build()
    expected = run_queries()
    cache_paths = sorted(get_catalog_cache_directory(Settings(), screened=True).iterdir())
    assert len(cache_paths) > 2
    for path in cache_paths:
        path.unlink()
        assert run_queries() == expected


@pytest.mark.parametrize("withdrawal", ["deleted", "masked"])
def test_cache_drops_text_that_is_no_longer_published(build, sandbox, withdrawal):
    store_documents(make_session("a"), make_session("b", "Bandicoot"))
    build()
    assert b"Bandicoot" in read_cache_text(sandbox / "cache")
    if withdrawal == "deleted":
        Path("content/b.json").unlink()
    else:
        write_text_file("site.toml", 'screen.literals = ["Bandicoot"]')
    build()
    assert b"bandicoot" not in read_cache_text(sandbox / "cache").lower()


def test_cache_drops_the_output_of_an_excluded_session(build, sandbox):
    store_documents(make_session("a"), make_report([make_span(0, content=make_output_content("zebra"))], "b"))
    build()
    assert b"zebra" in read_cache_text(sandbox / "cache")
    write_note("draft.md", session="b", draft=True)
    build()
    assert b"zebra" not in read_cache_text(sandbox / "cache")
