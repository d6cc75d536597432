"""Small changes to a request's fields. Each gives back the same object where it has nothing to change."""

import re

from callmend.adapters.wire import EngineApi
from callmend.adapters.wire.calls import well_formed_id, with_function
from callmend.adapters.wire.jsontext import Json, dig, dumps, holds_object, object_in, objects, without
from callmend.adapters.wire.messages import name_of, reasoning_in
from callmend.parsers import Call, fit_call
from callmend.turn.request.schemas import portable
from callmend.turn.values import Request

_REFERENCE = re.compile(rb'"(?:\$ref|allOf|oneOf)":')
_JSON_MODE = {"type": "json_object"}


def changed(body: Json, **fields: Json) -> Json:
    return body if all(body.get(key) == value for key, value in fields.items()) else body | fields


def dropping(body: Json, *keys: str) -> Json:
    return without(body, *keys) if body.keys() & keys else body


def with_messages(body: Json, messages: list[Json]) -> Json:
    return body if messages == objects(body.get("messages")) else body | {"messages": messages}


def with_plain_schemas(api: EngineApi, body: Json) -> Json:
    """Cut down the tools' schemas. Calls are still checked against the full ones, and a format is never loosened."""

    def plain(tool: Json) -> Json:
        if not isinstance(tool.get("function"), dict):
            return tool
        schema = {"properties": {}} | portable(tool["function"].get("parameters"), unions=False) | {"type": "object"}
        return tool | {"function": without(tool["function"], "strict") | {"parameters": schema}}

    if tools := objects(body.get("tools")):
        body = changed(body, tools=list(map(plain, tools)))
    # LM Studio has no JSON mode, but takes a schema that says the same.
    return api.constrained(body, {"type": "object"}) if dig(body, "response_format") == _JSON_MODE else body


def with_references_written_out(body: Json) -> Json:
    """Write out each `$ref`, `allOf` and `oneOf` in the tools' schemas, since Ollama shows the model `{}` for them."""

    def whole(tool: Json) -> Json:
        schema = dig(tool, "function", "parameters")
        if not _REFERENCE.search(dumps(schema)):
            return tool
        schema = portable(schema)
        return tool | {"function": tool["function"] | {"parameters": schema}} if "properties" in schema else tool

    tools = body.get("tools")
    has_references = objects(tools) and _REFERENCE.search(dumps(tools))
    return changed(body, tools=list(map(whole, tools))) if has_references else body


def with_reasoning_under(field: str, body: Json) -> Json:
    """Copy past reasoning to this field, since some engines read it only under the name that they gave it."""

    def named(message: Json) -> Json:
        reasoning = message.get("role") == "assistant" and not message.get(field) and reasoning_in(message)
        return message | {field: reasoning} if reasoning else message

    return with_messages(body, list(map(named, objects(body.get("messages")))))


def without_named_choice(request: Request, body: Json) -> Json:
    """Say the same as a `tool_choice` that names tools, by offering only those."""
    if not isinstance(body.get("tool_choice"), dict):
        return body
    return body | {"tools": request.allowed_tools(), "tool_choice": "required" if request.must_call else "auto"}


def with_valid_arguments(api: EngineApi, request: Request, body: Json) -> Json:
    """Mend the arguments of past calls. One that is broken makes an engine refuse every later turn."""

    def is_valid(call: Json) -> bool:
        function = call.get("function")
        written = function.get("arguments") if isinstance(function, dict) else None
        if not isinstance(written, api.arguments_type):
            return "function" not in call
        return not isinstance(written, str) or holds_object(written)

    def mended(call: Json) -> Json:
        if is_valid(call):
            return call
        written = dig(call, "function", "arguments")
        arguments = object_in(written)
        if arguments is None:
            verdict = fit_call(name_of(call), written or "", request.context)
            arguments = verdict.arguments if isinstance(verdict, Call) else {}
        return with_function(call, arguments=api.past_arguments(arguments))

    def with_mended_calls(message: Json) -> Json:
        calls = objects(message.get("tool_calls"))
        return message | {"tool_calls": list(map(mended, calls))} if calls else message

    has_clients_messages = body.get("messages") is request.body.get("messages")
    if has_clients_messages and all(is_valid(call.entry) for call in request.conversation.calls):
        return body
    return with_messages(body, list(map(with_mended_calls, objects(body.get("messages")))))


def with_short_ids(body: Json) -> Json:
    """Replace each id of a call by nine letters and digits, which are always the same for the same id."""

    def shortened(message: Json) -> Json:
        if calls := objects(message.get("tool_calls")):
            return message | {"tool_calls": [call | {"id": well_formed_id(str(call.get("id")))} for call in calls]}
        if message.get("role") == "tool":
            return message | {"tool_call_id": well_formed_id(str(message.get("tool_call_id")))}
        return message

    return with_messages(body, list(map(shortened, objects(body.get("messages")))))
