"""Our own two formats: recordings and labelled cases."""

from collections.abc import Iterable, Iterator
from difflib import get_close_matches

from callmend.adapters.wire.calls import tool_call
from callmend.adapters.wire.jsontext import Json, dig, objects
from callmend.bench.traces.fields import Fields
from callmend.bench.traces.reply import LabelError, Problem, Record, TraceReply
from callmend.parsers import Habit, text_of
from callmend.proxy.telemetry.case import CASE_REQUEST
from callmend.turn.values import Fix, Output

_LABEL = ("calls", "keeps", "drops", "unchanged")
_CALL = ("name", "arguments", "allowed")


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
            yield from _attempt(turn, 0, record.where, [])
        yield from _attempt(turn, final, record.where, [] if attempts[final].get("error") else sent)


def _attempt(turn: Json, index: int, where: str, sent: list[list[Json]]) -> Iterator[TraceReply]:
    attempt, fields = objects(turn["attempts"])[index], Fields(turn)
    facts: Json = Fields(attempt, fields.shared()).facts() | {"time": fields.time()}
    where += f" attempt {index + 1}" * bool(index) + (fields.id() and f" {fields.id()}")
    request, logged = {"tools": []} | turn["request"], str(dig(turn, "result", "outcome") or "")
    for position, choice in enumerate(objects(attempt.get("choices")) or [{}]):
        raw = _said(choice, choice.get("content"), objects(choice.get("tool_calls")))
        reply = TraceReply(where, request, raw, sent=sent[position] if position < len(sent) else None, **facts)
        reply.logged, reply.habit = logged, _habit(attempt)
        reply.is_second_chance = attempt.get("second_chance") is True
        reply.is_prompted = any(fix in str(attempt.get("quirks")) for fix in (Fix.TOOLS_IN_PROMPT, Fix.ENVELOPE))
        reply.was_retried = not sent and logged in ("recovered", "repaired", "native")
        if fields.id():
            reply.id = fields.id() + f"/attempt-{index + 1}" * bool(index) + f"/choice-{position + 1}" * bool(position)
            reply.identity = f"{reply.id} {reply.time}"
        yield reply


def is_case(value: Json) -> bool:
    """Even one whose label is mistyped, which would otherwise pass for a harness row."""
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
    case, label = record.value, record.value.get("expected")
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
    request, raw = {key: case[key] for key in CASE_REQUEST if key in case}, _said(case, case["output"], calls)
    fields, label = Fields(case), case["expected"]
    names = [call["name"] for call in label["calls"]]
    facts: Json = fields.facts() | {"id": fields.id(), "habit": _habit(case)}
    return TraceReply(where, request, raw, expected_tools=names, label=label, **facts)


def _habit(source: Json) -> Habit | None:
    return Habit(map(str, source["habit"])) if isinstance(source.get("habit"), list) else None


def _said(source: Json, content: Json, calls: list[Json]) -> Output:
    reasoning, hidden = text_of(source.get("reasoning")), text_of(source.get("hidden"))
    finish_reason = str(source.get("finish_reason") or "stop")
    return Output(text_of(content), reasoning, calls, finish_reason, hidden, source.get("is_prose") is True)


def _is_expected_call(call: Json) -> bool:
    return isinstance(dig(call, "name"), str) and isinstance(call.get("allowed", call.get("arguments")), dict)


def _is_texts(value: Json) -> bool:
    return isinstance(value, list) and all(isinstance(item, str) for item in value)
