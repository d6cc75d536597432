"""Watching a held reply for the point from which more text can change nothing."""

import re
from collections.abc import Callable

from .intent.runaways import RUNAWAY
from .intent.verdict import LOOK_AHEAD
from .scan.content import INVENTED_TURN
from .syntax.tools import OfferedTools, short

_EMPTY_MARKERS = re.compile(r"(?:<\|?\w{1,20}_call\|?>\s*){9}")  # <tool_call><tool_call><tool_call>...
_SHORTEST_STEP = 100
_LONGEST_SIGN = 100  # of an invented turn, which may lie across two steps
_MOST_READINGS = 6


class Lookout:
    """Looks for cheap signs of a runaway or an invented result, and only then has the whole reply judged.

    `is_final` judges the text so far. In all it gets a fixed multiple of the text, so the cost stays linear.
    """

    def __init__(self, tools: OfferedTools, is_final: Callable[[str], bool]) -> None:
        self._tools = tools
        self._is_final = is_final
        self._is_settled = False
        self._next_look = _SHORTEST_STEP
        self._next_count = _SHORTEST_STEP
        self._searched = 0
        self._judged_characters = 0

    def is_settled(self, chunks: list[str], length: int) -> bool:
        """Say whether the reply, of this `length` so far, can be stopped."""
        if self._is_settled or length < self._next_look:
            return self._is_settled
        self._next_look = length + max(_SHORTEST_STEP, length // 32)
        text = "".join(chunks)
        if _EMPTY_MARKERS.search(text, max(0, length - LOOK_AHEAD)):
            self._is_settled = True
        elif self._judged_characters <= _MOST_READINGS * length and self._shows_a_sign(text):
            self._judged_characters += length
            self._is_settled = self._is_final(text)
        return self._is_settled

    def _shows_a_sign(self, text: str) -> bool:
        start = max(0, self._searched - _LONGEST_SIGN)
        self._searched = max(0, len(text) - LOOK_AHEAD)
        if INVENTED_TURN.search(text, start, self._searched):
            return True
        if len(text) < self._next_count:
            return False
        self._next_count = len(text) * 5 // 4
        return any(text.count(short(name)) >= RUNAWAY for name in self._tools.schemas)
