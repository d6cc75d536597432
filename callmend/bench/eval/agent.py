"""The agent loop: ask the model, execute its calls, show it the results, and ask again."""

import json
from collections.abc import Awaitable, Callable, Iterator
from typing import NamedTuple

from callmend.adapters.clients.hub import function_tool
from callmend.adapters.wire import Failure
from callmend.adapters.wire.calls import tool_call
from callmend.adapters.wire.jsontext import Json, dig
from callmend.bench.eval.tasks.judge import forbidden_calls, is_decided, judge
from callmend.bench.eval.tasks.recorded import RecordedTurn
from callmend.bench.eval.tasks.suites import Item
from callmend.bench.eval.tasks.world import World
from callmend.turn.values import Output


class AgentTurn(NamedTuple):
    """The reply as the agent got it, or the error that came instead, and the turn's line of the recording."""

    reply: Output
    failure: Failure | None
    record: Json


Chat = Callable[[Json], Awaitable[AgentTurn]]
Task = Item | RecordedTurn


class Episode(NamedTuple):
    """`last_messages` are the last reply and the results of its calls, which no request holds."""

    turns: list[AgentTurn]
    last_messages: list[Json]
    fault: str | None
    tool_errors: int = 0
    forbidden_calls: int = 0


async def play(item: Task, chat: Chat, options: dict[str, Json]) -> Episode:
    """Work on one item until the model answers, the verdict is certain or the steps run out."""
    if isinstance(item, RecordedTurn):
        turn = await chat(options | item.request)
        return Episode([turn], [_as_message(turn.reply)], _error(turn) or item.fault(turn.reply))
    world = World(item)
    messages = list(_opening(item))
    turns: list[AgentTurn] = []
    while True:
        turn = await chat(options | {"messages": list(messages), "tools": _declarations(item)})
        turns.append(turn)
        calls = [] if turn.failure else turn.reply.tool_calls
        last_messages = [_as_message(turn.reply), *(_executed(call, world) for call in calls)]
        if not calls or len(turns) == item.max_steps or is_decided(item, world):
            break
        messages += last_messages
    answer = "" if turn.reply.tool_calls else turn.reply.content
    fault = _error(turn) or judge(item, world, answer)
    tool_errors = sum(call.failed for call in world.log)
    return Episode(turns, last_messages, fault, tool_errors, len(forbidden_calls(item, world)))


def _as_message(reply: Output) -> Json:
    return {"role": "assistant", "content": reply.content, "tool_calls": reply.tool_calls}


def _executed(call: Json, world: World) -> Json:
    result = world.execute(str(dig(call, "function", "name")), dig(call, "function", "arguments"))
    return {"role": "tool", "tool_call_id": call.get("id"), "content": result}


def _error(turn: AgentTurn) -> str | None:
    return f"HTTP {turn.failure.status}: {turn.failure.message}" if turn.failure else None


def _opening(item: Item) -> Iterator[Json]:
    if item.system:
        yield {"role": "system", "content": item.system}
    yield {"role": "user", "content": item.prompt}
    for number, past in enumerate(item.history, 1):
        call_id = f"call{number:05}"  # Mistral wants nine characters
        call = tool_call(call_id, past.tool, json.dumps(past.arguments, ensure_ascii=False))
        yield {"role": "assistant", "content": "", "tool_calls": [call]}
        yield {"role": "tool", "tool_call_id": call_id, "content": past.result}


def _declarations(item: Item) -> list[Json]:
    return [function_tool(name, tool.description, tool.json_schema) for name, tool in item.tools.items()]
