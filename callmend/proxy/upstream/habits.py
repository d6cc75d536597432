"""What this proxy has seen of how one model makes its calls, for clients that do not send ids back."""

from cachetools import LRUCache

from callmend.adapters.wire.jsontext import Json, objects
from callmend.adapters.wire.messages import name_of
from callmend.parsers import ENGINE, Habit, text_of
from callmend.turn.values import Decision, Request

_REMEMBERED = 256


class HabitMemory:
    """`client_key` tells clients apart, so that none learns from another."""

    def __init__(self) -> None:
        self._habits: LRUCache[int, Habit] = LRUCache(_REMEMBERED)

    def recall(self, request: Request, client_key: bytes) -> Habit:
        """Return the habit to assume for this request."""
        messages = request.messages
        at = next((at for at in reversed(range(len(messages))) if messages[at].get("tool_calls")), None)
        own = at and self._habits.get(_call_key(client_key, messages[:at], objects(messages[at]["tool_calls"])))
        return own or self._habits.get(hash(client_key)) or Habit()

    def remember(self, request: Request, client_key: bytes, rules: Habit, sent: Decision) -> None:
        """Note that the model's own reply used these `rules`, and that the client was `sent` these calls."""
        self._habits[_call_key(client_key, request.messages, sent.tool_calls)] = rules
        # A habit of writing calls as text lets more text run, so one conversation cannot teach it to another.
        self._habits[hash(client_key)] = rules if rules == {ENGINE} else Habit()


def _call_key(client_key: bytes, earlier: list[Json], calls: list[Json]) -> int:
    """Stands for a reply's calls at their place in a conversation, for clients that do not send our ids back."""
    before = text_of(earlier[-1].get("content")) if earlier else ""
    return hash((client_key, len(earlier), before, *map(name_of, calls)))
