"""OpenAI's Responses API, without stored state."""

import itertools
import time
from collections.abc import Iterator

from callmend.adapters.clients.responses_request import FlatTools, Origin, to_chat
from callmend.adapters.clients.translation import TextKind, Translation
from callmend.adapters.wire import Failure
from callmend.adapters.wire.calls import argument_text, new_id
from callmend.adapters.wire.failure import OVERFLOW_CODE
from callmend.adapters.wire.jsontext import Json, dig
from callmend.adapters.wire.messages import arguments_of, name_of

_ECHOED: Json = {
    "instructions": None,
    "max_output_tokens": None,
    "metadata": {},
    "model": "",
    "parallel_tool_calls": True,
    "temperature": None,
    "tool_choice": "auto",
    "tools": [],
    "top_p": None,
}
_CUT_SHORT = {"length": "max_output_tokens", "content_filter": "content_filter"}
_TEXT_ITEMS: dict[TextKind, tuple[Json, Json]] = {
    "text": ({"type": "message", "role": "assistant"}, {"type": "output_text", "annotations": [], "logprobs": []}),
    "reasoning": ({"type": "reasoning", "summary": []}, {"type": "reasoning_text"}),
}


class Responses(Translation):
    name = "responses"
    carries_broken_arguments = True

    def __init__(self, body: Json) -> None:
        super().__init__(body)
        self._head = {"id": f"resp_{new_id()}", "object": "response", "created_at": int(time.time())}
        self._numbers = itertools.count()
        self._output: list[Json] = []

    def to_chat(self, body: Json) -> Json:
        self._toolbox = FlatTools(body)
        self.left_out = self._toolbox.hosted
        return to_chat(body, self._toolbox)

    def fails_in_stream(self, failure: Failure) -> bool:
        """Codex compacts only after a `response.failed` event."""
        return failure.is_overflow

    def opening(self) -> Iterator[Json]:
        yield self._event("created", response=self._response("in_progress"))
        yield from self.idle()

    def idle(self) -> Iterator[Json]:
        yield self._event("in_progress", response=self._response("in_progress"))

    def text_begins(self, kind: TextKind) -> Iterator[Json]:
        item, part = _TEXT_ITEMS[kind]
        yield self._add_item(item | {"content": []})
        yield self._item_event("content_part.added", content_index=0, part=part | {"text": ""})

    def text_grows(self, kind: TextKind, piece: str) -> Iterator[Json]:
        yield self._item_event(f"{_TEXT_ITEMS[kind][1]['type']}.delta", content_index=0, delta=piece, logprobs=[])

    def text_ends(self, kind: TextKind, text: str) -> Iterator[Json]:
        part = _TEXT_ITEMS[kind][1] | {"text": text}
        yield self._item_event(f"{part['type']}.done", content_index=0, text=text, logprobs=[])
        yield self._item_event("content_part.done", content_index=0, part=part)
        yield self._finish_item({"content": [part]})

    def call_begins(self, call: Json) -> Iterator[Json]:
        origin = self._origin(call)
        kind, key = ("custom_tool_call", "input") if origin.is_free_form else ("function_call", "arguments")
        item = {"type": kind, "call_id": call.get("id") or new_id(), "name": origin.name, key: ""}
        yield self._add_item(item | ({"namespace": origin.namespace} if origin.namespace else {}))

    def call_grows(self, call: Json, piece: str) -> Iterator[Json]:
        if not self._origin(call).is_free_form:
            yield self._item_event("function_call_arguments.delta", delta=piece)

    def call_ends(self, call: Json) -> Iterator[Json]:
        origin, key, event, text = self._origin(call), "arguments", "function_call_arguments", argument_text(call)
        if origin.is_free_form:
            key, event = "input", "custom_tool_call_input"
            text = given if isinstance(given := arguments_of(call).get("input"), str) else text
            yield self._item_event(f"{event}.delta", delta=text)
        yield self._item_event(f"{event}.done", name=origin.name, **{key: text})
        yield self._finish_item({key: text})

    def closing(self) -> Iterator[Json]:
        response = self.result()
        yield self._event(response["status"], response=response)

    def failing(self, failure: Failure) -> Iterator[Json]:
        error = {"code": OVERFLOW_CODE if failure.is_overflow else "server_error", "message": failure.message}
        yield self._event("failed", response=self._response("failed") | {"error": error})

    def result(self) -> Json:
        tokens_in, tokens_out = (dig(self.usage, key) or 0 for key in ("prompt_tokens", "completion_tokens"))
        usage = {
            "input_tokens": tokens_in,
            "input_tokens_details": {
                key: dig(self.usage, "prompt_tokens_details", key) or 0
                for key in ("cached_tokens", "cache_write_tokens")
            },
            "output_tokens": tokens_out,
            "output_tokens_details": {
                "reasoning_tokens": dig(self.usage, "completion_tokens_details", "reasoning_tokens") or 0
            },
            "total_tokens": tokens_in + tokens_out,
        }
        if reason := _CUT_SHORT.get(self.finish_reason):
            return self._response("incomplete") | {"usage": usage, "incomplete_details": {"reason": reason}}
        return self._response("completed") | {"usage": usage}

    def _origin(self, call: Json) -> Origin:
        return self._toolbox.origins.get(name_of(call), Origin(name_of(call)))

    def _add_item(self, item: Json) -> Json:
        self._output.append(item | {"id": f"item_{new_id()}", "status": "in_progress"})
        return self._event("output_item.added", output_index=len(self._output) - 1, item=self._output[-1])

    def _finish_item(self, fields: Json) -> Json:
        status = "incomplete" if self.finish_reason in _CUT_SHORT else "completed"
        self._output[-1] = self._output[-1] | fields | {"status": status}
        return self._event("output_item.done", output_index=len(self._output) - 1, item=self._output[-1])

    def _item_event(self, kind: str, /, **fields: Json) -> Json:
        return self._event(kind, item_id=self._output[-1]["id"], output_index=len(self._output) - 1, **fields)

    def _event(self, kind: str, /, **fields: Json) -> Json:
        return {"type": f"response.{kind}", "sequence_number": next(self._numbers)} | fields

    def _response(self, status: str) -> Json:
        echoed = {key: self.asked.get(key, default) for key, default in _ECHOED.items()}
        blank = {"error": None, "incomplete_details": None, "usage": None, "store": False}
        return self._head | echoed | blank | {"status": status, "output": list(self._output)}
