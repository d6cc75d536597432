"""What an engine's API must tell us about its requests and frames. A whole reply is one frame; a stream is many."""

import re
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

from callmend.adapters.engine_apis.framing import WholeBody
from callmend.adapters.jsontext import Json, dig, dumps, object_in

_QUOTED_OUTPUT = re.compile(r"Failed to parse input at pos \d+: (.*)|tool call: raw='(.*)', err=", re.DOTALL)
_REASONING_KEYS = ("reasoning_content", "reasoning", "thinking")


class Frame(NamedTuple):
    """A frame's value, and the bytes that it came in while it is unchanged."""

    body: Json
    raw: bytes | None = None

    def encoded(self) -> bytes:
        return self.raw or dumps(self.body)


class Part(NamedTuple):
    """One choice's share of a frame. `message` is the frame's own, so changing it changes the frame."""

    choice: int
    message: Json
    finish_reason: str | None


class Usage(NamedTuple):
    prompt_tokens: int = 0
    completion_tokens: int = 0

    @classmethod
    def of(cls, prompt_tokens: Json, completion_tokens: Json) -> "Usage":
        return cls(*(count if isinstance(count, int) else 0 for count in (prompt_tokens, completion_tokens)))


@dataclass(eq=False)
class Failure(Exception):
    """An error for the client. `raw` is the engine's own body, where the error is the engine's."""

    status: int
    message: str
    raw: bytes | None = None

    @classmethod
    def of_engine(cls, status: int, raw: bytes) -> "Failure":
        body = object_in(raw)
        places = (dig(body, "error", "message"), dig(body, "error"), dig(body, "message"), dig(body, "detail"))
        message = next((text for text in places if isinstance(text, str)), raw.decode(errors="replace"))
        return cls(status, message or f"the engine answered with HTTP {status}", raw)

    @property
    def model_output(self) -> str:
        """What the engine quotes of a reply that it could not parse."""
        found = _QUOTED_OUTPUT.search(self.message)
        return found[1] or found[2] or "" if found else ""


def reasoning_in(message: Json) -> str:
    for key in _REASONING_KEYS:
        if (text := message.get(key)) and isinstance(text, str):
            return text
    return ""


class EngineApi(ABC):
    name: str
    path: str
    stream_type: str
    stream_end: bytes
    streams_by_default: bool
    arguments_type: type

    def streams(self, request: Json) -> bool:
        stream = request.get("stream")
        return self.streams_by_default if stream is None else bool(stream)

    @abstractmethod
    def framing(self, content_type: str, limit: int) -> WholeBody:
        """How to cut the answer to a request for a stream."""

    @abstractmethod
    def enframe(self, payload: bytes) -> bytes: ...

    @abstractmethod
    def parts(self, body: Json) -> list[Part]: ...

    @abstractmethod
    def usage(self, body: Json) -> Usage | None: ...

    @abstractmethod
    def chunk(self, head: Json, choice: int, message: Json) -> Json:
        """A frame in the middle of a stream, with the id and model of `head`."""

    @abstractmethod
    def closing(self, head: Json, choice: int, stream: bool) -> Json:
        """An empty last frame, for a choice whose engine sent none."""

    @abstractmethod
    def as_chunk(self, body: Json) -> Json:
        """A whole reply as a frame of a stream."""

    @abstractmethod
    def set_finish(self, body: Json, choice: int, reason: str) -> None: ...

    @abstractmethod
    def set_usage(self, body: Json, usage: Usage) -> None: ...

    @abstractmethod
    def call(self, call: Json, position: int, stream: bool) -> Json:
        """A call in the strict shape of this API."""

    @abstractmethod
    def error(self, failure: Failure) -> Json: ...

    @abstractmethod
    def past_arguments(self, arguments: dict[str, Json]) -> Json:
        """Arguments as a request's history must hold them."""

    @abstractmethod
    def stops(self, request: Json) -> Json: ...

    @abstractmethod
    def with_stops(self, request: Json, stops: list[str]) -> Json: ...

    @abstractmethod
    def without_thinking(self, request: Json, on_chat: Callable[[Json], Json]) -> Json:
        """`on_chat` is this engine's way in Chat Completions, which has no way of its own."""

    @abstractmethod
    def constrained(self, request: Json, schema: Json, max_tokens: int) -> Json:
        """The request with its answer forced into `schema`, and with a token limit if it has none."""
