"""Token counts that a log gives only as a total.

The part of a total that no single response accounts for is stored as one more response for each model.
"""

from collections.abc import Iterable, Sequence

from msgspec import structs

from .extras import Response

REMAINDER_ID_PREFIX = "total:"
_COUNT_FIELDS = ("input", "output", "cache_read", "cache_write", "cache_write_1h", "reasoning", "web_searches")


def compute_usage_remainders(
    session_id: str, totals: Iterable[Response], singles: Sequence[Response]
) -> list[Response]:
    """Return each of `totals` minus the responses of the same model in `singles`, unless no token remains."""
    remainders = []
    for total in totals:
        used = _sum_tokens(singles, total.model)
        remaining = {name: max(getattr(total, name) - used[name], 0) for name in _COUNT_FIELDS}
        if any(remaining.values()):
            remainders.append(
                structs.replace(
                    total, id=f"{REMAINDER_ID_PREFIX}{session_id}:{total.model}", is_total=True, **remaining
                )
            )
    return remainders


def compute_session_remainder(session_id: str, total: Response, singles: Sequence[Response]) -> list[Response]:
    """As `compute_usage_remainders`, for one `total` that covers `singles` whatever their models are."""
    return compute_usage_remainders(
        session_id, [total], [structs.replace(response, model=total.model) for response in singles]
    )


def is_remainder(response: Response) -> bool:
    """Return whether `response` is a result of `compute_usage_remainders`."""
    return response.is_total and response.id.startswith(REMAINDER_ID_PREFIX)


def compute_max_totals(*response_lists: Sequence[Response]) -> list[Response]:
    """Return a total for each model that has one in `response_lists`, with the highest sum of any list per field.

    Its other fields, such as its time and cost, are those of the first list that has one.
    """
    totals = {
        response.model: response
        for responses in reversed(response_lists)
        for response in responses
        if response.is_total
    }
    max_totals = []
    for model, total in totals.items():
        sums = [_sum_tokens(responses, model) for responses in response_lists]
        max_counts = {name: max(counts[name] for counts in sums) for name in _COUNT_FIELDS}
        max_totals.append(structs.replace(total, **max_counts))
    return max_totals


def _sum_tokens(responses: Sequence[Response], model: str) -> dict[str, int]:
    matching = [response for response in responses if response.model == model]
    return {name: sum(getattr(response, name) for response in matching) for name in _COUNT_FIELDS}
