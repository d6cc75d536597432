"""A client's API, for one turn: it maps the request to the engine's API, and writes the reply's frames out."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from itertools import chain
from typing import ClassVar, Literal

from callmend.adapters.calls import Assembly, argument_object, as_text
from callmend.adapters.engine_apis import CHAT, OLLAMA, EngineApi, Failure, Frame
from callmend.adapters.engine_apis.base import reasoning_in
from callmend.adapters.jsontext import Json, dumps, object_in
from callmend.parsers import text_of

TextKind = Literal["reasoning", "text"]


class ClientApi(ABC):
    """`request` is the request for the engine. A request that cannot be carried raises a `Failure`."""

    name: ClassVar[str]
    engine_api: ClassVar[EngineApi] = CHAT
    stream_type: ClassVar[str] = CHAT.stream_type

    def __init__(self, request: Frame) -> None:
        self.request = request
        self.left_out: list[str] = []

    @classmethod
    def error(cls, failure: Failure) -> bytes:
        """The body of an error response."""
        return dumps(CHAT.error(failure))

    @abstractmethod
    def write(self, frames: list[Frame]) -> bytes: ...

    @abstractmethod
    def beat(self, head: Json) -> bytes:
        """An event that says nothing, and keeps the client from timing out."""

    @abstractmethod
    def end(self) -> bytes: ...

    @abstractmethod
    def fail(self, failure: Failure) -> bytes:
        """The end of a stream that failed."""

    @abstractmethod
    def whole(self, frame: Frame) -> bytes: ...


class ChatPassThrough(ClientApi):
    """The client speaks the engine's API, so whatever did not change keeps its bytes."""

    name = CHAT.name

    @classmethod
    def error(cls, failure: Failure) -> bytes:
        return failure.raw or dumps(cls.engine_api.error(failure))

    def write(self, frames: list[Frame]) -> bytes:
        return b"".join([self.engine_api.enframe(frame.encoded()) for frame in frames])

    def beat(self, head: Json) -> bytes:
        return self.write([Frame(self.engine_api.chunk(head, 0, {"content": ""}))])

    def end(self) -> bytes:
        return self.engine_api.stream_end

    def fail(self, failure: Failure) -> bytes:
        own = object_in(failure.raw)
        return self.write([Frame(own if own and own.get("error") else self.engine_api.error(failure))])

    def whole(self, frame: Frame) -> bytes:
        return frame.encoded()


class OllamaPassThrough(ChatPassThrough):
    name = OLLAMA.name
    engine_api = OLLAMA
    stream_type = OLLAMA.stream_type


class Translation(ClientApi):
    """Reads Chat Completions frames, and has a subclass say them as its own events."""

    carries_broken_arguments: ClassVar[bool] = False

    def __init__(self, request: Frame) -> None:
        super().__init__(request)
        self.asked: Json = request.body
        self.finish_reason = "stop"
        self.usage: Json = {}
        self._calls = Assembly()
        self._is_open = False
        self._kind: TextKind | None = None
        self._pieces: list[str] = []
        try:
            chat = self.to_chat(request.body)
        except (AttributeError, LookupError, TypeError) as error:
            raise Failure(400, f"The request is not in the shape of this API ({error!r}).") from error
        usage = {"stream_options": {"include_usage": True}} if chat.get("stream") else {}
        self.request = Frame({key: value for key, value in chat.items() if value is not None} | usage)

    @abstractmethod
    def to_chat(self, body: Json) -> Json: ...

    @abstractmethod
    def opening(self) -> Iterable[Json]: ...

    @abstractmethod
    def text_begins(self, kind: TextKind) -> Iterable[Json]: ...

    @abstractmethod
    def text_grows(self, kind: TextKind, piece: str) -> Iterable[Json]: ...

    @abstractmethod
    def text_ends(self, kind: TextKind, text: str) -> Iterable[Json]: ...

    @abstractmethod
    def closing(self, calls: list[Json]) -> Iterable[Json]: ...

    @abstractmethod
    def idle(self) -> Iterable[Json]: ...

    @abstractmethod
    def failing(self, failure: Failure) -> Iterable[Json]: ...

    @abstractmethod
    def result(self) -> Json:
        """The whole reply, once `closing` has run."""

    def encode(self, event: Json) -> bytes:
        return b"event: %b\n%b" % (event["type"].encode(), CHAT.enframe(dumps(event)))

    def write(self, frames: list[Frame]) -> bytes:
        return self._stream(event for frame in frames for event in self._events(frame.body))

    def beat(self, head: Json) -> bytes:
        return self._stream(self.idle())

    def end(self) -> bytes:
        return self._stream(self._ending())

    def fail(self, failure: Failure) -> bytes:
        return self._stream(chain(self._end_text(), self.failing(failure)))

    def whole(self, frame: Frame) -> bytes:
        self.write([frame])
        self.end()
        return dumps(self.result())

    def _stream(self, events: Iterable[Json]) -> bytes:
        opening = b"" if self._is_open else b"".join(map(self.encode, self.opening()))
        self._is_open = True
        return opening + b"".join(map(self.encode, events))

    def _events(self, body: Json) -> Iterator[Json]:
        self.usage = body.get("usage") or self.usage
        for choice, message, finish_reason in CHAT.parts(body):
            if choice:
                continue
            if reasoning := reasoning_in(message):
                yield from self._say("reasoning", reasoning)
            if text := text_of(message.get("content")):
                yield from self._say("text", text)
            self._calls.add(message.get("tool_calls"))
            self.finish_reason = finish_reason or self.finish_reason

    def _ending(self) -> Iterator[Json]:
        calls = []
        for call in self._calls.calls():
            if self.carries_broken_arguments or argument_object(call) is not None:
                calls.append(call)
            else:  # as an empty object, it would run without what the model asked for
                yield from self._say("text", as_text(call))
        yield from self._end_text()
        yield from self.closing(calls)

    def _say(self, kind: TextKind, piece: str) -> Iterator[Json]:
        if kind != self._kind:
            yield from self._end_text()
            self._kind = kind
            yield from self.text_begins(kind)
        self._pieces.append(piece)
        yield from self.text_grows(kind, piece)

    def _end_text(self) -> Iterator[Json]:
        if self._kind:
            yield from self.text_ends(self._kind, "".join(self._pieces))
            self._kind, self._pieces = None, []
