"""Anthropic's Messages API."""

from collections.abc import Iterator

from callmend.adapters.clients.anthropic_request import to_chat
from callmend.adapters.clients.anthropic_tools import hosted_tools
from callmend.adapters.clients.translation import TextKind, Translation
from callmend.adapters.wire import Failure
from callmend.adapters.wire.calls import new_id
from callmend.adapters.wire.jsontext import Json, dig, dumps, without
from callmend.adapters.wire.messages import arguments_of, name_of
from callmend.parsers import text_of

_ERRORS = {
    400: "invalid_request_error",
    401: "authentication_error",
    403: "permission_error",
    404: "not_found_error",
    413: "request_too_large",
    429: "rate_limit_error",
    503: "overloaded_error",
    504: "timeout_error",
}
_BLOCKS: dict[TextKind, Json] = {
    "text": {"type": "text", "text": ""},
    "reasoning": {"type": "thinking", "thinking": "", "signature": ""},
}
_CUT_SHORT = {"length": "max_tokens", "content_filter": "refusal"}
_BYTES_PER_TOKEN = 4


class Messages(Translation):
    name = "anthropic"
    continues = True

    def __init__(self, body: Json) -> None:
        super().__init__(body)
        self._id = f"msg_{new_id()}"
        self._blocks: list[Json] = []

    @classmethod
    def error(cls, failure: Failure) -> bytes:
        return dumps(_error(failure))

    def to_chat(self, body: Json) -> Json:
        self.left_out = hosted_tools(body)
        return to_chat(body)

    def estimated_tokens(self) -> int:
        """Estimate the prompt's tokens from its length, without images and with each thought once."""
        messages = [
            without(message, "reasoning") | {"content": text_of(message["content"])}
            for message in self.body["messages"]
        ]
        return len(dumps([messages, self.body.get("tools")])) // _BYTES_PER_TOKEN

    def opening(self) -> Iterator[Json]:
        yield {"type": "message_start", "message": self.result() | {"stop_reason": None}}

    def idle(self) -> Iterator[Json]:
        yield {"type": "ping"}

    def text_begins(self, kind: TextKind) -> Iterator[Json]:
        yield self._start(_BLOCKS[kind])

    def text_grows(self, kind: TextKind, piece: str) -> Iterator[Json]:
        key = _BLOCKS[kind]["type"]
        yield self._block_event("delta", delta={"type": f"{key}_delta", key: piece})

    def text_ends(self, kind: TextKind, text: str) -> Iterator[Json]:
        yield self._stop({_BLOCKS[kind]["type"]: text})

    def call_begins(self, call: Json) -> Iterator[Json]:
        yield self._start({"type": "tool_use", "id": call.get("id") or new_id(), "name": name_of(call), "input": {}})

    def call_grows(self, call: Json, piece: str) -> Iterator[Json]:
        yield self._block_event("delta", delta={"type": "input_json_delta", "partial_json": piece})

    def call_ends(self, call: Json) -> Iterator[Json]:
        yield self._stop({"input": arguments_of(call)})

    def closing(self) -> Iterator[Json]:
        message = self.result()
        stop = {"stop_reason": message["stop_reason"], "stop_sequence": None}
        yield {"type": "message_delta", "delta": stop, "usage": message["usage"]}
        yield {"type": "message_stop"}

    def failing(self, failure: Failure) -> Iterator[Json]:
        yield _error(failure)

    def result(self) -> Json:
        has_calls = any(block["type"] == "tool_use" for block in self._blocks)
        return {
            "id": self._id,
            "type": "message",
            "role": "assistant",
            "model": self.asked.get("model", ""),
            "content": list(self._blocks),
            "stop_reason": _CUT_SHORT.get(self.finish_reason, "tool_use" if has_calls else "end_turn"),
            "stop_sequence": None,
            "usage": self._usage(),
        }

    def _usage(self) -> Json:
        """Count tokens as Anthropic does: `input_tokens` leaves out the cached ones, and clients add the two up."""
        prompt = dig(self.usage, "prompt_tokens") or 0
        cached = min(dig(self.usage, "prompt_tokens_details", "cached_tokens") or 0, prompt)
        return {
            "input_tokens": prompt - cached,
            "cache_read_input_tokens": cached,
            "cache_creation_input_tokens": 0,
            "output_tokens": dig(self.usage, "completion_tokens") or 0,
        }

    def _start(self, block: Json) -> Json:
        self._blocks.append(block)
        return self._block_event("start", content_block=block)

    def _stop(self, fields: Json) -> Json:
        self._blocks[-1] = self._blocks[-1] | fields
        return self._block_event("stop")

    def _block_event(self, kind: str, **fields: Json) -> Json:
        return {"type": f"content_block_{kind}", "index": len(self._blocks) - 1} | fields


def _error(failure: Failure) -> Json:
    if failure.is_overflow:  # these are the words that make Claude Code compact
        error = {"type": _ERRORS[400], "message": f"prompt is too long: {failure.message}"}
    else:
        error = {"type": _ERRORS.get(failure.status, "api_error"), "message": failure.message}
    return {"type": "error", "error": error}
