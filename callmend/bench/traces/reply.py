"""What every trace is read into."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import PurePath
from typing import NamedTuple

from callmend.adapters.wire.jsontext import Json
from callmend.files import UserError
from callmend.parsers import Conversation, Habit
from callmend.turn.outcome import Circumstances
from callmend.turn.values import Decision, Output

UNSTATED = "unstated"


class Record(NamedTuple):
    """One JSON object of a trace. Records with the same `group` stood in the same array."""

    value: Json
    where: str
    group: int | str = 0
    path: PurePath = PurePath()  # some harnesses name the model nowhere else


class Problem(NamedTuple):
    """A line, or the rest of a file, that could not be read."""

    where: str
    cause: str


class Note(NamedTuple):
    """Something that was left out on purpose, or a guess. The report counts each."""

    text: str


class LabelError(UserError):
    """A mistyped label stops the run, where skipping it would let a test pass unseen."""


NO_REPLY = "it holds no reply of a model"
COPY = Note("left out second copies of replies")


@dataclass
class Session:
    """The messages of one conversation. Its replies share them, so a long session costs linear time and memory."""

    messages: list[Json] = field(default_factory=list)
    _conversation: Conversation = field(default_factory=Conversation, compare=False)

    def before(self, position: int) -> Conversation:
        """Return the conversation up to a message. It is extended in place when a later position is asked for."""
        if position < len(self._conversation.messages):
            self._conversation = Conversation()
        known = len(self._conversation.messages)
        self._conversation.extend(self.messages[known:position])
        return self._conversation


class RecordedChoice(NamedTuple):
    """What a recording adds to a reply. The reply is the one at `position` among the choices of its turn."""

    position: int
    outputs: list[Output]  # what the model first wrote, for each choice
    decisions: list[Decision]  # what the client got in the end, for each choice
    circumstances: Circumstances
    was_asked_again: bool
    is_prompted: bool  # callmend's own prompt asked for calls as text
    takes_broken_arguments: bool = True  # the client's API could carry arguments that are no JSON object

    @property
    def decision(self) -> Decision | None:
        return self.decisions[self.position] if self.position < len(self.decisions) else None


@dataclass(slots=True)
class TraceReply:
    """One reply of a model, with the request that it answers.

    `body` is that request. It lacks `tools` if the trace has no schemas, and `messages` if a `session` holds them.
    """

    where: str
    body: dict[str, Json]
    raw: Output
    session: Session | None = None
    position: int = 0  # of this reply among the session's messages
    model: str = UNSTATED
    category: str = UNSTATED
    run: str = UNSTATED
    file: str = ""
    format: str = ""
    id: str = ""
    identity: str = ""  # replies that share this and their text are copies of one
    error: str = ""
    seconds: float | None = None
    time: float | None = None
    habit: Habit | None = None  # as the proxy knew it, if the trace says
    ran: Sequence[Json] = ()  # a harness's calls that came before this, its final text
    decoded: bool = False  # the harness itself read a call from this text
    got_result: bool = False  # the message after it is a tool's result
    offered: Sequence[str] = ()  # tools that are known by name only
    expected_tools: Sequence[str] = ()
    label: Json = None  # `expected` of a labelled case
    recorded: RecordedChoice | None = None
    is_other_attempt: bool = False  # another reply of its recorded turn has the outcome, and the calls to count

    @property
    def request(self) -> dict[str, Json]:
        """Return the request with its messages. That copies them, so replaying uses `conversation` instead."""
        if self.session is None:
            return self.body
        return {"messages": self.session.messages[: self.position]} | self.body

    def conversation(self) -> Conversation:
        """Return the messages before this reply. The result holds until another reply of its session asks."""
        if self.session is None:
            return Conversation(self.body.get("messages"))
        return self.session.before(self.position)


Item = TraceReply | Problem | Note
