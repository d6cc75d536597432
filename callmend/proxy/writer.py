"""A reply on its way to the client, in the client's API."""

from callmend.adapters.clients import ClientApi
from callmend.adapters.wire import Event, Failure
from callmend.adapters.wire.jsontext import present
from callmend.proxy.client import Client
from callmend.proxy.upstream.connection import Headers, end_to_end
from callmend.turn.outcome import OutcomeName
from callmend.turn.reply.ending import held_text, last_events
from callmend.turn.reply.reply import Reply
from callmend.turn.retry.conclusion import Conclusion
from callmend.turn.values import Request

_UNBUFFERED = (b"x-accel-buffering", b"no")  # or nginx holds a stream back


class ResponseWriter:
    """The response starts with its first event or beat. Until then, an error can keep its own status."""

    def __init__(self, client: Client, client_api: ClientApi, request: Request) -> None:
        self._client = client
        self._client_api = client_api
        self._model = request.model
        self._streams = request.api.streams(request.body)
        self._reply: Reply | None = None
        self._is_ended = False
        self._earlier_id: str | None = None
        self._outcome_field = b""

    def show(self, reply: Reply) -> None:
        """Note the reply that the client is to see. An earlier one may already have opened the stream."""
        if self._reply and self._reply.choices and self._client.is_answered:
            self._earlier_id = self._earlier_id or self._reply.head.get("id")
        self._reply = reply

    async def send(self, events: list[Event]) -> None:
        data = self._encoded(events)
        await (self._client.write(data) if data and self._client.is_answered else self._write(data))

    async def beat(self) -> None:
        """Keep a stream alive, even before the engine answers.

        Ollama sends no headers until then, and agents give up.
        """
        if self._streams:
            head = self._reply.head if self._reply and self._reply.choices else {"model": self._model}
            await self._write(self._client_api.beat(head | present({"id": self._earlier_id})))

    def announce(self, outcome: str) -> None:
        """Put the turn's outcome in a header, which a stream may have sent already, and in a stream's last event.

        A healthy stream keeps its bytes, so its last event says nothing.
        """
        self._client.added_headers.append((b"x-callmend-outcome", outcome.encode()))
        if outcome not in (OutcomeName.NATIVE, OutcomeName.TEXT):
            self._outcome_field = f',"callmend_outcome":"{outcome}"'.encode()

    async def finish(self, reply: Reply, conclusion: Conclusion) -> None:
        """End the response with what the turn has decided of this reply."""
        self._reply = reply
        if conclusion.failure:
            await self._fail(reply, conclusion.failure)
            return
        events = last_events(reply, conclusion.decisions, conclusion.usage, conclusion.reasoning)
        if self._streams:
            await self._write(self._encoded(events) + self._client_api.end(), last=True)
        else:
            await self._client.respond(200, self._client_api.whole(events[-1]), self._untyped_headers())

    async def _fail(self, reply: Reply, failure: Failure) -> None:
        if self._client.is_answered or (self._streams and self._client_api.fails_in_stream(failure)):
            await self._write(self._encoded(held_text(reply)) + self._client_api.fail(failure), last=True)
        else:
            body = self._client_api.error(failure)
            is_the_engines = body == failure.raw and not body.startswith(b"{")
            headers = reply.headers if is_the_engines else self._untyped_headers()
            await self._client.respond(failure.status, body, headers)

    async def break_off(self, failure: Failure) -> None:
        """End a stream that has begun with an error, so that the client does not take it for a whole reply."""
        if self._client.is_answered and self._streams and not self._is_ended:
            await self._write(self._client_api.fail(failure), last=True)

    def _encoded(self, events: list[Event]) -> bytes:
        """Write events in the client's API. A stream keeps its first id, as some clients drop chunks with another."""
        if self._earlier_id:
            events = [Event(event.body | {"id": self._earlier_id}) if event.body else event for event in events]
        return self._client_api.write(events)

    async def _write(self, data: bytes, last: bool = False) -> None:
        if not self._client.is_answered:
            content_type = (b"content-type", self._client_api.stream_type.encode())
            await self._client.start(200, [*self._untyped_headers(), content_type, _UNBUFFERED])
        self._is_ended = last
        if last and self._outcome_field:
            data = _with_last_field(data, self._outcome_field)
        if data or last:
            await self._client.write(data, last)

    def _untyped_headers(self) -> Headers:
        return end_to_end(self._reply.headers if self._reply else (), b"content-type", _UNBUFFERED[0])


def _with_last_field(events: bytes, field: bytes) -> bytes:
    """Add a field to the last event. In every API that is a JSON object, and no brace follows it."""
    head, brace, tail = events.rpartition(b"}")
    return head + field + brace + tail if brace else events
