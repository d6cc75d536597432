"""A request with its tools, past calls and results written as plain messages.

The rewrite is pure and goes message by message, so the same conversation prefix gives the same bytes.
"""

import re

from callmend.adapters.engines.evidence import Prompting
from callmend.adapters.wire.jsontext import Json, objects, without
from callmend.adapters.wire.messages import arguments_of, first_turn, merged, name_of
from callmend.parsers import text_of
from callmend.turn.request.roles import in_plain_roles


def with_tools_in_prompt(body: Json, prompting: Prompting) -> Json:
    messages = [_plain(message, prompting) for message in objects(body.get("messages"))]
    # A small model that sees tools writes a call even where it may not, and the client would get that as text.
    if (tools := objects(body.get("tools"))) and body.get("tool_choice") != "none":
        messages.insert(first_turn(messages), {"role": "system", "content": prompting.form.write_instructions(tools)})
    return without(body, "tools", "tool_choice", "parallel_tool_calls") | {"messages": in_plain_roles(messages)}


def _plain(message: Json, prompting: Prompting) -> Json:
    """The message in a role and shape that every template renders."""
    text = text_of(message.get("content"))
    if message.get("role") == "tool":
        images = [part for part in objects(message.get("content")) if part.get("type") != "text"]
        return merged({"role": "user", "content": _result(text, prompting)}, message | {"content": images})
    if message.get("role") == "assistant":
        calls = [(name_of(call), arguments_of(call)) for call in objects(message.get("tool_calls"))]
        content = "\n".join(filter(None, [text, prompting.form.write_calls(calls)]))
        return without(message, "tool_calls") | {"content": content}
    return message


def _result(text: str, prompting: Prompting) -> str:
    """The text as it is, but for what would end the result or the turn. A fence grows, so that nothing ends it."""
    opening, closing = prompting.form.result
    if closing.endswith("```"):
        longer = "`" * max((len(run) - 2 for run in re.findall("```+", text)), default=0)
        opening, closing = longer + opening, closing + longer
    enders = f"{re.escape(closing.strip())}|{prompting.turn_markers}"
    return opening + re.sub(f"(?={enders}).", lambda first: f"&#{ord(first[0])};", text) + closing
