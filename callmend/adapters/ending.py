"""The last frames of a reply, once its turn is decided. A frame that needs no change keeps its bytes."""

from copy import deepcopy

from callmend.adapters.calls import new_id
from callmend.adapters.jsontext import Json, without
from callmend.adapters.mending import Mended
from callmend.adapters.reply import Reply
from callmend.adapters.wires import Frame, Usage


def held_text(reply: Reply) -> list[Frame]:
    """What a stream that failed still owes its client."""
    if reply.passive:
        return []
    rests = {index: reply.said[index].content[choice.sent :] for index, choice in reply.choices.items()}
    return [Frame(reply.wire.chunk(reply.head, index, {"content": rest})) for index, rest in rests.items() if rest]


def last_frames(reply: Reply, verdicts: dict[int, Mended], usage: Usage | None) -> list[Frame]:
    """The rest of the text, the calls and the reply's own closing frames. `usage` replaces the reply's own."""
    wire = reply.wire
    closing = [] if reply.failure else reply.closing
    closed = {part.choice for frame in closing for part in wire.parts(frame.body)}
    if reply.stream or not closing:
        closing = [Frame(wire.closing(reply.head, i, reply.stream)) for i in verdicts if i not in closed] + closing
    if reply.passive:
        return closing

    frames = []
    waiting = dict(verdicts)
    for frame in closing:
        body = deepcopy(frame.body)
        for index, message, finish_reason in wire.parts(body):
            verdict = waiting.pop(index, None)
            if verdict is None:
                message.update({key: "" for key in ("content",) if message.get(key)})
                message.pop("tool_calls", None)
                continue
            if delta := _patch(reply, message, verdict, reply.choices[index].sent):
                frames.append(Frame(wire.chunk(reply.head, index, delta)))
            if verdict.finish_reason and verdict.finish_reason != finish_reason:
                wire.set_finish(body, index, verdict.finish_reason)
        if usage and (wire.usage(body) or frame is closing[-1]):
            wire.set_usage(body, usage)
        frames.append(frame if body == frame.body else Frame(body))
    return frames


def _patch(reply: Reply, message: Json, verdict: Mended, sent: int) -> Json:
    """Put the verdict into a closing message. In a stream, return it as a delta to send first."""
    before = dict(message)
    text = verdict.content[sent:] if reply.stream else verdict.content
    own_text = message.get("content") or ""
    if text != own_text and isinstance(own_text, str):
        message["content"] = text
    if verdict.tool_calls:
        calls = _with_distinct_ids(verdict.tool_calls)
        message["tool_calls"] = [reply.wire.call(call, i, reply.stream) for i, call in enumerate(calls)]
    elif message.get("tool_calls"):
        del message["tool_calls"]
    if not reply.stream or message == before:
        return None
    delta = dict(message)
    message.clear()
    message.update(without({"role": before.get("role"), "content": ""}, *({"role", "content"} - before.keys())))
    return delta


def _with_distinct_ids(calls: list[Json]) -> list[Json]:
    first_with_id = {str(call.get("id")): i for i, call in reversed(list(enumerate(calls)))}
    return [
        call | {"id": new_id()} if call.get("id") and first_with_id[str(call["id"])] != i else call
        for i, call in enumerate(calls)
    ]
