"""What the model gave."""

from dataclasses import dataclass, field

from callmend.adapters.wire.jsontext import Json

# The finish reason of a stream that ended without one. Nothing says that the model was done, so it counts as cut off.
NO_FINISH = "missing"
_CUT_SHORT = ("length", "abort", "error", "content_filter", "repetition", NO_FINISH)


@dataclass(frozen=True)
class Output:
    """One choice of a reply, whole, as the engine gave it.

    `hidden` is the model's raw text, where the engine held some of it back and can be made to show it.
    `is_prose` forbids reading a call from `content`, which is a guided answer or arrived damaged.
    `sent_chars` counts the characters of `content` that the client already has.
    `sent_calls` are the first of `tool_calls`, in the form in which the client already has them.
    """

    content: str = ""
    reasoning: str = ""
    tool_calls: list[Json] = field(default_factory=list)
    finish_reason: str | None = "stop"
    hidden: str = ""
    is_prose: bool = False
    sent_chars: int = 0
    sent_calls: list[Json] = field(default_factory=list)

    @property
    def is_cut(self) -> bool:
        """Say whether something other than the model ended it."""
        return self.finish_reason in _CUT_SHORT

    @property
    def sent_text(self) -> str:
        return self.content[: self.sent_chars]
