"""Telling an evident loop from a repeat, which is the model's right."""

import re
from collections.abc import Sequence
from itertools import islice

from callmend.adapters.wire.jsontext import Json
from callmend.parsers import Call, Conversation

REPEATS = 5
_LONGEST_CYCLE = 3  # turns
# What agents add to a result, and what differs between two runs that went alike.
_AGENT_NOTES = re.compile(r"^(?:(?:Chunk ID|Wall time|Duration):.*|\[Tool loop .*)$", re.MULTILINE)


def goes_round(messages: list[Json], calls: Sequence[Call]) -> bool:
    """Whether these calls begin a cycle of turns that has just run five times, with the same results each time."""
    starts = []
    for at in range(len(messages) - 1, -1, -1):
        if messages[at].get("role") == "user":
            break
        starts += [at] * (messages[at].get("role") == "assistant")
    spans = islice(zip(starts, [len(messages), *starts], strict=False), REPEATS * _LONGEST_CYCLE)
    latest_first = [_turn(messages[start:end]) for start, end in spans] if len(starts) >= REPEATS else []
    made = [(call.name, call.arguments) for call in calls]
    for length in range(1, _LONGEST_CYCLE + 1):
        cycle = latest_first[:length]
        if cycle and latest_first[: length * REPEATS] == cycle * REPEATS and cycle[-1][0] == made:
            return True
    return False


def _turn(messages: list[Json]) -> tuple[list[tuple[str, Json]], list[str]]:
    past = Conversation(messages).answered_calls
    return [(one.name, one.arguments) for one in past], [_AGENT_NOTES.sub("", one.result).strip() for one in past]
