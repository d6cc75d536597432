"""Inspect's logs. A sample has each reply twice: its events are read, as they have the tools, and not its messages."""

from collections.abc import Iterator

from callmend.adapters.wire.jsontext import Json, dig, objects
from callmend.bench.traces.conversation import Entry, replies_in
from callmend.bench.traces.formats.logs import replies_to
from callmend.bench.traces.reply import Item, Note, Record
from callmend.bench.traces.results import with_results

_ATTACHED = "attachment://"
_SCORING = ("scorer", "scorers")


def is_log(value: Json) -> bool:
    return dig(value, "eval", "task") is not None and dig(value, "eval", "model") is not None


def read_log(record: Record) -> Iterator[Item]:
    return with_results(_logged_replies(record))


def _logged_replies(record: Record) -> Iterator[Item]:
    spec = record.value["eval"]
    for sample in objects(record.value.get("samples")):
        name = f"{sample.get('id')}/epoch-{sample.get('epoch')}"
        around = {"model": spec["model"], "category": spec["task"], "run": sample.get("epoch")}
        where = f"{record.where} sample {name}"
        events = list(_model_events(sample.get("events")))
        for step, (event, is_scoring) in enumerate(events, 1):
            if is_scoring:
                yield Note("left out a scorer's requests")
            elif not event.get("pending"):
                yield from _replies(sample, event, f"{where} step {step}", f"{name}/{step}", around)
        if all(is_scoring for _, is_scoring in events):
            messages = enumerate(objects(_attached(sample.get("messages"), sample.get("attachments"))))
            yield from replies_in(
                Entry(message, f"{where} messages[{i}]", around, is_reply=message.get("source") != "input")
                for i, message in messages
            )


def _model_events(events: Json, in_scorer: bool = False) -> Iterator[tuple[Json, bool]]:
    """Yield each model event, and whether a scorer made it. Older logs have steps for spans, and nest events."""
    scoring: set[str] = set()
    for event in objects(events):
        kind = event.get("event")
        if kind == "span_begin" and (event.get("type") in _SCORING or str(event.get("parent_id")) in scoring):
            scoring.add(str(event.get("id")))
        elif kind == "step" and event.get("type") in _SCORING:
            in_scorer = event.get("action") == "begin"
        elif kind == "model":
            yield event, in_scorer or str(event.get("span_id")) in scoring
        yield from _model_events(event.get("events"), in_scorer)


def _replies(sample: Json, event: Json, where: str, name: str, around: Json) -> Iterator[Item]:
    pool = objects(dig(sample, "events_data", "messages"))
    messages = objects(event.get("input"))
    for span in event["input_refs"] if isinstance(event.get("input_refs"), list) else ():
        if isinstance(span, list) and list(map(type, span)) == [int, int]:
            messages += pool[span[0] : span[1]]
    asked = {"messages": messages, "tools": event.get("tools"), "tool_choice": event.get("tool_choice")}
    body, choices = (_attached(part, sample.get("attachments")) for part in (asked, dig(event, "output", "choices")))
    error = event.get("error") or dig(event, "output", "error")
    facts = {"model": event.get("model"), "time": event.get("timestamp"), "seconds": dig(event, "output", "time")}
    chunk = {"choices": objects(choices) or [{}], "error": error}
    for position, reply in enumerate(replies_to(body, [chunk], where, facts, around)):
        reply.body.setdefault("tools", [])
        reply.id = name
        reply.identity = f"{event.get('uuid')} {reply.time} {name} {position}"
        yield reply


def _attached(value: Json, attachments: Json) -> Json:
    """Put back the long texts that the sample stores apart."""
    if isinstance(value, str) and value.startswith(_ATTACHED):
        return dig(attachments, value.removeprefix(_ATTACHED)) or value
    if isinstance(value, dict):
        return {key: _attached(item, attachments) for key, item in value.items()}
    return [_attached(item, attachments) for item in value] if isinstance(value, list) else value
