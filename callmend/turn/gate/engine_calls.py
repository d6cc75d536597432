"""The calls that the engine parsed itself."""

from callmend.adapters.wire.calls import argument_object, argument_text, as_text, new_id, tool_call, with_function
from callmend.adapters.wire.jsontext import Json, dig
from callmend.adapters.wire.messages import name_of
from callmend.parsers import ENGINE, Call, Reason, Refusal, fit_calls, grounds, runaway_at
from callmend.turn.values import Output, Request, ToolCall

_FAULT_CAME_LATE = "It was streamed to the client before its fault showed."


def engine_calls(request: Request, output: Output) -> tuple[list[ToolCall], list[Refusal]]:
    """Fit each of the engine's calls to its tool. Also give a reason for each repeat of a runaway."""
    end = runaway_at_entry(output.tool_calls, is_at_limit=output.finish_reason == "length")
    count = len(output.tool_calls) if end is None else max(end, len(output.sent_calls))
    calls: list[ToolCall] = []
    for position, entry in enumerate(output.tool_calls[:count]):
        sent = output.sent_calls[position] if position < len(output.sent_calls) else None
        is_last = position == len(output.tool_calls) - 1
        verdict, *further = verdicts_on(request, entry, may_be_cut=output.is_cut and is_last)
        if sent:
            calls.append(_as_sent(verdict, sent))
        else:
            calls.append(ToolCall(verdict, _entry(verdict, entry), original=entry, written=argument_text(entry)))
        for other in further:  # the engine ran several calls together
            calls.append(ToolCall(other, _entry(other, {"index": 0} | tool_call(new_id(), "", {}))))
    return calls, [_repeat(entry) for entry in output.tool_calls[count:]]


def runaway_at_entry(entries: list[Json], is_at_limit: bool = False) -> int | None:
    """Return the position from which the engine's calls only repeat themselves without end, if they do."""
    if len(entries) < 2:
        return None
    is_last_cut = argument_object(entries[-1]) is None  # it would look like a new call
    return runaway_at(map(as_text, entries[:-1] if is_last_cut else entries), is_at_limit)


def verdicts_on(request: Request, entry: Json, may_be_cut: bool = False) -> list[Call | Refusal]:
    """Fit one of the engine's calls. There are several verdicts where the engine ran several calls together."""
    arguments = dig(entry, "function", "arguments")
    return fit_calls(name_of(entry), "" if arguments is None else arguments, request.context, cut=may_be_cut)


def is_valid_as_it_is(request: Request, entry: Json) -> bool:
    """Say whether the engine's call will pass the gate untouched."""
    verdict, *_ = verdicts_on(request, entry)
    return isinstance(verdict, Call) and not verdict.repairs and not request.policy.mend_edits


def _entry(verdict: Call | Refusal, entry: Json) -> Json:
    """Write the call for the client. One beyond repair goes as it came, as with no proxy, unless it was cut off."""
    if isinstance(verdict, Refusal):
        return None if verdict.reason == Reason.CUT_OFF else entry
    if verdict.repairs:
        return with_function(entry, name=verdict.name, arguments=verdict.arguments)
    return entry


def _as_sent(verdict: Call | Refusal, sent: Json) -> ToolCall:
    """Take a streamed call as given. A repair that it did not get on its way does not count."""
    if isinstance(verdict, Call) and (name_of(sent), argument_object(sent)) != (verdict.name, verdict.arguments):
        verdict = Refusal(verdict.name, ENGINE, Reason.SCHEMA, _FAULT_CAME_LATE, attempt=True, row=Reason.SCHEMA.value)
    return ToolCall(verdict, sent, is_sent=True)


def _repeat(entry: Json) -> Refusal:
    return Refusal(name_of(entry), ENGINE, Reason.QUOTED, grounds.LOOP.says, row=grounds.LOOP.id, marked=True)
