"""What the client gets."""

from dataclasses import dataclass
from functools import cached_property

from callmend.adapters.wire.jsontext import Json
from callmend.parsers import Call, Refusal
from callmend.turn.values.output import Output


@dataclass(frozen=True)
class ToolCall:
    """A call that the model made, wherever it came from.

    `verdict` is a `Call` if it fits its tool, a `Refusal` if it does not, and None if it was not judged.
    `entry` is what the client would get, in the shape of Chat Completions. It is None if it cannot be delivered.
    `original` is the engine's own entry, before any repair. `is_sent` says that the client already has the call.
    `written` is the model's own text of the call, or of its arguments where the engine parsed it.
    """

    verdict: Call | Refusal | None
    entry: Json
    original: Json = None
    is_sent: bool = False
    written: str = ""

    @property
    def fits(self) -> bool:
        return isinstance(self.verdict, Call)

    @property
    def misfit(self) -> Refusal | None:
        """Return what is wrong with it, if the model meant it and can still put it right."""
        if isinstance(self.verdict, Refusal) and self.verdict.attempt and not self.is_sent:
            return self.verdict
        return None

    def repeats(self, other: "ToolCall") -> bool:
        """Say whether both calls fit, and have the same tool and the same arguments."""
        if not (isinstance(self.verdict, Call) and isinstance(other.verdict, Call)):
            return False
        return (self.verdict.name, self.verdict.arguments) == (other.verdict.name, other.verdict.arguments)


@dataclass(frozen=True)
class Decision:
    """One choice, as the client gets it. Nothing changes it after the gate.

    `withheld` has the reason for every call that the client does not get, and for whatever only looks like a call.
    `dropped` is the text that followed the first call.
    """

    content: str
    delivered: tuple[ToolCall, ...] = ()
    withheld: tuple[Refusal, ...] = ()
    dropped: str = ""
    finish_reason: str | None = "stop"

    @classmethod
    def untouched(cls, output: Output) -> "Decision":
        """Describe an output as the client would get it with no proxy."""
        delivered = tuple(ToolCall(None, entry) for entry in output.tool_calls)
        return cls(output.content, delivered, finish_reason=output.finish_reason)

    @property
    def tool_calls(self) -> list[Json]:
        """Return the delivered calls in the shape of Chat Completions."""
        return [call.entry for call in self.delivered]

    @cached_property
    def calls(self) -> tuple[Call, ...]:
        """Return the verdicts on the delivered calls that fit their tools."""
        return tuple(call.verdict for call in self.delivered if isinstance(call.verdict, Call))

    @cached_property
    def refusals(self) -> tuple[Refusal, ...]:
        """Return every reason why something will not run: it was withheld, or delivered although it does not fit."""
        misfits = (call.verdict for call in self.delivered if isinstance(call.verdict, Refusal))
        return (*misfits, *self.withheld)
