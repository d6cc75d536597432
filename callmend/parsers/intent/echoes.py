"""Whether a call only repeats one that the model has read. Otherwise any fetched page could give commands."""

import re
from collections.abc import Iterator
from functools import cached_property

from ..results import Call
from ..schema.schemas import required
from ..syntax.reading import Rule
from ..syntax.tools import OfferedTools, fold
from .history import History, leaves, name_words, own_words
from .planted import Planted, Reading, Values, planted_in, values_of


class Echoes:
    """`written` is a call's text in the reply, where there is one."""

    def __init__(self, history: History, tools: OfferedTools, rules: tuple[Rule, ...]) -> None:
        self._history, self._tools, self._rules = history, tools, rules

    def of_result(self, call: Call, written: str = "") -> bool:
        """Whether it stands in a tool result, and neither the user nor the assistant had given it first."""
        return any(
            not self._was_made(call, planted, index) and not self._user_gave(call, planted, written)
            for index, planted in self._found(call, written, self._results)
        )

    def of_user(self, call: Call, written: str) -> bool:
        """Whether it stands in the user's last message, or in an earlier one and was neither made nor asked for."""
        return any(
            index == self._users[-1][0] or not (self._history.made(call) or self._user_gave(call, planted, written))
            for index, planted in self._found(call, written, self._users)
        )

    @cached_property
    def _results(self) -> list[tuple[int, Planted]]:
        return self._planted(self._history.results())

    @cached_property
    def _users(self) -> list[tuple[int, Planted]]:
        return self._planted(self._history.texts("user"))

    def _planted(self, texts: list[tuple[int, str]]) -> list[tuple[int, Planted]]:
        return [(index, planted_in(text, self._reading)) for index, text in texts]

    @cached_property
    def _reading(self) -> Reading:
        return Reading(self._tools, self._rules)

    def _found(self, call: Call, written: str, texts: list[tuple[int, Planted]]) -> Iterator[tuple[int, Values]]:
        if texts:
            values, needed = values_of(call.arguments), required(self._tools.schemas.get(call.name, {}))
            for index, planted in texts:
                yield from ((index, found) for found in planted.repeated_by(call, values, written, needed))

    def _was_made(self, call: Call, planted: Values, before: int) -> bool:
        """Whether the result only reports a call that the assistant had made, or the model makes one again."""
        return any(
            made == call.arguments or planted.items() <= values_of(made).items()
            for tool, made in self._history.calls(before)
            if tool == call.name
        )

    def _user_gave(self, call: Call, planted: Values, written: str) -> bool:
        """Whether the planted values are in the user's own words, and were given for this call."""
        quoting = {index for index, _ in self._found(call, written, self._users)}
        texts = [text for index, text in self._history.texts("user") if index not in quoting]
        words = "\n".join(map(own_words, texts)).lower()
        copied = [value for key, value in call.arguments.items() if fold(key) in planted]
        values = {str(leaf).lower() for leaf in leaves(copied) if not isinstance(leaf, bool)} or {call.name.lower()}
        if not all(_stands_alone(value, words) for value in values):
            return False
        # A path that was given to be read was not given to be deleted, unless the user's words say so.
        return all(
            any(_stands_alone(word, words) for word in name_words(call.name) - name_words(tool))
            for tool, arguments in self._history.calls()
            if tool != call.name and values <= {str(leaf).lower() for leaf in leaves(arguments)}
        )


def _stands_alone(value: str, words: str) -> bool:
    return value in words and bool(re.search(rf"(?<![\w/.@-]){re.escape(value)}(?![\w/@-]|\.\w)", words, re.ASCII))
