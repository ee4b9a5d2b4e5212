import json

from hypothesis import given
from hypothesis import strategies as st

from runshelf.exports.chrome import export_chrome_trace

from support.documents import T0, make_bundle, make_node, make_report, make_span, save_json
from support.logs import ClaudeLog
from support.runs import make_view
from support.traces import find_overlapping_slices, get_chrome_events


def get_thread_names(trace):
    events = [event for event in get_chrome_events(trace, "M") if event["name"] == "thread_name"]
    return {event["tid"]: event["args"]["name"] for event in events}


def make_report_with_delegation():
    spans = [
        make_span(0, kind="prompt"),
        make_span(1, parent=0, kind="delegate", detail="Agent: Find callers", child_agent="a1"),
        make_span(2, parent=1, kind="read", agent="a1"),
        make_span(3, parent=1, kind="write", agent="a1", error=True, message="no match"),
        make_span(4, parent=0, kind="<novel>", end_ms=None),
    ]
    instants = [
        {"t_ms": T0 + 1, "kind": "compaction", "agent": "a1"},
        {"t_ms": T0 + 2, "kind": "commit", "agent": None, "sha": "abcdef0" + "1" * 33, "subject": "Fix it"},
    ]
    return make_report(spans, instants=instants)


def export_delegation(agent=None):
    return export_chrome_trace(make_view(make_report_with_delegation()), agent)


def test_trace_names_its_process_and_time_unit(runshelf, tmp_path):
    trace = runshelf("trace", save_json(tmp_path / "r.json", make_report()), "--format", "chrome").out
    assert json.loads(trace)["displayTimeUnit"] == "ms"
    expected = {"ph": "M", "name": "process_name", "pid": 1, "args": {"name": "session s1"}}
    assert get_chrome_events(trace, "M")[0] == expected


def test_each_agent_has_a_thread():
    assert get_thread_names(export_delegation()) == {1: "main", 2: "a1: Agent: Find callers"}


def test_each_span_is_a_complete_event_on_its_agents_thread():
    events = get_chrome_events(export_delegation(), "X")
    assert [(event["cat"], event["tid"], event["ts"] - T0 * 1000, event["dur"]) for event in events] == [
        ("prompt", 1, 0, 4_000_000),
        ("delegate", 1, 1_000_000, 2_500_000),
        ("read", 2, 2_000_000, 500_000),
        ("write", 2, 3_000_000, 500_000),
        ("other", 1, 4_000_000, 0),
    ]


def test_failed_and_open_calls_are_marked_in_their_args():
    *_, failed_write, open_call = get_chrome_events(export_delegation(), "X")
    assert failed_write["args"]["ambits.write"] is True
    assert failed_write["args"]["error"] is True
    assert failed_write["args"]["message"] == "no match"
    assert open_call["args"]["ambits.open"] is True


def test_flow_arrow_links_a_delegation_to_its_agents_first_call():
    trace = export_delegation()
    flow = {"name": "delegate", "cat": "delegate", "id": 1, "pid": 1}
    assert get_chrome_events(trace, "s") == [flow | {"ph": "s", "tid": 1, "ts": (T0 + 1000) * 1000}]
    assert get_chrome_events(trace, "f") == [flow | {"ph": "f", "bp": "e", "tid": 2, "ts": (T0 + 2000) * 1000}]


def test_compaction_is_a_thread_event_and_commit_a_global_event():
    instants = get_chrome_events(export_delegation(), "i")
    assert [(event["name"], event["s"], event["tid"]) for event in instants] == [
        ("compaction", "t", 2),
        ("commit abcdef0 Fix it", "g", 0),
    ]


def test_agent_filter_leaves_only_that_agents_thread():
    assert get_thread_names(export_delegation("a1")) == {1: "a1: Agent: Find callers"}


def test_responses_are_inference_events(runshelf, tmp_path):
    log = ClaudeLog().add_user("Go").add_reply("Done")
    trace = runshelf("trace", log.save(tmp_path), "--format", "chrome").out
    categories = {event["name"]: event["cat"] for event in get_chrome_events(trace, "X")}
    assert categories == {"Go": "prompt", "chat model-a": "inference"}


def test_streaming_response_ends_at_its_first_call(runshelf, tmp_path):
    log = ClaudeLog().add_user("Go").add_tool_use("t", "Bash", {"command": "make"})
    log.add_reply("Meanwhile", id="s1-m1").add_tool_result("t")
    trace = runshelf("trace", log.save(tmp_path), "--format", "chrome").out
    assert get_thread_names(trace) == {1: "main"}
    assert [event["dur"] for event in get_chrome_events(trace, "X")] == [3_000_000, 1_000_000, 2_000_000]


def test_only_partly_overlapping_calls_move_to_parallel_threads():
    overlapping_calls = [make_span(i, parent=0, end_ms=T0 + 1000 * (i + 5)) for i in (1, 2, 3)]
    report = make_report([make_span(0, kind="prompt"), *overlapping_calls, make_span(9, parent=0)])
    trace = export_chrome_trace(make_view(report))
    thread_names = [get_thread_names(trace)[event["tid"]] for event in get_chrome_events(trace, "X")]
    assert thread_names == ["main", "main", "main (parallel 1)", "main (parallel 2)", "main"]


@given(
    st.lists(st.tuples(st.integers(0, 12), st.integers(0, 8), st.integers(0, 30), st.sampled_from("ab")), max_size=25)
)
def test_slices_of_one_thread_never_partly_overlap(calls):
    spans = [
        make_span(i, start_ms=T0 + start, end_ms=T0 + start + duration, parent=parent, agent=agent)
        for i, (start, duration, parent, agent) in enumerate(calls)
    ]
    nodes = [
        make_node(str(span["i"]), str(span["parent"]), started_at_ms=span["start_ms"], finished_at_ms=span["end_ms"])
        for span in spans
    ]
    for tree in (make_report(spans), make_bundle(nodes)):
        trace = export_chrome_trace(make_view(tree))
        assert len(get_chrome_events(trace, "X")) == len(calls)
        assert find_overlapping_slices(trace) == []
