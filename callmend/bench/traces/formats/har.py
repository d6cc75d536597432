"""HTTP archives, as browsers and mitmproxy save them."""

import base64
from collections.abc import Iterator

from callmend.adapters.wire.jsontext import Json, dig, object_in, objects
from callmend.bench.traces.formats.bodies import chunks_in
from callmend.bench.traces.formats.logs import replies_to
from callmend.bench.traces.reply import Item, Note, Problem, Record
from callmend.bench.traces.results import with_results


def is_capture(value: Json) -> bool:
    return isinstance(dig(value, "log", "entries"), list)


def read_capture(record: Record) -> Iterator[Item]:
    return with_results(_captured_replies(record))


def _captured_replies(record: Record) -> Iterator[Item]:
    for position, entry in enumerate(objects(record.value["log"]["entries"])):
        where = f"{record.where} entries[{position}]"
        body = object_in(dig(entry, "request", "postData", "text")) or {}
        route = str(dig(entry, "request", "url")).partition("?")[0]
        status = dig(entry, "response", "status")
        text = _text(dig(entry, "response", "content"))
        is_chat = body.get("messages") or ("input" in body and route.endswith("/responses"))
        if not is_chat or route.endswith("/count_tokens"):
            yield Note("left out requests that are not chats")
            continue
        timing = {"time": entry.get("startedDateTime"), "ms": entry.get("time")}
        if chunks := chunks_in(text) or _failure(status, text):
            for reply in replies_to(body, chunks, where, timing):
                reply.body.setdefault("tools", [])  # this is the whole request, so none were offered
                yield reply
        else:
            yield Problem(where, "the response is in no known API" if text else "the capture lacks the response's body")


def _failure(status: Json, text: str) -> list[Json]:
    """Return the error as a chunk, if the status is that of a failed request."""
    if not isinstance(status, int) or 100 < status < 400:
        return []
    return [{"error": text.strip() or (f"HTTP {status}" if status else "no response")}]


def _text(content: Json) -> str:
    text = dig(content, "text")
    if not isinstance(text, str):
        return ""
    try:
        return base64.b64decode(text).decode(errors="replace") if content.get("encoding") == "base64" else text
    except ValueError:
        return text
