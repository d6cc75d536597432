"""What a model's template cannot take, and the request that it can. A healthy request comes back as it is."""

import re
from enum import StrEnum

from callmend.adapters.ask import Ask
from callmend.adapters.calls import well_formed_id, with_function
from callmend.adapters.history import name_of, with_one_system_message
from callmend.adapters.jsontext import Json, dig, object_in, objects, without
from callmend.adapters.prompt import with_our_stops, with_tools_in_prompt
from callmend.adapters.wires import Failure, Wire
from callmend.parsers import Call, fit_call


class Quirk(StrEnum):
    NO_TOOLS = "no-tools"
    ONE_SYSTEM_MESSAGE = "one-system-message"
    SHORT_IDS = "short-ids"
    NO_EFFORT = "no-effort"
    NO_NAMED_CHOICE = "no-named-choice"


Quirks = frozenset[Quirk]

# An engine may refuse one effort and take another, so that refusal says nothing about the next request.
OF_ONE_REQUEST = Quirks({Quirk.NO_EFFORT})

_REFUSALS = {
    Quirk.NO_TOOLS: r"does not support tools|--enable-auto-tool-choice|requires --tool-call-parser|requires --jinja",
    Quirk.ONE_SYSTEM_MESSAGE: r"system (?:message|prompt|role)s? must (?:be|come) (?:at the beginning|first|the first)"
    r"|unexpected (?:message )?role[ .]*(?:'(?:system|developer)'|$)",
    Quirk.SHORT_IDS: r"tool call ids? .{0,200}length (?:of )?9",
    Quirk.NO_EFFORT: r"does not support thinking|invalid reasoning value|reasoning_effort",
    Quirk.NO_NAMED_CHOICE: r"invalid tool_choice type",
}


def refused_for(failure: Failure | None, ask: Ask) -> Quirks:
    """The quirks that an engine's error reveals, and that we may work around."""
    if not failure or not failure.raw or failure.model_output:
        return Quirks()
    found = {quirk for quirk, pattern in _REFUSALS.items() if re.search(pattern, failure.message, re.IGNORECASE)}
    return Quirks(found - {Quirk.NO_TOOLS} if ask.policy.tools == "native" else found)


def prepared(wire: Wire, ask: Ask, body: Json, quirks: Quirks, model_stops: list[str] | None) -> Json:
    """`body` is the request of `ask`, or a second chance's version. `model_stops` is None where they are not known."""
    body = _with_valid_arguments(wire, ask, body)
    if Quirk.NO_EFFORT in quirks and "reasoning_effort" in body:
        body = without(body, "reasoning_effort")
    if Quirk.NO_TOOLS in quirks and ask.tools:
        body = with_tools_in_prompt(body, ask)
        return body if model_stops is None else with_our_stops(wire, ask, body, model_stops)
    if Quirk.NO_NAMED_CHOICE in quirks and isinstance(body.get("tool_choice"), dict):
        body = body | {"tools": ask.allowed_tools(), "tool_choice": "required" if ask.must_call else "auto"}
    if Quirk.ONE_SYSTEM_MESSAGE in quirks:
        body = _with_messages(body, with_one_system_message(body.get("messages")))
    if Quirk.SHORT_IDS in quirks:
        body = _with_messages(body, [_with_short_ids(message) for message in objects(body.get("messages"))])
    return body


def _with_messages(body: Json, messages: list[Json]) -> Json:
    return body if messages == objects(body.get("messages")) else body | {"messages": messages}


def _with_valid_arguments(wire: Wire, ask: Ask, body: Json) -> Json:
    """One past call with broken arguments makes an engine refuse every later turn of the conversation."""

    def valid(call: Json) -> Json:
        written = dig(call, "function", "arguments")
        arguments = object_in(written)
        if "function" not in call or (arguments is not None and isinstance(written, wire.arguments_type)):
            return call
        if arguments is None:
            verdict = fit_call(name_of(call), written or "", ask.context)
            arguments = verdict.arguments if isinstance(verdict, Call) else {}
        return with_function(call, arguments=wire.past_arguments(arguments))

    def with_valid_calls(message: Json) -> Json:
        calls = objects(message["tool_calls"]) if "tool_calls" in message else None
        return message | {"tool_calls": list(map(valid, calls))} if calls else message

    return _with_messages(body, list(map(with_valid_calls, objects(body.get("messages")))))


def _with_short_ids(message: Json) -> Json:
    if calls := objects(message.get("tool_calls")):
        return message | {"tool_calls": [call | {"id": well_formed_id(str(call.get("id")))} for call in calls]}
    if message.get("role") == "tool":
        return message | {"tool_call_id": well_formed_id(str(message.get("tool_call_id")))}
    return message
