"""Fields that we add to a request, which make an engine show what its own parser hides of the reply."""

import re
from collections.abc import Callable
from typing import NamedTuple

from callmend.adapters.wire.base import EngineApi
from callmend.adapters.wire.jsontext import Json, dig, objects

_LOST_BRACKET = re.compile(r"\A(?=[\w|=]+>)")  # tool_call> at the very start


class ExtraField(NamedTuple):
    """`fields` gives what to add to a request, and `shows` names the keys that its events then gain."""

    fields: Callable[[EngineApi, Json], Json]
    shows: tuple[str, ...]
    is_slow: bool = False  # it costs over 5% of the model's speed


USAGE = ExtraField(lambda api, request: api.usage_fields(request), ("usage",))
TOKEN_IDS = ExtraField(lambda *_: {"return_token_ids": True}, ("token_ids", "prompt_token_ids"))
LOGPROBS = ExtraField(lambda *_: {"logprobs": True}, ("logprobs",), is_slow=True)


def tokens_in(shown: Json) -> list[Json]:
    """Read the tokens out of the keys that one event gained. They are ids, or pieces of text."""
    ids = shown.get("token_ids")
    if isinstance(ids, list):
        return ids
    logprobs = dig(shown, "logprobs", "content") or shown.get("logprobs")
    return [entry.get("token") for entry in objects(logprobs)]


def text_after(reasoning: str, tokens: list[Json]) -> str:
    """Return what the model wrote after its reasoning, or "" if that is not known exactly.

    Ollama's tokens lack the tags around the reasoning, and a first "<" that might have begun one. They show a character
    that spans two tokens as U+FFFD.
    """
    text = "".join(token for token in tokens if isinstance(token, str))
    ascii_reasoning = reasoning.encode("ascii", "ignore").decode()
    end = 0
    for character in "".join(ascii_reasoning.split()):
        position = text.find(character, end)
        if position == -1:
            return ""
        end = position + 1
    rest = text[end:]
    return "" if "\ufffd" in rest else _LOST_BRACKET.sub("<", rest)
