"""What the model gave."""

from dataclasses import dataclass, field

from callmend.adapters.wire.jsontext import Json


@dataclass(frozen=True)
class Output:
    """One choice of a reply, whole, as the engine gave it."""

    content: str = ""
    reasoning: str = ""
    tool_calls: list[Json] = field(default_factory=list)
    finish_reason: str | None = "stop"
    hidden: str = ""  # the model's raw text, where the engine held some of it back and can be made to show it
    is_prose: bool = False  # no call may be read from `content`: it is a guided answer, or it arrived damaged

    @property
    def is_cut(self) -> bool:
        """Whether something other than the model ended it."""
        return self.finish_reason in ("length", "abort", "error", "content_filter", "repetition")
