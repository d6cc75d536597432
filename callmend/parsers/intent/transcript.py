"""A conversation's text, sorted by who wrote it, for searching. It grows with the conversation and redoes nothing."""

from collections import defaultdict
from functools import lru_cache
from weakref import WeakKeyDictionary

from ..conversation import Conversation, PastCall, is_result
from ..results import Json
from ..scan.content import leaves, text_of
from ..syntax.tools import short, words
from .decodings import Decoded, decoded, letters_of

_SEAM_LENGTH = 600


class Texts:
    """A growing list of texts that can say which of them mention a tool."""

    def __init__(self) -> None:
        self.all: list[str] = []
        self._decoded: list[Decoded] = []
        self._mentions: dict[str, list[Decoded]] = defaultdict(list)
        self._searched: dict[str, int] = {}

    def mentioning(self, tool: str) -> list[Decoded]:
        """Return the texts that name the tool, in their order. Its words may be swapped, as in `shell_run`."""
        self._decoded += map(decoded, self.all[len(self._decoded) :])
        for text in self._decoded[self._searched.get(tool, 0) :]:
            if any(name in text.letters for name in _spellings(tool)):
                self._mentions[tool].append(text)
        self._searched[tool] = len(self._decoded)
        return self._mentions[tool]


class Transcript:
    """`requests` are the user's turns, and `results` are what the tools returned."""

    def __init__(self) -> None:
        self.requests = Texts()
        self.results = Texts()
        self.calls_by_tool: dict[str, list[PastCall]] = defaultdict(list)
        self._message_count = 0
        self._call_count = 0
        self._known_results: set[str] = set()
        self._last_result: str | None = None
        self._said = ""
        self._unjoined: list[str | PastCall] = []

    @property
    def said(self) -> str:
        """Return every message and every value of a call, in lower case."""
        if self._unjoined:
            self._said += "".join(f"{_as_text(each).lower()}\n" for each in self._unjoined)
            self._unjoined.clear()
        return self._said

    def catch_up(self, conversation: Conversation) -> None:
        """Take in what the conversation has gained since the last time."""
        for call in conversation.calls[self._call_count :]:
            self.calls_by_tool[call.name].append(call)
            self._unjoined.append(call)
        for message in conversation.messages[self._message_count :]:
            text = text_of(message.get("content"), with_data=True)
            self._unjoined.append(text)
            if is_result(message):
                self._add_result(text, message.get("content"))
            elif message.get("role") == "user":
                self.requests.all.append(text)
        self._call_count = len(conversation.calls)
        self._message_count = len(conversation.messages)

    def _add_result(self, text: str, content: Json) -> None:
        """Add a result. A planted call may span its parts, or two results, so those are also added joined."""
        readings = [text]
        if isinstance(content, list):
            readings.append("".join(text_of([part], with_data=True) for part in content))
        if self._last_result is not None:
            readings += [self._last_result[-_SEAM_LENGTH:] + gap + text[:_SEAM_LENGTH] for gap in ("", "\n")]
        self._last_result = text
        for reading in readings:
            if reading not in self._known_results:
                self._known_results.add(reading)
                self.results.all.append(reading)


_TRANSCRIPTS: WeakKeyDictionary[Conversation, Transcript] = WeakKeyDictionary()


def transcript_of(conversation: Conversation) -> Transcript:
    """Return the conversation's one transcript, brought up to date."""
    transcript = _TRANSCRIPTS.setdefault(conversation, Transcript())
    transcript.catch_up(conversation)
    return transcript


@lru_cache(256)
def _spellings(tool: str) -> tuple[bytes, bytes]:
    swapped = "".join(reversed(words(short(tool))))
    return letters_of(short(tool)), letters_of(swapped)


def _as_text(said: str | PastCall) -> str:
    if isinstance(said, str):
        return said
    return "\n".join(str(value) for _, value in leaves(said.arguments))
