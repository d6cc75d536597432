"""What every trace is read into."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import PurePath
from typing import NamedTuple

from callmend.adapters.wire.jsontext import Json
from callmend.files import UserError
from callmend.parsers import Habit
from callmend.turn.values import Output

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


COPY = Note("left out second copies of replies")


@dataclass(slots=True)
class TraceReply:
    """One reply of a model, with the request that it answers. A trace without schemas has no `tools` in `request`."""

    where: str
    request: dict[str, Json]
    raw: Output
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
    is_second_chance: bool = False
    ran: Sequence[Json] = ()  # a harness's calls that came before this, its final text
    decoded: bool = False  # the harness itself read a call from this text
    offered: Sequence[str] = ()  # tools that are known by name only
    expected_tools: Sequence[str] = ()
    label: Json = None  # `expected` of a labelled case
    sent: Sequence[Json] | None = None  # the calls that the proxy made of it when it was recorded
    is_prompted: bool = False  # callmend's own prompt asked for calls as text
    was_retried: bool = False  # a later attempt of its turn made a call
    logged: str = ""  # the outcome of its turn, as the proxy logged it


Item = TraceReply | Problem | Note
