"""Estimates of tokens, and the size of Ollama's context: it silently drops whatever does not fit."""

import string
from dataclasses import dataclass
from typing import NamedTuple

from callmend.adapters.wire.jsontext import Json, dumps, objects
from callmend.adapters.wire.messages import reasoning_in
from callmend.parsers import text_of

SMALLEST = 2048  # the default of older versions
USUAL = 4096
_FIRST_STEP = 16384  # steps are large, since each change reloads the model
_FOR_THE_REPLY = 1024
_PER_IMAGE = 1000
_PER_MESSAGE = 5


class _TokensPerByte(NamedTuple):
    """`by_class` maps a class of ASCII characters to what one of them costs, and `other` is for any other byte."""

    by_class: dict[str, float]
    other: float

    def tokens_in(self, text: bytes) -> int:
        tokens = 0.0
        for characters, weight in self.by_class.items():
            rest = text.translate(None, characters.encode())
            tokens += weight * (len(text) - len(rest))
            text = rest
        return int(tokens + self.other * len(text))


# The first is on the high side for a prompt. The second is more than any tokenizer needs for a reply.
_HIGH = _TokensPerByte({string.ascii_letters: 0.33, string.digits: 1, string.punctuation + "\n": 0.8, " \t": 0.1}, 0.5)
_HIGHEST = _TokensPerByte({string.ascii_lowercase: 0.45, " ": 0.15}, 1)


def tokens_needed(request: Json) -> int:
    """Estimate the tokens of a prompt, on the high side, and add room for a reply."""
    messages = objects(request.get("messages"))
    texts = "".join(text_of(message.get("content")) + reasoning_in(message) for message in messages)
    tools_and_calls = dumps([request.get("tools"), *(message.get("tool_calls") or 0 for message in messages)])
    tokens = _HIGH.tokens_in(texts.encode(errors="replace") + tools_and_calls)
    images = sum(map(_images_in, messages))
    return tokens + _PER_IMAGE * images + _PER_MESSAGE * len(messages) + _FOR_THE_REPLY


def likely_tokens_in(text: str) -> int:
    return _HIGH.tokens_in(text.encode(errors="replace"))


def most_tokens_in(text: str) -> int:
    return _HIGHEST.tokens_in(text.encode(errors="replace"))


def _images_in(message: Json) -> int:
    own = message.get("images")
    return len(own) if isinstance(own, list) else sum("text" not in part for part in objects(message.get("content")))


@dataclass(frozen=True)
class Window:
    """The lengths that a model's context may have: from its `own`, up to the `most`."""

    own: int
    most: int

    def holding(self, tokens: int) -> int:
        """Return the length to ask for, for this many tokens: the model's own, or else a power of two."""
        if tokens <= self.own:
            return self.own
        step = max(_FIRST_STEP, 1 << (tokens - 1).bit_length())
        return max(self.own, min(step, self.most))

    def is_step(self, length: int) -> bool:
        """Say whether `holding` can give this length when it raises the context."""
        return length > self.own and self.holding(length) == length

    def below(self, length: int) -> int:
        return max(self.own, length // 2)
