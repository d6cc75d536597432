"""Guided replies: each is one JSON value, the envelope, whose form the engine's decoder enforces.

An answer is a call too, of a function that only callmend knows.
"""

from dataclasses import replace

from callmend.adapters.engines.evidence import Prompting
from callmend.adapters.engines.forms import GUIDED, as_json
from callmend.adapters.wire.calls import tool_call
from callmend.adapters.wire.jsontext import Json, dig, objects
from callmend.adapters.wire.messages import first_turn, name_of
from callmend.parsers import text_of
from callmend.turn.request.schemas import portable
from callmend.turn.request.tools_in_prompt import with_tools_in_prompt
from callmend.turn.values import Request

MESSAGE = "message"


def answer_name(request: Request) -> str:
    return request.unused_name("respond")


def answer_tool(request: Request) -> Json:
    schema = {"type": "object", "properties": {MESSAGE: {"type": "string"}}, "required": [MESSAGE]}
    purpose = "Say something to the user: an answer, a question, or that no function fits."
    return {
        "type": "function",
        "function": {"name": answer_name(request), "description": purpose, "parameters": schema},
    }


def schema(request: Request) -> Json:
    """Build the schema of a reply: one call, several calls or an answer, as far as the client allows each."""
    calls = list(map(_call_schema, request.allowed_tools()))
    replies = calls.copy()
    if not request.one_call:
        replies.append({"type": "array", "items": {"anyOf": calls}, "minItems": 1})
    if not request.must_call:
        replies.append(_call_schema(answer_tool(request)))
    return {"anyOf": replies}


def _call_schema(tool: Json) -> Json:
    arguments = portable(dig(tool, "function", "parameters") or {"type": "object"})
    properties = {"name": {"const": name_of(tool)}, "arguments": arguments}
    return {"type": "object", "properties": properties, "required": list(properties), "additionalProperties": False}


def reminder(request: Request) -> str:
    """Describe the envelope in a sentence, for a prompt that does not teach it."""
    call = 'Write one JSON object: {"name": ..., "arguments": {...}}.'
    answer = as_json({"name": answer_name(request), "arguments": {MESSAGE: "..."}})
    return call if request.must_call else f"{call} To answer in words, write {answer}."


def in_prompt(request: Request, body: Json, prompting: Prompting) -> Json:
    """Put the tools and a worked example into the prompt, and write past replies as the next one must be written."""

    def enveloped(message: Json) -> Json:
        if message.get("role") != "assistant":
            return message
        answer = tool_call("", answer_name(request), {MESSAGE: text_of(message.get("content"))})
        return message | {"content": "", "tool_calls": message.get("tool_calls") or [answer]}

    messages = objects(body.get("messages"))
    start = first_turn(messages)
    messages = [*messages[:start], *_example(request), *messages[start:]]
    body = body | {"messages": list(map(enveloped, messages)), "tools": [*request.tools, answer_tool(request)]}
    instructions = GUIDED.instructions.replace("ANSWER", answer_name(request))
    form = replace(GUIDED, instructions=instructions)
    return with_tools_in_prompt(body, replace(prompting, form=form))


def _example(request: Request) -> list[Json]:
    """Write the worked example, without which a small model under the schema repeats its call for ever.

    Nobody said these turns, so only the setting `tools = "guided"` adds them. The single call must come last.
    """

    def step(name: str, arguments: Json, result: str) -> list[Json]:
        call = tool_call("", request.unused_name(name), arguments)
        return [{"role": "assistant", "tool_calls": [call]}, {"role": "tool", "content": result}]

    return [
        {"role": "user", "content": "Roll a die with 20 sides and move my piece that far."},
        *step("roll_die", {"sides": 20}, "13"),
        *step("move_piece", {"steps": 13}, "Moved to square 40."),
        {"role": "assistant", "content": "You rolled 13, and your piece is on square 40."},
        {"role": "user", "content": "What is the opposite of cold?"},
        {"role": "assistant", "content": "The opposite of cold is hot."},
        {"role": "user", "content": "Roll a die with 6 sides."},
        *step("roll_die", {"sides": 6}, '{"value": 4}'),
        {"role": "assistant", "content": "You rolled 4."},
    ]
