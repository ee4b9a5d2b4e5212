"""The model responses of an ambits report that lists `inferences`."""

from ..readers.values import parse_price_variant
from ..schema.extras import Response
from ..schema.report import Inference, Report


def convert_inferences(report: Report) -> list[Response]:
    """Return a response for each inference of `report`, except those that the client wrote itself."""
    return [
        Response(
            id=inference.id or f"inference-{number}",
            agent=inference.agent or report.session_id,
            model=inference.model or inference.requested_model or "",
            t_ms=inference.first_block_ms or inference.start_ms or inference.end_ms or 0,
            input=inference.input_tokens or 0,
            output=inference.output_tokens or 0,
            cache_read=inference.cache_read_tokens or 0,
            cache_write=inference.cache_write_tokens or 0,
            reasoning=inference.thinking_tokens or 0,
            requested_model=inference.requested_model,
            price_variant=parse_price_variant(inference.speed, inference.service_tier),
        )
        for number, inference in enumerate(_list_model_inferences(report), 1)
    ]


def find_inference_gaps(report: Report) -> list[str]:
    """Return the kinds of tokens that the inferences of `report` undercount, as values of `runshelf.gaps`."""
    inferences = _list_model_inferences(report)
    is_incomplete = {
        "input_tokens": any(inference.input_tokens is None for inference in inferences),
        "output_tokens": any(inference.usage_partial or inference.output_tokens is None for inference in inferences),
    }
    return [gap for gap in is_incomplete if is_incomplete[gap]]


def _list_model_inferences(report: Report) -> list[Inference]:
    return [inference for inference in report.inferences or () if not inference.synthetic]
