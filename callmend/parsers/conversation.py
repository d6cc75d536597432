"""The messages before a reply, read once: the calls with their results, and the user's last words."""

import json
import re
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

from .results import Json
from .scan.content import text_of

_RESULT_ROLES = ("tool", "function", "ipython")
# Agents that do not use the tool role wrap each result in a message of the user's.
_WRAPPED_RESULT = re.compile(
    r"""
      <(?:tool_|function_)?(?:response|result)s?[>\ ]   # <tool_response>
    | \[TOOL_RESULTS\]
    | \]\ Result:                                       # [read_file for 'a.py'] Result:
    | ^\W*(?i:observation|(?:tool|function)[\ _](?:result|output|response))s?\b   # Observation:
    """,
    re.VERBOSE,
)
_WRAPPER_LENGTH = 200


@dataclass(eq=False)
class PastCall:
    """A call that the assistant made, and what came back.

    `entry` is the call as it stands in `tool_calls`, and `position` is the index of its message.
    `id` is "" if it has none. `result_position` is None while no message answers it.
    """

    id: str
    name: str
    entry: Json
    position: int
    result_position: int | None = None
    result_content: Json = None

    @cached_property
    def arguments(self) -> dict[str, Json]:
        """Decode the arguments. They are empty if they are no JSON object."""
        function = self.entry.get("function")
        arguments = function.get("arguments") if isinstance(function, dict) else None
        if isinstance(arguments, str):
            try:
                arguments = json.loads(arguments)
            except (ValueError, RecursionError):
                return {}
        return arguments if isinstance(arguments, dict) else {}

    @property
    def result(self) -> str:
        """Return the text of the result, or "" if there is none."""
        return text_of(self.result_content)


class Conversation:
    """Messages in the form of Chat Completions or of Ollama. Anything that is no message is left out.

    Nothing is read until it is asked for, and no message is read twice.
    The lists and sets that it returns are its own, so do not change them.
    """

    def __init__(self, messages: Json = ()) -> None:
        self.messages: list[Json] = []
        self._read_count = 0
        self._calls: list[PastCall] = []
        self._call_ids: set[str] = set()
        self._unanswered: list[PastCall] = []
        self._answered: list[PastCall] = []
        self._answered_at: dict[int, PastCall] = {}
        self._searched_count = 0
        self._last_user_position: int | None = None
        if isinstance(messages, list | tuple):
            self.extend(messages)

    def extend(self, messages: Iterable[Json]) -> None:
        """Append messages. The cost depends only on what is added."""
        self.messages += [message for message in messages if isinstance(message, dict)]

    @property
    def calls(self) -> list[PastCall]:
        """Return every call of the assistant's, in order."""
        self._read_new_messages()
        return self._calls

    @property
    def answered_calls(self) -> list[PastCall]:
        """Return the calls that have a result, in the order of those results."""
        self._read_new_messages()
        return self._answered

    @property
    def call_ids(self) -> set[str]:
        """Return the ids that the calls have used."""
        self._read_new_messages()
        return self._call_ids

    def call_answered_at(self, position: int) -> PastCall | None:
        """Return the call whose result is the message at this position."""
        self._read_new_messages()
        return self._answered_at.get(position)

    @property
    def last_user_position(self) -> int | None:
        """Return the position of the user's last turn, or None if the user has not spoken."""
        for position in reversed(range(self._searched_count, len(self.messages))):
            if is_user_turn(self.messages[position]):
                self._last_user_position = position
                break
        self._searched_count = len(self.messages)
        return self._last_user_position

    @property
    def last_user_text(self) -> str:
        """Return the words of the user's last turn."""
        position = self.last_user_position
        return "" if position is None else text_of(self.messages[position].get("content"))

    @property
    def ends_in_result(self) -> bool:
        """Say whether the last message is a tool's result."""
        return bool(self.messages) and is_result(self.messages[-1])

    @property
    def prefill(self) -> str:
        """Return the text of a last message of the assistant's that has no calls. A reply may continue it."""
        last = self.messages[-1] if self.messages else {}
        if last.get("role") != "assistant" or last.get("tool_calls"):
            return ""
        return text_of(last.get("content"))

    def _read_new_messages(self) -> None:
        for position in range(self._read_count, len(self.messages)):
            message = self.messages[position]
            role = message.get("role")
            if role == "assistant":
                self._read_calls(message.get("tool_calls"), position)
            elif role in _RESULT_ROLES and self._unanswered:
                call = self._take_unanswered(message)
                call.result_position = position
                call.result_content = message.get("content")
                self._answered.append(call)
                self._answered_at[position] = call
        self._read_count = len(self.messages)

    def _read_calls(self, entries: Json, position: int) -> None:
        self._unanswered = []
        if not isinstance(entries, list):
            return
        for entry in entries:
            if not isinstance(entry, dict):
                continue
            function = entry.get("function")
            name = function.get("name") if isinstance(function, dict) else ""
            call = PastCall(str(entry.get("id") or ""), str(name or ""), entry, position)
            self._calls.append(call)
            self._unanswered.append(call)
            if call.id:
                self._call_ids.add(call.id)

    def _take_unanswered(self, result: Json) -> PastCall:
        """Find the call that a result answers: by id, else by name as in Ollama, else the first that waits."""
        call_id = str(result.get("tool_call_id"))
        for index, call in enumerate(self._unanswered):
            if call.id == call_id:
                return self._unanswered.pop(index)
        for index, call in enumerate(self._unanswered):
            if call.name == result.get("tool_name"):
                return self._unanswered.pop(index)
        return self._unanswered.pop(0)


def is_result(message: Json) -> bool:
    """Say whether a message is a tool's result, in its own role or wrapped in the user's."""
    role = message.get("role")
    if role != "user":
        return role in _RESULT_ROLES
    text = text_of(message.get("content"), with_data=True)
    return _WRAPPED_RESULT.search(text, 0, _WRAPPER_LENGTH) is not None


def is_user_turn(message: Json) -> bool:
    """Say whether the user speaks in this message."""
    return message.get("role") == "user" and not is_result(message)
