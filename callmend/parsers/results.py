"""What the parser answers with."""

from dataclasses import dataclass
from enum import StrEnum
from typing import Any

Json = Any
UNKNOWN_SYNTAX = "unknown-syntax"  # stands for the rule of an attempt that no rule could read
ENGINE = "engine"  # stands for the rule of a call that the engine parsed itself
# The names of the rules in which a model's calls have come, with `ENGINE` among them. Empty if nothing is known.
Habit = frozenset[str]
# In a habit, this goes before a rule that the model used in another conversation. That earns a draw, but never a call.
SEEN_ELSEWHERE = "elsewhere:"


class Reason(StrEnum):
    """Why a candidate is not a call, coarsely. `QUOTED` also stands for any `Ground` with no reason of its own."""

    UNKNOWN_TOOL = "unknown-tool"
    SCHEMA = "schema"
    MALFORMED = "malformed"
    CUT_OFF = "cut-off"
    QUOTED = "quoted"
    ECHO = "echo"
    DRAFT = "draft"
    PLACEHOLDER = "placeholder"
    UNMARKED = "unmarked"


@dataclass(frozen=True)
class Ground:
    """One ground for a verdict. It leaves a candidate as text for `reason`, or makes it a call if that is None."""

    id: str
    says: str
    reason: Reason | None = Reason.QUOTED


@dataclass(frozen=True)
class Call:
    """A call to an offered tool.

    `span` is its place in the text that it was read from. `marked` says that a marker, not its place, made it a call.
    `row` is the id of the `Ground` that decided.
    """

    name: str
    arguments: dict[str, Json]
    rule: str
    repairs: tuple[str, ...] = ()
    span: tuple[int, int] = (0, 0)
    marked: bool = False
    row: str = ""


@dataclass(frozen=True)
class Refusal:
    """A candidate that stays text. `attempt` says that the model plainly meant it to run.

    `arguments` are as they were written, or None if the call is cut off or unreadable, or has values without keys.
    `span`, `row` and `marked` are as in `Call`.
    """

    name: str
    rule: str
    reason: Reason
    detail: str = ""
    span: tuple[int, int] = (0, 0)
    attempt: bool = False
    row: str = ""
    arguments: dict[str, Json] | None = None
    marked: bool = False


@dataclass(frozen=True)
class Result:
    """A parsed reply.

    `content` is all the text for the client, and `tail` the end of it that a stream has not released yet.
    `dropped` is the text after the first call that is not itself a call.
    """

    content: str
    calls: tuple[Call, ...] = ()
    refusals: tuple[Refusal, ...] = ()
    dropped: str = ""
    tail: str = ""
