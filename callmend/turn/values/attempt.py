"""What came of one request to the engine."""

from dataclasses import dataclass, field

from callmend.adapters.wire import Failure, Usage
from callmend.turn.values.output import Output
from callmend.turn.values.plan import Plan
from callmend.turn.values.request import Request


@dataclass(frozen=True, eq=False)
class Attempt:
    """A plan, the bytes that were `sent` for it to `route`, and the engine's answer.

    `request` is the client's, with the habit by which this reply is judged. `outputs` has at least one choice.
    """

    plan: Plan
    request: Request
    sent: bytes
    route: str
    outputs: dict[int, Output]
    status: int | None = None
    failure: Failure | None = None
    usage: Usage | None = None
    seconds: float = 0.0
    first_token_seconds: float | None = None
    reasoning_field: str | None = None  # the key under which the engine gave the model's reasoning
    envelopes: list[str] = field(default_factory=list)  # of a guided reply, as they were written
    has_output: bool = False  # the model wrote something before any failure
    has_raw_text: bool = False  # the engine showed all that the model wrote
    has_added_fields: bool = False  # the request asked for more than the client did
    is_readable: bool = True  # it has one choice, and we understand all of it
    was_stopped: bool = False  # we closed the stream, so the engine could not report its usage

    @property
    def output(self) -> Output:
        """Return the first choice."""
        return next(iter(self.outputs.values()))
