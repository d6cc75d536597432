"""A Responses request, as a Chat Completions one."""

from callmend.adapters.clients import hub
from callmend.adapters.clients.responses_tools import FlatTools, flat_name, past_call
from callmend.adapters.wire import Failure
from callmend.adapters.wire.jsontext import Json, dig, without
from callmend.parsers import text_of

_OWN_FIELDS = (
    *("background", "client_metadata", "context_management", "conversation", "include", "input", "instructions"),
    *("max_output_tokens", "max_tool_calls", "metadata", "previous_response_id", "prompt", "prompt_cache_key"),
    *("prompt_cache_retention", "reasoning", "safety_identifier", "service_tier", "store", "stream_options", "text"),
    *("tool_choice", "tools", "parallel_tool_calls", "top_logprobs", "truncation"),
)
# What to do in place of each feature that callmend lacks.
_UNSUPPORTED = {
    "conversation": "Use previous_response_id, or send the whole history as input.",
    "background": "Leave it out, and stream the response if it takes long.",
    "prompt": "Send the prompt's text as instructions.",
}
_RESULT_ITEMS = (
    *("function_call_output", "custom_tool_call_output", "tool_search_output"),
    *("shell_call_output", "local_shell_call_output", "apply_patch_call_output"),
)


def input_items(body: Json) -> list[Json]:
    """Read the request's `input` as a list of items. It may also be the user's text alone."""
    items = body.get("input") or []
    return [{"role": "user", "content": items}] if isinstance(items, str) else list(items)


def to_chat(body: Json, items: list[Json], tools: FlatTools) -> Json:
    """Translate a request. `items` is its whole conversation, with whatever it refers to written out."""
    for field, advice in _UNSUPPORTED.items():
        if body.get(field):
            raise Failure(400, f"callmend does not support the field {field}. {advice}")
    chat = without(body, *_OWN_FIELDS) | {
        "messages": _messages(body.get("instructions"), items),
        "max_tokens": body.get("max_output_tokens"),
        "response_format": _response_format(dig(body, "text", "format")),
    }
    return hub.with_effort(chat | tools.chat_fields(body), dig(body, "reasoning", "effort"))


def _messages(instructions: Json, items: list[Json]) -> list[Json]:
    builder = hub.MessageBuilder()
    builder.say("system", _parts(instructions))
    answered = {item.get("call_id") for item in items if item.get("type") in _RESULT_ITEMS}
    waiting: dict[str, str] = {}  # by id, the names of the latest calls that no result refers to
    for item in items:
        kind = item.get("type", "message")
        if kind == "message":
            builder.say(item["role"], _parts(item.get("content")))
            if item["role"] == "user":
                waiting.clear()
        elif kind == "reasoning":
            builder.think(text_of(item.get("content")) or text_of(item.get("summary")))
        elif kind in _RESULT_ITEMS:
            _add_result(builder, item, waiting)
        elif call := past_call(item):
            name, arguments = call
            builder.call(item["call_id"], name, arguments)
            if item["call_id"] not in answered:
                waiting[item["call_id"]] = name
        elif kind.endswith("_output"):
            _add_result_without_call(builder, [hub.json_part(item)])
        elif kind != "additional_tools":
            builder.say("assistant" if kind.endswith("_call") else "user", [hub.json_part(item)])
    return builder.messages()


def _add_result(builder: hub.MessageBuilder, item: Json, waiting: dict[str, str]) -> None:
    """Add a tool's result. One without `call_id` answers the first waiting call that its name, if any, fits."""
    name = flat_name(item["name"], item.get("namespace")) if item.get("name") else None
    call_id = item.get("call_id")
    if not call_id:
        call_id = next((each for each in waiting if name in (None, waiting[each])), None)
        waiting.pop(call_id or "", None)
    if call_id:
        builder.result(call_id, _result_parts(item))
    else:
        _add_result_without_call(builder, _result_parts(item), name)


def _add_result_without_call(builder: hub.MessageBuilder, parts: list[Json], name: str | None = None) -> None:
    """Add a result in a user's turn, since templates refuse a tool's turn that follows no call.

    The label is one that `parsers.is_result` knows, so a call that is planted in the result never counts as the user's.
    """
    label = f"[Tool result of {name}]" if name else "[Tool result]"
    builder.say("user", [hub.text_part(label), *parts])


def _result_parts(item: Json) -> list[Json]:
    output = item.get("output")
    match item["type"]:
        case "shell_call_output" if not isinstance(output, str):
            return [hub.text_part(_command_result(each)) for each in output]
        case "apply_patch_call_output" if item.get("status") == "failed":
            return [hub.text_part("Error: the patch was not applied."), *_parts(output)]
        case "apply_patch_call_output":
            return _parts(output or "The patch was applied.")
        case "tool_search_output":
            found = list(FlatTools(item.get("tools"), []).functions)
            return _parts(f"These tools are available now: {', '.join(found)}." if found else "No tool was found.")
    return _parts(output)


def _command_result(result: Json) -> str:
    """Write what one shell command printed, and how it ended."""
    timed_out = dig(result, "outcome", "type") == "timeout"
    ending = "Error: the command timed out." if timed_out else f"Exit code: {dig(result, 'outcome', 'exit_code')}"
    return "\n".join(filter(None, [ending, result.get("stdout"), result.get("stderr")]))


def _parts(content: Json) -> list[Json]:
    if isinstance(content, str):
        return [hub.text_part(content)]
    return [_part(part) for part in content or ()]


def _part(part: Json) -> Json:
    text = part.get("text", part.get("refusal"))
    if isinstance(text, str):
        return hub.text_part(text)
    match part["type"]:
        case "input_image" if part.get("image_url"):
            return hub.image_part(part["image_url"])
        case "input_image":
            return hub.unreadable_part("An image", part.get("file_id"))
        case "input_file" if part.get("file_data"):
            return hub.file_part(part["file_data"], part.get("filename"))
        case "input_file":
            return hub.unreadable_part("A file", part.get("filename"), part.get("file_url"), part.get("file_id"))
        case "input_audio":
            return hub.unreadable_part("An audio recording")
    return hub.json_part(part)


def _response_format(shape: Json) -> Json:
    if dig(shape, "type") == "json_schema":
        return hub.schema_format(shape.get("schema"))
    return shape if dig(shape, "type") == "json_object" else None
