"""Count the tokens of each Claude Code response once, and add what only the client's totals record."""

from ...common.timestamps import parse_iso_timestamp
from ...schema.extras import CostFloor, Response
from ...schema.usage import compute_usage_remainders
from ..transcript import Transcript
from ..values import as_object, as_objects, get_string, parse_cost, parse_count, parse_price_variant, try_convert
from .lines import LogLine, MessageBody, TokenUsageRecord

_PROVIDERS_BY_ID_PREFIX = {"msg_bdrk_": "aws.bedrock", "msg_vrtx_": "gcp.vertex_ai"}
_FIELDS_BY_TOTAL_KEY = {
    "inputTokens": "input",
    "outputTokens": "output",
    "cacheReadInputTokens": "cache_read",
    "cacheCreationInputTokens": "cache_write",
    "webSearchRequests": "web_searches",
}


class ResponseCollector:
    """Collects token usage by response ID. Each line of a response repeats its usage, with the output so far."""

    def __init__(self) -> None:
        self.responses_by_id: dict[str, Response] = {}
        self._finished_ids: set[str] = set()

    def add_response(self, body: MessageBody, default_id: str, agent: str, t_ms: int) -> None:
        """Record the usage of `body`, and of its requests to an advisor. `default_id` is used if `body` has no ID."""
        if not body.usage or body.is_synthetic:
            return
        response_id = body.id or default_id
        self._merge_usage(Response(response_id, agent, body.model or "", t_ms), body.usage)
        if body.stop_reason is not None:
            self._finished_ids.add(response_id)
        for index, request in enumerate(as_objects(body.usage.iterations)):
            if request.get("type") == "advisor_message" and (usage := try_convert(request, TokenUsageRecord)):
                model = get_string(request, "model") or ""
                self._merge_usage(Response(f"{response_id}:{index}", agent, model, t_ms), usage)
                self._finished_ids.add(f"{response_id}:{index}")

    def add_web_searches(self, response_id: str | None, search_count: int) -> None:
        """Add the searches of a `WebSearch` call, whose own request is not logged, to the calling response."""
        if response := self.responses_by_id.get(response_id or ""):
            response.web_searches += search_count

    def list_unfinished(self) -> list[Response]:
        """Return the responses without a stop reason. Their output count covers only the start of the stream."""
        return [response for response in self.responses_by_id.values() if response.id not in self._finished_ids]

    def _merge_usage(self, new_response: Response, usage: TokenUsageRecord) -> None:
        response = self.responses_by_id.setdefault(new_response.id, new_response)
        response.model = new_response.model or response.model
        response.provider = _infer_provider(response)
        response.input = max(response.input, parse_count(usage.input_tokens))
        response.output = max(response.output, parse_count(usage.output_tokens))
        response.cache_read = max(response.cache_read, parse_count(usage.cache_read_input_tokens))
        response.cache_write = max(response.cache_write, parse_count(usage.cache_creation_input_tokens))
        one_hour_tokens = parse_count(as_object(usage.cache_creation).get("ephemeral_1h_input_tokens"))
        response.cache_write_1h = min(max(response.cache_write_1h, one_hour_tokens), response.cache_write)
        if search_count := as_object(usage.server_tool_use).get("web_search_requests"):
            response.web_searches = max(response.web_searches, parse_count(search_count))
        response.price_variant = parse_price_variant(usage.speed, usage.service_tier) or response.price_variant


def apply_running_total(transcript: Transcript, lines: list[LogLine]) -> None:
    """Set `transcript.cost_floor` from the highest `cost-state` among `lines`, and add the tokens that only it has.

    The total includes subagents whose logs are missing, and requests that no log holds, such as those for titles.
    """
    costs_by_index = {
        index: cost_usd
        for index, line in enumerate(lines)
        if line.type == "cost-state"
        and line.session_id in (None, transcript.session_id)
        and (cost_usd := parse_cost(line.running_cost_usd))
    }
    if not costs_by_index:
        return
    index = max(reversed(costs_by_index), key=costs_by_index.__getitem__)
    line = lines[index]
    # The line has no timestamp. Its duration omits the time between an exit and a resume.
    start_ms = parse_count(line.start_time)
    timestamps = (parse_iso_timestamp(earlier_line.timestamp) for earlier_line in reversed(lines[:index]))
    end_ms = max(next(filter(None, timestamps), 0), start_ms + parse_count(line.total_duration))
    floor = transcript.cost_floor = CostFloor(costs_by_index[index], start_ms, end_ms)

    covered = [response for response in transcript.responses if floor.covers_time(response.t_ms)]
    totals = _parse_model_totals(line)
    logged_models = {response.model for response in covered if response.input or response.output}
    if logged_models - {total.model for total in totals}:
        # A gateway can answer under another name than the requested one, so other totals may hold the same tokens.
        totals = [total for total in totals if total.model in logged_models]
        transcript.gaps.add("input_tokens")
    for total in totals:
        total.t_ms = max((response.t_ms for response in covered), default=end_ms)
    transcript.responses += compute_usage_remainders(transcript.session_id, totals, covered)


def parse_stream_totals(result_line: LogLine, default_model: str) -> list[Response]:
    """Return the total usage of each model in a stream's `result_line`. The counts on other lines are provisional.

    If the line has no breakdown by model, its usage is attributed to `default_model`.
    """
    totals = _parse_model_totals(result_line)
    if not totals and (usage := try_convert(result_line.usage, TokenUsageRecord)):
        collector = ResponseCollector()
        collector.add_response(MessageBody(model=default_model, usage=usage), "", "", 0)
        totals = list(collector.responses_by_id.values())
    return totals


def _parse_model_totals(line: LogLine) -> list[Response]:
    totals: dict[str, Response] = {}
    for requested_model, counts in as_object(line.model_usage).items():
        # `[1m]` requests a long context. Responses name the model without it.
        model = requested_model.partition("[")[0]
        total = totals.setdefault(model, Response("", "", model, 0))
        total.provider = _infer_provider(total)
        for key, name in _FIELDS_BY_TOTAL_KEY.items():
            setattr(total, name, getattr(total, name) + parse_count(as_object(counts).get(key)))
    return list(totals.values())


def _infer_provider(response: Response) -> str | None:
    """Return the provider of `response`, or None for another vendor's model, which a gateway can serve."""
    for prefix, provider in _PROVIDERS_BY_ID_PREFIX.items():
        if response.id.startswith(prefix):
            return provider
    return "anthropic" if "claude" in response.model else None
