from runshelf.analysis.timeline import build_timeline
from runshelf.analysis.trace_tree import build_trace_tree

from support.documents import make_span
from support.runs import make_report_with_messages, make_report_with_phases, make_run, make_timed_span, make_view


def make_timeline(run):
    return build_timeline(run, build_trace_tree(run))


def get_bars_by_key(timeline):
    return {node.key: bar for node, bar in timeline.bars.items()}


def test_lanes_precede_agents_and_overlapping_bars_get_separate_rows():
    timeline = make_timeline(make_view(make_report_with_phases()))
    tracks = [(track.name, track.order, track.row_count) for track in timeline.tracks]
    assert tracks == [("Job", 0, 1), ("Steps", 1, 2), ("Turns", 2, 1), ("main", 3, 2), ("Profile it", 4, 1)]


def test_every_marker_gets_a_mark():
    timeline = make_timeline(make_view(make_report_with_phases()))
    assert [mark.event.name for mark in timeline.marks] == ["flaky", "low_budget", "denied"]


def test_idle_gap_of_two_days_is_collapsed():
    timeline = make_timeline(make_run(make_timed_span(0, 0, 30), make_timed_span(1, 172_800, 172_830)))
    bars = get_bars_by_key(timeline)
    _, first_left, first_right = bars["0"]
    _, second_left, second_right = bars["1"]
    assert len(timeline.segments) == 2
    assert 0 < second_left - first_right < 3000
    assert first_right - first_left == second_right - second_left == 30_000


def test_call_of_ten_minutes_is_not_collapsed():
    assert len(make_timeline(make_run(make_timed_span(0, 0, 600))).segments) == 1


def test_call_of_eleven_hours_is_collapsed():
    assert len(make_timeline(make_run(make_timed_span(0, 0, 40_000))).segments) == 2


def test_implausible_timestamps_do_not_extend_the_axis():
    run = make_run(make_timed_span(0, 0, 5), make_span(1, start_ms=0), make_timed_span(2, 5, 10**20))
    assert get_bars_by_key(make_timeline(run)) == {"0": (0, 0, 5000), "2": (0, 5000, 5000)}


def test_only_the_commits_of_the_run_get_a_mark():
    tree = make_report_with_messages()
    tree["instants"].append(tree["instants"][0] | {"sha": "f" * 40, "subject": "By someone else"})
    assert [mark.event.subject for mark in make_timeline(make_view(tree)).marks] == ["Hash once"]
