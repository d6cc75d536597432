"""How a turn ended, and why in plain words. The log, the metrics, the inspector, recordings and replay all ask here.

The words quote nothing from the conversation, so they may go into the log.
"""

from collections.abc import Sequence
from enum import StrEnum
from typing import NamedTuple

from callmend import parsers
from callmend.adapters.wire import Failure
from callmend.parsers import ENGINE, Reason, Refusal, answer_in, explain, unknown_call
from callmend.turn.retry.policy import why_again
from callmend.turn.values import Decision, Output, Request

SWALLOWED = "the engine held the reply back, and with it any call"
UNKNOWN_SYNTAX = "the model seems to call a tool, but the syntax is unknown"
# The model meant these calls to run. They were dropped for what stands before them in the reply.
_LATER_STEPS = ("after-refused", "after-invented-turn")


class OutcomeName(StrEnum):
    """The ways in which a turn can end. The first that applies is the turn's outcome."""

    ABANDONED = "abandoned"
    ERROR = "error"
    FAILED = "failed"
    RETRIED = "retried"
    RECOVERED = "recovered"
    REPAIRED = "repaired"
    NATIVE = "native"
    REFUSED = "refused"
    TEXT = "text"


class CallCounts(NamedTuple):
    """Recovered calls were read from text, and repaired ones had their form mended. Failed ones did not run."""

    recovered: int = 0
    repaired: int = 0
    failed: int = 0


class Outcome(NamedTuple):
    name: OutcomeName
    why: str
    counts: CallCounts = CallCounts()


class Circumstances(NamedTuple):
    """What a turn's decisions do not show. A trace that knows only the reply leaves these as they are."""

    has_left: bool = False  # the client left before the reply ended
    error: str = ""  # why the client got an error, in the words of `why_error`
    second_chance: str = ""  # the reason for the second chance that added to the reply, if one did
    is_swallowed: bool = False  # the engine counted more tokens than it delivered


def outcome_of(
    request: Request,
    outputs: Sequence[Output],
    decisions: Sequence[Decision],
    circumstances: Circumstances = Circumstances(),  # noqa: B008 (it is immutable)
) -> Outcome:
    """Say how a turn ended. `outputs` are what the model wrote, and `decisions` what the client got for each choice."""
    if circumstances.has_left:
        return Outcome(OutcomeName.ABANDONED, "the client left before the reply ended")
    if circumstances.error:
        return Outcome(OutcomeName.ERROR, circumstances.error)

    calls = [call for decision in decisions for call in decision.calls]
    failed = failed_calls(decisions)
    counts = CallCounts(
        recovered=sum(call.rule != ENGINE for call in calls),
        repaired=sum(bool(call.repairs) for call in calls),
        failed=len(failed),
    )
    if failed:
        return Outcome(OutcomeName.FAILED, _why_failed(failed[0]), counts)
    if calls and circumstances.second_chance:
        why = f"a second chance brought the call, after {why_again(circumstances.second_chance)}"
        return Outcome(OutcomeName.RETRIED, why, counts)
    if counts.recovered:
        return Outcome(OutcomeName.RECOVERED, "the model wrote a call as text, and callmend read it", counts)
    if counts.repaired:
        return Outcome(OutcomeName.REPAIRED, "the engine parsed a call, which had to be repaired", counts)
    if any(decision.tool_calls for decision in decisions):
        return Outcome(OutcomeName.NATIVE, "the engine parsed the call itself")

    refusals = [refusal for decision in decisions for refusal in decision.refusals]
    if refusals:
        return Outcome(OutcomeName.REFUSED, f"what looks like a call stayed text, because {because(refusals[0])}")
    return _without_a_call(request, outputs, decisions, circumstances.is_swallowed)


def failed_calls(decisions: Sequence[Decision]) -> list[Refusal]:
    """List the calls that the model meant, and that did not run."""
    return [refusal for decision in decisions for refusal in decision.refusals if has_failed(refusal, decision)]


def has_failed(refusal: Refusal, decision: Decision) -> bool:
    """Tell a call that the model meant to run from a quotation or an example."""
    if refusal.attempt or refusal.row in _LATER_STEPS:
        return True
    if refusal.reason == Reason.PLACEHOLDER:
        return bool(decision.calls)  # after a call it is the next step, and alone it is a template
    return refusal.reason in (Reason.CUT_OFF, Reason.UNMARKED)


def because(refusal: Refusal) -> str:
    """Give the reason for a refusal, as words that can follow "because"."""
    return explain(refusal.row) or explain(refusal.reason) or f"it was refused as {refusal.reason}"


def why_error(failure: Failure, is_answered: bool) -> str:
    """Put an error in words. `is_answered` says that the engine began a response."""
    if failure.is_overflow:
        return "the prompt does not fit the model's context"
    if failure.raw is not None:
        return "the engine answered with an error"
    if failure.status == 502:
        return "no whole reply came from the engine" if is_answered else "the engine could not be reached"
    if failure.status == 504:
        return "the engine was silent for too long"
    return "the request could not be served"


def _why_failed(refusal: Refusal) -> str:
    if refusal.reason == Reason.CUT_OFF:
        return "the call was cut off"
    if refusal.rule == parsers.UNKNOWN_SYNTAX:
        return UNKNOWN_SYNTAX
    if refusal.rule == ENGINE:
        return f"the engine parsed a call, but {because(refusal)}"
    return f"a call did not run, because {because(refusal)}"


def _without_a_call(
    request: Request, outputs: Sequence[Output], decisions: Sequence[Decision], is_swallowed: bool
) -> Outcome:
    if not request.tools:
        return Outcome(OutcomeName.TEXT, "no tools were offered")
    if not request.wants_calls:
        return Outcome(OutcomeName.TEXT, "the client set tool_choice to none")

    text = "".join(decision.content for decision in decisions)
    answer = answer_in(text)
    if not answer:
        if is_swallowed:
            return Outcome(OutcomeName.FAILED, SWALLOWED, CallCounts(failed=1))
        if text.strip() or any(output.reasoning for output in outputs):
            return Outcome(OutcomeName.TEXT, "the model only thought, and gave no answer")
        return Outcome(OutcomeName.TEXT, "the reply was empty")
    if len(text) > request.policy.max_held:
        return Outcome(OutcomeName.TEXT, "the reply was longer than max_held_chars")
    if unknown_call(answer, request.tools):
        return Outcome(OutcomeName.FAILED, UNKNOWN_SYNTAX, CallCounts(failed=1))
    if any(decision.finish_reason == "length" for decision in decisions):
        return Outcome(OutcomeName.TEXT, "the model only talked, until it was cut off at the token limit")
    return Outcome(OutcomeName.TEXT, "the model only talked")
