from itertools import takewhile

from hypothesis import given, settings
from hypothesis import strategies as st

from runshelf.analysis.trace_tree import build_trace_tree

from support.runs import make_marker, make_phase, make_report_with_phases, make_run, make_timed_span, make_view


@st.composite
def generate_time_range(draw):
    """Generate (start, end) from few values, so that ties are common."""
    start = draw(st.integers(0, 12))
    return start, start + draw(st.integers(0, 8))


@st.composite
def generate_span(draw):
    """Generate a span whose ID can be a duplicate, and whose parent can be missing or form a cycle."""
    start, end = draw(generate_time_range())
    return make_timed_span(
        draw(st.integers(0, 9)),
        start,
        draw(st.sampled_from([end, None])),
        kind=draw(st.sampled_from(["prompt", "other"])),
        tool=draw(st.sampled_from("AB")),
        parent=draw(st.none() | st.integers(0, 9)),
    )


@st.composite
def generate_lane(draw):
    phases = [make_phase("phase", start, end) for start, end in draw(st.lists(generate_time_range(), max_size=5))]
    return {"name": "lane", "nest": draw(st.booleans()), "spans": phases}


@st.composite
def generate_marker(draw):
    return make_marker("m", draw(st.integers(0, 20)), **draw(st.sampled_from([{}, {"tool_name": "A"}])))


@st.composite
def generate_run(draw):
    lanes, markers = draw(st.lists(generate_lane(), max_size=3)), draw(st.lists(generate_marker(), max_size=4))
    return make_run(*draw(st.lists(generate_span(), max_size=8)), phases={"lanes": lanes, "markers": markers})


def list_phases(run):
    return [phase for lane in run.report.phases.lanes for phase in lane.spans]


def list_items(node):
    return [item for item in (node.phase, node.marker, node.span, *node.badges) if item]


def list_descendants(nodes, index):
    return list(takewhile(lambda node: node.depth > nodes[index].depth, nodes[index + 1 :]))


def get_time_range(node):
    return node.start, node.end


def overlaps_half(outer, inner):
    """Return whether the time range `outer` covers at least half of the time range `inner`."""
    (outer_start, outer_end), (inner_start, inner_end) = outer, inner
    return 2 * (min(outer_end, inner_end) - max(outer_start, inner_start)) >= inner_end - inner_start


def find_shortest(run, phase_nodes):
    input_order = {id(phase): index for index, phase in enumerate(list_phases(run))}
    return min(phase_nodes, key=lambda node: (node.duration_ms, -node.start, input_order[id(node.phase)]), default=None)


def test_phases_markers_and_spans_are_merged_into_one_tree():
    rows = []
    for node in build_trace_tree(make_view(make_report_with_phases())):
        label = "  " * node.depth + " + ".join(item.name for item in list_items(node))
        rows.append((label, node.call_count if node.shows_call_count else None))
    assert rows == [
        ("job", 7),
        ("  setup", 1),
        ("    Bash git fetch", None),
        ("  agent", 6),
        ("    turn 1 + Speed up the cache", 4),
        ("      Read cache.py", None),
        ("      Agent · Profile it", 1),
        ("        Bash perf", None),
        ("      Bash make test + flaky", None),
        ("    Write the docs", 2),
        ("      Edit README.md", None),
        ("      Bash vale", None),
        ("    spell", 0),
        ("      low_budget", None),
        ("  ship", 0),
        ("    denied", None),
        ("Bash deploy", None),
    ]


@given(generate_run())
def test_every_item_appears_exactly_once(run):
    items = [item for node in build_trace_tree(run) for item in list_items(node)]
    expected = [*list_phases(run), *run.report.phases.markers, *run.spans.values()]
    assert sorted(map(id, items)) == sorted(map(id, expected))


@given(generate_run())
def test_node_keys_are_unique(run):
    keys = [node.key for node in build_trace_tree(run)]
    assert len(set(keys)) == len(keys)


@given(generate_run())
def test_call_count_is_the_number_of_descendant_calls(run):
    nodes = build_trace_tree(run)
    for index, node in enumerate(nodes):
        calls = [other for other in list_descendants(nodes, index) if other.span and other.span.kind != "prompt"]
        assert node.call_count == len(calls)


@given(generate_run())
def test_siblings_are_sorted_by_start_then_longest_first(run):
    nodes = build_trace_tree(run)
    for parent in (None, *nodes):
        sort_keys = [(node.start, -node.duration_ms) for node in nodes if node.parent is parent]
        assert sort_keys == sorted(sort_keys)


@settings(max_examples=150)
@given(generate_run())
def test_parents_equal_those_of_a_brute_force_search(run):
    nodes = build_trace_tree(run)
    phase_nodes = [node for node in nodes if node.phase]
    for node in nodes:
        containing_phases = [other for other in phase_nodes if other.start <= node.start <= other.end]
        if node.phase:
            candidates = [
                other
                for other in phase_nodes
                if (other.lane_index, -other.duration_ms) < (node.lane_index, -node.duration_ms)
                and overlaps_half(get_time_range(other), get_time_range(node))
            ]
            assert node.parent is find_shortest(run, candidates)
        elif node.marker:
            assert node.parent is find_shortest(run, containing_phases)
        elif run.parent_ids[node.span.i] is None:
            assert node.parent is find_shortest(run, [other for other in containing_phases if other.lane.nest])
        else:
            assert node.parent.span.i == run.parent_ids[node.span.i]


@settings(max_examples=150)
@given(generate_run())
def test_prompt_is_merged_with_the_phase_that_a_brute_force_search_prefers(run):
    def get_preference(node):
        return -node.lane_index, node.duration_ms, node.start

    free_nodes = [node for node in build_trace_tree(run) if node.phase]
    for prompt in run.prompts:
        prompt_range = (prompt.start_ms, run.subtree_end_ms[prompt.i])
        candidates = [
            node
            for node in free_nodes
            if overlaps_half(get_time_range(node), prompt_range) and overlaps_half(prompt_range, get_time_range(node))
        ]
        merged_nodes = [node for node in free_nodes if node.span is prompt]
        assert list(map(get_preference, merged_nodes)) == sorted(map(get_preference, candidates))[:1]
        free_nodes = [node for node in free_nodes if node.span is not prompt]


def test_marker_is_attached_to_the_latest_running_call_of_its_tool():
    run = make_run(
        make_timed_span(0, 0, 9),
        make_timed_span(1, 2, 9),
        make_timed_span(2, 2, 9),
        make_timed_span(3, 4, None),
        make_timed_span(4, 4, 9, tool="Read"),
        phases={"lanes": [], "markers": [make_marker("m", 5, tool_name="Bash")]},
    )
    assert [node.key for node in build_trace_tree(run) if node.badges] == ["1"]


def test_phases_can_nest_deeper_than_the_recursion_limit():
    lane = {"name": "deep", "spans": [make_phase("p", -seconds, seconds) for seconds in range(3000)]}
    assert [node.depth for node in build_trace_tree(make_run(phases={"lanes": [lane]}))] == list(range(3000))
