"""The ways to ask again. For each fault, the first strategy that answers it and changes the request is used."""

from collections.abc import Callable
from dataclasses import dataclass, replace

from callmend.adapters.calls import as_text
from callmend.adapters.engine_apis.profiles import EngineProfile
from callmend.adapters.history import name_of
from callmend.adapters.jsontext import Json, dig, without
from callmend.adapters.request import ChatRequest
from callmend.adapters.response.reply import EngineReply
from callmend.adapters.retry.faults import Fault, Finding
from callmend.adapters.rewrite.workarounds import Attempt, Workaround
from callmend.parsers import answer_in

_FORCED_CALL_TOKENS = 4096  # under a schema, Ollama can write spaces for as long as it is let


@dataclass(frozen=True)
class Setback:
    """An attempt, its reply, and what is wrong with that."""

    attempt: Attempt
    reply: EngineReply
    finding: Finding
    engine: EngineProfile


Change = Callable[[Attempt, Setback], Attempt]


@dataclass(frozen=True)
class Strategy:
    """`fallback` is tried in place of `changes` if those bring no call."""

    faults: tuple[Fault, ...]
    changes: tuple[Change, ...]
    fallback: tuple[Change, ...] = ()
    repeats: bool = False


def changed(setback: Setback, changes: tuple[Change, ...]) -> Attempt:
    attempt = setback.attempt
    for change in changes:
        attempt = change(attempt, setback)
    return attempt


def _without_thinking(attempt: Attempt, setback: Setback) -> Attempt:
    api = setback.reply.api
    return replace(attempt, body=api.without_thinking(attempt.body, setback.engine.without_thinking))


def _with_tools_in_prompt(attempt: Attempt, setback: Setback) -> Attempt:
    """The engine's parser then leaves the text alone."""
    return replace(attempt, workarounds=attempt.workarounds | {Workaround.NO_TOOLS})


def _forced_to_call(attempt: Attempt, setback: Setback) -> Attempt:
    schema = _call_schema(setback.reply.request)
    return replace(attempt, body=setback.reply.api.constrained(attempt.body, schema, _FORCED_CALL_TOKENS))


def _told(advice: str) -> Change:
    """The conversation goes on with the failed reply as text, and our advice after it."""

    def change(attempt: Attempt, setback: Setback) -> Attempt:
        raw, *_ = setback.reply.raw.values()
        written = "\n".join([answer_in(raw.content), *map(as_text, raw.tool_calls)]).strip()
        tools = ", ".join(map(name_of, setback.reply.request.allowed_tools()))
        turns = [
            {"role": "assistant", "content": written or "..."},
            {"role": "user", "content": advice.format(detail=setback.finding.detail.rstrip("."), tools=tools)},
        ]
        return replace(attempt, body=attempt.body | {"messages": [*(attempt.body.get("messages") or ()), *turns]})

    return change


def _call_schema(request: ChatRequest) -> Json:
    """A schema that admits any allowed call. Definitions move to the root, where references look for them."""
    shapes, shared = [], dict[str, Json]()
    for tool in request.allowed_tools():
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


_LOST = (Fault.SWALLOWED, Fault.PARSER_ERROR)
_DEMAND = _told("Answer with a call to one of these tools, and nothing else: {tools}.")

STRATEGIES = (
    Strategy((Fault.THINKING,), (_without_thinking,)),
    Strategy(_LOST, (_with_tools_in_prompt,)),
    Strategy(_LOST, (_told("Your reply did not arrive. Send one whole call, or answer in plain words."),)),
    Strategy(
        (Fault.BAD_CALL,),
        (_told("That call did not run: {detail}. Send the corrected call, or say so if no tool fits."),),
        repeats=True,
    ),
    # Ollama applies a schema only after the thinking, and not at all if the model skips it.
    Strategy((Fault.NO_CALL,), (_DEMAND, _without_thinking, _forced_to_call, _with_tools_in_prompt), (_DEMAND,)),
    Strategy(
        (Fault.REPEAT,),
        (_told("That call just failed twice with the same error. Do not send it again: try a different approach."),),
    ),
    Strategy(
        (Fault.CLAIM,), (_told("No tool ran, because your reply held no call. Send the call now, and nothing else."),)
    ),
)
