"""One reply, put through the proxy's own code."""

from typing import NamedTuple

from callmend.adapters.wire.jsontext import Json, dig, object_in
from callmend.adapters.wire.messages import name_of
from callmend.bench.replay.labels import fault_in
from callmend.bench.traces import TraceReply
from callmend.parsers import ENGINE, Call, Refusal
from callmend.turn.gate import decide
from callmend.turn.outcome import Circumstances, Outcome, failed_calls, outcome_of
from callmend.turn.values import Decision, Output, Request
from callmend.turn.values.policy import Policy

_ENGINE_ERROR = Circumstances(error="the engine answered with an error")


class Replayed(NamedTuple):
    """What today's rules and settings make of a reply."""

    request: Request
    decision: Decision  # on this reply alone
    delivered: Decision  # what the client gets in the end, which in a recording a second chance may have changed
    outcome: Outcome
    calls: list[Json]  # the `name` and `arguments` of each call that `decision` sends, whether or not it fits
    fault: str  # what the reply's label finds wrong
    salvaged: list[Call]  # the calls that were read from text

    @property
    def verdicts(self) -> list[Call | Refusal]:
        return [*self.decision.calls, *self.decision.refusals]


def replay_reply(reply: TraceReply, policy: Policy) -> Replayed:
    request = request_of(reply, policy)
    decision = decide(request, reply.raw)
    (delivered,), outcome = _ending(reply, request, [reply.raw], [decision])

    fitting = named_calls(decision)
    calls = fitting
    if len(decision.delivered) != len(fitting):
        calls = [{"name": name_of(call), "arguments": _arguments(call)} for call in decision.tool_calls]
    fault = fault_in(reply.label, reply.raw.content, decision.content, calls) if reply.label else ""
    # A label may leave out a call that reaches the client but cannot run.
    if fault and calls is not fitting and not fault_in(reply.label, reply.raw.content, decision.content, fitting):
        fault = ""
    salvaged = [call for call in decision.calls if call.rule != ENGINE]
    return Replayed(request, decision, delivered, outcome, calls, fault, salvaged)


def request_of(reply: TraceReply, policy: Policy) -> Request:
    request = Request(reply.body, policy, reply.habit, known_conversation=reply.conversation())
    if reply.recorded:
        request.takes_broken_arguments = reply.recorded.takes_broken_arguments
    return request


def named_calls(decision: Decision) -> list[Json]:
    return [{"name": call.name, "arguments": call.arguments} for call in decision.calls]


def turn_outcome(reply: TraceReply, replayed: Replayed) -> Outcome:
    """Return the outcome of the reply's whole turn, which is its own unless the client asked for several choices."""
    if reply.recorded is None or len(reply.recorded.outputs) == 1:
        return replayed.outcome
    outputs = reply.recorded.outputs
    decisions = [decide(replayed.request, output) for output in outputs]
    return _ending(reply, replayed.request, outputs, decisions)[1]


def _ending(
    reply: TraceReply, request: Request, outputs: list[Output], decisions: list[Decision]
) -> tuple[list[Decision], Outcome]:
    """Return what the client gets for the reply, or for all the choices of its turn, and the outcome."""
    recorded = reply.recorded
    is_silent = not (reply.raw.content.strip() or reply.raw.tool_calls or reply.ran)
    # Beside an answer, a harness's `error` is often only its verdict on that answer.
    circumstances = _ENGINE_ERROR if reply.error and is_silent else Circumstances()
    if recorded and (recorded.decisions or not reply.error):
        circumstances = recorded.circumstances
    if recorded and recorded.was_asked_again and recorded.decision:
        has_every_call = all(len(each.calls) >= max(len(recorded.decision.calls), 1) for each in decisions)
        if has_every_call and not failed_calls(decisions):  # today, it needs no second chance
            circumstances = circumstances._replace(second_chance="")
        else:  # the model cannot be asked again here, so what came of that stands
            decisions = recorded.decisions if len(outputs) > 1 else [recorded.decision]
    return decisions, outcome_of(request, outputs, decisions, circumstances)


def _arguments(call: Json) -> Json:
    arguments = dig(call, "function", "arguments")
    parsed = object_in(arguments)
    return arguments if parsed is None else parsed
