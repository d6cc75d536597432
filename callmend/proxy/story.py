"""What happened in one turn, for the log, the metrics and the recording."""

import time
from dataclasses import dataclass, field

from callmend.adapters.ask import Ask
from callmend.adapters.chances import Attempt
from callmend.adapters.mending import Mended
from callmend.adapters.reply import Reply
from callmend.adapters.wires import Failure, Usage
from callmend.parsers import ENGINE, Call


@dataclass
class Try:
    """One request to the engine."""

    attempt: Attempt
    reply: Reply
    seconds: float = 0.0


@dataclass
class Story:
    dialect: str
    ask: Ask
    observes: bool
    tries: list[Try] = field(default_factory=list)
    verdicts: dict[int, Mended] = field(default_factory=dict)
    failure: Failure | None = None
    began: float = field(default_factory=time.perf_counter)

    @property
    def summed_usage(self) -> Usage | None:
        """None where the engine's own figure stands."""
        spent = [this.reply.usage for this in self.tries if this.reply.usage]
        return Usage(*map(sum, zip(*spent, strict=True))) if spent and len(self.tries) > 1 else None

    @property
    def seconds(self) -> float:
        return time.perf_counter() - self.began

    @property
    def calls(self) -> list[Call]:
        return [call for verdict in self.verdicts.values() for call in verdict.calls]

    @property
    def retries(self) -> list[str]:
        return [str(this.attempt.reason) for this in self.tries if this.attempt.reason]

    @property
    def outcome(self) -> str:
        verdicts = self.verdicts.values()
        if not verdicts:
            return "abandoned"
        if self.failure:
            return "error"
        if calls := self.calls:
            is_recovered = any(call.rule != ENGINE for call in calls)
            return "recovered" if is_recovered else "repaired" if any(call.repairs for call in calls) else "native"
        if any(verdict.tool_calls for verdict in verdicts):
            return "native"
        return "refused" if any(verdict.refusals for verdict in verdicts) else "text"
