"""Second chances, as a pure policy: given what came back, the next request or none.

A second chance never replaces text that the client may have. It adds calls, or an answer where there was none.
"""

from collections.abc import Generator
from dataclasses import replace

from callmend.adapters.engine_apis.profiles import EngineProfile
from callmend.adapters.response.repair import RawChoice, RepairedChoice, repair
from callmend.adapters.response.reply import EngineReply
from callmend.adapters.retry.faults import Fault, Finding, find_fault
from callmend.adapters.retry.strategies import STRATEGIES, Setback, changed
from callmend.adapters.rewrite.workarounds import Attempt
from callmend.parsers import answer_in, is_only_markup

_ANSWERLESS = (Fault.THINKING, Fault.SWALLOWED, Fault.PARSER_ERROR)


def second_chances(
    first: EngineReply, original: Finding, attempt: Attempt, engine: EngineProfile
) -> Generator[Attempt, EngineReply, RepairedChoice | None]:
    """Yields requests and is sent their replies. Returns the choice that replaces the first, if one does."""
    finding: Finding | None = original
    reply, answered = first, set[Fault]()
    while finding:
        if rescued := _call_in_error(reply, finding):
            return _joined(original, first, rescued)
        setback = Setback(replace(attempt, reason=finding.fault), reply, finding, engine)
        for strategy in STRATEGIES:
            is_open = finding.fault in strategy.faults and (strategy.repeats or finding.fault not in answered)
            if is_open and (attempt := changed(setback, strategy.changes)) != setback.attempt:
                break
        else:
            return None
        answered.add(finding.fault)
        reply = yield attempt
        if strategy.fallback and not any(choice.calls for choice in reply.repaired.values()):
            reply = yield changed(setback, strategy.fallback)
        finding = find_fault(reply)
        if not finding and not reply.failure and (judged := reply.judged()):
            return _joined(original, first, judged[1])
    return None


def _call_in_error(reply: EngineReply, finding: Finding) -> RepairedChoice | None:
    """The prose before it may show it to be a quotation. We cannot know why it ends, so nothing unfinished counts."""
    if not (reply.failure and reply.failure.model_output):
        return None
    rescued = repair(
        reply.request.body,
        RawChoice(finding.kept + reply.failure.model_output, finish_reason="length"),
        reply.request.policy,
    )
    return replace(rescued, content=rescued.content[len(finding.kept) :]) if rescued.calls else None


def _joined(original: Finding, first: EngineReply, later: RepairedChoice) -> RepairedChoice | None:
    """The first reply's prose, with what a later one adds to it."""
    if later.calls and any(map(first.request.context.echoes, later.calls)):
        return None
    refusals = tuple(refusal for repaired in (*first.repaired.values(), later) for refusal in repaired.refusals)
    if original.fault in _ANSWERLESS and not answer_in(original.kept):
        is_open = "<think>" in original.kept and "</think>" not in original.kept
        content = original.kept + ("\n</think>\n\n" if is_open else "") + later.content
        is_empty = not later.calls and is_only_markup(answer_in(later.content))
        return None if is_empty else replace(later, content=content, refusals=refusals)
    return replace(later, content=original.kept, refusals=refusals) if later.calls else None
