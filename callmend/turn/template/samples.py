"""Short conversations to put through a template. Each part is a marker word, which can be looked for in the prompt."""

import re
from enum import StrEnum

from callmend.adapters.wire.calls import tool_call
from callmend.adapters.wire.jsontext import Json
from callmend.adapters.wire.messages import SYSTEM_ROLES
from callmend.turn.values.shapes import Feature, Shape

TOOL_NAME = "look_up"
MARKER = re.compile(r"sample-([a-z]+)-\d+")
_OF_STEPS = {Feature.TEXT_BESIDE_CALL, Feature.PARALLEL_CALLS, Feature.SYSTEM_AFTER_RESULT, Feature.USER_AFTER_RESULT}


class SamplePart(StrEnum):
    """What a marker word stands for."""

    TOOLS = "tools"
    SYSTEM = "system"
    MESSAGE = "message"
    THOUGHT = "thought"
    TEXT_BESIDE_CALL = "text"
    CALL = "call"
    RESULT = "result"


def marker(part: SamplePart, number: int = 0) -> str:
    return f"sample-{part}-{number:02}"


def said(role: str, number: int) -> Json:
    """Write a message that holds nothing but a marker."""
    part = SamplePart.SYSTEM if role in SYSTEM_ROLES else SamplePart.MESSAGE
    return {"role": role, "content": marker(part, number)}


def tools() -> list[Json]:
    word = {"type": "string", "description": "The word"}
    parameters = {"type": "object", "properties": {"word": word}, "required": ["word"]}
    function = {"name": TOOL_NAME, "description": marker(SamplePart.TOOLS), "parameters": parameters}
    return [{"type": "function", "function": function}]


def call(number: int, has_long_id: bool = False) -> Json:
    """Write a call. Mistral's templates refuse any id but one of nine letters and digits, and most ids are longer."""
    call_id = f"call_sample_{number:02}" if has_long_id else f"sample0{number:02}"
    return tool_call(call_id, TOOL_NAME, f'{{"word": "{marker(SamplePart.CALL, number)}"}}')


def result(answered: Json, number: int) -> Json:
    return {"role": "tool", "tool_call_id": answered["id"], "content": marker(SamplePart.RESULT, number)}


def exchange() -> list[Json]:
    """Write one call and its result."""
    made = call(0)
    return [{"role": "assistant", "content": "", "tool_calls": [made]}, result(made, 0)]


def task(shape: Shape) -> list[Json]:
    """Write the requests that an agent of this shape sends, step by step. A chat without tools has only one."""
    messages = _opening(shape)
    if Feature.TOOLS not in shape:
        return [{"messages": messages}]
    # The first request differs from the rest, and the next two show whether earlier text stays in place.
    steps = [shape, shape]
    if shape & _OF_STEPS:  # a real task also has steps without these
        steps.append(frozenset())
    requests = [{"tools": tools(), "messages": messages}]
    for number, features in enumerate(steps, start=1):
        messages = messages + _step(features, 10 * number, has_long_ids=True)
        requests.append({"tools": tools(), "messages": messages})
    return requests


def easiest_task() -> list[Json]:
    """Write the requests of a task that any template with tools should take. They show how it means prompts to look."""
    opening = [said("user", 3)]
    return [
        {"tools": tools(), "messages": opening + steps}
        for steps in ([], _step(frozenset(), 10) + _step(frozenset(), 20))
    ]


def _opening(shape: Shape) -> list[Json]:
    messages = [said("developer" if Feature.DEVELOPER_ROLE in shape else "system", 0)]
    if Feature.SECOND_SYSTEM in shape:
        messages.append(said("system", 1))
    if Feature.GREETING in shape:
        messages.append(said("assistant", 2))
    messages.append(said("user", 3))
    if Feature.REPEATED_ROLE in shape:
        messages.append(said("user", 4))
    if Feature.LATE_SYSTEM in shape:
        messages.append(said("system", 5))
    return messages


def _step(shape: Shape, number: int, has_long_ids: bool = False) -> list[Json]:
    """Write a reply with its calls, and what the agent adds after it. Markers count from `number`."""
    numbers = [number, number + 1] if Feature.PARALLEL_CALLS in shape else [number]
    calls = [call(each, has_long_ids) for each in numbers]
    text = marker(SamplePart.TEXT_BESIDE_CALL, number) if Feature.TEXT_BESIDE_CALL in shape else ""
    thought = marker(SamplePart.THOUGHT, number)
    reply = {"role": "assistant", "content": text, "reasoning_content": thought, "reasoning": thought}
    messages = [reply | {"tool_calls": calls}, *map(result, calls, numbers)]
    if Feature.SYSTEM_AFTER_RESULT in shape:
        messages.append(said("system", number))
    if Feature.USER_AFTER_RESULT in shape:
        messages.append(said("user", number))
    return messages
