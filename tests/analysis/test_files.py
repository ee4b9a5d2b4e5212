import pytest

from runshelf.analysis.files import UnusedFiles, build_file_tree

from support.documents import make_args, make_change_content, make_write
from support.runs import make_run, make_timed_span


def make_read_span(span_id, time, path, **keys):
    return make_timed_span(span_id, time, time, **{"kind": "read", "depth": "full_body", "file": path} | keys)


def make_write_span(content, **keys):
    """Return span 0, which writes a.py at second 5."""
    return make_timed_span(0, 5, 5, kind="write", file="a.py", content=content, **keys)


@pytest.fixture
def file_tree():
    run = make_run(
        make_read_span(0, 0, None, tool="Read", args=make_args(file_path="/etc/hosts")),
        make_read_span(1, 1, "a/b", tool="Grep", depth="overview"),
        files=[{"path": "a/b/x.py", "total_symbols": 4, "symbols_read": 1}, {"path": "a/b/c/y.py", "total_symbols": 6}],
    )
    return build_file_tree(run, run.files)


@pytest.mark.parametrize(
    ("other_spans", "expected"),
    [
        pytest.param([], True, id="no read"),
        pytest.param([make_read_span(1, 1, "a.py")], False, id="earlier read"),
        pytest.param([make_read_span(1, 9, "a.py")], True, id="later read"),
        pytest.param([make_read_span(1, 1, "a.py", error=True)], True, id="failed read"),
        pytest.param([make_read_span(1, 1, None, args=make_args(command="cat ./a.py | head"))], False, id="cat"),
        pytest.param([make_read_span(1, 1, None, args=make_args(command="ls a.py"), depth="name_only")], True, id="ls"),
    ],
)
def test_existing_file_is_written_unread_unless_a_read_precedes_the_write(other_spans, expected):
    run = make_run(make_write_span(make_change_content("+new")), *other_spans, writes=[make_write(0, "a.py")])
    assert run.files["a.py"].is_written_unread is expected


def test_new_file_is_not_written_unread():
    run = make_run(make_write_span(make_change_content("+new", start=0)), writes=[make_write(0, "a.py")])
    assert run.files["a.py"].is_written_unread is False


@pytest.mark.parametrize(
    ("tool", "is_exact", "expected"), [("Write", False, False), ("Write", True, True), ("Edit", False, True)]
)
def test_file_that_a_write_may_have_created_is_not_written_unread(tool, is_exact, expected):
    span = make_write_span(make_change_content("+new") | {"exact": is_exact}, tool=tool)
    run = make_run(span, writes=[make_write(0, "a.py", tool=tool)])
    assert run.files["a.py"].is_written_unread is expected


def test_file_tree_collapses_directory_chains(file_tree):
    rows = [(item.paths if isinstance(item, UnusedFiles) else item.name, depth) for item, depth in file_tree]
    assert rows == [("a/b", 0), ("x.py", 1), (["c/y.py"], 1), ("Outside the project", 0), ("/etc/hosts", 1)]


def test_directory_counts_the_symbols_of_unused_files(file_tree):
    directory, _ = file_tree[0]
    assert directory.symbols_read == 1
    assert directory.total_symbols == 10
