"""An Anthropic Messages request, as a Chat Completions one."""

import re

from callmend.adapters.clients import hub
from callmend.adapters.clients.anthropic_tools import tool_fields
from callmend.adapters.wire.jsontext import Json, dig, objects, without
from callmend.adapters.wire.messages import looks_failed
from callmend.parsers import text_of

_TRANSLATED_FIELDS = ("output_config", "stop_sequences", "system", "thinking", "tool_choice", "tools")
# These mean nothing to an engine, and some are private: `safeguards` lists the user's folders and rules.
_FIELDS_FOR_ANTHROPIC = (
    *("cache_control", "container", "context_management", "mcp_servers"),
    *("metadata", "safeguards", "service_tier"),
)
_BILLING_LINE = re.compile(r"\Ax-anthropic-billing-header:.*\n*")
_NOT_CONTENT = ("thinking", "redacted_thinking", "tool_use", "tool_result")


def to_chat(body: Json) -> Json:
    schema = dig(body, "output_config", "format", "schema")
    chat = without(body, *_TRANSLATED_FIELDS, *_FIELDS_FOR_ANTHROPIC) | {
        "messages": _messages(body),
        "stop": body.get("stop_sequences"),
        "response_format": hub.schema_format(schema) if schema else None,
    }
    is_thinking_off = dig(body, "thinking", "type") == "disabled"
    effort = "none" if is_thinking_off else dig(body, "output_config", "effort")
    return hub.with_effort(chat | tool_fields(body), effort)


def _messages(body: Json) -> list[Json]:
    builder = hub.MessageBuilder()
    builder.say("system", _system(body.get("system")))
    for message in body["messages"]:
        for block in objects(message["content"]):
            match block["type"]:
                case "thinking":
                    builder.think(block["thinking"])
                case "tool_use":
                    builder.call(block["id"], block["name"], block.get("input"))
                case "tool_result":
                    builder.result(block["tool_use_id"], _result(block))
        builder.say(message["role"], _parts(message["content"]))
    return builder.messages()


def _system(content: Json) -> list[Json]:
    """Translate the system prompt without Claude Code's billing line, whose changes would void the prompt cache."""
    texts = (_BILLING_LINE.sub("", text_of([part])) for part in _parts(content))
    return [hub.text_part(text) for text in texts if text]


def _result(block: Json) -> list[Json]:
    parts = _parts(block.get("content"))
    # Chat Completions has no error flag, so the text has to say it.
    if block.get("is_error") and not looks_failed(text_of(parts)):
        return [hub.text_part("Error:"), *parts]
    return parts


def _parts(content: Json) -> list[Json]:
    if isinstance(content, str):
        return [hub.text_part(content)]
    parts = []
    for block in content or ():
        if block["type"] == "document":
            parts += _document(block)
        elif block["type"] not in _NOT_CONTENT:
            parts.append(_part(block))
    return parts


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
        case "image", _:
            return hub.unreadable_part("An image", dig(source, "file_id"))
        case "search_result", _:
            return hub.text_part(f"{block.get('title')} ({block.get('source')})\n{text_of(block['content'])}")
    return hub.json_part(block)


def _document(block: Json) -> list[Json]:
    heading = [hub.text_part(block[key]) for key in ("title", "context") if block.get(key)]
    source = block["source"]
    match source["type"]:
        case "text":
            return [*heading, hub.text_part(source["data"])]
        case "content":
            return [*heading, *_parts(source["content"])]
        case "base64":
            return [*heading, hub.file_part(source["data"], None, source.get("media_type") or "")]
    return [*heading, hub.unreadable_part("A file", source.get("url"), source.get("file_id"))]
