"""The calls that the model wrote as text."""

from dataclasses import replace

from callmend.adapters.engines.forms import GUIDED
from callmend.adapters.wire.calls import tool_call
from callmend.adapters.wire.jsontext import Json
from callmend.parsers import (
    NO_EVIDENCE,
    Call,
    Reason,
    Refusal,
    Result,
    Scanner,
    grounds,
    marked_id,
    unframed,
)
from callmend.turn.gate.batch import Batch, refusal_of
from callmend.turn.values import Output, Request, ToolCall

_FAULTS_OF_A_CALL = (Reason.SCHEMA, Reason.UNKNOWN_TOOL, Reason.MALFORMED, Reason.CUT_OFF)


def text_batch(request: Request, output: Output, is_second_chance: bool = False) -> Batch:
    """Read the calls in an output's content, or in its reasoning if it has nothing else."""
    text = output.content
    found = Result(text) if output.is_prose else _scanned(request, output)
    if not (found.calls or found.refusals):
        return Batch(found.content, found.content, output.finish_reason)

    is_beside_calls = bool(output.tool_calls)
    # Beside calls that the engine parsed, an unmarked one is the model talking about them.
    valid = [call for call in found.calls if call.marked or not is_beside_calls]
    talk = [refusal_of(call, grounds.UNUSUAL_FORM) for call in found.calls if is_beside_calls and not call.marked]
    misfits: list[Refusal] = []
    others: list[Refusal] = []
    for refusal in found.refusals:
        (misfits if _is_step(refusal, is_beside_calls) else others).append(refusal)

    verdicts: list[Call | Refusal] = [*valid, *misfits]
    verdicts.sort(key=lambda verdict: verdict.span)
    calls = tuple(
        ToolCall(verdict, _entry(request, verdict, is_second_chance), written=text[slice(*verdict.span)].strip())
        for verdict in verdicts
    )
    whole = text if found.calls else found.content
    prose = _prose_before(verdicts[0], found, output) if verdicts else whole
    content = prose if calls and calls[0].entry else whole
    return Batch(content, prose, output.finish_reason, calls, (*others, *talk), found.dropped if valid else "")


def _scanned(request: Request, output: Output) -> Result:
    is_beside_calls = bool(output.tool_calls)
    scanner = Scanner(request.context)
    scanner.feed(output.content)
    finish_reason = "length" if output.is_cut else "stop"
    reasoning = "" if is_beside_calls else output.reasoning
    return scanner.finish(finish_reason, reasoning, beside_calls=is_beside_calls, fills_holes=True)


def _is_step(refusal: Refusal, is_beside_calls: bool) -> bool:
    """Say whether a refused candidate has a place in the batch, which stays open until it is put right."""
    if not (refusal.attempt and refusal.reason in _FAULTS_OF_A_CALL):
        return False
    return not is_beside_calls or (refusal.marked and bool(refusal.name))


def _entry(request: Request, verdict: Call | Refusal, is_second_chance: bool) -> Json:
    """Write the call for the client. A misfit goes only if it is marked and readable, and names an offered tool."""
    tool = request.context.tools.find(verdict.name)
    if isinstance(verdict, Refusal) and not (verdict.marked and tool and verdict.arguments is not None):
        return None
    is_dictated = is_second_chance and (verdict.marked or verdict.rule == GUIDED.rule)
    call_id = marked_id(NO_EVIDENCE if is_dictated else verdict.rule)  # a form that we asked for is no habit
    return {"index": 0} | tool_call(call_id, tool or verdict.name, verdict.arguments)


def _prose_before(first: Call | Refusal, found: Result, output: Output) -> str:
    if found.calls and first is found.calls[0]:
        return found.content
    prose = output.content[: max(first.span[0], output.sent_chars)]
    return prose if output.sent_chars else unframed(prose)


def hidden_batch(request: Request, output: Output, raw_text: str) -> Batch:
    """Read the calls in the model's raw text."""
    return text_batch(request, replace(output, content=raw_text, reasoning="", is_prose=False, sent_chars=0))
