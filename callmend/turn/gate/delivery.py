"""What the client gets of a batch. A batch may end early, but it never has a hole."""

from dataclasses import replace

from callmend.adapters.wire.calls import argument_object, as_text, new_id
from callmend.parsers import Reason, Refusal, grounds
from callmend.turn.gate.batch import Batch, left_out
from callmend.turn.values import NO_FINISH, Decision, Request, ToolCall


def deliver(request: Request, batch: Batch) -> Decision:
    """Deliver the calls up to the first that cannot be, since a later one may depend on it."""
    delivered: list[ToolCall] = []
    withheld: list[ToolCall] = []
    for call in batch.calls:
        if _is_carried(request, call) and not _waits_for(call, withheld):
            delivered.append(call)
        else:
            withheld.append(call)

    # As an empty object, a broken call would run without what the model asked for. The user sees it as text instead.
    broken = [as_text(call.entry) for call in withheld if call.entry and not _is_carried(request, call)]
    refusals = (*left_out(withheld, grounds.AFTER_REFUSED, is_meant=True), *batch.refusals)
    return Decision(
        content=batch.content + "".join(broken),
        delivered=_with_unused_ids(request, delivered),
        withheld=refusals,
        dropped=batch.dropped,
        finish_reason=_finish_reason(batch, delivered),
    )


def _is_carried(request: Request, call: ToolCall) -> bool:
    """Say whether the client's API can carry the call. Some take arguments only as an object."""
    if call.entry is None:
        return False
    if call.is_sent or call.fits or request.takes_broken_arguments:
        return True
    return argument_object(call.entry) is not None


def _waits_for(call: ToolCall, withheld: list[ToolCall]) -> bool:
    """Say whether an earlier call that is withheld ends the batch before this one.

    With no proxy the engine's calls would run whatever the text beside them holds, so only one of their own ends them.
    """
    if call.is_sent:
        return False
    if call.original:
        return any(earlier.original for earlier in withheld)
    return bool(withheld)


def _with_unused_ids(request: Request, calls: list[ToolCall]) -> tuple[ToolCall, ...]:
    """Replace any id that the conversation has already used, since some engines restart at `call_0` in each reply."""
    unique = []
    ids_of_this_reply: set[str] = set()
    for call in calls:
        call_id = str(call.entry.get("id") or "")
        is_judged = call.verdict is not None and not call.is_sent
        if is_judged and call_id and (call_id in ids_of_this_reply or call_id in request.conversation.call_ids):
            call = replace(call, entry=call.entry | {"id": new_id()})
        ids_of_this_reply.add(call_id)
        unique.append(call)
    return tuple(unique)


def _finish_reason(batch: Batch, delivered: list[ToolCall]) -> str | None:
    """Keep a reason that says the reply was cut short. Beside calls, say `tool_calls`, since agents stop at `stop`."""
    given = batch.finish_reason
    if given in ("length", "content_filter"):
        return given
    if given == NO_FINISH and (not delivered or _is_cut_off(delivered[-1])):
        return "length"
    if given == NO_FINISH or any(call.verdict for call in delivered):
        return "tool_calls"
    is_emptied = given == "tool_calls" and batch.calls and not delivered
    return "stop" if is_emptied else given


def _is_cut_off(call: ToolCall) -> bool:
    return isinstance(call.verdict, Refusal) and call.verdict.reason == Reason.CUT_OFF
