"""What the client gets."""

from dataclasses import dataclass, field

from callmend.adapters.wire.jsontext import Json
from callmend.parsers import Call, Refusal
from callmend.turn.values.output import Output


@dataclass(frozen=True)
class Decision:
    """One choice, as the client gets it. `tool_calls` holds `calls` in the API's shape, and any beyond repair."""

    content: str
    calls: tuple[Call, ...] = ()
    refusals: tuple[Refusal, ...] = ()
    dropped: str = ""
    tool_calls: list[Json] = field(default_factory=list)
    finish_reason: str | None = "stop"

    @classmethod
    def untouched(cls, output: Output) -> "Decision":
        return cls(output.content, tool_calls=output.tool_calls, finish_reason=output.finish_reason)
