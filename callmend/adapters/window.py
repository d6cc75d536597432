"""Sizing Ollama's context for a request, since it drops whatever does not fit without a word."""

import string
from dataclasses import dataclass

from callmend.adapters.history import reasoning_in
from callmend.adapters.jsontext import Json, dumps, objects
from callmend.parsers import text_of

SMALLEST = 2048  # the default of older versions
USUAL = 4096
_FIRST_STEP = 16384  # steps are large, since each change reloads the model
_FOR_THE_REPLY = 1024
_PER_IMAGE = 1000
_PER_MESSAGE = 5
# Tokens per byte, on the high side.
_WEIGHTS = ((string.ascii_letters, 0.33), (string.digits, 1.0), (string.punctuation + "\n", 0.8), (" \t", 0.1))
_OTHER_WEIGHT = 0.5


def tokens_needed(request: Json) -> int:
    """More than the prompt is likely to have, and room for a reply. The engine has the last word."""
    messages = objects(request.get("messages"))
    texts = "".join(text_of(message.get("content")) + reasoning_in(message) for message in messages)
    rest = texts.encode(errors="replace") + dumps([request.get("tools"), *(m.get("tool_calls") or 0 for m in messages)])
    tokens = 0.0
    for characters, weight in _WEIGHTS:
        size, rest = len(rest), rest.translate(None, characters.encode())
        tokens += weight * (size - len(rest))
    images = sum(map(_images_in, messages))
    return int(tokens + _OTHER_WEIGHT * len(rest)) + _PER_IMAGE * images + _PER_MESSAGE * len(messages) + _FOR_THE_REPLY


def _images_in(message: Json) -> int:
    own = message.get("images")
    return len(own) if isinstance(own, list) else sum("text" not in part for part in objects(message.get("content")))


@dataclass(frozen=True)
class Window:
    """The lengths that a model's context may have: from its `own`, up to the `most`."""

    own: int
    most: int

    def holding(self, tokens: int) -> int:
        step = max(_FIRST_STEP, 1 << (tokens - 1).bit_length())
        return self.own if tokens <= self.own else max(self.own, min(step, self.most))

    def below(self, length: int) -> int:
        return max(self.own, length // 2)
