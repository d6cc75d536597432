"""A whole reply as a batch: its calls from every source, in order, checked against what the client allows."""

import logging
from dataclasses import replace

from callmend.adapters.wire.calls import with_function
from callmend.adapters.wire.messages import name_of
from callmend.parsers import ENGINE, Call, Reason, Refusal, grounds
from callmend.turn.edits.mend import mend_edit
from callmend.turn.gate.batch import Batch, left_out, refusal_of
from callmend.turn.gate.engine_calls import engine_calls
from callmend.turn.gate.raw_text import with_hidden_calls
from callmend.turn.gate.text_calls import hidden_batch, text_batch
from callmend.turn.values import Output, Request, ToolCall

log = logging.getLogger("callmend")


def read_batch(request: Request, output: Output, is_second_chance: bool = False) -> Batch:
    """Read a reply's calls. After a fault of ours, the reply goes through as the engine gave it."""
    is_free_form = any("custom" in entry for entry in output.tool_calls)  # such input has no schema to fit
    is_typed_answer = not output.tool_calls and request.is_typed_answer(output.content)
    if not request.wants_calls or is_free_form or is_typed_answer:
        return unread_batch(output)
    try:
        return _read(request, output, is_second_chance)
    except Exception:
        log.exception("mending failed, so the reply goes through unchanged")
        return unread_batch(output)


def unread_batch(output: Output) -> Batch:
    """Take a reply as it is, with no verdict on any call."""
    sent = [ToolCall(None, entry, is_sent=True) for entry in output.sent_calls]
    unsent = [ToolCall(None, entry) for entry in output.tool_calls[len(sent) :]]
    return Batch(output.content, output.content, output.finish_reason, (*sent, *unsent))


def _read(request: Request, output: Output, is_second_chance: bool) -> Batch:
    text = text_batch(request, output, is_second_chance)
    parsed, refusals = engine_calls(request, output)
    restated = [call for call in text.calls if any(map(call.repeats, parsed))]
    calls = [call for call in text.calls if call not in restated] + parsed
    refusals += [*text.refusals, *left_out(restated, grounds.RESTATED)]
    if output.hidden:
        hidden = hidden_batch(request, output, output.hidden)
        calls = with_hidden_calls(calls, hidden.calls)
        refusals += () if text.refusals else hidden.refusals

    calls = [_checked(request, call, is_second_chance) for call in calls]
    if any(call.fits for call in calls):
        # An engine that honours `tool_choice` would never have let the model write these, so they leave no hole.
        forbidden = [call for call in calls if not call.original and _is_forbidden(request, call)]
        refusals += left_out(forbidden, grounds.AFTER_REFUSED)
        calls = [call for call in calls if call not in forbidden]
    calls.sort(key=lambda call: not call.is_sent)
    if request.one_call:
        count = max(len(output.sent_calls), 1)
        refusals += left_out(calls[count:], grounds.ONE_CALL, is_meant=True)
        del calls[count:]
    batch = replace(text, calls=tuple(calls), refusals=tuple(refusals))
    is_text_withheld = text.calls and not any(call.entry for call in calls)
    return replace(batch, content=output.content, dropped="") if is_text_withheld else batch


def _checked(request: Request, call: ToolCall, is_second_chance: bool) -> ToolCall:
    """Apply `tool_choice`, the check for planted calls and the mend of edits. The scanner has checked its own calls."""
    verdict = call.verdict
    if call.is_sent or verdict is None:
        return call
    # With no proxy, the client would have got the engine's call as it was written.
    as_with_no_proxy = None if is_second_chance else call.original
    tool = request.context.tools.find(verdict.name)
    if _is_forbidden(request, call):
        return replace(call, verdict=_not_allowed(request, verdict), entry=as_with_no_proxy)
    is_through_us = is_second_chance or (isinstance(verdict, Call) and bool(verdict.repairs))
    if verdict.rule == ENGINE and is_through_us and tool and verdict.arguments is not None:
        as_written = Call(tool, verdict.arguments, ENGINE, marked=True)
        if request.context.echoes(as_written):
            return replace(call, verdict=refusal_of(as_written, grounds.ECHO_OF_RESULT), entry=as_with_no_proxy)
    if isinstance(verdict, Call) and request.policy.mend_edits:
        return _with_mended_edit(request, call, verdict)
    return call


def _is_forbidden(request: Request, call: ToolCall) -> bool:
    """Say whether the call is to an offered tool that `tool_choice` rules out."""
    tool = call.verdict and request.context.tools.find(call.verdict.name)
    return bool(tool and not request.allows(tool))


def _not_allowed(request: Request, verdict: Call | Refusal) -> Refusal:
    allowed = ", ".join(map(name_of, request.allowed_tools()))
    detail = f"This turn allows only {allowed}, not {verdict.name}."
    reason = Reason.UNKNOWN_TOOL
    return Refusal(
        verdict.name, verdict.rule, reason, detail, verdict.span, True, reason.value, verdict.arguments, verdict.marked
    )


def _with_mended_edit(request: Request, call: ToolCall, verdict: Call) -> ToolCall:
    mended = mend_edit(verdict, request.tools, request.conversation)
    if not mended:
        return call
    return replace(call, verdict=mended, entry=with_function(call.entry, arguments=mended.arguments))
