"""OpenAI's Chat Completions."""

import time

from callmend.adapters.wire.base import EngineApi, Part, Usage, in_seconds
from callmend.adapters.wire.calls import argument_text, new_id, with_function
from callmend.adapters.wire.failure import OVERFLOW_CODE, Failure
from callmend.adapters.wire.framing import Events, WholeBody
from callmend.adapters.wire.jsontext import Json, dig, dumps, objects, without

_CHUNK = "chat.completion.chunk"
_COUNTS = (
    ("prompt_tokens",),
    ("completion_tokens",),
    ("prompt_tokens_details", "cached_tokens"),
    ("completion_tokens_details", "reasoning_tokens"),
)


class ChatEngineApi(EngineApi):
    name = "openai"
    path = "/v1/chat/completions"
    stream_type = "text/event-stream"
    stream_end = b"data: [DONE]\n\n"
    streams_by_default = False
    arguments_type = str

    def framing(self, content_type: str, limit: int) -> WholeBody:
        return WholeBody(limit) if "json" in content_type else Events(limit)

    def enframe(self, payload: bytes) -> bytes:
        return b"data: " + payload + b"\n\n"

    def usage_fields(self, request: Json) -> Json:
        own = next(iter(objects([request.get("stream_options")])), {})
        return {"stream_options": own | {"include_usage": True}} if self.streams(request) else {}

    def parts(self, body: Json) -> list[Part]:
        parts = []
        choices = body.get("choices")
        for choice in choices if type(choices) is list else ():
            if type(choice) is dict:
                message = choice["delta"] if "delta" in choice else choice.get("message")
                parts.append(
                    Part(_index(choice), message if type(message) is dict else {}, choice.get("finish_reason"))
                )
        return parts

    def text_only(self, body: Json) -> Json:
        try:
            (choice,) = body["choices"]
            delta = choice["delta"]
            is_text = type(delta["content"]) is str and len(delta) == 1 + ("role" in delta)
        except (KeyError, TypeError, ValueError):
            return None
        return delta if is_text and sum(map(bool, choice.values())) == 1 and not body.get("usage") else None

    def usage(self, body: Json) -> Usage | None:
        return Usage.of(*(dig(usage, *path) for path in _COUNTS)) if (usage := body.get("usage")) else None

    def with_timings(self, usage: Usage | None, last_event: Json) -> Usage | None:
        """Read the `timings` that llama-server gives unasked. Its `prompt_n` leaves the cached tokens out."""
        timings = last_event.get("timings")
        if not isinstance(timings, dict):
            return usage
        if not usage:
            timed = Usage.of(timings.get("prompt_n"), timings.get("predicted_n"), timings.get("cache_n"))
            usage = timed._replace(prompt_tokens=timed.prompt_tokens + (timed.cached_tokens or 0))
        return usage._replace(prompt_seconds=in_seconds(timings.get("prompt_ms"), 1e3))

    def chunk(self, head: Json, choice: int, message: Json) -> Json:
        return _head(head) | {"object": _CHUNK, "choices": [{"index": choice, "delta": message, "finish_reason": None}]}

    def closing(self, head: Json, choice: int, stream: bool) -> Json:
        if stream:
            return _head(head) | {
                "object": _CHUNK,
                "choices": [{"index": choice, "delta": {}, "finish_reason": "stop"}],
            }
        empty = {"index": choice, "message": {"role": "assistant", "content": ""}, "finish_reason": "stop"}
        return _head(head) | {"object": "chat.completion", "choices": [empty], "usage": _counts(Usage())}

    def as_chunk(self, body: Json) -> Json:
        choices = [without(c, "message") | {"delta": c.get("message", {})} for c in objects(body.get("choices"))]
        return body | {"object": _CHUNK, "choices": choices}

    def set_finish(self, body: Json, choice: int, reason: str | None) -> None:
        for candidate in objects(body.get("choices")):
            if _index(candidate) == choice:
                candidate["finish_reason"] = reason

    def set_usage(self, body: Json, usage: Usage) -> None:
        own = body.get("usage")
        body["usage"] = (own if isinstance(own, dict) else {}) | _counts(usage)

    def call(self, call: Json, position: int, stream: bool) -> Json:
        index = {"index": position} if stream or "index" in call else {}
        strict = {"id": call.get("id") or new_id(), "type": call.get("type") or "function"}
        call = call | index | strict
        return call if "custom" in call else with_function(call, arguments=argument_text(call))

    def error(self, failure: Failure) -> Json:
        kind = "invalid_request_error" if failure.status < 500 else "server_error"
        code = OVERFLOW_CODE if failure.is_overflow else None
        return {"error": {"message": failure.message, "type": kind, "param": None, "code": code}}

    def past_arguments(self, arguments: dict[str, Json]) -> Json:
        return dumps(arguments).decode()

    def limit(self, request: Json) -> int | None:
        limit = request.get("max_tokens") or request.get("max_completion_tokens")
        return limit if isinstance(limit, int) else None

    def with_limit(self, request: Json, tokens: int) -> Json:
        named = [key for key in ("max_tokens", "max_completion_tokens") if request.get(key)]
        return request | dict.fromkeys(named or ["max_tokens"], tokens)

    def sampling(self, request: Json) -> dict[str, Json]:
        return dict(request)

    def without_thinking(self, request: Json) -> Json:
        """Sets every known switch, since engines and templates each read a different one."""
        others = request.get("chat_template_kwargs")
        switches = (others if isinstance(others, dict) else {}) | {"enable_thinking": False, "thinking": False}
        return without(request, "reasoning") | {"reasoning_effort": "none", "chat_template_kwargs": switches}

    def format(self, request: Json) -> dict[str, Json] | None:
        shape = request.get("response_format")
        schema = dig(shape, "json_schema", "schema") or dig(shape, "schema")
        if dig(shape, "type") in (None, "text"):
            return None
        return schema if isinstance(schema, dict) else {}

    def constrained(self, request: Json, schema: Json) -> Json:
        return request | {
            "response_format": {"type": "json_schema", "json_schema": {"name": "reply", "schema": schema}}
        }

    def unconstrained(self, request: Json) -> Json:
        return without(request, "response_format")


def _counts(usage: Usage) -> Json:
    prompt, completion, *_ = usage
    return {"prompt_tokens": prompt, "completion_tokens": completion, "total_tokens": prompt + completion}


def _index(choice: Json) -> int:
    index = choice.get("index")
    return index if type(index) is int else 0


def _head(frame: Json) -> Json:
    """Return the fields that open a chunk. It gets no id of ours, as OpenAI's Go client drops chunks with another."""
    created = frame.get("created") or int(time.time())
    return {"id": frame.get("id") or "", "created": created, "model": frame.get("model", "")}
