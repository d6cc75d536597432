"""The usage of a reply that we stopped. Agents compact by it, and an engine reports it only at a stream's end."""

from typing import NamedTuple

from cachetools import LRUCache

from callmend.adapters.wire import Usage
from callmend.parsers import text_of
from callmend.turn.values import Attempt

_BYTES_PER_TOKEN = 4
_CONVERSATIONS = 256


class _PromptSize(NamedTuple):
    size: int = 0  # of the request, in bytes
    tokens: int = 0


class UsageEstimates:
    """Remembers the engine's count for the latest prompt of each conversation, and estimates the next from it."""

    def __init__(self) -> None:
        self._latest: LRUCache[int, _PromptSize] = LRUCache(_CONVERSATIONS)

    def learn(self, attempt: Attempt) -> None:
        if attempt.usage and attempt.usage.prompt_tokens:
            self._latest[_conversation_key(attempt)] = _PromptSize(len(attempt.sent), attempt.usage.prompt_tokens)

    def estimate(self, attempt: Attempt) -> Usage:
        """Add what the request has grown by to the last count. With no such count, go by its size alone."""
        size = len(attempt.sent)
        latest = self._latest.get(_conversation_key(attempt), _PromptSize())
        if size < latest.size:  # the agent has compacted
            prompt = latest.tokens * size // latest.size
        else:
            prompt = latest.tokens + (size - latest.size) // _BYTES_PER_TOKEN
        most = attempt.request.tokens_needed  # a picture has far more bytes than tokens
        output = attempt.output
        written = len(output.reasoning + output.content + str(output.tool_calls)) // _BYTES_PER_TOKEN
        return Usage(max(min(prompt, most), 1), max(written, 1))


def _conversation_key(attempt: Attempt) -> int:
    """Tell conversations apart by their model and their first two messages."""
    request = attempt.request
    return hash((request.model, *(text_of(message.get("content")) for message in request.messages[:2])))
