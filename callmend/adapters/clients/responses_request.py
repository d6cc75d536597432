"""A Responses request, as a Chat Completions one."""

from dataclasses import dataclass

from callmend.adapters.clients import hub
from callmend.adapters.wire import CHAT, Failure
from callmend.adapters.wire.jsontext import Json, dig, objects, without
from callmend.parsers import text_of

_OWN_FIELDS = (
    *("background", "client_metadata", "context_management", "conversation", "include", "input", "instructions"),
    *("max_output_tokens", "max_tool_calls", "metadata", "previous_response_id", "prompt", "prompt_cache_key"),
    *("prompt_cache_retention", "reasoning", "safety_identifier", "service_tier", "store", "stream_options", "text"),
    *("tool_choice", "tools", "parallel_tool_calls", "top_logprobs", "truncation"),
)
_STATEFUL_FIELDS = ("previous_response_id", "conversation", "background", "prompt")
_NO_REFERENCES = (
    "callmend keeps no state, so it cannot look up an item_reference. Set store to false, and the client sends the "
    "items themselves. In the Vercel AI SDK: providerOptions: { openai: { store: false } }."
)
_EFFORTS = {"minimal": "low", "xhigh": "high"}


@dataclass(frozen=True)
class Origin:
    """How the client knows a tool."""

    name: str
    namespace: str | None = None
    is_free_form: bool = False


class FlatTools:
    """The request's tools as plain functions, and the way back."""

    def __init__(self, body: Json) -> None:
        self.functions: dict[str, Json] = {}
        self.origins: dict[str, Origin] = {}
        self.hosted: list[str] = []
        extras = [item for item in objects(body.get("input")) if item.get("type") == "additional_tools"]
        for holder in (body, *extras):
            self._add(holder.get("tools"), None)

    def _add(self, tools: Json, namespace: str | None) -> None:
        for tool in objects(tools):
            kind = tool.get("type", "function")
            if kind == "namespace":
                self._add(tool.get("tools"), tool["name"])
            elif kind in ("function", "custom"):
                name = _flat_name(tool["name"], namespace)
                schema = _free_form_schema(tool) if kind == "custom" else tool.get("parameters")
                self.functions[name] = hub.function_tool(name, tool.get("description"), schema)
                self.origins[name] = Origin(tool["name"], namespace, kind == "custom")
            else:
                self.hosted.append(str(kind))


def to_chat(body: Json, toolbox: FlatTools) -> Json:
    for field in _STATEFUL_FIELDS:
        if body.get(field):
            raise Failure(
                400, f"callmend keeps no state, so it cannot honour {field}. Send the whole history as input."
            )
    effort = dig(body, "reasoning", "effort")
    chat = without(body, *_OWN_FIELDS) | {
        "messages": _messages(body),
        "max_tokens": body.get("max_output_tokens"),
        "response_format": _response_format(dig(body, "text", "format")),
        "reasoning_effort": _EFFORTS.get(effort, effort),
    }
    if toolbox.functions:
        chat["tools"] = list(toolbox.functions.values())
        chat["tool_choice"] = _tool_choice(body.get("tool_choice"))
        chat["parallel_tool_calls"] = body.get("parallel_tool_calls")
    return CHAT.without_thinking(chat) if effort == "none" else chat


def _messages(body: Json) -> list[Json]:
    conversation = hub.Conversation()
    conversation.say("system", _parts(body.get("instructions")))
    items = body.get("input") or []
    for item in [{"role": "user", "content": items}] if isinstance(items, str) else items:
        match item.get("type", "message"):
            case "message":
                conversation.say(item["role"], _parts(item.get("content")))
            case "reasoning":
                conversation.think(text_of(item.get("content")) or text_of(item.get("summary")))
            case "function_call" | "custom_tool_call" as kind:
                arguments = item.get("arguments") if kind == "function_call" else {"input": item.get("input", "")}
                conversation.call(item["call_id"], _flat_name(item["name"], item.get("namespace")), arguments)
            case "function_call_output" | "custom_tool_call_output":
                conversation.result(item["call_id"], _parts(item.get("output")))
            case "item_reference":
                raise Failure(400, _NO_REFERENCES)
            case kind if kind != "additional_tools":
                conversation.say("assistant" if kind.endswith("_call") else "user", [hub.as_text_part(item)])
    return conversation.messages()


def _parts(content: Json) -> list[Json]:
    if isinstance(content, str):
        return [hub.text_part(content)]
    return [_part(part) for part in content or ()]


def _part(part: Json) -> Json:
    if isinstance(text := part.get("text", part.get("refusal")), str):
        return hub.text_part(text)
    if part["type"] == "input_image" and part.get("image_url"):
        return hub.image_part(part["image_url"])
    raise hub.cannot_carry(f"this {part['type']} part")


def _flat_name(name: str, namespace: str | None) -> str:
    return f"{namespace.rstrip('_')}__{name}" if namespace and namespace != "functions" else name


def _free_form_schema(tool: Json) -> Json:
    grammar = dig(tool, "format", "definition")
    description = "The tool's whole input, as plain text." + (f" Its grammar:\n{grammar}" if grammar else "")
    return {
        "type": "object",
        "properties": {"input": {"type": "string", "description": description}},
        "required": ["input"],
    }


def _tool_choice(choice: Json) -> Json:
    if not isinstance(choice, dict):
        return choice
    if choice.get("type") == "allowed_tools":
        tools = list(filter(None, map(_tool_choice, objects(choice.get("tools")))))
        return {"type": "allowed_tools", "allowed_tools": {"mode": choice.get("mode", "auto"), "tools": tools}}
    return hub.named_choice(_flat_name(choice["name"], choice.get("namespace"))) if "name" in choice else None


def _response_format(shape: Json) -> Json:
    if dig(shape, "type") == "json_schema":
        return hub.schema_format(shape.get("schema"))
    return shape if dig(shape, "type") == "json_object" else None
