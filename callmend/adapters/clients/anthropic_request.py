"""An Anthropic Messages request, as a Chat Completions one."""

import re

from callmend.adapters.clients import hub
from callmend.adapters.wire import CHAT
from callmend.adapters.wire.jsontext import Json, dig, objects, without
from callmend.adapters.wire.messages import looks_failed
from callmend.parsers import text_of

_OWN_FIELDS = (
    *("cache_control", "container", "context_management", "mcp_servers", "metadata", "output_config"),
    *("service_tier", "stop_sequences", "system", "thinking", "tool_choice", "tools"),
)
_BILLING_LINE = re.compile(r"\Ax-anthropic-billing-header:.*\n*")
_NOT_CONTENT = ("thinking", "redacted_thinking", "tool_use", "tool_result")
_CHOICES = {"auto": "auto", "any": "required", "none": "none"}


def hosted_tools(body: Json) -> list[str]:
    return [str(tool.get("type")) for tool in objects(body.get("tools")) if _is_hosted(tool)]


def to_chat(body: Json) -> Json:
    schema = dig(body, "output_config", "format", "schema")
    chat = without(body, *_OWN_FIELDS) | {
        "messages": _messages(body),
        "stop": body.get("stop_sequences"),
        "response_format": hub.schema_format(schema) if schema else None,
    }
    if tools := [tool for tool in objects(body.get("tools")) if not _is_hosted(tool)]:
        choice = body.get("tool_choice") or {}
        chat["tools"] = [hub.function_tool(t["name"], t.get("description"), t.get("input_schema")) for t in tools]
        chat["tool_choice"] = (
            hub.named_choice(choice["name"]) if "name" in choice else _CHOICES.get(choice.get("type", ""))
        )
        chat["parallel_tool_calls"] = False if choice.get("disable_parallel_tool_use") else None
    return CHAT.without_thinking(chat) if dig(body, "thinking", "type") == "disabled" else chat


def _is_hosted(tool: Json) -> bool:
    return tool.get("type") not in (None, "custom")


def _messages(body: Json) -> list[Json]:
    conversation = hub.Conversation()
    conversation.say("system", _system(body.get("system")))
    for message in body["messages"]:
        for block in objects(message["content"]):
            match block["type"]:
                case "thinking":
                    conversation.think(block["thinking"])
                case "tool_use":
                    conversation.call(block["id"], block["name"], block.get("input"))
                case "tool_result":
                    conversation.result(block["tool_use_id"], _result(block))
        conversation.say(message["role"], _parts(message["content"]))
    return conversation.messages()


def _system(content: Json) -> list[Json]:
    """Claude Code's billing line changes from one request to another, which would void the prompt cache."""
    texts = (_BILLING_LINE.sub("", text_of([part])) for part in _parts(content))
    return [hub.text_part(text) for text in texts if text]


def _result(block: Json) -> list[Json]:
    parts = _parts(block.get("content"))
    # Chat Completions has no error flag, so the text has to say it.
    return [hub.text_part("Error:"), *parts] if block.get("is_error") and not looks_failed(text_of(parts)) else parts


def _parts(content: Json) -> list[Json]:
    if isinstance(content, str):
        return [hub.text_part(content)]
    return [_part(block) for block in content or () if block["type"] not in _NOT_CONTENT]


def _part(block: Json) -> Json:
    source = block.get("source")
    match block["type"], dig(source, "type"):
        case "text", _:
            return hub.text_part(block["text"])
        case "tool_reference", _:
            return hub.text_part(f"The tool {block['tool_name']} is available.")
        case "image", "base64":
            return hub.image_part(f"data:{source['media_type']};base64,{source['data']}")
        case "image", "url":
            return hub.image_part(source["url"])
        case "document", "text":
            return hub.text_part("\n".join(filter(None, (block.get("title"), block.get("context"), source["data"]))))
        case "search_result", _:
            return hub.text_part(f"{block.get('title')} ({block.get('source')})\n{text_of(block['content'])}")
        case "image" | "document", kind if kind != "content":
            raise hub.cannot_carry(f"this {block['type']} block")
    return hub.as_text_part(block)
