"""The pure policy of a turn's one loop: given the attempts so far, the next plan or none."""

from collections.abc import Sequence
from dataclasses import replace

from callmend.turn.request.prepare import prepared
from callmend.turn.retry.assessment import Assessment
from callmend.turn.retry.conclusion import conclude
from callmend.turn.retry.faults import Fault
from callmend.turn.retry.second_chances import PLAIN_ANSWER
from callmend.turn.retry.strategies import STRATEGIES, WITHOUT_EXTRA_FIELDS, Strategy
from callmend.turn.values import Fix, ModelFacts, Plan, Request

# The budget is one generation and the second chances. A rejection takes milliseconds, so it counts as half of one.
_REJECTION = 0.5
_TYPED_ANSWER = "typed-answer"
_WHY = {strategy.name: strategy.why for strategy in STRATEGIES} | {
    _TYPED_ANSWER: "the model answered in words, and the client asked for a JSON format"
}


def next_plan(request: Request, facts: ModelFacts, assessments: Sequence[Assessment]) -> Plan | None:
    """Choose the turn's next request, or None if the turn is over."""
    last = assessments[-1]
    typed_answer = _typed_answer(request, assessments)
    if last.fault or last.attempt.plan.is_second_chance:
        spent = _spent(assessments) + (1 if typed_answer else 0)
        for strategy in STRATEGIES if spent <= request.policy.second_chances else [WITHOUT_EXTRA_FIELDS]:
            if plan := _plan_by(strategy, request, facts, assessments):
                return plan
    return typed_answer


def why_again(reason: str) -> str:
    """Put the reason for a further request in words. An old recording may hold a reason that no strategy has."""
    return _WHY.get(reason, "the first reply could not be used")


def _spent(assessments: Sequence[Assessment]) -> float:
    """Count the generations so far. The fields that we added were our idea, so taking them back is free."""
    spent = sum(_REJECTION if each.fault == Fault.REJECTED else 1 for each in assessments)
    return spent - _REJECTION if _was_used(WITHOUT_EXTRA_FIELDS, assessments) else spent


def _was_used(strategy: Strategy, assessments: Sequence[Assessment]) -> bool:
    return any(each.attempt.plan.reason == strategy.name for each in assessments)


def _plan_by(strategy: Strategy, request: Request, facts: ModelFacts, assessments: Sequence[Assessment]) -> Plan | None:
    last = assessments[-1]
    last_plan = last.attempt.plan
    if not strategy.answers(last) or (_was_used(strategy, assessments) and not strategy.repeats):
        return None
    # Words can only stand in for a call that the client will not get.
    if strategy.name == PLAIN_ANSWER and _delivers_calls(assessments):
        return None
    is_second_chance = last_plan.is_second_chance or last.fault != Fault.REJECTED
    draft = replace(last_plan, reason=strategy.name, pause=0, is_second_chance=is_second_chance)
    plan = strategy.change(draft, last, facts)
    if not plan or strategy.resends or plan.pause:
        return plan
    is_new = prepared(request, facts, plan)[1] != prepared(request, facts, last_plan)[1]
    return plan if is_new else None


def _delivers_calls(assessments: Sequence[Assessment]) -> bool:
    return any(decision.delivered for decision in conclude(assessments).decisions.values())


def _typed_answer(request: Request, assessments: Sequence[Assessment]) -> Plan | None:
    """Apply the client's format, now that the model has no call to make. The tools stay, and so the prompt cache."""
    if not assessments[-1].attempt.plan.has(Fix.FORMAT_DEFERRED):
        return None
    conclusion = conclude(assessments)
    is_done = any(each.delivered or request.is_typed_answer(each.content) for each in conclusion.decisions.values())
    if conclusion.failure or is_done:
        return None
    plan = assessments[conclusion.shown].attempt.plan
    return replace(plan, fixes=plan.fixes - {Fix.FORMAT_DEFERRED, Fix.ENVELOPE}, reason=_TYPED_ANSWER, pause=0)
