"""Attributes that both trace formats take from `build_trace`."""

from runshelf.exports.trace import build_trace

from support.documents import T0, make_report, make_span
from support.imported import LOG_DIRECTORY
from support.more_agents import make_droid_message, write_antigravity_log, write_droid_records
from support.runs import make_view
from support.traces import get_attributes, parse_otlp_spans


def list_values(attribute_maps, key):
    return [attributes[key] for attributes in attribute_maps if key in attributes]


def list_report_attributes(tree):
    return [time_slice.attributes for time_slice in build_trace(make_view(tree)).slices]


def list_log_attributes(runshelf, path):
    return list(map(get_attributes, parse_otlp_spans(runshelf("trace", path).out)))


def test_commands_have_the_exit_codes_that_the_log_gives(runshelf):
    assert list_values(list_log_attributes(runshelf, write_antigravity_log(LOG_DIRECTORY)), "process.exit.code") == [
        1,
        0,
    ]


def test_exit_code_of_an_ambits_report_comes_from_the_failure_message():
    tree = make_report([make_span(0, error=True, message="Exit code 127: not found"), make_span(1)])
    assert list_values(list_report_attributes(tree), "process.exit.code") == [127]


def test_requested_model_differs_from_the_answering_model_where_both_are_known():
    inferences = [
        {"start_ms": T0, "model": "large-2026", "requested_model": "large"},
        {"start_ms": T0, "model": "small"},
    ]
    attribute_maps = list_report_attributes(make_report(inferences=inferences))
    assert list_values(attribute_maps, "gen_ai.request.model") == ["large", "small"]
    assert list_values(attribute_maps, "gen_ai.response.model") == ["large-2026", "small"]


def test_response_without_token_counts_has_no_usage_attributes(runshelf):
    attribute_maps = list_log_attributes(
        runshelf, write_droid_records(LOG_DIRECTORY, [make_droid_message("assistant", "Hi")])
    )
    assert list_values(attribute_maps, "gen_ai.request.model") == ["model-a"]
    assert list_values(attribute_maps, "gen_ai.usage.input_tokens") == []
