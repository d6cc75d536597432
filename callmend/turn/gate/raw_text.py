"""The calls that only the model's raw text shows, because the engine's parser lost or emptied them."""

from collections.abc import Sequence
from dataclasses import replace

from callmend.adapters.wire.calls import with_function
from callmend.parsers import Call, answer_in, is_only_markup, unframed
from callmend.turn.gate.engine_calls import engine_calls
from callmend.turn.gate.text_calls import hidden_batch
from callmend.turn.values import Output, Request, ToolCall


def with_raw_text(request: Request, output: Output, raw_text: str) -> Output:
    """Return the output, with the raw text as `hidden` if that holds more than the engine delivered."""
    if output.tool_calls:
        parsed, _ = engine_calls(request, output)
        written = hidden_batch(request, output, raw_text).calls
        holds_more = with_hidden_calls(parsed, written) != parsed
    else:
        rest = answer_in(unframed(raw_text)).replace(answer_in(unframed(output.content)), "", 1)
        holds_more = not is_only_markup(rest)
    return replace(output, hidden=raw_text) if holds_more else output


def with_hidden_calls(delivered: Sequence[ToolCall], written: Sequence[ToolCall]) -> list[ToolCall]:
    """Put the calls in the raw text's order. One that the engine delivered stays as it is, unless it lost values."""
    merged = []
    waiting = list(delivered)
    known = [_identity(call) for call in delivered]
    for position, call in enumerate(written):
        namesakes = [other for other in waiting if _name(other) == _name(call)]
        are_too_few = len(namesakes) < sum(_name(later) == _name(call) for later in written[position:])
        if not namesakes or (are_too_few and _identity(call) not in known):
            merged.append(call)
        else:
            waiting.remove(namesakes[0])
            merged.append(_the_better(namesakes[0], call))
    return merged + waiting


def _the_better(parsed: ToolCall, written: ToolCall) -> ToolCall:
    """Choose between the engine's reading of a call and ours. Ours takes over the engine's id."""
    ours = written.verdict
    if parsed.is_sent or not isinstance(ours, Call):
        return parsed
    if isinstance(parsed.verdict, Call) and (parsed.verdict.arguments or not ours.arguments):
        return parsed
    if parsed.entry is None:
        return written
    return ToolCall(ours, with_function(parsed.entry, name=ours.name, arguments=ours.arguments))


def _name(call: ToolCall) -> str:
    return call.verdict.name if call.verdict else ""


def _identity(call: ToolCall) -> object:
    return call.verdict and (call.verdict.name, call.verdict.arguments)
