"""Telling a model that is stuck from one that polls, or tries again after an error."""

import re
from itertools import takewhile

from callmend.adapters.history import Exchange, exchanges, looks_failed
from callmend.adapters.jsontext import Json
from callmend.parsers import Call

# What agents add to a result, and what differs between two runs that went alike.
_AGENT_NOTES = re.compile(r"^(?:(?:Chunk ID|Wall time|Duration):.*|\[Tool loop .*)$", re.MULTILINE)
_WAITING = re.compile(
    r"\b(?:pending|running|queued|waiting|processing|starting|building|busy|progress|still|not (?:yet|ready)"
    r"|try again|retry|later|wait)\b|\b(?:done|ready|finished|completed?)\W{1,3}false",
    re.IGNORECASE,
)
_POLLS = re.compile(r"poll|wait|sleep|status|progress|next|scroll", re.IGNORECASE)
_HEAD = 300


def results_of_repeats(messages: list[Json], call: Call) -> list[str]:
    """What this call gave in each of the turns just before, the latest first, back to a turn that did not make it."""
    starts = [at for at, message in enumerate(messages) if message.get("role") == "assistant"]

    def same(start: int, end: int) -> Exchange | None:
        made = exchanges(messages[start:end])
        return next((past for past in made if (past.name, past.arguments) == (call.name, call.arguments)), None)

    turns = map(same, reversed(starts), reversed([*starts[1:], len(messages)]))
    return [_AGENT_NOTES.sub("", past.result).strip() for past in takewhile(bool, turns) if past]


def keeps_failing(results: list[str]) -> bool:
    return len(results) > 1 and results[0] == results[1] and looks_failed(results[0])


def is_stuck(call: Call, results: list[str]) -> bool:
    """A repeat has a reason if the last result was an error, said to wait, or differed from the one before."""
    if not results or looks_failed(results[0]) or len(set(results[:2])) > 1:
        return False
    return not (_POLLS.search(call.name) or _WAITING.search(results[0][:_HEAD].replace("_", " ")))
