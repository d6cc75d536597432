"""The ways to ask again. For each fault, the first strategy that answers it and changes the request is used."""

from collections.abc import Callable
from dataclasses import dataclass, replace

from callmend.adapters.calls import as_text
from callmend.adapters.history import name_of
from callmend.adapters.response.reply import EngineReply
from callmend.adapters.retry.faults import Fault, Finding
from callmend.adapters.rewrite import guided
from callmend.adapters.rewrite.workarounds import Attempt, Workaround
from callmend.parsers import answer_in


@dataclass(frozen=True)
class Setback:
    """An attempt, its reply, and what is wrong with that."""

    attempt: Attempt
    reply: EngineReply
    finding: Finding


Change = Callable[[Attempt, Setback], Attempt]


@dataclass(frozen=True)
class Strategy:
    faults: tuple[Fault, ...]
    changes: tuple[Change, ...]
    repeats: bool = False

    def next_attempt(self, setback: Setback) -> Attempt:
        attempt = setback.attempt
        for change in self.changes:
            attempt = change(attempt, setback)
        return attempt


def _without_thinking(attempt: Attempt, setback: Setback) -> Attempt:
    return replace(attempt, body=setback.reply.api.without_thinking(attempt.body))


def _without_idle_thinking(attempt: Attempt, setback: Setback) -> Attempt:
    """Ollama applies a schema only after the thinking, and not at all if the model skips it."""
    has_thought = any(raw.reasoning for raw in setback.reply.raw.values())
    return attempt if has_thought else _without_thinking(attempt, setback)


def _with_tools_in_prompt(attempt: Attempt, setback: Setback) -> Attempt:
    """The engine's parser then leaves the text alone."""
    return attempt.adding(Workaround.NO_TOOLS)


def _constrained(attempt: Attempt, setback: Setback) -> Attempt:
    """Native tools stay where they are, so the engine's prompt cache holds. The advice then explains the form."""
    if not attempt.has(Workaround.NO_TOOLS):
        *earlier, advice = attempt.body["messages"]
        advice = advice | {"content": f"{advice['content']} {guided.reminder(setback.reply.request)}"}
        attempt = replace(attempt, body=attempt.body | {"messages": [*earlier, advice]})
    return attempt.adding(Workaround.ENVELOPE)


def _told(advice: str) -> Change:
    """The conversation goes on with the failed reply as text, and our advice after it."""

    def change(attempt: Attempt, setback: Setback) -> Attempt:
        raw, *_ = setback.reply.raw.values()
        written = "\n".join([answer_in(raw.content), *map(as_text, raw.tool_calls)]).strip()
        tools = ", ".join(map(name_of, setback.reply.request.allowed_tools()))
        turns = [
            {"role": "assistant", "content": written or "..."},
            {"role": "user", "content": advice.format(detail=setback.finding.detail.rstrip("."), tools=tools)},
        ]
        return replace(attempt, body=attempt.body | {"messages": [*(attempt.body.get("messages") or ()), *turns]})

    return change


_LOST = (Fault.SWALLOWED, Fault.PARSER_ERROR)
_CORRECT = _told("That call did not run: {detail}. Send the corrected call, or say so if no tool fits.")
_DEMAND = _told("Answer with a call to one of these tools, and nothing else: {tools}.")
_MOVE_ON = _told("You already have the result of that call. Answer with it, or do something else.")

STRATEGIES = (
    Strategy((Fault.THINKING,), (_without_thinking,)),
    Strategy(_LOST, (_with_tools_in_prompt,)),
    Strategy(_LOST, (_told("Your reply did not arrive. Send one whole call, or answer in plain words."),)),
    Strategy((Fault.SILENCE,), (_told("Your reply was empty. Answer with the result, or make the next call."),)),
    Strategy((Fault.BAD_CALL,), (_CORRECT, _constrained), repeats=True),
    Strategy((Fault.NO_CALL,), (_DEMAND, _without_idle_thinking, _constrained), repeats=True),
    Strategy((Fault.LOOP,), (_MOVE_ON,)),
    Strategy(
        (Fault.REPEAT,),
        (_told("That call just failed twice with the same error. Do not send it again: try a different approach."),),
    ),
    Strategy(
        (Fault.CLAIM,), (_told("No tool ran, because your reply held no call. Send the call now, and nothing else."),)
    ),
)
