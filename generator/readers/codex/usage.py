"""Count the tokens of each response of a Codex thread once."""

from ...common.json_io import JsonObject
from ...schema.extras import Response
from ..values import get_object, get_string, parse_count, parse_price_variant

_USAGE_KEYS = (
    *("input_tokens", "cached_input_tokens", "cache_write_input_tokens"),
    *("output_tokens", "reasoning_output_tokens"),
)


class CodexUsageCounter:
    """Collects the responses of the thread `thread_id`, counting each token once."""

    def __init__(self, thread_id: str, agent: str, provider: str | None) -> None:
        self.responses_by_id: dict[str, Response] = {}
        #: The searches that the provider has run since the last response was added. The next one is charged for them.
        self.pending_search_count = 0
        self._thread_id = thread_id
        self._agent = agent
        self._provider = provider
        self._price_variant: str | None = None
        self._running_total: list[int] | None = None
        self._has_usage_records = False
        self._is_repeat_expected = False
        self._skipped_count = 0

    def set_service_tier(self, service_tier: str | None) -> None:
        """Set the tier of the following responses."""
        self._price_variant = parse_price_variant(service_tier)

    def expect_repeated_count(self, *, is_expected: bool) -> None:
        """Set whether a first `token_count` event would only repeat the last one of the thread's parent."""
        self._is_repeat_expected = is_expected

    def add_usage_record(self, record: JsonObject, default_model: str, t_ms: int) -> None:
        """Add the response in a `token_usage_record`. From then on, `token_count` events are ignored."""
        self._has_usage_records = True
        model = get_string(record, "model") or default_model
        self._add_response(get_string(record, "response_id"), _parse_counts(record, "usage"), model, t_ms)

    def add_review_usage(self, event: JsonObject, t_ms: int) -> None:
        """Add the response of the approval reviewer in `event`, which the thread's own counts omit."""
        model, response_id = get_string(get_object(event, "guardian"), "model"), get_string(event, "response_id")
        if model and response_id and any(counts := _parse_counts(event, "token_usage")):
            self.responses_by_id[response_id] = self._build_response(response_id, counts, model, t_ms)

    def add_running_total(self, info: JsonObject, model: str, t_ms: int, *, is_inherited: bool) -> None:
        """Add the increase in `info`, the running total of a `token_count` event, which often repeats.

        A fork's total starts from its parent's, so an event with `is_inherited` set only updates the baseline.
        """
        if not info or self._has_usage_records:
            return
        previous_total, total = self._running_total, _parse_counts(info, "total_token_usage")
        self._running_total = total
        increase = [current - previous for current, previous in zip(total, previous_total or total, strict=True)]
        if previous_total is None or min(increase) < 0:
            increase = _parse_counts(info, "last_token_usage")
        if is_inherited or not any(increase):
            return
        if previous_total is None and self._is_repeat_expected:
            # Stored documents have a response with this number, so the later ones keep theirs.
            self._skipped_count += 1
        else:
            self._add_response(None, increase, model, t_ms)

    def _add_response(self, response_id: str | None, counts: list[int], model: str, t_ms: int) -> None:
        response_id = response_id or f"{self._thread_id}/{len(self.responses_by_id) + self._skipped_count + 1}"
        response = self.responses_by_id[response_id] = self._build_response(response_id, counts, model, t_ms)
        response.price_variant = self._price_variant
        response.web_searches, self.pending_search_count = self.pending_search_count, 0

    def _build_response(self, response_id: str, counts: list[int], model: str, t_ms: int) -> Response:
        all_input, cache_read, cache_write, output, reasoning = counts
        uncached_input = max(all_input - cache_read - cache_write, 0)
        response = Response(response_id, self._agent, model, t_ms, uncached_input, output, cache_read, cache_write)
        response.reasoning = reasoning
        response.provider = self._provider
        return response


def _parse_counts(record: JsonObject, key: str) -> list[int]:
    usage = get_object(record, key)
    return [parse_count(usage.get(name)) for name in _USAGE_KEYS]
