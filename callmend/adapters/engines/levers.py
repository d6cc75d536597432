"""Levers: request fields that make an engine show what its own parser hides of a reply."""

import re
from collections.abc import Callable
from typing import NamedTuple

from callmend.adapters.wire.base import EngineApi
from callmend.adapters.wire.jsontext import Json, dig, objects

_LOST_BRACKET = re.compile(r"\A(?=[\w|=]+>)")


class Lever(NamedTuple):
    """`fields` gives what to add to a request, and `shows` names the keys that its events then gain."""

    fields: Callable[[EngineApi, Json], Json]
    shows: tuple[str, ...]
    is_slow: bool = False  # it costs over 5% of the model's speed


USAGE = Lever(lambda api, request: api.usage_fields(request), ("usage",))
TOKEN_IDS = Lever(lambda *_: {"return_token_ids": True}, ("token_ids", "prompt_token_ids"))
LOGPROBS = Lever(lambda *_: {"logprobs": True}, ("logprobs",), is_slow=True)


def tokens_in(shown: Json) -> list[Json]:
    """The tokens in what the levers brought to one event: ids, or pieces of text."""
    logprobs, ids = dig(shown, "logprobs", "content") or shown.get("logprobs"), shown.get("token_ids")
    return ids if isinstance(ids, list) else [entry.get("token") for entry in objects(logprobs)]


def text_after(reasoning: str, tokens: list[Json]) -> str:
    """What the model wrote after its reasoning. Empty if that is not known exactly.

    Ollama's tokens lack the tags around the reasoning, and a first "<" that might have begun one. They show a character
    that spans two tokens as U+FFFD.
    """
    text, at = "".join(token for token in tokens if isinstance(token, str)), 0
    for character in "".join(reasoning.encode("ascii", "ignore").decode().split()):
        if not (at := text.find(character, at) + 1):
            return ""
    return "" if "\ufffd" in text[at:] else _LOST_BRACKET.sub("<", text[at:])
