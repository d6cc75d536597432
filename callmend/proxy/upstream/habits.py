"""What this proxy has seen of how one model makes its calls, for clients that drop or renumber ids."""

from cachetools import LRUCache

from callmend.adapters.wire.jsontext import Json, objects
from callmend.adapters.wire.messages import name_of
from callmend.parsers import ENGINE, Habit, is_user_turn, text_of
from callmend.parsers.habit import RECENT_TURNS, form_behind, habit_of, recent_forms
from callmend.parsers.results import SEEN_ELSEWHERE
from callmend.turn.values import Decision, Request

_REMEMBERED = 256


class HabitMemory:
    """Remembers what the ids that we sent would have said. `client_key` keeps one client from teaching another."""

    def __init__(self) -> None:
        self._forms_by_turn: LRUCache[int, list[str]] = LRUCache(_REMEMBERED)
        self._habit_by_client: LRUCache[bytes, Habit] = LRUCache(_REMEMBERED)

    def recall(self, request: Request, client_key: bytes) -> Habit:
        """Return the habit of this conversation, or else what the client's last conversation suggests."""
        if habit := habit_of(self._forms(request, client_key)):
            return habit
        elsewhere = self._habit_by_client.get(client_key, Habit())
        if elsewhere == {ENGINE}:
            return elsewhere
        # A habit of writing calls as text lets more text run, so another conversation gets it only as a hint.
        return Habit(SEEN_ELSEWHERE + form for form in elsewhere - {ENGINE})

    def remember(self, request: Request, client_key: bytes, sent: Decision) -> None:
        """Note the form of the calls that the client was sent."""
        if not sent.tool_calls:
            return
        form = form_behind(str(sent.tool_calls[0].get("id")), request.policy.rules.names)
        forms = [*self._forms(request, client_key), form][-RECENT_TURNS:]
        key = _turn_key(client_key, request.messages, len(request.messages), sent.tool_calls)
        self._forms_by_turn[key] = forms
        self._habit_by_client[client_key] = habit_of(forms)

    def _forms(self, request: Request, client_key: bytes) -> list[str]:
        """Return the forms of the conversation's latest turns: as this proxy saw them, or else as their ids say."""
        conversation = request.conversation
        if not conversation.calls:
            return []
        position = conversation.calls[-1].position
        calls = objects(request.messages[position]["tool_calls"])
        seen = self._forms_by_turn.get(_turn_key(client_key, request.messages, position, calls))
        return seen or recent_forms(conversation, request.policy.rules.names)


def _turn_key(client_key: bytes, messages: list[Json], position: int, calls: list[Json]) -> int:
    """Identify the calls at a position of a conversation, without their ids."""
    task = next((text_of(message.get("content")) for message in messages if is_user_turn(message)), "")
    previous = text_of(messages[position - 1].get("content")) if position else ""
    return hash((client_key, task, position, previous, *map(name_of, calls)))
