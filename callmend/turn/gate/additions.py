"""What a second chance adds to the first reply. It never takes away a valid call, or text that the client may have."""

import re
from collections.abc import Sequence
from dataclasses import replace

from callmend.parsers import Call, Reason, Refusal, answer_in, grounds, is_only_markup
from callmend.parsers.scan.content import leaves
from callmend.turn.gate.batch import Batch, left_out
from callmend.turn.values import Request, ToolCall

_OPEN_THOUGHT = re.compile(r"\s*([<\[◁])([\w:]+[>\]▷])")


def with_calls(request: Request, first: Batch, later: Batch) -> Batch:
    """Add the calls of a second chance to the first reply's batch."""
    if not later.calls:
        return first
    if not first.calls:
        return _replaced(request, first, later)
    if not any(call.misfit for call in first.calls):
        return _completed(first, later)
    if len(first.calls) > 1:
        return _corrected(request, first, later)
    return _replaced(request, first, later) if any(call.fits for call in later.calls) else first


def with_answer(first: Batch, later: Batch) -> Batch:
    """Add the words of a second chance, where the first reply has neither an answer nor a call to deliver."""
    has_something = answer_in(first.prose) or any(call.entry for call in first.calls)
    if has_something or later.calls or is_only_markup(answer_in(later.content)):
        return first
    content = _with_thought_closed(first.prose) + later.content
    misfits = left_out(first.calls, grounds.AFTER_REFUSED)
    return Batch(content, content, later.finish_reason, refusals=(*misfits, *first.refusals, *later.refusals))


def _replaced(request: Request, first: Batch, later: Batch) -> Batch:
    """Take the later calls, for a reply that had no valid one. A refusal stays unless one of them puts it right."""
    earlier = (*left_out(first.calls, grounds.AFTER_REFUSED), *first.refusals)
    unsettled = [
        refusal
        for refusal in earlier
        if not (refusal.attempt and any(_corrects(request, call, refusal) for call in later.calls))
    ]
    content = first.prose if later.calls[0].entry else first.content
    return replace(later, content=content, prose=first.prose, refusals=(*unsettled, *later.refusals))


def _corrected(request: Request, first: Batch, later: Batch) -> Batch:
    """Put each corrected call in its misfit's place. A valid call that the model repeats is still delivered once."""
    new = _without_repeats([call for call in later.calls if call.fits], first.calls)
    pairs = [
        (-_shared_values(call, misfit), position, index)
        for position, old in enumerate(first.calls)
        if (misfit := old.misfit)
        for index, call in enumerate(new)
        if _corrects(request, call, misfit)
    ]
    calls = list(first.calls)
    unused = dict(enumerate(new))
    for _, position, index in sorted(pairs):
        if calls[position].misfit and index in unused:
            calls[position] = unused.pop(index)
    content = first.prose if calls[0].entry and not first.calls[0].entry else first.content
    refusals = (*first.refusals, *left_out(unused.values(), grounds.SURPLUS))
    return replace(first, content=content, calls=tuple(calls), refusals=refusals)


def _completed(first: Batch, later: Batch) -> Batch:
    """Add the calls that the engine swallowed, if the second chance repeats the first reply. Else it is another one."""
    waiting = list(first.calls)
    calls = []
    for call in later.calls:
        calls.append(waiting.pop(0) if waiting and _is_same(call, waiting[0]) else call)
    is_in_order = calls == sorted(calls, key=lambda call: not call.is_sent)
    if waiting or not is_in_order or not all(call.fits for call in later.calls):
        return first
    return replace(first, calls=tuple(calls))


def _without_repeats(calls: Sequence[ToolCall], earlier: Sequence[ToolCall]) -> list[ToolCall]:
    remaining = list(calls)
    for old in earlier:
        if repeat := next((call for call in remaining if _is_same(call, old)), None):
            remaining.remove(repeat)
    return remaining


def _is_same(one: ToolCall, other: ToolCall) -> bool:
    if not (isinstance(one.verdict, Call) and isinstance(other.verdict, Call)):
        return False
    return (one.verdict.name, one.verdict.arguments) == (other.verdict.name, other.verdict.arguments)


def _corrects(request: Request, call: ToolCall, misfit: Refusal) -> bool:
    """Say whether a call stands for the misfit: it is to the same tool, or it gives an unknown tool's values."""
    if not isinstance(call.verdict, Call):
        return False
    tool = request.context.tools.find(misfit.name)
    if tool and misfit.reason != Reason.UNKNOWN_TOOL:
        return call.verdict.name == tool
    return not misfit.arguments or _shared_values(call, misfit) > 0


def _shared_values(call: ToolCall, misfit: Refusal) -> int:
    """Count the misfit's values that the call has too, under whatever key."""
    values = {str(value) for _, value in leaves(call.verdict and call.verdict.arguments)}
    return sum(str(value) in values for _, value in leaves(misfit.arguments or {}))


def _with_thought_closed(text: str) -> str:
    """Make a text with no answer ready for one. Thinking that was cut off gets its closing tag."""
    opening = _OPEN_THOUGHT.match(text)
    closing = opening and f"{opening[1]}/{opening[2]}"
    return f"{text}\n{closing}\n\n" if closing and closing not in text else text
