"""A first scanner: JSON envelopes, bare or in tags."""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass

from .results import Call, Json, Reason, Refusal, Result
from .rules import Rules

_START = re.compile(r"[{<`]")
_CALL = re.compile(r"(<\w*call>|```\w*)?\s*(?=\{)")
_CLOSE = re.compile(r"\s*(</\w*call>|```)?\s*")


@dataclass
class Context:
    tools: Json
    messages: Json = ()
    rules: Rules | None = None
    marked_only: Sequence[str] = ()
    max_held: int = 8_000_000

    def echoes(self, call: Call) -> bool:
        return any(m.get("role") == "tool" and call.name in str(m.get("content")) for m in self.messages)


def fit_call(name: str, arguments: Json, context: Context, cut: bool = False) -> Call | Refusal:
    if name not in [tool.get("function", tool).get("name") for tool in context.tools]:
        return Refusal(name, "engine", Reason.UNKNOWN_TOOL, f"There is no tool named {name}.", attempt=True)
    try:
        return Call(name, json.loads(arguments) if isinstance(arguments, str) else arguments, "engine")
    except ValueError as error:
        return Refusal(name, "engine", Reason.CUT_OFF if cut else Reason.MALFORMED, str(error), attempt=not cut)


class Scanner:
    def __init__(self, context: Context) -> None:
        self._context, self._sent, self._held = context, "", ""

    def feed(self, text: str) -> str:
        found = _START.search(text)
        at = 0 if self._held else found.start() if found else len(text)
        self._sent += text[:at]
        self._held += text[at:]
        return text[:at]

    def finish(self, finish_reason: str = "stop", reasoning: str = "") -> Result:
        held, at, calls, base = self._held, 0, [], len(self._sent)
        while (opened := _CALL.match(held, at)) is not None:
            try:
                found, end = json.JSONDecoder().raw_decode(held, opened.end())
                call = fit_call(found["name"], found["arguments"], self._context)
            except (ValueError, KeyError):
                break
            closed = _CLOSE.match(held, end)
            span = (base + at, base + (closed.end() if closed else end))
            if isinstance(call, Refusal):
                refusal = Refusal(call.name, "json", call.reason, call.detail, span, True)
                return Result(self._sent + held, refusals=(refusal,), tail=held)
            calls.append(Call(call.name, call.arguments, "json", (), span))
            at = span[1] - base
        if calls:
            return Result(self._sent, tuple(calls), dropped=held[at:])
        return Result(self._sent + held, tail=held)
