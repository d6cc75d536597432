"""What a second chance adds to the first reply. It never takes away a valid call, or text that the client may have."""

import re
from collections.abc import Sequence
from dataclasses import replace

from callmend.parsers import Call, Reason, answer_in, grounds, is_only_markup
from callmend.parsers.intent.decodings import letters_of
from callmend.parsers.scan.content import leaves
from callmend.turn.gate.batch import Batch, left_out
from callmend.turn.values import Request, ToolCall

_COMPARED_CHARACTERS = 200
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
    is_put_right = any(call.fits for call in later.calls) and not _skips_ahead(first, later.calls[0])
    return _replaced(request, first, later) if is_put_right else first


def with_answer(first: Batch, later: Batch) -> Batch:
    """Add the words of a second chance, where the first reply has neither an answer nor a call to deliver."""
    has_something = answer_in(first.prose) or any(call.entry for call in first.calls)
    if has_something or later.calls or is_only_markup(answer_in(later.content)):
        return first
    content = _with_thought_closed(first.prose) + later.content
    misfits = left_out(first.calls, grounds.AFTER_REFUSED)
    return Batch(content, content, later.finish_reason, refusals=(*misfits, *first.refusals, *later.refusals))


def _skips_ahead(first: Batch, call: ToolCall) -> bool:
    """Say whether a call is one that stood after the first reply's misfit. In its place, it would leave a hole."""
    waiting = (grounds.ONE_CALL.id, grounds.AFTER_REFUSED.id)
    later_steps = [(each.name, each.arguments) for each in first.refusals if each.row in waiting]
    return call.verdict is not None and (call.verdict.name, call.verdict.arguments) in later_steps


def _replaced(request: Request, first: Batch, later: Batch) -> Batch:
    """Take the later calls, for a reply that had no valid one. A refusal stays unless one of them puts it right."""
    doubts = [ToolCall(refusal, None) for refusal in first.refusals]
    unsettled = [
        old for old in (*first.calls, *doubts) if not any(_corrects(request, call, old) for call in later.calls)
    ]
    refusals = (*left_out(unsettled, grounds.AFTER_REFUSED), *later.refusals)
    content = first.prose if later.calls[0].entry else first.content
    return replace(later, content=content, prose=first.prose, refusals=refusals)


def _corrected(request: Request, first: Batch, later: Batch) -> Batch:
    """Put each corrected call in its misfit's place. A valid call that the model repeats is still delivered once."""
    new = _without_repeats([call for call in later.calls if call.fits], first.calls)
    pairs = [
        (_distance(call, old), position, index)
        for position, old in enumerate(first.calls)
        for index, call in enumerate(new)
        if _corrects(request, call, old)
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
        calls.append(waiting.pop(0) if waiting and call.repeats(waiting[0]) else call)
    is_in_order = calls == sorted(calls, key=lambda call: not call.is_sent)
    if waiting or not is_in_order or not all(call.fits for call in later.calls):
        return first
    return replace(first, calls=tuple(calls))


def _without_repeats(calls: Sequence[ToolCall], earlier: Sequence[ToolCall]) -> list[ToolCall]:
    remaining = list(calls)
    for old in earlier:
        if repeat := next((call for call in remaining if call.repeats(old)), None):
            remaining.remove(repeat)
    return remaining


def _corrects(request: Request, call: ToolCall, old: ToolCall) -> bool:
    """Say whether a valid call may stand for a misfit: it is to the same tool, and keeps a key or a value of it."""
    misfit = old.misfit
    if not (misfit and isinstance(call.verdict, Call)):
        return False
    tool = None if misfit.reason == Reason.UNKNOWN_TOOL else request.context.tools.find(misfit.name)
    if tool and tool != call.verdict.name:
        return False
    keeps_a_key = tool and any(key in call.verdict.arguments for key in misfit.arguments or ())
    return bool(not misfit.arguments or keeps_a_key or _kept_values(call, old))


def _distance(call: ToolCall, old: ToolCall) -> int:
    """Rank a call as the correction of a misfit. A value that it keeps counts for it, and a lost one against."""
    kept = _kept_values(call, old)
    lost = max(len(_values(old)) - kept, 0)
    return lost - kept


def _kept_values(call: ToolCall, old: ToolCall) -> int:
    """Count a call's values that stand in an earlier one, under any key, or in its text if it was unreadable."""
    earlier = b" ".join(_values(old)) or letters_of(old.written)
    return sum(1 for value in _values(call) if value and value in earlier)


def _values(call: ToolCall) -> list[bytes]:
    arguments = call.verdict.arguments if call.verdict else None
    return [letters_of(str(value)[:_COMPARED_CHARACTERS]) for _, value in leaves(arguments or {})]


def _with_thought_closed(text: str) -> str:
    """Make a text with no answer ready for one. Thinking that was cut off gets its closing tag."""
    opening = _OPEN_THOUGHT.match(text)
    closing = opening and f"{opening[1]}/{opening[2]}"
    return f"{text}\n{closing}\n\n" if closing and closing not in text else text
