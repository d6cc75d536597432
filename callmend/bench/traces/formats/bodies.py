"""The body of a response in any chat API, whole or streamed, as chunks of Chat Completions or Ollama."""

import io
from collections.abc import Iterator

from callmend.adapters.wire.calls import Assembly
from callmend.adapters.wire.jsontext import Json, dig, objects
from callmend.bench.traces.messages import chat_messages, role_of
from callmend.bench.traces.records import read_records
from callmend.bench.traces.reply import Record
from callmend.parsers import text_of

_DELTAS = {"text": "text", "thinking": "thinking", "partial_json": "arguments"}


def chunks_in(body: Json) -> list[Json]:
    """Read an object, a list of events or their text. A whole response is one chunk, and so is an error."""
    if isinstance(body, str):
        body = [item.value for item in read_records(io.StringIO(), "", len(body), body) if isinstance(item, Record)]
    events = objects(body if isinstance(body, list) else [body])
    chunks = [event for event in events if is_response(event) or event.get("error")]
    return [*(_of_messages(events) or _of_responses(events)), *chunks]


def _of_messages(events: list[Json]) -> list[Json]:
    """Join the events of Anthropic's API into one chunk."""
    message: dict[str, Json] = {}
    blocks: list[dict[str, Json]] = []
    for event in events:
        kind = event.get("type")
        delta = event.get("delta")
        if kind == "message" and "stop_reason" in event:
            message = event
            blocks = objects(event.get("content"))
        elif kind == "message_start" and isinstance(event.get("message"), dict):
            message = event["message"]
        elif kind == "content_block_start":
            blocks += map(dict, objects([event.get("content_block")]))
        elif kind == "message_delta":
            message = message | {"stop_reason": dig(delta, "stop_reason")}
        elif kind == "content_block_delta" and blocks:
            for key, into in _DELTAS.items():
                if piece := text_of(dig(delta, key)):
                    blocks[-1][into] = text_of(blocks[-1].get(into)) + piece
    return [_chunk(message, blocks, message.get("stop_reason"))] if message else []


def _of_responses(events: list[Json]) -> list[Json]:
    """Take the Responses API's last event, which repeats the response. Failing that, join its pieces."""
    wholes = [
        whole for event in events for whole in (event, event.get("response")) if dig(whole, "object") == "response"
    ]
    if not wholes:
        return []
    items = objects(wholes[-1].get("output"))
    items = items or objects(
        [event.get("item") for event in events if event.get("type") == "response.output_item.done"]
    )
    parts = [part for item in items for part in (objects(item.get("content")) if role_of(item) else [item])]
    written = [text_of(event.get("delta")) for event in events if event.get("type") == "response.output_text.delta"]
    return [_chunk(wholes[-1], parts or written, dig(wholes[-1], "incomplete_details", "reason"))]


def _chunk(whole: Json, parts: list[Json], reason: Json) -> Json:
    choice = {"message": chat_messages({"role": "assistant", "content": parts})[0], "finish_reason": reason}
    return {"model": whole.get("model"), "choices": [choice]}


def is_response(value: Json) -> bool:
    choices = value.get("choices")
    message = value.get("message")
    if isinstance(choices, list):
        return len(objects(choices)) == len(choices) and (bool(choices) or "usage" in value)
    return isinstance(message, dict) and ("done" in value or (role_of(message) == "assistant" and "type" not in value))


def is_whole(chunk: Json) -> bool:
    return any("message" in choice for choice in objects(chunk.get("choices")))


def is_last(chunk: Json) -> bool:
    if "choices" in chunk:
        return is_whole(chunk) or any(choice.get("finish_reason") for choice in objects(chunk["choices"]))
    return chunk.get("done") is not False


def choices_in(chunks: list[Json]) -> Iterator[dict[str, Json]]:
    """Yield each choice, with its pieces joined into one `message`."""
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
