"""Ollama's `/api/chat`."""

from datetime import UTC, datetime

from callmend.adapters.wire.base import EngineApi, Part, Usage, in_seconds
from callmend.adapters.wire.calls import argument_object, with_function
from callmend.adapters.wire.failure import Failure
from callmend.adapters.wire.framing import Lines, WholeBody
from callmend.adapters.wire.jsontext import Json, dig, without


class OllamaEngineApi(EngineApi):
    name = "ollama"
    path = "/api/chat"
    stream_type = "application/x-ndjson"
    stream_end = b""
    streams_by_default = True
    arguments_type = dict

    def framing(self, content_type: str, limit: int) -> WholeBody:
        return Lines(limit)

    def enframe(self, payload: bytes) -> bytes:
        """Write a payload as a line.

        Ollama's Python client also ends a line at three characters, so those are escaped.
        """
        for line_end in () if payload.isascii() else "\x85\u2028\u2029":
            payload = payload.replace(line_end.encode(), b"\\u%04x" % ord(line_end))
        return payload + b"\n"

    def parts(self, body: Json) -> list[Part]:
        if "message" not in body and "done" not in body:
            return []
        message = body.get("message")
        finish_reason = (body.get("done_reason") or "stop") if body.get("done") else None
        return [Part(0, message if type(message) is dict else {}, finish_reason)]

    def text_only(self, body: Json) -> Json:
        message = body.get("message")
        is_text = type(message) is dict and len(message) == 2 and type(message.get("content")) is str
        return message if is_text and "role" in message and not (body.get("done") or body.get("logprobs")) else None

    def usage(self, body: Json) -> Usage | None:
        if "eval_count" not in body:
            return None
        usage = Usage.of(body.get("prompt_eval_count"), body["eval_count"], body.get("prompt_eval_cached_count"))
        return usage._replace(
            prompt_seconds=in_seconds(body.get("prompt_eval_duration"), 1e9),
            load_seconds=in_seconds(body.get("load_duration"), 1e9),
        )

    def chunk(self, head: Json, choice: int, message: Json) -> Json:
        return {
            "model": head.get("model", ""),
            "created_at": datetime.now(UTC).isoformat().replace("+00:00", "Z"),
            "message": {"role": "assistant", "content": ""} | message,
            "done": False,
        }

    def closing(self, head: Json, choice: int, stream: bool) -> Json:
        return self.chunk(head, choice, {}) | {"done": True, "done_reason": "stop", "eval_count": 0}

    def as_chunk(self, body: Json) -> Json:
        return body

    def set_finish(self, body: Json, choice: int, reason: str | None) -> None:
        body["done_reason"] = "stop" if reason == "tool_calls" else reason

    def set_usage(self, body: Json, usage: Usage) -> None:
        body |= {"prompt_eval_count": usage.prompt_tokens, "eval_count": usage.completion_tokens}
        if usage.cached_tokens:
            body["prompt_eval_cached_count"] = usage.cached_tokens

    def call(self, call: Json, position: int, stream: bool) -> Json:
        is_numbered = "index" in call or dig(call, "function", "index") is not None
        index = {"index": position} if is_numbered else {}
        arguments = argument_object(call)
        readable = {} if arguments is None else {"arguments": arguments}
        return with_function(without(call, "index", "type"), **index, **readable)

    def error(self, failure: Failure) -> Json:
        return {"error": failure.message}

    def past_arguments(self, arguments: dict[str, Json]) -> Json:
        return arguments

    def limit(self, request: Json) -> int | None:
        limit = dig(request, "options", "num_predict")
        return limit if isinstance(limit, int) and limit > 0 else None

    def with_limit(self, request: Json, tokens: int) -> Json:
        return with_options(request, num_predict=tokens)

    def sampling(self, request: Json) -> dict[str, Json]:
        options = request.get("options")
        return options if isinstance(options, dict) else {}

    def without_thinking(self, request: Json) -> Json:
        return request | {"think": False}

    def format(self, request: Json) -> dict[str, Json] | None:
        shape = request.get("format")
        if not shape:
            return None
        return shape if isinstance(shape, dict) else {}

    def constrained(self, request: Json, schema: Json) -> Json:
        return request | {"format": schema}

    def unconstrained(self, request: Json) -> Json:
        return without(request, "format")


def with_options(request: Json, **options: Json) -> Json:
    own = request.get("options")
    return request | {"options": (own if isinstance(own, dict) else {}) | options}
