"""A turn's attempts, and what the client gets of them.

A second chance never replaces text that the client may have. It adds calls, or an answer where there was none.
"""

import re
import time
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from callmend.adapters.wire import Failure, Usage
from callmend.parsers import answer_in, is_only_markup
from callmend.turn.gate import decide
from callmend.turn.reply.reply import Reply
from callmend.turn.retry.faults import Fault, Finding, find_fault
from callmend.turn.values import Decision, Fix, Output, Plan

_OPEN_THOUGHT = re.compile(r"\s*([<\[◁])([\w:]+[>\]▷])")
_WITH_AN_ANSWER = (None, Fault.ANNOUNCED, Fault.CLAIM)


@dataclass(eq=False)
class Attempt:
    """One request to the engine, and what came of it. `reply.request` is the request as the gate sees it."""

    plan: Plan
    sent: bytes
    reply: Reply
    began: float = field(default_factory=time.perf_counter)
    first_token_seconds: float | None = None
    seconds: float = 0.0
    outputs: dict[int, Output] = field(default_factory=dict)
    decisions: dict[int, Decision] = field(default_factory=dict)
    finding: Finding | None = None

    def conclude(self) -> None:
        """Put the whole reply through the gate."""
        reply, outputs = self.reply, self.reply.outputs()
        decisions = {index: self._decision(index, output) for index, output in outputs.items()}
        self.outputs, self.decisions = outputs, decisions
        self.finding = find_fault(reply, next(iter(outputs.values())), self.decision)

    def _decision(self, index: int, output: Output) -> Decision:
        if self.reply.failure and not output.hidden:
            return Decision(output.content)
        if self.reply.streamed_calls(index):
            return Decision.untouched(output)
        decision = decide(self.reply.request, output, self.plan.is_second_chance)
        # A stream that gave no finish reason is read as cut off, but the engine did not say so.
        return (
            replace(decision, finish_reason="tool_calls")
            if decision.tool_calls and not self.reply.closing
            else decision
        )

    @property
    def decision(self) -> Decision:
        return next(iter(self.decisions.values()))

    @property
    def fault(self) -> Fault | None:
        return self.finding.fault if self.finding else None

    @property
    def failure(self) -> Failure | None:
        """The engine's error, unless the call could be read from it."""
        return None if self.decision.calls else self.reply.failure


class Outcome(NamedTuple):
    """The reply that the client sees, and how it ends. `usage` is None where that reply's own figures stand."""

    reply: Reply
    decisions: dict[int, Decision]
    failure: Failure | None
    usage: Usage | None


def outcome_of(attempts: list[Attempt]) -> Outcome:
    at = max(at for at, attempt in enumerate(attempts) if not attempt.plan.is_second_chance)
    shown, chances = attempts[at], attempts[at + 1 :]
    for chance in reversed(chances):
        if better := _joined(shown, chance):
            return Outcome(shown.reply, dict.fromkeys(shown.decisions, better), None, _usage(attempts))
    # Where nothing cured an error the first one counts, except that an overflow makes an agent compact.
    if shown.failure and not shown.reply.has_output and not shown.failure.is_overflow:
        while at and attempts[at - 1].fault == Fault.REJECTED and attempts[at].plan.reason != Fix.NO_LEVER:
            at -= 1
        shown = attempts[at]
    return Outcome(shown.reply, shown.decisions, shown.failure, _usage(attempts))


def _usage(attempts: list[Attempt]) -> Usage | None:
    """Agents read the prompt's tokens as the fill of the context, so only what the model wrote is added up."""
    counts = [attempt.reply.usage for attempt in attempts if attempt.reply.usage]
    if len(attempts) == 1 or not counts:
        return None
    return counts[-1]._replace(completion_tokens=sum(usage.completion_tokens for usage in counts))


def _joined(first: Attempt, later: Attempt) -> Decision | None:
    """The first reply's prose, with what a later one adds to it."""
    assert first.finding
    kept, added = first.finding.kept, later.decision
    added = replace(added, refusals=(*first.decision.refusals, *added.refusals))
    if added.calls:
        return replace(added, content=kept)
    is_answer = (
        later.fault in _WITH_AN_ANSWER
        and not is_only_markup(answer_in(added.content))
        and not later.plan.ends_in_our_words
    )
    lacks_answer = first.fault == Fault.LOOP or not (answer_in(kept) or first.decision.calls)
    return (
        replace(added, content=_closed(kept) + added.content)
        if is_answer and lacks_answer and not later.failure
        else None
    )


def _closed(kept: str) -> str:
    """The text, ready for an answer to follow. Thinking that was cut off gets its closing tag."""
    opening = _OPEN_THOUGHT.match(kept)
    closing = opening and f"{opening[1]}/{opening[2]}"
    if closing and closing not in kept and not answer_in(kept):
        return f"{kept}\n{closing}\n\n"
    return f"{kept}\n" if answer_in(kept) and not kept[-1].isspace() else kept
