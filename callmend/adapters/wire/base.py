"""What an engine's API must tell us about its requests and events. A whole reply is one event; a stream is many."""

from abc import ABC, abstractmethod
from typing import NamedTuple

from callmend.adapters.wire.failure import Failure
from callmend.adapters.wire.framing import WholeBody
from callmend.adapters.wire.jsontext import Json, dumps


class Event(NamedTuple):
    """A piece of a reply: text, reasoning, part of a call, or the end. It keeps its `raw` bytes while unchanged."""

    body: Json
    raw: bytes | None = None

    def encoded(self) -> bytes:
        return self.raw or dumps(self.body)


# Stands among a stream's events where its prose has ended and a call is being held. It is told apart by identity.
TEXT_ENDS = Event({})


class Part(NamedTuple):
    """One choice's share of an event. `message` is the event's own, so changing it changes the event."""

    choice: int
    message: Json
    finish_reason: str | None

    @property
    def says_something(self) -> bool:
        return any(value for key, value in self.message.items() if key != "role")


class Usage(NamedTuple):
    """What a reply cost. None stands for a figure that the engine does not report."""

    prompt_tokens: int = 0
    completion_tokens: int = 0
    cached_tokens: int | None = None  # of the prompt's
    reasoning_tokens: int = 0  # of the completion's
    prompt_seconds: float | None = None
    load_seconds: float | None = None

    @classmethod
    def of(cls, prompt: Json, completion: Json, cached: Json = None, reasoning: Json = None) -> "Usage":
        """Take the counts as an engine gave them, whatever their types."""
        cached_tokens = cached if isinstance(cached, int) else None
        return cls(_count(prompt), _count(completion), cached_tokens, _count(reasoning))


def _count(value: Json) -> int:
    return value if isinstance(value, int) else 0


def in_seconds(duration: Json, units_per_second: float) -> float | None:
    return duration / units_per_second if isinstance(duration, int | float) else None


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

    def on_wire(self, request: Json) -> Json:
        return request

    def usage_fields(self, request: Json) -> Json:
        """Return the fields that make a reply say how many tokens it took."""
        return {}

    def payloads(self, frames: list[bytes]) -> list[bytes]:
        """Return the events of this API that the frames on the wire stand for."""
        return frames

    def failure(self, status: int, raw: bytes) -> Failure:
        return Failure.of_engine(status, raw)

    @abstractmethod
    def framing(self, content_type: str, limit: int) -> WholeBody:
        """Return the object that cuts the engine's streamed answer into frames."""

    @abstractmethod
    def enframe(self, payload: bytes) -> bytes: ...

    @abstractmethod
    def parts(self, body: Json) -> list[Part]: ...

    @abstractmethod
    def text_only(self, body: Json) -> Json:
        """Return an event's message if it holds nothing but more text for the first choice, as most do."""

    @abstractmethod
    def usage(self, body: Json) -> Usage | None: ...

    def with_timings(self, usage: Usage | None, last_event: Json) -> Usage | None:
        """Add what the engine says of a reply's cost beside its usage."""
        return usage

    @abstractmethod
    def chunk(self, head: Json, choice: int, message: Json) -> Json:
        """Return an event in the middle of a stream, with the id and model of `head`."""

    @abstractmethod
    def closing(self, head: Json, choice: int, stream: bool) -> Json:
        """Return an empty last event, for a choice whose engine sent none."""

    @abstractmethod
    def as_chunk(self, body: Json) -> Json:
        """Return a whole reply as an event of a stream."""

    @abstractmethod
    def set_finish(self, body: Json, choice: int, reason: str | None) -> None: ...

    @abstractmethod
    def set_usage(self, body: Json, usage: Usage) -> None: ...

    @abstractmethod
    def call(self, call: Json, position: int, stream: bool) -> Json:
        """Return a call in the strict shape of this API."""

    @abstractmethod
    def error(self, failure: Failure) -> Json: ...

    @abstractmethod
    def past_arguments(self, arguments: dict[str, Json]) -> Json:
        """Arguments as a request's history must hold them."""

    @abstractmethod
    def limit(self, request: Json) -> int | None:
        """Return the most tokens that the reply may have."""

    @abstractmethod
    def with_limit(self, request: Json, tokens: int) -> Json: ...

    @abstractmethod
    def sampling(self, request: Json) -> dict[str, Json]:
        """Return the object that holds the request's `temperature`, `top_k` and `seed`."""

    @abstractmethod
    def without_thinking(self, request: Json) -> Json: ...

    @abstractmethod
    def format(self, request: Json) -> dict[str, Json] | None:
        """Return the schema that the reply must fit: empty for any JSON, and None for free text."""

    @abstractmethod
    def constrained(self, request: Json, schema: Json) -> Json: ...

    @abstractmethod
    def unconstrained(self, request: Json) -> Json: ...
