"""List prices of models, from the data bundled with genai-prices. Nothing is fetched from the network.

The library is slow to import and to query, so each model's prices are extracted once and stored in the disk cache.
"""

from contextlib import suppress
from copy import copy
from datetime import UTC, datetime, time
from functools import cache
from typing import TYPE_CHECKING

import msgspec
from msgspec import Struct

from ..common.cache import DiskCache, compute_cache_key, get_cache_root
from ..config.fingerprint import compute_code_fingerprint
from ..config.settings import ConfiguredPrice

if TYPE_CHECKING:
    from genai_prices.types import ModelInfo, ModelPrice, StartDateConstraint, TimeOfDateConstraint

_DAY_MS = 86_400_000
#: The threshold of the lowest tier, which every context size exceeds.
_BASE_THRESHOLD = -1
#: The request options by which genai-prices selects a price variant.
_VARIANT_OPTIONS = ("speed", "service_tier", "processing")


class TokenRates(Struct, frozen=True, array_like=True):
    """Prices in US dollars per million tokens. `requests` and `web_searches` are per thousand."""

    input: float
    output: float
    cache_read: float
    cache_write: float
    cache_write_1h: float
    reasoning: float
    requests: float = 0
    web_searches: float = 0


class PricePeriod(Struct, frozen=True, array_like=True):
    """A model's rates from `start_ms` on, possibly only during a part of each day."""

    #: (threshold, rates) in descending order of threshold. The rates apply to a context larger than the threshold.
    tiers: list[tuple[int, TokenRates]]
    start_ms: int = 0
    #: The start of the daily window as an offset from midnight UTC, and its duration.
    daily_window_ms: tuple[int, int] = (0, _DAY_MS)

    def contains(self, time_ms: int) -> bool:
        """Return whether the rates apply at `time_ms`."""
        window_start_ms, duration_ms = self.daily_window_ms
        return time_ms >= self.start_ms and (time_ms - window_start_ms) % _DAY_MS < duration_ms


def build_rates(price: ConfiguredPrice, reasoning: float | None = None) -> TokenRates:
    """Return `price` with defaults for its omitted rates. The `reasoning` rate defaults to the output rate."""
    cache_write = price.input if price.cache_write is None else price.cache_write
    return TokenRates(
        input=price.input,
        output=price.output,
        cache_read=price.input if price.cache_read is None else price.cache_read,
        cache_write=cache_write,
        cache_write_1h=cache_write if price.cache_write_1h is None else price.cache_write_1h,
        reasoning=price.output if reasoning is None else reasoning,
    )


def get_list_rates(
    provider: str | None, model: str, time_ms: int, context_size: int, variant: str | None = None
) -> TokenRates | None:
    """Return the rates of `model` at `time_ms` for a request of `context_size` tokens; None for an unknown model.

    With a `variant`, such as `fast`, return its rates, or None if it has no known price at `time_ms`.
    """
    periods = _load_periods(provider, model, variant)
    default_period = periods[0] if periods and not variant else None
    period = next((period for period in reversed(periods) if period.contains(time_ms)), default_period)
    return next(rates for threshold, rates in period.tiers if context_size > threshold) if period else None


@cache
def _load_periods(provider: str | None, model: str, variant: str | None) -> list[PricePeriod]:
    disk_cache = DiskCache(get_cache_root() / "prices", compute_code_fingerprint())
    key = compute_cache_key(provider, model, variant)
    if data := disk_cache.get(key):
        return msgspec.json.decode(data, type=list[PricePeriod])
    model_info = _find_model(provider, model) if model else None
    periods = _build_periods(model_info, variant) if model_info else []
    with suppress(OSError):
        disk_cache.put(key, msgspec.json.encode(periods))
    return periods


def _find_model(provider: str | None, model: str) -> ModelInfo | None:
    from genai_prices.data import providers
    from genai_prices.data_snapshot import DataSnapshot

    snapshot = DataSnapshot(providers=providers, from_auto_update=False)
    # A router names a model `anthropic/claude-…`, and Claude Code appends `[1m]` for a long context.
    prefix, _, bare_model = model.partition("[")[0].rpartition("/")
    routed_provider = prefix.rpartition("/")[2] or provider
    for provider_id, model_name in ((provider, model), (routed_provider, bare_model), (None, bare_model)):
        with suppress(LookupError):
            return snapshot.find_provider_model(model_name, None, provider_id, None)[1]
    return None


def _build_periods(model_info: ModelInfo, variant: str | None) -> list[PricePeriod]:
    """Return the periods of the standard prices, or those of `variant`. A later period takes precedence."""
    from genai_prices.types import ConditionalPrice, ModelPrice

    prices = model_info.prices
    standard_prices = [ConditionalPrice(prices=prices)] if isinstance(prices, ModelPrice) else prices
    if not variant:
        return [_build_period(standard.prices, standard.constraint) for standard in standard_prices]
    periods = []
    for price_variant in reversed(model_info.price_variants or ()):
        if all(option in _VARIANT_OPTIONS and value == variant for option, value in price_variant.when.items()):
            overrides = {key: price for key, price in vars(price_variant.prices).items() if price is not None}
            for standard in standard_prices:
                variant_prices = copy(standard.prices)
                vars(variant_prices).update(overrides)
                periods.append(_build_period(variant_prices, standard.constraint, price_variant.constraint))
    return periods


def _build_period(prices: ModelPrice, *constraints: StartDateConstraint | TimeOfDateConstraint | None) -> PricePeriod:
    from genai_prices.types import StartDateConstraint

    start_ms, daily_window_ms = 0, (0, _DAY_MS)
    for constraint in filter(None, constraints):
        if isinstance(constraint, StartDateConstraint):
            start_ms = max(start_ms, int(datetime.combine(constraint.start_date, time(), UTC).timestamp()) * 1000)
        else:
            first_ms, last_ms = _to_utc_day_offset_ms(constraint.start_time), _to_utc_day_offset_ms(constraint.end_time)
            daily_window_ms = (first_ms, (last_ms - first_ms) % _DAY_MS)
    return PricePeriod(_build_tiers(prices), start_ms, daily_window_ms)


def _to_utc_day_offset_ms(time_of_day: time) -> int:
    instant = datetime.combine(datetime(1970, 1, 2), time_of_day, time_of_day.tzinfo or UTC)
    return int(instant.timestamp()) * 1000 % _DAY_MS


def _build_tiers(prices: ModelPrice) -> list[tuple[int, TokenRates]]:
    from genai_prices.types import TieredPrices

    thresholds = {_BASE_THRESHOLD}
    for price in vars(prices).values():
        if isinstance(price, TieredPrices):
            thresholds.update(tier.start for tier in price.tiers)
    return [(threshold, _build_tier_rates(prices, threshold)) for threshold in sorted(thresholds, reverse=True)]


def _build_tier_rates(prices: ModelPrice, threshold: int) -> TokenRates:
    """Return the rates that `prices` gives for a context just above `threshold` tokens."""
    from genai_prices.types import TieredPrices

    def get_rate(field_name: str) -> float | None:
        price = getattr(prices, field_name)
        if isinstance(price, TieredPrices):
            price = next((tier.price for tier in reversed(price.tiers) if tier.start <= threshold), price.base)
        return None if price is None else float(price)

    token_price = ConfiguredPrice(
        input=get_rate("input_mtok") or 0,
        output=get_rate("output_mtok") or 0,
        cache_read=get_rate("cache_read_mtok"),
        cache_write=get_rate("cache_write_mtok"),
        cache_write_1h=get_rate("cache_write_1h_mtok"),
    )
    return msgspec.structs.replace(
        build_rates(token_price, get_rate("output_reasoning_mtok")),
        requests=get_rate("requests_kcount") or 0,
        web_searches=get_rate("web_searches_kcount") or 0,
    )
