"""The last events of a reply, once its turn is decided. An event that needs no change keeps its bytes."""

from callmend.adapters.wire import Event, Usage
from callmend.adapters.wire.jsontext import Json, dig, loads, without
from callmend.turn.reply.reply import Reply
from callmend.turn.values import Decision


def held_text(reply: Reply) -> list[Event]:
    """Return the text that a stream which failed still owes its client."""
    if reply.is_passive:
        return []
    rests = {index: choice.output([]).content[choice.sent_chars :] for index, choice in reply.choices.items()}
    return [Event(reply.api.chunk(reply.head, index, {"content": rest})) for index, rest in rests.items() if rest]


def last_events(
    reply: Reply, decisions: dict[int, Decision], usage: Usage | None, reasoning: dict[str, str] | None = None
) -> list[Event]:
    """Write what the client lacks of each decision into the reply's closing events.

    `usage` replaces the reply's. `reasoning` is a second chance's, which the model should see again in later turns.
    """
    api = reply.api
    closing = _closing(reply, decisions)
    if reply.is_passive and _is_unchanged(reply, decisions):
        return closing
    # Some engines finish a choice after each of its calls, and clients stop reading at the first finish.
    finishing = {part.choice: event for event in closing for part in api.parts(event.body) if part.finish_reason}
    unwritten = dict(decisions)
    events = []
    for event in closing:
        body = loads(event.encoded())
        for index, message, finish_reason in api.parts(body):
            wanted = _with_decision(reply, message, unwritten.pop(index, Decision("")), index)
            for key, text in (reasoning or {}).items():
                wanted[key] = (wanted.get(key) or "") + text
            reasoning = None
            if reply.is_streamed and wanted != message:  # some clients ignore what a closing event carries
                events.append(Event(api.chunk(reply.head, index, wanted)))
                wanted = _emptied(message)
            message.clear()
            message.update(wanted)
            decided = decisions[index].finish_reason if finishing.get(index, event) is event else None
            if decided != finish_reason:
                api.set_finish(body, index, decided)
        if usage and _takes_usage(reply, body, is_last=event is closing[-1]):
            api.set_usage(body, usage)
        events.append(event if body == event.body else Event(body))
    return events


def _closing(reply: Reply, decisions: dict[int, Decision]) -> list[Event]:
    """Return the engine's closing events, after one of ours for each choice that has none."""
    own = [] if reply.failure else reply.closing
    closed = {part.choice for event in own for part in reply.api.parts(event.body)}
    ours = []
    for index in sorted(decisions.keys() - closed):
        body = reply.api.closing(reply.head, index, reply.is_streamed)
        reply.api.set_finish(body, index, decisions[index].finish_reason or "stop")
        ours.append(Event(body))
    return ours + own


def _is_unchanged(reply: Reply, decisions: dict[int, Decision]) -> bool:
    return all(len(decisions[index].delivered) == len(choice.calls) for index, choice in reply.choices.items())


def _with_decision(reply: Reply, message: Json, decision: Decision, index: int) -> Json:
    """Return a closing message that carries the decision's unsent text and calls."""
    wanted = dict(message)
    own_text = message.get("content") or ""
    sent_chars = reply.choices[index].sent_chars if index in reply.choices else 0
    unsent_text = decision.content[sent_chars:]
    if isinstance(own_text, str) and own_text != unsent_text:
        wanted["content"] = unsent_text
    if message.get("tool_calls") and not reply.forwards_calls:
        wanted = without(wanted, "tool_calls")
    unsent_calls = [
        reply.api.call(call.entry, position, reply.is_streamed)
        for position, call in enumerate(decision.delivered)
        if not call.is_sent
    ]
    if unsent_calls:
        wanted["tool_calls"] = [*(wanted.get("tool_calls") or ()), *unsent_calls]
    return wanted


def _emptied(message: Json) -> Json:
    return {key: message[key] if key == "role" else "" for key in ("role", "content") if key in message}


def _takes_usage(reply: Reply, body: Json, is_last: bool) -> bool:
    """Say whether this closing event is one in which the client expects the usage."""
    if "usage" in reply.decoder.unasked:
        return False
    if reply.api.usage(body):
        return True
    is_asked_for = not reply.is_streamed or dig(reply.request.body, "stream_options", "include_usage")
    return is_last and bool(is_asked_for or reply.usage)
