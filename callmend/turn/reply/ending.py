"""The last events of a reply, once its turn is decided. An event that needs no change keeps its bytes."""

from callmend.adapters.wire import Event, Usage
from callmend.adapters.wire.jsontext import Json, loads, without
from callmend.turn.reply.reply import Reply
from callmend.turn.values import Decision


def held_text(reply: Reply) -> list[Event]:
    """What a stream that failed still owes its client."""
    rests = {index: choice.output().content[choice.sent :] for index, choice in reply.choices.items()}
    chunks = (reply.api.chunk(reply.head, index, {"content": rest}) for index, rest in rests.items() if rest)
    return [] if reply.passive else list(map(Event, chunks))


def last_events(reply: Reply, decisions: dict[int, Decision], usage: Usage | None) -> list[Event]:
    """The rest of the text, the calls and the reply's own closing events. `usage` replaces the reply's own."""
    api, closing = reply.api, _closing(reply)
    if reply.passive:
        return closing
    events, waiting = [], dict(decisions)
    for event in closing:
        body = loads(event.encoded())
        for index, message, finish_reason in api.parts(body):
            decision = waiting.pop(index, None) or Decision("", finish_reason=finish_reason)
            wanted = _with_decision(reply, message, decision, index)
            if reply.stream and wanted != message:  # some clients ignore what a closing event carries
                events.append(Event(api.chunk(reply.head, index, wanted)))
                wanted = {key: message[key] if key == "role" else "" for key in ("role", "content") if key in message}
            message.clear()
            message.update(wanted)
            if decision.finish_reason and decision.finish_reason != finish_reason:
                api.set_finish(body, index, decision.finish_reason)
        if usage and "usage" not in reply.unasked and (api.usage(body) or event is closing[-1]):
            api.set_usage(body, usage)
        events.append(event if body == event.body else Event(body))
    return events


def _closing(reply: Reply) -> list[Event]:
    """The engine's closing events, and one of ours for each choice that has none."""
    own = [] if reply.failure else reply.closing
    closed = {part.choice for event in own for part in reply.api.parts(event.body)}
    ours = {index: reply.api.closing(reply.head, index, reply.stream) for index in reply.choices if index not in closed}
    for index, body in ours.items():
        reply.api.set_finish(body, index, reply.choices[index].finish_reason or "stop")
    return [*map(Event, ours.values()), *own]


def _with_decision(reply: Reply, message: Json, decision: Decision, index: int) -> Json:
    """A closing message that carries the decision's unsent text and its calls."""
    unsent, replaces_calls = decision.content[reply.choices[index].sent :], not reply.streamed_calls(index)
    wanted = without(message, "tool_calls") if replaces_calls and message.get("tool_calls") else dict(message)
    own_text = message.get("content") or ""
    if isinstance(own_text, str) and own_text != unsent:
        wanted["content"] = unsent
    if replaces_calls and decision.tool_calls:
        wanted["tool_calls"] = [reply.api.call(call, i, reply.stream) for i, call in enumerate(decision.tool_calls)]
    return wanted
