"""Reads a recorded turn back into values, whichever release wrote it. recording.py is the writer."""

from collections.abc import Iterator
from itertools import pairwise

from callmend.adapters.wire.calls import tool_call
from callmend.adapters.wire.jsontext import Json, dig, objects
from callmend.parsers import Call, Reason, Refusal, text_of
from callmend.turn.outcome import SWALLOWED, Circumstances, OutcomeName
from callmend.turn.values import Decision, ToolCall

_WITH_CALLS = (OutcomeName.RECOVERED, OutcomeName.REPAIRED, OutcomeName.NATIVE)


def circumstances_in(entry: Json) -> Circumstances:
    """Read what `outcome_of` needs to know besides the decisions."""
    outcome = dig(entry, "result", "outcome")
    why = str(dig(entry, "result", "why") or "")
    error = why or "the request failed"
    return Circumstances(
        has_left=outcome == OutcomeName.ABANDONED,
        error=error if outcome == OutcomeName.ERROR else "",
        second_chance=_second_chance(entry),
        is_swallowed=why == SWALLOWED,
    )


def takes_broken_arguments(entry: Json) -> bool:
    """Say whether the client's API could carry arguments that are no JSON object, since the gate asks that."""
    return entry.get("dialect") not in ("ollama", "anthropic")


def _second_chance(entry: Json) -> str:
    stated = dig(entry, "result", "second_chance")
    if isinstance(stated, str):
        return stated
    # Before 0.2, a turn that a second chance saved had the outcome of that second chance.
    if dig(entry, "result", "outcome") not in _WITH_CALLS:
        return ""
    # The first releases did not mark a second chance. It is an attempt that follows a reply.
    pairs = pairwise(objects(entry.get("attempts")))
    chances = [attempt for before, attempt in pairs if attempt.get("second_chance", not before.get("error"))]
    return str(chances[-1].get("reason") or "") if chances else ""


def decisions_in(entry: Json) -> list[Decision]:
    """Read what the client got for each choice, as it was decided then."""
    return [_decision(choice, entry) for choice in objects(dig(entry, "result", "choices"))]


def _decision(choice: Json, entry: Json) -> Decision:
    calls = tuple(map(_call, objects(choice.get("calls"))))
    refusals = tuple(map(_refusal, objects(choice.get("refusals"))))
    if "delivered" not in choice and _second_chance(entry):
        refusals = ()  # before 0.2, they included the call that the second chance had put right
    return Decision(
        content=text_of(choice.get("content")),
        delivered=tuple(_delivered(choice, calls)),
        withheld=refusals,
        dropped=text_of(choice.get("dropped")),
        finish_reason=str(choice.get("finish_reason") or "stop"),
    )


def _delivered(choice: Json, calls: tuple[Call, ...]) -> Iterator[ToolCall]:
    """Rebuild the calls that the client got. One that does not fit has no verdict here, but one among the refusals."""
    listed = objects(choice.get("delivered")) or [{"fits": True} for _ in calls]  # it is missing before 0.2
    fitting = iter(calls)
    for each in listed:
        call_id = str(each.get("id") or "")
        call = next(fitting, None) if each.get("fits") else None
        if call:
            yield ToolCall(call, tool_call(call_id, call.name, call.arguments))
        else:
            yield ToolCall(None, tool_call(call_id, str(each.get("name") or ""), {}))


def _call(recorded: Json) -> Call:
    repairs = recorded.get("repairs")
    return Call(
        name=str(recorded.get("name") or ""),
        arguments=recorded.get("arguments") or {},
        rule=str(recorded.get("rule") or ""),
        repairs=tuple(map(str, repairs)) if isinstance(repairs, list) else (),
        row=str(recorded.get("row") or ""),
    )


def _refusal(recorded: Json) -> Refusal:
    reason = next((known for known in Reason if known == recorded.get("reason")), Reason.MALFORMED)
    return Refusal(
        name=str(recorded.get("name") or ""),
        rule=str(recorded.get("rule") or ""),
        reason=reason,
        detail=text_of(recorded.get("detail")),
        attempt=recorded.get("attempt") is True,
        row=str(recorded.get("row") or ""),
    )
