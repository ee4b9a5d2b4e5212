"""Tokens and cost of an ambits report that lists its model responses."""

import json

import pytest

from support.archive import write_text_file
from support.documents import T0, make_report, save_json
from support.runs import make_view


def make_inference(id, **keys):
    counts = {"input_tokens": 100, "cache_read_tokens": 200, "cache_write_tokens": 0, "output_tokens": 50}
    return {"id": id, "agent": "s1", "start_ms": T0 + 500, "model": "model-a", "effort": None} | counts | keys


def test_tokens_and_cost_are_summed_without_synthetic_responses(answer, tmp_path):
    synthetic = make_inference("m3", model="<synthetic>", synthetic=True, input_tokens=None, output_tokens=None)
    save_json(
        tmp_path / "content/r.json", make_report(inferences=[make_inference("m1"), make_inference("m2"), synthetic])
    )
    write_text_file(tmp_path / "site.toml", "[prices.model-a]\ninput = 10\noutput = 100\ncache_read = 1\n")
    (session,) = answer("list")
    assert (session["tokens"], session["models"], session["lower_bounds"]) == (700, ["model-a"], [])
    assert session["cost_usd"] == pytest.approx(2 * (1000 + 200 + 5000) / 1e6)


def test_partial_usage_is_a_lower_bound():
    run = make_view(make_report(inferences=[make_inference("m1", usage_partial=True)]))
    assert "tokens" in run.summary.lower_bounds


def test_inferences_are_truncated_before_diffs(runshelf, tmp_path):
    save_json(tmp_path / "r.json", make_report(inferences=[make_inference("m1")]))
    report = json.loads(runshelf("report", "r.json", "--max-bytes", 1).out)
    assert report["inferences"] == []
    assert report["truncated"][-4:] == ["phase_attrs", "inferences", "diffs", "other_spans"]


def test_excerpt_keeps_the_responses_of_its_turns(runshelf, tmp_path):
    save_json(tmp_path / "r.json", make_report(inferences=[make_inference("m1")]))
    report = json.loads(runshelf("report", "r.json", "--turns", "1-1").out)
    assert "inferences" not in report
    assert [response["output"] for response in report["runshelf"]["responses"]] == [50]
