"""Ollama's `/api/chat`, in front of an engine that speaks only Chat Completions."""

import time
from collections.abc import Iterator

from callmend.adapters.clients import hub
from callmend.adapters.clients.translation import TextKind, Translation
from callmend.adapters.wire import CHAT, OLLAMA, Failure, Usage
from callmend.adapters.wire.jsontext import Json, dig, dumps, without
from callmend.adapters.wire.messages import name_of
from callmend.parsers import NO_EVIDENCE, Conversation, marked_id

_OWN_FIELDS = ("format", "keep_alive", "options", "shift", "think", "tools", "truncate")
_SAMPLING = (
    *("frequency_penalty", "min_p", "presence_penalty", "repeat_last_n", "repeat_penalty"),
    *("seed", "stop", "temperature", "top_k", "top_p", "typical_p"),
)
_IMAGE_TYPES = {"/9j/": "jpeg", "R0lG": "gif", "UklG": "webp"}  # by the first bytes, in base64
_KEYS: dict[TextKind, str] = {"text": "content", "reasoning": "thinking"}


class OllamaOverChat(Translation):
    name = OLLAMA.name
    continues = True
    takes_call_deltas = False
    stream_type = OLLAMA.stream_type

    def __init__(self, body: Json) -> None:
        super().__init__(body)
        self._began = time.monotonic_ns()
        self._message: Json = {}

    @classmethod
    def error(cls, failure: Failure) -> bytes:
        return dumps(OLLAMA.error(failure))

    def to_chat(self, body: Json) -> Json:
        options = body.get("options") or {}
        think = body.get("think")
        limit = options.get("num_predict") or 0  # a negative one means no limit
        chat = without(body, *_OWN_FIELDS) | {key: options.get(key) for key in _SAMPLING}
        chat |= {
            "messages": _messages(body),
            "stream": OLLAMA.streams(body),
            "tools": body.get("tools") or None,
            "max_tokens": limit if limit > 0 else None,
            "response_format": _response_format(body.get("format")),
        }
        if think is False:
            return CHAT.without_thinking(chat)
        return hub.with_effort(chat, think if isinstance(think, str) else None)

    def encode(self, event: Json) -> bytes:
        return OLLAMA.enframe(dumps(event))

    def opening(self) -> list[Json]:
        return []

    def idle(self) -> Iterator[Json]:
        yield OLLAMA.chunk(self.asked, 0, {})

    def text_begins(self, kind: TextKind) -> list[Json]:
        return []

    def text_grows(self, kind: TextKind, piece: str) -> Iterator[Json]:
        yield OLLAMA.chunk(self.asked, 0, {_KEYS[kind]: piece})

    def text_ends(self, kind: TextKind, text: str) -> list[Json]:
        self._message[_KEYS[kind]] = self._message.get(_KEYS[kind], "") + text
        return []

    def call_ends(self, call: Json) -> Iterator[Json]:
        made = self._message.setdefault("tool_calls", [])
        made.append(OLLAMA.call(call, len(made), stream=True))
        yield OLLAMA.chunk(self.asked, 0, {"tool_calls": made[-1:]})

    def closing(self) -> Iterator[Json]:
        yield self._last_line()

    def failing(self, failure: Failure) -> Iterator[Json]:
        yield OLLAMA.error(failure)

    def result(self) -> Json:
        line = self._last_line()
        line["message"] |= self._message
        return line

    def _last_line(self) -> Json:
        line = OLLAMA.closing(self.asked, 0, stream=True) | {"total_duration": time.monotonic_ns() - self._began}
        OLLAMA.set_finish(line, 0, self.finish_reason)
        OLLAMA.set_usage(line, CHAT.usage({"usage": self.usage}) or Usage())
        return line


def _messages(body: Json) -> list[Json]:
    builder = hub.MessageBuilder()
    given = Conversation([_with_ids(message, position) for position, message in enumerate(body.get("messages") or ())])
    for position, message in enumerate(given.messages):
        parts = [hub.text_part(message.get("content") or ""), *map(_image, message.get("images") or ())]
        if message["role"] == "tool":
            answered = given.call_answered_at(position)
            builder.result(answered.id if answered else message.get("tool_call_id", ""), parts)
            continue
        if message["role"] == "assistant":
            builder.think(message.get("thinking") or "")
        builder.say(message["role"], parts)
        for call in message["tool_calls"]:
            builder.call(call["id"], name_of(call), dig(call, "function", "arguments"))
    return builder.messages()


def _with_ids(message: Json, position: int) -> Json:
    """Give each call that lacks an id one that is the same on every turn, and says nothing of the model's habit."""
    calls = [
        call | {"id": call.get("id") or marked_id(NO_EVIDENCE, f"{position}.{index}")}
        for index, call in enumerate(message.get("tool_calls") or ())
    ]
    return message | {"tool_calls": calls}


def _image(data: str) -> Json:
    return hub.image_part(f"data:image/{_IMAGE_TYPES.get(data[:4], 'png')};base64,{data}")


def _response_format(shape: Json) -> Json:
    if not shape:
        return None
    return {"type": "json_object"} if shape == "json" else hub.schema_format(shape)
