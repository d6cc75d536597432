"""What the client gets of a turn's attempts."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from callmend.adapters.wire import Failure, Usage
from callmend.turn.gate import Batch, deliver, with_answer, with_calls
from callmend.turn.retry.assessment import Assessment
from callmend.turn.retry.faults import Fault
from callmend.turn.retry.second_chances import PLAIN_ANSWER
from callmend.turn.values import Decision, Fix

# After these, the first reply has no words of its own that an answer would replace.
_WORDLESS = (Fault.THINKING, Fault.SILENCE, Fault.SWALLOWED, Fault.PARSER_ERROR)
_WITH_AN_ANSWER = (None, Fault.ANNOUNCED, Fault.STALLED, Fault.CLAIM, Fault.DOUBT)


class Conclusion(NamedTuple):
    """The client sees the attempt at the position `shown`, and it ends with these decisions or this failure.

    `usage` is None where that attempt's own figures stand.
    `second_chance` is the reason for the last second chance that added to it, if one did.
    `reasoning` is what the model thought in those that added to it, under the engine's key for that.
    """

    shown: int
    decisions: dict[int, Decision]
    failure: Failure | None = None
    usage: Usage | None = None
    second_chance: str = ""
    reasoning: dict[str, str] | None = None


def conclude(assessments: Sequence[Assessment]) -> Conclusion:
    """Take the last attempt that was no second chance, with whatever its second chances add."""
    position = max(at for at, each in enumerate(assessments) if not each.attempt.plan.is_second_chance)
    shown = assessments[position]
    usage = _usage(assessments)
    if shown.finding and assessments[position + 1 :]:
        first = replace(shown.batch, prose=shown.finding.kept)
        batch, reason, reasoning = _with_additions(shown, first, assessments[position + 1 :])
        decision = deliver(shown.attempt.request, batch)
        if reason and (decision.delivered or not batch.calls):
            return Conclusion(position, dict.fromkeys(shown.decisions, decision), None, usage, reason, reasoning)
    position = _first_of_its_errors(assessments, position)
    return Conclusion(position, assessments[position].decisions, assessments[position].failure, usage)


def _with_additions(
    shown: Assessment, batch: Batch, chances: Sequence[Assessment]
) -> tuple[Batch, str, dict[str, str]]:
    """Add each second chance to the batch. Also give the reason for the last that changed it, and their thoughts."""
    reason = asked_for = ""
    reasoning: dict[str, str] = {}
    previous = shown
    for chance in chances:
        if previous.fault != Fault.REJECTED:  # a cure only resends the second chance before it
            asked_for = chance.attempt.plan.reason or ""
        previous = chance
        better = with_calls(shown.attempt.request, batch, chance.batch)
        if (shown.fault in _WORDLESS or asked_for == PLAIN_ANSWER) and _answers_the_user(chance):
            better = with_answer(better, chance.batch)
        if better != batch:
            batch = better
            reason = asked_for
            if key := chance.attempt.reasoning_field:
                reasoning[key] = f"{reasoning.get(key, '')}\n\n{chance.attempt.output.reasoning}"
    return batch, reason, reasoning


def _answers_the_user(chance: Assessment) -> bool:
    is_sound = chance.fault in _WITH_AN_ANSWER and not chance.failure
    return is_sound and not chance.attempt.plan.ends_in_our_words


def _first_of_its_errors(assessments: Sequence[Assessment], position: int) -> int:
    """Go back to the first of the rejections that nothing cured. An overflow stays, since it makes an agent compact."""
    last = assessments[position]
    if not last.failure or last.attempt.has_output or last.failure.is_overflow:
        return position
    while position and assessments[position - 1].fault == Fault.REJECTED:
        if assessments[position].attempt.plan.reason == Fix.NO_EXTRA_FIELDS:  # the errors before it were our own doing
            break
        position -= 1
    return position


def _usage(assessments: Sequence[Assessment]) -> Usage | None:
    """Add up only what the model wrote, since agents read the prompt's tokens as the fill of the context."""
    counts = [each.attempt.usage for each in assessments if each.attempt.usage]
    if len(assessments) == 1 or not counts:
        return None
    return counts[-1]._replace(completion_tokens=sum(usage.completion_tokens for usage in counts))
