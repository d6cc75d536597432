"""Request/response logs of Chat Completions and Ollama, and transcripts, which look like requests."""

import io
from collections.abc import Iterable, Iterator

from callmend.adapters.calls import Assembly
from callmend.adapters.jsontext import Json, dig, object_in, objects, without
from callmend.bench.traces.conversation import MESSAGES, Entry, entries, history_in, replies_in, request_for
from callmend.bench.traces.fields import Fields
from callmend.bench.traces.messages import chat_messages, role_of, said_in
from callmend.bench.traces.records import read_records
from callmend.bench.traces.reply import Record, TraceReply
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


def read_log(records: Iterable[Record]) -> Iterator[TraceReply]:
    """A response may follow its request on a line of its own, and a stream may take a line for each chunk."""
    asked = answered = _NONE
    chunks: list[Json] = []
    for record in records:
        has_request, more = bool(_request_in(record.value)), _response_in(record.value)
        if has_request or (chunks and _is_whole(more[0])):  # what came before was never answered, or never ended
            yield from _replies(asked, answered, chunks)
            asked, chunks = record if has_request else _NONE, []
        answered = answered if chunks else record
        chunks += more
        if chunks and (has_request or _is_last(chunks[-1])):
            yield from _replies(asked, answered, chunks)
            asked, chunks = _NONE, []
    yield from _replies(asked, answered, chunks)


def _replies(asked: Record, answered: Record, chunks: list[Json]) -> Iterator[TraceReply]:
    if not chunks:  # nothing answered it, so it is a transcript
        yield from replies_in(entries(asked.value, asked.where))
        return
    body = _request_in(asked.value)
    outer = answered.value, asked.value, body
    history = history_in(Fields(body).get(*MESSAGES, "input"))
    request = without(body, "tools") | request_for(history, Fields(body, *outer))
    for choice in _choices(chunks):
        fields = Fields(choice, *outer, chunks[-1])
        raw = said_in(chat_messages(choice["message"] | {"role": "assistant"})[0], fields)
        yield TraceReply(answered.where, request, raw, **fields.facts())


def _request_in(value: Json, depth: int = 2) -> dict[str, Json]:
    fields = Fields(value := object_in(value))
    if value and any(map(role_of, objects(fields.get(*MESSAGES, "input")))):
        return dict(value)
    return _request_in(fields.get(*_REQUEST), depth - 1) if value and depth else {}


def _response_in(value: Json) -> list[Json]:
    """The chunks of the response. A whole response is one chunk, and so is an error."""
    if _is_response(value) or (value.keys() == {"error"} and value["error"]):
        return [value]
    fields = Fields(value)
    inner = fields.get(*_RESPONSE, *_BODY)
    inner = Fields(inner).get(*_BODY) or inner
    listed = inner if isinstance(inner, list) else [inner]
    if isinstance(inner, str):
        listed = [record.value for record in read_records(io.StringIO(inner), "") if isinstance(record, Record)]
    if chunks := [chunk for chunk in objects(listed) if _is_response(chunk) or chunk.get("error")]:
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


def _is_response(value: Json) -> bool:
    choices, message = value.get("choices"), value.get("message")
    if isinstance(choices, list):
        return len(objects(choices)) == len(choices) and (bool(choices) or "usage" in value)
    return isinstance(message, dict) and ("done" in value or (role_of(message) == "assistant" and "type" not in value))


def _is_whole(chunk: Json) -> bool:
    return any("message" in choice for choice in objects(chunk.get("choices")))


def _is_last(chunk: Json) -> bool:
    if "choices" in chunk:
        return _is_whole(chunk) or any(choice.get("finish_reason") for choice in objects(chunk["choices"]))
    return chunk.get("done") is not False


def _choices(chunks: list[Json]) -> Iterator[dict[str, Json]]:
    """Each choice, with its pieces joined into one `message`."""
    pieces: dict[str, list[Json]] = {}
    for chunk in chunks:
        for position, choice in enumerate(objects(chunk["choices"]) if "choices" in chunk else [chunk]):
            pieces.setdefault(str(choice.get("index", position)), []).append(choice)
    for choice in pieces.values():
        deltas = objects(
            [piece.get("delta") or piece.get("message") or {"content": piece.get("text")} for piece in choice]
        )
        calls = Assembly()
        for delta in deltas:
            calls.add(delta.get("tool_calls"))
        keys = ("content", "reasoning", "reasoning_content", "thinking")
        joined = {key: "".join(text_of(dig(delta, key)) for delta in deltas) for key in keys}
        yield choice[-1] | {"message": deltas[0] if len(deltas) == 1 else joined | {"tool_calls": calls.calls()}}
