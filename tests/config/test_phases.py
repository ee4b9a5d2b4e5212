"""The `--phases` file."""

import json
from pathlib import Path

import pytest

from runshelf.config.phases import read_phases

from support.documents import T0, make_report, save_json
from support.logs import ClaudeLog

CLONE_PHASE = {"name": "clone", "start_ms": T0, "end_ms": T0 + 400}


def make_timeline(*spans, **lane_fields):
    return {"lanes": [{"name": "Phases", "spans": list(spans)} | lane_fields]}


@pytest.fixture(params=["log", "report"])
def source(request, tmp_path):
    if request.param == "log":
        return ClaudeLog().add_user("Go").save(tmp_path)
    return save_json(tmp_path / "r.json", make_report())


def test_report_has_no_phases_by_default(runshelf, source):
    assert "phases" not in json.loads(runshelf("report", source).out)


def test_complete_timeline_is_copied_unchanged(runshelf, source):
    timeline = make_timeline(CLONE_PHASE | {"attrs": [{"key": "cost_usd", "value": "0"}]}, nest=True)
    timeline["lanes"].append({"name": "Any <name>", "spans": []})
    timeline |= {"markers": [{"t_ms": T0, "name": "stop", "attrs": []}], "incomplete": True}
    report = json.loads(runshelf("report", source, "--phases", save_json(Path("p.json"), timeline)).out)
    assert report["phases"] == timeline


def test_optional_fields_get_their_defaults():
    zero_length_phase = CLONE_PHASE | {"end_ms": T0}
    expected = make_timeline(zero_length_phase | {"attrs": []}) | {"markers": [], "incomplete": False}
    assert read_phases(save_json(Path("p.json"), make_timeline(zero_length_phase, nest=False))) == expected


@pytest.mark.parametrize(
    ("timeline", "message"),
    [
        (make_timeline() | {"marker": []}, "$: unknown key `marker`; did you mean `markers`?"),
        (make_timeline(color="red"), "$.lanes[0]: unknown key `color`"),
        (make_timeline(CLONE_PHASE, CLONE_PHASE | {"id": 1}), "$.lanes[0].spans[1]: unknown key `id`"),
        (
            make_timeline(CLONE_PHASE | {"attrs": [{"key": "k", "value": "", "unit": ""}]}),
            "attrs[0]: unknown key `unit`",
        ),
        (make_timeline() | {"markers": [{"t_ms": 1, "name": "m", "lane": 0}]}, "$.markers[0]: unknown key `lane`"),
        (make_timeline(name=" "), "$.lanes[0].name: a lane needs a name"),
        ({"lanes": [{"spans": []}]}, "$.lanes[0]: object missing required field `name`"),
        (
            make_timeline(CLONE_PHASE | {"end_ms": T0 - 1}),
            "the span `clone` of the lane `Phases` ends before it starts",
        ),
        (make_timeline(CLONE_PHASE | {"start_ms": -1}), "negative time (-1)"),
        (make_timeline() | {"markers": [{"t_ms": -1, "name": "m"}]}, "negative time (-1)"),
        (make_timeline(CLONE_PHASE | {"start_ms": "noon"}), "$.lanes[0].spans[0].start_ms: expected `int`"),
        ([], "$: expected `object`"),
    ],
)
def test_invalid_timeline_is_refused_with_its_json_path(runshelf, timeline, message):
    save_json(Path("p.json"), timeline)
    result = runshelf("report", save_json(Path("r.json"), make_report()), "--phases", "p.json", status=1)
    assert "p.json: " in result.err
    assert message in result.err
    assert not result.out


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_timeline_in_a_windows_encoding_is_read(encoding):
    timeline = make_timeline(CLONE_PHASE, name="Étapes")
    Path("w.json").write_text(json.dumps(timeline, indent=2, ensure_ascii=False), encoding, newline="\r\n")
    assert read_phases(Path("w.json")) == read_phases(save_json(Path("p.json"), timeline))


def test_phases_are_screened(runshelf):
    token = "ghp" + "_" + "a1B2c3D4e5F6g7H8i9J0k1L2m3N4o5P6q7R8"
    phases_path = save_json(Path("p.json"), make_timeline(CLONE_PHASE | {"attrs": [{"key": "with", "value": token}]}))
    report = json.loads(runshelf("report", save_json(Path("r.json"), make_report()), "--phases", phases_path).out)
    assert report["phases"]["lanes"][0]["spans"][0]["attrs"][0]["value"].startswith("[masked:")
