"""A scripted model on 127.0.0.1 that speaks the APIs of Anthropic, OpenAI and Google."""

import json
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

JsonObject = dict[str, Any]

#: The usage of every response. The input count includes the cached tokens.
INPUT_TOKENS, CACHED_TOKENS, OUTPUT_TOKENS = 1000, 400, 50


@dataclass(frozen=True)
class ScriptedCall:
    """A response that calls `tool` with `arguments`."""

    tool: str
    arguments: JsonObject


#: A call, or the text of a reply.
ScriptedResponse = ScriptedCall | str


@dataclass
class ModelScript:
    """The `responses` that remain to be sent, and the number of side requests that were answered."""

    responses: list[ScriptedResponse]
    #: Requests without tools, such as those for a title. They do not advance the script.
    side_request_count: int = 0
    _sent_count: int = 0
    _lock: threading.Lock = field(default_factory=threading.Lock)

    def take_response(self, *, has_tools: bool) -> tuple[int, ScriptedResponse]:
        """Return the number and the content of the next response."""
        with self._lock:
            self._sent_count += 1
            if has_tools and self.responses:
                return self._sent_count, self.responses.pop(0)
            self.side_request_count += 1
            return self._sent_count, "Unscripted."


@contextmanager
def serve_model(script: ModelScript) -> Iterator[str]:
    """Serve `script` on a free port, and yield the server's URL."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self) -> None:
            request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            path = self.path.partition("?")[0]
            build_events = next((build for suffix, build in _BUILDERS_BY_PATH.items() if path.endswith(suffix)), None)
            if build_events is None:
                self.send_error(404)
                return
            number, response = script.take_response(has_tools=bool(request.get("tools")))
            self.send_response(200)
            self.send_header("Content-Type", "text/event-stream")
            self.end_headers()
            for event in build_events(number, response, request.get("model")):
                name_line = f"event: {event['type']}\n" if "type" in event else ""
                self.wfile.write(f"{name_line}data: {json.dumps(event)}\n\n".encode())

        def log_message(self, format: str, *args: object) -> None:
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


def _build_anthropic_events(number: int, response: ScriptedResponse, model: str | None) -> list[JsonObject]:
    block: JsonObject
    if isinstance(response, str):
        block, delta, stop_reason = {"type": "text", "text": ""}, {"type": "text_delta", "text": response}, "end_turn"
    else:
        block = {"type": "tool_use", "id": f"toolu_{number}", "name": response.tool, "input": {}}
        delta, stop_reason = {"type": "input_json_delta", "partial_json": json.dumps(response.arguments)}, "tool_use"
    usage = {"input_tokens": INPUT_TOKENS - CACHED_TOKENS, "cache_read_input_tokens": CACHED_TOKENS, "output_tokens": 1}
    message = {"id": f"msg_{number}", "type": "message", "role": "assistant", "model": model, "content": []}
    return [
        {"type": "message_start", "message": message | {"stop_reason": None, "usage": usage}},
        {"type": "content_block_start", "index": 0, "content_block": block},
        {"type": "content_block_delta", "index": 0, "delta": delta},
        {"type": "content_block_stop", "index": 0},
        {"type": "message_delta", "delta": {"stop_reason": stop_reason}, "usage": {"output_tokens": OUTPUT_TOKENS}},
        {"type": "message_stop"},
    ]


def _build_openai_events(number: int, response: ScriptedResponse, model: str | None) -> list[JsonObject]:
    item: JsonObject
    if isinstance(response, str):
        item = {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": response}]}
    else:
        arguments = json.dumps(response.arguments)
        item = {"type": "function_call", "call_id": f"call_{number}", "name": response.tool, "arguments": arguments}
    usage = {
        "input_tokens": INPUT_TOKENS,
        "input_tokens_details": {"cached_tokens": CACHED_TOKENS},
        "output_tokens": OUTPUT_TOKENS,
        "total_tokens": INPUT_TOKENS + OUTPUT_TOKENS,
    }
    return [
        {"type": "response.created", "response": {"id": f"resp_{number}"}},
        {"type": "response.output_item.done", "item": item},
        {"type": "response.completed", "response": {"id": f"resp_{number}", "model": model, "usage": usage}},
    ]


def _build_google_events(number: int, response: ScriptedResponse, model: str | None) -> list[JsonObject]:
    part: JsonObject
    if isinstance(response, str):
        part = {"text": response}
    else:
        part = {"functionCall": {"name": response.tool, "args": response.arguments}}
    usage = {
        "promptTokenCount": INPUT_TOKENS,
        "cachedContentTokenCount": CACHED_TOKENS,
        "candidatesTokenCount": OUTPUT_TOKENS,
        "totalTokenCount": INPUT_TOKENS + OUTPUT_TOKENS,
    }
    candidate = {"content": {"role": "model", "parts": [part]}, "finishReason": "STOP"}
    return [{"responseId": f"response-{number}", "candidates": [candidate], "usageMetadata": usage}]


_BUILDERS_BY_PATH = {
    "/messages": _build_anthropic_events,
    "/responses": _build_openai_events,
    ":streamGenerateContent": _build_google_events,
}
