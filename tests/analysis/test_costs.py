from datetime import UTC, datetime

import pytest
from genai_prices import Usage, calc_price
from hypothesis import given
from hypothesis import strategies as st

from runshelf.config.settings import ConfiguredPrice

from support.documents import T0, make_report
from support.runs import make_view

SONNET = "claude-sonnet-4-5"
DEFAULT_RESPONSE = {"agent": "s1", "model": SONNET, "t_ms": T0, "input": 1_000, "output": 100}
CONFIGURED_PRICES = {SONNET: ConfiguredPrice(input=1000, output=0)}
TOKEN_COUNTS = st.integers(1, 400_000)


def summarize_responses(*overrides, extras=(), **settings):
    """Return the summary of a run with one response for each of `overrides`, which update `DEFAULT_RESPONSE`."""
    responses = [DEFAULT_RESPONSE | {"id": str(index)} | override for index, override in enumerate(overrides)]
    return make_view(make_report(runshelf={"version": 2, "responses": responses, **dict(extras)}), **settings).summary


@given(
    st.sampled_from([SONNET, "claude-opus-4-6", "claude-3-5-haiku-20241022", "gpt-5", "o3", "gemini-2.5-pro"]),
    st.integers(1_735_700_000_000, T0),
    st.fixed_dictionaries(dict.fromkeys(("input", "output", "cache_read", "cache_write"), TOKEN_COUNTS)),
)
def test_estimate_equals_the_result_of_the_price_library(model, time_ms, tokens):
    if not model.startswith("claude"):
        tokens["cache_write"] = 0
    usage = Usage(
        input_tokens=tokens["input"] + tokens["cache_read"] + tokens["cache_write"],
        output_tokens=tokens["output"],
        cache_read_tokens=tokens["cache_read"],
        cache_write_tokens=tokens["cache_write"],
    )
    expected = calc_price(usage, model, genai_request_timestamp=datetime.fromtimestamp(time_ms / 1000, UTC))
    summary = summarize_responses({"model": model, "t_ms": time_ms} | tokens)
    assert summary.cost_usd == pytest.approx(float(expected.total_price))


def test_one_hour_cache_write_costs_twice_the_input_rate():
    cache_write = summarize_responses({"input": 0, "output": 0, "cache_write": 1000, "cache_write_1h": 1000})
    plain_input = summarize_responses({"input": 1000, "output": 0})
    assert cache_write.cost_usd == pytest.approx(2 * plain_input.cost_usd)


def test_configured_price_overrides_the_list_price():
    assert summarize_responses({}, prices=CONFIGURED_PRICES).cost_usd == 1


@pytest.mark.parametrize(
    ("response", "extras"), [({"cost_usd": 0.25}, {}), ({}, {"cost_usd": 0.25})], ids=["response", "session"]
)
def test_recorded_cost_overrides_a_configured_price(response, extras):
    summary = summarize_responses(response, extras=extras, prices=CONFIGURED_PRICES)
    assert summary.cost_usd == 0.25
    assert summary.cost_is_estimate is False


@pytest.mark.parametrize("tokens", [{}, {"input": 0, "output": 0}])
def test_cost_of_an_unknown_model_is_unknown(tokens):
    assert summarize_responses({"model": "unlisted"} | tokens).cost_usd is None


def test_cost_is_a_lower_bound_if_one_model_is_unknown():
    summary = summarize_responses({"model": "unlisted"}, {})
    assert summary.cost_usd == summarize_responses({}).cost_usd
    assert summary.lower_bounds == ("cost",)


def test_cost_setting_disables_costs():
    assert summarize_responses({"cost_usd": 0.25}, cost=False).cost_usd is None
