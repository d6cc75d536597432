"""What happened in one turn, for the log, the metrics, the recording and the inspector."""

import time
from dataclasses import dataclass, field

from callmend.adapters.wire import Failure
from callmend.adapters.wire.calls import new_id
from callmend.parsers import Call, Refusal
from callmend.turn.outcome import Circumstances, Outcome, outcome_of, why_error
from callmend.turn.reply.reply import Reply
from callmend.turn.retry.assessment import Assessment
from callmend.turn.retry.conclusion import Conclusion
from callmend.turn.retry.faults import Fault
from callmend.turn.values import Attempt, Decision, Request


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
    replies: list[Reply] = field(default_factory=list)  # one for each request to the engine
    assessments: list[Assessment] = field(default_factory=list)  # one for each of those that has ended
    conclusion: Conclusion | None = None
    began: float = field(default_factory=time.perf_counter)

    @property
    def attempts(self) -> list[Attempt]:
        """Return every attempt. One that is running, or that the client left, has what has come so far."""
        unfinished = self.replies[len(self.assessments) :]
        return [each.attempt for each in self.assessments] + [reply.attempt() for reply in unfinished]

    @property
    def decisions(self) -> dict[int, Decision]:
        return self.conclusion.decisions if self.conclusion else {}

    @property
    def failure(self) -> Failure | None:
        return self.conclusion.failure if self.conclusion else None

    @property
    def seconds(self) -> float:
        return time.perf_counter() - self.began

    @property
    def calls(self) -> list[Call]:
        return [call for decision in self.decisions.values() for call in decision.calls]

    @property
    def refusals(self) -> list[Refusal]:
        return [refusal for decision in self.decisions.values() for refusal in decision.refusals]

    def outcome(self) -> Outcome:
        """Say how the turn ended. It has no conclusion if the client left."""
        outputs = [output for each in self.assessments for output in each.attempt.outputs.values()]
        return outcome_of(self.request, outputs, list(self.decisions.values()), self._circumstances())

    def _circumstances(self) -> Circumstances:
        if not self.conclusion:
            return Circumstances(has_left=True)
        if self.failure:
            is_answered = any(each.attempt.status for each in self.assessments)
            return Circumstances(error=why_error(self.failure, is_answered))
        is_swallowed = self.assessments[self.conclusion.shown].fault == Fault.SWALLOWED
        return Circumstances(second_chance=self.conclusion.second_chance, is_swallowed=is_swallowed)
