"""One reply, put through the proxy's own code."""

from typing import NamedTuple

from callmend.adapters.wire.jsontext import Json, dig, object_in
from callmend.adapters.wire.messages import name_of
from callmend.bench.replay.labels import fault_in
from callmend.bench.traces import TraceReply
from callmend.parsers import ENGINE, Call, Refusal
from callmend.turn.gate import decide
from callmend.turn.values import Decision, Request
from callmend.turn.values.policy import Policy


class Outcome(NamedTuple):
    """`calls` are all that the client would get, and `fault` is what the reply's label finds wrong."""

    repaired: Decision
    calls: list[Json]
    fault: str
    salvaged: list[Call]

    @property
    def verdicts(self) -> list[Call | Refusal]:
        return [*self.repaired.calls, *self.repaired.refusals]


def outcome_of(reply: TraceReply, policy: Policy) -> Outcome:
    repaired = decide(Request(reply.request, policy, reply.habit), reply.raw, reply.is_second_chance)
    calls = running = [{"name": call.name, "arguments": call.arguments} for call in repaired.calls]
    if len(repaired.tool_calls) != len(running):
        calls = [{"name": name_of(call), "arguments": _arguments(call)} for call in repaired.tool_calls]
    fault = fault_in(reply.label, reply.raw.content, repaired.content, calls) if reply.label else ""
    if fault and calls is not running:  # a label may leave out an engine's call that reaches the client but cannot run
        fault = fault_in(reply.label, reply.raw.content, repaired.content, running) and fault
    return Outcome(repaired, calls, fault, [call for call in repaired.calls if call.rule != ENGINE])


def _arguments(call: Json) -> Json:
    arguments = dig(call, "function", "arguments")
    parsed = object_in(arguments)
    return arguments if parsed is None else parsed
