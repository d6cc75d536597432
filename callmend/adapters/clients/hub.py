"""The pieces of a Chat Completions request, for any client API that is translated to it."""

import base64
import re
from itertools import takewhile

from callmend.adapters.wire import CHAT, Failure
from callmend.adapters.wire.calls import tool_call
from callmend.adapters.wire.jsontext import Json, dumps, without
from callmend.adapters.wire.messages import SYSTEM_ROLES, merged
from callmend.parsers import text_of

_DATA_URL = re.compile(r"data:(?P<media_type>[\w.+/-]*)[^,]{0,100};base64,")
_LEFT_OUT = "[left out: this model cannot read it]"
# Every engine that takes an effort knows low, medium and high. Few know the levels beyond them.
_NEAREST_EFFORTS = {"minimal": "low", "xhigh": "high", "max": "high"}


def text_part(text: str) -> Json:
    return {"type": "text", "text": text}


def image_part(url: str) -> Json:
    return {"type": "image_url", "image_url": {"url": url}}


def unreadable_part(what: str, *details: str | None) -> Json:
    """Make the note that stands in for content which no local engine takes.

    An error would end an agent's session for good, because the content stays in its history.
    """
    known = ", ".join(filter(None, details))
    described = f"{what} ({known})" if known else what
    return text_part(f"[{described} stood here. This model cannot read it.]")


def file_part(data: str, name: str | None, media_type: str = "") -> Json:
    """Turn a file, given in base64 or as a data URL, into its text, an image, or a note."""
    if header := _DATA_URL.match(data):
        media_type = header["media_type"]
        data = data[header.end() :]
    if media_type.startswith("image/"):
        return image_part(f"data:{media_type};base64,{data}")
    text = _decoded_text(data)
    if text is None:
        return unreadable_part("A file", name, media_type)
    return text_part(f"{name}\n{text}" if name else text)


def _decoded_text(data: str) -> str | None:
    try:
        text = base64.b64decode(data).decode("utf-8-sig")
    except ValueError:
        return None
    # A PDF can be valid UTF-8, but its source is not the document's text.
    is_binary = "\0" in text or text.startswith("%PDF-")
    return None if is_binary or not text else text


def json_part(block: Json) -> Json:
    """Show the model, as JSON, a block that Chat Completions has no place for."""
    readable = _without_opaque_data(without(block, "cache_control"))
    return text_part(dumps(readable).decode())


def _without_opaque_data(value: Json) -> Json:
    """Put a note in place of each encrypted or base64 value, which would only fill the model's context."""
    if isinstance(value, list):
        return [_without_opaque_data(item) for item in value]
    if isinstance(value, dict):
        return {key: _LEFT_OUT if _is_opaque(value, key) else _without_opaque_data(value[key]) for key in value}
    is_data_url = isinstance(value, str) and _DATA_URL.match(value)
    return _LEFT_OUT if is_data_url else value


def _is_opaque(block: Json, key: str) -> bool:
    holds_base64 = (block.get("type"), key) in (("base64", "data"), ("image_generation_call", "result"))
    return holds_base64 or key == "file_data" or key.startswith("encrypted_")


def function_tool(name: str, description: str | None, parameters: Json) -> Json:
    schema = parameters or {"type": "object", "properties": {}}
    return {"type": "function", "function": {"name": name, "description": description or "", "parameters": schema}}


def object_schema(required: Json, optional: Json) -> Json:
    """Make the schema of an object from the schemas of its required and its optional properties."""
    return {"type": "object", "properties": required | optional, "required": list(required)}


def described(kind: str, description: str, **keywords: Json) -> Json:
    """Make the schema of one parameter."""
    return {"type": kind, "description": description} | keywords


def named_choice(name: str) -> Json:
    return {"type": "function", "function": {"name": name}}


def schema_format(schema: Json) -> Json:
    return {"type": "json_schema", "json_schema": {"name": "reply", "schema": schema}}


def with_effort(chat: Json, effort: str | None) -> Json:
    """Set how hard the model thinks. The effort `none` switches thinking off."""
    if effort == "none":
        return CHAT.without_thinking(chat)
    if effort is None:
        return chat
    return chat | {"reasoning_effort": _NEAREST_EFFORTS.get(effort, effort)}


def hosted_tool_needed(kinds: list[str]) -> Failure:
    """Make the error for a request that depends on a tool which only its maker's servers can run."""
    names = ", ".join(kinds)[:200]
    return Failure(
        400,
        f"This request needs the hosted tool {names}, which a local engine cannot run. "
        "Use a tool that the client runs itself, such as one from an MCP server.",
    )


def screen_tool_offered(kind: str) -> Failure:
    """Make the error for a tool that drives a screen. Its actions are known only to models trained on them."""
    return Failure(
        400,
        f"callmend cannot describe the tool {kind[:100]} to a local model. "
        "Offer its actions as ordinary tools, each with a schema.",
    )


class MessageBuilder:
    """Builds messages in the order that templates expect: one assistant turn, all its results, then anything else."""

    def __init__(self) -> None:
        self._messages: list[Json] = []
        self._result_images: list[Json] = []

    def say(self, role: str, parts: list[Json]) -> None:
        if role == "assistant":
            message = self._assistant()
            message["content"] = "\n".join(filter(None, (message["content"], text_of(parts))))
        elif parts:
            self._show_result_images()
            has_images = any(part["type"] != "text" for part in parts)
            role = "system" if role in SYSTEM_ROLES else role
            self._messages.append({"role": role, "content": parts if has_images else text_of(parts)})

    def think(self, text: str) -> None:
        if text:
            message = self._assistant()
            # llama-server reads the one key, Ollama the other.
            message["reasoning_content"] = message["reasoning"] = message.get("reasoning", "") + text

    def call(self, call_id: str, name: str, arguments: Json) -> None:
        text = arguments if isinstance(arguments, str) else CHAT.past_arguments(arguments or {})
        self._assistant().setdefault("tool_calls", []).append(tool_call(call_id, name, text))

    def result(self, call_id: str, parts: list[Json]) -> None:
        self._messages.append({"role": "tool", "tool_call_id": call_id, "content": text_of(parts)})
        self._result_images += [part for part in parts if part["type"] != "text"]

    def messages(self) -> list[Json]:
        """Return the messages, with the leading system messages merged into one."""
        self._show_result_images()
        leading = list(takewhile(lambda message: message["role"] == "system", self._messages))
        if not leading:
            return self._messages
        return [merged(*leading), *self._messages[len(leading) :]]

    def _assistant(self) -> Json:
        """Return the assistant's current message, and begin one if someone else spoke last."""
        self._show_result_images()
        if not self._messages or self._messages[-1]["role"] != "assistant":
            self._messages.append({"role": "assistant", "content": ""})
        return self._messages[-1]

    def _show_result_images(self) -> None:
        """Add the images of the latest results as a user's message, since engines take images from no other role."""
        if self._result_images:
            self._messages.append({"role": "user", "content": self._result_images})
            self._result_images = []
