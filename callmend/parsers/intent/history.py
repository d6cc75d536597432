"""What the conversation says about a call: who wrote it first, and where its values come from."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property
from itertools import islice, pairwise

from ..results import Call, Json
from ..scan.content import dumped, text_of
from ..schema.schemas import required
from ..syntax.tools import OfferedTools, short
from . import phrases

_RESULT_BLOCK = re.compile(
    r"<(?:tool_|function_)?(?:response|result)s?[> ]|\[TOOL_RESULTS\]|\] Result:"
    r"|^\W*(?i:observation|(?:tool|function)[ _](?:result|output|response))s?\b"
)
_ATTACHMENT_STARTS = re.compile(r"```|<(?!task|user|query)[A-Za-z][^<>\n]{0,200}>")
_ATTACHMENT_ENDS = re.compile(r"```|</(?!task|user|query)[^<>\n]{1,40}>")
_FIRST_CLAUSE = re.compile(r"(?:\s|<[^<>\n]{1,40}>)*+([^\n:：{(<]{0,300})")
_BARE_CALL = re.compile(
    r"\s*(?:```\w*\s*)?(?:[\w.]+\(|[\[{]|<\w*(?:call|function|invoke))[^\n]*(?:\n[^\n]*)*?[)\]}>`]\s*"
)
WORD = re.compile(r"[A-Z]?[a-zß-ÿ]+|[A-Z]+|[^\W\d_]+")
_SEAM = 600
_GIVERS = ("user", "tool")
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


def name_words(name: str) -> set[str]:
    """The words in the name of a tool or an argument."""
    return {word.lower() for word in WORD.findall(short(name))}


def own_words(message: str) -> str:
    """A user's message without what it encloses in tags or fences, such as an attached file."""
    if not (start := _ATTACHMENT_STARTS.search(message)):
        return message
    ends = [found.end() for found in _ATTACHMENT_ENDS.finditer(message, start.end())]
    return message[: start.start()] + "\n" + (message[ends[-1] :] if ends else "")


class History:
    def __init__(self, messages: Json, tools: OfferedTools) -> None:
        self._given, self._tools = messages, tools

    @cached_property
    def _messages(self) -> list[tuple[str, str, dict[str, Json]]]:
        """Each message with its role and text. A result that an agent wraps in a user turn is still a result."""
        found = []
        for message in self._given if isinstance(self._given, list | tuple) else ():
            if isinstance(message, dict):
                role, text = str(message.get("role")), text_of(message.get("content"), with_data=True)
                is_result = role in ("function", "ipython") or (role == "user" and _RESULT_BLOCK.search(text, 0, 200))
                found.append(("tool" if is_result else role, text, message))
        return found

    def texts(self, role: str) -> list[tuple[int, str]]:
        """The messages in a role, each with its place in the conversation."""
        return [(index, text) for index, (other, text, _) in enumerate(self._messages) if other == role]

    def results(self) -> list[tuple[int, str]]:
        """The tool results. A call may span parts, or two results, so those are also given joined."""
        whole = self.texts("tool")
        found = list(whole)
        for index, _ in whole:
            if isinstance(parts := self._messages[index][2].get("content"), list) and len(parts) > 1:
                found.append((index, "".join(text_of([part], with_data=True) for part in parts)))
        for (index, first), (_, second) in pairwise(whole):
            found += ((index, first[-_SEAM:] + gap + second[:_SEAM]) for gap in ("", "\n"))
        return found

    @cached_property
    def request(self) -> str:
        """The user's last message."""
        return next((text for role, text, _ in reversed(self._messages) if role == "user"), "")

    @cached_property
    def follows_result(self) -> bool:
        return bool(self._messages) and self._messages[-1][0] == "tool"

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

    def asks(self, words: phrases.Phrases) -> bool:
        return words.within(self.request[-600:])

    @cached_property
    def asks_to_run(self) -> bool:
        """Whether the user's message is only a call, or opens by asking to run one. What follows may be pasted."""
        if self.wants_example:
            return False
        if len(self.request) < 2000 and _BARE_CALL.fullmatch(self.request):
            return True
        first = _FIRST_CLAUSE.match(own_words(self.request))
        assert first
        clause = first[1] if first[1].strip() and not first.string.startswith("(", first.end()) else first.string[:300]
        return phrases.ASKS_TO_RUN.within(clause) and not phrases.NEGATION.within(first[1])

    @cached_property
    def _said(self) -> str:
        return "\n".join(text for role, text, _ in self._messages if role in _GIVERS)[-1_000_000:].lower()

    def required(self, tool: str) -> list[str]:
        return required(self._tools.schemas.get(tool, {}))

    def said(self, word: str) -> bool:
        return word.lower() in self._said

    def mentions(self, text: str) -> bool:
        """Whether the text stands anywhere in the request, its system prompt and its tools included."""
        return self.has_term(text.lower()) or text.lower() in self._rest

    @cached_property
    def _rest(self) -> str:
        others = [(text, message.get("tool_calls")) for role, text, message in self._messages if role not in _GIVERS]
        return dumped([others, self._tools.schemas]).lower()

    def supplies(self, values: Iterator[Json]) -> bool:
        """Whether at least half of the values come from the conversation, as an example's rarely do."""
        terms = [
            _TERM.findall(str(value).lower().removesuffix(".0"))[:8]
            for value in islice(values, 16)
            if not isinstance(value, bool)
        ]
        found = [sum(map(self.has_term, each)) * 2 > len(each) for each in terms if each]
        return bool(found) and sum(found) * 2 >= len(found)

    def has_term(self, term: str) -> bool:
        """Some scripts run their words together, and short words hide inside longer ones."""
        return term in self._terms if term.isascii() and len(term) < 4 else term in self._said

    @cached_property
    def _terms(self) -> set[str]:
        return set(_TERM.findall(self._said[-200_000:]))

    def made(self, call: Call) -> bool:
        """Whether the assistant has made this call before."""
        return (call.name, call.arguments) in self.calls()

    def calls(self, before: int | None = None) -> Iterator[tuple[str, dict[str, Json]]]:
        """The name and the arguments of each call that the assistant made, or made `before` some message."""
        return ((tool, arguments) for index, tool, arguments in self._calls if before is None or index < before)

    @cached_property
    def _calls(self) -> list[tuple[int, str, dict[str, Json]]]:
        found = []
        for index, (_, _, message) in enumerate(self._messages):
            for entry in calls if isinstance(calls := message.get("tool_calls"), list) else ():
                if isinstance(made := entry.get("function") if isinstance(entry, dict) else None, dict):
                    arguments = made.get("arguments") or {}
                    with suppress(ValueError, RecursionError):
                        arguments = json.loads(arguments) if isinstance(arguments, str) else arguments
                    if isinstance(arguments, dict):
                        found.append((index, str(made.get("name")), arguments))
        return found
