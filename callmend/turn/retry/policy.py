"""The pure policy of a turn's one loop: given the attempts so far, the next plan or none."""

from dataclasses import replace

from callmend.turn.request.prepare import prepared
from callmend.turn.retry.attempts import Attempt, outcome_of
from callmend.turn.retry.faults import Fault
from callmend.turn.retry.strategies import STRATEGIES, WITHOUT_LEVER, Strategy
from callmend.turn.values import Fix, ModelFacts, Plan, Request

# The budget is one generation and the second chances. A rejection takes milliseconds, so it counts as half of one.
_REJECTION = 0.5
_TYPED_ANSWER = "typed-answer"
_WHY = {strategy.name: strategy.why for strategy in STRATEGIES} | {
    _TYPED_ANSWER: "the model answered in words, and the client asked for a JSON format"
}


def next_plan(request: Request, facts: ModelFacts, attempts: list[Attempt]) -> Plan | None:
    typed_answer = _typed_answer(request, attempts)
    spent = sum(_REJECTION if attempt.fault == Fault.REJECTED else 1 for attempt in attempts) + bool(typed_answer)
    # A lever was our idea, so taking it back is free.
    spent -= _REJECTION * any(attempt.plan.reason == WITHOUT_LEVER.name for attempt in attempts)
    if attempts[-1].fault or attempts[-1].plan.is_second_chance:
        for strategy in STRATEGIES if spent <= request.policy.second_chances else [WITHOUT_LEVER]:
            if plan := _plan_by(strategy, request, facts, attempts):
                return plan
    return typed_answer


def why_again(reason: str) -> str:
    return _WHY.get(reason, "the engine rejected the request")


def _plan_by(strategy: Strategy, request: Request, facts: ModelFacts, attempts: list[Attempt]) -> Plan | None:
    last = attempts[-1]
    is_used = any(attempt.plan.reason == strategy.name for attempt in attempts)
    if not strategy.answers(last) or (is_used and not strategy.repeats):
        return None
    is_second_chance = last.plan.is_second_chance or last.fault != Fault.REJECTED
    plan: Plan | None = replace(last.plan, reason=strategy.name, pause=0, is_second_chance=is_second_chance)
    for change in strategy.changes:
        plan = plan and change(plan, last, facts)
    is_new = plan and (plan.pause or prepared(request, facts, plan)[1] != prepared(request, facts, last.plan)[1])
    return plan if is_new else None


def _typed_answer(request: Request, attempts: list[Attempt]) -> Plan | None:
    """The model has no call to make, so now the client's format applies. The tools stay, and so the prompt cache."""
    if not attempts[-1].plan.has(Fix.FORMAT_DEFERRED):
        return None
    outcome = outcome_of(attempts)
    if outcome.failure or any(d.tool_calls or request.is_typed_answer(d.content) for d in outcome.decisions.values()):
        return None
    plan = next(attempt.plan for attempt in attempts if attempt.reply is outcome.reply)
    return replace(plan, fixes=plan.fixes - {Fix.FORMAT_DEFERRED, Fix.ENVELOPE}, reason=_TYPED_ANSWER, pause=0)
