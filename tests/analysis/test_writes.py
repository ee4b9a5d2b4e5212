from runshelf.analysis.writes import group_writes_by_commit

from support.documents import make_args, make_write
from support.runs import make_run, make_timed_span


def test_writes_are_grouped_by_commit_list_or_else_by_state():
    writes = [
        make_write(0, "f", landed={"state": "uncommitted", "commits": []}),
        make_write(1, "f", landed={"state": "verified", "commits": ["a"]}),
        make_write(2, "f", landed={"state": "partial", "commits": ["a", "b"]}),
        make_write(3, "f", landed={"state": "unverified", "commits": ["a"]}),
    ]
    run = make_run(make_timed_span(9, 0, 1, kind="write", args=make_args(file_path="/srv/plan.md")), writes=writes)
    groups = group_writes_by_commit(run, run.changes, ())
    assert [[commit.sha for commit in group.commits] for group in groups] == [["a"], ["a", "b"], [], [], []]
    assert [group.state for group in groups] == ["", "", "uncommitted", "unverified", "outside"]
    assert [len(group.changes) for group in groups] == [1, 1, 1, 1, 1]
