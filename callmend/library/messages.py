"""Messages in the form of any SDK or of MCP, as Chat Completions has them.

The proxy's adapters translate them. What is done here is to tell the forms apart, and to make sure that all text from
a tool arrives as a tool's result, where the guard against planted calls looks for it.
"""

import json
from itertools import groupby
from typing import Any, NoReturn

from callmend.adapters.clients import ClientApi, Messages, Responses
from callmend.adapters.wire.jsontext import Json, dig, without
from callmend.library import InputError
from callmend.library.values import described, plain, translated
from callmend.parsers import text_of

_RESULT_ROLES = ("tool", "function", "ipython")
_ROLES = ("system", "developer", "user", "assistant", *_RESULT_ROLES)
_KEYS_OF_A_MESSAGE_WITH_NO_CONTENT = {
    *("role", "name", "tool_name", "tool_call_id", "tool_calls", "function_call", "images", "audio", "annotations"),
    *("refusal", "thinking", "reasoning", "reasoning_content"),
}
_TEXT_PARTS = ("text", "input_text", "output_text", "refusal")
_MEDIA_PARTS = (
    *("image", "image_url", "input_image", "audio", "audio_url", "input_audio", "video_url"),
    *("file", "input_file", "container_upload"),
)
_OTHER_ANTHROPIC_PARTS = ("thinking", "redacted_thinking", "document", "search_result")
_FORMS = "Give each message as openai, anthropic, ollama or MCP takes or returns it."


def read_messages(messages: Any) -> list[Json]:
    listed = plain(messages)
    if isinstance(listed, str):  # the short form of Responses' input
        listed = [{"role": "user", "content": listed}]
    if not isinstance(listed, list | None):
        raise InputError(f"`messages` is {described(listed)}. Give a list of messages.")
    entries = [_entry(message, f"messages[{position}]") for position, message in enumerate(listed or ())]
    chat_messages = []
    for api, own_entries in groupby(entries, key=_api_of):
        if api is None:
            chat_messages += list(own_entries)
        else:
            request = {"input" if api is Responses else "messages": list(own_entries)}
            chat_messages += translated(api, request, "messages").body["messages"]
    return chat_messages


def _api_of(entry: Json) -> type[ClientApi] | None:
    """Return the API whose adapter reads an entry, or None if it needs no translation."""
    if "role" not in entry:
        return Responses
    return Messages if isinstance(entry["content"], list) else None


def _entry(message: Json, place: str) -> Json:
    if not isinstance(message, dict):
        raise InputError(f"`{place}` is {described(message)}. {_FORMS}")
    if "role" in message and message.get("type") != "additional_tools":
        return _message(message, place)
    return _responses_item(message, place)


def _message(message: Json, place: str) -> Json:
    """Check a message. Its content comes back as text, unless it has blocks that only Anthropic's API has."""
    if message["role"] not in _ROLES:
        raise InputError(f"`{place}` has the role {message['role']!r}. Use one of: {', '.join(_ROLES)}.")
    content = message.get("content")
    other_keys = [key for key in message if message[key] and key not in _KEYS_OF_A_MESSAGE_WITH_NO_CONTENT]
    if other_keys and "content" not in message:
        raise InputError(f"`{place}` has `{other_keys[0]}`, and no content. {_FORMS}")
    if message["role"] in _RESULT_ROLES:
        return message | {"content": _result_text(content, place)}
    if isinstance(content, str | None):
        return message | {"content": content or ""}
    blocks = [_block(block, place) for block in (content if isinstance(content, list) else [content])]
    is_only_text = all(block["type"] == "text" for block in blocks)
    return message | {"content": text_of(blocks) if is_only_text else blocks}


def _block(block: Json, place: str) -> Json:
    """Return a part of a message's content as a block of Anthropic's. Pictures and files hold no text for us."""
    kind = str(block.get("type")) if isinstance(block, dict) else ""
    if isinstance(block, str):
        return {"type": "text", "text": block}
    if kind in _MEDIA_PARTS:
        return {"type": "text", "text": ""}
    if kind in _TEXT_PARTS:
        text = block.get("text", block.get("refusal"))
        if not isinstance(text, str):
            raise InputError(f"`{place}` has a part of type {kind!r} that has no text. {_FORMS}")
        return {"type": "text", "text": text}
    if kind in ("resource", "resource_link"):  # MCP
        return {"type": "text", "text": text_of([block.get("resource")])}
    if kind.endswith("tool_use"):  # also of a tool that the provider ran, such as server_tool_use
        return block | {"type": "tool_use"}
    if kind.endswith("tool_result"):
        call_id = block.get("tool_use_id") or block.get("toolUseId")
        return {"type": "tool_result", "tool_use_id": call_id, "content": _result_text(block, place)}
    if kind in _OTHER_ANTHROPIC_PARTS:
        return block
    what = f"of type {kind!r}" if kind and "type" in block else f"that is {described(block)}"
    raise InputError(f"`{place}` has a part {what}. {_FORMS}")


def is_clients_call(item: Json) -> bool:
    """Tell whether an item of Responses is a call that the client runs, such as a function_call or a shell_call."""
    return str(item.get("type")).endswith("_call") and "call_id" in item


def _responses_item(item: Json, place: str) -> Json:
    kind = str(item.get("type"))
    if kind in ("reasoning", "additional_tools") or is_clients_call(item):
        return without(item, "role")
    if kind == "item_reference":
        raise InputError(f"`{place}` only refers to a stored item. Give the item itself.")
    if kind.endswith(("_output", "_call")) or kind.startswith("mcp_"):  # a hosted tool's call holds what it found
        result = item.get("output", item)
        return {"role": "tool", "tool_call_id": item.get("call_id"), "content": _result_text(result, place)}
    raise InputError(f"`{place}` has no role: it is {described(item)}. {_FORMS}")


def _result_text(result: Json, place: str) -> str:
    """Return all that a model may have read in a result. Data that is no text is written as JSON."""

    def refuse(value: Any) -> NoReturn:
        raise InputError(f"The result in `{place}` holds a value {described(value)}. Give the text that the model got.")

    if isinstance(result, str | None):
        return result or ""
    if isinstance(result, list):
        return "\n".join(filter(None, (_result_text(part, place) for part in result)))
    kind = str(dig(result, "type"))
    if kind in _MEDIA_PARTS:
        return ""
    if kind in _TEXT_PARTS and isinstance(result.get("text"), str):
        return str(result["text"])
    if kind.endswith("tool_result") or dig(result, "isError") is not None:  # the latter is MCP's CallToolResult
        return _result_text([result.get("content"), result.get("structuredContent")], place)
    return json.dumps(result, ensure_ascii=False, default=refuse)
