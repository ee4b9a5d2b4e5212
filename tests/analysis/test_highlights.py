from runshelf.analysis.highlights import compute_highlights

from support.logs import ClaudeLog


def test_failures_of_different_calls_are_not_counted_as_repeats(load_run):
    log = ClaudeLog().add_user("Read them")
    for name in ("one", "two", "two"):
        log.add_call("Read", {"file_path": f"/srv/demo/{name}.ts"}, "File does not exist.", error=True)
    failed = compute_highlights(load_run(log)).failed
    assert [(span.name, count) for span, count in failed] == [("Read two.ts", 2), ("Read one.ts", 1)]
