"""A user's own turns as tasks: the model gets a recorded request, and should take the same next step."""

import re
from collections.abc import Iterator
from pathlib import Path

from pydantic import BaseModel

from callmend.adapters.wire.calls import argument_text, tool_call
from callmend.adapters.wire.jsontext import Json, objects
from callmend.adapters.wire.messages import name_of
from callmend.bench.replay.labels import fault_in
from callmend.bench.replay.replayed import named_calls, replay_reply
from callmend.bench.traces import Reading, TraceReply, Traces
from callmend.files import UserError
from callmend.turn.values import Output
from callmend.turn.values.policy import Policy


class RecordedTurn(BaseModel):
    """A recorded request as a task. A label's `calls` must match in full, and of recorded ones only the first tool."""

    id: str
    request: dict[str, Json]
    calls: list[Json]
    is_labelled: bool
    toolset: str = ""
    max_steps: int = 1

    @property
    def kinds(self) -> tuple[object, object]:
        """What it tests, and more finely, with which tool."""
        last_role = self.request["messages"][-1].get("role")
        return (last_role, bool(self.calls)), _step(self.calls)

    def fault(self, reply: Output) -> str | None:
        """Say why a reply fails, or return None if it passes."""
        got = replay_reply(TraceReply("", self.request, reply), Policy())
        if got.salvaged:
            return "left a call as text"
        valid_calls = [call for call in got.decision.calls if not call.repairs]
        if len(valid_calls) != len(reply.tool_calls):
            return "made a call that does not fit the tools"
        if not (got.calls or reply.content.strip()):
            return "gave no answer"
        if _step(got.calls) != _step(self.calls):
            return f"gave {_step(got.calls)} in place of {_step(self.calls)}"
        if not self.is_labelled:
            return None
        return fault_in({"calls": self.calls}, "", "", got.calls) or None


def _step(calls: list[Json]) -> str:
    return f"a call to {calls[0]['name']}" if calls else "an answer"


def load_turns(paths: list[Path], reading: Reading) -> list[RecordedTurn]:
    """Make tasks of the turns in traces. One that failed does not show what is right, so it needs a label."""
    turns = []
    for number, reply in enumerate(Traces(paths).replies(reading), 1):
        messages = list(_as_chat(objects(reply.request.get("messages"))))
        if reply.is_other_attempt or not (messages and reply.request.get("tools")):
            continue
        made = replay_reply(reply, Policy()).delivered
        is_answer = made.content.strip() and not made.refusals
        went_well = not reply.error and (made.calls or is_answer)
        if reply.label or went_well:
            request = {key: reply.request[key] for key in ("tools", "tool_choice") if reply.request.get(key)}
            request["messages"] = messages
            calls = reply.label["calls"] if reply.label else named_calls(made)
            name = "-".join([str(number), *re.findall(r"\w+", reply.id[:40])])
            turns.append(RecordedTurn(id=name, request=request, calls=calls, is_labelled=bool(reply.label)))
    if not turns:
        raise UserError("--cases found no turn with tools that ended in a call or an answer. Give a recording.")
    return turns


def _as_chat(messages: list[Json]) -> Iterator[Json]:
    """Give each call an id and its arguments as text, which Ollama's API and some traces do not."""
    unanswered: list[str] = []
    for number, message in enumerate(messages):
        own = {key: value for key, value in message.items() if value or key == "content"}
        if calls := objects(message.get("tool_calls")):
            unanswered = [call.get("id") or f"c{number:05}{position:03}" for position, call in enumerate(calls)]
            own["tool_calls"] = list(map(tool_call, unanswered, map(name_of, calls), map(argument_text, calls)))
        elif message.get("role") == "tool" and unanswered:
            own.setdefault("tool_call_id", unanswered.pop(0))
        yield own
