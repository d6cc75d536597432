"""How a turn ended: its outcome, and why in plain words. They quote nothing, so they may go into the log."""

from typing import NamedTuple

from callmend.adapters.wire import Failure
from callmend.parsers import ENGINE, Reason, Refusal, answer_in, explain
from callmend.proxy.telemetry.outcomes import CallCounts, count_calls, has_failed
from callmend.proxy.telemetry.record import TurnRecord
from callmend.turn.reply.unknown import unknown_call
from callmend.turn.retry.faults import Fault


class Ending(NamedTuple):
    outcome: str
    why: str
    counts: CallCounts = CallCounts()


def ending_of(record: TurnRecord) -> Ending:
    if not record.decisions:
        return Ending("abandoned", "the client left before the reply ended")
    if record.failure:
        return Ending("error", _why_error(record.failure, any(attempt.status for attempt in record.attempts)))
    decisions = record.decisions.values()
    counts = count_calls(*decisions)
    if counts.failed:
        failed = next(refusal for it in decisions for refusal in it.refusals if has_failed(refusal, it))
        return Ending("failed", _why_failed(failed), counts)
    if counts.recovered:
        return Ending("recovered", "the model wrote a call as text, and callmend read it", counts)
    if counts.repaired:
        return Ending("repaired", "the engine parsed a call, which had to be repaired", counts)
    if any(decision.tool_calls for decision in decisions):
        return Ending("native", "the engine parsed the call itself")
    if record.refusals:
        return Ending("refused", f"what looks like a call stayed text, because {_because(record.refusals[0])}")
    return _without_a_call(record)


def _because(refusal: Refusal) -> str:
    return explain(refusal.row) or explain(refusal.reason)


def _why_failed(refusal: Refusal) -> str:
    if refusal.reason == Reason.CUT_OFF:
        return "the call was cut off"
    lead = "the engine parsed a call, but" if refusal.rule == ENGINE else "a call did not run, because"
    return f"{lead} {_because(refusal)}"


def _why_error(failure: Failure, is_answered: bool) -> str:
    if failure.is_overflow:
        return "the prompt does not fit the model's context"
    if failure.raw is not None:
        return "the engine answered with an error"
    if failure.status == 502:
        return "no whole reply came from the engine" if is_answered else "the engine could not be reached"
    return "the engine was silent for too long" if failure.status == 504 else "the request could not be served"


def _without_a_call(record: TurnRecord) -> Ending:
    request, text = record.request, "".join(decision.content for decision in record.decisions.values())
    if not request.wants_calls:
        return Ending("text", "the client set tool_choice to none" if request.tools else "no tools were offered")
    if not (answer := answer_in(text)):
        if record.assessments[0].fault == Fault.SWALLOWED:
            return Ending("failed", "the engine held the reply back, and with it any call", CallCounts(failed=1))
        has_thought = text.strip() or any(output.reasoning for it in record.attempts for output in it.outputs.values())
        return Ending("text", "the model only thought, and gave no answer" if has_thought else "the reply was empty")
    if len(text) > request.policy.max_held:
        return Ending("text", "the reply was longer than max_held_chars")
    if unknown_call(answer, request.tools):
        return Ending("failed", "the model seems to call a tool, but the syntax is unknown", CallCounts(failed=1))
    is_cut = any(decision.finish_reason == "length" for decision in record.decisions.values())
    return Ending("text", "the model only talked" + ", until it was cut off at the token limit" * is_cut)
