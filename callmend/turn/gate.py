"""The one gate: a whole reply in, a decision out.

Every call passes here, whether the model wrote it as text, the engine parsed it or hid it, or a second chance gave it.
"""

import logging
from dataclasses import replace
from itertools import zip_longest
from typing import NamedTuple

from callmend.adapters.engines.forms import GUIDED
from callmend.adapters.wire.calls import as_text, new_id, tool_call, with_function
from callmend.adapters.wire.jsontext import Json, dig
from callmend.adapters.wire.messages import name_of
from callmend.parsers import (
    ENGINE,
    Call,
    Reason,
    Refusal,
    Result,
    Scanner,
    answer_in,
    fit_calls,
    is_only_markup,
    marked_id,
    unframed,
)
from callmend.parsers.intent.runaways import runaway_at
from callmend.turn.edits.mend import mend_edit
from callmend.turn.values import Decision, Output, Request

log = logging.getLogger("callmend")


class _Candidate(NamedTuple):
    """`given` is the engine's own call, where it parsed one."""

    verdict: Call | Refusal
    given: Json = None


def decide(request: Request, output: Output, is_second_chance: bool = False) -> Decision:
    """Fails open: after a fault of ours, the output goes through as the engine gave it."""
    is_free_form = any("custom" in call for call in output.tool_calls)  # such input has no schema to fit
    if not request.wants_calls or is_free_form or (not output.tool_calls and request.is_typed_answer(output.content)):
        return Decision.untouched(output)
    try:
        return _decided(request, output, is_second_chance)
    except Exception:
        log.exception("mending failed, so the reply goes through unchanged")
        return Decision.untouched(output)


def with_raw_text(request: Request, output: Output, raw: str) -> Output:
    """The output, with the model's raw text as `hidden` if that holds more than the engine delivered."""
    if not output.tool_calls:
        rest = answer_in(unframed(raw)).replace(answer_in(unframed(output.content)), "", 1)
        return output if is_only_markup(rest) else replace(output, hidden=raw)
    parsed, written = _parsed_by_engine(request, output), _scanned(request, output, raw)
    attempts = len(written.calls) + sum(refusal.attempt for refusal in written.refusals)
    is_all = attempts <= len(parsed) and all(each in parsed for each in _with_hidden(parsed, written.calls))
    return output if is_all else replace(output, hidden=raw)


def runs_away(tool_calls: list[Json]) -> bool:
    return runaway_at(map(as_text, tool_calls)) is not None


def _decided(request: Request, output: Output, is_second_chance: bool) -> Decision:
    parsed = _parsed_by_engine(request, output)
    text = Result(output.content) if output.is_prose else _scanned(request, output, output.content, output.reasoning)
    made = [(verdict.name, verdict.arguments) for verdict, _ in parsed if isinstance(verdict, Call)]
    candidates = [_Candidate(call) for call in text.calls if (call.name, call.arguments) not in made] + parsed
    if output.hidden:
        hidden = _scanned(request, output, output.hidden)
        candidates = _with_hidden(candidates, hidden.calls)
        text = replace(text, refusals=text.refusals or hidden.refusals)

    candidates = [_Candidate(_checked(request, verdict, is_second_chance), given) for verdict, given in candidates]
    refused = [verdict for verdict, _ in candidates if isinstance(verdict, Refusal)]
    sent = _to_send(request, candidates, is_second_chance)
    calls = tuple(verdict for verdict, _ in sent if isinstance(verdict, Call))
    if text.calls and not calls:
        text = Result(output.content, refusals=text.refusals)
    tool_calls = _for_the_client(request, sent, is_second_chance)
    finish_reason = _finish_reason(output, bool(tool_calls), refused)
    return Decision(text.content, calls, (*text.refusals, *refused), text.dropped, tool_calls, finish_reason)


def _parsed_by_engine(request: Request, output: Output) -> list[_Candidate]:
    calls = output.tool_calls
    if runs_away(calls):
        calls = sorted({as_text(call): call for call in reversed(calls)}.values(), key=calls.index)
    candidates: list[_Candidate] = []
    for call in calls:
        arguments = dig(call, "function", "arguments")
        may_be_cut = output.is_cut and call is output.tool_calls[-1]
        verdicts = fit_calls(name_of(call), "" if arguments is None else arguments, request.context, cut=may_be_cut)
        candidates += [_Candidate(*pair) for pair in zip_longest(verdicts, [call])]
    return candidates


def _scanned(request: Request, output: Output, text: str, reasoning: str = "") -> Result:
    scanner, has_calls = Scanner(request.context), bool(output.tool_calls)
    scanner.feed(text)
    found = scanner.finish(
        "length" if output.is_cut else "stop", "" if has_calls else reasoning, beside_calls=has_calls
    )
    # Beside calls that the engine parsed, an unmarked one is the model talking about them.
    is_talk = has_calls and not all(call.marked for call in found.calls)
    return Result(text, refusals=found.refusals) if is_talk else found


def _with_hidden(delivered: list[_Candidate], written: tuple[Call, ...]) -> list[_Candidate]:
    """The calls in the raw text's order. One that the engine delivered stays as it is, unless it lost its values."""
    merged, waiting = [], list(delivered)
    same = [(call.name, call.arguments) for call, _ in delivered if isinstance(call, Call)]
    for position, call in enumerate(written):
        namesakes = [each for each in waiting if each.verdict.name == call.name]
        is_surplus = len(namesakes) < sum(later.name == call.name for later in written[position:])
        if not namesakes or (is_surplus and (call.name, call.arguments) not in same):
            merged.append(_Candidate(call))
            continue
        waiting.remove(twin := namesakes[0])
        is_whole = isinstance(twin.verdict, Call) and (twin.verdict.arguments or not call.arguments)
        merged.append(twin if is_whole else _Candidate(call, twin.given))
    return merged + waiting


def _checked(request: Request, call: Call | Refusal, is_second_chance: bool) -> Call | Refusal:
    """The client's policy. The scanner has already looked for echoes among the calls that it read."""
    if isinstance(call, Refusal):
        return call
    if not request.allows(call.name):
        detail = f"This turn allows only {', '.join(map(name_of, request.allowed_tools()))}, not {call.name}."
        return Refusal(call.name, call.rule, Reason.UNKNOWN_TOOL, detail, call.span, attempt=True)
    runs_only_through_us = call.rule == ENGINE and (call.repairs or is_second_chance)
    if runs_only_through_us and request.context.echoes(call):
        return Refusal(call.name, ENGINE, Reason.ECHO, "It repeats a call in a tool's result.", row=Reason.ECHO.value)
    return (request.policy.mend_edits and mend_edit(call, request.tools, request.messages)) or call


def _to_send(request: Request, candidates: list[_Candidate], is_second_chance: bool) -> list[_Candidate]:
    """An engine's call beyond repair goes on as it came, as it would with no proxy. One that was cut off does not."""
    sent = [
        _Candidate(verdict, given)
        for verdict, given in candidates
        if isinstance(verdict, Call) or (given and not is_second_chance and verdict.reason != Reason.CUT_OFF)
    ]
    sent = [each for each in sent if request.allows(each.verdict.name)] or sent
    return ([each for each in sent if isinstance(each.verdict, Call)] or sent)[:1] if request.one_call else sent


def _for_the_client(request: Request, sent: list[_Candidate], is_second_chance: bool) -> list[Json]:
    """Some engines number calls afresh in each reply, and agents then confuse their results."""
    tool_calls, used_ids = [], set(request.conversation.call_ids) if sent else set()
    for verdict, call in sent:
        if isinstance(verdict, Call) and not call:
            is_our_form = is_second_chance and (verdict.marked or verdict.rule == GUIDED.rule)
            rule = None if is_our_form else verdict.rule  # a form that we asked for is no habit
            call = {"index": 0} | tool_call(marked_id(rule) if rule else new_id(), verdict.name, verdict.arguments)
        elif isinstance(verdict, Call) and (verdict.repairs or verdict.rule != ENGINE):
            call = with_function(call, name=verdict.name, arguments=verdict.arguments)
        tool_calls.append(call | {"id": new_id()} if call.get("id") and str(call["id"]) in used_ids else call)
        used_ids.add(str(call.get("id")))
    return tool_calls


def _finish_reason(output: Output, has_calls: bool, refused: list[Refusal]) -> str | None:
    """Some engines say `stop` beside their calls, and agents that go by it then stop."""
    if output.finish_reason in ("length", "content_filter"):
        return output.finish_reason
    if has_calls:
        return "tool_calls"
    return "length" if any(refusal.reason == Reason.CUT_OFF for refusal in refused) else output.finish_reason
