"""Small changes to a request's fields. Each gives back the same object where it has nothing to change."""

from callmend.adapters.calls import well_formed_id, with_function
from callmend.adapters.engine_apis import EngineApi
from callmend.adapters.history import name_of
from callmend.adapters.jsontext import Json, dig, object_in, objects, without
from callmend.adapters.request import ChatRequest
from callmend.adapters.rewrite.schemas import portable
from callmend.parsers import Call, fit_call

# What every engine of its API knows, and what shapes the output so that a client would miss it.
_ESSENTIALS = {
    *("model", "messages", "tools", "tool_choice", "stream", "stream_options", "n", "stop", "seed", "temperature"),
    *("top_p", "frequency_penalty", "presence_penalty", "max_tokens", "max_completion_tokens", "reasoning_effort"),
    *("response_format", "logit_bias", "logprobs", "top_logprobs", "grammar", "json_schema", "structured_outputs"),
    *("options", "format", "think", "keep_alive", "truncate", "shift"),
}


def changed(body: Json, **fields: Json) -> Json:
    return body if all(body.get(key) == value for key, value in fields.items()) else body | fields


def dropping(body: Json, *keys: str) -> Json:
    return without(body, *keys) if body.keys() & keys else body


def without_extras(body: Json) -> Json:
    return dropping(body, *(body.keys() - _ESSENTIALS))


def with_messages(body: Json, messages: list[Json]) -> Json:
    return body if messages == objects(body.get("messages")) else body | {"messages": messages}


def with_plain_schemas(api: EngineApi, body: Json) -> Json:
    def plain(tool: Json) -> Json:
        if not (parameters := dig(tool, "function", "parameters")):
            return tool
        function = without(tool["function"], "strict")
        return tool | {"function": function | {"parameters": portable(parameters, unions=False) | {"type": "object"}}}

    if tools := objects(body.get("tools")):
        body = changed(body, tools=list(map(plain, tools)))
    shape = api.format(body)
    return api.constrained(body, portable(shape)) if shape and portable(shape) != shape else body


def without_named_choice(request: ChatRequest, body: Json) -> Json:
    if not isinstance(body.get("tool_choice"), dict):
        return body
    return body | {"tools": request.allowed_tools(), "tool_choice": "required" if request.must_call else "auto"}


def with_valid_arguments(api: EngineApi, request: ChatRequest, body: Json) -> Json:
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

    return with_messages(body, list(map(with_valid_calls, objects(body.get("messages")))))


def with_short_ids(body: Json) -> Json:
    def shortened(message: Json) -> Json:
        if calls := objects(message.get("tool_calls")):
            return message | {"tool_calls": [call | {"id": well_formed_id(str(call.get("id")))} for call in calls]}
        if message.get("role") == "tool":
            return message | {"tool_call_id": well_formed_id(str(message.get("tool_call_id")))}
        return message

    return with_messages(body, list(map(shortened, objects(body.get("messages")))))
