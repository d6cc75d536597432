"""Changes to how past calls and results are written, for templates that hide or refuse them. The tools stay native."""

from itertools import groupby

from callmend.adapters.engines.evidence import Prompting
from callmend.adapters.wire.jsontext import Json, objects
from callmend.adapters.wire.messages import REASONING_FIELDS, first_turn, merged, reasoning_in
from callmend.parsers import Conversation, text_of
from callmend.turn.request.tools_in_prompt import as_plain_message


def with_calls_as_text(messages: list[Json], prompting: Prompting) -> list[Json]:
    return [as_plain_message(message, prompting) if message.get("tool_calls") else message for message in messages]


def with_some_calls_as_text(messages: list[Json], prompting: Prompting) -> list[Json]:
    """Write calls as text only in a message that holds more than one call, or text beside it."""
    changed = []
    for message in messages:
        calls = objects(message.get("tool_calls"))
        holds_more = len(calls) > 1 or (calls and message.get("content"))
        changed.append(as_plain_message(message, prompting) if holds_more else message)
    return changed


def with_text_in_thoughts(messages: list[Json]) -> list[Json]:
    """Move the text beside a call to the end of that turn's reasoning, under each name that engines have for it."""
    changed = []
    for message in messages:
        text = text_of(message.get("content"))
        if text and message.get("tool_calls"):
            thought = f"{reasoning_in(message)}\n\n{text}".lstrip()
            message = message | {"content": ""} | dict.fromkeys(REASONING_FIELDS, thought)
        changed.append(message)
    return changed


def with_results_as_user(messages: list[Json], prompting: Prompting) -> list[Json]:
    """Put the results of each step into one turn of the user's, each marked as a result."""
    changed: list[Json] = []
    for are_results, run in groupby(messages, lambda message: message.get("role") == "tool"):
        if are_results:
            changed.append(merged(*(as_plain_message(result, prompting) for result in run)))
        else:
            changed += run
    return changed


def with_one_call_a_turn(messages: list[Json]) -> list[Json]:
    """Split a turn that has several calls, so that each call stands just before its result."""
    conversation = Conversation(messages)
    unanswered = {call.position for call in conversation.calls if call.result_position is None}
    changed = list(messages)
    added_turns: dict[int, Json] = {}
    for position, group in groupby(conversation.answered_calls, lambda call: call.position):
        first, *others = group
        if others and position not in unanswered:
            changed[position] = messages[position] | {"tool_calls": [first.entry]}
            for call in others:
                assert call.result_position is not None
                added_turns[call.result_position] = {"role": "assistant", "content": "", "tool_calls": [call.entry]}
    split = []
    for position, message in enumerate(changed):
        if position in added_turns:
            split.append(added_turns[position])
        split.append(message)
    return split


def with_tools_repeated(messages: list[Json], tools: list[Json], prompting: Prompting) -> list[Json]:
    """Add the tools to the system message, once the conversation has a result. Until then the template shows them."""
    if not tools or not any(message.get("role") == "tool" for message in messages):
        return messages
    start = first_turn(messages)
    instructions = {"role": "system", "content": prompting.form.write_instructions(tools)}
    return [merged(*messages[:start], instructions), *messages[start:]]
