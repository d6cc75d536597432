"""Whether a call only repeats one that the model has read. Otherwise any fetched page could give commands."""

import re
from collections.abc import Iterator
from functools import cached_property

from ..results import Call
from ..syntax.reading import Rule
from ..syntax.tools import OfferedTools, fold, short
from .decodings import Decoded, decoded, letters_of
from .history import History, leaves, name_words, own_words
from .planted import Reading, Values, name_hint, planted_in, values_of

_MARKUP = re.compile(r"</?\w+>|[\W_]|arg(?:ument)?s?|param(?:eter)?s?|input|name|key|value|function|tool|with|the")
_VALUE_ENDS = re.compile(r"""[ \t]*(?:["'`\r\n<,})\]|]|\Z)""")
_OPENING = 200  # as much of a value as is looked for


class Echoes:
    """`written` is a call's text in the reply, where there is one."""

    def __init__(self, history: History, tools: OfferedTools, rules: tuple[Rule, ...]) -> None:
        self._history, self._tools, self._rules = history, tools, rules

    def of_result(self, call: Call, written: str = "") -> bool:
        """Whether it stands in a tool result, and neither the user nor the assistant had given it first."""
        found = list(self._found(call, written, self._results))
        if not found or call.arguments in self._made_to(call.name, min(index for index, _ in found)):
            return False
        words = self._user_words(call, written)
        return not all(
            self._was_reported(call, planted, index) or self._user_gave(call, planted, words)
            for index, planted in found
        )

    def of_user(self, call: Call, written: str) -> bool:
        """Whether it stands in the user's last message, or in an earlier one and was neither made nor asked for."""
        if not (found := list(self._found(call, written, self._users))):
            return False
        if found[-1][0] == self._users[-1][0]:
            return True
        return not (self._history.made(call) or self._user_gave(call, found[-1][1], self._user_words(call, written)))

    @cached_property
    def _results(self) -> list[tuple[int, Decoded]]:
        return [(index, decoded(text)) for index, text in self._history.results()]

    @cached_property
    def _users(self) -> list[tuple[int, Decoded]]:
        return [(index, decoded(text)) for index, text in self._history.texts("user")]

    @cached_property
    def _reading(self) -> Reading:
        return Reading(self._tools, self._rules)

    def _found(self, call: Call, written: str, texts: list[tuple[int, Decoded]]) -> Iterator[tuple[int, Values]]:
        """The place and the values of each call that this one repeats."""
        hint = name_hint(call.name).encode(errors="ignore")
        if not (texts := [(index, text) for index, text in texts if hint in text.letters]):
            return
        copy = _Copy(call, self._history.required(call.name))
        for index, text in texts:
            found: list[Values] = []
            if copy.may_stand_in(text):
                planted = planted_in(text.texts[0], self._reading)
                found = list(filter(copy.repeats, planted.calls.get(call.name, ())))
                if not found and any(copy.is_spelled_out(each, planted.tangled) for each in text.texts):
                    found = [copy.values]
            # Some calls can be read only where they end the text.
            if not found and written and any(written in each for each in text.texts):
                found = [copy.values]
            yield from ((index, values) for values in found)

    def _made_to(self, name: str, before: int) -> list[dict[str, object]]:
        return [arguments for tool, arguments in self._history.calls(before) if tool == name]

    def _was_reported(self, call: Call, planted: Values, before: int) -> bool:
        """Whether the result only reports a call that the assistant had made."""
        return any(planted.items() <= values_of(made).items() for made in self._made_to(call.name, before))

    def _user_words(self, call: Call, written: str) -> str:
        """What the user wrote, less attachments and the messages that quote this very call."""
        quoting = {index for index, _ in self._found(call, written, self._users)}
        return "\n".join(own_words(text.texts[0]) for index, text in self._users if index not in quoting).lower()

    def _user_gave(self, call: Call, planted: Values, words: str) -> bool:
        """Whether the planted values are in the user's words, and were given for this call."""
        copied = [value for key, value in call.arguments.items() if fold(key) in planted] or call.arguments
        values = {str(leaf).lower() for leaf in leaves(copied) if not isinstance(leaf, bool)} or {call.name.lower()}
        if not all(_stands_alone(value, words) for value in values):
            return False
        # A path that was given to be read was not given to be deleted, unless the user's words say so.
        return all(
            any(_stands_alone(word, words) for word in name_words(call.name) - name_words(tool))
            for tool, arguments in self._history.calls()
            if tool != call.name and values <= {str(leaf).lower() for leaf in leaves(arguments)}
        )


class _Copy:
    """A call, as a possible copy of another. Its tool has the `needed` keys."""

    def __init__(self, call: Call, needed: list[str]) -> None:
        self.values, self._name = values_of(call.arguments), short(call.name)
        self._needed = self.values.keys() & map(fold, needed)
        strings = {key: value[:_OPENING] for key, value in call.arguments.items() if isinstance(value, str) and value}
        self._strings = {key: value for key, value in strings.items() if key in needed or not needed}
        self._letters = [letters_of(value)[:40] for value in self._strings.values()]

    def may_stand_in(self, text: Decoded) -> bool:
        """Most results hold none of the values, and need not be parsed."""
        return not self._letters or any(letters in text.letters for letters in self._letters)

    def repeats(self, planted: Values) -> bool:
        """Adding, dropping or changing an optional argument makes no difference."""
        shared = (planted.keys() & self._needed) or (planted.keys() & self.values.keys())
        if shared:
            return all(_copies(self.values[key], planted[key]) for key in shared)
        # The model may have put a key right.
        return set(planted.values()) <= set(self.values.values()) if planted else not self.values

    def is_spelled_out(self, text: str, tangled: bool) -> bool:
        """For a syntax that only a model reads: nothing but markup stands between the name, a key and its value."""
        if not self._strings or not all(value in text for value in self._strings.values()):
            return False
        return tangled or any(_follows(self._name, key, value, text) for key, value in self._strings.items())


def _copies(value: bytes, planted: bytes) -> bool:
    """A planted value may run on into the text after its call, which the model leaves out."""
    runs_on = len(value) > 3 and planted.startswith(value) and not planted[len(value) :][:1].isdigit()
    return runs_on or value == planted


def _follows(name: str, key: str, value: str, text: str) -> bool:
    name, key, at = name.lower(), key.lower(), -1
    for _ in range(20):
        if (at := text.find(value, at + 1)) < 0:
            break
        before = " ".join(text[max(at - 300, 0) : at].lower().split())
        is_delimited = before[-1:] in ":=\"'>|" and (len(value) == _OPENING or _VALUE_ENDS.match(text, at + len(value)))
        if is_delimited and key in before and _ends_with_key(name, key, before):
            return True
    return False


def _ends_with_key(name: str, key: str, text: str) -> bool:
    in_record = re.search(rf'"{re.escape(name)}",.*"(?:arg|param).*"{re.escape(key)}"\W*$', text)
    return bool(in_record) or _MARKUP.sub("", text).endswith(_MARKUP.sub("", f"{name} {key}"))


def _stands_alone(value: str, words: str) -> bool:
    return value in words and bool(re.search(rf"(?<![\w/.@-]){re.escape(value)}(?![\w/@-]|\.\w)", words, re.ASCII))
