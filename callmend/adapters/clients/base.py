"""A client's API, for one turn: it maps the request to the engine's API, and writes the reply's events out."""

from abc import ABC, abstractmethod
from typing import ClassVar

from callmend.adapters.wire import CHAT, OLLAMA, TEXT_ENDS, EngineApi, Event, Failure
from callmend.adapters.wire.failure import OVERFLOW_CODE
from callmend.adapters.wire.jsontext import Json, dig, dumps, object_in


class ClientApi(ABC):
    """`body` is the request for the engine. A request that cannot be carried raises a `Failure`."""

    name: ClassVar[str]
    engine_api: ClassVar[EngineApi] = CHAT
    stream_type: ClassVar[str] = CHAT.stream_type
    translates: ClassVar[bool] = False
    continues: ClassVar[bool] = False  # a last message of the assistant's is a prefill
    carries_broken_arguments: ClassVar[bool] = True  # arguments are text, so they need not be a JSON object
    takes_call_deltas: ClassVar[bool] = True  # a call can come in pieces

    def __init__(self, body: Json) -> None:
        self.body = body
        self.left_out: list[str] = []

    @classmethod
    def error(cls, failure: Failure) -> bytes:
        """Return the body of an error response."""
        return dumps(CHAT.error(failure))

    def fails_in_stream(self, failure: Failure) -> bool:
        """Say whether clients look for this error among a stream's events, even before its first."""
        return False

    @abstractmethod
    def write(self, events: list[Event]) -> bytes: ...

    @abstractmethod
    def beat(self, head: Json) -> bytes:
        """Return an event that says nothing, and keeps the client from timing out."""

    @abstractmethod
    def end(self) -> bytes: ...

    @abstractmethod
    def fail(self, failure: Failure) -> bytes:
        """Return the end of a stream that failed."""

    @abstractmethod
    def whole(self, event: Event) -> bytes: ...


class ChatPassThrough(ClientApi):
    """The client speaks the engine's API, so whatever did not change keeps its bytes."""

    name = CHAT.name

    @classmethod
    def error(cls, failure: Failure) -> bytes:
        if cls.engine_api is CHAT and failure.is_overflow and OVERFLOW_CODE.encode() not in (failure.raw or b""):
            own = dig(object_in(failure.raw), "error")
            error = own if isinstance(own, dict) else CHAT.error(failure)["error"]
            return dumps({"error": error | {"code": OVERFLOW_CODE}})  # which is what makes agents compact
        return failure.raw or dumps(cls.engine_api.error(failure))

    def write(self, events: list[Event]) -> bytes:
        return b"".join([self.engine_api.enframe(event.encoded()) for event in events if event is not TEXT_ENDS])

    def beat(self, head: Json) -> bytes:
        return self.write([Event(self.engine_api.chunk(head, 0, {"content": ""}))])

    def end(self) -> bytes:
        return self.engine_api.stream_end

    def fail(self, failure: Failure) -> bytes:
        own = object_in(self.error(failure))
        return self.write([Event(own if own and own.get("error") else self.engine_api.error(failure))])

    def whole(self, event: Event) -> bytes:
        return event.encoded()


class OllamaPassThrough(ChatPassThrough):
    name = OLLAMA.name
    engine_api = OLLAMA
    stream_type = OLLAMA.stream_type
    carries_broken_arguments = False
    takes_call_deltas = False
