"""Which fault gets which further request. The first strategy that answers a fault and gives a plan is used."""

from collections.abc import Callable
from dataclasses import dataclass

from callmend.turn.retry import rejections, second_chances
from callmend.turn.retry.assessment import Assessment
from callmend.turn.retry.faults import Fault
from callmend.turn.values import Attempt, Fix, ModelFacts, Plan

Change = Callable[[Plan, Assessment, ModelFacts], Plan | None]
Cure = Callable[[Plan, Attempt, ModelFacts], Plan | None]

_RAW_TEXT = "raw-text"
_REJECTED = "the engine rejected the request"
_SWALLOWED = "the engine delivered less than the model wrote, so it may have swallowed a call"
_PARSER_ERROR = "the engine's own parser failed on the reply"
_ANNOUNCED = "the model announced a step, and stopped"


@dataclass(frozen=True)
class Strategy:
    """`name` is the reason that its request is logged with, and `why` says that in words.

    A strategy is used once in a turn unless it `repeats`, and only if it changes the request unless it `resends`.
    """

    name: str
    why: str
    answers: Callable[[Assessment], bool]
    change: Change
    repeats: bool = False
    resends: bool = False


def _at(*faults: Fault) -> Callable[[Assessment], bool]:
    return lambda last: last.fault in faults


def _at_own_reply(*faults: Fault) -> Callable[[Assessment], bool]:
    """Answer only the model's reply to the user. What it says to our words, or when it has had its draw, is final."""

    def answers(last: Assessment) -> bool:
        plan = last.attempt.plan
        is_final = plan.ends_in_our_words or plan.reason in _FURTHER_DRAWS or last.decision.delivered
        return last.fault in faults and not is_final

    return answers


def _cure(name: str, why: str, cure: Cure, repeats: bool = True, resends: bool = False) -> Strategy:
    def change(plan: Plan, last: Assessment, facts: ModelFacts) -> Plan | None:
        return cure(plan, last.attempt, facts)

    return Strategy(name, why, _at(Fault.REJECTED), change, repeats, resends)


def _simpler(name: str, cure: Cure) -> Strategy:
    """Make a cure that is tried only where a simpler request might avoid the error."""

    def if_about_the_request(plan: Plan, attempt: Attempt, facts: ModelFacts) -> Plan | None:
        return cure(plan, attempt, facts) if rejections.is_about_the_request(attempt) else None

    return _cure(name, _REJECTED, if_about_the_request)


def _draw(fault: Fault, why: str, *also_at: Fault) -> Strategy:
    return Strategy(fault, why, _at_own_reply(fault, *also_at), second_chances.drawn_again, resends=True)


def _adding(*fixes: Fix) -> Callable[[Plan, object, ModelFacts], Plan]:
    return lambda plan, last, facts: plan.adding(*fixes)


def _without_extra_fields(plan: Plan, attempt: Attempt, facts: ModelFacts) -> Plan:
    """Take back the fields that we added. A request that was sent only for them needs another way to its raw text."""
    if attempt.has_added_fields:  # so this is also the client's request once more
        plan = rejections.after_a_pause(plan, attempt, facts) or plan
    if attempt.plan.reason == _RAW_TEXT:
        plan = plan.adding(Fix.TOOLS_IN_PROMPT)
    return plan.adding(Fix.NO_EXTRA_FIELDS)


def _is_lost(*faults: Fault) -> Callable[[Assessment], bool]:
    """Answer a reply that the engine lost. A model that was drawn again or made to go on may just have had no more."""

    def answers(last: Assessment) -> bool:
        return last.fault in faults and last.attempt.plan.reason not in _FURTHER_DRAWS

    return answers


def _is_empty(last: Assessment) -> bool:
    """Say whether the reply was empty, or the turn's first was lost and no other setting could show it."""
    if last.fault == Fault.SWALLOWED and last.attempt.plan.is_second_chance:
        return False
    return _at_own_reply(Fault.SILENCE, Fault.SWALLOWED)(last)


def _found_no_tool(last: Assessment) -> bool:
    """Say whether our prompt led the model to a bad call, and it has none to make in its place."""
    plan = last.attempt.plan
    is_our_doing = plan.reason == Fault.BAD_CALL and plan.has(Fix.TOOLS_IN_PROMPT)
    return is_our_doing and not (last.decision.delivered or last.attempt.request.must_call)


_FURTHER_DRAWS = (Fault.STALLED, Fault.ANNOUNCED, Fault.SILENCE, Fault.DOUBT, Fault.CLAIM)

WITHOUT_EXTRA_FIELDS = _simpler(Fix.NO_EXTRA_FIELDS, _without_extra_fields)
STRATEGIES = (
    # The engine refused the request.
    WITHOUT_EXTRA_FIELDS,
    _cure("same-again", "the engine failed before any output", rejections.after_a_pause, repeats=False, resends=True),
    _cure("larger-context", "the prompt did not fit the context", rejections.with_larger_context),
    _cure("smaller-context", "memory did not suffice for that context", rejections.with_smaller_context),
    _cure("lower-limit", "the limit on tokens was too high for the engine", rejections.with_lower_limit),
    _simpler("named-fix", rejections.with_named_fix),
    _simpler("plain-prefill", rejections.with_plain_prefill),
    _simpler("no-field", rejections.without_named_field),
    _simpler("no-schema", _adding(Fix.UNCONSTRAINED)),
    _simpler("plain", _adding(Fix.PLAIN_ROLES, Fix.SHORT_IDS, Fix.NO_NAMED_CHOICE)),
    _simpler("plain-schemas", _adding(Fix.PLAIN_SCHEMAS)),
    _simpler("no-tools", rejections.with_tools_in_prompt),
    _simpler("plainest", rejections.at_its_plainest),
    # Other settings
    Strategy(
        _RAW_TEXT,
        "the engine's own parser seems to have lost a call",
        _is_lost(Fault.SWALLOWED, Fault.PARSER_ERROR),
        _adding(Fix.PARSER_OFF),
    ),
    Strategy(Fault.SWALLOWED, _SWALLOWED, _is_lost(Fault.SWALLOWED), _adding(Fix.TOOLS_IN_PROMPT)),
    Strategy(Fault.PARSER_ERROR, _PARSER_ERROR, _is_lost(Fault.PARSER_ERROR), _adding(Fix.TOOLS_IN_PROMPT)),
    Strategy(
        Fault.THINKING,
        "the model only thought, and gave no answer",
        _at(Fault.THINKING),
        second_chances.without_thinking,
    ),
    Strategy(
        Fault.NO_CALL,
        "the client requires a call, and the reply had none",
        _at(Fault.NO_CALL),
        second_chances.with_demand,
        repeats=True,
    ),
    # A correction, and other settings if that finds no tool
    Strategy(
        Fault.BAD_CALL,
        "the model tried a call that cannot run",
        _at(Fault.BAD_CALL),
        second_chances.with_correction,
        repeats=True,
    ),
    Strategy(
        second_chances.PLAIN_ANSWER,
        "no tool fits, and the user still needs an answer",
        _found_no_tool,
        second_chances.without_our_prompt,
    ),
    # Going on
    Strategy(
        Fault.STALLED,
        "the model stopped at the colon before its next step",
        _at_own_reply(Fault.STALLED),
        second_chances.going_on,
    ),
    # Another draw
    _draw(Fault.ANNOUNCED, _ANNOUNCED, Fault.STALLED),
    Strategy(Fault.SILENCE, "the reply was empty", _is_empty, second_chances.drawn_again, resends=True),
    _draw(Fault.DOUBT, "the reply ended in what may be a call or an example"),
    _draw(Fault.CLAIM, "the model spoke of a call, and made none"),
)
