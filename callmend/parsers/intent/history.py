"""The conversation before a reply: who wrote what, and which calls were made. Each fact is computed on first use."""

import re
from functools import cached_property
from itertools import islice, pairwise

from ..conversation import Conversation, is_result
from ..results import SEEN_ELSEWHERE, Call, Habit, Json
from ..scan.content import answer_in, leaves, text_of
from . import phrases

TERM = re.compile(r"\d+|[a-z]+|[^\W\da-z_]+")
_OPENER = re.compile(r"(?:```\w*|<[^<>\n]{1,40}>|\[[A-Z_]{0,40}\]?)\Z")
_SEAM = 600


class History:
    """`requests` are the user's messages. A result that an agent wraps in a user's turn counts among the `results`."""

    def __init__(self, conversation: Conversation, habit: Habit, must_call: bool = False) -> None:
        self.habit = Habit(form for form in habit if not form.startswith(SEEN_ELSEWHERE))
        self.habit_elsewhere = Habit(form.removeprefix(SEEN_ELSEWHERE) for form in habit - self.habit)
        self._conversation = conversation
        self._messages = [
            ("tool" if is_result(message) else message.get("role"), text_of(message.get("content"), True), message)
            for message in conversation.messages
        ]
        self.follows_result = conversation.ends_in_result
        self._answers_user = not (self.follows_result or must_call)  # a client's demand outranks the user's words
        self.prefill = _OPENER.sub("", answer_in(conversation.prefill)).strip()
        self.requests = [text for role, text, _ in self._messages if role == "user"]
        self.request = self.requests[-1][-600:] if self.requests else ""

    @cached_property
    def results(self) -> list[str]:
        """A call may span the parts of a result, or two results, so those are also given joined."""
        results = [(text, message.get("content")) for role, text, message in self._messages if role == "tool"]
        whole = [text for text, _ in results]
        joined = ["".join(text_of([part], True) for part in parts) for _, parts in results if isinstance(parts, list)]
        seams = [a[-_SEAM:] + gap + b[:_SEAM] for a, b in pairwise(whole) for gap in ("", "\n")]
        return list(dict.fromkeys(whole + joined + seams))

    @cached_property
    def wants_example(self) -> bool:
        """Whether the user has just asked to see a call rather than to have it run."""
        text = self.request if self._answers_user else ""
        return bool(phrases.FORBIDS.search(text) or (phrases.A_CALL.search(text) and phrases.ASKS_TO_SEE.search(text)))

    @cached_property
    def calls(self) -> list[tuple[str, Json]]:
        """The name and the arguments of each call that the assistant made."""
        return [(call.name, call.arguments) for call in self._conversation.calls]

    def made(self, call: Call) -> bool:
        return (call.name, call.arguments) in self.calls

    def recounts(self, calls: list[Call]) -> bool:
        """Whether the calls were all made before, and answer a user who did not ask to run anything."""
        return self._answers_user and all(map(self.made, calls)) and not phrases.ASKS_TO_RUN.search(self.request)

    @cached_property
    def _said(self) -> str:
        values = [str(value) for _, arguments in self.calls for _, value in leaves(arguments)]
        return "\n".join([*values, *(text for _, text, _ in self._messages)]).lower()

    @cached_property
    def _terms(self) -> set[str]:
        return set(TERM.findall(self._said[-200_000:]))

    def said(self, text: str) -> bool:
        """Whether the text stands anywhere in the conversation. A short word must stand on its own."""
        text = text.lower()
        return text in (self._terms if len(text) < 4 and text.isascii() and TERM.fullmatch(text) else self._said)

    def supplies(self, calls: list[Call]) -> bool:
        """Whether at least half of the calls' values come from the conversation, as an example's rarely do."""
        values = islice(leaves([call.arguments for call in calls[:8]]), 16)
        terms = [TERM.findall(str(v)[:200].lower().removesuffix(".0"))[:8] for _, v in values if type(v) is not bool]
        found = [sum(map(self.said, each)) * 2 > len(each) for each in terms if each]
        return bool(found) and sum(found) * 2 >= len(found)
