"""Tools, conversations and a driver that the parser's tests share."""

import json

from callmend.parsers import Context, Conversation, Scanner


def tool(name, /, *required, **properties):
    schemas = {key: {"type": kind} if isinstance(kind, str) else kind for key, kind in properties.items()}
    parameters = {"type": "object", "properties": schemas, "required": list(required)}
    return {"type": "function", "function": {"name": name, "parameters": parameters}}


STRINGS = {"type": "array", "items": {"type": "string"}}
TOOLS = [
    tool("get_weather", "city", city="string", days="integer", unit={"type": "string", "enum": ["metric", "imperial"]}),
    tool("read", "path", path="string", offset="integer"),
    tool("edit", "path", "old", "new", path="string", old="string", new="string"),
    tool("write_file", "path", "content", path="string", content="string"),
    tool("run_shell", "command", command="string", timeout="number"),
    tool("send_mail", "to", "body", to=STRINGS, body="string", urgent="boolean"),
    tool("mcp__shop__cancel_order", "order_id", order_id="string"),
    tool("list_jobs"),
]


def user(text):
    return {"role": "user", "content": text}


def ran(name, arguments, result):
    """A call that the assistant made, and its result."""
    call = {"id": "a1b2c3d4e", "type": "function", "function": {"name": name, "arguments": json.dumps(arguments)}}
    return [{"role": "assistant", "content": None, "tool_calls": [call]}, {"role": "tool", "content": result}]


def envelope(name, /, **arguments):
    return json.dumps({"name": name, "arguments": arguments})


def tagged(name, /, **arguments):
    return f"<tool_call>{envelope(name, **arguments)}</tool_call>"


def scan(text, messages=(), tools=TOOLS, size=None, finish="stop", reasoning="", **settings):
    """Scan in chunks of `size`, and check that the stream adds up to the content."""
    scanner = Scanner(
        Context(tools, Conversation([user(messages)] if isinstance(messages, str) else messages), **settings)
    )
    size = size or len(text) or 1
    released = "".join(scanner.feed(text[at : at + size]) for at in range(0, len(text), size))
    result = scanner.finish(finish, reasoning)
    assert released + result.tail == result.content
    assert all(len(released) <= refusal.span[0] for refusal in result.refusals if refusal.attempt)
    return result


def calls(result):
    return [(call.name, call.arguments) for call in result.calls]


def filled(template):
    return template.replace("$CALL", '{"name": "get_weather", "arguments": $ARGS}').replace("$ARGS", '{"city": "Oslo"}')


def row(result):
    """The row that refused the first candidate, or None where there was no candidate."""
    return result.refusals[0].row if result.refusals else None
