"""Our own two formats: recordings and labelled cases."""

from collections.abc import Iterator

from callmend.adapters.calls import tool_call
from callmend.adapters.jsontext import Json, dig, objects
from callmend.adapters.response.repair import RawChoice
from callmend.bench.traces.fields import Fields
from callmend.bench.traces.reply import Problem, Record, TraceReply
from callmend.parsers import text_of


def is_recording(value: Json) -> bool:
    return "callmend_recording" in value


def read_recording(record: Record) -> Iterator[TraceReply | Problem]:
    """The engine's first reply, and a later one as well if that is the one that the client got."""
    turn, attempts = record.value, objects(record.value.get("attempts"))
    if turn["callmend_recording"] != 1:
        yield Problem(record.where, "a recording of a version that this callmend cannot read; upgrade it")
    elif not attempts or not isinstance(turn.get("request"), dict):
        yield Problem(record.where, "a recording without its `request` or `attempts`")
    else:
        sent = [objects(choice.get("calls")) for choice in objects(dig(turn, "result", "choices"))]
        answered = [i for i, attempt in enumerate(attempts) if not attempt.get("error")] or [0]
        final = answered[-1] if any(sent) else answered[0]
        if final:
            yield from _attempt(turn, attempts[0], record.where, [])
        where = f"{record.where} attempt {final + 1}" if final else record.where
        yield from _attempt(turn, attempts[final], where, [] if attempts[final].get("error") else sent)


def _attempt(turn: Json, attempt: Json, where: str, sent: list[list[Json]]) -> Iterator[TraceReply]:
    facts = Fields(attempt, Fields(turn).shared()).facts()
    request = {"tools": []} | turn["request"]
    for position, choice in enumerate(objects(attempt.get("choices")) or [{}]):
        raw = _said(choice, choice.get("content"), objects(choice.get("tool_calls")))
        yield TraceReply(where, request, raw, sent=sent[position] if position < len(sent) else None, **facts)


def is_case(value: Json) -> bool:
    return "output" in value and dig(value, "expected", "calls") is not None


def read_case(record: Record) -> Iterator[TraceReply | Problem]:
    case, label = record.value, record.value["expected"]
    if not isinstance(case["output"], str | None):
        yield Problem(record.where, "`output` must be text")
    elif not isinstance(label["calls"], list) or not all(map(_is_expected_call, label["calls"])):
        yield Problem(record.where, "`expected.calls` must list calls, each with `name` and `arguments` or `allowed`")
    elif not all(_is_texts(label.get(key, [])) for key in ("keeps", "drops")):
        yield Problem(record.where, "`expected.keeps` and `expected.drops` must be lists of text")
    else:
        calls = [
            tool_call("", call.get("name", ""), call.get("arguments")) for call in objects(case.get("engine_calls"))
        ]
        request = {key: case[key] for key in ("messages", "tools", "tool_choice") if key in case}
        where = f"{record.where} {case['id']}" if "id" in case else record.where
        names = [call["name"] for call in label["calls"]]
        raw = _said(case, case["output"], calls)
        yield TraceReply(where, request, raw, expected_tools=names, label=label, **Fields(case).facts())


def _said(source: Json, content: Json, calls: list[Json]) -> RawChoice:
    return RawChoice(
        text_of(content), text_of(source.get("reasoning")), calls, str(source.get("finish_reason") or "stop")
    )


def _is_expected_call(call: Json) -> bool:
    return isinstance(dig(call, "name"), str) and isinstance(call.get("allowed", call.get("arguments")), dict)


def _is_texts(value: Json) -> bool:
    return isinstance(value, list) and all(isinstance(item, str) for item in value)
