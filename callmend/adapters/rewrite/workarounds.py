"""What a model's template cannot take, and the request that it can. A healthy request comes back as it is."""

import re
from dataclasses import dataclass
from enum import StrEnum

from callmend.adapters.calls import well_formed_id, with_function
from callmend.adapters.engine_apis import EngineApi, Failure
from callmend.adapters.history import name_of, with_one_system_message
from callmend.adapters.jsontext import Json, dig, object_in, objects, without
from callmend.adapters.request import ChatRequest
from callmend.adapters.rewrite.prompt import with_our_stops, with_tools_in_prompt
from callmend.parsers import Call, fit_call


class Workaround(StrEnum):
    NO_TOOLS = "no-tools"
    ONE_SYSTEM_MESSAGE = "one-system-message"
    SHORT_IDS = "short-ids"
    NO_EFFORT = "no-effort"
    NO_NAMED_CHOICE = "no-named-choice"


Workarounds = frozenset[Workaround]


@dataclass(frozen=True)
class Attempt:
    """A request to the engine, before its workarounds are applied. `reason` is why it is not the turn's first."""

    body: Json
    workarounds: Workarounds = frozenset()
    reason: str | None = None

    @property
    def tools_mode(self) -> str:
        return "prompt" if Workaround.NO_TOOLS in self.workarounds else "native"


# An engine may refuse one effort and take another, so that refusal says nothing about the next request.
OF_ONE_REQUEST = Workarounds({Workaround.NO_EFFORT})

_REFUSALS = {
    Workaround.NO_TOOLS: r"does not support tools|--enable-auto-tool-choice|requires --(?:tool-call-parser|jinja)",
    Workaround.ONE_SYSTEM_MESSAGE: r"system (?:message|prompt|role)s? must (?:be|come) "
    r"(?:at the beginning|first|the first)|unexpected (?:message )?role[ .]*(?:'(?:system|developer)'|$)",
    Workaround.SHORT_IDS: r"tool call ids? .{0,200}length (?:of )?9",
    Workaround.NO_EFFORT: r"does not support thinking|invalid reasoning value|reasoning_effort",
    Workaround.NO_NAMED_CHOICE: r"invalid tool_choice type",
}


def refused_for(failure: Failure | None, request: ChatRequest) -> Workarounds:
    """The workarounds that an engine's error calls for."""
    if not failure or not failure.raw or failure.model_output:
        return Workarounds()
    found = {
        workaround for workaround, pattern in _REFUSALS.items() if re.search(pattern, failure.message, re.IGNORECASE)
    }
    return Workarounds(found - {Workaround.NO_TOOLS} if request.policy.tools == "native" else found)


def prepared(
    api: EngineApi, request: ChatRequest, body: Json, workarounds: Workarounds, model_stops: list[str] | None
) -> Json:
    """`body` is that of `request`, or a second chance's version. `model_stops` is None where they are not known."""
    body = _with_valid_arguments(api, request, body)
    if Workaround.NO_EFFORT in workarounds and "reasoning_effort" in body:
        body = without(body, "reasoning_effort")
    if Workaround.NO_TOOLS in workarounds and request.tools:
        body = with_tools_in_prompt(body, request)
        return body if model_stops is None else with_our_stops(api, request, body, model_stops)
    if Workaround.NO_NAMED_CHOICE in workarounds and isinstance(body.get("tool_choice"), dict):
        body = body | {"tools": request.allowed_tools(), "tool_choice": "required" if request.must_call else "auto"}
    if Workaround.ONE_SYSTEM_MESSAGE in workarounds:
        body = _with_messages(body, with_one_system_message(body.get("messages")))
    if Workaround.SHORT_IDS in workarounds:
        body = _with_messages(body, [_with_short_ids(message) for message in objects(body.get("messages"))])
    return body


def _with_messages(body: Json, messages: list[Json]) -> Json:
    return body if messages == objects(body.get("messages")) else body | {"messages": messages}


def _with_valid_arguments(api: EngineApi, request: ChatRequest, body: Json) -> Json:
    """One past call with broken arguments makes an engine refuse every later turn of the conversation."""

    def valid(call: Json) -> Json:
        written = dig(call, "function", "arguments")
        arguments = object_in(written)
        if "function" not in call or (arguments is not None and isinstance(written, api.arguments_type)):
            return call
        if arguments is None:
            verdict = fit_call(name_of(call), written or "", request.context)
            arguments = verdict.arguments if isinstance(verdict, Call) else {}
        return with_function(call, arguments=api.past_arguments(arguments))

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
