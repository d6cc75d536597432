"""A client API that is translated: Chat Completions events in, its own events out."""

from abc import abstractmethod
from collections.abc import Iterable, Iterator
from itertools import chain
from typing import Literal

from callmend.adapters.clients.base import ClientApi
from callmend.adapters.wire import CHAT, TEXT_ENDS, Event, Failure
from callmend.adapters.wire.calls import Assembly, argument_text
from callmend.adapters.wire.jsontext import Json, dig, dumps, objects, present
from callmend.adapters.wire.messages import reasoning_in
from callmend.parsers import text_of

TextKind = Literal["reasoning", "text"]


class Translation(ClientApi):
    """Reads Chat Completions events, and has a subclass say them as its own events."""

    translates = True
    carries_broken_arguments = False

    def __init__(self, body: Json) -> None:
        super().__init__(body)
        self.asked = body
        self.finish_reason = "stop"
        self.usage: Json = {}
        self._calls = Assembly()
        self._open_call: Json = None  # the first fragment of the call that is being written
        self._open_position = 0
        self._late_text: list[tuple[TextKind, str]] = []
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
        """Return the whole reply, once `closing` has run."""

    def encode(self, event: Json) -> bytes:
        return b"event: %b\n%b" % (event["type"].encode(), CHAT.enframe(dumps(event)))

    def write(self, events: list[Event]) -> bytes:
        return self._stream(own for event in events for own in self._events(event))

    def beat(self, head: Json) -> bytes:
        return self._stream(self.idle())

    def end(self) -> bytes:
        return self._stream(chain(self._end_block(), self.closing()))

    def fail(self, failure: Failure) -> bytes:
        """End the stream with an error. A call that is being written stays open, so that no client runs it."""
        return self._stream(chain(self._end_text(), self.failing(failure)))

    def whole(self, event: Event) -> bytes:
        self.write([event])
        self.end()
        return dumps(self.result())

    def _stream(self, events: Iterable[Json]) -> bytes:
        opening = b"" if self._is_open else b"".join(map(self.encode, self.opening()))
        self._is_open = True
        return opening + b"".join(map(self.encode, events))

    def _events(self, event: Event) -> Iterator[Json]:
        if event is TEXT_ENDS:
            yield from self._end_text()
        self.usage = event.body.get("usage") or self.usage
        for choice, message, finish_reason in CHAT.parts(event.body):
            if choice:
                continue
            if reasoning := reasoning_in(message):
                yield from self._say("reasoning", reasoning)
            if text := text_of(message.get("content")) + text_of(message.get("refusal")):
                yield from self._say("text", text)
            yield from self._pass_on(objects(message.get("tool_calls")))
            if finish_reason and isinstance(finish_reason, str):
                self.finish_reason = finish_reason

    def _pass_on(self, fragments: list[Json]) -> Iterator[Json]:
        for fragment in fragments:
            count_before = len(self._calls)
            self._calls.add([fragment])
            if len(self._calls) > count_before:
                yield from self._end_block()
                self._open_call = fragment
                self._open_position = count_before
                yield from self.call_begins(fragment)
            if self._open_call and dig(fragment, "function", "arguments"):
                yield from self.call_grows(self._open_call, argument_text(fragment))

    def _say(self, kind: TextKind, piece: str) -> Iterator[Json]:
        if self._open_call:  # these APIs have one block open at a time, and more of the call may come
            self._late_text.append((kind, piece))
            return
        if kind != self._kind:
            yield from self._end_block()
            self._kind = kind
            yield from self.text_begins(kind)
        self._pieces.append(piece)
        yield from self.text_grows(kind, piece)

    def _end_block(self) -> Iterator[Json]:
        if self._open_call:
            self._open_call = None
            yield from self.call_ends(self._calls.call(self._open_position))
            late_text = self._late_text
            self._late_text = []
            for kind, piece in late_text:
                yield from self._say(kind, piece)
        yield from self._end_text()

    def _end_text(self) -> Iterator[Json]:
        if self._kind:
            yield from self.text_ends(self._kind, "".join(self._pieces))
            self._kind = None
            self._pieces = []
