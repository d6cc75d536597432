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
    """Write the tools into the system message, and past calls and results into the text of their messages."""
    messages = [as_plain_message(message, prompting) for message in objects(body.get("messages"))]
    tools = objects(body.get("tools"))
    # A small model that sees tools writes a call even where it may not, and the client would get that as text.
    if tools and body.get("tool_choice") != "none":
        messages.insert(first_turn(messages), {"role": "system", "content": prompting.form.write_instructions(tools)})
    return without(body, "tools", "tool_choice", "parallel_tool_calls") | {"messages": in_plain_roles(messages)}


def as_plain_message(message: Json, prompting: Prompting) -> Json:
    """Rewrite a message in a role and a shape that every template renders."""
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
    """Wrap a result in the form's markers, and escape whatever in it would end the result or the turn."""
    opening, closing = prompting.form.result
    if closing.endswith("```"):
        # A fence that is longer than any in the text needs no escapes.
        longest = max(map(len, re.findall("```+", text)), default=2)
        added = "`" * (longest - 2)
        opening = added + opening
        closing += added
    enders = f"{re.escape(closing.strip())}|{prompting.turn_markers}"
    escaped = re.sub(f"(?={enders}).", lambda first: f"&#{ord(first[0])};", text)  # </s> becomes &#60;/s>
    return opening + escaped + closing
