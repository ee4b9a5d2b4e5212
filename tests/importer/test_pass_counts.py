"""Each version of a document is parsed, screened and serialized once."""

import sys
from collections import Counter

import pytest

from runshelf.assembler.session import read_session
from runshelf.schema.document import Document, parse_document, serialize_document
from runshelf.screening.screener import Screener

from support.archive import write_text_file
from support.imports import make_grown_log, make_short_log

PASS_NAMES = {
    read_session.__code__: "log parse",
    parse_document.__code__: "JSON parse",
    Screener.mask_tree.__code__: "screening",
    serialize_document.__code__: "serialization",
    Document.compute_digest.__code__: "serialization",
}


def count_passes(function, *arguments):
    """Call `function` and return how often each pass ran in this thread."""
    counts = Counter()

    def record_call(frame, event, _):
        name = PASS_NAMES.get(frame.f_code) if event == "call" else None
        # The screener is also called for single names and notes, which are not passes over a document.
        if name and (name != "screening" or "runshelf" in frame.f_locals["tree"]):
            counts[name] += 1

    sys.setprofile(record_call)
    try:
        function(*arguments)
    finally:
        sys.setprofile(None)
    return dict(counts)


@pytest.fixture(autouse=True, params=["", 'exclude.sessions = ["other"]'], ids=["default", "exclude"])
def config(request):
    write_text_file("site.toml", request.param)


def test_first_import_makes_one_pass_of_each_kind(import_log):
    assert count_passes(import_log, make_short_log()) == {"log parse": 1, "screening": 1, "serialization": 1}


def test_import_of_a_grown_log_also_parses_the_stored_version_once(import_log):
    import_log(make_short_log().add_tool_use("t", "Bash", {"command": "make"}))
    log = make_short_log().add_tool_use("t", "Bash", {"command": "make"}).add_tool_result("t").add_user("Two")
    assert count_passes(import_log, log) == {"log parse": 1, "JSON parse": 1, "screening": 1, "serialization": 1}


def test_import_of_an_unchanged_log_makes_no_pass(runshelf, import_log):
    import_log(make_short_log())
    assert count_passes(runshelf, "import", "logs", "--jobs", 1) == {}


def test_build_and_query_after_a_grown_log_share_one_parse(runshelf, import_log):
    import_log(make_short_log())
    import_log(make_grown_log())
    assert count_passes(runshelf, "build", "--jobs", 1) == {"JSON parse": 1}
    assert count_passes(runshelf, "list") == {}
