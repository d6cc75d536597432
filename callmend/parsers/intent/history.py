"""What the conversation says about the reply that follows it. Each fact is computed on first use."""

import re
from functools import cached_property
from itertools import islice

from ..conversation import Conversation
from ..results import SEEN_ELSEWHERE, Call, Habit
from ..scan.content import answer_in, leaves
from . import phrases
from .transcript import Transcript, transcript_of

TERM = re.compile(r"\d+|[a-z]+|[^\W\da-z_]+")  # a number, or a word in Latin or in other letters
_OPENER_OF_CALL = re.compile(r"(?:```\w*|<[^<>\n]{1,40}>|\[[A-Z_]{0,40}\]?)\Z")
_REQUEST_LENGTH = 600
_SHORT_WORD = re.compile(r"[a-z]{1,3}|[0-9]{1,3}")
_SHORT_WORD_REACH = 200_000


class History:
    """`habit` is how the model makes its calls here, and `habit_elsewhere` how it made them in another conversation.

    `must_call` says that the client demands a call.
    """

    def __init__(self, conversation: Conversation, habit: Habit, must_call: bool = False) -> None:
        self.conversation = conversation
        self.habit = Habit(form for form in habit if not form.startswith(SEEN_ELSEWHERE))
        self.habit_elsewhere = Habit(form.removeprefix(SEEN_ELSEWHERE) for form in habit - self.habit)
        self.follows_result = conversation.ends_in_result
        self._answers_user = not (self.follows_result or must_call)  # a client's demand outranks the user's words

    @cached_property
    def transcript(self) -> Transcript:
        return transcript_of(self.conversation)

    @cached_property
    def prefill(self) -> str:
        """Return the prose that the reply continues, without a marker or fence that only opens a call."""
        return _OPENER_OF_CALL.sub("", answer_in(self.conversation.prefill)).strip()

    @cached_property
    def request(self) -> str:
        """Return the end of the user's last turn."""
        return self.conversation.last_user_text[-_REQUEST_LENGTH:]

    @cached_property
    def wants_example(self) -> bool:
        """Say whether the user has just asked to see a call rather than to have it run."""
        if not self._answers_user:
            return False
        asks_to_see_call = phrases.A_CALL.search(self.request) and phrases.ASKS_TO_SEE.search(self.request)
        return bool(asks_to_see_call or phrases.FORBIDS.search(self.request))

    def has_used(self, tool: str) -> bool:
        return tool in self.transcript.calls_by_tool

    def made(self, call: Call) -> bool:
        """Say whether the assistant has made this very call before."""
        return any(past.arguments == call.arguments for past in self.transcript.calls_by_tool.get(call.name, ()))

    def recounts(self, calls: list[Call]) -> bool:
        """Say whether the calls were all made before, and answer a user who did not ask to run anything."""
        return self._answers_user and all(map(self.made, calls)) and not phrases.ASKS_TO_RUN.search(self.request)

    def said(self, text: str) -> bool:
        """Say whether the text stands anywhere in the conversation. A short word must stand on its own."""
        text = text.lower()
        said = self.transcript.said
        if not _SHORT_WORD.fullmatch(text):
            return text in said
        same_kind = r"\d" if text.isdigit() else "[a-z]"
        # The word comes first, since a pattern that opens with a literal is much faster.
        on_its_own = re.compile(f"{text}(?<!{same_kind}{text})(?!{same_kind})")
        return on_its_own.search(said, max(0, len(said) - _SHORT_WORD_REACH)) is not None

    def supplies(self, calls: list[Call]) -> bool:
        """Say whether at least half of the calls' values come from the conversation, as an example's rarely do."""
        is_supplied = []
        for _, value in islice(leaves([call.arguments for call in calls[:8]]), 16):
            terms = TERM.findall(str(value)[:200].lower().removesuffix(".0"))[:8]
            if terms and not isinstance(value, bool):
                is_supplied.append(sum(map(self.said, terms)) > len(terms) / 2)
        return bool(is_supplied) and sum(is_supplied) >= len(is_supplied) / 2
