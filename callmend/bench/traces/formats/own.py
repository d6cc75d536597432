"""Our own two formats: recordings and labelled cases."""

from collections.abc import Iterable, Iterator
from difflib import get_close_matches

from callmend.adapters.wire.calls import tool_call
from callmend.adapters.wire.jsontext import Json, dig, objects
from callmend.bench.traces.fields import Fields
from callmend.bench.traces.reply import LabelError, Problem, Record, RecordedChoice, TraceReply
from callmend.parsers import Habit, text_of
from callmend.proxy.telemetry.case import CASE_REQUEST
from callmend.proxy.telemetry.recorded import circumstances_in, decisions_in, takes_broken_arguments
from callmend.turn.values import Decision, Fix, Output

_LABEL = ("calls", "keeps", "drops", "unchanged")
_CALL = ("name", "arguments", "allowed")


def is_recording(value: Json) -> bool:
    return "callmend_recording" in value


def read_recording(record: Record) -> Iterator[TraceReply | Problem]:
    """Yield the main reply of a turn, which is the first that the model wrote, and carries how the turn ended.

    One other attempt may follow: the second chance that the client got, or else the request that the engine refused.
    """
    turn = record.value
    attempts = objects(turn.get("attempts"))
    if turn["callmend_recording"] != 1:
        yield Problem(record.where, "a recording of a version that this callmend cannot read; upgrade it")
        return
    if not attempts or not isinstance(turn.get("request"), dict):
        yield Problem(record.where, "a recording without its `request` or `attempts`")
        return

    answered = [at for at, attempt in enumerate(attempts) if not attempt.get("error")]
    first_chances = [at for at, attempt in enumerate(attempts) if not attempt.get("second_chance")] or [0]
    main = next((at for at in first_chances if at in answered), first_chances[-1])
    decisions = decisions_in(turn)
    yield from _main_replies(record, main, decisions)

    answered = answered or [0]
    used = answered[-1] if any(decision.calls for decision in decisions) else answered[0]
    other = 0 if used == main else used
    if other != main:
        for reply in _replies(record, other, f"attempt {other + 1}"):
            reply.is_other_attempt = True
            yield reply


def _main_replies(record: Record, index: int, decisions: list[Decision]) -> list[TraceReply]:
    attempts = objects(record.value["attempts"])
    replies = list(_replies(record, index))
    outputs = [reply.raw for reply in replies]
    circumstances = circumstances_in(record.value)
    quirks = str(attempts[index].get("quirks"))
    is_prompted = Fix.TOOLS_IN_PROMPT in quirks or Fix.ENVELOPE in quirks
    choice = RecordedChoice(
        0, outputs, decisions, circumstances, len(attempts) > 1, is_prompted, takes_broken_arguments(record.value)
    )
    for position, reply in enumerate(replies):
        reply.recorded = choice._replace(position=position)
    return replies


def _replies(record: Record, index: int, name: str = "") -> Iterator[TraceReply]:
    """Yield each choice of an attempt. Its `name` tells it from the turn's main attempt."""
    turn = record.value
    attempt = objects(turn["attempts"])[index]
    fields = Fields(turn)
    where = " ".join(filter(None, (record.where, name, fields.id())))
    facts: Json = Fields(attempt, fields.shared()).facts() | {"time": fields.time(), "habit": _habit(attempt)}
    for position, choice in enumerate(objects(attempt.get("choices")) or [{}]):
        output = _said(choice, choice.get("content"), objects(choice.get("tool_calls")))
        reply = TraceReply(where, {"tools": []} | turn["request"], output, **facts)
        if fields.id():
            choice_name = f"choice-{position + 1}" if position else ""
            reply.id = "/".join(filter(None, (fields.id(), name.replace(" ", "-"), choice_name)))
            reply.identity = f"{reply.id} {reply.time}"
        yield reply


def is_case(value: Json) -> bool:
    """Recognise a case, even one whose label is mistyped, which would otherwise pass for a harness row."""
    if "output" not in value:
        return False
    if isinstance(label := value.get("expected"), dict):
        return "calls" in label or any(get_close_matches(key, _LABEL, cutoff=0.75) for key in label)
    return _misnamed_label(value) is not None


def _misnamed_label(case: Json) -> str | None:
    holders = (key for key, value in case.items() if isinstance(value, dict) and "calls" in value)
    return next((key for key in holders if get_close_matches(key.lower(), ["expected"])), None)


def _check_keys(keys: Iterable[str], known: tuple[str, ...], where: str, holder: str) -> None:
    for key in keys:
        if key not in known:
            close = get_close_matches(key.lower(), known, n=1)
            hint = f"Did you mean `{close[0]}`?" if close else f"Its keys are: {', '.join(known)}."
            raise LabelError(f"{where}: unknown key `{key}` in {holder}. {hint}")


def read_case(record: Record) -> Iterator[TraceReply | Problem]:
    case = record.value
    label = record.value.get("expected")
    if not isinstance(label, dict):
        raise LabelError(f"{record.where}: the label is under `{_misnamed_label(case)}`. Did you mean `expected`?")
    _check_keys(label, _LABEL, record.where, "`expected`")
    for call in objects(label.get("calls")):
        _check_keys(call, _CALL, record.where, "a call of `expected`")
    if not isinstance(case["output"], str | None):
        yield Problem(record.where, "`output` must be text")
    elif not isinstance(label.get("calls"), list) or not all(map(_is_expected_call, label["calls"])):
        yield Problem(record.where, "`expected.calls` must list calls, each with `name` and `arguments` or `allowed`")
    elif not all(_is_texts(label.get(key, [])) for key in ("keeps", "drops")):
        yield Problem(record.where, "`expected.keeps` and `expected.drops` must be lists of text")
    else:
        yield case_reply(case, f"{record.where} {case['id']}" if "id" in case else record.where)


def case_reply(case: Json, where: str) -> TraceReply:
    calls = [tool_call("", call.get("name", ""), call.get("arguments")) for call in objects(case.get("engine_calls"))]
    request = {key: case[key] for key in CASE_REQUEST if key in case}
    raw = _said(case, case["output"], calls)
    fields = Fields(case)
    label = case["expected"]
    names = [call["name"] for call in label["calls"]]
    facts: Json = fields.facts() | {"id": fields.id(), "habit": _habit(case)}
    return TraceReply(where, request, raw, expected_tools=names, label=label, **facts)


def _habit(source: Json) -> Habit | None:
    return Habit(map(str, source["habit"])) if isinstance(source.get("habit"), list) else None


def _said(source: Json, content: Json, calls: list[Json]) -> Output:
    reasoning = text_of(source.get("reasoning"))
    hidden = text_of(source.get("hidden"))
    finish_reason = str(source.get("finish_reason") or "stop")
    return Output(text_of(content), reasoning, calls, finish_reason, hidden, source.get("is_prose") is True)


def _is_expected_call(call: Json) -> bool:
    return isinstance(dig(call, "name"), str) and isinstance(call.get("allowed", call.get("arguments")), dict)


def _is_texts(value: Json) -> bool:
    return isinstance(value, list) and all(isinstance(item, str) for item in value)
