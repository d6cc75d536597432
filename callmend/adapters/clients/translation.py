"""A client API that is translated: Chat Completions events in, its own events out."""

from abc import abstractmethod
from collections.abc import Iterable, Iterator
from itertools import chain
from typing import ClassVar, Literal

from callmend.adapters.clients.base import ClientApi
from callmend.adapters.wire import CHAT, Event, Failure
from callmend.adapters.wire.calls import Assembly, argument_object, argument_text, as_text
from callmend.adapters.wire.jsontext import Json, dig, dumps, objects, present
from callmend.adapters.wire.messages import name_of, reasoning_in
from callmend.parsers import text_of

TextKind = Literal["reasoning", "text"]


class Translation(ClientApi):
    """Reads Chat Completions events, and has a subclass say them as its own events."""

    translates = True
    carries_broken_arguments: ClassVar[bool] = False

    def __init__(self, body: Json) -> None:
        super().__init__(body)
        self.asked = body
        self.finish_reason = "stop"
        self.usage: Json = {}
        self._calls = Assembly()
        self._begun = 0  # calls that went out while they were written
        self._open_call: Json = None
        self._is_open = False
        self._kind: TextKind | None = None
        self._pieces: list[str] = []
        try:
            chat = self.to_chat(body)
        except (AttributeError, LookupError, TypeError) as error:
            raise Failure(400, f"The request is not in the shape of this API ({error!r}).") from error
        usage = {"stream_options": {"include_usage": True}} if chat.get("stream") else {}
        self.body = present(chat) | usage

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

    def call_begins(self, call: Json) -> Iterable[Json]:
        return ()

    def call_grows(self, call: Json, piece: str) -> Iterable[Json]:
        return ()

    @abstractmethod
    def call_ends(self, call: Json) -> Iterable[Json]: ...

    @abstractmethod
    def closing(self) -> Iterable[Json]: ...

    @abstractmethod
    def idle(self) -> Iterable[Json]: ...

    @abstractmethod
    def failing(self, failure: Failure) -> Iterable[Json]: ...

    @abstractmethod
    def result(self) -> Json:
        """The whole reply, once `closing` has run."""

    def encode(self, event: Json) -> bytes:
        return b"event: %b\n%b" % (event["type"].encode(), CHAT.enframe(dumps(event)))

    def write(self, events: list[Event]) -> bytes:
        return self._stream(own for event in events for own in self._events(event.body))

    def beat(self, head: Json) -> bytes:
        return self._stream(self.idle())

    def end(self) -> bytes:
        return self._stream(self._ending())

    def fail(self, failure: Failure) -> bytes:
        return self._stream(chain(self._end_block(), self.failing(failure)))

    def whole(self, event: Event) -> bytes:
        self.write([event])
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
            if text := text_of(message.get("content")) + text_of(message.get("refusal")):
                yield from self._say("text", text)
            if self.holds_calls:
                self._calls.add(message.get("tool_calls"))
            else:
                for fragment in objects(message.get("tool_calls")):
                    yield from self._pass_on(fragment)
            self.finish_reason = finish_reason or self.finish_reason

    def _ending(self) -> Iterator[Json]:
        calls = []
        for call in self._calls.calls()[self._begun :]:
            if self.carries_broken_arguments or argument_object(call) is not None:
                calls.append(call)
            else:  # as an empty object, it would run without what the model asked for
                yield from self._say("text", as_text(call))
        yield from self._end_block()
        for call in calls:
            yield from self.call_begins(call)
            yield from self.call_grows(call, argument_text(call) or "{}")
            yield from self.call_ends(call)
        yield from self.closing()

    def _pass_on(self, fragment: Json) -> Iterator[Json]:
        self._calls.add([fragment])
        if len(self._calls) > self._begun and name_of(fragment):
            yield from self._end_block()
            self._begun, self._open_call = len(self._calls), fragment
            yield from self.call_begins(fragment)
        if self._open_call and dig(fragment, "function", "arguments"):
            yield from self.call_grows(self._open_call, argument_text(fragment))

    def _say(self, kind: TextKind, piece: str) -> Iterator[Json]:
        if kind != self._kind:
            yield from self._end_block()
            self._kind = kind
            yield from self.text_begins(kind)
        self._pieces.append(piece)
        yield from self.text_grows(kind, piece)

    def _end_block(self) -> Iterator[Json]:
        if self._open_call:
            self._open_call = None
            yield from self.call_ends(self._calls.calls()[self._begun - 1])
        if self._kind:
            yield from self.text_ends(self._kind, "".join(self._pieces))
            self._kind, self._pieces = None, []
