"""What the conversation says about a call: who wrote it first, and where its values come from."""

import json
import re
from collections.abc import Iterator
from functools import cached_property
from itertools import islice

from ..results import Call, Json
from ..scan.content import text_of
from ..schema.schemas import required
from ..syntax.tools import OfferedTools
from . import phrases
from .echoes import plain_text, stands_in

_RESULT_BLOCK = re.compile(r"<(?:tool_|function_)?(?:response|result)s?[> ]|\[TOOL_RESULTS\]|\] Result:")
_TERM = re.compile(r"\d+|[a-z]+|[^\W\da-z_]+")


def leaves(value: Json) -> Iterator[Json]:
    """The strings, numbers and constants in a value."""
    stack = [value]
    while stack:
        item = stack.pop()
        if isinstance(item, dict | list):
            stack.extend(reversed(item.values() if isinstance(item, dict) else item))
        else:
            yield item


class History:
    def __init__(self, messages: Json, tools: OfferedTools) -> None:
        self._given, self._tools = messages, tools
        self._plains: dict[str, str] = {}

    def _holds(self, text: str, call: Call) -> bool:
        if text not in self._plains:
            self._plains[text] = plain_text(text)
        return stands_in(self._plains[text], call, required(self._tools.schemas.get(call.name, {})))

    @cached_property
    def _messages(self) -> list[tuple[str, str, Json]]:
        """Each message's role, text and calls. A result that an agent wraps in a user turn is still a result."""
        found = []
        for message in self._given if isinstance(self._given, list | tuple) else ():
            if isinstance(message, dict):
                role, text = str(message.get("role")), text_of(message.get("content"), with_data=True)
                is_result = role in ("function", "ipython") or (role == "user" and _RESULT_BLOCK.search(text, 0, 200))
                found.append(("tool" if is_result else role, text, message.get("tool_calls")))
        return found

    @cached_property
    def request(self) -> str:
        """The user's last message."""
        return next((text for role, text, _ in reversed(self._messages) if role == "user"), "")

    @cached_property
    def wants_example(self) -> bool:
        request = self.request[-600:]
        if phrases.FORBIDS.within(request):
            return True
        if not phrases.ASKS_TO_SEE.within(request):
            return False
        return phrases.A_CALL.within(request) or any(
            not name.isalpha() and name in request for name in self._tools.schemas
        )

    @cached_property
    def wants_code(self) -> bool:
        return phrases.ASKS_FOR_CODE.within(self.request[-600:])

    @cached_property
    def asks_to_run(self) -> bool:
        return not self.wants_example and phrases.ASKS_TO_RUN.within(self.request)

    @cached_property
    def _said(self) -> str:
        return "\n".join(text for role, text, _ in self._messages if role in ("user", "tool"))[-200_000:].lower()

    def said(self, word: str) -> bool:
        return word.lower() in self._said

    def supplies(self, values: Iterator[Json]) -> bool:
        """Whether at least half of the values come from the conversation, as an example's rarely do."""
        terms = [
            _TERM.findall(str(value).lower().removesuffix(".0"))[:8]
            for value in islice(values, 16)
            if not isinstance(value, bool)
        ]
        found = [sum(map(self._has_term, each)) * 2 > len(each) for each in terms if each]
        return bool(found) and sum(found) * 2 >= len(found)

    def _has_term(self, term: str) -> bool:
        """Some scripts run their words together, and short words hide inside longer ones."""
        return term in self._terms if term.isascii() and len(term) < 4 else term in self._said

    @cached_property
    def _terms(self) -> set[str]:
        return set(_TERM.findall(self._said))

    def made(self, call: Call) -> bool:
        """Whether the assistant has made this call before."""
        return any(self._makes(calls, call) for _, _, calls in self._messages)

    def echoes(self, call: Call) -> bool:
        """Whether the call stands in a tool result, and the assistant had not made it before that result."""
        for index, (role, text, _) in enumerate(self._messages):
            if role == "tool" and self._holds(text, call):
                return not any(self._makes(calls, call) for _, _, calls in self._messages[:index])
        return False

    def quoted_by_user(self, call: Call) -> bool:
        return self._holds(self.request, call)

    def _makes(self, calls: Json, call: Call) -> bool:
        for entry in calls if isinstance(calls, list) else ():
            made = entry.get("function") if isinstance(entry, dict) else None
            if isinstance(made, dict) and made.get("name") == call.name:
                arguments = made.get("arguments") or {}
                try:
                    if (json.loads(arguments) if isinstance(arguments, str) else arguments) == call.arguments:
                        return True
                except (ValueError, RecursionError):
                    continue
        return False
