"""An attempt, once it has been through the gate."""

from dataclasses import dataclass

from callmend.adapters.wire import Failure
from callmend.turn.gate import Batch, deliver, read_batch
from callmend.turn.retry.faults import Fault, Finding, find_fault
from callmend.turn.values import Attempt, Decision, Output


@dataclass(frozen=True, eq=False)
class Assessment:
    """`batches` and `decisions` are those of this attempt alone, by choice. `finding` says what is wrong with it."""

    attempt: Attempt
    batches: dict[int, Batch]
    decisions: dict[int, Decision]
    finding: Finding | None

    @property
    def batch(self) -> Batch:
        return next(iter(self.batches.values()))

    @property
    def decision(self) -> Decision:
        return next(iter(self.decisions.values()))

    @property
    def fault(self) -> Fault | None:
        return self.finding.fault if self.finding else None

    @property
    def failure(self) -> Failure | None:
        """Return the engine's error, unless a call could be read from it."""
        return None if self.decision.delivered else self.attempt.failure


def assess(attempt: Attempt) -> Assessment:
    """Put each choice of an attempt through the gate, and look for a fault."""
    batches = {index: _batch(attempt, output) for index, output in attempt.outputs.items()}
    decisions = {index: deliver(attempt.request, batch) for index, batch in batches.items()}
    first = next(iter(batches))
    return Assessment(attempt, batches, decisions, find_fault(attempt, batches[first], decisions[first]))


def _batch(attempt: Attempt, output: Output) -> Batch:
    """Read a choice. A reply that broke off gives no call, unless the model's raw text is known."""
    if attempt.failure and not output.hidden:
        return Batch(output.content, output.sent_text, "stop")
    return read_batch(attempt.request, output, attempt.plan.is_second_chance)
