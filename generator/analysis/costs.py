"""A run's token counts and cost.

The cost is the one that the client recorded. Otherwise it is estimated from the prices in site.toml or the list prices.
"""

from collections.abc import Sequence
from functools import cache, partial

from msgspec import Struct, structs

from ..common.timestamps import MAX_TIMESTAMP_MS, is_plausible_timestamp
from ..config.settings import Settings
from ..schema.extras import CostFloor, Response
from ..schema.usage import is_remainder
from .prices import TokenRates, build_rates, get_list_rates

#: A larger count is treated as corrupt data.
_MAX_TOKEN_COUNT = 10**15
_ROUNDING_ERROR_USD = 1e-6
_DISCOUNTED_VARIANTS = ("flex", "batch")


class TokenCounts(Struct, frozen=True):
    """Token counts by kind. The kinds do not overlap."""

    input: int
    output: int
    cache_read: int
    cache_write: int

    @property
    def total(self) -> int:
        """The sum of the four kinds."""
        return self.input + self.output + self.cache_read + self.cache_write


class Cost(Struct, frozen=True):
    """The cost of a set of responses."""

    usd: float
    #: False if some response has no price, so that the true cost is higher.
    is_complete: bool
    is_estimate: bool
    #: True if the cost is incomplete, or was estimated from incomplete token counts.
    is_lower_bound: bool


class UnexplainedUsage(Struct, frozen=True):
    """The part of a client's recorded totals that no logged response accounts for."""

    tokens: int
    cost_usd: float | None


def count_tokens(responses: Sequence[Response]) -> TokenCounts | None:
    """Return the summed token counts of `responses`, or None if the log gives none."""
    if not any(get_context_size(response) or response.output for response in responses):
        return None
    return TokenCounts(
        input=sum(response.input for response in responses),
        output=sum(response.output for response in responses),
        cache_read=sum(response.cache_read for response in responses),
        cache_write=sum(response.cache_write for response in responses),
    )


def get_context_size(response: Response) -> int:
    """Return the number of tokens that the model received for `response`, cached or not."""
    return response.input + response.cache_read + response.cache_write


class RunCosts:
    """The cost of each of a run's `responses`, at the prices of `settings`.

    `recorded_usd` is the client's figure for the whole session, and `floor` its running total. Either is distributed
    over the responses that it covers. `has_incomplete_tokens` marks estimates as lower bounds. With `settings.cost`
    off, every cost is None.
    """

    def __init__(
        self,
        responses: Sequence[Response],
        recorded_usd: float | None,
        settings: Settings,
        *,
        has_incomplete_tokens: bool,
        floor: CostFloor | None = None,
    ) -> None:
        self._responses = responses
        self._has_incomplete_tokens = has_incomplete_tokens
        self._get_configured_price = cache(settings.get_price)
        # These are keyed by object identity, because responses are not hashable.
        #: The responses whose cost the client recorded, alone or as part of a total.
        self._recorded_ids = {id(response) for response in responses if response.cost_usd is not None}
        #: The responses that were priced at the standard rates, although they used a more expensive variant.
        self._underpriced_ids: set[int] = set()
        self._amounts = {
            id(response): self._compute_amount(response) if settings.cost else None for response in responses
        }
        recorded_cost = None
        if settings.cost and recorded_usd is not None:
            self._distribute_total(recorded_usd, responses)
            recorded_cost = Cost(recorded_usd, is_complete=True, is_estimate=False, is_lower_bound=False)
        elif settings.cost and floor:
            self._apply_floor(floor)
        #: The cost of the whole run. None if no response has a price.
        self.total = recorded_cost or self.sum_responses(responses)

    @property
    def unexplained(self) -> UnexplainedUsage | None:
        """What the client's totals have beyond the logged responses. None if nothing, or if the log has only totals."""
        remainders = [response for response in self._responses if is_remainder(response)]
        tokens, cost = count_tokens(remainders), self.sum_responses(remainders)
        # Some clients log no input tokens for any single response, so their totals are the only source of those.
        is_itemized = any(get_context_size(response) for response in self._responses if not response.is_total)
        return UnexplainedUsage(tokens.total, cost.usd if cost else None) if tokens and is_itemized else None

    def get_amount(self, response: Response) -> float | None:
        """Return the cost of `response` in US dollars, or None if it has no price."""
        return self._amounts[id(response)]

    def compute_cache_write_premium(self, response: Response, token_count: int) -> float | None:
        """Return what `response` would have saved by reading `token_count` tokens from the cache, not writing them."""
        amount, rates = self.get_amount(response), self._find_rates(response)
        if amount is None or rates is None:
            return None
        with_cache_hit = structs.replace(
            response, cache_read=response.cache_read + token_count, cache_write=response.cache_write - token_count
        )
        actual_usd, possible_usd = _apply_rates(response, rates), _apply_rates(with_cache_hit, rates)
        if actual_usd is None or possible_usd is None:
            return None
        # `amount` differs from `actual_usd` if the client recorded it.
        return amount * max(1 - possible_usd / actual_usd, 0) if actual_usd else 0

    def sum_responses(self, responses: Sequence[Response]) -> Cost | None:
        """Return the cost of `responses`, a subset of the run's responses, or None if it is unknown."""
        amounts = [amount for response in responses if (amount := self.get_amount(response)) is not None]
        is_complete = len(amounts) == len(responses)
        has_tokens = any(get_context_size(response) or response.output for response in responses)
        # A cost of zero is reported only if tokens were used and all of them have a price.
        if not any(amounts) and not (is_complete and has_tokens):
            return None
        estimated_ids = set(map(id, responses)) - self._recorded_ids
        is_underestimate = self._has_incomplete_tokens or not estimated_ids.isdisjoint(self._underpriced_ids)
        is_lower_bound = not is_complete or (bool(estimated_ids) and is_underestimate)
        return Cost(sum(amounts), is_complete, bool(estimated_ids), is_lower_bound)

    def _apply_floor(self, floor: CostFloor) -> None:
        """Distribute `floor` over the responses that it covers, unless the logged ones alone cost more."""
        covered = [response for response in self._responses if floor.covers_time(response.t_ms)]
        logged_usd = sum(self.get_amount(response) or 0 for response in covered if not response.is_total)
        if covered and floor.cost_usd >= logged_usd - _ROUNDING_ERROR_USD:
            self._distribute_total(floor.cost_usd, covered)

    def _distribute_total(self, total_usd: float, responses: Sequence[Response]) -> None:
        amounts = _split_cost(total_usd, list(map(self.get_amount, responses)), responses)
        self._amounts.update(zip(map(id, responses), amounts, strict=True))
        self._recorded_ids.update(map(id, responses))

    def _compute_amount(self, response: Response) -> float | None:
        if response.cost_usd is not None and response.cost_usd >= 0:
            return response.cost_usd
        if not (get_context_size(response) or response.output or response.web_searches):
            return 0
        rates = self._find_rates(response)
        return _apply_rates(response, rates) if rates else None

    def _find_rates(self, response: Response) -> TokenRates | None:
        time_ms = response.t_ms if is_plausible_timestamp(response.t_ms) else MAX_TIMESTAMP_MS
        # A total covers many requests of unknown size, so it is priced at the lowest tier.
        request_size = 0 if response.is_total else max(get_context_size(response), 0)
        get_rates = partial(get_list_rates, response.provider, response.model, time_ms, request_size)
        price, variant = self._get_configured_price(response.model), response.price_variant
        if variant and not price and (variant_rates := get_rates(variant)):
            return variant_rates
        if variant and variant not in _DISCOUNTED_VARIANTS:
            self._underpriced_ids.add(id(response))
        if not price:
            return get_rates()
        # site.toml has no setting for the fee of a search.
        list_rates = get_rates() if response.web_searches else None
        return structs.replace(build_rates(price), web_searches=list_rates.web_searches if list_rates else 0)


def _apply_rates(response: Response, rates: TokenRates) -> float | None:
    """Return the cost of `response` in US dollars, or None if one of its token counts is out of range."""
    counts = (response.input, response.output, response.cache_read, response.cache_write, response.web_searches)
    if min(counts) < 0 or max(counts) > _MAX_TOKEN_COUNT:
        return None
    one_hour_cache_write = min(max(response.cache_write_1h, 0), response.cache_write)
    reasoning = min(max(response.reasoning, 0), response.output)
    microdollars = (
        response.input * rates.input
        + (response.output - reasoning) * rates.output
        + reasoning * rates.reasoning
        + response.cache_read * rates.cache_read
        + (response.cache_write - one_hour_cache_write) * rates.cache_write
        + one_hour_cache_write * rates.cache_write_1h
    )
    return microdollars / 1_000_000 + (rates.requests + response.web_searches * rates.web_searches) / 1000


def _split_cost(total_usd: float, amounts: list[float | None], responses: Sequence[Response]) -> list[float | None]:
    """Split `total_usd` in proportion to `amounts`, or to the token counts of `responses` if an amount is unknown."""
    weights = [amount for amount in amounts if amount is not None]
    if len(weights) < len(amounts) or not any(weights):
        token_counts = (get_context_size(response) + response.output for response in responses)
        weights = [min(max(count, 1), _MAX_TOKEN_COUNT) for count in token_counts]
    total_weight = sum(weights)
    return [total_usd * weight / total_weight for weight in weights]
