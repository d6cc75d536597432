"""A reply's calls, in the order in which they are to run."""

from collections.abc import Iterable
from dataclasses import dataclass

from callmend.parsers import Call, Reason, Refusal
from callmend.parsers.results import Ground
from callmend.turn.values import ToolCall


@dataclass(frozen=True)
class Batch:
    """`calls` are all that the model meant to make, whether or not they fit. `refusals` explain everything else.

    `content` is the client's text as things stand, and `prose` is what stays of it if a second chance brings calls.
    `dropped` is the text that followed the first call.
    """

    content: str
    prose: str
    finish_reason: str | None
    calls: tuple[ToolCall, ...] = ()
    refusals: tuple[Refusal, ...] = ()
    dropped: str = ""


def refusal_of(call: Call, ground: Ground, is_meant: bool = False) -> Refusal:
    """Give the reason why a call that fits its tool is not delivered."""
    reason = ground.reason or Reason.QUOTED
    return Refusal(
        call.name, call.rule, reason, ground.says, call.span, is_meant, ground.id, call.arguments, call.marked
    )


def left_out(calls: Iterable[ToolCall], ground: Ground, is_meant: bool = False) -> tuple[Refusal, ...]:
    """Give a reason for each call that is not delivered. One that does not fit keeps its own."""
    verdicts = [call.verdict for call in calls if call.verdict]
    return tuple(refusal_of(each, ground, is_meant) if isinstance(each, Call) else each for each in verdicts)
