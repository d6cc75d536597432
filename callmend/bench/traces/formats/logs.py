"""Request/response logs, and transcripts, which look like requests."""

from collections.abc import Iterable, Iterator

from callmend.adapters.wire.jsontext import Json, object_in, objects, without
from callmend.bench.traces.conversation import MESSAGES, Entry, entries, history_in, replies_in, request_for
from callmend.bench.traces.fields import Fields
from callmend.bench.traces.formats.bodies import choices_in, chunks_in, is_last, is_response, is_whole
from callmend.bench.traces.messages import chat_messages, role_of, said_in
from callmend.bench.traces.reply import COPY, Item, Record, TraceReply
from callmend.parsers import text_of

_NONE = Record({}, "")
_BODY = ("body", "json", "data")
_REQUEST = ("request", "req", "requestbody", "requestjson", "input", "kwargs", "payload", *_BODY)
_RESPONSE = ("response", "resp", "res", "responsebody", "responsejson", "completion", "output", "result", "chunks")


def is_message(value: Json) -> bool:
    return bool(role_of(value)) and Fields(value).has("content", "parts", "value", "text", "toolcalls")


def read_messages(records: Iterable[Record]) -> Iterator[TraceReply]:
    return replies_in(Entry(record.value, record.where) for record in records)


def is_log(value: Json) -> bool:
    return bool(_request_in(value) or _response_in(value))


def is_exchange(value: Json) -> bool:
    return bool(_request_in(value) and _response_in(value))


def read_log(records: Iterable[Record]) -> Iterator[Item]:
    earlier: list[Json] = []
    for asked, answered, chunks in _exchanges(records):
        if chunks:
            yield from replies_to(_request_in(asked.value), chunks, answered.where, answered.value, asked.value)
        elif messages := list(entries(asked.value, asked.where)):  # nothing answered it, so it is a transcript
            now = [entry.message for entry in messages]
            repeated = len(earlier) if len(earlier) < len(now) and now[: len(earlier)] == earlier else 0
            yield from (COPY for message in now[:repeated] if role_of(message) == "assistant")
            yield from replies_in(entry._replace(is_reply=i >= repeated) for i, entry in enumerate(messages))
            earlier = now


def _exchanges(records: Iterable[Record]) -> Iterator[tuple[Record, Record, list[Json]]]:
    """A response may follow its request on a line of its own, and a stream may take a line for each chunk."""
    asked = answered = _NONE
    chunks: list[Json] = []
    for record in records:
        has_request, more = bool(_request_in(record.value)), _response_in(record.value)
        if has_request or (chunks and is_whole(more[0])):  # what came before was never answered, or never ended
            yield asked, answered, chunks
            asked, chunks = record if has_request else _NONE, []
        answered = answered if chunks else record
        chunks += more
        if chunks and (has_request or is_last(chunks[-1])):
            yield asked, answered, chunks
            asked, chunks = _NONE, []
    yield asked, answered, chunks


def replies_to(body: Json, chunks: list[Json], where: str, *around: Json) -> Iterator[TraceReply]:
    """A reply for each choice of the response to a request's `body`."""
    history = history_in(Fields(body).get(*MESSAGES, "input"))
    request = without(body, "tools") | request_for(history, Fields(body, *around))
    for choice in choices_in(chunks):
        fields = Fields(choice, *around, body, chunks[-1])
        raw = said_in(chat_messages(choice["message"] | {"role": "assistant"})[0], fields)
        yield TraceReply(where, request, raw, **fields.facts())


def _request_in(value: Json, depth: int = 2) -> dict[str, Json]:
    fields = Fields(value := object_in(value))
    if value and any(map(role_of, objects(fields.get(*MESSAGES, "input")))):
        return dict(value)
    return _request_in(fields.get(*_REQUEST), depth - 1) if value and depth else {}


def _response_in(value: Json) -> list[Json]:
    """The chunks of the response. A whole response is one chunk, and so is an error."""
    if is_response(value) or (value.keys() == {"error"} and value["error"]):
        return [value]
    fields = Fields(value)
    inner = fields.get(*_RESPONSE, *_BODY)
    inner = Fields(inner).get(*_BODY) or inner
    if chunks := chunks_in(inner):
        return chunks
    return _plain_response(value, inner) if fields.has(*_REQUEST, *MESSAGES) and _request_in(value) else []


def _plain_response(value: Json, inner: Json) -> list[Json]:
    """Beside a request: only the text or the message that came back, or only the error."""
    fields = Fields(value)
    status = Fields(fields.get(*_RESPONSE), value).get("statuscode", "status")
    if isinstance(status, int) and status >= 400:
        return [{"error": text_of(inner) or fields.error() or f"HTTP {status}"}]
    if isinstance(inner, str) or role_of(inner):
        return [{"message": inner if role_of(inner) else {"content": inner}}]
    is_answered = any(role_of(last) == "assistant" for last in objects(fields.get(*MESSAGES))[-1:])
    return [{"error": fields.error()}] if fields.error() and not is_answered else []
