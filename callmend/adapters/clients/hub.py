"""Building a Chat Completions request, piece by piece, for any client API that is translated to it."""

import re
from itertools import takewhile

from callmend.adapters.wire import CHAT, Failure
from callmend.adapters.wire.calls import tool_call
from callmend.adapters.wire.jsontext import Json, dumps, without
from callmend.adapters.wire.messages import SYSTEM_ROLES, merged
from callmend.parsers import text_of

_UNREADABLE = re.compile(r'"(?:encrypted_content|file_id|file_data|file_url)":"|"type":"base64"')


def text_part(text: str) -> Json:
    return {"type": "text", "text": text}


def image_part(url: str) -> Json:
    return {"type": "image_url", "image_url": {"url": url}}


def function_tool(name: str, description: str | None, parameters: Json) -> Json:
    schema = parameters or {"type": "object", "properties": {}}
    return {"type": "function", "function": {"name": name, "description": description or "", "parameters": schema}}


def named_choice(name: str) -> Json:
    return {"type": "function", "function": {"name": name}}


def schema_format(schema: Json) -> Json:
    return {"type": "json_schema", "json_schema": {"name": "reply", "schema": schema}}


def cannot_carry(what: str) -> Failure:
    return Failure(400, f"callmend cannot carry {what} to a local engine. Send text or an image instead.")


def as_text_part(block: Json) -> Json:
    """A block that Chat Completions has no place for is shown to the model as JSON, unless no model could read it."""
    text = dumps(without(block, "cache_control")).decode()
    if _UNREADABLE.search(text):
        raise cannot_carry(f"this {block['type']}")
    return text_part(text)


class Conversation:
    """Messages in the order that templates expect: one assistant turn, all its results, then anything else."""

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
        self._show_result_images()
        leading = list(takewhile(lambda message: message["role"] == "system", self._messages))
        return ([merged(*leading)] if leading else []) + self._messages[len(leading) :]

    def _assistant(self) -> Json:
        self._show_result_images()
        if not self._messages or self._messages[-1]["role"] != "assistant":
            self._messages.append({"role": "assistant", "content": ""})
        return self._messages[-1]

    def _show_result_images(self) -> None:
        """Engines take images from the user alone."""
        if self._result_images:
            self._messages.append({"role": "user", "content": self._result_images})
            self._result_images = []
