"""Second chances, as a pure policy: given what came back, the next request or none.

A second chance never replaces text that the client may have. It adds calls, or an answer where there was none.
"""

import re
from collections.abc import Generator
from dataclasses import dataclass, replace

from callmend.adapters.ask import Ask
from callmend.adapters.calls import as_text
from callmend.adapters.faults import Fault, Finding, answer_in, find_fault
from callmend.adapters.history import name_of
from callmend.adapters.jsontext import Json, dig, without
from callmend.adapters.mending import Mended, Said, mend
from callmend.adapters.quirks import Quirk, Quirks
from callmend.adapters.reply import Reply

_FORCED_CALL_TOKENS = 4096  # under a schema, Ollama can write spaces for as long as it is let
_ONLY_TAGS = re.compile(r"(?:\s|<[^<>]*>)*+")
_ANSWERLESS = (Fault.THINKING, Fault.SWALLOWED, Fault.PARSER_ERROR)
_LOST = "Your reply did not arrive. Send one whole call, or answer in plain words."
_ADVICE = {
    Fault.SWALLOWED: _LOST,
    Fault.PARSER_ERROR: _LOST,
    Fault.BAD_CALL: "That call did not run: {detail}. Send the corrected call, or say so if no tool fits.",
    Fault.NO_CALL: "Answer with a call to one of these tools, and nothing else: {tools}.",
    Fault.REPEAT: "That call just failed twice with the same error. Do not send it again: try a different approach.",
    Fault.CLAIM: "No tool ran, because your reply held no call. Send the call now, and nothing else.",
}


@dataclass(frozen=True)
class Attempt:
    """A request to the engine, before it is prepared for the model's quirks."""

    body: Json
    quirks: Quirks = frozenset()
    reason: str | None = None


def second_chances(
    first: Reply, original: Finding, attempt: Attempt, on_ollama: bool
) -> Generator[Attempt, Reply, Mended | None]:
    """Yields requests and is sent their replies. Returns the choice that replaces the first, if one does."""
    finding: Finding | None = original
    reply, tried = first, set[Fault]()
    while finding:
        if rescued := _call_in_error(reply, finding):
            return _joined(original, first, rescued)
        if finding.fault in tried and finding.fault != Fault.BAD_CALL:
            return None
        tried.add(finding.fault)
        earlier, attempt = attempt, _retry(attempt, reply, finding, on_ollama)
        if (attempt.body, attempt.quirks) == (earlier.body, earlier.quirks):
            return None
        previous, reply = reply, (yield attempt)
        if finding.fault == Fault.NO_CALL and not any(mended.calls for mended in reply.mended.values()):
            # The engine may lack constrained decoding, or the rules may not take a call without a marker.
            reply = yield replace(attempt, body=_advised(earlier.body, previous, finding), quirks=earlier.quirks)
        finding = find_fault(reply)
        if not finding and not reply.failure and (judged := reply.judged()):
            return _joined(original, first, judged[1])
    return None


def _retry(attempt: Attempt, reply: Reply, finding: Finding, on_ollama: bool) -> Attempt:
    wire, ask, body = reply.wire, reply.ask, attempt.body
    unparsed = attempt.quirks | {Quirk.NO_TOOLS}  # with tools in the prompt, the engine's parser leaves the text alone
    match finding.fault:
        case Fault.THINKING:
            return Attempt(wire.without_thinking(body, on_ollama), attempt.quirks, finding.fault)
        case Fault.SWALLOWED | Fault.PARSER_ERROR if Quirk.NO_TOOLS not in attempt.quirks:
            return Attempt(body, unparsed, finding.fault)
        case Fault.NO_CALL:
            # Ollama applies a schema only after the thinking, and not at all if the model skips it.
            body = wire.without_thinking(_advised(body, reply, finding), on_ollama)
            return Attempt(wire.constrained(body, _call_schema(ask), _FORCED_CALL_TOKENS), unparsed, finding.fault)
        case _:
            return Attempt(_advised(body, reply, finding), attempt.quirks, finding.fault)


def _advised(body: Json, reply: Reply, finding: Finding) -> Json:
    """The conversation, with the failed reply as text and our advice after it."""
    said, *_ = reply.said.values()
    calls = map(as_text, said.tool_calls)
    tools = ", ".join(map(name_of, reply.ask.allowed_tools()))
    turns = [
        {"role": "assistant", "content": "\n".join([answer_in(said.content), *calls]).strip() or "..."},
        {"role": "user", "content": _ADVICE[finding.fault].format(detail=finding.detail.rstrip("."), tools=tools)},
    ]
    return body | {"messages": [*(body.get("messages") or ()), *turns]}


def _call_schema(ask: Ask) -> Json:
    """A schema that admits any allowed call. Definitions move to the root, where references look for them."""
    shapes, shared = [], dict[str, Json]()
    for tool in ask.allowed_tools():
        parameters = dig(tool, "function", "parameters")
        parameters = parameters if parameters and isinstance(parameters, dict) else {"type": "object"}
        for key in ("$defs", "definitions"):
            if isinstance(parameters.get(key), dict):
                shared.setdefault(key, {}).update(parameters[key])
        properties = {"name": {"const": name_of(tool)}, "arguments": without(parameters, "$schema", *shared)}
        shapes.append(
            {"type": "object", "properties": properties, "required": list(properties), "additionalProperties": False}
        )
    return {"anyOf": shapes} | shared


def _call_in_error(reply: Reply, finding: Finding) -> Mended | None:
    """The prose before it may show it to be a quotation. We cannot know why it ends, so nothing unfinished counts."""
    if not (reply.failure and reply.failure.model_output):
        return None
    rescued = mend(
        reply.ask.body, Said(finding.kept + reply.failure.model_output, finish_reason="length"), reply.ask.policy
    )
    return replace(rescued, content=rescued.content[len(finding.kept) :]) if rescued.calls else None


def _joined(original: Finding, first: Reply, later: Mended) -> Mended | None:
    """The first reply's prose, with what a later one adds to it."""
    if later.calls and any(map(first.ask.context.echoes, later.calls)):
        return None
    refusals = tuple(refusal for mended in (*first.mended.values(), later) for refusal in mended.refusals)
    if original.fault in _ANSWERLESS and not answer_in(original.kept):
        is_open = "<think>" in original.kept and "</think>" not in original.kept
        content = original.kept + ("\n</think>\n\n" if is_open else "") + later.content
        is_empty = not later.calls and _ONLY_TAGS.fullmatch(answer_in(later.content))
        return None if is_empty else replace(later, content=content, refusals=refusals)
    return replace(later, content=original.kept, refusals=refusals) if later.calls else None
