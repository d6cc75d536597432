"""One reply, put through the proxy's own code."""

from typing import NamedTuple

from callmend.adapters.history import name_of
from callmend.adapters.jsontext import Json, dig, object_in
from callmend.adapters.mending import Mended, mend
from callmend.adapters.policy import Policy
from callmend.bench.labels import fault_in
from callmend.bench.traces import Reply
from callmend.parsers import ENGINE, Call, Refusal


class Outcome(NamedTuple):
    """`calls` are all that the client would get, and `fault` is what the reply's label finds wrong."""

    mended: Mended
    calls: list[Json]
    fault: str

    @property
    def salvaged(self) -> list[Call]:
        return [call for call in self.mended.calls if call.rule != ENGINE]

    @property
    def verdicts(self) -> list[Call | Refusal]:
        return [*self.mended.calls, *self.mended.refusals]


def outcome_of(reply: Reply, policy: Policy) -> Outcome:
    mended = mend(reply.request, reply.said, policy)
    calls = [{"name": name_of(call), "arguments": _arguments(call)} for call in mended.tool_calls]
    fault = fault_in(reply.label, reply.said.content, mended.content, calls) if reply.label else ""
    return Outcome(mended, calls, fault)


def _arguments(call: Json) -> Json:
    arguments = dig(call, "function", "arguments")
    parsed = object_in(arguments)
    return arguments if parsed is None else parsed
