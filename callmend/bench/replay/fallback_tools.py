"""Tools for replies whose trace has none: from the user's file, or else assumed from the traces themselves."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import cached_property

from callmend.adapters.history import name_of
from callmend.adapters.jsontext import Json
from callmend.adapters.policy import Policy
from callmend.adapters.response.repair import RawChoice, repair
from callmend.bench.traces import Reading, TraceReply, Traces
from callmend.parsers import Call, Context, Reason, fit_call

ENVELOPE = re.compile(
    r"""["'](?:name|tool|tool_name|function|function_name|action)["']\s*:\s*["']([A-Za-z_][\w.-]*)["']\s*,\s*"""
    r"""["'](?:arguments|parameters|args|params|input|tool_input|action_input)["']\s*:"""
)
_FLAT_ENVELOPE = re.compile(r"""\{\s*["'](?:tool|tool_name|function_name)["']\s*:\s*["']([\w.-]+)["']""")
_OPENING_CALL = re.compile(r"\A\s*(?:```\w*\s*|`)?\[?([\w.-]+)\(\s*\w+\s*=")
_NAME = re.compile(r"[A-Za-z_][\w.-]{0,127}")
_MOST_NAMES = 500
_NO_TOOL = "callmend_no_such_tool"  # a reply is scanned only if some tool is offered


class FallbackTools:
    """`policies` read the envelopes in the text, beside the built-in rules."""

    def __init__(self, traces: Traces, given: list[Json] | None, policies: Sequence[Policy]) -> None:
        self._traces, self._given = traces, given
        self._policies = {policy.rules.names: Policy(policy.rules) for policy in (Policy(), *policies)}.values()
        self.sources: Counter[str] = Counter()
        self.assumed: list[str] = []

    def equip(self, reply: TraceReply) -> None:
        source = "trace" if "tools" in reply.request else "file" if self._given else "assumed"
        self.sources[source] += 1
        if source != "trace":
            reply.request = reply.request | {"tools": self._given or self._inferred}

    def figures(self) -> dict[str, Json]:
        return {"replies_by_source": dict(self.sources), "assumed": self.assumed}

    @cached_property
    def _inferred(self) -> list[Json]:
        """A pass of its own over all the traces, so that a model that never made a call gains from one that did."""
        known: set[str] = set()
        written: set[str] = set()
        for reply in self._traces.replies(Reading()):
            if "tools" in reply.request:
                continue
            if len(known) < _MOST_NAMES:
                ran = map(name_of, (*reply.ran, *reply.raw.tool_calls))
                known.update(filter(_NAME.fullmatch, (*ran, *reply.offered, *reply.expected_tools)))
            if len(written) < _MOST_NAMES:
                written.update(list(self._written_names(reply, written)))
        context = Context(list(map(_tool, sorted(known))))
        # A name that the parser would resolve to a known one is that tool, misspelt.
        self.assumed = sorted(known | {name for name in written if not isinstance(fit_call(name, {}, context), Call)})
        return list(map(_tool, self.assumed or [_NO_TOOL]))

    def _written_names(self, reply: TraceReply, seen: set[str]) -> Iterator[str]:
        """Names in envelopes that would be calls, if only such a tool were offered."""
        text = reply.raw.content.strip().removeprefix("<think>") or reply.raw.reasoning
        shaped = [name for shape in (ENVELOPE, _FLAT_ENVELOPE, _OPENING_CALL) for name in shape.findall(text)]
        for policy in self._policies:
            refusals = repair({"tools": [_tool(_NO_TOOL)]}, RawChoice(text), policy).refusals
            names = shaped + [r.name for r in refusals if r.attempt and r.reason == Reason.UNKNOWN_TOOL]
            if tools := [_tool(name) for name in dict.fromkeys(names) if name not in seen and _NAME.fullmatch(name)]:
                yield from (call.name for call in repair(reply.request | {"tools": tools}, reply.raw, policy).calls)


def _tool(name: str) -> Json:
    schema = {"type": "object", "additionalProperties": True}
    return {"type": "function", "function": {"name": name, "parameters": schema}}
