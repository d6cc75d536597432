"""Notes of fact on a tool's result, for trouble that spans turns: a loop, and an edit that keeps failing.

A note depends only on the conversation up to its result. So it is the same on every later turn, and the engine's
prompt cache holds.
"""

import operator
import re
from collections.abc import Iterator
from dataclasses import replace

from callmend.adapters.wire.jsontext import objects
from callmend.adapters.wire.messages import merged
from callmend.parsers import Conversation, PastCall, is_user_turn
from callmend.turn.edits.nearest import nearest_lines_by_result
from callmend.turn.values import Plan, Request

REPEATS = 5
_LONGEST_CYCLE = 3  # turns
_LOOP = f"The same calls have now given the same results {REPEATS} times in a row."
# What agents add to a result, and what differs between two runs that went alike.
_AGENT_NOTES = re.compile(r"^(?:(?:Chunk ID|Wall time|Duration):.*|\[Tool loop .*)$", re.MULTILINE)

_Step = list[PastCall]  # the answered calls of one message


def with_notes(request: Request, plan: Plan) -> Plan:
    """Return the plan with a note below each result that needs one."""
    if not (request.tools and request.policy.retry_repeats and request.policy.second_chances):
        return plan
    conversation = request.conversation
    notes = dict.fromkeys(_ends_of_loops(conversation), _LOOP) | nearest_lines_by_result(request.tools, conversation)
    if not notes:
        return plan
    messages = objects(plan.body.get("messages"))
    for position, note in notes.items():
        messages[position] = merged(messages[position], {"content": f"[Note from callmend: {note}]"})
    return replace(plan, body=plan.body | {"messages": messages})


def _ends_of_loops(conversation: Conversation) -> Iterator[int]:
    """Find each result that completes the fifth equal round of a cycle of turns, with no word of the user's in it."""
    if not _may_loop(conversation):
        return
    steps = _steps(conversation)
    # For each length of a cycle, how many steps in a row have repeated the step that many before them.
    streaks = dict.fromkeys(range(1, _LONGEST_CYCLE + 1), 0)
    for index, step in enumerate(steps):
        was_looping = False
        for length, streak in streaks.items():
            is_repeat = index >= length and _repeats(conversation, steps[index - length], step)
            streak = streaks[length] = streak + 1 if is_repeat else 0
            if streak == length * (REPEATS - 1) and not was_looping and step[-1].result_position:
                yield step[-1].result_position
            was_looping = was_looping or streak >= length * (REPEATS - 1)


def _may_loop(conversation: Conversation) -> bool:
    """Rule out a loop quickly, by comparing only the last call of each step."""
    calls = list({call.position: call.entry.get("function") for call in conversation.answered_calls}.values())
    for length in range(1, _LONGEST_CYCLE + 1):
        is_repeat = bytes(map(operator.eq, calls, calls[length:]))
        if b"\1" * length * (REPEATS - 1) in is_repeat:
            return True
    return False


def _steps(conversation: Conversation) -> list[_Step]:
    steps: dict[int, _Step] = {}
    for call in conversation.answered_calls:
        steps.setdefault(call.position, []).append(call)
    return list(steps.values())


def _repeats(conversation: Conversation, earlier: _Step, later: _Step) -> bool:
    if earlier[0].entry.get("function") != later[0].entry.get("function") or len(earlier) != len(later):
        return False
    if any(_outcome(one) != _outcome(other) for one, other in zip(earlier, later, strict=True)):
        return False
    return not any(map(is_user_turn, conversation.messages[earlier[0].position : later[0].position]))


def _outcome(call: PastCall) -> object:
    return call.name, call.arguments, _AGENT_NOTES.sub("", call.result).strip()
