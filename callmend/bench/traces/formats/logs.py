"""Request/response logs, and transcripts, which look like requests."""

from collections.abc import Iterable, Iterator

from callmend.adapters.wire.jsontext import Json, object_in, objects, without
from callmend.bench.traces.conversation import MESSAGES, Entry, entries, history_in, offered_tools, replies_in
from callmend.bench.traces.fields import Fields
from callmend.bench.traces.formats.bodies import choices_in, chunks_in, is_last, is_response, is_whole
from callmend.bench.traces.messages import chat_messages, role_of, said_in
from callmend.bench.traces.reply import COPY, NO_REPLY, Item, Problem, Record, TraceReply
from callmend.bench.traces.results import shows_text_calls, with_results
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


def stands_alone(value: Json) -> bool:
    """Say whether a record is a whole exchange that no later record says more about."""
    request = _request_in(value)
    return bool(request and _response_in(value)) and not shows_text_calls(Fields(request).get(*MESSAGES))


def read_log(records: Iterable[Record]) -> Iterator[Item]:
    return with_results(_logged_replies(records))


def _logged_replies(records: Iterable[Record]) -> Iterator[Item]:
    earlier: list[Json] = []
    for asked, answered, chunks in _exchanges(records):
        if chunks:
            yield from replies_to(_request_in(asked.value), chunks, answered.where, answered.value, asked.value)
        elif asked is not _NONE:
            transcript = list(entries(asked.value, asked.where))
            yield from _unanswered(asked, transcript, earlier)
            earlier = [entry.message for entry in transcript]


def _unanswered(asked: Record, transcript: list[Entry], earlier: list[Json]) -> Iterator[Item]:
    """Read a request that has no response as a transcript. It may repeat the `earlier` one and add to it."""
    messages = [entry.message for entry in transcript]
    roles = list(map(role_of, messages))
    has_response = isinstance(Fields(asked.value).get(*_RESPONSE), dict | list)
    if has_response and roles[-1:] != ["assistant"]:
        yield Problem(asked.where, "its response is in no known form; name the key of the model's text with --map")
        return
    repeated = len(earlier) if len(earlier) < len(messages) and messages[: len(earlier)] == earlier else 0
    copies = [COPY for role in roles[:repeated] if role == "assistant"]
    replies = list(replies_in(entry._replace(is_reply=at >= repeated) for at, entry in enumerate(transcript)))
    yield from copies
    yield from replies
    if not copies and not replies:
        yield Problem(asked.where, NO_REPLY)


def _exchanges(records: Iterable[Record]) -> Iterator[tuple[Record, Record, list[Json]]]:
    """Pair requests with responses, which may stand on a line of their own, or on a line for each chunk."""
    asked = answered = _NONE
    chunks: list[Json] = []
    for record in records:
        has_request = bool(_request_in(record.value))
        more = _response_in(record.value)
        if has_request or (chunks and is_whole(more[0])):  # what came before was never answered, or never ended
            yield asked, answered, chunks
            asked = record if has_request else _NONE
            chunks = []
        answered = answered if chunks else record
        chunks += more
        if chunks and (has_request or is_last(chunks[-1])):
            yield asked, answered, chunks
            asked = _NONE
            chunks = []
    yield asked, answered, chunks


def replies_to(body: Json, chunks: list[Json], where: str, *around: Json) -> Iterator[TraceReply]:
    """Yield a reply for each choice of the response to a request's `body`."""
    history = history_in(Fields(body).get(*MESSAGES, "input"))
    request = without(body, "tools") | {"messages": history} | offered_tools(Fields(body, *around))
    for choice in choices_in(chunks):
        fields = Fields(choice, *around, body, chunks[-1])
        raw = said_in(chat_messages(choice["message"] | {"role": "assistant"})[0], fields)
        yield TraceReply(where, request, raw, **fields.facts())


def _request_in(value: Json, depth: int = 2) -> dict[str, Json]:
    value = object_in(value)
    fields = Fields(value)
    if value and any(map(role_of, objects(fields.get(*MESSAGES, "input")))):
        return dict(value)
    return _request_in(fields.get(*_REQUEST), depth - 1) if value and depth else {}


def _response_in(value: Json) -> list[Json]:
    """Return the chunks of the response. A whole response is one chunk, and so is an error."""
    if is_response(value) or (value.keys() == {"error"} and value["error"]):
        return [value]
    fields = Fields(value)
    response = fields.get(*_RESPONSE, *_BODY)
    body = _body_of(response)
    if chunks := chunks_in(body):
        return chunks
    if not (fields.has(*_REQUEST, *MESSAGES) and _request_in(value)):
        return []
    # Beside a request, the body may stand under any key of the response.
    for inner in response.values() if isinstance(response, dict) and not role_of(response) else ():
        if chunks := chunks_in(inner):
            return chunks
    return _plain_response(value, body)


def _body_of(response: Json) -> Json:
    """Return the body of a response that is stored with its status, under a key such as `body` or `body_raw`."""
    if not isinstance(response, dict):
        return response
    texts = (value for key, value in response.items() if "body" in key.lower() and isinstance(value, str))
    return Fields(response).get(*_BODY) or next(texts, None) or response


def _plain_response(value: Json, inner: Json) -> list[Json]:
    """Read a response that is only the text or the message that came back, or only the error."""
    fields = Fields(value)
    status = Fields(fields.get(*_RESPONSE), value).get("statuscode", "status")
    if isinstance(status, int) and status >= 400:
        return [{"error": text_of(inner) or fields.error() or f"HTTP {status}"}]
    if isinstance(inner, str) or role_of(inner):
        return [{"message": inner if role_of(inner) else {"content": inner}}]
    is_answered = any(role_of(last) == "assistant" for last in objects(fields.get(*MESSAGES))[-1:])
    return [{"error": fields.error()}] if fields.error() and not is_answered else []
