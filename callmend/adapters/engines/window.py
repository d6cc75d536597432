"""Estimates of tokens, and the size of Ollama's context: it silently drops whatever does not fit."""

import string
from dataclasses import dataclass

from callmend.adapters.wire.jsontext import Json, dumps, objects
from callmend.adapters.wire.messages import reasoning_in
from callmend.parsers import text_of

SMALLEST = 2048  # the default of older versions
USUAL = 4096
_FIRST_STEP = 16384  # steps are large, since each change reloads the model
_FOR_THE_REPLY = 1024
_PER_IMAGE = 1000
_PER_MESSAGE = 5
# Tokens per byte: on the high side for a prompt, and more than any tokenizer needs for a reply.
_HIGH = {string.ascii_letters: 0.33, string.digits: 1.0, string.punctuation + "\n": 0.8, " \t": 0.1}, 0.5
_HIGHEST = {string.ascii_lowercase: 0.45, " ": 0.15}, 1.0


def tokens_needed(request: Json) -> int:
    """More than the prompt is likely to have, and room for a reply. The engine has the last word."""
    messages = objects(request.get("messages"))
    texts = "".join(text_of(message.get("content")) + reasoning_in(message) for message in messages)
    rest = texts.encode(errors="replace") + dumps([request.get("tools"), *(m.get("tool_calls") or 0 for m in messages)])
    images = sum(map(_images_in, messages))
    return _tokens(rest, *_HIGH) + _PER_IMAGE * images + _PER_MESSAGE * len(messages) + _FOR_THE_REPLY


def likely_tokens_in(text: str) -> int:
    return _tokens(text.encode(errors="replace"), *_HIGH)


def most_tokens_in(text: str) -> int:
    return _tokens(text.encode(errors="replace"), *_HIGHEST)


def _tokens(rest: bytes, weights: dict[str, float], other_weight: float) -> int:
    tokens = 0.0
    for characters, weight in weights.items():
        size, rest = len(rest), rest.translate(None, characters.encode())
        tokens += weight * (size - len(rest))
    return int(tokens + other_weight * len(rest))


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

    def is_step(self, length: int) -> bool:
        """Say whether `holding` can give this length when it raises the context."""
        return length > self.own and self.holding(length) == length

    def below(self, length: int) -> int:
        return max(self.own, length // 2)
