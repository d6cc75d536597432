"""A reply as a labelled case, which `replay` and `ab` read."""

from callmend.adapters.wire.jsontext import Json, dig
from callmend.adapters.wire.messages import name_of
from callmend.parsers import Habit
from callmend.turn.values import Decision, Output

CASE_REQUEST = ("tools", "tool_choice", "parallel_tool_calls", "response_format", "format", "messages")


def labelled_case(request: Json, output: Output, decision: Decision, habit: Habit | None = None) -> dict[str, Json]:
    """Make a case of a reply, whose label is the parser's own reading."""
    calls = [{"name": call.name, "arguments": call.arguments} for call in decision.calls]
    engine_calls = [
        {"name": name_of(call), "arguments": dig(call, "function", "arguments")} for call in output.tool_calls
    ]
    given: Json = {
        "reasoning": output.reasoning,
        "engine_calls": engine_calls,
        "hidden": output.hidden,
        "is_prose": output.is_prose,
        "habit": sorted(habit or ()),
    }
    return {
        **{key: request[key] for key in ("model", *CASE_REQUEST) if key in request},
        "output": output.content,
        **{key: value for key, value in given.items() if value},
        "finish_reason": output.finish_reason,
        "expected": {"calls": calls} if calls else {"calls": [], "unchanged": True},
    }
