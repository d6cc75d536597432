"""What happened in one turn, for the log, the metrics, the recording and the inspector."""

import time
from dataclasses import dataclass, field

from callmend.adapters.wire import Failure
from callmend.adapters.wire.calls import new_id
from callmend.parsers import Call, Refusal
from callmend.turn.retry.attempts import Attempt
from callmend.turn.values import Decision, Output, Request


@dataclass
class TurnRecord:
    client_api: str
    request: Request
    observes: bool
    path: str = ""
    user_agent: str = ""
    client_body: bytes = b""
    keys: list[str] = field(default_factory=list)  # to blank wherever it goes
    id: str = field(default_factory=new_id)
    attempts: list[Attempt] = field(default_factory=list)
    decisions: dict[int, Decision] = field(default_factory=dict)
    failure: Failure | None = None
    began: float = field(default_factory=time.perf_counter)

    @property
    def seconds(self) -> float:
        return time.perf_counter() - self.began

    @property
    def calls(self) -> list[Call]:
        return [call for decision in self.decisions.values() for call in decision.calls]

    @property
    def refusals(self) -> list[Refusal]:
        return [refusal for decision in self.decisions.values() for refusal in decision.refusals]


def outputs_of(attempt: Attempt) -> dict[int, Output]:
    """An attempt that is running, or that the client left, has its text so far."""
    return {at: attempt.outputs.get(at) or choice.output() for at, choice in sorted(attempt.reply.choices.items())}
